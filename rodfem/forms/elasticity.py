"""The passive response of a section: C ε, unless its laws make it otherwise."""

from collections.abc import Callable
from dataclasses import dataclass, field

import ufl

from rodfem.basis import gauss
from rodfem.forms.calculus import Dt, rate_through, roles_in
from rodfem.forms.integrand import Integrand, Role
from rodfem.forms.wrenches import Expr, Symbolic, halves, wrench

#: From stretch and shear, and whether a law has the finite ones, to the force and its energy.
Force = Callable[[Symbolic, bool], tuple[Symbolic, Expr]]


@dataclass
class Elasticity:
    """Laws fill this in, and the rod's own term then reads it.

    The section has grown `growth` times longer, and is stress-free at the strain `grown`. What is
    left of the strain, per grown length, is the elastic strain and the `inelastic` ones. `hidden` is
    the energy that those store. `law` gives the energy and the stress of an elastic strain.
    """

    growth: Expr = 1.0
    grown: Expr = None
    inelastic: list[Symbolic] = field(default_factory=list)
    hidden: Expr = 0.0
    law: Callable[[Symbolic], tuple[Symbolic, Symbolic]] | None = None
    #: The share of the section's piece of rod that is outside a sheath, and so may stretch and shear.
    free: Expr = 1.0
    #: What `respond` found, for the flow rules.
    strain: Expr = None
    stress: Expr = None

    def grow(self, factor: Expr, curvature: Expr) -> None:
        """Become longer in the same shape, and then gain a curvature per grown length."""
        more = self.growth * wrench([factor * curvature[i] for i in range(3)], (factor - 1, 0, 0))
        self.grown, self.growth = more if self.grown is None else self.grown + more, factor * self.growth

    def _left(self, strain: Symbolic) -> Symbolic:
        return strain if self.grown is None else (strain - self.grown) / self.growth

    def rate(self, strain: Symbolic, strain_rate: Symbolic) -> Symbolic:
        """The rate that viscosity resists, of which growth is no part."""
        return strain_rate if self.grown is None else Dt(self._left(strain))

    def respond(
        self,
        integrand: Integrand,
        stiffness: Symbolic,
        strain: Symbolic,
        rate: Symbolic,
        force: Force | None = None,
    ) -> Symbolic:
        """The stress. Its energy is booked, with whatever else changes that energy."""
        if force is not None and self.law is None:
            stiffness = moments_only(stiffness)
        self.strain = elastic = self._left(strain) - sum(self.inelastic, ufl.zero(6))
        if self.law is None:
            self.stress = stiffness * elastic
            energy = 0.5 * ufl.dot(elastic, self.stress)
        else:
            energy, self.stress = self.law(elastic)
        if self.law is not None and integrand.conserving:
            # The mean stress along the step's path does work equal to the change of energy.
            change, rule = integrand.clock("step") * rate / self.growth, zip(*(v.tolist() for v in gauss(5)))
            self.stress = sum(weight * self.law(elastic + (x - 0.5) * change)[1] for x, weight in rule)
        if force is not None:
            found, stored = force(halves(elastic)[1], self.law is not None)
            self.stress, energy = self.stress + wrench(force=found), energy + stored
        energy = self.growth * (energy + self.hidden)
        integrand.total("elastic", energy)

        def of_field(role: Role) -> bool:
            return role[0] == "value" and isinstance(integrand.kinds[role[1]], tuple)

        if self.grown is not None or (self.law is not None and any(map(of_field, roles_in(energy)))):
            integrand.total(
                "actuation", rate_through(energy, lambda role: role[0] == "data" or of_field(role))
            )
        if self.inelastic:
            integrand.total("viscous", rate_through(energy, lambda role: role[0] == "unknown"))
        return self.stress


def moments_only(stiffness: Symbolic) -> Symbolic:
    return ufl.as_matrix([[stiffness[i, j] if max(i, j) < 3 else 0.0 for j in range(6)] for i in range(6)])


def _stiffening(force: list[Symbolic]) -> Expr:
    """The part of a force that stiffens a rod. A great compression is cancelled by a tendon's tension."""
    return ufl.max_value(force[0], -1e-4 * force[0]) + sum(map(ufl.classes.Abs, force[1:]))


def by_compliance(
    integrand: Integrand, lag: Expr, rate: Symbolic, free: Expr, strain: Symbolic, only_infinite: bool
) -> tuple[Symbolic, Expr]:
    """The force n of γ + τ ∂ₜγ = n / (EA, GA₂, GA₃) as an unknown, so that those may be of any size.

    Gives the elastic part of n, and its energy. The viscous part is left in `integrand.forces`.
    """
    compliance, scales = integrand.data(0, "compliance", (3,)), integrand.data(0, "resistances", (4,))
    per_step, integrand.forces = integrand.clock("per_step"), [integrand.unknown() for _ in range(3)]
    # Each penalty must dwarf all that its force works against, but not so far that bending loses its digits.
    bending, moving, room = scales[0], scales[1] * per_step + scales[2] * per_step**2, scales[3]
    held = bending + _stiffening([n.held for n in integrand.forces])
    about = bending + sum(ufl.classes.Abs(n.value) for n in integrand.forces)
    along, across = (
        room * held + 1e4 * moving,
        room * held + ufl.min_value(1e4 * moving, 1e4 * room * bending),
    )
    tautness = integrand.clock("tautness")
    weight = (100 - 99 * integrand.clock("flowing")) / (tautness * (about + moving))
    elastic, energy = [], 0.0
    for i, unknown in enumerate(integrand.forces):
        c, penalty = free * compliance[i], tautness * (across if i else along)
        firm = ufl.conditional(c > 0, 0.0, penalty) if only_infinite else penalty
        n = integrand.yielding(strain[i] + lag * rate[i], c, firm, unknown, weight)[0]
        elastic.append(n - lag * rate[i] * firm / (1 + firm * c))
        energy += 0.5 * c * elastic[i] ** 2
    return ufl.as_vector(elastic), energy
