"""A Gymnasium environment around any model."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError, SolveError, unknown_name
from rodfem.experiments.simulation import Observation, Simulation
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.model import Model, require_model
from rodfem.model.values import positive
from rodfem.pictures.live import Follower
from rodfem.pictures.style import Style

try:
    import gymnasium
except ImportError:
    raise ImportError("rodfem.Environment needs Gymnasium; install the package gymnasium") from None

Random = np.random.Generator
RENDER_MODES = ["rgb_array"]


class Environment(gymnasium.Env[Array, Array]):
    """`actions` maps (component, input) to the (low, high) that the actions −1 and 1 stand for.

    `model` may be a function of a NumPy generator, which builds each episode's; `target` is such a
    function too. A step lasts `interval`, and earns `reward(before, after)`. These are the
    simulation's observations by name, with the `action` that led to them, the actuators' `work` so
    far and the `target`. The policy sees `observe(after)`: by default the centre of mass, each
    sensor's reading and the target, flattened. An episode ends if `done(after)`. It is truncated at
    `duration`, or by a step that cannot be solved, whose `info` has the `error`. The other
    keywords are those of `Simulation`, which is at hand as `simulation`, beside `target`.
    """

    metadata = {"render_modes": RENDER_MODES}

    def __init__(
        self,
        model: Model | Callable[[Random], Model],
        actions: Mapping[tuple[Component | str, str], tuple[ArrayLike, ArrayLike]],
        reward: Callable[[Observation, Observation], float],
        *,
        interval: float,
        duration: float,
        done: Callable[[Observation], bool] | None = None,
        target: Callable[[Random], ArrayLike] | None = None,
        observe: Callable[[Observation], ArrayLike] | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self._interval, self._duration = positive(interval, "interval"), positive(duration, "duration")
        for name, function in {"reward": reward, "done": done, "target": target, "observe": observe}.items():
            if not callable(function) and (function is not None or name == "reward"):
                raise InputError(f"{name} must be a function, not {function!r}")
        if render_mode not in (None, *RENDER_MODES):
            raise unknown_name("render_mode", render_mode, RENDER_MODES)
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": 1 / self._interval}
        self._model, self._reward, self._done, self._target, self._observe = (
            model,
            reward,
            done,
            target,
            observe,
        )
        self._settings, self._follower = {"record": False, **settings}, Follower()
        random = np.random.default_rng(0)  # the spaces need some episode
        first = model(random) if callable(model) else model
        require_model(first)
        self._ranges = [_range(first, *key, bounds) for key, bounds in actions.items()]
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (sum(low.size for *_, low, _ in self._ranges),))
        self.simulation = Simulation(first, **self._settings)
        self._settings.pop("comm", None)  # it cannot be copied, and the simulation keeps it
        self._begin(random)
        largest = float(np.finfo(np.float32).max)
        self.observation_space = gymnasium.spaces.Box(-largest, largest, self._seen().shape, np.float64)

    def _begin(self, random: Random) -> None:
        self.target = np.array(self._target(random), dtype=float) if self._target else None
        self._rendered = False
        self._last = self._look(np.zeros(self.action_space.shape or ()))

    def _look(self, action: Array) -> Observation:
        seen = self.simulation.observe() | ({} if self.target is None else {"target": self.target})
        self._shown = [name for name in seen if name != "time"]
        return {"action": action, "work": float(self.simulation._frame()["actuation"])} | seen

    def _seen(self) -> Array:
        if self._observe:
            return np.array(self._observe(self._last), dtype=float).ravel()
        return np.concatenate([np.ravel(self._last[name]) for name in self._shown])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        random, comm = self.np_random, self.simulation._comm
        random.bit_generator.state = comm.bcast(random.bit_generator.state)  # unseeded, each rank has its own
        noise = int(random.integers(2**32))
        if callable(self._model):
            self._settings["seed"] = noise
            self.simulation = Simulation(self._model(random), **self._settings, comm=comm)
        else:
            self.simulation.reset(noise)
        self._begin(random)
        return self._seen(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise InputError(f"an action has the shape {self.action_space.shape}, not {np.shape(action)}")
        if np.isnan(action).any():
            raise InputError(f"the action {action} holds NaN; check the policy")
        action = np.clip(np.asarray(action, dtype=float), -1.0, 1.0)
        shares, components = (action + 1) / 2, self.simulation.model.components
        for number, name, low, high in self._ranges:
            own, shares = shares[: low.size].reshape(low.shape), shares[low.size :]
            self.simulation.set(components[number], **{name: (low + own * (high - low)).tolist()})
        try:
            self.simulation.advance(self._interval)
            before, self._last = self._last, self._look(action)
        except SolveError as error:
            return self._seen(), 0.0, False, True, {"error": str(error)}
        over = self.simulation.time >= self._duration - 1e-6 * self._interval
        ended = bool(self._done and self._done(self._last))
        return self._seen(), float(self._reward(before, self._last)), ended, over, {}

    def render(self) -> Any:
        """The present as (height, width, 3) bytes, with the target if that is a point."""
        if self.render_mode is None:
            return None
        point = np.asarray(self.target)
        style = Style(size=(640, 360), targets=(tuple(point),) if point.shape == (3,) else ())
        afresh, self._rendered = not self._rendered, True
        return self._follower.image(self.simulation, style, afresh)

    def close(self) -> None:
        self._follower.close()


def _range(
    model: Model, component: Component | str, name: str, bounds: tuple[ArrayLike, ArrayLike]
) -> tuple[int, str, Array, Array]:
    number = model.number_of(component)
    value = model.components[number].inputs.get(name)
    model.components[number].with_values(**{name: value})
    shape = (len(value),) if isinstance(value, tuple) else ()
    low, high = (np.broadcast_to(np.asarray(bound, dtype=float), shape) for bound in bounds)
    if value is None or not (np.isfinite(high - low) & (low <= high)).all():
        raise InputError(f"the action {name!r} must be an input, with finite bounds (low, high) that rise")
    return number, name, low, high
