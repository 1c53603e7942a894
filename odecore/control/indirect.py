"""The indirect route: multiple shooting on Hamilton's equations."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from odecore.checks import Array, brief, whole
from odecore.control.condensing import Factors, Iterate
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.formulation import duration_limits
from odecore.control.hamiltonian import HamiltonianField
from odecore.control.multiple_shooting import ShootingEquations
from odecore.errors import InputError
from odecore.integrators.runge_kutta import Gauss
from odecore.integrators.tableau import Tableau, gauss_tableau
from odecore.numeric.polynomials import Piecewise, gauss_points, lagrange_basis, mesh_points, subdivided

MAX_INTERVALS = 1000
MAX_STEPS = 20_000
_ROUNDS = 12
_CONVERGED = 1e-9
# A mesh is refined to well under the tolerance, so that it also serves nearby problems.
_MARGIN = 0.1
_THIRDS = np.linspace(0, 1, 4)
# Cubic Hermite interpolation at the thirds, from (z₀, h z₀', z₁, h z₁').
_HERMITE = np.array([[27, 0, 0, 0], [20, 4, 7, -2], [7, 2, 20, -4], [0, 0, 27, 0]]) / 27


@dataclass(frozen=True)
class Shooting:
    """Multiple shooting with equal `steps` of `integrator`. With Gauss, error control can choose them."""

    integrator: Any = field(default_factory=lambda: Gauss(8))
    steps: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.integrator, type) or not isinstance(
            getattr(self.integrator, "tableau", None), Tableau
        ):
            raise InputError(
                "Shooting needs Gauss(), StormerVerlet(), SymplecticEuler() or RungeKutta(), "
                f"not {brief(self.integrator)}"
            )
        if self.steps is not None:
            whole(self.steps, "steps", 1, MAX_STEPS)
        elif not isinstance(self.integrator, Gauss):
            raise InputError(f"Shooting with {self.integrator} takes fixed steps; give `steps`")

    def finish(self, task: Task, guess: Extremal, tolerance: float) -> Extremal:
        field = HamiltonianField(task)
        with np.errstate(all="ignore"):
            if self.steps is None:
                stages = self.integrator.stages
                path = _nearby(field, guess, stages, tolerance) or _refined(field, guess, stages, tolerance)
            else:
                path = self._fixed(field, guess, self.steps)
                path = with_richardson_error(
                    task, path, self._fixed(field, guess, 2 * self.steps), self.integrator.order
                )
        require_admissible(task, path, tolerance)
        return path

    def _fixed(self, field: HamiltonianField, guess: Extremal, steps: int) -> Extremal:
        equations = ShootingEquations(field, self.integrator.tableau, np.linspace(0, 1, steps + 1), guess)
        iterate, _ = equations.converge(equations.start_from(guess), _CONVERGED)
        return replace(
            _extremal(equations, iterate, guess, isinstance(self.integrator, Gauss)), nodes=np.zeros(1)
        )


def with_richardson_error(task: Task, path: Extremal, halved: Extremal, order: int) -> Extremal:
    """The error at the nodes and in the cost, from a solution with half the step."""
    states = np.abs((path.states(path.mesh) - halved.states(path.mesh)) / task.scales.states).max()
    return replace(
        path, error=float(max(states, abs(path.cost - halved.cost) / task.scales.cost) / (1 - 0.5**order))
    )


def require_admissible(task: Task, path: Extremal, tolerance: float) -> None:
    """The indirect routes ignore inequalities, so their result counts only if it meets them anyway."""
    form = task.form
    if form.free_time:
        shortest, longest = duration_limits(task.problem)
        if not shortest <= path.states.values[0, 0, -1] <= longest:
            raise NoConvergence("the duration is at one of its limits; fix it there, or use Collocation")
    (low, high), first = task.start_limits, path.states.values[0, 0]
    if (np.minimum(first - low, high - first) < -tolerance * task.scales.states)[low < high].any():
        raise NoConvergence(
            "a design parameter or an integral is at its limit, which only Collocation handles"
        )
    if form.constrained:
        s = np.append(mesh_points(path.mesh, np.linspace(0, 1, 2 + 4000 // len(path.mesh))), 1.0)
        u = path.inputs(s)
        margins = form.at_points(s, path.states(s), u, task.data)[2][:, :, 0] / task.scales.path
        slack = np.minimum(u - form.low, form.high - u) / task.scales.inputs
        if not min(margins.min(initial=np.inf), slack.min()) >= -tolerance:
            raise NoConvergence("a bound or path constraint is active, which only Collocation handles")


def touches_limits(task: Task, path: Extremal, margin: float) -> bool:
    try:
        require_admissible(task, path, -margin)
    except NoConvergence:
        return True
    return False


class _Restart(NamedTuple):
    """A solution on some stages, with the factors of its equations and of those with one stage fewer."""

    iterate: Iterate
    equations: ShootingEquations
    factors: Factors
    coarser: ShootingEquations
    coarser_factors: Factors


def _refined(field: HamiltonianField, guess: Extremal, stages: int, tolerance: float) -> Extremal:
    """One Newton step with one more stage both measures the error and removes most of it."""
    mesh = guess.mesh if guess.route == "shooting" else np.append(guess.mesh[:-1:2], 1.0)
    for _ in range(_ROUNDS):
        coarser, equations = (
            ShootingEquations(field, gauss_tableau(n), mesh, guess) for n in (stages, stages + 1)
        )
        iterate, coarser_factors = coarser.converge(coarser.start_from(guess), 0.1 * np.sqrt(tolerance))
        iterate = _restaged(iterate, stages + 1)
        residual, factors = equations.residual(iterate), equations.factors(iterate)
        step = factors.step(residual)
        error, iterate = _extent(equations, step), iterate.moved(step)
        restart = _Restart(iterate, equations, factors, coarser, coarser_factors)
        guess = replace(_extremal(equations, iterate, guess, True), error=error, restart=restart)
        local = np.abs(equations.tableau.positions @ residual.defects).max(axis=(1, 2))
        if error <= _MARGIN * tolerance or local.max() < 1e-6 * tolerance:
            break
        excess = 3 * np.maximum(local, local / local.max() * error) / (_MARGIN * tolerance)
        mesh = subdivided(mesh, np.clip(np.ceil(excess ** (1 / (stages + 1))), 1, 4).astype(int))
        if len(mesh) > MAX_INTERVALS:
            break
    if not error <= tolerance:
        raise NoConvergence(
            f"multiple shooting stopped at a relative error of {error:.2g}, above the tolerance {tolerance:g}"
        )
    return guess


def _nearby(field: HamiltonianField, guess: Extremal, stages: int, tolerance: float) -> Extremal | None:
    """Solve on the mesh and with the factors that `guess` kept, if they are good enough."""
    kept = guess.restart
    if (
        kept is None
        or kept.iterate.increments.shape[1] != stages + 1
        or not np.array_equal(kept.equations.field.scale, field.scale)
    ):
        return None
    equations, coarser = kept.equations.for_field(field), kept.coarser.for_field(field)
    iterate = equations.converge_nearby(kept.iterate, kept.factors, _MARGIN * tolerance)
    if iterate is None:
        return None
    error = _extent(coarser, kept.coarser_factors.step(coarser.residual(_restaged(iterate, stages))))
    if not error <= tolerance:
        return None
    return replace(
        _extremal(equations, iterate, guess, True), error=error, restart=kept._replace(iterate=iterate)
    )


def _extent(equations: ShootingEquations, step: Iterate) -> float:
    return float(max(np.abs(step.nodes).max(), np.abs(equations.stages(step)).max()))


def _restaged(iterate: Iterate, stages: int) -> Iterate:
    return iterate._replace(
        increments=_between_stages(iterate.increments.shape[1], stages) @ iterate.increments
    )


@cache
def _between_stages(old: int, new: int) -> Array:
    return lagrange_basis(gauss_points(old)[0], gauss_points(new)[0])


def _extremal(equations: ShootingEquations, iterate: Iterate, guess: Extremal, collocated: bool) -> Extremal:
    field, mesh, size, weights = equations.field, equations.mesh, equations.size, equations.tableau.weights
    stages, count = equations.stages(iterate), len(mesh) - 1

    def values(s: Array, z: Array) -> list[Array]:
        return field.values(s, z.reshape(-1, size), np.zeros(1) if field.explicit else guess.inputs(s))

    if collocated:
        support = np.append(0.0, equations.tableau.nodes)
        z = np.concatenate([iterate.nodes[:-1, None], stages.reshape(count, -1, size)], axis=1)
        inputs, _, costs, convexity = values(mesh_points(mesh, support).ravel(), z)
        costs = costs.reshape(count, -1)[:, 1:]
    else:
        support = _THIRDS
        ends, rates, h = iterate.nodes, values(mesh, iterate.nodes)[1][:, :, 0], equations.steps[:, 0]
        z = _HERMITE @ np.stack([ends[:-1], h * rates[:-1], ends[1:], h * rates[1:]], axis=1)
        inputs, _, _, convexity = values(mesh_points(mesh, support).ravel(), z)
        costs = values(equations.points, stages)[2].reshape(count, -1)
    if not (convexity > 0).all():
        raise NoConvergence("the inputs do not maximise the Hamiltonian along the extremal")
    terminal = field.boundary(iterate.nodes[0], iterate.nodes[-1], iterate.multipliers)[3].item()
    path = Piecewise(mesh, support, z * field.scale)
    return Extremal(
        states=path.components(slice(size // 2)),
        inputs=Piecewise(mesh, support, inputs.reshape(count, len(support), -1)),
        costates=path.components(slice(size // 2, None)),
        multipliers=iterate.multipliers * field.task.scales.cost / field.end_scale,
        cost=float(equations.steps.ravel() @ costs @ weights + terminal),
        nodes=support,
        route="shooting",
    )
