"""Optimal control against closed forms, between routes, and when it must fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc
from odecore.control.extremal import Task


def pushing(mass, **statement):
    return oc.ControlProblem(
        mass, oc.Accelerations(), **{"start": [0, 0], "end": [1, 0], "duration": 1} | statement
    )


def replay_miss(solution):
    problem = solution.problem
    run = oc.simulate(
        problem.system,
        problem.start,
        solution.duration,
        inputs=problem.inputs,
        control=solution.input_at,
        tolerance=1e-9,
    )
    return np.abs(run.states[-1] - solution.states[-1]).max()


@pytest.mark.parametrize(
    "statement, cost",
    [
        pytest.param({}, 6, id="smooth"),
        pytest.param({"input_bounds": (-7, 7)}, 6, id="idle bounds"),
        pytest.param({"input_bounds": (-5, 5)}, 25 * (1 / 2 - 2 / 3 * np.sqrt(0.15)), id="saturated"),
        pytest.param(
            {"duration": (0, 10), "running_cost": 1, "input_bounds": (-2, 1)}, np.sqrt(3), id="minimum time"
        ),
        pytest.param({"duration": (0, 100), "running_cost": "1 + u1**2/2"}, 4 / 3 * 18**0.25, id="free time"),
        pytest.param(
            {"duration": (0, 1.5), "running_cost": "1 + u1**2/2"}, 1.5 + 6 / 1.5**3, id="time at its limit"
        ),
        pytest.param({"end": {"x": 1}}, 1.5, id="free speed"),
        pytest.param({"end": None, "end_equations": "x + v = 1"}, 3 / 14, id="end equation"),
        pytest.param({"start": [1, 0], "end": None, "terminal_cost": "3*x**2/2"}, 0.75, id="terminal cost"),
        pytest.param({"end": {"v": 2}, "running_cost": "cosh(u1)"}, np.cosh(2), id="not quadratic"),
        pytest.param(
            {"end": {"v": 1}, "running_cost": "exp(t)*u1**2"}, 1 / (1 - np.exp(-1)), id="explicit time"
        ),
        pytest.param(
            {"start": [0, 1], "end": [0, -1], "path_constraints": "x <= 1/10"}, 40 / 9, id="Bryson-Denham"
        ),
        pytest.param(
            {"path_constraints": "u1**2 <= 25"}, 25 * (1 / 2 - 2 / 3 * np.sqrt(0.15)), id="mixed constraint"
        ),
    ],
)
def test_closed_forms(mass, statement, cost):
    solution = oc.solve(pushing(mass, **statement), starts=1)
    assert solution.cost == pytest.approx(cost, rel=2e-8)
    assert replay_miss(solution) < 1e-6


def test_minimum_time_is_bang_bang(mass):
    solution = oc.solve(pushing(mass, duration=(0, 10), running_cost=1, input_bounds=(-2, 1)), starts=2)
    switch = 2 / np.sqrt(3)
    assert_allclose(
        solution.input_at([0.1, switch - 1e-2, switch + 1e-2, 1.7]).ravel(), [1, 1, -2, -2], atol=1e-4
    )
    assert solution.conjugate_times is None


@pytest.mark.parametrize(
    "name", ["suslov_velocity", "sleigh_velocity", "sleigh_velocity_torque_only", "sleigh_parking"]
)
@pytest.mark.parametrize(
    "method", [oc.Variational(), oc.Collocation(), oc.Shooting(oc.Gauss(4), 40)], ids=str
)
def test_the_routes_agree(name, method, solved, references):
    rough = solved(name).resolve(duration=1.02 * solved(name).duration)
    solution = oc.solve(solved(name).problem, method, guess=rough)
    assert solution.route == type(method).__name__.lower()
    assert solution.cost == pytest.approx(references[name]["cost"], rel=1e-8)
    assert_allclose(solution.costates[0], references[name]["p0"], atol=1e-6)


@pytest.mark.parametrize(
    "route, order",
    [
        (lambda n: oc.Shooting(oc.SymplecticEuler(), n), 1),
        (lambda n: oc.Shooting(oc.StormerVerlet(), n), 2),
        (lambda n: oc.Shooting(oc.RungeKutta(4), n), 4),
        (lambda n: oc.Variational(1, n), 2),
        (lambda n: oc.Variational(2, n), 4),
    ],
)
def test_fixed_steps_show_their_order_and_estimate_their_error(route, order, solved):
    best = solved("sleigh_velocity")
    coarse, fine = (oc.solve(best.problem, route(n), guess=best) for n in (20, 40))
    errors = [np.abs(found.states - best.state_at(found.times)).max() for found in (coarse, fine)]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.15)
    assert 0.3 < fine.error_estimate / errors[1] < 10


def test_distinct_minima_are_kept(solved):
    assert [minimum.cost for minimum in solved("sleigh_parking").minima] == pytest.approx(
        [8.889, 9.12], abs=5e-3
    )


@pytest.mark.parametrize("name", ["sleigh_parking", "knife_edge_steering_only"])
def test_sensitivities_against_finite_differences(name, solved):
    solution, size = solved(name), 1e-5
    problem, slopes = solution.problem, solution.sensitivities

    def slope(change):
        return (solution.resolve(**change(size)).cost - solution.resolve(**change(-size)).cost) / (2 * size)

    assert slope(lambda e: {"duration": problem.duration + e}) == pytest.approx(slopes.duration, rel=1e-5)
    assert slope(lambda e: {"start": problem.start + e}) == pytest.approx(slopes.start.sum(), rel=1e-5)
    assert slope(lambda e: {"end": [v if v is None else v + e for v in problem.end]}) == pytest.approx(
        slopes.end.sum(), rel=1e-5
    )


def test_a_conjugate_point_is_found_at_pi():
    """x'' + x = 0 makes ∫ (x'² − x²) stationary, and minimal only up to π."""
    line = oc.FirstOrderSystem("x", [0])
    short = oc.solve(
        oc.ControlProblem(
            line, oc.Accelerations(), start=[0], end=[1], duration=3, running_cost="u1**2 - x**2"
        ),
        starts=1,
    )
    assert short.cost == pytest.approx(1 / np.tan(3)) and short.conjugate_times == ()
    problem = short.problem.moved(duration=4)
    task = Task(problem, short._task.scales, short._task.rows)
    saddle = oc.Solution.of(task, oc.Shooting().finish(task, short._path, 1e-8), None, 1e-8)
    assert saddle.conjugate_times == pytest.approx([np.pi], abs=1e-4)
    with pytest.raises(oc.SolveError):
        short.resolve(duration=4)


def test_a_nonlinear_constraint_with_a_redundant_end_condition():
    cone = oc.LagrangianSystem("(u**2 + v**2 + w**2)/2 - z", "x y z", "u v w", ["w - sqrt(u**2 + v**2)/2"])
    problem = oc.ControlProblem(
        cone, oc.Forces(on="x"), start=[0, 0, 0, 2, 0, 1], end={"u": 4, "w": 2}, duration=1
    )
    # Along x the cone is a ramp of slope 1/2: 1.25 x'' = force − 1/2.
    assert oc.solve(problem, starts=2).cost == pytest.approx((1.25 * 2 + 0.5) ** 2 / 2, rel=1e-9)


@pytest.mark.parametrize(
    "statement, error, words",
    [
        ({"running_cost": "x**2"}, oc.SingularCostError, "singular"),
        ({"running_cost": "-u1**2"}, oc.SingularCostError, "not convex"),
        ({"input_bounds": (-1, 1)}, oc.UnreachableError, "nearest path"),
        ({"path_constraints": "x <= 0.5"}, oc.UnreachableError, "end violates"),
        ({"input_bounds": (1, -1)}, oc.InputError, "low < high"),
        ({"end": [1]}, oc.InputError, "needs 2 values"),
        ({"duration": (2, 1)}, oc.InputError, "shortest"),
        ({"running_cost": "u2**2"}, oc.InputError, "unknown name 'u2'"),
        ({"end_pose": np.eye(3)}, oc.InputError, "with_pose"),
    ],
)
def test_failures_are_typed(mass, statement, error, words):
    with pytest.raises(error, match=words):
        oc.solve(pushing(mass, **statement))
