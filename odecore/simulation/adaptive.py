"""Runs whose steps are chosen by error control, with SciPy's DOP853."""

from typing import Any

import numpy as np
from scipy.integrate import DOP853, OdeSolution

from odecore.checks import Array
from odecore.errors import OdecoreError, SolveError
from odecore.numeric.evaluation import Kernel
from odecore.numeric.graph import ca
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.events import Lookout
from odecore.simulation.stretch import Stretch, before_failure
from odecore.systems.regularity import require_regular_path

DEGREE = 7
MAX_STEPS = 200_000
_SMALL_COMPONENT = 1e-2
_PROBES = 32
_CHECK_EVERY = 1000
_CRAWL = 1e-6


class Adaptive:
    """Stretches of a run of some `duration`, under one law."""

    def __init__(self, law: ControlLaw, duration: float, tolerance: float) -> None:
        self.law, self.duration, self.tolerance = law, duration, tolerance
        self.model, (u, rate, _) = law.system.model, law.driven
        if law.callback is None:
            rate = ca.substitute(rate, u, law.formula(self.model.t, self.model.x))
        self._kernel = Kernel(self.model.compiled([self.model.t, self.model.x, u], [rate]))
        self._size = 0.0

    def rate(self, time: float, state: Array) -> Array:
        asked = self.law.callback is not None and np.isfinite(state).all()
        return self._kernel(time, state, self.law.at(time, state) if asked else 0.0)[0].ravel()

    def run(self, start: Array, span: tuple[float, float], lookout: Lookout) -> Stretch:
        times, states, failure = [span[0]], [start], None
        pieces: list[Any] = []
        try:
            with np.errstate(all="ignore"):
                self._march(self._solver(start, span, lookout), times, states, pieces, lookout)
        except OdecoreError as error:
            failure = error
        kept = before_failure(np.array(times), failure)
        times, states = times[kept], states[kept]
        dense = OdeSolution(times, pieces[: len(times) - 1]) if len(times) > 1 else None
        return Stretch(
            np.array(times),
            np.array(states),
            lambda at: dense(at).T if dense else np.tile(start, (len(at), 1)),
            failure,
        )

    def _solver(self, start: Array, span: tuple[float, float], lookout: Lookout) -> Any:
        self._size = self._size or np.abs(start).max()
        if self._size == 0:
            rates = [self.rate(time, start) for time in np.linspace(*span, _PROBES)]
            self._size = self.duration * np.nan_to_num(np.abs(rates)).max()
        if not np.isfinite(self.rate(span[0], start)).all():
            raise SolveError(
                f"the rate under this control is undefined at t = {span[0]:g}, state {start.tolist()}; "
                "check the formulas"
            )
        # A resting system would otherwise step over a short push, and a simple motion over its events.
        timed = self.law.count or lookout.triggers or ca.depends_on(self.model.rate, self.model.t)
        return DOP853(
            self.rate,
            span[0],
            start.copy(),
            span[1],
            rtol=self.tolerance,
            atol=self.tolerance * _SMALL_COMPONENT * (self._size or 1.0),
            max_step=self.duration / _PROBES if timed else np.inf,
        )

    def _march(
        self, solver: Any, times: list[float], states: list[Array], pieces: list[Any], lookout: Lookout
    ) -> None:
        while solver.status == "running" and len(times) <= MAX_STEPS and not lookout.fired:
            solver.step()
            if solver.status != "failed":
                pieces.append(piece := solver.dense_output())
                event = (
                    lookout.over_step(times[-1], solver.t, lambda at: pieces[-1](at).T)
                    if lookout.triggers
                    else None
                )
                times.append(solver.t if event is None else event)
                states.append(solver.y if event is None else piece(np.array([event]))[:, 0])
            if len(times) % _CHECK_EVERY == 0:
                require_regular_path(self.model, np.array(times), np.array(states))
                if times[-1] - times[-_CHECK_EVERY] < _CRAWL * (solver.t_bound - times[-1]):
                    break
        stalled = solver.status != "finished" and not lookout.fired
        require_regular_path(self.model, np.array(times), np.array(states), stalled=stalled)
        if stalled:
            cause = f"it took {MAX_STEPS} steps" if len(times) > MAX_STEPS else "the step size collapsed"
            raise SolveError(
                f"the run stopped at t = {times[-1]:g}, state {states[-1].tolist()}: {cause}. "
                "Look for a singularity there, or give a fixed `step`"
            )
