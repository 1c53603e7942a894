"""Numbers, and values that vary along a rod or in time, checked as they come in."""

import math
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from numbers import Real
from typing import Any, TypeAlias, cast

import numpy as np

from rodfem.errors import InputError
from rodfem.intervals import Interval, bounds
from rodfem.model.formula import Formula
from rodfem.model.functions import Entry, Function, Held, jumps
from rodfem.model.sampled import Sampled

Value: TypeAlias = float | str | Formula | Sampled | Callable[..., Any]

_MEANINGS = {"s": "arc length s", "t": "time t", "L": "rod length L"}
_SAME_PLACE = 1e-12  # of the length


def assign(obj: object, **fields: Any) -> None:
    """Sets fields of a frozen dataclass, for use in `__post_init__`."""
    for name, value in fields.items():
        object.__setattr__(obj, name, value)


@dataclass(frozen=True, repr=False)
class Profile:
    """A checked value as a function of arc length, time and rod length. Made by `profile`."""

    source: Any = field(compare=False)
    name: str = field(compare=False)
    constant: float | None
    function: Formula | Sampled | Function | Entry | Held | None = None

    @property
    def uses_time(self) -> bool:
        return self.function is not None and "t" in self.function.variables

    @property
    def uses_arc_length(self) -> bool:
        return self.function is not None and "s" in self.function.variables

    @property
    def held(self) -> Held | None:
        """Its function, if that only jumps, at times that need no search."""
        return self.function if isinstance(self.function, Held) else None

    def __call__(self, s: Any, t: Any, length: Any) -> Any:
        if self.function is None:
            return self.constant
        try:
            result = self.function(s, t, length)
        except InputError as error:
            if isinstance(self.function, Formula):
                raise InputError(f"{self.name}: {error}") from None
            raise
        if not np.isfinite(result).all():
            given = {name: x for name, x in zip("stL", (s, t, length)) if name in self.function.variables}
            values, *points = np.broadcast_arrays(result, *given.values())
            first = np.argmin(np.isfinite(values))
            where = ", ".join(f"{name} = {x.flat[first]:.6g}" for name, x in zip(given, points))
            raise InputError(f"{self.name} is {values.flat[first]} at {where}; it must be finite everywhere")
        return result

    def bounds(self, s: Any, t: Interval, length: float) -> Interval:
        """Over spans of time. They are NaN if the function does what intervals cannot."""
        if self.function is None or not self.uses_time:
            return Interval.of(self(s, 0.0, length))
        if isinstance(self.function, Sampled | Held):
            return Interval.of(np.nan)
        try:
            return bounds(partial(self.function.traced, s, t, length))
        except Exception:
            return Interval.of(np.nan)

    @property
    def family(self) -> Hashable:
        """Equal for those that `at` can take together."""
        return self.function._outline if isinstance(self.function, Formula) else self

    @staticmethod
    def at(values: Sequence["Profile"], which: Any, s: Any, length: float) -> Callable[[Any], Any]:
        """A function of a column of times, for fixed arc lengths that each have one of some values."""
        if not isinstance(values[0].function, Formula):
            return lambda t: values[0](s, t, length)
        formulas = [cast(Formula, value.function) for value in values]
        whole = cache(partial(Formula._together, formulas, which, s, length))

        def checked(t: Any) -> Any:
            if not math.isfinite(np.vdot(found := whole()(t), found)):
                for i, value in enumerate(values):  # to say which one fails, and where
                    value(s[which == i], t, length)
            return found

        def quick(t: Any) -> Any:
            try:
                return parts(t)
            except (ArithmeticError, ValueError):
                return checked(t)

        parts: Any = Formula._separated(formulas, which, s, length)
        return quick if parts else checked

    def with_number(self, value: float) -> "Profile":
        twin = object.__new__(Profile)  # a frozen dataclass takes four times as long to build
        vars(twin).update(source=value, name=self.name, constant=value, function=None)
        return twin

    def resolved(self, s: Any, times: Any, length: float) -> Any:
        """Its values at some of a column of stations, if it is known to have no unknown feature between the
        times; or else None.
        """
        return self.function._resolved(s, times, length) if isinstance(self.function, Formula) else None

    @staticmethod
    def typical(values: Sequence["Profile"]) -> list[int]:
        """Of a `family`, the places of some that have all its features in time."""
        if len(values) < 20 or not isinstance(values[0].function, Formula):
            return list(range(len(values)))
        return Formula._typical([cast(Formula, value.function) for value in values])

    def __repr__(self) -> str:
        return repr(self.source)

    def time_breaks(self, length: float) -> tuple[float, ...]:
        """The times of the kinks and jumps that can be found."""
        return self.function.breaks("t", length) if isinstance(self.function, Formula | Sampled) else ()

    def arc_breaks(self, length: float) -> tuple[float, ...]:
        """The arc lengths, strictly inside the rod, of the kinks and jumps that can be found."""
        if isinstance(self.function, Formula | Sampled):
            return interior(self.function.breaks("s", length), length)
        if self.uses_arc_length and not self.uses_time:
            s = np.linspace(0.0, length, 1026)
            return interior(jumps(lambda at: along(self, at, length), s, along(self, s, length)), length)
        return ()


def interior(places: Iterable[float], length: float) -> tuple[float, ...]:
    """The distinct arc lengths strictly between the ends, sorted."""
    kept = [0.0]
    for s in sorted(places):
        if min(s - kept[-1], length - s) > _SAME_PLACE * length:
            kept.append(float(s))
    return tuple(kept[1:])


