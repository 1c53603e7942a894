"""A control problem in the one form that all routes solve.

Time is s = t / T on [0, 1]. A free duration T is one more state, which stays constant. The fixed duration
and the targets are `data`, so that what is built here serves for any of their values.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from odecore.checks import Array
from odecore.errors import InputError, SingularCostError
from odecore.numeric.evaluation import Batched, evaluate, function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.symbolic.sampling import RANK_TOLERANCE, generic_points, lowest_eigenvalue
from odecore.symbolic.translation import bind

if TYPE_CHECKING:
    from odecore.control.problem import ControlProblem

Built = TypeVar("Built")
_SHORTEST = 1e-6


class Formulation:
    """`rate`, `cost` and `path` ≥ 0 depend on (s, y, u, data); `terminal` and `ends` = 0 on (y, data)."""

    def __init__(self, problem: "ControlProblem") -> None:
        system, model, group = problem.system, problem.system.model, problem.system.pose_group
        self.states, self.count = model.size, len(problem.input_symbols)
        self.free_time = problem.has_free_time
        self.size = self.states + self.free_time
        self.fixed = [index for index, value in enumerate(problem.end) if value is not None]
        self.s, self.y, self.u = ca.SX.sym("s"), ca.SX.sym("y", self.size), ca.SX.sym("u", self.count)
        self.data = ca.SX.sym("data", len(data_of(problem)))
        duration, targets, pose = split(self.data, 1, len(self.fixed))
        x, T = self.y[: self.states], self.y[-1] if self.free_time else duration

        translate = system.translator(model.t, model.x, model.p, **bind(problem.input_symbols, self.u))
        rate = model.rate + system.input_graph(problem.inputs) @ self.u
        self.physical = model.compiled(
            [model.t, model.x, self.u],
            [rate, translate(problem.running_cost), translate(problem.path_constraints)],
        )
        rate, cost, self.path = self.physical(self.s * T, x, self.u)
        self.rate, self.cost = ca.vertcat(T * rate, ca.SX.zeros(int(self.free_time))), T * cost

        translate = system.translator(T, x, ca.SX(ca.DM(model.values)))
        ends = [ca.SX(0, 1), *(x[index] - targets[row] for row, index in enumerate(self.fixed))]
        self.end_names = [f"{system.names[index]}(T)" for index in self.fixed]
        if group is not None and problem.end_pose is not None:
            if any(index < pose.numel() for index in self.fixed):
                raise InputError("the final pose is given both in `end` and as `end_pose`; keep one")
            ends.append(group.mismatch(x[: pose.numel()], pose))
            self.end_names += [f"component {index + 1} of the end pose" for index in range(group.dimension)]
        self.ends = ca.vertcat(*ends, translate(problem.end_equations))
        self.end_names += [f"{equation} = 0" for equation in problem.end_equations]
        self.terminal = translate(problem.terminal_cost)

        self.low, self.high = problem.input_bounds.T
        self.bounded = bool(np.isfinite(problem.input_bounds).any())
        self.constrained = self.bounded or self.path.numel() > 0
        self.mixed = [row for row in range(self.path.numel()) if ca.depends_on(self.path[row], self.u)]
        self._built: dict[Hashable, Any] = {}

    @property
    def point(self) -> list[Graph]:
        return [self.s, self.y, self.u, self.data]

    @cached_property
    def at_points(self) -> Batched:
        """(rate, cost, path) at many (s, y, u, data)."""
        return Batched(function(self.point, [self.rate, self.cost, self.path]))

    @cached_property
    def at_end(self) -> Batched:
        """(terminal, ends, ∂ends/∂y) at many (y, data)."""
        return Batched(
            function([self.y, self.data], [self.terminal, self.ends, ca.jacobian(self.ends, self.y)])
        )

    def built(self, key: Hashable, build: Callable[[], Built]) -> Built:
        """What a route derives from this formulation, made once."""
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def cost_curvatures(self, problem: "ControlProblem") -> Array:
        """C_uu at generic times, states and admissible inputs."""
        points = generic_points(1 + self.size + self.count)
        y, u = points[:, 1 : 1 + self.size], points[:, 1 + self.size :]
        y[:, : self.states] = problem.start + y[:, : self.states] * np.linspace(0, 1, len(y))[:, None] ** 3
        y[:, self.states :] = duration_limits(problem)[1]
        curvature = ca.hessian(self.cost, self.u)[0]
        (values,) = evaluate(
            self.point, [curvature], points[:, 0] % 1, y, np.clip(u, self.low, self.high), data_of(problem)
        )
        return values[np.isfinite(values).all(axis=(1, 2))]

    def is_regular(self, problem: "ControlProblem") -> bool:
        """Whether the maximum principle gives the inputs smoothly, as the indirect routes need."""
        return self.built(
            "regular", lambda: bool((lowest_eigenvalue(self.cost_curvatures(problem)) > RANK_TOLERANCE).any())
        )

    def require_determined(self, problem: "ControlProblem") -> None:
        """The cost must be convex in the inputs, and strictly so in those that nothing else limits."""
        curvatures = self.cost_curvatures(problem)
        if not len(curvatures):
            raise InputError(
                f"the running cost {problem.running_cost} is undefined near the start; check its formula"
            )
        if (lowest_eigenvalue(curvatures) < -RANK_TOLERANCE).all():
            raise SingularCostError(
                f"the running cost {problem.running_cost} is not convex in the inputs (C_uu is indefinite), "
                "so it has no minimum; check its signs"
            )
        limited = np.isfinite(self.low) | np.isfinite(self.high)
        loose = [j for j in range(self.count) if not limited[j] and not ca.depends_on(self.path, self.u[j])]
        if loose and (lowest_eigenvalue(curvatures[:, loose][:, :, loose]) <= RANK_TOLERANCE).all():
            raise SingularCostError(
                f"the running cost {problem.running_cost} is singular: C_uu has no inverse on the "
                f"unbounded inputs {', '.join(f'u{j + 1}' for j in loose)}; penalise every input, "
                "or give `input_bounds`"
            )


def data_of(problem: "ControlProblem") -> Array:
    targets = [value for value in problem.end if value is not None]
    return np.array(
        [duration_limits(problem)[1], *targets, *(() if problem.end_pose is None else problem.end_pose)]
    )


def duration_limits(problem: "ControlProblem") -> tuple[float, float]:
    if not problem.has_free_time:
        return problem.duration, problem.duration
    shortest, longest = problem.duration
    return shortest or _SHORTEST * longest, longest
