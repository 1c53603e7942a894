import numpy as np
import pytest

import rodfem as rf

RADIUS, AREA = 0.01, np.pi * 1e-4


def sink(direction, duration, **fluid):
    """A rod twice as dense as water, pulled along a direction, and its velocity after a time."""
    rod = rf.Rod.straight(1.0, rf.Circle(RADIUS), rf.Elastic(1e8, density=2000), elements=2)
    gravity = 9.81 * np.array(direction)
    model = rf.Model(rod, loads=[rf.Gravity(gravity), rf.Fluid(gravity=gravity, **fluid)], planar=True)
    return rf.simulate(model, duration, times=[duration], tolerance=1e-6).rod().velocity(0.5)[-1]


@pytest.mark.parametrize(("direction", "factor"), [((0, 1, 0), 4), ((1, 0, 0), 2)])
def test_viscous_terminal_speed(direction, factor):
    resistance = factor * np.pi * 10.0 / np.log(1 / RADIUS)
    assert sink(direction, 1.0, viscosity=10.0) @ direction == pytest.approx(
        2000 * AREA * 9.81 / resistance, rel=1e-5
    )


def test_buoyancy_added_mass_and_quadratic_drag_give_the_tanh_law():
    net, mass, drag = 1000 * AREA * 9.81, 3000 * AREA, 1000 * RADIUS
    terminal = np.sqrt(net / drag)
    assert sink((0, 1, 0), 0.1, density=1000)[1] == pytest.approx(
        terminal * np.tanh(0.1 * net / mass / terminal), rel=1e-5
    )


def test_a_flow_carries_a_rod_and_its_acceleration_pushes_one():
    assert sink((0, 0, 0), 1.0, viscosity=10.0, flow=(0.3, 0.2, 0))[:2] == pytest.approx([0.3, 0.2], rel=1e-5)
    # With no drag, (m + added) a = (displaced + added) × the flow's acceleration.
    assert sink((0, 0, 0), 1.0, density=1000, normal_drag=0, flow=(0, "t", 0))[1] == pytest.approx(
        2 / 3, rel=1e-5
    )
