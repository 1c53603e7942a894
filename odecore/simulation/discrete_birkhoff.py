"""The discrete Birkhoff scheme, on a state a and its discrete momentum p."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
from scipy.optimize import brentq

from odecore.birkhoff.birkhoffian import Birkhoffian, degeneracy
from odecore.checks import EPSILON, Array, positive
from odecore.errors import InputError, OdecoreError, SolveError
from odecore.integrators.scheme import Step
from odecore.numeric.evaluation import Kernel, function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.fixed import HERMITE_DEGREE, hermite, stalled
from odecore.simulation.stepper import Stepper
from odecore.simulation.stretch import before_failure
from odecore.simulation.trajectory import Trajectory
from odecore.systems.dynamics import Dynamics
from odecore.systems.regularity import require_regular, require_regular_path

_SEARCH = 4.0 ** (np.arange(13) / 12) ** 2
_MOST_STEPS_FACTOR = 100


@dataclass(frozen=True, kw_only=True)
class DiscreteBirkhoff:
    """Stationary points of the midpoint action Σ (R·δ − h B), for a regular two-form.

    With `variable_steps` the times are varied too, and `step` is only the first. `projection` keeps
    p = R(t, a), which removes the parasitic mode but is not exactly symplectic. A run fails once that mode
    exceeds `parasitic_limit` times the extent of the motion.
    """

    variable_steps: bool = False
    projection: bool = False
    parasitic_limit: float = 0.1
    order: ClassVar[int] = 2

    def __post_init__(self) -> None:
        positive(self.parasitic_limit, "parasitic_limit")
        if self.variable_steps and self.projection:
            raise InputError(
                "projection leaves the variational principle that sets variable steps; choose one"
            )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BirkhoffTrajectory(Trajectory):
    """A run of `DiscreteBirkhoff`, with the discrete momenta p at the nodes."""

    momenta: Array

    @cached_property
    def _scheme(self) -> "_Scheme":
        return _Scheme(cast(Birkhoffian, self.system))

    def _contents(self) -> dict[str, Any]:
        return super()._contents() | {"momenta": self.momenta}

    @classmethod
    def _restored(cls, contents: dict[str, Any], **more: Any) -> Trajectory:
        return super()._restored(contents, momenta=contents["momenta"])

    @cached_property
    def parasitic_mode(self) -> Array:
        """|p − R(t, a)| at the nodes."""
        return np.linalg.norm(self._scheme.excess(self.times, self.states, self.momenta), axis=1)

    @cached_property
    def discrete_energy(self) -> Array:
        """B⁺ of each step, which variable steps conserve when nothing depends on time."""
        steps = zip(self.times, self.states, self.times[1:], self.states[1:])
        return np.array([self._scheme.energies(*step)[1].item() for step in steps])


class _Scheme:
    def __init__(self, system: Birkhoffian) -> None:
        model = system.model
        self.size = model.size
        self.omega, self.R = model.bound(system.graph(system.two_form), system.graph(system.R))
        self.model = replace(model, regularity=(degeneracy(self.omega),))
        self.fields = model.function(self.R, model.energy, ca.jacobian(self.R, model.x), model.rate)
        t0, a0, t1, a1 = ends = [ca.SX.sym("end", size) for size in (1, model.size) * 2]
        R, B, *_ = self.fields((t0 + t1) / 2, (a0 + a1) / 2)
        action = ca.dot(R, a1 - a0) - (t1 - t0) * B
        self.momenta = function(ends, [-ca.gradient(action, a0), ca.gradient(action, a1)])
        self.energies = Kernel(function(ends, [ca.gradient(action, t0), -ca.gradient(action, t1)]))

    def plain(self, t: Graph, x: Graph, h: Graph) -> Step:
        """p⁻ of this step is the p⁺ of the one before."""
        a0, p0 = split(x, self.size)
        a1 = ca.SX.sym("a1", self.size)
        before, after = self.momenta(t, a0, t + h, a1)
        return Step(ca.vertcat(a1, after), a1, a0 + h * self.fields(t, a0)[3], before - p0)

    def projected(self, t: Graph, x: Graph, h: Graph) -> Step:
        """Step between a₀ + m and a₁ + m, with p = R + DRᵀ m at both ends."""
        a0, unknowns = x[: self.size], ca.SX.sym("unknowns", 2 * self.size)
        a1, m = split(unknowns, self.size)
        (R0, _, DR0, rate), (R1, _, DR1, _) = self.fields(t, a0), self.fields(t + h, a1)
        before, after = self.momenta(t, a0 + m, t + h, a1 + m)
        residual = ca.vertcat(before - R0 - DR0.T @ m, after - R1 - DR1.T @ m)
        return Step(ca.vertcat(a1, R1), unknowns, ca.vertcat(a0 + h * rate, ca.SX.zeros(self.size)), residual)

    def excess(self, times: Any, states: Array, momenta: Array) -> Array:
        return momenta - self.model.evaluate(self.R, times, states)[:, :, 0]


def run_birkhoff(
    system: Dynamics, law: ControlLaw, method: DiscreteBirkhoff, start: Array, times: Array
) -> Trajectory:
    if not isinstance(system, Birkhoffian) or law.count:
        raise InputError(
            "DiscreteBirkhoff needs a Birkhoffian with no inputs; see birkhoff.from_system, or use Gauss"
        )
    system.require_regular(
        "the discrete scheme would slide along it. Use a regular form, or Gauss on `known_field`"
    )
    scheme = _Scheme(system)
    require_regular(scheme.model, times[0], start)
    stepper = Stepper(scheme.projected if method.projection else scheme.plain, 2 * len(start), len(times) - 1)
    first = np.concatenate([start, scheme.model.evaluate(scheme.R, times[:1], start).ravel()])
    times, nodes = (
        _vary_steps(scheme, stepper, first, times)
        if method.variable_steps
        else (times, stepper.march(first, times))
    )
    states, momenta = np.hsplit(nodes, 2)

    def trajectory(nodes: slice) -> Trajectory:
        at, values = times[: len(states)][nodes], states[nodes]
        interpolant = hermite(law, at, values)
        return BirkhoffTrajectory(
            system, at, values, interpolant, law.along, momenta=momenta[nodes], _degree=HERMITE_DEGREE
        )

    try:
        require_regular_path(scheme.model, times[: len(states)], states)
        _require_tame(scheme, method, times[: len(states)], states, momenta)
        if len(states) < len(times):
            stalled(law, method, times, states)
    except OdecoreError as error:
        if len(states[kept := before_failure(times, error)]) > 1:
            error.trajectory = trajectory(kept)
        raise
    return trajectory(slice(None))


def _require_tame(
    scheme: _Scheme, method: DiscreteBirkhoff, times: Array, states: Array, momenta: Array
) -> None:
    """Ω⁻¹ (p − R) is the size of the parasitic mode in the units of the state."""
    omega = scheme.model.evaluate(scheme.omega, times, states)
    sizes = np.abs(np.linalg.solve(omega, scheme.excess(times, states, momenta)[:, :, None])).max(axis=(1, 2))
    extent = np.maximum.accumulate(np.abs(states - states[0]).max(axis=1))
    wild = sizes > method.parasitic_limit * extent + np.sqrt(EPSILON) * np.abs(states).max(axis=1)
    if wild.any():
        node = int(np.argmax(wild))
        error = SolveError(
            f"the parasitic mode has grown to {sizes[node]:.3g} at t = {times[node]:g}, in a motion of "
            f"extent {extent[node]:.3g}; use projection=True, or a gauge in which R is linear"
        )
        error.time = float(times[node])
        raise error


def _vary_steps(scheme: _Scheme, stepper: Stepper, first: Array, grid: Array) -> tuple[Array, Array]:
    """Choose each step so that its B⁻ is the B⁺ before it. The last is cut to end on time."""
    times, nodes, step, carried = [grid[0]], [first], grid[1] - grid[0], None

    def attempt(length: float) -> tuple[Array, float, float]:
        new = stepper.advance(nodes[-1], times[-1], length)
        new = np.full_like(first, np.nan) if new is None else new
        before, after = scheme.energies(
            times[-1], nodes[-1][: scheme.size], times[-1] + length, new[: scheme.size]
        )
        return new, before.item(), after.item()

    while grid[-1] - times[-1] > np.sqrt(EPSILON) * step:
        if carried is not None:
            step = _nearest_root(lambda length: attempt(length)[1], carried, step)
        new, _, carried = (
            attempt(min(step, grid[-1] - times[-1])) if np.isfinite(step) else (first, 0.0, np.nan)
        )
        if np.isnan(carried) or len(times) > _MOST_STEPS_FACTOR * len(grid):
            raise SolveError(
                f"at t = {times[-1]:g} no usable step within a factor 4 of the last solves the time "
                "equation, which rests on truncation error alone; use fixed steps"
            )
        times.append(min(times[-1] + step, grid[-1]))
        nodes.append(new)
    times[-1] = grid[-1]
    return np.array(times), np.array(nodes)


def _nearest_root(energy: Any, wanted: float, step: float) -> float:
    """The length nearest to `step` at which `energy` is as wanted, or NaN."""
    gap = energy(step) - wanted
    if abs(gap) <= 64 * EPSILON * abs(wanted):
        return step
    for near, far in zip(_SEARCH, _SEARCH[1:]):
        for a, b in ((step * near, step * far), (step / near, step / far)):
            if (energy(b) - wanted) * gap < 0 < (energy(a) - wanted) * gap:
                return float(brentq(lambda length: energy(length) - wanted, a, b, xtol=EPSILON * step))
    return float("nan")
