"""Growth, creep and plasticity: passive laws that move the strain at which a section is stress-free."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import ufl

from rodfem.errors import InputError
from rodfem.forms.calculus import Dt
from rodfem.forms.integrand import Shape
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Term, stress_points
from rodfem.forms.wrenches import Symbolic
from rodfem.model.actuators import ZERO, Vector
from rodfem.model.component import Host, OnRod
from rodfem.model.values import POSITIVE, Value, assign, items, non_negative, positive, profile, profiles


@dataclass(frozen=True, eq=False)
class _Inelastic(OnRod):
    """`_offset` comes before the rod's stress is found, and `_flow` after."""

    group: ClassVar[str] = "laws"

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        for rod in self.rods_in(model):
            yield Term(stress_points(rod.name), type(self)._offset, number, order=-2)
            yield Term(stress_points(rod.name), type(self)._flow, number, order=3)

    def _offset(self, section: Section, member: Member) -> None:
        raise NotImplementedError

    def _flow(self, section: Section, member: Member) -> None:
        pass

    def _strain(self, section: Section) -> Symbolic:
        """Its one state, as the first few of six strains."""
        ((name, (size,)),) = self.state_shapes.items()
        return ufl.as_vector([a.value for a in section.integrand.state(name, size)] + [0.0] * (6 - size))


@dataclass(frozen=True, eq=False)
class Growth(_Inelastic):
    """The stress-free rod becomes `factor` times longer, in the same shape, and then gains `curvature`.

    The curvature is per grown length. Stiffness is kept per grown length, and mass per reference length.
    """

    factor: Value = 1.0
    curvature: Vector = ZERO

    def __post_init__(self) -> None:
        super().__post_init__()
        factor = profile(self.factor, "factor")
        if factor.constant is not None:
            positive(factor.constant, "factor")
        assign(self, factor=factor, curvature=profiles(self.curvature, "curvature"))

    def _offset(self, section: Section, member: Member) -> None:
        given, level = member.inputs, member.level
        section.elasticity.grow(1 + level * (given["factor"] - 1), level * given["curvature"])


@dataclass(frozen=True, eq=False)
class Creep(_Inelastic):
    """A spring and a dashpot in series with the rod: the standard linear solid.

    A held stress gives its elastic strain times 1 + ratio · (1 − exp(−t/time)).
    """

    time: Value
    ratio: Value = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, time=POSITIVE.profile(self.time, "time"), ratio=POSITIVE.profile(self.ratio, "ratio"))

    @property
    def state_shapes(self) -> Mapping[str, Shape]:
        return {"creep_strain": (6,)}

    def _offset(self, section: Section, member: Member) -> None:
        crept = self._strain(section)
        section.elasticity.inelastic.append(crept)
        section.elasticity.hidden += 0.5 * ufl.dot(crept, section.stiffness * crept) / member.inputs["ratio"]

    def _flow(self, section: Section, member: Member) -> None:
        for i, a in enumerate(section.integrand.state("creep_strain")):
            goal = member.inputs["ratio"] * section.elasticity.strain[i]
            section.integrand.require(a, member.inputs["time"] * Dt(a.value) + a.value - goal)


@dataclass(frozen=True, eq=False)
class Plasticity(_Inelastic):
    """Rate-independent flow where Σ (moment / yield_moment)² + (tension / yield_force)² reaches 1.

    `yield_moment` is one value, or three for twist and the two bends. With no `yield_force`, stretch
    stays elastic. The yield surface moves with the flow, so that the stiffness past yield is
    `hardening` times the elastic one.
    """

    yield_moment: Any
    _: KW_ONLY
    yield_force: Value | None = None
    hardening: Value = 0.0

    @property
    def remembers(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        three = (
            self.yield_moment
            if isinstance(self.yield_moment, Iterable) and not isinstance(self.yield_moment, str)
            else [self.yield_moment] * 3
        )
        assign(
            self,
            yield_moment=tuple(POSITIVE.profile(x, "yield_moment") for x in items(three, "yield_moment", 3)),
        )
        if self.yield_force is not None:
            assign(self, yield_force=POSITIVE.profile(self.yield_force, "yield_force"))
        if (hardening := non_negative(self.hardening, "hardening")) >= 1:
            raise InputError(
                f"hardening is a share of the elastic stiffness, so must be under 1, not {hardening:g}"
            )
        assign(self, hardening=profile(hardening, "hardening"))

    @property
    def state_shapes(self) -> Mapping[str, Shape]:
        return {"plastic_strain": (3 if self.yield_force is None else 4,)}

    def options(self) -> Hashable:
        return self.yield_force is None

    def _back_stress(self, section: Section, member: Member) -> Symbolic:
        share = member.inputs["hardening"]
        return share / (1 - share) * section.stiffness * self._strain(section)

    def _offset(self, section: Section, member: Member) -> None:
        section.elasticity.inelastic.append(self._strain(section))
        section.elasticity.hidden += 0.5 * ufl.dot(self._strain(section), self._back_stress(section, member))

    def _flow(self, section: Section, member: Member) -> None:
        """The stress is on the yield surface and the flow normal to it, or else the flow is zero."""
        integrand, C, unknowns = (
            section.integrand,
            section.stiffness,
            section.integrand.state("plastic_strain"),
        )
        limits = [*member.inputs["yield_moment"], member.inputs.get("yield_force")]
        stress, pushed, flows = section.elasticity.stress - self._back_stress(section, member), [], []
        for i, a in enumerate(unknowns):
            in_step = a.value - integrand.data("start", "", (len(integrand.equations),))[a.index]
            flow = ufl.conditional(
                integrand.clock("flowing") > 0, integrand.clock("step") * Dt(a.value), in_step
            )
            flows.append(C[2, 2] / limits[2] ** 2 * limits[i] * flow)
            pushed.append(stress[i] / limits[i] + flows[i])
        size = ufl.sqrt(ufl.max_value(sum(x**2 for x in pushed), 0.25))
        # A section that rests on the surface, to rounding, is elastic.
        excess = ufl.conditional(size > 1 + 1e-9, 1 - 1 / size, 0.0)
        for a, flow, push in zip(unknowns, flows, pushed):
            integrand.require(a, flow - excess * push)
