"""Living with a solve: interrupts, time limits, progress, guesses and workers."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import odecore as oc
from odecore.control import interior
from odecore.control.workers import available, in_order


@pytest.fixture(scope="module")
def parking(sleigh):
    return oc.ControlProblem(sleigh, oc.Forces(), start=np.zeros(5), end=[0, 1, 0, 0, 0], duration=4)


@pytest.mark.parametrize("workers", [1, 2])
def test_every_interrupt_is_raised(parking, workers):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for delay in np.linspace(0.02, 0.2, 6):
            sender = subprocess.Popen(["sh", "-c", f"sleep {delay}; kill -INT {os.getpid()}"])
            with pytest.raises(KeyboardInterrupt):
                oc.solve(parking, starts=2000, workers=workers)
            sender.wait()
            assert not multiprocessing.active_children()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_an_interrupt_during_a_fork_is_not_lost():
    previous, armed = signal.signal(signal.SIGINT, signal.default_int_handler), [signal.SIGINT]
    os.register_at_fork(before=lambda: armed and signal.raise_signal(armed.pop()))
    try:
        with pytest.raises(KeyboardInterrupt):
            list(in_order(abs, [1, 2], 2))
        assert not multiprocessing.active_children()
    finally:
        signal.signal(signal.SIGINT, previous)


def test_the_result_does_not_depend_on_the_workers(parking, capsys):
    heard = []
    one, three = (
        oc.solve(parking, starts=8, workers=1, progress=True),
        oc.solve(parking, starts=8, workers=3, progress=heard.append),
    )
    assert [m.cost for m in one.minima] == [m.cost for m in three.minima] and not one.timed_out
    assert [step.done for step in heard if step.stage == "search"] == list(range(1, 9))
    assert heard[-1].best_cost == one.cost and "search 8: best cost" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_jobs_run_in_other_processes_and_a_lost_one_is_reported():
    assert available(None) == len(os.sched_getaffinity(0))
    assert len(set(in_order(lambda _: os.getpid(), range(2), 2)) - {os.getpid()}) == 2
    with pytest.raises(oc.SolveError, match="status 3"):
        list(in_order(os._exit, [3, 3], 2))


def test_a_time_limit_gives_the_best_so_far_and_says_so(parking):
    def dawdle(progress):
        if progress.best_cost < np.inf:
            time.sleep(max(0, 2 - progress.seconds))

    with pytest.warns(oc.AccuracyWarning, match="best path so far"):
        plan = oc.solve(parking, starts=5000, time_limit=2, progress=dawdle, workers=1)
    assert (
        plan.timed_out
        and "timed_out" in repr(plan)
        and "so far" in plan.report()
        and plan.error_estimate > 1e-8
    )
    assert_allclose(plan.states[-1], [0, 1, 0, 0, 0], atol=1e-5)
    with pytest.raises(oc.SolveError, match="time limit"):
        oc.solve(parking, time_limit=1e-6)
    assert not oc.solve(parking, starts=1, time_limit=600).timed_out


def test_an_array_is_a_guess(parking):
    for minimum in oc.solve(parking, starts=8).minima[:2]:
        times = np.linspace(0, 4, 15)
        for rows in (minimum.state_at(times), np.hstack([minimum.state_at(times), minimum.input_at(times)])):
            assert oc.solve(parking, guess=rows).cost == pytest.approx(minimum.cost, rel=1e-9)
    with pytest.raises(oc.InputError, match=r"shape \(5, 15\)"):
        oc.solve(parking, guess=np.zeros((5, 15)))


def test_both_interior_point_methods_park_a_trailer_alike(monkeypatch):
    car = oc.catalogue.car_with_trailers(1)
    limits = ["phi1**2 <= 0.04", "steer**2 <= 0.25"]
    problem = oc.ControlProblem(
        car, oc.Inputs(), start=[0] * 5, end=[6, 1.5, 0, 0, 0], duration=6, path_constraints=limits
    )
    answers, converge = [], interior.converge
    monkeypatch.setattr(interior, "converge", lambda *given: answers.append(converge(*given)) or answers[-1])
    plan = oc.solve(problem, starts=1, tolerance=1e-6)
    assert answers and all(answer is not None for answer in answers)
    assert np.abs(plan.state_at(np.linspace(0, 6, 3000))[:, 4]).max() == pytest.approx(0.2, abs=1e-6)
    monkeypatch.setattr(interior, "converge", lambda *_: None)
    assert oc.solve(problem, starts=1, tolerance=1e-6).cost == pytest.approx(plan.cost, rel=1e-6)


def test_a_solve_logs_its_starts_and_refinements_only_when_asked(mass, caplog):
    problem = oc.ControlProblem(mass, oc.Forces(), start=[0, 0], end=[1, 0], duration=1)
    oc.solve(problem, oc.Collocation(), starts=2, workers=1)
    assert not caplog.records
    with caplog.at_level("INFO", "odecore"):
        oc.solve(problem, oc.Collocation(), starts=2, workers=1)
    assert all(words in caplog.text for words in ("start 2: cost 6", "refining", "by collocation"))
