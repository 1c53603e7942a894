"""The one entry point for running a system forward in time."""

from typing import Any

from odecore.birkhoff.scheme import DiscreteBirkhoff, run_birkhoff
from odecore.checks import brief, finite, fraction, positive
from odecore.errors import InputError
from odecore.integrators.runge_kutta import Gauss
from odecore.integrators.scheme import Integrator
from odecore.simulation.adaptive import run_adaptive
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.fixed import run_fixed, time_grid
from odecore.simulation.trajectory import Trajectory
from odecore.systems.dynamics import Dynamics, require_system
from odecore.systems.inputs import Inputs

DEFAULT_TOLERANCE = 1e-11


def simulate(
    system: Dynamics,
    start: Any,
    duration: float,
    *,
    method: Integrator | DiscreteBirkhoff | None = None,
    step: float | None = None,
    tolerance: float | None = None,
    inputs: Inputs | None = None,
    control: Any = None,
    start_time: float = 0.0,
) -> Trajectory:
    """Run a system from the state `start`, given as a sequence or by name.

    With a `step`, `method` (by default `Gauss(2)`) takes equal steps of at most that size. Without one, an
    adaptive Runge-Kutta method of order 8 keeps the relative error of each step under `tolerance`.
    `control` gives the values of `inputs`: numbers, formulas in time and state, u(t) or u(t, state).
    """
    duration, start_time = positive(duration, "duration"), finite(start_time, "start_time")
    if start_time + duration == start_time:
        raise InputError(
            f"a duration of {duration:g} is lost in rounding at start_time {start_time:g}; shift time"
        )
    state = require_system(system).checked_start(start, start_time)
    law = ControlLaw(system, inputs, control)
    if isinstance(method, type) or not isinstance(method, Integrator | DiscreteBirkhoff | None):
        raise InputError(f"method must be an integrator such as Gauss(2) or Rattle(), not {brief(method)}")
    if step is None:
        if method is not None:
            raise InputError(
                f"{method} takes fixed steps; give `step`, or leave `method` out for adaptive ones"
            )
        tolerance = DEFAULT_TOLERANCE if tolerance is None else fraction(tolerance, "tolerance", 3e-14)
        times, states, interpolant = run_adaptive(
            system, law, state, (start_time, start_time + duration), tolerance
        )
    else:
        if tolerance is not None:
            raise InputError("give either a fixed `step` or a `tolerance` for adaptive steps, not both")
        times = time_grid(start_time, duration, positive(step, "step"))
        if isinstance(method, DiscreteBirkhoff):
            return run_birkhoff(system, law, method, state, times)
        states, interpolant = run_fixed(system, law, method or Gauss(), state, times)
    return Trajectory(system, times, states, interpolant, law.along, inputs)
