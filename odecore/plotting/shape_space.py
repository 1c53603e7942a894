"""Pictures of a local connection and its curvature over a plane of shape space."""

from typing import Any

import numpy as np

from odecore.checks import Array, brief, positions_of
from odecore.errors import InputError
from odecore.plotting.figures import pyplot
from odecore.plotting.runs import samples

_ARROWS, _PIXELS = 21, 120
_MARGIN = 1.5


class Slice:
    """A plane of two shape coordinates of a `KinematicSystem`. The rest are 0, or their mean in a gait."""

    def __init__(self, system: Any, gait: Any, plane: Any, limits: Any) -> None:
        self.system, self.names = system, [symbol.name for symbol in system.shape]
        self.axes = positions_of(self.names[:2] if plane is None else plane, self.names, "shape coordinate")
        if len(set(self.axes)) != 2 or len(self.axes) != 2:
            raise InputError(f"a picture needs two of the shape coordinates {self.names}, not {brief(plane)}")
        self.loop = None if gait is None else self._loop(gait)
        self.center = np.zeros(len(self.names)) if self.loop is None else self.loop.mean(axis=0)
        reach = np.pi if self.loop is None else _MARGIN * np.abs(self.loop[:, self.axes]).max() or np.pi
        try:
            self.limits = np.broadcast_to(
                np.asarray((-reach, reach) if limits is None else limits, float), (2, 2)
            )
        except (TypeError, ValueError):
            self.limits = np.zeros((2, 2))
        if not (np.isfinite(self.limits).all() and (self.limits[:, 0] < self.limits[:, 1]).all()):
            raise InputError(
                f"limits must be (low, high), or one such pair for each axis, not {brief(limits)}"
            )

    def _loop(self, gait: Any) -> Array:
        if hasattr(gait, "system"):
            return samples(gait)[1][:, positions_of(self.names, gait.system.names, "state component")]
        try:
            return np.asarray(gait, dtype=float).reshape(len(gait), len(self.names))
        except (TypeError, ValueError):
            raise InputError(f"a gait is a run, or rows of {self.names}, not {brief(gait)}") from None

    def grid(self, count: int) -> tuple[Array, Array, Array]:
        x, y = np.meshgrid(*(np.linspace(low, high, count) for low, high in self.limits))
        shapes = np.tile(self.center, (count, count, 1))
        shapes[..., self.axes[0]], shapes[..., self.axes[1]] = x, y
        return x, y, shapes

    def panels(self, title: str) -> tuple[Any, Any]:
        group = self.system.group
        turns = ["turn"] if group.axes == 2 else [f"turn about {axis}" for axis in "xyz"]
        labels = [*(f"along {axis}" for axis in "xyz"[: group.translations]), *turns]
        rows = len(labels) // 3
        figure, panels = pyplot().subplots(rows, 3, figsize=(13, 4 * rows), layout="constrained")
        for panel, label in zip(panels.flat, labels):
            panel.set(title=f"{title}: {label}", aspect="equal", xlim=self.limits[0], ylim=self.limits[1])
            panel.set(xlabel=self.names[self.axes[0]], ylabel=self.names[self.axes[1]])
            if self.loop is not None:
                points = self.loop[:, self.axes]
                panel.plot(*points.T, color="black", linewidth=2)
                ahead = points[min(len(points) - 1, 1 + len(points) // 100)]
                arrow = {"arrowstyle": "-|>", "color": "black", "mutation_scale": 22}
                panel.annotate("", ahead, points[0], arrowprops=arrow)
        return figure, panels.flat


def connection(plane: Slice) -> Any:
    """The longest arrows are cut, so that a singular shape does not hide the rest."""
    x, y, shapes = plane.grid(_ARROWS)
    fields = np.ma.masked_invalid(-plane.system.connection(shapes)[..., plane.axes])
    figure, panels = plane.panels("−A")
    for row, panel in enumerate(panels):
        lengths = np.hypot(fields[..., row, 0], fields[..., row, 1])
        longest = _usual_extreme(lengths)
        arrows = fields[..., row, :] / np.maximum(lengths, longest)[..., None]
        panel.quiver(x, y, arrows[..., 0], arrows[..., 1], color="C0", pivot="middle", scale=_ARROWS)
    return figure


def curvature(plane: Slice) -> Any:
    x, y, shapes = plane.grid(_PIXELS)
    values = np.ma.masked_invalid(plane.system.curvature(shapes)[..., plane.axes[0], plane.axes[1]])
    figure, panels = plane.panels("curvature")
    for row, panel in enumerate(panels):
        levels = _usual_extreme(np.abs(values[..., row])) * np.linspace(-1, 1, 22)
        filled = panel.contourf(x, y, values[..., row], levels=levels, cmap="RdBu_r", extend="both")
        figure.colorbar(filled, ax=panel, shrink=0.8, ticks=pyplot().MaxNLocator(6, symmetric=True))
    return figure


def _usual_extreme(sizes: Any) -> float:
    known = np.ma.compressed(sizes)
    return float(min(known.max(), 2 * np.quantile(known, 0.8)) or 1.0) if len(known) else 1.0
