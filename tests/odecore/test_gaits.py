"""Local connections, their curvature, and optimal gaits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import odecore as oc
from odecore import catalogue

PURCELL = catalogue.purcell_swimmer()
CHAIN = catalogue.link_swimmer(4, 1.7, lengths=[1, 2, 0.5, 1.5])
SNAKE = catalogue.wheeled_snake().kinematic()
quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)
angles = st.floats(-2, 2)


def replay_miss(gait):
    run = oc.simulate(
        gait.system,
        gait.states[0],
        gait.duration,
        inputs=gait.problem.inputs,
        control=gait.input_at,
        tolerance=1e-8,
    )
    return np.abs(run.states[-1] - gait.states[-1]).max()


@quick
@given(st.tuples(angles, angles, angles), st.tuples(angles, angles, angles))
def test_the_drag_on_a_swimmer_balances(shape, rates):
    """By quadrature along a chain that is drawn here, and moved by finite differences."""
    lengths, (nodes, weights) = np.array([1, 2, 0.5, 1.5]) / 5, np.polynomial.legendre.leggauss(3)

    def points(time):
        X, Y, theta = -time * CHAIN.connection(shape) @ rates
        headings = np.cumsum([0, *(np.array(shape) + time * np.array(rates))])
        spans = lengths * np.exp(1j * (headings - headings[1] + theta))
        centers = spans / 2 - np.cumsum(spans)
        return (X + 1j * Y + centers - centers[1])[:, None] + spans[:, None] * nodes / 2, (spans / lengths)[
            :, None
        ]

    (here, tangents), velocity = points(0), (points(1e-6)[0] - points(-1e-6)[0]) / 2e-6
    own = velocity / tangents
    force = (own.real + 1.7j * own.imag) * tangents * lengths[:, None] * weights / 2
    assert abs(force.sum()) < 1e-8 and abs((here.conj() * force).imag.sum()) < 1e-8
    assert rates @ CHAIN.metric(shape) @ rates == pytest.approx(
        (velocity.conj() * force).real.sum(), abs=1e-8
    )


@pytest.mark.parametrize(
    "system, center", [(PURCELL, [0.7, -0.2]), (SNAKE, [0.9, -0.5])], ids=["drag", "wheels"]
)
def test_a_small_loop_moves_by_the_curvature(system, center):
    r = 1e-4
    run = oc.simulate(
        system,
        [0, 0, 0, center[0] + r, center[1]],
        2 * np.pi,
        control=[f"-{r}*sin(t)", f"{r}*cos(t)"],
        tolerance=1e-13,
    )
    assert_allclose(
        run.states[-1, :3] / (np.pi * r**2), system.curvature(center)[:, 0, 1], rtol=2e-3, atol=2e-5
    )
    assert system.curvature(np.full((4, 5, 2), center)).shape == (4, 5, 3, 2, 2)


def test_small_strokes_of_purcells_swimmer():
    """Becker, Koehler and Stone: 5 (ratio − 1) / 81 links for a unit area, here at the ratio 2."""
    assert abs(PURCELL.curvature([0, 0])[0, 0, 1]) == pytest.approx(5 / 81 / 3)


def test_the_snakes_connection_is_that_of_its_dynamics():
    snake, state = catalogue.wheeled_snake().with_pose(), [0, 0, 0, 0.9, -0.5, 0.3, 0.8]
    rates = snake.rate(state)
    assert_allclose(-SNAKE.connection(state[3:5]) @ rates[3:5], rates[:3], atol=1e-13)


def test_a_floating_body_turns_against_its_rotor():
    metric = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 4, 1], [0, 0, 1, 1]]
    floating = oc.System(oc.Algebroid.principal_bundle(oc.SE2, "psi"), metric).kinematic()
    assert_allclose(floating.connection([0.3]).ravel(), [0, 0, 1 / 4])
    assert list(floating.vector_field.subs("u1", 4)) == [0, 0, -1, 4]


def test_purcells_best_stroke(stroke):
    assert 100 * stroke.efficiency == pytest.approx(1.23642, abs=5e-6)
    assert isinstance(stroke, oc.Solution) and abs(stroke.turn) < 1e-10 and replay_miss(stroke) < 1e-6
    assert_allclose(stroke.states[-1, 3:], stroke.states[0, 3:], atol=1e-10)
    power = np.einsum("ti,tij,tj->t", stroke.inputs, PURCELL.metric(stroke.states[:, 3:]), stroke.inputs)
    assert_allclose(power, stroke.work, rtol=1e-5)


def test_purcells_best_proportions():
    gait = oc.optimal_gait(PURCELL, shape_bounds=(-2, 2), design={"middle": (0.3, 3)}, starts=2)
    assert 100 * gait.efficiency == pytest.approx(1.30685, abs=5e-6)
    assert gait.design["middle"] == pytest.approx(0.748, abs=5e-4)


def test_pictures_draw_the_gait(stroke):
    for figure in (PURCELL.plot_connection(stroke), PURCELL.plot_curvature(stroke, limits=(-3, 3))):
        assert np.abs(figure.axes[0].lines[0].get_xydata()).max() == pytest.approx(1.44, abs=0.01)


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda: catalogue.snakeboard().kinematic(), "momentum"),
        (lambda: catalogue.wheeled_snake(4).kinematic(), "rates are not free"),
        (lambda: oc.KinematicSystem(oc.SE2, "a", constraints=["xi1 - u1"]), "part of the twist free"),
        (lambda: oc.KinematicSystem(oc.SE2, "a", drag="xi1**4"), "quadratic form"),
        (lambda: PURCELL.connection([0, 0, 0]), "last axis"),
        (lambda: oc.optimal_gait(PURCELL, objective="speed"), "input_bounds"),
        (lambda: oc.optimal_gait(PURCELL, objective="fastest"), "unknown objective"),
        (lambda: oc.optimal_gait(catalogue.link_swimmer(2)), "retraces"),
        (lambda: oc.optimal_gait(catalogue.chaplygin_sleigh()), "with a shape"),
    ],
)
def test_refusals(attempt, words):
    with pytest.raises(oc.InputError, match=words):
        attempt()
