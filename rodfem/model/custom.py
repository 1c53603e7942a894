"""A user's own laws: short Python functions that return UFL."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import ufl

from rodfem.errors import InputError
from rodfem.forms.calculus import Dt, roles_in
from rodfem.forms.integrand import Shape
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Term, stress_points
from rodfem.forms.wrenches import Expr, Symbolic
from rodfem.model.actuators import Sensing
from rodfem.model.component import Host, OnRod, choice, place
from rodfem.model.frozen import FrozenDict
from rodfem.model.laws import RESERVED, Law, Parametric, require_law
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Place
from rodfem.model.values import assign, number


@dataclass(frozen=True)
class InternalState:
    """A number at each section that starts at `initial` and changes at `rate(section, ...)`.

    It is the field whose weak form is (Dt(a) − rate) · test. That has no Ds, so it needs no nodes,
    and is solved at each point where its law is.
    """

    rate: Law
    initial: float = 0.0

    def __post_init__(self) -> None:
        require_law(self.rate, "rate")
        assign(self, initial=number(self.initial, "initial"))


@dataclass(frozen=True, eq=False)
class _Written(Parametric):
    """`law(section, ...)` gets, by name, those of `parameters` and `states` that it asks for."""

    law: Law
    parameters: Mapping[str, Any] = field(default_factory=dict)
    states: Mapping[str, InternalState] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_law(self.law, "law")
        if not isinstance(self.states, Mapping) or not all(
            isinstance(state, InternalState) for state in self.states.values()
        ):
            raise InputError("states must be a dict such as {'activation': InternalState(rate)}")
        assign(self, states=FrozenDict(dict(self.states)))
        for name in [*self.parameters, *self.states]:
            if name in RESERVED or (name in self.parameters and name in self.states):
                raise InputError(f"the name {name!r} is taken; give this parameter or state another")

    @property
    def state_shapes(self) -> Mapping[str, Shape]:
        return dict.fromkeys(self.states, ())

    def options(self) -> Hashable:
        return self.law, tuple(self.states.items()), super().options()

    def _evaluate(self, section: Section, inputs: Mapping[str, Expr]) -> Symbolic:
        integrand = section.integrand
        unknowns = {name: integrand.state(name, 1, state.initial)[0] for name, state in self.states.items()}
        named = {**inputs, **{name: unknown.value for name, unknown in unknowns.items()}}
        for state, unknown in zip(self.states.values(), unknowns.values()):
            rate = self._call(state.rate, section, named, ())
            if not any(role[0] == "unknown" for role in roles_in(rate)):
                # Only its law can stop such a state, so it waits while that is switched off.
                rate = ufl.conditional(
                    ufl.eq(integrand.data(("member", integrand.member), "level"), 0), 0.0, rate
                )
            integrand.require(unknown, Dt(unknown.value) - rate)
        return self._call(self.law, section, named, (6,))


@dataclass(frozen=True, eq=False)
class Actuator(_Written, Sensing):
    """The u of σ = C ε + u, as `law(section, ...)`: a wrench in section axes.

    With a `shift`, `kernel` or `delay`, the law also gets `source`: the section that it senses.
    """

    def stress(self, section: Section, **inputs: Expr) -> Expr:
        return self._evaluate(section, inputs)


@dataclass(frozen=True, eq=False)
class Load(_Written, OutsideLoad):
    """A wrench `law(section, ...)` in world axes: per reference length, or whole `at` a place.

    `account` is where its work goes in the energy ledger.
    """

    _: KW_ONLY
    at: Place | None = None
    account: str = "external"
    resists: ClassVar[bool] = True
    _ACCOUNTS: ClassVar = ("external", "actuation", "drag", "friction", "contact")

    def __post_init__(self) -> None:
        super().__post_init__()
        choice(self.account, "account", self._ACCOUNTS)
        if self.at is not None:
            place(self.at, "at")

    def options(self) -> Hashable:
        return super().options(), self.account

    def places(self) -> tuple[Place, ...]:
        return (self.at,) if self.at else ()

    def wrenches(self, section: Section, **inputs: Expr) -> dict[str, Expr]:
        return {self.account: self._evaluate(section, inputs)}


@dataclass(frozen=True, eq=False)
class StoredEnergy(Parametric, OnRod):
    """A passive law that replaces ½ ε·C ε by `energy(strain, ...)`, per reference length.

    The function may ask by name for its `parameters`, for fields, for `s` and for the matrix `stiffness`.
    """

    energy: Law
    parameters: Mapping[str, Any] = field(default_factory=dict)
    group: ClassVar[str] = "laws"
    replaces_energy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_law(self.energy, "energy", "the strain")
        self._refuse_time("a stored energy", "use Stiffening")

    def options(self) -> Hashable:
        return self.energy, super().options()

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        return [
            Term(stress_points(rod.name), StoredEnergy._replace, number, order=-2)
            for rod in self.rods_in(model)
        ]

    def _replace(self, section: Section, member: Member) -> None:
        section.elasticity.law = lambda strain: self.density_and_stress(section, strain, **member.inputs)

    def density_and_stress(self, section: Section, strain: Expr, **inputs: Expr) -> tuple[Expr, Expr]:
        variable, named = ufl.variable(strain), {"s": section.s, "stiffness": section.stiffness, **inputs}
        density = self._call(self.energy, section, named, (), variable)
        return density, ufl.diff(density, variable)
