"""The reusable static solver, against solve_static, differences of it, and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from jobs import on_ranks
from pytest import approx
from scipy.spatial.transform import Rotation

import rodfem as rf

ROD = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 0.8, 1, 1), elements=4, degree=4)
SIDES = [(np.cos(angle), np.sin(angle)) for angle in 2 * np.pi / 3 * np.arange(3)]


def arm(**parts):
    return rf.Model(ROD, supports=rf.Clamp(ROD.start), **parts)


# Each robot gives, for some values: its model, its tip and its inputs.
def tendons(values, quantity="tension", **others):
    parts = [
        rf.Tendon(**{quantity: x}, offset=0.05 * np.array(side), **others) for x, side in zip(values, SIDES)
    ]
    load = rf.PointLoad(ROD.end, values[3:] if len(values) > 3 else (0, 0, -0.3))
    inputs = [*((part, quantity) for part in parts), *((load, "force", i) for i in range(len(values) - 3))]
    return arm(actuators=parts, loads=load), ROD.end, inputs


def reels(values):
    return tendons(values, "pull", stiffness=500.0)


def discs(values):
    return tendons(values, discs=4)


def chambers(values):
    parts = [rf.PressureChamber(x, 1.0, offset=0.05 * np.array(side)) for x, side in zip(values, SIDES)]
    return arm(actuators=parts), ROD.end, [(part, "pressure") for part in parts]


def magnet(values):
    source = {"position": (values[2], 0.3, 0), "moment": (0, 3e4, 0)}
    load = rf.Magnetic((1, 0, 0), (0, *values[:2]), dipoles=[source], at=ROD.end)
    return arm(loads=load), ROD.end, [(load, "field", 1), (load, "field", 2), (load, "position 0", 0)]


def tubes(values):
    inner = rf.CurvedTube(1.5, 1, 0.8, "table(s, [0.9, 0.9], [0, 2])", values[0], values[1])
    robot = rf.Concentric([inner, rf.CurvedTube(0.9, 2, 1.5, "1 + s", values[2], values[3])], elements=6)
    inputs = [(robot, name, i) for i in (0, 1) for name in ("retraction", "rotation")]
    return rf.Model(robot, loads=rf.PointLoad(robot.end, (0, 0, -0.3))), robot.end, inputs


def parallel(values):
    legs = [
        replace(ROD, shape=rf.Shape.straight(1.0, start=(0, *0.1 * np.array(side))), name=f"leg {i}")
        for i, side in enumerate(SIDES)
    ]
    motors = [rf.Clamp(leg.start, displacement=(x, 0, 0)) for leg, x in zip(legs, values)]
    model = rf.Model(legs, supports=motors, joints=[rf.Joint(legs[0].end, leg.end) for leg in legs[1:]])
    return model, legs[0].end, [(motor, "displacement", 0) for motor in motors]


def catheter(values):
    sheath, tendon = rf.Sheath(ROD.at(0.5), *values[:2]), rf.Tendon(values[2], offset=(0.05, 0))
    inputs = [(sheath, "feed"), (sheath, "rotation"), (tendon, "tension")]
    return rf.Model(ROD, supports=sheath, actuators=tendon), ROD.end, inputs


#: Values to begin with, and to go to.
ROBOTS = {
    tendons: ([0, 0, 0], [20, 6, 1]),
    reels: ([0.01, 0.01, 0.01], [0.06, 0.02, -0.1]),
    discs: ([0, 0, 0], [12, 6, 1]),
    chambers: ([0, 0, 0], [-8, 6, 1]),
    magnet: ([0, 0, 1.5], [-0.6, 0.5, 1.2]),
    tubes: ([0.5, 0, 0.3, 0], [0.65, 1.0, 0.2, -0.4]),
    parallel: ([0, 0, 0], [0.03, -0.02, 0.01]),
    catheter: ([0, 0, 1], [0.2, 4.0, 15]),
}


def solver_of(robot, values, **options):
    model, tip, inputs = robot(values)
    return rf.StaticSolver(model, inputs, **options), tip


def pose(robot, values):
    model, tip, _ = robot(values)
    result = rf.solve_static(model)
    return result.position(tip)[0], result.rod(tip.rod).frame(tip.s)[0]


@pytest.mark.parametrize("robot", ROBOTS, ids=lambda robot: robot.__name__)
def test_shapes_slopes_and_inverse_kinematics(robot):
    first, values = map(np.array, ROBOTS[robot])
    solver, tip = solver_of(robot, first)
    solver.solve(values)
    position, axes = pose(robot, values)
    assert solver.position(tip) == approx(position, abs=1e-6)
    assert solver.frame(tip) == approx(axes, abs=1e-6)
    assert solver.result().position(tip)[0] == approx(position, abs=1e-6)
    way = (values - first) * np.cos(np.arange(len(values)))
    (up, up_axes), (down, down_axes) = (pose(robot, values + h * way) for h in (1e-4, -1e-4))
    slope = np.append(Rotation.from_matrix(up_axes.T @ down_axes).as_rotvec(), up - down) / 2e-4
    assert solver.jacobian(tip) @ way == approx(slope, abs=1e-4 * abs(slope).max())
    solver.solve(first + 0.7 * (values - first))
    assert pose(robot, solver.reach(tip, position))[0] == approx(position, abs=1e-6)


def test_compliance_is_that_of_a_cantilever_and_of_a_bent_arm():
    s = 0.6
    wanted = np.diag([s / 0.8, s, s, s / 1e4, *[s**3 / 3 + s / 1e4] * 2])
    wanted[2, 4] = wanted[4, 2] = s**2 / 2
    wanted[1, 5] = wanted[5, 1] = -(s**2) / 2
    assert rf.StaticSolver(arm()).compliance(ROD.at(0.75))[4, 4] == approx(0.75**3 / 3 + 0.75e-4, rel=1e-5)
    assert rf.StaticSolver(arm()).compliance(ROD.at(s)) == approx(wanted, rel=0.05, abs=1e-9)
    solver, tip = solver_of(tendons, [20, 6, 1, 0.2, 0, -0.3])
    assert solver.compliance(tip)[:, 3:] == approx(solver.jacobian(tip)[:, 3:], abs=1e-5)


def test_inverse_kinematics_keeps_its_bounds_and_says_when_it_falls_short():
    position, axes = pose(tendons, [20, 6, 1])
    solver, tip = solver_of(tendons, [0, 0, 0])
    found = solver.reach(tip, position, axes[0], bounds=(0, 25))
    assert found == approx([20, 6, 1], abs=1e-2)
    with pytest.raises(rf.SolveError, match="misses the position"):
        solver.reach(tip, position, bounds=(0, 10))
    assert solver.values.max() == approx(10) and solver.values.min() >= 0


@pytest.mark.parametrize("readings", ["markers", "strains"])
def test_an_unknown_tip_force_is_estimated(readings):
    truth, places = rf.solve_static(tendons([20, 6, 1, 0.4, -0.7, 0.5])[0]), [ROD.at(0.3), ROD.at(0.8)]
    read = {
        "markers": {at: truth.position(at)[0] for at in places},
        "strains": {at: [None, *truth.rod().strain(at.s)[0, 1:3]] for at in places},
    }
    solver, tip = solver_of(tendons, [20, 6, 1, 0, 0, 0])
    assert solver.estimate(**{readings: read[readings]}, vary=[3, 4, 5])[3:] == approx(
        [0.4, -0.7, 0.5], abs=1e-4
    )
    assert solver.position(tip) == approx(truth.position(tip)[0], abs=1e-5)


def test_it_stops_at_a_snap_and_can_go_back():
    robot = rf.Concentric([rf.CurvedTube(1, 1, 1, 2.5)] * 2, elements=4)
    solver = rf.StaticSolver(rf.Model(robot), [(robot, "rotation", 1)])
    with pytest.raises(rf.SolveError, match="snaps"):
        solver.solve([2 * np.pi])
    turned = rf.Concentric([robot.tubes[0], replace(robot.tubes[1], rotation=2 * np.pi)], elements=4)
    fold = rf.follow_path(rf.Model(turned), limit_points=1).limit_load_factors[0]
    assert solver.values == approx([2 * np.pi * fold], rel=1e-4)
    solver.solve([0.0])
    assert solver.position(robot.end) == approx([np.sin(2.5) / 2.5, (1 - np.cos(2.5)) / 2.5, 0], abs=1e-6)


def test_friction_remembers_the_way():
    tendon = rf.Tendon(0.0, offset=(0.05, 0), friction=0.3)
    rod = rf.Rod.straight(1.0, stiffness=rf.Stiffness(1e7, 1e7, 1e7, 1, 1, 1), elements=6)
    model = rf.Model(rod, supports=rf.Clamp(rod.start), actuators=tendon, planar=True)
    solver = rf.StaticSolver(model, [(tendon, "tension")])
    for tension, sign in ((4.0, 1), (40.0, 1), (4.0, -1)):
        solver.solve([tension])
        left = 1 + sign * 0.015 * tension
        assert np.arctan2(*solver.frame(rod.end)[0, 1::-1]) == approx(sign * np.log(left) / 0.3, rel=1e-5)
        assert solver.jacobian(rod.end)[2, 0] == approx(0.05 / left, rel=1e-3)


def test_bad_inputs_are_refused():
    model, tip, inputs = tendons([1, 1, 1])
    solver = rf.StaticSolver(model, inputs)
    for words, call in {
        "tension": lambda: solver.solve([1, -1, 1]),
        "finite": lambda: solver.solve(np.array([1, np.nan, 1])),
        "3": lambda: solver.solve([1, 1]),
        "twice": lambda: rf.StaticSolver(model, inputs[:1] * 2),
        "did you mean": lambda: rf.StaticSolver(model, [(inputs[0][0], "tensoin")]),
        "low under high": lambda: solver.reach(tip, (1, 0, 0), bounds=(2, 1)),
        "nothing to fit": solver.estimate,
    }.items():
        with pytest.raises(rf.InputError, match=words):
            call()
    assert solver.values == approx([1, 1, 1])


def answers():
    found = []
    for robot in (reels, discs, tubes, parallel, catheter):
        solver, tip = solver_of(robot, ROBOTS[robot][0])
        solver.solve(ROBOTS[robot][1])
        found += [*solver.jacobian(tip).flat, *solver.compliance(tip).flat]
        found += [*solver.estimate({tip: solver.position(tip) + 1e-3}, {tip: [None, 0, None]}, vary=[0])]
    return found


def test_three_ranks_have_the_same_kinematics():
    assert on_ranks(3, answers) == approx(answers(), rel=1e-4, abs=1e-5)


def test_an_input_that_depends_on_time_starts_at_its_first_value():
    solver, tip = solver_of(catheter, ["0.1 + t", 0, 0])
    assert solver.values == approx([0.1, 0, 0])
    solver.solve([0.3, 0, 0])
    assert solver.position(tip) == approx([1.3, 0, 0])


def test_its_result_knows_the_components_that_it_drives():
    tendon, base = rf.Tendon(0.0, offset=(0.05, 0)), rf.Clamp(ROD.start)
    model = rf.Model(ROD, supports=base, actuators=tendon, loads=rf.PointLoad(ROD.end, (0, 0, -0.3)))
    solver = rf.StaticSolver(model, [(tendon, "tension"), (base, "displacement", 0)])
    solver.solve([4.0, 0.1])
    assert solver.result().tendon(tendon)[0, 0] == approx(4)
    assert solver.result()[0].reaction(base)[0, 5] == approx(0.3)
    with pytest.raises(rf.InputError, match="unknown input"):
        rf.StaticSolver(model, [(tendon, ["tension"])])
