"""Quadrature rules and Lagrange polynomials on [0, 1]."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from rodfem.lie import Array


@cache
def gauss(count: int) -> tuple[Array, Array]:
    points, weights = legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


@cache
def lobatto(count: int) -> tuple[Array, Array]:
    polynomial = legendre.Legendre.basis(count - 1)
    points = np.concatenate([[-1.0], polynomial.deriv().roots().real, [1.0]])
    points = (points - points[::-1]) / 2
    return (points + 1) / 2, 1 / (count * (count - 1) * polynomial(points) ** 2)


@cache
def highest_coefficient(count: int) -> Array:
    """Weights on values at so many Lobatto points for their polynomial's last Legendre coefficient."""
    return np.linalg.inv(legendre.legvander(2 * lobatto(count)[0] - 1, count - 1))[-1]


def locate(edges: Array, s: Any) -> tuple[Any, Array]:
    """The cell between edges that holds each s, and the position in it from 0 to 1."""
    cells = np.clip(np.searchsorted(edges, s, side="right") - 1, 0, len(edges) - 2)
    return cells, (s - edges[cells]) / (edges[cells + 1] - edges[cells])


def lagrange(nodes: Array, x: ArrayLike) -> Array:
    """The value at x of each node's polynomial, (..., nodes)."""
    return _factors(nodes, x).prod(axis=-1)


def lagrange_slope(nodes: Array, x: ArrayLike) -> Array:
    factors, same = _factors(nodes, x), np.eye(len(nodes), dtype=bool)
    inverse_gaps = np.where(same, 0.0, 1 / (nodes[:, None] - nodes + same))
    return (np.where(same, 1.0, factors[..., None, :]).prod(axis=-1) * inverse_gaps).sum(axis=-1)


def lagrange_derivative(nodes: Array, x: ArrayLike, order: int) -> Array:
    if order < 2:
        return (lagrange_slope if order else lagrange)(nodes, x)
    return lagrange_derivative(nodes, x, order - 1) @ lagrange_slope(nodes, nodes)


def _factors(nodes: Array, x: ArrayLike) -> Array:
    same = np.eye(len(nodes), dtype=bool)
    return np.where(
        same, 1.0, (np.asarray(x, dtype=float)[..., None, None] - nodes) / (nodes[:, None] - nodes + same)
    )
