"""The ready-made tasks: a body from `bodies` must reach a random target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.experiments.sensors import Analysis, Reader, Sensor
from rodfem.experiments.simulation import Observation
from rodfem.learning import bodies
from rodfem.learning.bodies import LENGTH, PEG_PITCH, STATIONS, Random
from rodfem.learning.environment import Environment
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.model import Model
from rodfem.model.values import items, non_negative
from rodfem.results.result import Frame

INTERVAL = 0.1
OBSERVATIONS = ("target", "clock", "shape", "velocity", "contact", "action", "position")
_PERIOD = 2.0  # of the clock, which lets a policy without memory keep a rhythm


@dataclass(frozen=True, eq=False)
class _Body(Sensor):
    """Position, velocity and contact force over weight at the nodes nearest to the stations."""

    def reader(self, stepper: Analysis) -> Reader:
        grid = stepper.system.grid
        (on,) = grid.rods.values()
        rows = abs(on.node_arc_lengths.reshape(-1, 1) - np.linspace(0, on.length, STATIONS)).argmin(axis=0)
        nodes = on.nodes.ravel()[rows]
        home = grid.reference[nodes]

        def read(frame: Frame) -> Array:
            contact = frame["contact_force"][rows] * (on.length / (9.81 * frame["mass"]))
            return np.array([home + frame["pose"][nodes, 4:], frame["twist"][nodes, 3:], contact])

        return read


@dataclass(frozen=True)
class _Goal:
    """A free body brings its centre to the target, and sees in axes along its line from tail to head."""

    free: bool
    dimensions: int
    observations: tuple[str, ...]
    effort: float

    def _from(self, seen: Observation) -> Array:
        return np.asarray(seen["center_of_mass"] if self.free else seen["body"][0, -1])

    def distance(self, seen: Observation) -> float:
        way = seen["target"] - self._from(seen)
        return float(way @ way) ** 0.5 / LENGTH

    def reward(self, before: Observation, after: Observation) -> float:
        lasted = after["time"] - before["time"]
        gain = self.distance(before) - self.distance(after) if self.free else -self.distance(after) * lasted
        return gain - self.effort * max(after["work"] - before["work"], 0.0)

    def done(self, seen: Observation) -> bool:
        return self.free and self.distance(seen) < 0.2

    def observe(self, seen: Observation) -> Array:
        (positions, velocities, contact), origin = seen["body"], self._from(seen)
        heading = np.arctan2(*(positions[-1] - positions[0])[1::-1]) if self.free else 0.0
        cos, sin, phase = np.cos(heading), np.sin(heading), 2 * np.pi * seen["time"] / _PERIOD
        axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])[:, : self.dimensions]
        way = (seen["target"] - origin) @ axes / LENGTH
        distance = np.sqrt(way @ way)
        parts = {
            "target": lambda: np.append(way / (distance or 1.0), distance),
            "clock": lambda: np.array([np.cos(phase), np.sin(phase)]),
            "shape": lambda: (positions - origin * self.free) @ axes / LENGTH,
            "velocity": lambda: velocities @ axes / LENGTH,
            "contact": lambda: contact @ axes,
            "action": lambda: seen["action"],
            "position": lambda: np.append(origin[: self.dimensions] / LENGTH, (cos, sin)),
        }
        return np.concatenate([parts[name]().ravel() for name in self.observations])


def _varied(build: Callable[..., Model], variation: float, mesh: dict[str, int], random: Random) -> Model:
    return build(random, lambda value: value * (1 + variation * random.uniform(-1, 1)), **mesh)


def _task(
    build: Callable[..., Model],
    free: bool,
    dimensions: int,
    *,
    observations: Sequence[str] = OBSERVATIONS[:4],
    effort: float = 0.0,
    variation: float = 0.2,
    elements: int = STATIONS - 1,
    degree: int = 3,
    **given: Any,
) -> Environment:
    names = tuple([observations] if isinstance(observations, str) else items(observations, "observations"))
    for name in names or (None,):
        choice(name, "observation", OBSERVATIONS)
    if non_negative(variation, "variation") >= 1:
        raise InputError(f"variation is a share of each value, so it must be under 1, not {variation:g}")
    goal = _Goal(free, dimensions, names, non_negative(effort, "effort"))
    model = partial(_varied, build, variation, {"elements": elements, "degree": degree})
    usual: dict[str, Any] = {"reward": goal.reward, "done": goal.done, "observe": goal.observe}
    usual |= {"interval": INTERVAL, "step": given.get("interval", INTERVAL), "duration": 30.0}
    given["sensors"] = {"body": _Body(), **given.get("sensors", {})}
    return Environment(model, **usual | given)


def _around(random: Random) -> Array:
    angle = random.uniform(-np.pi, np.pi)
    return random.uniform(1.5, 3) * LENGTH * np.array([np.cos(angle), np.sin(angle), 0])


def _among_pegs(random: Random) -> Array:
    return np.array([(random.integers(2, 4) + 0.5) * PEG_PITCH, random.integers(-1, 2) * PEG_PITCH, 0.01])


def _within_reach(random: Random) -> Array:
    """The end of an arc as long as the arm."""
    angle, turn = random.uniform(-np.pi, np.pi), random.uniform(0.2, 1.2)
    out, down = LENGTH * (1 - np.cos(turn)) / turn, LENGTH * np.sin(turn) / turn
    return np.array([out * np.cos(angle), out * np.sin(angle), -down])


_SWAY = {("sway", "values"): (-15.0, 15.0)}
_PULLS = {(f"tendon {i}", "tension"): (0.0, 30.0) for i in range(bodies.TENDONS)}
snake = partial(_task, bodies.snake, True, 2, actions=_SWAY, target=_around)
swimmer = partial(_task, bodies.swimmer, True, 2, actions=_SWAY, target=_around)
peg_snake = partial(
    _task, bodies.peg_snake, True, 3, actions=_SWAY | {("lift", "values"): (-3.0, 3.0)}, target=_among_pegs
)
arm = partial(
    _task, bodies.arm, False, 3, actions=_PULLS, target=_within_reach, duration=5.0, elements=2, degree=4
)
# Gymnasium reads the render modes from whatever builds an environment.
for _build in (snake, swimmer, peg_snake, arm):
    vars(_build)["metadata"] = Environment.metadata
