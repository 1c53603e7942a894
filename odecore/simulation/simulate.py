"""The one entry point for running a system forward in time."""

from collections.abc import Sequence
from typing import Any

from odecore.checks import brief, finite, fraction, positive
from odecore.errors import InputError
from odecore.integrators.runge_kutta import Gauss
from odecore.integrators.scheme import Integrator
from odecore.simulation.adaptive import DEGREE, Adaptive
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.discrete_birkhoff import DiscreteBirkhoff, run_birkhoff
from odecore.simulation.events import Event
from odecore.simulation.fixed import HERMITE_DEGREE, Fixed, time_grid
from odecore.simulation.hybrid import HybridRun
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
    events: Event | Sequence[Event] = (),
) -> Trajectory:
    """Run a system from the state `start`, given as a sequence or by name.

    With a `step`, `method` (by default `Gauss(2)`) takes equal steps of at most that size. Without one, an
    adaptive Runge-Kutta method of order 8 keeps the relative error of each step under `tolerance`.
    `control` gives the values of `inputs`: numbers, formulas in time and state, u(t) or u(t, state).
    `events` stop the run, or change it. An error holds the path so far in its `trajectory`.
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
        accuracy = DEFAULT_TOLERANCE if tolerance is None else fraction(tolerance, "tolerance", 3e-14)
        run = HybridRun(law, control, events, lambda law: Adaptive(law, duration, accuracy))
        return run.run(state, (start_time, start_time + duration), DEGREE)
    if tolerance is not None:
        raise InputError("give either a fixed `step` or a `tolerance` for adaptive steps, not both")
    grid, scheme = time_grid(start_time, duration, positive(step, "step")), method or Gauss()
    if isinstance(scheme, DiscreteBirkhoff):
        if events:
            raise InputError("DiscreteBirkhoff carries momenta that an event would upset; use Gauss")
        return run_birkhoff(system, law, scheme, state, grid)
    run = HybridRun(law, control, events, lambda law: Fixed(law, scheme, grid))
    return run.run(state, (grid[0], grid[-1]), max(HERMITE_DEGREE, scheme.order - 1))
