"""Obstacles, and contact between rods. Each obstacle tells the solver its nearest feature to a point."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms.contact import BOTH, touch_body, touch_obstacle, touch_rod
from rodfem.forms.friction import Coefficients
from rodfem.forms.section import Section
from rodfem.forms.term import BodiesMutual, BodiesTouching, Member, Mutual, Term, Touching
from rodfem.lie import Array, Indices
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Component, Host, Input, OnRod, choice, sampled, time_slope, unsigned
from rodfem.model.features import Feature, across, of_box
from rodfem.model.ground import LAWS
from rodfem.model.rod import Rod, rod_names
from rodfem.model.solids import SPACING, Solid
from rodfem.model.values import Value, assign, direction, items, positive, profiles, vector

_DRAWN_TRIANGLES, _DRAWN_TIMES = 20_000, 401


@dataclass(frozen=True, eq=False)
class Obstacle(OnRod):
    """A rigid obstacle, carried along by `path`, three values of time.

    `friction` is one coefficient, or (forward, backward, lateral).
    """

    _: KW_ONLY
    friction: Any = 0.0
    law: str = "directional"
    path: Vector = ZERO
    group: ClassVar[str] = "loads"
    resists: ClassVar[bool] = True
    on_bodies: ClassVar[bool] = True
    settable: ClassVar[tuple[str, ...]] = (
        "center",
        "radius",
        "axis",
        "start",
        "end",
        "size",
        "rotation",
        "surface",
    )
    _drawn_as: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        three = self.friction if isinstance(self.friction, list | tuple | np.ndarray) else [self.friction] * 3
        assign(self, friction=tuple(unsigned(mu, "friction") for mu in items(three, "friction", 3)))
        assign(self, path=profiles(self.path, "path", 3, "t"))
        choice(self.law, "friction law", LAWS)

    def derived_inputs(self) -> dict[str, Input]:
        return {"path_rate": tuple(map(time_slope, self.path))}

    def check(self, rod: Rod) -> None:
        rod.radius_at(0.0)

    def one_sided(self, model: Host) -> bool:
        return True

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        for rod in self.rods_in(model)[:1]:
            yield Term(Touching(f"contact {number}", rod.name), Obstacle._touch, number, (self.law,))
        for body in self.bodies_in(model)[:1]:
            yield Term(
                BodiesTouching(f"bodies {number}", body.at.rod), Obstacle._touch_body, number, (self.law,)
            )

    def _touch_body(self, section: Section, member: Member, law: str, how: str = BOTH) -> None:
        forward, backward, lateral = member.inputs["friction"]
        touch_body(section, member, Coefficients(forward, backward, lateral, law == "elliptical"), how)

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        """Numbered points that stand for what sticks out of it within reach of a place, and their radius."""
        return np.zeros(0, int), np.zeros((0, 3)), 0.0

    @property
    def placement(self) -> object:
        return self.path, [
            id(x) if name == "surface" else x for name, x in vars(self).items() if name in self.settable
        ]

    def _touch(self, section: Section, member: Member, law: str) -> None:
        touch_obstacle(section, member, law == "elliptical")

    def _outline(self) -> dict[str, Any]:
        sizes = ("center", "radius", "axis", "start", "end", "size", "rotation")
        return {name: np.asarray(x, dtype=float).tolist() for name, x in vars(self).items() if name in sizes}

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        moving = duration > 0 and any(value.uses_time for value in self.path)
        times = np.linspace(0.0, duration, _DRAWN_TIMES if moving else 1)
        path = {"times": times.tolist(), "path": sampled(self.path, 0.0, times, rods[0].length)}
        return {"obstacles": [{"kind": self._drawn_as, **self._outline(), **path}]}

    def nearest(self, points: Array) -> Feature:
        """The feature nearest to each of the points (n, 3), with the obstacle at the path's origin."""
        raise NotImplementedError

    @property
    def depth(self) -> float:
        """How far a point may go beneath the surface with its nearest feature still right."""
        return vars(self).get("radius", 0.0)


@dataclass(frozen=True, eq=False)
class Sphere(Obstacle):
    center: Any
    radius: float
    _drawn_as: ClassVar = "sphere"

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, center=vector(self.center, "center"), radius=positive(self.radius, "radius"))

    def nearest(self, points: Array) -> Feature:
        count = len(points)
        return Feature(np.tile(self.center, (count, 1)), np.tile(np.eye(3), (count, 1, 1)), self.radius)

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        return np.zeros(1, int), np.array([self.center]), self.radius


@dataclass(frozen=True, eq=False)
class Capsule(Obstacle):
    """All points within `radius` of the segment from `start` to `end`."""

    start: Any
    end: Any
    radius: float
    _drawn_as: ClassVar = "capsule"

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, start=vector(self.start, "start"), end=vector(self.end, "end"))
        assign(self, radius=positive(self.radius, "radius"))
        if self.start == self.end:
            raise InputError(f"a capsule's start and end are both {self.start}; use a Sphere")

    def nearest(self, points: Array) -> Feature:
        chord = np.subtract(self.end, self.start)
        along = (points - self.start) @ chord / (chord @ chord)
        beside = ((along > 0) & (along < 1))[:, None, None]
        projector = np.where(beside, across(chord / np.linalg.norm(chord)), np.eye(3))
        return Feature(self.start + np.clip(along, 0, 1)[:, None] * chord, projector, self.radius)

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        count = 2 + int(np.linalg.norm(np.subtract(self.end, self.start)) / (SPACING * self.radius))
        return np.arange(count), np.linspace(self.start, self.end, count), self.radius


