"""General constraints, and models from sympy.physics.mechanics."""

import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy.physics import mechanics as me

import odecore as oc


@pytest.fixture(scope="module")
def affine():
    return oc.LagrangianSystem("(v1**2 + v2**2)/2", "q1 q2", "v1 v2", ["v1 + t*v2 - q2 + t"])


def test_multipliers_and_reactions_in_closed_form(affine):
    t = affine.time
    assert sp.simplify(affine.multipliers[0] + 1 / (1 + t**2)) == 0
    run = oc.simulate(affine, [0, 1, 1, 1], 3)
    assert_allclose(run.reaction_forces[-1], [-0.1, -0.3], rtol=1e-10)
    assert affine.first_order(eliminate="v1").names == ("q1", "q2", "v2")


def test_refusals(affine):
    with pytest.raises(oc.ConstraintError, match="residual is 1"):
        oc.simulate(affine, [0, 1, 2, 1], 1)
    with pytest.raises(oc.ConstraintError, match="dependent"):
        oc.LagrangianSystem("u**2 + v**2 + w**2", "x y z", "u v w", ["u - v", "2*u - 2*v + t"])
    with pytest.raises(oc.MetricError, match="indefinite"):
        oc.LagrangianSystem("u**2 - v**2", "x y", "u v")
    with pytest.raises(oc.ConstraintError, match="holonomic"):
        oc.LagrangianSystem("u**2 + v**2", "x y", "u v", ["x - y"])
    with pytest.raises(oc.ConstraintError, match="accelerations"):
        oc.simulate(affine, [0, 1, 1, 1], 1, inputs=oc.Accelerations(on="v1"), control=1)
    with pytest.raises(oc.InputError, match="LagrangianSystem"):
        oc.System.from_lagrangian("u**2 + v**2", "x y", "u v", ["u - 1"])


def sleigh_parts(speeds=None):
    X, Y, th = q = me.dynamicsymbols("X Y th")
    N, origin = me.ReferenceFrame("N"), me.Point("O")
    B = N.orientnew("B", "Axis", (th, N.z))
    origin.set_vel(N, 0)
    contact = origin.locatenew("P", X * N.x + Y * N.y)
    contact.set_vel(N, contact.pos_from(origin).dt(N))
    center = contact.locatenew("C", 0.5 * B.x + 0.2 * B.y)
    if speeds:
        contact.set_vel(N, speeds[0] * B.x + speeds[1] * B.y)
        B.set_ang_vel(N, speeds[2] * N.z)
        center.v2pt_theory(contact, N, B)
    body = me.RigidBody("sleigh", center, B, sp.Symbol("m"), (me.inertia(B, 0, 0, 0.7), center))
    return q, N, B, contact, body


def test_import_from_lagranges_method(references):
    q, N, B, contact, body = sleigh_parts()
    method = me.LagrangesMethod(me.Lagrangian(N, body), q, nonhol_coneqs=[contact.vel(N).dot(B.y)])
    system = oc.from_mechanics(method, {"m": 2})
    run = oc.simulate(system, system.state_from([0, 0, 0], [-1, 0, 1.5]), 6)
    assert_allclose(run.states[-1, :3], references["sleigh_free"]["x_end"][:3], atol=1e-9)


def test_import_from_kanes_method_with_loads(sleigh):
    u = me.dynamicsymbols("u1:4")
    q, N, B, contact, body = sleigh_parts(u)
    rates = (q[0].diff() * N.x + q[1].diff() * N.y - contact.vel(N)).to_matrix(N)
    method = me.KanesMethod(
        N,
        q,
        [u[0], u[2]],
        [rates[0], rates[1], q[2].diff() - u[2]],
        u_dependent=[u[1]],
        velocity_constraints=[u[1]],
        bodies=[body],
        forcelist=[(contact, -u[0] * B.x), (B, 0.3 * N.z)],
    )
    run = oc.simulate(oc.from_mechanics(method, {"m": 2}), [0, 0, 0, -1, 0, 1.5], 2)
    expected = oc.simulate(sleigh, [0, 0, 0, 1.5, -1], 2, inputs=oc.Forces(), control=[0.3, "-v"])
    assert_allclose(run.states[-1, :3], expected.states[-1, :3], atol=1e-9)


def test_import_of_a_holonomic_system():
    x, y, u, v = me.dynamicsymbols("x y u v")
    model = me.System()
    N = model.frame
    bob = me.Particle("bob", model.fixed_point.locatenew("P", x * N.x + y * N.y), 1)
    model.add_bodies(bob)
    model.q_ind, model.q_dep, model.u_ind, model.u_dep = [x], [y], [u], [v]
    model.add_kdes(x.diff() - u, y.diff() - v)
    model.add_holonomic_constraints(x**2 + y**2 - 1)
    model.apply_uniform_gravity(-N.y)
    period = 7.4162987092054875  # 4 K(1/2), for a swing from the horizontal
    assert_allclose(
        oc.simulate(oc.from_mechanics(model), [1, 0, 0, 0], period / 2).states[-1], [-1, 0, 0, 0], atol=1e-8
    )
