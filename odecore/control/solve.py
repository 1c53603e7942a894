"""The one entry point for optimal control."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from odecore.checks import brief, fraction, positive, whole
from odecore.control import watch
from odecore.control.finishing import Finisher, Method, Outcome
from odecore.control.indirect import Shooting
from odecore.control.optimisation import follow, optimise, polished, prepared
from odecore.control.problem import ControlProblem
from odecore.control.solution import Solution
from odecore.control.variational import Variational
from odecore.control.workers import MAX_WORKERS, available
from odecore.errors import AccuracyWarning, InputError, SingularCostError, SolveError
from odecore.systems.regularity import require_regular_path

Listener = bool | Callable[[watch.Progress], Any] | None


def solve(
    problem: ControlProblem,
    method: Method | None = None,
    *,
    guess: Any = None,
    tolerance: float = 1e-8,
    starts: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Listener = None,
    workers: int | None = None,
) -> Solution:
    """The best local minimum found, or an error that says why there is none.

    With no `guess`, coarse direct solves from several `starts` find candidates. Each is finished by
    `method`: by default multiple shooting, or refined collocation where shooting does not apply. A guess is
    a run, or rows of states at equal times. After `time_limit` seconds the best path so far is returned,
    marked `timed_out`. `progress` is True to print it, or a function to call with it.
    """
    if not isinstance(problem, ControlProblem):
        raise InputError(f"solve needs a ControlProblem, not {brief(problem)}")
    finisher = checked_finisher(method, tolerance, workers)
    starts, seed = checked_starts(starts, seed)
    with supervised(time_limit, progress):
        require_solvable(problem, method)
        if guess is None:
            line = prepared(problem)
            outcome = optimise(line, line, finisher, starts, seed)
        elif isinstance(guess, Solution) and (
            near := polished(guess._minimum, problem, method, finisher.tolerance)
        ):
            outcome = Outcome([near])
        else:
            outcome = follow(guess, problem, finisher)
    return presented(outcome, finisher, Solution)


def checked_finisher(method: Any, tolerance: Any, workers: Any) -> Finisher:
    if not isinstance(method, Method | None):
        raise InputError(f"method must be Shooting(), Variational() or Collocation(), not {brief(method)}")
    asked = None if workers is None else whole(workers, "workers", 1, MAX_WORKERS)
    return Finisher(method, fraction(tolerance, "tolerance", 1e-12), available(asked))


def checked_starts(starts: Any, seed: Any) -> tuple[int | None, int]:
    return None if starts is None else whole(starts, "starts", 1, 10_000), whole(seed, "seed", 0, 2**63)


def require_solvable(problem: ControlProblem, method: Method | None) -> None:
    form = problem.formulation
    form.built("determined", lambda: form.require_determined(problem))
    if isinstance(method, Variational) and (form.curved or not form.is_plain):
        raise InputError(
            "Variational needs a given start and inputs that enter linearly, with no periodic components, "
            "integral constraints or design parameters; use Shooting or Collocation"
        )
    if isinstance(method, Shooting | Variational) and not form.is_regular(problem):
        raise SingularCostError(
            f"{method} needs an invertible C_uu, which {problem.running_cost} lacks; use Collocation"
        )


@contextmanager
def supervised(time_limit: float | None, progress: Listener) -> Iterator[None]:
    limit = math.inf if time_limit is None else positive(time_limit, "time_limit")
    if not (callable(progress) or isinstance(progress, bool | None)):
        raise InputError(f"progress must be True, False or a function, not {brief(progress)}")
    listener = (
        progress if callable(progress) else None if progress is False else watch.printer(bool(progress))
    )
    try:
        with watch.watching(limit, listener):
            yield
    except watch.Expired:
        raise SolveError(f"no path was found within the time limit of {limit:g} s; allow longer") from None


def presented(outcome: Outcome, finisher: Finisher, kind: Any) -> Any:
    """The best minimum as a `kind` of solution, with the others and any doubt about it."""
    with watch.watching():
        best, *others = (kind.of(m.task, m.path, finisher.method, finisher.tolerance) for m in outcome.minima)
        require_regular_path(best.system.model, best.times, best.states)
        if not outcome.is_cut_short:
            others = [other for other in others if not other.conjugate_times]
    if outcome.is_cut_short:
        message = f"its relative error is about {best.error_estimate:.1e}, and a lower minimum may exist"
        warnings.warn(
            f"the time limit passed, so this is the best path so far: {message}",
            AccuracyWarning,
            stacklevel=3,
        )
    elif outcome.lost_cost < best.cost:
        message = f"a coarse path of cost {outcome.lost_cost:.4g} could not be finished: {outcome.failure}"
        warnings.warn(f"a lower minimum may exist; {message}", AccuracyWarning, stacklevel=3)
    return replace(best, alternatives=tuple(others), timed_out=outcome.is_cut_short)
