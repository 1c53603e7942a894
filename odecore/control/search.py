"""Finding the basins of local minima with no guess: multistart and continuation on a coarse mesh."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from odecore.checks import Array
from odecore.control import watch
from odecore.control.extremal import Curve, Extremal, Minimum, NoConvergence, Task
from odecore.control.guesses import Guess, Guesser, waves
from odecore.control.program import blocks_of
from odecore.control.rollout import rollout
from odecore.control.transcription import Infeasible, collocate, solver_for
from odecore.control.workers import in_order
from odecore.numeric.polynomials import Piecewise

DEGREE = 3
FAR = 20
"""Minima that cost this many times more than the best are of no interest."""
_FEWEST_STARTS = 16
_USUAL_STARTS = 48
_MOST_STARTS = 80
_FEWEST_COSTLY_STARTS = 10
_BUDGET = 8e6
"""Operations in one iteration of each start, summed over the starts."""
_OPERATIONS_PER_UNKNOWN = 300
_CONFIRMED = 3
_PATIENCE = 6
_APPROACHES = 6
_SAME_PATH = 2e-2
_SAME_COST = 1e-5
_COARSE_MISS = 1e-2
_CONTINUATIONS = 4
_SMALLEST_STRIDE = 1 / 64
_SHARE_OF_TIME = 0.6

log = logging.getLogger(__name__)


@dataclass
class Search:
    """The distinct coarse minima found so far, best first, with how often each was reached."""

    task: Task
    start: Array
    guesser: Guesser
    intervals: int
    generator: np.random.Generator
    workers: int = 1
    is_cut_short: bool = False
    """Whether the time limit ended the search."""
    found: list[Extremal] = field(default_factory=list)
    hits: Counter[Extremal] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    infeasible: int = 0
    nearest: Array | None = None
    """The least misses of the end conditions, if no path came near the target."""
    off_target: list[Extremal] = field(default_factory=list)
    """Minima that miss an end condition which was dropped as dependent."""

    def run(self, starts: int | None) -> None:
        """Results are taken in the order of their starts, so the number of workers changes nothing."""
        solver_for(self.task, DEGREE, self.intervals, "search")
        guesses = [self.guesser(attempt, self.generator) for attempt in range(starts or _MOST_STARTS)]
        log.info("searching on %d intervals from up to %d starts", self.intervals, len(guesses))
        try:
            self._try_all(guesses, until_settled=starts is None)
        except watch.Expired:
            self.is_cut_short = True

    def _try_all(self, guesses: Sequence[Guess], until_settled: bool) -> None:
        with closing(in_order(self._attempt, guesses, self.workers)) as outcomes:
            for done, outcome in enumerate(outcomes, 1):
                self._record(outcome)
                found = outcome if isinstance(outcome, NoConvergence) else f"cost {outcome.cost:.8g}"
                log.info("start %d: %s", done, found)
                watch.report("search", done, self.found[0].cost if self.found else math.inf)
                if done == len(guesses) or (until_settled and self._is_settled(done)):
                    break
                if self.found and watch.remaining(_SHARE_OF_TIME) <= 0:
                    raise watch.Expired
                if done == _PATIENCE and not self.found and not self._can_approach():
                    return
        for _ in range(
            _CONTINUATIONS if self.hits.total() < 2 and until_settled and not self.off_target else 0
        ):
            self._continue_from_rollout()

    def _can_approach(self) -> bool:
        """Whether any path ends near the target, whatever its cost. Those that do serve as guesses."""
        task, mesh, rows = self.task, np.linspace(0, 1, self.intervals + 1), list(self.task.rows)
        for attempt in range(_APPROACHES):
            try:
                path = collocate(task, *self.guesser(attempt, self.generator), mesh, DEGREE, "approach")
            except NoConvergence:
                continue
            misses = task.misses(path)
            if np.abs(misses[rows]).max(initial=0.0) <= _COARSE_MISS:
                self.nearest = None
                self.follow(path.states, path.inputs)
                return True
            if self.nearest is None or np.linalg.norm(misses) < np.linalg.norm(self.nearest):
                self.nearest = misses
        return self.nearest is None

    def _is_settled(self, attempts: int) -> bool:
        """Good and Turing: the chance of a new minimum is about the share of those seen only once."""
        if self.found and attempts >= self._affordable * (1 if self._is_best_repeated else 2):
            return True
        if attempts < _FEWEST_STARTS:
            return False
        if not self.found:
            return True
        if attempts >= _USUAL_STARTS and self.hits[self.found[0]] >= _CONFIRMED:
            return True
        best = self.found[0].cost
        rivals = [path for path in self.found[1:] if path.cost - best <= FAR * abs(best)]
        singles = sum(self.hits[path] == 1 for path in (self.found[0], *rivals))
        needed = _FEWEST_STARTS + 8 * len(rivals)
        return self.hits.total() >= needed or (attempts >= 2 * _FEWEST_STARTS and singles == 0)

    @property
    def _is_best_repeated(self) -> bool:
        """A coarse mesh splits a minimum on a path constraint into several, by where its nodes touch."""
        best = self.found[0].cost
        reach = _COARSE_MISS * abs(best) if self.task.form.path.numel() else 0.0
        return sum(self.hits[path] for path in self.found if path.cost <= best + reach) > 1

    @property
    def is_costly(self) -> bool:
        return self._affordable < _FEWEST_STARTS

    @cached_property
    def _affordable(self) -> float:
        """How many starts a fixed amount of arithmetic buys. No clock enters, so that results repeat."""
        interval = blocks_of(self.task, DEGREE, False)[0]
        unknowns = interval.constraints.numel_in(0) + interval.constraints.numel_out(0)
        operations = interval.hessian.n_instructions() + _OPERATIONS_PER_UNKNOWN * unknowns
        return max(
            _FEWEST_COSTLY_STARTS, _BUDGET / (self.intervals * operations * (1 + self.task.form.constrained))
        )

    def _solve(self, states: Curve, inputs: Curve, offset: Array | float = 0.0) -> Extremal:
        mesh = np.linspace(0, 1, self.intervals + 1)
        return collocate(self.task, states, inputs, mesh, DEGREE, "search", offset)

    def _attempt(self, guess: Guess) -> Extremal | NoConvergence:
        try:
            return self._solve(*guess)
        except NoConvergence as failure:
            return failure

    def _try(self, states: Curve, inputs: Curve) -> None:
        self._record(self._attempt(Guess(states, inputs)))

    def _record(self, path: Extremal | NoConvergence) -> None:
        if isinstance(path, NoConvergence):
            self.failures[str(path)] += 1
            self.infeasible += isinstance(path, Infeasible)
            return
        if np.abs(self.task.misses(path)).max(initial=0.0) > _COARSE_MISS:
            self.off_target.append(path)
            return
        same = next((known for known in self.found if self._is_same(path, known)), None)
        # Two paths of one cost may be mirror images; a third means a continuous family, which two represent.
        ties = [known for known in self.found if abs(known.cost - path.cost) <= _SAME_COST * abs(path.cost)]
        same = same or (min(ties, key=self.hits.__getitem__) if len(ties) > 1 else None)
        self.hits[same or path] += 1
        if same is None:
            self.found = sorted([*self.found, path], key=lambda known: known.cost)

    def _is_same(self, path: Extremal, known: Extremal) -> bool:
        return Minimum(self.task, path).is_same(Minimum(self.task, known), _SAME_PATH)

    def _continue_from_rollout(self) -> None:
        """Start from where random inputs happen to lead, and move that target to the real one."""
        task, mesh = self.task, np.linspace(0, 1, 8 * self.intervals + 1)
        inputs = waves(self.generator, 0.3 * task.scales.inputs, 4)
        values = np.clip(inputs(mesh), task.form.low, task.form.high)
        nodes = np.vstack([self.start, rollout(task, self.start, mesh, values)[:, :, 0]])
        if not np.isfinite(nodes).all():
            return
        states: Curve = Piecewise(mesh, np.array([0.0, 1.0]), np.stack([nodes[:-1], nodes[1:]], axis=1))
        self._continue(states, inputs)

    def follow(self, states: Curve, inputs: Curve) -> None:
        """Solve from one guess, directly or by continuation."""
        self._try(states, inputs)
        if not self.found:
            self._continue(states, inputs)

    def _continue(self, states: Curve, inputs: Curve) -> None:
        task = self.task
        offset = (task.form.at_end(states(np.ones(1)), task.data)[1][0, :, 0] / task.scales.ends)[
            list(task.rows)
        ]
        left, stride = 1.0, 0.25
        while left > 0 and stride >= _SMALLEST_STRIDE:
            try:
                path = self._solve(states, inputs, max(left - stride, 0.0) * offset)
            except NoConvergence:
                stride /= 4
                continue
            states, inputs, left, stride = path.states, path.inputs, left - stride, 1.5 * stride
        if left <= 0:
            self._try(states, inputs)
