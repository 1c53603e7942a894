"""Users' Python functions, called on arrays whether or not they were written for arrays."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType, SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array


def _real(result: Any) -> Array:
    array = np.asarray(result)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"it returned {result!r}, which is not real")
    return array.astype(float, copy=False)


def _stack(result: Any, shape: tuple[int, ...], size: int) -> Array:
    """A result for `size` points, with components first or last, as (size, *shape)."""
    if shape and isinstance(result, list | tuple) and len(result) == shape[0]:
        return np.stack([_stack(part, shape[1:], size) for part in result], axis=1)
    array = _real(result)
    if array.shape == (*shape, size):
        return np.moveaxis(array, -1, 0)
    if array.shape == (size, *shape):
        return array
    if array.shape == shape:
        return np.broadcast_to(array, (size, *shape))
    raise ValueError("not one result per point")


_AS_NUMPY = SimpleNamespace(**{name: getattr(np, name, value) for name, value in vars(math).items()})


def _with_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy that finds NumPy's functions under the names of those of `math`."""
    if not isinstance(function, FunctionType):
        return function
    names = dict(function.__globals__)
    for name in names.keys() & function.__code__.co_names:
        if names[name] is math or getattr(names[name], "__module__", "") == "math":
            names[name] = _AS_NUMPY if names[name] is math else vars(_AS_NUMPY)[names[name].__name__]
    twin = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@dataclass(frozen=True)
class Function:
    """A function, the variables it takes, and the shape of what it returns at one point."""

    function: Callable[..., Any] = field(hash=False)  # one such as numpy.poly1d has none
    name: str
    variables: tuple[str, ...]
    positional: bool
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, function: Any, name: str, variables: str, shape: tuple[int, ...] = ()) -> "Function":
        """Reads the variables off the signature. Where only one makes sense, any name stands for it."""
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)]
        known = [p for p in parameters if p.name in ("s", "t", "L")]
        others = [p for p in parameters if p not in known and p.default is p.empty]
        others = [p for p in others if p.kind != p.VAR_KEYWORD]
        if not others:
            positional = any(p.kind == p.POSITIONAL_ONLY for p in known)
            return cls(function, name, tuple(p.name for p in known), positional, shape)
        if not known and len(others) == 1 and len(only := variables.replace("L", "")) == 1:
            return cls(function, name, (only,), True, shape)
        allowed = ", ".join(dict.fromkeys(variables + "L"))
        raise InputError(f"{name}: the function takes {others[0].name!r}; name its parameters from {allowed}")

    def _call(self, values: list[Any]) -> Any:
        if self.positional:
            return self.function(*values)
        return self.function(**dict(zip(self.variables, values)))

    def _at_point(self, values: list[Any]) -> Array:
        try:
            result = _real(self._call(values))
        except (ArithmeticError, TypeError, ValueError) as error:
            where = "".join(f", {name} = {value:.6g}" for name, value in zip(self.variables, values))
            raise InputError(f"{self.name}{where}: the function failed: {error}") from error
        if result.shape != self.shape:
            wanted = " by ".join(map(str, self.shape)) + " numbers" if self.shape else "one number"
            raise InputError(f"{self.name}: the function must return {wanted}, not shape {result.shape}")
        return result

    def evaluate(self, given: Mapping[str, Any]) -> Array:
        """The results, (..., *shape), over the variables that the function takes."""
        values = [np.asarray(given[name], dtype=float) for name in self.variables]
        points = np.broadcast_shapes(*(value.shape for value in values))
        with np.errstate(all="ignore"):
            if not points:
                return self._at_point([value[()] for value in values])
            flat = [np.broadcast_to(value, points).flatten() for value in values]
            size = flat[0].size
            # With as many points as components, the two axes could not be told apart.
            padded = size if size > max((1, *self.shape)) else max((1, *self.shape)) + 1
            try:
                arrays = [np.resize(row, padded) if v.ndim else v[()] for v, row in zip(values, flat)]
                result = _stack(self._call(arrays), self.shape, padded)[:size]
            except Exception:  # written for scalars; a real fault shows again below
                result = np.array([self._at_point(list(point)) for point in zip(*flat)])
        return result.reshape(points + self.shape)

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Array:
        return self.evaluate({"s": s, "t": t, "L": L})

    def traced(self, s: Any, t: Any, L: Any) -> Any:
        """The value for variables that are no arrays, but take NumPy's functions."""
        twin = replace(self, function=_with_numpy(self.function))
        return twin._call([{"s": s, "t": t, "L": L}[name] for name in self.variables])


@dataclass(frozen=True)
class Entry:
    """One entry of a function that returns several."""

    whole: Function
    index: tuple[int, ...]
    described_as: ClassVar = "Component"  # its name in stored runs

    @property
    def variables(self) -> tuple[str, ...]:
        return self.whole.variables

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Array:
        index: Any = (..., *self.index)
        return self.whole(s, t, L)[index]

    def traced(self, s: Any, t: Any, L: Any) -> Any:
        return self.whole.traced(s, t, L)[self.index[0]]


@dataclass(frozen=True)
class Held:
    """Base of the values that jump at each multiple of `interval`, and hold in between."""

    interval: float
    variables: ClassVar[tuple[str, ...]]

    def turn(self, t: Any) -> Any:
        """The number of the interval that a time is in. One that ends at a jump still holds there."""
        return (np.maximum(t, 0.0) / self.interval * (1 - 1e-12)).astype(np.int64)

    def next_jump(self, time: float) -> float:
        return (time / self.interval * (1 + 1e-12) // 1 + 1) * self.interval

    def __call__(self, s: Any = None, t: Any = None, L: Any = None) -> Array:
        raise NotImplementedError


def jumps(function: Callable[[Array], Array], x: Array, values: Array, or_steep: bool = False) -> list[float]:
    """Where a function jumps, from its values at even places x: each step that stands out is bisected.

    With `or_steep`, also either side of where it makes such a step within an eighth of the spacing.
    """
    steps, least = np.diff(values), 1e-6 * np.abs(values).max()
    padded = np.pad(steps, 1, mode="reflect")
    left, right = padded[:-2], padded[2:]
    trend = np.where(np.abs(left) < np.abs(right), left, right)
    odd = np.minimum(np.abs(steps - left), np.abs(steps - right))
    suspects = np.flatnonzero(odd > least + np.minimum(0.5 * np.abs(trend), 2 * np.abs(left - right)))
    low, high, before, after = x[suspects], x[suspects + 1], values[suspects], values[suspects + 1]
    trend, whole, steep = trend[suspects], np.abs(steps - trend)[suspects], list[float]()
    for halvings in range(60):
        if not len(low):
            break
        middle, trend = 0.5 * (low + high), 0.5 * trend
        value = function(middle)
        first = np.abs(value - before - trend) > np.abs(after - value - trend)
        low, before = np.where(first, low, middle), np.where(first, before, value)
        high, after = np.where(first, middle, high), np.where(first, value, after)
        size = np.abs(after - before - trend)
        faded = size < 0.4 * whole
        if or_steep and halvings >= 3:
            steep += [*(middle - 4 * (high - low))[faded], *(middle + 4 * (high - low))[faded]]
        parts = (low, high, before, after, trend, np.where(faded, 0.0, whole))
        low, high, before, after, trend, whole = (part[size > least] for part in parts)
    return sorted([*high.tolist(), *steep])
