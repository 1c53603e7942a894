"""The Stokes flow around a result, as streamlines or as a slice."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.pictures.fields import Coloring
from rodfem.pictures.parts import Part
from rodfem.pictures.timeline import Timeline

_MARGIN = 0.2  # of the diagonal of the box around the rods
_SEEDS, _ARROWS, _PIXELS = 110, 300, 9000  # on the plane
_STEPS = 14  # of a streamline, each way from its seed
_SAMPLED = 9  # moments that set the colour scale
_LINES, _ON_SLICE = "#5b8db8", "#f4f4f4"


def _unit(vectors: Array) -> Array:
    size = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(size > 0, size, 1.0)


class Currents:
    """In a box around the points `seen` (moments, n, 3), which `track` (moments, 3) carries along.

    The plane is across an axis, at a given coordinate or else in the middle.
    """

    def __init__(self, line: Timeline, seen: Array, track: Array, axis: int, at: float | None) -> None:
        from rodfem.results.flow import Flow  # it loads the solver, which other pictures do without

        self._line, self._axis = line, axis
        self._flow = Flow(line.whole.model, line.whole.facts, line.whole.layout.reference)
        self._frames = [
            line.times,
            *(line.resampled(np.asarray(line.result.data[x])) for x in ("pose", "twist")),
        ]
        points, wall = (seen - track[:, None]).reshape(-1, 3), self._flow.fluid.wall
        margin = _MARGIN * np.linalg.norm(np.ptp(points, axis=0))
        self._low, self._high = points.min(axis=0) - margin + track, points.max(axis=0) + margin + track
        self._level = (points.min(axis=0) + points.max(axis=0))[axis] / 2 + track[:, axis]
        if at is not None:
            if axis == 2 and wall is not None and at < wall:
                raise InputError(f"the flow_plane z = {at:g} is under the wall at {wall:g}; raise it")
            self._level[:] = at
            self._low[:, axis], self._high[:, axis] = (
                np.minimum(self._low[:, axis], at - margin),
                np.maximum(self._high[:, axis], at + margin),
            )
        if wall is not None:
            self._low[:, 2] = np.maximum(self._low[:, 2], wall)
        self._across = [i for i in range(3) if i != axis]
        self._sides = (self._high - self._low)[0, self._across]
        self._field = lru_cache(1)(self._solved)

    def _solved(self, moment: int) -> Callable[[Array], Array]:
        time, pose, twist = (values[moment] for values in self._frames)
        return self._flow.of(float(time), np.c_[_unit(pose[:, :4]), pose[:, 4:]], twist)

    def _spacing(self, count: int) -> float:
        return float((self._sides.prod() / count) ** 0.5)

    def _lattice(self, moment: int, count: int, to_edges: bool = False) -> Array:
        """(rows, columns, 3): about so many points on the plane."""
        counts = np.maximum(2, self._sides / self._spacing(count)).round().astype(int)
        shares = [np.linspace(0, 1, n) if to_edges else (np.arange(n) + 0.5) / n for n in counts]
        low, high = self._low[moment, self._across], self._high[moment, self._across]
        flat = low + np.stack(np.meshgrid(*shares, indexing="ij"), axis=-1) * (high - low)
        return np.insert(flat, self._axis, self._level[moment], axis=-1)

    def corners(self) -> Array:
        """(moments, 4, 3): of the plane."""
        ends = np.ix_([0, -1], [0, -1])
        return np.array([self._lattice(i, 4, True)[ends].reshape(-1, 3) for i in range(len(self._line))])

    def _barbs(self, tips: Array, along: Array) -> Array:
        """(n, 2, 3): the rear corners of arrowheads."""
        aside = 0.45 * np.cross(along, np.eye(3)[self._axis])
        return np.stack([tips - along + aside, tips - along - aside], axis=1)

    def streamlines(self) -> Part:
        """Curves in space through seeds on the plane, each with an arrowhead there."""
        step = 0.16 * self._spacing(_SEEDS)

        def points(moment: int) -> Array:
            field, seeds = self._field(moment), self._lattice(moment, _SEEDS).reshape(-1, 3)
            low, high = self._low[moment], self._high[moment]
            steps, path = np.repeat([[-step], [step]], len(seeds), axis=0), [np.r_[seeds, seeds]]
            for _ in range(_STEPS):
                middle = (path[-1] + 0.5 * steps * _unit(field(path[-1]))).clip(low, high)
                end = path[-1] + steps * _unit(field(middle))
                path.append(np.where(((low <= end) & (end <= high)).all(axis=1)[:, None], end, path[-1]))
            back, on = np.split(np.stack(path, axis=1), 2)
            barbs = self._barbs(seeds, step * _unit(field(seeds)))
            return np.hstack([back[:, :0:-1], on, barbs]).reshape(-1, 3)

        last = 2 * _STEPS
        one = np.r_[np.c_[np.arange(last), 1 + np.arange(last)], [[_STEPS, last + 1], [_STEPS, last + 2]]]
        firsts = (last + 3) * np.arange(self._lattice(0, _SEEDS).size // 3)
        return Part("streamlines", points, (firsts[:, None, None] + one).reshape(-1, 2), _LINES, width=1.1)

    def _speeds(self, moment: int) -> Array:
        return np.linalg.norm(
            self._field(moment)(self._lattice(moment, _PIXELS, True).reshape(-1, 3)), axis=1
        )

    def coloring(self) -> Coloring:
        """The fastest hundredth is left off the scale: it lies on the rods, and would hide the rest."""
        some = np.unique(np.linspace(0, len(self._line) - 1, _SAMPLED).round().astype(int))
        fastest = max(float(np.quantile(self._speeds(i), 0.99)) for i in some)
        return Coloring("speed of the fluid", {}, (0.0, fastest or 1.0))

    def slice(self) -> list[Part]:
        """The plane, coloured by speed, and arrows for the direction within it."""
        shape = self._lattice(0, _PIXELS).shape[:2]
        index = np.arange(shape[0] * shape[1]).reshape(shape)
        a, b, c, d = (i.ravel() for i in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
        length, normal = 0.6 * self._spacing(_ARROWS), np.eye(3)[self._axis]

        def plane(moment: int) -> Array:
            return self._lattice(moment, _PIXELS, True).reshape(-1, 3)

        def arrows(moment: int) -> Array:
            middles = self._lattice(moment, _ARROWS).reshape(-1, 3)
            along = length * _unit(self._field(moment)(middles)) * (1 - normal)
            shafts = np.stack([middles + along / 2, middles - along / 2], axis=1)
            flat = np.hstack([shafts, self._barbs(shafts[:, 0], 0.35 * along)]).reshape(-1, 3)
            return np.r_[flat + 0.03 * length * normal, flat - 0.03 * length * normal]  # one on each face

        firsts = 4 * np.arange(2 * self._lattice(0, _ARROWS).size // 3)
        strokes = (firsts[:, None, None] + [[0, 1], [0, 2], [0, 3]]).reshape(-1, 2)
        return [
            Part("slice", plane, np.r_[np.c_[a, b, c], np.c_[a, c, d]], _LINES, self._speeds, lit=False),
            Part("directions", arrows, strokes, _ON_SLICE, width=1.0),
        ]
