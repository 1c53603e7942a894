"""A tendon that runs straight from a hole in one spacer disc to that in the next."""

import ufl

from rodfem import lie
from rodfem.forms.calculus import Ds, slope_of
from rodfem.forms.friction import creep_in_a_step, slip_direction
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr, Symbolic

_FAINT = 1e-12


def size(vector: Expr) -> Symbolic:
    return ufl.sqrt(ufl.dot(vector, vector))


class Chord:
    """From the hole at an offset in one section to that in another. No rigid motion changes its `vector`."""

    def __init__(self, first: Section, first_offset: Expr, second: Section, second_offset: Expr) -> None:
        here, there = (
            at._p0 + at._R0 * ufl.as_vector([0.0, offset[0], offset[1]])
            for at, offset in ((first, first_offset), (second, second_offset))
        )
        relative = lie.dual_product(lie.dual_conjugate(first._g), second._g)
        self.quantity = first.integrand.quantity(lie.subtract(lie.move(relative, there), here), [1] * 3)
        self.vector, self.rest_length = self.quantity.value, size(there - here)
        self.length = size(self.vector)


def rub_in_hole(
    sections: list[Section],
    ahead: Chord,
    behind: Chord,
    fields: tuple[str, ...],
    friction: Expr,
    stretch: Expr,
) -> None:
    """The capstan law at a disc, given its section and those of the next disc and the last.

    The first field is the loss of tension in the chord ahead, and the second the tendon that has been drawn
    through the hole.
    """
    (here, following, previous), (loss, slip) = sections, fields
    across = ufl.cross(ahead.vector, behind.vector) / (ahead.length * behind.length)
    along = -ufl.dot(ahead.vector, behind.vector) / (ahead.length * behind.length)
    turn = ufl.atan2(ufl.sqrt(ufl.dot(across, across) + 1e-18), along)
    way = slip_direction(here, here.nodal(slip).rate, creep_in_a_step(here))[0]
    lost = here.given("has_previous") * (previous.field(loss) + friction * turn * way)
    drawn = here.given("has_next") * following.field(slip) + ahead.rest_length * stretch - ahead.length
    for name, wanted in ((loss, lost), (slip, drawn)):
        here.integrand.work(here.nodal(name), [here.field(name) - wanted])


def between_discs(section: Section, fields: tuple[str, ...]) -> None:
    """The fields are linear from disc to disc, by an equation too faint to change them at those."""
    for field in map(section.nodal, fields):
        slope = slope_of(section.integrand, field.first)
        section.integrand.conjugates[slope] += _FAINT * section.given("cell_length") * Ds(field.value[0])
