"""Receding-horizon control around a solution."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from odecore.checks import Array, named_vector, positive, settle, whole
from odecore.control import watch
from odecore.control.solution import Solution
from odecore.control.tracking import LQRTracker
from odecore.control.transcription import QUIET
from odecore.errors import InputError, SolveError
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import gauss_points, lagrange_basis, lagrange_slopes, mesh_points
from odecore.simulation.simulate import simulate
from odecore.simulation.trajectory import Trajectory
from odecore.systems.dynamics import Dynamics

_DEGREE = 3
_MOST_PERIODS = 100_000
_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class RecedingHorizon:
    """Every `period`, minimise the tracking cost of `LQRTracker` over `horizon` periods of the true dynamics.

    The input is the solution's plus a correction that is constant over each period. Bounds hold exactly.
    Path constraints are imposed at the collocation points by an exact penalty, so that a state which a
    disturbance pushed over one still gets a plan. The Riccati solution prices the state at the horizon's end.
    """

    solution: Solution
    period: float
    _: KW_ONLY
    horizon: int = 10
    state_weight: Any = 1.0
    input_weight: Any = 1.0
    terminal_weight: Any = None
    _tracker: LQRTracker = field(init=False, repr=False)
    _solver: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        settle(self, period=positive(self.period, "period"), horizon=whole(self.horizon, "horizon", 1, 200))
        settle(
            self,
            _tracker=LQRTracker(self.solution, self.state_weight, self.input_weight, self.terminal_weight),
        )
        if self.solution.duration / self.period > _MOST_PERIODS:
            raise InputError(f"a period of {self.period:g} needs over {_MOST_PERIODS} plans; lengthen it")
        settle(self, _solver=self._program())

    @watch.watching()
    def plan(self, time: float, state: Any) -> Callable[[float], Array]:
        """The input u(t) to apply for one period from a measured state."""
        solution, scales = self.solution, self.solution._task.scales
        form, n = solution.problem.formulation, len(solution.system.names)
        offset = (
            named_vector(state, solution.system.names, "the state") - solution.state_at(time)
        ) / scales.states[:n]
        mesh = np.minimum(time + self.period * np.arange(self.horizon + 1), solution.duration)
        points = mesh_points(mesh, np.append(0.0, gauss_points(_DEGREE)[0]))
        planned = solution.input_at(points)
        given = [offset, mesh, solution.state_at(points), planned, self._tracker.cost_to_go(mesh[-1])]
        idle = (np.diff(mesh) == 0)[:, None]
        lower = np.where(idle, 0.0, (form.low - planned.min(axis=1)) / scales.inputs)
        upper = np.where(idle, 0.0, (form.high - planned.max(axis=1)) / scales.inputs)
        states, margins = self.horizon * (_DEGREE + 1) * n, self.horizon * _DEGREE * form.path.numel()
        found = self._solver(
            x0=np.concatenate([np.zeros(lower.size), np.tile(offset, states // n), np.zeros(margins)]),
            p=np.concatenate([np.ravel(part) for part in given]),
            lbx=np.concatenate([lower.ravel(), np.full(states, -np.inf), np.zeros(margins)]),
            ubx=np.concatenate([upper.ravel(), np.full(states + margins, np.inf)]),
            lbg=0,
            ubg=np.repeat([0, np.inf], [states, margins]),
        )
        if not self._solver.stats()["success"]:
            raise SolveError(
                f"no plan was found at t = {time:g} (IPOPT: {self._solver.stats()['return_status']}); "
                "shorten the period, or solve again from this state"
            )
        correction = found["x"].full().ravel()[: form.count] * scales.inputs
        return lambda t: np.clip(solution.input_at(t) + correction, form.low, form.high)

    @watch.watching()
    def run(self, start: Any, plant: Dynamics | None = None) -> Trajectory:
        """Close the loop over the solution's duration, on its own system or on a different `plant`."""
        solution, plant, state = self.solution, plant or self.solution.system, start
        times = self.period * np.arange(math.ceil(solution.duration / self.period * (1 - 1e-9)))
        pieces = []
        for time, end in zip(times, [*times[1:], solution.duration]):
            control = self.plan(time, state)
            pieces.append(
                simulate(
                    plant,
                    state,
                    end - time,
                    step=self.period / 4,
                    inputs=solution.problem.inputs,
                    control=control,
                    start_time=time,
                )
            )
            state = pieces[-1].states[-1]

        def read(at: Array, reader: Callable[[Trajectory, float], Array]) -> Array:
            return np.array([reader(pieces[int(np.searchsorted(times, t, side="right")) - 1], t) for t in at])

        return Trajectory(
            plant,
            np.append(np.concatenate([piece.times[:-1] for piece in pieces]), solution.duration),
            np.vstack([*(piece.states[:-1] for piece in pieces), state]),
            lambda at: read(at, Trajectory.state_at),
            lambda at, _: read(at, Trajectory.input_at),
            solution.problem.inputs,
        )

    def _program(self) -> Any:
        """Collocation in the scaled departure from the solution, so that zero solves it exactly."""
        form, scales, tracker = self.solution.problem.formulation, self.solution._task.scales, self._tracker
        n, count, (nodes, weights) = form.states, self.horizon, gauss_points(_DEGREE)
        support, x_scale, u_scale = np.append(0.0, nodes), ca.DM(scales.states[:n]), ca.DM(scales.inputs)
        offset, mesh, S = ca.SX.sym("offset", n), ca.SX.sym("mesh", count + 1), ca.SX.sym("S", n, n)
        planned_x, planned_u = (ca.SX.sym("planned", size, count * (_DEGREE + 1)) for size in (n, form.count))
        corrections, errors = (
            ca.SX.sym("corrections", form.count, count),
            ca.SX.sym("errors", n, count * (_DEGREE + 1)),
        )
        slacks = ca.SX.sym("slacks", form.path.numel(), count * _DEGREE)
        design = self.solution.design.values()
        cost, equations, margins, arriving = ca.SX(0), [], [], offset
        for k in range(count):
            h, first, du = mesh[k + 1] - mesh[k], k * (_DEGREE + 1), u_scale * corrections[:, k]
            block = errors[:, first : first + _DEGREE + 1]
            slopes = block @ ca.DM(lagrange_slopes(support, nodes).T)
            equations.append(block[:, 0] - arriving)
            for i, (node, weight) in enumerate(zip(nodes.tolist(), weights.tolist())):
                t, x, u, dx = (
                    mesh[k] + node * h,
                    planned_x[:, first + i + 1],
                    planned_u[:, first + i + 1],
                    x_scale * block[:, i + 1],
                )
                rate, _, path = form.physical(t, x + dx, u + du, design)
                equations.append(slopes[:, i] - h * (rate - form.physical(t, x, u, design)[0]) / x_scale)
                margins.append(path / ca.DM(scales.path) + slacks[:, k * _DEGREE + i])
                cost += (
                    h
                    * weight
                    * (ca.bilin(ca.DM(tracker.state_weight), dx) + ca.bilin(ca.DM(tracker.input_weight), du))
                )
            arriving = block @ ca.DM(lagrange_basis(support, [1.0])[0])
        size = scales.states[:n] ** 2 @ np.diag(tracker.cost_to_go(0.0)) or 1.0
        cost = (cost + ca.bilin(S, x_scale * arriving)) / size + _PENALTY * ca.sum1(ca.vec(slacks))
        program = {
            "x": ca.veccat(corrections, errors, slacks),
            "p": ca.veccat(offset, mesh, planned_x, planned_u, S),
            "f": cost,
            "g": ca.vertcat(*equations, *margins),
        }
        return ca.nlpsol("receding", "ipopt", program, QUIET | {"ipopt.tol": 1e-9, "ipopt.max_iter": 300})
