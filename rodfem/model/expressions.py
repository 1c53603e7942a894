"""The trees behind formulas: their evaluation, and where they have kinks."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array


class Node(NamedTuple):
    """A variable (no arguments) or an operation. A table holds x, its xs, then its ys."""

    kind: str
    arguments: tuple[Any, ...] = ()


Tree = Node | float
Compiled = Callable[[Any, Any, Any], Any]
_Line = tuple[float, float]  # slope and intercept


def _table(x: Any, *entries: Any) -> Any:
    xs, ys = entries[: len(entries) // 2], entries[len(entries) // 2 :]
    result = ys[0] + 0.0 * x
    for (left, right), (low, high) in zip(pairwise(xs), pairwise(ys)):
        check_ascending(left, right)
        inside = low + (high - low) * np.divide(x - left, right - left)
        result = np.where(x >= right, high, np.where(x >= left, inside, result))
    return result


def check_ascending(left: Any, right: Any) -> None:
    if np.any(np.less(right, left)):
        raise InputError("the xs of a table must not decrease; sort them, and repeat one for a jump")


@lru_cache(maxsize=32)
def _spline_basis(size: int) -> Array:
    """Power coefficients, in each span's own coordinate, of its four cubics: (span, cubic, power)."""
    span = np.arange(size - 3)[:, None]
    basis = [np.tile([1.0, 0.0, 0.0, 0.0], (size - 3, 1))]
    for degree in (1, 2, 3):
        raised = [np.zeros_like(basis[0]) for _ in range(degree + 1)]
        for i, lower in enumerate(basis):
            left, right = (np.clip(span + k, 0, size - 3) - span for k in (i + 1 - degree, i + 1))
            rising = (np.roll(lower, 1, axis=1) - left * lower) / (right - left)
            raised[i] += lower - rising
            raised[i + 1] += rising
        basis = raised
    return np.stack(basis, axis=1)


def _locate(x: Any, spans: int) -> tuple[Any, Any]:
    position = np.minimum(np.maximum(x, 0.0), 1.0) * spans
    span = np.fmin(position, spans - 1).astype(np.intp)
    return span, position - span


def _cubic(powers: Any, x: Any) -> Any:
    return powers[..., 0] + x * (powers[..., 1] + x * (powers[..., 2] + x * powers[..., 3]))


def _bspline(x: Any, *coefficients: Any) -> Any:
    x, *columns = np.broadcast_arrays(x, *coefficients)
    span, local = _locate(x, len(columns) - 3)
    active = np.take_along_axis(np.stack(columns, axis=-1), span[..., None] + np.arange(4), axis=-1)
    return _cubic(np.einsum("...i,...ij->...j", active, _spline_basis(len(columns))[span]), local)


UNARY: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "exp", "log", "sqrt", "abs")
}
_PAIRWISE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "min": np.minimum,
    "max": np.maximum,
}
_VARIABLES: dict[str, Compiled] = {"s": lambda s, t, L: s, "t": lambda s, t, L: t, "L": lambda s, t, L: L}


def operation_of(kind: str) -> Callable[..., Any]:
    if kind in _PAIRWISE:
        return lambda *values: reduce(_PAIRWISE[kind], values)
    others: dict[str, Callable[..., Any]] = {"-": operator.neg, "table": _table, "bspline": _bspline}
    return UNARY.get(kind) or others[kind]


def combine(kind: str, arguments: Sequence[Tree]) -> Tree:
    """An operation on trees, worked out at once when they are all numbers."""
    if any(isinstance(argument, Node) for argument in arguments):
        return Node(kind, tuple(arguments))
    with np.errstate(all="ignore"):
        return float(operation_of(kind)(*np.array(arguments)))


def compile_tree(tree: Tree) -> Compiled:
    """A function of NumPy s, t and L."""
    if not isinstance(tree, Node):
        if not (math.isfinite(tree) if isinstance(tree, float) else np.isfinite(tree).all()):
            raise InputError(f"part of it is {tree}; look for an overflow, a zero divisor or a negative root")
        value = np.float64(tree)
        return lambda s, t, L: value
    kind, arguments = tree
    if not arguments:
        return _VARIABLES[kind]
    first, *rest = (compile_tree(argument) for argument in arguments)
    fixed = not any(isinstance(argument, Node) for argument in arguments[1:])
    if kind == "table" and fixed:
        xs, ys = np.array(arguments[1:]).reshape(2, -1)
        return lambda s, t, L: np.interp(first(s, t, L), xs, ys)
    if kind == "bspline" and fixed:
        windows = np.array([[arguments[i : i + 4]] for i in range(1, len(rest) - 2)])
        powers = (windows @ _spline_basis(len(rest)))[:, 0]

        def spline(s: Any, t: Any, L: Any) -> Any:
            span, local = _locate(first(s, t, L), len(powers))
            return _cubic(powers[span], local)

        return spline
    if kind in _PAIRWISE and len(rest) == 1:
        binary, second = _PAIRWISE[kind], rest[0]
        return lambda s, t, L: binary(first(s, t, L), second(s, t, L))
    operation = operation_of(kind)
    if not rest:
        return lambda s, t, L: operation(first(s, t, L))
    return lambda s, t, L: operation(first(s, t, L), *[part(s, t, L) for part in rest])


