"""Control problems that need a wide search or a fine mesh."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import odecore as oc
from scripts.benchmarks.benchmark_odecore import long_snake, two_trailers
from tests.odecore import test_cases, test_problems
from tests.odecore.test_control import pushing, replay_miss
from tests.odecore.test_feedback import OFFSET, miss
from tests.odecore.test_problems import solve


def test_resolve_reaches_what_a_fresh_solve_does(solved):
    for end in ([0.03, 1.02, -0.02, 0, 0], [0.5, 1.8, 0.9, 0, 0]):
        followed = solved("sleigh_parking").resolve(end=end)
        assert replay_miss(followed) < 1e-7
        assert_allclose(followed.states[-1], end, atol=1e-9)
        assert min(abs(m.cost / followed.cost - 1) for m in oc.solve(followed.problem).minima) < 1e-9


def test_end_poses_on_the_groups(sleigh, references):
    body, attitude = (
        oc.catalogue.suslov_body().with_pose(),
        Rotation.from_euler("xyz", [0.4, -0.3, 0.5]).as_matrix(),
    )
    rest = {"omega1": 0, "omega2": 0}
    solution = oc.solve(
        oc.ControlProblem(
            body, oc.Forces(), start=[1, 0, 0, 0, 0, 0], end=rest, end_pose=attitude, duration=3
        ),
        starts=4,
    )
    assert solution.cost == pytest.approx(references["suslov_attitude"]["cost"], rel=1e-9)
    assert_allclose(solution.poses()[-1], attitude, atol=1e-9)
    assert solution.conjugate_times == ()
    problem = oc.ControlProblem(
        sleigh,
        oc.Forces(),
        start=np.zeros(5),
        end={"omega": 0, "v": 0},
        end_pose=[0, 1, 2 * np.pi],
        duration=4,
    )
    assert oc.solve(problem).cost == pytest.approx(references["sleigh_parking"]["cost"], rel=1e-9)


def test_an_obstacle_is_avoided_at_every_instant(sleigh):
    problem = oc.ControlProblem(
        sleigh,
        oc.Forces(),
        start=np.zeros(5),
        end=[3, 0, 0, 0, 0],
        duration=4,
        path_constraints="(X - 1.5)**2 + Y**2 >= 0.25",
    )
    solution = oc.solve(problem, starts=2, tolerance=1e-6)
    X, Y = solution.state_at(np.linspace(0, 4, 5000))[:, :2].T
    assert np.hypot(X - 1.5, Y).min() == pytest.approx(0.5, abs=2e-6)
    assert replay_miss(solution) < 1e-5


def test_a_conserved_quantity_makes_a_target_redundant_or_unreachable(solved):
    free = solved("knife_edge_steering_only")
    assert oc.solve(free.problem.moved(end=free.states[-1]), starts=6).cost == pytest.approx(
        free.cost, rel=1e-9
    )
    with pytest.raises(oc.UnreachableError, match="no input changes"):
        oc.solve(free.problem.moved(end=[2.5, 1.5, 1, 0, 2.5]), starts=2)


def test_a_cost_with_no_minimum_and_a_route_that_does_not_apply(mass):
    with pytest.raises(oc.SolveError, match="no minimum"):
        oc.solve(pushing(mass, duration=10, running_cost="u1**2 - x**4"), starts=1)
    with pytest.raises(oc.SolveError, match="Collocation"):
        oc.solve(pushing(mass, input_bounds=(-5, 5)), oc.Shooting(), starts=1)


def test_a_family_of_minima_under_a_rotation():
    """The least ∫ ½ speed² that encloses an area A in unit time is 2π A, on any circle through the origin."""
    heisenberg = oc.FirstOrderSystem("x y z", [0, 0, 0])
    steering = oc.Accelerations("[[1, 0], [0, 1], [-y/2, x/2]]")
    solution = oc.solve(oc.ControlProblem(heisenberg, steering, start=[0, 0, 0], end=[0, 0, 1], duration=1))
    assert solution.cost == pytest.approx(2 * np.pi, rel=1e-8)
    assert sum(minimum.cost < 1.01 * solution.cost for minimum in solution.minima) == 2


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


def test_a_shift_in_space():
    body = oc.System(oc.Algebroid.lie_algebra(oc.SE3), np.eye(6)).with_pose()
    start, shift = [1, 2, 3, 0.6, 0, 0.8, 0], [0.2, 0, 0.1, np.cos(0.2), np.sin(0.2), 0, 0]
    plan = solve(body, oc.Forces(), starts=1, start=[*start, *[0] * 6], periodic=True, shift=shift)
    assert_allclose(plan.poses()[-1], oc.SE3.matrix(start) @ oc.SE3.matrix(shift), atol=1e-9)
    assert plan.cost == pytest.approx(6 * (0.05 + 0.16))


@pytest.mark.parametrize("search", [long_snake, two_trailers])
def test_the_timed_searches_end_where_their_inputs_lead(search):
    """Inputs jump between the intervals of a mesh, which one adaptive run would step over."""
    plan = search()
    state, driving = plan.states[0], {"inputs": plan.problem.inputs, "control": plan.input_at}
    for begin, end in pairwise(plan.duration * plan._path.mesh):
        steps = {"start_time": begin, "step": min((end - begin) / 2, 0.05), "method": oc.Gauss(3)}
        state = oc.simulate(plan.system, state, end - begin, **driving, **steps).states[-1]
    assert np.abs(state - plan.states[-1]).max() < 1e-6


@pytest.mark.parametrize("name", ["suslov_attitude", "disk_rest_to_rest"])
def test_the_larger_control_cases(name, solved, references):
    test_cases.test_control_cases(name, solved, references)


def test_the_disk_has_a_second_minimum(solved):
    assert solved("disk_rest_to_rest").alternatives[0].cost == pytest.approx(1.44, abs=5e-3)


def test_the_default_search_finds_the_brachistochrone():
    test_problems.test_the_brachistochrone(starts=None)
