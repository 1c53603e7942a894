"""Models whose equations take long to derive or to run."""

import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy.physics import mechanics as me

import odecore as oc
from odecore import catalogue


def kane_bicycle():
    """The benchmark bicycle in the usual style: both wheels' rates are speeds with no coordinate."""
    yaw, lean, pitch, steer = me.dynamicsymbols("yaw lean pitch steer")
    u = me.dynamicsymbols("u1:7")
    N, tilt = me.ReferenceFrame("N"), np.pi / 10
    A = N.orientnew("A", "Axis", (yaw, N.z))
    L = A.orientnew("L", "Axis", (lean, A.x))
    B = L.orientnew("B", "Axis", (pitch, L.y))
    axis = np.sin(tilt) * B.x + np.cos(tilt) * B.z
    H = B.orientnew("H", "Axis", (steer, axis))
    R, F = me.ReferenceFrame("R"), me.ReferenceFrame("F")
    for frame, parent, speed, about in zip(
        (A, L, B, H, R, F), (N, A, L, B, B, H), u, (N.z, A.x, L.y, axis, B.y, H.y)
    ):
        frame.set_ang_vel(parent, speed * about)

    def point(origin, offset, body):
        new = origin.locatenew("point", offset)
        new.v2pt_theory(origin, N, body)
        return new

    ground = me.Point("ground")
    ground.set_vel(N, 0)
    rear = point(ground, -0.3 * L.z, R)
    fork = point(rear, 1.1 * B.x + 0.3 * B.z, B)
    front = point(fork, -0.08 * H.x - 0.35 * H.z, H)
    contact = point(front, 0.35 * (A.z - A.z.dot(H.y) * H.y) / sp.sqrt(1 - A.z.dot(H.y) ** 2), F)
    parts = [
        (rear, R, 2, me.inertia(B, 0.0603, 0.12, 0.0603)),
        (point(rear, 0.3 * B.x - 0.6 * B.z, B), B, 85, me.inertia(B, 9.2, 11, 2.8, izx=2.4)),
        (point(fork, -0.2 * H.x - 0.7 * H.z, H), H, 4, me.inertia(H, 0.05892, 0.06, 0.00708, izx=-0.00756)),
        (front, F, 3, me.inertia(H, 0.1405, 0.28, 0.1405)),
    ]
    return me.KanesMethod(
        N,
        [yaw, lean, steer],
        [u[1], u[3], u[4]],
        [angle.diff() - speed for angle, speed in zip((yaw, lean, pitch, steer), u)],
        q_dependent=[pitch],
        configuration_constraints=[contact.pos_from(ground).dot(A.z)],
        u_dependent=[u[0], u[2], u[5]],
        velocity_constraints=[contact.vel(N).dot(direction) for direction in A],
        bodies=[
            me.RigidBody("body", center, frame, m, (inertia, center)) for center, frame, m, inertia in parts
        ],
        forcelist=[(center, 9.81 * m * A.z) for center, _, m, _ in parts],
        constraint_solver="CRAMER",
    )


def test_the_bicycle_by_kanes_method_is_the_catalogues():
    imported = pickle.loads(pickle.dumps(oc.from_mechanics(kane_bicycle())))
    upright = dict.fromkeys(imported.names, 0) | {"u2": 0.5, "u5": -4.6 / 0.3, "u6": -4.6 / 0.35}
    run = oc.simulate(imported, upright, 1, tolerance=1e-10)
    wanted = oc.simulate(oc.catalogue.whipple_bicycle(), [0, 0, 0, 0.5, 0, 4.6], 1, tolerance=1e-10)
    for name in ("lean", "pitch", "steer"):
        assert run[name][-1] == pytest.approx(wanted[name][-1], abs=1e-8)
    # Table 2 of Meijaard et al., at 5 m/s.
    found = oc.steady_motion(imported, {"u5": -5 / 0.3, "u6": -14}, fixed="u5").eigenvalues
    weave = -0.77534188219585 + 4.46486771378823j
    assert_allclose(found, [-0.32286642900409, weave, np.conj(weave), -14.07838969279822], rtol=1e-10)


def test_a_long_snake_keeps_its_energy_and_constraints():
    run = oc.simulate(catalogue.wheeled_snake(10), [*[0.1] * 9, 0.1, 1], 0.5)
    assert np.ptp(run.energy) < 1e-9 * run.energy[0]
    assert np.abs(run.constraint_residuals).max() < 1e-12


def test_the_formulas_of_a_snake_give_its_compiled_equations():
    snake, state = catalogue.wheeled_snake(4, 0.8, 1.5, joint_stiffness=0.3), [0.3, -0.5, 0.2, 0.7, 1.1]
    assert_allclose(
        oc.FirstOrderSystem(snake.state, snake.vector_field, parameters=snake.parameters).rate(state),
        snake.rate(state),
        rtol=1e-11,
    )


def test_what_is_too_large_is_refused():
    with pytest.raises(oc.InputError, match="can be printed"):
        catalogue.wheeled_snake(6).latex()
    with pytest.raises(oc.InputError, match="ranks so far"):
        catalogue.wheeled_snake(10).growth_vector()


def test_the_error_table_of_the_example(script, tmp_path):
    """The values are those of an independent implementation, to three digits."""
    expected = [
        [23.1, 2.31, 23.1, 2.31],
        [4.22e-3, 4.13e-4, 4.21e-5, 4.13e-6],
        [4.22e-3, 5.36e-3, 4.21e-5, 5.36e-5],
        [3.90e-3, 1.01e-2, 3.95e-5, 9.53e-5],
        [2.10e-6, 2.62e-7, 2.08e-10, 2.60e-11],
        [1.40e-6, 1.75e-7, 1.39e-10, 1.74e-11],
    ]
    rows = script("experiments.odecore_birkhoff_example", "--out", tmp_path).stdout.splitlines()[2:]
    assert_allclose([[float(cell) for cell in row.split("|")[2:-1]] for row in rows], expected, rtol=6e-3)


def test_a_steady_turn_stays_on_its_circle():
    bicycle = catalogue.whipple_bicycle()
    turn = oc.steady_motion(bicycle.with_pose(), {"lean": 0.3, "steer": 0.1, "v": 6}, fixed="lean")
    assert turn.neutral == 1 and len(turn.eigenvalues) == 4 and turn.state[3] == 0.3
    run = oc.simulate(bicycle.with_pose(), turn.state, 2)
    assert_allclose(run.states[-1, 3:], turn.state[3:], atol=1e-9)
    assert run["theta"][-1] < -0.1
