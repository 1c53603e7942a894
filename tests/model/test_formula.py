import dataclasses
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from rodfem.errors import InputError
from rodfem.model.formula import Formula

X = np.linspace(-0.25, 1.25, 61)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/L * cos(2*pi*(s/L + t))", 3.5 * np.cos(2 * np.pi * (X / 2 + 0.3))),
        ("-s**2 - 1 - -t + 2**3**2", -(X**2) - 1 + 0.3 + 512),
        ("sin(s) + tan(s) * tanh(t)", np.sin(X) + np.tan(X) * np.tanh(0.3)),
        ("exp(s) / log(L) / sqrt(abs(-a))", np.exp(X) / np.log(2) / np.sqrt(7)),
        (" max(0, min(s, 1, 2*t))\n + 1/2", np.clip(X, 0, 0.6) + 0.5),
        ("table(s, [0, L/4, 1], [a, t, 2])", np.interp(X, [0, 0.5, 1], [7, 0.3, 2])),
        ("+".join(["s"] * 500), 500 * X),
    ],
    ids=range(7),
)
def test_values(text, expected):
    np.testing.assert_allclose(Formula(text, {"a": 7})(s=X, t=0.3, L=2), expected, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("middle", ["1", "L"])
def test_a_repeated_x_is_a_jump(middle):
    step = Formula(f"table(s, [0, {middle}, {middle}, 2], [0, 1, 5, 7])")
    assert step(s=[-1, 0.5, 1, 1.5, 3], L=1).tolist() == [0, 0.5, 5, 6, 7]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(-10, 10), min_size=4, max_size=12))
def test_bspline_matches_scipy(values):
    knots = np.pad(np.linspace(0, 1, len(values) - 2), 3, mode="edge")
    expected = BSpline(knots, values, 3)(np.clip(X, 0, 1))
    rest = ", ".join(map(repr, values[1:]))
    for first in ("a", "t"):
        spline = Formula(f"bspline(s, [{first}, {rest}])", {"a": values[0]})
        np.testing.assert_allclose(spline(s=X, t=values[0]), expected, atol=1e-13)


def test_parameters():
    formula = Formula("lambda * t + \u00b5", {"lambda": 2, "\u00b5": 1, "unused": 5})
    assert formula.parameters == {"lambda": 2, "\u00b5": 1}
    assert formula.variables == {"t"}
    assert (formula.with_parameters({"lambda": 3})(t=2), formula(t=2)) == (7, 5)
    assert {pickle.loads(pickle.dumps(formula)), dataclasses.replace(formula)} == {formula}
    with pytest.raises(dataclasses.FrozenInstanceError):
        formula.text = "1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amplitud * s", "did you mean 'amplitude'"),
        ("sine(s)", "did you mean 'sin'"),
        ("s^2", r"with \*\*"),
        ("2 s", "products with"),
        ("1,5", "with a point"),
        ("", "cannot be read"),
        ("s.real", "only numbers"),
        ("open('file')", "unknown function"),
        ("'text'", "only numbers"),
        ("True", "unknown name"),
        ("2j", "only numbers"),
        ("s # + 1", "comment"),
        ("9**9**9", "overflow"),
        ("s + 1/0", "zero divisor"),
        ("(-1)**0.5", "negative root"),
        ("sin(s, t)", "one argument"),
        ("min(s)", "2 to"),
        ("table(s, [0, 1], [1])", "as many"),
        ("table(s, [1, 0], [1, 2])", "must not decrease"),
        ("bspline(s, [1, 2, 3])", "at least 4"),
        pytest.param("-" * 150 + "s", "nests", id="deep"),
        pytest.param("s*" * 50_000 + "s", "nests", id="chain"),
        pytest.param("s+" * 200_000 + "s", "limit is", id="long"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text, {"amplitude": 1})


@pytest.mark.parametrize(
    "parameters", [{"L": 1}, {"pi": 3}, {"sin": 1}, {"a": math.nan}, {"a": True}, {"1a": 1}]
)
def test_bad_parameters(parameters):
    with pytest.raises(InputError, match="parameter"):
        Formula("1", parameters)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"st()[],+-*/ 01.", "**", "min(", "table(", "sqrt(", "1e308"]), max_size=10))
def test_any_text_gives_a_number_or_a_refusal(tokens):
    try:
        value = Formula("".join(tokens))(s=-0.5, t=0.0)
    except InputError:
        return
    assert np.asarray(value).dtype == float


@pytest.mark.parametrize(
    "text",
    [
        "-min(1, t/2) * sin(2*pi*(t/2 - s/L)) * bspline(s/L, [1, 2, 0, 3])",
        "(1 - exp(-(t/0.3)**2)) * sin(pi*s)**2 * cos(3*s - t*t + 1) / (2 + s) - abs(t - 0.4) / (1 + t)",
        "table(t, [0, 1], [1, 3]) * (s + max(t, 0.3)) - sqrt(t)",
    ],
)
def test_a_formula_comes_apart_into_shapes_and_numbers(text):
    formula, s, times = Formula(text), np.linspace(0, 2, 7), np.array([[0.1], [0.5], [3.0]])
    np.testing.assert_allclose(
        Formula._separated([formula], 0, s, 2.0)(times), formula(s, times, 2.0), atol=1e-14
    )
    assert Formula._separated([Formula(f"{text} + tanh(s - t)")], 0, s, 2.0) is None
