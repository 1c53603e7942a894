import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from rodfem import lie
from rodfem.basis import gauss, lagrange, lagrange_slope, lobatto

vectors = st.tuples(*[st.floats(-7, 7)] * 3).map(np.array)
seeded = settings(max_examples=40, derandomize=True, deadline=None)


@seeded
@given(vectors, vectors, vectors)
def test_quaternions_compose_as_rotation_matrices(a, b, v):
    expected = (Rotation.from_rotvec(a) * Rotation.from_rotvec(b)).apply(v)
    assert np.allclose(lie.rotate(lie.multiply(lie.exp(a), lie.exp(b)), v), expected, atol=1e-12)


@seeded
@given(vectors, vectors, vectors, vectors, st.floats(0.2, 5))
def test_a_displacement_of_any_norm_or_sign_moves_points_rigidly(turn, start, end, point, norm):
    Q = lie.scale(-norm, lie.displacement(lie.exp(turn), start, end))
    assert np.allclose(lie.move(Q, point), end + Rotation.from_rotvec(turn).apply(point - start), atol=1e-11)


@seeded
@given(vectors, vectors, vectors, vectors)
def test_the_body_twist_undoes_a_push(turn, position, spin, velocity):
    Q = lie.displacement(lie.exp(turn), [0, 0, 0], position)
    body = lie.body_twist(Q, lie.push([*spin, *velocity], position, Q))
    assert np.allclose(body, Rotation.from_rotvec(turn).inv().apply([spin, velocity]).ravel(), atol=1e-10)


@seeded
@given(vectors, vectors, vectors, vectors, vectors, vectors)
def test_ad_star_is_the_transpose_of_the_matrix_bracket(a, u, b, v, moment, force):
    W, V = (np.block([[np.cross(np.eye(3), w), x[:, None]], [np.zeros(4)]]) for w, x in ((a, u), (b, v)))
    bracket = W @ V - V @ W
    power = moment @ bracket[[2, 0, 1], [1, 2, 0]] + force @ bracket[:3, 3]
    assert lie.dot(lie.ad_star([*a, *u], [*moment, *force]), [*b, *v]) == pytest.approx(power, abs=1e-10)


@pytest.mark.parametrize("count", [2, 4, 11])
def test_rules_and_bases_are_exact_for_polynomials(count):
    for (points, weights), degree in ((gauss(count), 2 * count - 1), (lobatto(count), 2 * count - 3)):
        assert weights @ points**degree == pytest.approx(1 / (degree + 1))
        assert lagrange(points, 0.3) @ points ** (count - 1) == pytest.approx(0.3 ** (count - 1))
        assert lagrange_slope(points, 0.3) @ points ** (count - 1) == pytest.approx(
            (count - 1) * 0.3 ** (count - 2)
        )
