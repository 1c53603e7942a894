"""No pulse in time, and no narrow feature in space, is stepped over."""

import math

import numpy as np
import pytest
import ufl
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import rodfem as rf
from rodfem.intervals import Interval, bounds

FREE = rf.Rod.straight(
    1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1), inertia=rf.Inertia(1.0), elements=2
)
AT, WIDTH = 0.3137, 1e-6


def drift(load):
    return rf.simulate(rf.Model(FREE, loads=load, planar=True), 1.0).center_of_mass[-1, 1]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.floats(0.2, 0.8), st.floats(1.5, 8))
def test_a_kick_of_any_width_keeps_the_tolerance(at, digits):
    kick = rf.Formula("exp(-((t - at)/w)**2)/(w*sqrt(pi)) + sin(t)", {"at": at, "w": 10**-digits})
    assert drift(rf.DistributedLoad((0, kick, 0))) == approx(2 - at - math.sin(1), abs=1e-4)


def switched(section):
    return rf.wrench(force=(0, ufl.conditional(abs(section.t - AT) < WIDTH / 2, 1 / WIDTH, 0), 0))


@pytest.mark.parametrize(
    "load",
    [
        rf.DistributedLoad((0, lambda t: math.exp(-(((t - AT) / WIDTH) ** 2)) / (WIDTH * math.pi**0.5), 0)),
        rf.DistributedLoad(lambda t: (0, 1 / WIDTH if abs(t - AT) < WIDTH / 2 else 0, 0)),
        rf.DistributedLoad((0, lambda t: np.where(abs(abs(t - AT) - 1e-5) < WIDTH / 4, 1 / WIDTH, 0), 0)),
        rf.Load(switched),
    ],
)
def test_pulses_in_functions_and_laws_are_found(load):
    assert drift(load) == approx(1 - AT, abs=1e-4)


def test_a_function_that_cannot_be_searched_is_warned_of():
    with pytest.warns(rf.AccuracyWarning, match="briefer pulse"):
        drift(rf.DistributedLoad((0, lambda t: float(abs(float(t) - AT) < 1e-9), 0)))


FUNCTIONS = [
    lambda x: np.sin(3 * x) * np.cos(x) - x**3,
    lambda x: np.tanh(x) / (1 + x * x) + abs(x) % 0.7,
    lambda x: max(x, 0.2) if -1 < x < 1 else math.pi * x,
    lambda x: np.interp(x, [-1, 0, 0.1, 2], [3, -2, 5, 0]) * np.exp(np.clip(x, -1, 1)),
]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sampled_from(FUNCTIONS), st.floats(-3, 3), st.floats(0, 3))
def test_bounds_hold_every_value(function, low, width):
    found = bounds(lambda: function(Interval(np.array([low]), np.array([low + width]))))
    values = [function(x) for x in np.linspace(low, low + width, 41)]
    assert found.low - 1e-12 <= min(values) and max(values) <= found.high + 1e-12


def wall(section):
    x = (section.position[1] - 0.71) / 1e-4
    return rf.wrench(force=(0, 2e4 * x * ufl.exp(-x * x), 0))


def test_a_narrow_barrier_turns_a_rod_back():
    rod = rf.Rod.straight(1.0, stiffness=FREE.stiffness, inertia=FREE.inertia, elements=2, velocity=(0, 1, 0))
    run = rf.simulate(rf.Model(rod, loads=rf.Load(wall), planar=True), 2.0)
    assert run.center_of_mass[-1, 1] == approx(2 * 0.71 - 2, abs=1e-3)


def terrain(x, y):
    return (
        0.1 * ufl.exp(-(((y - 1) / 0.02) ** 2))
        + ufl.tanh((x - 2) / 0.005)
        + 1
        + 1 / (1 + ufl.exp(900 * (3 - x)))
    )


def test_a_ridge_stops_a_rod_and_steep_steps_far_away_do_nothing():
    body = rf.Circle(0.005), rf.Elastic(1e9, density=1e3, viscosity=1e5)
    rod = rf.Rod.straight(0.2, *body, elements=1, start=(-0.1, 0, 0.005), velocity=(0, 1, 0))
    run = rf.simulate(rf.Model(rod, loads=[rf.Gravity(), rf.Ground(0, relief=terrain)]), 2.0)
    assert run.center_of_mass[:, 1].max() < 1 and run.center_of_mass[-1, 1] == approx(0.134, abs=5e-3)


@pytest.mark.parametrize(
    ("text", "smooth"),
    [
        ("min(1, t) * tanh(3*t)**2 * sin(2*pi*(s - t)) * exp(-(20*s)**2)", True),
        ("sin(2*pi*2048*t)", False),
        ("exp(-((t - 0.50012)/1e-6)**2)", False),
        ("tanh(1e7*(t - 0.50012)) - tanh(1e7*(t - 0.50013))", False),
        ("max(0, 1 - ((t - 0.50012)/1e-6)**2)", False),
        ("1 / (1 + (1e6*(t - 0.50012))**2)", False),
        ("sin(pi*t)**100000", False),
    ],
)
def test_only_a_formula_with_nothing_between_its_samples_goes_unsearched(text, smooth):
    found = rf.Formula(text)._resolved(np.linspace(0, 1, 30)[:, None], np.linspace(0, 1, 2049), 1.0)
    assert (found is not None) == smooth


def test_each_of_many_pulses_is_searched_for_but_only_some_of_many_waves():
    pulses, waves = (
        [rf.Formula(text, {"a": i / 50}) for i in range(1, 51)]
        for text in ("exp(-(1e5*(t - a))**2)", "sin(t + 3*a)")
    )
    assert len(rf.Formula._typical(pulses)) == 50 and len(rf.Formula._typical(waves)) < 16
