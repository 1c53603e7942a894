"""The nearest part of an obstacle to some points, for users. The solver searches in compiled code."""

from typing import Any, NamedTuple

import numpy as np

from rodfem.lie import Array
from rodfem.model.solids import Convex


class Feature(NamedTuple):
    """Points, lines or planes. The distance from x is sign · (|projector (x − anchor)| − radius)."""

    anchor: Array
    projector: Array
    radius: Any = 0.0
    sign: float = 1.0

    def offset(self, points: Array) -> Array:
        return np.einsum("...ij,...j->...i", self.projector, points - self.anchor)

    def distance(self, points: Array) -> Array:
        return self.sign * (np.linalg.norm(self.offset(points), axis=-1) - self.radius)


def of_solid(solid: Convex, points: Array) -> Feature:
    """A face is told by a plane deep behind it, so its distance is right inside too."""
    (center,), (axes,), half = solid.center, solid.axes, np.ravel(solid.half)
    local = (points - center) @ axes.T
    if solid.kind != "box":
        along = np.outer(axes[0], axes[0]) * (abs(local[:, 0]) < half[0])[:, None, None]
        anchor = center + np.outer(local[:, 0].clip(-half[0], half[0]), axes[0])
        return Feature(anchor, np.eye(3) - along, solid.radius, -1.0 if solid.kind == "pipe" else 1.0)
    outside = abs(local) > half
    outside[np.arange(len(points)), (abs(local) - half).argmax(axis=1)] = True
    depth = np.where(outside.sum(axis=1) == 1, 2 * half.max(), 0.0)
    anchor = np.where(outside, np.copysign(1.0, local) * (half - depth[:, None]), local)
    return Feature(center + anchor @ axes, axes.T @ (outside[:, :, None] * axes), depth)
