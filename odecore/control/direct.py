"""The direct route: collocation with mesh refinement."""

from dataclasses import dataclass, replace

import numpy as np

from odecore.checks import Array, whole
from odecore.control.extremal import Extremal, NoConvergence, Task
from odecore.control.transcription import collocate
from odecore.numeric.polynomials import gauss_points, lagrange_slopes, mesh_points, subdivided

MAX_INTERVALS = 400
_ROUNDS = 16
_GAP_ALLOWANCE = 30
_MARKED = 0.03


@dataclass(frozen=True)
class Collocation:
    """Direct Gauss collocation with IPOPT. The mesh is refined unless `intervals` fixes it."""

    degree: int = 5
    intervals: int | None = None

    def __post_init__(self) -> None:
        whole(self.degree, "the degree of Collocation", 1, 10)
        if self.intervals is not None:
            whole(self.intervals, "intervals", 1, 5000)

    def finish(self, task: Task, guess: Extremal, tolerance: float) -> Extremal:
        """Each mesh is compared with its bisection, which shows both the error and where it arises."""
        mesh = guess.mesh if self.intervals is None else np.linspace(0, 1, self.intervals + 1)
        for _ in range(_ROUNDS):
            coarse = collocate(task, guess.states, guess.inputs, mesh, self.degree, precise=True)
            guess = fine = collocate(
                task, coarse.states, coarse.inputs, subdivided(mesh, 2), self.degree, precise=True
            )
            change = abs(fine.cost - coarse.cost) / task.scales.cost
            if self.intervals is not None:
                return replace(
                    coarse,
                    error=max(
                        2 * change, coarse.distance(fine, task.scales), _local_errors(task, coarse).max()
                    ),
                )
            local, gaps = _local_errors(task, fine).reshape(-1, 2).max(axis=1), _gaps(task, coarse, fine)
            error = max(change, local.max(), gaps.sum() / _GAP_ALLOWANCE)
            if error <= tolerance:
                return replace(fine, error=float(error))
            blame = np.maximum(local, gaps)
            parts = np.where((blame > _MARKED * blame.max()) | (local > tolerance), 2, 1)
            # A few bad intervals mean a kink, where halving gains too little.
            if (parts > 1).sum() <= len(parts) / 3:
                parts[blame > max(100 * tolerance, _MARKED * blame.max())] = 4
            mesh = subdivided(mesh, parts)
            if len(mesh) > MAX_INTERVALS:
                break
        raise NoConvergence(
            f"mesh refinement stopped at a relative error of {error:.2g}, above the tolerance {tolerance:g}; "
            "loosen the tolerance, or smooth the cost"
        )


def _local_errors(task: Task, path: Extremal) -> Array:
    """Per interval: the state error that the defect causes, or the violation of a path constraint."""
    degree, steps = len(path.inputs.nodes), np.diff(path.mesh)
    nodes = gauss_points(4 * degree)[0]
    s = mesh_points(path.mesh, nodes).ravel()
    rates, _, margins = task.form.at_points(s, path.states(s), path.inputs(s), task.data)
    slopes = lagrange_slopes(path.states.nodes, nodes) @ path.states.values
    defects = (slopes - steps[:, None, None] * rates.reshape(slopes.shape)) / task.scales.states
    drift = np.abs(np.cumsum(defects * gauss_points(4 * degree)[1][:, None], axis=1)).max(axis=(1, 2))
    violations = -margins[:, :, 0] / task.scales.path
    return np.nan_to_num(
        np.maximum(drift, violations.reshape(len(steps), -1).max(axis=1, initial=0.0)), nan=1.0
    )


def _gaps(task: Task, coarse: Extremal, fine: Extremal) -> Array:
    """Per coarse interval: the cost that its inputs forgo, ∫ |H(u fine) − H(u coarse)|."""
    nodes, weights = gauss_points(len(fine.inputs.nodes))
    s = mesh_points(fine.mesh, nodes).ravel()
    y, P = fine.states(s), fine.costates(s)

    def hamiltonian(inputs: Array) -> Array:
        rates, costs, _ = task.form.at_points(s, y, inputs, task.data)
        return np.einsum("pi,pi->p", P, rates[:, :, 0]) - costs.ravel()

    gaps = (
        np.abs(hamiltonian(fine.inputs(s)) - hamiltonian(coarse.inputs(s))).reshape(-1, len(nodes)) @ weights
    )
    return np.nan_to_num(gaps * np.diff(fine.mesh) / task.scales.cost).reshape(-1, 2).sum(axis=1)
