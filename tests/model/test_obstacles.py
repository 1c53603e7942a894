import numpy as np
import pytest
import pyvista
from jobs import on_ranks

import rodfem as rf
from scripts.validation import contact_checks

RADIUS = 0.01


def bar(**changes):
    material = rf.Elastic(1e8, density=1000, viscosity=1e6)
    return rf.Rod.straight(
        0.2, rf.Circle(RADIUS), material, **{"elements": 4, "start": (-0.1, 0, 0)} | changes
    )


SLAB = pyvista.Plane(center=(0.01, 0.02, -0.03), i_resolution=3, j_resolution=2)


@pytest.mark.parametrize(
    "obstacle",
    [
        rf.Sphere((0, 0, -0.08), 0.05, friction=0.5),
        rf.Capsule((0, -1, -0.04), (0, 1, -0.04), 0.01, friction=0.5),
        rf.Box((0, 0, -0.04), (0.1, 0.3, 0.02), rotation=(0, 0, 0.4), friction=0.5),
        rf.Pipe((0, 0, 0.02), 0.05, friction=0.5),
        rf.TriangleMesh(SLAB, friction=0.5),
    ],
    ids=lambda obstacle: type(obstacle).__name__,
)
def test_a_falling_bar_stops_on_an_obstacle_even_with_one_long_step(obstacle):
    """The top of each is at z = −0.03."""
    run = rf.simulate(rf.Model(bar(), loads=[rf.Gravity(), obstacle]), 0.25, step=0.25)
    heights = run.rod().position(0.1)[:, 2]
    assert heights.min() == pytest.approx(-0.03 + RADIUS, abs=0.01 * RADIUS)
    total = run.energy.kinetic + run.energy.elastic + run.energy.potential
    assert total.max() < total[0] + 1e-9 * run.energy.kinetic.max()


def test_a_moving_box_carries_a_bar_and_does_the_work():
    lift = rf.Box((0, 0, -0.02), (1, 1, 0.02), friction=1.0, path=("0.5 * t**2", 0, "t**2"))
    run = rf.simulate(rf.Model(bar(), loads=[rf.Gravity(), lift]), 0.3, times=[0.3])
    assert np.allclose(run.center_of_mass[-1], [0.045, 0, 0.09], atol=0.01 * RADIUS)
    assert run.energy.external[-1] == pytest.approx(
        run.mass * (0.5 * (0.3**2 + 0.6**2) + 9.81 * 0.09), rel=1e-3
    )


def test_the_capstan_ratio():
    assert contact_checks.capstan() == pytest.approx(1.0, abs=0.01)


def test_a_rod_that_starts_inside_an_obstacle_is_refused():
    with pytest.raises(rf.InputError, match="starts inside the Sphere"):
        rf.simulate(rf.Model(bar(), loads=[rf.Gravity(), rf.Sphere((0, 0, 0), 0.05)]), 1.0)


def collision():
    thrown = bar(name="thrown", start=(0.02, -0.08, 0.05), tangent=(0.2, 1, 0), velocity=(0.3, 0, -2))
    run = rf.simulate(rf.Model([bar(), thrown], loads=rf.RodContact(0.3)), 0.04, step=0.002)
    series = (
        run.momentum,
        run.angular_momentum,
        run.energy.kinetic + run.energy.elastic,
        run.rod("rod").position(),
    )
    return [values.tolist() for values in series]


def test_colliding_rods_keep_their_momenta_lose_energy_and_agree_on_two_ranks():
    momentum, angular, energy, positions = map(np.array, collision())
    assert np.ptp(momentum, axis=0).max() < 1e-9 * abs(momentum).max()
    assert np.ptp(angular, axis=0).max() < 1e-5 * abs(angular).max()
    assert energy.max() < energy[0] * (1 + 1e-9) and energy[-1] < 0.9 * energy[0]
    assert positions[-1, :, 2].min() < -0.01
    assert abs(np.array(on_ranks(2, collision)[3][-1]) - positions[-1]).max() < 1e-7


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [(rf.Box((0, 0, 0.1), (1, 1, 1)), "starts inside the Box"), (rf.Pipe((0, 0, 0), 0.04), "does not fit")],
)
def test_what_is_buried_at_the_start_is_refused(obstacle, words):
    rod = rf.Rod.straight(0.1, rf.Circle(0.05), rf.Elastic(1e6, density=1e3), elements=2)
    ball = rf.FreeBody(shape={"kind": "sphere", "radius": 0.05}, mass=1.0)
    for parts in ({"rods": rod}, {"bodies": ball}):
        with pytest.raises(rf.InputError, match=words):
            rf.Simulation(rf.Model(**parts, loads=obstacle))
