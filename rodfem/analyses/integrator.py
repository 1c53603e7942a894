"""One implicit step on the Lie group: its guess, its solution, its error and its end."""

import math

import numpy as np

from rodfem import lie
from rodfem.analyses.schemes import Scheme
from rodfem.lie import Array
from rodfem.parallel import largest
from rodfem.solvers.contacts import Contacts
from rodfem.solvers.newton import Newton
from rodfem.solvers.system import System

_TURN_WEIGHT = 0.02  # rod lengths that an error of one radian counts as


class Integrator:
    """Collective. It is told where each step ends; `fixed` says that no error control chose that."""

    def __init__(self, system: System, scheme: Scheme, fixed: bool, like: "Integrator | None" = None) -> None:
        self.system, self.scheme, self._fixed = system, scheme, fixed
        self.newton: Newton = Newton(system)
        self.contacts: Contacts = Contacts(system, scheme.nodes, like.contacts if like else None)
        self.newton.lenient = bool(self.contacts.stored_energy) and system.model.release > 1
        self.newton.patience = 7
        if like:
            self.newton.effort = like.newton.effort
        self.time = self.last_step = self.earlier_step = 0.0
        #: Of the tolerance that adaptive steps need; fixed ones are expected to be solved more fully.
        self.newton_share = 0.0 if scheme.conserving else 1e-3 if fixed else 1.0
        self._begun = self._adrift = False
        system.assembler.clock["flowing"][:] = 1.0

    def take_initial_laws(self) -> None:
        """Start the stresses at their laws' values, with the internal states held."""
        assembler = self.system.assembler
        assembler.clock["settling"][:] = 1e100
        assembler.evaluate_laws()
        assembler.clock["settling"][:] = 0.0
        self.newton.measure()
        for group in assembler.groups:
            group.take_laws()

    def return_to(self, time: float) -> None:
        """Take the system's arrays, which the caller has replaced, as the state at this time."""
        self.time, self._begun, self._adrift = time, False, False

    def follow(self, other: "Integrator") -> None:
        """Go on from where another of the same model stands."""
        system, theirs = self.system, other.system.state
        self.contacts.forget()
        self.contacts.memory, self.contacts.overlap = other.contacts.memory, other.contacts.overlap
        self.last_step = 0.0
        system.state.begin_as(theirs)
        system.assembler.reload(lambda key: key.member is not None or key.foreign is not None)
        for group, before in zip(system.assembler.fixed, other.system.assembler.fixed):
            group.follow(before)
        self.return_to(other.time)

    def weights(self, step: float) -> Array:
        """For the integral over a step, on the last few of its start and its stages."""
        return step * self.scheme.weights

    def _span(self, step: float) -> float:
        """The time that the scheme's coefficients are divided by."""
        return step

    def prepare(self, end: float) -> None:
        """Set the rates' coefficients and the inputs for the step that ends at `end`."""
        assembler, scheme, step = self.system.assembler, self.scheme, end - self.time
        span = self._span(step)
        np.dot((1 / span, 1 / span**2), scheme.coefficients, out=assembler.coefficients)
        assembler.clock["step"].fill(step)
        assembler.clock["per_step"].fill(1 / step)
        assembler.set_time(scheme.input_times(self.time, end), end if scheme.conserving else None)
        if not self._begun:
            assembler.begin()
            self._begun = True

    def _guess(self, step: float, still: bool) -> None:
        state, scheme = self.system.state, self.scheme
        if step < 6 * self.last_step and not still and not self._adrift:
            state.predict(scheme.tables, step / self.last_step)
        else:
            self._coast(0.0 if still else step)
        self.system.guess()

    def _coast(self, time: float) -> None:
        state = self.system.state
        motion = time * self.scheme.fractions[:, None] * state.velocity
        state.stages[..., :4] = lie.multiply(lie.exp(motion[..., :3]), state.start[:, :4])
        state.stages[..., 4:] = motion[..., 3:]

    def attempt(self, end: float, tolerance: float, jumping: bool, most: int = 25) -> bool:
        """Solve the step that ends at `end`, without accepting it."""
        step, tolerance = end - self.time, max(self.newton_share * tolerance, 1e-15)
        # A fixed step may outrun the motion, and the extrapolated guess is then worse than none.
        twice = self._fixed and not self.contacts.active
        for still in (False, True) if twice else (False,):
            self._guess(step, still or jumping)
            self.prepare(end)
            solved = self.contacts.solve(lambda: self.newton.solve(tolerance, most), self.time, end)
            if solved and (still or not twice or not self._spun_up(step)):
                return True
        return False

    def _end_velocity(self, step: float) -> Array:
        state = self.system.state
        return state.rates(state.stages, self.scheme.slopes[-1] / step, state.stages[-1])

    def _take_end_velocity(self, step: float) -> None:
        self.system.state.take_end_velocity(self.scheme.tables, step)

    def _spun_up(self, step: float) -> bool:
        """Whether a section gained half a turn per step, as on the false roots of a long step."""
        if self.scheme.conserving:
            return False
        gain = step * abs(self._end_velocity(step) - self.system.state.velocity)[:, :3].max(initial=0.0)
        return bool(largest(self.system.comm, np.array([gain]))[0] > math.pi)

    def errors(self, step: float) -> tuple[float, float]:
        """An estimate of the step's error in the motion, and the most that a section turns in it.

        The step's polynomial misses the known velocity at its start by O(step^stages).
        """
        state, scheme = self.system.state, self.scheme
        if scheme.conserving and self.last_step:
            # Against the trend of the last step, which leaves the third derivative.
            seen, known = state.rates(state.stages, scheme.slopes[0] / step, state.start), state.velocity
            before = state.rates(state.history, scheme.past_slope(0.0) / self.last_step, state.start)
            defect = state.distance(seen, known + (known - before) * (step / self.last_step), _TURN_WEIGHT)
        else:
            defect = state.start_defect(scheme.tables, step, _TURN_WEIGHT)
        estimate, turn = step * defect, step * state.spin()
        if self.system.parallel:
            estimate, turn = largest(self.system.comm, np.array([estimate, turn])).tolist()
        # A motion that nothing resists keeps its guess, and extrapolation would then amplify its rounding.
        self._adrift = self.newton.correction < 1e-2 * estimate
        return estimate, turn

    def field_error(self, allowed: float) -> float:
        """An estimate of the step's error in the fields and states, over their ranges."""
        magnitudes = self.newton.magnitudes
        estimate = self.scheme.missed(magnitudes.roughness(self.scheme.leading))
        return self.scheme.missed(magnitudes.drift_above_rounding()) if estimate > allowed / 10 else estimate

    def accept(self, end: float) -> None:
        state, step = self.system.state, end - self.time
        if self.scheme.conserving:
            start, fields, rates = (
                [*state.start.T[:4], 0.0, 0.0, 0.0],
                state.stages[0, :, 7:],
                state.velocity[:, 6:],
            )
            state.velocity[:, :6] = lie.join(
                lie.screw_velocity(start, list(state.stages[0].T[:7]), state.velocity.T, step)
            )
            # The trapezoidal rate would ring for ever where no acceleration holds it.
            rates[:] = fields / step + self.newton.magnitudes.accelerated * (fields / step - rates)
        else:
            self._take_end_velocity(step)
        self.contacts.accept()
        self.system.accept()
        self.newton.magnitudes.keep()
        self.time, self.last_step, self._begun = end, step, False
        self.newton.effort.steps += 1

    def _weights_back(self, back: float) -> tuple[Array, Array]:
        return self.scheme.past(back), self.scheme.past_slope(back) / self.last_step

    def motion(self, back: float) -> tuple[Array, Array]:
        """The nodes' poses and twists, `back` steps after the last one ended."""
        state = self.system.state
        if not back:
            return state.start, state.velocity
        weights, slopes = self._weights_back(back)
        pose = state.combine(weights)
        twist = state.rates(state.history, slopes, pose)
        pose[:, 4:] += state.start[:, 4:]
        return pose, twist
