"""The ground: a plane that a rod lies in, or a surface that it may touch, roll on and leave."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.model.component import Expr, State, choice, unsigned, wrench
from rodfem.model.friction import Coefficients, coulomb, creep_speed, normal_load
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Rod
from rodfem.model.values import Value, assign, positive, profile, profiles

LAWS = ("directional", "elliptical")


@dataclass(frozen=True, eq=False)
class _Rough(OutsideLoad):
    """Coulomb coefficients toward d1, against it and across it; the last two default to the first.

    `pattern(x, y)`, a function that returns UFL, multiplies all three.
    """

    forward: Value = 0.0
    backward: Value | None = None
    lateral: Value | None = None
    _: KW_ONLY
    law: str = "directional"
    pattern: Callable[..., Expr] | None = None
    ramped: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("forward", "backward", "lateral"):
            value = getattr(self, name)
            assign(self, **{name: unsigned(self.forward if value is None else value, name)})
        choice(self.law, "friction law", LAWS)
        if self.pattern is not None and not callable(self.pattern):
            raise InputError(f"pattern must be a function of (x, y) that returns UFL, not {self.pattern!r}")

    def options(self) -> Hashable:
        return self.law, self.pattern

    def _friction(
        self, section: State, slip: Expr, tangent: Expr, weight: Expr, given: dict[str, Expr]
    ) -> Expr:
        mu = Coefficients(given["forward"], given["backward"], given["lateral"], self.law == "elliptical")
        factor = self.pattern(section.position[0], section.position[1]) if self.pattern else 1.0
        return factor * coulomb(section, slip, tangent, mu, given["slip_speed"], weight)


@dataclass(frozen=True, eq=False)
class Friction(_Rough):
    """A rod lying in the plane z = 0 under its own weight, held in that plane and unable to roll.

    The force per length is −m g (μₜ uₜ t + μₙ uₙ n) / √(|u|² + slip_speed²).
    """

    _: KW_ONLY
    gravity: Value = 9.81
    slip_speed: Value | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, gravity=profile(positive(self.gravity, "gravity"), "gravity"))
        if self.slip_speed is not None:
            assign(self, slip_speed=profile(positive(self.slip_speed, "slip_speed"), "slip_speed"))

    def check(self, rod: Rod) -> None:
        s = np.linspace(0.0, rod.length, 33)
        if not rod.inertia_at(s)[0].any():
            raise InputError(f"friction needs weight, but rod {rod.name!r} has no mass; give it a density")
        heights = (rod.initial or rod.shape).poses(s)[0][:, 2]
        if np.ptp(heights) > 1e-6 * rod.length:
            raise InputError(
                f"friction needs rod {rod.name!r} to lie level, in the xy plane; else use Ground"
            )

    def wrenches(self, section: State, gravity: Expr, **given: Expr) -> dict[str, Expr]:
        given.setdefault("slip_speed", 1e-8 * ufl.sqrt(gravity * section.length))
        slip, tangent = (ufl.as_vector([v[0], v[1]]) for v in (section.velocity, section.d1))
        force = section.mass * gravity * self._friction(section, slip, tangent, 1.0, given)
        skin = ufl.as_vector([force[0], force[1], section.mass * gravity])
        section.term.output("contact", skin)
        loads = {"friction": wrench(force=(force[0], force[1], 0.0))}
        return loads if section.term.planar else loads | {"contact": _held_level(section)}


def _held_level(section: State) -> Expr:
    """The reaction that keeps one rod in its plane when others in the model are free to leave it."""
    term, (turning, shifting) = section.term, section.penalties(1e4)
    q, height = term.at_end(section.turn), term.origin[2] + term.at_end(section.shift)[2]
    tilts = (q[0] * q[1] - q[2] * q[3], q[0] * q[2] + q[1] * q[3])
    moment = [-term.multiplier(2 * tilt, turning / section.given("cell_length")) for tilt in tilts]
    lift = -term.multiplier(height - section.given("home", 3)[2], shifting / section.given("cell_length"))
    return wrench((*moment, 0.0), (0.0, 0.0, lift))


@dataclass(frozen=True, eq=False)
class Ground(_Rough):
    """One-sided contact of the rod's surface with z = height + slope·(x, y) + relief(x, y).

    `relief` is a function that returns UFL, smooth on the scale of the rod's radius. In a planar
    model the rod rests on level ground, with the normal load that its distributed loads give.
    """

    _: KW_ONLY
    height: Value = 0.0
    slope: Any = (0.0, 0.0)
    relief: Callable[..., Expr] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, height=profile(self.height, "height", ""), slope=profiles(self.slope, "slope", 2, ""))
        if self.relief is not None and not callable(self.relief):
            raise InputError(f"relief must be a function of (x, y) that returns UFL, not {self.relief!r}")

    def options(self) -> Hashable:
        return super().options(), self.relief

    def check(self, rod: Rod) -> None:
        rod.radius_at(0.0)

    def elevation(self, x: Expr, y: Expr, height: Expr, slope: Expr) -> Expr:
        return height + slope[0] * x + slope[1] * y + (self.relief(x, y) if self.relief else 0.0)

    def wrenches(self, section: State, height: Expr, slope: Expr, **given: Expr) -> dict[str, Expr]:
        term, typical = section.term, section.given("contact_load")
        position = term.origin + term.at_end(section.shift)
        x, y = ufl.variable(position[0]), ufl.variable(position[1])
        ground = self.elevation(x, y, height, slope)
        # The centre line touches a surface that lies one radius above the ground.
        surface = ground + section.radius * ufl.sqrt(1 + ufl.diff(ground, x) ** 2 + ufl.diff(ground, y) ** 2)
        uphill = [
            ufl.as_vector([1.0, 0.0, ufl.diff(surface, x)]),
            ufl.as_vector([0.0, 1.0, ufl.diff(surface, y)]),
        ]
        normal, first = (v / ufl.sqrt(ufl.dot(v, v)) for v in (ufl.cross(*uphill), uphill[0]))
        plane = ufl.as_matrix([list(first), list(ufl.cross(normal, first))])
        gap = (position[2] - surface) * normal[2]
        if term.planar:
            load = ufl.max_value(-section.applied_force[2], 0.0)
        else:
            load = normal_load(section, gap, ufl.dot(section.velocity, normal), typical)

        arm, heading = -section.radius * normal, plane * section.d1
        slip = plane * (section.velocity + ufl.cross(section.angular_velocity, arm))
        # An upright rod has no forward; the law then turns smoothly into the lateral one.
        tangent = heading / ufl.sqrt(ufl.max_value(ufl.dot(heading, heading), 1e-4))
        given["slip_speed"] = creep_speed(section)
        friction = load * plane.T * self._friction(section, slip, tangent, load / (load + typical), given)
        term.output("contact", load * normal + friction)
        return {
            "contact": wrench(force=load * normal),
            "friction": wrench(ufl.cross(arm, friction), friction),
        }
