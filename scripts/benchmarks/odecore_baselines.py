"""Plain CasADi/IPOPT collocation and SciPy's solve_bvp, as one would write them by hand.

Both get odecore's dynamics, exact derivatives, and the mesh, tolerance and guess that a case file's
`baseline` entry lists, which were tuned knowing the answer.
"""

from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from scipy.integrate import simpson, solve_bvp

import odecore as oc
from odecore.numeric.evaluation import Batched, function


def _straight_line(problem: oc.ControlProblem, s: np.ndarray) -> np.ndarray:
    end = np.array([a if b is None else b for a, b in zip(problem.start, problem.end)])
    return problem.start + s[:, None] * (end - problem.start)


def ipopt(
    problem: oc.ControlProblem, intervals: int, degree: int, seed: int | None
) -> Callable[[Any], float]:
    """A function from the end state to the cost, NaN on failure. `seed` perturbs the straight-line guess."""
    n, k, h = len(problem.start), len(problem.input_symbols), problem.duration / intervals
    nodes = ca.collocation_points(degree, "legendre")
    slopes, ending, weights = ca.collocation_coeff(nodes)
    fixed = [i for i, value in enumerate(problem.end) if value is not None]
    x, target = ca.DM(problem.start), ca.SX.sym("target", len(fixed))
    variables, guess, equations, cost = [], [], [], 0
    generator = np.random.default_rng(seed)
    for i in range(intervals):
        X, U = ca.SX.sym("X", n, degree + 1), ca.SX.sym("U", k, degree)
        s = (i + np.array([*nodes, 1])) / intervals
        rates, costs, _ = problem.formulation.physical.map(degree)(
            s[None, :-1] * problem.duration, X[:, :-1], U
        )
        points = ca.horzcat(x, X[:, :-1])
        equations += [ca.vec(points @ slopes - h * rates), points @ ending - X[:, -1]]
        cost, x = cost + h * costs @ weights, X[:, -1]
        variables += [ca.vec(X), ca.vec(U)]
        guess += [_straight_line(problem, s).ravel(), np.zeros(k * degree)]
    start = np.concatenate(guess)
    if seed is not None:
        start += 0.3 * generator.normal(size=len(start))
    program = {
        "x": ca.vertcat(*variables),
        "p": target,
        "f": cost,
        "g": ca.vertcat(*equations, x[fixed] - target),
    }
    options = {"print_time": False, "ipopt.print_level": 0, "ipopt.sb": "yes", "ipopt.tol": 1e-8}
    solver = ca.nlpsol("plain", "ipopt", program, options)

    def solve(end: Any) -> float:
        found = solver(x0=start, p=[end[i] for i in fixed], lbg=0, ubg=0)
        return float(found["f"]) if solver.stats()["success"] else np.nan

    return solve


def bvp(problem: oc.ControlProblem, tolerance: float, hint: oc.Solution | None) -> Callable[[], float]:
    """Hamilton's equations, from a straight line or from `hint` rounded to one decimal."""
    n, k = len(problem.start), len(problem.input_symbols)
    t, z, u = ca.SX.sym("t"), ca.SX.sym("z", 2 * n), ca.SX.sym("u", k)
    rate, cost, _ = problem.formulation.physical(t, z[:n], u)
    H = ca.dot(z[n:], rate) - cost
    curvature, slope = ca.hessian(H, u)
    best = ca.substitute(-ca.solve(curvature, slope), u, ca.SX.zeros(k))
    rate, cost = (ca.substitute(item, u, best) for item in (ca.vertcat(rate, -ca.gradient(H, z)[:n]), cost))
    field, jacobian, running = (
        Batched(function([t, z], [item])) for item in (rate, ca.jacobian(rate, z), cost)
    )
    times = np.linspace(0, problem.duration, 11)
    guess = np.hstack([_straight_line(problem, times / problem.duration), np.zeros((len(times), n))])
    if hint is not None:
        guess = np.hstack([hint.state_at(times), hint.costate_at(times)]).round(1)

    def boundary(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        ends = [b[n + i] if value is None else b[i] - value for i, value in enumerate(problem.end)]
        return np.concatenate([a[:n] - problem.start, ends])

    def solve() -> float:
        found = solve_bvp(
            lambda t, z: field(t, z.T)[0][:, :, 0].T,
            boundary,
            times,
            guess.T,
            fun_jac=lambda t, z: jacobian(t, z.T)[0].transpose(1, 2, 0),
            tol=tolerance,
            max_nodes=5000,
        )
        fine = np.linspace(0, problem.duration, 501)
        return (
            float(simpson(running(fine, found.sol(fine).T)[0].ravel(), x=fine)) if found.success else np.nan
        )

    return solve
