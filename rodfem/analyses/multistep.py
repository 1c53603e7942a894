"""Steps by the backward difference formula of order two, which solves for one state where collocation has
three.

Where contacts keep opening and closing, no scheme has a higher order, and one state settles far sooner.
"""

import numpy as np

from rodfem.analyses.integrator import Integrator
from rodfem.analyses.schemes import BDF2
from rodfem.lie import Array
from rodfem.model.filaments import connected
from rodfem.parallel import summed
from rodfem.solvers.system import System

_LONGEST_RATIO = 4.0  # of a step to the last: a longer one forgets that
_TURN_WEIGHT = 0.01  # lengths that an error of one radian counts as


def _part_lengths(system: System) -> Array:
    """For each node, the length of all that it is joined to, as far as that reaches in space."""
    grid, lengths = system.grid, system.grid.length.copy()
    for names in connected((joint.first.rod, joint.second.rod) for joint in system.model.joints):
        nodes = np.concatenate([grid.rods[name].nodes.ravel() for name in names])
        lengths[nodes] = np.maximum(lengths[nodes], np.linalg.norm(np.ptp(grid.reference[nodes], axis=0)))
    lengths[grid.first_extra :] = np.inf
    return lengths


class Multistep(Integrator):
    """Collective. The state's history has the starts of the last two steps, `spans` long."""

    def __init__(self, other: Integrator) -> None:
        system = System(other.system.model, other.system.comm, multistep_of=other.system)
        super().__init__(system, BDF2, False, other)
        self._per_length = _part_lengths(system) ** -2.0
        self.newton.settled = 0.1

    def follow(self, other: Integrator) -> None:
        """Its last step's start and last inner stage serve as the past."""
        super().follow(other)
        state, back = self.system.state, 1 - other.scheme.nodes[-2]
        state.copy_owned(other.system.state.history[[0, -1]], state.history)
        assert state.earlier is not None
        state.copy_owned(other.motion(-back)[1], state.earlier)
        self.earlier_step, self.last_step = (1 - back) * other.last_step, back * other.last_step

    def weights(self, step: float) -> Array:
        return np.array([0.5 * step, 0.5 * step])

    def _formula(self, step: float) -> tuple[float, float]:
        """The rate is (change − memory × the last step's change) / span."""
        ratio = step / self.last_step if step < _LONGEST_RATIO * self.last_step else 0.0
        return ratio**2 / (1 + 2 * ratio), step * (1 + ratio) / (1 + 2 * ratio)

    def _span(self, step: float) -> float:
        self.system.assembler.step.memory, span = self._formula(step)
        return span

    def _past(self, time: float) -> tuple[Array, Array]:
        """Weights on (history − start) for the pose so long after the start, and for its rate."""
        a, b = self.earlier_step + self.last_step, self.last_step
        first, second = 1 / (a * (a - b)), 1 / (b * (b - a))
        return np.array([first * time * (time + b), second * time * (time + a)]), np.array(
            [first * (2 * time + b), second * (2 * time + a)]
        )

    def _guess(self, step: float, still: bool) -> None:
        if still or step >= _LONGEST_RATIO * self.last_step:
            self._coast(0.0 if still else step)
        else:
            self.system.state.extrapolate(self._past(step)[0][None])
        self.system.guess()

    def _take_end_velocity(self, step: float) -> None:
        (memory, span), state = self._formula(step), self.system.state
        poses = np.concatenate([state.stages, state.history[1:]])
        state.velocity[:] = state.rates(poses, np.array([1 / span, memory / span]), state.stages[0])

    def errors(self, step: float) -> tuple[float, float]:
        """The root mean square, so that no single node's contact decides the step."""
        state, (weights, _) = self.system.state, self._past(step)
        owned = state.node_map.owned
        guess = state.combine(weights * (step < _LONGEST_RATIO * self.last_step))
        squares = np.square(state.stages[0, :owned] - guess[:owned])
        total = squares[:, 4:].sum(axis=1) @ self._per_length[state.node_map.rows[:owned]]
        total += 4 * _TURN_WEIGHT**2 * squares[:, :4].sum()
        mean = summed(self.system.comm, np.array([total]))[0] / self.system.grid.node_count
        return float(mean**0.5 * self._formula(step)[1] / (step + self.last_step + self.earlier_step)), 0.0

    def accept(self, end: float) -> None:
        state, velocity, last = self.system.state, self.system.state.velocity.copy(), self.last_step
        super().accept(end)
        assert state.earlier is not None
        state.earlier[:], self.earlier_step = velocity, last

    def _weights_back(self, back: float) -> tuple[Array, Array]:
        return self._past(back * self.last_step)
