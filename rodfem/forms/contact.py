"""Contact between the nearest features of two surfaces, of which the second is a rod's, a body's or an
obstacle's.
"""

import ufl

from rodfem.forms.friction import Coefficients, coulomb, creep_speed, normal_load
from rodfem.forms.section import Section
from rodfem.forms.term import Member
from rodfem.forms.wrenches import Expr, rotation_matrix, wrench

_LEAST_CROSSING = 0.03  # the square of the sine of the angle between two lines


class _Feature:
    """All within `radius` of a point, of a line along `heading`, or of a plane whose normal is `face`.
    That points from the second feature to the first.

    Along a line, the gap has the further slope −`lean` and the curvature `bend`.
    """

    def __init__(self, section: Section, rotation: Expr, origin: Expr) -> None:
        self.point, self.heading, self.face = (
            rotation * section.given(name, 3) for name in ("point", "heading", "face")
        )
        self.point += origin
        self.radius, self.bend, self.lean = map(section.given, ("radius", "bend", "lean"))

    @classmethod
    def on(cls, section: Section) -> "_Feature":
        return cls(section, rotation_matrix(section.turn.value), section.integrand.at_end(section.shift))


def _nearest(a: _Feature, b: _Feature, sign: Expr, give: Expr) -> tuple[Expr, Expr, Expr]:
    """The gap, the normal from b to a, and where they touch. A `sign` of −1 makes b hollow.

    Sliding along the lines keeps a crossing exact while it travels within a step.
    """
    face = a.face + b.face
    flat, span = ufl.dot(face, face), a.radius + b.radius
    away, t, u = ((1 - flat) * x + ufl.dot(face, x) * face for x in (a.point - b.point, a.heading, b.heading))
    first, second = span * a.lean - ufl.dot(away, t), span * b.lean + ufl.dot(away, u)
    cosine, along_b = ufl.dot(t, u), ufl.max_value(ufl.dot(u, u) + span * b.bend, _LEAST_CROSSING)
    along_a = ufl.max_value(ufl.dot(t, t) + span * a.bend - cosine**2 / along_b, _LEAST_CROSSING)
    σ = (first + cosine * second / along_b) / along_a
    τ = (second + cosine * σ) / along_b
    between = away + σ * t - τ * u
    # From a face it has a sign, so that an iterate which falls through is brought back.
    length = ufl.sqrt(ufl.dot(between, between) + (1e-6 * give) ** 2)
    distance = ufl.conditional(ufl.dot(between, face) < 0, -length, length)
    gap = (
        sign * (distance - b.radius)
        - a.radius
        + σ * (0.5 * σ * a.bend - a.lean)
        + τ * (0.5 * τ * b.bend - b.lean)
    )
    normal, on_b = sign * between / distance, ufl.dot(a.face, a.face)
    place = (1 - on_b) * (a.point + σ * a.heading - a.radius * normal) + on_b * (
        b.point + τ * b.heading + b.radius * normal
    )
    return gap, normal, place


def _velocity(section: Section, arm: Expr) -> Expr:
    return section.velocity + ufl.cross(section.angular_velocity, arm)


def _forces(section: Section, gap: Expr, normal: Expr, relative: Expr, mu: Coefficients) -> dict[str, Expr]:
    typical, opening = section.given("contact_load"), ufl.dot(relative, normal)
    load, forward = (
        normal_load(section, gap, opening, typical, sought=True),
        rotation_matrix(section.turn.value) * section.given("forward", 3),
    )
    heading = forward - ufl.dot(forward, normal) * normal
    tangent = heading / ufl.sqrt(ufl.max_value(ufl.dot(heading, heading), 1e-4))
    slip, weight = relative - opening * normal, load / (load + typical)
    section.integrand.output("gap", ufl.as_vector([gap / section.given("give")]))
    return {
        "contact": load * normal,
        "friction": load * coulomb(section, slip, tangent, mu, creep_speed(section), weight),
    }


def _apply(section: Section, arm: Expr, forces: dict[str, Expr], sign: float, output: str) -> None:
    for account, force in forces.items():
        section.add_load(sign * wrench(ufl.cross(arm, force), force), account)
        section.integrand.output(output, sign * force)


def touch_obstacle(section: Section, member: Member, mu: Coefficients) -> None:
    integrand, flowing = section.integrand, section.integrand.clock("flowing")
    obstacle = _Feature(
        section.other, ufl.Identity(3), member.level * member.inputs["path"] - integrand.origin
    )
    gap, normal, place = _nearest(
        _Feature.on(section), obstacle, section.given("sign"), section.given("give")
    )
    moved = integrand.data(("member", integrand.member), "moved", (3,))
    carried = flowing * member.inputs["path_rate"] + (1 - flowing) * integrand.clock("per_step") * moved
    arm = place - integrand.at_end(section.shift)
    forces = _forces(section, gap, normal, _velocity(section, arm) - carried, mu)
    _apply(section, arm, forces, 1.0, "contact")
    # What a moving obstacle puts in is work from outside, and no loss.
    for account, force in forces.items():
        integrand.total(account, -ufl.dot(force, carried))
        integrand.total("external", ufl.dot(force, carried))


def touch_each_other(first: Section, mu: Expr) -> None:
    """Equal and opposite forces at one point, so both momenta are conserved."""
    second = first.other
    gap, normal, place = _nearest(
        _Feature.on(first), _Feature.on(second), first.given("sign"), first.given("give")
    )
    arm = place - first.integrand.at_end(first.shift)
    other_arm = arm + (first.shift.value - second.shift.value)
    relative = _velocity(first, arm) - _velocity(second, other_arm)
    forces = _forces(first, gap, normal, relative, Coefficients(mu, mu, mu))
    _apply(first, arm, forces, 1.0, "contact")
    _apply(second, other_arm, forces, -1.0, "counter_contact")
