"""The energy ledger of a run."""

from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from rodfem.analyses.schemes import Scheme
from rodfem.forms.accounts import ACCOUNTS, LOSSES, TOTAL_PLACES, TOTALS
from rodfem.lie import Array
from rodfem.results.result import Frame

_WORK = slice(0, len(ACCOUNTS))
_DECAY = itemgetter(*(TOTAL_PLACES[name] for name in ("kinetic", "drag", "friction")))
_SUPPLIED = [TOTAL_PLACES[name] for name in ("actuation", "external", "gravity")]
_STORED = [TOTAL_PLACES[name] for name in ("kinetic", "elastic")]
_ENERGIES = itemgetter(*_STORED)
_NAMED = [(name, at, TOTALS[name]) for name, at in TOTAL_PLACES.items() if name not in ACCOUNTS]
_SIGNED = [(name, at, -1 if name in LOSSES else 1) for at, name in enumerate(ACCOUNTS) if name != "gravity"]


def named_totals(totals: Array, work: Array, first: Array) -> Frame:
    """The ledger, given the totals now and at the start, and the work done on each account since."""
    now, before, done = totals.tolist(), first.tolist(), work.tolist()
    named: Frame = {name: now[at] if size == 1 else totals[at : at + 3] for name, at, size in _NAMED}
    named |= {name: sign * done[at] for name, at, sign in _SIGNED}
    # From its work, so that it stays right when gravity changes in time.
    named["potential"] = before[TOTAL_PLACES["potential"]] - done[TOTAL_PLACES["gravity"]]
    (kinetic, elastic), (kinetic_before, elastic_before) = _ENERGIES(now), _ENERGIES(before)
    named["remainder"] = (kinetic - kinetic_before) + (elastic - elastic_before) - sum(done)
    return named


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
        self.last = last = self._through(totals)
        integrals = weights.dot(last[-len(weights) :])
        self.work += integrals[_WORK]
        (kinetic, drag, friction), (now, elastic) = _DECAY(integrals.tolist()), _ENERGIES(last[-1].tolist())
        if now > self.peaks[0]:
            self.peaks[0] = now
        if now + elastic > self.peaks[1]:
            self.peaks[1] = now + elastic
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

    def would_kick(self, totals: Array) -> bool:
        """Whether a step would end with more kinetic energy than has ever been in play."""
        kinetic, elastic = _ENERGIES(totals[-1])
        return bool(kinetic > 2 * (self.peaks[1] + self.first[_STORED].sum() + elastic))

    def at(self, totals: Array, scheme: Scheme, step: float, back: float) -> Frame:
        """The ledger `back` steps after the last one ended, with these totals."""
        work = self.work
        if back:
            totals = totals + scheme.past(back) @ (self.last[:-1] - self.last[-1])
            work = work + step * (scheme.integral(1 + back) - scheme.weights) @ self.last[1:, _WORK]
        return named_totals(totals, work, self.first)
