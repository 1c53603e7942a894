"""The symbolic forms of a control problem against closed forms and the numerical solution."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import odecore as oc


def stated(system, inputs, **statement):
    return oc.ControlProblem(
        system, inputs, start=np.zeros(len(system.state)), duration=1, **statement
    ).geometry


def test_the_costate_equations_of_the_sleigh():
    geometry = stated(oc.catalogue.chaplygin_sleigh(), oc.Accelerations())
    (m, J, a, b, w, v), (p1, p2) = sp.symbols("m J a b omega v"), geometry.costates
    K, N = J + m * (a**2 + b**2), J + m * a**2
    expected = [
        -a / N * (m * p1 * (2 * b * w - v) + p2 * (2 * K * w - m * b * v)),
        m * a / N * w * (p1 + b * p2),
    ]
    assert [sp.simplify(e.rhs - rate) for e, rate in zip(geometry.hamilton_equations[2:], expected)] == [0, 0]
    assert geometry.optimal_inputs == sp.Matrix([p1, p2])
    assert r"\mathcal{L}" in geometry.latex()


def test_the_second_order_equations_of_the_suslov_body():
    body = oc.catalogue.suslov_body()
    t, f, Df = body.time, body.vector_field, body.vector_field.jacobian(body.state)
    y = sp.Matrix([sp.Function(name)(t) for name in body.names])
    f, Df = (matrix.xreplace(dict(zip(body.state, y))) for matrix in (f, Df))
    expected = y.diff(t, 2) - Df * y.diff(t) + Df.T * (y.diff(t) - f)
    equations = stated(body, oc.Accelerations()).euler_lagrange_equations
    assert [sp.simplify(e.lhs - e.rhs - value) for e, value in zip(equations, expected)] == [0, 0]


def test_the_legendre_transform_of_an_underactuated_problem_gives_h():
    system = oc.catalogue.knife_edge(1.2, 0.3, 1.5)
    geometry = stated(system, oc.Forces(on="omega"), running_cost="(1 + X**2)*u1**2 + u1*v")
    lambdas, p = sp.Matrix(geometry.costates[:3]), sp.Matrix(geometry.costates[3:])
    unknowns = [*geometry.accelerations, *geometry.multipliers]
    (solved,) = sp.solve([*(geometry.legendre_transform - p), *geometry.constraints], unknowns, dict=True)
    transformed = (
        lambdas.dot(system.vector_field[:3, :])
        + p.dot(sp.Matrix(geometry.accelerations))
        - geometry.lagrangian
    )
    assert sp.simplify(transformed.subs(solved) - geometry.hamiltonian) == 0
    assert geometry.is_regular and geometry.regularity_matrix.det() != 0
    assert len(geometry.euler_lagrange_equations) == 3 + 1 + 5


def test_a_singular_cost_fails_the_regularity_test(sleigh):
    geometry = stated(sleigh, oc.Accelerations(), running_cost="(u1 + u2)**2")
    assert not geometry.is_regular and geometry.regularity_matrix.det() == 0
    with pytest.raises(oc.SingularCostError):
        _ = geometry.hamiltonian


@pytest.mark.parametrize("name", ["sleigh_velocity_torque_only", "particle_potential"])
def test_the_symbolic_hamiltonian_flow_hits_the_target(name, solved, references):
    problem = solved(name).problem
    flow, start = problem.geometry.hamiltonian_system, [*problem.start, *references[name]["p0"]]
    run = oc.simulate(flow, start, problem.duration)
    assert_allclose(run.states[-1, : len(problem.end)], problem.end, atol=1e-8)
    assert_allclose(run.energy, references[name]["hamiltonian"], rtol=1e-8)
    verlet = oc.simulate(flow, start, problem.duration, method=oc.StormerVerlet(), step=1e-3)
    assert_allclose(verlet.states[-1], run.states[-1], atol=1e-4)
