"""The Lagrangian and Hamiltonian forms of a control problem, as SymPy. Bounds play no part here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import sympy as sp

from odecore.birkhoff.birkhoffian import Birkhoffian
from odecore.birkhoff.inverse import from_hamiltonian
from odecore.errors import InputError, SingularCostError
from odecore.symbolic.expressions import (
    Symbolic,
    aligned_latex,
    column,
    gradient,
    inverse,
    jacobian,
    rate_equations,
    tidy,
)
from odecore.symbolic.sampling import rank, sample
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs


@dataclass(frozen=True, eq=False)
class ControlGeometry:
    """For x = (q, y) with q' = ρ y and y' = f + Y u. Everything is derived on first use."""

    system: Dynamics
    inputs: Inputs
    input_symbols: tuple[Symbolic, ...]
    running_cost: Symbolic

    @cached_property
    def accelerations(self) -> tuple[Symbolic, ...]:
        """The symbols of y'."""
        return tuple(sp.Symbol(f"{y.name}'") for y in self._y)

    @cached_property
    def costates(self) -> tuple[Symbolic, ...]:
        """λ for each coordinate, then p for each velocity."""
        return tuple(sp.Symbol(f"{'lambda' if x in self._q else 'p'}_{x.name}") for x in self.system.state)

    @cached_property
    def multipliers(self) -> tuple[Symbolic, ...]:
        """ν, one for each unactuated direction."""
        return tuple(sp.symbols(f"nu1:{len(self.constraints) + 1}"))

    @cached_property
    def lagrangian(self) -> Symbolic:
        """𝓛(q, y, y'): the cost of the inputs that produce y'."""
        return self.running_cost.xreplace(dict(zip(self.input_symbols, self._inverse_dynamics[0])))

    @cached_property
    def constraints(self) -> Symbolic:
        """Φ(q, y, y'), which vanishes when some input produces y'. Empty under full actuation."""
        return self._inverse_dynamics[1]

    @cached_property
    def extended_lagrangian(self) -> Symbolic:
        """𝓛* = 𝓛 + ν·Φ."""
        return self.lagrangian + sum(nu * phi for nu, phi in zip(self.multipliers, self.constraints))

    @cached_property
    def euler_lagrange_equations(self) -> tuple[Symbolic, ...]:
        """In functions of time: q' = ρ y, Φ = 0, then the equations of λ and of ∂𝓛*/∂y'."""
        t, lambdas = self.system.time, self.costates[: len(self._q)]
        drift = column(self.system.vector_field[: len(self._q)])
        action = self.extended_lagrangian - sum(l * rate for l, rate in zip(lambdas, drift))
        timed = {s: sp.Function(s.name)(t) for s in (*self.system.state, *lambdas, *self.multipliers)}
        timed |= {rate: timed[y].diff(t) for rate, y in zip(self.accelerations, self._y)}
        left = column([*self._q, *lambdas, *self.legendre_transform]).xreplace(timed)
        right = column([*drift, *gradient(action, self.system.state)]).xreplace(timed)
        equations = [sp.Eq(a.diff(t), b, evaluate=False) for a, b in zip(left, right)]
        algebraic = [sp.Eq(phi, 0, evaluate=False) for phi in self.constraints.xreplace(timed)]
        return (*equations[: len(self._q)], *algebraic, *equations[len(self._q) :])

    @cached_property
    def legendre_transform(self) -> Symbolic:
        """p = ∂𝓛*/∂y'."""
        return gradient(self.extended_lagrangian, self.accelerations)

    @cached_property
    def regularity_matrix(self) -> Symbolic:
        """∂(p, Φ)/∂(y', ν), which is invertible exactly when `cost_hessian` is."""
        return tidy(
            jacobian([*self.legendre_transform, *self.constraints], (*self.accelerations, *self.multipliers))
        )

    @cached_property
    def cost_hessian(self) -> Symbolic:
        """C_uu."""
        return jacobian(gradient(self.running_cost, self.input_symbols), self.input_symbols)

    @cached_property
    def is_regular(self) -> bool:
        """Whether C_uu is invertible at generic points."""
        return rank(sample(self.system.parameters, self.cost_hessian)[0]) == len(self.input_symbols)

    @cached_property
    def optimal_inputs(self) -> Symbolic:
        """u(x, P), which solves C_u = Yᵀ p."""
        u = self.input_symbols
        if not self.is_regular:
            raise SingularCostError(f"C_uu = {self.cost_hessian.tolist()} is singular; penalise every input")
        balance = self._field.T * column(self.costates) - gradient(self.running_cost, u)
        if not self.cost_hessian.has(*u):
            return tidy(inverse(self.cost_hessian) * balance.xreplace(dict.fromkeys(u, sp.S.Zero)))
        real, drive = [sp.Dummy(real=True) for _ in u], [sp.Dummy(real=True) for _ in u]
        slopes = gradient(self.running_cost, u).xreplace(dict(zip(u, real)))
        try:
            roots = sp.solve(list(slopes - column(drive)), real, dict=True)
        except NotImplementedError:
            roots = []
        roots = [root for root in roots if len(root) == len(u) and not column(root.values()).has(sp.I)]
        if len(roots) != 1:
            raise InputError(
                f"C_u = Yᵀp has no single closed-form solution for {self.running_cost}; `solve` needs none"
            )
        return column(roots[0][ui] for ui in real).xreplace(
            dict(zip(drive, self._field.T * column(self.costates)))
        )

    @cached_property
    def hamiltonian(self) -> Symbolic:
        """H = P·x' − C at the optimal inputs, on T*D."""
        u = column(self.input_symbols)
        unmaximised = (
            column(self.costates).dot(self.system.vector_field + self._field * u) - self.running_cost
        )
        return unmaximised.xreplace(dict(zip(u, self.optimal_inputs)))

    @cached_property
    def hamilton_equations(self) -> tuple[Symbolic, ...]:
        """x' = ∂H/∂P and P' = −∂H/∂x."""
        x, H = self.system.state, self.hamiltonian
        return rate_equations(
            (*x, *self.costates), [*gradient(H, self.costates), *(-gradient(H, x))], self.system.time
        )

    @cached_property
    def hamiltonian_system(self) -> Birkhoffian:
        """The extremals as a system on (x, P), for `simulate`."""
        system = self.system
        return from_hamiltonian(
            self.hamiltonian, system.state, self.costates, time=system.time, parameters=system.parameters
        )

    def latex(self) -> str:
        rows = [
            (r"\mathcal{L}", self.lagrangian),
            *((rf"\Phi_{{{i + 1}}}", phi) for i, phi in enumerate(self.constraints)),
        ]
        rows += [("u", self.optimal_inputs), ("H", self.hamiltonian)]
        return aligned_latex(
            rows + [(rf"\dot{{{sp.latex(e.lhs.expr)}}}", e.rhs) for e in self.hamilton_equations]
        )

    @property
    def _y(self) -> tuple[Symbolic, ...]:
        return self.system.driven

    @property
    def _q(self) -> tuple[Symbolic, ...]:
        return self.system.state[: -len(self._y)]

    @cached_property
    def _field(self) -> Symbolic:
        return self.system.input_field(self.inputs)

    @cached_property
    def _inverse_dynamics(self) -> tuple[Symbolic, Symbolic]:
        """(u, Φ) = [Y Z]⁻¹ (y' − f), where Z holds the unit vectors that complete Y best."""
        Y = self._field[len(self._q) :, :]
        excess = column(self.accelerations) - column(self.system.vector_field[len(self._q) :])
        rows = actuated_rows(sample(self.system.parameters, Y)[0])
        u = inverse(tidy(Y[rows, :])) * excess[rows, :]
        return u, column(excess[row] - Y[row, :].dot(u) for row in range(Y.rows) if row not in rows)


def actuated_rows(fields: np.ndarray) -> list[int]:
    """The rows of an input matrix, sampled at several points, that stay furthest from singular."""
    count = fields.shape[2]
    if rank(fields) < count:
        raise InputError(
            f"the {count} inputs act in only {rank(fields)} independent directions, so the motion does not "
            "determine them; remove the redundant ones, or use the Hamiltonian form"
        )
    choices = {tuple(sorted(scipy.linalg.qr(field.T, pivoting=True)[2][:count].tolist())) for field in fields}
    return list(max(sorted(choices), key=lambda rows: np.abs(np.linalg.det(fields[:, list(rows)])).min()))
