"""Models of sympy.physics.mechanics move as their own equations say."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from sympy.physics import mechanics as me

import odecore as oc
from odecore.importing import mechanics as importer


def own_motion(method, start, duration):
    parts = sp.lambdify([[*method.q, *method.u]], [method.mass_matrix_full, method.forcing_full], cse=True)
    return solve_ivp(
        lambda t, x: np.linalg.solve(*parts(x)).ravel(),
        (0, duration),
        start,
        "DOP853",
        rtol=1e-11,
        atol=1e-12,
    ).y[:, -1]


def rolling_disc(leaning_speeds):
    """Unit mass, radius and gravity. The contact point is simply given no velocity."""
    q, u = me.dynamicsymbols("yaw lean spin"), me.dynamicsymbols("u1:4")
    N = me.ReferenceFrame("N")
    A = N.orientnew("A", "Axis", [q[0], N.z])
    B = A.orientnew("B", "Axis", [q[1], A.x])
    D = B.orientnew("D", "Axis", [q[2], B.y])
    if leaning_speeds:
        equations = [D.ang_vel_in(N).dot(axis) - speed for axis, speed in zip(B, u)]
        D.set_ang_vel(N, u[0] * B.x + u[1] * B.y + u[2] * B.z)
    else:
        equations = [angle.diff() - speed for angle, speed in zip(q, u)]
    contact = me.Point("contact")
    contact.set_vel(N, 0)
    center = contact.locatenew("center", B.z)
    center.v2pt_theory(contact, N, D)
    method = me.KanesMethod(N, q, u, equations)
    method.kanes_equations(
        [me.RigidBody("disc", center, D, 1, (me.inertia(B, 1, 2, 1) / 4, center))], [(center, -N.z)]
    )
    return method


@pytest.mark.parametrize("leaning_speeds", [False, True])
def test_rolling_built_into_the_velocities(leaning_speeds):
    method, start = rolling_disc(leaning_speeds), [0, 0.3, 0, 0.2, 1.2, 0.5]
    wanted, kept = own_motion(method, start, 2), oc.from_mechanics(method, keep_speeds=True)
    assert kept.names[3:] == ("u1", "u2", "u3")
    assert_allclose(oc.simulate(kept, start, 2).states[-1], wanted, atol=1e-8)
    disc = oc.from_mechanics(method)
    assert disc.names[3:] == ("yaw_dot", "lean_dot", "spin_dot")
    assert_allclose(
        oc.simulate(disc, [*start[:3], *kept.rate(start)[:3]], 2).states[-1, :3], wanted[:3], atol=1e-8
    )
    branch = oc.steady_branch(disc, {}, "spin_dot", (0.1, 2), points=11)
    assert branch.critical_values == pytest.approx([np.sqrt(1 / 3)], rel=1e-9)


def test_forces_on_kanes_equations_do_their_work():
    for keep_speeds in (False, True):
        disc = oc.from_mechanics(rolling_disc(True), keep_speeds=keep_speeds)
        run = oc.simulate(disc, [0, 0.1, 0, 0.1, 0.2, 1.5], 0.5, inputs=oc.Forces(on="spin"), control=[0.3])
        gained = run.energy + np.cos(run["lean"])
        assert_allclose(gained - gained[0], 0.3 * run["spin"], atol=1e-9)


def pendulum(loaded):
    q, u = me.dynamicsymbols("theta w")
    model = me.System()
    N, bob = model.frame, me.Particle("bob", mass=1)
    bob.masscenter.set_pos(model.fixed_point, sp.sin(q) * N.x - sp.cos(q) * N.y)
    bob.masscenter.set_vel(N, u * (sp.cos(q) * N.x + sp.sin(q) * N.y))
    bob.potential_energy = -9.81 * sp.cos(q)
    model.add_bodies(bob)
    model.add_coordinates(q)
    model.add_speeds(u)
    model.add_kdes(q.diff() - u)
    if loaded:
        model.apply_uniform_gravity(-9.81 * N.y)
    return model


def test_a_potential_energy_is_not_counted_beside_its_load():
    model = pendulum(loaded=True)
    with pytest.raises(oc.InputError, match="form_eoms"):
        oc.from_mechanics(model)
    model.form_eoms()
    for source in (model, model.eom_method):
        run = oc.simulate(oc.from_mechanics(source), [np.pi / 2, 0], 1)
        assert run.system.rate([np.pi / 2, 0])[1] == pytest.approx(-9.81) and np.ptp(run.energy) < 1e-8


def test_a_potential_energy_alone_acts_unless_kanes_method_is_the_source():
    model = pendulum(loaded=False)
    for keep_speeds in (False, True):
        assert oc.from_mechanics(model, keep_speeds=keep_speeds).rate([np.pi / 2, 0])[1] == pytest.approx(
            -9.81
        )
    assert model.eom_method is None
    model.form_eoms()
    assert oc.from_mechanics(model).rate([np.pi / 2, 0])[1] == 0


def test_fewer_speeds_than_coordinates_and_a_specified_force():
    X, Y, theta, v, w, push = me.dynamicsymbols("X Y theta v w push")
    N = me.ReferenceFrame("N")
    B, contact = N.orientnew("B", "Axis", (theta, N.z)), me.Point("P")
    B.set_ang_vel(N, w * N.z)
    contact.set_vel(N, v * B.x)
    center = contact.locatenew("C", 0.5 * B.x + 0.2 * B.y)
    center.v2pt_theory(contact, N, B)
    body = me.RigidBody("sleigh", center, B, 2, (me.inertia(B, 0, 0, 0.7), center))
    equations = [X.diff() - v * sp.cos(theta), Y.diff() - v * sp.sin(theta), theta.diff() - w]
    method = me.KanesMethod(
        N, [X, Y, theta], [w, v], equations, bodies=[body], forcelist=[(contact, push * B.x)]
    )
    sleigh, start = oc.catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)).with_pose(), [0, 0, 0, 1.5, -1]
    wanted = oc.simulate(sleigh, start, 2, inputs=oc.Forces(), control=[0, 0.4]).states[-1]
    for system in (
        oc.from_mechanics(method, {push: 0.4}),
        oc.from_mechanics(method).with_parameters(push=0.4),
    ):
        assert_allclose(oc.simulate(system, start, 2).states[-1], wanted, atol=1e-9)


def test_an_import_that_differs_from_its_source_is_refused(monkeypatch):
    x = me.dynamicsymbols("x")
    N, point = me.ReferenceFrame("N"), me.Point("P")
    point.set_vel(N, x.diff() * N.x)
    method = me.LagrangesMethod(x.diff() ** 2 / 2 - x**2, [x], forcelist=[(point, -x.diff() * N.x)], frame=N)
    assert oc.from_mechanics(method).rate([1, 3])[1] == pytest.approx(-5)
    monkeypatch.setattr(importer, "_generalised_forces", lambda *_: sp.Matrix([0]))
    with pytest.raises(oc.InputError, match="differ from the model's own"):
        oc.from_mechanics(method)
