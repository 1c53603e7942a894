"""The usual measures of a gait."""

import math
from dataclasses import dataclass

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.results.result import Result


@dataclass(frozen=True)
class Gait:
    """Means over a span of time, which should be whole periods. Angles are about z, from +x.

    `speed` and `heading` are those of the centre of mass, and `turn_rate` that of the first rod's
    line from start to end. `cost_of_transport` is actuator work over weight times distance; it is
    NaN for a model that has no mass or does not move.
    """

    speed: float
    heading: float
    turn_rate: float
    power: float
    cost_of_transport: float


def gait(result: Result, start: float | None = None, end: float | None = None, gravity: float = 9.81) -> Gait:
    """By default over the second half of the run. Between frames, values are interpolated linearly."""
    times = result.times
    end = float(times[-1]) if end is None else end
    start = max(float(times[0]), end / 2) if start is None else start
    slack = 1e-9 * times[-1]
    if not times[0] - slack <= start < end <= times[-1] + slack:
        raise InputError(
            f"start = {start:g} and end = {end:g} must rise within the frames, {times[0]:g} to {times[-1]:g}"
        )

    def rate(series: Array) -> float:
        return float(np.diff(np.interp([start, end], times, series))[0] / (end - start))

    velocity = [rate(series) for series in result.center_of_mass.T]
    rod = result.rod(next(iter(result.layout.rods)))
    chord = np.diff(rod.position([0.0, rod.length]), axis=1)[:, 0]
    speed, power = math.hypot(*velocity), rate(result.energy.actuation)
    carried = result.mass * gravity * speed
    turn_rate = rate(np.unwrap(np.arctan2(chord[:, 1], chord[:, 0])))
    return Gait(
        speed,
        math.atan2(velocity[1], velocity[0]),
        turn_rate,
        power,
        power / carried if carried else math.nan,
    )
