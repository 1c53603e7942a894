"""The adjoint through contacts and in the geometry, against closed forms and differences."""

import pytest
from jobs import on_ranks
from pytest import approx

import rodfem as rf

pytestmark = pytest.mark.filterwarnings("ignore:contact makes the objective rough")
VALUES = {"L": 1.0, "r": 0.02, "taper": 0.2, "x": 0.6, "mu": 0.2, "load": 1.0}


def propped(p):
    section = rf.Circle(rf.Formula("r*(1 - taper*s/L)", {"r": p["r"], "taper": p["taper"]}))
    rod = rf.Rod.straight(p["L"], section, rf.Elastic(1e8, density=1e3, viscosity=1e6), elements=4)
    peg = rf.Peg((p["x"], 0, -0.08), 0.05, (0, 1, 0), friction=p["mu"])
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=[peg, rf.Gravity((0, 0, -p["load"]))])


def differences(build, values, objective, duration, found):
    held = {"steps": found.steps} if duration else {}

    def value(name, factor):
        return rf.gradient(
            lambda _: build(values | {name: factor * values[name]}), {}, objective, duration, **held
        ).value

    return {name: (value(name, 1 + 1e-6) - value(name, 1 - 1e-6)) / (2e-6 * x) for name, x in values.items()}


@pytest.mark.parametrize("duration", [None, 0.3])
def test_a_rod_on_a_peg(duration):
    found = rf.gradient(propped, VALUES, "rod.end.z", duration, **({"tolerance": 1e-3} if duration else {}))
    assert not found.differenced
    assert found.gradient == approx(
        differences(propped, VALUES, "rod.end.z", duration, found), rel=1e-2, abs=1e-6
    )


def test_the_sag_of_a_cantilever_in_its_length():
    def build(p):
        rod = rf.Rod.straight(p["L"], stiffness=rf.Stiffness(1e7, 1e7, 1e7, 1, 1, 1), elements=2)
        return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, (0, 0, 1e-4)))

    found = rf.gradient(build, {"L": 2.0}, lambda trace: trace.positions(trace.parameter("L"))[-1])
    assert not found.differenced and found.gradient["L"] == approx([1, 0, 4e-4], rel=1e-5, abs=1e-9)


def dropped(p):
    rod = rf.Rod.straight(0.5, rf.Circle(0.01), rf.Elastic(1e7, density=1e3, viscosity=1e5), elements=3)
    ball = rf.FreeBody(shape={"kind": "sphere", "radius": p["R"]}, mass=p["m"], position=(0.26, 0, 0.0601))
    loads = [rf.RodContact(0.3), rf.Gravity((0, 0, -1), rod="body")]
    return rf.Model(rod, bodies=ball, supports=[rf.Clamp(rod.start), rf.Clamp(rod.end)], loads=loads)


def of_ball():
    return rf.gradient(dropped, {"R": 0.05, "m": 0.1}, "body.start.z", 0.05, tolerance=1e-3)


def ball_slopes():
    return of_ball().gradient


def test_a_ball_on_a_rod_on_any_ranks():
    found = of_ball()
    assert not found.differenced and on_ranks(3, ball_slopes) == approx(found.gradient, rel=1e-3)
    assert found.gradient == approx(
        differences(dropped, {"R": 0.05, "m": 0.1}, "body.start.z", 0.05, found), rel=2e-2
    )


def rolling_slopes(floor="ground", unused=0):
    def build(p):
        ball = rf.FreeBody(shape={"kind": "sphere", "radius": p["r"]}, mass=2.0, position=(0, 0, p["r"]))
        under = rf.Ground(0.5) if floor == "ground" else rf.Box((0, 0, -1), (9, 9, 2), friction=0.5)
        return rf.Model(
            bodies=ball, loads=[rf.Gravity(), under, rf.PointLoad(ball.at, moment=(0, p["T"], 0))]
        )

    values = {"r": 0.05, "T": 0.01} | {f"unused {i}": 1.0 for i in range(unused)}
    found = rf.gradient(build, values, "center_of_mass.x", 1.0, step=0.1)
    assert not found.differenced
    return found.gradient["r"], found.gradient["T"]


ROLLED = 0.01 / (2 * 1.4 * 2.0 * 0.05)  # T t² / (2 · 7/5 m r)


@pytest.mark.parametrize("floor, unused", [("ground", 0), ("box", 0), ("ground", 40)])
def test_a_ball_that_rolls_under_a_torque(floor, unused):
    assert rolling_slopes(floor, unused) == approx((-ROLLED / 0.05, ROLLED / 0.01), rel=2e-3)


def test_a_ball_that_rolls_on_three_ranks():
    assert on_ranks(3, rolling_slopes) == approx((-ROLLED / 0.05, ROLLED / 0.01), rel=2e-3)


def test_a_box_that_sticks_to_a_belt():
    def build(p):
        box = rf.FreeBody(
            shape={"kind": "box", "size": (0.1, 0.1, 0.05)}, density=500, position=(0, 0, 0.025)
        )
        belt = rf.Box((0, 0, -0.5), (10, 10, 1), friction=0.5, path=(f"{p['a']} * t**2 / 2", 0, 0))
        return rf.Model(bodies=box, loads=[rf.Gravity(), belt])

    found = rf.gradient(build, {"a": 4.0}, "center_of_mass.x", 1.0)
    assert not found.differenced and found.gradient["a"] == approx(0.5, rel=2e-3)
