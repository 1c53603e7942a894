"""Checks on the numbers that users pass in."""

import math
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from odecore.errors import InputError, unknown_name

Array = NDArray[np.float64]
Key = TypeVar("Key")
Value = TypeVar("Value")
EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)


def brief(value: object) -> str:
    """A short rendering of any value, for a message."""
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def finite(value: Any, what: str) -> float:
    try:
        number = math.nan if isinstance(value, bool | str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number, not {brief(value)}")
    return number


def positive(value: Any, what: str) -> float:
    number = finite(value, what)
    if number <= 0:
        raise InputError(f"{what} must be positive, not {number:g}")
    return number


def fraction(value: Any, what: str, smallest: float) -> float:
    """A relative tolerance that double precision can meet."""
    number = finite(value, what)
    if not smallest <= number < 1:
        raise InputError(f"{what} is relative and must lie in [{smallest:g}, 1), not {number:g}")
    return number


def whole(value: Any, what: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{what} must be a whole number from {low} to {high}, not {brief(value)}")
    return int(value)


def frozen(values: Any) -> Array:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


class FrozenMapping(Mapping[Key, Value]):
    """A mapping that cannot be changed and, unlike `MappingProxyType`, can be pickled."""

    def __init__(self, entries: Mapping[Key, Value]) -> None:
        self._entries = dict(entries)

    def __getitem__(self, key: Key) -> Value:
        return self._entries[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __or__(self, other: Mapping[Key, Value]) -> dict[Key, Value]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Key, Value]) -> dict[Key, Value]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(self._entries)

    def copy(self) -> dict[Key, Value]:
        return dict(self)


class Derives:
    """Base of descriptions whose cached properties are derived again after pickling or copying."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


def positions_of(chosen: Iterable[Any] | str, names: Sequence[str], what: str) -> list[int]:
    """Where each of some names, listed or in one string, stands in `names`."""
    if isinstance(chosen, str):
        chosen = chosen.replace(",", " ").split()
    entries = [str(name) for name in chosen] if np.iterable(chosen) else [str(chosen)]
    for name in entries:
        if name not in names:
            raise unknown_name(what, name, names)
    return [names.index(name) for name in entries]


def named_vector(values: Any, names: Sequence[str], what: str, missing: float | None = None) -> Array:
    """One number per name, from a sequence or a mapping. Absent and None entries become `missing`."""
    if isinstance(values, Mapping):
        given = {str(key): value for key, value in values.items()}
        for key in given:
            if key not in names:
                raise unknown_name(f"component of {what}", key, names)
        values = [given.get(name) for name in names]
    try:
        entries = [values] if isinstance(values, numbers.Real | str) else list(values)
    except TypeError:
        entries = [values]
    if len(entries) != len(names):
        raise InputError(f"{what} needs {len(names)} values ({', '.join(names)}), not {brief(values)}")
    return frozen(
        [
            missing if entry is None and missing is not None else finite(entry, f"{name} in {what}")
            for name, entry in zip(names, entries)
        ]
    )


def settle(description: object, **fields: object) -> None:
    """Store the checked form of fields on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(description, name, value)
