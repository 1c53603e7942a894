"""A result at even moments, between its stored frames."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.parallel import Comm
from rodfem.pictures.style import Style
from rodfem.pictures.unsolved import unsolved
from rodfem.results.result import Result, frames_of
from rodfem.storage.outcomes import Modes, SavedModes


def _is_model(outcome: object) -> bool:
    """Importing the class would load UFL, which the pictures of a stored result do without."""
    return isinstance(outcome, getattr(sys.modules.get("rodfem.model.model"), "Model", ()))


def comm_of(outcome: object) -> Comm | None:
    return None if _is_model(outcome) else frames_of(outcome).comm


def is_timed(result: Result) -> bool:
    """Whether frames differ in time, and not only in load."""
    return len(result) > 1 and bool((np.diff(result.times) > 0).all())


class Timeline:
    """`result` keeps only the frames that are needed; `resampled` takes its arrays to the moments.

    One that plays `beside` another has as many moments, and the same times if both run in time.
    """

    def __init__(self, outcome: Any, style: Style, most: int, beside: "Timeline | None" = None) -> None:
        if _is_model(outcome):
            outcome, style = unsolved(outcome, style.time or 0.0), replace(style, time=None)
        self.whole, caption = frames_of(outcome), ""
        self.rest: Result | None = None
        if isinstance(outcome, Modes | SavedModes):
            frequencies = outcome.angular_frequencies
            mode = int(np.argmax(frequencies > 0)) if style.mode is None else style.mode
            self.rest, self.whole = self.whole, outcome.animation(mode, frames=48)
            caption = f"mode {int(mode)}, angular frequency {frequencies[int(mode)]:.5g}"
        elif style.mode is not None:
            raise InputError("mode needs the outcome of a modes analysis; leave it out")
        timed = is_timed(self.whole)
        clock = self.whole.times if timed else np.arange(len(self.whole), dtype=float)
        self.seconds = 0.0
        if beside is not None:
            even = np.linspace(clock[0], clock[-1], len(beside))
            moments = beside.times if timed and not caption and is_timed(beside.whole) else even
        elif most > 1:
            usual = 2.0 if caption else float(np.clip(np.ptp(clock), 4, 12)) if timed else 4.0
            self.seconds = style.seconds or usual
            moments = np.linspace(clock[0], clock[-1], np.clip(round(self.seconds * style.fps), 2, most))
        elif style.time is None:
            moments = clock[[0 if caption else -1]]
        elif timed and abs((style.time - clock[0]) / np.ptp(clock) - 0.5) <= 0.5 + 1e-9:
            moments = np.array([style.time])
        else:
            span = f"use {clock[0]:g} to {clock[-1]:g}" if timed else "it has no times, so pass result[i]"
            raise InputError(f"time = {style.time:g} is outside the result; {span}")
        #: Where each moment falls among the frames of `whole`.
        self.places = np.interp(moments, clock, np.arange(len(clock)))
        pairs = np.array([np.floor(self.places), np.ceil(self.places)], dtype=int)
        needed = np.unique(pairs)
        self.result, self._pairs = self.whole[needed], np.searchsorted(needed, pairs)
        self.times: Array = self.resampled(self.result.times)
        if caption or len(self.whole) == 1 and not self.times[0]:
            self.captions = [caption] * len(moments)
        elif timed or len(self.whole) == 1 or "load_factor" not in self.result.data:
            digits = max(0, 3 - int(np.floor(np.log10(abs(self.whole.times).max() or 1.0)))) - 1
            self.captions = [f"t = {time:.{max(digits, 0)}f}" for time in self.times]
        else:
            self.captions = [f"load factor {x:.4g}" for x in self.resampled(self.result.load_factors)]

    def __len__(self) -> int:
        return len(self.places)

    def resampled(self, values: Array) -> Array:
        share = (self.places % 1).reshape(-1, *[1] * (values.ndim - 1))
        return (1 - share) * values[self._pairs[0]] + share * values[self._pairs[1]]

    def poses(self, rod: str, s: Array) -> tuple[Array, Array]:
        """Positions and section axes."""
        fields = self.result.rod(rod)
        frames = self.resampled(fields.frame(s))
        frames /= np.maximum(np.linalg.norm(frames, axis=-1, keepdims=True), 1e-12)
        return self.resampled(fields.position(s)), frames
