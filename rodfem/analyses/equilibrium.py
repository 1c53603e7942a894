"""Equilibrium at one point of a loading: what statics, continuation and modes have in common."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from rodfem.analyses.departure import Departure
from rodfem.analyses.frames import Frames
from rodfem.analyses.ledger import named_totals
from rodfem.analyses.sampling import check_sampling
from rodfem.analyses.starts import start_from
from rodfem.errors import AccuracyWarning, InputError
from rodfem.forms.accounts import ACCOUNTS
from rodfem.lie import Array
from rodfem.model.component import Input
from rodfem.model.model import Model, require_model
from rodfem.model.supports import Support
from rodfem.model.values import profiles
from rodfem.parallel import Comm, largest, summed
from rodfem.results.result import Frame, Result
from rodfem.solvers.contacts import Contacts
from rodfem.solvers.diagnosis import broken_constraint, misfits
from rodfem.solvers.newton import Newton
from rodfem.solvers.system import System

TOLERANCE = 1e-12
_PER_LOAD_STEP = 1e-40  # so slow that only dry friction feels it
_MOST_MISFIT = 0.1  # rod lengths or radians by which a joint is drawn together unasked
_MOST_RELAXING, _MOST_CREEPING = 80, 300
_LEAST_DRAG, _FIRST_DRAG, _MOST_DRAG = 0.1, 1e4, 1e14  # over the stiffness of the softest bending
_LONGEST_CREEP = 0.1  # radians or rod lengths, in one step
_SETTLING, _FREEZING = 1e-6, 1e30  # of the slowest rate of a field or a state


@dataclass(frozen=True, eq=False)
class _Gauge(Support):
    """Picks one of the equal equilibria of a part that nothing holds. It must carry no load."""

    released: bool = False

    def derived_inputs(self) -> dict[str, Input]:
        return {"held": profiles([0.0 if self.released else 1.0] * 6, "fixed", 6)}


def _gauges(model: Model, friction: bool) -> list[_Gauge]:
    held = {support.at.rod for support in model.supports if support.anchors}
    for number, load in enumerate(model.loads, model.first_of("loads")):
        held |= {
            rod.name
            for rod in model.rods_touched(number)
            if load.one_sided(model) or (friction and load.rubs)
        }
    return [_Gauge(rod.start) for rod in model.parts_apart_from(held)]


class Equilibrium:
    """Collective. `progress` runs from 0 through the stages, one unit for each.

    During a `departure` it is the share of that way. Fields and states stay as they are if `frozen`, and
    contacts stick and slip if `friction`.
    """

    def __init__(
        self,
        model: Model,
        start: Result | None,
        comm: Comm | None,
        frozen: bool = False,
        friction: bool = False,
    ) -> None:
        require_model(model)
        self.model, self.gauges, self.start = model, _gauges(model, friction), start
        self.frozen = frozen
        #: Why rounding may be what stops a solve, if it may.
        self.rounding = next((rod._rounding for rod in model.rods if rod._rounding), "")
        if self.rounding:
            warnings.warn(self.rounding, AccuracyWarning, stacklevel=2)
        self.departure: Departure | None = None
        self._gaps: dict[int, Array] = {}
        self.in_contact = any(part.one_sided(model) for part in model.components)
        self.slides = friction or any(part.slides for part in model.components)
        self.remembers = friction or any(part.remembers for part in model.components)
        self.closes = any(joint.close for joint in model.joints)
        gauged = replace(model, supports=[*model.supports, *self.gauges]) if self.gauges else model
        if eased := {rod.name: rod for joint in model.joints if (rod := joint.eased(model))}:
            gauged = replace(gauged, rods=[eased.get(rod.name, rod) for rod in model.rods])
        self.system = system = System(gauged, comm, slack=1e-6)
        if start is not None:
            start_from(system, start)
        system.state.velocity[:] = 0.0
        if self.slides:
            system.assembler.coefficients[0] = system.assembler.clock["per_step"][:] = _PER_LOAD_STEP
            system.assembler.clock["gripping"][:] = friction
        self.newton, self.contacts, self.frames = Newton(system), Contacts(system), Frames(system)
        self.contacts.exact = True
        stages = sorted({component.stage for component in model.components} or {1})
        self.stage_count = len(stages)
        self._stages = np.array(
            [stages.index(c.stage) if c.stage in stages else 0 for c in gauged.components]
        )
        self.progress = self.time = 0.0
        #: Whether the last stage may go below 0 and above 1, as it does on a path.
        self.unbounded = False
        #: Whether the last look at the eigenvalues found one too near zero to judge.
        self.doubtful = False
        self.slowest_rate = np.inf
        self.load(self.stage_count)
        self.retreat()
        if frozen:
            self.newton.magnitudes.record[2] = 1e300  # no change of theirs is large
        if system.grid.layout.fields:
            system.assemble(fresh=True)
            self.slowest_rate = self.newton.magnitudes.slowest_rate()
            system.assembler.clock["settling"][:] = (_FREEZING if frozen else _SETTLING) * (
                self.slowest_rate if self.slowest_rate < np.inf else 1.0
            )

    def begin(self, stages: int, time: float, departing: bool) -> None:
        """Stand at the start: under its own loading if `departing` for that of so many stages, or else with
        none.
        """
        system, self.departure, self._gaps, self.progress, self.time = self.system, None, {}, 0.0, time
        check_sampling(system.grid, self.model.components, self.contacts.watched, np.array([time]))
        self.load(0.0)
        if departing:
            self.departure = Departure(system, self.contacts, self.start, self.levels(stages), time)
        else:
            self._gaps = {number: gap for number, gap in misfits(system).items() if abs(gap).max() > 1e-12}
            self.contacts.settle(time)
        joints = [
            n for n, joint in enumerate(self.model.joints, system.model.first_of("joints")) if not joint.close
        ]
        if broken := broken_constraint(
            system, {n: gap for n, gap in misfits(system).items() if n in joints}, _MOST_MISFIT
        ):
            raise InputError(
                f"at the start, {broken}; joined places must start as they lie when stress-free, unless "
                "the joint has close=True"
            )
        self.load(0.0)
        self.contacts.check_start(time)

    def arrive(self, stages: int) -> None:
        self.departure, self.progress = None, float(stages)
        self.load(self.progress)

    def return_to_start(self) -> None:
        assert self.departure and self.start
        self.departure.apply(1.0)
        self.contacts.forget()
        start_from(self.system, self.start)
        self.system.state.velocity[:] = 0.0
        self.retreat()

    def levels(self, progress: float) -> Array:
        risen = progress - self._stages
        last = (self._stages == self.stage_count - 1) & self.unbounded
        return np.where(last, risen, np.clip(risen, 0.0, 1.0))

    def load(self, progress: float, time: float | None = None) -> None:
        if self.departure:
            self.departure.apply(progress)
        else:
            self.system.assembler.set_levels(levels := self.levels(progress))
            self.system.assembler.set_gaps(
                {n: (1 - min(levels[n], 1.0)) * gap for n, gap in self._gaps.items()}
            )
        self._next_time = self.time if time is None else time
        self.system.assembler.set_time(np.array([[self._next_time]]))

    def driven_turn(self, progress: float, time: float) -> float:
        """The most that a support turns on the way to another loading."""
        if self.departure:
            return abs(progress - self.progress) * self.departure.driven_turn(time)
        turn, share = 0.0, np.linspace(0.0, 1.0, 9)
        before, after = self.levels(self.progress), self.levels(progress)
        for number, support in enumerate(self.system.assembler.inputs.components):
            if any(value.constant != 0 for value in support.driven_rotation):
                level = before[number] + share * (after[number] - before[number])
                times, length = (
                    self.time + share * (time - self.time),
                    self.model.rod(support.places()[0].rod).length,
                )
                turn = max(
                    turn,
                    sum(
                        abs(np.diff(level * value(0.0, times, length))).sum()
                        for value in support.driven_rotation
                    ),
                )
        return turn

    def retreat(self) -> None:
        """Go back to the last accepted state."""
        self.system.state.stand_still()
        self.system.assembler.begin()
        self.system.guess()

    def converge(self, most: int = 25, tolerance: float = TOLERANCE) -> bool:
        """Newton's method at the present loading, with contacts found again until they stay."""
        return self.contacts.solve(lambda: self.newton.solve(tolerance, most), self.time, self._next_time)

    def creep(self, progress: float, time: float) -> bool:
        """Solve at a loading just beyond a snap, by letting the rods creep through it against a drag that
        fades. This accepts the states on the way, so there is no going back if it fails.
        """
        system, drag = self.system, _FIRST_DRAG
        try:
            for _ in range(_MOST_CREEPING):
                self.load(progress, time)
                system.drag = drag if drag > _LEAST_DRAG else 0.0
                if self.converge(most=30) and self.moved() < _LONGEST_CREEP:
                    if system.drag * self.moved() <= 1e3 * TOLERANCE:  # the drag holds nothing
                        return True
                    drag /= 100 if self.moved() < 1e-5 else 4
                    self.accept(progress, time)
                elif (drag := 8 * max(drag, _LEAST_DRAG)) > _MOST_DRAG:
                    break
                else:
                    self.retreat()
            self.retreat()
            return False
        finally:
            system.drag = 0.0

    def relax(self) -> None:
        """Let fields run as they would in time, while they are where Newton's method would go uphill."""
        if self.frozen or not any(field.has_own_laws for field in self.model.fields):
            return
        settling, newton = self.system.assembler.clock["settling"], self.newton
        usual, rate = float(settling.max()), float(settling.max()) / _SETTLING

        def pivots(shift: float) -> int:
            settling[:] = shift
            newton.direction(fresh=True)
            return self.negative_pivots()

        if pivots(usual):
            still, rate = pivots(1e9 * rate), 1e-3 * rate
            for _ in range(_MOST_RELAXING):
                if pivots(usual) == still:
                    break
                if pivots(rate) != still:
                    rate *= 2
                    continue
                pivots(2 * rate)
                newton.take(newton.measure()[1])
                if newton.drift < TOLERANCE:
                    break
        settling[:] = usual

    def moved(self) -> float:
        """The largest turn, or shift in rod lengths, since the last accepted state."""
        system, state = self.system, self.system.state
        turn = 2 * np.linalg.norm(state.stages[0, :, :4] - state.start[:, :4], axis=1).max(initial=0.0)
        shift = (np.linalg.norm(state.stages[0, :, 4:7], axis=1) / state.error_length).max(initial=0.0)
        return float(largest(system.comm, np.array([max(turn, shift)]))[0])

    def accept(self, progress: float, time: float | None = None) -> None:
        self.progress, self.time = progress, self.time if time is None else time
        self.load(progress)
        self.contacts.settle(self.time)
        if self.gauges and not self.system.drag and (progress == 1 or not self.departure):
            self._check_gauges(self.frame(accepted=False))
        self.contacts.accept()
        self.system.accept()
        self.newton.magnitudes.keep()
        self.retreat()

    def _check_gauges(self, frame: Frame) -> None:
        for gauge, reaction in zip(self.gauges, frame["reactions"][len(self.model.supports) :]):
            rod = self.model.rod(gauge.at.rod)
            units = np.repeat([1 / rod.length, 1.0], 3)
            soft = rod.stiffness_at(0.0).diagonal()[:3].min() / rod.length**2
            if abs(reaction * units).max() > 1e-6 * abs(frame["stress"] * units).max() + 1e-9 * soft:
                raise InputError(
                    f"rod {rod.name!r} has no support and its loads do not balance, so it has no static "
                    "equilibrium; add a support, or run a dynamic analysis"
                )

    def release(self) -> None:
        """Let the parts that nothing holds move freely again."""
        for gauge in self.gauges:
            self.system.assembler.replace(self.system.model.number_of(gauge), replace(gauge, released=True))

    def negative_pivots(self) -> int:
        """Of the factored tangent: for a symmetric one, the number of its negative eigenvalues."""
        return self.system.solver.factors().negative_pivots()

    def unstable_directions(self, pivots: int) -> int:
        """Pivots also turn negative through rounding and asymmetry, so ask the eigenvalues."""
        self.doubtful = False
        if not pivots:
            return 0
        from rodfem.solvers.eigen import Spectrum

        self.release()
        values, _, noise = Spectrum(self.system).stiffnesses(
            12 + 6 * len(self.gauges) + 2 * min(pivots, 20), 0.0 if self.frozen else self.slowest_rate
        )
        for gauge in self.gauges:
            self.system.assembler.replace(self.system.model.number_of(gauge), gauge)
        self.doubtful = bool((abs(values) < 0.1 + noise).any())
        return int((values < -noise).sum())

    def kick(self, size: float) -> None:
        """Move the iterate along the direction of least stiffness, by so many radians or rod lengths."""
        from rodfem.solvers.eigen import Spectrum

        direction, vector = Spectrum(self.system).weakest(), self.system.solver.vector
        self.system.assemble(fresh=True)
        vector[:] = direction[: vector.size].reshape(vector.shape)
        vector *= size / self.newton.measure()[0]
        self.newton.take(1.0)

    def frame(self, accepted: bool = True) -> Frame:
        """The accepted state, with the stresses of the present iterate; or that iterate, with the gauges."""
        system = self.system
        system.assembler.observe(at_start=accepted, keep=True)
        totals = summed(system.comm, system.assembler.totals[0].copy())
        frame = self.frames.take(system.state.start, system.state.velocity, np.ones(1))
        factor = self.progress - (self.stage_count - 1)
        self.frames.check_stretch(frame, factor, "load factor")
        if accepted:
            frame["reactions"] = frame["reactions"][: len(self.model.supports)]
        ledger = named_totals(totals, np.zeros(len(ACCOUNTS)), totals)
        return frame | ledger | {"time": self.time, "load_factor": factor}

    def result(self, found: list[Frame], **facts: object) -> Result:
        layout = self.system.grid.layout
        layout = replace(layout, supports=layout.supports[: len(self.model.supports)])
        return Result.of(layout, found, facts | vars(self.newton.effort), self.model, self.system.comm)
