"""The points, lines and planes of which solids are made, for finding what is nearest."""

from typing import NamedTuple

import numpy as np

from rodfem.lie import Array


class Feature(NamedTuple):
    """Points, lines or planes. The distance from x is sign · (|projector (x − anchor)| − radius)."""

    anchor: Array
    projector: Array
    radius: Array | float = 0.0
    sign: float = 1.0

    def offset(self, points: Array) -> Array:
        return np.einsum("...ij,...j->...i", self.projector, points - self.anchor)

    def distance(self, points: Array) -> Array:
        return self.sign * (np.linalg.norm(self.offset(points), axis=-1) - self.radius)

    def placed(self, center: Array, axes: Array) -> "Feature":
        """In the world, if it is given in `axes` (as rows) about a centre."""
        return self._replace(anchor=center + self.anchor @ axes, projector=axes.T @ self.projector @ axes)


def across(axis: Array) -> Array:
    return np.eye(3) - axis[..., :, None] * axis[..., None, :]


def of_box(points: Array, half: Array, rounding: float = 0.0) -> Feature:
    """About its centre. A face is told by a plane deep behind it, so its distance is right inside too."""
    beyond = abs(points) - half
    outside = beyond > 0
    outside[np.arange(len(points)), beyond.argmax(axis=1)] = True
    depth = np.where(outside.sum(axis=1) == 1, 2 * half.max(), 0.0)
    anchor = np.where(outside, np.copysign(1.0, points) * (half - depth[:, None]), points)
    return Feature(anchor, outside[:, :, None] * np.eye(3), rounding + depth)


def of_cylinder(points: Array, half: float, radius: float, rounding: float) -> Feature:
    """About its centre, along x. Its rim is told by the tangent there."""
    reach, side = np.linalg.norm(points[:, 1:], axis=1), np.copysign(1.0, points[:, 0])
    outward = np.c_[0 * reach, np.where(reach[:, None] > 0, points[:, 1:], [1.0, 0.0])]
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    past, off, x = abs(points[:, 0]) - half, reach - radius, np.eye(3)[0]
    rim = (past > 0) & (off > 0)
    end = ~rim & (past > off)
    anchor = (side * np.where(rim, half, -half * end))[:, None] * x + (radius * rim)[:, None] * outward
    projector = np.where(rim[:, None, None], across(np.cross(x, outward)), across(x))
    return Feature(
        anchor,
        np.where(end[:, None, None], np.outer(x, x), projector),
        rounding + np.where(rim, 0.0, np.where(end, 2 * half, radius)),
    )
