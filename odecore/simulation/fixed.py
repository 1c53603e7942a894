"""Runs with a fixed step."""

import math
from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from odecore.checks import Array
from odecore.errors import InputError, OdecoreError, SolveError
from odecore.integrators.scheme import Flow, Integrator, Step
from odecore.numeric.graph import Graph
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.events import Lookout
from odecore.simulation.stepper import Callbacks, Stepper
from odecore.simulation.stretch import Interpolant, Stretch, before_failure
from odecore.systems.regularity import require_regular_path

MAX_STEPS = 10_000_000
HERMITE_DEGREE = 3
_BLOCK = 200
_SLIVER = 1e-9


def time_grid(start_time: float, duration: float, step: float) -> Array:
    """Equal steps of at most `step` that end exactly at the end."""
    if duration / step > MAX_STEPS:
        raise InputError(
            f"{duration / step:.3g} steps exceed the limit of {MAX_STEPS}; lengthen the step or split the run"
        )
    return np.linspace(
        start_time, start_time + duration, max(1, math.ceil(duration / step * (1 - 1e-12))) + 1
    )


class Fixed:
    """Stretches of a run on a `grid`, under one law. A step in which an event occurs is taken in two."""

    def __init__(self, law: ControlLaw, method: Integrator, grid: Array) -> None:
        self.law, self.method, self.grid, system = law, method, grid, law.system
        callbacks = Callbacks(law.count, law.at) if law.callback else None
        flow = Flow(system, law.inputs, None if law.inputs is None else callbacks or law.formula)

        def build(t: Graph, x: Graph, h: Graph) -> Step:
            step = method.step(flow, t, x, h)
            return replace(step, result=system.model.normalised(step.result))

        self._stepper = Stepper(build, len(system.state), len(grid) - 1, callbacks)

    def run(self, start: Array, span: tuple[float, float], lookout: Lookout) -> Stretch:
        first = np.searchsorted(self.grid[:-1], span[0] + _SLIVER * (self.grid[1] - self.grid[0]))
        planned = np.append(span[0], self.grid[first:])
        blocks, times, failure = [start[None]], planned, None
        try:
            times = self._march(planned, blocks, lookout)
            if len(times) > sum(map(len, blocks)):
                stalled(self.law, self.method, times, np.vstack(blocks))
            require_regular_path(self.law.system.model, times, np.vstack(blocks))
        except OdecoreError as error:
            failure = error
        states = np.vstack(blocks)[before_failure(times, failure)]
        times = times[: len(states)]
        if self.method.order <= HERMITE_DEGREE + 1:
            return Stretch(times, states, hermite(self.law, times, states), failure)
        return Stretch(times, states, self._partial_steps(times, states), failure)

    def _march(self, planned: Array, blocks: list[Array], lookout: Lookout) -> Array:
        """Append states to `blocks`, and return the times that they should reach."""
        size = _BLOCK if lookout.triggers else len(planned)
        for done in range(0, len(planned) - 1, size):
            wanted = planned[done : done + size + 1]
            states = self._stepper.march(blocks[-1][-1], wanted)
            times = wanted[: len(states)]
            between = self._partial_steps(times, states)
            if (
                lookout.triggers
                and len(states) > 1
                and (event := lookout.over_nodes(times, states, between)) is not None
            ):
                passed = int(np.searchsorted(times, event))
                blocks.append(np.vstack([states[1:passed], between(np.array([event]))]))
                return np.append(planned[: done + passed], event)
            blocks.append(states[1:])
            if len(states) < len(wanted):
                break
        return planned

    def _partial_steps(self, times: Array, states: Array) -> Interpolant:
        return lambda at: np.array([_partial_step(self._stepper, times, states, time) for time in at])


def stalled(law: ControlLaw, method: object, times: Array, states: Array) -> NoReturn:
    """Raise the error for a run whose next step failed, naming a singularity if one is near."""
    time, step = times[len(states) - 1], times[len(states)] - times[len(states) - 1]
    with np.errstate(all="ignore"):
        ahead = states[-1] + step * law.rates(np.array([time]), states[-1:])[0]
        require_regular_path(
            law.system.model, times[: len(states) + 1], np.vstack([states, ahead]), stalled=True
        )
    raise SolveError(
        f"{method} could not take the step of {step:g} from t = {time:g}, state {states[-1].tolist()}: "
        "its equations did not converge or the state overflowed. Use a smaller step"
    )


def hermite(law: ControlLaw, times: Array, states: Array) -> Interpolant:
    """Cubic interpolation of states and rates, set up on first use."""
    splines: list[CubicHermiteSpline] = []

    def interpolate(at: Array) -> Array:
        if not splines:
            splines.append(CubicHermiteSpline(times, states, law.rates(times, states)))
        return splines[0](at)

    return interpolate


def _partial_step(stepper: Stepper, times: Array, states: Array, time: float) -> Array:
    """A shortened step of the scheme itself, which keeps its order between the nodes."""
    node = int(np.searchsorted(times, time, side="right")) - 1
    state = (
        states[node]
        if time == times[node]
        else stepper.advance(states[node], times[node], time - times[node])
    )
    if state is None:
        raise SolveError(f"could not interpolate at t = {time:g}; run again with a smaller step")
    return state
