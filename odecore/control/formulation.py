"""A control problem in the one form that all routes solve.

Time is s = t / T on [0, 1]. The state y holds x, then the running integrals that are constrained, then
constants: the design parameters, copies of the initial components that the end refers to, and a free
duration T. Only y(0) and y(1) then bear conditions, each on its own. The fixed duration and the targets are
`data`, so that what is built here serves for any of their values.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from odecore.checks import Array
from odecore.control.statement import Statement
from odecore.errors import InputError, SingularCostError
from odecore.numeric.evaluation import Batched, evaluate, function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.symbolic.expressions import column, symbols_in
from odecore.symbolic.sampling import RANK_TOLERANCE, generic_points, lowest_eigenvalue
from odecore.symbolic.translation import bind

Built = TypeVar("Built")
_SHORTEST = 1e-6


class Formulation:
    """`rate`, `cost` and `path` ≥ 0 depend on (s, y, u, data); `terminal` and `ends` = 0 on (y, data)."""

    def __init__(self, problem: Statement) -> None:
        system, self.u = problem.system, problem.driven.u
        self.states, self.count, self.free_time = len(system.state), self.u.numel(), problem.has_free_time
        self.fixed = [index for index, value in enumerate(problem.end) if value is not None]
        self.loose = np.flatnonzero(np.isnan(problem.start)).tolist()
        """The components whose start is free."""
        self.moving = self.states + len(problem.integral_constraints)
        self.designs = slice(self.moving, self.moving + len(problem.design))
        self.copies = {index: self.designs.stop + k for k, index in enumerate(_recalled(problem))}
        """Where the initial value of a component is kept."""
        self.size = self.designs.stop + len(self.copies) + self.free_time
        self.is_plain = self.size == self.states + self.free_time and not self.loose
        self.s, self.y = ca.SX.sym("s"), ca.SX.sym("y", self.size)
        self.data = ca.SX.sym("data", len(data_of(problem)))
        self._built: dict[Hashable, Any] = {}

        T = self.y[-1] if self.free_time else self.data[0]
        design = dict(zip(problem.design, ca.vertsplit(self._design)))
        p = ca.vertcat(ca.SX(0, 1), *(design.get(name, value) for name, value in system.parameters.items()))
        self._state_path(problem, T, p, design)
        self._state_ends(problem, T, p, design)

        self.low, self.high = problem.input_bounds.T
        self.bounded = bool(np.isfinite(problem.input_bounds).any())
        self.constrained = self.bounded or self.path.numel() > 0
        rows = range(self.path.numel())
        self.mixed = [row for row in rows if ca.depends_on(self.path[row], self.u)]
        untied = [i for i in self.loose if problem.periodic.get(system.names[i]) != 0]
        unknown = ca.vertcat(self._design, *(self.y[index] for index in untied))
        self.at_opening = [
            row for row in rows if row not in self.mixed and ca.depends_on(self.path[row], unknown)
        ]
        """The constraints on the state alone that a free start could break."""
        slopes = ca.jacobian(self.rate, self.u)
        self.curved = [j for j in range(self.count) if ca.depends_on(slopes[:, j], self.u)]
        """The inputs in which the rates are not affine."""
        self.has_phase = self._has_phase(problem)

    @property
    def _design(self) -> Graph:
        return split(self.y, self.moving, self.designs.stop - self.moving)[1]

    def _state_path(self, problem: Statement, T: Graph, p: Graph, design: dict[str, Graph]) -> None:
        system, model, (u, rate, outputs) = problem.system, problem.system.parametric, problem.driven
        named = {name: graph for name, graph in outputs.items() if name not in system.vocabulary}
        translate = system.parametric_translator(
            model.t, model.x, model.p, **(named | design), **bind(problem.input_symbols, u)
        )
        integrands = column(integral.integrand for integral in problem.integral_constraints)
        graphs = [rate, *map(translate, (problem.running_cost, problem.path_constraints, integrands))]
        graphs = ca.substitute([ca.densify(graph) for graph in graphs], [model.p], [p])
        self._physical = function([model.t, model.x, u, self._design], graphs)
        rate, cost, self.path, integrands = self._physical(self.s * T, self.y[: self.states], u, self._design)
        self.rate = ca.vertcat(T * rate, T * integrands, ca.SX.zeros(self.size - self.moving))
        self.cost = T * cost

    def _state_ends(self, problem: Statement, T: Graph, p: Graph, design: dict[str, Graph]) -> None:
        system, x, group = problem.system, self.y[: self.states], problem.system.pose_group
        _, targets, pose = split(self.data, 1, len(self.fixed))
        first = {index: self.y[place] for index, place in self.copies.items()}
        recalled = {problem.start_symbols[index].name: value for index, value in first.items()}
        translate = system.parametric_translator(T, x, p, **(recalled | design))
        ends = [(f"{system.names[i]}(T)", x[i] - targets[row]) for row, i in enumerate(self.fixed)]
        if group is not None and (problem.end_pose is not None or problem.shift is not None):
            size, pose_names = len(group.coordinates), system.names[: len(group.coordinates)]
            ways = [any(i < size for i in self.fixed), any(name in problem.periodic for name in pose_names)]
            if any(ways) or (problem.end_pose is not None and problem.shift is not None):
                raise InputError(
                    "the final pose is given both in `end` and as `end_pose`, `shift` or `periodic`; keep one"
                )
            if problem.shift is not None:
                pose = group.compose(
                    ca.vertcat(*(first[i] for i in range(size))), ca.SX(ca.DM(problem.shift))
                )
            misses = ca.vertsplit(group.mismatch(x[:size], pose))
            ends += [(f"component {index + 1} of the end pose", miss) for index, miss in enumerate(misses)]
        ends += [(f"{equation} = 0", translate(equation)) for equation in problem.end_equations]
        for name, gain in problem.periodic.items():
            index = system.names.index(name)
            ends.append((f"the period of {name}", x[index] - first[index] - gain))
        for k, (integrand, _, bound) in enumerate(problem.integral_constraints):
            ends.append((f"the integral of {integrand}", self.y[self.states + k] - translate(bound)))
        model = system.parametric
        # The system's constraints are invariants, so they hold at a free start if they do at the end.
        varied = [model.p[index] for index, name in enumerate(system.parameters) if name in design]
        unknown = ca.vertcat(ca.SX(0, 1), *(model.x[index] for index in self.loose), *varied)
        for row, invariant in enumerate(ca.vertsplit(model.invariants)):
            if row in model.restricting and ca.depends_on(invariant, unknown):
                final = function([model.t, model.x, model.p], [invariant])(T, x, p)
                ends.append((f"the system's constraint {row + 1}", final))
        self.end_names = [name for name, _ in ends]
        self.ends = ca.vertcat(ca.SX(0, 1), *(graph for _, graph in ends))
        self.terminal = translate(problem.terminal_cost)

    def _has_phase(self, problem: Statement) -> bool:
        """Whether a periodic path might begin at any of its points."""
        group, graphs = problem.system.pose_group, ca.vertcat(self.rate, self.cost, self.path)
        inner = range(len(group.coordinates) if group else 0, self.states)
        held = ca.vertcat(self.s, *(self.y[i] for i in inner if i not in self.loose or i in self.fixed))
        return bool(
            set(self.copies) & set(self.loose) and problem.periodic and not ca.depends_on(graphs, held)
        )

    def physical(self, t: Graph, x: Graph, u: Graph, design: Any = ()) -> list[Graph]:
        """x', the running cost and the path constraints, in real time."""
        return self._physical(t, x, u, ca.DM(list(design)))[:3]

    def start_limits(self, problem: Statement) -> tuple[Array, Array]:
        """Bounds on y(0). An integral that is bounded on one side starts at its slack."""
        sides = {"<": (0.0, np.inf), "=": (0.0, 0.0), ">": (-np.inf, 0.0)}
        given = [(-np.inf, np.inf) if np.isnan(value) else (value, value) for value in problem.start]
        limits = [*given, *(sides[integral.relation] for integral in problem.integral_constraints)]
        limits += [
            *problem.design.values(),
            *(given[index] for index in self.copies),
            duration_limits(problem),
        ]
        low, high = np.array(limits[: self.size]).T
        return low, high

    def remembering(self, y: Array) -> Array:
        """An initial y with its copies brought up to date."""
        y = y.copy()
        y[list(self.copies.values())] = y[list(self.copies)]
        return y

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

    def cost_curvatures(self, problem: Statement) -> Array:
        """C_uu at generic times, states and admissible inputs."""
        points = generic_points(1 + self.size + self.count)
        y, u = points[:, 1 : 1 + self.size], points[:, 1 + self.size :]
        y[:, : self.states] = (
            np.nan_to_num(problem.start) + y[:, : self.states] * np.linspace(0, 1, len(y))[:, None] ** 3
        )
        y[:, self.moving :] = np.nan_to_num(self.start_limits(problem)[1][self.moving :], posinf=0.0)
        curvature = ca.hessian(self.cost, self.u)[0]
        (values,) = evaluate(
            self.point, [curvature], points[:, 0] % 1, y, np.clip(u, self.low, self.high), data_of(problem)
        )
        return values[np.isfinite(values).all(axis=(1, 2))]

    def is_regular(self, problem: Statement) -> bool:
        """Whether the maximum principle gives the inputs smoothly, as the indirect routes need."""
        return bool(self.curved) or self.built(
            "regular", lambda: bool((lowest_eigenvalue(self.cost_curvatures(problem)) > RANK_TOLERANCE).any())
        )

    def require_determined(self, problem: Statement) -> None:
        """The cost must be convex in the inputs, and strictly so in those that nothing else limits.

        Inputs that enter the rates nonlinearly are exempt, since those may determine them.
        """
        curvatures = self.cost_curvatures(problem)
        if not len(curvatures):
            raise InputError(
                f"the running cost {problem.running_cost} is undefined near the start; check its formula"
            )
        straight = [j for j in range(self.count) if j not in self.curved]
        if straight and (lowest_eigenvalue(curvatures[:, straight][:, :, straight]) < -RANK_TOLERANCE).all():
            raise SingularCostError(
                f"the running cost {problem.running_cost} is not convex in the inputs (C_uu is indefinite), "
                "so it has no minimum; check its signs"
            )
        limited = np.isfinite(self.low) | np.isfinite(self.high)
        loose = [j for j in straight if not limited[j] and not ca.depends_on(self.path, self.u[j])]
        if loose and (lowest_eigenvalue(curvatures[:, loose][:, :, loose]) <= RANK_TOLERANCE).all():
            raise SingularCostError(
                f"the running cost {problem.running_cost} is singular: C_uu has no inverse on the "
                f"unbounded inputs {', '.join(f'u{j + 1}' for j in loose)}; penalise every input, "
                "or give `input_bounds`"
            )


def _recalled(problem: Statement) -> list[int]:
    """The components whose initial value the end refers to."""
    names, used = problem.system.names, symbols_in(problem.end_equations, problem.terminal_cost)
    used = {name: symbol for name, symbol in used.items() if name not in problem.system.vocabulary}
    shifted = 0 if problem.shift is None else len(problem.shift)
    return [
        index
        for index, (name, symbol) in enumerate(zip(names, problem.start_symbols))
        if name in problem.periodic or symbol.name in used or index < shifted
    ]


def data_of(problem: Statement) -> Array:
    targets = [value for value in problem.end if value is not None]
    return np.array(
        [duration_limits(problem)[1], *targets, *(() if problem.end_pose is None else problem.end_pose)]
    )


def duration_limits(problem: Statement) -> tuple[float, float]:
    if not problem.has_free_time:
        return problem.duration, problem.duration
    shortest, longest = problem.duration
    return shortest or _SHORTEST * longest, longest
