import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import ellipe, fresnel

from rodfem import lie
from rodfem.errors import InputError
from rodfem.model.shapes import Shape

quick = settings(max_examples=25, derandomize=True, deadline=None)
triples = st.tuples(*[st.integers(-9, 9)] * 3)


def along(shape, count=101):
    s = np.linspace(0, shape.length, count)
    positions, quaternions = shape.poses(s)
    assert np.sum(quaternions[1:] * quaternions[:-1], axis=1).min() > 0
    return s, positions, lie.axes(quaternions)


@quick
@given(triples.filter(any))
def test_straight(tangent):
    s, positions, axes = along(Shape.straight(2, (1, 2, 3), tangent, (0.1, np.pi, 1)))
    d1 = np.array(tangent) / np.linalg.norm(tangent)
    d3 = np.cross(d1, (0.1, np.pi, 1))
    assert_allclose(positions, np.outer(s, d1) + (1, 2, 3), atol=1e-14)
    assert_allclose(axes[-1, 2], d3 / np.linalg.norm(d3), atol=1e-13)


@pytest.mark.parametrize(
    ("tangent", "d2"), [((0, 0, 1), (0, 1, 0)), ((-1, 0, 0), (0, 1, 0)), ((0, 1, 0), (-1, 0, 0))]
)
def test_default_normal(tangent, d2):
    assert_allclose(along(Shape.straight(1, tangent=tangent))[2][0, 1], d2, atol=1e-15)


@quick
@given(triples, st.sampled_from([1e-6, 1.0, 1e3]), st.sampled_from(["{}/L", "{}/L + 0*s"]))
def test_constant_curvature_is_the_exponential(turn, length, form):
    _, positions, axes = along(Shape.from_curvature(length, [form.format(k) for k in turn]))
    a, b, c = turn
    end = expm(np.array([[0, -c, b, 1], [c, 0, -a, 0], [-b, a, 0, 0], [0, 0, 0, 0]]))
    assert_allclose(positions[-1] / length, end[:3, 3], atol=1e-12)
    assert_allclose(axes[-1].T, end[:3, :3], atol=1e-12)


def test_clothoid():
    s, positions, _ = along(Shape.from_curvature(4, (0, 0, "pi * s")))
    assert_allclose(positions[:, 1::-1].T, fresnel(s), atol=1e-12)


@pytest.mark.parametrize("curvature", ["table(s, [0.7, 0.7], [0, 2])", lambda s: 0 if s < 0.7 else 2])
def test_jump_in_curvature(curvature):
    hook = Shape.from_curvature(0.7 + np.pi / 2, (0, 0, curvature))
    assert hook.breaks == pytest.approx([0.7], rel=1e-12)
    assert_allclose(hook.poses(hook.length)[0], (0.7, 1, 0), atol=1e-12)


@pytest.mark.parametrize("size", [1e-6, 1e3])
def test_frames_on_a_helix_lag_behind_frenet_by_the_torsion(size):
    def helix(u):
        return size * np.array([3 * np.cos(u**2), 3 * np.sin(u**2), 4 * u**2])

    shape = Shape.from_curve(helix, (1, 5), normal=(-np.cos(1), -np.sin(1), 0))
    s, positions, axes = along(shape)
    angle = 1 + s / (5 * size)
    inward = -np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    assert shape.length / size == pytest.approx(120, rel=1e-13)
    assert_allclose(positions, helix(np.sqrt(angle)).T, rtol=0, atol=1e-12 * shape.length)
    assert_allclose(np.sum(axes[:, 2] * inward, axis=1), np.sin(0.8 * (angle - 1)), atol=1e-10)


def test_ellipse_with_twist():
    def ellipse(u):
        return 20 * np.cos(u), -np.sin(u)

    plain = Shape.from_curve(ellipse, (0, 2 * np.pi), closed=True)
    assert plain.length == pytest.approx(80 * ellipe(1 - 1 / 400), rel=1e-12)
    assert_allclose(along(plain)[2][:, 2, 2], 1, atol=1e-12)
    s, _, axes = along(Shape.from_curve(ellipse, (0, 2 * np.pi), twist="2 * s / L**2"))
    assert_allclose(axes[:, 1, 2], np.sin((s / plain.length) ** 2), atol=1e-11)


def test_a_curve_may_jump_in_curvature():
    hook = Shape.from_curve(lambda u: (u, 0) if u < 0 else (np.sin(u), 1 - np.cos(u)), (-0.7, 2))
    assert hook.length == pytest.approx(2.7, rel=1e-12)
    assert_allclose(along(hook)[2][-1, 0], (np.cos(2), np.sin(2), 0), atol=1e-10)


def test_the_frames_of_a_knot_meet():
    u = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    points = np.stack([np.sin(u) + 2 * np.sin(2 * u), np.cos(u) - 2 * np.cos(2 * u), -np.sin(3 * u)], axis=1)
    _, positions, axes = along(Shape.from_points(points, closed=True))
    assert_allclose(positions[[0, -1]], points[[0, 0]], atol=1e-12)
    assert_allclose(axes[-1], axes[0], atol=1e-11)


@quick
@given(st.lists(st.tuples(st.floats(0.01, 1), st.floats(-1, 1), st.floats(-1, 1)), min_size=1, max_size=8))
def test_splines_have_unit_speed_and_no_twist(steps):
    points = np.cumsum([(0, 0, 0)] + [(h, h * y, h * z) for h, y, z in steps], axis=0)
    shape = Shape.from_points(points)
    s, h = np.linspace(0.03, 0.97, 20) * shape.length, 1e-7 * shape.length
    (before, first), (after, last) = shape.poses(s - h), shape.poses(s + h)
    assert_allclose((after - before) / (2 * h), lie.axes(shape.poses(s)[1])[:, 0], atol=1e-6)
    assert_allclose(lie.multiply(lie.inverse(first), last)[:, 1], 0, atol=1e-12)
    assert_allclose(shape.poses(shape.length)[0], points[-1], atol=1e-12 * shape.length)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Shape.straight(1, normal=(-2, 0, 0)), "along the tangent"),
        (lambda: Shape.straight(-1), "length"),
        (lambda: Shape.straight(1).poses([0.5, 1.1]), "not 1.1"),
        (lambda: Shape.from_curvature(1, (0, 0, "t")), "time"),
        (lambda: Shape.from_curvature(1, (0, 0, "sqrt(0.5 - s)")), "nan"),
        (lambda: Shape.from_curvature(1, (0, 0, "1e12 * s")), "too often"),
        (lambda: Shape.from_curve(lambda u: (u, abs(u)), (-1, 1)), "corner"),
        (lambda: Shape.from_curve(lambda u: (u, abs(u)), (-1, 2)), "corner"),
        (lambda: Shape.from_curve(lambda u: (u, 1.0 * (u > 0)), (-1, 2)), "gap"),
        (lambda: Shape.from_curve(lambda u: (1, 1), (0, 1)), "zero speed"),
        (lambda: Shape.from_curve(lambda u: (u, u * u), (0, 1), closed=True), "apart"),
        (lambda: Shape.from_points([(0, 0), (1, 0), (1, 0), (2, 0)]), "points 2 and 3"),
        (lambda: Shape.from_points([(0, 0), (2, 0), (1, 0), (3, 0)]), "doubles back"),
        (lambda: Shape.from_points([(0, 0), (1, np.nan)]), "point 2"),
        (lambda: Shape.from_points([(0, 0), (1, 0, 0)]), "rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
