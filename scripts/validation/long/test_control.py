import numpy as np
import pytest

from scripts.experiments import (
    adaptive_rhythm,
    reflex_gait,
    self_righting,
    tendon_arm,
    vibration_damping,
    waypoints,
)


def test_steering_reaches_waypoints_that_a_straight_run_misses():
    route = waypoints.WAYPOINTS[:2]
    assert waypoints.experiment(route)[1]["largest miss (m)"] < 0.05 * waypoints.SNAKE.length
    assert waypoints.experiment(route, gain=0.0, patience=8.0)[1]["largest miss (m)"] > 0.3


def test_a_gait_arises_above_the_critical_gain_only():
    numbers = reflex_gait.experiment(duration=6.0)[1]
    assert numbers["frequency (Hz)"] == pytest.approx(np.tan(0.9) / 0.2 / (2 * np.pi), rel=0.02)
    assert numbers["speed (L/s)"] > 0.1
    assert reflex_gait.experiment(duration=6.0, gain=0.8 / np.cos(0.9))[1]["speed (L/s)"] < 1e-4


def test_the_rhythm_slows_in_a_thick_fluid_and_keeps_more_stroke():
    numbers = adaptive_rhythm.experiment(duration=4.0)[1]
    assert numbers["frequency, thick, without feedback"] == pytest.approx(1, rel=1e-3)
    assert numbers["frequency, thin, with feedback"] == pytest.approx(1, rel=0.02)
    assert numbers["frequency, thick, with feedback"] < 0.9
    assert numbers["stroke, thick, with feedback"] > 1.2 * numbers["stroke, thick, without feedback"]


def test_the_stalk_rights_itself():
    numbers = self_righting.experiment(duration=10.0, gain=3.0)[1]
    assert numbers["largest tilt (degrees)"] > 60
    expected = np.degrees(2 * np.arctan(np.tan(1.0) * np.exp(-3)))
    assert numbers["final tilt (degrees)"] == pytest.approx(expected, rel=1e-3)


def test_feedback_damps_as_beam_theory_says():
    numbers = vibration_damping.experiment(gains=(0.05,), duration=6.0)[1]
    assert numbers["damping ratio at 0.05"] == pytest.approx(0.05 * 3.51602 / 2, rel=2e-3)


def test_the_arm_tracks_its_circle_only_with_feedback():
    numbers = tendon_arm.experiment(duration=4.0)[1]
    assert numbers["rms error, closed loop (m)"] < 0.01 * tendon_arm.RADIUS
    assert numbers["rms error, open loop (m)"] > 0.1 * tendon_arm.RADIUS
