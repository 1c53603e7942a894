"""SymPy expressions as a table of nodes, each of which names its operation and earlier rows."""

from typing import Any

import sympy as sp

from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic
from odecore.symbolic.parsing import bounded, checked_power
from odecore.symbolic.translation import FUNCTIONS

_CONSTANTS = {"pi": sp.pi, "E": sp.E, "True": sp.true, "False": sp.false}
_OPERATIONS = {kind.__name__: kind for kind in FUNCTIONS} | {
    "Pow": checked_power,
    "Piecewise": sp.Piecewise,
    "ExprCondPair": sp.functions.elementary.piecewise.ExprCondPair,
}


class FormulaTable:
    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._places: dict[Symbolic, int] = {}

    def place(self, node: Symbolic) -> int:
        if node not in self._places:
            self.rows.append(self._row(node))
            self._places[node] = len(self.rows) - 1
        return self._places[node]

    def _row(self, node: Symbolic) -> list[Any]:
        if node.is_Symbol:
            return ["Symbol", node.name, node._assumptions_orig]
        if node.is_Rational:
            return ["Rational", node.p, node.q]
        if node.is_Atom and str(node) in _CONSTANTS:
            return [str(node)]
        if node.is_Float or node.is_NumberSymbol:
            return ["Float", float(node)]
        if type(node).__name__ not in _OPERATIONS:
            raise InputError(f"cannot store {type(node).__name__} in {node}; use elementary functions")
        return [type(node).__name__, *map(self.place, node.args)]


def read_table(rows: list[Any]) -> list[Symbolic]:
    """Only the operations listed here are ever applied, and no text is evaluated."""
    built: list[Symbolic] = []
    for row in rows:
        match row:
            case ["Symbol", str(name), dict(assumptions)]:
                built.append(sp.Symbol(name, **{key: bool(value) for key, value in assumptions.items()}))
            case ["Rational", int(top), int(bottom)]:
                built.append(bounded(sp.Rational(top, bottom)))
            case ["Float", float(value)]:
                built.append(sp.Float(value))
            case [str(name)] if name in _CONSTANTS:
                built.append(_CONSTANTS[name])
            case [str(name), *places] if name in _OPERATIONS:
                node = _OPERATIONS[name](*(built[place] for place in places))
                built.append(bounded(node) if isinstance(node, sp.Expr) else node)
            case _:
                raise InputError(f"the formula {str(row)[:60]} is not one that this version writes")
    return built
