"""A formula at fixed points as a few shapes along the rod, each times a number that depends on time."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from rodfem.lie import Array
from rodfem.model.expressions import Node, compile_tree, uses

_MOST_TERMS = 8
#: For each tree of time alone, or None for one, its shape.
Terms = dict[Any, Any]
Plain = Callable[[float], float]
_UNARY = {name: getattr(math, name) for name in ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt")}
_SIGNS: dict[str, Plain] = {"-": operator.neg, "abs": abs}
_PAIRS: dict[str, Callable[[Plain, Plain], Plain]] = {
    "+": lambda a, b: lambda t: a(t) + b(t),
    "*": lambda a, b: lambda t: a(t) * b(t),
    "/": lambda a, b: lambda t: a(t) / b(t),
    "**": lambda a, b: lambda t: math.pow(a(t), b(t)),
    "min": lambda a, b: lambda t: min(a(t), b(t)),
    "max": lambda a, b: lambda t: max(a(t), b(t)),
}


class _Entangled(Exception):
    pass


def _is_number(tree: Any) -> bool:
    """At each time. A stacked tree has arrays for some numbers."""
    if isinstance(tree, Node):
        return tree.kind != "s" and all(map(_is_number, tree.arguments))
    return isinstance(tree, float)


def _summed(pairs: Any) -> Terms:
    terms: Terms = {}
    for key, shape in pairs:
        terms[key] = terms.get(key, 0.0) + shape
    if len(terms) > _MOST_TERMS:
        raise _Entangled
    return terms


def _times(left: Terms, right: Terms) -> Terms:
    pairs = product(left.items(), right.items())
    return _summed((Node("*", (a, b)) if a and b else a or b, x * y) for (a, x), (b, y) in pairs)


def _terms(tree: Any, s: Array, length: float) -> Terms:
    if not uses(tree, "t"):
        return {None: compile_tree(tree)(s, None, np.float64(length))}
    if _is_number(tree):
        return {tree: 1.0}
    kind, arguments = tree
    if kind == "/" and len(arguments) == 2 and (_is_number(arguments[1]) or not uses(arguments[1], "t")):
        kind, arguments = "*", (arguments[0], Node("/", (1.0, arguments[1])))
    if kind not in ("+", "-", "*", "sin", "cos"):
        raise _Entangled
    parts = [_terms(argument, s, length) for argument in arguments]
    if kind == "*":
        return reduce(_times, parts)
    if kind in "+-":
        return _summed((key, -x if kind == "-" else x) for part in parts for key, x in part.items())
    phase = parts[0].pop(None, 0.0)
    if any(map(np.ndim, parts[0].values())):
        raise _Entangled
    angle = Node("+", tuple(Node("*", (float(factor), key)) for key, factor in parts[0].items()))
    shapes = (np.sin(phase), np.cos(phase)) if kind == "sin" else (np.cos(phase), -np.sin(phase))
    return dict(zip((Node("cos", (angle,)), Node("sin", (angle,))), shapes))


def _plain(tree: Any, length: float) -> Plain:
    """On Python's floats, which are ten times quicker than NumPy's."""
    if not uses(tree, "t"):
        value = float(compile_tree(tree)(None, None, np.float64(length)))
        return lambda t: value
    if not tree.arguments:
        return float
    if tree.kind in _PAIRS:
        return reduce(_PAIRS[tree.kind], (_plain(argument, length) for argument in tree.arguments))
    if function := (_UNARY | _SIGNS).get(tree.kind):
        inner = _plain(tree.arguments[0], length)
        return lambda t: function(inner(t))
    whole = compile_tree(tree)
    return lambda t: float(whole(None, t, length))


def _evaluate(numbers: list[Plain], shapes: Array, bound: float, times: Array) -> Array:
    rows = [[number(t) for number in numbers] for (t,) in times.tolist()]
    if not abs(sum(map(sum, rows))) < bound:
        raise OverflowError
    return np.dot(rows, shapes)


@np.errstate(all="ignore")
def separated(tree: Any, s: Array, length: float) -> Callable[[Array], Array] | None:
    """A function of a column of times, if the tree comes apart so. It raises where a part has no value."""
    try:
        terms = _terms(tree, s, length)
    except _Entangled:
        return None
    shapes = np.array([shape + np.zeros(s.shape) for shape in terms.values()])
    if not math.isfinite(largest := float(abs(shapes).max())):
        return None
    return partial(
        _evaluate, [_plain(key or 1.0, length) for key in terms], shapes, 1e300 / max(1.0, largest)
    )
