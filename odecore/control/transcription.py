"""Gauss collocation as a nonlinear program for IPOPT.

Derivatives are taken once, for one interval; the program's Jacobian and Hessian are blocks of those.
Bounded inputs are Bernstein polynomials, whose coefficients bound them at every instant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import comb

from odecore.checks import Array
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.formulation import Formulation, duration_limits
from odecore.numeric.evaluation import function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.numeric.polynomials import Piecewise, gauss_points, lagrange_basis, lagrange_slopes, mesh_points

Curve = Callable[[Array], Array]
Purpose = Literal["search", "refine", "approach"]
"""A rough solve, a precise one, or one that ignores the cost and ends as near the target as it can."""

_APPROACH_EFFORT = 1e-5
QUIET = {"print_time": False, "show_eval_warnings": False, "ipopt.print_level": 0, "ipopt.sb": "yes"}
_COMMON = QUIET | {"calc_lam_p": False, "no_nlp_grad": True, "ipopt.bound_relax_factor": 0.0}
_SEARCHING = {
    "ipopt.tol": 1e-6,
    "ipopt.max_iter": 150,
    "ipopt.mu_init": 1e-2,
}
_REFINING = {
    "ipopt.tol": 1e-11,
    "ipopt.compl_inf_tol": 1e-13,
    "ipopt.acceptable_tol": 1e-9,
    "ipopt.acceptable_constr_viol_tol": 1e-10,
    "ipopt.acceptable_compl_inf_tol": 1e-10,
    "ipopt.acceptable_iter": 5,
    "ipopt.max_iter": 300,
    "ipopt.mu_init": 1e-6,
    "ipopt.bound_push": 1e-5,
    "ipopt.slack_bound_push": 1e-7,
}


class Infeasible(NoConvergence):
    """IPOPT stopped at a least violation of the constraints."""


@dataclass(frozen=True, eq=False)
class _Block:
    """The cost and constraints of some variables, with their derivatives."""

    values: Any
    gradient: Any
    jacobian: Any
    hessian: Any

    @classmethod
    def of(cls, variables: Graph, given: list[Graph], cost: Graph, constraints: Graph) -> "_Block":
        weight, multipliers = ca.SX.sym("weight"), ca.SX.sym("multipliers", constraints.numel())
        hessian = ca.triu(ca.hessian(weight * cost + ca.dot(multipliers, constraints), variables)[0])
        arguments = [variables, *given]
        return cls(
            function(arguments, [cost, constraints]),
            function(arguments, [ca.gradient(cost, variables)]),
            ca.Function("jacobian", arguments, [ca.jacobian(constraints, variables)]),
            ca.Function("hessian", [*arguments, weight, multipliers], [hessian]),
        )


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


def _interval(form: Formulation, degree: int, approach: bool) -> _Block:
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
    margins = ca.vertcat(*paths, at(1.0)[2], *(at(0.0)[2][row] for row in form.mixed))
    variables = ca.vertcat(ca.vec(Y), ca.vec(U))
    return _Block.of(
        variables,
        [span, settings],
        ca.horzcat(*costs) @ ca.DM(weights),
        ca.vertcat(last, ca.vec(defects), margins),
    )


def _ending(form: Formulation, rows: tuple[int, ...], approach: bool) -> _Block:
    settings, (data, y_scale, _, cost_scale, end_scale, _) = _settings(form)
    y = ca.SX.sym("y", form.size)
    terminal, ends = function([form.y, form.data], [form.terminal, form.ends])(y_scale * y, data)
    misses = ca.vertcat(ca.SX(0, 1), *(ends[row] / end_scale[row] for row in rows))
    if approach:
        return _Block.of(y, [settings], ca.sumsqr(misses), ca.SX(0, 1))
    return _Block.of(y, [settings], terminal / cost_scale, misses)


def _program(form: Formulation, rows: tuple[int, ...], degree: int, count: int, purpose: Purpose) -> Any:
    approach, options = purpose == "approach", _REFINING if purpose == "refine" else _SEARCHING
    inner = form.built(("interval", degree, approach), lambda: _interval(form, degree, approach))
    outer = form.built(("ending", rows, approach), lambda: _ending(form, rows, approach))
    width, height = inner.values.numel_in(0), inner.values.numel_out(1)
    w, p = ca.MX.sym("w", count * width + form.size), ca.MX.sym("p", 2 * count + inner.values.numel_in(2))
    (blocks, last), (spans, settings) = split(w, count * width), split(p, 2 * count)
    arguments = (ca.reshape(blocks, width, count), ca.reshape(spans, 2, count), settings)

    def diagonal(side_by_side: Graph, corner: Graph) -> Graph:
        return ca.diagcat(*ca.horzsplit(side_by_side, width), corner)

    (costs, constraints), (terminal, ends) = inner.values.map(count)(*arguments), outer.values(last, settings)
    shape = (count * height + ends.numel(), w.numel())
    links = [(k * height + i, (k + 1) * width + i) for k in range(count) for i in range(form.size)]
    following = ca.DM(ca.Sparsity.triplet(*shape, *map(list, zip(*links))), 1.0)
    f, g = ca.sum2(costs) + terminal, ca.vertcat(ca.vec(constraints), ends) - following @ w
    gradient = ca.vertcat(ca.vec(inner.gradient.map(count)(*arguments)), outer.gradient(last, settings))
    jacobian = diagonal(inner.jacobian.map(count)(*arguments), outer.jacobian(last, settings)) - following
    weight, multipliers = ca.MX.sym("weight"), ca.MX.sym("multipliers", shape[0])
    along, final = split(multipliers, count * height)
    hessian = diagonal(
        inner.hessian.map(count)(*arguments, weight, ca.reshape(along, height, count)),
        outer.hessian(last, settings, weight, final),
    )
    derivatives = {
        "grad_f": ca.Function("grad_f", [w, p], [f, gradient]),
        "jac_g": ca.Function("jac_g", [w, p], [g, jacobian]),
        "hess_lag": ca.Function("hess_lag", [w, p, weight, multipliers], [hessian]),
    }
    return ca.nlpsol(
        "collocation", "ipopt", {"x": w, "p": p, "f": f, "g": g}, _COMMON | options | derivatives
    )


def collocate(
    task: Task, states: Curve, inputs: Curve, mesh: Array, degree: int, purpose: Purpose, offset: Any = 0.0
) -> Extremal:
    """Solve on one mesh from a guess. The scaled end conditions equal `offset`, for continuation."""
    form, scales, count = task.form, task.scales, len(mesh) - 1
    rows = [] if purpose == "approach" else list(task.rows)
    solver = form.built(
        ("program", task.rows, degree, count, purpose),
        lambda: _program(form, task.rows, degree, count, purpose),
    )
    nodes, weights = gauss_points(degree)
    support, basis = np.append(0.0, nodes), input_basis(form, degree, nodes)

    def packed(y: Any, u: Any, last: Any) -> Array:
        y = np.broadcast_to(y / scales.states, (count, degree + 1, form.size)).reshape(count, -1)
        u = np.broadcast_to(u / scales.inputs, (count, degree, form.count)).reshape(count, -1)
        return np.append(np.hstack([y, u]), last / scales.states)

    coefficients = np.clip(np.linalg.solve(basis, inputs(mesh_points(mesh, nodes))), form.low, form.high)
    guess = packed(states(mesh_points(mesh, support)), coefficients, states(np.ones(1))[0])
    # Every copy of a free duration is kept positive, or iterates would gain from running time backward.
    floor = np.append(np.full(form.states, -np.inf), duration_limits(task.problem)[0] / 2)[: form.size]
    lower, upper = packed(floor, form.low, floor), packed(np.inf, form.high, np.inf)
    for limits, duration in zip((lower, upper), duration_limits(task.problem)):
        limits[: form.size] = np.append(task.problem.start, duration)[: form.size] / scales.states
    equations, margins = (degree + 1) * form.size, (degree + 1) * form.path.numel() + len(form.mixed)
    ends = np.broadcast_to(offset, len(rows))
    spans = np.column_stack([mesh[:-1], np.diff(mesh)]).ravel()
    found = solver(
        x0=guess,
        p=np.concatenate(
            [spans, task.data, scales.states, scales.inputs, [scales.cost], scales.ends, scales.path]
        ),
        lbx=lower,
        ubx=upper,
        lbg=np.append(np.zeros(count * (equations + margins)), ends),
        ubg=np.append(np.tile(np.repeat([0, np.inf], [equations, margins]), count), ends),
    )
    status = solver.stats()["return_status"]
    if status not in ("Solve_Succeeded", "Solved_To_Acceptable_Level"):
        raise (Infeasible if status == "Infeasible_Problem_Detected" else NoConvergence)(f"IPOPT: {status}")

    blocks, duals = found["x"].full().ravel()[: -form.size].reshape(count, -1), found["lam_g"].full().ravel()
    duals, final = np.split(duals, [count * (equations + margins)])
    duals = duals.reshape(count, -1)[:, :equations].reshape(count, degree + 1, -1) * scales.costates
    opening = found["lam_x"].full()[: form.size, 0] * scales.costates
    costates = np.concatenate(
        [np.vstack([opening, -duals[:-1, 0]])[:, None], duals[:, 1:] / weights[:, None]], axis=1
    )
    return Extremal(
        states=Piecewise(mesh, support, blocks[:, :equations].reshape(count, degree + 1, -1) * scales.states),
        inputs=Piecewise(
            mesh, nodes, basis @ blocks[:, equations:].reshape(count, degree, -1) * scales.inputs
        ),
        costates=Piecewise(mesh, support, costates),
        multipliers=final * scales.cost / scales.ends[rows],
        cost=float(found["f"]) * scales.cost,
        nodes=support,
        route="collocation",
    )
