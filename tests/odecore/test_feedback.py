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


def test_both_controllers_correct_a_wrong_start_and_a_wrong_model(solved):
    plan = solved("sleigh_parking")
    heavier, inputs = oc.catalogue.chaplygin_sleigh(2.2, 0.8, (0.5, 0.2)).with_pose(), plan.problem.inputs
    weights = {"state_weight": 100, "terminal_weight": 1000}
    blind = miss(oc.simulate(heavier, OFFSET, 4, inputs=inputs, control=plan.input_at), plan)
    tracked = oc.simulate(
        heavier, OFFSET, 4, inputs=inputs, control=oc.LQRTracker(plan, **weights), tolerance=1e-6
    )
    assert miss(tracked, plan) < blind / 5
    assert miss(oc.RecedingHorizon(plan, 0.1, horizon=5, **weights).run(OFFSET, heavier), plan) < blind / 5


def test_the_receding_horizon_respects_bounds_and_path_constraints(mass):
    problem = oc.ControlProblem(
        mass,
        oc.Forces(),
        start=[0, 0],
        end=[1, 0],
        duration=2,
        input_bounds=(-2, 2),
        path_constraints="v <= 0.8",
    )
    plan = oc.solve(problem, starts=1)
    run = oc.RecedingHorizon(plan, 0.05, state_weight=[1000, 1]).run([-0.2, 0])
    assert np.abs(run.inputs).max() == pytest.approx(2, abs=1e-3) and np.abs(run.inputs).max() <= 2
    assert run["v"].max() == pytest.approx(0.8, abs=5e-3)
    assert abs(run["x"][-1] - 1) < 0.02


def test_pictures_show_the_solution(solved, tmp_path):
    solution = solved("sleigh_parking")
    assert [axes.get_ylabel() for axes in solution.plot().axes][:3] == ["coordinates", "velocities", "inputs"]
    assert_allclose(solution.plot_path().axes[0].lines[0].get_xydata()[-1], [0, 1], atol=1e-9)
    solution.animate(tmp_path / "parking.gif", frames=3)
    with Image.open(tmp_path / "parking.gif") as movie:
        assert movie.n_frames == 3
    pyplot.close("all")
