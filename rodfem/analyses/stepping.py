"""Time stepping: choosing each step, with frames and snapshots between them."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from rodfem.analyses import snapshots
from rodfem.analyses.checks import Checks, check_delay, check_resisted
from rodfem.analyses.frames import Frames
from rodfem.analyses.integrator import Integrator
from rodfem.analyses.ledger import Books
from rodfem.analyses.multistep import Multistep
from rodfem.analyses.pacing import Pacing
from rodfem.analyses.sampling import check_sampling
from rodfem.analyses.schemes import BDF2, SCHEMES, Scheme
from rodfem.analyses.starts import match_forces, start_from
from rodfem.analyses.step_control import SHORTEST, StepControl
from rodfem.errors import InputError, SolveError
from rodfem.lie import Array
from rodfem.model.bodies import free_fall
from rodfem.model.component import Component, choice, flatten
from rodfem.model.model import Model
from rodfem.model.values import positive
from rodfem.parallel import Comm, summed, together
from rodfem.results.result import Frame, Result
from rodfem.solvers.contacts import Contacts
from rodfem.solvers.system import System

TIGHTEST_TOLERANCE = 1e-12
_FINEST_MULTISTEP = 1e-5
_MOST_JUMPS = 12
_MOMENTS = np.array([0.0, 0.37, 0.71, 1.0])  # of the run, at which inputs are checked along the rods
_MOST_ENERGY_CUTS = 8
_SUSPICIOUS = 1e-7  # of the run: a step so short that it should not fail
_LONGEST_CONTACT = 3e-3  # of the run, for bodies whose contacts have no weight to tell them a time
_LEFTOVER = 1e-7  # the largest error estimate that the last step's iteration can have left
_log = logging.getLogger(__name__)


def _suits_multistep(system: System) -> bool:
    """Only poses have a past there, and noise needs a scheme that has none."""
    parts = system.model.components
    noisy = any(value.held for part in parts for value in part.timed_inputs)
    remembering = system.grid.layout.fields or system.assembler.inputs.delays.delays or system.flow
    return any(part.one_sided(system.model) for part in parts) and not (noisy or remembering)


def _is_leftover(estimates: list[float]) -> bool:
    """A small error that shorter steps do not lessen was there before. Mending it in less time only kicks."""
    last = estimates[-3:]
    return len(last) == 3 and max(last) < min(_LEFTOVER, 1.1 * min(last))


class Stepper:
    """Collective. `horizon` is the length of run over which the tolerance is to hold."""

    def __init__(
        self,
        model: Model,
        horizon: float,
        *,
        scheme: str = "auto",
        step: float | None = None,
        tolerance: float = 1e-4,
        start: Result | None = None,
        comm: Comm | None = None,
        inertial: bool = True,
    ) -> None:
        choice(scheme, "scheme", SCHEMES)
        method, self.fixed_step = SCHEMES[scheme], None if step is None else positive(step, "step")
        if not TIGHTEST_TOLERANCE <= positive(tolerance, "tolerance") < 1:
            raise InputError(f"tolerance must be from {TIGHTEST_TOLERANCE:g} to under 1, not {tolerance:g}")
        self.control = StepControl(method, float(tolerance), horizon, self.fixed_step or 1e-3 * horizon)
        system = System(model, comm, method.stages, method.conserving, inertial=inertial)
        check_resisted(model, inertial)
        if start is not None:
            start_from(system, start)
        self.integrator, self.frames = Integrator(system, method, bool(self.fixed_step)), Frames(system)
        self._gears, self.delays = {method: (self.integrator, self.frames)}, system.assembler.inputs.delays
        self._method, self._switches = method, 0
        #: Whether it may leave its scheme while contacts keep changing.
        self.shifts = (
            scheme == "auto"
            and inertial
            and not step
            and tolerance >= _FINEST_MULTISTEP
            and _suits_multistep(system)
        )
        self.contacts.check_start(0.0)
        self.pacing = self._new_pacing()
        check_sampling(system.grid, model.components, self.contacts.watched, horizon * _MOMENTS)
        self.checks = Checks(self.integrator, inertial, bool(self.fixed_step))
        self._driven = any(part.constrains and part.timed_inputs for part in model.components)
        self._weightless = any(body.shape for body in model.bodies) and not free_fall(model.components)
        self._stage, self._outputs_kept = np.eye(method.stages), False
        self._solved_totals: Array | None = None
        self._take_initial_state(start)

    @property
    def time(self) -> float:
        return self.integrator.time

    @property
    def system(self) -> System:
        return self.integrator.system

    @property
    def contacts(self) -> Contacts:
        return self.integrator.contacts

    def _new_pacing(self) -> Pacing:
        system = self.system
        return Pacing(system.grid, system.assembler.inputs.components, self.contacts.watched, system.comm)

    def _engage(self, scheme: Scheme) -> None:
        if scheme not in self._gears:
            self._gears[scheme] = (integrator := Multistep(self.integrator)), Frames(integrator.system)
        self.integrator, self.frames = self._gears[scheme]
        self.control.scheme, self.checks.integrator, self._stage = (
            scheme,
            self.integrator,
            np.eye(scheme.stages),
        )
        self._outputs_kept, self._switches = False, self.integrator.newton.switches

    def _totals(self, at_start: bool, keep: bool) -> Array:
        (system := self.integrator.system).assembler.observe(at_start, keep)
        totals = summed(system.comm, system.assembler.totals) if system.parallel else system.assembler.totals
        if system.flow and not at_start:
            system.flow.book(totals)
        return totals

    def _strain(self, stage: Array) -> Array:
        state = self.system.state
        strain = self.frames.take_slabs(state.start, state.velocity, stage)["strain"]
        return strain.fetch(self.system.comm, self.delays.rows)

    def _take_initial_state(self, start: Result | None) -> None:
        assembler = self.system.assembler
        self._check_constraints("at the start")
        assembler.set_time(np.zeros((len(self._stage), 1)))
        assembler.begin()
        assembler.guess()
        if self.delays.delays:
            assembler.observe(at_start=True, keep=True)
            self.delays.restart(0.0, self._strain(self._stage[0]))
            assembler.evaluate(assembler.groups)
        self.integrator.take_initial_laws()
        if start is not None and self.integrator.newton.slender:
            match_forces(self.system, start)
            self.integrator.take_initial_laws()
        self.books = Books.opened(self._totals(at_start=True, keep=False)[0].copy(), len(self._stage))

    def _check_constraints(self, when: str) -> None:
        self._outputs_kept = False
        self.checks.constraints(when)

    def set(self, number: int, component: Component) -> None:
        """`replace`, unless the present state would break a constraint or be inside something."""
        old = self.system.assembler.inputs.components[number]
        self.replace(number, component)
        try:
            if component.constrains and component.held_inputs != old.held_inputs:
                self._check_constraints("with these values")
            if component.placement != old.placement:
                self.contacts.check_start(self.time)
        except InputError:
            self.replace(number, old)
            raise
        pairs = zip(flatten(component.inputs), flatten(old.inputs))
        if any(new.uses_arc_length and new != was for new, was in pairs):
            check_sampling(
                self.system.grid, [component], [], self.time + np.array([0.0, self.integrator.last_step])
            )

    def replace(self, number: int, component: Component) -> None:
        """Give a component other values from now on."""
        old = self.system.assembler.inputs.components[number]
        if not component.can_replace(old):
            raise InputError(
                f"only the numbers and formulas that this {type(old).__name__} was built with can be set "
                "during a run; build a new model to change anything else"
            )
        self.system.assembler.replace(number, component)
        self._driven |= component.constrains and bool(component.timed_inputs)
        if component.timed_inputs != old.timed_inputs or component.has_own_laws:
            self.pacing.take(self.system.assembler.inputs.components)

    def advance(self, limit: float) -> None:
        """Take one step, which ends at `limit` or before."""
        self.accept(self.solve_step(limit))

    def solve_step(self, limit: float) -> float:
        """Find and solve the next step without accepting it, and return its end."""
        control, time = self.control, self.time
        if self.shifts and (scheme := control.wanted(self._method)) is not (before := self.integrator).scheme:
            self._engage(scheme)
            self.integrator.follow(before)
            control.proposed, control.trusted = min(control.proposed, before.last_step), math.inf
        self.pacing.survey(time, limit, control.horizon)
        landed = self._driven and self.pacing.next_break(time * (1 - 1e-12)) <= time * (1 + 1e-13)
        if landed and time:
            self._check_constraints(f"where an input jumps at t = {time:.6g}")
        for delay in self.delays.delays[:1]:
            check_delay(delay, limit - time)
        if (next_break := self.pacing.next_break(time)) < limit * (1 - 1e-13):
            limit = next_break
        shortest = SHORTEST * max(control.horizon, time) * 3**control.jumps
        spurious, estimates = 0, list[float]()
        # A fixed step that holds an impact is taken in parts, under error control.
        if (
            self.fixed_step
            and control.trusted < math.inf
            and abs(math.remainder(time / self.fixed_step, 1)) < 1e-6
        ):
            control.proposed, control.trusted = self.fixed_step, math.inf
        while True:
            step = max(self._choose(limit), shortest)
            end = limit if step >= (limit - time) * (1 - 1e-9) else time + step
            step, at_floor = end - time, step <= 10 * shortest
            if not self.attempt(end):
                if at_floor:
                    raise self.checks.failure(step)
                self.checks.progress(control.horizon)
                control.proposed = step * self.contacts.cut
                control.trusted = control.trusted if self.fixed_step else control.proposed
                reason = self.contacts.reason + self.integrator.newton.unsettled
            elif spurious < _MOST_ENERGY_CUTS and not at_floor and self._makes_energy(step):
                spurious, control.proposed = spurious + 1, step / 2
                control.trusted = step if self.fixed_step else control.trusted
                reason = "an impact in it makes energy"
            elif self.fixed_step and control.trusted == math.inf:
                control.proposed = min(2 * control.proposed, self.fixed_step)
                break
            elif control.judge(step, estimate := self._estimate(step)) or _is_leftover(
                [*estimates, estimate]
            ):
                self.control.jumps = 0
                break
            elif at_floor:  # where there is no mass the state may truly jump
                self._count_jump(step)
                break
            else:
                reason = "its error is over the tolerance"
                estimates.append(estimate)
            if step < _SUSPICIOUS * control.horizon or spurious > _MOST_ENERGY_CUTS // 2:
                self.contacts.suspect_overlap()
            _log.info("t = %.6g: a step of %.3g is cut, as %s", self.time, step, reason)
            self.integrator.newton.effort.rejected += 1
        return end

    def _makes_energy(self, step: float) -> bool:
        """An impact within a long step can end it in a rebound that is faster than the approach."""
        scheme, allowed = self.integrator.scheme, self.contacts.stored_energy
        if not allowed or scheme.conserving:
            return False
        return self.books.would_gain(
            self._step_totals(), self.integrator.weights(step), allowed, bool(self.fixed_step)
        )

    def _step_totals(self) -> Array:
        if self._solved_totals is None:
            self._solved_totals = self._totals(at_start=False, keep=True)
        return self._solved_totals

    def _count_jump(self, step: float) -> None:
        self.control.jumps += 1
        kicked = self.contacts.stored_energy and self.books.would_kick(self._step_totals())
        if kicked or self.control.jumps > _MOST_JUMPS:
            raise SolveError(
                f"the motion at t = {self.time:.9g} is too fast to follow with steps of {step:.3g}; it may "
                "be blowing up. Check the signs and sizes of feedback gains and loads"
            )

    def _choose(self, limit: float) -> float:
        longest, time = self.delays.delays[0] if self.delays.delays else math.inf, self.time
        if self.fixed_step:
            next_on_grid = (math.floor(time / self.fixed_step + 1e-6) + 1) * self.fixed_step
            step = min(self.control.proposed * (1 + 1e-6), longest, min(limit, next_on_grid) - time)
        else:
            step = self.control.toward(
                limit - time, min(longest, self.pacing.longest_step(time)), self.shifts
            )
        return self.pacing.without_whole_turns(time, step)

    def attempt(self, end: float, from_rest: bool = False, most: int = 25) -> bool:
        """Solve the step that ends at `end`, in at `most` so many iterations, without accepting it."""
        self._outputs_kept, self._solved_totals = False, None
        if self._weightless:
            self.system.assembler.clock["longest_contact"].fill(_LONGEST_CONTACT * self.control.horizon)
        return self.integrator.attempt(
            end, self.control.newton_tolerance(end - self.time), from_rest or bool(self.control.jumps), most
        )

    def _estimate(self, step: float) -> float:
        estimate, turn = self.integrator.errors(step)
        estimate = max(estimate, self.control.spin_estimate(step, turn))
        return (
            max(estimate, self.integrator.field_error(self.control.allowed(step)))
            if self.system.grid.layout.fields
            else estimate
        )

    def accept(self, end: float) -> None:
        scheme = self.integrator.scheme
        switches, before = self.integrator.newton.switches, self.books.last
        self.control.note(
            *self.books.enter(self._step_totals(), self.integrator.weights(end - self.time)),
            switches - self._switches,
        )
        self._switches = switches
        if scheme is BDF2:
            self.frames.remember(first=len(before) > 2)
        if self.delays.delays:
            self.delays.record(
                scheme.input_times(self.time, end)[:, 0], np.array([*map(self._strain, self._stage)])
            )
        self.integrator.accept(end)
        _log.info(
            "t = %.6g: a step of %.3g; %s", end, self.integrator.last_step, self.integrator.newton.effort
        )
        self._outputs_kept, self.checks.broken = True, ""

    def frame(self, time: float | None = None, whole: bool = True) -> Frame:
        """The state now or, from the collocation polynomial, at a time within the last step.

        Unless it is `whole`, each of several ranks gets slabs of the long arrays.
        """
        scheme, step, time = (
            self.integrator.scheme,
            self.integrator.last_step,
            self.time if time is None else time,
        )
        back = (time - self.time) / (step or 1.0)
        totals, outputs = self.books.last[-1].copy(), scheme.between(1 + back) if back else self._stage[-1]
        outputs = np.array([-back, 1 + back]) if back and scheme is BDF2 else outputs
        if scheme.conserving or not self._outputs_kept:
            self.system.assembler.begin()
            totals, outputs = self._totals(at_start=True, keep=True)[0].copy(), self._stage[0]
        if whole or self.system.comm.size == 1:
            self.frames.check_stretch(frame := self.frames.take(*self.integrator.motion(back), outputs), time)
        else:
            frame = self.frames.take_slabs(*self.integrator.motion(back), outputs)
            with together(self.system.comm):
                self.frames.check_stretch(frame, time)
        return frame | self.books.at(totals, scheme, step, back) | {"time": time, "load_factor": 1.0}

    def snapshot(self) -> dict[str, Array]:
        return snapshots.joined(self.own_part(), self.system)

    def own_part(self) -> dict[str, Array]:
        """Not collective: of a snapshot."""
        return snapshots.own_part(self.integrator, self.control, self.books)

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.restore_parts([arrays])

    def restore_parts(self, parts: Sequence[Mapping[str, Array]]) -> None:
        self._engage(BDF2 if "nodal earlier" in parts[0] else self._method)
        if len(self._gears) > 1:
            self.system.assembler.reload(lambda key: key.member is not None)
        self.books, self._outputs_kept = snapshots.restore(parts, self.integrator, self.control), False
        self.pacing = self._new_pacing()
