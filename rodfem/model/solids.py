"""The shapes of rigid bodies, about their centres and in their own axes."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.features import Feature, across, of_box, of_cylinder
from rodfem.model.values import positive, vector

_KEYS = {
    "sphere": {"radius"},
    "box": {"size"},
    "capsule": {"radius", "length"},
    "cylinder": {"radius", "length"},
}
_ROUNDING = 2e-3  # of the least half size: the radius of an edge
_ALONG_EDGE, _AROUND_RIM = 7, 24
SPACING = 0.6  # radii: a round line then dips under 0.5 % of its radius between its points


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

    def _rims(self, count: int) -> Array:
        """The centre of each end, with the radius of its rim, and then points around each."""
        a, r, _ = self._core
        angles = 2 * np.pi * np.arange(count) / count
        inner = r - self.radius / 2  # so that they do not bump as it rolls
        around = [(x, inner * np.cos(angle), inner * np.sin(angle), 0.0) for x in (-a, a) for angle in angles]
        return np.array([(-a, 0, 0, r), (a, 0, 0, r), *around])

    @cached_property
    def points(self) -> Array:
        """(n, 4): the points with which it can touch a plane, each with the radius of a rim around it."""
        if self.kind == "cylinder":
            return self._rims(4)
        return np.unique([[*(self._core * signs), 0.0] for signs in product((-1, 1), repeat=3)], axis=0)

    @cached_property
    def probes(self) -> Array:
        """The same for anything else."""
        if self.kind == "cylinder":
            return self._rims(_AROUND_RIM)
        count = 1 + int(np.ceil(2 * self.half[0] / (SPACING * self.radius))) if self.round else _ALONG_EDGE
        edges = [
            np.roll([x, *signs], i)
            for i in range(3)
            for x in np.linspace(-1, 1, count)
            for signs in product((-1, 1), repeat=2)
        ]
        points = np.unique(self._core * np.array(edges) + 0.0, axis=0)
        return np.c_[points, np.zeros(len(points))]

    def nearest(self, points: Array) -> Feature:
        core = self._core
        if self.kind == "box":
            return of_box(points, core, self.radius)
        if self.kind == "cylinder":
            return of_cylinder(points, core[0], core[1], self.radius)
        beside = (abs(points[:, 0]) < core[0])[:, None, None]
        return Feature(
            np.clip(points, -core, core), np.where(beside, across(np.eye(3)[0]), np.eye(3)), self.radius
        )
