"""Paths under given inputs, and what their sensitivities say about the end conditions."""

from typing import Any

import numpy as np
import scipy.linalg

from odecore.checks import Array
from odecore.control.extremal import Task
from odecore.control.formulation import Formulation
from odecore.numeric.evaluation import Kernel, function
from odecore.numeric.graph import ca

_PIECES = 16
_ROUNDING = 1e-11
_SUSPECT = 1e-4


def _runge_kutta(form: Formulation, sensitive: bool) -> Any:
    rate, h = function(form.point, [form.rate]), ca.MX.sym("h")
    s, y, u, data = (ca.MX.sym("given", part.numel()) for part in form.point)
    if sensitive:
        slopes = function(
            form.point, [form.rate, ca.jacobian(form.rate, form.y), ca.jacobian(form.rate, form.u)]
        )

    def field(s: Any, z: Any) -> Any:
        if not sensitive:
            return rate(s, z, u, data)
        value, A, B = slopes(s, z[:, 0], u, data)
        return ca.horzcat(value, A @ z[:, 1:] + ca.horzcat(ca.MX(form.size, form.size), B))

    z = ca.horzcat(y, ca.MX.eye(form.size), ca.MX(form.size, form.count)) if sensitive else y
    k1 = field(s, z)
    k2 = field(s + h / 2, z + h / 2 * k1)
    k3 = field(s + h / 2, z + h / 2 * k2)
    new = z + h / 6 * (k1 + 2 * k2 + 2 * k3 + field(s + h, z + h * k3))
    return Kernel(ca.Function("step", [s, y, u, data, h], [ca.densify(new)]))


def rollout(task: Task, start: Array, mesh: Array, inputs: Array, sensitive: bool = False) -> Array:
    """Per step, the new state as a column, then if `sensitive` its slopes in the old state and the input."""
    step = task.form.built(("rollout", sensitive), lambda: _runge_kutta(task.form, sensitive))
    results, state = [], start
    for s, h, u in zip(mesh, np.diff(mesh), inputs):
        results.append(step(s, state, u, task.data, h)[0][0])
        state = results[-1][:, 0]
    return np.array(results)


def independent_rows(task: Task, start: Array, end: Array) -> tuple[int, ...]:
    """The end conditions left after dropping those that conserved quantities tie to the others."""
    form, rows = task.form, _independent_at(task, end)
    free = [index for index in range(form.states) if not ca.depends_on(form.ends, form.y[index])]
    if len(rows) == form.ends.numel() or not free:
        return rows
    # The guess of a free component, such as rest, may be special. A random path gives it a likelier value.
    inputs = np.random.default_rng(0).uniform(-1, 1, (_PIECES, form.count)) * task.scales.inputs
    with np.errstate(all="ignore"):
        reached = rollout(task, start, np.linspace(0, 1, 4 * _PIECES + 1), np.repeat(inputs, 4, axis=0))[
            -1, :, 0
        ]
    other = end.copy()
    other[free] = reached[free]
    return max(rows, _independent_at(task, other), key=len) if np.isfinite(other).all() else rows


def _independent_at(task: Task, end: Array) -> tuple[int, ...]:
    """A direction that no input can move shows as a singular value that shrinks with the step size."""
    count = task.form.ends.numel()
    with np.errstate(all="ignore"):
        coarse, fine = (_end_sensitivity(task, end, substeps) for substeps in (2, 4))
    if not (count and np.isfinite(coarse).all() and np.isfinite(fine).all()):
        return tuple(range(count))
    directions, values, _ = np.linalg.svd(fine, full_matrices=False)
    shrinking = (values < 0.3 * scipy.linalg.svdvals(coarse)) & (values < _SUSPECT * values[0])
    rank = int(np.sum(~(shrinking | (values <= _ROUNDING * values[0]))))
    return (
        tuple(sorted(scipy.linalg.qr(directions[:, :rank].T, pivoting=True)[2][:rank].tolist()))
        if rank
        else ()
    )


def _end_sensitivity(task: Task, end: Array, substeps: int) -> Array:
    """∂ends/∂inputs along a random path that arrives at `end`, found by running backward from there."""
    form, scales, pieces = task.form, task.scales, max(_PIECES, 2 * task.form.size)
    inputs = np.random.default_rng(0).uniform(-1, 1, (pieces, form.count)) * scales.inputs
    mesh = np.linspace(1, 0, pieces * substeps + 1)
    steps = rollout(task, end, mesh, np.repeat(inputs, substeps, axis=0), sensitive=True)
    reach, columns = form.at_end(end[None], task.data)[2][0] / scales.ends[:, None], []
    for step in steps:
        if not (np.isfinite(step).all() and np.linalg.det(step[:, 1 : 1 + form.size])):
            return np.array(np.nan)
        reach = np.linalg.solve(step[:, 1 : 1 + form.size].T, reach.T).T
        columns.append(reach @ step[:, 1 + form.size :] * scales.inputs)
    by_piece = np.array(columns).reshape(pieces, substeps, len(reach), form.count).sum(axis=1)
    return np.hstack([*by_piece, (reach * scales.states) @ task.freedoms])
