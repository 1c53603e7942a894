"""The multiplier equations of a `LagrangianSystem`, assembled in CasADi."""

from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import along, penalties, solve_definite, split, volume
from odecore.symbolic.expressions import Symbolic, column
from odecore.systems.dynamics import Dynamics
from odecore.systems.model import Compiler, Mechanics, Model, Regularity
from odecore.systems.regularity import DEPENDENT, INDEFINITE, METRIC_SINGULAR


def chetaev_model(
    system: Dynamics,
    lagrangian: Symbolic,
    forces: Symbolic,
    holonomic: Symbolic,
    constraints: Symbolic,
    massless: bool,
) -> Model:
    """W v' = F + Aᵀ κ, with κ such that φ' = g + A v' = 0.

    If some velocity is `massless`, adding Aᵀ α φ' = 0 to the equations makes W definite.
    """
    size = len(system.state) // 2
    t, x, p = system.new_symbols()
    q, v = split(x, size)
    translate = system.parametric_translator(t, x, p)
    L, phi, positional = translate(lagrangian), translate(constraints), translate(holonomic)
    momentum, force = ca.gradient(L, v), ca.gradient(L, q) + translate(forces)
    W, A = ca.jacobian(momentum, v), ca.jacobian(phi, v)
    F, g = (
        force - along(momentum, ca.vertcat(t, q), ca.vertcat(1, v)),
        along(phi, ca.vertcat(t, q), ca.vertcat(1, v)),
    )
    if massless:
        stiffened = A.T @ penalties(W, A)
        W, F = W + stiffened @ A, F - stiffened @ g
    yielding = solve_definite(W, A.T)
    coupling = A @ yielding

    def reaction(applied: Graph) -> Graph:
        return -A.T @ solve_definite(coupling, g + yielding.T @ (F + applied))

    def mechanics(function: Compiler) -> Mechanics:
        parts = (function([t, q, v], [part]) for part in (x, v, momentum, force, phi, A))
        pack, drift, momenta, applied, residuals, normals = parts
        unpack = function([t, x], [q, v])
        return Mechanics(
            unpack, pack, drift, momenta, applied, residuals, normals, function([t, q], [positional])
        )

    response = solve_definite(W, ca.SX.eye(size)) - yielding @ solve_definite(coupling, yielding.T)
    return Model(
        t,
        x,
        p,
        rate=ca.vertcat(v, solve_definite(W, F + reaction(ca.SX(size, 1)))),
        positions=size,
        response=ca.vertcat(ca.SX(size, size), response),
        energy=ca.dot(momentum, v) - L,
        constraints=ca.vertcat(positional, phi),
        constraint_sizes=translate.term_sizes(column([*holonomic, *constraints])),
        regularity=(
            Regularity(volume(A @ A.T), DEPENDENT),
            Regularity(volume(W), METRIC_SINGULAR, INDEFINITE),
        ),
        canonical=None if massless else ca.vertcat(q, momentum),
        is_hamiltonian=phi.numel() == 0,
        reaction=reaction,
        mechanics=mechanics,
    )
