"""Gauss points, Lagrange bases and piecewise polynomials."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from odecore.checks import Array, frozen


@cache
def gauss_points(count: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(count)
    return frozen((nodes + 1) / 2), frozen(weights / 2)


def lagrange_basis(nodes: Array, points: Any) -> Array:
    """The Lagrange polynomials of `nodes` at `points`, shape (points, nodes)."""
    own = np.eye(len(nodes), dtype=bool)
    gaps = np.where(own, 1.0, nodes[:, None] - nodes)
    factors = (np.asarray(points, dtype=float)[:, None, None] - nodes) / gaps
    return np.where(own, 1.0, factors).prod(axis=2)


def lagrange_slopes(nodes: Array, points: Any) -> Array:
    """The derivatives of the Lagrange polynomials of `nodes` at `points`."""
    gaps = nodes[:, None] - nodes + np.eye(len(nodes))
    weights = 1 / gaps.prod(axis=1)
    slopes = weights / weights[:, None] / gaps
    return lagrange_basis(nodes, points) @ (slopes - np.diag(slopes.sum(axis=1)))


def mesh_points(mesh: Array, nodes: Array) -> Array:
    """The nodes of [0, 1] placed in each interval, shape (intervals, nodes)."""
    return mesh[:-1, None] + np.diff(mesh)[:, None] * nodes


def subdivided(mesh: Array, parts: Any) -> Array:
    """The mesh with each interval cut into its number of equal parts."""
    counts = np.broadcast_to(parts, len(mesh) - 1)
    positions = np.concatenate([k + np.arange(count) / count for k, count in enumerate(counts)])
    return np.append(np.interp(positions, np.arange(len(mesh)), mesh), mesh[-1])


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial on each interval of a mesh, by its values (intervals, nodes, components)."""

    mesh: Array
    nodes: Array
    values: Array

    @classmethod
    def through(cls, curve: Callable[[Array], Array], mesh: Array, degree: int) -> "Piecewise":
        """The interpolant of a curve at Gauss points, which a jump at a node of the mesh does not disturb."""
        nodes = gauss_points(degree + 1)[0]
        values = curve(mesh_points(mesh, nodes).ravel())
        return cls(mesh, nodes, values.reshape(len(mesh) - 1, len(nodes), values.shape[-1]))

    def __call__(self, points: Any) -> Array:
        flat = np.ravel(points)
        index = np.clip(np.searchsorted(self.mesh, flat, side="right") - 1, 0, len(self.mesh) - 2)
        local = (flat - self.mesh[index]) / (self.mesh[index + 1] - self.mesh[index])
        values = np.einsum("pn,pnc->pc", lagrange_basis(self.nodes, local), self.values[index])
        return values.reshape(*np.shape(points), self.values.shape[2])

    def components(self, selection: slice) -> "Piecewise":
        return Piecewise(self.mesh, self.nodes, self.values[:, :, selection])

    def size(self) -> Array:
        """The largest magnitude of each component at the nodes."""
        return np.abs(self.values).max(axis=(0, 1))
