"""The past strains that delayed feedback reads."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rodfem.basis import gauss, lagrange, lagrange_derivative
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.lie import Array, Indices


class StrainHistory:
    """Strains at the Gauss points `rows` that this rank reads, at the stage times of recent steps.

    Before those, the oldest.
    """

    def __init__(self, grid: Grid) -> None:
        self.delays = sorted({component.sensing_delay for component in grid.model.components} - {0.0})
        self.times, self.strains = np.zeros(1), np.zeros((1, 0, 6))
        self._read: list[Indices] = []

    @cached_property
    def rows(self) -> Indices:
        """All readers are made before this is asked for."""
        rows = np.unique(np.concatenate([np.zeros(0, int), *self._read], axis=None))
        self.strains = np.zeros((1, len(rows), 6))
        return rows

    def restart(self, time: float, strain: Array) -> None:
        self.times, self.strains = np.array([time]), strain[None].copy()

    def record(self, times: Array, strains: Array) -> None:
        recent = max(0, int(np.searchsorted(self.times, times[-1] - self.delays[-1])) - 4)
        self.times = np.concatenate([self.times[recent:], times])
        self.strains = np.concatenate([self.strains[recent:], strains])

    def _at(self, time: float) -> tuple[slice, Array]:
        """Cubic interpolation between the nearest records."""
        time = max(time, self.times[0])
        first = max(0, min(int(np.searchsorted(self.times, time)) - 2, len(self.times) - 4))
        near = slice(first, first + 4)
        return near, lagrange(self.times[near], time)

    def reader(
        self, points: Points, component: int, delay: float, order: int
    ) -> Callable[[Array, Array], Array]:
        """A function from a column of times to one strain, or its derivative in s, `delay` before each."""
        basis = lagrange_derivative(gauss(points.on.degree)[0], points.xi, order)
        rows, basis = points.on.point_rows(points.cells), basis / points.cell_length[..., None] ** order
        if "rows" not in vars(self):
            self._read.append(rows)

        def read(times: Array, _steps: Array) -> Array:
            places = np.searchsorted(self.rows, rows)
            past = [
                weights @ self.strains[near, :, component]
                for near, weights in map(self._at, times[:, 0] - delay)
            ]
            return (np.array(past)[:, places[:, None, :]] * basis).sum(axis=-1)

        return read
