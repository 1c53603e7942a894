"""The linear algebra of multiple shooting: eliminate each step's stages, then solve the chain of nodes."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.linalg.lapack import dgetrf, dgetrs
from scipy.sparse.linalg import splu

from odecore.checks import Array
from odecore.control.extremal import NoConvergence

_DENSE_BELOW = 200
_SINGULAR = "the shooting matrix is singular: the extremal is abnormal or not isolated"


class Iterate(NamedTuple):
    """Scaled: nodes (intervals + 1, z), increments h z' (intervals, stages, z) and the multipliers."""

    nodes: Array
    increments: Array
    multipliers: Array

    def moved(self, step: "Iterate", share: float = 1.0) -> "Iterate":
        return Iterate(*(value + share * change for value, change in zip(self, step)))

    def flat(self) -> Array:
        return np.concatenate(self, axis=None)

    def shaped_alike(self, flat: Array) -> "Iterate":
        a, b = self.nodes.size, self.nodes.size + self.increments.size
        return Iterate(flat[:a].reshape(self.nodes.shape), flat[a:b].reshape(self.increments.shape), flat[b:])


class Residual(NamedTuple):
    """Of the stage equations, of continuity at the nodes, and of the boundary conditions."""

    defects: Array
    jumps: Array
    boundary: Array

    def norm(self) -> float:
        return float(np.linalg.norm(np.concatenate(self, axis=None)))


class Factors:
    """The Newton matrix at one iterate, ready to solve with. `slopes` is h ∂z'/∂z at each stage."""

    def __init__(self, slopes: Array, coefficients: Array, weights: Array, first: Array, last: Array) -> None:
        count, stages, size, _ = slopes.shape
        coupling = (slopes[:, :, :, None, :] * coefficients[:, None]).reshape(count, stages * size, -1)
        try:
            self._inverses = np.linalg.inv(np.eye(stages * size) - coupling)
        except np.linalg.LinAlgError:
            raise NoConvergence(_SINGULAR) from None
        self._responses = self._inverses @ slopes.reshape(count, -1, size)
        self.transitions = np.eye(size) + np.einsum(
            "j,kjab->kab", weights, self._responses.reshape(slopes.shape)
        )
        self._weights, self._first, self._last = weights, first, last

    def step(self, residual: Residual) -> Iterate:
        count, _, size = shape = residual.defects.shape
        own = (self._inverses @ residual.defects.reshape(count, -1, 1)).reshape(shape)
        change = self._chain(
            -np.concatenate([residual.jumps + self._weights @ own, residual.boundary], axis=None)
        )
        nodes = change[: (count + 1) * size].reshape(-1, size)
        return Iterate(
            nodes, own + (self._responses @ nodes[:-1, :, None]).reshape(shape), change[nodes.size :]
        )

    @cached_property
    def _chain(self) -> Callable[[Array], Array]:
        count, size, _ = self.transitions.shape
        links = count * size
        k, a, b = np.indices(self.transitions.shape).reshape(3, -1)
        first, last = (np.indices(block.shape).reshape(2, -1) for block in (self._first, self._last))
        rows = np.concatenate([k * size + a, np.arange(links), links + first[0], links + last[0]])
        columns = np.concatenate([k * size + b, np.arange(links) + size, first[1], links + last[1]])
        values = np.concatenate([self.transitions, np.full(links, -1.0), self._first, self._last], axis=None)
        if not np.isfinite(values).all():
            raise NoConvergence("Hamilton's equations are undefined along the path")
        matrix = scipy.sparse.csc_array((values, (rows, columns)))
        if matrix.shape[0] < _DENSE_BELOW:
            lu, pivots, singular = dgetrf(matrix.toarray())
            if singular:
                raise NoConvergence(_SINGULAR)
            return lambda right: dgetrs(lu, pivots, right)[0]
        try:
            return splu(matrix).solve
        except RuntimeError:
            raise NoConvergence(_SINGULAR) from None
