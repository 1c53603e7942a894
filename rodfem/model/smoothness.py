"""What the tree of a formula tells of its features in time, so that they need not be searched for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rodfem.lie import Array
from rodfem.model.expressions import Node, Tree, compile_tree, operation_of, uses

_SUMS_AND_PRODUCTS, _WAVES, _KINKED = ("+", "-", "*"), ("sin", "cos"), ("min", "max", "abs", "table")
#: Functions that level off, with the arguments between which they do not.
_LEVELLING = {"tanh": (-20.0, 20.0), "exp": (-40.0, np.inf)}
_MOST_TURN = 0.3  # the change of an argument between two samples
_FEW_STATIONS = (0.03, 0.29, 0.52, 0.77)  # of the rod


def _is_polynomial(tree: Node) -> bool:
    """In its arguments that use time."""
    last = tree.arguments[-1]
    power = tree.kind == "**" and not isinstance(last, Node) and last in (2, 3, 4)
    return power or tree.kind in _SUMS_AND_PRODUCTS or (tree.kind == "/" and not uses(last, "t"))


def varied_numbers(trees: Sequence[Any]) -> list[Any] | None:
    """For trees of one outline, each number that differs, in all of them.

    None if one could move or sharpen a pulse or a jump in time, as sums, products and waves cannot.
    """
    first = trees[0]
    if all(tree == first for tree in trees):
        return []
    if not isinstance(first, Node):
        return [trees]
    parts = [varied_numbers(own) for own in zip(*(tree.arguments for tree in trees))]
    gentle = first.kind in _WAVES or (first.kind != "**" and _is_polynomial(first)) or not uses(first, "t")
    return [numbers for part in parts for numbers in part or ()] if gentle and None not in parts else None


def _is_straight(tree: Tree) -> bool:
    """Piece by piece in time, and alike along the rod, so that its kinks are known."""
    if not isinstance(tree, Node) or not tree.arguments:
        return tree != Node("s")
    timed = [uses(argument, "t") for argument in tree.arguments]
    linear = {"*": sum(timed) == 1, "/": not timed[-1], "table": not any(timed[1:])}
    return linear.get(tree.kind, tree.kind in ("+", "-", *_KINKED)) and all(map(_is_straight, tree.arguments))


def _envelopes(tree: Any) -> Iterator[Tree]:
    """The largest parts that vary along the rod and not in time."""
    if uses(tree, "t"):
        for argument in tree.arguments:
            yield from _envelopes(argument)
    elif uses(tree, "s"):
        yield tree


class _Unresolved(Exception):
    pass


def _sampled(tree: Any, s: Array, times: Array, length: float) -> Any:
    if not uses(tree, "t") or not tree.arguments or (tree.kind in _KINKED and _is_straight(tree)):
        return compile_tree(tree)(s, times, length)
    if not (_is_polynomial(tree) or tree.kind in _WAVES or (tree.kind in _LEVELLING and not uses(tree, "s"))):
        raise _Unresolved
    values = [_sampled(argument, s, times, length) for argument in tree.arguments]
    if tree.kind in (*_WAVES, *_LEVELLING):
        steps = felt = np.diff(values[0])
        if tree.kind in _LEVELLING:  # it may run off, but not come back between two samples
            felt = np.r_[np.diff(values[0].clip(*_LEVELLING[tree.kind])), np.diff(steps)]
        if not abs(felt).max() < _MOST_TURN:
            raise _Unresolved
    return operation_of(tree.kind)(*values)


def resolved(tree: Tree, s: Array, times: Array, length: float) -> Array | None:
    """Its values (some telling stations of those in the column s, times), if those hide nothing between them
    but known kinks.
    """
    picks = {int(len(s) * share) for share in _FEW_STATIONS}
    with np.errstate(all="ignore"):
        for envelope in _envelopes(tree):
            values = compile_tree(envelope)(s, None, np.float64(length))
            picks |= {int(values.argmin()), int(values.argmax())}
        try:
            found = np.atleast_2d(_sampled(tree, s[sorted(picks)], times, np.float64(length)))
        except _Unresolved:
            return None
    return found if np.isfinite(found).all() else None
