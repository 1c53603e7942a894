"""Loads from outside: wrenches in world axes, per reference length or at a place."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import ufl

from rodfem.forms.section import Section
from rodfem.forms.term import Member, Term, nodes, stress_points
from rodfem.forms.wrenches import Ad, Expr, halves, wrench
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Host, OnRod, choice, place
from rodfem.model.marks import arrows
from rodfem.model.rod import Place, Rod
from rodfem.model.values import Profile, assign, profiles


@dataclass(frozen=True, eq=False)
class OutsideLoad(OnRod):
    """Base of all loads. With no `rod`, one acts on all rods."""

    #: Whether it rises with the load factor of a static analysis.
    ramped: ClassVar[bool] = True
    group: ClassVar[str] = "loads"
    #: Loads of higher order see the sum of the others.
    _order: ClassVar[int] = 1

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        if self.places():
            return [Term(self._at_place(number), OutsideLoad._apply, number)]
        return [
            Term(nodes(rod.name), OutsideLoad._apply, number, (), self._order, stress_points(rod.name))
            for rod in self.rods_in(model)
        ]

    def _apply(self, section: Section, member: Member) -> None:
        for account, value in self.wrenches(section, **member.inputs).items():
            applied = member.level * value if self.ramped else value
            section.applied_force += halves(applied)[1]
            section.add_load(applied, account)

    def wrenches(self, section: Section, *arguments: Any, **inputs: Any) -> dict[str, Expr]:
        """Wrenches about the section's centre, by the ledger account that their work goes to."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Given(OutsideLoad):
    any_numbers: ClassVar[tuple[str, ...]] = ("force", "moment")

    def __post_init__(self) -> None:
        super().__post_init__()
        variables = "t" if self.places() else "st"
        for name in ("force", "moment"):
            assign(self, **{name: profiles(getattr(self, name), name, 3, variables)})
        choice(self.options(), "frame", ("world", "section"))

    def options(self) -> Hashable:
        return vars(self)["frame"]

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        s, world, marks = next((at.s for at in self.places()), None), self.options() == "world", []
        for name in ("force", "moment"):
            quantity = f"{name} per length" if s is None else name
            marks += arrows(
                quantity, rods, s, vars(self)[name], duration, world=world, couple=name == "moment"
            )
        return {"marks": marks}

    def wrenches(self, section: Section, force: Expr, moment: Expr) -> dict[str, Expr]:
        given = wrench(moment, force)
        return {"external": Ad(section.rotation, given) if self.options() == "section" else given}


@dataclass(frozen=True, eq=False)
class PointLoad(_Given):
    """A force and a couple at a place: dead in the `"world"` frame, or following the `"section"`."""

    at: Place
    force: Vector = ZERO
    moment: Vector = ZERO
    frame: str = "world"

    def places(self) -> tuple[Place, ...]:
        place(self.at, "at")
        return (self.at,)


@dataclass(frozen=True, eq=False)
class DistributedLoad(_Given):
    """A force and a couple per reference length, in the `"world"` or the `"section"` frame."""

    force: Vector = ZERO
    moment: Vector = ZERO
    frame: str = "world"


@dataclass(frozen=True, eq=False)
class Gravity(OutsideLoad):
    acceleration: Vector = (0.0, 0.0, -9.81)
    on_mass: ClassVar[bool] = True
    has_up: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, acceleration=profiles(self.acceleration, "acceleration"))

    @property
    def free_fall(self) -> tuple[Profile, ...]:
        return self.acceleration

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return {
            "marks": arrows("gravity", rods[:1], rods[0].length / 2, self.acceleration, duration, world=True)
        }

    def wrenches(self, section: Section, acceleration: Expr) -> dict[str, Expr]:
        offset = section.rotation * section.given("first_moment", 3)
        section.integrand.total("potential", -ufl.dot(acceleration, section.mass * section.position + offset))
        return {"gravity": wrench(ufl.cross(offset, acceleration), section.mass * acceleration)}


@dataclass(frozen=True, eq=False)
class RotatingFrame(OutsideLoad):
    """The world axes spin steadily about `center`: centrifugal, Coriolis and gyroscopic loads."""

    angular_velocity: Vector
    center: Vector = ZERO
    on_mass: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("angular_velocity", "center"):
            assign(self, **{name: profiles(getattr(self, name), name, 3, "")})

    def wrenches(self, section: Section, angular_velocity: Expr, center: Expr) -> dict[str, Expr]:
        spin, own, still = angular_velocity, section.angular_velocity, ufl.zero(3)
        carried = ufl.cross(spin, 2 * section.velocity + ufl.cross(spin, section.position - center))
        absolute = section.inertia(own + spin, ufl.cross(spin, own), carried)
        return {"external": section.inertia(own, still, still) - absolute}
