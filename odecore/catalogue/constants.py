"""Physical parameters that stay symbols in formulas and carry their values beside them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import brief, finite, positive
from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic


class Constants:
    def __init__(self) -> None:
        self.values: dict[Symbolic, float] = {}

    def real(
        self, symbol: str, value: Any, what: str, check: Callable[[Any, str], float] = finite
    ) -> Symbolic:
        if isinstance(value, sp.Expr) and value.free_symbols:
            return value
        self.values[sp.Symbol(symbol)] = check(value, what)
        return sp.Symbol(symbol)

    def positive(self, symbol: str, value: Any, what: str) -> Symbolic:
        return self.real(symbol, value, what, positive)

    def several(
        self, symbols: str, values: Any, what: str, check: Callable[[Any, str], float] = finite
    ) -> Symbolic:
        names = symbols.split()
        if not np.iterable(values) or len(list(values)) != len(names):
            raise InputError(f"{what} needs {len(names)} values, not {brief(values)}")
        return [self.real(name, value, what, check) for name, value in zip(names, values)]

    def inertia(self, tensor: Any) -> Symbolic:
        """A 3 x 3 tensor, or its three principal moments."""
        rows = np.array(tensor, dtype=object)
        if rows.shape == (3,):
            return sp.diag(*self.several("I11 I22 I33", rows, "inertia", positive))
        if rows.shape != (3, 3):
            raise InputError(
                f"inertia must be a 3 x 3 tensor or three principal moments, not {brief(tensor)}"
            )

        def entry(i: int, j: int) -> Symbolic:
            if rows[i, j] == 0:
                return sp.S.Zero
            if rows[i, j] == rows[j, i]:
                i, j = sorted((i, j))
            return self.real(f"I{i + 1}{j + 1}", rows[i, j], "inertia")

        return sp.Matrix(3, 3, lambda i, j: entry(int(i), int(j)))
