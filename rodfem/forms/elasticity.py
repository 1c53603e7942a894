"""The passive response of a section: C ε, unless its laws make it otherwise."""

from collections.abc import Callable
from dataclasses import dataclass, field

import ufl

from rodfem.basis import gauss
from rodfem.forms.calculus import Dt, rate_through, roles_in
from rodfem.forms.integrand import Integrand, Role
from rodfem.forms.wrenches import Expr, Symbolic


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
    #: What `respond` found, for the flow rules.
    strain: Expr = None
    stress: Expr = None

    def _left(self, strain: Symbolic) -> Symbolic:
        return strain if self.grown is None else (strain - self.grown) / self.growth

    def rate(self, strain: Symbolic, strain_rate: Symbolic) -> Symbolic:
        """The rate that viscosity resists, of which growth is no part."""
        return strain_rate if self.grown is None else Dt(self._left(strain))

    def respond(
        self, integrand: Integrand, stiffness: Symbolic, strain: Symbolic, rate: Symbolic
    ) -> Symbolic:
        """The stress. Its energy is booked, with whatever else changes that energy."""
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
