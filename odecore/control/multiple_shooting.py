"""Newton's method for multiple shooting, with one Runge-Kutta step from each node.

The stages of all steps are iterated together with the nodes, and eliminated from each linear system.
"""

import contextlib
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse.linalg import splu

from odecore.checks import Array
from odecore.control.extremal import Extremal, NoConvergence
from odecore.control.hamiltonian import HamiltonianField
from odecore.integrators.tableau import Tableau
from odecore.numeric.polynomials import mesh_points

_DENSE_BELOW = 200
_ITERATIONS = 25
_HALVINGS = 6


class Iterate(NamedTuple):
    """Scaled: the nodes (intervals + 1, z), the increments h z' (intervals, stages, z) and the multipliers."""

    nodes: Array
    increments: Array
    multipliers: Array

    def moved(self, step: "Iterate", share: float = 1.0) -> "Iterate":
        return Iterate(*(value + share * change for value, change in zip(self, step)))


class Linearisation(NamedTuple):
    defects: Array
    slopes: Array
    jumps: Array
    boundary: list[Array]
    merit: float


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

    def stages(self, iterate: Iterate) -> Array:
        stages = iterate.nodes[:-1, None] + np.einsum("ijc,kjc->kic", self.coefficients, iterate.increments)
        return stages.reshape(-1, self.size)

    def linearise(self, iterate: Iterate) -> Linearisation:
        nodes, increments, multipliers = iterate
        stages = self.stages(iterate)
        self.inputs = self.field.maximiser(self.points, stages, self.inputs)
        rates, slopes = self.field.linearised(self.points, stages, self.inputs)
        defects = self.steps * rates.reshape(increments.shape) - increments
        jumps = nodes[:-1] + self.tableau.weights @ increments - nodes[1:]
        boundary = self.field.boundary(nodes[0], nodes[-1], multipliers)
        merit = np.vdot(defects, defects) + np.vdot(jumps, jumps) + np.vdot(boundary[0], boundary[0])
        return Linearisation(
            defects,
            self.steps[..., None] * slopes.reshape(*increments.shape, -1),
            jumps,
            boundary,
            float(merit),
        )

    def responses(self, linear: Linearisation) -> Array:
        """The change of the increments per change of their node, and (last column) for their defects."""
        count, stages, size = linear.defects.shape
        matrices = (linear.slopes[:, :, :, None, :] * -self.coefficients[:, None]).reshape(
            count, stages * size, -1
        )
        matrices.reshape(count, -1)[:, :: stages * size + 1] += 1
        right = np.concatenate([linear.slopes, linear.defects[..., None]], axis=3).reshape(
            count, stages * size, -1
        )
        try:
            return np.linalg.solve(matrices, right).reshape(count, stages, size, size + 1)
        except np.linalg.LinAlgError:
            raise NoConvergence("the stage equations are singular") from None

    def newton_step(self, linear: Linearisation) -> Iterate:
        size, responses = self.size, self.responses(linear)
        summed = np.einsum("j,kjab->kab", self.tableau.weights, responses)
        residual, first, last, _ = linear.boundary
        right = -np.append(linear.jumps + summed[:, :, -1], residual)
        change = _solve_chain(summed[:, :, :-1] + np.eye(size), first, last, right)
        nodes = change[: len(self.mesh) * size].reshape(-1, size)
        increments = (responses[..., :-1] @ nodes[:-1, None, :, None])[..., 0] + responses[..., -1]
        return Iterate(nodes, increments, change[nodes.size :])

    def converge(self, iterate: Iterate, last_step: float) -> Iterate:
        """Damped Newton, up to and including a step shorter than `last_step`."""
        linear = self.linearise(iterate)
        for _ in range(_ITERATIONS):
            step = self.newton_step(linear)
            if max(np.abs(step.nodes).max(), np.abs(step.increments).max()) <= last_step:
                return iterate.moved(step)
            for halving in range(_HALVINGS):
                trial = iterate.moved(step, 0.5**halving)
                if (tried := self.linearise(trial)).merit < linear.merit:
                    break
            else:
                break
            iterate, linear = trial, tried
        raise NoConvergence(
            f"multiple shooting stopped at a relative residual of {np.sqrt(linear.merit):.2g}"
        )


@cache
def _chain_pattern(count: int, size: int, conditions: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the transitions, the −1 of each next node and the two boundary blocks stand."""
    k, a, b = np.indices((count, size, size)).reshape(3, -1)
    links = np.arange(count * size)
    first, last = (
        np.indices((conditions, size)).reshape(2, -1),
        np.indices((conditions, conditions)).reshape(2, -1),
    )
    rows = np.concatenate([k * size + a, links, len(links) + first[0], len(links) + last[0]])
    return rows, np.concatenate([k * size + b, links + size, first[1], len(links) + last[1]])


def _solve_chain(transitions: Array, first: Array, last: Array, right: Array) -> Array:
    count, size, _ = transitions.shape
    values = np.concatenate([transitions.ravel(), np.full(count * size, -1.0), first.ravel(), last.ravel()])
    where, solution = _chain_pattern(count, size, len(first)), np.array(np.nan)
    if np.isfinite(values).all():
        if len(right) < _DENSE_BELOW:
            matrix = np.zeros((len(right), len(right)), order="F")
            matrix[where] = values
            _, _, found, singular = dgesv(matrix, right, overwrite_a=True)
            solution = solution if singular else found
        else:
            with contextlib.suppress(RuntimeError):
                solution = splu(scipy.sparse.csc_array((values, where))).solve(right)
    if not np.isfinite(solution).all():
        raise NoConvergence("the shooting matrix is singular: the extremal is abnormal or not isolated")
    return solution
