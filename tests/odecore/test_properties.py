"""The algebroid equations against the multiplier equations, on random systems and in random frames."""

import numpy as np
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

import odecore as oc

quick = settings(max_examples=3, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)
shapes = st.sampled_from([(2, 1), (3, 1), (4, 1), (4, 2)])
groups = st.sampled_from([oc.SO3, oc.SE2, oc.SE3])


def random_matrix(generator, q, rows, columns):
    def entry(*_):
        a, b = (q[index] for index in generator.integers(len(q), size=2))
        shape = (sp.sin(a), a, sp.cos(a), a * b)[generator.integers(4)]
        return sp.Rational(int(generator.integers(-4, 5)), 8) * shape + sp.Rational(
            int(generator.integers(-4, 5)), 8
        )

    return sp.Matrix(rows, columns, entry)


def random_system(generator, size, count):
    """Constraints (S, 1) have the frame (1, −S)."""
    q = sp.symbols(f"q1:{size + 1}")
    root, S = random_matrix(generator, q, 2, size), random_matrix(generator, q, count, size - count)
    potential = random_matrix(generator, q, 1, size).dot(sp.Matrix(q))
    constraints, frame = S.row_join(sp.eye(count)), sp.eye(size - count).col_join(-S)
    return oc.System(q, root.T * root + sp.eye(size), potential, constraints, frame)


def numbers(system, matrix, state):
    return np.array(matrix.xreplace(dict(zip(system.state, map(sp.Float, state)))), dtype=float)


def acceleration(system, state):
    """q'' = (E y)' from the reduced equations."""
    velocity = system.frame * sp.Matrix(system.velocities)
    return numbers(system, velocity.jacobian(system.state), state) @ system.rate(state)


def by_multipliers(system, state):
    """q'' and the reaction from Lagrange's equations, with no frame."""
    q, v = sp.Matrix(system.coordinates), sp.Matrix(sp.symbols(f"v1:{len(system.coordinates) + 1}"))
    L = sp.Matrix([(v.T * system.metric * v)[0] / 2 - system.potential])
    F, g = L.jacobian(q).T - L.jacobian(v).T.jacobian(q) * v, (system.constraints * v).jacobian(q) * v
    velocity = dict(zip(v, system.frame * sp.Matrix(system.velocities)))
    M, A, F, g = (
        numbers(system, m.xreplace(velocity), state) for m in (system.metric, system.constraints, F, g)
    )
    found = np.linalg.solve(
        np.block([[M, -A.T], [A, np.zeros((len(A), len(A)))]]), np.vstack([F, -g])
    ).ravel()
    return found[: len(M)], A.T @ found[len(M) :]


@quick
@given(seeds, shapes)
def test_reduced_equations_agree_with_multipliers(seed, shape):
    generator = np.random.default_rng(seed)
    system = random_system(generator, *shape)
    state = generator.uniform(-1, 1, len(system.state))
    expected, reaction = by_multipliers(system, state)
    assert_allclose(acceleration(system, state), expected, atol=1e-11)
    assert_allclose(oc.simulate(system, state, 0.01).reaction_forces[0], reaction, atol=1e-11)


@quick
@given(seeds)
def test_the_motion_does_not_depend_on_the_frame(seed):
    generator = np.random.default_rng(seed)
    system = random_system(generator, 4, 2)
    q, shear = system.coordinates, random_matrix(generator, system.coordinates, 1, 2)
    change = sp.Matrix([[1, shear[0]], [0, 2 + sp.sin(q[0])]]) * sp.Matrix([[1, 0], [shear[1], 1]])
    state = generator.uniform(-1, 1, 6)
    velocity = numbers(system, system.frame, state) @ state[4:]
    for frame in (system.frame * change, None):
        other = oc.System(q, system.metric, system.potential, system.constraints, frame)
        assert_allclose(
            acceleration(other, other.state_from(state[:4], velocity)),
            acceleration(system, state),
            atol=1e-10,
        )


@quick
@given(seeds)
def test_christoffel_symbols_give_the_compiled_equations_on_a_principal_bundle(seed):
    generator, s = np.random.default_rng(seed), sp.Symbol("s")
    a, b, c, d = (int(value) for value in generator.integers(1, 4, 4))
    metric = sp.diag(a, b, sp.Matrix([[4, 1], [1, c]]))
    system = oc.System(
        oc.Algebroid.principal_bundle(oc.SE2, [s]), metric, s**2, frame=[[1, 0], [0, d], [s, 0], [0, 1]]
    )
    state = generator.uniform(-1, 1, 3)
    assert_allclose(numbers(system, system.vector_field, state).ravel(), system.rate(state), atol=1e-12)


@quick
@given(seeds, groups)
def test_a_constant_twist_gives_the_exponential(seed, group):
    generator = np.random.default_rng(seed)
    twist, elsewhere = generator.normal(size=(2, group.dimension))
    start = expm(np.tensordot(elsewhere, group.generators, 1))
    screw = oc.System(oc.Algebroid.lie_algebra(group), np.eye(group.dimension), frame=twist[:, None])
    expected = start @ expm(5 * np.tensordot(twist, group.generators, 1))
    assert_allclose(oc.simulate(screw, [1], 5).poses(start)[-1], expected, atol=1e-9)
    assert_allclose(
        oc.simulate(screw.with_pose(), [*group.coordinates_of(start), 1], 5).poses()[-1], expected, atol=1e-8
    )


@settings(quick, max_examples=4)
@given(st.floats(-6, 6), st.floats(-3, 3), st.floats(-3, 3))
def test_the_optimum_does_not_depend_on_units(log_mass, log_length, log_time):
    m, L, T = 10**log_mass, 10**log_length, 10**log_time
    problem = oc.ControlProblem(oc.System("x", [[m]]), oc.Forces(), start=[0, 0], end=[L, 0], duration=T)
    assert_allclose(oc.solve(problem, starts=2).cost, 6 * m**2 * L**2 / T**3, rtol=1e-10)
