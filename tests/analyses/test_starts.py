"""Analyses that begin from a result, leave an unstable branch, or meet a constraint that is broken."""

import numpy as np
import pytest
from jobs import on_ranks
from pytest import approx
from scipy.optimize import brentq
from scipy.special import ellipe, ellipk

import rodfem as rf

STRIP = rf.Rod.straight(1.0, rf.Circle(0.005), rf.Elastic(4e7, density=1000))
MIDDLE = STRIP.at(0.5)
_M = brentq(lambda m: 2 * ellipe(m) / ellipk(m) - 1 - 0.8, 0.01, 0.9)
#: Of the clamped elastica whose ends are 0.8 of its length apart.
RISE = _M**0.5 / ellipk(_M)


def held(shift, lift=0.0, weight=0.3, planar=True):
    grippers = [rf.Clamp(STRIP.start), rf.Clamp(STRIP.end, displacement=(shift, 0, 0))]
    loads = [rf.Gravity((0, -weight, 0)), rf.PointLoad(STRIP.at(0.4375), (0, lift, 0))]
    return rf.Model(STRIP, supports=grippers, loads=loads, planar=planar)


def arch():
    return rf.solve_static(held(-0.2, "table(t, [0, 1], [0.1, 0])"), times=[0, 1])


def test_a_start_is_continued_from(tmp_path):
    rf.save_result(arch(), tmp_path / "arch.h5")
    for start in (arch(), rf.load_result(tmp_path / "arch.h5"), rf.simulate(held(-0.2), 0.1, start=arch())):
        again = rf.solve_static(held(-0.201), start=start)
        assert again.position(MIDDLE)[0, 1] == approx(RISE, abs=1e-3) and again.facts["steps"] == 1
    assert rf.solve_modes(held(-0.2), 2, start=arch()).equilibrium.position(MIDDLE)[0, 1] > 0.26
    with pytest.raises(rf.SolveError, match="of the way from the loading of `start`: a limit point"):
        rf.solve_static(held(-0.2, lift=-5.0), start=arch())


def test_a_start_keeps_its_whole_turns():
    def twisted(turns):
        ends = [
            rf.Clamp(STRIP.start),
            rf.Clamp(STRIP.end, rotation=(2 * np.pi * turns, 0, 0), displacement=(0.05, 0, 0)),
        ]
        return rf.Model(STRIP, supports=ends)

    found = rf.solve_static(twisted(2.25), start=rf.solve_static(twisted(1.0)))
    assert found.rod().strain(0.5)[0, 0] == approx(4.5 * np.pi, rel=2e-3)


def switched():
    found = rf.solve_static(held(-0.2, weight=0.0, planar=False), switch=True)
    return [
        found.stable,
        found.position(MIDDLE)[0].tolist(),
        rf.solve_static(held(-0.21), start=arch()).position(MIDDLE)[0, 1],
    ]


def test_pushed_clamps_warn_or_leave_for_the_arch():
    with pytest.warns(rf.AccuracyWarning, match="switch=True"):
        assert rf.solve_static(held(-0.2, weight=0.0)).facts["steps"] < 50
    stable, middle, higher = switched()
    assert stable and middle == approx([0.4, RISE, 0], abs=3e-4) and higher > RISE


def test_three_ranks_leave_for_the_same_arch():
    stable, middle, higher = on_ranks(3, switched)
    assert stable and middle == approx([0.4, RISE, 0], abs=3e-4) and higher > RISE


def test_a_slack_line_is_driven_from_straight_to_a_catenary():
    line = rf.Rod.straight(500.0, rf.Circle(0.05), rf.Elastic(2e10, density=7800), elements=32)
    ends = [rf.Pin(line.start), rf.Pin(line.end, displacement=(-100.0, 0, 0))]
    a = brentq(lambda a: a * np.sinh(200 / a) - 250, 50, 1e3)
    found = rf.solve_static(rf.Model(line, supports=ends, loads=rf.Gravity()))
    assert found.position(line.at(250))[0, 2] == approx(a - a * np.cosh(200 / a), rel=3e-3)


