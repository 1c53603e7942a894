"""Supports and joints, as constraints with Lagrange multipliers."""

import ufl

from rodfem import lie
from rodfem.forms.section import Section
from rodfem.forms.term import Member
from rodfem.forms.wrenches import Expr, rotation_matrix, wrench


def _quaternion(rotation: Expr) -> list[Expr]:
    angle = ufl.sqrt(ufl.dot(rotation, rotation) + 1e-200)
    return [ufl.cos(angle / 2), *(ufl.sin(angle / 2) / angle * rotation)]


def hold(section: Section, member: Member, own_axes: bool) -> None:
    integrand, inputs, home_turn = section.integrand, member.inputs, section.given("home_turn", 4)
    axes = section.given("home_frame", 3, 3) if own_axes else ufl.Identity(3)
    driven = _quaternion(member.level * axes * inputs["rotation"])
    target, carried = lie.product(driven, home_turn), rotation_matrix(driven) * axes
    q = integrand.at_end(section.turn)
    turn = 2 * carried.T * ufl.as_vector(lie.product(q, lie.conjugate(target))[1:])
    shift = axes.T * ((integrand.origin - section.given("home", 3)) + integrand.at_end(section.shift))
    errors = [*turn, *(shift - member.level * inputs["displacement"])]
    errors = integrand.errors_left(errors, [1.0] * 3 + [section.length] * 3, inputs["held"])
    penalties = section.penalties(1e4)
    forces = [integrand.multiplier(errors[i], penalties[i // 3], inputs["held"][i]) for i in range(6)]

    twisting = lie.scale(2.0, lie.product(lie.pure(carried * ufl.as_vector(forces[:3])), target))
    pushing = axes * ufl.as_vector(forces[3:])
    integrand.work(section.turn, twisting, "external")
    integrand.work(section.shift, pushing, "external")
    moment = lie.scale(0.5, lie.product(twisting, lie.conjugate(section.turn.value))[1:])
    integrand.output("reaction", -wrench(moment, pushing))


def stop_side_slip(section: Section) -> None:
    slip = section.integrand.clock("step") * ufl.dot(section.velocity, section.d2)
    reaction = wrench(force=-section.integrand.multiplier(slip, section.penalties(1e2)[1]) * section.d2)
    section.add_load(reaction, "external")
    section.integrand.output("reaction", reaction)


def tie(first: Section, across: list[Expr], offset: Expr, close: bool) -> None:
    """A ball that cannot turn about the axes `across`. It ignores a rigid motion, so conserves both
    momenta.
    """
    integrand, second, pivot = first.integrand, first.other, first._p0 + offset
    relative = lie.dual_product(lie.dual_conjugate(first._g), second._g)
    errors = lie.subtract(lie.move(relative, second._p0 + offset if close else pivot), pivot) + [
        2 * lie.dot(relative[1:4], a) for a in across
    ]
    quantity = integrand.quantity(errors, [1] * 3 + [0] * len(across))
    turning, shifting = (a + b for a, b in zip(first.penalties(1e2), second.penalties(1e2)))
    at_end = integrand.errors_left(list(integrand.at_end(quantity)), [first.length] * 3 + [1.0] * len(across))
    forces = [integrand.multiplier(at_end[i], shifting if i < 3 else turning) for i in range(len(errors))]
    integrand.work(quantity, forces)
