"""A dynamic run that can be walked backward, in memory that stays under a limit."""

import bisect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rodfem.analyses.stepping import Stepper
from rodfem.errors import SolveError
from rodfem.lie import Array
from rodfem.results.result import Frame

_NEWTON_SHARE = 1e-3  # of the usual tolerance: the adjoint assumes that each step is solved


class Tape:
    """Collective. Keeps the solved steps of the last stretch of the run, and a snapshot before each other."""

    def __init__(self, stepper: Stepper, memory: float) -> None:
        self.stepper, system = stepper, stepper.system
        self._points = [group.arrays[name] for group in system.assembler.fixed for name in ("a0", "a", "y")]
        size = max(system.comm.allgather(sum(array.nbytes for array in (*self._nodal(), *self._points))))
        size *= 1 + 2 * stepper.contacts.active
        self._stretch = max(4, int(memory / size))
        #: The time at which each step ended.
        self.ends: list[float] = []
        self._snapshots: list[dict[str, Array]] = []
        self._solved: list[tuple[list[Array], list[Array], Any]] = []
        self._keeping, self._first = memory > 0, stepper.snapshot()
        stepper.integrator.newton_share, stepper.shifts, stepper.contacts.exact = _NEWTON_SHARE, False, True

    def _nodal(self) -> list[Array]:
        """Their ghosts change with the contacts."""
        state = self.stepper.system.state
        return [state.start, state.velocity, *state.stages]

    def _keep(self) -> None:
        if self._keeping:
            nodal = [array[: self.stepper.system.state.node_map.owned].copy() for array in self._nodal()]
            self._solved.append(
                (nodal, [array.copy() for array in self._points], self.stepper.contacts.solved())
            )

    def run(self, times: Sequence[float], steps: Sequence[float] | None, progress: Any = None) -> list[Frame]:
        """Go forward, with a frame at each time; through the given ends of steps, if any."""
        stepper, found = self.stepper, []
        for stop in times:
            while stepper.time < stop:
                if self._keeping and len(self.ends) % self._stretch == 0:
                    self._snapshots.append(stepper.snapshot())
                    self._solved.clear()
                if steps is None:
                    end = stepper.solve_step(stop)
                else:
                    end = min([*steps[bisect.bisect_right(steps, stepper.time) :][:1], stop])
                    self._solve(end)
                self._keep()
                stepper.accept(end)
                self.ends.append(end)
                if progress is not None:
                    progress(end)
            found.append(stepper.frame())
        return found

    def _solve(self, end: float) -> None:
        # It cannot be cut, so it is given far longer than a step that can.
        if not any(
            self.stepper.attempt(end, from_rest, most) for most in (25, 300) for from_rest in (False, True)
        ):
            raise SolveError(f"the given step to t = {end:.9g} does not converge; leave `steps` out")

    def stage_frames(self) -> tuple[list[Frame], Array]:
        """Run again, with frames at which to integrate over each step, and their weights (steps, points)."""
        stepper, scheme, found = self.stepper, self.stepper.integrator.scheme, []
        stepper.restore(self._first)
        for end in self.ends:
            found += [stepper.frame()] if scheme.conserving else []
            self._solve(end)
            stepper.accept(end)
            found += [stepper.frame(end - (1 - node) * stepper.integrator.last_step) for node in scheme.nodes]
        return found, np.diff([0.0, *self.ends])[:, None] * (
            [0.5, 0.5] if scheme.conserving else scheme.weights
        )

    def backward(self) -> Iterator[tuple[float, float]]:
        """Put the system at each step's solution, last first, and give the step's start and end."""
        stepper, starts = self.stepper, [0.0, *self.ends]
        for stretch, snapshot in reversed(list(enumerate(self._snapshots))):
            numbers = range(len(self.ends))[stretch * self._stretch :][: self._stretch]
            if not self._solved:
                stepper.restore(snapshot)
                for end in (self.ends[number] for number in numbers):
                    self._solve(end)
                    self._keep()
                    stepper.accept(end)
            for number in reversed(numbers):
                nodal, points, contacts = self._solved.pop()
                for live, kept in zip(self._nodal(), nodal):
                    live[: len(kept)] = kept
                    stepper.system.state.node_map.update_ghosts(live)
                for live, kept in zip(self._points, points):
                    live[...] = kept
                stepper.integrator.return_to(starts[number])
                stepper.integrator.prepare(self.ends[number])
                stepper.contacts.put_back(contacts)
                yield starts[number], self.ends[number]
