"""Conjugate points: where det ∂x(t)/∂P(0) changes sign."""

import numpy as np

from odecore.checks import Array
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.hamiltonian import HamiltonianField
from odecore.control.indirect import touches_limits
from odecore.control.multiple_shooting import ShootingEquations
from odecore.integrators.tableau import gauss_tableau
from odecore.numeric.polynomials import subdivided

_INACTIVE = 1e-6
_SAMPLES = 160
_RESOLVED = 1e-9
_BEFORE_END = 1e-4


def conjugate_times(task: Task, path: Extremal) -> tuple[float, ...] | None:
    """In normalised time. None where the test does not apply."""
    form = task.form
    if (
        not form.is_plain
        or not form.is_regular(task.problem)
        or (path.route == "collocation" and touches_limits(task, path, _INACTIVE))
    ):
        return None
    try:
        return tuple(_conjugate_points(task, path).tolist())
    except (NoConvergence, np.linalg.LinAlgError):
        return None


def _conjugate_points(task: Task, path: Extremal) -> Array:
    """In normalised time, for variations that keep the duration."""
    mesh = subdivided(path.mesh, np.ceil(np.diff(path.mesh) * _SAMPLES).astype(int))
    equations = ShootingEquations(HamiltonianField(task), gauss_tableau(4), mesh, path)
    n, size = task.form.states, task.form.size
    kept = np.r_[:n, size : size + n]
    transitions = equations.factors(equations.start_from(path)).transitions[:, kept][:, :, kept]
    # Orthonormalising with positive pivots stops growth and keeps the determinant's sign.
    frames = [np.eye(2 * n)[:, n:]]
    for transition in transitions:
        basis, pivots = np.linalg.qr(transition @ frames[-1])
        frames.append(basis * np.sign(np.diag(pivots)))
    X, P = np.split(np.array(frames), 2, axis=1)
    _, values, directions = np.linalg.svd(X)
    # A conserved quantity makes X singular throughout; its costate stands in for the missing direction.
    rank = int((values > _RESOLVED).sum(axis=1).max())
    if rank == 0:
        return np.zeros(0)
    idle = directions[:, rank:]
    trusted = values[:, rank - 1] > _RESOLVED
    s, determinants = mesh[trusted], np.linalg.det(X + P @ idle.mT @ idle)[trusted]
    k = np.flatnonzero(np.sign(determinants[:-1]) != np.sign(determinants[1:]))
    points = s[k] + (s[k + 1] - s[k]) * determinants[k] / (determinants[k] - determinants[k + 1])
    return points[points < 1 - _BEFORE_END]
