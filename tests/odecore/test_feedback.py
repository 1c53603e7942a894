"""Tracking a solution, and drawing it."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from PIL import Image

import odecore as oc

OFFSET = np.array([0.05, -0.05, 0.1, 0, 0])


@pytest.fixture(scope="module")
def long_push(mass):
    return oc.solve(oc.ControlProblem(mass, oc.Forces(), start=[0, 0], end=[1, 0], duration=20), starts=1)


def miss(run, solution):
    return np.linalg.norm(run.states[-1] - solution.states[-1])


def test_the_gain_tends_to_that_of_the_algebraic_riccati_equation(long_push):
    assert_allclose(oc.LQRTracker(long_push).gain(0), [[1, np.sqrt(3)]], rtol=1e-6)
    with pytest.raises(oc.InputError, match="positive definite"):
        oc.LQRTracker(long_push, input_weight=0)


def test_a_short_period_plan_is_the_lqr_input(long_push):
    state = long_push.state_at(1) + [0.1, 0.2]
    assert oc.RecedingHorizon(long_push, 0.002, horizon=3).plan(1, state)(1) == pytest.approx(
        oc.LQRTracker(long_push)(1, state), rel=3e-3
    )


def test_pictures_show_the_solution(solved, tmp_path):
    solution = solved("sleigh_parking")
    assert [axes.get_ylabel() for axes in solution.plot().axes][:3] == ["coordinates", "velocities", "inputs"]
    assert_allclose(solution.plot_path().axes[0].lines[0].get_xydata()[-1], [0, 1], atol=1e-9)
    solution.animate(tmp_path / "parking.gif", frames=3)
    with Image.open(tmp_path / "parking.gif") as movie:
        assert movie.n_frames == 3
    pyplot.close("all")
