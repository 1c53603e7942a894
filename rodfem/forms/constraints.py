"""Supports and joints, as constraints with Lagrange multipliers."""

from collections.abc import Sequence

import ufl

from rodfem import lie
from rodfem.forms.rod import members
from rodfem.forms.section import SectionState, rotation_matrix
from rodfem.forms.term import Expr, Term
from rodfem.model.component import Component, wrench


def _quaternion(rotation: Expr) -> list[Expr]:
    angle = ufl.sqrt(ufl.dot(rotation, rotation) + 1e-200)
    return [ufl.cos(angle / 2), *(ufl.sin(angle / 2) / angle * rotation)]


def support_term(term: Term, components: Sequence[Component]) -> None:
    section, (member,) = SectionState(term), members(term, components)
    inputs, axes = member.inputs, section.given("support_axes", 3, 3)
    driven = _quaternion(member.level * axes * inputs["rotation"])
    target = lie.product(driven, section.given("home_turn", 4))
    carried = rotation_matrix(driven) * axes
    q = term.at_end(section.turn)
    turn = 2 * carried.T * ufl.as_vector(lie.product(q, lie.conjugate(target))[1:])
    shift = axes.T * ((term.origin - section.given("home", 3)) + term.at_end(section.shift))
    errors = wrench(turn, shift - member.level * inputs["displacement"])
    penalties = section.penalties(1e4)
    forces = [term.multiplier(errors[i], penalties[i // 3], inputs["held"][i]) for i in range(6)]

    twisting = lie.scale(2.0, lie.product(lie.pure(carried * ufl.as_vector(forces[:3])), target))
    pushing = axes * ufl.as_vector(forces[3:])
    term.work(section.turn, twisting, "external")
    term.work(section.shift, pushing, "external")
    moment = lie.scale(0.5, lie.product(twisting, lie.conjugate(section.turn.value))[1:])
    term.output("reaction", -wrench(moment, pushing))


def knife_term(term: Term, components: Sequence[Component]) -> None:
    section = SectionState(term)
    slip = term.field("clock", "step") * ufl.dot(section.velocity, section.d2)
    reaction = wrench(force=-term.multiplier(slip, section.penalties(1e2)[1]) * section.d2)
    section.add_load(reaction, "external")
    term.output("reaction", reaction)


def joint_term(term: Term, components: Sequence[Component]) -> None:
    """A ball or a hinge. Its errors are unchanged by a rigid motion, so it conserves both momenta."""
    first, second, (member,) = SectionState(term), SectionState(term, side=1), members(term, components)
    relative = lie.dual_product(lie.dual_conjugate(first.displacement), second.displacement)
    pivot = first.given("arm", 3)
    errors = lie.subtract(lie.move(relative, pivot), pivot)
    if member.inputs:
        errors += [2 * lie.dot(relative[1:4], member.inputs[name]) for name in ("across", "beside")]
    measure = term.measure(errors)
    turning, shifting = (a + b for a, b in zip(first.penalties(1e2), second.penalties(1e2)))
    at_end = term.at_end(measure)
    term.work(
        measure, [term.multiplier(at_end[i], shifting if i < 3 else turning) for i in range(len(errors))]
    )
