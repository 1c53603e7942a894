"""Interval arithmetic through NumPy's own functions, and a search for what samples of a function miss."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from rodfem.lie import Array, Flags, Indices

_MOST_BRANCHES = 64
_MOST_BOXES = 200_000
#: The answers that the next `if`s are to get, and the answers given so far with where each is possible.
_path: ContextVar[tuple[list[bool], list[tuple[bool, Flags]]]] = ContextVar("path")


class Interval(np.lib.mixins.NDArrayOperatorsMixin):
    """Arrays of bounds; a truth is from 0 to 1. What it has no rule for raises TypeError."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = low, high

    @staticmethod
    def of(value: Any) -> "Interval":
        return value if isinstance(value, Interval) else Interval(*[np.asarray(value, dtype=float)] * 2)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **_: Any) -> Any:
        name, parts = ufunc.__name__, [Interval.of(value) for value in given]
        if name == "multiply" and given[0] is given[1]:
            return np.square(self)
        if method == "__call__" and name in _MONOTONIC:
            return _hull(ufunc(parts[0].low), ufunc(parts[0].high))
        return _RULES[name](*parts) if method == "__call__" and name in _RULES else NotImplemented

    def __array_function__(self, function: Any, _: Any, given: Any, named: Any) -> Any:
        rule = _FUNCTIONS.get(function.__name__)
        return rule(*given, **named) if rule else NotImplemented

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("an interval is no array")

    def __bool__(self) -> bool:
        planned, taken = _path.get()
        answer = planned[len(taken)] if len(taken) < len(planned) else False
        taken.append((answer, self.high > 0 if answer else self.low < 1))
        if len(taken) > _MOST_BRANCHES or not taken[-1][1].any():
            raise _DeadEnd
        return answer


class _DeadEnd(BaseException):
    pass


def _hull(*values: Any) -> Interval:
    stacked = np.broadcast_arrays(*values)
    return Interval(np.fmin.reduce(stacked), np.fmax.reduce(stacked))


def _absolute(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0.0), np.maximum(a.high, -a.low))


def _multiply(a: Interval, b: Interval) -> Interval:
    return _hull(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)


def _reciprocal(a: Interval) -> Interval:
    pole = (a.low <= 0) & (a.high >= 0)
    return Interval(np.where(pole, -np.inf, 1 / a.high), np.where(pole, np.inf, 1 / a.low))


def _power(a: Interval, n: Interval) -> Interval:
    nearest = np.clip(0.0, a.low, a.high)
    return _hull(*(np.power(x, p) for x in (a.low, a.high, nearest) for p in (n.low, n.high)))


def _cos(a: Interval) -> Interval:
    ends, turns = _hull(np.cos(a.low), np.cos(a.high)), a / (2 * np.pi)
    trough, crest = (np.floor(turns.low + x) != np.floor(turns.high + x) for x in (0.5, 0.0))
    return Interval(np.where(trough, -1.0, ends.low), np.where(crest, 1.0, ends.high))


def _remainder(a: Interval, b: Interval) -> Interval:
    wraps = np.floor(a.low / b.low) != np.floor(a.high / b.low)
    return _hull(np.where(wraps, 0.0, a.low % b.low), np.where(wraps, b.low, a.high % b.low))


def _less(a: Interval, b: Interval) -> Interval:
    return Interval(1.0 * (a.high < b.low), 1.0 * (a.low < b.high))


def _where(*given: Any) -> Interval:
    test, yes, no = map(Interval.of, given)
    ends = [(yes.low, no.low), (yes.high, no.high)]
    return _hull(*(np.where(truth > 0, *pair) for truth in (test.low, test.high) for pair in ends))


def _interp(x: Interval, xs: Any, ys: Any) -> Interval:
    ends, spans = np.broadcast_arrays(x.low, x.high), np.append(ys, np.nan)
    knots = np.searchsorted(xs, np.stack(ends, axis=-1).ravel())
    inner = [
        np.where(np.diff(knots)[::2] > 0, extreme.reduceat(spans, knots)[::2], np.nan).reshape(ends[0].shape)
        for extreme in (np.fmin, np.fmax)
    ]
    return _hull(*(np.interp(end, xs, ys) for end in ends), *inner)


