"""The ground: a plane that a rod lies in, or a surface that it may touch, roll on and leave."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.forms.friction import Coefficients, coulomb, creep_speed, gripped, normal_load
from rodfem.forms.integrand import being_written
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Nodes, Term
from rodfem.forms.wrenches import Expr, wrench
from rodfem.lie import Array
from rodfem.model.component import Host, choice, sampled, unsigned
from rodfem.model.laws import evaluated, value_at
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Rod
from rodfem.model.values import Value, assign, positive, profile, profiles

LAWS = ("directional", "elliptical")
#: Radii that a rod may start inside something.
OVERLAP = 0.05
_RELIEF_SAMPLES, _RELIEF_REACH = 129, 2.5  # as drawn: on each side, and in rod lengths around the start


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
    rubs: ClassVar[bool] = True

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

    @property
    def has_own_laws(self) -> bool:
        return self.pattern is not None

    def _friction(
        self, section: Section, slip: Expr, tangent: Expr, weight: Expr, given: dict[str, Expr]
    ) -> Expr:
        mu = Coefficients(given["forward"], given["backward"], given["lateral"], self.law == "elliptical")
        factor = (
            evaluated(self.pattern, (section.position[0], section.position[1]), {}, ())
            if self.pattern
            else 1.0
        )
        return factor * coulomb(
            section, slip, tangent, mu, given["slip_speed"], weight, smooth=self.lies_flat
        )


@dataclass(frozen=True, eq=False)
class Friction(_Rough):
    """A rod lying in the plane z = 0 under its own weight, held in that plane and unable to roll.

    The force per length is −m g (μₜ uₜ t + μₙ uₙ n) / √(|u|² + slip_speed²).
    """

    _: KW_ONLY
    gravity: Value = 9.81
    slip_speed: Value | None = None
    lies_flat: ClassVar[bool] = True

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

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        """It holds centre lines in a plane; the floor that they seem to lie on is a radius lower."""
        lowest = []
        for rod in rods:
            s = np.linspace(0, rod.length, 33)
            radius = 0.0 if rod.section is None else np.max(rod.radius_at(s))
            lowest.append(float((rod.initial or rod.shape).poses(s)[0][:, 2].min() - radius))
        return {"floors": lowest}

    def weight_per_mass(self, length: float) -> float:
        return float(profile(self.gravity, "gravity")(0.0, 0.0, length))

    def wrenches(self, section: Section, gravity: Expr, **given: Expr) -> dict[str, Expr]:
        given["slip_speed"] = gripped(
            section, given.get("slip_speed", 1e-8 * ufl.sqrt(gravity * section.length))
        )
        slip, tangent = (ufl.as_vector([v[0], v[1]]) for v in (section.velocity, section.d1))
        force = section.mass * gravity * self._friction(section, slip, tangent, 1.0, given)
        skin = ufl.as_vector([force[0], force[1], section.mass * gravity])
        section.integrand.output("contact", skin)
        loads = {"friction": wrench(force=(force[0], force[1], 0.0))}
        return loads if section.integrand.planar else loads | {"contact": _held_level(section)}


def _held_level(section: Section) -> Expr:
    """The reaction that keeps one rod in its plane when others in the model are free to leave it."""
    integrand, (turning, shifting) = section.integrand, section.penalties(1e4)
    q, height = integrand.at_end(section.turn), integrand.origin[2] + integrand.at_end(section.shift)[2]
    tilts = (q[0] * q[1] - q[2] * q[3], q[0] * q[2] + q[1] * q[3])
    moment = [-integrand.multiplier(2 * tilt, turning / section.given("cell_length")) for tilt in tilts]
    lift = -integrand.multiplier(
        height - section.given("home", 3)[2], shifting / section.given("cell_length")
    )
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
    resists: ClassVar[bool] = True
    has_up: ClassVar[bool] = True
    on_bodies: ClassVar[bool] = True
    _order: ClassVar[int] = 2  # in a plane it carries what the other loads press on it

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, height=profile(self.height, "height", ""), slope=profiles(self.slope, "slope", 2, ""))
        if self.relief is not None and not callable(self.relief):
            raise InputError(f"relief must be a function of (x, y) that returns UFL, not {self.relief!r}")

    def options(self) -> Hashable:
        return super().options(), self.relief

    @property
    def has_own_laws(self) -> bool:
        return super().has_own_laws or self.relief is not None

    def check(self, rod: Rod) -> None:
        rod.radius_at(0.0)

    def one_sided(self, model: Host) -> bool:
        return not model.in_plane

    @property
    def placement(self) -> object:
        return self.height, self.slope

    def _relief_at(self, x: float, y: float) -> float:
        return value_at(self.relief, x, y) if self.relief else 0.0

    def _plane(self, length: float) -> tuple[float, list[float]]:
        height, *slope = sampled([profile(self.height, "height"), *self.slope], 0.0, 0.0, length)
        return height, slope

    def check_start(
        self,
        model: Host,
        sections: Callable[[Rod], tuple[Array, Array, Array]],
        body_pose: Callable[[Any], tuple[Array, Array]],
    ) -> None:
        for body in self.bodies_in(model):
            (center, axes), (height, slope) = body_pose(body), self._plane(1.0)
            points, up = center + body.shape.points[:, :3] @ axes, np.array([-slope[0], -slope[1], 1.0])
            gaps = (
                points @ up - height - [self._relief_at(x, y) for x, y, _ in points.tolist()]
            ) / np.linalg.norm(up)
            if (depth := body.shape.radius - gaps.min()) > OVERLAP * body.shape.thickness:
                raise InputError(
                    f"the body {body.name or 'on ' + body.at.rod!r} starts {depth:.3g} deep in the "
                    "ground; lift it"
                )
        for rod in self.rods_in(model):
            (s, positions, axes), (height, slope) = sections(rod), self._plane(rod.length)
            surface = (
                height + positions[:, :2] @ slope + [self._relief_at(x, y) for x, y, _ in positions.tolist()]
            )
            z, radius, up = positions[:, 2], rod.radius_at(s), np.array([-slope[0], -slope[1], 1.0])
            if rod.section and not model.in_plane and (outline := model.outline_of(rod)) != "circle":
                reach = np.stack(rod.section.half_sizes(s, rod.length), axis=-1) * (axes[:, 1:] @ up)
                radius = np.linalg.norm(reach, 1 if outline == "rectangle" else 2, axis=1) / np.linalg.norm(
                    up
                )
            gap = (((z - surface) / np.linalg.norm(up) - radius) / rod.radius_at(s)).min()
            resting = f"set height to {(z - radius).min():.6g}, one radius below its centre line"
            if model.in_plane and (any(slope) or self.relief):
                raise InputError(
                    "a planar model needs level ground; tilt gravity instead, or use planar = false"
                )
            if model.in_plane and gap > OVERLAP:
                raise InputError(
                    f"rod {rod.name!r} is held in a plane above the ground and can never touch it; {resting}"
                )
            if not model.in_plane and gap < -OVERLAP:
                raise InputError(
                    f"rod {rod.name!r} starts {-gap:.3g} radii deep in the ground; lift it, or {resting}"
                )

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        (height, slope), relief = self._plane(rods[0].length), None
        if self.relief:
            start = np.concatenate(
                [(r.initial or r.shape).poses(np.linspace(0, r.length, 9))[0] for r in rods]
            )
            reach = _RELIEF_REACH * max(rod.length for rod in rods)
            xs, ys = (
                np.linspace(a.min() - reach, a.max() + reach, _RELIEF_SAMPLES).tolist() for a in start.T[:2]
            )
            relief = {"x": xs, "y": ys, "z": [[self._relief_at(x, y) for y in ys] for x in xs]}
        return {"grounds": [{"height": height, "slope": slope, "relief": relief}]}

    def elevation(self, x: Expr, y: Expr, height: Expr, slope: Expr) -> Expr:
        relief = (
            (evaluated(self.relief, (x, y), {}, ()) if being_written.get(None) else self.relief(x, y))
            if self.relief
            else 0.0
        )
        return height + slope[0] * x + slope[1] * y + relief

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        for term in super().terms(model, number):
            rod = model.rod(term.domain.rod)
            if (outline := "circle" if model.in_plane else model.outline_of(rod)) != "rectangle":
                yield term if outline == "circle" else Term(term.domain, Ground._under_ellipse, number)
            for i, corner in enumerate(product((-1.0, 1.0), repeat=2) if outline == "rectangle" else ()):
                domain = Nodes(
                    f"corner {i} of {rod.name} on {number}", rod.name, data={(0, "corner"): corner}
                )
                yield Term(domain, Ground._under_corner, number)
        for body in self.bodies_in(model):
            if model.in_plane:
                raise InputError("a body's shape cannot rest on Ground in a planar model; use planar = false")
            yield Term(body.points(f"ground {number}", model, body.shape.points), Ground._under_body, number)

    def _under(self, section: Section, member: Member, offset: Expr, radius: Expr) -> None:
        for account, value in self.wrenches(section, **member.inputs, offset=offset, radius=radius).items():
            section.add_load(value, account)

    def _down(self, section: Section, member: Member) -> Expr:
        """Into the ground under a section's centre, in the section's axes."""
        x, y = (ufl.variable(section.position[i]) for i in range(2))
        ground = self.elevation(x, y, member.inputs["height"], member.inputs["slope"])
        return section.rotation.T * ufl.as_vector([ufl.diff(ground, x), ufl.diff(ground, y), -1.0])

    def _furthest(self, section: Section, member: Member, a: Expr, b: Expr) -> Expr:
        """The lowest point of an ellipse with these half axes along d2 and d3."""
        _, y, z = self._down(section, member)
        size = ufl.sqrt((a * y) ** 2 + (b * z) ** 2 + 1e-6 * a * b + 1e-200)
        return ufl.as_vector([0.0, a**2 * y, b**2 * z]) / size

    def _under_body(self, section: Section, member: Member) -> None:
        point = section.given("point", 3) + self._furthest(section, member, *[section.given("rim")] * 2)
        self._under(section, member, section.rotation * point, section.radius)

    def _under_ellipse(self, section: Section, member: Member) -> None:
        self._under(
            section,
            member,
            section.rotation * self._furthest(section, member, *section.given("half_sizes", 2)),
            0.0,
        )

    def _under_corner(self, section: Section, member: Member) -> None:
        y, z = ufl.elem_mult(section.given("corner", 2), section.given("half_sizes", 2))
        self._under(section, member, y * section.d2 + z * section.d3, 0.0)

    def wrenches(self, section: Section, height: Expr, slope: Expr, **given: Expr) -> dict[str, Expr]:
        """For a ball of some `radius` at an `offset` from the section's centre; by default, the section's
        own.
        """
        integrand, typical = section.integrand, section.given("contact_load")
        offset, radius = given.get("offset", ufl.zero(3)), given.get("radius", section.radius)
        position = integrand.origin + integrand.at_end(section.shift) + offset
        velocity = section.velocity + ufl.cross(section.angular_velocity, offset)
        x, y = ufl.variable(position[0]), ufl.variable(position[1])
        ground = self.elevation(x, y, height, slope)
        # The centre line touches a surface that lies one radius above the ground.
        surface = ground + radius * ufl.sqrt(1 + ufl.diff(ground, x) ** 2 + ufl.diff(ground, y) ** 2)
        uphill = [
            ufl.as_vector([1.0, 0.0, ufl.diff(surface, x)]),
            ufl.as_vector([0.0, 1.0, ufl.diff(surface, y)]),
        ]
        normal, first = (v / ufl.sqrt(ufl.dot(v, v)) for v in (ufl.cross(*uphill), uphill[0]))
        plane = ufl.as_matrix([list(first), list(ufl.cross(normal, first))])
        gap = (position[2] - surface) * normal[2]
        if integrand.planar:
            load = ufl.max_value(-section.applied_force[2], 0.0)
        else:
            load = normal_load(section, gap, ufl.dot(velocity, normal), typical)

        arm, heading = offset - radius * normal, plane * section.d1
        slip = plane * (section.velocity + ufl.cross(section.angular_velocity, arm))
        # An upright rod has no forward; the law then turns smoothly into the lateral one.
        tangent = heading / ufl.sqrt(ufl.max_value(ufl.dot(heading, heading), 1e-4))
        given["slip_speed"] = creep_speed(section)
        friction = load * plane.T * self._friction(section, slip, tangent, load / (load + typical), given)
        integrand.output("contact", load * normal + friction)
        return {
            "contact": wrench(ufl.cross(offset, load * normal), load * normal),
            "friction": wrench(ufl.cross(arm, friction), friction),
        }
