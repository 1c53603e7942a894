"""Each catalogue entry against a reference, a closed form or an independent model."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import odecore as oc
from odecore import catalogue


@pytest.mark.parametrize(
    "name, build",
    [
        ("sleigh_free", lambda: catalogue.chaplygin_sleigh(2, 0.7, (0.5, 0.2)).with_pose()),
        ("particle_free", lambda: catalogue.nonholonomic_particle(1, (1, 2, 0.5))),
        ("knife_edge_free", lambda: catalogue.knife_edge(1.2, 0.3, 1.5)),
    ],
)
def test_entries_match_the_reference_cases(name, build, cases, references):
    run = oc.simulate(build(), cases[name]["x0"], cases[name]["T"])
    assert_allclose(run.states[-1], references[name]["x_end"], atol=1e-9)
    assert_allclose(run.energy, references[name]["energy"], rtol=1e-9)


def test_the_suslov_attitude_matches_and_passes_the_poles_of_euler_angles(references):
    def attitude(angles):
        return Rotation.from_euler("xyz", angles).as_matrix()

    run = oc.simulate(catalogue.suslov_body(), [1.5, -0.4], 2.5)
    assert_allclose(
        run.poses(attitude([0.1, 0.2, 0]))[-1], attitude(references["suslov_free"]["x_end"][:3]), atol=1e-9
    )
    pitching = oc.simulate(catalogue.suslov_body([1, 2, 2.5]), [0, 1], 4, step=0.5)
    assert_allclose(pitching.poses()[-1], attitude([0, 4, 0]), atol=1e-10)


def test_the_disk_rolls_in_a_circle():
    run = oc.simulate(catalogue.rolling_disk(radius=0.5).with_pose(), [0, 0, 0, 0, 1, 4], np.pi)
    assert_allclose(run.states[-1], [0, 4, np.pi, 4 * np.pi, 1, 4], atol=1e-9)
    assert_allclose(run.reaction_forces[-1], [0, 2, 0, 0], atol=1e-9)


def test_the_ball_keeps_its_momentum_about_the_contact_point():
    run = oc.simulate(catalogue.chaplygin_ball(2, 0.5, (0.1, 0.15, 0.2)), [0, 0, 1, 1, 2, -1], 5)
    gamma, omega, poses = run.states[:, :3], run.states[:, 3:], run.poses()
    momentum = omega * [0.1, 0.15, 0.2] + 0.5 * np.cross(gamma, np.cross(omega, gamma))
    assert np.ptp(np.einsum("kij,kj->ki", poses[:, :3, :3], momentum), axis=0).max() < 1e-8
    assert np.abs(poses[:, 2, 3]).max() < 1e-8


def test_the_rattleback_reverses_one_sense_of_spin_first():
    def first_reversal(spin):
        run = oc.simulate(stone, [0, 0, 1, 0.05, 0.05, spin], 6, tolerance=1e-8)
        assert np.ptp(run.energy) < 1e-7 * run.energy[0]
        reversed_ = np.sum(run.states[:, :3] * run.states[:, 3:], axis=1) * spin < 0
        return run.times[reversed_].min(initial=np.inf)

    stone = catalogue.rattleback()
    sooner, later = sorted(map(first_reversal, (3, -3)))
    assert 2 * sooner < min(later, 12)


def test_the_snakeboard_matches_its_model_in_coordinates():
    kinetic = "(vx**2 + vy**2 + 0.2*w**2 + 0.1*(w + a)**2 + 0.01*((w + b)**2 + (w - b)**2))/2"
    wheels = [f"vy*cos(th {s} phi) - vx*sin(th {s} phi) {s} 0.5*w*cos(phi)" for s in "+-"]
    plain = oc.LagrangianSystem(kinetic, "X Y th psi phi", "vx vy w a b", wheels)
    driving = {"inputs": oc.Forces(on="psi phi"), "control": ["0.1*sin(3*t)", "0.002*cos(2*t)"]}
    expected = oc.simulate(plain, [0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0], 2, **driving)
    run = oc.simulate(catalogue.snakeboard().with_pose(), [0, 0, 0, 0, 0.5, 0, 0, 0], 2, **driving)
    assert_allclose(run.states[-1, :5], expected.states[-1, :5], atol=1e-9)
    assert abs(run["X"][-1]) > 1e-2


def test_the_snake_matches_its_model_in_coordinates():
    q, v = sp.Matrix(sp.symbols("X Y th p1 p2")), sp.Matrix(sp.symbols("v1:6"))
    center, heading, L, wheels = q[:2, :], q[2], -0.3 * (q[3] ** 2 + q[4] ** 2) / 2, []
    for link in range(3):
        along = sp.Matrix([sp.cos(heading), sp.sin(heading)])
        center = center - 0.4 * along if link else center
        speed, turn = center.jacobian(q) * v, (sp.Matrix([heading]).jacobian(q) * v)[0]
        L += 1.5 * (speed.dot(speed) + 0.8**2 / 12 * turn**2) / 2
        wheels.append(speed[1] * along[0] - speed[0] * along[1])
        center, heading = center - 0.4 * along, heading + q[min(3 + link, 4)]
    shape, control = [0.1, 0.2, 0.3, 0.6, -0.7], ["0.2*sin(t)", 0.1]
    plain = oc.LagrangianSystem(L, q, v, wheels)
    expected = oc.simulate(plain, [*shape, *[0] * 5], 2, inputs=oc.Forces(on="p1 p2"), control=control)
    snake = catalogue.wheeled_snake(3, 0.8, 1.5, joint_stiffness=0.3).with_pose()
    run = oc.simulate(snake, [*shape, 0, 0], 2, inputs=oc.Forces(on="phi1 phi2"), control=control)
    assert_allclose(run.states[-1, :5], expected.states[-1, :5], atol=1e-9)
    tail = np.array(center.subs(dict(zip(q, run.states[-1]))), dtype=float).ravel()
    assert_allclose(catalogue.wheeled_snake_points(run.states, 0.8)[-1, -1], tail, atol=1e-12)


@pytest.mark.parametrize(
    "build, words",
    [
        (lambda: catalogue.wheeled_snake(1000), "links"),
        (lambda: catalogue.chaplygin_sleigh(mass=-1), "mass must be positive"),
        (lambda: catalogue.chaplygin_sleigh(center_of_mass=1), "2 values"),
        (lambda: catalogue.suslov_body([[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "indefinite"),
    ],
)
def test_bad_parameters_are_named(build, words):
    with pytest.raises(oc.InputError, match=words):
        build()


def test_the_limits_on_size_are_enforced(monkeypatch):
    monkeypatch.setattr("odecore.symbolic.expressions.MAX_PRINTED", 10)
    monkeypatch.setattr("odecore.geometry.growth.MAX_OPERATIONS", 10)
    with pytest.raises(oc.InputError, match="can be printed"):
        catalogue.knife_edge().latex()
    with pytest.raises(oc.InputError, match="ranks so far"):
        catalogue.wheeled_snake(2).growth_vector()
