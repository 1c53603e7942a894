"""Reduced models, against a cantilever's closed forms and the whole matrices."""

import numpy as np
import pytest
from jobs import on_ranks
from pytest import approx
from scipy import signal

import rodfem as rf


def beam(lag=0.0):
    stiffness = rf.Stiffness(1e4, 1e4, 1e4, 0.8, 1, 1, retardation_time=lag)
    return rf.Rod.straight(1.0, stiffness=stiffness, inertia=rf.Inertia(1.0), elements=4, degree=4)


def gain(system, s):
    A, B, C, D = system
    return C @ np.linalg.solve(s * np.eye(len(A)) - A, B) + D


def test_a_cantilever_has_its_poles_gains_and_accelerations():
    rod = beam(0.01)
    load, tendon = rf.PointLoad(rod.end), rf.Tendon(0.0, offset=(0.05, 0))
    model = rf.Model(rod, supports=rf.Clamp(rod.start), loads=load, actuators=tendon)
    sensors = {
        "pose": rf.PoseSensor(rod.end),
        "imu": rf.InertialSensor(rod.end),
        "stress": rf.StressSensor(rod.at(0.5)),
        "tension": rf.TendonSensor(tendon, "tension"),
    }
    system = rf.linearize(
        model, [(load, "force", 1), (tendon, "tension")], sensors=sensors, order=8
    ).state_space
    assert system.A.shape == (8, 8) and abs(np.linalg.eigvals(system.A)).min() == approx(3.516, rel=1e-3)
    rise, slope, spin, acceleration, moment, tension = 1, 4, 14, 16, 20, 24
    steady = np.array([[1 / 3 + 1e-4, 0.025], [0.5, 0.05], [0, 0], [0, 0], [0.5, 0], [0, 1]])
    assert gain(system, 0)[[rise, slope, spin, acceleration, moment, tension]] == approx(steady, abs=1e-6)
    swinging = gain(system, 3j)[:, 0]
    assert swinging[[spin, acceleration]] == approx([3j * swinging[slope], -9 * swinging[rise]], rel=1e-2)

    times = np.linspace(0, 2, 41)
    load = rf.PointLoad(rod.end, (0, "1e-3*t", 0))
    run = rf.simulate(rf.Model(rod, supports=model.supports, loads=load), 2.0, times=times, tolerance=1e-7)
    readings = signal.lsim(system, np.outer(times, [1e-3, 0]), times)[1]
    assert readings[:, rise] == approx(run.position(rod.end)[:, 1], abs=1e-7)


def responses():
    """The reduced and the whole model's: of a creeping arm that is reeled in, and of a free rod."""
    rod, found = beam(0.01), []
    tendon, load = rf.Tendon(pull=0.02, offset=(0.05, 0)), rf.PointLoad(rod.end)
    held = {"supports": rf.Clamp(rod.start), "actuators": tendon, "laws": rf.Creep(0.5, ratio=0.5)}
    for parts, inputs in ((held, [(tendon, "pull")]), ({}, [])):
        model = rf.Model(rod, loads=load, **parts)
        linear = rf.linearize(model, [(load, "force", 2), *inputs], sensors=rf.PoseSensor(rod.end), order=30)
        for s in (0.1j, 1j, 6j):
            matrix = linear.stiffness + s * linear.damping + s**2 * linear.mass
            whole = np.linalg.solve(matrix.toarray(), linear.inputs.toarray())[16 * 6 + 3 :][:3]
            found += (
                abs(gain(linear.state_space, s)[:3] - whole).max(axis=0) / abs(whole).max(axis=0)
            ).tolist()
    return found


def test_states_reels_and_rigid_motions_are_kept():
    assert max(responses()) < 2e-3


def test_three_ranks_reduce_as_well():
    assert max(on_ranks(3, responses)) < 2e-3


def test_what_has_no_reduced_model_is_refused():
    rod = beam(0.01)
    load, tip = rf.PointLoad(rod.end), rf.PoseSensor(rod.end)
    model, pushed = rf.Model(rod, supports=rf.Clamp(rod.start), loads=load), [(load, "force", 1)]
    for words, inputs, sensors in (
        ("delay", pushed, rf.PoseSensor(rod.end, delay=0.1)),
        ("such as PoseSensor", pushed, rod.end),
        ("none of these inputs", [], tip),
    ):
        with pytest.raises(rf.InputError, match=words):
            rf.linearize(model, inputs, sensors=sensors)
