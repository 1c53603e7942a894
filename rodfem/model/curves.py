"""Poses along a centre line: in closed form for a helix, else as Chebyshev series on adaptive panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from rodfem import lie
from rodfem.errors import InputError
from rodfem.lie import Array

Poses = tuple[Array, Array]
Centerline = Callable[[Array], Poses]

MAX_PANELS = 500_000
ORDER = 16
NODES = -np.cos(np.linspace(0.0, np.pi, ORDER))
_FIT = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1))
DERIVATIVE = chebyshev.chebvander(NODES, ORDER - 2) @ chebyshev.chebder(_FIT)
_INTEGRAL = chebyshev.chebvander(NODES, ORDER) @ chebyshev.chebint(_FIT, lbnd=-1)
_TOLERANCE = 1e-13
_CORNER = 1e-4  # radians
_BATCH = 2048
_IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
_ALONG = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Helix:
    """Constant curvature, from the origin along x."""

    curvature: tuple[float, ...]

    def __call__(self, s: Array) -> Poses:
        s = s[..., None]
        rate = np.linalg.norm(self.curvature)
        if rate == 0:
            return s * _ALONG, np.ones_like(s) * _IDENTITY
        axis = np.array(self.curvature) / rate
        axial, turns = axis[0] * axis, rate * s / np.pi
        sideways = np.sin(0.5 * rate * s) * np.sinc(0.5 * turns) * np.cross(axis, _ALONG)
        return s * (axial + np.sinc(turns) * (_ALONG - axial) + sideways), lie.exp(s * self.curvature)


@dataclass(frozen=True, eq=False)
class Placed:
    """A centre line turned about the origin, then moved."""

    line: Centerline
    start: tuple[float, ...] | Array
    turn: Array

    def __call__(self, s: Array) -> Poses:
        positions, frames = self.line(s)
        return lie.rotate(self.turn, positions) + self.start, lie.multiply(self.turn, frames)


@dataclass(frozen=True, eq=False)
class Twisted:
    """A centre line whose sections also turn as those of a straight, twisted one."""

    line: Centerline
    twist: Centerline

    def __call__(self, s: Array) -> Poses:
        positions, frames = self.line(s)
        return positions, lie.multiply(frames, self.twist(s)[1])


@dataclass(frozen=True, eq=False)
class Relabelled:
    """A centre line read at `ratio` times the arc length asked for."""

    line: Centerline
    ratio: float

    def __call__(self, s: Array) -> Poses:
        return self.line(np.asarray(self.ratio * s))


@dataclass(frozen=True, eq=False)
class Panels:
    """Position and quaternion as series in arc length, (panel, term, 7), between `edges`."""

    edges: Array
    series: Array

    def __call__(self, s: Array) -> Poses:
        panel = np.clip(np.searchsorted(self.edges, s, side="right") - 1, 0, len(self.series) - 1)
        low, high = self.edges[panel], self.edges[panel + 1]
        x = np.clip(2.0 * (s - low) / (high - low) - 1.0, -1.0, 1.0)[..., None]
        last = before = np.zeros(7)
        for term in range(ORDER - 1, 0, -1):
            last, before = self.series[panel, term] + 2.0 * x * last - before, last
        values = self.series[panel, 0] + x * last - before
        return values[..., :3], _unit(values[..., 3:])


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _tail(series: Array) -> Array:
    return np.abs(series[:, -3:]).max(axis=(1, 2))


def nodes(low: Array, high: Array) -> Array:
    """The sample points of each panel, (panel, ORDER)."""
    return 0.5 * (low[:, None] * (1.0 - NODES) + high[:, None] * (1.0 + NODES))


def _refine(edges: Array, attempt: Callable[[Array, Array], Sequence[Any]], name: str) -> list[Array]:
    """Halves panels until `attempt`, which returns a mask and data, accepts them. Gives starts and data."""
    pending, accepted, total = [(edges[:-1], edges[1:])], [], len(edges) - 1
    while pending:
        low, high = pending.pop()
        if len(low) > _BATCH:
            pending.append((low[_BATCH:], high[_BATCH:]))
            low, high = low[:_BATCH], high[:_BATCH]
        good, *data = attempt(low, high)
        accepted.append([part[good] for part in (low, *data)])
        low, high = low[~good], high[~good]
        total += len(low)
        if total > MAX_PANELS:
            raise InputError(f"{name} is too rough or winds too often to follow; smooth it or shorten it")
        if len(low):
            middle = 0.5 * (low + high)
            pending.append((np.concatenate([low, middle]), np.concatenate([middle, high])))
    columns = [np.concatenate(column) for column in zip(*accepted)]
    order = np.argsort(columns[0])
    return [column[order] for column in columns]


def _chain(first: Array, steps: Array) -> Array:
    """first, first·steps[0], first·steps[0]·steps[1], ..."""
    products = np.vstack([first, steps])
    span = 1
    while span < len(products):
        products[span:] = lie.multiply(products[:-span], products[span:])
        span *= 2
    return _unit(products)


def _join(edges: Array, local: Array, start: Any, frames: Array) -> Panels:
    """Panels from series that each begin at the origin, given the frame that each is turned by."""
    moves = lie.rotate(frames[:, None], local[..., :3])
    moves[:, 0] += np.cumsum(np.vstack([start, moves[:-1].sum(axis=1)]), axis=0)
    return Panels(edges, np.concatenate([moves, lie.multiply(frames[:, None], local[..., 3:])], axis=-1))


def integrate_curvature(
    curvature: Callable[[Array], Array], length: float, breaks: Sequence[float]
) -> Panels:
    """Solves g′ = g (κ, d1) from the identity."""
    margin = 2e-15 * length  # keeps each panel's samples on its own side of a jump

    def attempt(low: Array, high: Array) -> Sequence[Any]:
        width = high - low
        rates = curvature(np.clip(nodes(low, high), low[:, None] + margin, high[:, None] - margin))
        turning = np.abs(rates).max(axis=(1, 2)) * width
        resolved = (_tail(_FIT @ rates) * width < _TOLERANCE) | (width < 1e-13 * length)
        if np.sum(np.abs(rates).min(axis=1).max(axis=1) * width) > MAX_PANELS:
            raise InputError("curvature winds too often to follow; check that it is in radians per length")
        return resolved & (turning < 1.0), rates

    even = np.linspace(0.0, length, 33)
    known = np.array([0.0, *breaks, length])
    even = even[np.abs(even[:, None] - known).min(axis=1) > 1e-6 * length]
    starts, rates = _refine(np.union1d(even, known), attempt, "curvature")
    edges = np.append(starts, length)
    half = 0.5 * np.diff(edges)[:, None, None]
    batches = range(0, len(rates), _BATCH)
    frames = np.concatenate([_turn(half[i : i + _BATCH] * rates[i : i + _BATCH]) for i in batches])
    local = np.concatenate([half * (_INTEGRAL @ lie.rotate(frames, _ALONG)), frames], axis=-1)
    return _join(edges, _FIT @ local, np.zeros(3), _chain(_IDENTITY, frames[:-1, -1]))


def _turn(rates: Array) -> Array:
    """Picard iteration for q′ = q κ / 2 on [-1, 1]; the error falls factorially."""
    generator = np.concatenate([np.zeros_like(rates[..., :1]), 0.5 * rates], axis=-1)
    frames = np.broadcast_to(_IDENTITY, generator.shape)
    for _ in range(18):
        frames = _IDENTITY + _INTEGRAL @ lie.multiply(frames, generator)
    return frames


def _shortest_turn(a: Array, b: Array) -> Array:
    """The quaternions that take unit vectors a to b by the shortest way."""
    return _unit(np.concatenate([1.0 + np.sum(a * b, axis=-1, keepdims=True), np.cross(a, b)], axis=-1))


def follow_curve(
    velocity: Callable[[Array, Array], Array],
    edges: Array,
    start: Array,
    frame: Callable[[Array], Array],
    noise: float,
    corner: Callable[[float], InputError],
) -> tuple[Panels, Array]:
    """Rotation-minimizing frames along a curve, by arc length, and the arc lengths of `edges`.

    `velocity(low, high)` is the derivative at each panel's nodes with respect to a coordinate on
    [-1, 1], good to `noise`. `frame` gives the first quaternion from the first tangent.
    """

    def attempt(low: Array, high: Array) -> Sequence[Any]:
        rates = velocity(low, high)
        speed = np.linalg.norm(rates, axis=-1)
        tangent = rates / speed[..., None]
        first = tangent[:, :1]
        cosine = np.sum(first * tangent, axis=-1)
        good = (cosine.min(axis=1) > 0.5) & (speed.max(axis=1) < 1.3 * speed.min(axis=1))
        # The shortest turn from the first tangent spins about the tangent at this rate: undo it.
        spin = np.sum(first * np.cross(tangent, DERIVATIVE @ tangent), axis=-1) / (1.0 + cosine)
        turns = lie.multiply(_shortest_turn(first, tangent), lie.exp((spin @ _INTEGRAL.T)[..., None] * first))
        arc = speed @ _INTEGRAL.T
        size = arc[:, -1]
        x = np.where(good[:, None], 2.0 * arc / size[:, None] - 1.0, NODES)
        values = np.concatenate([_INTEGRAL @ rates / size[:, None, None], turns], axis=-1)
        series = np.linalg.solve(chebyshev.chebvander(x, ORDER - 1), np.nan_to_num(values))
        error = np.maximum(_tail(series), _tail(_FIT @ rates) / size)
        good &= error < np.minimum(_TOLERANCE + noise / size, 1e-6)
        stuck = ~good & (high - low < 1e-11 * (edges[-1] - edges[0]) + 1e-14 * np.abs(low))
        stuck |= speed.max(axis=1) == 0
        if stuck.any():
            raise corner(low[stuck][0])
        series[..., :3] *= size[:, None, None]
        return good, size, series, tangent[:, 0], tangent[:, -1], turns[:, -1]

    with np.errstate(all="ignore"):
        starts, sizes, series, first, last, turns = _refine(edges, attempt, "the curve")
    mismatch = np.linalg.norm(first[1:] - last[:-1], axis=-1) > _CORNER
    if mismatch.any():
        raise corner(starts[1:][mismatch][0])
    # These turns act on the left, so their inverses chain on the right.
    steps = lie.multiply(_shortest_turn(last[:-1], first[1:]), turns[:-1])
    frames = lie.inverse(_chain(lie.inverse(frame(first[0])), lie.inverse(steps)))
    series[..., 3:] = lie.multiply(series[..., 3:], frames[:, None])
    arcs = np.append(0.0, np.cumsum(sizes))
    return _join(arcs, series, start, np.tile(_IDENTITY, (len(sizes), 1))), arcs[
        np.searchsorted(starts, edges)
    ]
