"""Loads from outside: wrenches in world axes, per reference length or at a place."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import ufl

from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Expr, OnRod, State, choice, place, turned, wrench
from rodfem.model.rod import Place
from rodfem.model.values import assign, profiles


@dataclass(frozen=True, eq=False)
class OutsideLoad(OnRod):
    """Base of all loads. With no `rod`, one acts on all rods."""

    #: Whether it rises with the load factor of a static analysis.
    ramped: ClassVar[bool] = True
    #: Whether it acts on mass, and so on attached bodies too.
    on_mass: ClassVar[bool] = False

    def wrenches(self, section: State, *arguments: Any, **inputs: Any) -> dict[str, Expr]:
        """Wrenches about the section's centre, by the ledger account that their work goes to."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Given(OutsideLoad):
    def __post_init__(self) -> None:
        super().__post_init__()
        variables = "t" if self.places() else "st"
        for name in ("force", "moment"):
            assign(self, **{name: profiles(getattr(self, name), name, 3, variables)})
        choice(self.options(), "frame", ("world", "section"))

    def options(self) -> Hashable:
        return getattr(self, "frame")  # noqa: B009

    def wrenches(self, section: State, force: Expr, moment: Expr) -> dict[str, Expr]:
        given = wrench(moment, force)
        return {"external": turned(section.rotation, given) if self.options() == "section" else given}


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

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, acceleration=profiles(self.acceleration, "acceleration"))

    def wrenches(self, section: State, acceleration: Expr) -> dict[str, Expr]:
        offset = section.rotation * section.given("first_moment", 3)
        section.term.total("potential", -ufl.dot(acceleration, section.mass * section.position + offset))
        return {"gravity": wrench(ufl.cross(offset, acceleration), section.mass * acceleration)}


@dataclass(frozen=True, eq=False)
class Magnetic(OutsideLoad):
    """The couple (R m) × B of a `magnetization` per length, in section axes, in a uniform `field`."""

    magnetization: Vector
    field: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, magnetization=profiles(self.magnetization, "magnetization"))
        assign(self, field=profiles(self.field, "field", 3, "t"))

    def wrenches(self, section: State, magnetization: Expr, field: Expr) -> dict[str, Expr]:
        return {"external": wrench(moment=ufl.cross(section.rotation * magnetization, field))}


def inertial_wrench(section: State, spin: Expr, spin_rate: Expr, acceleration: Expr) -> Expr:
    """The Newton-Euler rate of a section's momenta, about its centre and in world axes."""
    R = section.rotation
    offset, rotary = R * section.given("first_moment", 3), section.given("rotary", 3, 3)
    body_spin = R.T * spin
    euler = R * (rotary * (R.T * spin_rate) + ufl.cross(body_spin, rotary * body_spin))
    swing = ufl.cross(spin_rate, offset) + ufl.cross(spin, ufl.cross(spin, offset))
    return wrench(euler + ufl.cross(offset, acceleration), section.mass * acceleration + swing)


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

    def wrenches(self, section: State, angular_velocity: Expr, center: Expr) -> dict[str, Expr]:
        spin, own, still = angular_velocity, section.angular_velocity, ufl.zero(3)
        carried = ufl.cross(spin, 2 * section.velocity + ufl.cross(spin, section.position - center))
        absolute = inertial_wrench(section, own + spin, ufl.cross(spin, own), carried)
        return {"external": inertial_wrench(section, own, still, still) - absolute}
