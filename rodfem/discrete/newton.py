"""Newton's method on the Lie group, with the matrix reused while that pays."""

import math
from dataclasses import dataclass

import numpy as np

from rodfem.discrete.group import declared
from rodfem.discrete.system import System
from rodfem.parallel import largest, raise_together

_LONGEST_TURN = 0.7  # radians in one iteration; the linearisation means nothing beyond
_LONGEST_SHIFT = 0.5  # rod lengths
_NOISE = 1e-8  # steps that stop shrinking below this are rounding errors
_SETTLED = 0.02  # change of a friction direction or a relative normal load


@dataclass
class Effort:
    """What a run has cost."""

    steps: int = 0
    rejected: int = 0
    iterations: int = 0
    jacobians: int = 0


class Newton:
    """Collective. Increments are measured in radians and rod lengths, so no unit enters the test."""

    def __init__(self, system: System) -> None:
        self.system, self.effort = system, Effort()
        self._sizes = declared(system.node_code, "sizes", "lppp")
        self._retract = declared(system.node_code, "retract", "lpdp")
        self._measured = np.zeros(3)
        self._measured_address = self._measured.ctypes.data

    def direction(self, fresh: bool) -> None:
        """Put Newton's increment in the solver's vector."""
        system = self.system
        system.assemble(fresh)
        if fresh:
            system.solver.factor()
            self.effort.jacobians += 1
        system.solver.solve()
        self.effort.iterations += 1

    def measure(self) -> tuple[float, float]:
        """The size of the increment, and the share of it that is safe to take."""
        system, measured = self.system, self._measured
        self._sizes(
            system.step.nodes, system.step.increment, system.length.ctypes.data, self._measured_address
        )
        measured[2] = system.failure is not None
        turn, shift, failed = largest(system.comm, measured).tolist()
        if failed:
            error, system.failure = system.failure, None
            raise_together(system.comm, error)
        return max(turn, shift), 1 / max(1.0, turn / _LONGEST_TURN, shift / _LONGEST_SHIFT)

    def take(self, share: float) -> float:
        """Move by a share of the increment. Returns how much the points' unknowns changed."""
        system, change = self.system, 0.0
        for group in system.groups:
            change = max(change, group.update(system.address, group.address, share))
        self._retract(system.step.nodes, system.step.increment, share, system.step.state)
        if system.comm.size > 1:
            change = float(largest(system.comm, np.array([change]))[0])
        return change

    def solve(self, tolerance: float, most: int = 25) -> bool:
        """Iterate until the error that remains is under the tolerance. False if it never is."""
        fresh, previous, smooth = True, math.inf, True
        sizes: list[float] = []
        for _ in range(most):
            self.direction(fresh)
            size, share = self.measure()
            ratio = size / previous
            if not fresh and not (ratio < 0.7 or size < 1e-3 * _NOISE):
                fresh = True
                continue
            if not math.isfinite(size) or (len(sizes) > 5 and smooth and size > 2 * max(sizes[:2])):
                return False
            sizes.append(size)
            change = self.take(share)
            smooth &= change <= _SETTLED
            if change <= _SETTLED:
                # The error that is left, if the increments go on shrinking as they did.
                left = size * (min(1.0, max(2 * ratio, 0.0 if smooth else 0.3)) if len(sizes) > 1 else 1.0)
                if left <= tolerance or (ratio > 0.5 and size < (_NOISE if fresh else 1e-3 * _NOISE)):
                    return True
            slow = len(sizes) > 1 and not fresh and size * ratio**4 > tolerance and ratio > 0.03
            fresh, previous = slow or size > 0.1 or change > 10 * _SETTLED, size
        return False
