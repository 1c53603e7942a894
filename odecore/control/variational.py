"""The variational route: stationary points of a discrete action of the second-order problem.

No input and no Hamiltonian enters. The action is the quadrature of 𝓛 + multipliers · constraints over
piecewise polynomial paths, where the constraints are q' = ρ y and Φ = 0.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import splu

from odecore.checks import Array, whole
from odecore.control import watch
from odecore.control.extremal import COMPARISON, Extremal, NoConvergence, Task
from odecore.control.formulation import Formulation
from odecore.control.indirect import MAX_STEPS, require_admissible, with_richardson_error
from odecore.control.pontryagin import actuated_rows
from odecore.numeric.evaluation import Batched, evaluate, function
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import Piecewise, gauss_points, lagrange_basis, lagrange_slopes, mesh_points

_ITERATIONS = 30
_CONVERGED = 1e-9


@dataclass(frozen=True)
class Variational:
    """A Galerkin variational integrator of order 2 × degree; degree 1 is the midpoint rule."""

    degree: int = 4
    steps: int = 32

    def __post_init__(self) -> None:
        whole(self.degree, "the degree of Variational", 1, 10)
        whole(self.steps, "steps", 1, MAX_STEPS)

    def finish(self, task: Task, guess: Extremal, tolerance: float) -> Extremal:
        form, point = task.form, (COMPARISON, guess.states(COMPARISON), guess.inputs(COMPARISON), task.data)
        (fields,) = evaluate(form.point, [ca.jacobian(form.rate, form.u)], *point)
        rows = tuple(actuated_rows(fields / task.scales.states[:, None]))
        with np.errstate(all="ignore"):
            path, halved = (
                _Action(task, rows, self.degree, n).extremal(guess) for n in (self.steps, 2 * self.steps)
            )
        require_admissible(task, path, tolerance)
        return with_richardson_error(task, path, halved, 2 * self.degree)


def _support(degree: int) -> Array:
    return (1 - np.cos(np.linspace(0, np.pi, degree + 1))) / 2


def _discrete_lagrangian(form: Formulation, actuated: tuple[int, ...], degree: int) -> Batched:
    """Of a step's control points and multipliers, scaled: slopes, curvatures, cost, inputs and momenta."""
    others = [row for row in range(form.size) if row not in actuated]
    scale, cost_scale = ca.SX.sym("scale", form.size), ca.SX.sym("cost_scale")
    velocity, nu = ca.SX.sym("velocity", form.size), ca.SX.sym("nu", len(others))
    field = ca.jacobian(form.rate, form.u)
    excess = scale * velocity - ca.substitute(form.rate, form.u, ca.SX.zeros(form.count))
    u = ca.solve(field[list(actuated), :], excess[list(actuated)])
    cost, unmet = ca.substitute(form.cost, form.u, u), (excess - field @ u) / scale
    extended = cost / cost_scale + sum(nu[index] * unmet[row] for index, row in enumerate(others))
    given = [form.data, scale, cost_scale]
    lagrangian = function(
        [form.s, form.y, velocity, nu, *given], [extended, cost, u, ca.gradient(extended, velocity)]
    )

    nodes, weights = gauss_points(degree)
    Y, NU, span = (
        ca.SX.sym("Y", form.size, degree + 1),
        ca.SX.sym("NU", len(others), degree),
        ca.SX.sym("span", 2),
    )
    y, slopes = (Y @ ca.DM(basis(_support(degree), nodes).T) for basis in (lagrange_basis, lagrange_slopes))
    terms = [
        lagrangian(span[0] + c * span[1], scale * y[:, i], slopes[:, i] / span[1], NU[:, i], *given)
        for i, c in enumerate(nodes.tolist())
    ]
    actions, costs, inputs, momenta = (ca.horzcat(*part) for part in zip(*terms))
    variables = ca.vertcat(ca.vec(Y[:, :-1]), ca.vec(NU), Y[:, -1])
    hessian, gradient = ca.hessian(span[1] * actions @ ca.DM(weights), variables)
    return Batched(
        function(
            [variables, span, *given],
            [gradient, hessian, span[1] * costs @ ca.DM(weights), inputs.T, momenta.T],
        )
    )


def _end_term(form: Formulation, rows: tuple[int, ...]) -> Batched:
    y, nu = ca.SX.sym("y", form.size), ca.SX.sym("nu", len(rows))
    scale, cost_scale, end_scale = (
        ca.SX.sym("scale", form.size),
        ca.SX.sym("cost_scale"),
        ca.SX.sym("ends", form.ends.numel()),
    )
    terminal, ends = function([form.y, form.data], [form.terminal, form.ends])(scale * y, form.data)
    term = terminal / cost_scale + sum(
        nu[index] * ends[row] / end_scale[row] for index, row in enumerate(rows)
    )
    variables = ca.vertcat(y, nu)
    hessian, gradient = ca.hessian(term, variables)
    return Batched(
        function([variables, form.data, scale, cost_scale, end_scale], [gradient, hessian, terminal])
    )


