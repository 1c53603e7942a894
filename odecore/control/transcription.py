"""Solving a collocation on one mesh: with IPOPT from anywhere, and more quickly from nearby."""

import math
from typing import Any, Literal

import numpy as np

from odecore.checks import Array
from odecore.control import interior, watch
from odecore.control.extremal import Curve, Extremal, NoConvergence, Task
from odecore.control.program import Answer, Program, blocks_of, ties_of
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split

Purpose = Literal["search", "refine", "approach"]
"""A rough solve, a precise one, or one that ignores the cost and ends as near the target as it can."""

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


def _graphs(task: Task, degree: int, count: int, approach: bool) -> tuple[Any, Any]:
    """The program and its derivatives. Its last rows tie each free initial component to its copy."""
    form, (inner, outer) = task.form, blocks_of(task, degree, approach)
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
    ties = ca.horzcat(ca.sparsify(ca.DM(ties_of(form))), ca.DM(len(ties_of(form)), w.numel() - form.size))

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


def solver_for(task: Task, degree: int, count: int, purpose: Purpose) -> Any:
    """IPOPT takes its options when it is built, so a solver with a deadline serves only once."""
    form, approach = task.form, purpose == "approach"
    key = (task.rows, degree, count, purpose)

    def build(limit: float = math.inf) -> Any:
        program, derivatives = form.built(("program", *key), lambda: _graphs(task, degree, count, approach))
        options = _COMMON | (_REFINING if purpose == "refine" else _SEARCHING) | derivatives
        return ca.nlpsol("collocation", "ipopt", program, options | {"ipopt.max_wall_time": min(limit, 1e20)})

    if (limit := watch.remaining()) < math.inf:
        return build(max(limit, 1e-3))
    return form.built(("solver", *key), build)


def collocate(
    task: Task, states: Curve, inputs: Curve, mesh: Array, degree: int, purpose: Purpose, offset: Any = 0.0
) -> Extremal:
    """Solve on one mesh from a guess. The scaled end conditions equal `offset`, for continuation."""
    watch.check()
    program = Program(task, states, inputs, mesh, degree, purpose == "approach")
    solver, least, rows = solver_for(task, degree, len(mesh) - 1, purpose), program.least, len(program.rows)
    ends = np.append(np.broadcast_to(offset, rows), np.zeros(len(program.ties)))
    most = np.broadcast_to(np.where(np.arange(least.shape[1]) < program.equations, 0.0, np.inf), least.shape)
    found = solver(
        x0=program.guess,
        p=np.append(program.spans, program.settings),
        lbx=program.limits[0],
        ubx=program.limits[1],
        lbg=np.append(least, ends),
        ubg=np.append(most, ends),
    )
    watch.check()
    status = solver.stats()["return_status"]
    if status not in ("Solve_Succeeded", "Solved_To_Acceptable_Level"):
        raise (Infeasible if status == "Infeasible_Problem_Detected" else NoConvergence)(f"IPOPT: {status}")
    x, bounds, duals = (found[name].full().ravel() for name in ("x", "lam_x", "lam_g"))
    inner, final, tied = np.split(duals, [least.size, least.size + rows])
    blocks, opening = x[: -program.size].reshape(len(least), -1), bounds[: program.size] + tied @ program.ties
    return program.extremal(
        Answer(blocks, float(found["f"]), inner.reshape(least.shape)[:, : program.equations], opening, final)
    )


def recollocate(
    task: Task, path: Extremal, mesh: Array, degree: int, distance: float, accuracy: float
) -> Extremal:
    """Solve precisely from a path that is about `distance` from the minimum on this mesh."""
    program = Program(task, path.states, path.inputs, mesh, degree)
    answer = interior.converge(program, *program.multipliers(path), distance, accuracy)
    if answer is None:
        return collocate(task, path.states, path.inputs, mesh, degree, "refine")
    return program.extremal(answer)
