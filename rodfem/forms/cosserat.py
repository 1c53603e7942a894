"""The Cosserat rod, in the symbols of the paper that docs/theory.md cites.

A section's pose is g g₀, where g₀ = (R₀, p₀) is its stress-free pose and g(s, t) the unknown.

    ξ = g⁻¹∂ₛg      ε = Ad(g₀⁻¹) ξ      σ = C (ε + τ ∂ₜε) + u
    W = g⁻¹∂ₜg      μ = M W             ∫ (∂ₜμ − ad*_W μ − f)·Z + σ·(∂ₛZ + ad_ξ Z) ds = 0 for every twist Z

Z varies g by δg = g Z, and so varies ξ by δξ = ∂ₛZ + ad_ξ Z. Each part of the sum is therefore
written as (conjugate)·δ(quantity), and the variation is derived from the quantity.
"""

from functools import cached_property, partial

import ufl

from rodfem import lie
from rodfem.forms.elasticity import Elasticity, by_compliance, moments_only
from rodfem.forms.integrand import Integrand, Quantity
from rodfem.forms.wrenches import Ad, Expr, Symbolic, halves, rotation_matrix, wrench


class Kinematics:
    """One section. `side` tells apart the two sections of a term that couples two places."""

    def __init__(self, integrand: Integrand, side: int = 0) -> None:
        self.integrand, self.side, self.elasticity = integrand, side, Elasticity()
        #: g and its slope in the cell's own coordinate, as dual quaternions.
        self._g, self._g_slope = ([integrand.symbol("slot", side, n, i) for i in range(8)] for n in (0, 1))

    def given(self, name: str, *shape: int) -> Symbolic:
        return self.integrand.data(self.side, name, shape, symmetric=name in ("stiffness", "rotary"))

    @cached_property
    def _R0(self) -> Symbolic:
        return self.given("frame", 3, 3)

    @cached_property
    def _p0(self) -> Symbolic:
        return self.given("arm", 3)

    @cached_property
    def turn(self) -> Quantity:
        """The quaternion of g."""
        return self.integrand.quantity(self._g[:4], [0] * 4)

    @cached_property
    def shift(self) -> Quantity:
        """g p₀: the section's centre, from the integrand's origin."""
        shift = self.integrand.quantity(lie.move(self._g, self._p0), [1] * 3)
        self.integrand.centers.update(() if self.side else range(shift.first, shift.first + 3))
        return shift

    @cached_property
    def rotation(self) -> Symbolic:
        """The rotation of g g₀, whose columns are d1, d2 and d3."""
        return rotation_matrix(self.turn.value) * self._R0

    @cached_property
    def _ξ(self) -> Quantity:
        """About the section's centre. The rest of Ad(g₀⁻¹) comes after, so a planar model keeps three."""
        ξ = lie.scale(1.0 / self.given("cell_length"), lie.body_twist(self._g, self._g_slope))
        quantity = self.integrand.quantity(lie.at_point(ξ, self._p0), [-1, -1, -1, 0, 0, 0])
        self.integrand.strains.update(range(quantity.first, quantity.first + 6))
        return quantity

    @cached_property
    def strain(self) -> Symbolic:
        """ε: (twist, two curvatures, stretch, two shears), each less its stress-free value."""
        return Ad(self._R0.T, self._ξ.value)

    @cached_property
    def strain_rate(self) -> Symbolic:
        return Ad(self._R0.T, self._ξ.rate)

    @cached_property
    def stiffness(self) -> Symbolic:
        """C, the 6×6 matrix of the passive law."""
        return self.given("stiffness", 6, 6)

    def _spin(self, change: Expr) -> Symbolic:
        q = self.turn.value
        return 2.0 / lie.dot(q, q) * ufl.as_vector(lie.product(change, lie.conjugate(q))[1:])

    @cached_property
    def angular_velocity(self) -> Symbolic:
        return self._spin(self.turn.rate)

    @cached_property
    def angular_acceleration(self) -> Symbolic:
        return self._spin(self.turn.acceleration)

    def momentum(self, W: Expr) -> Symbolic:
        """μ = M W, in section axes."""
        (ω, v), m, c = halves(W), self.given("mass"), self.given("first_moment", 3)
        return wrench(self.given("rotary", 3, 3) * ω + ufl.cross(c, v), m * v + ufl.cross(ω, c))

    def inertia(self, spin: Expr, spin_rate: Expr, acceleration: Expr) -> Symbolic:
        """∂ₜμ − ad*_W μ. Its arguments and its value are in world axes.

        It is taken in the inertial frame that keeps pace with the section's centre, where W has no
        linear part, so that a fast rod loses no digits.
        """
        R = self.rotation
        W, Ẇ = Ad(R.T, wrench(spin)), Ad(R.T, wrench(spin_rate, acceleration))
        return Ad(R, self.momentum(Ẇ) - ufl.as_vector(lie.ad_star(W, self.momentum(W))))

    def add_stress(self, σ: Expr, account: str | None) -> None:
        """σ·(∂ₛZ + ad_ξ Z) = σ·δε, for a stress in section axes. An actuator adds its u here."""
        self.integrand.work(self._ξ, Ad(self._R0, σ), account)

    def add_load(self, f: Expr, account: str | None) -> None:
        """−f·Z, for a wrench about the section's centre in world axes. Z turns q by δq = ½ Z q."""
        (moment, force), q = halves(f), self.turn.value
        self.integrand.work(
            self.turn, lie.scale(-2.0 / lie.dot(q, q), lie.product(lie.pure(moment), q)), account
        )
        self.integrand.work(self.shift, -force, account)

    def report_stress(self) -> None:
        # Newton's own iterate of σ keeps its digits where C ε would lose them to a huge stiffness.
        self.integrand.output("stress", Ad(self._R0.T, self._ξ.conjugate))


