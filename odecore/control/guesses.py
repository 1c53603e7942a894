"""Paths to start from: random ones, and those that the user gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from odecore.checks import Array, brief
from odecore.control.extremal import Curve, Task
from odecore.control.rollout import rollout
from odecore.errors import InputError
from odecore.numeric.graph import ca
from odecore.simulation.trajectory import Trajectory

_STEPS = 32


class Guess(NamedTuple):
    """y and u over normalised time."""

    states: Curve
    inputs: Curve


Guesser = Callable[[int, np.random.Generator], Guess]
"""Makes the guess of each numbered attempt."""


def waves(generator: np.random.Generator, size: Array, modes: int) -> Curve:
    """A random smooth curve that vanishes at both ends."""
    amplitudes = generator.normal(size=(modes, len(size))) * size / np.sqrt(np.arange(1, modes + 1))[:, None]
    return lambda s: np.sin(np.pi * s[..., None] * np.arange(1, modes + 1)) @ amplitudes


@dataclass(frozen=True, eq=False)
class Line:
    """The straight path in y between a nominal start and end of a task."""

    task: Task
    start: Array
    end: Array

    def __call__(self, attempt: int, generator: np.random.Generator) -> Guess:
        """First the line itself, then ever wider departures from it."""
        task, form, quaternion = self.task, self.task.form, self.task.problem.system.model.quaternion
        spread = (0.25, 0.5, 1.0)[(attempt - 1) % 3] if attempt else 1e-2
        start, end, sizes = self.start.copy(), self.end.copy(), task.scales.states.copy()
        if form.free_time:
            start[-1] *= np.exp(spread * generator.normal())
        varied = [*form.loose, *range(form.designs.start, form.designs.stop)]
        start[varied] += spread * sizes[varied] * generator.normal(size=len(varied))
        start = form.remembering(np.clip(start, *task.start_limits))
        moved = [index for index in form.copies if index not in form.fixed]
        end[moved] += (start - self.start)[moved]
        end[form.moving :], sizes[form.moving :] = start[form.moving :], 0
        loose = [i for i, value in enumerate(task.problem.end) if value is None and i not in form.copies]
        if (pose := task.problem.end_pose) is not None:
            loose = [index for index in loose if index >= len(pose)]
            if attempt % 4 == 3 and quaternion is not None:
                end[quaternion] *= -1
            elif attempt % 4 == 3:
                end[2] -= np.copysign(2 * np.pi, end[2] - start[2])
        end[loose] += spread * sizes[loose] * generator.normal(size=len(loose))
        departure = waves(generator, spread * sizes, 3)

        def states(s: Array) -> Array:
            y = start + s[..., None] * (end - start) + departure(s)
            if quaternion is not None:
                y[..., quaternion] /= np.linalg.norm(y[..., quaternion], axis=-1, keepdims=True)
            return y

        inputs = waves(generator, spread * task.scales.inputs, 3)
        if form.curved and attempt % 4 != 3:
            held = spread * task.scales.inputs * generator.normal(size=form.count)
            return self._driven(start, end, lambda s: held + inputs(s) / 2) or Guess(states, inputs)
        return Guess(states, inputs)

    def _driven(self, start: Array, end: Array, inputs: Curve) -> Guess | None:
        """The path under some inputs, sheared to meet the end. On the line they may have no effect."""
        form, mesh = self.task.form, np.linspace(0, 1, _STEPS + 1)
        nodes = np.vstack(
            [start, rollout(self.task, start, mesh, np.clip(inputs(mesh), form.low, form.high))[:, :, 0]]
        )
        if not np.isfinite(nodes).all():
            return None
        bound = [index for index in range(form.moving) if ca.depends_on(form.ends, form.y[index])]
        nodes[:, bound] += mesh[:, None] * (end - nodes[-1])[bound]
        return Guess(make_interp_spline(mesh, nodes, k=1), inputs)

    def following(self, given: Any) -> Guess:
        """A run, or rows of states (and inputs) at equal times, with the line for the rest of y."""
        form, first = self.task.form, self.start.copy()
        states, inputs = self._of_run(given) if isinstance(given, Trajectory) else self._of_rows(given)
        first[: form.states] = states(np.zeros(1))[0]
        if isinstance(given, Trajectory):
            first[form.size - form.free_time :] = given.times[-1] - given.times[0]
            known = getattr(given, "design", {})
            first[form.designs] = [
                known.get(*pair) for pair in zip(self.task.problem.design, first[form.designs])
            ]
        first = form.remembering(first)
        change = (self.end - self.start) * (np.arange(form.size) < form.moving)

        def extended(s: Array) -> Array:
            return np.concatenate([states(s), (first + s[..., None] * change)[..., form.states :]], axis=-1)

        return Guess(extended, inputs)

    def _of_run(self, run: Trajectory) -> Guess:
        form, first, span = self.task.form, run.times[0], run.times[-1] - run.times[0]
        if run.states.shape[1] != form.states:
            raise InputError(f"a guess must be a path of {self.task.problem.system.names}, not {brief(run)}")

        def inputs(s: Array) -> Array:
            values = run.input_at(first + span * s)
            return values if values.shape[-1] == form.count else np.zeros((*s.shape, form.count))

        return Guess(lambda s: run.state_at(first + span * s), inputs)

    def _of_rows(self, given: Any) -> Guess:
        form = self.task.form
        try:
            rows = np.array(given, dtype=float)
        except (TypeError, ValueError):
            rows = np.zeros(0)
        widths = (form.states, form.states + form.count)
        if rows.ndim != 2 or len(rows) < 2 or rows.shape[1] not in widths or not np.isfinite(rows).all():
            raise InputError(
                f"a guess is a Solution, a Trajectory, or two or more finite rows of "
                f"{self.task.problem.system.names}, "
                f"which the {form.count} inputs may follow; not {brief(given)} of the shape {rows.shape}"
            )
        rows = np.pad(rows, ((0, 0), (0, widths[1] - rows.shape[1])))
        curve = make_interp_spline(np.linspace(0, 1, len(rows)), rows, k=1)
        return Guess(lambda s: curve(s)[..., : form.states], lambda s: curve(s)[..., form.states :])
