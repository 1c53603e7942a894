"""Gaits other than the most efficient stroke of Purcell's swimmer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc
from odecore import catalogue
from scripts.experiments import bridge_gaits
from tests.odecore.test_gaits import PURCELL, SNAKE, replay_miss


def test_efficiency_ignores_the_period_and_grows_with_the_links(stroke):
    slow = oc.optimal_gait(catalogue.link_swimmer(3), period=1e3, starts=2)
    assert slow.efficiency == pytest.approx(stroke.efficiency, rel=1e-7)
    assert (
        2 * stroke.efficiency
        < oc.optimal_gait(catalogue.link_swimmer(4), starts=2).efficiency
        < (1 - 0.5**0.5) ** 2
    )


def test_the_fastest_stroke_keeps_a_joint_at_its_limit(stroke):
    gait = oc.optimal_gait(PURCELL, objective="speed", input_bounds=(-1, 1), starts=2, tolerance=1e-4)
    assert gait.speed > stroke.speed / np.abs(stroke.inputs).max() and replay_miss(gait) < 1e-3
    assert np.median(np.abs(gait.inputs).max(axis=1)) == pytest.approx(1, abs=1e-3)


def test_gaits_that_turn():
    spin = oc.optimal_gait(PURCELL, objective="turn", shape_bounds=(-2, 2), starts=3, tolerance=1e-4)
    assert spin.turn > 0.4 and np.abs(spin.states[:, 3:]).max() < 2.001 and replay_miss(spin) < 1e-3
    veer = oc.optimal_gait(PURCELL, turn=-0.05, starts=2)
    assert veer.turn == pytest.approx(-0.05) and veer.distance > 0.05


def test_the_formulas_of_the_kinematic_snake_are_those_of_its_dynamics():
    state = [0, 0, 0, 0.9, -0.5, 0.3, 0.8]
    rates = catalogue.wheeled_snake().with_pose().rate(state)
    values = dict(zip(map(str, (*SNAKE.state, *SNAKE.own_inputs)), [*state[:5], *rates[3:5]]))
    found = SNAKE.vector_field.subs(values | SNAKE.parameters)
    assert_allclose(np.array(found, float).ravel(), rates[:5], atol=1e-13)


@pytest.mark.parametrize(
    "system",
    [catalogue.wheeled_snake(friction=1), catalogue.snakeboard(friction=0.5)],
    ids=["snake", "board"],
)
def test_gaits_with_inertia(system):
    gait = oc.optimal_gait(system, shape_bounds=(-1.5, 1.5), distance=1, starts=2, tolerance=1e-5)
    assert (
        gait.distance == pytest.approx(1)
        and gait.work == pytest.approx(gait.cost, rel=1e-5)
        and replay_miss(gait) < 1e-3
    )
    assert_allclose(gait.states[-1, 2:], gait.states[0, 2:], atol=1e-7)


def test_a_rod_with_sharp_bends_swims_as_the_chain_does(stroke):
    assert bridge_gaits.hinged_efficiency(stroke) == pytest.approx(stroke.efficiency, rel=2e-3)
