"""How a run changes with a parameter or with its start: the variational equations along it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

from odecore.checks import Array
from odecore.errors import SolveError
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.events import Trigger
from odecore.systems.dynamics import Dynamics

_TOLERANCE = 1e-10
_FEWEST_STEPS = 32


@dataclass(frozen=True, eq=False)
class Leg:
    """The nodes from `first` on, until the next leg: what moved them, and the events that ended them."""

    first: int
    system: Dynamics
    law: ControlLaw | None = None
    fired: tuple[Trigger, ...] = ()


def sensitivity(
    name: str,
    legs: list[tuple[ControlLaw, tuple[Trigger, ...], slice]],
    times: Array,
    states: Array,
    state_at: Callable[[Array], Array],
) -> Array:
    """∂x/∂name at fixed times, where `name` is a parameter or a component of the start."""
    system, sizes = legs[0][0].system, np.abs(states).max(axis=0)
    sizes = np.where(sizes > 0, sizes, sizes.max() or 1.0)
    unit = (
        sizes[system.names.index(name)]
        if name in system.names
        else abs(system.parameters.get(name, 0.0)) or 1.0
    )
    slopes, current = np.empty_like(states), (np.array(system.names) == name).astype(float)
    for index, (law, fired, nodes) in enumerate(legs):
        slopes[nodes] = _along_leg(name, law, times[nodes], state_at, current, sizes, unit)
        if index + 1 < len(legs):
            last, after = nodes.stop - 1, legs[index + 1][0]
            span = np.append(times[-1] - times[0], sizes)
            current = _across_event(name, (law, after), fired, times[last], states[last], slopes[last], span)
    return slopes


def _direction(name: str, system: Dynamics) -> Array:
    return np.array([float(other == name) for other in system.parameters])


def _along_leg(
    name: str,
    law: ControlLaw,
    times: Array,
    state_at: Callable[[Array], Array],
    start: Array,
    sizes: Array,
    unit: float,
) -> Array:
    if len(times) == 1:
        return start[None]
    direction, last = _direction(name, law.system), np.nextafter(times[-1], times[0])

    def rate(time: float, slope: Array) -> Array:
        time = min(time, last)
        return law.linearised(time, state_at(np.array([time]))[0], sizes)[1] @ np.append(slope, direction)

    run = solve_ivp(
        rate,
        (times[0], times[-1]),
        start,
        "DOP853",
        t_eval=times,
        rtol=_TOLERANCE,
        atol=1e-2 * _TOLERANCE * sizes / unit,
        max_step=(times[-1] - times[0]) / min(_FEWEST_STEPS, len(times)),
    )
    if not (run.success and np.isfinite(run.y).all()):
        raise SolveError(f"the sensitivity to {name} could not be integrated along this run ({run.message})")
    return run.y.T


def _across_event(
    name: str,
    laws: tuple[ControlLaw, ControlLaw],
    fired: tuple[Trigger, ...],
    time: float,
    state: Array,
    slope: Array,
    sizes: Array,
) -> Array:
    """The event moves by `delay`, during which the state follows the old law in place of the new."""
    direction, at = _direction(name, laws[0].system), np.array([time])
    arriving, normal = laws[0].rates(at, state[None])[0], fired[0].condition.slopes(time, state, sizes)[0]
    approach = normal[: 1 + len(state)] @ np.append(1.0, arriving)
    if approach == 0:
        raise SolveError(f"the run grazes {fired[0].label} at t = {time:g}, so it has no derivative there")
    delay = -normal[1:] @ np.append(slope, direction) / approach
    slope = slope + arriving * delay
    for trigger in fired:
        slope = trigger.reset.slopes(time, state, sizes) @ np.concatenate([[delay], slope, direction])
        state = trigger.reset.at(time, state)
    return slope - laws[1].rates(at, state[None])[0] * delay
