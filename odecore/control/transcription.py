"""Gauss collocation as a nonlinear program for IPOPT.

Derivatives are taken once, for one interval; the program's Jacobian and Hessian are blocks of those.
Bounded inputs are Bernstein polynomials, whose coefficients bound them at every instant.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import comb

from odecore.checks import Array
from odecore.control import watch
from odecore.control.extremal import Curve, Extremal, NoConvergence, Task
from odecore.control.formulation import Formulation
from odecore.control.scales import angle_inputs
from odecore.numeric.evaluation import function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.numeric.polynomials import Piecewise, gauss_points, lagrange_basis, lagrange_slopes, mesh_points

Purpose = Literal["search", "refine", "approach"]
"""A rough solve, a precise one, or one that ignores the cost and ends as near the target as it can."""

_APPROACH_EFFORT = 1e-5
QUIET = {"print_time": False, "show_eval_warnings": False, "ipopt.print_level": 0, "ipopt.sb": "yes"}
_COMMON = QUIET | {"calc_lam_p": False, "no_nlp_grad": True, "ipopt.bound_relax_factor": 0.0}
# The program is scaled already, and IPOPT tightens the pivoting itself when a solve proves inexact.
_COMMON |= {"ipopt.mumps_scaling": 0, "ipopt.mumps_permuting_scaling": 0, "ipopt.mumps_pivtol": 1e-10}
_COMMON |= {"ipopt.mumps_pivot_order": 6, "ipopt.mumps_mem_percent": 100, "ipopt.min_refinement_steps": 0}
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

    cost: Any
    constraints: Any
    gradient: Any
    jacobian: Any
    hessian: Any

    @classmethod
    def of(cls, variables: Graph, given: list[Graph], cost: Graph, constraints: Graph) -> "_Block":
        weight, multipliers = ca.SX.sym("weight"), ca.SX.sym("multipliers", constraints.numel())
        hessian = ca.triu(ca.hessian(weight * cost + ca.dot(multipliers, constraints), variables)[0])
        arguments = [variables, *given]
        return cls(
            function(arguments, [cost]),
            function(arguments, [constraints]),
            function(arguments, [ca.gradient(cost, variables)]),
            ca.Function(
                "jacobian", arguments, [constraints, ca.jacobian(constraints, variables)], {"cse": True}
            ),
            ca.Function("hessian", [*arguments, weight, multipliers], [hessian], {"cse": True}),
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
    margins = ca.vertcat(*paths, at(1.0)[2], *(at(0.0)[2][row] for row in form.mixed + form.at_opening))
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


def _program(
    form: Formulation, rows: tuple[int, ...], degree: int, count: int, approach: bool
) -> tuple[Any, Any]:
    """The program and its derivatives. Its last rows tie each free initial component to its copy."""
    inner = form.built(("interval", degree, approach), lambda: _interval(form, degree, approach))
    outer = form.built(("ending", rows, approach), lambda: _ending(form, rows, approach))
    width, height = inner.cost.numel_in(0), inner.constraints.numel_out(0)
    w, p = ca.MX.sym("w", count * width + form.size), ca.MX.sym("p", 2 * count + inner.cost.numel_in(2))
    (blocks, last), (spans, settings) = split(w, count * width), split(p, 2 * count)
    arguments = (ca.reshape(blocks, width, count), ca.reshape(spans, 2, count), settings)

    def diagonal(side_by_side: Graph, corner: Graph) -> Graph:
        return ca.diagcat(*ca.horzsplit(side_by_side, width), corner)

    ends, end_slopes = outer.jacobian(last, settings)
    shape = (count * height + ends.numel(), w.numel())
    links = [(k * height + i, (k + 1) * width + i) for k in range(count) for i in range(form.size)]
    following = ca.DM(ca.Sparsity.triplet(*shape, *map(list, zip(*links))), 1.0)
    ties = ca.horzcat(ca.sparsify(ca.DM(_ties(form))), ca.DM(len(_ties(form)), w.numel() - form.size))

    def residuals(constraints: Graph) -> Graph:
        return ca.densify(ca.vertcat(ca.vertcat(ca.vec(constraints), ends) - following @ w, ties @ w))

    f = ca.sum2(inner.cost.map(count)(*arguments)) + outer.cost(last, settings)
    gradient = ca.vertcat(ca.vec(inner.gradient.map(count)(*arguments)), outer.gradient(last, settings))
    constraints, slopes = inner.jacobian.map(count)(*arguments)
    jacobian = ca.vertcat(diagonal(slopes, end_slopes) - following, ties)
    weight, multipliers = ca.MX.sym("weight"), ca.MX.sym("multipliers", jacobian.size1())
    along, final, _ = split(multipliers, count * height, ends.numel())
    hessian = diagonal(
        inner.hessian.map(count)(*arguments, weight, ca.reshape(along, height, count)),
        outer.hessian(last, settings, weight, final),
    )
    derivatives = {
        "grad_f": ca.Function("grad_f", [w, p], [f, gradient]),
        "jac_g": ca.Function("jac_g", [w, p], [residuals(constraints), jacobian]),
        "hess_lag": ca.Function("hess_lag", [w, p, weight, multipliers], [hessian]),
    }
    return {"x": w, "p": p, "f": f, "g": residuals(inner.constraints.map(count)(*arguments))}, derivatives


def _ties(form: Formulation) -> Array:
    unit = np.eye(form.size)
    return np.reshape(
        [unit[place] - unit[i] for i, place in form.copies.items() if i in form.loose], (-1, form.size)
    )


def solver_for(task: Task, degree: int, count: int, purpose: Purpose, accuracy: float = 0.0) -> Any:
    """IPOPT takes its options when it is built, so a solver with a deadline serves only once."""
    form, approach = task.form, purpose == "approach"
    key = (task.rows, degree, count, purpose)

    def build(limit: float = math.inf) -> Any:
        program, derivatives = form.built(
            ("program", *key), lambda: _program(form, task.rows, degree, count, approach)
        )
        options = _COMMON | (_refining(accuracy) if purpose == "refine" else _SEARCHING) | derivatives
        return ca.nlpsol("collocation", "ipopt", program, options | {"ipopt.max_wall_time": min(limit, 1e20)})

    if (limit := watch.remaining()) < math.inf:
        return build(max(limit, 1e-3))
    return form.built(("solver", *key, accuracy), build)


def _refining(accuracy: float) -> dict[str, float]:
    return _REFINING


def collocate(
    task: Task,
    states: Curve,
    inputs: Curve,
    mesh: Array,
    degree: int,
    purpose: Purpose,
    offset: Any = 0.0,
    accuracy: float = 0.0,
) -> Extremal:
    """Solve on one mesh from a guess. The scaled end conditions equal `offset`, for continuation."""
    watch.check()
    form, scales, count = task.form, task.scales, len(mesh) - 1
    rows, ties = [] if purpose == "approach" else list(task.rows), _ties(form)
    solver = solver_for(task, degree, count, purpose, accuracy)
    nodes, weights = gauss_points(degree)
    support, basis = np.append(0.0, nodes), input_basis(form, degree, nodes)

    def packed(y: Any, u: Any, last: Any) -> Array:
        y = np.broadcast_to(y / scales.states, (count, degree + 1, form.size)).reshape(count, -1)
        u = np.broadcast_to(u / scales.inputs, (count, degree, form.count)).reshape(count, -1)
        return np.append(np.hstack([y, u]), last / scales.states)

    coefficients = np.clip(np.linalg.solve(basis, inputs(mesh_points(mesh, nodes))), form.low, form.high)
    guess = packed(states(mesh_points(mesh, support)), coefficients, states(np.ones(1))[0])
    # A constant keeps near its limits throughout, or iterates would gain from running time backward.
    (low, high), constant = task.start_limits, np.arange(form.size) >= form.moving
    floor = np.where(constant & (low > 0) & (low < high), low / 2, -np.inf)
    lower, upper = packed(floor, form.low, floor), packed(np.inf, form.high, np.inf)
    lower[: form.size], upper[: form.size] = low / scales.states, high / scales.states
    equations = (degree + 1) * form.size
    margins = (degree + 1) * form.path.numel() + len(form.mixed) + len(form.at_opening)
    least = np.zeros((count, equations + margins))
    least[1:, equations + margins - len(form.at_opening) :] = -np.inf
    ends = np.append(np.broadcast_to(offset, len(rows)), np.zeros(len(ties)))
    spans = np.column_stack([mesh[:-1], np.diff(mesh)]).ravel()
    found = solver(
        x0=guess,
        p=np.concatenate(
            [spans, task.data, scales.states, scales.inputs, [scales.cost], scales.ends, scales.path]
        ),
        lbx=lower,
        ubx=upper,
        lbg=np.append(least, ends),
        ubg=np.append(np.tile(np.repeat([0, np.inf], [equations, margins]), count), ends),
    )
    status = solver.stats()["return_status"]
    if status not in ("Solve_Succeeded", "Solved_To_Acceptable_Level"):
        watch.check()
        raise (Infeasible if status == "Infeasible_Problem_Detected" else NoConvergence)(f"IPOPT: {status}")

    blocks, duals = found["x"].full().ravel()[: -form.size].reshape(count, -1), found["lam_g"].full().ravel()
    duals, final, tied = np.split(duals, [least.size, least.size + len(rows)])
    duals = duals.reshape(count, -1)[:, :equations].reshape(count, degree + 1, -1) * scales.costates
    opening = (found["lam_x"].full()[: form.size, 0] + tied @ ties) * scales.costates
    costates = np.concatenate(
        [np.vstack([opening, -duals[:-1, 0]])[:, None], duals[:, 1:] / weights[:, None]], axis=1
    )
    values = basis @ blocks[:, equations:].reshape(count, degree, -1) * scales.inputs
    for j in angle_inputs(task.problem):
        if np.isinf([form.low[j], form.high[j]]).all():
            # Each node may settle on another turn, which no polynomial could follow.
            smooth = np.unwrap(values[:, :, j].ravel()).reshape(count, degree)
            values[:, :, j] = smooth - 2 * np.pi * np.round(smooth.mean() / (2 * np.pi))
    return Extremal(
        states=Piecewise(mesh, support, blocks[:, :equations].reshape(count, degree + 1, -1) * scales.states),
        inputs=Piecewise(mesh, nodes, values),
        costates=Piecewise(mesh, support, costates),
        multipliers=final * scales.cost / scales.ends[rows],
        cost=float(found["f"]) * scales.cost,
        nodes=support,
        route="collocation",
    )
