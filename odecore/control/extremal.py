"""What the routes work on and hand to each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from odecore.checks import Array
from odecore.control.formulation import Formulation, data_of
from odecore.control.problem import ControlProblem
from odecore.control.scales import Scales
from odecore.errors import SolveError
from odecore.numeric.polynomials import Piecewise

_SHRINK = 0.1
_PHASE_COST = 0.1
_COST_SHRINK = 1e-6
COMPARISON = np.linspace(0, 1, 41)


Curve = Callable[[Array], Array]


class NoConvergence(SolveError):
    """One attempt failed; the caller may have others."""


@dataclass(frozen=True, eq=False)
class Task:
    """A problem with its scales, and the rows of its end conditions that are independent."""

    problem: ControlProblem
    scales: Scales
    rows: tuple[int, ...]
    pin: tuple[int, float] | None = None
    """A free initial component held at a value, to say where a periodic path begins."""

    @property
    def form(self) -> Formulation:
        return self.problem.formulation

    @cached_property
    def data(self) -> Array:
        return data_of(self.problem)

    @cached_property
    def start_limits(self) -> tuple[Array, Array]:
        low, high = self.form.start_limits(self.problem)
        if self.pin is not None:
            low[self.pin[0]] = high[self.pin[0]] = self.pin[1]
        return low, high

    @cached_property
    def freedoms(self) -> Array:
        """The directions in which y(0) may move, as columns: a component takes its copy along."""
        (low, high), copies = self.start_limits, self.form.copies
        directions = np.eye(len(low))
        directions[list(copies.values()), list(copies)] = 1
        return directions[:, [i for i in np.flatnonzero(low < high) if i not in copies.values()]]

    def scaled_to(self, path: "Extremal") -> "Task":
        """With the sizes seen on a path. Components that happen to vanish on it keep a share of their own."""
        old = self.scales
        states = np.maximum(path.states.size(), _SHRINK * old.states)
        inputs = np.maximum(path.inputs.size(), _SHRINK**2 * old.inputs)
        states[list(self.form.copies.values())] = states[list(self.form.copies)]
        costs = self.form.at_points(COMPARISON, path.states(COMPARISON), path.inputs(COMPARISON), self.data)[
            1
        ]
        cost = np.nanmax([abs(path.cost), np.median(np.abs(costs)), _COST_SHRINK * old.cost])
        return replace(self, scales=replace(old, states=states, inputs=inputs, cost=float(cost)))

    def misses(self, path: "Extremal") -> Array:
        """Every end condition's residual, relative to its size."""
        return self.form.at_end(path.states([1.0]), self.data)[1][0, :, 0] / self.scales.ends


@dataclass(frozen=True, eq=False)
class Extremal:
    """A path in normalised time. P(1) + ∂terminal/∂y + (∂ends/∂y)ᵀ multipliers = 0."""

    states: Piecewise
    inputs: Piecewise
    costates: Piecewise
    multipliers: Array
    cost: float
    nodes: Array
    """Where in each interval the route computed the path."""
    route: str
    error: float = float("nan")
    restart: Any = None
    """What the route that made the path keeps, to solve nearby problems quickly."""

    @property
    def mesh(self) -> Array:
        return self.states.mesh

    def __getstate__(self) -> dict[str, Any]:
        return self._contents()

    def _contents(self) -> dict[str, Any]:
        return vars(self) | {"restart": None}

    def distance(self, other: "Extremal", scales: Scales) -> float:
        return float(np.abs((self.states(COMPARISON) - other.states(COMPARISON)) / scales.states).max())


@dataclass(frozen=True, eq=False)
class Minimum:
    """A path with the task, scaled to it, that it solves."""

    task: Task
    path: Extremal

    def is_same(self, other: "Minimum", distance: float) -> bool:
        """Periodic paths that may begin anywhere are told apart by their cost."""
        if self.task.form.has_phase:
            return abs(self.path.cost - other.path.cost) <= _PHASE_COST * distance * abs(other.path.cost)
        return self.path.distance(other.path, other.task.scales) < distance
