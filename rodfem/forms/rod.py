"""The weak form of a rod: ∫ σ·δε + (rate of momentum − load)·δg ds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import ufl

from rodfem import lie
from rodfem.forms.section import SectionState, rotation_matrix
from rodfem.forms.term import Expr, Term
from rodfem.model.actuators import ActiveStress
from rodfem.model.component import Component, halves, turned, wrench
from rodfem.model.custom import StoredEnergy
from rodfem.model.loads import OutsideLoad, inertial_wrench
from rodfem.model.muscles import Tendon


@dataclass(frozen=True)
class Member:
    """A component in a term, with symbols for its inputs and for its share of the load factor."""

    term: Term
    position: int
    component: Component

    @property
    def inputs(self) -> dict[str, Expr]:
        shapes = {
            name: (len(v),) if isinstance(v, tuple) else () for name, v in self.component.inputs.items()
        }
        return {
            name: self.term.field(("member", self.position), name, shape) for name, shape in shapes.items()
        }

    @property
    def level(self) -> Expr:
        return self.term.field(("member", self.position), "level")


def members(term: Term, components: Sequence[Component]) -> list[Member]:
    return [Member(term, position, component) for position, component in enumerate(components)]


def _passive(section: SectionState, law: Member | None) -> tuple[Expr, Expr]:
    """Stored energy per length, and its stress."""
    if law is None:
        stress = section.stiffness * section.strain
        return 0.5 * ufl.dot(section.strain, stress), stress
    assert isinstance(law.component, StoredEnergy)
    density, stress = law.component.density_and_stress(section, section.strain, **law.inputs)
    if section.term.conserving:
        # The mean stress along the step's path does work equal to the change of energy.
        half_change = 0.5 * section.term.field("clock", "step") * section.strain_rate
        stress = sum(
            weight
            / 2
            * law.component.density_and_stress(section, section.strain + x * half_change, **law.inputs)[1]
            for x, weight in zip(*(values.tolist() for values in np.polynomial.legendre.leggauss(5)))
        )
    return density, stress


def _add_loads(section: SectionState, loads: Sequence[Member]) -> None:
    for member in loads:
        load = member.component
        assert isinstance(load, OutsideLoad)
        for account, value in load.wrenches(section, **member.inputs).items():
            applied = member.level * value if load.ramped else value
            section.applied_force += halves(applied)[1]
            section.add_load(applied, account)


def stress_term(term: Term, components: Sequence[Component], viscous: bool) -> None:
    """σ = C ε + u with viscosity, and the loads that depend on strain; for Gauss points."""
    section, acting = SectionState(term), members(term, components)
    energy, stress = _passive(
        section, next((m for m in acting if isinstance(m.component, StoredEnergy)), None)
    )
    section.add_stress(stress, None)
    if viscous:
        section.add_stress(section.given("retardation") * section.stiffness * section.strain_rate, "viscous")
    for member in acting:
        if isinstance(member.component, ActiveStress):
            section.add_stress(
                member.level * member.component.saturated(section, **member.inputs), "actuation"
            )
    _add_loads(section, [member for member in acting if isinstance(member.component, OutsideLoad)])
    term.total("elastic", energy)
    term.output("strain", section.strain)
    _report_stress(section)


def _report_stress(section: SectionState) -> None:
    # Newton's own iterate keeps its digits where C ε would lose them to a huge stiffness.
    section.term.output("stress", turned(section.reference_frame.T, section.deformation.conjugate))


def uses_strain(load: OutsideLoad) -> bool:
    term = Term()
    section = SectionState(term)
    load.wrenches(section, **Member(term, 0, load).inputs)
    return section.uses_strain


def _momenta(section: SectionState, frame: Expr, twist: Expr) -> tuple[Expr, Expr]:
    """Angular momentum about the section's centre, and momentum, in world axes."""
    spin, velocity = halves(twist)
    offset = frame * section.given("first_moment", 3)
    angular = frame * (section.given("rotary", 3, 3) * (frame.T * spin)) + ufl.cross(offset, velocity)
    return angular, section.mass * velocity + ufl.cross(spin, offset)