class _Action:
    def __init__(self, task: Task, actuated: tuple[int, ...], degree: int, steps: int) -> None:
        form = task.form
        self.task, self.degree, self.mesh = task, degree, np.linspace(0, 1, steps + 1)
        self.others = [row for row in range(form.size) if row not in actuated]
        self.step = form.built(
            ("action", actuated, degree), lambda: _discrete_lagrangian(form, actuated, degree)
        )
        self.end = form.built(("end term", task.rows), lambda: _end_term(form, task.rows))
        stride = degree * (form.size + len(self.others))
        self.places = stride * np.arange(steps)[:, None] + np.arange(stride + form.size)
        self.end_places = stride * steps + np.arange(form.size + len(task.rows))[None]
        self.given = (task.data, task.scales.states, task.scales.cost)
        self.spans = np.column_stack([self.mesh[:-1], np.diff(self.mesh)])

    def extremal(self, guess: Extremal) -> Extremal:
        """Newton's method on the discrete Euler-Lagrange equations; the initial state is not varied."""
        w, fixed = self._packed(guess), self.task.form.states
        for _ in range(_ITERATIONS):
            watch.check()
            gradient, hessian = self._derivatives(w)
            try:
                change = splu(hessian[fixed:, fixed:]).solve(gradient[fixed:])
            except RuntimeError:
                break
            length = np.abs(change).max() / max(1.0, np.abs(w).max())
            w[fixed:] -= change / max(1.0, 2 * length)
            if length <= _CONVERGED:
                return self._unpacked(w)
        raise NoConvergence("the discrete Euler-Lagrange equations did not converge; use more steps")

    def _terms(self, w: Array) -> tuple[list[Array], list[Array]]:
        return self.step(w[self.places], self.spans, *self.given), self.end(
            w[self.end_places], *self.given, self.task.scales.ends
        )

    def _derivatives(self, w: Array) -> tuple[Array, scipy.sparse.csc_array]:
        gradient, hessian = np.zeros(len(w)), scipy.sparse.csc_array((len(w), len(w)))
        for places, (slopes, curvatures, *_) in zip((self.places, self.end_places), self._terms(w)):
            np.add.at(gradient, places, slopes[:, :, 0])
            k, a, b = np.nonzero(curvatures)
            hessian += scipy.sparse.csc_array(
                (curvatures[k, a, b], (places[k, a], places[k, b])), hessian.shape
            )
        return gradient, hessian

    def _packed(self, guess: Extremal) -> Array:
        task, scales, steps = self.task, self.task.scales, len(self.spans)
        y = guess.states(mesh_points(self.mesh, _support(self.degree)))
        y[0, 0, : task.form.states] = task.problem.start
        nu = (guess.costates(mesh_points(self.mesh, gauss_points(self.degree)[0])) / scales.costates)[
            :, :, self.others
        ]
        blocks = np.hstack([(y[:, :-1] / scales.states).reshape(steps, -1), nu.reshape(steps, -1)])
        final = guess.multipliers * scales.ends[list(task.rows)] / scales.cost
        return np.concatenate([blocks.ravel(), y[-1, -1] / scales.states, final])

    def _unpacked(self, w: Array) -> Extremal:
        scales, size, nodes = self.task.scales, self.task.form.size, gauss_points(self.degree)[0]
        (slopes, _, costs, inputs, momenta), (_, _, terminal) = self._terms(w)
        blocks = w[self.places]
        y = np.hstack([blocks[:, : self.degree * size], blocks[:, -size:]]).reshape(len(blocks), -1, size)
        # The discrete Legendre transform, −∂L_d/∂y₀, is the costate at the start of a step.
        costates = np.concatenate([-slopes[:, None, :size, 0], momenta], axis=1) * scales.costates
        return Extremal(
            states=Piecewise(self.mesh, _support(self.degree), y * scales.states),
            inputs=Piecewise(self.mesh, nodes, inputs),
            costates=Piecewise(self.mesh, np.append(0.0, nodes), costates),
            multipliers=w[self.end_places[0, size:]] * scales.cost / scales.ends[list(self.task.rows)],
            cost=float(costs.sum() + terminal.item()),
            nodes=np.zeros(1),
            route="variational",
        )
