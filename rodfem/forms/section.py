"""The state of one cross-section as UFL: what every law, load and constraint is written in."""

from functools import cached_property

import ufl

from rodfem import lie
from rodfem.forms.term import Expr, Measure, Term
from rodfem.model.component import halves, turned


def rotation_matrix(q: Expr) -> Expr:
    """The rotation of a quaternion of any norm."""
    w, x, y, z = (q[i] for i in range(4))
    two = 2.0 / lie.dot(q, q)
    return ufl.as_matrix(
        [
            [1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)],
            [two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)],
            [two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)],
        ]
    )


class SectionState:
    """A cross-section of a rod. Strains are in its own axes; pose and velocity in world axes.

    `side` tells apart the two sections of a term that couples two places.
    """

    def __init__(self, term: Term, side: int = 0) -> None:
        self.term, self.side = term, side
        self.displacement, self._slope = term.slot(), term.slot()
        self.applied_force = ufl.zero(3)

    def given(self, name: str, *shape: int) -> Expr:
        return self.term.field(self.side, name, shape, symmetric=name in ("stiffness", "rotary"))

    @property
    def s(self) -> Expr:
        """Reference arc length."""
        return self.given("s")

    @property
    def t(self) -> Expr:
        return self.term.field("clock", "time")

    @property
    def length(self) -> Expr:
        """Reference length of the rod."""
        return self.given("length")

    @property
    def radius(self) -> Expr:
        return self.given("radius")

    @property
    def mass(self) -> Expr:
        """Mass per reference length."""
        return self.given("mass")

    @cached_property
    def stiffness(self) -> Expr:
        """The 6×6 matrix C of the passive law."""
        return self.given("stiffness", 6, 6)

    @cached_property
    def reference_frame(self) -> Expr:
        return self.given("frame", 3, 3)

    @cached_property
    def deformation(self) -> Measure:
        """ξ = g⁻¹∂ₛg about the section's centre. In world axes, so a planar model keeps only three."""
        per_length = 1.0 / self.given("cell_length")
        twist = lie.scale(per_length, lie.body_twist(self.displacement, self._slope))
        return self.term.measure(twist[:3] + lie.add(twist[3:], lie.cross(twist[:3], self.given("arm", 3))))

    @cached_property
    def turn(self) -> Measure:
        """The quaternion that takes the stress-free frame to the current one."""
        return self.term.measure(self.displacement[:4])

    @cached_property
    def shift(self) -> Measure:
        return self.term.measure(lie.move(self.displacement, self.given("arm", 3)))

    @property
    def uses_strain(self) -> bool:
        return "deformation" in vars(self)

    @cached_property
    def strain(self) -> Expr:
        """(twist, two curvatures, stretch, two shears), each less its stress-free value."""
        return turned(self.reference_frame.T, self.deformation.value)

    @cached_property
    def strain_rate(self) -> Expr:
        return turned(self.reference_frame.T, self.deformation.rate)

    @property
    def curvature(self) -> Expr:
        """The first three strains."""
        return halves(self.strain)[0]

    @property
    def curvature_rate(self) -> Expr:
        return halves(self.strain_rate)[0]

    @property
    def stretch(self) -> Expr:
        """Current over reference length of the centre line."""
        slope = halves(self.strain)[1] + ufl.as_vector([1.0, 0.0, 0.0])
        return ufl.sqrt(ufl.dot(slope, slope))

    @cached_property
    def position(self) -> Expr:
        return self.term.origin + self.shift.value

    @cached_property
    def rotation(self) -> Expr:
        """The rotation whose columns are d1, d2 and d3."""
        return rotation_matrix(self.turn.value) * self.reference_frame

    @property
    def d1(self) -> Expr:
        return self.rotation[:, 0]

    @property
    def d2(self) -> Expr:
        return self.rotation[:, 1]

    @property
    def d3(self) -> Expr:
        return self.rotation[:, 2]

    @property
    def velocity(self) -> Expr:
        return self.shift.rate

    @property
    def acceleration(self) -> Expr:
        return self.shift.acceleration

    @cached_property
    def angular_velocity(self) -> Expr:
        return self._angular(self.turn.rate)

    @cached_property
    def angular_acceleration(self) -> Expr:
        return self._angular(self.turn.acceleration)

    def _angular(self, change: Expr) -> Expr:
        q = self.turn.value
        return 2.0 / lie.dot(q, q) * ufl.as_vector(lie.product(change, lie.conjugate(q))[1:])

    def penalties(self, factor: float) -> tuple[Expr, Expr]:
        """A rotational and a translational stiffness that dwarf the rod's own here, by `factor`."""
        own, per_step = self.given("impedance", 4), self.term.field("clock", "per_step")
        factor = factor * self.term.field("clock", "firmness")
        return factor * (own[0] + own[2] * per_step**2), factor * (own[1] + own[3] * per_step**2)

    def add_stress(self, stress: Expr, account: str | None) -> None:
        """The virtual work σ·δε of a stress in section axes."""
        self.term.work(self.deformation, turned(self.reference_frame, stress), account)

    def add_load(self, load: Expr, account: str | None) -> None:
        """The virtual work of an outside wrench about the section's centre, in world axes."""
        moment, force = halves(load)
        q = self.turn.value
        self.term.work(self.turn, lie.scale(-2.0 / lie.dot(q, q), lie.product(lie.pure(moment), q)), account)
        self.term.work(self.shift, -force, account)
