"""A cross-section as UFL: what every law, load and constraint is written in."""

import math
from collections.abc import Sequence
from functools import cached_property

import ufl

from rodfem.errors import unknown_name
from rodfem.forms.cosserat import Kinematics
from rodfem.forms.integrand import Integrand, Quantity
from rodfem.forms.wrenches import Expr, Symbolic, halves, wrench


class Section(Kinematics):
    """What a law sees. Strains are in the section's own axes; pose and velocity in world axes."""

    def __init__(self, integrand: Integrand, side: int = 0) -> None:
        super().__init__(integrand, side)
        #: The sum of the outside forces so far.
        self.applied_force = ufl.zero(3)
        self._nodal: dict[str, Quantity] = {}

    @cached_property
    def other(self) -> "Section":
        """The second section of a term that couples two."""
        return Section(self.integrand, 1)

    @property
    def s(self) -> Symbolic:
        """Reference arc length."""
        return self.given("s")

    @property
    def t(self) -> Symbolic:
        return self.integrand.clock("time")

    @property
    def length(self) -> Symbolic:
        """Reference length of the rod."""
        return self.given("length")

    @property
    def radius(self) -> Symbolic:
        return self.given("radius")

    @property
    def mass(self) -> Symbolic:
        """Mass per reference length."""
        return self.given("mass")

    @property
    def stress(self) -> Symbolic:
        """The whole (moment, force) in section axes. Only a Functional can read it."""
        return self.given("stress", 6)

    @property
    def curvature(self) -> Symbolic:
        """The first three strains."""
        return halves(self.strain)[0]

    @property
    def curvature_rate(self) -> Symbolic:
        return halves(self.strain_rate)[0]

    @property
    def stretch(self) -> Symbolic:
        """Current over reference length of the centre line."""
        slope = halves(self.strain)[1] + ufl.as_vector([1.0, 0.0, 0.0])
        return ufl.sqrt(ufl.dot(slope, slope))

    @cached_property
    def position(self) -> Symbolic:
        return self.integrand.origin + self.shift.value

    @property
    def d1(self) -> Symbolic:
        return self.rotation[:, 0]

    @property
    def d2(self) -> Symbolic:
        return self.rotation[:, 1]

    @property
    def d3(self) -> Symbolic:
        return self.rotation[:, 2]

    @property
    def velocity(self) -> Symbolic:
        return self.shift.rate

    @property
    def acceleration(self) -> Symbolic:
        return self.shift.acceleration

    def nodal(self, name: str) -> Quantity:
        """The components of a field."""
        if name not in self._nodal:
            entries = [(name, i) for i in range(math.prod(self.integrand.fields[name]))]
            slots = [self.integrand.symbol("slot", self.side, 0, entry) for entry in entries]
            self._nodal[name] = self.integrand.quantity(slots, [(*entry, 0) for entry in entries])
        return self._nodal[name]

    def field(self, name: str) -> Symbolic:
        """A field's value here. A law also gets it by having an argument of that name."""
        fields, stored = self.integrand.fields, self.integrand.stored
        if name in stored:
            return self.given(f"field {name}", *stored[name])
        if name not in fields:
            raise unknown_name("field", name, [*fields, *stored])
        return self.nodal(name).value if fields[name] else self.nodal(name).value[0]

    def resisting(self, strain: Symbolic, gains: Sequence[Expr]) -> Symbolic:
        """C (gains ∘ strain). Where the force is an unknown, that is its share of the force itself."""
        stress, forces = (
            self.stiffness * ufl.as_vector([gains[i] * strain[i] for i in range(6)]),
            self.integrand.forces,
        )
        return (
            wrench(halves(stress)[0], [gains[3 + i] * n.value for i, n in enumerate(forces)])
            if forces
            else stress
        )

    def penalties(self, factor: float) -> tuple[Symbolic, Symbolic]:
        """A rotational and a translational stiffness that dwarf the rod's own here, by `factor`."""
        own, per_step = self.given("impedance", 4), self.integrand.clock("per_step")
        firm = factor * self.integrand.clock("firmness")
        return firm * (own[0] + own[2] * per_step**2), firm * (own[1] + own[3] * per_step**2)


class PastSection:
    """A section as it was a delay ago: its strains are data."""

    def __init__(self, integrand: Integrand) -> None:
        self.s, self.strain = integrand.data(1, "s"), integrand.data(1, "delayed_strain", (6,))
        self.curvature = halves(self.strain)[0]
