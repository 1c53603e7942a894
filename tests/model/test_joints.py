"""Motors in hinges, joints that close, and friction in statics."""

import numpy as np
from pytest import approx

import rodfem as rf

BODY = {"section": rf.Circle(0.01), "material": rf.Elastic(2e11, density=1e3, viscosity=2e8), "elements": 1}
UPPER, LOWER = (
    rf.Rod.straight(0.5, name=name, start=(x, 0, 0), **BODY) for name, x in (("upper", 0), ("lower", 0.5))
)
INERTIA = 0.1 * np.pi * 0.5**3 / 3


def elbow(loads=(), **motor):
    joint = rf.Joint(UPPER.end, LOWER.start, "hinge", (0, 0, 1), name="elbow", **motor)
    return rf.Model([UPPER, LOWER], supports=rf.Clamp(UPPER.start), joints=joint, loads=loads, planar=True)


def test_a_servo_sags_by_its_load_over_its_stiffness():
    found = rf.solve_static(elbow(rf.PointLoad(LOWER.end, moment=(0, 0, -0.2)), stiffness=5, target=1.0))
    assert found.hinge("elbow")[0] == approx([0.96, 0, 0.2])


def test_a_torque_spins_through_whole_turns_and_its_work_is_booked():
    run = rf.simulate(elbow(torque=0.1, rotor_inertia=0.01), 2.0)
    assert run.hinge()[-1, :2] == approx(np.array([0.2, 0.2]) / (INERTIA + 0.01), rel=1e-3)
    assert (
        run.energy.actuation[-1]
        == approx(0.1 * run.hinge()[-1, 0])
        == approx(run.energy.kinetic[-1], rel=1e-3)
    )


def test_a_servo_is_set_sensed_clipped_and_stopped():
    sim = rf.Simulation(
        elbow(stiffness=50, damping=1, max_torque=0.1, limits=(-1, 1)), sensors={"q": rf.JointSensor("elbow")}
    )
    sim.set("elbow", target=2.0)
    sim.advance(0.2)
    assert sim.observe()["q"] == approx([0.002 / INERTIA, 0.02 / INERTIA, 0.1], rel=5e-3)
    sim.advance(0.5)
    assert 0.5 < sim.result().hinge()[:, 0].max() < 1.0001


def test_a_straight_rod_closes_into_a_ring_or_a_drop():
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e7, 1e7, 1e7, 1, 1, 1), elements=8)
    ring, drop = (
        rf.solve_static(rf.Model(rod, joints=rf.Joint(rod.start, rod.end, kind, close=True), planar=True))
        for kind in ("rigid", "ball")
    )
    assert ring.energy.elastic[0] == approx(2 * np.pi**2, rel=1e-5)
    ends = drop.rod().frame([0.0, 1.0])[0, :, 0]
    assert np.degrees(np.arccos(-ends[0] @ ends[1])) == approx(81.42, abs=0.01)  # the figure of eight's loop


def test_a_rope_that_is_dragged_and_pushed_back_feels_its_friction_both_ways():
    rope = rf.Rod.straight(1.0, rf.Circle(0.01), rf.Elastic(1e6, density=1e3), elements=4)
    hand = rf.Clamp(rope.end, displacement=("table(t, [0, 1, 2], [0, 0.1, 0.09])", 0, 0))
    found = rf.solve_static(
        rf.Model(rope, supports=hand, loads=rf.Friction(0.3)), times=[0, 1, 2], friction=True
    )
    assert found.reaction()[:, 3] == approx(0.3 * 9.81 * 0.1 * np.pi * np.array([0, 1, -1]), abs=1e-5)


def test_a_start_keeps_the_whole_turns_of_a_hinge():
    model = elbow(stiffness=1.0, target=10.0)
    wound = rf.solve_static(model)
    assert rf.simulate(model, 0.01, start=wound).hinge("elbow")[:, 0] == approx(10.0, rel=1e-6)
    assert rf.solve_static(elbow(stiffness=1.0, target=10.5), start=wound).hinge()[-1, 0] == approx(10.5)
