"""The one entry point for optimal control."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from odecore.checks import brief, fraction, whole
from odecore.control.direct import Collocation
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.indirect import Shooting
from odecore.control.problem import ControlProblem
from odecore.control.rollout import independent_rows
from odecore.control.scales import estimate
from odecore.control.search import DEGREE, Search
from odecore.control.solution import Solution
from odecore.control.transcription import collocate
from odecore.control.variational import Variational
from odecore.errors import InputError, SingularCostError, SolveError, UnreachableError
from odecore.numeric.polynomials import subdivided
from odecore.simulation.trajectory import Trajectory

Method = Collocation | Shooting | Variational
_SHOOTING, _COLLOCATION = Shooting(), Collocation()
_MESHES = (8, 20, 48)
_MOST_MINIMA = 6
_CONTENDER = 0.2
_FAR = 20
_ROUGH = 1e-5
_UNDER_RESOLVED = 0.05
_SAME_PATH = 1e-3
_END_ALLOWANCE = 100


def solve(
    problem: ControlProblem,
    method: Method | None = None,
    *,
    guess: Trajectory | None = None,
    tolerance: float = 1e-8,
    starts: int | None = None,
    seed: int = 0,
) -> Solution:
    """The best local minimum found, or an error that says why there is none.

    With no `guess`, coarse direct solves from several `starts` find candidates. Each is finished by `method`:
    by default multiple shooting, or refined collocation where shooting does not apply.
    """
    if not isinstance(problem, ControlProblem):
        raise InputError(f"solve needs a ControlProblem, not {brief(problem)}")
    if not isinstance(method, Method | None):
        raise InputError(f"method must be Shooting(), Variational() or Collocation(), not {brief(method)}")
    tolerance, seed = fraction(tolerance, "tolerance", 1e-12), whole(seed, "seed", 0, 2**63)
    starts = None if starts is None else whole(starts, "starts", 1, 10_000)
    form = problem.formulation
    form.built("determined", lambda: form.require_determined(problem))
    if isinstance(method, Shooting | Variational) and not form.is_regular(problem):
        raise SingularCostError(
            f"{method} needs an invertible C_uu, which {problem.running_cost} lacks; use Collocation"
        )
    if guess is not None:
        return follow(guess, problem, method, tolerance)
    task, start, end = _prepared(problem)
    generator, best, failure = np.random.default_rng(seed), [], None
    for intervals in _MESHES:
        search = Search(task, start, end, intervals, generator)
        search.run(starts)
        if not search.found and len(task.rows) < form.ends.numel():
            # In case the dropped conditions were only weakly controllable.
            whole_task = replace(task, rows=tuple(range(form.ends.numel())))
            second = Search(whole_task, start, end, intervals, generator)
            second.run(starts or 4)
            search = second if second.found else search
        solutions, resolved, failure = _finish_all(search, method, tolerance)
        best = _distinct(best + solutions)
        if best and (resolved or intervals != _MESHES[0]):
            break
        if not best and (
            isinstance(failure, UnreachableError)
            or intervals != _MESHES[0]
            and (resolved or not search.found)
        ):
            break
    if not best:
        _give_up(search, failure)
    return replace(best[0], alternatives=tuple(s for s in best[1:] if not s.conjugate_times))


def follow(guess: Trajectory, problem: ControlProblem, method: Method | None, tolerance: float) -> Solution:
    """Solve from a guess. A solution of the same formulation goes straight to its own route."""
    if not isinstance(guess, Trajectory) or guess.states.shape[1] != problem.formulation.states:
        raise InputError(
            f"a guess must be a Solution or Trajectory of {problem.system.names}, not {brief(guess)}"
        )
    if isinstance(guess, Solution) and guess.problem.formulation is problem.formulation:
        task = Task(problem, guess._task.scales, guess._task.rows)
        route = method or (_SHOOTING if guess.route == "shooting" else None)
        try:
            if route is not None and not isinstance(route, Collocation):
                path = route.finish(task, guess._path, tolerance)
                if _keeps_scale(task, path):
                    solution = _verified(task, path, method, tolerance)
                    # Old factors converge only within their basin; a longer move may pass a conjugate point.
                    if method is not None or _shares_factors(path, guess._path) or not solution.conjugate_times:
                        return solution
        except NoConvergence:
            pass
    task, start, end = _prepared(problem)
    first, span = guess.times[0], guess.times[-1] - guess.times[0]

    def states(s: np.ndarray) -> np.ndarray:
        return np.concatenate([guess.state_at(first + span * s), np.full((*s.shape, 1), span)], -1)[
            ..., : len(start)
        ]

    def inputs(s: np.ndarray) -> np.ndarray:
        values = guess.input_at(first + span * s)
        return values if values.shape[-1] == task.form.count else np.zeros((*s.shape, task.form.count))

    search = Search(task, start, end, _MESHES[1], np.random.default_rng(0))
    search.follow(states, inputs)
    solutions, _, failure = _finish_all(search, method, tolerance)
    if not solutions:
        reason = (
            failure or ", ".join(search.failures) or "it misses an end condition that the others determine"
        )
        raise SolveError(f"no solution was found from this guess ({reason}); call solve with no guess")
    return solutions[0]


def _shares_factors(path: Extremal, other: Extremal) -> bool:
    return path.restart is not None and other.restart is not None and path.restart.factors is other.restart.factors


def _keeps_scale(task: Task, path: Extremal) -> bool:
    """An error estimate relative to the old sizes means little once the path has changed much."""
    return bool(
        (path.states.size() < 3 * task.scales.states).all() and abs(path.cost) < 10 * task.scales.cost
    )


def _prepared(problem: ControlProblem) -> tuple[Task, np.ndarray, np.ndarray]:
    scales, start, end = estimate(problem)
    task = Task(problem, scales, ())
    _require_clear(task, start, end)
    return replace(task, rows=independent_rows(task, end)), start, end


def _require_clear(task: Task, start: np.ndarray, end: np.ndarray) -> None:
    """A path constraint that a given start or end violates cannot be met."""
    form, problem = task.form, task.problem
    margins = form.at_points([0.0, 1.0], np.array([start, end]), np.zeros(form.count), task.data)[2][:, :, 0]
    known = {problem.system.names[index] for index in form.fixed} | set(problem.system.parameters)
    known |= set(problem.system.names[: 0 if problem.end_pose is None else len(problem.end_pose)])
    for row, constraint in enumerate(problem.path_constraints):
        settled = {symbol.name for symbol in constraint.free_symbols} <= known
        for place, margin, applies in zip(
            ("start", "end"), margins[:, row], (row not in form.mixed, settled)
        ):
            if applies and margin < -1e-9 * task.scales.path[row]:
                raise UnreachableError(
                    f"the {place} violates the path constraint {constraint} >= 0 by {-margin:.3g}; move it"
                )


def _finish_all(
    search: Search, method: Method | None, tolerance: float
) -> tuple[list[Solution], bool, SolveError | None]:
    """The finished candidates, whether the coarse mesh resolved the leading ones, and the first failure."""
    solutions: list[Solution] = []
    resolved, failure = True, None
    for rank, candidate in enumerate(search.found):
        task = search.task.scaled_to(candidate)
        lead = min((solution.cost for solution in solutions), default=np.inf)
        contender = candidate.cost < lead + _CONTENDER * task.scales.cost
        if solutions and candidate.cost - lead > _FAR * abs(lead):
            break
        if rank >= _MOST_MINIMA * (2 if contender else 1):
            break
        if task.form.constrained and len(solutions) >= 3 and not contender:
            break
        try:
            path = _finish(task, candidate, method, tolerance, persist=contender or task.form.constrained)
            solutions.append(_verified(task, path, method, tolerance))
        except SolveError as error:
            failure = failure or error
            resolved = resolved and not contender
            continue
        if (
            rank == 0
            and method is None
            and abs(path.cost - candidate.cost) > _UNDER_RESOLVED * task.scales.cost
        ):
            resolved = False
    solutions = _distinct(solutions)
    try:
        while method is None and solutions and solutions[0].error_estimate > tolerance:
            task = solutions[0]._task
            solutions[0] = _verified(
                task, _COLLOCATION.finish(task, solutions[0]._path, tolerance), method, tolerance
            )
            solutions = _distinct(solutions)
    except SolveError as error:
        return [], True, error
    return solutions, resolved, failure


def _finish(task: Task, path: Extremal, method: Method | None, tolerance: float, persist: bool) -> Extremal:
    if isinstance(method, Collocation):
        return method.finish(task, path, tolerance)
    if task.form.is_regular(task.problem):
        for attempt in range(2):
            if attempt:
                path = collocate(task, path.states, path.inputs, subdivided(path.mesh, 3), DEGREE, "search")
            try:
                polished = _SHOOTING.finish(task, path, tolerance)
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
        raise NoConvergence("a candidate far from the best could not be polished")
    # Refinement is slow, so only the winner will be taken to the full tolerance.
    return _COLLOCATION.finish(task, path, max(tolerance, _ROUGH))


def _verified(task: Task, path: Extremal, method: Method | None, tolerance: float) -> Solution:
    if len(task.rows) < task.form.ends.numel():
        if np.abs(task.misses(path)).max() > _END_ALLOWANCE * max(tolerance, path.error):
            raise _conserved(task, path)
    return Solution.of(task, path, method, tolerance)


def _distinct(solutions: list[Solution]) -> list[Solution]:
    kept: list[Solution] = []
    for solution in sorted(solutions, key=lambda solution: solution.cost):
        if all(solution._path.distance(other._path, other._task.scales) > _SAME_PATH for other in kept):
            kept.append(solution)
    return kept


def _conserved(task: Task, path: Extremal) -> UnreachableError:
    misses = task.misses(path)
    row = int(np.abs(misses).argmax())
    return UnreachableError(
        f"the target is unreachable: no input changes {task.form.end_names[row]} once the other end conditions "
        f"hold, and it misses by {misses[row] * task.scales.ends[row]:.6g}; leave it free, or add an input"
    )


def _give_up(search: Search, failure: SolveError | None) -> NoReturn:
    if isinstance(failure, UnreachableError):
        raise failure
    if failure is not None:
        raise SolveError(f"coarse solutions were found, but none could be finished: {failure}")
    if search.off_target:
        raise _conserved(
            search.task, min(search.off_target, key=lambda path: np.abs(search.task.misses(path)).max())
        )
    attempts = search.failures.total()
    if search.nearest is not None:
        row = int(np.abs(search.nearest).argmax())
        raise UnreachableError(
            f"the target appears unreachable: the nearest path found misses {search.task.form.end_names[row]} by "
            f"{search.nearest[row] * search.task.scales.ends[row]:.3g}; allow more time, wider bounds or a nearer target"
        )
    if search.infeasible > attempts / 2:
        raise UnreachableError(
            f"the target appears unreachable: {search.infeasible} of {attempts} starts ended where the constraints "
            "could not be met any better, and none succeeded; allow more time, wider bounds or a nearer target"
        )
    reasons = ", ".join(f"{reason} ({count})" for reason, count in search.failures.most_common())
    raise SolveError(
        f"none of {attempts} starts converged: {reasons}. The cost may have no minimum; else give a `guess`"
    )
