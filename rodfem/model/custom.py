"""A user's own laws: short Python functions that return UFL."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import ufl

from rodfem.errors import InputError, unknown_name
from rodfem.model.actuators import ActiveStress, Sensing
from rodfem.model.component import (
    Component,
    Expr,
    Input,
    OnRod,
    State,
    call_by_name,
    checked,
    choice,
    place,
    user_inputs,
)
from rodfem.model.frozen import FrozenDict
from rodfem.model.loads import OutsideLoad
from rodfem.model.rod import Place
from rodfem.model.values import assign, number


@dataclass(frozen=True)
class InternalState:
    """A number at each section that starts at `initial` and changes at `rate(section, ...)`."""

    rate: Callable[..., Expr]
    initial: float = 0.0

    def __post_init__(self) -> None:
        if not callable(self.rate):
            raise InputError(f"rate must be a function of the section, not {self.rate!r}")
        assign(self, initial=number(self.initial, "initial"))


@dataclass(frozen=True, eq=False)
class _Written(Component):
    """`law(section, ...)` gets, by name, those of `parameters` and `states` that it asks for."""

    law: Callable[..., Expr]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    states: Mapping[str, InternalState] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.law):
            raise InputError(f"law must be a function of the section, not {self.law!r}")
        assign(self, parameters=FrozenDict(user_inputs(self.parameters)))
        if not isinstance(self.states, Mapping) or not all(
            isinstance(state, InternalState) for state in self.states.values()
        ):
            raise InputError("states must be a dict such as {'activation': InternalState(rate)}")
        assign(self, states=FrozenDict(self.states))
        reserved = {"source", "level", "max_moment", "max_force"}
        for name in [*self.parameters, *self.states]:
            if name in reserved or (name in self.parameters and name in self.states):
                raise InputError(f"the name {name!r} is taken; give this parameter or state another")

    def derived_inputs(self) -> dict[str, Input]:
        return dict(self.parameters)

    def options(self) -> Hashable:
        return self.law, tuple(self.states.items()), super().options()

    def with_values(self, **values: Any) -> Self:
        fields = [field.name for field in dataclasses.fields(self)]
        own = {name: values.pop(name) for name in list(values) if name in self.parameters}
        for name in set(values) - set(fields):
            raise unknown_name("parameter", name, [*self.parameters, *fields])
        return super().with_values(**{"parameters": {**self.parameters, **own}, **values})

    def _evaluate(self, section: State, inputs: Mapping[str, Expr], shape: tuple[int, ...]) -> Expr:
        unknowns = {name: section.term.unknown(state.initial) for name, state in self.states.items()}
        available = {**inputs, **{name: unknown.value for name, unknown in unknowns.items()}}
        for name, state in self.states.items():
            rate = checked(call_by_name(state.rate, section, available), (), state.rate)
            section.term.require(unknowns[name], unknowns[name].rate - rate)
        return checked(call_by_name(self.law, section, available), shape, self.law)


@dataclass(frozen=True, eq=False)
class Actuator(_Written, Sensing, ActiveStress):
    """The u of σ = C ε + u, as `law(section, ...)`: a wrench in section axes.

    With a `shift`, `kernel` or `delay`, the law also gets `source`: the section that it senses.
    """

    def stress(self, section: State, **inputs: Expr) -> Expr:
        return self._evaluate(section, inputs, (6,))


@dataclass(frozen=True, eq=False)
class Load(_Written, OutsideLoad):
    """A wrench `law(section, ...)` in world axes: per reference length, or whole `at` a place.

    `account` is where its work goes in the energy ledger.
    """

    _: KW_ONLY
    at: Place | None = None
    account: str = "external"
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

    def wrenches(self, section: State, **inputs: Expr) -> dict[str, Expr]:
        return {self.account: self._evaluate(section, inputs, (6,))}


@dataclass(frozen=True, eq=False)
class StoredEnergy(OnRod):
    """A passive law that replaces ½ ε·C ε by `energy(strain, ...)`, per reference length.

    The function may ask by name for its `parameters`, for `s` and for the matrix `stiffness`.
    """

    energy: Callable[..., Expr]
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.energy):
            raise InputError(f"energy must be a function of the strain, not {self.energy!r}")
        assign(self, parameters=FrozenDict(user_inputs(self.parameters)))
        for name, value in self.parameters.items():
            if any(part.uses_time for part in (value if isinstance(value, tuple) else (value,))):
                raise InputError(f"a stored energy cannot change in time, as {name} does; use Stiffening")

    def derived_inputs(self) -> dict[str, Input]:
        return dict(self.parameters)

    def options(self) -> Hashable:
        return self.energy

    def density_and_stress(self, section: State, strain: Expr, **inputs: Expr) -> tuple[Expr, Expr]:
        variable = ufl.variable(strain)
        available = {"s": section.s, "stiffness": section.stiffness, **inputs}
        density = checked(call_by_name(self.energy, variable, available), (), self.energy)
        return density, ufl.diff(density, variable)
