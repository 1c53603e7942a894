"""The result of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from odecore import plotting
from odecore.checks import Array, brief
from odecore.errors import InputError, unknown_name
from odecore.numeric.evaluation import Batched, evaluate
from odecore.simulation.reconstruction import reconstruct
from odecore.symbolic.translation import ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs
from odecore.systems.system import System

_END_SLACK = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """States, shape (times, components), at the nodes `times`. `run["X"]` is one component."""

    system: Dynamics
    times: Array
    states: Array
    _interpolant: Callable[[Array], Array]
    _control: Callable[[Array, Array], Array]
    _inputs: Inputs | None = field(default=None)

    def __post_init__(self) -> None:
        self.times.flags.writeable = self.states.flags.writeable = False

    def __repr__(self) -> str:
        span = f"from t = {self.times[0]:g} to {self.times[-1]:g}"
        return f"Trajectory({len(self.times)} nodes {span}, {self.system.names})"

    def __getitem__(self, name: Any) -> Array:
        if str(name) not in self.system.names:
            raise unknown_name("state component", name, self.system.names)
        return self.states[:, self.system.names.index(str(name))]

    def state_at(self, time: Any) -> Array:
        """The state at a time or an array of times; components come last."""
        return self._at(time, self._interpolant)

    def input_at(self, time: Any) -> Array:
        """The inputs at a time or an array of times."""
        return self._at(time, lambda times: self._control(times, self._interpolant(times)))

    @cached_property
    def inputs(self) -> Array:
        """The inputs at the nodes."""
        return self._control(self.times, self.states)

    @cached_property
    def energy(self) -> Array:
        """Kinetic plus potential energy at the nodes; B for a Birkhoffian."""
        if self.system.model.energy is None:
            raise InputError(
                "this system has no energy; simulate the System or LagrangianSystem it came from"
            )
        return self.system.model.evaluate(self.system.model.energy, self.times, self.states).ravel()

    @cached_property
    def constraint_residuals(self) -> Array:
        """Each constraint at the nodes, shape (times, constraints)."""
        return self.system.model.evaluate(self.system.model.constraints, self.times, self.states)[:, :, 0]

    @cached_property
    def reaction_forces(self) -> Array:
        """The covector that the constraints exert at the nodes, in the basis of the metric."""
        model = self.system.model
        if model.reaction is None:
            raise InputError("only a System or a LagrangianSystem has reaction forces")
        u = ca.SX.sym("u", self.inputs.shape[1])
        applied = ca.SX(0) if self._inputs is None else self.system.covector_graph(self._inputs) @ u
        return evaluate(
            [model.t, model.x, u], [model.reaction(applied)], self.times, self.states, self.inputs
        )[0][:, :, 0]

    def poses(self, start: Any = None) -> Array:
        """Rotation or homogeneous matrices at the nodes.

        If the state has no pose, it is reconstructed from `start`, by default the identity.
        """
        system = self.system
        if not isinstance(system, System) or system.space.group is None:
            raise InputError("this system has no group; build it on a Lie algebra or a principal bundle")
        group = system.space.group
        if system.space.has_pose:
            if start is not None:
                raise InputError("the state already holds the pose; leave `start` out")
            return group.matrix(self.states[:, : len(group.coordinates)])
        origin = (
            np.eye(group.generators.shape[1]) if start is None else group.matrix(group.coordinates_of(start))
        )
        twist = Batched(system.model.function((system.reduction.E @ system.reduction.y)[: group.dimension]))
        return reconstruct(group, origin, self.times, lambda at: twist(at, self._interpolant(at))[0][:, :, 0])

    def plot(self) -> Any:
        """A Matplotlib figure of states, inputs, energy and constraint residuals over time."""
        return plotting.histories(self)

    def plot_path(self, plane: Sequence[str] | None = None, axes: Any = None) -> Any:
        """A figure of the path in the plane of two components: X and Y, or else the first two."""
        return plotting.path(self, plane, axes)

    def animate(
        self,
        file: Any = None,
        *,
        plane: Sequence[str] | None = None,
        outline: Callable[[Array], Array] | None = None,
        frames: int = 100,
    ) -> Any:
        """An animation of the path, saved if `file` is given. `outline(state)` gives points to draw."""
        return plotting.animation(self, file, plane, outline, frames)

    def _at(self, time: Any, values: Callable[[Array], Array]) -> Array:
        try:
            times = np.asarray(time, dtype=float)
        except (TypeError, ValueError):
            times = np.array(np.nan)
        first, last = self.times[0], self.times[-1]
        slack = _END_SLACK * (last - first)
        if not (times.size and first - slack <= times.min() and times.max() <= last + slack):
            raise InputError(
                f"the time {brief(time)} is outside this run; ask between {first:g} and {last:g}"
            )
        found = values(np.clip(times.ravel(), first, last))
        return found.reshape(*times.shape, found.shape[-1])
