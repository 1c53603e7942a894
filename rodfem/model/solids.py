"""The shapes of rigid bodies, about their centres and in their own axes."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.lie import Array, Flags, Indices
from rodfem.model.component import choice
from rodfem.model.values import positive, vector

_KEYS = {
    "sphere": {"radius"},
    "box": {"size"},
    "capsule": {"radius", "length"},
    "cylinder": {"radius", "length"},
}
_ROUNDING = 2e-3  # of the least half size: the radius of an edge
_ARCS = 8  # of a rim


class Convex(NamedTuple):
    """Solids of one kind, each with a centre and axes as rows, and all within `radius` of a core of `half`
    sizes.

    The core is a "box", a "cylinder", or a stretch of the first axis: "round", or the hollow "pipe". A
    "triangle" has its corners for axes.
    """

    kind: str
    center: Array
    axes: Array
    half: Any = 0.0
    radius: float = 0.0

    @property
    def reach(self) -> Any:
        if self.kind == "triangle":
            return np.linalg.norm(self.axes - self.center[:, None], axis=-1).max(axis=1)
        return np.linalg.norm(self.half, axis=-1) + self.radius

    @classmethod
    def around(cls, center: Any, axis: Any, half_length: Any, radius: float, kind: str = "round") -> "Convex":
        """Only the first axis matters."""
        axes, half = np.reshape(axis, (-1, 1, 3)).repeat(3, axis=1), np.zeros((np.size(half_length), 3))
        half[:, 0] = half_length
        return cls(kind, np.reshape(center, (-1, 3)), axes, half, radius)


def _box_edges(half: Array) -> tuple[Array, Indices]:
    """The middle of each, and the axis that it runs along."""
    middles = [np.roll([0, *signs], i) for i in range(3) for signs in product((-1, 1), repeat=2)]
    return half * middles, np.arange(3).repeat(4)


def box(center: Array, axes: Array, half: Array, radius: float = 0.0) -> list[Convex]:
    """The whole, and then its edges: a rod that lies across a face needs a contact at both."""
    middles, along = _box_edges(half)
    whole = Convex("box", center[None], axes[None], half, radius)
    return [whole, Convex.around(center + middles @ axes, axes[along], half[along], radius)]


@dataclass(frozen=True)
class Solid:
    """`half` are its half sizes; a capsule's first is without its caps."""

    kind: str
    half: tuple[float, ...]

    @classmethod
    def of(cls, shape: object) -> "Solid":
        if isinstance(shape, Solid):
            return shape
        if not isinstance(shape, Mapping) or "kind" not in shape:
            raise InputError(
                f"shape must be like {{'kind': 'sphere', 'radius': 0.1}}, not {reprlib.repr(shape)}"
            )
        choice(kind := shape["kind"], "kind of shape", _KEYS)
        if shape.keys() - {"kind"} != _KEYS[kind]:
            raise InputError(
                f"a {kind} takes {' and '.join(sorted(_KEYS[kind]))}, not the keys {list(shape)}"
            )
        if kind == "box":
            return cls(kind, tuple(positive(edge, "size") / 2 for edge in vector(shape["size"], "size")))
        radius = positive(shape["radius"], "radius")
        return cls(
            kind, (0.0 if kind == "sphere" else positive(shape["length"], "length") / 2, radius, radius)
        )

    @property
    def round(self) -> bool:
        """Whether it is all that lies within its radius of a point or a line."""
        return self.kind in ("sphere", "capsule")

    @property
    def thickness(self) -> float:
        """Its least half size."""
        return self.half[1] if self.round else min(self.half)

    @property
    def radius(self) -> float:
        """That of its surface around its `points`."""
        return self.thickness * (1.0 if self.round else _ROUNDING)

    @property
    def reach(self) -> float:
        return self.half[0] + self.half[1] if self.round else float(np.linalg.norm(self.half))

    @property
    def _core(self) -> Array:
        return np.array([self.half[0], 0, 0]) if self.round else np.array(self.half) - self.radius

    @cached_property
    def moments(self) -> tuple[float, Array]:
        """Its volume, and its principal inertias at density one."""
        a, r = self.half[:2]
        if self.kind == "box":
            squares = np.square(self.half)
            return (volume := 8 * float(np.prod(self.half))), volume * (squares.sum() - squares) / 3
        tube, caps = 2 * np.pi * r**2 * a, 4 / 3 * np.pi * r**3 * self.round
        sideways = tube * (r**2 / 4 + a**2 / 3) + caps * (0.4 * r**2 + a**2 + 0.75 * a * r)
        return tube + caps, np.array([tube * r**2 / 2 + 0.4 * caps * r**2, sideways, sideways])

    @cached_property
    def points(self) -> Array:
        """(n, 4): the points with which it can touch a plane, each with the radius of a rim around it."""
        if self.kind != "cylinder":
            return np.unique([[*(self._core * signs), 0.0] for signs in product((-1, 1), repeat=3)], axis=0)
        a, r, _ = self._core
        inner = r - self.radius / 2  # so that they do not bump as it rolls
        around = [
            (x, inner * y, inner * z, 0.0) for x in (-a, a) for y, z in ((1, 0), (0, 1), (-1, 0), (0, -1))
        ]
        return np.array([(-a, 0, 0, r), (a, 0, 0, r), *around])

    def contains(self, points: Array) -> Flags:
        """Of points (n, 3) in its own axes."""
        if self.kind == "box":
            return (abs(points) < self.half).all(axis=1)
        past, off = (abs(points[:, 0]) - self.half[0]).clip(0), np.hypot(*points.T[1:])
        return (np.hypot(past, off) < self.half[1]) & (self.round | (past == 0))

    def edges(self, v: Array) -> Array:
        """(edges, points, 3): the lines of its core, at places from -1 to 1 along each."""
        core = self._core
        if self.kind == "cylinder":
            angles = np.pi / _ARCS * (2 * np.arange(_ARCS)[:, None] + v)
            return np.vstack([core * lie.join([x, np.cos(angles), np.sin(angles)]) for x in (-1, 1)])
        middles, along = (np.zeros((1, 3)), [0]) if self.round else _box_edges(core)
        return middles[:, None] + v[:, None] * np.diag(core)[along, None]

    def convex(self, center: Array, axes: Array) -> list[Convex]:
        if self.kind == "box":
            return box(center, axes, self._core, self.radius)
        return [
            Convex("round" if self.round else "cylinder", center[None], axes[None], self._core, self.radius)
        ]
