"""Minimise an objective of a model's parameters, with gradients or by an evolution strategy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.analyses.forward import Forward
from rodfem.analyses.gradients import Build, gradient
from rodfem.analyses.objectives import Objective, Trace, evaluate, named_objective
from rodfem.errors import InputError, SolveError, unknown_name
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.values import count, number, positive
from rodfem.parallel import Comm, alone, communicator, together

_FEASIBLE = 1e-4
#: Of a search that starts again: its first step, and how near to rounding it may try to get.
_REACH, _FALL = 0.05, 1e-6


@dataclass(frozen=True, eq=False)
class Optimum:
    """`history` has the objective and then the constraints for each simulation, in order.

    `converged` is False if the search used all its simulations; `parameters` are then the best
    that it found within the constraints.
    """

    parameters: dict[str, float]
    value: float
    converged: bool
    history: Array


class _Spent(Exception):
    """The search has used all its simulations."""


class _Problem:
    """In variables of unit scale: the objective, then constraints that must not be negative."""

    def __init__(
        self,
        build: Build,
        start: dict[str, float],
        bounds: Mapping[str, tuple[float | None, float | None]],
        measures: list[Objective],
        settings: Mapping[str, Any],
    ) -> None:
        for name in bounds.keys() - start.keys():
            raise unknown_name("parameter in bounds", name, start)
        self.build, self.names, self.settings = build, list(start), settings
        self.start = np.array(list(start.values()))
        pairs = [bounds.get(name, (None, None)) for name in start]
        self.low = np.array([-math.inf if low is None else low for low, _ in pairs], dtype=float)
        self.high = np.array([math.inf if high is None else high for _, high in pairs], dtype=float)
        for name, x, low, high in zip(start, self.start, self.low, self.high):
            if not (low <= x <= high and low < high):
                raise InputError(
                    f"{name} starts at {x:g}, which must be within its bounds ({low:g}, {high:g})"
                )
        span = (self.high - self.low) / 2
        self.scale = np.where(np.isfinite(span), span, np.where(self.start == 0, 1.0, abs(self.start)))
        self.measure: Objective = lambda trace: np.concatenate([np.atleast_1d(f(trace)) for f in measures])
        self.points: list[Array] = []
        self.history: list[Array] = []

    def parameters(self, x: Array) -> dict[str, float]:
        return dict(zip(self.names, np.clip(x * self.scale, self.low, self.high).tolist()))

    def best(self, converged: bool) -> Optimum:
        history = np.array(self.history)
        allowed = (history[:, 1:] >= -_FEASIBLE).all(axis=1) & np.isfinite(history[:, 0])
        if not allowed.any():
            raise SolveError(
                "no parameters that were tried meet the constraints; relax them, or start nearer"
            )
        at = int(np.where(allowed, history[:, 0], math.inf).argmin())
        return Optimum(self.parameters(self.points[at]), float(history[at, 0]), converged, history)


def _descend(problem: _Problem, simulations: int, accuracy: float, comm: Comm) -> bool:
    from scipy.optimize import OptimizeResult, minimize

    known: dict[bytes, tuple[Array, Array]] = {}
    scales = dict(zip(problem.names, problem.scale))

    def at(x: Array) -> tuple[Array, Array]:
        if x.tobytes() not in known:
            if len(known) == simulations:
                raise _Spent
            found = gradient(
                problem.build,
                problem.parameters(x),
                problem.measure,
                scales=scales,
                comm=comm,
                **problem.settings,
            )
            known[x.tobytes()] = found.value, np.transpose(list(found.gradient.values())) * problem.scale
            problem.points.append(x.copy())
            problem.history.append(found.value)
        return known[x.tobytes()]

    # Steps that adapt to the parameters make the objective rough, and a search cannot see below that.
    adaptive = problem.settings["duration"] and not {"step", "steps"} & problem.settings.keys()
    noise = 0.1 * problem.settings.get("tolerance", 1e-4) if adaptive else 0.0
    low, high = problem.low / problem.scale, problem.high / problem.scale
    limits = [{"type": "ineq", "fun": lambda x: at(x)[0][1:], "jac": lambda x: at(x)[1][1:]}]

    def search(first: Array, reach: float, fall: float) -> OptimizeResult:
        """Scaled so that the first step is `reach`, in units of the parameters' scales."""
        value, (slope, *_) = at(first)
        held = np.where(slope > 0, first - low, high - first) <= accuracy
        unit = np.linalg.norm(slope[~held]) / reach or 1.0
        return minimize(
            lambda x: (at(x)[0][0] / unit, at(x)[1][0] / unit),
            first,
            jac=True,
            method="SLSQP",
            bounds=list(zip(low, high)),
            constraints=limits if len(value) > 1 else [],
            options={
                "ftol": max(fall * (2 * reach) ** 2, noise * abs(value[0]) / unit),
                "maxiter": simulations,
            },
        )

    # SLSQP stops when the objective falls little beside its first slope, which in a flat valley is
    # far from the floor. So it starts again, with the slope that is left, until that gains nothing.
    try:
        found, reach = search(problem.start / problem.scale, 0.5, accuracy), _REACH
        converged = bool(found.success)
        while converged and reach > _FALL:
            try:
                here, found = found.x, search(found.x, reach, max(accuracy, _FALL))
            except (InputError, SolveError):  # it reached parameters at which the model fails
                reach /= 10
                continue
            before, after, moved = at(here)[0][0], at(found.x)[0][0], np.linalg.norm(found.x - here)
            if before - after <= max(accuracy, noise) * abs(
                before
            ) or moved <= accuracy**0.5 * np.linalg.norm(here):
                break
        return converged
    except _Spent:
        return False


