"""Statics under load control, in steps that follow one branch of equilibria."""

import logging
import time as clock
import warnings
from collections.abc import Sequence

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.pacing import Pacing
from rodfem.analyses.run import Run
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.model.model import Model
from rodfem.model.values import flag, items, non_negative
from rodfem.parallel import Comm
from rodfem.results.result import Result, check_resolution
from rodfem.solvers.diagnosis import unfinite_law

_AIMED_MOVE = 0.5  # radians, or rod lengths, in a step
_NEGLIGIBLE_MOVE = 1e-5
_REMEMBERED_MOVE = 0.05  # where the way matters, as in plastic flow, whose error is of first order in it
_POLISH = 1e-6  # radians, or rod lengths
_MOST_STEPS = 20_000
_LEAPS = (1e-3, 1e-2, 0.1, 0.3, 1.0)  # of the way
_KICKS = (0.2, 0.03, 0.6)  # radians, or rod lengths
_CREEP_STEP = 1e-3  # of the way
_EVOLVING = 1e-6  # the tolerance of its steps
_log = logging.getLogger(__name__)


class LoadControl:
    """Collective. Takes an equilibrium along straight lines in (progress, time).

    With `switch`, it leaves a branch that turns unstable for the stable one beside it.
    """

    def __init__(self, equilibrium: Equilibrium, switch: bool = False) -> None:
        self._switch = switch = switch or equilibrium.closes
        self.equilibrium, self.pivots, self.unstable, self._doubtful = equilibrium, 0, 0, False
        self._aim = _REMEMBERED_MOVE if equilibrium.remembers else _AIMED_MOVE
        self._far = 0.0
        if not equilibrium.departure:
            equilibrium.relax()
        if not equilibrium.converge(most=200):
            unsettled = equilibrium.newton.unsettled
            raise SolveError(
                unfinite_law(equilibrium.system)
                or f"no equilibrium is found near the initial shape{unsettled}; give a `start` nearer to one"
            )
        equilibrium.accept(0.0)
        self.pivots, self.unstable = self._stability()
        if self.unstable and switch and self._leave():
            equilibrium.accept(0.0)
            self.pivots, self.unstable = self._stability()

    def _leave(self) -> bool:
        """From an unstable solution to a stable one under the same loading."""
        equilibrium = self.equilibrium
        for size in _KICKS:
            equilibrium.kick(size)
            if equilibrium.converge(most=100) and not self._stability()[1]:
                return True
            equilibrium.retreat()
            if not equilibrium.converge():
                break
        return False

    def _stability(self) -> tuple[int, int]:
        equilibrium = self.equilibrium
        equilibrium.newton.direction(fresh=True)
        pivots = equilibrium.negative_pivots()
        # This increment is at hand, and mends what a last one from an old matrix has left.
        if (
            not (equilibrium.in_contact or equilibrium.remembers)
            and equilibrium.newton.measure()[0] < _POLISH
        ):
            equilibrium.newton.take(1.0)
        known = pivots == self.pivots and not self._doubtful
        return pivots, self.unstable if known else equilibrium.unstable_directions(pivots)

    def _try(self, progress: float, time: float) -> float:
        """Solve at a loading. Returns 0, or else the factor by which to shorten the step."""
        equilibrium, newton = self.equilibrium, self.equilibrium.newton
        if (turn := equilibrium.driven_turn(progress, time)) > 2 * _AIMED_MOVE:
            return _AIMED_MOVE / turn
        equilibrium.load(progress, time)
        if equilibrium.in_contact or equilibrium.remembers:  # the slopes jump, so say nothing of the branch
            if not equilibrium.converge(most=60):
                return 0.25
            far = equilibrium.moved() / self._aim if equilibrium.remembers else 0.0
            # A mechanism moves as far under the least load, so shorter steps gain nothing.
            loose, self._far = equilibrium.progress % 1 == 0 and abs(far - self._far) < 0.01 * far, far
            return 1 / far if far > 2 and not loose else 0.0
        newton.direction(fresh=True)
        if (forward := newton.measure()[0]) > 2 * _AIMED_MOVE:
            return max(_AIMED_MOVE / forward, 1e-3)
        if not equilibrium.converge():
            return 0.25
        # On one branch, the slopes at both ends agree with the chord. Across a snap they do not.
        equilibrium.load(equilibrium.progress)
        newton.direction(fresh=False)
        slopes, chord = (forward, newton.measure()[0]), equilibrium.moved()
        equilibrium.load(progress, time)
        return (
            0.4
            if chord > _NEGLIGIBLE_MOVE and (chord > 1.7 * min(slopes) or chord < 0.4 * max(slopes))
            else 0.0
        )

    def go(self, progress: float, time: float) -> None:
        equilibrium, effort = self.equilibrium, self.equilibrium.newton.effort
        origin, done, step = (equilibrium.progress, equilibrium.time), 0.0, 1.0
        target, slopes = origin, list[float]()
        for _ in range(_MOST_STEPS):
            creeping = equilibrium.contacts.active and done > 0
            stuck = step < (_CREEP_STEP if creeping else 1e-8 * max(done, 1e-5))
            share = 1.0 if done + step * 1.05 >= 1 else done + step
            if stuck and not (
                share := (self._creep if creeping else self._leap)(origin, (progress, time), done)
            ):
                break
            target = origin[0] + share * (progress - origin[0]), origin[1] + share * (time - origin[1])
            cut = 0.0 if stuck else self._try(*target)
            reason = "it is too long to converge on one branch"
            if not cut:
                moved, (pivots, unstable) = equilibrium.moved(), self._stability()
                # A long step can cross to the unstable twin of an imperfect branch; a short one cannot.
                if unstable and not self.unstable and not stuck:
                    near = share - done <= (0.05 if self._switch else 1e-6) * share
                    if near and self._switch and self._leave():
                        moved, (pivots, unstable) = equilibrium.moved(), self._stability()
                    elif not near or (self._switch and share - done > 1e-6 * share):
                        cut, reason = 0.3, "it ends on an unstable branch"
                    elif self._switch:
                        raise SolveError(
                            "no stable equilibrium is found beside the one that buckles at "
                            f"{self._where()}; follow it with follow_path"
                        )
            if cut:
                _log.info("load %.6g, t = %.6g: the step is cut, as %s", *target, reason)
                effort.rejected += 1
                equilibrium.retreat()
                step = (share - done) * cut
                continue
            equilibrium.accept(*target)
            effort.steps += 1
            _log.info("load %.6g, t = %.6g: %s", *target, effort)
            self.pivots, self.unstable, self._doubtful = pivots, unstable, equilibrium.doubtful
            slopes.append(moved / (share - done))
            if share == 1:
                return
            step, done = (share - done) * min(2.5, self._aim / max(moved, 1e-300)), share
        raise SolveError(self._stuck(done >= 1e-8, slopes, target))

    def _creep(self, origin: tuple[float, float], goal: tuple[float, float], done: float) -> float:
        """Go through one of the small snaps in which contacts give way. Returns as `_leap` does."""
        share = min(1.0, done + 8 * _CREEP_STEP)
        return share * self.equilibrium.creep(*(a + share * (b - a) for a, b in zip(origin, goal)))

    def _leap(self, origin: tuple[float, float], goal: tuple[float, float], done: float) -> float:
        """Solve further on, where no short step converges. Returns the share of the way there, or else 0.

        A mechanism, such as a pendulum, moves far under the least load. Contacts give way in small snaps.
        """
        equilibrium, shares = self.equilibrium, [1e-3] if done < 1e-8 else []
        if equilibrium.in_contact or self._switch:
            # A slack line wrinkles under the first hundredth of its loads, in ways that it later forgets.
            shares += dict.fromkeys(min(1.0, done + more) for more in _LEAPS[2 * (done < 1e-2) :])
        for share in shares:
            equilibrium.load(*(a + share * (b - a) for a, b in zip(origin, goal)))
            if equilibrium.converge(most=200) and (share == 1e-3 or self._stability()[1] <= self.unstable):
                return share
            equilibrium.retreat()
        return 0.0

    def _where(self) -> str:
        equilibrium = self.equilibrium
        stage, factor = divmod(equilibrium.progress, 1.0)
        if equilibrium.departure:
            return f"{100 * factor:.4g} % of the way from the loading of `start`"
        if equilibrium.time:
            return f"t = {equilibrium.time:.6g}"
        return f"load factor {factor:.6g}" + (
            f" of stage {stage + 1:g}" if equilibrium.stage_count > 1 else ""
        )

    def _stuck(self, under_way: bool, slopes: list[float], target: tuple[float, float]) -> str:
        equilibrium, where = self.equilibrium, self._where()
        equilibrium.load(*target)
        equilibrium.converge()
        unsettled = equilibrium.newton.unsettled
        if law := unfinite_law(equilibrium.system):
            return f"no equilibrium is found beyond {where}, where {law}"
        if equilibrium.rounding:
            return f"no equilibrium converges beyond {where}: {equilibrium.rounding}"
        if not under_way:
            return f"no equilibrium is found beyond {where}{unsettled}; check that supports hold the loads"
        # Toward a limit point, the motion per unit of load grows without bound.
        if max(slopes[-3:]) < 30 * min(slopes):
            return f"no equilibrium converges beyond {where}{unsettled}; try a dynamic run"
        return (
            f"the equilibrium ends at {where}: a limit point, where the rod snaps. Follow it with a path "
            "analysis (follow_path) or a dynamic one, or lower the load"
        )


