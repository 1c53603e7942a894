"""Steady motions and their eigenvalues, against closed forms and the bicycle benchmark."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import odecore as oc

PENDULUM = oc.LagrangianSystem(
    "(u**2 + v**2)/2 - g*y", "x y", "u v", holonomic=["x**2 + y**2 - l**2"], parameters={"g": 1, "l": 1}
)
powers = st.integers(-6, 6).map(lambda exponent: 10.0**exponent)


@pytest.fixture(scope="module")
def bicycle():
    return oc.catalogue.whipple_bicycle()


def test_the_bicycle_is_stable_between_the_published_speeds(bicycle):
    branch = oc.steady_branch(bicycle, {}, "v", (0, 10), points=21)
    assert_allclose(branch.stable_ranges, [[4.29238253634, 6.02426201539]], rtol=0, atol=1e-11)
    assert_allclose(
        branch.eigenvalues[0], [5.53094371765393, 3.13164324790656, -3.13164324790656, -5.53094371765393]
    )
    assert len(branch.plot().axes[0].patches) == 1


def test_the_bicycle_rights_itself_and_keeps_its_energy(bicycle):
    run = oc.simulate(
        bicycle, bicycle.project([0.1, 0, 0.2, 0.5, 0, 4.6], fixed="lean steer"), 12, tolerance=1e-10
    )
    assert np.ptp(run.energy) < 1e-8 * run.energy[0] and np.abs(run.constraint_residuals).max() < 1e-9
    assert abs(run["lean"][-1]) < 0.01
    with pytest.raises(oc.ConstraintError, match="holonomic"):
        oc.simulate(bicycle, [0.1, 0, 0.2, 0.5, 0, 4.6], 1)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(powers, powers)
def test_constraints_leave_no_zero_eigenvalue_at_any_scale(g, l):
    pendulum, rate = PENDULUM.with_parameters(g=g, l=l), np.sqrt(g / l)
    down, up = oc.steady_motion(pendulum, [0.3 * l, -0.8 * l, 0, 0]), oc.linearize(pendulum, [0, l, 0, 0])
    assert_allclose(down.eigenvalues, [1j * rate, -1j * rate])
    assert_allclose(up.eigenvalues, [rate, -rate])
    assert down.is_stable and not up.is_stable and down.names == ("x", "u") and down.neutral == 0


def test_a_sleigh_is_stable_only_with_its_mass_ahead(sleigh):
    found = oc.linearize(sleigh, [1, 2, 3, 0, 1.5], inputs=oc.Forces())
    assert found.names == ("omega", "v") and found.neutral == 1
    assert_allclose(found.eigenvalues, [-2 * 0.5 * 1.5 / 1.2])
    assert_allclose(found.B, np.linalg.inv([[1.28, -0.4], [-0.4, 2]]))
    assert oc.linearize(sleigh, [0, 0, 0, 0, 1.5], keep="Y").names == ("Y", "theta", "omega", "v")
    branch = oc.steady_branch(sleigh, {"v": 1}, "a", (-1, 1.1), points=8, fixed="v")
    assert_allclose(branch.stable_ranges, [[0, 1.1]], atol=1e-10)
    with pytest.raises(oc.InputError, match="not steady"):
        oc.linearize(sleigh, [0, 0, 0, 1, 1])


def test_a_rattleback_has_a_preferred_spin():
    stone = oc.catalogue.rattleback().with_pose()
    spins = [oc.linearize(stone, [0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, rate]) for rate in (1, -1)]
    assert [len(spin.eigenvalues) for spin in spins] == [4, 4]
    assert_allclose(spins[0].eigenvalues.real, -spins[1].eigenvalues.real[::-1])
    assert abs(spins[0].eigenvalues.real).min() > 1e-4


def test_reversing_trailers_fold():
    car = oc.catalogue.car_with_trailers(2, trailer_length=2)
    assert_allclose(oc.linearize(car, [0] * 6, control=[-1, 0]).eigenvalues, [0.5, 0.5], atol=1e-7)
    assert oc.linearize(car, [0] * 6, control=[1, "-steer"]).is_stable


def test_a_branch_turns_round_its_folds():
    bistable = oc.FirstOrderSystem("x", ["r + x - x**3"], parameters={"r": 0})
    branch = oc.steady_branch(bistable, [-1.3], "r", (-1, 1), points=30)
    assert_allclose(branch.critical_values, np.array([2, -2]) / 27**0.5, rtol=1e-11)
    assert_allclose(branch.eigenvalues.ravel(), 1 - 3 * branch.states.ravel() ** 2, atol=1e-11)
    assert branch.values[-1] == 1


def test_the_hopf_point_of_the_lorenz_system():
    lorenz = oc.FirstOrderSystem("x y z", ["10*(y - x)", "x*(r - z) - y", "x*y - 8*z/3"], parameters={"r": 2})
    assert oc.steady_branch(lorenz, [1, 1, 1], "r", (2, 30), points=20).critical_values == pytest.approx(
        [470 / 19], rel=1e-11
    )


def test_a_zero_that_is_no_family_is_kept_and_failures_are_named():
    assert_allclose(oc.linearize(oc.FirstOrderSystem("x y", ["-x**3", "-y"]), [0, 0]).eigenvalues, [0, -1])
    with pytest.raises(oc.SolveError, match="no steady motion"):
        oc.steady_motion(oc.FirstOrderSystem("x", ["1 + x**2"]), [1])
    with pytest.raises(oc.InputError, match="depend on time"):
        oc.linearize(oc.FirstOrderSystem("x", ["-t*x"]), [0])
