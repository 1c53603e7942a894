"""Following a steady motion and its eigenvalues in a parameter, by pseudo-arclength continuation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from odecore.checks import EPSILON, Array, brief, frozen, named_vector, positions_of, whole
from odecore.errors import InputError, SolveError
from odecore.plotting.figures import pyplot
from odecore.stability.linearization import Tangent, settled
from odecore.stability.steadiness import Steadiness
from odecore.systems.dynamics import Dynamics, require_system
from odecore.systems.inputs import Inputs
from odecore.systems.manifold import gauss_newton

MAX_POINTS = 10_000
_DETOUR = 50
_SHORTEST = 1e-6
_BEND = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Branch:
    """Steady `states` and their `eigenvalues`, one row for each of the `values` of a parameter."""

    parameter: str
    values: Array
    states: Array
    eigenvalues: np.ndarray
    critical_values: tuple[float, ...]
    """Where stability is gained or lost, in the order of the branch."""
    stable_ranges: tuple[tuple[float, float], ...]

    def __repr__(self) -> str:
        return f"Branch({len(self.values)} points in {self.parameter}, stable in {self.stable_ranges})"

    def plot(self) -> Any:
        """A figure of the eigenvalues against the parameter, with the stable ranges shaded."""
        figure, axes = pyplot().subplots(layout="constrained")
        values = np.repeat(self.values, self.eigenvalues.shape[1])
        axes.plot(values, self.eigenvalues.real.ravel(), ".", markersize=4, label="real part")
        turning = self.eigenvalues.imag.ravel() > 0
        axes.plot(
            values[turning], self.eigenvalues.imag.ravel()[turning], "x", markersize=3, label="imaginary part"
        )
        for index, limits in enumerate(self.stable_ranges):
            axes.axvspan(*limits, color="C2", alpha=0.15, label=None if index else "stable")
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set(xlabel=self.parameter, ylabel="eigenvalues")
        axes.legend()
        return figure


def steady_branch(
    system: Dynamics,
    guess: Any,
    parameter: Any,
    span: Any,
    *,
    points: int = 101,
    fixed: Any = (),
    inputs: Inputs | None = None,
    control: Any = None,
    keep: Any = (),
) -> Branch:
    """Follow a steady motion from the first value in `span`, round any fold, until it leaves the span.

    `parameter` is one of the system's, or a component of the state such as a speed. There are at least
    `points` points; a change of stability that is undone between two of them goes unseen.
    """
    names, name = [*require_system(system).names, *system.parameters], str(parameter)
    (index,) = positions_of([name], names, "parameter or state component")
    first, last = named_vector(span, ("first", "last"), "the span").tolist()
    if first == last:
        raise InputError(f"the span must hold two different values, not {brief(span)}")
    rough = named_vector(guess, system.names, "the guess", missing=0.0).copy()
    if name in system.parameters:
        system = system.with_parameters({name: first})
    else:
        rough[index] = max(first, last, key=abs)
    equations = Steadiness(system, rough, inputs, control, keep)
    if index < len(rough) and index not in equations.kept:
        raise InputError(
            f"nothing depends on {name}, so there is nothing to follow; choose another parameter"
        )
    start = equations.point(rough)
    start[index] = first
    path = _Path(
        equations,
        equations.movable([index, *positions_of(fixed, system.names, "state component")]),
        index,
        abs(last - first),
    )
    nodes = path.traced(
        settled(equations, start, path.movable), first, last, 1 / (whole(points, "points", 2, MAX_POINTS) - 1)
    )
    return _branch(name, path, nodes)


class _Path:
    """Distances along a branch are in the sizes of the components, and the span of the parameter."""

    def __init__(self, equations: Steadiness, movable: Array, index: int, width: float) -> None:
        self.equations, self.movable, self.index = equations, movable, index
        self.sizes = np.where(np.arange(len(movable)) == index, width, movable)

    def scaled(self, change: Array) -> Array:
        return np.divide(change, self.sizes, out=np.zeros_like(change), where=self.sizes > 0)

    def corrected(self, predicted: Array, direction: Array) -> Array:
        """The steady point on the plane through `predicted` that is normal to `direction`."""
        normal = self.scaled(self.scaled(direction)) / np.linalg.norm(self.scaled(direction))

        def on_plane(z: Array) -> tuple[Array, Array]:
            values, slopes = self.equations(z)
            return np.append(values, normal @ (z - predicted)), np.vstack([slopes, normal])

        return gauss_newton(on_plane, predicted, self.sizes, np.append(self.equations.row_sizes, 1.0))

    def traced(self, start: Array, first: float, last: float, stride: float) -> list[Array]:
        equations, index, nodes, step = self.equations, self.index, [start], stride
        direction = np.sign(last - first) * (np.arange(len(start)) == index)
        slopes = equations(start)[1] / equations.row_sizes[:, None]
        direction = (
            direction
            - self.movable * np.linalg.lstsq(slopes * self.movable, slopes @ direction, rcond=1e-9)[0]
        )
        while len(nodes) < _DETOUR / stride and step >= _SHORTEST * stride:
            # Sizes grow with the state, so that a branch which goes far does not take ever more steps.
            self.sizes = np.where(self.movable > 0, np.maximum(self.sizes, np.abs(nodes[-1])), self.sizes)
            predicted = nodes[-1] + step * direction / np.linalg.norm(self.scaled(direction))
            found = self.corrected(predicted, direction)
            share = (found[index] - first) / (last - first)
            leaves = not 0 <= share < 1 - _SHORTEST * stride
            astray = np.linalg.norm(self.scaled(found - predicted)) > _BEND * step
            if leaves and not astray:
                edge = first if share < 0 else last
                found = nodes[-1] + (found - nodes[-1]) * (edge - nodes[-1][index]) / (
                    found[index] - nodes[-1][index]
                )
                found[index] = edge
                found = equations.settled(found, self.movable)
            if astray or equations.worst(found):
                step /= 2
            elif leaves:
                return [*nodes, found]
            else:
                direction, step = found - nodes[-1], min(stride, 2 * step)
                nodes.append(found)
        cause = "no step beyond it converged" if step < _SHORTEST * stride else f"it took {len(nodes)} points"
        raise SolveError(
            f"the branch was followed to the value {nodes[-1][index]:.9g}, state "
            f"{nodes[-1][: len(equations.system.state)].tolist()}, and {cause}; end the span before that"
        )

    def critical(self, stable: Array, unstable: Array, neutral: int) -> float:
        """The parameter's value at which stability is lost between two points."""

        def at(share: float) -> Array:
            return self.corrected(stable + share * (unstable - stable), unstable - stable)

        def growth(share: float) -> float:
            values, errors = Tangent(self.equations, at(share)).spectrum(neutral)
            return float((values.real - (0 if damped else errors)).max())

        # Eigenvalues that rest on the imaginary axis have no sign until they leave it by more than rounding.
        damped = Tangent(self.equations, stable).eigenvalues(neutral).real.max() < 0
        ends = growth(0.0), growth(1.0)
        share = (
            brentq(growth, 0, 1, xtol=EPSILON, maxiter=500) if ends[0] < 0 < ends[1] else float(ends[0] < 0)
        )
        return float(at(share)[self.index])


def _branch(name: str, path: _Path, nodes: list[Array]) -> Branch:
    tangents = [Tangent(path.equations, z) for z in nodes]
    if len({len(tangent.A) for tangent in tangents}) > 1:
        raise SolveError("the constraints lose rank somewhere on this branch; end the span before that")
    neutral = min(tangents[len(tangents) // 2 :] + tangents, key=lambda tangent: tangent.nullity).family()
    eigenvalues = np.array([tangent.eigenvalues(neutral) for tangent in tangents])
    stable, values = (eigenvalues.real <= 0).all(axis=1), np.array(nodes)[:, path.index]
    critical = [
        path.critical(*((nodes[k], nodes[k + 1]) if stable[k] else (nodes[k + 1], nodes[k])), neutral)
        for k in np.flatnonzero(stable[:-1] != stable[1:])
    ]
    edges = [*values[:1][stable[:1]].tolist(), *critical, *values[-1:][stable[-1:]].tolist()]
    ranges = tuple((min(pair), max(pair)) for pair in zip(edges[::2], edges[1::2]))
    states = np.array(nodes)[:, : len(path.equations.system.state)]
    return Branch(name, frozen(values), frozen(states), eigenvalues, tuple(critical), ranges)
