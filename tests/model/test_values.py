import math

import numpy as np
import pytest

from rodfem.errors import InputError
from rodfem.model.values import count, direction, non_negative, number, positive, profile, profiles, vector


@pytest.mark.parametrize(
    "value",
    ["sin(s) * t / L", lambda t, L, s: np.sin(s) * t / L, lambda s, t, L, k=1: k * math.sin(s) * t / L],
)
def test_every_kind_of_value_broadcasts(value):
    s, t = np.linspace(0, 1, 4), np.array([[1.0], [2.0]])
    load = profile(value, "load")
    np.testing.assert_allclose(load(s, t, 1 + s), np.sin(s) * t / (1 + s))
    assert (load.uses_time, load.uses_arc_length, load.constant, load.source) == (True, True, None, value)
    assert profile(load, "other") is load


@pytest.mark.parametrize("shape", [(), (1,), (3,), (4,), (3, 3), (0,)])
@pytest.mark.parametrize(
    "function",
    [
        lambda s: (0, s, 2 * s),
        lambda s: np.array([0, 1, 2]) * s,
        lambda s: np.array([0 * s, s, 2 * s]),
        lambda s: np.multiply.outer(s, [0, 1, 2]),
        lambda s: [0, math.fabs(s), 2 * s],
    ],
)
def test_components_are_never_confused_with_points(function, shape):
    s = 1.0 + np.arange(math.prod(shape)).reshape(shape)
    for index, component in enumerate(profiles(function, "force")):
        np.testing.assert_array_equal(component(s, 0.0, 1.0), index * s)


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("min(1, max(0, 2*t - 1))", (0.5, 1)),
        ("abs(abs(t - 3) - 1) * sin(s)", (2, 3, 4)),
        ("table(t / L, [0, 1, 1, 2], [0, 1, 0, 0])", (0, 2, 4)),
        ("min(1, t / 1e-9)", (1e-9,)),
        ("max(0, t - s) + sin(t)", ()),
    ],
)
def test_time_breaks(text, times):
    assert profile(text, "load").time_breaks(2.0) == pytest.approx(times, rel=1e-14, abs=0)


def test_arc_breaks_of_a_function():
    radius = profile(lambda s, L: 1 + s / L if s < 0.3 * L else 3.0, "radius")
    assert radius.arc_breaks(1e-6) == pytest.approx([0.3e-6], rel=1e-12, abs=0)
    assert profile(lambda s: np.tanh(300 * (s - 0.4)) + np.sqrt(s), "radius").arc_breaks(1.0) == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: profile("1 / t", "x")(0.0, 0.0, 1.0), "x is inf at t = 0"),
        (lambda: profile(lambda s: np.sqrt(s), "x")(np.array([1, -2]), 0, 1), "x is nan at s = -2"),
        (lambda: profile(lambda s: math.sqrt(s), "x")(np.array([1, -2]), 0, 1), "x, s = -2"),
        (lambda: profile(lambda s: None, "x")(0.0, 0, 1), "not real"),
        (lambda: profile("t", "x", "s"), "x cannot depend on time"),
        (lambda: profile(profile("s", "x"), "y", "t"), "y cannot depend on arc length"),
        (lambda: profile(lambda time: 1, "x"), "takes 'time'"),
        (lambda: profile(True, "x"), "x must be a number"),
        (lambda: profiles("abc", "x"), "list of 3"),
        (lambda: number(10**400, "x"), "finite"),
        (lambda: number("2 * L", "x"), "one number"),
        (lambda: positive(0, "x"), "greater than zero"),
        (lambda: non_negative(-1e-300, "x"), "zero or more"),
        (lambda: count(2.5, "x"), "whole number"),
        (lambda: vector([1, math.nan, 0], "x"), r"x\[1\]"),
        (lambda: direction([0, 0, 0], "x"), "no direction"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_checkers_return_plain_numbers():
    assert repr((number("pi / pi", "x"), count(np.float32(4), "x"))) == "(1.0, 4)"
    assert direction(np.array([0, 3e-200, 4e-200]), "x") == pytest.approx((0, 0.6, 0.8))
