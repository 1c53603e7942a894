"""Supports and joints, as constraints with Lagrange multipliers."""

import ufl

from rodfem import lie
from rodfem.forms.section import Section
from rodfem.forms.term import Member
from rodfem.forms.wrenches import Expr, rotation_matrix, wrench


def _quaternion(rotation: Expr) -> list[Expr]:
    angle = ufl.sqrt(ufl.dot(rotation, rotation) + 1e-200)
    return [ufl.cos(angle / 2), *(ufl.sin(angle / 2) / angle * rotation)]


def _taken(section: Section, member: Member, now: list[Expr]) -> tuple[list[Expr], Expr]:
    """The value that a quaternion and some lengths had when it last did not hold; and 1 if it holds, or
    else 0.
    """
    integrand, holds = section.integrand, ufl.conditional(member.inputs["holds"] > 0.5, 1.0, 0.0)
    unknowns = [integrand.unknown(float(i == 0)) for i in range(len(now))]
    before = [integrand.symbol("data", "start", "", (a.index,), (0, 0)) for a in unknowns]
    for unknown, kept, value in zip(unknowns, before, now):
        integrand.require(unknown, holds * kept + (1 - holds) * value - unknown.value)
    return before, holds


def hold(section: Section, member: Member, own_axes: bool) -> None:
    integrand, inputs, home_turn = section.integrand, member.inputs, section.given("home_turn", 4)
    axes = section.given("home_frame", 3, 3) if own_axes else ufl.Identity(3)
    driven = _quaternion(member.level * axes * inputs["rotation"])
    target, carried = lie.product(driven, home_turn), rotation_matrix(driven) * axes
    q = integrand.at_end(section.turn)
    shift = axes.T * ((integrand.origin - section.given("home", 3)) + integrand.at_end(section.shift))
    shift, held = shift - member.level * inputs["displacement"], inputs["held"]
    if "holds" in inputs:
        taken, holds = _taken(section, member, [*lie.product(lie.conjugate(target), q), *shift])
        target, shift, held = lie.product(target, taken[:4]), shift - ufl.as_vector(taken[4:]), holds * held
    turn = 2 * carried.T * ufl.as_vector(lie.product(q, lie.conjugate(target))[1:])
    errors = integrand.errors_left([*turn, *shift], [1.0] * 3 + [section.length] * 3, held)
    penalties = section.penalties(1e4)
    forces = [integrand.multiplier(errors[i], penalties[i // 3], held[i]) for i in range(6)]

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


def _errors(relative: list[Expr], start: Expr, end: Expr, across: list[Expr]) -> list[Expr]:
    """By how far a relative pose misses taking one point to another, and turns about some axes."""
    return lie.subtract(lie.move(relative, start), end) + [2 * lie.dot(relative[1:4], a) for a in across]


def _forces(first: Section, errors: list[Expr], holds: Expr = 1.0) -> list[Expr]:
    integrand, units = first.integrand, [first.length] * 3 + [1.0] * (len(errors) - 3)
    turning, shifting = (a + b for a, b in zip(first.penalties(1e2), first.other.penalties(1e2)))
    left = integrand.errors_left(errors, units, [holds] * len(errors))
    return [integrand.multiplier(x, shifting if i < 3 else turning, holds) for i, x in enumerate(left)]


def tie(first: Section, across: list[Expr], offset: Expr, close: bool) -> None:
    """A ball that cannot turn about the axes `across`. It ignores a rigid motion, so conserves both
    momenta.
    """
    integrand, second, pivot = first.integrand, first.other, first._p0 + offset
    relative = lie.dual_product(lie.dual_conjugate(first._g), second._g)
    errors = _errors(relative, second._p0 + offset if close else pivot, pivot, across)
    quantity = integrand.quantity(errors, [1] * 3 + [0] * len(across))
    integrand.work(quantity, _forces(first, list(integrand.at_end(quantity))))


def grip(first: Section, member: Member, across: list[Expr]) -> None:
    """The same, from the relative pose at which it took hold."""
    integrand, pivot = first.integrand, first._p0 + member.inputs["pivot"]
    quantity = integrand.quantity(
        lie.dual_product(lie.dual_conjugate(first._g), first.other._g), [0] * 4 + [1] * 4
    )
    taken, holds = _taken(first, member, list(integrand.at_end(quantity)))
    relative = ufl.variable(quantity.value)
    now, at_end = (
        _errors(lie.dual_product(list(pose), lie.dual_conjugate(taken)), pivot, pivot, across)
        for pose in (relative, integrand.at_end(quantity))
    )
    integrand.work(quantity, ufl.diff(lie.dot(now, _forces(first, at_end, holds)), relative))
