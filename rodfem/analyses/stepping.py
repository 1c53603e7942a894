"""Implicit Lie-group time stepping: one step at a time, with frames and snapshots between them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.analyses import frames
from rodfem.analyses.pacing import Pacing
from rodfem.analyses.schemes import SCHEMES
from rodfem.analyses.step_control import SHORTEST, StepControl
from rodfem.discrete.contacts import Contacts
from rodfem.discrete.group import TOTAL_PLACES
from rodfem.discrete.newton import Newton
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError
from rodfem.forms.term import ACCOUNTS
from rodfem.lie import Array
from rodfem.model.component import Component, choice
from rodfem.model.custom import Load
from rodfem.model.fluids import Drag, Fluid
from rodfem.model.ground import Ground
from rodfem.model.model import Model
from rodfem.model.obstacles import Obstacle
from rodfem.model.values import positive
from rodfem.parallel import Comm, largest, summed
from rodfem.results.result import Frame, Result

TIGHTEST_TOLERANCE = 1e-12
_TURN_WEIGHT = 0.02  # rod lengths that an error of one radian counts as
_MOST_JUMPS = 12
_MOST_ENERGY_CUTS = 8
_WORK = slice(0, len(ACCOUNTS))
_DECAY = [TOTAL_PLACES[name] for name in ("kinetic", "drag", "friction")]
_SUPPLIED = [TOTAL_PLACES[name] for name in ("actuation", "external", "gravity")]
_STORED = [TOTAL_PLACES[name] for name in ("kinetic", "elastic")]
_CONTROL = ("horizon", "proposed", "trusted", "steps", "stored", "lost")


@dataclass
class _Books:
    """Totals at the start of the run, and at the start and stages of the last step; and work so far."""

    first: Array
    last: Array
    work: Array


def _check_resisted(model: Model) -> None:
    """With no mass, drag or support, nothing decides where a part goes."""
    resisting = [load for load in model.loads if isinstance(load, Drag | Fluid | Load | Ground | Obstacle)]
    held = {rod.name for load in resisting for rod in model.rods_of(load)}
    held |= {place.rod for part in (*model.supports, *model.bodies, *resisting) for place in part.places()}
    others = (rod for rod in model.rods if rod.name not in held)
    held |= {rod.name for rod in others if rod.inertia_at(np.linspace(0, rod.length, 33))[0].any()}
    for rod in model.parts_apart_from(held):
        raise InputError(
            f"rod {rod.name!r} has no mass, drag or support, so its motion is undetermined; give it a "
            "density or an inertia, or add one of those"
        )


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
        self.scheme = SCHEMES[scheme]
        self.fixed_step = None if step is None else positive(step, "step")
        if not TIGHTEST_TOLERANCE <= positive(tolerance, "tolerance") < 1:
            raise InputError(f"tolerance must be from {TIGHTEST_TOLERANCE:g} to under 1, not {tolerance:g}")
        self.control = StepControl(self.scheme, float(tolerance), horizon, self.fixed_step or 1e-3 * horizon)
        self.system = system = System(model, comm, self.scheme.stages, self.scheme.conserving)
        _check_resisted(model)
        if start is not None:
            frames.start_from(system, start)
        self.newton, self.contacts = Newton(system), Contacts(system)
        self.pacing = Pacing(system.mesh, system.inputs.components)
        #: `jumps` counts the steps in a row that were too short to refine, and still too inaccurate.
        self.time, self.last_step, self.jumps = 0.0, 0.0, 0
        #: Of the tolerance that adaptive steps need; fixed ones are expected to be solved more fully.
        self.newton_share = 0.0 if self.scheme.conserving else 1e-3 if self.fixed_step else 1.0
        self._stage = np.eye(self.scheme.stages)
        self._begun = self._outputs_kept = False
        self._take_initial_state()

    def _take_initial_state(self) -> None:
        system = self.system
        system.set_time(np.zeros((system.stages, 1)))
        system.begin()
        if system.delays.delays:
            system.observe(at_start=True, keep=True)
            system.delays.restart(0.0, system.frame(system.start, system.velocity, self._stage[0])["strain"])
            system.evaluate(system.groups)
        system.assemble(fresh=True)
        self.newton.measure()
        for group in system.groups:
            group.take_laws()
        system.observe(at_start=True, keep=False)
        first = summed(system.comm, system.totals[0].copy())
        self.books = _Books(first, np.tile(first, (system.stages + 1, 1)), np.zeros(len(ACCOUNTS)))

    def replace(self, number: int, component: Component) -> None:
        """Give a component other values from now on."""
        old = self.system.inputs.components[number]
        if not component.can_replace(old):
            raise InputError(
                f"only the numbers and formulas that this {type(old).__name__} was built with can be set "
                "during a run; build a new model to change anything else"
            )
        self.system.replace(number, component)
        if component.timed_inputs != old.timed_inputs:
            self.pacing.take(self.system.inputs.components)

    def advance(self, limit: float) -> None:
        """Take one step, which ends at `limit` or before."""
        self.accept(self.solve_step(limit))

    def solve_step(self, limit: float) -> float:
        """Find and solve the next step without accepting it, and return its end."""
        control = self.control
        self.pacing.survey(self.time, limit, control.horizon)
        if (next_break := self.pacing.next_break(self.time)) < limit * (1 - 1e-13):
            limit = next_break
        shortest = SHORTEST * max(control.horizon, self.time) * 3**self.jumps
        spurious = 0
        while True:
            step = max(self._choose(limit), shortest)
            end = limit if step >= (limit - self.time) * (1 - 1e-9) else self.time + step
            step, at_floor = end - self.time, step <= 10 * shortest
            if not self.attempt(end):
                if at_floor:
                    raise SolveError(
                        f"no step converges at t = {self.time:.9g}, down to a length of {step:.3g}; the "
                        "model may have no solution here. Check for an input that jumps on a massless or "
                        "held part, a law that is not finite, or a mesh too coarse for the bending"
                    )
                control.proposed = control.trusted = step * self.contacts.cut
            elif spurious < _MOST_ENERGY_CUTS and not at_floor and self._makes_energy(step):
                spurious, control.proposed = spurious + 1, step / 2
            elif self.fixed_step:
                control.proposed = min(2 * control.proposed, self.fixed_step)
                break
            elif control.judge(step, self._estimate(step)):
                self.jumps = 0
                break
            elif at_floor:  # where there is no mass the state may truly jump
                self._count_jump(step)
                break
            self.newton.effort.rejected += 1
        return end

    def _makes_energy(self, step: float) -> bool:
        """An impact within a long step can end it in a rebound that is faster than the approach."""
        system = self.system
        if not self.contacts.stored_energy or self.scheme.conserving:
            return False
        system.observe(at_start=False, keep=False)
        totals = summed(system.comm, system.totals)
        supplied = step * self.scheme.weights @ totals[:, _SUPPLIED]
        gain = (totals[-1] - self.books.last[-1])[_STORED].sum() - supplied.sum()
        return bool(
            gain > self.contacts.stored_energy + 1e-3 * (abs(supplied).sum() + totals[-1, _STORED].sum())
        )

    def _count_jump(self, step: float) -> None:
        self.jumps += 1
        if self.jumps > _MOST_JUMPS:
            raise SolveError(
                f"the motion at t = {self.time:.9g} is too fast to follow with steps of {step:.3g}; it may "
                "be blowing up. Check the signs and sizes of feedback gains and loads"
            )

    def _choose(self, limit: float) -> float:
        longest = min(self.system.delays.delays, default=math.inf)
        if self.fixed_step:
            next_on_grid = (math.floor(self.time / self.fixed_step + 1e-6) + 1) * self.fixed_step
            step = min(self.control.proposed * (1 + 1e-6), longest, min(limit, next_on_grid) - self.time)
        else:
            step = self.control.toward(limit - self.time, min(longest, self.pacing.longest_step(self.time)))
        return self.pacing.without_whole_turns(self.time, step)

    def prepare(self, end: float) -> None:
        """Set the rates' coefficients and the inputs for the step that ends at `end`."""
        system, scheme, step = self.system, self.scheme, end - self.time
        first, second = scheme.coefficients
        system.coefficients[:] = (first + second / step) / step
        system.inputs.clock["step"].fill(step)
        system.inputs.clock["per_step"].fill(1 / step)
        system.set_time(scheme.input_times(self.time, end), end if scheme.conserving else None)
        if not self._begun:
            system.begin()
            self._begun = True

    def _guess(self, step: float, still: bool = False) -> None:
        system, scheme = self.system, self.scheme
        if step < 6 * self.last_step and not self.jumps and not still:
            system.extrapolate(scheme.past(step / self.last_step * scheme.fractions))
        else:
            motion = (0.0 if self.jumps or still else step) * scheme.fractions[:, None] * system.velocity
            system.state[..., :4] = lie.multiply(lie.exp(motion[..., :3]), system.start[:, :4])
            system.state[..., 4:] = motion[..., 3:]
        for group in system.groups:
            group.guess()

    def return_to(self, time: float) -> None:
        """Take the system's arrays, which the caller has replaced, as the state at this time."""
        self.time, self._begun = time, False

    def attempt(self, end: float) -> bool:
        """Solve the step that ends at `end`, without accepting it."""
        step = end - self.time
        tolerance = self.newton_share * self.control.newton_tolerance(step)
        self._outputs_kept = False
        # A fixed step may outrun the motion, and the extrapolated guess is then worse than none.
        twice = bool(self.fixed_step) and not self.contacts.active
        for still in (False, True) if twice else (False,):
            self._guess(step, still)
            self.prepare(end)
            solved = self.contacts.solve(lambda: self.newton.solve(max(tolerance, 1e-15)), self.time, end)
            if solved and (still or not twice or not self._spun_up(step)):
                return True
        return False

    def _spun_up(self, step: float) -> bool:
        """Whether a section gained half a turn per step, as on the false roots of a long step."""
        if self.scheme.conserving:
            return False
        system, seen = self.system, self.system.scratch_twist[0]
        system.rates(system.state, self.scheme.slopes[-1] / step, system.state[-1], seen)
        gain = step * abs(seen - system.velocity)[:, :3].max(initial=0.0)
        return bool(largest(system.comm, np.array([gain]))[0] > math.pi)

    def _estimate(self, step: float) -> float:
        """The step's polynomial misses the known velocity at its start by O(step^stages)."""
        system, scheme = self.system, self.scheme
        seen, known = system.scratch_twist[0], system.velocity
        system.rates(system.state, scheme.slopes[0] / step, system.start, seen)
        if scheme.conserving and self.last_step:
            # Against the trend of the last step, which leaves the third derivative.
            known = system.scratch_twist[1]
            system.rates(system.history, scheme.past_slope(0.0) / self.last_step, system.start, known)
            known[:] = system.velocity + (system.velocity - known) * (step / self.last_step)
        spun = self.control.spin_estimate(step, step * abs(system.velocity[:, :3]).max(initial=0.0))
        estimate = max(step * system.distance(seen, known, _TURN_WEIGHT), spun)
        return float(largest(system.comm, np.array([estimate]))[0])

    def accept(self, end: float) -> None:
        system, scheme, books, step = self.system, self.scheme, self.books, end - self.time
        system.observe(at_start=False, keep=True)
        books.last[0] = books.last[-1]
        books.last[1:] = summed(system.comm, system.totals)
        integrals = step * scheme.weights @ system.totals
        books.work += integrals[_WORK]
        kinetic, drag, friction = integrals[_DECAY].tolist()
        self.control.note(kinetic, -drag - friction)
        if system.delays.delays:
            strains = [system.frame(system.start, system.velocity, stage)["strain"] for stage in self._stage]
            system.delays.record(scheme.input_times(self.time, end)[:, 0], np.array(strains))
        if scheme.conserving:
            start = [*system.start.T[:4], 0.0, 0.0, 0.0]
            system.velocity[:] = lie.join(
                lie.screw_velocity(start, list(system.state[0].T), system.velocity.T, step)
            )
        else:
            system.rates(system.state, scheme.slopes[-1] / step, system.state[-1], system.velocity)
        system.accept()
        self.time, self.last_step, self._begun, self._outputs_kept = end, step, False, True
        self.newton.effort.steps += 1

    def frame(self, time: float | None = None) -> Frame:
        """The state now or, from the collocation polynomial, at a time within the last step."""
        system, scheme, books = self.system, self.scheme, self.books
        time = self.time if time is None else time
        back, work = (time - self.time) / (self.last_step or 1.0), books.work
        totals, outputs = books.last[-1].copy(), scheme.between(1 + back) if back else self._stage[-1]
        if scheme.conserving or not self._outputs_kept:
            system.begin()
            system.observe(at_start=True, keep=True)
            totals, outputs = summed(system.comm, system.totals[0].copy()), self._stage[0]
        pose, twist = system.start, system.velocity
        if back:
            pose, twist, weights = system.scratch_pose, system.scratch_twist[0], scheme.past(back)
            system.combine(system.history, weights, pose)
            system.rates(system.history, scheme.past_slope(back) / self.last_step, pose, twist)
            pose[:, 4:] += system.start[:, 4:]
            totals += weights @ (books.last[:-1] - books.last[-1])
            work = (
                work + self.last_step * (scheme.integral(1 + back) - scheme.weights) @ books.last[1:, _WORK]
            )
        frame = system.frame(pose, twist, outputs)
        frames.check_stretch(system, frame, time)
        return frame | frames.named_totals(totals, work, books.first) | {"time": time, "load_factor": 1.0}

    def snapshot(self) -> dict[str, Array]:
        """All that the next step depends on but the inputs: arrays by name, for any number of ranks."""
        system, control = self.system, self.control
        numbers = [self.time, self.last_step, self.jumps, *(getattr(control, name) for name in _CONTROL)]
        arrays = {"numbers": np.array(numbers), "effort": np.array(list(vars(self.newton.effort).values()))}
        arrays |= {f"nodal {name}": values for name, values in system.nodal().items()}
        arrays |= {f"books {name}": values.copy() for name, values in vars(self.books).items()}
        arrays |= {"delay times": system.delays.times.copy(), "delay strains": system.delays.strains.copy()}
        for label, (ids, values) in system.memory().items():
            arrays |= {f"ids {label}": ids, f"points {label}": values}
        return arrays

    def restore(self, arrays: dict[str, Any]) -> None:
        system, control = self.system, self.control

        def part(prefix: str) -> dict[str, Any]:
            return {name[len(prefix) :]: np.array(v) for name, v in arrays.items() if name.startswith(prefix)}

        self.time, self.last_step, jumps, *controls = map(float, arrays["numbers"])
        vars(control).update(zip(_CONTROL, controls))
        vars(self.newton.effort).update(zip(vars(self.newton.effort), map(int, arrays["effort"])))
        points = part("points ")
        self.contacts.memory = {label: (ids, points[label]) for label, ids in part("ids ").items()}
        system.replace_contacts([], reconnect=False)
        system.restore(part("nodal "), self.contacts.memory)
        self.books, self.jumps, self._begun, self._outputs_kept = (
            _Books(**part("books ")),
            int(jumps),
            False,
            False,
        )
        system.delays.times, system.delays.strains = part("delay ")["times"], part("delay ")["strains"]
        self.pacing = Pacing(system.mesh, system.inputs.components)
        system.set_time(np.full((system.stages, 1), self.time * (1 - 2e-15)))
