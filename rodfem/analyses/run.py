"""A dynamic run from start to finish, with frames taken on the way."""

import math
import time as clock
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rodfem.analyses.stepping import Stepper
from rodfem.errors import InputError
from rodfem.model.model import Model
from rodfem.model.values import items, non_negative, positive
from rodfem.results.result import Frame

MAX_STEPS = 1e9
MAX_FRAMES = 10_000_000
_TIMING = ("setup_seconds", "solve_seconds", "cpu_seconds")
_FEWEST_FRAMES, _USUAL_FRAMES, _USUAL_BYTES = 2, 400, 1e8


class Run:
    """Collective. Steps land on `times`; frames at `frame_rate` are interpolated within steps.

    With neither, frames are taken at the ends of steps, a few hundred at most. With no `frame_rate`, there
    may be `frames` at even intervals. A large model has fewer of either.
    """

    def __init__(
        self,
        model: Model,
        duration: float,
        *,
        times: Sequence[float] | None = None,
        frame_rate: float | None = None,
        frames: int | None = None,
        **settings: Any,
    ) -> None:
        launched = clock.perf_counter()
        self.duration = positive(duration, "duration")
        self.times = (
            None if times is None else sorted({non_negative(t, "times") for t in items(times, "times")})
        )
        if self.times is not None and (not self.times or self.times[-1] > self.duration * (1 + 1e-12)):
            raise InputError(
                f"times must be one or more, from 0 to the duration {self.duration:g}, not {times!r}"
            )
        self.frame_rate = None if frame_rate is None else positive(frame_rate, "frame_rate")
        self.frame_count = len(self.times or ()) + self.duration * (self.frame_rate or 0)
        if self.frame_count > MAX_FRAMES:
            raise InputError(
                f"that is {self.frame_count:.3g} frames; the limit is {MAX_FRAMES:,}, so lower frame_rate"
            )
        if (
            settings.get("step") is not None
            and self.duration / positive(settings["step"], "step") > MAX_STEPS
        ):
            raise InputError(
                f"step = {settings['step']:g} needs over {MAX_STEPS:.0e} steps; raise it, or leave it out"
            )
        self.stepper = Stepper(model, self.duration, **settings)
        self.layout, self.frame_bytes = self.stepper.system.grid.layout, self.stepper.frames.bytes
        self._usual = int(min(_USUAL_FRAMES, max(_FEWEST_FRAMES, _USUAL_BYTES // self.frame_bytes)))
        if frames and frame_rate is None:
            self.frame_rate = min(frames, self._usual) / self.duration
        #: Whether every rank gets all of each frame.
        self.whole = True
        #: The arguments, but for the model and its start, that build the same run again.
        self.settings = {name: value for name, value in settings.items() if name not in ("start", "comm")}
        self.settings |= {"duration": self.duration, "times": self.times, "frame_rate": self.frame_rate}
        #: The time of the last frame given out.
        self.recorded = -math.inf
        self.setup_seconds, self.solve_seconds, self.cpu_seconds = clock.perf_counter() - launched, 0.0, 0.0

    def _due(self, now: float, landing: bool) -> Iterator[float]:
        if self.frame_rate:
            first = math.floor(max(self.recorded * self.frame_rate, -1) + 1e-9) + 1
            for index in range(first, math.floor(now * self.frame_rate + 1e-9) + 1):
                if index / self.frame_rate < now - 1e-9 / self.frame_rate:
                    yield index / self.frame_rate
                else:
                    landing = True
        elif self.times is None:
            landing |= now - self.recorded >= self.duration / self._usual
        if landing and now > self.recorded:
            yield now

    def steps(self) -> Iterator[list[Frame]]:
        """After each step, and once before the first, the frames that became due."""
        stepper, wanted = self.stepper, set(self.times or [self.duration])
        for stop in sorted({stepper.time, self.duration, *(t for t in wanted if t > stepper.time)}):
            while True:
                wall, cpu = clock.perf_counter(), clock.process_time()
                if stepper.time < stop:
                    stepper.advance(stop)
                now = stepper.time
                if due := [stepper.frame(time, self.whole) for time in self._due(now, now in wanted)]:
                    self.recorded = due[-1]["time"]
                self.solve_seconds += clock.perf_counter() - wall
                self.cpu_seconds += clock.process_time() - cpu
                if now >= self.duration or stepper.control.steps % 500 == 499:
                    stepper.checks.energy(stepper.books)
                yield due
                if now >= stop:
                    break

    def facts(self) -> dict[str, Any]:
        timing = {name: getattr(self, name) for name in _TIMING}
        return timing | vars(self.stepper.integrator.newton.effort)

    def expected_frames(self) -> int:
        """Exact with `times` or `frame_rate`, and otherwise the most that there can be."""
        if not self.frame_rate:
            return len(self.times) if self.times else self._usual + 2
        ticks = [time * self.frame_rate for time in self.times or [self.duration]]
        between = sum(abs(tick - round(tick)) > 1e-9 for tick in ticks)
        return math.floor(self.duration * self.frame_rate + 1e-9) + 1 + between

    def own_part(self) -> dict[str, Any]:
        """Not collective: of a checkpoint."""
        own = [self.recorded, *(getattr(self, name) for name in _TIMING)]
        return self.stepper.own_part() | {"run": np.array(own)}

    def restore(self, parts: Sequence[Mapping[str, Any]]) -> None:
        self.stepper.restore_parts(parts)
        self.recorded, setup, self.solve_seconds, self.cpu_seconds = parts[0]["run"].tolist()
        self.setup_seconds += setup
        # Inputs sampled from the start, as in an unbroken run, lead to the same steps.
        self.stepper.pacing.survey(0.0, self.stepper.time, self.duration)
