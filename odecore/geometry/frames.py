"""Deriving a smooth frame of a kernel."""

from collections.abc import Mapping

import sympy as sp

from odecore.errors import FrameError
from odecore.symbolic.expressions import Symbolic, nodes, symbols_in, tidy, written_size
from odecore.symbolic.sampling import nonzero_entries

MAX_TERMS = 5000


def kernel_frame(matrix: Symbolic, coordinates: Symbolic, parameters: Mapping[str, float]) -> Symbolic:
    """Columns that span the kernel of a matrix at generic points.

    Elimination prefers pivots that cannot vanish, and each column is cleared of denominators, so that
    (-sin θ, cos θ) gives (cos θ, sin θ) and not (1, tan θ).
    """
    names = {symbol.name for symbol in coordinates}
    work = sp.Matrix(matrix).applyfunc(_exact)
    pivots: dict[int, int] = {}
    while entries := [
        entry for entry in nonzero_entries(work, parameters) if entry[0] not in pivots.values()
    ]:
        row, pivot = min(entries, key=lambda entry: (*_pivot_cost(work[entry], names), -entry[1]))
        work[row, :] = work[row, :] / work[row, pivot]
        for other in range(work.rows):
            if other != row and work[other, pivot] != 0:
                work[other, :] = (work[other, :] - work[other, pivot] * work[row, :]).applyfunc(_reduced)
        alive = set(nonzero_entries(work, parameters))
        work = sp.Matrix(*work.shape, lambda i, j: work[i, j] if (i, j) in alive else 0)  # noqa: B023
        pivots[pivot] = row
    columns = [sp.zeros(work.cols, 0)]
    for free in range(work.cols):
        if free not in pivots:
            vector = [
                -work[pivots[j], free] if j in pivots else sp.Integer(j == free) for j in range(work.cols)
            ]
            columns.append(sp.Matrix(_cleared(vector, names)))
    return sp.ImmutableMatrix(sp.Matrix.hstack(*columns))


def _exact(entry: Symbolic) -> Symbolic:
    return entry.xreplace({node: sp.Rational(str(node)) for node in nodes(entry) if node.is_Float})


def _pivot_cost(entry: Symbolic, coordinates: set[str]) -> tuple[bool, bool, int]:
    return bool(coordinates & set(symbols_in(entry))), entry not in (1, -1), sum(1 for _ in nodes(entry))


def _reduced(entry: Symbolic) -> Symbolic:
    if written_size(entry) > MAX_TERMS:
        raise FrameError(
            f"deriving a basis needs formulas of over {MAX_TERMS} terms; give frame and constraints"
        )
    return tidy(entry)


def _cleared(vector: list[Symbolic], coordinates: set[str]) -> list[Symbolic]:
    """Multiply by the denominators that depend on the coordinates."""
    for index in range(len(vector)):
        entry = vector[index].replace(sp.tan, lambda x: sp.sin(x) / sp.cos(x))
        denominator = sp.fraction(sp.together(entry))[1]
        varying = [f for f in sp.Mul.make_args(denominator) if coordinates & set(symbols_in(f))]
        if varying:
            vector = [tidy(component * sp.Mul(*varying)) for component in vector]
    return vector