def passive_stress(section: Kinematics, viscous: bool, slender: bool) -> None:
    """σ·δε with σ = C ε + τ C ∂ₜε, or with the laws that take the place of C ε.

    The force in a `slender` rod is an unknown of its own.
    """
    ε, C, law, integrand = section.strain, section.stiffness, section.elasticity, section.integrand
    τ, rate = (
        (section.given("retardation"), law.rate(ε, section.strain_rate)) if viscous else (0.0, ufl.zero(6))
    )
    force = partial(by_compliance, integrand, τ, halves(rate)[1], law.free) if slender else None
    σ = law.respond(integrand, C, ε, section.strain_rate, force)
    section.add_stress(σ, None)
    if viscous and slender and law.law is None:
        whole = ufl.as_vector([n.value for n in integrand.forces])
        section.add_stress(τ * moments_only(C) * rate + wrench(force=whole - halves(σ)[1]), "viscous")
    elif viscous:
        section.add_stress(τ * C * rate, "viscous")
    section.integrand.output("strain", ε)
    section.report_stress()


def inertia(section: Kinematics, felt: bool = True) -> None:
    """(∂ₜμ − ad*_W μ)·Z, and the energy and momenta of the motion."""
    integrand, ω, R, m = section.integrand, section.angular_velocity, section.rotation, section.given("mass")
    if integrand.conserving:
        _impulse(section)
    elif felt:
        section.add_load(-section.inertia(ω, section.angular_acceleration, section.shift.acceleration), None)
    W, p = Ad(R.T, wrench(ω, section.shift.rate)), integrand.origin + section.shift.value
    μ = section.momentum(W) if felt else ufl.zero(6)
    angular, linear = halves(_spatial(R, p, μ))
    integrand.total("kinetic", 0.5 * ufl.dot(μ, W))
    integrand.total("momentum", linear)
    integrand.total("angular_momentum", angular)
    integrand.total("first_moment", m * p + R * section.given("first_moment", 3))
    integrand.total("mass", m)


def _spatial(R: Symbolic, p: Symbolic, μ: Symbolic) -> Symbolic:
    """Ad*(pose⁻¹) μ: a section's wrench in world axes, about the origin."""
    moment, force = halves(Ad(R, μ))
    return wrench(moment + ufl.cross(p, force), force)


def _impulse(section: Kinematics) -> None:
    """Inertia for the conserving scheme: the change of spatial momentum, tested with the step's twist."""
    integrand, R0, p0 = section.integrand, section._R0, section._p0
    Q, step = integrand.quantity(section._g, [0] * 4 + [1] * 4), integrand.clock("step")
    start, end = (list(Q.value + side * step * Q.rate) for side in (-0.5, 0.5))
    before = lie.body_twist(start, list(Q.rate - 0.5 * step * Q.acceleration))
    after = lie.subtract(lie.scale(2.0, lie.body_twist(list(Q.value), list(Q.rate))), before)
    first, last = (
        _spatial(
            rotation_matrix(g[:4]) * R0,
            ufl.as_vector(lie.move(g, p0)),
            section.momentum(Ad(R0.T, lie.at_point(W, p0))),
        )
        for g, W in ((start, before), (end, after))
    )
    # The spatial twist of δQ is 2 δQ Q⁻¹, which is minus the body twist of the conjugates.
    δQ = ufl.variable(Q.conjugate)
    Z = -ufl.as_vector(lie.body_twist(lie.dual_conjugate(list(Q.value)), lie.dual_conjugate(list(δQ))))
    integrand.work(Q, ufl.diff(ufl.dot(last - first, Z) / step, δQ))
