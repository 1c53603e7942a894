"""A central pattern generator: a chain of coupled phase oscillators, used as a controller."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.model.actuators import PiecewiseCurvature
from rodfem.model.values import non_negative, number, positive


class PatternGenerator:
    """Sets each station of a `PiecewiseCurvature` to r cos φᵢ + bias, where

        dφᵢ/dt = 2π frequency + coupling Σⱼ sin(φⱼ − φᵢ − (j − i) lag) − sᵢ sin φᵢ.

    j runs over the two neighbours, the lag puts `waves` waves on the body, and s is
    `feedback(observation)`: one number for each station, in radians a second. r relaxes to
    `amplitude` in a quarter period. `frequency`, `amplitude` and `bias` may be changed at any time.
    """

    def __init__(
        self,
        actuator: PiecewiseCurvature,
        frequency: float,
        amplitude: float,
        *,
        waves: float = 1.0,
        coupling: float | None = None,
        bias: float = 0.0,
        feedback: Callable[[Mapping[str, Any]], ArrayLike] | None = None,
    ) -> None:
        if not isinstance(actuator, PiecewiseCurvature):
            raise InputError(
                f"a pattern generator drives a PiecewiseCurvature, not a {type(actuator).__name__}"
            )
        self.actuator, self.feedback = actuator, feedback
        self.frequency, self.amplitude = positive(frequency, "frequency"), number(amplitude, "amplitude")
        self.coupling = 10 * self.frequency if coupling is None else non_negative(coupling, "coupling")
        self.bias, self.lag = (
            number(bias, "bias"),
            2 * math.pi * number(waves, "waves") / (len(actuator.values) - 1),
        )
        #: The time, r, and the phases.
        self.state = np.array([0.0, 0.0, *(self.lag * np.arange(len(actuator.values)))])

    @property
    def phases(self) -> Array:
        return self.state[2:]

    def _rates(self, state: Array, sensed: Array) -> Array:
        pull = self.coupling * np.sin(np.diff(state[2:]) - self.lag)
        turning = (
            2 * math.pi * self.frequency + np.diff(pull, prepend=0, append=0) - sensed * np.sin(state[2:])
        )
        return np.array([1.0, 4 * self.frequency * (self.amplitude - state[1]), *turning])

    def __call__(self, observation: Mapping[str, Any]) -> dict[Any, dict[str, Any]]:
        sensed = np.asarray(self.feedback(observation) if self.feedback else 0 * self.phases, dtype=float)
        if sensed.shape != self.phases.shape or not np.isfinite(sensed).all():
            raise InputError(f"feedback must return {len(self.phases)} finite numbers, one for each station")
        elapsed = observation["time"] - self.state[0]
        steps = math.ceil(4 * elapsed * (4 * self.coupling + 7 * self.frequency + abs(sensed).max()))
        for _ in range(steps):
            middle = self.state + elapsed / steps / 2 * self._rates(self.state, sensed)
            self.state = self.state + elapsed / steps * self._rates(middle, sensed)
        return {self.actuator: {"values": self.state[1] * np.cos(self.phases) + self.bias}}
