"""Saying why a control problem has no solution."""

from typing import NoReturn

import numpy as np

from odecore.control.extremal import Extremal, Task
from odecore.control.search import Search
from odecore.errors import SolveError, UnreachableError

_REMEDY = "allow more time, wider bounds or a nearer target"


def require_clear(task: Task, start: np.ndarray, end: np.ndarray) -> None:
    """A path constraint that a given start or end violates cannot be met."""
    form, problem = task.form, task.problem
    margins = form.at_points([0.0, 1.0], np.array([start, end]), np.zeros(form.count), task.data)[2][:, :, 0]
    names, constants = problem.system.names, set(problem.system.parameters) - set(problem.design)
    opening = (
        constants | {problem.system.time.name} | {name for i, name in enumerate(names) if i not in form.loose}
    )
    closing = constants | {names[index] for index in form.fixed}
    closing |= set(names[: 0 if problem.end_pose is None else len(problem.end_pose)])
    for row, constraint in enumerate(problem.path_constraints):
        used = {symbol.name for symbol in constraint.free_symbols}
        for place, margin, applies in zip(
            ("start", "end"), margins[:, row], (used <= opening, used <= closing)
        ):
            if applies and margin < -1e-9 * task.scales.path[row]:
                raise UnreachableError(
                    f"the {place} violates the path constraint {constraint} >= 0 by {-margin:.3g}; move it"
                )


def conservation_error(task: Task, path: Extremal) -> UnreachableError:
    """For a path that meets the independent end conditions and misses another."""
    misses = task.misses(path)
    row = int(np.abs(misses).argmax())
    return UnreachableError(
        f"the target is unreachable: no input changes {task.form.end_names[row]} once the other end "
        f"conditions hold, and it misses by {misses[row] * task.scales.ends[row]:.6g}; "
        "leave it free, or add an input"
    )


def give_up(search: Search, failure: SolveError | None) -> NoReturn:
    if isinstance(failure, UnreachableError):
        raise failure
    if failure is not None:
        raise SolveError(f"coarse solutions were found, but none could be finished: {failure}")
    if search.off_target:
        raise conservation_error(
            search.task, min(search.off_target, key=lambda path: np.abs(search.task.misses(path)).max())
        )
    attempts = search.failures.total()
    if search.nearest is not None:
        row = int(np.abs(search.nearest).argmax())
        raise UnreachableError(
            f"the target appears unreachable: the nearest path found misses "
            f"{search.task.form.end_names[row]} by {search.nearest[row] * search.task.scales.ends[row]:.3g}; "
            f"{_REMEDY}"
        )
    if search.infeasible > attempts / 2:
        raise UnreachableError(
            f"the target appears unreachable: {search.infeasible} of {attempts} starts ended where the "
            f"constraints could not be met any better, and none succeeded; {_REMEDY}"
        )
    reasons = ", ".join(f"{reason} ({count})" for reason, count in search.failures.most_common())
    raise SolveError(
        f"none of {attempts} starts converged: {reasons}. The cost may have no minimum or not be smooth; "
        "else give a `guess`"
    )
