"""Newton's method on the Lie group, with the matrix reused while that pays."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from rodfem.parallel import largest, raise_together
from rodfem.solvers.iteration import Iteration
from rodfem.solvers.magnitudes import Magnitudes
from rodfem.solvers.system import System

_LONGEST_TURN = 0.7  # radians in one iteration; the linearisation means nothing beyond
_LONGEST_SHIFT = 0.5  # rod lengths
_NOISE = 1e-8  # steps that stop shrinking below this are rounding errors
_SETTLED = 0.02  # change of a friction direction or a relative normal load
_log = logging.getLogger(__name__)


@dataclass
class Effort:
    """What a run has cost."""

    steps: int = 0
    rejected: int = 0
    iterations: int = 0
    jacobians: int = 0

    def __str__(self) -> str:
        return "so far " + ", ".join(f"{number} {name}" for name, number in vars(self).items())


def _judged(turn: float, shift: float) -> tuple[float, float]:
    size = turn if turn > shift else shift
    return size, 1.0 if size < _LONGEST_SHIFT else 1 / max(1.0, turn / _LONGEST_TURN, shift / _LONGEST_SHIFT)


class Newton:
    """Collective. Increments are measured in radians and rod lengths, so no unit enters the test."""

    def __init__(self, system: System) -> None:
        self.system, self.effort, self.magnitudes = system, Effort(), Magnitudes(system)
        #: How much the last iteration changed the fields and internal states, beside their own sizes.
        self.drift = 0.0
        #: The size of the last solve's first increment.
        self.correction = math.inf
        #: The iterations so far in which a contact opened, closed, stuck or slipped.
        self.switches = 0
        #: Whether forces may be left unsettled once they no longer move anything, as redundant contacts' are.
        self.lenient = False
        #: The change of a friction direction or a relative normal load at which a contact has settled.
        self.settled = _SETTLED
        #: The iterations with an old matrix that it would rather take than make a new one.
        self.patience = 4
        # Fields and states are measured between the halves of an iteration, and so is an extra node's sign.
        self._watchful = self.magnitudes.any or system.grid.node_count > system.grid.first_extra
        self._iteration: Iteration | None = None
        self.slender = any(map(system.model.is_slender, set(system.model.typical.values())))

    @property
    def unsettled(self) -> str:
        """Words for an error, if a field or a state was still changing in the last iteration."""
        return f" ({self.magnitudes.most_changed()} does not settle)" if self.drift > _NOISE else ""

    def direction(self, fresh: bool) -> None:
        """Put Newton's increment in the solver's vector."""
        system = self.system
        system.assemble(fresh)
        if fresh:
            system.solver.factor()
            self.effort.jacobians += 1
        system.solve()
        self.effort.iterations += 1

    def measure(self) -> tuple[float, float]:
        """The size of the increment, and the share of it that is safe to take."""
        system, assembler = self.system, self.system.assembler
        turn, shift, failed = *system.state.measure(assembler.step.increment), assembler.failure is not None
        if system.parallel:
            turn, shift, failed = largest(system.comm, np.array([turn, shift, failed])).tolist()
        if failed:
            error, assembler.failure = assembler.failure, None
            raise_together(system.comm, error)
        return _judged(turn, shift)

    def _compiled(self) -> Iteration | None:
        system, known = self.system, self._iteration
        if self._watchful or system.assembler.failure or not Iteration.suits(system):
            return None
        if known is None or known.state is not system.state:
            known = self._iteration = Iteration(system)
        elif known.groups is not system.assembler.groups:
            known.take_groups(system.assembler.groups)
        return known

    def take(self, share: float) -> float:
        """Move by a share of the increment. Returns how much the points' unknowns changed."""
        system, before = self.system, self.magnitudes.any and self.magnitudes.iterate()
        change = system.update(share)
        if system.state.retract(system.assembler.step.increment, share):
            change = max(change, 1.0)
        if self.magnitudes.any:
            self.drift = self.magnitudes.drift(before or []) / share
        if system.parallel:
            change = float(largest(system.comm, np.array([change]))[0])
        return change

    def solve(self, tolerance: float, most: int = 25) -> bool:
        """Iterate until the error that remains is under the tolerance. False if it never is."""
        try:
            return self._iterate(tolerance, most)
        finally:
            if self.slender:
                self.system.assembler.clock["tautness"][:] = 1.0

    def _iterate(self, tolerance: float, most: int) -> bool:
        fresh, previous, smooth = True, math.inf, True
        sizes: list[float] = []
        logged, compiled, effort = _log.isEnabledFor(logging.DEBUG), self._compiled(), self.effort
        for _ in range(most):
            if compiled:
                compiled.direction(fresh)
                size, share = _judged(*compiled.sizes)
                effort.iterations, effort.jacobians = effort.iterations + 1, effort.jacobians + fresh
            else:
                self.direction(fresh)
                size, share = self.measure()
            if logged:
                _log.debug(
                    "Newton: an increment of %.3g, with %s matrix", size, "a new" if fresh else "the old"
                )
            ratio = size / previous
            if not fresh and not (ratio < 0.7 or size < 1e-3 * _NOISE):
                fresh = True
                continue
            if not math.isfinite(size) or (len(sizes) > 5 and smooth and size > 2 * max(sizes[:2])):
                return False
            # Between the branches of a law with a kink, whole steps can go to and fro for ever.
            if smooth and len(sizes) > 4 and abs(sizes[-1] / max(sizes[-3], 1e-300) - 1) < 1e-3:
                share *= 0.5
            change = compiled.take(share) if compiled else self.take(share)
            if self.drift and self.drift > max(size, 0.5 * previous, _NOISE):
                self.drift = self.magnitudes.drift_above_rounding()
            size = max(size, self.drift)
            ratio = size / previous
            sizes.append(size)
            self.correction = sizes[0]
            smooth &= change <= _SETTLED
            self.switches += change > 10 * _SETTLED
            if self.lenient and max(size, previous) <= max(tolerance, 1e-5 * _NOISE):
                return True
            if change <= self.settled:
                # The error that is left, if the increments go on shrinking as they did.
                left = size * (min(1.0, max(2 * ratio, 0.0 if smooth else 0.3)) if len(sizes) > 1 else 1.0)
                if left <= tolerance or (ratio > 0.5 and size < (_NOISE if fresh else 1e-3 * _NOISE)):
                    return True
            slow = len(sizes) > 1 and not fresh and size * ratio**self.patience > tolerance and ratio > 0.03
            slow = slow or (not fresh and change > _SETTLED and size < 1e-3 * _NOISE)
            fresh, previous = slow or size > 0.1 or change > 10 * _SETTLED, max(size, 1e-300)
            if self.slender and len(sizes) in (8, 13) and change > _SETTLED and size < 1e-4:
                # The shape has settled and the forces have not: something is stiffer than their penalty.
                self.system.assembler.clock["tautness"] *= 100
                fresh = True
        return False
