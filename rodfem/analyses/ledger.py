"""The energy ledger of a run."""

from dataclasses import dataclass, field

import numpy as np

from rodfem.analyses.schemes import Scheme
from rodfem.forms.accounts import ACCOUNTS, LOSSES, TOTAL_PLACES, TOTALS
from rodfem.lie import Array
from rodfem.results.result import Frame

_WORK = slice(0, len(ACCOUNTS))
_DECAY = [TOTAL_PLACES[name] for name in ("kinetic", "drag", "friction")]
_SUPPLIED = [TOTAL_PLACES[name] for name in ("actuation", "external", "gravity")]
_STORED = [TOTAL_PLACES[name] for name in ("kinetic", "elastic")]


def named_totals(totals: Array, work: Array, first: Array) -> Frame:
    """The ledger, given the totals now and at the start, and the work done on each account since."""
    now, done = totals.tolist(), dict(zip(ACCOUNTS, work.tolist()))
    named: Frame = {
        name: now[at] if TOTALS[name] == 1 else totals[at : at + 3] for name, at in TOTAL_PLACES.items()
    }
    # From its work, so that it stays right when gravity changes in time.
    named["potential"] = first[TOTAL_PLACES["potential"]] - done["gravity"]
    stored = sum(named[name] - first[TOTAL_PLACES[name]] for name in ("kinetic", "elastic"))
    named["remainder"] = stored - sum(done.values())
    del named["gravity"], done["gravity"]
    return named | {name: -value if name in LOSSES else value for name, value in done.items()}


@dataclass
class Books:
    """Totals at the start of the run, and at the start and stages of the last step; and work so far."""

    first: Array
    last: Array
    work: Array
    #: The most kinetic energy, and the most energy in play, so far.
    peaks: Array = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def opened(cls, totals: Array, stages: int) -> "Books":
        return cls(totals, np.tile(totals, (stages + 1, 1)), np.zeros(len(ACCOUNTS)))

    def _through(self, totals: Array) -> Array:
        return np.concatenate([self.last[-1:], totals])

    def enter(self, totals: Array, weights: Array) -> tuple[float, float]:
        """Take a step's totals by stage. Returns its integral of kinetic energy, and its loss to the
        outside.
        """
        self.last = self._through(totals)
        integrals = weights @ self.last[-len(weights) :]
        self.work += integrals[_WORK]
        kinetic, drag, friction = integrals[_DECAY].tolist()
        now, elastic = totals[-1, _STORED].tolist()
        self.peaks[:] = max(self.peaks[0], now), max(self.peaks[1], now + elastic)
        return kinetic, -drag - friction

    def share_removed(self) -> float:
        """What the stepping has removed, over the energy in play; zero if hardly any of that was ever
        kinetic.
        """
        first, last = (totals[_STORED].sum() for totals in (self.first, self.last[-1]))
        in_play = max(first, self.peaks[1], first + self.work[_SUPPLIED].sum())
        return float((first + self.work.sum() - last) / in_play) if self.peaks[0] > 0.02 * in_play else 0.0

    def would_gain(self, totals: Array, weights: Array, allowed: float, strictly: bool) -> bool:
        """Whether a step would end with clearly more energy than was there and was put in."""
        integrals = weights @ self._through(totals)[-len(weights) :]
        supplied = integrals[_SUPPLIED]
        gain = (totals[-1] - self.last[-1])[_STORED].sum() - supplied.sum()
        in_play, work = abs(supplied).sum() + totals[-1, _STORED].sum(), integrals[_WORK]
        if strictly and (made := work[TOTAL_PLACES["contact"]]):
            # What a moving obstacle supplies could hide what its contact makes, or what the step misses.
            gain = max(gain, made, abs(gain + supplied.sum() - work.sum()) - 0.05 * in_play)
        return bool(gain > allowed + 1e-3 * in_play)

    def at(self, totals: Array, scheme: Scheme, step: float, back: float) -> Frame:
        """The ledger `back` steps after the last one ended, with these totals."""
        work = self.work
        if back:
            totals = totals + scheme.past(back) @ (self.last[:-1] - self.last[-1])
            work = work + step * (scheme.integral(1 + back) - scheme.weights) @ self.last[1:, _WORK]
        return named_totals(totals, work, self.first)
