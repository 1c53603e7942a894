"""Runs whose steps are chosen by error control, with SciPy's DOP853."""

import numpy as np
from scipy.integrate import DOP853, OdeSolution

from odecore.checks import Array
from odecore.errors import SolveError
from odecore.numeric.evaluation import Kernel, function
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.fixed import Interpolant
from odecore.symbolic.translation import ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.regularity import require_regular_path

MAX_STEPS = 200_000
_SMALL_COMPONENT = 1e-2
_PROBES = 32
_CHECK_EVERY = 1000
_CRAWL = 1e-6


def run_adaptive(
    system: Dynamics, law: ControlLaw, start: Array, span: tuple[float, float], tolerance: float
) -> tuple[Array, Array, Interpolant]:
    model = system.model
    u = ca.SX.sym("u", law.count)
    inputs = u if law.callback else law.formula(model.t, model.x)
    kernel = Kernel(function([model.t, model.x, u], [model.rate + law.columns @ inputs]))

    def rate(time: float, state: Array) -> Array:
        asked = law.callback is not None and np.isfinite(state).all()
        return kernel(time, state, law.at(time, state) if asked else 0.0)[0].ravel()

    duration = span[1] - span[0]
    size = np.abs(start).max()
    if size == 0:
        size = (
            duration
            * np.nan_to_num(np.abs([rate(time, start) for time in np.linspace(*span, _PROBES)])).max()
        )
    if not np.isfinite(rate(span[0], start)).all():
        raise SolveError(
            f"the control is undefined at t = {span[0]:g}, state {start.tolist()}; check its formula"
        )
    # A resting system would otherwise step over a short push.
    timed = law.count or ca.depends_on(model.rate, model.t)
    with np.errstate(all="ignore"):
        solver = DOP853(
            rate,
            span[0],
            start.copy(),
            span[1],
            rtol=tolerance,
            atol=tolerance * _SMALL_COMPONENT * (size or 1.0),
            max_step=duration / _PROBES if timed else np.inf,
        )
        times, states, pieces = [span[0]], [start], []
        while solver.status == "running" and len(times) <= MAX_STEPS:
            solver.step()
            if solver.status != "failed":
                times.append(solver.t)
                states.append(solver.y)
                pieces.append(solver.dense_output())
            if len(times) % _CHECK_EVERY == 0:
                require_regular_path(model, np.array(times), np.array(states))
                if times[-1] - times[-_CHECK_EVERY] < _CRAWL * (span[1] - times[-1]):
                    break
        require_regular_path(model, np.array(times), np.array(states), stalled=solver.status != "finished")
    if solver.status != "finished":
        cause = f"it took {MAX_STEPS} steps" if len(times) > MAX_STEPS else "the step size collapsed"
        raise SolveError(
            f"the run stopped at t = {times[-1]:g}, state {states[-1].tolist()}: {cause}. "
            "Look for a singularity there, or give a fixed `step`"
        )
    dense = OdeSolution(times, pieces)
    return np.array(times), np.array(states), lambda at: dense(at).T
