"""The geometry of a constraint distribution with a metric, as SymPy."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from odecore.geometry.algebroid import Algebroid
from odecore.symbolic.expressions import Symbolic, aligned_latex, column, gradient, inverse, jacobian, tidy


@dataclass(frozen=True, eq=False)
class Geometry:
    """Everything is derived on first use. Arrays are indexed [K, A, B], upper index first, from 0."""

    space: Algebroid
    ambient_metric: Symbolic
    frame: Symbolic
    potential: Symbolic
    velocities: tuple[Symbolic, ...]
    forces: Symbolic = None

    @cached_property
    def metric(self) -> Symbolic:
        """G = Eᵀ M E."""
        return tidy(self.frame.T * self.ambient_metric * self.frame)

    @cached_property
    def inverse_metric(self) -> Symbolic:
        return inverse(self.metric)

    @cached_property
    def anchor(self) -> Symbolic:
        """ρ, with q' = ρ y."""
        return tidy(self.space.anchor * self.frame)

    @cached_property
    def projector(self) -> Symbolic:
        """The orthogonal projector of ambient velocities onto the distribution."""
        return tidy(self.frame * self.inverse_metric * self.frame.T * self.ambient_metric)

    @cached_property
    def complementary_projector(self) -> Symbolic:
        return tidy(sp.eye(self.space.rank) - self.projector)

    def projected_bracket(self, first: Symbolic, second: Symbolic) -> Symbolic:
        """The projected bracket of two sections, all three by their components in the frame."""
        return tidy(self.inverse_metric * self._lowered_bracket(column(first), column(second)))

    @cached_property
    def structure_functions(self) -> Symbolic:
        """C^K_AB, the components of the projected bracket of e_A and e_B."""
        return self._raised(self._lowered_structure)

    @cached_property
    def christoffel_symbols(self) -> Symbolic:
        """Γ^K_AB by Koszul's formula. Γ^K_AB − Γ^K_BA = C^K_AB."""
        c, indices = self._lowered_structure, range(self.frame.cols)
        dG = [self.space.derivative(self.metric, self.frame[:, A]) for A in indices]
        return self._raised(
            {
                (A, B): column(
                    (dG[A][B, D] + dG[B][A, D] - dG[D][A, B] + c[A, B][D] + c[D, A][B] + c[D, B][A]) / 2
                    for D in indices
                )
                for A, B in c
            }
        )

    @cached_property
    def acceleration(self) -> Symbolic:
        """f^K = −Γ^K_AB y^A y^B − (G⁻¹)^KD (ρ_D(V) − forces · e_D)."""
        y, gamma, indices = self.velocities, self.christoffel_symbols, range(self.frame.cols)
        inertial = column(
            sum(gamma[K, A, B] * y[A] * y[B] for A in indices for B in indices) for K in indices
        )
        slope = self.anchor.T * gradient(self.potential, self.space.coordinates)
        if self.forces is not None:
            slope -= self.frame.T * self.forces
        return tidy(-inertial - self.inverse_metric * slope)

    @cached_property
    def energy(self) -> Symbolic:
        y = column(self.velocities)
        return (y.T * self.metric * y)[0] / 2 + self.potential

    @cached_property
    def reaction_force(self) -> Symbolic:
        """The covector that the constraints exert on free motion, in the ambient basis."""
        q, M, y = self.space.coordinates, self.ambient_metric, column(self.velocities)
        xi = self.frame * y
        momentum = M * xi
        rate = self.space.derivative(momentum, xi) + M * self.frame * self.acceleration
        metric_slopes = column(
            (xi.T * jacobian(M, [coordinate]).reshape(*M.shape) * xi)[0] / 2 for coordinate in q
        )
        force = sp.Matrix(self.space.anchor.T * (metric_slopes - gradient(self.potential, q)))
        for (a, b), components in self.space.brackets.items():
            force[a] -= xi[b] * components.dot(momentum)
            force[b] += xi[a] * components.dot(momentum)
        return tidy(rate - force if self.forces is None else rate - force - self.forces)

    def latex(self) -> str:
        """The frame, metric, anchor, projector and the nonzero C and Γ, with indices from 1."""
        rows = [("E", self.frame), ("G", self.metric), (r"\rho", self.anchor), ("P", self.projector)]
        for letter, array in (("C", self.structure_functions), (r"\Gamma", self.christoffel_symbols)):
            for K, A, B in itertools.product(range(self.frame.cols), repeat=3):
                if array[K, A, B] != 0:
                    rows.append((f"{letter}^{{{K + 1}}}_{{{A + 1},{B + 1}}}", array[K, A, B]))
        return aligned_latex(rows)

    def _lowered_bracket(self, first: Symbolic, second: Symbolic) -> Symbolic:
        return (
            self.frame.T * self.ambient_metric * self.space.bracket(self.frame * first, self.frame * second)
        )

    @cached_property
    def _lowered_structure(self) -> dict[tuple[int, int], Symbolic]:
        """c_ABD, as a column over D for each (A, B)."""
        size = self.frame.cols
        basis, lowered = sp.eye(size), {(A, A): sp.zeros(size, 1) for A in range(size)}
        for A, B in itertools.combinations(range(size), 2):
            lowered[A, B] = tidy(self._lowered_bracket(basis[:, A], basis[:, B]))
            lowered[B, A] = -lowered[A, B]
        return lowered

    def _raised(self, lowered: dict[tuple[int, int], Symbolic]) -> Symbolic:
        raised = {pair: tidy(self.inverse_metric * value) for pair, value in lowered.items()}
        indices = range(self.frame.cols)
        return sp.ImmutableDenseNDimArray(
            [[[raised[A, B][K] for B in indices] for A in indices] for K in indices]
        )
