"""Free bodies with shapes, on the ground, on obstacles, on rods and on each other."""

import numpy as np
import pytest
from jobs import on_ranks
from pytest import approx

import rodfem as rf

BALL, CUBE = {"kind": "sphere", "radius": 0.05}, {"kind": "box", "size": (0.1, 0.1, 0.1)}
CAN, POST = {"kind": "cylinder", "radius": 0.05, "length": 0.2}, {"kind": "box", "size": (0.04, 0.1, 0.1)}


def on_slope(shape, floor, slope, duration=0.5, **placed):
    body = rf.FreeBody(shape=shape, density=1e3, position=(0, 0, 0.05), **placed)
    return rf.simulate(rf.Model(bodies=body, loads=[rf.Gravity((slope, 0, -1)), floor]), duration).body(body)


@pytest.mark.parametrize(
    ("shape", "friction", "share"),
    [(BALL, 0.5, 5 / 7), (CAN, 0.5, 2 / 3), (CUBE, 0.1, 2 / 3), (CUBE, 0.31, 0)],
)
@pytest.mark.parametrize("floor", [rf.Ground, lambda mu: rf.Box((0, 0, -0.5), (9, 9, 1), friction=mu)])
def test_a_body_rolls_slides_or_sticks(shape, friction, share, floor):
    motion = on_slope(shape, floor(friction), 0.3, rotation=(0, 0, np.pi / 2))
    assert motion.velocity[-1, 0] == approx(0.15 * share, abs=2e-4)


def test_a_post_tips_when_the_slope_passes_its_width_over_its_height():
    slopes = (f"{0.4 * x} * sin(min(t, 4)*pi/8)**2" for x in (0.995, 1.005))
    stands, tips = (on_slope(POST, rf.Ground(1.0), slope, 5.0).frame[-1, 2, 0] for slope in slopes)
    assert abs(stands) < 1e-3 and tips > 0.01


def struck():
    rod = rf.Rod.straight(
        0.5, rf.Circle(0.01), rf.Elastic(1e7, density=1e3, viscosity=1e5), start=(-0.25, 0, 0), elements=3
    )
    ball = rf.FreeBody(shape=BALL, mass=0.1, position=(0.01, 0, 0.07), velocity=(0, 0, -1))
    run = rf.simulate(rf.Model(rod, bodies=ball, loads=rf.RodContact(0.3)), 0.03)
    return [*run.momentum[-1], run.body("body").velocity[-1, 2], run.energy.remainder[-1]]


def test_a_ball_strikes_a_rod_on_any_ranks():
    *momentum, speed, remainder = found = struck()
    assert momentum == approx([0, 0, -0.1], abs=1e-9) and speed > -0.7 and abs(remainder) < 1e-4
    assert on_ranks(3, struck) == approx(found, abs=1e-5)


def test_a_scenario_with_no_rod_stacks_its_bodies_and_stores_them(tmp_path):
    scenario = rf.Scenario("""
        load = [{ kind = "gravity" }, { kind = "ground" }, { kind = "rod_contact" }]
        analysis = { kind = "dynamic", duration = 0.1 }
        [[body]]
        name = "base"
        shape = { kind = "box", size = [0.1, 0.1, 0.1] }
        density = 1e3
        position = [0, 0, 0.05]
        [[body]]
        name = "ball"
        shape = { kind = "sphere", radius = "0.1/2" }
        mass = 0.3
        position = [0, 0, 0.151]""")
    rf.save_result(scenario.run(), tmp_path / "stack.h5")
    sample = scenario.summary(rf.load_result(tmp_path / "stack.h5"))["samples"][0]
    assert sample["bodies"]["ball"]["position"] == approx([0, 0, 0.15], abs=1e-4) and not sample["rods"]
    with pytest.raises(rf.InputError, match="'ball' starts inside the FreeBody 'base'"):
        rf.Scenario(scenario.text.replace("0.151", "0.13")).run()


def test_a_load_for_rods_is_refused_where_there_are_none():
    with pytest.raises(rf.InputError, match="Fluid acts only on rods"):
        rf.Model(rf.Chain(3, 0.06, 0.02, mass=0.1), loads=rf.Fluid(density=1e3))


@pytest.mark.parametrize("speed", [1.0, 30.0])
def test_impacts_are_plastic_at_any_speed_and_with_no_weight(speed):
    thrown = rf.FreeBody(shape=BALL, mass=1, position=(0, 0, 0.1), velocity=(0, 0, -speed))
    floor = rf.Box((0, 0, -0.005), (1, 1, 0.01))
    landed = rf.simulate(rf.Model(bodies=thrown, loads=[floor, rf.Gravity()]), 0.2).body(thrown)
    assert landed.position[-1, 2] == approx(0.05, rel=1e-3)
    other = rf.FreeBody(shape=BALL, mass=3, position=(0, 0, -0.1), name="other")
    run = rf.simulate(rf.Model(bodies=[thrown, other], loads=rf.RodContact()), 0.3 / speed)
    assert run.body(other).velocity[-1, 2] == approx(-speed / 4, rel=0.04)


@pytest.mark.parametrize("shape", [BALL, CUBE, CAN])
def test_a_body_deep_inside_another_is_refused(shape):
    seed = rf.FreeBody(shape={"kind": "sphere", "radius": 0.002}, mass=1, position=(0, 0.01, 0), name="seed")
    with pytest.raises(rf.InputError, match="inside"):
        rf.simulate(rf.Model(bodies=[rf.FreeBody(shape=shape, mass=1), seed], loads=rf.RodContact()), 0.1)
