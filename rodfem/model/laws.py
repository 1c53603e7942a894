"""Calling a user's law: by the names of its arguments, with errors that say what to change."""

import dataclasses
import inspect
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import basix.ufl
import ufl

from rodfem.errors import InputError, unknown_name
from rodfem.forms.calculus import USE_DS, checked_derivatives, without_overflow
from rodfem.forms.integrand import Shape, being_written
from rodfem.forms.section import Section
from rodfem.forms.wrenches import Expr, Symbolic
from rodfem.model.component import Component, Input, flatten
from rodfem.model.frozen import FrozenDict
from rodfem.model.values import assign, profile, profiles

Law = Callable[..., Expr]
RESERVED = ("source", "level", "max_moment", "max_force")


def user_inputs(parameters: object) -> dict[str, Input | Symbolic]:
    """A user's named numbers, formulas and functions, each alone or in a list; and DOLFINx coefficients."""
    if not isinstance(parameters, Mapping):
        raise InputError(f"parameters must be a dict such as {{'gain': 1.0}}, not {reprlib.repr(parameters)}")

    def taken(value: Any, name: str) -> Input | Symbolic:
        if isinstance(value, ufl.Coefficient | ufl.Constant):
            return value
        listed = isinstance(value, list | tuple) or getattr(value, "shape", ()) != ()
        return profiles(value, name, len(value)) if listed else profile(value, name)

    return {name: taken(value, name) for name, value in parameters.items()}


@dataclass(frozen=True, eq=False)
class Parametric(Component):
    """A component whose law is a user's function, with a field `parameters` that the law may ask for."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, parameters=FrozenDict(user_inputs(self._parameters)))

    settable: ClassVar[tuple[str, ...]] = ("parameters", "fixed")

    @property
    def has_own_laws(self) -> bool:
        return True

    @property
    def _parameters(self) -> Mapping[str, Any]:
        return vars(self)["parameters"]

    @property
    def _coefficients(self) -> dict[str, Symbolic]:
        return {name: value for name, value in self._parameters.items() if isinstance(value, Symbolic)}

    def derived_inputs(self) -> dict[str, Input]:
        return {name: value for name, value in self._parameters.items() if not isinstance(value, Symbolic)}

    def options(self) -> Any:
        return super().options(), tuple((name, id(value)) for name, value in self._coefficients.items())

    def _refuse_time(self, what: str, remedy: str) -> None:
        for value in (value for value in flatten(self.derived_inputs()) if value.uses_time):
            raise InputError(f"{what} cannot change in time, as {value.name} does; {remedy}")

    def with_values(self, **values: Any) -> Self:
        fields = [field.name for field in dataclasses.fields(self)]
        own = {name: values.pop(name) for name in list(values) if name in self._parameters}
        for name in set(values) - set(fields):
            raise unknown_name("parameter", name, [*self._parameters, *fields])
        return super().with_values(**{"parameters": {**self._parameters, **own}, **values})

    def _call(
        self, law: Law, section: Section, named: Mapping[str, Expr], shape: Shape, first: Any = None
    ) -> Symbolic:
        """The law's value, given the section (or `first`) and the values and fields that it asks for."""
        named, fields = (
            {**self._coefficients, **named},
            [*section.integrand.fields, *section.integrand.stored],
        )
        arguments: dict[str, Expr] = {}
        for parameter in list(inspect.signature(law).parameters.values())[1:]:
            name = parameter.name
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments = {key: section.field(key) for key in fields} | named | arguments
            elif name in named and name in fields:
                raise InputError(
                    f"{name!r} in {label(law)} could be a field or a parameter or state; rename one"
                )
            elif name in named or name in fields:
                arguments[name] = named[name] if name in named else section.field(name)
            elif parameter.default is parameter.empty:
                raise unknown_name(f"parameter, state or field of {label(law)}", name, [*named, *fields])
        return evaluated(law, (section if first is None else first,), arguments, shape)


def evaluated(law: Law, given: tuple[Any, ...], named: Mapping[str, Expr], shape: Shape) -> Symbolic:
    """What a user's function returns for some symbols, if it has the right shape."""
    try:
        value = law(*given, **named)
        if shape == (3,):
            value = ufl.as_vector(list(value))
        elif isinstance(value, int | float):
            value = ufl.as_ufl(value)
        if isinstance(value, Symbolic) and value.ufl_shape == shape:
            value = without_overflow(checked_derivatives(value))
            being_written.get().laws.append((label(law), value))
            return value
    except InputError as error:
        raise InputError(f"in {label(law)}: {error}") from error.__cause__
    except (TypeError, ValueError, AttributeError, NotImplementedError, IndexError) as error:
        if isinstance(error, AttributeError) and error.obj is not None:
            sections = {"section": given[0], "source": named.get("source")}
            for what in (what for what, section in sections.items() if section is error.obj):
                known = [name for name in dir(error.obj) if not name.startswith("_")]
                raise unknown_name(f"{what} attribute in {label(law)}", error.name, known) from error
        raise InputError(
            f"{label(law)} failed: {error}. Its arguments are UFL symbols, so use ufl.sin, ufl.conditional "
            f"and the like in place of NumPy, math and `if`, and {USE_DS}"
        ) from error
    wanted = {(): "one number, as UFL", (3,): "three numbers, as UFL"}.get(shape)
    raise InputError(f"{label(law)} must return {wanted or 'rodfem.wrench(moment=..., force=...)'}")


def value_at(law: Law, *numbers: float) -> float:
    """A law of plain numbers."""
    try:
        return float(law(*map(ufl.as_ufl, numbers)))
    except OverflowError:  # UFL works out exp of a number at once, in Python, which has no infinity for it
        point = ufl.SpatialCoordinate(ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(3,))))
        return float(without_overflow(law(*(point[i] for i in range(len(numbers)))))(numbers))


def require_law(law: object, name: str, of: str = "the section") -> None:
    if not callable(law):
        raise InputError(f"{name} must be a function of {of}, not {law!r}")


def label(law: Law) -> str:
    return f"the function {getattr(law, '__name__', type(law).__name__)!r}"
