"""Gauss collocation as a nonlinear program, in scaled variables.

Derivatives are taken once, for one interval; the program's Jacobian and Hessian are blocks of those.
Bounded inputs are Bernstein polynomials, whose coefficients bound them at every instant.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import comb

from odecore.checks import Array
from odecore.control.extremal import Curve, Extremal, Task
from odecore.control.formulation import Formulation
from odecore.control.scales import angle_inputs
from odecore.numeric.evaluation import Batched, function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.numeric.polynomials import Piecewise, gauss_points, lagrange_basis, lagrange_slopes, mesh_points

_APPROACH_EFFORT = 1e-5


@dataclass(frozen=True, eq=False)
class Block:
    """The cost and constraints of some variables, with their derivatives."""

    cost: Any
    constraints: Any
    gradient: Any
    jacobian: Any
    hessian: Any

    @cached_property
    def dense_slopes(self) -> Batched:
        given = self.cost.mx_in()
        return _dense(given, [self.cost(*given), self.gradient(*given), *self.jacobian(*given)])

    @cached_property
    def dense_hessian(self) -> Batched:
        given = self.hessian.mx_in()
        return _dense(given, [ca.triu2symm(self.hessian(*given))])

    @classmethod
    def of(cls, variables: Graph, given: list[Graph], cost: Graph, constraints: Graph) -> "Block":
        weight, multipliers = ca.SX.sym("weight"), ca.SX.sym("multipliers", constraints.numel())
        hessian = ca.triu(ca.hessian(weight * cost + ca.dot(multipliers, constraints), variables)[0])
        arguments = [variables, *given]
        return cls(
            function(arguments, [cost]),
            function(arguments, [constraints]),
            function(arguments, [ca.gradient(cost, variables)]),
            ca.Function("jacobian", arguments, [constraints, ca.jacobian(constraints, variables)]),
            ca.Function("hessian", [*arguments, weight, multipliers], [hessian]),
        )


def _dense(given: list[Graph], outputs: list[Graph]) -> Batched:
    return Batched(ca.Function("dense", given, [ca.densify(output) for output in outputs]))


def input_basis(form: Formulation, degree: int, points: Array) -> Array:
    """The polynomials of an input's coefficients, at points of [0, 1]."""
    if not form.bounded:
        return lagrange_basis(gauss_points(degree)[0], points)
    powers = np.arange(degree)
    return comb(degree - 1, powers) * points[:, None] ** powers * (1 - points[:, None]) ** powers[::-1]


def _settings(form: Formulation) -> tuple[Graph, list[Graph]]:
    """The data and the scales of states, inputs, cost, ends and path constraints."""
    sizes = [form.data.numel(), form.size, form.count, 1, form.ends.numel(), form.path.numel()]
    settings = ca.SX.sym("settings", sum(sizes))
    return settings, split(settings, *sizes[:-1])


def _interval(form: Formulation, degree: int, approach: bool) -> Block:
    """Variables: the first state, the stage states and the inputs' coefficients, all scaled."""
    nodes, weights = gauss_points(degree)
    support = np.append(0.0, nodes)
    settings, (data, y_scale, u_scale, cost_scale, _, path_scale) = _settings(form)
    Y, U, span = (
        ca.SX.sym("Y", form.size, degree + 1),
        ca.SX.sym("U", form.count, degree),
        ca.SX.sym("span", 2),
    )
    physics = function(form.point, [form.rate, form.cost, form.path])

    def at(node: float) -> tuple[Graph, Graph, Graph]:
        y = Y @ ca.sparsify(ca.DM(lagrange_basis(support, [node])[0]))
        u = U @ ca.sparsify(ca.DM(input_basis(form, degree, np.array([node]))[0]))
        rate, cost, path = physics(span[0] + node * span[1], y_scale * y, u_scale * u, data)
        cost = _APPROACH_EFFORT * ca.sumsqr(u) if approach else cost / cost_scale
        return span[1] * rate / y_scale, span[1] * cost, path / path_scale

    rates, costs, paths = zip(*map(at, nodes.tolist()))
    defects = Y @ ca.DM(lagrange_slopes(support, nodes).T) - ca.horzcat(*rates)
    last = Y @ ca.DM(lagrange_basis(support, [1.0])[0])
    margins = ca.vertcat(*paths, at(1.0)[2], *(at(0.0)[2][row] for row in form.mixed + form.at_opening))
    variables = ca.vertcat(ca.vec(Y), ca.vec(U))
    return Block.of(
        variables,
        [span, settings],
        ca.horzcat(*costs) @ ca.DM(weights),
        ca.vertcat(last, ca.vec(defects), margins),
    )


def _ending(form: Formulation, rows: tuple[int, ...], approach: bool) -> Block:
    settings, (data, y_scale, _, cost_scale, end_scale, _) = _settings(form)
    y = ca.SX.sym("y", form.size)
    terminal, ends = function([form.y, form.data], [form.terminal, form.ends])(y_scale * y, data)
    misses = ca.vertcat(ca.SX(0, 1), *(ends[row] / end_scale[row] for row in rows))
    if approach:
        return Block.of(y, [settings], ca.sumsqr(misses), ca.SX(0, 1))
    return Block.of(y, [settings], terminal / cost_scale, misses)


def blocks_of(task: Task, degree: int, approach: bool) -> tuple[Block, Block]:
    """One interval, and the end. An `approach` ignores the cost, and ends as near the target as it can."""
    form = task.form
    return (
        form.built(("interval", degree, approach), lambda: _interval(form, degree, approach)),
        form.built(("ending", task.rows, approach), lambda: _ending(form, task.rows, approach)),
    )


