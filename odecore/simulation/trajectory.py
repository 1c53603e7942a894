"""The result of a run."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from odecore.checks import Array, brief
from odecore.errors import InputError, unknown_name
from odecore.numeric.evaluation import Batched, evaluate
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import Piecewise
from odecore.plotting import runs as plotting
from odecore.simulation.control_law import ControlLaw
from odecore.simulation.events import Occurrence
from odecore.simulation.reconstruction import reconstruct
from odecore.simulation.sensitivity import Leg, sensitivity
from odecore.storage.archive import write
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs
from odecore.systems.system import System

_END_SLACK = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """States, shape (times, components), at the nodes `times`. `run["X"]` is one component.

    The time of an event is a node twice, with the states before and after it.
    """

    system: Dynamics
    times: Array
    states: Array
    _interpolant: Callable[[Array], Array]
    _control: Callable[[Array, Array], Array]
    _inputs: Inputs | None = field(default=None)
    _: KW_ONLY
    events: tuple[Occurrence, ...] = ()
    _legs: tuple[Leg, ...] = ()
    """Empty if there is one system, no event and no feedback."""
    _degree: int = 7
    """Of the polynomials that stand in for the functions above in a file or a pickle."""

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
        if not self._legs:
            return self._control(self.times, self.states)
        return np.vstack(
            [
                (leg.law.along if leg.law else self._control)(self.times[nodes], self.states[nodes])
                for leg, nodes in self._stretches
            ]
        )

    @cached_property
    def energy(self) -> Array:
        """Kinetic plus potential energy at the nodes; B for a Birkhoffian."""

        def energy(system: Dynamics, nodes: np.ndarray) -> Array:
            if system.model.energy is None:
                raise InputError(
                    "this system has no energy; simulate the System or LagrangianSystem it came from"
                )
            return system.model.evaluate(system.model.energy, self.times[nodes], self.states[nodes])

        return self._by_system(energy)[:, 0]

    @cached_property
    def constraint_residuals(self) -> Array:
        """Each constraint at the nodes, shape (times, constraints)."""
        return self._by_system(
            lambda system, nodes: system.model.evaluate(
                system.model.constraints, self.times[nodes], self.states[nodes]
            )
        )

    @cached_property
    def reaction_forces(self) -> Array:
        """The covector that the constraints exert at the nodes, in the basis of the metric."""

        def reactions(system: Dynamics, nodes: np.ndarray) -> Array:
            model, u = system.model, ca.SX.sym("u", self.inputs.shape[1])
            if model.reaction is None:
                raise InputError("only a System or a LagrangianSystem has reaction forces")
            applied = ca.SX(0) if self._inputs is None else system.covector_graph(self._inputs) @ u
            path = (self.times[nodes], self.states[nodes], self.inputs[nodes])
            return evaluate([model.t, model.x, u], model.bound(model.reaction(applied)), *path)[0]

        return self._by_system(reactions)

    def sensitivity(self, name: Any) -> Array:
        """The derivative of `states` by a parameter, or by one component of the start.

        Feedback and events respond to the change. The inputs of a `Solution` are held as they are.
        """
        systems, name = dict.fromkeys(leg.system for leg, _ in self._stretches), str(name)
        if name not in self.system.names:
            owners = [system for system in systems if name in system.parameters]
            if not owners:
                raise unknown_name(
                    "parameter or state component", name, [*self.system.parameters, *self.system.names]
                )
            for system in owners:
                system.require_variable(name)
        if any(leg.law is None for leg in self._legs):
            raise InputError(
                "a stored run keeps the values of its feedback and events but not their rules; "
                "ask for its sensitivities before saving or pickling it"
            )
        held = None if self._inputs is None else lambda time: self.input_at(time)
        legs = [
            (leg.law or ControlLaw(self.system, self._inputs, held), leg.fired, nodes)
            for leg, nodes in self._stretches
        ]
        return sensitivity(name, legs, self.times, self.states, self._interpolant)

    def save(self, file: str | PathLike[str]) -> None:
        """Write the run and its system to a file that `load` reads."""
        write(file, self)

    def poses(self, start: Any = None) -> Array:
        """Rotation or homogeneous matrices at the nodes.

        If the state has no pose, it is reconstructed from `start`, by default the identity.
        """
        system = self.system
        if (group := system.pose_group) is not None:
            if start is not None:
                raise InputError("the state already holds the pose; leave `start` out")
            return group.matrix(self.states[:, : len(group.coordinates)])
        if not isinstance(system, System) or (group := system.space.group) is None:
            raise InputError("this system has no group; build it on a Lie algebra or a principal bundle")
        if any(leg.system is not system for leg in self._legs):
            raise InputError("this run switched between systems; run them with_pose() to have the pose")
        origin = (
            np.eye(group.generators.shape[1]) if start is None else group.matrix(group.coordinates_of(start))
        )
        velocities = system.graph(system.frame) @ system.model.x[len(system.coordinates) :]
        twist = Batched(system.model.function(velocities[: group.dimension]))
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

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._restored, (self._contents(),)

    def _contents(self) -> dict[str, Any]:
        """What a file or a pickle holds: descriptions and numbers, and no function."""
        mesh, legs = np.unique(self.times), self._legs
        plain = len(legs) == 1 and legs[0].law is not None and legs[0].law.is_signal
        return {
            "system": self.system,
            "times": self.times,
            "states": self.states,
            "input_values": self.inputs,
            "path": Piecewise.through(self._interpolant, mesh, self._degree),
            "signal": Piecewise.through(self.input_at, mesh, self._degree),
            "inputs": self._inputs,
            "events": tuple(map(tuple, self.events)),
            "legs": () if plain else tuple((leg.first, leg.system) for leg in legs),
        }

    @classmethod
    def _restored(cls, contents: dict[str, Any], **more: Any) -> "Trajectory":
        system, times, states, path, signal = (
            contents[key] for key in ("system", "times", "states", "path", "signal")
        )
        if (
            not states.shape
            == (len(times), len(system.state))
            == (len(contents["input_values"]), path.values.shape[2])
        ):
            raise InputError(
                f"states of the shape {states.shape} do not fit {len(times)} times of {system.names}"
            )
        run = cls(
            system,
            times,
            states,
            path,
            lambda at, _: signal(at),
            contents["inputs"],
            events=tuple(Occurrence(*event) for event in contents["events"]),
            _legs=tuple(Leg(*leg) for leg in contents["legs"]),
            _degree=len(path.nodes) - 1,
            **more,
        )
        vars(run)["inputs"] = contents["input_values"]
        return run

    @property
    def _stretches(self) -> list[tuple[Leg, slice]]:
        legs = self._legs or (Leg(0, self.system),)
        ends = [*(leg.first for leg in legs[1:]), len(self.times)]
        return [(leg, slice(leg.first, end)) for leg, end in zip(legs, ends)]

    def _by_system(self, values: Callable[[Dynamics, Any], Array]) -> Array:
        """Columns at each node from the system then in force, padded with zeros to the longest."""
        owned: dict[Dynamics, np.ndarray] = {}
        for leg, nodes in self._stretches:
            owned.setdefault(leg.system, np.zeros(len(self.times), bool))[nodes] = True
        parts = [values(system, nodes)[:, :, 0] for system, nodes in owned.items()]
        found = np.zeros((len(self.times), max(part.shape[1] for part in parts)))
        for own, part in zip(owned.values(), parts):
            found[own, : part.shape[1]] = part
        return found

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
