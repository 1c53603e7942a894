"""Free starts, periods, integrals, design parameters and general inputs, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc

PLANE = oc.FirstOrderSystem("x y", ["u1", "u2"])


def solve(system, inputs=None, method=None, starts=3, **statement):
    problem = oc.ControlProblem(system, inputs or oc.Inputs(), **{"duration": 1} | statement)
    return oc.solve(problem, method, starts=starts, workers=1)


def test_the_brachistochrone(starts=6):
    bead = oc.FirstOrderSystem("x y v", ["v*sin(u1)", "-v*cos(u1)", "9.80665*cos(u1)"])
    plan = solve(bead, starts=starts, start=[0, 10, 0], end=[10, 5, None], duration=(0, 5), running_cost=1)
    assert plan.duration == pytest.approx(1.80160312245, abs=1e-11)
    assert_allclose(plan.inputs.ravel(), plan.times * plan.inputs[-1, 0] / plan.duration, atol=1e-7)
    assert oc.solve(plan.problem, oc.Collocation(), guess=plan).duration == pytest.approx(
        plan.duration, rel=1e-9
    )
    with pytest.raises(oc.InputError, match="Variational needs"):
        oc.solve(plan.problem, oc.Variational())


@pytest.mark.parametrize("method", [None, oc.Collocation()], ids=str)
@pytest.mark.parametrize(
    "statement, cost",
    [
        pytest.param({"start": {"x": 0}, "end": [1, 0]}, 1.5, id="free start"),
        pytest.param(
            {
                "start": [None, 0],
                "end": {"v": 0},
                "end_equations": "x = x_start + 1",
                "terminal_cost": "(x_start - 2)**2",
            },
            6,
            id="tied by an equation",
        ),
        pytest.param(
            {"start": [None, 0], "end": [1, 0], "path_constraints": "x <= t*10"},
            6,
            id="free start at a limit",
        ),
        pytest.param(
            {"start": {"x": 0}, "periodic": {"x": 1, "v": 0}, "running_cost": "(u1 - sin(2*pi*t))**2 + v"},
            1,
            id="periodic",
        ),
        pytest.param({"start": [0, 0], "end": [0, 0], "integral_constraints": "x = 1"}, 360, id="integral"),
        pytest.param(
            {"start": [0, 0], "end": [0, 0], "integral_constraints": "x >= 1"}, 360, id="active integral"
        ),
        pytest.param(
            {"start": [0, 0], "end": [1, 0], "integral_constraints": "x <= 1"}, 6, id="idle integral"
        ),
        pytest.param(
            {"start": [0, 0], "running_cost": 0, "terminal_cost": "-x", "integral_constraints": "u1**2 <= 3"},
            -1,
            id="budget",
        ),
        pytest.param(
            {
                "start": [0, 0],
                "end": {"v": 0},
                "end_equations": "x = d",
                "terminal_cost": "-12*d",
                "design": {"d": (0, 5)},
            },
            -6,
            id="design",
        ),
        pytest.param(
            {"start": [0, 0], "end": {"v": 0}, "end_equations": "x = d", "design": {"d": (2, 5)}},
            24,
            id="design at its limit",
        ),
    ],
)
def test_closed_forms(mass, statement, cost, method):
    assert solve(mass, oc.Accelerations(), method, starts=2, **statement).cost == pytest.approx(
        cost, rel=2e-8
    )


def test_the_circle_encloses_most():
    plan = solve(PLANE, start=None, periodic=True, integral_constraints=["x*u2 = 1", "x = 0", "y = 0"])
    assert plan.cost == pytest.approx(2 * np.pi, rel=1e-8) and plan.hamiltonian_drift < 1e-6
    assert_allclose(np.hypot(plan["x"], plan["y"]), np.pi**-0.5, rtol=1e-6)


def test_a_design_parameter_of_the_system_is_the_solutions_too():
    cart = oc.System("x", [["m"]], parameters={"m": 2})
    plan = solve(cart, oc.Forces(), start=[0, 0], end=[1, 0], terminal_cost="12/m", design={"m": (0.1, 10)})
    assert plan.cost == pytest.approx(18) and plan.system.parameters["m"] == plan.design[
        "m"
    ] == pytest.approx(1)
    tracker = oc.LQRTracker(plan)
    assert_allclose(
        oc.simulate(plan.system, [0, 0], 1, inputs=oc.Forces(), control=tracker, tolerance=1e-8).states[-1],
        [1, 0],
        atol=1e-6,
    )
    assert plan.resolve(end=[1.1, 0]).design["m"] == pytest.approx(1.1 ** (-2 / 3))
    assert_allclose([plan.sensitivities.start[0], plan.sensitivities.end[0]], [-12, 12], rtol=1e-7)


def test_a_shift_is_taken_in_the_bodys_axes(sleigh):
    plans = [
        solve(sleigh, oc.Forces(), start=[*pose, 0, None], periodic=True, shift=[1, 0.2, 0.3], duration=2)
        for pose in ([0, 0, 0], [5, -1, 2])
    ]
    first, last = plans[1].poses()[[0, -1]]
    assert_allclose(np.linalg.solve(first, last), oc.SE2.matrix([1, 0.2, 0.3]), atol=1e-9)
    assert_allclose(plans[1].states[-1, 3:], plans[1].states[0, 3:], atol=1e-9)
    assert plans[0].cost == pytest.approx(plans[1].cost, rel=1e-8)


def test_a_free_start_lies_on_the_systems_constraints():
    cart = oc.LagrangianSystem("(u**2 + w**2)/2", "x phi", "u w", ["u - w"])
    plan = solve(cart, oc.Forces(on="x"), start={"x": 0, "phi": 0}, end={"x": 1, "u": 0})
    assert plan.cost == pytest.approx(6) and np.abs(plan.constraint_residuals).max() < 1e-9


@pytest.mark.parametrize(
    "statement, words",
    [
        ({"periodic": "z"}, "unknown periodic component"),
        ({"integral_constraints": "x"}, "is like"),
        ({"integral_constraints": "1 <= x"}, "must be constant"),
        ({"design": {"k": (0, 1)}}, "unknown design parameter 'k'"),
        ({"design": {"x": (0, 1)}}, "unknown parameter 'x'"),
        ({"design": {"k": (1, 0)}, "terminal_cost": "k"}, "low < high"),
        ({"shift": [0, 0, 0]}, "with_pose"),
    ],
)
def test_bad_statements_are_named(statement, words):
    with pytest.raises(oc.InputError, match=words):
        solve(PLANE, start=[0, 0], **statement)
