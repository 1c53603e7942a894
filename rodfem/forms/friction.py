"""Coulomb friction and one-sided contact at a point, as unknowns with their own equations."""

from dataclasses import dataclass

import ufl

from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr

#: Penetration, over the radius, for each factor e in the normal load. 1 % would take a factor 5e8.
GIVE = 5e-4
#: The damping acts from so many gives away, and with a share of its slope beyond. The search for contacts
#: looks only 300 away, and one that is found late throws the body back.
_REACH, _BEYOND = 150.0, 0.1
_SLIDING = 0.999  # the square of a direction's length


@dataclass(frozen=True)
class Coefficients:
    forward: Expr
    backward: Expr
    lateral: Expr
    elliptical: bool = False

    def scaled(self, vector: Expr, tangent: Expr) -> Expr:
        along = ufl.dot(vector, tangent)
        lengthwise = ufl.conditional(along > 0, self.forward, self.backward)
        return self.lateral * vector + (lengthwise - self.lateral) * along * tangent


def creep_speed(section: Section) -> Expr:
    """The ε of contact. A massless rod has no speed of its own, so it creeps by a length per step."""
    return gripped(
        section,
        section.given("creep_speed") + section.given("creep_length") / section.integrand.clock("step"),
    )


def creep_in_a_step(section: Section) -> Expr:
    return 1e-9 * section.length * section.integrand.clock("per_step")


def gripped(section: Section, slip_speed: Expr) -> Expr:
    """In statics, rates are the changes in a load step over a time so long that only this ε can tell them."""
    return ufl.conditional(section.integrand.clock("gripping") > 0, creep_in_a_step(section), slip_speed)


def slip_direction(
    section: Section, slip: Expr, slip_speed: Expr, weight: Expr = 1.0, smooth: bool = True
) -> Expr:
    """w = u / max(|u|, ε), or u / √(|u|² + ε²) if `smooth`.

    As an unknown in the unit ball, Newton finds it for any small ε.
    """
    unknowns = [section.integrand.unknown() for _ in range(len(slip))]
    w = ufl.as_vector([unknown.value for unknown in unknowns])
    squares = ufl.dot(slip, slip), slip_speed**2
    speed = ufl.sqrt(sum(squares) if smooth else ufl.max_value(*squares))
    if not smooth:
        # The same at a solution. But the slip is neither solved nor differenced to within ε, so for the
        # adjoint it is w that tells the branch.
        linear = ufl.conditional(ufl.dot(w, w) < _SLIDING, slip_speed, ufl.dot(w, slip))
        speed = ufl.conditional(section.integrand.clock("frozen") > 0, linear, speed)
    size = ufl.sqrt(ufl.max_value(ufl.dot(w, w), 1.0))
    for i, unknown in enumerate(unknowns):
        section.integrand.require(unknown, speed * w[i] - slip[i], project=w[i] / size, weight=weight)
    return w


def coulomb(
    section: Section,
    slip: Expr,
    tangent: Expr,
    mu: Coefficients,
    slip_speed: Expr,
    weight: Expr,
    smooth: bool = False,
) -> Expr:
    """Friction per unit of normal load: −M u/|u|, or −M² u/|M u| if elliptical, with M = diag(μ)."""
    driving = mu.scaled(slip, tangent) if mu.elliptical else slip
    return -mu.scaled(slip_direction(section, driving, slip_speed, weight, smooth), tangent)


def normal_load(
    section: Section,
    gap: Expr,
    opening: Expr,
    typical: Expr,
    give: Expr = None,
    time: Expr = None,
    sought: bool = False,
) -> Expr:
    """The load p ≥ 0 that keeps gap + τ·opening ≥ −GIVE·radius·ln(1 + p/typical), and is zero otherwise.

    τ damps the contact's own vibration, so that it takes energy and never gives it. A contact that is
    `sought` is known only from nearby.
    """
    load = section.integrand.unknown()
    if give is None:
        give = section.given("give")
        time = ufl.min_value(section.given("contact_time"), section.integrand.clock("longest_contact"))
    # A long step may end with a large speed of opening, which must not excuse a deep gap.
    damping = ufl.min_value(time * opening / give, 2.0)
    if sought:
        damping = ufl.max_value(damping, (damping + _REACH) * _BEYOND - _REACH)
    clearance = gap / give + damping + ufl.ln(1 + load.held / typical)
    # Deep in, Newton's slope is about the secant to the load that belongs there, so a new contact is stiff
    # at once.
    depth = section.integrand.clock("secant") * ufl.min_value(ufl.max_value(-clearance, 0.0), 100.0)
    clearance += (load.value - load.held) / ((typical + load.held) * (1 + depth / 2 + depth**2 / 6))
    touching = load.value + 1e-6 * typical >= typical * clearance
    section.integrand.require(
        load,
        ufl.conditional(touching, typical * clearance, load.value),
        project=ufl.max_value(load.value, 0.0),
        weight=1 / (typical + ufl.algebra.Abs(load.value)),
    )
    return load.value
