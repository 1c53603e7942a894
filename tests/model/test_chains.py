"""Chains of links, arrays of targets, and taking hold."""

import copy

import numpy as np
import pytest
from jobs import on_ranks
from pytest import approx

import rodfem as rf

SERVO = {"stiffness": 5.0, "damping": 0.1, "rotor_inertia": 1e-3, "max_torque": 2.0}
BALL = {"kind": "sphere", "radius": 0.05}


@pytest.mark.parametrize("links", [{"mass": 0.1}, {"material": rf.Elastic(1e9, density=1e3, viscosity=1e6)}])
def test_a_chain_follows_an_array_of_targets(links):
    chain, targets = rf.Chain(4, 0.06, 0.02, **links, **SERVO), np.array([0.3, -0.2, 0.1])
    sim = rf.Simulation(rf.Model(chain), sensors={"hinges": rf.JointSensor(chain.hinges)})
    sim.set(chain.hinges, target=targets)
    sim.advance(0.5)
    assert sim.observe()["hinges"][:, 0] == approx(targets, abs=1e-4)
    with pytest.raises(rf.InputError, match="one for each component"):
        sim.set(chain.hinges, target=[0.0, 0.0])
    with pytest.raises(rf.InputError, match="finite"):
        sim.set(chain.hinges, target=[0.0, np.nan, 0.0])


def test_each_segment_takes_its_own_curvature():
    rod = rf.Rod.straight(1.0, rf.Circle(0.01), rf.Elastic(1e7, viscosity=1e5), elements=8)
    motors = rf.SegmentCurvature([0] * 4, axes=(3, 2))
    sim = rf.Simulation(rf.Model(rod, actuators=motors, supports=rf.Clamp(rod.start)))
    sim.set(motors, values=np.array([1.0, 2, -1, 0.5]))
    sim.advance(0.3)
    found = sim.result().rod().strain([0.1, 0.4, 0.6, 0.9])[-1, :, 1:3]
    assert found == approx(np.array([[0, 1], [2, 0], [0, -1], [0.5, 0]]), abs=1e-3)


def crawled():
    targets = [f"0.6*tanh(4*t)**2*sin(6*t - {j})" for j in range(4)]
    chain = rf.Chain(5, 0.06, 0.02, mass=0.1, start=(0, 0, 0.02), target=targets, **SERVO)
    sim = rf.Simulation(rf.Model(chain, loads=[rf.Gravity(), rf.Ground(0.5), rf.Peg((0.15, 0.045, 0), 0.02)]))
    sim.advance(0.4)
    twin = copy.deepcopy(sim)
    for each in (sim, twin):
        each.advance(0.1)
    return [
        "nodal earlier" in sim.snapshot(),
        *sim.observe()["center_of_mass"],
        *twin.observe()["center_of_mass"],
    ]


def test_a_crawling_chain_goes_on_from_a_snapshot_and_on_any_ranks():
    multistep, *centers = found = crawled()
    assert multistep and centers[:3] == approx(centers[3:], abs=1e-9)
    assert on_ranks(3, crawled) == approx(found, abs=1e-6)


def test_a_support_catches_a_body_where_it_is_and_lets_it_go():
    ball = rf.FreeBody(shape=BALL, mass=2.0, angular_velocity=(0, 1, 0))
    hand = rf.Clamp(ball.at, holds=False)
    sim = rf.Simulation(rf.Model(bodies=ball, supports=hand, loads=rf.Gravity((0, 0, -1))))
    for holds in (False, True, False):
        sim.set(hand, holds=holds)
        sim.advance(1.0)
    run = sim.result()
    assert run.body(ball).position[:, 2] == approx([0, -0.5, -0.5, -1], abs=1e-4)
    assert run.body(ball).frame[1:, 0, 0] == approx(np.cos(1), abs=1e-4) and run.reaction(hand)[
        2, 5
    ] == approx(2)


def caught(p):
    first = rf.FreeBody(shape=BALL, mass=1.0, name="first", velocity=(0, p["v"], 0))
    second = rf.FreeBody(shape=BALL, mass=1.0, name="second", position=(0.3, 0.2, 0))
    return rf.Model(
        bodies=[first, second], joints=rf.Joint(first.at, second.at, holds="table(t, [0.1, 0.1], [0, 1])")
    )


def test_a_joint_takes_hold_with_both_momenta_kept_and_has_a_gradient():
    run = rf.simulate(caught({"v": 1.0}), 0.3, times=[0, 0.2, 0.3])
    apart = np.linalg.norm(run.body("first").position - run.body("second").position, axis=1)
    assert apart[1:] == approx(np.hypot(0.3, 0.1), rel=1e-5)
    assert run.momentum[-1] == approx([0, 1, 0], abs=1e-4) and run.angular_momentum[-1] == approx(
        [0] * 3, abs=1e-4
    )
    slope = rf.gradient(caught, {"v": 1.0}, "second.start.y", 0.3)
    ends = [
        rf.gradient(caught, {"v": v}, "second.start.y", 0.3, steps=slope.steps).value for v in (0.999, 1.001)
    ]
    assert not slope.differenced and slope.gradient["v"] == approx(np.diff(ends)[0] / 0.002, rel=1e-3)


def test_a_tight_tolerance_does_not_launch_a_chain():
    gait = "0.6 * tanh(3*t)**2 * sin(3*t - j) * (1 - 0.7*j*(2 - j))"
    chain = rf.Chain(
        4, 0.0606, 0.02, mass=0.1, start=(0, 0, 0.02), stiffness=5, damping=0.1, target=gait, max_torque=2
    )
    run = rf.simulate(rf.Model(chain, loads=[rf.Gravity(), rf.Ground(0.5)]), 0.8, tolerance=1e-7)
    assert run.center_of_mass[:, 2].max() < 0.03
