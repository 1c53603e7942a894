"""The length of the next step, from an estimate of the last one's error."""

import math
from dataclasses import dataclass

from rodfem.analyses.schemes import BDF2, Scheme

#: The shortest step, over the horizon.
SHORTEST = 1e-13
_MEMORY = 0.8  # of the last step's error; an oscillating estimate passes through zero
#: Iterations in which contacts change, in a step, on average over the last twenty or so.
_RESTLESS, _CALM = 1.5, 0.1


@dataclass
class StepControl:
    """`horizon` is the length of run over which the position error is to stay under `tolerance`."""

    scheme: Scheme
    tolerance: float
    horizon: float
    proposed: float
    #: The longest step that recent errors would have allowed.
    trusted: float = math.inf
    steps: float = 0.0
    stored: float = 0.0
    lost: float = 0.0
    #: The steps in a row that were too short to refine, and still too inaccurate.
    jumps: int = 0
    restless: float = 0.0

    def wanted(self, calm: Scheme) -> Scheme:
        """The scheme for the next step."""
        return BDF2 if self.restless > (_CALM if self.scheme is BDF2 else _RESTLESS) else calm

    def note(self, kinetic: float, loss: float, switches: int) -> None:
        """Take a step's time integral of kinetic energy, its loss to drag and friction, and its contacts'
        changes.
        """
        self.restless += 0.05 * (min(switches, 6) - self.restless)
        self.steps += 1
        self.stored, self.lost = 0.95 * self.stored + kinetic, 0.95 * self.lost + loss

    def allowed(self, step: float) -> float:
        """The largest estimate that a step may have."""
        if self.scheme is BDF2:
            return 0.1 * self.tolerance
        # Errors in velocity add up only until drag and friction have erased them.
        memory = 10 * self.stored / self.lost if self.lost > 0 else math.inf
        # A brief event, such as an impact, takes short steps but not many of them.
        share = max(step / max(step, min(self.horizon, memory)), 1 / (300 + 4 * self.steps))
        if self.scheme.conserving:
            return max(self.tolerance * max(step / self.horizon, 0.01 / (300 + 4 * self.steps)), 1e-14)
        # The estimate is of lower order than the error. In the worst case, a free vibration as large
        # as the rod that lasts the whole run, the global error is then near the tolerance.
        factor = min(1.0, 8 * share ** (2 / 3)) if self.scheme.order == 5 else min(0.5, 2 * share ** (2 / 3))
        return max(self.tolerance * factor, 1e-14)

    def spin_estimate(self, step: float, turn: float) -> float:
        """A floor on the estimate: steps damp a steady spin, and a rolling rod then lags for good."""
        return self.allowed(step) * (turn / (5 * self.tolerance**0.2)) ** 3.5

    def newton_tolerance(self, step: float) -> float:
        """An error in position is one in velocity, and acts for the rest of the run."""
        if self.scheme is BDF2:
            return 0.2 * self.allowed(step)
        return max(0.1 * self.tolerance * min(1.0, step / self.horizon), 1e-14)

    def judge(self, step: float, estimate: float) -> bool:
        """Whether a step is accurate enough. Proposes the next."""
        error = max(estimate / self.allowed(step), 1e-12)
        fitting = step * error ** (-1 / (2.0 if self.scheme.conserving else max(2, self.scheme.stages) + 0.5))
        # A step that was cut short to land somewhere says nothing against the longer one.
        longest = max((2 if self.scheme is BDF2 else 4) * step, self.proposed)
        if error <= 1:
            self.trusted = min(
                fitting, self.trusted / _MEMORY ** (0.3 if fitting < 3 * step else 3.0), 2 * longest
            )
            fitting = max(self.trusted, step)
        else:
            # Ringing that a step does not resolve makes the estimate fall only in proportion to it.
            fitting = self.trusted = step * error**-0.5
        self.proposed = min(longest, max(0.1 * step, 0.88 * fitting))
        return error <= 1

    def toward(self, left: float, longest: float, on_rungs: bool) -> float:
        """The next step, evened out so that a few land on the end of the time that is left.

        Contacts amplify rounding. With steps `on_rungs` of a ladder, it seldom changes which are taken.
        """
        rung = self.horizon * 2 ** (round(6 * math.log2(self.proposed / self.horizon)) / 6)
        step = min(rung if on_rungs else self.proposed, longest / 1.05)
        return left / math.ceil(left / (1.05 * step)) if left < 5 * step else step
