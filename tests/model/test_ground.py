import numpy as np
import pytest
import ufl

import rodfem as rf
from scripts.validation import random_gaits

RADIUS, G, HU = 0.01, 9.81, (0.11, 0.14, 0.20)
WEIGHT = 1000 * np.pi * RADIUS**2 * G


def log(**changes):
    placement = {"elements": 4, "start": (0, 0, RADIUS)} | changes
    return rf.Rod.straight(1.0, rf.Circle(RADIUS), rf.Elastic(1e7, density=1000), **placement)


def travel(model, times):
    return np.diff(rf.simulate(model, times[-1], times=[0, *times]).center_of_mass, axis=0)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(("velocity", "mu"), list(zip([(1, 0, 0), (-1, 0, 0), (0, 1, 0)], HU)))
def test_a_launched_rod_stops_where_its_coefficient_says_and_stays(velocity, mu, planar):
    moved = travel(
        rf.Model(log(velocity=velocity), loads=[rf.Gravity(), rf.Ground(*HU)], planar=planar), [1.5, 3.0]
    )
    if velocity[1] and not planar:  # free to roll, it ends up rolling at two thirds of its speed
        assert moved[1, 1] == pytest.approx(1.5 * 2 / 3, rel=1e-3)
    else:
        assert np.linalg.norm(moved[0]) == pytest.approx(1 / (2 * mu * G), rel=1e-4)
        assert np.linalg.norm(moved[1]) < 1e-8


def on_slope(slope, rod_along):
    normal = np.array([slope, 0, 1]) / np.hypot(slope, 1)
    rod = log(start=RADIUS * normal, tangent=rod_along, normal=np.cross(normal, rod_along))
    return rf.Model(rod, loads=[rf.Gravity(), rf.Ground(0.2, slope=(-slope, 0))])


def test_below_the_friction_angle_a_rod_sticks_without_chatter():
    run = rf.simulate(on_slope(0.1, (1, 0, -0.1)), 10.0, times=np.linspace(0, 10, 21))
    downhill = np.array([1, 0, -0.1]) / np.hypot(1, 0.1)
    assert abs((run.center_of_mass[-1] - run.center_of_mass[0]) @ downhill) < 1e-6
    assert (run.momentum[2:] @ downhill >= 0).all()


def test_above_the_friction_angle_it_slides_and_a_cylinder_rolls():
    sine, cosine = np.sin(np.arctan(0.3)), np.cos(np.arctan(0.3))
    assert np.linalg.norm(travel(on_slope(0.3, (1, 0, -0.3)), [1.0])) == pytest.approx(
        G * (sine - 0.2 * cosine) / 2, rel=1e-3
    )
    assert np.linalg.norm(travel(on_slope(0.3, (0, 1, 0)), [1.0])) == pytest.approx(G * sine / 3, rel=1e-3)


def test_a_dropped_rod_gains_no_energy_and_rests_the_same_on_any_mesh():
    depths = []
    for elements in (10, 100):
        run = rf.simulate(
            rf.Model(log(elements=elements, start=(0, 0, 0.11)), loads=[rf.Gravity(), rf.Ground(0.3)]), 1.0
        )
        total = run.energy.kinetic + run.energy.elastic + run.energy.potential
        assert total.max() < total[0] * (1 + 1e-9)
        assert run.rod().position()[..., 2].min() > 0.99 * RADIUS
        assert np.allclose(run.rod().contact_force()[-1, :, 2], WEIGHT, rtol=1e-4)
        depths.append(RADIUS - run.center_of_mass[-1, 2])
    assert depths[0] == pytest.approx(depths[1], rel=1e-3)


def test_relief_and_pattern_follow_position():
    # In a trough of radius 1, with no grip, a log swings as a pendulum of length 1 − r.
    trough = rf.Ground(
        0.5, relief=lambda x, y: 1 - ufl.sqrt(1 - y**2), pattern=lambda x, y: ufl.conditional(y > 0.5, 1, 0)
    )
    half_period = np.pi * np.sqrt((1 - RADIUS) / G)
    rod = log(start=(0, 0.02, 1 - np.sqrt((1 - RADIUS) ** 2 - 0.02**2)))
    run = rf.simulate(
        rf.Model(rod, loads=[rf.Gravity(), trough]),
        half_period,
        times=[half_period / 2, half_period],
        tolerance=1e-6,
    )
    assert np.allclose(run.center_of_mass[:, 1], [0, -0.02], atol=2e-5)


@pytest.mark.parametrize(
    ("loads", "advance"),
    [
        ([rf.Gravity(), rf.Ground(*HU, height=-0.005)], 0.136784),
        ([rf.Friction(*HU, law="elliptical")], 0.2684),
    ],
)
def test_the_snake_of_hu_et_al_advances_as_its_prescribed_shape_would(loads, advance):
    rod = rf.Rod.straight(0.3, rf.Circle(0.005), rf.Elastic(1e9, 4e8, density=1000), elements=8)
    wave = rf.Curvature((0, 0, "(1 - exp(-t**2)) * 7/L * cos(2*pi*(s/L + t/2))"))
    moved = travel(rf.Model(rod, actuators=wave, loads=loads, planar=True), [8.0, 10.0])
    assert np.linalg.norm(moved[1]) / 0.3 == pytest.approx(advance, rel=2e-3)


@pytest.mark.parametrize(
    ("height", "planar", "message"), [(0.0, False, "deep in the ground"), (0.1, True, "never touch")]
)
def test_a_rod_that_cannot_rest_on_the_ground_is_refused(height, planar, message):
    with pytest.raises(rf.InputError, match=message):
        rf.simulate(
            rf.Model(log(start=(0, 0, height)), loads=[rf.Gravity(), rf.Ground(0.3)], planar=planar), 1.0
        )


@pytest.mark.parametrize("seed", range(3))
def test_random_gaits_finish_and_close_their_ledger(seed):
    run = random_gaits.run(seed, periods=1)
    assert abs(run.energy.remainder[-1]) < 0.02 * run.energy.actuation[-1]
