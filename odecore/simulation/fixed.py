"""Runs with a fixed step."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from odecore.checks import Array
from odecore.errors import InputError, SolveError
from odecore.integrators.scheme import Flow, Integrator, Step
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.stepper import Callbacks, Stepper
from odecore.symbolic.translation import Graph
from odecore.systems.dynamics import Dynamics
from odecore.systems.regularity import require_regular_path

MAX_STEPS = 10_000_000
_HERMITE_ORDER = 4

Interpolant = Callable[[Array], Array]


def time_grid(start_time: float, duration: float, step: float) -> Array:
    """Equal steps of at most `step` that end exactly at the end."""
    if duration / step > MAX_STEPS:
        raise InputError(
            f"{duration / step:.3g} steps exceed the limit of {MAX_STEPS}; lengthen the step or split the run"
        )
    return np.linspace(
        start_time, start_time + duration, max(1, math.ceil(duration / step * (1 - 1e-12))) + 1
    )


def run_fixed(
    system: Dynamics, law: ControlLaw, method: Integrator, start: Array, times: Array
) -> tuple[Array, Interpolant]:
    callbacks = Callbacks(law.count, law.at) if law.callback else None
    flow = Flow(system, law.inputs, None if law.inputs is None else callbacks or law.formula)

    def build(t: Graph, x: Graph, h: Graph) -> Step:
        step = method.step(flow, t, x, h)
        return replace(step, result=system.model.normalised(step.result))

    stepper = Stepper(build, len(start), len(times) - 1, callbacks)
    states = stepper.march(start, times)
    if len(states) < len(times):
        stalled(system, law, method, times, states)
    require_regular_path(system.model, times, states)
    if method.order <= _HERMITE_ORDER:
        return states, hermite(system, law, times, states)
    return states, lambda at: np.array([_partial_step(stepper, times, states, time) for time in at])


def stalled(system: Dynamics, law: ControlLaw, method: object, times: Array, states: Array) -> NoReturn:
    """Raise the error for a run whose next step failed, naming a singularity if one is near."""
    time, step = times[len(states) - 1], times[len(states)] - times[len(states) - 1]
    with np.errstate(all="ignore"):
        ahead = states[-1] + step * rates(system, law, np.array([time]), states[-1:])[0]
        require_regular_path(system.model, times[: len(states) + 1], np.vstack([states, ahead]), stalled=True)
    raise SolveError(
        f"{method} could not take the step of {step:g} from t = {time:g}, state {states[-1].tolist()}: "
        "its equations did not converge or the state overflowed. Use a smaller step"
    )


def rates(system: Dynamics, law: ControlLaw, times: Array, states: Array) -> Array:
    model = system.model
    free = model.evaluate(model.rate, times, states)
    if law.count:
        free += model.evaluate(law.columns, times, states) @ law.along(times, states)[:, :, None]
    return free[:, :, 0]


def hermite(system: Dynamics, law: ControlLaw, times: Array, states: Array) -> Interpolant:
    """Cubic interpolation of states and rates, set up on first use."""
    splines: list[CubicHermiteSpline] = []

    def interpolate(at: Array) -> Array:
        if not splines:
            splines.append(CubicHermiteSpline(times, states, rates(system, law, times, states)))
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
