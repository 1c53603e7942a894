"""Rigid bodies: fixed to a place on a rod, or free."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms import cosserat
from rodfem.forms.friction import GIVE
from rodfem.forms.term import Places, Term
from rodfem.lie import Array
from rodfem.model.actuators import ZERO
from rodfem.model.component import Component, Host
from rodfem.model.loads import OutsideLoad
from rodfem.model.marks import link, solid
from rodfem.model.materials import Stiffness
from rodfem.model.rod import Place, Rod
from rodfem.model.solids import Solid
from rodfem.model.supports import AtPlace
from rodfem.model.values import assign, items, non_negative, positive, vector


def free_fall(components: Iterable[Component]) -> float:
    """The acceleration of gravity at the start."""
    falls = [[g(0.0, 0.0, 1.0) for g in part.free_fall] for part in components if part.free_fall]
    return float(np.linalg.norm(np.sum(falls, axis=0))) if falls else 0.0


@dataclass(frozen=True, eq=False)
class RigidBody(AtPlace):
    """A body fixed to a place; with no `rotary` inertia and no `shape`, a point mass.

    `center` is its centre of mass and `rotary` its inertia about that centre (three principal values or a 3×3
    matrix), both in section axes. A `shape` lies about that centre, as that of a FreeBody does.
    """

    mass: Any = None
    rotary: Any = ZERO
    center: Any = ZERO
    _: KW_ONLY
    shape: Any = None
    density: float | None = None
    group: ClassVar[str] = "bodies"

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, shape=self.shape and Solid.of(self.shape), center=vector(self.center, "center"))
        if (self.mass is None) == (self.density is None) or (self.mass is None and not self.shape):
            raise InputError("a body needs a mass, or else a shape and a density")
        if self.density is not None:
            assign(self, mass=positive(self.density, "density") * self.shape.moments[0], density=None)
        assign(self, mass=non_negative(self.mass, "mass"))
        rows = items(self.rotary, "rotary", 3)
        full = all(isinstance(row, list | tuple | np.ndarray) for row in rows)
        matrix = (
            np.array([vector(row, "rotary") for row in rows]) if full else np.diag(vector(rows, "rotary"))
        )
        size = abs(matrix).max()
        if abs(matrix - matrix.T).max() > 1e-9 * size or np.linalg.eigvalsh(matrix)[0] < -1e-12 * size:
            raise InputError(f"rotary must be symmetric with no negative principal value, not {self.rotary}")
        if self.shape and not size:
            matrix = np.diag(self.mass * self.shape.moments[1] / self.shape.moments[0])
        assign(self, rotary=tuple(map(tuple, matrix.tolist())))

    def options(self) -> Hashable:
        return self.mass, self.rotary, self.center

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        domain = self._at_place(number, data={(0, name): value for name, value in self.moments().items()})
        loads = [i for i in model.spread[self.at.rod] if model.components[i].on_mass]
        return [*(Term(domain, OutsideLoad._apply, i) for i in loads), Term(domain, cosserat.inertia)]

    def moments(self) -> dict[str, Any]:
        """Mass, first moment and rotary inertia about the place."""
        c = np.array(self.center)
        rotary = np.array(self.rotary) + self.mass * (c @ c * np.eye(3) - np.outer(c, c))
        return {"mass": np.array(self.mass), "first_moment": self.mass * c, "rotary": rotary}

    def skin(self, model: Host) -> dict[str, float]:
        """The scales of its contacts, as a rod's section has them."""
        rod, thickness = model.rod(self.at.rod), self.shape.thickness
        weight = self.mass * free_fall(model.components) or 0.1 * rod.softest_bending / (
            rod.length * thickness
        ) * (1e-3 if rod._carries else 1.0)
        give = GIVE * thickness * (1.0 if self.shape.round else 0.2)
        return {
            "radius": self.shape.radius,
            "give": give,
            "contact_load": weight,
            "contact_time": (self.mass * give / weight) ** 0.5,
            "creep_speed": 1e-9 * (weight * thickness / self.mass) ** 0.5 if self.mass else 0.0,
            "creep_length": 0.0 if self.mass else 1e-11 * thickness,
        }

    def points(self, label: str, model: Host, points: Array) -> Places:
        """The domain of some of its shape's points (n, 4), for the component that `label` tells."""
        data = {"point": points[:, None, :3] + self.center, "rim": points[:, 3:], **self.skin(model)}
        label = f"{label} on {model.components.index(self)}"
        return Places(
            label, self.at.rod, self.at.s, data={(0, name): x for name, x in data.items()}, copies=len(points)
        )

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        """Its shape; or else the even box that has its inertia, or a ball for a point mass."""
        (moments, axes), marks = (
            np.linalg.eigh(self.rotary),
            [solid(self.at, "sphere", (5, 5, 5), self.center)],
        )
        if self.shape:
            kind, (a, r, _) = self.shape.kind.replace("capsule", "cylinder"), self.shape.half
            marks = [solid(self.at, kind, 2 * np.array(self.shape.half), self.center, true_size=True)] * (
                a > 0
            )
            for end in {a, -a} if self.shape.round else ():
                center = np.add(self.center, (end, 0, 0))
                marks.append(
                    solid(self.at, "sphere", np.full(3, 2 * r), center, true_size=True, banded=not a)
                )
        elif self.mass and moments.any():
            sides = np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments) / self.mass, 0))
            edges = np.maximum(sides, sides.max() / 30)[:, None] * axes.T * np.linalg.det(axes)
            marks = [solid(self.at, "box", edges, self.center, true_size=True)]
        return {"marks": [*marks, link(self.at, self.at, self.center)]}


