"""The numerical form of a system: CasADi expressions in a time and a state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from odecore.checks import Array
from odecore.errors import OdecoreError
from odecore.numeric.evaluation import evaluate, function
from odecore.numeric.graph import Graph, ca

Compiler = Callable[[Sequence[Graph], Sequence[Graph]], Any]
"""Makes a CasADi function of some inputs and outputs, with the parameters at their values."""
_GRAPHS = ("rate", "response", "energy", "constraints", "constraint_sizes", "canonical", "loaded")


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
    """x' = rate + response · (generalised force). The first `positions` components are coordinates.

    A system derives its model once, in symbols `p` for its parameters, and `at` gives them values.
    """

    t: Graph
    x: Graph
    p: Graph
    rate: Graph
    positions: int = 0
    response: Graph | None = None
    energy: Graph | None = None
    constraints: Graph = field(default_factory=lambda: ca.SX(0, 1))
    constraint_sizes: Graph = field(default_factory=lambda: ca.SX(0, 1))
    """The size of the terms that cancel in each constraint."""
    built_in: int = 0
    """How many of the last constraints hold at every state, because the state has no room to break them."""
    unit_vectors: tuple[slice, ...] = ()
    """The parts of the state that have length one."""
    loaded: Graph | None = None
    """The part of `rate` that comes from forces with no potential, if `gradient_form` leaves it out."""
    regularity: tuple[Regularity, ...] = ()
    quaternion: slice | None = None
    canonical: Graph | None = None
    """(positions, momenta), for the partitioned schemes."""
    is_hamiltonian: bool = False
    """Whether free motion keeps the two-form of `canonical`."""
    reaction: Callable[[Graph], Graph] | None = None
    """The constraint force, given the applied covector."""
    mechanics: Callable[[Compiler], Mechanics] | None = None
    gradient_form: Callable[[Compiler], GradientForm] | None = None
    values: tuple[float, ...] = ()

    def at(self, values: Iterable[float]) -> "Model":
        valued = replace(self, values=tuple(values))
        graphs = {name: getattr(self, name) for name in _GRAPHS if getattr(self, name) is not None}
        bound: dict[str, Any] = dict(zip(graphs, valued.bound(*graphs.values())))
        volumes = valued.bound(*(condition.volume for condition in self.regularity))
        conditions = tuple(replace(c, volume=volume) for c, volume in zip(self.regularity, volumes))
        return replace(valued, regularity=conditions, **bound)

    def bound(self, *graphs: Graph) -> list[Graph]:
        """Expressions with the parameters' values in place of `p`."""
        given = [ca.SX(graph) for graph in graphs]
        if not (self.values and given):
            return given
        return list(ca.substitute(given, [self.p], [ca.SX(ca.DM(self.values))]))

    def compiled(self, inputs: Sequence[Graph], outputs: Sequence[Graph]) -> Any:
        return function(inputs, self.bound(*outputs))

    @property
    def invariants(self) -> Graph:
        """What vanishes on every physical state: the constraints, then the excess of each unit vector."""
        return ca.vertcat(self.constraints, *(ca.sumsqr(self.x[part]) - 1 for part in self.unit_vectors))

    @property
    def restricting(self) -> list[int]:
        """The rows of `invariants` that some state would break."""
        count = self.constraints.numel()
        return [*range(count - self.built_in), *range(count, count + len(self.unit_vectors))]

    @property
    def size(self) -> int:
        return int(self.x.numel())

    def function(self, *outputs: Graph) -> Any:
        """A CasADi function of (t, x)."""
        return self.compiled([self.t, self.x], outputs)

    def evaluate(self, output: Graph, times: Any, states: Any) -> Array:
        """An expression along a path, shape (times, rows, columns)."""
        return evaluate([self.t, self.x], self.bound(output), times, states)[0]

    @cached_property
    def normalised(self) -> Any:
        """The function that brings a state's quaternion, if any, back to unit length."""
        state = ca.SX(self.x)
        if self.quaternion is not None:
            state[self.quaternion] = self.x[self.quaternion] / ca.norm_2(self.x[self.quaternion])
        return function([self.x], [state])
