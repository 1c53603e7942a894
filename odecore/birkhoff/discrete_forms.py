"""The discrete action of one step, with its one-forms and two-form."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from odecore.birkhoff.constructions import exterior_derivative
from odecore.symbolic.expressions import Symbolic, column, gradient


@dataclass(frozen=True, eq=False)
class DiscreteForms:
    """Forms on pairs of points, by their components on `variables` = (t₀, a₀, t₁, a₁)."""

    variables: tuple[Symbolic, ...]
    action: Symbolic
    """P_d = R·δ − h B, at the midpoint."""

    @classmethod
    def of(cls, state: Symbolic, R: Symbolic, B: Symbolic, time: Symbolic) -> "DiscreteForms":
        before, after = (column(sp.Symbol(f"{s.name}_{end}") for s in (time, *state)) for end in (0, 1))
        middle = dict(zip((time, *state), (before + after) / 2))
        return cls((*before, *after), column([-B, *R]).xreplace(middle).dot(after - before))

    @cached_property
    def theta_minus(self) -> Symbolic:
        """Θ⁻ = p⁻·da₀ − B⁻ dt₀."""
        half = len(self.variables) // 2
        return column([*(-gradient(self.action, self.variables[:half])), *[0] * half])

    @cached_property
    def theta_plus(self) -> Symbolic:
        """Θ⁺ = p⁺·da₁ − B⁺ dt₁, so that dP_d = Θ⁺ − Θ⁻."""
        half = len(self.variables) // 2
        return column([*[0] * half, *gradient(self.action, self.variables[half:])])

    @cached_property
    def two_form(self) -> Symbolic:
        """dΘ⁺ = dΘ⁻, which the unprojected scheme preserves."""
        return exterior_derivative(self.theta_plus, self.variables)
