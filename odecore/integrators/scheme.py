"""What an integrator is: the equations of one step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

from odecore.numeric.graph import Graph, ca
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
        return self._rate(t, x, self._inputs_at(t, x))

    def push(self, t: Graph, x: Graph) -> Graph:
        """The part of x' that the inputs and the forces with no potential cause."""
        return self._push(t, x, self._inputs_at(t, x))

    def applied(self, t: Graph, x: Graph) -> Graph:
        """The covector that the inputs exert."""
        return ca.SX(0) if self.control is None else self._covectors(t, x) @ self.control(t, x)

    def _inputs_at(self, t: Graph, x: Graph) -> Graph:
        return ca.SX(0, 1) if self.control is None else self.control(t, x)

    @cached_property
    def _rate(self) -> Any:
        driven = self.system.driven_by(self.inputs)
        return self.model.compiled([self.model.t, self.model.x, driven.u], [driven.rate])

    @cached_property
    def _push(self) -> Any:
        model = self.model
        columns = ca.SX(model.size, 0) if self.inputs is None else self.system.input_graph(self.inputs)
        u = ca.SX.sym("u", columns.size2())
        loaded = ca.SX(model.size, 1) if model.loaded is None else model.loaded
        return model.compiled([model.t, model.x, u], [loaded + columns @ u])

    @cached_property
    def _covectors(self) -> Any:
        assert self.inputs is not None
        return self.model.function(self.system.covector_graph(self.inputs))


@runtime_checkable
class Integrator(Protocol):
    @property
    def order(self) -> int: ...

    def step(self, flow: Flow, t: Graph, x: Graph, h: Graph) -> Step: ...
