"""The direct route: collocation with mesh refinement."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from odecore.checks import Array, whole
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.transcription import recollocate
from odecore.numeric.polynomials import gauss_points, lagrange_slopes, mesh_points, subdivided

MAX_INTERVALS = 400
_ROUNDS = 30
_MOST_PARTS = 6
_GAP_ALLOWANCE = 30
_MARKED = 0.03
_DISTANCES = (1e-5, 1e-3)
_LOOSEST = 1e-6
_SETTLED = 1e-5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collocation:
    """Direct Gauss collocation by interior points. The mesh is refined unless `intervals` fixes it."""

    degree: int = 5
    intervals: int | None = None

    def __post_init__(self) -> None:
        whole(self.degree, "the degree of Collocation", 1, 10)
        if self.intervals is not None:
            whole(self.intervals, "intervals", 1, 5000)

    def finish(self, task: Task, guess: Extremal, tolerance: float) -> Extremal:
        """Refine where the dynamics or a path constraint is missed, then compare with the bisected mesh."""
        if self.intervals is not None:
            path = self._solve(task, guess, np.linspace(0, 1, self.intervals + 1), 1.0, 0.0)
            fine = self._solve(task, path, subdivided(path.mesh, 2), 1.0, 0.0)
            change = abs(fine.cost - path.cost) / task.scales.cost
            return replace(
                path,
                error=max(2 * change, path.distance(fine, task.scales), defect(task, path)),
            )
        # A finished path lies on a bisected mesh, and the last step here will bisect again.
        mesh = (
            guess.mesh
            if np.isnan(guess.error) or guess.route != "collocation"
            else np.append(guess.mesh[:-1:2], 1.0)
        )
        error = 1.0
        for _ in range(_ROUNDS):
            guess = coarse = self._solve(task, guess, mesh, error, tolerance)
            drift, violation = _misses(task, coarse)
            error = float(max(drift.max(), violation.max()))
            log.info("refining: %d intervals, cost %.12g, defect %.1e", len(mesh) - 1, coarse.cost, error)
            # A contact shifts with each cut, so the last ones go deeper than its violation asks.
            contacts = _parts(violation / tolerance, 2, deep=error < _SETTLED)
            parts = np.maximum(_parts(drift / tolerance, self.degree + 1), contacts)
            if parts.max() == 1:
                guess = fine = self._solve(task, coarse, subdivided(mesh, 2), error, tolerance)
                gaps, change = _gaps(task, coarse, fine), abs(fine.cost - coarse.cost) / task.scales.cost
                # Either may be the nearer to a path constraint between its nodes.
                miss, path = min(
                    (defect(task, fine), fine), (error, coarse), key=lambda pair: pair[0] > tolerance
                )
                error = max(change, miss, gaps.sum() / _GAP_ALLOWANCE)
                if error <= tolerance:
                    return replace(path, error=float(error))
                parts = np.where(gaps >= _MARKED * gaps.max(), np.clip(_parts(gaps / tolerance, 2), 2, 4), 1)
            mesh = subdivided(mesh, parts)
            if len(mesh) > MAX_INTERVALS:
                break
        raise NoConvergence(
            f"mesh refinement stopped at a relative error of {error:.2g}, above the tolerance {tolerance:g}; "
            "loosen the tolerance, or smooth the cost"
        )

    def _solve(self, task: Task, guess: Extremal, mesh: Array, error: float, tolerance: float) -> Extremal:
        distance = float(np.clip(error, *_DISTANCES))
        return recollocate(task, guess, mesh, self.degree, distance, min(tolerance, _LOOSEST))


def defect(task: Task, path: Extremal) -> float:
    """How far a path is from the dynamics and the path constraints between its nodes, relative."""
    return float(np.max(_misses(task, path)))


def _parts(excess: Array, order: int, deep: bool = False) -> np.ndarray:
    """Into how many parts to cut intervals whose error, of this order, is `excess` times too large."""
    safety, most = (8, 2 * _MOST_PARTS) if deep else (2, _MOST_PARTS)
    return np.where(excess > 1, np.minimum(np.ceil((safety * excess) ** (1 / order)), most), 1).astype(int)


def _misses(task: Task, path: Extremal) -> tuple[Array, Array]:
    """Per interval: the state error that the defect causes, and the violation of a path constraint."""
    degree, steps = len(path.inputs.nodes), np.diff(path.mesh)
    nodes = gauss_points(4 * degree)[0]
    s = mesh_points(path.mesh, nodes).ravel()
    rates, _, margins = task.form.at_points(s, path.states(s), path.inputs(s), task.data)
    slopes = lagrange_slopes(path.states.nodes, nodes) @ path.states.values
    defects = (slopes - steps[:, None, None] * rates.reshape(slopes.shape)) / task.scales.states
    drift = np.abs(np.cumsum(defects * gauss_points(4 * degree)[1][:, None], axis=1)).max(axis=(1, 2))
    violations = -margins[:, :, 0] / task.scales.path
    worst = violations.reshape(len(steps), -1).max(axis=1, initial=0.0)
    return np.nan_to_num(drift, nan=1.0), np.nan_to_num(worst, nan=1.0)


def _gaps(task: Task, coarse: Extremal, fine: Extremal) -> Array:
    """Per coarse interval: the cost that its inputs forgo, ∫ |H(u fine) − H(u coarse)|."""
    nodes, weights = gauss_points(len(fine.inputs.nodes))
    s = mesh_points(fine.mesh, nodes).ravel()
    y, P = fine.states(s), fine.costates(s)

    def hamiltonian(inputs: Array) -> Array:
        rates, costs, _ = task.form.at_points(s, y, inputs, task.data)
        return np.einsum("pi,pi->p", P, rates[:, :, 0]) - costs.ravel()

    gaps = (
        np.abs(hamiltonian(fine.inputs(s)) - hamiltonian(coarse.inputs(s))).reshape(-1, len(nodes)) @ weights
    )
    return np.nan_to_num(gaps * np.diff(fine.mesh) / task.scales.cost).reshape(-1, 2).sum(axis=1)
