"""What an integrator is: the equations of one step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

from odecore.symbolic.translation import Graph, ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs
from odecore.systems.model import Model


@dataclass(frozen=True, eq=False)
class Step:
    """Solve residual(unknowns) = 0 from `guess`; the new state is then `result`.

    `fixed_point` says that unknowns − residual is a contraction for small steps. The iteration ends when
    `result`, and any `stages` (states, one per column), stop changing.
    """

    result: Graph
    unknowns: Graph | None = None
    guess: Graph | None = None
    residual: Graph | None = None
    fixed_point: bool = False
    stages: Graph | None = None


@dataclass(frozen=True, eq=False)
class Flow:
    """A system under a control law, as a scheme sees it."""

    system: Dynamics
    inputs: Inputs | None = None
    control: Callable[[Graph, Graph], Graph] | None = None

    @property
    def model(self) -> Model:
        return self.system.model

    def rate(self, t: Graph, x: Graph) -> Graph:
        return self._free(t, x) + self.push(t, x)

    def push(self, t: Graph, x: Graph) -> Graph:
        """The part of x' that the inputs cause."""
        return ca.SX(self.model.size, 1) if self.control is None else self._columns(t, x) @ self.control(t, x)

    def applied(self, t: Graph, x: Graph) -> Graph:
        """The covector that the inputs exert."""
        return ca.SX(0) if self.control is None else self._covectors(t, x) @ self.control(t, x)

    @cached_property
    def _free(self) -> Any:
        return self.model.function(self.model.rate)

    @cached_property
    def _columns(self) -> Any:
        assert self.inputs is not None
        return ca.Function("columns", [self.model.t, self.model.x], [self.system.input_graph(self.inputs)])

    @cached_property
    def _covectors(self) -> Any:
        assert self.inputs is not None
        return self.model.function(self.system.covector_graph(self.inputs))


@runtime_checkable
class Integrator(Protocol):
    @property
    def order(self) -> int: ...

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step: ...
