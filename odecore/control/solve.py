"""The one entry point for optimal control."""

import warnings
from dataclasses import replace

import numpy as np

from odecore.checks import Array, brief, fraction, whole
from odecore.control.diagnosis import give_up, require_clear
from odecore.control.direct import Collocation
from odecore.control.extremal import NoConvergence, Task
from odecore.control.finishing import SHOOTING, Method, distinct, finish_all, verified
from odecore.control.indirect import Shooting
from odecore.control.problem import ControlProblem
from odecore.control.rollout import independent_rows
from odecore.control.scales import estimate
from odecore.control.search import Search
from odecore.control.solution import Solution
from odecore.control.variational import Variational
from odecore.errors import AccuracyWarning, InputError, SingularCostError, SolveError, UnreachableError
from odecore.simulation.trajectory import Trajectory

_MESHES = (8, 20, 48)
_CHECKING_STARTS = 4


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

    With no `guess`, coarse direct solves from several `starts` find candidates. Each is finished by
    `method`: by default multiple shooting, or refined collocation where shooting does not apply.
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
    generator = np.random.default_rng(seed)
    minima: list[Solution] = []
    for intervals in _MESHES:
        search = _searched(Search(task, start, end, intervals, generator), starts)
        outcome = finish_all(search, method, tolerance)
        minima = distinct(minima + outcome.solutions)
        if isinstance(outcome.failure, UnreachableError) and not minima:
            break
        # The first mesh is trusted only if all went well; the last is tried if nothing could be finished.
        if (minima and outcome.resolved) if intervals == _MESHES[0] else (minima or outcome.resolved):
            break
    if not minima:
        give_up(search, outcome.failure)
    if outcome.lost_cost < minima[0].cost:
        message = f"a coarse path of cost {outcome.lost_cost:.4g} could not be finished: {outcome.failure}"
        warnings.warn(f"a lower minimum may exist; {message}", AccuracyWarning, stacklevel=2)
    return replace(minima[0], alternatives=tuple(other for other in minima[1:] if not other.conjugate_times))


def follow(guess: Trajectory, problem: ControlProblem, method: Method | None, tolerance: float) -> Solution:
    """Solve from a guess, by collocation and continuation unless the guess is close enough to do without."""
    if not isinstance(guess, Trajectory) or guess.states.shape[1] != problem.formulation.states:
        raise InputError(
            f"a guess must be a Solution or Trajectory of {problem.system.names}, not {brief(guess)}"
        )
    if isinstance(guess, Solution) and (solution := _polished(guess, problem, method, tolerance)):
        return solution
    task, start, end = _prepared(problem)
    first, span = guess.times[0], guess.times[-1] - guess.times[0]

    def states(s: Array) -> Array:
        duration = np.full((*s.shape, int(problem.has_free_time)), span)
        return np.concatenate([guess.state_at(first + span * s), duration], axis=-1)

    def inputs(s: Array) -> Array:
        values = guess.input_at(first + span * s)
        return values if values.shape[-1] == task.form.count else np.zeros((*s.shape, task.form.count))

    search = Search(task, start, end, _MESHES[1], np.random.default_rng(0))
    search.follow(states, inputs)
    outcome = finish_all(search, method, tolerance)
    if not outcome.solutions:
        reason = outcome.failure or ", ".join(search.failures) or "it misses a dependent end condition"
        raise SolveError(f"no solution was found from this guess ({reason}); call solve with no guess")
    return outcome.solutions[0]


def _polished(
    guess: Solution, problem: ControlProblem, method: Method | None, tolerance: float
) -> Solution | None:
    """Newton's method straight from a solution of the same formulation, if that can be trusted."""
    route = method or (SHOOTING if guess.route == "shooting" else None)
    if (
        guess.problem.formulation is not problem.formulation
        or route is None
        or isinstance(route, Collocation)
    ):
        return None
    task, old = Task(problem, guess._task.scales, guess._task.rows), guess._path
    try:
        path = route.finish(task, old, tolerance)
    except NoConvergence:
        return None
    # Errors are relative to the old sizes, which mean little once the path has changed much.
    if (path.states.size() > 3 * task.scales.states).any() or abs(path.cost) > 10 * task.scales.cost:
        return None
    solution = verified(task, path, method, tolerance)
    # Old factors converge only within their basin; a longer move may have passed a conjugate point.
    near = path.restart and old.restart and path.restart.factors is old.restart.factors
    return solution if method is not None or near or not solution.conjugate_times else None


def _prepared(problem: ControlProblem) -> tuple[Task, Array, Array]:
    scales, start, end = estimate(problem)
    task = Task(problem, scales, ())
    require_clear(task, start, end)
    return replace(task, rows=independent_rows(task, end)), start, end


def _searched(search: Search, starts: int | None) -> Search:
    search.run(starts)
    everything = tuple(range(search.task.form.ends.numel()))
    if search.found or search.task.rows == everything:
        return search
    # The conditions dropped as dependent may only have been hard to control.
    second = Search(
        replace(search.task, rows=everything), search.start, search.end, search.intervals, search.generator
    )
    second.run(starts or _CHECKING_STARTS)
    return second if second.found else search
