"""Statics under load control, in steps that follow one branch of equilibria."""

import logging
import time as clock
import warnings
from collections.abc import Sequence

from rodfem.analyses.equilibrium import Equilibrium
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.model.model import Model
from rodfem.model.values import items, non_negative
from rodfem.parallel import Comm
from rodfem.results.result import Result, check_resolution

_AIMED_MOVE = 0.5  # radians, or rod lengths, in a step
_NEGLIGIBLE_MOVE = 1e-5
_REMEMBERED_MOVE = 0.05  # where the way matters, as in plastic flow, whose error is of first order in it
_MOST_STEPS = 20_000
_log = logging.getLogger(__name__)


class LoadControl:
    """Collective. Takes an equilibrium along straight lines in (progress, time)."""

    def __init__(self, equilibrium: Equilibrium) -> None:
        self.equilibrium, self.pivots, self.unstable, self._doubtful = equilibrium, 0, 0, False
        self._aim = _REMEMBERED_MOVE if equilibrium.remembers else _AIMED_MOVE
        if not equilibrium.converge(most=200):
            raise SolveError(
                "with no load, no equilibrium is found near the initial "
                f"shape{equilibrium.newton.unsettled}; "
                "start from a state nearer to one"
            )
        equilibrium.accept(0.0)
        self.pivots, self.unstable = self._stability()

    def _stability(self) -> tuple[int, int]:
        equilibrium = self.equilibrium
        equilibrium.newton.direction(fresh=True)
        pivots = equilibrium.negative_pivots()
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
            return 1 / far if far > 2 else 0.0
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
        for _ in range(_MOST_STEPS):
            stuck = step < 1e-8 * max(done, 1e-5)
            # A mechanism, such as a pendulum, moves far under the least load: let it find its place.
            swinging = stuck and done < 1e-8
            share = 1e-3 if swinging else 1.0 if done + step * 1.05 >= 1 else done + step
            target = origin[0] + share * (progress - origin[0]), origin[1] + share * (time - origin[1])
            if swinging:
                equilibrium.load(*target)
            if stuck and not (swinging and equilibrium.converge(most=200)):
                break
            cut = 0.0 if swinging else self._try(*target)
            reason = "it is too long to converge on one branch"
            if not cut:
                moved, (pivots, unstable) = equilibrium.moved(), self._stability()
                # A long step can cross to the unstable twin of an imperfect branch; a short one cannot.
                if unstable > self.unstable and share - done > 1e-6 * share and not swinging:
                    cut, reason = 0.3, "it ends on an unstable branch"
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
            if share == 1:
                return
            step, done = (share - done) * min(2.5, self._aim / max(moved, 1e-300)), share
        raise SolveError(self._stuck(done >= 1e-8))

    def _stuck(self, under_way: bool) -> str:
        equilibrium = self.equilibrium
        stage, factor = divmod(equilibrium.progress, 1.0)
        where = f"t = {equilibrium.time:.6g}" if equilibrium.time else f"load factor {factor:.6g}"
        where += f" of stage {stage + 1:g}" if equilibrium.stage_count > 1 and not equilibrium.time else ""
        if not under_way:
            return f"no equilibrium is found beyond {where}{equilibrium.newton.unsettled}; the supports may leave a loaded motion free"
        return (
            f"the equilibrium ends at {where}: a limit point, where the rod snaps. Follow it with a path "
            "analysis (follow_path) or a dynamic one, or lower the load"
        )


def raise_loads(equilibrium: Equilibrium, stages: int, time: float = 0.0) -> LoadControl:
    equilibrium.time = time
    equilibrium.load(0.0)
    control = LoadControl(equilibrium)
    for stage in range(stages):
        control.go(stage + 1.0, time)
    return control


def solve_static(
    model: Model, *, times: Sequence[float] = (0.0,), start: Result | None = None, comm: Comm | None = None
) -> Result:
    """Collective: the equilibrium reached as loads, actuators and driven supports rise from zero.

    They are taken at the first of `times`, and then followed slowly through the others, with a
    frame at each. `start` is a shape to begin from. An unstable equilibrium gives a warning, and
    `stable` is False.
    """
    moments = [non_negative(time, "times") for time in items(times, "times")]
    if not moments or sorted(moments) != moments:
        raise InputError(f"times must be one or more times that rise, not {times!r}")
    launched = clock.perf_counter()
    equilibrium = Equilibrium(model, start, comm)
    ready = clock.perf_counter()
    control = raise_loads(equilibrium, equilibrium.stage_count, moments[0])
    found = [equilibrium.frame()]
    for time in moments[1:]:
        control.go(equilibrium.progress, time)
        found.append(equilibrium.frame())
    timing = {"setup_seconds": ready - launched, "solve_seconds": clock.perf_counter() - ready}
    result = equilibrium.result(found, stable=not control.unstable, **timing)
    check_resolution(result)
    if control.unstable:
        warnings.warn(
            "this equilibrium is unstable: the rod has passed a buckling load. Add a small imperfection, "
            "or switch onto the buckled branch with follow_path",
            AccuracyWarning,
            stacklevel=2,
        )
    return result
