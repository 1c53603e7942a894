"""The stages of a solve in order: search, finish, and search again if the mesh was too coarse."""

from dataclasses import replace
from typing import Any

import numpy as np

from odecore.control import watch
from odecore.control.conjugate import conjugate_times
from odecore.control.diagnosis import give_up, require_clear
from odecore.control.direct import Collocation
from odecore.control.extremal import Minimum, NoConvergence, Task
from odecore.control.finishing import SHOOTING, Finisher, Method, Outcome, distinct, verified
from odecore.control.guesses import Guess, Guesser, Line
from odecore.control.problem import ControlProblem
from odecore.control.rollout import independent_rows
from odecore.control.scales import estimate, measured
from odecore.control.search import Search
from odecore.errors import SolveError, UnreachableError

MESHES = (8, 20, 48)
_CHECKING_STARTS = 4


def prepared(problem: ControlProblem, typical: Guess | None = None) -> Line:
    """Sizes come from a `typical` path if there is one, and else from the statement."""
    scales, start, end = estimate(problem) if typical is None else measured(problem, *typical)
    task = Task(problem, scales, ())
    require_clear(task, start, end)
    return Line(replace(task, rows=independent_rows(task, start, end)), start, end)


def optimise(line: Line, guesser: Guesser, finisher: Finisher, starts: int | None, seed: int) -> Outcome:
    """The minima that starts from `guesser` lead to, best first. There is at least one."""
    generator = np.random.default_rng(seed)
    minima: list[Minimum] = []
    for intervals in MESHES:
        search = _searched(
            Search(line.task, line.start, guesser, intervals, generator, finisher.workers), starts
        )
        outcome = finisher(search)
        outcome.is_cut_short |= search.is_cut_short
        minima = distinct(minima + outcome.minima)
        if outcome.is_cut_short or (isinstance(outcome.failure, UnreachableError) and not minima):
            break
        # The first mesh is trusted only if all went well; the last is tried if nothing could be finished.
        if (minima and outcome.resolved) if intervals == MESHES[0] else (minima or outcome.resolved):
            break
    if not minima:
        if outcome.is_cut_short:
            raise watch.Expired
        give_up(search, outcome.failure)
    return replace(outcome, minima=minima)


def follow(guess: Any, problem: ControlProblem, finisher: Finisher) -> Outcome:
    """Solve from one guess, by collocation and if need be continuation."""
    line = prepared(problem)
    search = Search(line.task, line.start, line, MESHES[1], np.random.default_rng(0))
    search.follow(*line.following(guess))
    outcome = finisher(search)
    if not outcome.minima:
        reason = outcome.failure or ", ".join(search.failures) or "it misses a dependent end condition"
        raise SolveError(f"no solution was found from this guess ({reason}); call solve with no guess")
    return replace(outcome, minima=outcome.minima[:1])


def polished(
    known: Minimum, problem: ControlProblem, method: Method | None, tolerance: float
) -> Minimum | None:
    """Newton's method straight from a minimum of the same formulation, if that can be trusted."""
    old = known.path
    route = method or (SHOOTING if old.route == "shooting" else None)
    if known.task.form is not problem.formulation or route is None or isinstance(route, Collocation):
        return None
    task = replace(known.task, problem=problem)
    try:
        path = route.finish(task, old, tolerance)
    except NoConvergence:
        return None
    # Errors are relative to the old sizes, which mean little once the path has changed much.
    if (path.states.size() > 3 * task.scales.states).any() or abs(path.cost) > 10 * task.scales.cost:
        return None
    minimum = verified(task, path, tolerance)
    # Old factors converge only within their basin; a longer move may have passed a conjugate point.
    near = path.restart and old.restart and path.restart.factors is old.restart.factors
    return (
        minimum
        if method is not None or near or (task.form.is_plain and not conjugate_times(task, path))
        else None
    )


def _searched(search: Search, starts: int | None) -> Search:
    search.run(starts)
    everything = tuple(range(search.task.form.ends.numel()))
    if search.found or search.is_cut_short or search.task.rows == everything:
        return search
    # The conditions dropped as dependent may only have been hard to control.
    task = replace(search.task, rows=everything)
    second = Search(task, search.start, search.guesser, search.intervals, search.generator, search.workers)
    second.run(starts or _CHECKING_STARTS)
    return second if second.found or second.is_cut_short else search
