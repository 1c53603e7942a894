"""First guesses of a gait: travelling waves in the shape, with the motion that they cause."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from odecore.checks import Array
from odecore.numeric.evaluation import Batched
from odecore.numeric.graph import ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs

_PHASES = np.linspace(0, 1, 49)
_WIDEST = 1.5


class Loop(NamedTuple):
    """States and inputs at equal times over one period, from the origin."""

    states: Array
    inputs: Array
    period: float
    work: float

    @property
    def distance(self) -> float:
        return float(np.hypot(*self.states[-1, :2]))

    @property
    def advance(self) -> float:
        """The distance, negated if the body moves tail first."""
        heading = self.states[:, 2].mean()
        return float(np.copysign(self.distance, self.states[-1, :2] @ [np.cos(heading), np.sin(heading)]))

    @property
    def turn(self) -> float:
        return float(self.states[-1, 2] - self.states[0, 2])

    def along_x(self) -> "Loop":
        """Turned about the origin, so that it ends on the positive X axis."""
        states, angle = self.states.copy(), -np.arctan2(self.states[-1, 1], self.states[-1, 0])
        position = (states[:, 0] + 1j * states[:, 1]) * np.exp(1j * angle)
        states[:, 0], states[:, 1], states[:, 2] = position.real, position.imag, states[:, 2] + angle
        return self._replace(states=states)


class Loops:
    """Draws loops within `bounds` on the shape. The state is (X, Y, theta, shape, velocities)."""

    def __init__(self, system: Dynamics, inputs: Inputs, bounds: Array) -> None:
        model, (u, rate, outputs) = system.model, system.driven_by(inputs)
        self.shape, self.size, self.count = slice(3, model.positions), model.size, u.numel()
        self.is_kinematic = model.positions == model.size
        low, high = bounds.T
        self.center = np.clip(
            0.0,
            np.where(low < 0, low, np.minimum(low + _WIDEST, (low + high) / 2)),
            np.where(high > 0, high, np.maximum(high - _WIDEST, (low + high) / 2)),
        )
        self.reach = np.minimum(np.minimum(self.center - low, high - self.center), _WIDEST)
        slopes = [ca.jacobian(rate, model.x), ca.jacobian(rate, u)]
        power = outputs.get("power", ca.sumsqr(u))
        self._rates = Batched(model.compiled([model.t, model.x, u], [rate, *slopes, power]))

    def draw(self, generator: np.random.Generator, period: float, lopsided: bool) -> Loop:
        """A wave with random size and wavelength; if `lopsided`, about a bent shape."""
        joints = len(self.center)
        lag = generator.choice([-1, 1]) * min(
            2 * np.pi * generator.uniform(0.5, 2) / (joints + 1), generator.uniform(0.8, 2.4)
        )
        offset = self.reach * lopsided * generator.uniform(-0.6, 0.6, joints)
        amplitudes = (
            (self.reach - np.abs(offset)) * generator.uniform(0.2, 0.9) * generator.uniform(0.8, 1.1, joints)
        )
        phases = 2 * np.pi * _PHASES[:, None] - lag * np.arange(joints) + generator.uniform(0, 2 * np.pi)
        rates = 2 * np.pi / period * amplitudes * np.cos(phases)
        return self._completed(self.center + offset + amplitudes * np.sin(phases), rates, period)

    def _completed(self, shapes: Array, rates: Array, period: float) -> Loop:
        """The velocities and inputs that come nearest to these shape rates, and the pose that follows."""
        times, moving = period * _PHASES, slice(self.shape.stop, None)
        x, u = np.zeros((len(times), self.size)), np.zeros((len(times), self.count))
        x[:, self.shape] = shapes
        if self.is_kinematic:
            u = rates
        else:
            x[:, moving] = _least_squares(self._rates(times, x, u)[1][:, self.shape, moving], rates)
            free, _, authority, _ = self._rates(times, x, u)
            u = _least_squares(
                authority[:, moving], np.gradient(x[:, moving], times, axis=0) - free[:, moving, 0]
            )
        for components in (slice(2, 3), slice(0, 2)):
            rate, _, _, power = map(np.nan_to_num, self._rates(times, x, u))
            x[:, components] = cumulative_trapezoid(rate[:, components, 0], times, axis=0, initial=0)
        return Loop(x, u, period, float(np.trapezoid(power.ravel(), times)))


def _least_squares(matrices: Array, right: Array) -> Array:
    """Near a singular shape the exact answer is huge, and a poor guess."""
    return (np.linalg.pinv(np.nan_to_num(matrices), rtol=1e-2) @ np.nan_to_num(right)[:, :, None])[:, :, 0]
