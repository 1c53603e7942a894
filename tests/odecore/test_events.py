"""Events, runs that fail part of the way, and sensitivities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import odecore as oc

BALL = oc.System("y", [[1]], "g*y", velocities="v", parameters={"g": 9.81, "e": 0.8})
BOUNCE = oc.Event("y", -1, reset={"v": "-e*v"}, name="floor")
STEPPING = [{}, {"step": 0.05}, {"step": 0.05, "method": oc.Gauss(3)}, {"step": 0.05, "method": oc.Rattle()}]


def impact_times(height, e, count):
    return np.sqrt(2 * height / 9.81) * (2 * np.cumsum(e ** np.arange(count)) - 1)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.floats(0.3, 0.95), st.sampled_from([1e-8, 1, 1e8]), st.sampled_from([-1, 0]))
def test_a_ball_bounces_on_time_at_any_scale(e, height, direction):
    wanted, bounce = impact_times(height, e, 7), oc.Event("y", direction, reset={"v": "-e*v"})
    run = oc.simulate(BALL.with_parameters(e=e), [height, 0], wanted[-2:].mean(), events=bounce)
    assert_allclose([event.time for event in run.events], wanted[:-1], rtol=1e-9)


@pytest.mark.parametrize("options", STEPPING, ids=str)
def test_an_impact_is_two_nodes_and_endless_bouncing_is_refused(options):
    with pytest.raises(oc.SolveError, match="'floor' recurs without end") as caught:
        oc.simulate(BALL, [1, 0], 5, events=[BOUNCE], **options)
    run = caught.value.trajectory
    assert run.times[-1] == pytest.approx(np.sqrt(2 / 9.81) * 9, rel=1e-4) and run["y"].min() > -1e-10
    first = run.events[0]
    assert_allclose(run.states[run.times == first.time], [first.before, first.after])
    assert first.after[1] == pytest.approx(0.8 * np.sqrt(2 * 9.81)) == run.state_at(first.time)[1]
    assert_allclose([event.time for event in run.events[:20]], impact_times(1, 0.8, 20), rtol=1e-10)


def test_a_run_stops_at_a_brief_crossing_but_not_at_its_start():
    top = 1 / (2 * 9.81)
    run = oc.simulate(
        BALL, [0, 1], 100, events=[oc.Event("y"), oc.Event(lambda t, x: x[0] - top * (1 - 1e-6))]
    )
    assert [event.event for event in run.events] == [1] and run.times[-1] == pytest.approx(0.999 / 9.81)
    assert oc.simulate(BALL, [0, 1], 100, events=oc.Event("y")).times[-1] == pytest.approx(2 / 9.81)


@pytest.mark.parametrize("options", STEPPING[:2], ids=str)
def test_a_thermostat_switches_its_control(options):
    room = oc.FirstOrderSystem("T", ["u1 - T"])
    switches = [oc.Event("T - 2", 1, control=[0]), oc.Event("T - 1", -1, control=lambda t: 3)]
    run = oc.simulate(room, [1], 3, control=[3], events=switches, **options)
    assert_allclose([event.time for event in run.events], np.log(2) * np.arange(1, 5), rtol=1e-7)
    assert_allclose(run.input_at([0.5, 1, 1.5]).ravel(), [3, 0, 3])
    with pytest.raises(oc.SolveError, match="recurs without end"):
        oc.simulate(
            room, [0], 3, control=[3], events=[switches[0], oc.Event("T - 2", -1, control=[3])], **options
        )


def test_a_sliding_ball_begins_to_roll():
    """At five sevenths of its speed, whatever the friction."""
    energy = "v**2/2 + w**2/5"
    sliding = oc.LagrangianSystem(energy, "x phi", "v w", forces=[-0.3, 0.3])
    rolling = oc.LagrangianSystem(energy, "x phi", "v w", ["v - w"])
    run = oc.simulate(sliding, [0, 0, 1, 0], 3, events=oc.Event("v - w", system=rolling, during=sliding))
    assert run["v"][-1] == pytest.approx(5 / 7) and len(run.events) == 1
    assert run.constraint_residuals.shape[1] == 1 and run.energy[-1] == pytest.approx(5 / 14)
    with pytest.raises(oc.ConstraintError, match="after event 0") as caught:
        oc.simulate(sliding, [0, 0, 1, 0], 3, events=oc.Event("t - 0.5", system=rolling))
    assert caught.value.trajectory.times[-1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "events, words",
    [
        (["y"], "must be an Event"),
        (oc.Event("z"), "unknown name 'z'"),
        (oc.Event("y", reset={"w": 0}), "unknown state component 'w'"),
        (oc.Event("y", system=oc.FirstOrderSystem("a b", [0, 0])), "only to a system of"),
        (oc.Event("y", control=[1]), "give both"),
        (oc.Event("sqrt(y) + 1"), "undefined"),
    ],
)
def test_bad_events_are_named(events, words):
    with pytest.raises(oc.InputError, match=words):
        oc.simulate(BALL, [1, 0], 1, events=events)


@pytest.mark.parametrize("options", STEPPING[:2], ids=str)
def test_a_run_that_meets_a_singularity_keeps_its_path(options):
    polar = oc.System("r theta", "diag(1, r**2)")
    with pytest.raises(oc.MetricError) as caught:
        oc.simulate(polar, [1, 0, -1, 0], 2, inputs=oc.Forces(on="r"), control=[0], **options)
    run = caught.value.trajectory
    assert 0.9 < run.times[-1] <= 1 and run.state_at(0.5)[0] == pytest.approx(0.5)
    with pytest.raises(oc.SolveError) as caught:
        oc.simulate(oc.FirstOrderSystem("x", ["x**2"]), [1], 2, **options)
    assert caught.value.trajectory.state_at(0.5) == pytest.approx([2], rel=1e-5)


def test_sensitivities_in_closed_form():
    spring = oc.System("x", [["m"]], "k*x**2/2", parameters={"m": 1, "k": 4})
    run = oc.simulate(spring, [1, 0], 5)
    assert_allclose(run.sensitivity("k")[:, 0], -run.times * np.sin(2 * run.times) / 4, atol=1e-9)
    assert_allclose(run.sensitivity("y1")[:, 0], np.sin(2 * run.times) / 2, atol=1e-9)
    with pytest.raises(oc.InputError, match="unknown parameter"):
        run.sensitivity("c")


@pytest.mark.parametrize("control", [["-g*v/20"], lambda t, x: -np.tanh(x[1])], ids=["formula", "function"])
def test_sensitivities_through_feedback_and_impacts(control):
    def run(height=1.0, **values):
        floor = oc.Event("y - sin(t)/10", -1, reset={"v": "(1 + e)*cos(t)/10 - e*v"})
        return oc.simulate(
            BALL.with_parameters(values), [height, 0], 1.4, inputs=oc.Forces(), control=control, events=floor
        )

    nominal = run()
    assert len(nominal.events) >= 2
    for name, key, value in (("g", "g", 9.81), ("e", "e", 0.8), ("y", "height", 1)):
        slope = (run(**{key: value + 1e-5}).states[-1] - run(**{key: value - 1e-5}).states[-1]) / 2e-5
        assert_allclose(nominal.sensitivity(name)[-1], slope, rtol=1e-5)
