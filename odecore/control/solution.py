"""A solved control problem, with the evidence for it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from odecore.checks import Array
from odecore.control.conjugate import conjugate_points
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.indirect import require_admissible
from odecore.control.problem import ControlProblem
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import gauss_points, mesh_points
from odecore.simulation.trajectory import Trajectory

_INACTIVE = 1e-6


class Sensitivities(NamedTuple):
    """The derivatives of the optimal cost. Free end components have zero."""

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
    _task: Task
    _path: Extremal
    _method: Any
    _tolerance: float

    @classmethod
    def of(cls, task: Task, path: Extremal, method: Any, tolerance: float) -> "Solution":
        problem, form, n = task.problem, task.form, task.form.states
        T = float(path.states.values[0, 0, -1]) if form.free_time else problem.duration
        s = np.append(mesh_points(path.mesh, path.nodes), 1.0)
        return cls(
            problem.system,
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
            _task=task,
            _path=path,
            _method=method,
            _tolerance=tolerance,
        )

    def __repr__(self) -> str:
        return f"Solution(cost={self.cost:.12g}, duration={self.duration:.12g}, route={self.route!r})"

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
        task, path = self._task, self._path
        if not task.form.is_regular(self.problem) or (
            path.route == "collocation" and _touches_limits(task, path)
        ):
            return None
        try:
            return tuple((self.duration * conjugate_points(task, path)).tolist())
        except (NoConvergence, np.linalg.LinAlgError):
            return None

    @cached_property
    def sensitivities(self) -> Sensitivities:
        task, form = self._task, self._task.form
        multipliers, end = np.zeros(form.ends.numel()), np.zeros(form.states)
        multipliers[list(task.rows)] = self._path.multipliers
        end[form.fixed] = -multipliers[: len(form.fixed)]
        slopes = ca.gradient(
            form.terminal + ca.dot(ca.SX(ca.DM(multipliers)), form.ends), ca.vertcat(form.y, form.data)
        )
        explicit = evaluate([form.y, form.data], [slopes[form.states]], self._path.states([1.0]), task.data)[
            0
        ].item()
        return Sensitivities(-self.costates[0], end, float(explicit - self.hamiltonian[-1]))

    def resolve(
        self, *, start: Any = None, end: Any = None, end_pose: Any = None, duration: Any = None
    ) -> "Solution":
        """Follow this local minimum to other boundary values, without a new search."""
        from odecore.control.solve import follow

        return follow(self, self.problem.moved(start, end, end_pose, duration), self._method, self._tolerance)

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
        return "\n".join(f"{name:20} {value}" for name, value in rows.items())

    def _hamiltonian(self, times: Array) -> list[Array]:
        """H and ∂H/∂t."""
        model, u = self.system.model, self._task.form.u
        P = ca.SX.sym("P", model.size)
        rate, cost, _ = self._task.form.physical(model.t, model.x, u)
        H = ca.dot(P, rate) - cost
        path = (times, self.state_at(times), self.input_at(times), self.costate_at(times))
        return [
            value.ravel() for value in evaluate([model.t, model.x, u, P], [H, ca.gradient(H, model.t)], *path)
        ]


def _touches_limits(task: Task, path: Extremal) -> bool:
    try:
        require_admissible(task, path, -_INACTIVE)
    except NoConvergence:
        return True
    return False
