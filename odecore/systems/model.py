"""The numerical form of a system: CasADi expressions in a time and a state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from odecore.checks import Array
from odecore.errors import OdecoreError
from odecore.numeric.evaluation import evaluate, function
from odecore.symbolic.translation import Graph, ca


@dataclass(frozen=True, eq=False)
class Regularity:
    """A determinant that must stay positive, with the errors for its vanishing and its turning negative."""

    volume: Graph
    vanishing: tuple[type[OdecoreError], str]
    negative: tuple[type[OdecoreError], str] | None = None


@dataclass(frozen=True, eq=False)
class Mechanics:
    """The multiplier form, momentum' = force + normalsᵀ κ, as functions of (t, q, ξ).

    `unpack` takes (t, x) to (q, ξ), and `pack` is its inverse. `holonomic` takes (t, q), and its time
    derivative is the first rows of `constraints`.
    """

    unpack: Any
    pack: Any
    drift: Any
    momentum: Any
    force: Any
    constraints: Any
    normals: Any
    holonomic: Any


@dataclass(frozen=True, eq=False)
class GradientForm:
    """w' = skew(w, ∇energy(w)), with `lift` from x to w and `drop` back."""

    lift: Any
    drop: Any
    energy: Any
    skew: Any


@dataclass(frozen=True, eq=False)
class Model:
    """x' = rate + response · (generalised force). The first `positions` components are coordinates."""

    t: Graph
    x: Graph
    rate: Graph
    positions: int = 0
    response: Graph | None = None
    energy: Graph | None = None
    constraints: Graph = field(default_factory=lambda: ca.SX(0, 1))
    constraint_sizes: Graph | None = None
    """What each residual is small against; by default its change under relative changes of (t, x)."""
    regularity: tuple[Regularity, ...] = ()
    quaternion: slice | None = None
    canonical: Graph | None = None
    """(positions, momenta), for the partitioned schemes."""
    is_hamiltonian: bool = False
    """Whether free motion keeps the two-form of `canonical`."""
    reaction: Callable[[Graph], Graph] | None = None
    """The constraint force, given the applied covector."""
    mechanics: Callable[[], Mechanics] | None = None
    gradient_form: Callable[[], GradientForm] | None = None

    @property
    def size(self) -> int:
        return int(self.x.numel())

    def function(self, *outputs: Graph) -> Any:
        """A CasADi function of (t, x)."""
        return function([self.t, self.x], outputs)

    def evaluate(self, output: Graph, times: Any, states: Any) -> Array:
        """An expression along a path, shape (times, rows, columns)."""
        return evaluate([self.t, self.x], [output], times, states)[0]

    @cached_property
    def normalised(self) -> Any:
        """The function that brings a state's quaternion, if any, back to unit length."""
        state = ca.SX(self.x)
        if self.quaternion is not None:
            state[self.quaternion] = self.x[self.quaternion] / ca.norm_2(self.x[self.quaternion])
        return function([self.x], [state])