@dataclass(frozen=True, eq=False)
class FreeBody(RigidBody):
    """A body of its own. Its centre, `at`, is a place for loads, supports and joints.

    `shape` is {"kind": "sphere", "radius": r}, {"kind": "box", "size": [a, b, c]}, or a "capsule" or a
    "cylinder" with a "radius" and a "length" along its first axis; a capsule's caps come on top of that. It
    starts at `position`, turned by the vector `rotation`.
    """

    at: Place = field(init=False)
    center: Any = field(init=False, default=ZERO)
    _: KW_ONLY
    name: str = "body"
    position: Any = ZERO
    rotation: Any = ZERO
    velocity: Any = ZERO
    angular_velocity: Any = ZERO

    def __post_init__(self) -> None:
        assign(self, at=Place(self.name, 0.0), center=ZERO)
        if not self.shape:
            raise InputError(
                "a free body needs a shape, such as {'kind': 'sphere', 'radius': 0.1}; or fix it `at` a place"
            )
        super().__post_init__()
        assign(
            self,
            **{
                name: vector(vars(self)[name], name)
                for name in ("position", "rotation", "velocity", "angular_velocity")
            },
        )

    def brings(
        self, rods: Sequence[Rod], components: Sequence[Component], position: int
    ) -> list[Component | Rod]:
        """A short rod with no mass and no surface, which gives it a node. It is stiffer than all else that
        is there.
        """
        length, (d1, d2, _) = self.shape.reach, lie.axes(lie.exp(self.rotation))
        springs = [part.spring for part in components]
        weight = 1e3 * self.mass * free_fall(components) * length**2
        bending = max(
            weight,
            1e2 * length * max(springs),
            *(rod.softest_bending for rod in rods if not rod._carries),
            0.0,
        )
        drag = max(np.max(part.drag_at(np.zeros(1), length)) for part in components)
        # Nothing tells a time, so it need only be too small for its rounding to hide the mass or the drag.
        bending = bending or self.mass * length**3 or (drag or 1.0) * length**4
        spun = np.cross(self.angular_velocity, d1)
        return [
            Rod.straight(
                length,
                stiffness=Stiffness(*[bending / length**2] * 3, *[bending] * 3),
                start=self.position,
                tangent=d1,
                normal=d2,
                name=self.name,
                elements=1,
                degree=1,
                velocity=[f"{v!r} + {float(w)!r} * s" if w else v for v, w in zip(self.velocity, spun)],
                angular_velocity=self.angular_velocity,
                _brought=True,
                _carries=True,
            )
        ]
