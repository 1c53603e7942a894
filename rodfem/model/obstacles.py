"""Obstacles, and contact between rods. Each obstacle is made of convex solids."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms.contact import touch_each_other, touch_obstacle
from rodfem.forms.friction import Coefficients
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Mutual, Term, Touching
from rodfem.lie import Array
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Component, Host, Input, OnRod, choice, sampled, time_slope, unsigned
from rodfem.model.features import Feature, of_solid
from rodfem.model.ground import LAWS, OVERLAP
from rodfem.model.rod import Rod, rod_names
from rodfem.model.solids import Convex, box
from rodfem.model.values import Value, assign, direction, items, positive, profiles, vector

_DRAWN_TRIANGLES, _DRAWN_TIMES = 20_000, 401
_ENDLESS = 1e100


def _some_rod(component: Component, model: Host) -> list[str]:
    """The name of the first rod that it acts on, or that carries a body that it acts on."""
    return [
        *(rod.name for rod in component.rods_in(model)),
        *(body.at.rod for body in component.bodies_in(model)),
    ][:1]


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
        return [
            Term(Touching(f"contact {number}", rod), Obstacle._touch, number, (self.law,))
            for rod in _some_rod(self, model)
        ]

    @property
    def outline(self) -> object:
        return [id(x) if name == "surface" else x for name, x in vars(self).items() if name in self.settable]

    @property
    def placement(self) -> object:
        return self.path, self.outline

    def _touch(self, section: Section, member: Member, law: str) -> None:
        forward, backward, lateral = member.inputs["friction"]
        touch_obstacle(section, member, Coefficients(forward, backward, lateral, law == "elliptical"))

    def _drawn(self) -> dict[str, Any]:
        sizes = ("center", "radius", "axis", "start", "end", "size", "rotation")
        return {name: np.asarray(x, dtype=float).tolist() for name, x in vars(self).items() if name in sizes}

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        moving = duration > 0 and any(value.uses_time for value in self.path)
        times = np.linspace(0.0, duration, _DRAWN_TIMES if moving else 1)
        path = {"times": times.tolist(), "path": sampled(self.path, 0.0, times, rods[0].length)}
        return {"obstacles": [{"kind": self._drawn_as, **self._drawn(), **path}]}

    def convex(self) -> list[Convex]:
        """Its solids, at the origin of its path."""
        raise NotImplementedError

    def nearest(self, points: Array) -> Feature:
        """The feature nearest to each of the points (n, 3), with the obstacle at the path's origin."""
        return of_solid(self.convex()[0], points)

    def refuse_buried(self, model: Host, cores: Callable[[Any], Array], shift: Array) -> None:
        """The search finds no contact that is very deep, or has no normal, as on the axis of a pipe."""
        parts = [*self.rods_in(model), *self.bodies_in(model)]
        if not parts or isinstance(self, TriangleMesh):
            return
        balls = np.vstack([cores(part) for part in parts])
        feature = self.nearest(points := balls[:, :3] - shift)
        buried = feature.distance(points) < (1 - OVERLAP if feature.sign < 0 else -0.5) * balls[:, 3]
        if buried.any():
            part = parts[np.cumsum([len(cores(x)) for x in parts]).searchsorted(buried.argmax(), "right")]
            name = f"rod {part.name!r}" if isinstance(part, Rod) else f"the body {part.name or part.at.rod!r}"
            if feature.sign < 0:
                raise InputError(f"{name} does not fit in the Pipe; widen that, or move it")
            raise InputError(f"{name} starts inside the {type(self).__name__}; move them apart")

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

    def convex(self) -> list[Convex]:
        return [Convex.around(self.center, (1.0, 0.0, 0.0), 0.0, self.radius)]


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

    def convex(self) -> list[Convex]:
        half = np.subtract(self.end, self.start) / 2
        size = np.linalg.norm(half)
        return [Convex.around(self.start + half, half / size, size, self.radius)]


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

    def convex(self) -> list[Convex]:
        return [Convex.around(self.center, self.axis, _ENDLESS, self.radius)]


@dataclass(frozen=True, eq=False)
class Pipe(Peg):
    """The inside of an endless straight pipe."""

    axis: Any = (1.0, 0.0, 0.0)
    _drawn_as: ClassVar = "pipe"

    def convex(self) -> list[Convex]:
        return [Convex.around(self.center, self.axis, _ENDLESS, self.radius, "pipe")]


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

    def convex(self) -> list[Convex]:
        return box(np.array(self.center), lie.axes(lie.exp(self.rotation)), np.array(self.size) / 2)


@dataclass(frozen=True, eq=False)
class TriangleMesh(Obstacle):
    """A surface that repels from both sides: a pyvista data set, or a file that pyvista reads."""

    surface: Any
    _drawn_as: ClassVar = "triangle_mesh"

    def __post_init__(self) -> None:
        super().__post_init__()
        from rodfem.model.triangles import triangulated

        assign(self, surface=triangulated(self.surface))

    def _drawn(self) -> dict[str, Any]:
        excess = 1 - _DRAWN_TRIANGLES / self.surface.n_cells
        surface = self.surface.decimate(excess) if excess > 0 else self.surface
        return {"points": surface.points.tolist(), "triangles": surface.regular_faces.tolist()}

    def convex(self) -> list[Convex]:
        corners = np.asarray(self.surface.points)[self.surface.regular_faces]
        return [Convex("triangle", corners.mean(axis=1), corners)]

    def nearest(self, points: Array) -> Feature:
        anchor = np.atleast_2d(self.surface.find_closest_cell(points, return_closest_point=True)[1])
        return Feature(anchor, np.tile(np.eye(3), (len(points), 1, 1)))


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

    def check_start(
        self, model: Host, sections: Callable[[Rod], Any], body_pose: Callable[[Any], tuple[Array, Array]]
    ) -> None:
        """The search finds no contact between surfaces of which one is deep inside the other."""
        joined = {at.rod for part in model.components if len(at_both := part.places()) > 1 for at in at_both}
        bodies = [x for x in self.bodies_in(model) if model.rod(x.at.rod)._carries and x.at.rod not in joined]
        poses = [body_pose(body) for body in bodies]
        centers = np.array([center for center, _ in poses])
        for body, (center, axes) in zip(bodies, poses):
            for i in np.flatnonzero(body.shape.contains((centers - center) @ axes.T)):
                if bodies[i].at.rod != body.at.rod:
                    raise InputError(
                        f"the body {bodies[i].at.rod!r} starts inside {body.at.rod!r}; move them apart"
                    )

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        return [
            Term(Mutual(f"contact {number}", rod), RodContact._touch, number)
            for rod in _some_rod(self, model)
        ]

    def _touch(self, section: Section, member: Member) -> None:
        touch_each_other(section, member.inputs["friction"])
