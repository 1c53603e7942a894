"""Turning what users write into SymPy. Symbols are identified by name alone."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices import dotprodsimp

from odecore.checks import FrozenMapping, brief, finite
from odecore.errors import InputError
from odecore.symbolic.parsing import parse

Symbolic = Any
"""A SymPy symbol, expression or matrix; as an argument also numbers, text and nested lists of them."""

TIME = sp.Symbol("t")
_SIMPLIFY_BELOW = 500
_SIMPLIFY_ANY_BELOW = 80
MAX_PRINTED = 500_000
_NOT_REAL = frozenset((sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I))


def nodes(*items: Symbolic) -> Iterator[Symbolic]:
    """Each distinct subexpression once. SymPy's own walks revisit shared ones, at exponential cost."""
    seen = set()
    pending = [entry for item in items for entry in (item if item.is_Matrix else [item])]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending.extend(node.args)
            yield node


def symbols_in(*items: Symbolic) -> dict[str, Symbolic]:
    return dict(sorted({node.name: node for node in nodes(*items) if node.is_Symbol}.items()))


def as_symbols(values: Any, what: str) -> tuple[Symbolic, ...]:
    """Symbols from a sequence of symbols or names, or from one string of names."""
    if isinstance(values, str):
        values = values.replace(",", " ").split()
    entries = list(values) if np.iterable(values) else [values]
    for entry in entries:
        if not (isinstance(entry, sp.Symbol) or isinstance(entry, str) and entry.isidentifier()):
            raise InputError(f"{what} must be SymPy symbols or names, not {brief(entry)}")
    return tuple(sp.Symbol(entry) if isinstance(entry, str) else entry for entry in entries)


def as_parameters(values: Any) -> Mapping[str, float]:
    if not isinstance(values, Mapping):
        raise InputError(f"parameters must map names to numbers, not {brief(values)}")
    return FrozenMapping({str(name): finite(value, f"parameter {name}") for name, value in values.items()})


def vocabulary(symbols: Iterable[Symbolic], parameters: Iterable[Any] = ()) -> dict[str, Symbolic]:
    """The symbols that formulas may use, by name. No name may have two meanings."""
    names: dict[str, Symbolic] = {}
    for symbol in (*symbols, *(p if isinstance(p, sp.Symbol) else sp.Symbol(str(p)) for p in parameters)):
        if symbol.name in names:
            raise InputError(f"the name {symbol.name!r} is used for two things; rename one")
        names[symbol.name] = symbol
    return names


def as_expression(value: Any, names: Mapping[str, Symbolic], what: str) -> Symbolic:
    if isinstance(value, str):
        value = parse(value, names, what)
    elif isinstance(value, numbers.Real) and not isinstance(value, sp.Basic):
        number = finite(value, what)
        value = sp.Integer(int(number)) if number.is_integer() and abs(number) < 2**53 else sp.Float(number)
    if not isinstance(value, sp.Expr) or value.is_Matrix:
        raise InputError(
            f"{what} must be a scalar: a number, a formula or a SymPy expression, not {brief(value)}"
        )
    renamed = {}
    for node in nodes(value):
        if node in _NOT_REAL:
            raise InputError(f"{what} contains {node}; it must be real and finite")
        if isinstance(node, sp.core.function.AppliedUndef):
            raise InputError(f"{what} contains the undefined function {node}; use symbols, or from_mechanics")
        if node.is_Symbol and names.get(node.name, node) != node:
            renamed[node] = names[node.name]
    return value.xreplace(renamed) if renamed else value


def as_matrix(value: Any, names: Mapping[str, Symbolic], what: str) -> Symbolic:
    """An immutable matrix; a flat sequence or a scalar becomes a column."""
    if isinstance(value, str):
        value = parse(value, names, what)
    if isinstance(value, sp.MatrixBase):
        return sp.ImmutableMatrix(*value.shape, [as_expression(entry, names, what) for entry in value])
    rows = list(value) if np.iterable(value) else [value]
    rows = [list(row) if np.iterable(row) and not isinstance(row, str) else [row] for row in rows]
    if len({len(row) for row in rows}) > 1:
        raise InputError(f"the rows of {what} have different lengths: {[len(row) for row in rows]}")
    return sp.ImmutableMatrix([[as_expression(entry, names, what) for entry in row] for row in rows])


def as_column(value: Any, names: Mapping[str, Symbolic], what: str, size: int | None = None) -> Symbolic:
    matrix = as_matrix(value, names, what)
    if min(matrix.shape) > 1 or size not in (None, len(matrix)):
        wanted = "expressions" if size is None else f"{size} expressions"
        raise InputError(f"{what} must be a list of {wanted}, not {matrix.rows} x {matrix.cols}")
    return column(matrix)