def profile(value: Value, name: str, variables: str = "st") -> Profile:
    """A value that may depend on `variables`, and on L."""
    result = value if isinstance(value, Profile) else _as_profile(value, name, variables)
    for variable in result.function.variables if result.function else ():
        if variable not in variables + "L":
            raise InputError(
                f"{name} cannot depend on {_MEANINGS[variable]}; remove it from "
                f"{getattr(value, 'text', value)!r}"
            )
    return result


def _as_profile(value: Value, name: str, variables: str) -> Profile:
    function: Formula | Sampled | Function | Entry
    if isinstance(value, str):
        function = _parse(value, name)
    elif isinstance(value, Formula | Sampled | Entry):
        function = value
    elif hasattr(value, "ufl_shape"):
        raise InputError(
            f"{name} cannot be a UFL object; use it in a law of your own, such as a Load's or an Actuator's"
        )
    elif isinstance(value, np.ndarray) and value.ndim:
        raise InputError(
            f"{name} must be a number, not an array of shape {value.shape}; "
            "for samples, say where they lie with rodfem.Sampled(values, t=..., s=...)"
        )
    elif callable(value):
        function = Function.of(value, name, variables)
    else:
        return Profile(value, name, number(value, name))
    if isinstance(function, Formula) and not function.variables:
        return Profile(value, name, float(function()))
    return Profile(value, name, None, function)


def profiles(values: Any, name: str, size: int = 3, variables: str = "st") -> tuple[Profile, ...]:
    """The components of a vector, given one by one or by one function that returns them all."""
    if callable(values) and not isinstance(values, Formula | Sampled | Profile):
        whole = Function.of(values, name, variables, (size,))
        values = [Entry(whole, (i,)) for i in range(size)]
    return tuple(profile(x, f"{name}[{i}]", variables) for i, x in enumerate(items(values, name, size)))


def _parse(text: str, name: str) -> Formula:
    try:
        return Formula(text)
    except InputError as error:
        is_file = text.lower().endswith((".csv", ".tsv", ".txt"))
        remedy = f"read a file with rodfem.read_samples({text!r})"
        raise InputError(f"{name}: {remedy if is_file else error}") from None


def items(value: Any, name: str, size: int | None = None) -> list[Any]:
    """The entries of a list, tuple or array."""
    listed = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set | frozenset)
    if listed and getattr(value, "ndim", 1) > 0:
        entries = list(value)
        if size in (None, len(entries)):
            return entries
    wanted = f"a list of {size} values" if size else "a list"
    raise InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def number(value: Any, name: str) -> float:
    """A finite number, which may be written as a formula without variables."""
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, str | Formula | Profile):
        constant = profile(value, name).constant
        if constant is None:
            raise InputError(
                f"{name} must be one number, so it cannot use s, t or L as "
                f"{getattr(value, 'text', value)!r} does"
            )
        return constant
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {reprlib.repr(value)}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise InputError(f"{name} must be a finite number, not {result}")
    return result


def positive(value: Any, name: str) -> float:
    result = number(value, name)
    if result <= 0:
        raise InputError(f"{name} must be greater than zero, not {result:g}")
    return result


def non_negative(value: Any, name: str) -> float:
    result = number(value, name)
    if result < 0:
        raise InputError(f"{name} must be zero or more, not {result:g}")
    return result


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {reprlib.repr(value)}")
    return value


def count(value: Any, name: str, minimum: int = 1, maximum: int | None = None) -> int:
    result = number(value, name)
    if not result.is_integer() or result < minimum or (maximum is not None and result > maximum):
        limits = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
        raise InputError(f"{name} must be a whole number {limits}, not {result:.15g}")
    return int(value) if isinstance(value, int | np.integer) else int(result)


def vector(value: Any, name: str, size: int = 3) -> tuple[float, ...]:
    return tuple(number(x, f"{name}[{i}]") for i, x in enumerate(items(value, name, size)))


def direction(value: Any, name: str) -> tuple[float, ...]:
    """A unit vector along the one given."""
    components = vector(value, name)
    norm = math.hypot(*components)
    if norm == 0:
        raise InputError(f"{name} is zero, so it has no direction; give one such as (1, 0, 0)")
    return tuple(x / norm for x in components)


def along(value: Any, s: Any, length: Any) -> Any:
    """A profile of arc length alone, as an array with the shape of s."""
    return np.zeros(np.shape(s)) + value(s, 0.0, length)


@dataclass(frozen=True)
class Bound:
    """A lower bound of zero on a property: checked at once if constant, else along the rod."""

    strict: bool

    def profile(self, value: Value, name: str) -> Profile:
        result = profile(value, name, "s")
        if result.constant is not None:
            (positive if self.strict else non_negative)(result.constant, name)
        return result

    def along(self, value: Any, s: Any, length: Any) -> Any:
        result = along(value, s, length)
        if value.constant is None:
            wanted = "greater than zero" if self.strict else "zero or more"
            require(result > 0 if self.strict else result >= 0, s, f"{value.name} must be {wanted}", result)
        return result


POSITIVE, NON_NEGATIVE = Bound(strict=True), Bound(strict=False)


def require(holds: Any, s: Any, rule: str, values: Any = None) -> None:
    """Refuses a property at the first arc length where it breaks the rule."""
    if not np.all(holds):
        holds, s = np.broadcast_arrays(holds, s)
        first = np.argmin(holds)
        found = "is not" if values is None else f"is {np.broadcast_to(values, s.shape).flat[first]:.6g}"
        raise InputError(f"{rule} all along the rod, but {found} at s = {s.flat[first]:.6g}")
