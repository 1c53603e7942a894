"""One period of locomotion, with its measures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from odecore.control.solution import Solution
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import ca
from odecore.numeric.polynomials import gauss_points, mesh_points


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gait(Solution):
    """A `Solution` whose state begins with a planar pose, and whose `duration` is the period."""

    @property
    def distance(self) -> float:
        """How far the origin of the body's axes moves in one period."""
        return float(np.hypot(*(self.states[-1, :2] - self.states[0, :2])))

    @property
    def speed(self) -> float:
        return self.distance / self.duration

    @property
    def turn(self) -> float:
        """The net change of heading, anticlockwise."""
        return float(self.states[-1, 2] - self.states[0, 2])

    @cached_property
    def work(self) -> float:
        """The integral of the system's `power`, or of |u|² if it has none."""
        model, (u, _, outputs) = self.system.model, self.system.driven_by(self.problem.inputs)
        mesh, (nodes, weights) = self.duration * self._path.mesh, gauss_points(len(self._path.nodes) + 1)
        times = mesh_points(mesh, nodes).ravel()
        power = model.bound(outputs.get("power", ca.sumsqr(u)))
        (values,) = evaluate([model.t, model.x, u], power, times, self.state_at(times), self.input_at(times))
        return float(np.diff(mesh) @ values.reshape(-1, len(nodes)) @ weights)

    @property
    def efficiency(self) -> float:
        """distance² / (period × work). For a swimmer of unit length and drag, this is Lighthill's."""
        return self.distance**2 / (self.duration * self.work)
