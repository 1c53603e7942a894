"""Whether Ω a' + Δ = 0 comes from a variational principle."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_matrix,
    as_parameters,
    as_symbols,
    column,
    jacobian,
    require_shape,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import nonzero_entries


@dataclass(frozen=True)
class Violation:
    """A Helmholtz condition that fails, the indices (from 0) at which it does, and by how much."""

    condition: str
    indices: tuple[int, ...]
    residual: Symbolic

    def __str__(self) -> str:
        return f"{self.condition} fails at {self.indices} by {self.residual}"


@dataclass(frozen=True)
class HelmholtzReport:
    """True when the system is self-adjoint; else the first violation of each condition that fails."""

    violations: tuple[Violation, ...]

    def __bool__(self) -> bool:
        return not self.violations

    @property
    def failed(self) -> tuple[str, ...]:
        return tuple(violation.condition for violation in self.violations)

    def __str__(self) -> str:
        return "; ".join(map(str, self.violations)) or "self-adjoint"


def helmholtz(
    state: Symbolic,
    two_form: Symbolic,
    remainder: Symbolic,
    *,
    time: Symbolic = TIME,
    parameters: Mapping[Any, float] | None = None,
) -> HelmholtzReport:
    """Test two_form a' + remainder = 0, written Ω a' + Δ = 0, for three conditions.

    "antisymmetry": Ω_IJ = −Ω_JI. "closure": ∂_I Ω_JK + ∂_J Ω_KI + ∂_K Ω_IJ = 0.
    "compatibility": ∂Ω_IJ/∂t = ∂_J Δ_I − ∂_I Δ_J.
    """
    a, (time,) = as_symbols(state, "the state"), as_symbols([time], "time")
    values, names = as_parameters(parameters or {}), vocabulary((time, *a), parameters or {})
    omega, size = as_matrix(two_form, names, "the two-form"), len(a)
    require_shape(omega, size, size, "the two-form")
    curl = jacobian(as_column(remainder, names, "the remainder", size), a)
    slope = [jacobian(omega, [variable]).reshape(size, size) for variable in (*a, time)]
    pairs = list(itertools.product(range(size), repeat=2))
    conditions: dict[str, Mapping[Any, Symbolic]] = {
        "antisymmetry": {(i, j): omega[i, j] + omega[j, i] for i, j in pairs},
        "closure": {
            (i, j, k): slope[i][j, k] + slope[j][k, i] + slope[k][i, j]
            for i, j, k in itertools.combinations(range(size), 3)
        },
        "compatibility": {(i, j): slope[-1][i, j] - curl[i, j] + curl[j, i] for i, j in pairs},
    }
    violations = []
    for condition, residuals in conditions.items():
        for row, _ in nonzero_entries(column(residuals.values()), values)[:1]:
            indices = list(residuals)[row]
            violations.append(Violation(condition, indices, tidy(residuals[indices])))
    return HelmholtzReport(tuple(violations))