def uses(tree: Tree, variable: str) -> bool:
    if not isinstance(tree, Node):
        return False
    return tree.kind == variable or any([uses(argument, variable) for argument in tree.arguments])


def _uses_time(tree: Tree) -> bool:
    return uses(tree, "t")


def _factors(tree: Tree) -> list[Tree]:
    product = isinstance(tree, Node) and tree.kind == "*"
    return [factor for part in tree.arguments for factor in _factors(part)] if product else [tree]  # type: ignore[union-attr]


def outline(tree: Tree) -> Any:
    """Equal for trees that differ only in their numbers, outside tables and splines."""
    if not isinstance(tree, Node):
        return None
    return tree if tree.kind in ("table", "bspline") else (tree.kind, *map(outline, tree.arguments))


def stacked(trees: Sequence[Any], which: Any) -> Any:
    """One tree for several of the same outline, with an array where their numbers differ: that of tree
    `which`.
    """
    first = trees[0]
    if all(tree == first for tree in trees[1:]):
        return first
    if not isinstance(first, Node):
        return np.array(trees)[which]
    return Node(
        first.kind, tuple(stacked(parts, which) for parts in zip(*(tree.arguments for tree in trees)))
    )


def in_time(tree: Tree, s: Array, length: float) -> Callable[[Any], Any]:
    """The tree at fixed points as a function of t, with all that does not change worked out once."""
    if not isinstance(tree, Node) or not _uses_time(tree):
        value = compile_tree(tree)(s, None, np.float64(length))
        return lambda t: value
    if not tree.arguments:
        return lambda t: t
    if tree.kind in ("table", "bspline"):
        whole = compile_tree(tree)
        return lambda t: whole(s, t, length)
    arguments = tree.arguments
    if tree.kind == "*":
        factors = _factors(tree)
        steady = [factor for factor in factors if not _uses_time(factor)]
        arguments = (*filter(_uses_time, factors), *([Node("*", tuple(steady))] if steady else []))
    first, *rest = (in_time(argument, s, length) for argument in arguments)
    if tree.kind in _PAIRWISE:
        return reduce(partial(_pair, _PAIRWISE[tree.kind]), rest, first)
    operation = operation_of(tree.kind)
    return lambda t: operation(first(t))


def _pair(
    binary: Callable[..., Any], left: Callable[[Any], Any], right: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    return lambda t: binary(left(t), right(t))


def _bind_length(tree: Tree, length: float) -> Tree:
    if not isinstance(tree, Node):
        return tree
    if not tree.arguments:
        return length if tree.kind == "L" else tree
    return combine(tree.kind, [_bind_length(argument, length) for argument in tree.arguments])


def _line(tree: Tree, variable: str, x: float) -> _Line | None:
    """The straight piece of the tree around x, if it is straight and involves nothing else."""
    if not isinstance(tree, Node):
        return 0.0, tree
    kind, arguments = tree
    if not arguments:
        return (1.0, 0.0) if kind == variable else None
    lines = [line for argument in arguments if (line := _line(argument, variable, x))]
    if len(lines) < len(arguments):
        return None
    (a, b), (c, d) = lines[0], lines[-1]
    if not any(slope for slope, _ in lines):
        return _line(combine(kind, [value for _, value in lines]), variable, x)
    if kind == "+":
        return sum(line[0] for line in lines), sum(line[1] for line in lines)
    if kind in ("-", "abs"):
        return (-a, -b) if kind == "-" or a * x + b < 0 else (a, b)
    if kind in ("min", "max"):
        return (min if kind == "min" else max)(lines, key=lambda line: line[0] * x + line[1])
    if kind == "*" and not (a and c):
        return a * d + b * c, b * d
    if kind == "/" and d and not c:
        return a / d, b / d
    return None


def _switches(node: Node) -> list[tuple[Tree, Tree]]:
    """The pairs whose crossing puts a kink in the node."""
    first, *rest = node.arguments
    if node.kind in ("min", "max"):
        return list(combinations(node.arguments, 2))
    knots: dict[str, Sequence[Tree]] = {"abs": [0.0], "bspline": [0.0, 1.0], "table": rest[: len(rest) // 2]}
    return [(first, knot) for knot in knots.get(node.kind, ())]


def _kinks(tree: Tree, variable: str) -> set[float]:
    if not isinstance(tree, Node) or not tree.arguments:
        return set()
    found: set[float] = set().union(*(_kinks(argument, variable) for argument in tree.arguments))
    switches = _switches(tree)
    reach = 1.0 + 2.0 * max(map(abs, found), default=0.0)
    for low, high in pairwise([-math.inf, *sorted(found), math.inf] if switches else []):
        inside = 0.5 * (max(low, -reach) + min(high, reach))
        for pair in switches:
            one, other = (_line(side, variable, inside) for side in pair)
            if one and other and one[0] != other[0]:
                crossing = (other[1] - one[1]) / (one[0] - other[0]) + 0.0
                if low < crossing < high:
                    found.add(crossing)
    return found


def kinks(tree: Tree, variable: str, length: float) -> tuple[float, ...]:
    """The values of s or t at which a switch with piecewise straight arguments flips."""
    return tuple(sorted(_kinks(_bind_length(tree, float(length)), variable)))
