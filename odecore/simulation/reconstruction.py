"""Poses from body twists, integrated on the group."""

import itertools
from collections.abc import Callable

import numpy as np

from odecore.checks import Array
from odecore.geometry.groups import Group
from odecore.integrators.tableau import gauss_tableau
from odecore.numeric.polynomials import mesh_points, subdivided

_STAGES = 4
_LARGEST_TURN = 0.25
_BLOCK = 4096


def reconstruct(group: Group, start: Array, times: Array, twist: Callable[[Array], Array]) -> Array:
    """Solve g' = g hat(twist) by Gauss collocation, whose steps are exactly rigid motions."""
    turning = np.linalg.norm(twist(times)[:, group.translations :], axis=1)
    parts = 1 + (np.maximum(turning[1:], turning[:-1]) * np.diff(times) / _LARGEST_TURN).astype(int)
    mesh = subdivided(times, parts)
    blocks = [_motions(group, mesh[k : k + _BLOCK + 1], twist) for k in range(0, len(mesh) - 1, _BLOCK)]
    poses = np.array(list(itertools.accumulate(itertools.chain(*blocks), np.matmul, initial=start)))
    return poses[np.concatenate([[0], np.cumsum(parts)])]


def _motions(group: Group, mesh: Array, twist: Callable[[Array], Array]) -> Array:
    """Each step's motion I + Σ b_j G_j K_j, where G_i = I + Σ a_ij G_j K_j and K_j = h hat(twist_j)."""
    tableau, size = gauss_tableau(_STAGES), group.generators.shape[1]
    twists = twist(mesh_points(mesh, tableau.nodes).ravel()).reshape(len(mesh) - 1, _STAGES, -1)
    K = np.einsum("n,nja,apq->njpq", np.diff(mesh), twists, group.generators)
    coupling = np.einsum("ij,njpq->niqjp", tableau.positions, K).reshape(len(K), _STAGES * size, -1)
    transposed = np.linalg.solve(np.eye(_STAGES * size) - coupling, np.tile(np.eye(size), (1, _STAGES, 1)))
    return np.eye(size) + np.einsum("j,njpr,njpq->nrq", tableau.weights, transposed.reshape(K.shape), K)
