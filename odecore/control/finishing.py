"""From coarse candidates to checked solutions."""

from dataclasses import dataclass, field

import numpy as np

from odecore.control.diagnosis import conservation_error
from odecore.control.direct import Collocation
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.indirect import Shooting
from odecore.control.search import DEGREE, FAR, Search
from odecore.control.solution import Solution
from odecore.control.transcription import collocate
from odecore.control.variational import Variational
from odecore.errors import SolveError
from odecore.numeric.polynomials import subdivided
from odecore.systems.regularity import require_regular_path

Method = Collocation | Shooting | Variational
SHOOTING, COLLOCATION = Shooting(), Collocation()
_MOST_MINIMA = 6
_MOST_CONSTRAINED_MINIMA = 3
_MOST_FAILURES = 2
_CONTENDER = 0.2
_ROUGH = 1e-5
_UNDER_RESOLVED = 0.05
_SAME_PATH = 1e-3
_END_ALLOWANCE = 100


@dataclass
class Outcome:
    solutions: list[Solution] = field(default_factory=list)
    resolved: bool = True
    """Whether the coarse mesh was fine enough for the leading candidates."""
    failure: SolveError | None = None
    lost_cost: float = np.inf
    """The least coarse cost of a candidate that could not be finished."""


def finish_all(search: Search, method: Method | None, tolerance: float) -> Outcome:
    """Finish every candidate that might be the best, and a few more."""
    outcome, constrained, failures = Outcome(), search.task.form.constrained, 0
    for rank, candidate in enumerate(search.found):
        task = search.task.scaled_to(candidate)
        lead = min((solution.cost for solution in outcome.solutions), default=np.inf)
        contender = candidate.cost < lead + _CONTENDER * task.scales.cost
        most = 2 * _MOST_MINIMA if contender else _MOST_CONSTRAINED_MINIMA if constrained else _MOST_MINIMA
        if rank >= most or candidate.cost - lead > FAR * abs(lead):
            break
        persist = (
            constrained or candidate.cost < lead + _UNDER_RESOLVED * task.scales.cost
        ) and failures < _MOST_FAILURES
        try:
            path = _finish(task, candidate, method, tolerance, persist)
            outcome.solutions.append(solution := verified(task, path, method, tolerance))
        except SolveError as error:
            outcome.failure, outcome.lost_cost = (
                outcome.failure or error,
                min(outcome.lost_cost, candidate.cost),
            )
            outcome.resolved &= not persist
            failures += persist
            continue
        if rank == 0:
            require_regular_path(solution.system.model, solution.times, solution.states)
            moved = abs(path.cost - candidate.cost) > _UNDER_RESOLVED * task.scales.cost
            outcome.resolved &= method is not None or not moved
    try:
        outcome.solutions = distinct(outcome.solutions)
        while (
            method is None and outcome.solutions and (best := outcome.solutions[0]).error_estimate > tolerance
        ):
            path = COLLOCATION.finish(best._task, best._path, tolerance)
            outcome.solutions = distinct(
                [verified(best._task, path, method, tolerance), *outcome.solutions[1:]]
            )
    except SolveError as error:
        return Outcome(failure=error)
    return outcome


def _finish(task: Task, path: Extremal, method: Method | None, tolerance: float, persist: bool) -> Extremal:
    if isinstance(method, Collocation):
        return method.finish(task, path, tolerance)
    if task.form.is_regular(task.problem):
        for attempt in range(2):
            if attempt:
                path = collocate(task, path.states, path.inputs, subdivided(path.mesh, 3), DEGREE, "search")
            try:
                polished = SHOOTING.finish(task, path, tolerance)
            except NoConvergence:
                continue
            # Newton's method finds any extremal; one that left the candidate may be a saddle.
            if polished.cost <= path.cost + _UNDER_RESOLVED * task.scales.cost:
                path = polished
                if method is None:
                    return path
                break
    if method is not None:
        return method.finish(task, path, tolerance)
    if not persist:
        raise NoConvergence("multiple shooting did not converge")
    # Refinement is slow, so only the winner will be taken to the full tolerance.
    return COLLOCATION.finish(task, path, max(tolerance, _ROUGH))


def verified(task: Task, path: Extremal, method: Method | None, tolerance: float) -> Solution:
    """The solution, once the end conditions that were dropped as dependent are seen to hold."""
    dropped = len(task.rows) < task.form.ends.numel()
    if dropped and np.abs(task.misses(path)).max() > _END_ALLOWANCE * max(tolerance, path.error):
        raise conservation_error(task, path)
    return Solution.of(task, path, method, tolerance)


def distinct(solutions: list[Solution]) -> list[Solution]:
    kept: list[Solution] = []
    for solution in sorted(solutions, key=lambda solution: solution.cost):
        if all(solution._path.distance(other._path, other._task.scales) > _SAME_PATH for other in kept):
            kept.append(solution)
    return kept
