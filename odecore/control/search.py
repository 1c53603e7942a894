"""Finding the basins of local minima with no guess: multistart and continuation on a coarse mesh."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from odecore.checks import Array
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.formulation import duration_limits
from odecore.control.rollout import rollout
from odecore.control.transcription import Curve, Infeasible, collocate
from odecore.numeric.polynomials import Piecewise

DEGREE = 3
FAR = 20
"""Minima that cost this many times more than the best are of no interest."""
_FEWEST_STARTS = 16
_USUAL_STARTS = 48
_MOST_STARTS = 80
_CONFIRMED = 3
_PATIENCE = 6
_APPROACHES = 6
_SAME_PATH = 2e-2
_SAME_COST = 1e-5
_COARSE_MISS = 1e-2
_CONTINUATIONS = 4
_SMALLEST_STRIDE = 1 / 64


@dataclass
class Search:
    """The distinct coarse minima found so far, best first, with how often each was reached."""

    task: Task
    start: Array
    end: Array
    intervals: int
    generator: np.random.Generator
    found: list[Extremal] = field(default_factory=list)
    hits: Counter[Extremal] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    infeasible: int = 0
    nearest: Array | None = None
    """The least misses of the end conditions, if no path came near the target."""
    off_target: list[Extremal] = field(default_factory=list)
    """Minima that miss an end condition which was dropped as dependent."""

    def run(self, starts: int | None) -> None:
        for attempt in range(starts or _MOST_STARTS):
            if starts is None and attempt >= _FEWEST_STARTS and self._is_settled(attempt):
                break
            if attempt == _PATIENCE and not self.found and not self._can_approach():
                return
            self._try(*self._guess(attempt))
        for _ in range(
            _CONTINUATIONS if self.hits.total() < 2 and starts is None and not self.off_target else 0
        ):
            self._continue_from_rollout()

    def _can_approach(self) -> bool:
        """Whether any path ends near the target, whatever its cost. Those that do serve as guesses."""
        task, mesh, rows = self.task, np.linspace(0, 1, self.intervals + 1), list(self.task.rows)
        for attempt in range(_APPROACHES):
            try:
                path = collocate(task, *self._guess(attempt), mesh, DEGREE, "approach")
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
        if not self.found:
            return True
        if attempts >= _USUAL_STARTS and self.hits[self.found[0]] >= _CONFIRMED:
            return True
        best = self.found[0].cost
        rivals = [path for path in self.found[1:] if path.cost - best <= FAR * abs(best)]
        singles = sum(self.hits[path] == 1 for path in (self.found[0], *rivals))
        needed = _FEWEST_STARTS + 8 * len(rivals)
        return self.hits.total() >= needed or (attempts >= 2 * _FEWEST_STARTS and singles == 0)

    def _solve(self, states: Curve, inputs: Curve, offset: Array | float = 0.0) -> Extremal:
        mesh = np.linspace(0, 1, self.intervals + 1)
        return collocate(self.task, states, inputs, mesh, DEGREE, "search", offset)

    def _try(self, states: Curve, inputs: Curve) -> None:
        try:
            path = self._solve(states, inputs)
        except NoConvergence as failure:
            self.failures[str(failure)] += 1
            self.infeasible += isinstance(failure, Infeasible)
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
        return path.distance(known, self.task.scales) < _SAME_PATH

    def _waves(self, size: Array, modes: int) -> Curve:
        """A random smooth curve that vanishes at both ends."""
        amplitudes = (
            self.generator.normal(size=(modes, len(size))) * size / np.sqrt(np.arange(1, modes + 1))[:, None]
        )
        return lambda s: np.sin(np.pi * s[..., None] * np.arange(1, modes + 1)) @ amplitudes

    def _guess(self, attempt: int) -> tuple[Curve, Curve]:
        """First the straight line, then ever wider departures from it."""
        task, form, quaternion = self.task, self.task.form, self.task.problem.system.model.quaternion
        spread = (0.25, 0.5, 1.0)[(attempt - 1) % 3] if attempt else 1e-2
        start, end, sizes = self.start.copy(), self.end.copy(), task.scales.states.copy()
        if form.free_time:
            duration = start[-1] * np.exp(spread * self.generator.normal())
            start[-1] = end[-1] = np.clip(duration, *duration_limits(task.problem))
            sizes[-1] = 0
        loose = [index for index, value in enumerate(task.problem.end) if value is None]
        if (pose := task.problem.end_pose) is not None:
            loose = [index for index in loose if index >= len(pose)]
            if attempt % 4 == 3 and quaternion is not None:
                end[quaternion] *= -1
            elif attempt % 4 == 3:
                end[2] -= np.copysign(2 * np.pi, end[2] - start[2])
        end[loose] += spread * sizes[loose] * self.generator.normal(size=len(loose))
        waves = self._waves(spread * sizes, 3)

        def states(s: Array) -> Array:
            y = start + s[..., None] * (end - start) + waves(s)
            if quaternion is not None:
                y[..., quaternion] /= np.linalg.norm(y[..., quaternion], axis=-1, keepdims=True)
            return y

        return states, self._waves(spread * task.scales.inputs, 3)

    def _continue_from_rollout(self) -> None:
        """Start from where random inputs happen to lead, and move that target to the real one."""
        task, mesh = self.task, np.linspace(0, 1, 8 * self.intervals + 1)
        inputs = self._waves(0.3 * task.scales.inputs, 4)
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