def column(entries: Iterable[Symbolic]) -> Symbolic:
    entries = list(entries)
    return sp.ImmutableMatrix(len(entries), 1, entries)


def product(left: Symbolic, right: Symbolic) -> Symbolic:
    """The matrix product. SymPy's own asks whether each factor of a zero is finite, which is slow."""
    pairs = itertools.product(left.tolist(), right.T.tolist())
    entries = [sp.Add(*(a * b for a, b in zip(*pair) if sp.S.Zero not in {a, b})) for pair in pairs]
    return sp.ImmutableMatrix(left.rows, right.cols, entries)


def require_shape(matrix: Symbolic, rows: int, columns: int, what: str) -> None:
    if matrix.shape != (rows, columns):
        raise InputError(f"{what} must be {rows} x {columns}, not {matrix.rows} x {matrix.cols}")


def jacobian(entries: Symbolic, variables: Symbolic) -> Symbolic:
    """The Jacobian, with every symbol taken as real so that |x| has a derivative."""
    entries, variables = column(entries), column(variables)
    real = {}
    if any(isinstance(node, sp.Abs | sp.sign) for node in nodes(entries)):
        real = {s: sp.Dummy(name, real=True) for name, s in symbols_in(entries, variables).items()}
    entries = entries.xreplace(real) if real else entries
    slopes = [
        [derive(entry) for entry in entries] for derive in map(_differentiator, variables.xreplace(real))
    ]
    matrix = sp.ImmutableMatrix(len(entries), len(variables), lambda row, index: slopes[index][row])
    return matrix.xreplace({dummy: symbol for symbol, dummy in real.items()}) if real else matrix


def _differentiator(variable: Symbolic) -> Callable[[Symbolic], Symbolic]:
    """d/d variable, which visits each shared subexpression once."""

    @cache
    def derive(node: Symbolic) -> Symbolic:
        if node.is_Add:
            return sp.Add(*map(derive, node.args))
        if node.is_Mul:
            varying = [(k, slope) for k, slope in enumerate(map(derive, node.args)) if slope != 0]
            return sp.Add(*(sp.Mul(*node.args[:k], slope, *node.args[k + 1 :]) for k, slope in varying))
        if node.is_Pow and node.exp.is_Number:
            return (
                sp.S.Zero
                if derive(node.base) == 0
                else node.exp * node.base ** (node.exp - 1) * derive(node.base)
            )
        return sp.S.Zero if node.is_Number else node.diff(variable)

    return derive


def written_size(item: Symbolic) -> int:
    """The number of nodes once every shared subexpression is written out."""

    @cache
    def size(node: Symbolic) -> int:
        return 1 + sum(map(size, node.args))

    return sum(map(size, item if item.is_Matrix else [item]))


def gradient(expression: Symbolic, variables: Iterable[Symbolic]) -> Symbolic:
    return jacobian([expression], variables).T


def tidy(item: Symbolic) -> Symbolic:
    """Simplify what is small enough for simplification to end soon."""
    if item.is_Matrix:
        return sp.ImmutableMatrix(item.applyfunc(tidy))
    if item.is_Atom or (size := written_size(item)) > _SIMPLIFY_BELOW:
        return item
    angles = {node.args for node in nodes(item) if isinstance(node, sp.sin | sp.cos | sp.tan)}
    return sp.simplify(item) if len(angles) <= 2 or size <= _SIMPLIFY_ANY_BELOW else item


def inverse(matrix: Symbolic) -> Symbolic:
    """By cofactors, which need no pivot that might vanish where the matrix is regular."""
    if all(entry.is_Number for entry in matrix):
        return matrix.inv()
    with dotprodsimp(False):
        return tidy(tidy(matrix.adjugate(method="berkowitz")) * tidy(matrix.det(method="berkowitz")) ** -1)


def rate_equations(
    state: Iterable[Symbolic], rates: Iterable[Symbolic], time: Symbolic
) -> tuple[Symbolic, ...]:
    return tuple(sp.Eq(sp.Derivative(x, time), rate, evaluate=False) for x, rate in zip(state, rates))


def aligned_latex(rows: Iterable[tuple[str, Symbolic]]) -> str:
    rows = list(rows)
    if (size := sum(written_size(right) for _, right in rows)) > MAX_PRINTED:
        raise InputError(
            f"these formulas have {size} terms, over the {MAX_PRINTED} that can be printed; "
            "use a smaller system"
        )
    lines = [f"{left} &= {sp.latex(right)}" for left, right in rows]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
