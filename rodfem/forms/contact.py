"""Contact of a point of a rod with the nearest feature of an obstacle, or with another rod."""

from collections.abc import Sequence

import ufl

from rodfem.forms.rod import members
from rodfem.forms.section import SectionState
from rodfem.forms.term import Expr, Term
from rodfem.model.component import Component, wrench
from rodfem.model.friction import Coefficients, coulomb, creep_speed, normal_load


def _position(section: SectionState) -> Expr:
    """Measured from the patch's origin, where the constraint holds."""
    return section.term.at_end(section.shift)


def _closest(section: SectionState, away: Expr, projector: Expr) -> tuple[Expr, Expr, Expr]:
    """The slide along the rod to the closest approach, and the distance and direction there.

    Sliding keeps a crossing exact while it travels along the rod within a step.
    """
    heading = projector * section.d1
    slide = -section.given("slides") * ufl.dot(away, heading) / ufl.max_value(ufl.dot(heading, heading), 0.05)
    between = projector * away + slide * heading
    distance = ufl.sqrt(ufl.dot(between, between) + (1e-9 * section.radius) ** 2)
    return slide * section.d1, distance, between / distance


def _velocity(section: SectionState, arm: Expr) -> Expr:
    return section.velocity + ufl.cross(section.angular_velocity, arm)


def _forces(
    section: SectionState, gap: Expr, normal: Expr, relative: Expr, mu: Coefficients
) -> dict[str, Expr]:
    typical, opening = section.given("contact_load"), ufl.dot(relative, normal)
    load = normal_load(section, gap, opening, typical)
    heading = section.d1 - ufl.dot(section.d1, normal) * normal
    tangent = heading / ufl.sqrt(ufl.max_value(ufl.dot(heading, heading), 1e-4))
    slip, weight = relative - opening * normal, load / (load + typical)
    return {
        "contact": load * normal,
        "friction": load * coulomb(section, slip, tangent, mu, creep_speed(section), weight),
    }


def _apply(section: SectionState, arm: Expr, forces: dict[str, Expr], sign: float, output: str) -> None:
    for account, force in forces.items():
        section.add_load(sign * wrench(ufl.cross(arm, force), force), account)
        section.term.output(output, sign * force)


def obstacle_term(term: Term, components: Sequence[Component], elliptical: bool) -> None:
    section, (member,) = SectionState(term), members(term, components)
    inputs, sign = member.inputs, section.given("sign")
    mu = inputs["friction"]
    away = (term.origin - section.given("anchor", 3) - member.level * inputs["path"]) + _position(section)
    slide, distance, outward = _closest(section, away, section.given("projector", 3, 3))
    gap, normal = sign * (distance - section.given("feature_radius")) - section.radius, sign * outward
    arm = slide - section.radius * normal
    carried = inputs["path_rate"] * term.field("clock", "step") * term.field("clock", "per_step")
    forces = _forces(
        section, gap, normal, _velocity(section, arm) - carried, Coefficients(mu[0], mu[1], mu[2], elliptical)
    )
    _apply(section, arm, forces, 1.0, "contact")
    # What a moving obstacle puts in is work from outside, and no loss.
    for account, force in forces.items():
        term.total(account, -ufl.dot(force, carried))
        term.total("external", ufl.dot(force, carried))


def pair_term(term: Term, components: Sequence[Component]) -> None:
    """Equal and opposite forces at one point, so both momenta are conserved."""
    first, second, (member,) = SectionState(term), SectionState(term, side=1), members(term, components)
    away, mu = _position(first) - _position(second), member.inputs["friction"]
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