def _continued(equilibrium: Equilibrium, stages: int, time: float, switch: bool) -> LoadControl | None:
    """From `start`. None if that is no equilibrium, and leads to no stable one."""
    assert equilibrium.start is not None
    at_rest = "stable" in equilibrium.start.facts
    equilibrium.begin(stages, time, departing=True)
    try:
        control = LoadControl(equilibrium, switch)
        control.go(1.0, time)
        if at_rest or not control.unstable:
            equilibrium.arrive(stages)
            return control
    except SolveError:
        if at_rest:
            raise
    warnings.warn(
        "`start` is no equilibrium and leads to no stable one, so the loads rise from zero instead",
        AccuracyWarning,
        stacklevel=4,
    )
    equilibrium.return_to_start()
    return None


def raise_loads(
    equilibrium: Equilibrium, stages: int, time: float = 0.0, switch: bool = False
) -> LoadControl:
    if equilibrium.start is not None and (control := _continued(equilibrium, stages, time, switch)):
        return control
    # A rope that is laid round something would spring off it before any load held it there.
    laid = (
        stages
        and equilibrium.start is None
        and equilibrium.contacts.active
        and any(rod.initial for rod in equilibrium.model.rods)
    )
    equilibrium.begin(1 if laid else stages, time, departing=bool(laid))
    control = LoadControl(equilibrium, switch)
    for stage in range(stages):
        control.go(stage + 1.0, time)
        if equilibrium.departure:
            equilibrium.arrive(1)
    return control


