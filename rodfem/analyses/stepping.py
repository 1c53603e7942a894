"""Implicit Lie-group time stepping, with steps chosen to keep the global error under a tolerance."""

import math
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.analyses import frames
from rodfem.analyses.pacing import Pacing
from rodfem.analyses.schemes import SCHEMES
from rodfem.discrete.contacts import Contacts
from rodfem.discrete.newton import Newton
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError
from rodfem.forms.term import ACCOUNTS
from rodfem.lie import Array
from rodfem.model.component import Component, choice, flatten
from rodfem.model.model import Model
from rodfem.model.supports import Support
from rodfem.model.values import positive
from rodfem.parallel import Comm, largest, summed
from rodfem.results.result import Frame, Result

TIGHTEST_TOLERANCE = 1e-12
_TURN_WEIGHT = 0.05  # rod lengths that an error of one radian counts as
_SHORTEST = 1e-13  # of the horizon
_LONGEST_DRIVEN_TURN = 1.0  # radians in a step: any more, and a whole turn could be lost
_MOST_JUMPS = 20
_WORK = slice(0, len(ACCOUNTS))


class Stepper:
    """Collective. `horizon` is the length of run over which the tolerance is to hold."""

    def __init__(
        self,
        model: Model,
        horizon: float,
        *,
        scheme: str = "radau5",
        step: float | None = None,
        tolerance: float = 1e-4,
        start: Result | None = None,
        comm: Comm = None,
    ) -> None:
        choice(scheme, "scheme", SCHEMES)
        self.scheme, self.horizon = SCHEMES[scheme], horizon
        self.fixed_step = None if step is None else positive(step, "step")
        self.tolerance = positive(tolerance, "tolerance")
        if not TIGHTEST_TOLERANCE <= self.tolerance < 1:
            raise InputError(f"tolerance must be from {TIGHTEST_TOLERANCE:g} to under 1, not {tolerance:g}")
        self.system = system = System(model, comm, self.scheme.stages, self.scheme.conserving)
        if start is not None:
            frames.start_from(system, start)
        self.newton, self.contacts = Newton(system), Contacts(system)
        self.pacing = Pacing(model, system.inputs.components)
        self._driven = [i for i, c in enumerate(model.components) if isinstance(c, Support)]
        self.time, self.last_step, self.next_step = 0.0, 0.0, self.fixed_step or 1e-3 * horizon
        self._factored_step, self._jumps = 0.0, 0
        self.work = np.zeros(len(ACCOUNTS))
        self._trend = np.zeros((2, system.mesh.node_count, 6)) if self.scheme.conserving else np.zeros(0)
        self._recent_steps = np.zeros(2)
        self._last_stage = np.eye(self.scheme.stages)[-1]
        self._settle()

    def _settle(self) -> None:
        """Take the totals and stresses of the initial state."""
        system = self.system
        system.set_time(np.zeros((self.scheme.stages, 1)))
        system.begin()
        system.observe(at_start=True, keep=True)
        self.first_totals = self._start_totals = summed(system.comm, system.totals[0].copy())
        if system.delays.delays:
            system.delays.restart(
                0.0, self._outputs(system.start, system.velocity, np.eye(system.stages)[0])["strain"]
            )
        system.assemble(fresh=True)
        self.newton.measure()
        for group in system.groups:
            group.arrays["y"][:] = 0.0 if group.facts["sizes"]["NA"] else group.arrays["target"]
            group.accept()

    def replace(self, number: int, component: Component) -> None:
        """Give a component other values from now on."""
        old = self.system.inputs.components[number]
        if (
            component.structure != old.structure
            or component.places() != old.places()
            or (getattr(component, "rod", None) != getattr(old, "rod", None))
        ):
            raise InputError(
                f"only the numbers and formulas that this {type(old).__name__} was built with can be set "
                "during a run; build a new model to change anything else"
            )
        self.system.replace(number, component)
        pairs = zip(flatten(component.inputs), flatten(old.inputs))
        if any(new != was and (new.uses_time or was.uses_time) for new, was in pairs):
            self.pacing = Pacing(self.system.model, self.system.inputs.components)

    def advance(self, limit: float) -> None:
        """Take one step, which ends at `limit` or before."""
        self.pacing.survey(self.time, limit, self.horizon)
        next_break = self.pacing.next_break(self.time)
        if next_break < limit * (1 - 1e-13):
            limit = next_break
        self.system.begin()
        while True:
            step = self._choose(limit)
            end = limit if step >= (limit - self.time) * (1 - 1e-9) else self.time + step
            shortest = step <= 10 * _SHORTEST * max(self.horizon, self.time)
            step = end - self.time
            if not self._attempt(step, end):
                if shortest:
                    raise SolveError(
                        f"no step converges at t = {self.time:.9g}, down to a length of {step:.3g}; the model "
                        "may have no solution here. Check for an input that jumps on a massless or held "
                        "part, a law that is not finite, or a mesh too coarse for the bending"
                    )
                self.next_step = step * self.contacts.cut
            elif self.fixed_step:
                self.next_step = min(2 * self.next_step, self.fixed_step)
                break
            elif self._judge(step, shortest):
                break
            self.newton.effort.rejected += 1
        self._accept(step, end)

    def _choose(self, limit: float) -> float:
        step = self.next_step
        if self.fixed_step:  # after a cut, back onto the grid
            limit = min(limit, (math.floor(self.time / self.fixed_step + 1e-6) + 1.000001) * self.fixed_step)
        else:
            step = min(step, self.pacing.longest_step(self.time))
        for delay in self.system.delays.delays:
            step = min(step, delay)
        step = max(step, _SHORTEST * max(self.horizon, self.time))
        left = limit - self.time
        if self.fixed_step:
            step = left if left < step * (1 + 1e-9) else step
        elif left < 4 * step:
            step = (
                left / math.ceil(left / step - (0.0 if self.system.delays.delays else 0.1) - 1e-9 or 1)
                if left > step
                else left
            )
        while (
            self._driven
            and self._driven_turn(step) > _LONGEST_DRIVEN_TURN
            and step > _SHORTEST * self.horizon
        ):
            step /= 2
        return step

    def _driven_turn(self, step: float) -> float:
        times, turn = self.time + step * np.array([0.0, 0.25, 0.5, 0.75, 1.0 - 1e-12]), 0.0
        for support in (self.system.inputs.components[number] for number in self._driven):
            length = self.system.model.rod(support.places()[0].rod).length
            timed = [value for value in support.rotation if value.uses_time]  # type: ignore[attr-defined]
            turn = max(turn, sum(abs(np.diff(value(0.0, times, length))).sum() for value in timed))
        return turn

    def prepare(self, step: float, end: float) -> None:
        """Set the rates' coefficients and the inputs for a step."""
        system, scheme = self.system, self.scheme
        first, second = scheme.coefficients
        system.coefficients[:] = (first + second / step) / step
        system.inputs.clock["step"].fill(step)
        system.inputs.clock["per_step"].fill(1 / step)
        # Just before the end, so that an input that jumps there still has its old value.
        before_end = end * (1 - 2e-15)
        system.set_time(
            np.minimum(self.time + step * scheme.sample_times, before_end),
            before_end if scheme.conserving else None,
        )

    def _guess(self, step: float) -> None:
        system, scheme = self.system, self.scheme
        reach = step / self.last_step if self.last_step else math.inf
        fractions = np.array(scheme.nodes)[:, None]
        if reach < 6 and not self._jumps:
            for stage, weights in zip(system.state, scheme.past(reach * fractions)):
                system.combine(system.history, weights, stage)
        else:
            motion = (0.0 if self._jumps else step) * fractions[:, None] * system.velocity
            system.state[..., :4] = lie.multiply(lie.exp(motion[..., :3]), system.start[:, :4])
            system.state[..., 4:] = motion[..., 3:]
        held = np.tile(self._last_stage, (scheme.stages, 1))
        for group in system.groups:
            group.guess(held)

    def _attempt(self, step: float, end: float) -> bool:
        self._guess(step)
        if not self.contacts.follow(self.time, end):
            return False
        self.prepare(step, end)
        if self.scheme.conserving:
            tolerance = 1e-15
        elif self.fixed_step:
            tolerance = max(1e-8 * step / self.horizon, 1e-14)
        else:
            tolerance = max(0.1 * self.tolerance * step / self.horizon, 1e-14)
        quick = len(self.newton.increments) <= 2 and abs(step / (self._factored_step or math.inf) - 1) < 0.02
        jacobians = self.newton.effort.jacobians
        converged = self.newton.solve(tolerance, reuse=quick and self.system.inputs is None)
        if self.newton.effort.jacobians > jacobians:
            self._factored_step = step
        return converged and self.contacts.confirm(self.time, end)

    def _judge(self, step: float, shortest: bool) -> bool:
        """Whether the step's error is small enough. Sets the length of the next try."""
        system, scheme = self.system, self.scheme
        seen = system.scratch_twist[0]
        system.rates(system.state, scheme.slopes[0] / step, system.start, seen)
        share = min(1.0, step / self.horizon)
        if scheme.conserving:
            estimate, allowed, power = self._third_difference(step), self.tolerance * share, 2.0
        else:
            # The collocation polynomial's slope at the start misses the known velocity by O(h^stages).
            estimate = step * system.distance(seen, system.velocity, _TURN_WEIGHT)
            allowed = self.tolerance * min(1.0, (10.0 if scheme.order == 5 else 2.0) * share ** (2 / 3))
            power = scheme.stages + 0.5
        error = float(largest(system.comm, np.array([estimate]))[0]) / max(allowed, 1e-14)
        proposed = step * min(4.0, max(0.1, 0.85 * max(error, 1e-12) ** (-1 / power)))
        # A step that was cut short to land somewhere says nothing against the longer one.
        self.next_step = max(proposed, self.next_step) if proposed > 2 * step else proposed
        self._jumps = self._jumps + 1 if error > 1 and shortest else 0
        if self._jumps > _MOST_JUMPS:
            raise SolveError(
                f"the motion at t = {self.time:.9g} is too fast to follow with steps of {step:.3g}; it may be "
                "blowing up. Check the signs and sizes of feedback gains and loads"
            )
        # Where there is no mass the state may truly jump, and no shorter step would change that.
        return error <= 1 or shortest

    def _third_difference(self, step: float) -> float:
        system, (older, old) = self.system, self._recent_steps
        before = self._trend[:, system.solver.nodes] if old else np.stack([system.velocity] * 2)
        expected = before[1] + (before[1] - before[0]) * ((old + step) / (older + old) if old else 0.0)
        return step * system.distance(system.scratch_twist[0], expected, _TURN_WEIGHT) / 4

    def _accept(self, step: float, end: float) -> None:
        system, scheme = self.system, self.scheme
        delayed = bool(system.delays.delays)
        if self.last_step:
            self._start_totals = self._end_totals
        system.observe(at_start=False, keep=True)
        self._stage_totals = summed(system.comm, system.totals).copy()
        self._end_totals = self._stage_totals[-1]
        self.work += step * scheme.weights @ self._stage_totals[:, _WORK]
        if delayed:
            strains = [
                self._outputs(system.start, system.velocity, stage)["strain"]
                for stage in np.eye(scheme.stages)
            ]
            system.delays.record(self.time + step * scheme.sample_times[:, 0], np.array(strains))
        if scheme.conserving:
            self._finish_conserving(step)
        else:
            system.rates(system.state, scheme.slopes[-1] / step, system.state[-1], system.velocity)
        system.accept()
        self.time, self.last_step = end, step
        self.newton.effort.steps += 1
        self._observed_start = False

    def _finish_conserving(self, step: float) -> None:
        system = self.system
        if not self.fixed_step:
            self._trend = np.stack(
                [
                    self._trend[1] if self.last_step else system.gather(system.velocity),
                    system.gather(system.scratch_twist[0]),
                ]
            )
            self._recent_steps = np.array([self.last_step, step])
        start = [*system.start.T[:4], 0.0, 0.0, 0.0]
        system.velocity[:] = lie.join(
            lie.screw_velocity(start, list(system.state[0].T), system.velocity.T, step)
        )

    def _outputs(self, pose: Array, twist: Array, weights: Array) -> Frame:
        return self.system.frame(pose, twist, weights)

    def frame(self, time: float | None = None) -> Frame:
        """The state now or, from the collocation polynomial, at a time within the last step."""
        system, scheme, work = self.system, self.scheme, self.work
        time = self.time if time is None else time
        back = (time - self.time) / self.last_step if self.last_step else 0.0
        if not self.last_step or (scheme.conserving and not back):
            system.begin()
            system.observe(at_start=True, keep=True)
            totals = summed(system.comm, system.totals[0].copy())
            frame = self._outputs(system.start, system.velocity, np.eye(scheme.stages)[0])
        elif not back:
            totals, frame = self._end_totals, self._outputs(system.start, system.velocity, self._last_stage)
        else:
            pose, twist, weights = system.scratch_pose, system.scratch_twist[0], scheme.past(back)
            system.combine(system.history, weights, pose)
            system.rates(system.history, scheme.past_slope(back) / self.last_step, pose, twist)
            pose[:, 4:] += system.start[:, 4:]
            earlier = np.vstack([self._start_totals, self._stage_totals[:-1]])
            totals = self._end_totals + weights @ (earlier - self._end_totals)
            work = (
                work
                + self.last_step * (scheme.integral(1 + back) - scheme.weights) @ self._stage_totals[:, _WORK]
            )
            frame = self._outputs(pose, twist, scheme.between(1 + back))
        frames.check_stretch(system, frame, f"at t = {time:.6g}")
        return (
            frame | frames.named_totals(totals, work, self.first_totals) | {"time": time, "load_factor": 1.0}
        )

    _SCALARS = ("time", "last_step", "next_step", "horizon", "_jumps")
    _ARRAYS = (
        "work",
        "first_totals",
        "_start_totals",
        "_end_totals",
        "_stage_totals",
        "_trend",
        "_recent_steps",
    )

    def snapshot(self) -> dict[str, Any]:
        """All that the next step depends on, as arrays by name, the same on any number of ranks."""
        raise NotImplementedError