@dataclass(frozen=True, eq=False)
class Peg(Obstacle):
    """An endless cylinder through `center`, along `axis`."""

    center: Any
    radius: float
    axis: Any = (0.0, 0.0, 1.0)
    _drawn_as: ClassVar = "peg"

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, center=vector(self.center, "center"), radius=positive(self.radius, "radius"))
        assign(self, axis=direction(self.axis, "axis"))

    def nearest(self, points: Array) -> Feature:
        projector = np.tile(across(np.array(self.axis)), (len(points), 1, 1))
        return Feature(np.tile(self.center, (len(points), 1)), projector, self.radius)

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        spacing = SPACING * self.radius
        ends = (np.dot(near - self.center, self.axis) + np.array([-reach, reach])) / spacing
        numbers = np.arange(int(ends[0]) - 1, int(ends[1]) + 2)
        return numbers, self.center + spacing * np.outer(numbers, self.axis), self.radius


@dataclass(frozen=True, eq=False)
class Pipe(Peg):
    """The inside of an endless straight pipe."""

    axis: Any = (1.0, 0.0, 0.0)
    _drawn_as: ClassVar = "pipe"

    def nearest(self, points: Array) -> Feature:
        return super().nearest(points)._replace(sign=-1.0)

    probes = Obstacle.probes


@dataclass(frozen=True, eq=False)
class Box(Obstacle):
    """A box with edges `size`, turned about its centre by the rotation vector `rotation`."""

    center: Any
    size: Any
    rotation: Any = ZERO
    _drawn_as: ClassVar = "box"

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, center=vector(self.center, "center"), rotation=vector(self.rotation, "rotation"))
        assign(self, size=tuple(positive(edge, "size") for edge in vector(self.size, "size")))

    def nearest(self, points: Array) -> Feature:
        return of_box((points - self.center) @ self._axes.T, 0.5 * np.array(self.size)).placed(
            np.array(self.center), self._axes
        )

    @cached_property
    def _axes(self) -> Array:
        return lie.axes(lie.exp(self.rotation))

    @cached_property
    def _solid(self) -> Solid:
        return Solid.of({"kind": "box", "size": self.size})

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        points = self.center + self._solid.probes[:, :3] @ self._axes
        return np.arange(len(points)), points, self._solid.radius


@dataclass(frozen=True, eq=False)
class TriangleMesh(Obstacle):
    """A surface that repels from both sides: a pyvista data set, or a file that pyvista reads."""

    surface: Any
    _drawn_as: ClassVar = "triangle_mesh"

    def __post_init__(self) -> None:
        super().__post_init__()
        from rodfem.model.triangles import triangulated

        assign(self, surface=triangulated(self.surface))

    def _outline(self) -> dict[str, Any]:
        excess = 1 - _DRAWN_TRIANGLES / self.surface.n_cells
        surface = self.surface.decimate(excess) if excess > 0 else self.surface
        return {"points": surface.points.tolist(), "triangles": surface.regular_faces.tolist()}

    @cached_property
    def _corners(self) -> Array:
        return np.asarray(self.surface.points)[self.surface.regular_faces]

    def probes(self, near: Array, reach: float) -> tuple[Indices, Array, float]:
        numbers = np.flatnonzero(np.linalg.norm(self.surface.points - near, axis=1) < 1.5 * reach)
        return numbers, np.asarray(self.surface.points, dtype=float)[numbers], 0.0

    def nearest(self, points: Array) -> Feature:
        cells, anchor = self.surface.find_closest_cell(points, return_closest_point=True)
        corners, anchor = self._corners[np.atleast_1d(cells)], np.atleast_2d(anchor)
        edges = np.roll(corners, -1, axis=1) - corners
        edges /= np.maximum(np.linalg.norm(edges, axis=-1, keepdims=True), 1e-300)
        away = points - anchor
        away /= np.maximum(np.linalg.norm(away, axis=-1, keepdims=True), 1e-300)
        # An edge that is square to the way out is a direction in which the nearest point can slide.
        free = abs(np.einsum("nki,ni->nk", edges, away)) < 1e-6
        edge = edges[np.arange(len(points)), free.argmax(axis=1)]
        kind = free.sum(axis=1)[:, None, None]
        face = away[:, :, None] * away[:, None, :]
        return Feature(anchor, np.where(kind > 1, face, np.where(kind == 1, across(edge), np.eye(3))))


@dataclass(frozen=True, eq=False)
class RodContact(Component):
    """Contact between the `rods` and free bodies named (all if None), and of each rod with itself, with
    `friction`.
    """

    friction: Value = 0.0
    rods: tuple[Any, ...] | None = None
    group: ClassVar[str] = "loads"
    on_bodies: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, friction=unsigned(self.friction, "friction", "t"))
        if self.rods is not None:
            assign(self, rods=rod_names(self.rods, "rods"))

    @property
    def rod_names(self) -> tuple[str, ...] | None:
        return self.rods

    def check(self, rod: Rod) -> None:
        rod.radius_at(0.0)

    def one_sided(self, model: Host) -> bool:
        return True

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        for rod in self.rods_in(model)[:1]:
            yield Term(Mutual(f"contact {number}", rod.name), RodContact._touch, number)
        for body in self.bodies_in(model)[:1]:
            yield Term(BodiesMutual(f"bodies {number}", body.at.rod), RodContact._touch_body, number)

    def _touch_body(self, section: Section, member: Member, how: str = BOTH) -> None:
        mu = member.inputs["friction"]
        touch_body(section, member, Coefficients(mu, mu, mu), how)

    def _touch(self, section: Section, member: Member) -> None:
        touch_rod(section, member.inputs["friction"])
