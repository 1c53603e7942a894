"""Contact of a point of a rod with the nearest feature of an obstacle, or with another rod."""

import ufl

from rodfem.forms.friction import Coefficients, coulomb, creep_speed, normal_load
from rodfem.forms.section import Section
from rodfem.forms.term import Member
from rodfem.forms.wrenches import Expr, wrench

FEATURE_IN_WORLD, POINT_IN_WORLD, BOTH = "feature in world", "point in world", "both"


def _position(section: Section) -> Expr:
    """Measured from the patch's origin, where the constraint holds."""
    return section.integrand.at_end(section.shift)


def _closest(section: Section, away: Expr, projector: Expr) -> tuple[Expr, Expr, Expr]:
    """The slide along the rod to the closest approach, and the distance and direction there.

    Sliding keeps a crossing exact while it travels along the rod within a step.
    """
    heading = projector * section.d1
    slide = -section.given("slides") * ufl.dot(away, heading) / ufl.max_value(ufl.dot(heading, heading), 0.05)
    between = projector * away + slide * heading
    distance = ufl.sqrt(ufl.dot(between, between) + (1e-9 * section.radius) ** 2)
    return slide * section.d1, distance, between / distance


def _velocity(section: Section, arm: Expr) -> Expr:
    return section.velocity + ufl.cross(section.angular_velocity, arm)


def _forces(section: Section, gap: Expr, normal: Expr, relative: Expr, mu: Coefficients) -> dict[str, Expr]:
    typical, opening = section.given("contact_load"), ufl.dot(relative, normal)
    load = normal_load(section, gap, opening, typical)
    heading = section.d1 - ufl.dot(section.d1, normal) * normal
    tangent = heading / ufl.sqrt(ufl.max_value(ufl.dot(heading, heading), 1e-4))
    slip, weight = relative - opening * normal, load / (load + typical)
    return {
        "contact": load * normal,
        "friction": load * coulomb(section, slip, tangent, mu, creep_speed(section), weight),
    }


def _apply(section: Section, arm: Expr, forces: dict[str, Expr], sign: float, output: str) -> None:
    for account, force in forces.items():
        section.add_load(sign * wrench(ufl.cross(arm, force), force), account)
        section.integrand.output(output, sign * force)


def carried_at(section: Section, member: Member) -> Expr:
    """The velocity of an obstacle."""
    flowing, per_step = section.integrand.clock("flowing"), section.integrand.clock("per_step")
    return flowing * member.inputs["path_rate"] + (1 - flowing) * per_step * section.given(
        "obstacle_shift", 3
    )


def touch_obstacle(section: Section, member: Member, elliptical: bool) -> None:
    integrand, inputs, sign = section.integrand, member.inputs, section.given("sign")
    mu = inputs["friction"]
    away = (integrand.origin - section.given("anchor", 3) - member.level * inputs["path"]) + _position(
        section
    )
    slide, distance, outward = _closest(section, away, section.given("projector", 3, 3))
    gap, normal = sign * (distance - section.given("feature_radius")) - section.radius, sign * outward
    arm = slide - section.radius * normal
    carried = carried_at(section, member)
    forces = _forces(
        section, gap, normal, _velocity(section, arm) - carried, Coefficients(mu[0], mu[1], mu[2], elliptical)
    )
    _apply(section, arm, forces, 1.0, "contact")
    _book_carried(section, forces, carried)


def _book_carried(section: Section, forces: dict[str, Expr], carried: Expr) -> None:
    """What a moving obstacle puts in is work from outside, and no loss."""
    for account, force in forces.items():
        section.integrand.total(account, -ufl.dot(force, carried))
        section.integrand.total("external", ufl.dot(force, carried))


def on_rim(section: Section, toward: Expr) -> Expr:
    """From a section's centre to a point of its body, or to where a rim around that reaches furthest."""
    sideways = toward - ufl.dot(toward, section.d1) * section.d1
    rim = (
        section.given("rim")
        * sideways
        / ufl.sqrt(ufl.dot(sideways, sideways) + 1e-6 * ufl.dot(toward, toward) + 1e-200)
    )
    return section.rotation * section.given("point", 3) + rim


def touch_body(first: Section, member: Member, mu: Coefficients, how: str) -> None:
    """A point with a radius against a feature. One or both are on a body, as `how` says; the other is an
    obstacle's.
    """
    integrand, sign = first.integrand, first.given("sign")
    holder, anchor, projector = (
        first.other if how == BOTH else first,
        first.given("anchor", 3),
        first.given("projector", 3, 3),
    )
    world = ufl.zero(3) if how == BOTH else member.level * member.inputs["path"] - integrand.origin
    if how == FEATURE_IN_WORLD:
        anchor += world
    else:
        anchor, projector = (
            _position(holder) + holder.rotation * anchor,
            holder.rotation * projector * holder.rotation.T,
        )
    if how == POINT_IN_WORLD:
        point, between = (
            world + first.given("point", 3),
            projector * (world + first.given("point", 3) - anchor),
        )
        distance = ufl.sqrt(ufl.dot(between, between) + (1e-6 * first.given("give")) ** 2)
        outward = between / distance
    else:
        toward = -sign * projector * (_position(first) + first.rotation * first.given("point", 3) - anchor)
        point = _position(first) + on_rim(first, toward)
        slide, distance, outward = _closest(first, point - anchor, projector)
        point += slide
    gap, normal = sign * (distance - first.given("feature_radius")) - first.radius, sign * outward
    place = point - first.radius * normal
    sides = {
        FEATURE_IN_WORLD: [(1.0, first)],
        POINT_IN_WORLD: [(-1.0, first)],
        BOTH: [(1.0, first), (-1.0, holder)],
    }[how]
    carried = ufl.zero(3) if how == BOTH else sides[0][0] * carried_at(first, member)
    relative = sum(side * _velocity(section, place - _position(section)) for side, section in sides) - carried
    forces = _forces(first, gap, normal, relative, mu)
    for (side, section), output in zip(sides, ("contact", "counter_contact")):
        _apply(section, place - _position(section), forces, side, output)
    _book_carried(first, forces, carried)


def touch_rod(first: Section, mu: Expr) -> None:
    """Equal and opposite forces at one point, so both momenta are conserved."""
    second = first.other
    away = _position(first) - _position(second)
    projector = ufl.Identity(3) - second.given("slides") * ufl.outer(second.d1, second.d1)
    slide, distance, normal = _closest(first, away, projector)
    arm = slide - first.radius * normal
    other_arm = arm + (first.shift.value - second.shift.value)
    relative = _velocity(first, arm) - _velocity(second, other_arm)
    forces = _forces(
        first, distance - first.radius - second.radius, normal, relative, Coefficients(mu, mu, mu)
    )
    _apply(first, arm, forces, 1.0, "contact")
    _apply(second, other_arm, forces, -1.0, "counter_contact")
