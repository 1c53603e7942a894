"""Birkhoff's equations Ω a' = ∇B + ∂R/∂t."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import sympy as sp

from odecore.birkhoff.constructions import exterior_derivative
from odecore.birkhoff.discrete_forms import DiscreteForms
from odecore.checks import settle
from odecore.errors import InputError, SingularFormError
from odecore.geometry.frames import kernel_frame
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    aligned_latex,
    as_column,
    as_expression,
    as_parameters,
    as_symbols,
    column,
    gradient,
    inverse,
    jacobian,
    symbols_in,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import nonzero_entries, rank, sample
from odecore.systems.dynamics import Dynamics
from odecore.systems.model import Compiler, GradientForm, Model, Regularity

_DEGENERATE = (
    SingularFormError,
    "the two-form is singular and does not determine the motion; give `known_field`",
)


@dataclass(frozen=True, eq=False)
class Birkhoffian(Dynamics):
    """The stationary paths of ∫ (R·a' − B) dt, for a state a of any dimension.

    A singular two-form does not determine the motion; `known_field` then supplies a' and is checked against
    the equations. `constraints` are invariants that vanish on physical motions.
    """

    state: Symbolic = field()
    R: Symbolic = field()
    B: Symbolic = field()
    _: KW_ONLY
    known_field: Symbolic = None
    constraints: Symbolic = ()
    time: Symbolic = TIME
    parameters: Mapping[Any, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        state, (time,) = as_symbols(self.state, "the state"), as_symbols([self.time], "time")
        if not state:
            raise InputError("the state is empty; name at least one component")
        parameters = as_parameters(self.parameters)
        names = vocabulary((time, *state), self.parameters)
        settle(self, state=state, time=time, parameters=parameters)
        settle(self, R=as_column(self.R, names, "R", len(state)), B=as_expression(self.B, names, "B"))
        settle(self, constraints=as_column(self.constraints, names, "the constraints"))
        if self.known_field is not None:
            settle(self, known_field=as_column(self.known_field, names, "known_field", len(state)))
            for row, _ in nonzero_entries(self.residual(self.known_field), parameters):
                raise InputError(
                    f"R and B do not represent the field: Ω X − ∇B − ∂R/∂t is "
                    f"{tidy(self.residual(self.known_field)[row])} in the row of {state[row]}; "
                    "correct one of them"
                )

    @cached_property
    def two_form(self) -> Symbolic:
        """Ω = DRᵀ − DR."""
        return tidy(exterior_derivative(self.R, self.state))

    @cached_property
    def forcing(self) -> Symbolic:
        """∇B + ∂R/∂t."""
        return gradient(self.B, self.state) + jacobian(self.R, [self.time])

    @cached_property
    def rank(self) -> int:
        """The rank of Ω at generic points."""
        alive = nonzero_entries(self.two_form, self.parameters)
        values = sample(self.parameters, self.two_form)[0]
        return rank(
            values * [[(i, j) in alive for j in range(len(self.state))] for i in range(len(self.state))]
        )

    @property
    def is_regular(self) -> bool:
        return self.rank == len(self.state)

    @cached_property
    def kernel(self) -> Symbolic:
        """Columns along which the equations leave a' undetermined."""
        return kernel_frame(self.two_form, (self.time, *self.state), self.parameters)

    def residual(self, rates: Symbolic) -> Symbolic:
        """Ω a' − ∇B − ∂R/∂t for given a'."""
        return self.two_form * column(rates) - self.forcing

    @property
    def equations(self) -> tuple[Symbolic, ...]:
        """Birkhoff's equations, which exist even where Ω is singular."""
        left = self.two_form * column(sp.Derivative(a, self.time) for a in self.state)
        return tuple(sp.Eq(*sides, evaluate=False) for sides in zip(left, tidy(self.forcing)))

    def latex(self) -> str:
        left = self.two_form * column(sp.Symbol(rf"\dot{{{sp.latex(a)}}}") for a in self.state)
        return aligned_latex(zip(map(sp.latex, left), tidy(self.forcing)))

    @cached_property
    def vector_field(self) -> Symbolic:
        return tidy(-self.force_response * self.forcing) if self.known_field is None else self.known_field

    @cached_property
    def discrete(self) -> DiscreteForms:
        return DiscreteForms.of(self.state, self.R, self.B, self.time)

    # What follows serves the solvers.

    def require_regular(self, remedy: str) -> None:
        if not self.is_regular:
            raise SingularFormError(
                f"the two-form has rank {self.rank} in dimension {len(self.state)}, so Birkhoff's equations "
                f"leave the motion along its kernel undetermined; {remedy}"
            )

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return (self.R, self.B)

    @cached_property
    def force_response(self) -> Symbolic:
        """A force F enters as Ω a' = ∇B + ∂R/∂t − F."""
        self.require_regular("give `known_field`, or use a regular form of even dimension")
        return -inverse(self.two_form)

    @cached_property
    def parametric(self) -> Model:
        t, x, p = self.new_symbols()
        translate = self.parametric_translator(t, x, p)
        energy = translate(self.B)
        common: dict[str, Any] = {
            "energy": energy,
            "constraints": translate(self.constraints),
            "constraint_sizes": translate.term_sizes(self.constraints),
        }
        if self.known_field is not None and not self.is_regular:
            return Model(t, x, p, translate(self.known_field), **common)
        self.require_regular("give `known_field`, or use a regular form of even dimension")
        omega = translate(self.two_form)
        poisson = ca.solve(omega, ca.SX.eye(x.numel()))

        def gradient_form(function: Compiler) -> GradientForm:
            same, slope = function([x], [x]), ca.SX.sym("slope", x.numel())
            return GradientForm(same, same, function([x], [energy]), function([x, slope], [poisson @ slope]))

        autonomous = self.time.name not in symbols_in(self.R, self.B)
        return Model(
            t,
            x,
            p,
            rate=poisson @ translate(self.forcing)
            if self.known_field is None
            else translate(self.known_field),
            positions=x.numel() // 2 if self._is_canonical else 0,
            response=-poisson,
            regularity=(degeneracy(omega),) if self.known_field is None else (),
            canonical=x if self._is_canonical else None,
            gradient_form=gradient_form if autonomous else None,
            **common,
        )

    @property
    def _is_canonical(self) -> bool:
        """Whether Ω is constant and pairs the first half of the state with the second."""
        half, omega = len(self.state) // 2, self.two_form
        paired = all(entry == 0 for entry in (*omega[:half, :half], *omega[half:, half:]))
        return paired and not omega.has(self.time, *self.state)


def degeneracy(omega: Graph) -> Regularity:
    """|det Ω|, which vanishes to second order where the Pfaffian changes sign."""
    determinant = ca.SX(1)
    for pivot in ca.vertsplit(ca.diag(ca.qr(ca.densify(omega))[1])):
        determinant = determinant * ca.if_else(pivot == pivot, ca.fabs(pivot), 0)
    return Regularity(determinant, _DEGENERATE)
