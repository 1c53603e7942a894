"""The multiplier equations of a `LagrangianSystem`, assembled in CasADi."""

from typing import TYPE_CHECKING

from odecore.numeric.evaluation import function
from odecore.numeric.linear import along, solve_definite, split, volume
from odecore.symbolic.translation import Graph, ca
from odecore.systems.model import Mechanics, Model, Regularity
from odecore.systems.reduced import DEPENDENT, INDEFINITE, METRIC_SINGULAR

if TYPE_CHECKING:
    from odecore.systems.lagrangian import LagrangianSystem


def chetaev_model(system: "LagrangianSystem") -> Model:
    """W v' = F + Aᵀ κ, with κ such that φ' = g + A v' = 0."""
    size = len(system.coordinates)
    t, x = ca.SX.sym("t"), ca.SX.sym("x", 2 * size)
    q, v = split(x, size)
    translate = system.translator(t, x)
    L, phi, holonomic = (
        translate(f) for f in (system.lagrangian, system.velocity_constraints, system.holonomic)
    )
    momentum, force = ca.gradient(L, v), ca.gradient(L, q) + translate(system.forces)
    W, A = ca.jacobian(momentum, v), ca.jacobian(phi, v)
    F, g = (
        force - along(momentum, ca.vertcat(t, q), ca.vertcat(1, v)),
        along(phi, ca.vertcat(t, q), ca.vertcat(1, v)),
    )
    yielding = solve_definite(W, A.T)
    coupling = A @ yielding

    def reaction(applied: Graph) -> Graph:
        return -A.T @ solve_definite(coupling, g + yielding.T @ (F + applied))

    def mechanics() -> Mechanics:
        parts = (function([t, q, v], [part]) for part in (x, v, momentum, force, phi, A))
        pack, drift, momenta, forces, constraints, normals = parts
        unpack = function([t, x], [q, v])
        return Mechanics(
            unpack, pack, drift, momenta, forces, constraints, normals, function([t, q], [holonomic])
        )

    response = solve_definite(W, ca.SX.eye(size)) - yielding @ solve_definite(coupling, yielding.T)
    return Model(
        t,
        x,
        rate=ca.vertcat(v, solve_definite(W, F + reaction(ca.SX(size, 1)))),
        positions=size,
        response=ca.vertcat(ca.SX(size, size), response),
        energy=ca.dot(momentum, v) - L,
        constraints=ca.vertcat(holonomic, phi),
        regularity=(
            Regularity(volume(W), METRIC_SINGULAR, INDEFINITE),
            Regularity(volume(A @ A.T), DEPENDENT),
        ),
        canonical=ca.vertcat(q, momentum),
        is_hamiltonian=phi.numel() == 0,
        reaction=reaction,
        mechanics=mechanics,
    )
