"""From coarse candidates to checked minima."""

import logging
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from odecore.control import watch
from odecore.control.diagnosis import conservation_error
from odecore.control.direct import Collocation, defect
from odecore.control.extremal import Extremal, Minimum, NoConvergence, Task
from odecore.control.hamiltonian import HamiltonianField
from odecore.control.indirect import Shooting, touches_limits
from odecore.control.search import DEGREE, FAR, Search
from odecore.control.transcription import collocate, recollocate
from odecore.control.variational import Variational
from odecore.control.workers import in_order
from odecore.errors import SolveError
from odecore.numeric.polynomials import subdivided

Method = Collocation | Shooting | Variational
SHOOTING, COLLOCATION = Shooting(), Collocation()
_MOST_MINIMA = 6
_MOST_CONSTRAINED_MINIMA = 3
_FEWEST_MINIMA = 2
_MOST_FAILURES = 2
_CONTENDER = 0.2
_SCREENED_CONTENDER = 2e-3
_ROUGH = 1e-4
_UNDER_RESOLVED = 0.05
_SAME_PATH = 1e-3
_SAME_SCREENED = 2e-2
_TIE = 1e-9
_ACTIVE = 1e-4
_END_ALLOWANCE = 100
_IDLE_PIN = 1e-3

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    minima: list[Minimum] = field(default_factory=list)
    resolved: bool = True
    """Whether the coarse mesh was fine enough for the leading candidates."""
    failure: SolveError | None = None
    lost_cost: float = np.inf
    """The least coarse cost of a candidate that could not be finished."""
    is_cut_short: bool = False


class _Job(NamedTuple):
    candidate: Minimum
    persist: bool
    """Whether to refine a collocation if shooting fails."""
    leads: bool


@dataclass
class Finisher:
    """Finishes every candidate that might be the best, and a few more."""

    method: Method | None
    tolerance: float
    workers: int = 1

    def __call__(self, search: Search) -> Outcome:
        outcome = Outcome()
        candidates = [Minimum(search.task.scaled_to(path), path) for path in search.found]
        try:
            reach = _CONTENDER
            if self.method is None and len(candidates) > 1 and _is_limited(candidates[0]):
                candidates, reach = self._screened(candidates), _SCREENED_CONTENDER
            if search.is_costly:
                candidates = candidates[: max(_FEWEST_MINIMA, _contenders(candidates))]
            self._finish_all(candidates, reach, outcome)
            self._perfect(outcome)
        except watch.Expired:
            outcome.is_cut_short = True
            if not outcome.minima:
                task, path = candidates[0].task, candidates[0].path
                outcome.minima = [Minimum(task, replace(path, error=defect(task, path)))]
            outcome.minima = distinct(outcome.minima)
        except SolveError as error:
            return Outcome(failure=error)
        if outcome.minima and self.method is None:
            best = outcome.minima[0]
            outcome.resolved &= (
                abs(best.path.cost - search.found[0].cost) <= _UNDER_RESOLVED * best.task.scales.cost
            )
        return outcome

    def _screened(self, candidates: list[Minimum]) -> list[Minimum]:
        """Refinement is slow, so rank the contenders on a finer mesh before it."""
        count = _contenders(candidates)

        def finer(candidate: Minimum) -> Minimum:
            try:
                task, path = candidate.task, candidate.path
                return Minimum(
                    task, recollocate(task, path, subdivided(path.mesh, 3), COLLOCATION.degree, 1e-2, _ROUGH)
                )
            except NoConvergence:
                return candidate

        kept = list(in_order(finer, candidates[:count], self.workers))
        return distinct(kept + (candidates[count:] if count < 2 * _MOST_MINIMA else []), _SAME_SCREENED)

    def _finish_all(self, candidates: list[Minimum], reach: float, outcome: Outcome) -> None:
        """Each round trusts the best cost known, and the next takes up what that proves to have left out."""
        done = failures = 0
        if (
            candidates
            and candidates[0].task.form.is_regular(candidates[0].task.problem)
            and not _is_limited(candidates[0])
        ):
            HamiltonianField(candidates[0].task)  # built once, for the workers to inherit
        while jobs := _worthwhile(candidates, done, outcome, reach, failures < _MOST_FAILURES):
            with closing(in_order(self._attempt, jobs, self.workers)) as results:
                for job, result in zip(jobs, results):
                    done += 1
                    if isinstance(result, Minimum):
                        path = result.path
                        log.info("candidate %d: cost %.12g by %s", done, path.cost, path.route)
                        outcome.minima = distinct([*outcome.minima, result])
                    else:
                        log.info("candidate %d: %s", done, result)
                        outcome.failure = outcome.failure or result
                        outcome.lost_cost = min(outcome.lost_cost, job.candidate.path.cost)
                        outcome.resolved &= not job.persist
                        failures += job.persist
                    watch.report("finishing", done, (outcome.minima or candidates)[0].path.cost)
                    if job.persist and failures == _MOST_FAILURES:
                        break

    def _perfect(self, outcome: Outcome) -> None:
        """Take the winner to the full tolerance, if it was refined only roughly."""
        while (
            self.method is None and outcome.minima and (best := outcome.minima[0]).path.error > self.tolerance
        ):
            path = COLLOCATION.finish(best.task, best.path, self.tolerance)
            outcome.minima = distinct([verified(best.task, path, self.tolerance), *outcome.minima[1:]])

    def _attempt(self, job: _Job) -> Minimum | SolveError:
        task, path = job.candidate.task, job.candidate.path
        try:
            if task.form.has_phase and (pinned := _pinned(task, path)) is not None:
                path = self._finish(pinned, path, job)
                if _pin_is_idle(pinned, path):
                    return verified(pinned, path, self.tolerance)
            return verified(task, self._finish(task, path, job), self.tolerance)
        except SolveError as error:
            return error

    def _finish(self, task: Task, path: Extremal, job: _Job) -> Extremal:
        method, tolerance = self.method, self.tolerance
        if isinstance(method, Collocation):
            return method.finish(task, path, tolerance)
        if task.form.is_regular(task.problem) and (method is not None or not _is_limited(job.candidate)):
            for attempt in range(2):
                if attempt:
                    path = _on_finer_mesh(task, path)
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
        if not job.persist:
            raise NoConvergence("multiple shooting did not converge")
        return COLLOCATION.finish(task, path, tolerance if job.leads else max(tolerance, _ROUGH))


