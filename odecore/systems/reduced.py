"""The reduced equations of a `System`, assembled in CasADi.

Projecting the ambient balance of momentum onto the frame gives the same accelerations as the Christoffel
symbols, at the cost of a few directional derivatives. That is what keeps long chains quick.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from odecore.errors import ConstraintError, FrameError, MetricError
from odecore.numeric.evaluation import function
from odecore.numeric.linear import along, slope, solve_definite, split, volume
from odecore.symbolic.translation import Graph, Translator, bind, ca
from odecore.systems.model import GradientForm, Mechanics, Model, Regularity

if TYPE_CHECKING:
    from odecore.systems.system import System

FRAME_SINGULAR = FrameError, "the frame loses rank; give a frame that stays independent along this motion"
DEPENDENT = ConstraintError, "the constraints become dependent; restate them, or avoid this configuration"
METRIC_SINGULAR = MetricError, "the metric becomes singular; use coordinates that are regular here"
INDEFINITE = MetricError, "the metric is indefinite; check the signs of masses and inertias"


class Reduction:
    """The data of a system as CasADi expressions in its coordinates q and velocities y."""

    def __init__(self, system: "System") -> None:
        self.system, space = system, system.space
        self.t, self.x = ca.SX.sym("t"), ca.SX.sym("x", len(system.state))
        self.q, self.y = split(self.x, len(space.coordinates))
        self.translate = translate = Translator({**system.parameters, **bind(space.coordinates, self.q)})
        self.M, self.E, self.V = (
            translate(system.metric),
            translate(system.frame),
            translate(system.potential),
        )
        self.anchor = translate(space.anchor)
        self.brackets = {pair: translate(value) for pair, value in space.brackets.items()}
        self.G = self.E.T @ (self.M @ self.E)
        self.xi = ca.SX.sym("xi", space.rank)

    def bracket(self, first: Graph, second: Graph) -> Graph:
        value = along(second, self.q, self.anchor @ first) - along(first, self.q, self.anchor @ second)
        for (a, b), components in self.brackets.items():
            value = value + components * (first[a] * second[b] - first[b] * second[a])
        return value

    @cached_property
    def force(self) -> Graph:
        """(M ξ)'_a = ρ_a(L) − s^c_ab ξ^b (M ξ)_c in the absence of constraints."""
        momentum = self.M @ self.xi
        force = ca.densify(self.anchor.T @ slope(ca.dot(self.xi, momentum) / 2 - self.V, self.q))
        for (a, b), components in self.brackets.items():
            force[a] -= self.xi[b] * ca.dot(components, momentum)
            force[b] += self.xi[a] * ca.dot(components, momentum)
        return force

    def model(self) -> Model:
        q, y, M, E, G = self.q, self.y, self.M, self.E, self.G
        xi = E @ y
        drift = self.anchor @ xi
        unbalanced = function([q, self.xi], [self.force])(q, xi) - along(M @ xi, q, drift)
        group = self.system.pose_group
        quaternion = slice(group.translations, group.translations + 4) if group and group.axes == 3 else None
        regularity = [
            Regularity(volume(E.T @ E), FRAME_SINGULAR),
            Regularity(volume(G), METRIC_SINGULAR, INDEFINITE),
        ]
        free = self.system.space.is_tangent_bundle and self.system.frame.is_square
        constraints = sizes = ca.SX(0, 1)
        if self.system.constraints is not None:
            A = self.translate(self.system.constraints)
            regularity.insert(0, Regularity(volume(A @ A.T), DEPENDENT))
            constraints, sizes = A @ xi, ca.sum2(ca.fabs(A)) * ca.norm_1(xi)
        return Model(
            self.t,
            self.x,
            rate=ca.vertcat(drift, solve_definite(G, E.T @ unbalanced)),
            positions=q.numel(),
            response=ca.vertcat(ca.SX(q.numel(), y.numel()), solve_definite(G, ca.SX.eye(y.numel()))),
            energy=ca.dot(y, G @ y) / 2 + self.V,
            constraints=constraints,
            constraint_sizes=sizes,
            regularity=tuple(regularity),
            quaternion=quaternion,
            canonical=ca.vertcat(q, M @ xi if free else G @ y),
            is_hamiltonian=free,
            reaction=lambda applied: (
                M @ E @ solve_definite(G, E.T @ (unbalanced + applied)) - unbalanced - applied
            ),
            mechanics=self.mechanics,
            gradient_form=self.gradient_form,
        )

    def mechanics(self) -> Mechanics:
        t, q, xi = self.t, self.q, self.xi
        A = self.translate(self.system.annihilator)
        packed = ca.vertcat(q, solve_definite(self.G, self.E.T @ (self.M @ xi)))
        parts = (packed, self.anchor @ xi, self.M @ xi, self.force, A @ xi, A)
        pack, drift, momentum, force, constraints, normals = (function([t, q, xi], [part]) for part in parts)
        unpack = function([t, self.x], [q, self.E @ self.y])
        return Mechanics(
            unpack, pack, drift, momentum, force, constraints, normals, function([t, q], [ca.SX(0, 1)])
        )

    def gradient_form(self) -> GradientForm:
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
