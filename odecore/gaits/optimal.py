"""The best gait, as a periodic `ControlProblem` that starts from travelling waves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from scipy.interpolate import make_interp_spline

from odecore.checks import Array, brief, finite, positive
from odecore.control.extremal import Minimum
from odecore.control.guesses import Guess
from odecore.control.optimisation import optimise, prepared
from odecore.control.problem import ControlProblem
from odecore.control.scales import nominal_start
from odecore.control.solve import (
    Listener,
    checked_finisher,
    checked_starts,
    presented,
    require_solvable,
    supervised,
)
from odecore.control.statement import as_bounds, as_duration
from odecore.errors import InputError, unknown_name
from odecore.gaits.gait import Gait
from odecore.gaits.loops import Loop, Loops
from odecore.geometry.groups import SE2
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.kinematic import KinematicSystem
from odecore.systems.system import System

_OBJECTIVES = ("efficiency", "speed", "turn")
_GAIN = "gain_per_period"
_GAIN_RANGE = (1e-3, 1e2)
_DRAWS, _FEWEST_DRAWS = 24, 6
_REPEATS = 1e-2


def optimal_gait(
    system: KinematicSystem | System,
    inputs: Inputs | None = None,
    *,
    objective: str = "efficiency",
    shape_bounds: Any = (-np.pi, np.pi),
    input_bounds: Any = None,
    period: Any = None,
    distance: float | None = None,
    turn: float | None = None,
    design: Any = None,
    tolerance: float = 1e-6,
    starts: int = 12,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Listener = None,
    workers: int | None = None,
) -> Gait:
    """One period of the best gait found for a system on SE2, with no guess.

    The `objective` is "efficiency", distance² / (period × work); "speed", within `input_bounds`; or
    "turn", angle² / (period × work). The first two travel along X, with the net `turn` given, by default
    none. A `distance`, or a `turn` to that objective, fixes what one period gains.

    A `System` is driven by `inputs`, by default forces on its shape, and its work is ∫ |u|² dt. If it has
    no `forces` to slow it, it would coast for nothing, so its gait begins and ends at rest.
    """
    finisher, (count, seed) = checked_finisher(None, tolerance, workers), checked_starts(starts, seed)
    with supervised(time_limit, progress):
        request = _Request.of(system, inputs, objective, shape_bounds, input_bounds, period, distance, turn)
        typical = request.best_loop(np.random.default_rng(seed), _DRAWS)
        problem = request.problem(typical, design)
        require_solvable(problem, None)
        line = prepared(problem, request.sizes(problem, typical))

        def guesser(attempt: int, generator: np.random.Generator) -> Guess:
            return request.guess(
                problem, request.best_loop(generator, max(_FEWEST_DRAWS, _DRAWS >> attempt // 2))
            )

        outcome = optimise(line, guesser, finisher, count, seed)
        if request.is_scale_free and not outcome.is_cut_short and (loop := _one_lap(outcome.minima[0])):
            outcome = optimise(line, lambda *_: request.guess(problem, loop), finisher, 1, seed)
    return presented(outcome, finisher, Gait)


@dataclass(frozen=True, eq=False)
class _Request:
    system: Dynamics
    inputs: Inputs
    objective: str
    shape_bounds: Array
    input_bounds: Array
    period: Any
    gain: float | None
    """The distance or angle of one period, if it is fixed."""
    turn: float
    loops: Loops

    @classmethod
    def of(
        cls,
        system: Any,
        inputs: Any,
        objective: Any,
        shape_bounds: Any,
        input_bounds: Any,
        period: Any,
        distance: Any,
        turn: Any,
    ) -> "_Request":
        if isinstance(system, System) and system.space.group == SE2:
            system = system.with_pose()
        if (
            not isinstance(system, System | KinematicSystem)
            or system.pose_group != SE2
            or system.model.positions == 3
        ):
            raise InputError(
                f"optimal_gait needs a KinematicSystem or a System on SE2 with a shape, not {brief(system)}; "
                "state other periodic problems as a ControlProblem"
            )
        if objective not in _OBJECTIVES:
            raise unknown_name("objective", objective, _OBJECTIVES)
        shape = system.names[3 : system.model.positions]
        inputs = inputs or (Inputs() if system.own_inputs else Forces(on=shape))
        limits = as_bounds(input_bounds, system.driven_by(inputs).u.numel(), "input_bounds")
        bounds = as_bounds(shape_bounds, len(shape), "shape_bounds")
        if objective == "speed" and not np.isfinite(limits).all():
            raise InputError("with an unbounded input there is no fastest gait; give `input_bounds` for all")
        if objective != "efficiency" and distance is not None:
            raise InputError(f"the objective {objective!r} leaves the distance free; leave `distance` out")
        gain = None if distance is None else positive(distance, "distance")
        angle = 0.0 if turn is None else finite(turn, "turn")
        if objective == "turn" and turn is not None and (gain := angle) == 0:
            raise InputError("the objective 'turn' needs a `turn` other than 0, or none")
        if system.own_inputs and len(shape) == 1:
            raise InputError(
                f"a loop in {shape[0]} alone retraces itself and goes nowhere; add a shape coordinate"
            )
        loops = Loops(system, inputs, bounds)
        if period is None and objective == "speed" and loops.is_kinematic:
            lap = 2 * np.pi * float((loops.reach / np.abs(limits).max(axis=1)).max())
            period = (lap / 20, 4 * lap)
        return cls(
            system,
            inputs,
            objective,
            bounds,
            limits,
            as_duration(1.0 if period is None else period),
            gain,
            angle,
            loops,
        )

    @property
    def is_scale_free(self) -> bool:
        """Whether two laps of a loop are as good as one."""
        paced = self.objective == "speed" and not isinstance(self.period, tuple)
        return self.loops.is_kinematic and self.gain is None and self.turn == 0 and not paced

    def gain_of(self, loop: Loop) -> float:
        return loop.turn if self.objective == "turn" else loop.distance

    def best_loop(self, generator: np.random.Generator, draws: int) -> Loop:
        period = float(np.mean(self.period)) / 4 if isinstance(self.period, tuple) else self.period
        period = max(period, self.period[0]) if isinstance(self.period, tuple) else period
        lopsided, sign = self.objective == "turn" or self.turn != 0, np.sign(self.gain or 1)

        def merit(loop: Loop) -> float:
            gain = loop.turn if self.objective == "turn" else loop.advance
            return sign * gain / (np.sqrt(loop.work) or 1.0)

        return max((self.loops.draw(generator, period, lopsided) for _ in range(draws)), key=merit)

    def unit(self, loop: Loop) -> float:
        """A size for the gain of one period."""
        if self.gain is not None:
            return abs(self.gain)
        if self.objective == "turn":
            return 1.0
        if isinstance(self.system, System):
            metric = self.system.model.evaluate(self.system.graph(self.system.metric), [0.0], loop.states[0])[
                0
            ]
            return float(np.sqrt(metric[2, 2] / metric[0, 0]))
        return float(np.abs(loop.states[:, :2]).max()) or 1.0

    def problem(self, typical: Loop, design: Any) -> ControlProblem:
        system, gain, names = (
            self.system,
            sp.Symbol(_GAIN) if self.gain is None else sp.Float(self.gain),
            self.system.names,
        )
        shape, velocities = system.state[3 : system.model.positions], names[system.model.positions :]
        resting = dict.fromkeys(velocities if getattr(system, "forces", None) is None else (), 0.0)
        periodic = {name: 0.0 for name in names[3:] if name not in resting}
        X, _, theta = system.state[:3]
        if self.objective == "turn":
            start, end, reached = {"theta": 0.0}, {}, theta
        else:
            start, end, reached, periodic["theta"] = {}, {"Y": 0.0}, X, self.turn
        u = system.input_symbols(len(self.input_bounds))
        power = sp.Symbol("power") if self.loops.is_kinematic else sum(part**2 for part in u)
        free = {_GAIN: tuple(self.unit(typical) * np.array(_GAIN_RANGE))} if self.gain is None else {}
        margins = [
            sign * (q - limit)
            for q, pair in zip(shape, self.shape_bounds)
            for sign, limit in zip((1, -1), pair)
            if np.isfinite(limit)
        ]
        return ControlProblem(
            system,
            self.inputs,
            start={"X": 0.0, "Y": 0.0} | start | resting,
            end=end | resting,
            end_equations=[reached - gain],
            duration=self.period,
            periodic=periodic,
            running_cost=1 / gain if self.objective == "speed" else power / gain**2,
            input_bounds=self.input_bounds,
            path_constraints=margins,
            design=free | dict(design or {}) if isinstance(design, Mapping | None) else design,
        )

    def guess(self, problem: ControlProblem, loop: Loop) -> Guess:
        form, loop = problem.formulation, loop if self.objective == "turn" else loop.along_x()
        first = nominal_start(problem, loop.period)
        first[: form.states] = loop.states[0]
        if self.gain is None:
            low, high = problem.design[_GAIN]
            first[form.designs.start] = np.clip(
                self.gain_of(loop), (10 if self.loops.is_kinematic else 300) * low, high / 10
            )
        constants = np.tile(form.remembering(first)[form.states :], (len(loop.states), 1))
        phases = np.linspace(0, 1, len(loop.states))
        return Guess(
            make_interp_spline(phases, np.hstack([loop.states, constants])),
            make_interp_spline(phases, loop.inputs),
        )

    def sizes(self, problem: ControlProblem, loop: Loop) -> Guess:
        """The guess, with a pose and velocities no smaller than a gait would have."""
        (states, inputs), least = self.guess(problem, loop), np.zeros(problem.formulation.size)
        least[:2], least[2] = (
            self.unit(loop) if self.objective != "turn" else np.abs(loop.states[:, :2]).max(),
            1.0,
        )
        moving = slice(self.loops.shape.stop, self.loops.size)
        least[moving] = 0.1 * np.abs(loop.states[:, moving]).max(initial=0.0)
        return Guess(lambda s: states(s) + least * np.sin(np.pi * s)[..., None], inputs)


def _one_lap(minimum: Minimum) -> Loop | None:
    """The first lap of a gait that runs through its loop several times."""
    path, form, s = minimum.path, minimum.task.form, np.linspace(0, 1, 49)
    period = float(path.states.values[0, 0, -1]) if form.free_time else minimum.task.problem.duration
    for laps in range(6, 1, -1):
        first, second = (path.states((lap + s) / laps)[:, : form.states] for lap in (0, 1))
        if np.abs(first - second)[:, 3:].max() < _REPEATS * np.ptp(first[:, 3:], axis=0).max():
            pace = 1 if form.free_time else laps
            return Loop(first, path.inputs(s / laps) / pace, period * pace / laps, 1.0)
    return None