def _worthwhile(
    candidates: list[Minimum], done: int, outcome: Outcome, reach: float, patient: bool
) -> list[_Job]:
    jobs: list[_Job] = []
    for rank, candidate in enumerate(candidates[done:], done):
        lead = (outcome.minima[0] if outcome.minima else candidates[done]).path.cost
        excess, form = (candidate.path.cost - lead) / candidate.task.scales.cost, candidate.task.form
        constrained = form.constrained or _is_limited(candidate)
        most = (
            2 * _MOST_MINIMA if excess < reach else _MOST_CONSTRAINED_MINIMA if constrained else _MOST_MINIMA
        )
        if rank >= most or candidate.path.cost - lead > FAR * abs(lead):
            break
        jobs.append(
            _Job(
                candidate, patient and (constrained or excess < _UNDER_RESOLVED), not (jobs or outcome.minima)
            )
        )
    return jobs


def _contenders(candidates: list[Minimum]) -> int:
    """How many of the first candidates might prove the best."""
    leading = candidates[: 2 * _MOST_MINIMA]
    return sum(c.path.cost < leading[0].path.cost + _CONTENDER * c.task.scales.cost for c in leading)


def _is_limited(candidate: Minimum) -> bool:
    return touches_limits(candidate.task, candidate.path, _ACTIVE)


def _on_finer_mesh(task: Task, path: Extremal) -> Extremal:
    return collocate(task, path.states, path.inputs, subdivided(path.mesh, 3), DEGREE, "search")


def _pinned(task: Task, path: Extremal) -> Task | None:
    """Hold the periodic component that moves fastest at the start, so that the minimum is isolated."""
    form, first = task.form, path.states(np.zeros(1))
    speeds = (
        np.abs(form.at_points([0.0], first, path.inputs(np.zeros(1)), task.data)[0][0, :, 0])
        / task.scales.states
    )
    index = max((i for i in form.copies if i in form.loose), key=lambda i: speeds[i])
    return replace(task, pin=(index, float(first[0, index]))) if speeds[index] > _IDLE_PIN else None


def _pin_is_idle(task: Task, path: Extremal) -> bool:
    """If the start may indeed slide along the path, holding it costs nothing."""
    assert task.pin is not None
    index, costates = task.pin[0], path.costates(np.zeros(1))[0] / task.scales.costates
    return bool(
        abs(costates[index] + costates[task.form.copies[index]]) <= max(_IDLE_PIN**2, np.sqrt(path.error))
    )


def verified(task: Task, path: Extremal, tolerance: float) -> Minimum:
    """The minimum, once the end conditions that were dropped as dependent are seen to hold."""
    dropped = len(task.rows) < task.form.ends.numel()
    if dropped and np.abs(task.misses(path)).max() > _END_ALLOWANCE * max(tolerance, path.error):
        raise conservation_error(task, path)
    return Minimum(task, path)


def distinct(minima: list[Minimum], distance: float = _SAME_PATH) -> list[Minimum]:
    """By rising cost. A cost counts with its error, so that of two alike the more accurate leads."""
    kept: list[Minimum] = []
    for minimum in sorted(
        minima, key=lambda m: m.path.cost + np.nan_to_num(m.path.error) * m.task.scales.cost
    ):
        if not any(minimum.is_same(other, distance) for other in kept):
            kept.append(minimum)
    if kept and kept[0].task.form.curved:
        # Angles as inputs give mirror images of one cost, of which that nearest to zero is the expected one.
        best, alike = kept[0], _TIE * kept[0].task.scales.cost
        count = sum(abs(m.path.cost - best.path.cost) <= alike and m.path.error <= _TIE for m in kept)
        kept[:count] = sorted(kept[:count], key=lambda m: float(np.abs(m.path.inputs.values).mean()))
    return kept
