"""An equilibrium that follows its inputs from one value to the next, and its slopes in them."""

import math

import numpy as np

from rodfem.analyses.drives import Drives
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.statics import raise_loads
from rodfem.errors import SolveError
from rodfem.lie import Array
from rodfem.parallel import Comm, largest
from rodfem.results.result import Result

#: In radians or rod lengths: the most that a step moves; the same where the way matters; a correction too
#: small to be a snap; and the motion that a difference quotient aims for.
_LONGEST, _REMEMBERED, _NO_SNAP, _NUDGE = 0.3, 0.1, 0.01, 1e-7
_SHORTEST_STEP, _MOST_STEPS, _MOST_CUTS, _MOST_ITERATIONS = 1e-7, 20_000, 500, 20
_SETTLED, _CREEP_STEP = 0.02, 1e-3
_LOST = "the contacts gave way and no equilibrium is found, so this solver has none; build a new one"
#: Of the penalty on stretch and shear. Most slopes are not iterated, so rounding must leave more digits.
_TAUTNESS = 1e-2
#: The share of a slope that may be left in error, where it is iterated; and a motion that is only rounding.
_SLOPE_ERROR, _ROUNDING = 1e-6, 1e-14


class Follower:
    """Collective. The solution is the system's iterate; it is accepted only when the next step begins, so
    friction keeps the way that it last slid.
    """

    def __init__(
        self, drives: Drives, tolerance: float, start: Result | None, friction: bool, comm: Comm | None
    ) -> None:
        self.drives, self.tolerance, model = drives, tolerance, drives.model
        self.equilibrium = equilibrium = Equilibrium(model, start, comm, friction=friction)
        raise_loads(equilibrium, equilibrium.stage_count)
        self.system = system = equilibrium.system
        drives.attach(system)
        self._tautness = system.assembler.clock["tautness"]
        #: Whether only poses and angles are unknown, under smooth laws, so that nothing needs watching.
        self._plain = not (
            equilibrium.in_contact
            or equilibrium.remembers
            or equilibrium.gauges
            or equilibrium.contacts.watched
            or system.flow
            or any(part.state_shapes for part in model.components)
            or any(field.has_own_laws for field in model.fields)
        )
        self._angles = (
            slice(system.assembler.step.pose_freedoms, None) if model.fields and self._plain else None
        )
        #: Whether a slender rod may be held against stretching, so that its penalty shows in a single solve.
        self._overheld = equilibrium.newton.slender and bool(
            sum(support.anchors for support in model.supports) > 1
            or model.joints
            or equilibrium.in_contact
            or system.grid.node_count > system.grid.first_extra
        )
        self._stride = _REMEMBERED if equilibrium.remembers else _LONGEST
        self._steps = _NUDGE * np.where(drives.values != 0, abs(drives.values), 1.0)
        #: How far a unit of each input moved the robot, when the slopes were last taken.
        self.sizes = np.zeros(len(drives.values))
        self._slopes: Array | None = None
        #: Whether the solver's matrix was taken near the solution, and whether at it.
        self._factored = self._exact = False
        self._lost = False

    def _size(self) -> tuple[float, float]:
        """Of the increment, and the share of it that is safe to take."""
        size, share = self.equilibrium.newton.measure()
        if self._angles:
            turn = abs(self.system.solver.vector[:, self._angles]).max(initial=0.0)
            size = max(
                size, turn if self.system.comm.size == 1 else largest(self.system.comm, np.array([turn]))[0]
            )
        return size, share

    def _correct(self) -> float:
        """Newton's method from the last solution, whose matrix predicts the way. Returns 0, or else the
        factor by which to shorten the step.
        """
        system, newton, loose = self.system, self.equilibrium.newton, self.tolerance**0.5
        fresh, self._factored, self._tautness[:] = not self._factored, False, _TAUTNESS
        predicted, corrected, previous, near, kinked = 0.0, 0.0, math.inf, False, False
        for iteration in range(_MOST_ITERATIONS):
            newton.direction(fresh)
            size, share = self._size()
            if not iteration:
                if size > _LONGEST:
                    return max(0.9 * _LONGEST / size, 1e-3)
                predicted = size
            elif not (corrected := corrected + size) <= (1.0 if kinked else max(0.3 * predicted, _NO_SNAP)):
                return 0.3
            change = system.update(share)
            if system.state.retract(system.assembler.step.increment, share):
                change = math.inf  # a tendon went slack or taut
            if system.comm.size > 1:
                change = float(largest(system.comm, np.array([change]))[0])
            kinked |= change == math.inf
            near = change <= _SETTLED and (size <= loose if fresh else near and size <= 0.5 * previous)
            if near and size * (1.0 if fresh else 2 * size / previous) <= self.tolerance:
                self._factored = True
                return 0.0
            fresh, previous = not near, size
        return 0.25

    def _converge(self, most: int) -> float:
        """The same, with all that Newton's method and the search for contacts can do."""
        self.forget_matrix()
        if not self.equilibrium.converge(most, self.tolerance):
            return 0.25
        far = self.equilibrium.moved() / self._stride
        return 0.0 if far <= 1 else 0.7 / far

    def _creep(self, last: Array) -> float:
        """Through one of the small snaps in which contacts give way, or else back to the last values."""
        equilibrium = self.equilibrium
        self.forget_matrix()
        if equilibrium.creep(equilibrium.progress, equilibrium.time):
            return 0.0
        self.drives.set(last)
        if not equilibrium.creep(equilibrium.progress, equilibrium.time):
            self._lost = True
            raise SolveError(_LOST)
        self.accept()
        return 0.25

    def _check(self) -> None:
        if self._lost:
            raise SolveError(_LOST)

    def _step_on(self) -> None:
        if self._plain:
            self.system.accept()
            self.system.state.stand_still()
        else:
            self.accept()

    def go(self, goal: Array) -> None:
        """Along a straight line. After a SolveError, it is at the last values that converged."""
        self._check()
        drives, equilibrium, self._slopes = self.drives, self.equilibrium, None
        origin, last, self._exact = drives.values, drives.values, False
        way, done, cuts = goal - origin, 0.0, 0
        step = longest = 1 / max(1.0, abs(way[drives.turning]).max(initial=0.0) / _LONGEST)
        self._step_on()
        for _ in range(_MOST_STEPS):
            creeping = equilibrium.contacts.active and step < min(longest, _CREEP_STEP)
            step, stuck = 8 * _CREEP_STEP if creeping else step, creeping or step < _SHORTEST_STEP
            share = 1.0 if done + step >= 1 - 1e-12 else done + step
            try:
                drives.set(goal if share == 1 else origin + share * way)
                if creeping:
                    cut = self._creep(last)
                else:
                    cut = (
                        self._correct() if self._plain and not stuck else self._converge(200 if stuck else 60)
                    )
            except BaseException:
                self._retreat(last)
                raise
            if cut:
                equilibrium.newton.effort.rejected += 1
                self._retreat(last)
                if stuck or (cuts := cuts + 1) > _MOST_CUTS:
                    break
                step = (share - done) * cut
                continue
            equilibrium.newton.effort.steps += 1
            if share == 1:
                return
            grown = min(2.0, 0.8 * self._stride / max(equilibrium.moved(), 1e-300))
            self._step_on()
            last, step, done = drives.values, min(longest, grown * (share - done)), share
        raise SolveError(
            equilibrium.rounding
            or f"the equilibrium ends {100 * done:.4g} % of the way to these inputs, at "
            f"{np.array2string(last, precision=6, separator=', ')}, where the robot snaps or nothing "
            "converges. Keep short of that, go another way, or pass it with follow_path or a dynamic run"
        )

    def _retreat(self, values: Array) -> None:
        self._factored = False
        self.drives.set(values)
        self.equilibrium.retreat()

    def accept(self) -> None:
        """Make the solution the start, from which frames are taken."""
        self.equilibrium.accept(self.equilibrium.progress)

    def forget_matrix(self) -> None:
        self._factored, self._tautness[:] = False, 1.0

    def factor(self) -> None:
        self._check()
        if not (self._factored and self._exact):
            self._tautness[:] = _TAUTNESS
            self.system.assemble(fresh=True)
            self.system.solver.factor()
            self._factored = self._exact = True

    def _settle(self, load: Array | float = 0.0) -> Array:
        """Go to the equilibrium under a small change, and return the motion."""
        system, vector = self.system, self.system.solver.vector
        motion, previous, fresh = np.zeros_like(vector), 0.0, False
        for iteration in range(3 * _MOST_ITERATIONS):
            system.assemble(fresh)
            if fresh:
                system.solver.factor()
            vector += load
            system.solve()
            size, motion = self._size()[0], motion + vector
            system.update(1.0)
            system.state.retract(system.assembler.step.increment, 1.0)
            ratio, previous = size / max(previous, size, _ROUNDING), size
            if iteration and size * ratio <= max(_SLOPE_ERROR * _NUDGE * (1 - ratio), _ROUNDING):
                return motion
            if fresh := iteration % 3 == 2 and ratio > 0.1 and float(self._tautness.max()) < 100:
                self._tautness *= 10
        raise SolveError("the slopes do not converge here; solve for other inputs nearby")

    def responses(self, loads: Array) -> Array:
        """The motions per unit of some loads on this rank's nodes."""
        self.factor()
        solver, moves, steps = self.system.solver, np.empty_like(loads), np.empty((len(loads), 1, 1))
        for i, load in enumerate(loads):
            solver.vector[:] = load
            solver.solve()
            moves[i] = solver.vector
            if self._overheld:
                steps[i] = _NUDGE / max(self._size()[0], 1e-300)
        if not self._overheld:
            return moves
        self._settle()
        moves = np.cumsum([self._settle(load) for load in steps * loads], axis=0) / steps
        self._settle()
        return moves

    def slopes(self) -> Array:
        """(inputs, this rank's nodes, freedoms): how the solution moves with each input."""
        if self._slopes is not None:
            return self._slopes
        system, drives, vector = self.system, self.drives, self.system.solver.vector
        self.factor()
        system.assemble(False)
        base, slopes = vector.copy(), np.empty((len(self._steps), *vector.shape))
        for i, value in enumerate(drives.values.tolist()):
            for _ in range(3):
                step = drives.nudge(i, asked := self._steps[i])
                system.assemble(False)
                drives.restore(i)
                vector -= base
                system.solve()
                moved = self._size()[0]
                if not math.isfinite(moved):
                    raise SolveError("the stiffness is singular here, so there is no Jacobian; move away")
                if abs(step) != asked or not moved or 1e-2 < moved / _NUDGE < 1e1:
                    break
                # Nothing tells an input's unit, so its step is fitted to the motion that it makes.
                better = min(asked * _NUDGE / moved, 1e-4 * max(abs(value), 1.0))
                self._steps[i] = max(better, 1e-11 * abs(value))
                if 0.5 < self._steps[i] / asked < 2:
                    break
            np.divide(vector, step, out=slopes[i])
            self.sizes[i] = moved / abs(step)
        if self._overheld:
            self._settle()
            motion = np.zeros_like(vector)
            for i, asked in enumerate(self._steps):
                step = drives.nudge(i, asked)
                try:
                    motion += self._settle()
                finally:
                    drives.restore(i)
                slopes[i] = motion / step
            self._settle()
        self._slopes = slopes
        return slopes

    def pose(self) -> Array:
        """Of all nodes, by a frame's rows."""
        self._check()
        state = self.system.state
        pose = state.stages[0].copy()
        pose[:, 4:] += state.start[:, 4:]
        return state.node_map.gather(pose)
