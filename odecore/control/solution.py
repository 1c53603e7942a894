"""A solved control problem, with the evidence for it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from odecore.checks import Array, FrozenMapping
from odecore.control import watch
from odecore.control.conjugate import conjugate_times
from odecore.control.extremal import Extremal, Minimum, NoConvergence, Task
from odecore.control.finishing import SHOOTING, Finisher
from odecore.control.optimisation import follow, polished
from odecore.control.problem import ControlProblem
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import gauss_points, mesh_points
from odecore.simulation.trajectory import Trajectory
from odecore.systems.regularity import require_regular_path


class Sensitivities(NamedTuple):
    """The derivatives of the optimal cost. Free components have zero."""

    start: Array
    end: Array
    duration: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Trajectory):
    """An optimal trajectory. `alternatives` holds the other local minima found, by rising cost."""

    problem: ControlProblem
    cost: float
    duration: float
    error_estimate: float
    """Relative, in the cost and along the path."""
    route: str
    alternatives: tuple["Solution", ...] = field(default=())
    design: Mapping[str, float] = field(default_factory=dict)
    """The best design parameters, which `system` has too."""
    timed_out: bool = False
    """Whether this is only the best path found within a time limit."""
    _task: Task
    _path: Extremal
    _method: Any
    _tolerance: float

    @classmethod
    def of(cls, task: Task, path: Extremal, method: Any, tolerance: float) -> Self:
        problem, form, n = task.problem, task.form, task.form.states
        T = float(path.states.values[0, 0, -1]) if form.free_time else problem.duration
        s = np.append(mesh_points(path.mesh, path.nodes), 1.0)
        design = dict(zip(problem.design, path.states.values[0, 0, form.designs].tolist()))
        changed = {name: value for name, value in design.items() if name in problem.system.parameters}
        return cls(
            problem.system.with_parameters(changed) if changed else problem.system,
            T * s,
            path.states(s)[:, :n],
            lambda times: path.states(times / T)[:, :n],
            lambda times, _: np.clip(path.inputs(times / T), form.low, form.high),
            problem.inputs,
            problem=problem,
            cost=path.cost,
            duration=T,
            error_estimate=path.error,
            route=path.route,
            design=FrozenMapping(design),
            _task=task,
            _path=path,
            _method=method,
            _tolerance=tolerance,
        )

    def __repr__(self) -> str:
        figures = f"cost={self.cost:.12g}, duration={self.duration:.12g}, route={self.route!r}"
        return f"{type(self).__name__}({figures}{', timed_out=True' * self.timed_out})"

    @property
    def minima(self) -> tuple["Solution", ...]:
        """This solution and its alternatives."""
        return (self, *self.alternatives)

    def costate_at(self, time: Any) -> Array:
        """P at a time or an array of times, with H = P·x' − C."""
        return self._at(
            time, lambda times: self._path.costates(times / self.duration)[:, : self.states.shape[1]]
        )

    @cached_property
    def costates(self) -> Array:
        return self.costate_at(self.times)

    @cached_property
    def hamiltonian(self) -> Array:
        """H at the nodes."""
        return self._hamiltonian(self.times)[0]

    @cached_property
    def hamiltonian_drift(self) -> float:
        """The range of H over the nodes, after removing the change that explicit time accounts for."""
        nodes, weights = gauss_points(4)
        rates = self._hamiltonian(mesh_points(self.times, nodes).ravel())[1].reshape(-1, len(nodes))
        return float(
            np.ptp(self.hamiltonian - np.append(0.0, np.cumsum(rates @ weights * np.diff(self.times))))
        )

    @cached_property
    def conjugate_times(self) -> tuple[float, ...] | None:
        """Times past which the path is no minimum. None where the test does not apply: see the manual."""
        shares = conjugate_times(self._task, self._path)
        return None if shares is None else tuple(self.duration * share for share in shares)

    @cached_property
    def sensitivities(self) -> Sensitivities:
        task, form = self._task, self._task.form
        multipliers, end = np.zeros(form.ends.numel()), np.zeros(form.states)
        multipliers[list(task.rows)] = self._path.multipliers
        end[form.fixed] = -multipliers[: len(form.fixed)]
        opening = -self._path.costates([0.0])[0]
        opening[list(form.copies)] += opening[list(form.copies.values())]
        start = np.where(np.isnan(self.problem.start), 0.0, opening[: form.states])
        slopes = ca.gradient(
            form.terminal + ca.dot(ca.SX(ca.DM(multipliers)), form.ends), ca.vertcat(form.y, form.data)
        )
        explicit = evaluate(
            [form.y, form.data], [slopes[form.size - form.free_time]], self._path.states([1.0]), task.data
        )[0].item()
        return Sensitivities(start, end, float(explicit - self.hamiltonian[-1]))

    def resolve(
        self, *, start: Any = None, end: Any = None, end_pose: Any = None, duration: Any = None
    ) -> "Solution":
        """Follow this local minimum to other boundary values, without a new search."""
        problem, method, tolerance = (
            self.problem.moved(start, end, end_pose, duration),
            self._method,
            self._tolerance,
        )
        with watch.watching():
            found = polished(self._minimum, problem, method, tolerance)
            if found is not None:
                return self.of(found.task, found.path, method, tolerance)
            (found,) = follow(self, problem, Finisher(method, tolerance)).minima
            solution = self.of(found.task, found.path, method, tolerance)
            require_regular_path(solution.system.model, solution.times, solution.states)
        return solution

    def report(self) -> str:
        """The cost and the reasons to trust it, as text."""
        conjugate = "not tested" if self.conjugate_times is None else list(self.conjugate_times) or "none"
        start, end, duration = self.sensitivities
        rows = {
            "cost": f"{self.cost:.12g} by {self.route}",
            "duration": f"{self.duration:.12g}",
            "error estimate": f"{self.error_estimate:.1e}",
            "drift of H": f"{self.hamiltonian_drift:.1e} about {self.hamiltonian[0]:.6g}",
            "conjugate times": conjugate,
            "other minima": ", ".join(f"{other.cost:.8g}" for other in self.alternatives) or "none found",
            "d cost / d start": np.array2string(start, precision=6),
            "d cost / d end": np.array2string(end, precision=6),
            "d cost / d duration": f"{duration:.6g}",
        }
        rows |= {name: f"{value:.12g}" for name, value in self.design.items()}
        if self.timed_out:
            rows["timed out"] = "this is only the best path so far"
        return "\n".join(f"{name:20} {value}" for name, value in rows.items())

    @cached_property
    def _minimum(self) -> Minimum:
        """With the factors that make nearby solves quick, which a path loses between processes."""
        path = self._path
        if path.route == "shooting" and path.restart is None and self._method is None:
            with suppress(NoConvergence):
                path = SHOOTING.finish(self._task, path, self._tolerance)
        return Minimum(self._task, path)

    def _contents(self) -> dict[str, Any]:
        kept = ("_task", "_path", "_method", "_tolerance", "alternatives", "timed_out")
        return {name.lstrip("_"): getattr(self, name) for name in kept}

    @classmethod
    def _restored(cls, contents: dict[str, Any], **more: Any) -> Trajectory:
        solution = cls.of(*(contents[name] for name in ("task", "path", "method", "tolerance")))
        return replace(solution, alternatives=contents["alternatives"], timed_out=contents["timed_out"])

    def _hamiltonian(self, times: Array) -> list[Array]:
        """H and ∂H/∂t."""
        form, path, s = self._task.form, self._path, np.clip(times / self.duration, 0, 1)
        P = ca.SX.sym("P", form.size)
        H = (ca.dot(P, form.rate) - form.cost) / self.duration
        along = (s, path.states(s), self.input_at(times), self._task.data, path.costates(s))
        values = evaluate([*form.point, P], [H, ca.gradient(H, form.s) / self.duration], *along)
        return [value.ravel() for value in values]