def _by_ends(function: Callable[..., Any]) -> Callable[[Interval, Interval], Interval]:
    return lambda a, b: Interval(function(a.low, b.low), function(a.high, b.high))


_MONOTONIC = set(
    "negative positive exp expm1 log log1p log10 sqrt cbrt tanh sinh arctan arcsin arccos erf expit "
    "floor ceil rint sign".split()
)
_RULES: dict[str, Callable[..., Interval]] = {
    "add": _by_ends(np.add),
    "subtract": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "multiply": _multiply,
    "divide": lambda a, b: _multiply(a, _reciprocal(b)),
    "power": _power,
    "square": lambda a: _multiply(_absolute(a), _absolute(a)),
    "cos": _cos,
    "sin": lambda a: _cos(a - np.pi / 2),
    "tan": lambda a: _cos(a - np.pi / 2) / _cos(a),
    "cosh": lambda a: _hull(np.cosh(_absolute(a).low), np.cosh(_absolute(a).high)),
    "remainder": _remainder,
    "floor_divide": lambda a, b: np.floor(a / b),
    "heaviside": lambda a, _: _less(Interval.of(0.0), a),
    "less": _less,
    "greater": lambda a, b: _less(b, a),
    "less_equal": lambda a, b: 1.0 - _less(b, a),
    "greater_equal": lambda a, b: 1.0 - _less(a, b),
    **dict.fromkeys(("absolute", "fabs"), _absolute),
    **dict.fromkeys(("minimum", "fmin", "logical_and", "bitwise_and"), _by_ends(np.minimum)),
    **dict.fromkeys(("maximum", "fmax", "logical_or", "bitwise_or"), _by_ends(np.maximum)),
    **dict.fromkeys(("logical_not", "invert"), lambda a: 1.0 - a),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "interp": _interp,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "zeros_like": lambda _: 0.0,
    "ones_like": lambda _: 1.0,
}


def bounds(function: Callable[[], Any]) -> Interval:
    """Of what a function of intervals returns, over both sides of each `if` that they leave open."""
    plans, found = [list[bool]()], Interval(np.nan, np.nan)
    for _ in range(_MOST_BRANCHES):
        planned, taken = plans.pop(), list[tuple[bool, Flags]]()
        token = _path.set((planned, taken))
        try:
            with np.errstate(all="ignore"):
                value = Interval.of(function())
            possible = np.logical_and.reduce(np.broadcast_arrays(True, *(where for _, where in taken)))
            found = _hull(
                found.low, found.high, *(np.where(possible, x, np.nan) for x in (value.low, value.high))
            )
        except _DeadEnd:
            pass
        finally:
            _path.reset(token)
        plans += [[*(answer for answer, _ in taken[:i]), True] for i in range(len(planned), len(taken))]
        if not plans:
            return found
    raise TypeError("it has too many branches")


def unseen(
    values: Callable[[Indices, Array], Array],
    ranges: Callable[[Indices, Interval], Interval],
    spans: Interval,
    seen: Interval,
    margin: Array,
) -> Array:
    """For each span, a point at which some function is well outside what was `seen` of it; or else inf.

    `values` and `ranges` take spans' numbers and points or parts of them, and give (points, functions).
    """
    which, found = np.arange(len(spans.low)), np.full(len(spans.low), np.inf)
    low, high, budget = spans.low, spans.high, _MOST_BOXES
    for _ in range(50):
        reach, room = ranges(which, Interval(low, high)), margin[which]
        wide = (reach.high > seen.high[which] + 2 * room) | (reach.low < seen.low[which] - 2 * room)
        which, low, high = (part[wide.any(axis=1)] for part in (which, low, high))
        if not 0 < len(which) < (budget := budget - len(which)):
            break
        middle = 0.5 * (low + high)
        there, room = values(which, middle), margin[which]
        hit = ((there > seen.high[which] + room) | (there < seen.low[which] - room)).any(axis=1)
        np.minimum.at(found, which[hit], middle[hit])
        if not (left := np.isinf(found[which])).any():
            break
        which, low, high = (
            np.tile(which[left], 2),
            np.r_[low[left], middle[left]],
            np.r_[middle[left], high[left]],
        )
    return found