def _add_impulse(section: SectionState) -> None:
    """Inertia for the conserving scheme: the change of spatial momentum, tested with the step's twist."""
    term, step = section.term, section.term.field("clock", "step")
    Q, arm = term.measure(section.displacement), section.given("arm", 3)
    start, end = (list(Q.value + side * step * Q.rate) for side in (-0.5, 0.5))
    start_rate = list(Q.rate - 0.5 * step * Q.acceleration)
    before, chord = lie.body_twist(start, start_rate), lie.body_twist(list(Q.value), list(Q.rate))
    spatial = []
    for pose, body in ((start, before), (end, lie.subtract(lie.scale(2.0, chord), before))):
        R = rotation_matrix(pose[:4])
        twist = turned(R, body[:3] + lie.add(body[3:], lie.cross(body[:3], arm)))
        angular, linear = _momenta(section, R * section.reference_frame, twist)
        spatial.append(wrench(angular + ufl.cross(ufl.as_vector(lie.move(pose, arm)), linear), linear))
    # The spatial twist of δQ is 2 δQ Q⁻¹, which is minus the body twist of the conjugates.
    variation = ufl.variable(Q.conjugate)
    twist = lie.body_twist(lie.dual_conjugate(list(Q.value)), lie.dual_conjugate(list(variation)))
    term.work(Q, ufl.diff(-ufl.dot(spatial[1] - spatial[0], ufl.as_vector(twist)) / step, variation))


def node_term(term: Term, components: Sequence[Component], massive: bool) -> None:
    """Inertia and loads, for nodes: each is then a rigid body."""
    section = SectionState(term)
    _add_loads(section, members(term, components))
    if not massive:
        return
    spin = section.angular_velocity
    if term.conserving:
        _add_impulse(section)
    else:
        section.add_load(
            -inertial_wrench(section, spin, section.angular_acceleration, section.acceleration), None
        )
    angular, linear = _momenta(section, section.rotation, wrench(spin, section.velocity))
    term.total("kinetic", 0.5 * (ufl.dot(angular, spin) + ufl.dot(linear, section.velocity)))
    term.total("momentum", linear)
    term.total("angular_momentum", angular + ufl.cross(section.position, linear))
    term.total(
        "first_moment", section.mass * section.position + section.rotation * section.given("first_moment", 3)
    )
    term.total("mass", section.mass)


class _Remembered:
    """A section as it was a delay ago: its strains are data."""

    def __init__(self, term: Term) -> None:
        self._term = term
        self.s = term.field(1, "s")

    @cached_property
    def strain(self) -> Expr:
        return self._term.field(1, "delayed_strain", (6,))

    @property
    def curvature(self) -> Expr:
        return halves(self.strain)[0]


def remote_term(term: Term, components: Sequence[Component], delayed: bool) -> None:
    """An actuator that senses another section."""
    section, (member,) = SectionState(term), members(term, components)
    assert isinstance(member.component, ActiveStress)
    source = _Remembered(term) if delayed else SectionState(term, side=1)
    section.add_stress(
        member.level * member.component.saturated(section, source=source, **member.inputs), "actuation"
    )
    _report_stress(section)


def reeled_term(term: Term, components: Sequence[Component]) -> None:
    """A tendon of given length. An extra node's x is its tension if positive, or else its slack."""
    section, reel, (member,) = SectionState(term), SectionState(term, side=1), members(term, components)
    tendon, inputs = member.component, member.inputs
    assert isinstance(tendon, Tendon)
    x, scale, span = (
        reel.position[0] - reel.given("home", 3)[0],
        reel.given("reel_stiffness"),
        reel.given("span"),
    )
    taut = ufl.conditional(x >= 0, x, 0.0)
    section.add_stress(tendon.saturated(section, tension=scale * taut, **inputs), "actuation")
    slopes = [tendon.route(section, strain, **inputs) for strain in (section.strain, ufl.zero(6))]
    now, at_rest = (ufl.sqrt(ufl.dot(slope, slope)) for slope in slopes)
    excess = now - at_rest * (1 + inputs["compliance"] * scale * taut)
    excess += (member.level * inputs["pull"] - (x - taut)) / span
    term.work(reel.shift, [scale * inputs["inside"] * excess, 0.0, 0.0])
    _report_stress(section)
