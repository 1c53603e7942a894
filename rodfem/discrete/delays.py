"""The past strains that delayed feedback reads."""

from collections.abc import Callable

import numpy as np

from rodfem.basis import gauss, lagrange
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.points import Points
from rodfem.lie import Array
from rodfem.model.model import Model


class StrainHistory:
    """Strains at all Gauss points, at the stage times of recent steps. Before those, the oldest."""

    def __init__(self, mesh: Mesh, model: Model) -> None:
        self.delays = sorted({getattr(component, "delay", 0.0) for component in model.components} - {0.0})
        self.times = np.zeros(1)
        self.strains = np.zeros((1, mesh.point_count if self.delays else 0, 6))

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

    def reader(self, points: Points, component: int, delay: float) -> Callable[[Array], Array]:
        """A function from a column of times to one strain at the points, `delay` before each."""
        k = points.rod.degree
        rows = points.on.first_point + k * points.cells[:, None] + np.arange(k)
        basis = lagrange(gauss(k)[0], points.xi)

        def read(times: Array) -> Array:
            past = [
                weights @ self.strains[near, :, component]
                for near, weights in map(self._at, times[:, 0] - delay)
            ]
            return (np.array(past)[:, rows[:, None, :]] * basis).sum(axis=-1)

        return read
