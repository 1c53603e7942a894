"""Birkhoff's equations, their constructions and the discrete scheme."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import odecore as oc
from odecore import birkhoff

a1, a2, a3, t = sp.symbols("a1 a2 a3 t")
OSCILLATOR = oc.FirstOrderSystem([a1, a2], [a2, -a1])
PARTICLE = oc.LagrangianSystem("(v1**2 + v2**2)/2", "q1 q2", "v1 v2", ["v1 + t*v2 - q2 + t"])


@pytest.fixture(scope="module")
def gauged():
    """An oscillator in a gauge that excites the parasitic mode."""
    return oc.Birkhoffian([a1, a2], [a2 + a1**2 / 2, a2**2 / 2], (a1**2 + a2**2) / 2)


@pytest.fixture(scope="module")
def predators():
    return oc.Birkhoffian([a1, a2], ["log(a2)/a1/2", "-log(a1)/a2/2"], "a1 + a2 - log(a1) - 2*log(a2)")


def test_the_full_form_is_found_and_keeps_the_constraint():
    form = birkhoff.from_system(PARTICLE)
    q1, q2, v1, v2 = form.state
    assert sp.simplify(form.B - (v1**2 + v2**2) / 2 - (q1 + t * q2) / (1 + t**2)) == 0
    run = oc.simulate(form, [0, 1, 1, 1], 10, method=oc.DiscreteBirkhoff(), step=0.1)
    assert np.abs(run.constraint_residuals).max() < 1e-12 and run.parasitic_mode.max() < 1e-13
    with pytest.raises(oc.ConstraintError):
        oc.simulate(form, [0, 1, 0, 1], 1)
    with pytest.raises(oc.SolveError, match="fixed steps"):
        oc.simulate(form, [0, 1, 1, 1], 10, method=oc.DiscreteBirkhoff(variable_steps=True), step=0.1)


def test_a_singular_form_never_gives_a_wrong_path():
    ode = PARTICLE.first_order(eliminate="v1")
    B = "(v2**2 + (q2 - t*v2 - t)**2)/2 + (q1 + t*q2)/(1 + t**2)"
    form = oc.Birkhoffian(ode.state, ["q2 - t*v2 - t", "v2", 0], B, known_field=ode.vector_field)
    exact = [10 - 10 * np.arctan(10) + np.log(101) / 2, 21 - np.arctan(10) - 5 * np.log(101)]
    assert form.rank == 2 and sp.simplify(form.kernel / form.kernel[0]) == sp.Matrix([1, t, 1])
    with pytest.raises(oc.SingularFormError, match="rank 2"):
        oc.simulate(form, [0, 1, 1], 1, method=oc.DiscreteBirkhoff(), step=0.1)
    with pytest.raises(oc.SingularFormError, match="known_field"):
        oc.simulate(oc.Birkhoffian(form.state, form.R, form.B), [0, 1, 1], 1)
    assert_allclose(oc.simulate(form, [0, 1, 1], 10).states[-1, :2], exact, rtol=1e-9)
    with pytest.raises(oc.InputError, match="do not represent"):
        oc.Birkhoffian([a1, a2], [a2, 0], a1**2, known_field=[a2, -a1])


@pytest.mark.parametrize("options", [{}, {"step": 0.07}, {"step": 0.07, "method": oc.DiscreteBirkhoff()}])
def test_a_form_that_degenerates_on_the_way_is_refused(options):
    with pytest.raises(oc.SingularFormError):
        oc.simulate(oc.Birkhoffian([a1, a2], [a2 * (1 - t), 0], a2 * (1 - t)), [0, 0], 2, **options)


def test_helmholtz_names_the_condition():
    J, state = sp.Matrix([[0, -1], [1, 0]]), [a1, a2]
    assert birkhoff.helmholtz(state, J, [-a1, -a2])
    assert birkhoff.helmholtz(state, [[0, 1], [1, 0]], [a1, a2]).failed == ("antisymmetry",)
    assert birkhoff.helmholtz(state, J, [-a1 - a2, -a2]).failed == ("compatibility",)
    assert birkhoff.helmholtz([a1, a2, a3], sp.diag(a3 * J, 0), [0, 0, 0]).failed == ("closure",)
    with pytest.raises(oc.InputError, match="compatibility"):
        birkhoff.from_self_adjoint(state, J, [-a1 - a2, -a2])


def test_the_homotopy_formulas_on_a_damped_pendulum():
    found = birkhoff.from_self_adjoint(
        [a1, a2], sp.exp(t) * sp.Matrix([[0, -1], [1, 0]]), -sp.exp(t) * sp.Matrix([sp.sin(a1) + a2, a2])
    )
    assert sp.simplify(found.vector_field - sp.Matrix([a2, -sp.sin(a1) - a2])) == sp.zeros(2, 1)


def test_first_integrals_series_and_doubling():
    hojman = birkhoff.from_first_integrals(OSCILLATOR, ["a1*cos(t) - a2*sin(t)", "a1*sin(t) + a2*cos(t)"])
    exact = birkhoff.from_series(OSCILLATOR, (a1**2 + a2**2) / 2, [a2, 0], 3)
    for form in (hojman, exact, birkhoff.by_doubling(OSCILLATOR)):
        run = oc.simulate(form, np.eye(len(form.state))[0], 1, method=oc.DiscreteBirkhoff(), step=1e-3)
        assert_allclose(run.states[-1, :2], [np.cos(1), -np.sin(1)], atol=1e-5)
    with pytest.raises(oc.InputError, match="not a first integral"):
        birkhoff.from_first_integrals(OSCILLATOR, [a1, a2])
    with pytest.warns(oc.AccuracyWarning):
        cut = birkhoff.from_series(oc.FirstOrderSystem([a1, a2], [a2, -a1 - a2]), a1**2, [a2, 0], 4)
    residual = sp.expand(cut.residual([a2, -a1 - a2]))
    assert min(power for entry in residual if entry != 0 for (power,) in sp.Poly(entry, t).monoms()) == 4


def test_nonholonomic_systems_in_birkhoffian_form():
    body = oc.catalogue.suslov_body()
    expected = oc.simulate(body, [1.5, -0.4], 1).states[-1]
    run = oc.simulate(
        birkhoff.from_system(body), [1.5, -0.4, 0, 0], 1, method=oc.DiscreteBirkhoff(), step=1e-3
    )
    assert_allclose(run.states[-1, :2], expected, atol=1e-7)
    local = oc.Birkhoffian("w1 w2", [0, "15*log(Abs(0.4*w1 + 0.7*w2))"], "w1**2 + 1.5*w2**2")
    assert_allclose(oc.simulate(local, [1.5, -0.4], 1).states[-1], expected, atol=1e-9)


@pytest.mark.parametrize("projection", [False, True])
def test_the_scheme_has_order_two(predators, projection):
    exact, method = oc.simulate(predators, [1, 1], 2).states[-1], oc.DiscreteBirkhoff(projection=projection)
    coarse, fine = (
        np.linalg.norm(oc.simulate(predators, [1, 1], 2, method=method, step=h).states[-1] - exact)
        for h in (0.02, 0.01)
    )
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.05)


def test_the_parasitic_mode_is_watched_and_projected_away(gauged):
    run = oc.simulate(gauged, [0.5, 0], 40, method=oc.DiscreteBirkhoff(), step=0.05)
    peaks = [run.parasitic_mode[(run.times // (2 * np.pi)) == k].max() for k in (3, 4)]
    assert peaks[1] / peaks[0] == pytest.approx(2.15, abs=0.05)
    with pytest.raises(oc.SolveError, match="parasitic"):
        oc.simulate(gauged, [0.5, 0], 100, method=oc.DiscreteBirkhoff(), step=0.1)
    run = oc.simulate(gauged, [0.5, 0], 1000, method=oc.DiscreteBirkhoff(projection=True), step=0.1)
    assert np.abs(run.energy - run.energy[0]).max() < 1.1e-4 and run.parasitic_mode.max() < 1e-15


def test_the_discrete_two_form_is_preserved(predators):
    """Differentiating the discrete equations gives the map on pairs of points, which must keep dΘ."""
    forms, run = (
        predators.discrete,
        oc.simulate(predators, [1, 1], 0.4, method=oc.DiscreteBirkhoff(), step=0.2),
    )
    pairs = [
        dict(zip(forms.variables, [run.times[k], *run.states[k], run.times[k + 1], *run.states[k + 1]]))
        for k in (0, 1)
    ]

    def at(matrix, k):
        return np.array(matrix.xreplace(pairs[k]), dtype=float)

    assert_allclose(at(forms.theta_plus, 0)[4:, 0], run.momenta[1], rtol=1e-12)
    assert_allclose(at(forms.theta_minus, 1)[1:3, 0], run.momenta[1], rtol=1e-12)
    space = [1, 2, 4, 5]
    plus, minus = (
        at(forms.theta_plus.jacobian(forms.variables), 0)[4:],
        at(forms.theta_minus.jacobian(forms.variables), 1)[1:3],
    )
    third = np.linalg.solve(minus[:, 4:], np.hstack([plus[:, 1:3], plus[:, 4:] - minus[:, 1:3]]))
    D = np.vstack([np.eye(4)[2:], third])
    before, after = (at(forms.two_form, k)[np.ix_(space, space)] for k in (0, 1))
    assert_allclose(D.T @ after @ D, before, atol=1e-12)


def test_variable_steps_conserve_the_discrete_energy():
    pendulum = birkhoff.from_hamiltonian("p**2/2 - cos(q)", "q", "p")
    run = oc.simulate(pendulum, [1, 0], 10, method=oc.DiscreteBirkhoff(variable_steps=True), step=0.1)
    assert np.ptp(run.discrete_energy[:-1]) < 1e-13 and np.ptp(np.diff(run.times)[:-1]) > 1e-3
    assert run.times[-1] == 10
    assert_allclose(run.states[-1], oc.simulate(pendulum, [1, 0], 10).states[-1], atol=2e-2)
    fixed = oc.simulate(pendulum, [1, 0], 10, method=oc.DiscreteBirkhoff(), step=0.1)
    assert np.ptp(fixed.discrete_energy) > 1e-6
    assert_allclose(
        fixed.states, oc.simulate(pendulum, [1, 0], 10, method=oc.Gauss(1), step=0.1).states, atol=1e-12
    )


def test_the_discrete_gradient_conserves_b(predators):
    assert np.ptp(oc.simulate(predators, [1, 1], 50, method=oc.DiscreteGradient(), step=0.1).energy) < 1e-13
