"""The Newton system of a chain of intervals, in LAPACK's band storage.

Interval k has variables v_k that begin with its first state y_k, and the link  transitions_k v_k = y_(k+1).
Further equations bear on the first state alone, or on the last.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dgbtrf, dgbtrs, dpbtrf

from odecore.checks import Array

_PENALTY = 1e6
_DEPENDENT_ENDS = 1e-13


class _Scatter:
    """Adds dense blocks into a band. Each block is given by its rows and columns, with any leading axes."""

    def __init__(self, blocks: list[tuple[np.ndarray, np.ndarray]], symmetric: bool) -> None:
        pairs = [np.broadcast_arrays(rows[..., :, None], columns[..., None, :]) for rows, columns in blocks]
        i, j = (np.concatenate(part, axis=None) for part in zip(*pairs))
        self.width, self.size = int(np.abs(i - j).max()), int(i.max()) + 1
        self._height = self.width + 1 if symmetric else 3 * self.width + 1
        self._places = j * self._height + i - j + (0 if symmetric else 2 * self.width)
        self._places[symmetric & (i < j)] = self.size * self._height

    def __call__(self, *blocks: Array) -> Array:
        sums = np.bincount(self._places, np.concatenate(blocks, axis=None), self.size * self._height + 1)
        return sums[:-1].reshape(self.size, self._height).T


class Chain:
    def __init__(self, count: int, states: int, variables: int, opening: Array, ends: int) -> None:
        self._opening, self._states, stride = opening, states, variables + states
        places = len(opening) + stride * np.arange(count)[:, None] + np.arange(stride + states)
        own, links, following = np.split(places, [variables, stride], axis=1)
        first, last, closing = np.arange(len(opening)), following[-1], following[-1, -1] + 1 + np.arange(ends)
        equations = [(links, own), (first, own[0, :states]), (closing, last)]
        diagonal = [
            (links[..., None], following[..., None]),
            (following[..., None], links[..., None]),
            (closing[:, None],) * 2,
        ]
        blocks = [(own, own), (last, last), *equations, *(pair[::-1] for pair in equations), *diagonal]
        self._system, self._parts = _Scatter(blocks, False), (own, last, links, first, closing)
        self._constant = np.append(np.full(2 * links.size, -1.0), np.full(ends, -_DEPENDENT_ENDS))
        spans = variables * np.arange(count)[:, None] + np.arange(stride)
        self._penalised = _Scatter(
            [(spans, spans), (spans[0, :states],) * 2, (spans[-1, variables:],) * 2], True
        )

    def convexity(
        self, hessians: Array, final: Array, transitions: Array, ends: Array
    ) -> Callable[[Array], bool]:
        """A test of whether the Hessian, shifted in each interval, is positive where the equations hold."""
        count, states, variables = transitions.shape
        links = np.concatenate(
            [transitions, np.broadcast_to(-np.eye(states), (count, states, states))], axis=2
        )
        blocks = _PENALTY * links.mT @ links
        blocks[:, :variables, :variables] += hessians
        band = self._penalised(
            blocks, _PENALTY * self._opening.T @ self._opening, final + _PENALTY * ends.T @ ends
        )

        def is_convex(shifts: Array) -> bool:
            shifted = band.copy(order="F")
            shifted[0, : count * variables] += np.repeat(shifts, variables)
            return not dpbtrf(shifted, lower=1, overwrite_ab=1)[1]

        return is_convex

    def factored(
        self, hessians: Array, final: Array, transitions: Array, ends: Array
    ) -> Callable[..., list[Array]]:
        """A solver. Its arguments and results are by variables, last state, links, opening and ends."""
        equations, width = (transitions, self._opening, ends), self._system.width
        band = self._system(hessians, final, *equations, *(part.mT for part in equations), self._constant)
        factors, pivots, singular = dgbtrf(band, width, width, overwrite_ab=1)

        def solve(*sides: Array) -> list[Array]:
            right = np.empty(self._system.size)
            for places, side in zip(self._parts, sides):
                right[places] = side
            found = np.nan * right if singular else dgbtrs(factors, width, width, right, pivots)[0]
            return [found[places] for places in self._parts]

        return solve
