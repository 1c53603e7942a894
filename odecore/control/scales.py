"""Typical sizes of a problem's quantities, so that no tolerance depends on its units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from odecore.checks import TINY, Array
from odecore.control.formulation import Formulation, data_of, duration_limits
from odecore.control.problem import ControlProblem
from odecore.numeric.evaluation import Batched, function
from odecore.numeric.graph import ca
from odecore.symbolic.sampling import IDENTITY_TOLERANCE, generic_points

_PROBES = 12


@dataclass(frozen=True, eq=False)
class Scales:
    states: Array
    inputs: Array
    cost: float
    ends: Array
    path: Array

    @property
    def costates(self) -> Array:
        return self.cost / self.states


def nominal_start(problem: ControlProblem, duration: float) -> Array:
    """y(0), with each free component at its given end or at zero, and moved on to the constraints."""
    form, system = problem.formulation, problem.system
    start = np.zeros(form.size)
    start[: form.states] = problem.start
    if form.loose:
        start[form.loose] = [problem.end[index] or 0.0 for index in form.loose]
        for part in system.model.unit_vectors:
            if not start[part].any():
                start[part.start if part == system.model.quaternion else part.stop - 1] = 1.0
        given = [index for index in range(form.states) if index not in form.loose]
        start[: form.states] = system.manifold.projected(0.0, start[: form.states], given)
    for place, (name, (low, high)) in enumerate(problem.design.items(), form.designs.start):
        middle = np.sqrt(low) * np.sqrt(high) if low > 0 else (low + high) / 2
        value = system.parameters.get(name, middle)
        start[place] = value if low <= value <= high else middle
    start[form.size - form.free_time :] = duration
    return form.remembering(start)


def nominal_end(problem: ControlProblem, start: Array) -> Array:
    """A state near the start that meets the end conditions, by Gauss-Newton where they are equations."""
    form, end = problem.formulation, start.copy()
    end[form.fixed] = [problem.end[index] for index in form.fixed]
    if (pose := problem.end_pose) is not None:
        end[: len(pose)] = pose
        if (quaternion := problem.system.model.quaternion) is not None:
            end[quaternion] *= np.copysign(1, end[quaternion] @ start[quaternion])
        else:
            end[2] -= 2 * np.pi * np.round((end[2] - start[2]) / (2 * np.pi))
    nudge = np.random.default_rng(0).uniform(0.1, 0.2, form.moving)
    for _ in range(30 if len(problem.end_equations) or not form.is_plain else 0):
        _, misses, slopes = (value[0] for value in form.at_end(end[None], data_of(problem)))
        if not (np.isfinite(slopes).all() and np.isfinite(misses).all()):
            break
        stuck = (np.abs(slopes).sum(axis=1) == 0) & (misses[:, 0] != 0)
        end[: form.moving] += (
            nudge if stuck.any() else -np.linalg.lstsq(slopes[:, : form.moving], misses[:, 0])[0]
        )
    return end if np.isfinite(end).all() else start.copy()


def estimate(problem: ControlProblem) -> tuple[Scales, Array, Array]:
    """Scales, and the two ends of a straight-line guess, from the statement alone."""
    form = problem.formulation
    shortest, longest = duration_limits(problem)
    options = []
    for duration in (
        np.geomspace(max(shortest, 1e-4 * longest), longest, 14)[1:-1] if form.free_time else [longest]
    ):
        start = nominal_start(problem, duration)
        end = nominal_end(problem, start)
        states, inputs = _sizes(problem, start, end)
        reach = np.maximum(np.abs(form.low), np.abs(form.high))
        scales = completed(problem, start, end, states, np.minimum(inputs, reach))
        options.append(((max(1.0, float((inputs / reach).max()) / 2), scales.cost), scales, start, end))
    return min(options, key=lambda option: option[0])[1:]


def measured(
    problem: ControlProblem, states: Callable[[Array], Array], inputs: Callable[[Array], Array]
) -> tuple[Scales, Array, Array]:
    """As `estimate`, from a path that shows the size of every component."""
    s = np.linspace(0, 1, 4 * _PROBES)
    y_sizes, u_sizes = (_nonzero(np.abs(curve(s)).max(axis=0)) for curve in (states, inputs))
    start, end = states(s[[0, -1]])
    return completed(problem, start, end, problem.formulation.remembering(y_sizes), u_sizes), start, end


def completed(problem: ControlProblem, start: Array, end: Array, states: Array, inputs: Array) -> Scales:
    """Add the sizes of the cost and the constraints to those of states and inputs."""
    form, data = problem.formulation, data_of(problem)
    s, y, u = _probes(form, start, end, states, inputs)
    _, costs, margins = form.at_points(s, y, u, data)
    terminal, _, slopes = form.at_end(end + y - _line(start, end, s), data)
    cost = float(_typical(costs)[0, 0] + _typical(terminal)[0, 0])
    return Scales(
        states, inputs, cost or 1.0, _nonzero(_typical(slopes) @ states), _nonzero(_typical(margins)[:, 0])
    )


def _sizes(problem: ControlProblem, start: Array, end: Array) -> tuple[Array, Array]:
    """Coordinates set the velocities that cover them in the time, and those set the inputs."""
    form, system, data = problem.formulation, problem.system, data_of(problem)
    slopes = form.built(
        "slopes",
        lambda: Batched(
            function(form.point, [form.rate, *(ca.jacobian(form.rate, v) for v in (form.y, form.u))])
        ),
    )
    index = np.arange(form.size)
    moving = (index >= system.model.positions) & (index < form.states)
    turning = (
        np.array([name in system.angles for name in system.names] + [False] * (form.size - form.states))
        & ~moving
    )
    if system.model.quaternion is not None:
        turning[system.model.quaternion] = True
    lengths = (index < system.model.positions) & ~turning
    sizes = np.where(lengths | turning, np.abs(end - start), np.maximum(np.abs(start), np.abs(end)))
    sizes[turning] = np.maximum(sizes[turning], 1.0)
    no_input = np.zeros(form.count)
    s, y, _ = _probes(form, start, end, sizes, no_input)
    drift = _typical(slopes(s, y, no_input, data)[0])[:, 0]
    if lengths.any():
        longest = sizes[lengths].max() or drift[lengths].max() or np.abs(start[lengths]).max() or 1.0
        sizes[lengths] = np.maximum(sizes[lengths], longest / 2)
    s, y, _ = _probes(form, start, end, sizes, no_input)
    drift, coupling, authority = (_typical(value) for value in slopes(s, y, no_input, data))
    coordinates = lengths | turning
    covering = _least_ratio(sizes[coordinates], coupling[coordinates])
    sizes[moving] = np.maximum(
        sizes, 2 * covering if coordinates.any() else sizes[moving].max(initial=0.0) / 2
    )[moving]
    x = slice(form.states)
    sizes[x] = np.where(sizes[x] == 0, sizes[moving].max(initial=0.0) or 1.0, sizes[x])
    inputs = _nonzero(_least_ratio(2 * sizes[x] + drift[x, 0], authority[x]))
    inputs[list(angle_inputs(problem))] = 1.0
    s, y, u = _probes(form, start, end, sizes, inputs)
    added = slice(form.states, form.moving)
    sizes[added] = np.where(
        sizes[added] > 0, sizes[added], _nonzero(_typical(slopes(s, y, u, data)[0])[added, 0])
    )
    spans = np.diff(form.start_limits(problem), axis=0)[0, form.designs]
    sizes[form.designs] = np.where(
        start[form.designs] > 0, sizes[form.designs], np.maximum(sizes[form.designs], spans / 2)
    )
    return form.remembering(sizes), inputs


def angle_inputs(problem: ControlProblem) -> tuple[int, ...]:
    """The inputs of which a whole turn changes nothing."""
    form = problem.formulation

    def find() -> tuple[int, ...]:
        points, data = generic_points(form.size + form.count), data_of(problem)
        s, y, u = np.linspace(0, 1, len(points)), points[:, : form.size], points[:, form.size :]
        values = [
            np.nan_to_num(
                np.concatenate(
                    form.at_points(s, y, u + 2 * np.pi * (np.arange(form.count) == j), data), axis=1
                )
            )
            for j in (-1, *form.curved)
        ]
        allowed = IDENTITY_TOLERANCE * np.abs(values[0]).max(axis=0)
        return tuple(
            j for j, turned in zip(form.curved, values[1:]) if (np.abs(turned - values[0]) <= allowed).all()
        )

    return form.built("angles", find) if form.curved else ()


def _least_ratio(sizes: Array, effects: Array) -> Array:
    """For each column, the least amount whose effect on some row equals that row's size; else 0."""
    strongest = (effects / np.maximum(sizes, TINY)[:, None]).max(axis=0, initial=0.0)
    return np.divide(1, strongest, out=np.zeros_like(strongest), where=strongest > 0)


def _line(start: Array, end: Array, s: Array) -> Array:
    return start + s[:, None] * (end - start)


def _probes(
    form: Formulation, start: Array, end: Array, states: Array, inputs: Array
) -> tuple[Array, Array, Array]:
    generator, s = np.random.default_rng(0), np.linspace(0, 1, _PROBES)
    spread = (
        generator.uniform(-0.5, 0.5, (_PROBES, form.size)) * states * (np.arange(form.size) < form.states)
    )
    u = np.clip(generator.uniform(-1, 1, (_PROBES, form.count)) * inputs, form.low, form.high)
    return s, _line(start, end, s) + spread, u


def _typical(values: Array) -> Array:
    """The median magnitude over the first axis, which a singular point does not disturb."""
    return np.quantile(np.nan_to_num(np.abs(values), nan=0.0, posinf=0.0), 0.6, axis=0)


def _nonzero(sizes: Array) -> Array:
    return np.where(sizes > 0, sizes, 1.0)
