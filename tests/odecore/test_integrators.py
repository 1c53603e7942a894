"""Each integrator's order and the structure it claims."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc

GEOMETRIC = [
    oc.SymplecticEuler(),
    oc.StormerVerlet(),
    oc.Gauss(1),
    oc.Gauss(2),
    oc.Gauss(3),
    oc.Rattle(),
    oc.LagrangeDAlembert(),
]
ALL = [*GEOMETRIC, oc.DiscreteGradient(), *map(oc.RungeKutta, (1, 2, 3, 4))]


@pytest.fixture(scope="module")
def particle():
    return oc.catalogue.nonholonomic_particle(1, (1, 2, 0.5))


def fitted_order(system, start, duration, method, **driving):
    exact = oc.simulate(system, start, duration, tolerance=3e-14, **driving).states[-1]
    steps = duration / np.array([1, 2, 4]) / {1: 200, 2: 30, 3: 30, 4: 15}.get(method.order, 10)
    errors = [
        np.linalg.norm(
            oc.simulate(system, start, duration, method=method, step=h, **driving).states[-1] - exact
        )
        for h in steps
    ]
    return np.polyfit(np.log(steps), np.log(errors), 1)[0]


@pytest.mark.parametrize("method", ALL, ids=str)
def test_order_in_coordinates_and_on_a_group_with_inputs(method, particle, sleigh):
    assert fitted_order(particle, [1, 0.5, -0.3, 0.2, 0.7], 2, method) == pytest.approx(method.order, abs=0.2)
    driving = {"inputs": oc.Forces(), "control": ["sin(t)", "1 - v"]}
    assert fitted_order(sleigh, [0, 0, 0, 1.5, -1], 1, method, **driving) == pytest.approx(
        method.order, abs=0.2
    )


@pytest.mark.parametrize("method", GEOMETRIC, ids=str)
def test_order_with_a_nonlinear_time_dependent_constraint(method):
    system = oc.LagrangianSystem(
        "(u**2 + (2 + sin(x))*v**2)/2 - y", "x y", "u v", ["u**2 + v**2 - 2 - sin(t)"]
    )
    assert fitted_order(system, [0, 0, 1, 1], 1, method) == pytest.approx(method.order, abs=0.2)


def step_jacobian(step, point, size=1e-5):
    return np.column_stack(
        [(step(point + size * e) - step(point - size * e)) / (2 * size) for e in np.eye(len(point))]
    )


@pytest.mark.parametrize("method", [*GEOMETRIC, oc.RungeKutta(2), oc.RungeKutta(4)], ids=str)
def test_the_two_form_is_kept_by_all_but_runge_kutta(method):
    system = oc.System("x y", [[1, 0], [0, "1 + x**2"]], "x**2*y**2 + cos(x)")

    def step(z):
        end = oc.simulate(system, z / [1, 1, 1, 1 + z[0] ** 2], 0.4, method=method, step=0.4).states[-1]
        return end * [1, 1, 1, 1 + end[0] ** 2]

    D, J = step_jacobian(step, np.array([0.7, -0.4, 0.5, 1.1])), np.kron([[0, 1], [-1, 0]], np.eye(2))
    defect = np.abs(D.T @ J @ D - J).max()
    assert defect > 1e-5 if isinstance(method, oc.RungeKutta) else defect < 1e-8


@pytest.mark.parametrize("method", [oc.Rattle(), oc.LagrangeDAlembert()], ids=str)
def test_constraints_hold_to_rounding_and_the_pendulum_keeps_area(method):
    pendulum = oc.LagrangianSystem("(u**2 + v**2)/2 - y", "x y", "u v", holonomic=["x**2 + y**2 - 1"])
    cone = oc.LagrangianSystem(
        "(u**2 + v**2 + w**2)/2 - z - x**2/9", "x y z", "u v w", ["w - sqrt(u**2 + v**2)/2"]
    )
    run = oc.simulate(pendulum, [1, 0, 0, 0], 200, method=method, step=0.1)
    assert np.abs(run.constraint_residuals).max() < 1e-14
    assert np.ptp(run.energy[-200:]) < 1.05 * np.ptp(run.energy[:200])
    assert (
        np.abs(oc.simulate(cone, [0, 0, 0, 3, 4, 2.5], 3, method=method, step=0.1).constraint_residuals).max()
        < 1e-14
    )

    def step(z):
        c, s = np.cos(z[0]), np.sin(z[0])
        x, y, u, v = oc.simulate(pendulum, [c, s, -s * z[1], c * z[1]], 0.3, method=method, step=0.3).states[
            -1
        ]
        return np.array([np.arctan2(y, x), x * v - y * u])

    assert np.linalg.det(step_jacobian(step, np.array([0.3, 0.8]))) == pytest.approx(1, abs=1e-8)


def test_energy_over_a_long_run(particle):
    def errors(method):
        energy = oc.simulate(particle, [1, 0.5, -0.3, 0.2, 0.7], 1000, method=method, step=0.1).energy
        return np.abs(energy[:1000] - energy[0]).max(), np.abs(energy[-1000:] - energy[0]).max()

    assert max(errors(oc.DiscreteGradient())) < 1e-12
    early, late = errors(oc.Gauss(1))
    assert late < 1.2 * early
    early, late = errors(oc.RungeKutta(4))
    assert late > 5 * early


def test_gauss_keeps_quadratic_energy_and_the_discrete_gradient_rests(sleigh, particle):
    assert np.ptp(oc.simulate(sleigh, [0, 0, 0, 1.5, -1], 10, step=0.5).energy) < 1e-13
    assert not oc.simulate(particle, np.zeros(5), 1, method=oc.DiscreteGradient(), step=0.1).states.any()
    raised = oc.System("x", [[1]], "100 - cos(x)")
    run = oc.simulate(raised, [1e-9, 0], np.pi, method=oc.DiscreteGradient(), step=0.01)
    assert run["x"][-1] == pytest.approx(-1e-9, rel=1e-6)


def test_a_stiff_spring_takes_large_steps():
    run = oc.simulate(oc.System("x", [[1]], "1e8*x**2"), [1, 0], 10, step=0.1)
    assert np.ptp(run.energy) < 1e-10 * run.energy[0]


@pytest.mark.parametrize(
    "options, error", [({}, 1e-9), ({"step": 0.05}, 1e-6), ({"step": 0.5, "method": oc.Gauss(6)}, 1e-13)]
)
def test_interpolation(options, error):
    run, times = (
        oc.simulate(oc.System("x", [[1]], "x**2/2"), [1, 0], 3, **options),
        np.array([[0, 0.123], [1.777, 3]]),
    )
    assert_allclose(run.state_at(times)[..., 0], np.cos(times), atol=error)
    with pytest.raises(oc.InputError, match="outside"):
        run.state_at(3.1)


@pytest.mark.parametrize(
    "method", [None, oc.Gauss(), oc.RungeKutta(), oc.Rattle(), oc.DiscreteGradient()], ids=str
)
def test_python_functions_and_formulas_drive_alike(method, sleigh):
    def run(control):
        step = method and 0.05
        return oc.simulate(
            sleigh, np.zeros(5), 1, method=method, step=step, inputs=oc.Forces(on="v omega"), control=control
        )

    assert_allclose(
        run(lambda t, x: [1 - x[4], np.sin(t)]).states[-1], run(["1 - v", "sin(t)"]).states[-1], atol=1e-11
    )
    timed = run(lambda t: [1, t])
    assert_allclose(timed.states[-1], run([1, "t"]).states[-1], atol=1e-11)
    assert_allclose(timed.input_at(0.33), [1, 0.33])


def test_forces_do_their_work_and_the_blade_bears_a_side_load(sleigh):
    run = oc.simulate(sleigh, np.zeros(5), 2, inputs=oc.Forces(on="theta X"), control=[0.3, 0.5])
    assert_allclose(run.energy, 0.3 * run["theta"] + 0.5 * run["X"], atol=1e-9)
    pushed = oc.simulate(sleigh, np.zeros(5), 1, inputs=oc.Forces([0, 1, 0], ambient=True), control=2)
    assert_allclose(pushed.reaction_forces[-1], [0, -2, 0], atol=1e-13)


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"duration": -1}, oc.InputError, "positive"),
        ({"step": 1e-12}, oc.InputError, "limit"),
        ({"method": oc.Gauss()}, oc.InputError, "give `step`"),
        ({"method": "rk4", "step": 0.1}, oc.InputError, "such as"),
        ({"method": oc.DiscreteBirkhoff(), "step": 0.1}, oc.InputError, "Birkhoffian"),
        ({"control": [1]}, oc.InputError, "both"),
        ({"inputs": oc.Forces(on="w"), "control": 1}, oc.InputError, "unknown place"),
        ({"inputs": oc.Forces(), "control": lambda t: [1, 2]}, oc.InputError, "1 finite"),
        ({"inputs": oc.Forces(), "control": "v**2", "duration": 3}, oc.SolveError, "stopped at t = 1"),
        (
            {"inputs": oc.Forces(), "control": "v**2", "duration": 3, "step": 0.1, "method": oc.Gauss(1)},
            oc.SolveError,
            "smaller step",
        ),
    ],
)
def test_failures_are_typed(mass, options, error, words):
    with pytest.raises(error, match=words):
        oc.simulate(mass, [0, 1], **{"duration": 1} | options)