def ties_of(form: Formulation) -> Array:
    """Rows that vanish on y(0) when each free component equals its copy."""
    unit = np.eye(form.size)
    return np.reshape(
        [unit[place] - unit[i] for i, place in form.copies.items() if i in form.loose], (-1, form.size)
    )


class Answer(NamedTuple):
    """Each interval's variables, the cost, and the multipliers of the intervals, the start and the end."""

    blocks: Array
    cost: float
    inner: Array
    opening: Array
    final: Array


class Program:
    """A task on one mesh. Each interval has `equations` rows that vanish, then rows of at least `least`."""

    def __init__(
        self, task: Task, states: Curve, inputs: Curve, mesh: Array, degree: int, approach: bool = False
    ) -> None:
        form, scales, count = task.form, task.scales, len(mesh) - 1
        self.task, self.mesh, self.size, self.degree = task, mesh, form.size, degree
        self.rows, self.ties = [] if approach else list(task.rows), ties_of(form)
        self._inner, self._outer = blocks_of(task, degree, approach)
        self._nodes, self._weights = gauss_points(degree)
        self._support, self._basis = np.append(0.0, self._nodes), input_basis(form, degree, self._nodes)

        def packed(y: Any, u: Any, last: Any) -> Array:
            y = np.broadcast_to(y / scales.states, (count, degree + 1, form.size)).reshape(count, -1)
            u = np.broadcast_to(u / scales.inputs, (count, degree, form.count)).reshape(count, -1)
            return np.append(np.hstack([y, u]), last / scales.states)

        coefficients = np.linalg.solve(self._basis, inputs(mesh_points(mesh, self._nodes)))
        self.guess = packed(
            states(mesh_points(mesh, self._support)),
            np.clip(coefficients, form.low, form.high),
            states(np.ones(1))[0],
        )
        # A constant keeps near its limits throughout, or iterates would gain from running time backward.
        (low, high), constant = task.start_limits, np.arange(form.size) >= form.moving
        floor = np.where(constant & (low > 0) & (low < high), low / 2, -np.inf)
        lower, upper = self.limits = packed(floor, form.low, floor), packed(np.inf, form.high, np.inf)
        lower[: form.size], upper[: form.size] = low / scales.states, high / scales.states
        self.equations, height = (degree + 1) * form.size, self._inner.constraints.numel_out(0)
        self.least = np.zeros((count, height))
        self.least[1:, height - len(form.at_opening) :] = -np.inf
        self.spans = np.column_stack([mesh[:-1], np.diff(mesh)])
        self.settings = np.concatenate(
            [task.data, scales.states, scales.inputs, [scales.cost], scales.ends, scales.path]
        )

    def slopes(self, blocks: Array) -> tuple[Array, Array, Array, Array]:
        """Each interval's cost, its gradient, the constraints and their Jacobian."""
        costs, gradients, constraints, jacobians = self._inner.dense_slopes(blocks, self.spans, self.settings)
        return costs, gradients[:, :, 0], constraints[:, :, 0], jacobians

    def hessians(self, blocks: Array, multipliers: Array) -> Array:
        return self._inner.dense_hessian(blocks, self.spans, self.settings, 1.0, multipliers)[0]

    def ending(self, last: Array, multipliers: Array) -> tuple[float, Array, Array, Array, Array]:
        """As `slopes` for the last state, and then the Hessian."""
        cost, gradient, ends, jacobian = (
            part[0] for part in self._outer.dense_slopes(last[None], self.settings)
        )
        hessian = self._outer.dense_hessian(last[None], self.settings, 1.0, multipliers)[0][0]
        return cost.item(), gradient[:, 0], ends[:, 0], jacobian, hessian

    def multipliers(self, path: Extremal) -> tuple[Array, Array]:
        """Those of the intervals' equations and of the end, as the costates of a nearby path predict them."""
        scales = self.task.scales
        costates = path.costates(mesh_points(self.mesh, np.append(1.0, self._nodes))) / scales.costates
        inner = costates * np.append(-1.0, self._weights)[:, None]
        return inner.reshape(len(inner), -1), path.multipliers * scales.ends[self.rows] / scales.cost

    def extremal(self, answer: Answer) -> Extremal:
        form, scales, mesh, shape = (
            self.task.form,
            self.task.scales,
            self.mesh,
            (len(self.spans), self.degree + 1, -1),
        )
        y, u = np.hsplit(answer.blocks, [self.equations])
        duals = answer.inner.reshape(shape)
        costates = np.concatenate(
            [np.vstack([answer.opening, -duals[:-1, 0]])[:, None], duals[:, 1:] / self._weights[:, None]],
            axis=1,
        )
        values = self._basis @ u.reshape(len(u), self.degree, -1) * scales.inputs
        for j in angle_inputs(self.task.problem):
            if np.isinf([form.low[j], form.high[j]]).all():
                # Each node may settle on another turn, which no polynomial could follow.
                smooth = np.unwrap(values[:, :, j].ravel()).reshape(len(u), -1)
                values[:, :, j] = smooth - 2 * np.pi * np.round(smooth.mean() / (2 * np.pi))
        return Extremal(
            states=Piecewise(mesh, self._support, y.reshape(shape) * scales.states),
            inputs=Piecewise(mesh, self._nodes, values),
            costates=Piecewise(mesh, self._support, costates * scales.costates),
            multipliers=answer.final * scales.cost / scales.ends[self.rows],
            cost=answer.cost * scales.cost,
            nodes=self._support,
            route="collocation",
        )
