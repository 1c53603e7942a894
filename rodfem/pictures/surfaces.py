"""A rod's skin: the outline of its section, swept along its centre line."""

import numpy as np

from rodfem.fem.layout import RodLayout
from rodfem.lie import Array

_NO_SECTION = 0.008  # the radius drawn for a rod without a section, over its length
_SHARP = 0.75  # the cosine of the turn that makes a corner


def stations(layout: RodLayout, most: int) -> Array:
    """Arc lengths that resolve the shape, with both sides of each step in the section."""
    even = np.linspace(0, layout.length, min(most, max(97, 2 * layout.nodes.size + 1)))
    steps = np.flatnonzero(np.diff(layout.outline_at) < 1e-8 * layout.length)
    return np.union1d(even, layout.outline_at[np.concatenate([steps, steps + 1])])


def _outline(layout: RodLayout, s: Array) -> Array:
    if not len(layout.outline_at):
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        return np.tile(_NO_SECTION * layout.length * np.c_[np.cos(angles), np.sin(angles)], (len(s), 1, 1))
    columns = layout.outline.reshape(len(layout.outline), -1).T
    return np.stack([np.interp(s, layout.outline_at, c) for c in columns], axis=-1).reshape(len(s), -1, 2)


def radii(layout: RodLayout, s: Array) -> Array:
    """Of the least circles about the centre line that hold the outline."""
    if not len(layout.outline_at):
        return np.full(len(s), _NO_SECTION * layout.length)
    return np.interp(s, layout.outline_at, np.sqrt((layout.outline**2).sum(axis=-1).max(axis=1)))


def _corners(ring: Array) -> Array:
    """The points of a ring, with each sharp one twice so that shading keeps the edge."""
    unit = ring / abs(ring).max(axis=0)
    sides = np.roll(unit, -1, axis=0) - unit
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    return np.repeat(np.arange(len(ring)), 1 + ((sides * np.roll(sides, 1, axis=0)).sum(axis=1) < _SHARP))


class Skin:
    """Vertex i lies at `offset[i]` in the section of station `station[i]`. Triangles face outward."""

    def __init__(self, layout: RodLayout, s: Array, stride: int = 1) -> None:
        outline = _outline(layout, s)[:, ::stride]
        corners = _corners(outline[abs(outline).sum(axis=(1, 2)).argmax()])
        self.outline, count = outline[:, corners], len(corners)
        rings = np.r_[np.arange(len(s)), 0, len(s) - 1]  # the caps have vertices of their own
        self.station, self.offset = rings.repeat(count), self.outline[rings].reshape(-1, 2)
        here = np.flatnonzero(corners != np.roll(corners, -1))
        a, b = ((count * np.arange(len(s) - 1)[:, None] + i).ravel() for i in (here, (here + 1) % count))
        fan = np.c_[np.full(len(here) - 2, here[0]), here[1:-1], here[2:]] + count * len(s)
        walls = [np.c_[a, b, b + count], np.c_[a, b + count, a + count]]
        self.triangles = np.concatenate([*walls, fan[:, ::-1], fan + count])

    def points(self, positions: Array, frames: Array) -> Array:
        return beside(positions[self.station], frames[self.station], self.offset)


def beside(positions: Array, frames: Array, offsets: Array) -> Array:
    """The points at offsets along d2 and d3."""
    return positions + np.einsum("...k,...ki->...i", offsets, frames[..., 1:, :])


def silhouette(outline: Array, positions: Array, frames: Array, pair: list[int]) -> Array:
    """The edge of a rod seen along the third axis: each section's leftmost and rightmost points."""
    rings = beside(positions[:, None], frames[:, None], outline)[..., pair]
    leftward = np.einsum("pci,pi->pc", rings, frames[:, 0, pair[::-1]] * (-1, 1))
    left, right = (rings[np.arange(len(rings)), pick(leftward, axis=1)] for pick in (np.argmax, np.argmin))
    return np.r_[left, right[::-1]]
