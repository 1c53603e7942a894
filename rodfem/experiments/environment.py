"""A Gymnasium environment around any model."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError
from rodfem.experiments.simulation import Observation, Simulation
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.model import Model
from rodfem.model.values import positive

try:
    import gymnasium
except ImportError:
    raise ImportError("rodfem.Environment needs Gymnasium: pip install 'rodfem[learning]'") from None


class Environment(gymnasium.Env[Array, Array]):
    """`actions` maps (component, input) to the (low, high) that the actions −1 and 1 stand for.

    An observation is the centre of mass and then each sensor's reading, flattened. A step lasts
    `interval`, and earns `reward(before, after)`, given the simulation's observations by name. An
    episode is truncated at `duration`, and ends early if `done(after)`. The other keywords are
    those of `Simulation`, which is at hand as `simulation`.
    """

    def __init__(
        self,
        model: Model,
        actions: Mapping[tuple[Component | str, str], tuple[ArrayLike, ArrayLike]],
        reward: Callable[[Observation, Observation], float],
        *,
        interval: float,
        duration: float,
        done: Callable[[Observation], bool] | None = None,
        **settings: Any,
    ) -> None:
        self._interval, self._duration = positive(interval, "interval"), positive(duration, "duration")
        self._reward, self._done, self._ranges = reward, done, []
        for (component, name), bounds in actions.items():
            original = model.components[model.number_of(component)]
            original.with_values(**{name: original.inputs.get(name)})
            shape = (len(value),) if isinstance(value := original.inputs.get(name), tuple) else ()
            low, high = (np.broadcast_to(np.asarray(bound, dtype=float), shape) for bound in bounds)
            if value is None or not (np.isfinite(high - low) & (low <= high)).all():
                raise InputError(
                    f"the action {name!r} must be an input, with finite bounds (low, high) that rise"
                )
            self._ranges.append((original, name, low, high))
        self.simulation = Simulation(model, **{"record": False, **settings})
        self._last = self.simulation.observe()
        largest = float(np.finfo(np.float32).max)
        self.observation_space = gymnasium.spaces.Box(-largest, largest, self._flat().shape, np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (sum(low.size for *_, low, _ in self._ranges),))

    def _flat(self) -> Array:
        return np.concatenate([np.ravel(value) for name, value in self._last.items() if name != "time"])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        generator = self.np_random.bit_generator  # unseeded, each rank has its own
        generator.state = self.simulation._comm.bcast(generator.state)
        self.simulation.reset(int(self.np_random.integers(2**32)))
        self._last = self.simulation.observe()
        return self._flat(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise InputError(f"an action has the shape {self.action_space.shape}, not {np.shape(action)}")
        shares = (np.clip(np.asarray(action, dtype=float), -1.0, 1.0) + 1) / 2
        for component, name, low, high in self._ranges:
            own, shares = shares[: low.size].reshape(low.shape), shares[low.size :]
            self.simulation.set(component, **{name: (low + own * (high - low)).tolist()})
        self.simulation.advance(self._interval)
        before, self._last = self._last, self.simulation.observe()
        over = self.simulation.time >= self._duration - 1e-6 * self._interval
        return (
            self._flat(),
            float(self._reward(before, self._last)),
            bool(self._done and self._done(self._last)),
            over,
            {},
        )
