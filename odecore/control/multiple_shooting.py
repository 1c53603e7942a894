"""Newton's method for multiple shooting, with one Runge-Kutta step from each node.

The stages of all steps are iterated together with the nodes, and eliminated from each linear system.
"""

import copy
from functools import cache

import numpy as np

from odecore.checks import Array
from odecore.control import watch
from odecore.control.condensing import Factors, Iterate, Residual
from odecore.control.extremal import Extremal, NoConvergence
from odecore.control.hamiltonian import HamiltonianField
from odecore.integrators.tableau import Tableau
from odecore.numeric.polynomials import mesh_points

_ITERATIONS = 25
_HALVINGS = 6


@cache
def _coefficients(tableau: Tableau, size: int) -> Array:
    """a_ij for each component, shape (stages, stages, z)."""
    return np.repeat(np.stack([tableau.positions, tableau.momenta], axis=2), size // 2, axis=2)


class ShootingEquations:
    def __init__(self, field: HamiltonianField, tableau: Tableau, mesh: Array, guess: Extremal) -> None:
        self.field, self.tableau, self.mesh, self.size = field, tableau, mesh, len(field.scale)
        self.points = mesh_points(mesh, tableau.nodes).ravel()
        self.steps = np.diff(mesh)[:, None, None]
        self.coefficients = _coefficients(tableau, self.size)
        self._partitioned = not np.array_equal(tableau.positions, tableau.momenta)
        self.inputs = np.zeros(1) if field.explicit else guess.inputs(self.points)

    def start_from(self, guess: Extremal) -> Iterate:
        """Increments that reproduce the guess at the stages, as far as the tableau can."""
        field, shape = self.field, (len(self.steps), len(self.tableau.weights), self.size)
        s = np.append(self.mesh, self.points)
        nodes, stages = np.split(
            np.hstack([guess.states(s), guess.costates(s)]) / field.scale, [len(self.mesh)]
        )
        if self.tableau.nodes[0] > 0:
            increments = np.linalg.solve(self.tableau.positions, stages.reshape(shape) - nodes[:-1, None])
        else:
            increments = np.broadcast_to(np.diff(nodes, axis=0)[:, None], shape)
        return Iterate(nodes, increments, guess.multipliers * field.end_scale / field.task.scales.cost)

    def for_field(self, field: HamiltonianField) -> "ShootingEquations":
        """The same discretisation of a problem with other data."""
        other = copy.copy(self)
        other.field = field
        return other

    def stages(self, iterate: Iterate) -> Array:
        offsets = self.tableau.positions @ iterate.increments
        if self._partitioned:
            offsets[..., self.size // 2 :] = self.tableau.momenta @ iterate.increments[..., self.size // 2 :]
        return (iterate.nodes[:-1, None] + offsets).reshape(-1, self.size)

    def residual(self, iterate: Iterate) -> Residual:
        (nodes, increments, multipliers), stages = iterate, self.stages(iterate)
        self.inputs = self.field.maximiser(self.points, stages, self.inputs)
        rates = self.field.rates(self.points, stages, self.inputs).reshape(increments.shape)
        jumps = nodes[:-1] + self.tableau.weights @ increments - nodes[1:]
        return Residual(
            self.steps * rates - increments, jumps, self.field.boundary(nodes[0], nodes[-1], multipliers)[0]
        )

    def factors(self, iterate: Iterate) -> Factors:
        stages = self.stages(iterate)
        self.inputs = self.field.maximiser(self.points, stages, self.inputs)
        slopes = self.field.slopes(self.points, stages, self.inputs).reshape(*iterate.increments.shape, -1)
        _, first, last, _ = self.field.boundary(iterate.nodes[0], iterate.nodes[-1], iterate.multipliers)
        return Factors(self.steps[..., None] * slopes, self.coefficients, self.tableau.weights, first, last)

    def converge(self, iterate: Iterate, last_step: float) -> tuple[Iterate, Factors]:
        """Damped Newton, up to and including a step shorter than `last_step`."""
        residual = self.residual(iterate)
        for _ in range(_ITERATIONS):
            watch.check()
            factors = self.factors(iterate)
            step = factors.step(residual)
            if max(np.abs(step.nodes).max(), np.abs(step.increments).max()) <= last_step:
                return iterate.moved(step), factors
            for halving in range(_HALVINGS):
                trial = iterate.moved(step, 0.5**halving)
                if (tried := self.residual(trial)).norm() < residual.norm():
                    break
            else:
                break
            iterate, residual = trial, tried
        raise NoConvergence(f"multiple shooting stopped at a relative residual of {residual.norm():.2g}")

    def converge_nearby(self, iterate: Iterate, factors: Factors, last_step: float) -> Iterate | None:
        """Broyden's method from the factors of a nearby problem, with no derivatives; None if it stalls."""
        position = iterate.flat()
        steps: list[Array] = []
        squares: list[float] = []
        for _ in range(_ITERATIONS):
            step = factors.step(self.residual(iterate)).flat()
            for earlier, later, square in zip(steps, steps[1:], squares):
                step += later * (earlier @ step / square)
            if steps:
                step /= 1 - steps[-1] @ step / squares[-1]
            steps.append(step)
            squares.append(float(step @ step))
            if not squares[-1] <= squares[0]:
                return None
            position = position + step
            iterate = iterate.shaped_alike(position)
            if np.abs(step).max() <= last_step:
                return iterate
        return None
