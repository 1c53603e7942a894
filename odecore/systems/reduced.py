"""The reduced equations of a `System`, assembled in CasADi.

Projecting the ambient balance of momentum onto the frame gives the same accelerations as the Christoffel
symbols, at the cost of a few directional derivatives. That is what keeps long chains quick.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from odecore.geometry.algebroid import Algebroid
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import along, slope, solve_definite, split, volume
from odecore.symbolic.expressions import Symbolic
from odecore.symbolic.translation import bind
from odecore.systems.dynamics import Dynamics
from odecore.systems.model import Compiler, GradientForm, Mechanics, Model, Regularity
from odecore.systems.regularity import DEPENDENT, FRAME_SINGULAR, INDEFINITE, METRIC_SINGULAR


class Parts(NamedTuple):
    """The formulas of a `System`. `annihilator` derives the constraints if they were not given."""

    space: Algebroid
    metric: Symbolic
    frame: Symbolic
    potential: Symbolic
    constraints: Symbolic | None
    holonomic: Symbolic
    forces: Symbolic | None
    kinetic_energy: Symbolic | None
    annihilator: Callable[[], Symbolic]


def ambient_symbols(rank: int) -> tuple[Symbolic, ...]:
    """The components of ξ in a kinetic energy. Their names are no identifiers, so none is taken."""
    return tuple(sp.Symbol(f"ξ[{index}]") for index in range(rank))


class Reduction:
    """The data of a system as CasADi expressions in its coordinates q, velocities y and parameters p.

    With `values`, the parameters are numbers.
    """

    def __init__(self, system: Dynamics, parts: Parts, values: Iterable[float] | None = None) -> None:
        self.parts, space = parts, parts.space
        self.t, self.x, self.p = system.new_symbols()
        if values is not None:
            self.p = ca.SX(ca.DM(list(values)))
        self.q, self.y = split(self.x, len(space.coordinates))
        self.translate = translate = system.parametric_translator(self.t, self.x, self.p)
        self.M, self.E, self.V = translate(parts.metric), translate(parts.frame), translate(parts.potential)
        self.anchor = translate(space.anchor)
        self.brackets = {pair: translate(value) for pair, value in space.brackets.items()}
        self.xi = ca.SX.sym("xi", space.rank)
        if parts.kinetic_energy is None:
            self._momentum = self.M @ self.xi
            self.T = ca.dot(self.xi, self._momentum) / 2
        else:
            self.T = system.parametric_translator(
                self.t, self.x, self.p, **bind(ambient_symbols(space.rank), self.xi)
            )(parts.kinetic_energy)
            self._momentum = ca.gradient(self.T, self.xi)
        self.G = ca.triu2symm(ca.triu(self.E.T @ self.momentum(self.E)))
        self.loads = ca.SX(space.rank, 1) if parts.forces is None else translate(parts.forces)

    def momentum(self, velocities: Graph) -> Graph:
        """M times each column."""
        columns = ca.horzsplit(ca.densify(velocities))
        return ca.horzcat(*(ca.substitute(self._momentum, self.xi, column) for column in columns))

    def bracket(self, first: Graph, second: Graph) -> Graph:
        value = along(second, self.q, self.anchor @ first) - along(first, self.q, self.anchor @ second)
        for (a, b), components in self.brackets.items():
            value = value + components * (first[a] * second[b] - first[b] * second[a])
        return value

    @cached_property
    def force(self) -> Graph:
        """(M ξ)'_a = ρ_a(L) − s^c_ab ξ^b (M ξ)_c in the absence of constraints."""
        momentum = self._momentum
        force = ca.densify(self.anchor.T @ slope(self.T - self.V, self.q))
        for (a, b), components in self.brackets.items():
            force[a] -= self.xi[b] * ca.dot(components, momentum)
            force[b] += self.xi[a] * ca.dot(components, momentum)
        return force

    def model(self) -> Model:
        q, y, M, E, G, parts = self.q, self.y, self.M, self.E, self.G, self.parts
        xi = E @ y
        drift = self.anchor @ xi
        unbalanced = (
            ca.substitute(self.force, self.xi, ca.densify(xi))
            - along(self.momentum(xi), q, drift)
            + self.loads
        )
        regularity = [
            Regularity(volume(E.T @ E), FRAME_SINGULAR),
            Regularity(volume(G), METRIC_SINGULAR, INDEFINITE),
        ]
        free = parts.space.is_tangent_bundle and parts.frame.is_square
        constraints, sizes = self.translate(parts.holonomic), self.translate.term_sizes(parts.holonomic)
        if parts.constraints is not None:
            A = self.translate(parts.constraints)
            regularity.insert(0, Regularity(volume(A @ A.T), DEPENDENT))
            constraints = ca.vertcat(constraints, A @ xi)
            sizes = ca.vertcat(sizes, ca.sum2(ca.fabs(A)) * ca.norm_1(xi))
        return Model(
            self.t,
            self.x,
            self.p,
            rate=ca.vertcat(drift, solve_definite(G, E.T @ unbalanced)),
            positions=q.numel(),
            response=ca.vertcat(ca.SX(q.numel(), y.numel()), solve_definite(G, ca.SX.eye(y.numel()))),
            energy=ca.dot(y, G @ y) / 2 + self.V,
            constraints=constraints,
            constraint_sizes=sizes,
            regularity=tuple(regularity),
            built_in=0 if parts.constraints is None else parts.constraints.rows,
            unit_vectors=parts.space.unit_vectors,
            loaded=None
            if parts.forces is None
            else ca.vertcat(ca.SX(q.numel(), 1), solve_definite(G, E.T @ self.loads)),
            quaternion=parts.space.quaternion,
            canonical=ca.vertcat(q, M @ xi if free else G @ y),
            is_hamiltonian=free,
            reaction=lambda applied: (
                M @ E @ solve_definite(G, E.T @ (unbalanced + applied)) - unbalanced - applied
            ),
            mechanics=self.mechanics,
            gradient_form=self.gradient_form,
        )

    def mechanics(self, function: Compiler) -> Mechanics:
        t, q, xi = self.t, self.q, self.xi
        A = self.translate(self.parts.annihilator())
        y = solve_definite(self.G, self.E.T @ (self.M @ xi))
        applied = self.force + ca.substitute(self.loads, self.y, ca.densify(y))
        parts = (ca.vertcat(q, y), self.anchor @ xi, self.M @ xi, applied, A @ xi, A)
        pack, drift, momentum, force, constraints, normals = (function([t, q, xi], [part]) for part in parts)
        unpack = function([t, self.x], [q, self.E @ self.y])
        return Mechanics(
            unpack, pack, drift, momentum, force, constraints, normals, function([t, q], [ca.SX(0, 1)])
        )

    def gradient_form(self, function: Compiler) -> GradientForm:
        """In w = (q, μ): Π = [[0, ρ], [−ρᵀ, −S]] with S_AB = C^K_AB μ_K."""
        q, E = self.q, self.E
        mu, g = ca.SX.sym("mu", self.y.numel()), ca.SX.sym("g", self.x.numel())
        w, (g_q, g_mu) = ca.vertcat(q, mu), split(g, q.numel())
        y = solve_definite(self.G, mu)
        momentum, rho = self.M @ (E @ y), self.anchor @ E
        turning = ca.vertcat(*(ca.dot(momentum, self.bracket(e, E @ g_mu)) for e in ca.horzsplit(E)))
        return GradientForm(
            lift=function([self.x], [ca.vertcat(q, self.G @ self.y)]),
            drop=function([w], [ca.vertcat(q, y)]),
            energy=function([w], [ca.dot(mu, y) / 2 + self.V]),
            skew=function([w, g], [ca.vertcat(rho @ g_mu, -rho.T @ g_q - turning)]),
        )
