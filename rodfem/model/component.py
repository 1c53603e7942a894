"""What actuators, loads, supports and joints have in common, and the wrenches they deal in."""

import dataclasses
import inspect
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import ufl

from rodfem.errors import InputError, unknown_name
from rodfem.model.rod import Place, Rod
from rodfem.model.values import Profile, Value, assign, count, non_negative, profile, profiles

Expr: TypeAlias = Any  # a UFL expression, or a plain number
State: TypeAlias = Any  # a forms.section.SectionState
Input: TypeAlias = Profile | tuple[Profile, ...]


def _three(value: Expr, name: str) -> list[Expr]:
    try:
        entries = [value[i] for i in range(len(value))]
    except (TypeError, ValueError, NotImplementedError):
        entries = []
    if len(entries) != 3 or any(ufl.as_ufl(entry).ufl_shape for entry in entries):
        raise InputError(f"a wrench's {name} needs three components, such as (0, 0, value)")
    return entries


def wrench(moment: Expr = (0, 0, 0), force: Expr = (0, 0, 0)) -> Expr:
    """The UFL vector (moment, force) that a law returns."""
    return ufl.as_vector(_three(moment, "moment") + _three(force, "force"))


def halves(six: Expr) -> tuple[Expr, Expr]:
    """The angular and the linear part of a twist, strain or wrench."""
    return ufl.as_vector([six[i] for i in range(3)]), ufl.as_vector([six[i] for i in range(3, 6)])


def turned(rotation: Expr, six: Expr) -> Expr:
    """Both parts of a twist, strain or wrench in other axes."""
    return wrench(*(rotation * part for part in halves(six)))


def unsigned(value: Value, name: str, variables: str = "st") -> Profile:
    """A profile that is refused if it is a negative constant."""
    result = profile(value, name, variables)
    if result.constant is not None:
        non_negative(result.constant, name)
    return result


def time_slope(value: Profile) -> Profile:
    """The rate of a profile, from the past alone so that it is right up to a kink."""
    if not value.uses_time:
        return profile(0.0, value.name)

    def slope(t: Any, L: Any) -> Any:
        back = np.maximum(1e-7 * np.abs(t), 1e-100)
        return (value(0.0, t, L) - value(0.0, t - back, L)) / back

    return profile(slope, value.name, "t")


def choice(value: Any, name: str, known: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)


def place(value: Any, name: str) -> None:
    if not isinstance(value, Place):
        raise InputError(f"{name} must be a place such as rod.end or rod.at(s), not {reprlib.repr(value)}")


def flatten(inputs: Mapping[str, Input]) -> list[Profile]:
    return [one for value in inputs.values() for one in (value if isinstance(value, tuple) else (value,))]


@dataclass(frozen=True, eq=False)
class Component:
    """A part of a model. Its fields that hold profiles are its inputs: they reach its law as UFL.

    A static analysis raises components with a lower `stage` first. `name` lets a simulation and a
    result refer to it.
    """

    _: KW_ONLY
    name: str | None = None
    stage: int = 1

    def __post_init__(self) -> None:
        assign(self, stage=count(self.stage, "stage", 1, 1000))
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise InputError(f"name must be some text, not {self.name!r}")

    @cached_property
    def inputs(self) -> dict[str, Input]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {
            name: value
            for name, value in values.items()
            if isinstance(value[0] if isinstance(value, tuple) and value else value, Profile)
        } | self.derived_inputs()

    def derived_inputs(self) -> dict[str, Input]:
        return {}

    def options(self) -> Hashable:
        """Whatever changes the form of the law, beyond which inputs it has."""
        return ()

    @cached_property
    def structure(self) -> Hashable:
        """Equal for two components that can share compiled code."""
        sizes = tuple((name, len(v) if isinstance(v, tuple) else 0) for name, v in self.inputs.items())
        return type(self), sizes, self.options()

    @cached_property
    def timed_inputs(self) -> list[Profile]:
        return [value for value in flatten(self.inputs) if value.uses_time]

    def can_replace(self, other: "Component") -> bool:
        """Whether the two differ only in the values of their inputs."""
        same_rod = getattr(self, "rod", None) == getattr(other, "rod", None)
        return same_rod and self.structure == other.structure and self.places() == other.places()

    def places(self) -> tuple[Place, ...]:
        """The places that need a node."""
        return ()

    def with_values(self, **values: Any) -> Self:
        """A copy with other values for some fields."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in values:
            if name not in known:
                raise unknown_name(f"input of {type(self).__name__}", name, known)
        return dataclasses.replace(self, **values)


@dataclass(frozen=True, eq=False)
class OnRod(Component):
    """A component spread along the rod named `rod`."""

    _: KW_ONLY
    rod: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.rod, Rod):
            assign(self, rod=self.rod.name)
        if self.rod is not None and not isinstance(self.rod, str):
            raise InputError(f"rod must be a Rod or its name, not {reprlib.repr(self.rod)}")

    def breaks(self, length: float) -> list[float]:
        """Arc lengths at which it has a kink or a jump."""
        return [s for value in flatten(self.inputs) for s in value.arc_breaks(length)]

    def check(self, rod: Rod) -> None:
        """Refuse a rod that it cannot act on."""


def user_inputs(parameters: Any) -> dict[str, Input]:
    """A user's named numbers, formulas and functions, each alone or in a list."""
    if not isinstance(parameters, Mapping):
        raise InputError(f"parameters must be a dict such as {{'gain': 1.0}}, not {reprlib.repr(parameters)}")
    listed = {
        name for name, v in parameters.items() if isinstance(v, list | tuple) or getattr(v, "shape", ()) != ()
    }
    return {
        name: profiles(value, name, len(value)) if name in listed else profile(value, name)
        for name, value in parameters.items()
    }


def call_by_name(function: Callable[..., Expr], first: Any, available: Mapping[str, Expr]) -> Expr:
    """Call a user's function with the section, and those of the named values that it asks for."""
    arguments: dict[str, Expr] = {}
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments.update(available)
        elif parameter.name in available:
            arguments[parameter.name] = available[parameter.name]
        elif parameter.default is parameter.empty:
            raise unknown_name(f"parameter or state of {_label(function)}", parameter.name, available)
    try:
        return function(first, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, NotImplementedError, IndexError) as error:
        if isinstance(error, AttributeError) and error.obj is not None:
            sections = {"section": first, "source": available.get("source")}
            for label in (label for label, section in sections.items() if section is error.obj):
                known = [name for name in dir(error.obj) if not name.startswith("_")]
                raise unknown_name(f"{label} attribute in {_label(function)}", error.name, known) from error
        raise InputError(
            f"{_label(function)} failed: {error}. Its arguments are UFL symbols, so use ufl.sin, "
            "ufl.conditional and the like in place of NumPy, math and `if`"
        ) from error


def checked(value: Expr, shape: tuple[int, ...], function: Callable[..., Expr]) -> Expr:
    """What a user's function returned, if it has the right shape."""
    if isinstance(value, int | float):
        value = ufl.as_ufl(value)
    if getattr(value, "ufl_shape", None) != shape:
        wanted = "rodfem.wrench(moment=..., force=...)" if shape else "one number, as UFL"
        raise InputError(f"{_label(function)} must return {wanted}")
    return value


def _label(function: Callable[..., Expr]) -> str:
    return f"the function {getattr(function, '__name__', type(function).__name__)!r}"