def _evolved(first: Result, times: list[float]) -> Result:
    """A run with no inertia, from an equilibrium at t = 0."""
    run = Run(
        first.model, times[-1], times=times, start=first, comm=first.comm, tolerance=_EVOLVING, inertial=False
    )
    found = {frame["time"]: frame for due in run.steps() for frame in due}
    found[0.0] = {name: values[0] for name, values in first.data.items()}
    return Result.of(run.layout, [found[time] for time in times], run.facts(), first.model, first.comm)


def solve_static(
    model: Model,
    *,
    times: Sequence[float] = (0.0,),
    start: Result | None = None,
    switch: bool = False,
    evolve: bool = False,
    friction: bool = False,
    comm: Comm | None = None,
) -> Result:
    """Collective: the equilibrium reached as loads, actuators and driven supports rise from zero.

    They are taken at the first of `times`, and then followed slowly through the others, with a
    frame at each. A `start` is continued from, with the loads moving from its values to the new ones.
    An unstable equilibrium gives a warning, and `stable` is False; `switch` leaves it for a stable one.
    Fields and internal states are at rest, unless they `evolve` from t = 0, as creep does. With `friction`,
    contacts stick and slip on the way.
    """
    moments = [non_negative(time, "times") for time in items(times, "times")]
    if not moments or sorted(moments) != moments:
        raise InputError(f"times must be one or more times that rise, not {times!r}")
    launched = clock.perf_counter()
    equilibrium = Equilibrium(model, start, comm, flag(evolve, "evolve"), flag(friction, "friction"))
    ready = clock.perf_counter()
    control = raise_loads(equilibrium, equilibrium.stage_count, 0.0 if evolve else moments[0], switch)
    found, pacing = (
        [equilibrium.frame()],
        Pacing(equilibrium.system.grid, equilibrium.system.model.components, equilibrium.contacts.watched),
    )
    for time in () if evolve else moments[1:]:
        # Where the way matters, no turn of an input may be cut short.
        while equilibrium.remembers and equilibrium.time < time:
            pacing.survey(equilibrium.time, time, moments[-1])
            now = equilibrium.time
            control.go(
                equilibrium.progress,
                min(time, pacing.next_break(now), now + pacing.longest_step(now) / 8 + 1e-9 * time),
            )
        if not equilibrium.remembers:
            control.go(equilibrium.progress, time)
        found.append(equilibrium.frame())
    timing = {"setup_seconds": ready - launched, "solve_seconds": clock.perf_counter() - ready}
    result = equilibrium.result(found, stable=not control.unstable, **timing)
    if evolve and moments[-1]:
        result = _evolved(result, moments)
    check_resolution(result)
    if control.unstable:
        fields = any(field.has_own_laws for field in model.fields)
        cause = ", in the rod or in a field" if fields else ": the rod has passed a buckling load"
        warnings.warn(
            f"this equilibrium is unstable{cause}. Give switch=True to leave for the stable branch of a rod, "
            "or add a small imperfection",
            AccuracyWarning,
            stacklevel=2,
        )
    return result
