"""Centre lines with their section axes, by arc length."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.model import curves
from rodfem.model.functions import Function
from rodfem.model.values import (
    Profile,
    Value,
    along,
    assign,
    direction,
    interior,
    positive,
    profile,
    profiles,
    vector,
)

MAX_POINTS = 100_000
_PARALLEL = 1e-6  # sine of the angle
_ROUNDING = 1e-9  # of the length


@dataclass(frozen=True, eq=False)
class Shape:
    """A centre line and its section axes: d1 (tangent), d2 (normal) and d3 = d1 × d2.

    Build one with `straight`, `from_curvature`, `from_curve` or `from_points`.
    `breaks` are the arc lengths at which the curvature has a jump or a kink.
    """

    length: float
    _line: curves.Centerline = field(repr=False)
    breaks: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        length = positive(self.length, "length")
        assign(self, length=length, breaks=interior(self.breaks, length))

    def poses(self, s: ArrayLike) -> tuple[Array, Array]:
        """Positions (..., 3), and unit quaternions (..., 4) that take world axes to section axes."""
        arc = np.asarray(s, dtype=float)
        inside = np.abs(arc / self.length - 0.5) <= 0.5 + _ROUNDING
        if not inside.all():
            raise InputError(f"s must be from 0 to {self.length:.12g}, not {arc[~inside].flat[0]:.12g}")
        return self._line(arc)

    @property
    def _unplaced(self) -> Hashable:
        """Equal for shapes that `_poses_of` can take together."""
        placed = isinstance(self._line, curves.Placed) and isinstance(self._line.line, curves.Helix)
        return (cast(curves.Placed, self._line).line, self.length) if placed else self

    @staticmethod
    def _poses_of(shapes: Sequence["Shape"], s: Array) -> tuple[Array, Array]:
        """`poses`, with a first axis for shapes that differ only in where they are placed."""
        if all(shape is shapes[0] for shape in shapes):
            positions, turns = (np.broadcast_to(x, (len(shapes), *x.shape)) for x in shapes[0].poses(s))
            return positions, turns
        lines, each = [cast(curves.Placed, shape._line) for shape in shapes], (len(shapes), *[1] * s.ndim, -1)
        starts, turns = (np.reshape([vars(line)[name] for line in lines], each) for name in ("start", "turn"))
        return curves.Placed(lines[0].line, starts, turns)(s)

    def with_length(self, length: float) -> "Shape":
        """The same line with its arc length relabelled, to absorb a small error in length."""
        ratio = self.length / length
        return Shape(length, curves.Relabelled(self._line, ratio), tuple(s / ratio for s in self.breaks))

    @classmethod
    def straight(
        cls, length: float, start: Any = (0, 0, 0), tangent: Any = (1, 0, 0), normal: Any = None
    ) -> "Shape":
        """A straight line. The normal, +y by default, is made orthogonal to the tangent."""
        return cls.from_curvature(length, (0.0, 0.0, 0.0), start, tangent, normal)

    @classmethod
    def from_curvature(
        cls,
        length: float,
        curvature: Sequence[Value] | Callable[..., Any],
        start: Any = (0, 0, 0),
        tangent: Any = (1, 0, 0),
        normal: Any = None,
    ) -> "Shape":
        """The line whose sections turn about d1, d2 and d3 at these rates, in radians per length."""
        length = positive(length, "length")
        origin, frame = vector(start, "start"), _frame(direction(tangent, "tangent"), normal)
        line, breaks = _integrate(profiles(curvature, "curvature", 3, "s"), length)
        return cls(length, curves.Placed(line, origin, frame), breaks)

    @classmethod
    def from_curve(
        cls,
        function: Callable[[Any], Any],
        interval: Sequence[float],
        normal: Any = None,
        twist: Value = 0,
        closed: bool = False,
    ) -> "Shape":
        """A smooth curve u -> (x, y, z) or (x, y), with rotation-minimizing frames.

        `normal` is d2 at the start, and `twist` is in radians per length. The frames of a
        `closed` curve get the least even twist that makes them meet, before `twist` is added.
        """
        first, last = vector(interval, "interval", 2)
        if first == last:
            raise InputError(f"interval must have two different ends, not {first:g} twice")
        position = _curve(function, first, last)
        samples = position(np.linspace(0.0, 1.0, 65))

        def velocity(low: Array, high: Array) -> Array:
            points = position(curves.nodes(low, high))
            return curves.DERIVATIVE @ (points - points[:, :1])

        def corner(x: float) -> InputError:
            u = first + x * (last - first)
            return InputError(
                f"the curve has a corner, a gap or zero speed near parameter {u:.6g}; "
                "split it there into rods joined rigidly, or give it a parameter that keeps moving"
            )

        # Rounding, in the points and in the parameter, which differentiation amplifies.
        travelled = np.linalg.norm(np.diff(samples, axis=0), axis=1).sum()
        noise = 3e-14 * (np.abs(samples).max() + travelled * max(abs(first), abs(last)) / abs(last - first))
        edges = np.linspace(0.0, 1.0, 9)
        panels, _ = curves.follow_curve(
            velocity, edges, samples[0], _first_frame(samples, normal), noise, corner
        )
        return _finish(panels, twist, closed)

    @classmethod
    def from_points(
        cls, points: ArrayLike, normal: Any = None, twist: Value = 0, closed: bool = False
    ) -> "Shape":
        """The cubic spline through points (n, 3) or (n, 2); otherwise like `from_curve`."""
        return spline(points, normal, twist, closed)[0]


def spline(points: ArrayLike, normal: Any, twist: Value, closed: bool) -> tuple[Shape, Array]:
    """The shape through points, and their arc lengths; a closed line has its first point last too."""
    from scipy.interpolate import CubicSpline

    knots = _points(points, closed)
    chords = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(knots, axis=0), axis=1)))
    edges = chords / chords[-1]
    slope = CubicSpline(edges, knots - knots[0], bc_type="periodic" if closed else "not-a-knot").derivative()

    def velocity(low: Array, high: Array) -> Array:
        return slope(curves.nodes(low, high)) * 0.5 * (high - low)[:, None, None]

    def corner(x: float) -> InputError:
        index = np.argmin(np.abs(edges - x))
        return InputError(f"the line doubles back near point {index + 1}; put the points in order along it")

    frame = _first_frame(knots, normal)
    panels, arcs = curves.follow_curve(velocity, edges, knots[0], frame, 1e-15 * chords[-1], corner)
    return _finish(panels, twist, closed), arcs


def _finish(panels: curves.Panels, twist: Value, closed: bool) -> Shape:
    length = float(panels.edges[-1])
    line: curves.Centerline = panels
    if closed:
        ends, frames = panels(np.array([0.0, length]))
        w, x, y, z = lie.multiply(lie.inverse(frames[1]), frames[0])
        gap, angle = np.linalg.norm(ends[1] - ends[0]), 2.0 * math.hypot(y, z)
        if gap > _ROUNDING * length or angle > _PARALLEL:
            raise InputError(
                f"a closed curve must end where and as it starts, but its ends are {gap:.3g} apart and "
                f"its tangents differ by {angle:.3g}; check the interval, or pass closed=False"
            )
        closing = math.remainder(2.0 * math.atan2(x, w), math.tau)
        line = curves.Twisted(line, curves.Helix((closing / length, 0.0, 0.0)))
    rate, zero = profile(twist, "twist", "s"), profile(0.0, "curvature")
    if rate.constant == 0:
        return Shape(length, line)
    turning, breaks = _integrate((rate, zero, zero), length)
    return Shape(length, curves.Twisted(line, turning), breaks)


def _integrate(rates: Sequence[Profile], length: float) -> tuple[curves.Centerline, tuple[float, ...]]:
    if not any(rate.uses_arc_length for rate in rates):
        return curves.Helix(tuple(float(rate(0.0, 0.0, length)) for rate in rates)), ()
    breaks = interior([s for rate in rates for s in rate.arc_breaks(length)], length)
    line = curves.integrate_curvature(
        lambda s: np.stack([along(rate, s, length) for rate in rates], axis=-1), length, breaks
    )
    return line, breaks


def _frame(d1: Sequence[float], normal: Any) -> Array:
    """The quaternion of the axes with this unit tangent."""
    d3 = lie.cross(d1, (0.0, 1.0, 0.0) if normal is None else direction(normal, "normal"))
    if math.hypot(*d3) < _PARALLEL:
        if normal is not None:
            tangent = ", ".join(f"{x + 0.0:.6g}" for x in d1)
            raise InputError(f"normal {normal!r} lies along the tangent ({tangent}); give one across it")
        d3 = [0.0, 0.0, 1.0]
    d2 = direction(lie.cross(d3, d1), "normal")
    d3 = lie.cross(d1, d2)
    # Each row is a multiple of the quaternion; the one with the largest diagonal is well conditioned.
    rows = np.array(
        [
            [1 + d1[0] + d2[1] + d3[2], d2[2] - d3[1], d3[0] - d1[2], d1[1] - d2[0]],
            [d2[2] - d3[1], 1 + d1[0] - d2[1] - d3[2], d1[1] + d2[0], d3[0] + d1[2]],
            [d3[0] - d1[2], d1[1] + d2[0], 1 - d1[0] + d2[1] - d3[2], d2[2] + d3[1]],
            [d1[1] - d2[0], d3[0] + d1[2], d2[2] + d3[1], 1 - d1[0] - d2[1] + d3[2]],
        ]
    )
    row = rows[np.argmax(rows.diagonal())]
    return row / math.copysign(math.hypot(*row), row[0])


def _first_frame(samples: Array, normal: Any) -> Callable[[Array], Array]:
    extent = np.ptp(samples, axis=0)
    if normal is None and extent[2] <= _ROUNDING * extent.max():
        return lambda tangent: _frame(tangent.tolist(), (-tangent[1], tangent[0], 0.0))
    return lambda tangent: _frame(tangent.tolist(), normal)


def _in_space(points: Array) -> Array:
    return np.concatenate([points, np.zeros((*points.shape[:-1], 3 - points.shape[-1]))], axis=-1)


def _curve(function: Any, first: float, last: float) -> Callable[[Array], Array]:
    """The curve as checked points in space, over [0, 1]."""
    if not callable(function):
        raise InputError(f"a curve must be a function that returns (x, y, z), not {function!r}")
    sampler = Function(function, "curve", ("u",), True, (2,))
    try:
        sampler.evaluate({"u": first})
    except InputError:
        sampler = Function(function, "curve", ("u",), True, (3,))

    def position(x: Array) -> Array:
        u = first * (1.0 - x) + last * x
        points = sampler.evaluate({"u": np.clip(u, min(first, last), max(first, last))})
        finite = np.isfinite(points).all(axis=-1)
        if not finite.all():
            raise InputError(f"the curve is not finite at parameter {u[~finite][0]:.6g}; check the interval")
        return _in_space(points)

    return position


def _points(points: ArrayLike, closed: bool) -> Array:
    """Checked points in space; those of a closed line end with the first."""
    try:
        knots = np.asarray(points).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError("points must be rows of real numbers, each (x, y, z) or each (x, y)") from None
    if knots.ndim != 2 or knots.shape[1] not in (2, 3) or not 2 <= len(knots) <= MAX_POINTS:
        raise InputError(f"points must be 2 to {MAX_POINTS:,} rows of (x, y, z) or (x, y), not {knots.shape}")
    finite = (np.abs(knots) < 1e100).all(axis=1)
    if not finite.all():
        raise InputError(f"point {np.argmin(finite) + 1} is {knots[~finite][0]}; give finite coordinates")
    knots = _in_space(knots)
    near = _ROUNDING * np.ptp(knots, axis=0).max()
    if closed:
        repeated = np.linalg.norm(knots[-1] - knots[0]) <= near
        knots = np.vstack([knots[:-1] if repeated else knots, knots[0]])
        if len(knots) < 4:
            raise InputError("a closed line needs at least 3 different points")
    apart = np.linalg.norm(np.diff(knots, axis=0), axis=1) > near
    if not apart.all():
        index = np.argmin(apart) + 1
        raise InputError(f"points {index} and {index + 1} are the same; remove the repeated one")
    return knots
