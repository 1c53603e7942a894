"""From SymPy to CasADi, keeping shared subexpressions shared."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from odecore.errors import InputError
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.expressions import Symbolic

_SAME_NAME = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp log sign erf floor"


def _folded(operation: Callable[[Graph, Graph], Graph]) -> Callable[..., Graph]:
    return lambda *operands: functools.reduce(operation, operands)


FUNCTIONS: dict[Any, Callable[..., Graph]] = {getattr(sp, n): getattr(ca, n) for n in _SAME_NAME.split()} | {
    sp.Add: _folded(operator.add),
    sp.Mul: _folded(operator.mul),
    sp.Min: _folded(ca.fmin),
    sp.Max: _folded(ca.fmax),
    sp.And: _folded(ca.logic_and),
    sp.Or: _folded(ca.logic_or),
    sp.Not: ca.logic_not,
    sp.Abs: ca.fabs,
    sp.cot: lambda x: ca.cos(x) / ca.sin(x),
    sp.sec: lambda x: 1 / ca.cos(x),
    sp.csc: lambda x: 1 / ca.sin(x),
    sp.re: lambda x: x,
    sp.im: lambda x: ca.SX(0),
    sp.Heaviside: lambda x, middle=0.5: ca.if_else(x == 0, middle, x > 0),
    sp.StrictLessThan: operator.lt,
    sp.LessThan: operator.le,
    sp.StrictGreaterThan: operator.gt,
    sp.GreaterThan: operator.ge,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
}


class Translator:
    """Translates SymPy expressions and matrices, given the value of each symbol by name."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)
        self._done: dict[Symbolic, Graph] = {}
        self._sizes: dict[Symbolic, Graph] = {}

    def __call__(self, item: Symbolic) -> Graph:
        return self._each(item, self._value)

    def magnitude(self, item: Symbolic) -> Graph:
        """The size the value would have if no terms cancelled: the scale of its rounding error."""
        return self._each(item, self._size)

    @staticmethod
    def _each(item: Symbolic, translate: Callable[[Symbolic], Graph]) -> Graph:
        if not item.is_Matrix:
            return translate(item)
        matrix = ca.SX(*item.shape)
        for (row, column), entry in item.todok().items():
            matrix[row, column] = translate(entry)
        return matrix

    def _value(self, node: Symbolic) -> Graph:
        if node not in self._done:
            self._done[node] = self._translate(node)
        return self._done[node]

    def _translate(self, node: Symbolic) -> Graph:
        if node.is_Symbol:
            if node.name not in self._values:
                raise InputError(
                    f"the symbol {node.name!r} has no value here; give it one in `parameters`, "
                    f"or use only: {', '.join(self._values)}"
                )
            return ca.SX(self._values[node.name])
        if node.is_Number or node.is_NumberSymbol:
            return ca.SX(float(node))
        if node is sp.true or node is sp.false:
            return ca.SX(float(bool(node)))
        if node.is_Pow:
            base = self._value(node.base)
            if node.exp.is_Rational and node.exp.q == 2:
                return ca.sqrt(base) ** int(node.exp.p)
            return base ** self._value(node.exp)
        if isinstance(node, sp.Piecewise):
            value = ca.SX(float("nan"))
            for piece, condition in reversed(node.args):
                value = ca.if_else(self._value(condition), self._value(piece), value)
            return value
        if node.func not in FUNCTIONS:
            raise InputError(f"cannot compute {node.func.__name__} in {node}; use elementary functions")
        return FUNCTIONS[node.func](*map(self._value, node.args))

    def term_sizes(self, column: Symbolic) -> Graph:
        """`magnitude`, with that of each function's arguments carried through its slope."""
        sizes: dict[Symbolic, Graph] = {}

        def size(node: Symbolic) -> Graph:
            if node not in sizes:
                if node.is_Add or node.is_Mul:
                    sizes[node] = FUNCTIONS[node.func](*map(size, node.args))
                else:
                    sizes[node] = ca.fabs(self._value(node)) + carried(node)
            return sizes[node]

        def carried(node: Symbolic) -> Graph:
            if not (node.is_Pow or node.func in FUNCTIONS) or node.args[0].is_Number:
                return ca.SX(0)
            first, inner = node.args[0], ca.SX.sym("inner")
            others = [self._value(argument) for argument in node.args[1:]]
            outer = inner ** others[0] if node.is_Pow else FUNCTIONS[node.func](inner, *others)
            slope = ca.fabs(ca.substitute(ca.gradient(outer, inner), inner, self._value(first)))
            return ca.if_else(slope < math.inf, slope * size(first), 0)

        return self._each(column, size)

    def _size(self, node: Symbolic) -> Graph:
        if node not in self._sizes:
            if node.is_Add or node.is_Mul:
                self._sizes[node] = FUNCTIONS[node.func](*map(self._size, node.args))
            elif node.is_Pow and node.exp.is_Integer and node.exp > 0:
                self._sizes[node] = self._size(node.base) ** int(node.exp)
            else:
                self._sizes[node] = ca.fabs(self._value(node))
        return self._sizes[node]


def bind(symbols: Symbolic, values: Graph) -> dict[str, Graph]:
    """Each symbol's name with the matching component of a vector."""
    return {symbol.name: values[index] for index, symbol in enumerate(symbols)}
