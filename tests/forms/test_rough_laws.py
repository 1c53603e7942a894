"""Laws that are finite, though a part of them or of their derivative is not."""

import warnings

import numpy as np
import pytest
import ufl
from pytest import approx

import rodfem as rf

ROD = rf.Rod.straight(
    1.0, stiffness=rf.Stiffness(1e4, 1e4, 1e4, 1, 1, 1), inertia=rf.Inertia(1.0), elements=2
)


def falling(section, c, k, n):
    v, depth = section.velocity, section.position[1] - 5
    far_off = k * ufl.max_value(depth, 0) ** n + 1 / (1 + ufl.exp(-1e3 * depth))
    return rf.wrench(force=ufl.as_vector([0, 1 - far_off, 0]) - c * ufl.sqrt(ufl.dot(v, v)) * v)


def test_quadratic_drag_from_rest_with_its_gradient():
    found = rf.gradient(
        lambda p: rf.Model(ROD, loads=rf.Load(falling, p), planar=True),
        {"c": 1.0, "k": 2.0, "n": 1.5},
        "center_of_mass.y",
        2.0,
    )
    assert found.value == approx(np.log(np.cosh(2)), abs=1e-4)
    assert found.gradient == approx({"c": np.tanh(2) - np.log(np.cosh(2)), "k": 0, "n": 0}, abs=1e-4)


def rooted(section):
    return rf.wrench(force=(0, ufl.sqrt(0.6 - section.s), 0))


def harmless(section):
    return rf.wrench(force=(0, 0.1, 0))


@pytest.mark.parametrize("solve", [rf.solve_static, lambda model: rf.simulate(model, 1.0)])
def test_a_law_with_no_value_is_named_with_the_place(solve):
    model = rf.Model(
        ROD, supports=rf.Clamp(ROD.start), loads=[rf.Load(harmless), rf.Load(rooted)], planar=True
    )
    with pytest.raises(
        rf.SolveError, match="the function 'rooted' has no finite value or slope at s = 0.63"
    ) as error:
        solve(model)
    assert "harmless" not in str(error.value)


def test_a_law_that_jumps_with_the_velocity_is_named():
    def rubbing(section):
        return rf.wrench(force=(-ufl.sign(section.velocity[0]), 0, 0))

    rod = rf.Rod.straight(
        1.0, rf.Circle(0.01), rf.Elastic(1e7, density=1e3), elements=1, velocity=(0.1, 0, 0)
    )
    with (
        warnings.catch_warnings(),
        pytest.raises((rf.AccuracyWarning, rf.SolveError), match="rubbing.*jumps"),
    ):
        warnings.simplefilter("error", rf.AccuracyWarning)
        rf.simulate(rf.Model(rod, loads=rf.Load(rubbing), planar=True), 1.0)
