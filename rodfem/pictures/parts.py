"""The pieces of a scene, in the one form that both the renderer and the web page draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rodfem.lie import Array


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles (n, 3) or segments (n, 2), on points that are fixed or a function of the moment's number.

    `values` colour the points, `shift` (moments, 3) carries the part along, and a part that is not
    `lit` has no shading.
    """

    name: str
    points: Array | Callable[[int], Array]
    cells: np.ndarray
    color: str
    values: Callable[[int], Array] | None = None
    shift: Array | None = None
    opacity: float = 1.0
    width: float = 2.0
    lit: bool = True

    def at(self, moment: int) -> Array:
        points = self.points(moment) if callable(self.points) else self.points
        return points if self.shift is None else points + self.shift[moment]


def chain(count: int) -> np.ndarray:
    """The segments that join points in turn."""
    return np.c_[np.arange(count - 1), np.arange(1, count)]


def rays(name: str, starts: Array, vectors: Array, color: str) -> Part:
    """Segments from (moments, n, 3) points along as many vectors."""
    points = np.concatenate([starts, starts + vectors], axis=1)
    return Part(name, points.__getitem__, np.arange(points.shape[1]).reshape(2, -1).T, color)