def test_states_evolve_in_a_quasi_static_run():
    rod = rf.Rod.straight(
        1.0, stiffness=rf.Stiffness(1e6, 1e6, 1e6, 1, 1, 1), inertia=rf.Inertia(1e3), elements=8
    )
    model = rf.Model(
        rod,
        laws=rf.Creep(1.0),
        supports=rf.Clamp(rod.start),
        loads=rf.PointLoad(rod.end, moment=(0, 0, 2)),
        planar=True,
    )
    times = np.array([0.0, 1.0, 30.0])
    assert rf.solve_static(model, times=times).rod().strain(0.5)[:, 2] == approx([4, 4, 4], rel=2e-5)
    assert rf.solve_static(model, times=times, evolve=True).rod().strain(0.5)[:, 2] == approx(
        4 - 2 * np.exp(-times), rel=2e-5
    )


def test_a_broken_constraint_is_named():
    wall, weight = rf.Clamp(STRIP.start), rf.PointLoad(STRIP.end, (0, 0, -0.01))
    bent = rf.solve_static(rf.Model(STRIP, supports=wall, loads=weight))
    with pytest.raises(rf.InputError, match="the Pin 'hand' at s = 1 of rod 'rod' is broken by 0.16"):
        rf.simulate(rf.Model(STRIP, supports=[wall, rf.Pin(STRIP.end, name="hand")]), 0.05, start=bent)
    hoop = rf.Rod(
        STRIP.shape, STRIP.section, STRIP.material, initial=rf.Shape.from_curvature(1.0, (0, 0, 2 * np.pi))
    )
    for solve in (rf.solve_static, lambda model: rf.simulate(model, 0.01)):
        with pytest.raises(rf.InputError, match="the Joint at s = 0 .* is broken by 1 "):
            solve(rf.Model(hoop, joints=rf.Joint(hoop.start, hoop.end, "ball")))
    jumping = rf.Clamp(STRIP.start, displacement=(0, "table(t, [0.3, 0.3], [0, 0.01])", 0))
    with pytest.raises(rf.InputError, match="jumps at t = 0.3, the Clamp"):
        rf.simulate(rf.Model(STRIP, supports=jumping), 1.0)


ARM = rf.Rod.straight(0.5, rf.Circle(0.01), rf.Elastic(1e7, density=1e3, viscosity=1e4), elements=6)


@pytest.mark.parametrize(
    ("group", "part", "values", "words"),
    [
        ("bodies", rf.RigidBody(ARM.end, 0.01), {"mass": 0.1}, "can be set"),
        ("supports", rf.Pin(ARM.end), {"displacement": (0, 1e-3, 0)}, "mass cannot jump"),
        ("actuators", rf.Tendon(pull=0.0, offset=(0.006, 0.004)), {"pull": 1e-3}, "the Tendon is broken"),
        ("loads", rf.Sphere((0, 1, 0), 0.1), {"law": "elliptical"}, "can be set"),
        ("loads", rf.Sphere((0, 1, 0), 0.1), {"center": (0.2, 0, 0)}, "inside the Sphere"),
        ("loads", rf.Gravity((0, 0, 0)), {"stage": 2}, "can be set"),
    ],
)
def test_a_value_that_cannot_be_obeyed_is_refused_and_changes_nothing(group, part, values, words):
    parts = {"supports": [rf.Clamp(ARM.start)]}
    sim = rf.Simulation(rf.Model(ARM, **parts | {group: [*parts.get(group, []), part]}))
    sim.advance(0.01)
    with pytest.raises(rf.InputError, match=words):
        sim.set(part, **values)
    sim.advance(0.01)
    assert sim.result().position(ARM.end)[-1] == approx([0.5, 0, 0], abs=1e-9)


@pytest.mark.parametrize(("pull", "tolerance"), [("0.005*(1 - cos(20*t))", 1e-4), ("0.01*t", 1e-6)])
def test_an_inextensible_tendon_snaps_taut(pull, tolerance):
    tendon = rf.Tendon(pull=pull, offset=(0.006, 0.004))
    model = rf.Model(ARM, supports=rf.Clamp(ARM.start), loads=rf.Gravity(), actuators=tendon)
    sim = rf.Simulation(model, sensors={"route": rf.TendonSensor(tendon)}, tolerance=tolerance)
    for _ in range(10):
        sim.advance(0.1)
        assert sim.observe()["route"] <= 0.5 - rf.Formula(pull)(t=sim.time) + 1e-7