def _evolve(problem: _Problem, simulations: int, accuracy: float, comm: Comm, seed: int) -> bool:
    try:
        import cma
    except ImportError:
        raise ImportError("method='cma' needs the package cma; install it") from None

    def run(x: Array) -> Array:
        values = problem.parameters(x)
        with alone():
            return evaluate(
                problem.measure, Trace(Forward(problem.build(values), **problem.settings), values)
            )

    def tried(x: Array) -> Array:
        try:
            return run(x)
        except SolveError:
            return np.full(len(first), math.inf)

    if len(problem.names) < 2:
        raise InputError("method='cma' needs at least two parameters; use a sweep for one")
    first = run(problem.start / problem.scale)
    problem.points, problem.history = [problem.start / problem.scale], [first]
    bounds = [(limit / problem.scale).tolist() for limit in (problem.low, problem.high)]
    random = np.random.default_rng(seed)
    options = {"bounds": bounds, "verbose": -9, "seed": math.nan, "tolx": accuracy**0.5}
    search = cma.CMAEvolutionStrategy(
        problem.points[0], 0.3, options | {"randn": lambda *n: random.standard_normal(n)}
    )
    while not search.stop():
        if len(problem.history) >= simulations:
            return False
        candidates = search.ask()
        candidates = comm.bcast(candidates)
        with together(comm):
            own = [tried(x) for x in candidates[comm.rank :: comm.size]]
        parts = comm.allgather(own)
        values = np.array([parts[i % comm.size][i // comm.size] for i in range(len(candidates))])
        problem.points += candidates
        problem.history += list(values)
        penalised = values[:, 0] + 3 * (abs(first[0]) or 1.0) * np.maximum(-values[:, 1:], 0).sum(axis=1)
        search.tell(candidates, np.minimum(penalised, 1e300).tolist())
    return True


def optimize(
    build: Build,
    parameters: Mapping[str, float],
    objective: Objective | str,
    duration: float | None = None,
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    constraints: Sequence[Objective] = (),
    method: str = "slsqp",
    simulations: int = 200,
    accuracy: float = 1e-6,
    seed: int = 0,
    comm: Comm | None = None,
    **settings: Any,
) -> Optimum:
    """Collective: minimise an objective, as `gradient` takes it, starting from `parameters`.

    Each of `constraints` is a function of the trace that must not be negative; scale it to be of
    order one. "slsqp" uses adjoint gradients, with every rank in each run. "cma" needs none, and
    gives each rank its own runs. The search stops after about `simulations` runs at most.
    """
    choice(method, "method", ("slsqp", "cma"))
    start = {name: number(value, name) for name, value in parameters.items()}
    measure = named_objective(objective, build(dict(start))) if isinstance(objective, str) else objective
    problem = _Problem(build, start, bounds or {}, [measure, *constraints], settings | {"duration": duration})
    limits = count(simulations, "simulations"), positive(accuracy, "accuracy"), communicator(comm)
    return problem.best(_descend(problem, *limits) if method == "slsqp" else _evolve(problem, *limits, seed))
