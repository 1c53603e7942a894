"""Solving the equations of a step to rounding error, many steps to a call.

CasADi's graphs have no loops, so a step makes a fixed number of iterations and reports its last change.
Steps that did not settle are made again at the next effort: more sweeps, then Newton's method.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from odecore.checks import EPSILON, TINY, Array
from odecore.integrators.scheme import Step
from odecore.numeric.evaluation import Kernel, function
from odecore.numeric.graph import Graph, ca
from odecore.numeric.native import accelerated

_CHUNK = 200
_CHUNK_OPERATIONS = 20_000
_SMALL_COMPONENT = 1e-2
_SWEEP_TOLERANCE = 8 * EPSILON
_NEWTON_TOLERANCE = 1e-9
_FEEDBACK_PASSES = 100


class _Effort(NamedTuple):
    newton: bool
    iterations: int

    @property
    def tolerance(self) -> float:
        """Newton's method leaves the square of its last change; many sweeps leave only rounding noise."""
        return _NEWTON_TOLERANCE if self.newton else _SWEEP_TOLERANCE * (16 if self.iterations >= 20 else 1)


class Callbacks:
    """Stands in for a Python control law while a step is built: each use becomes an argument."""

    def __init__(self, count: int, law: Callable[[float, Array], Array]) -> None:
        self.count, self.law = count, law
        self.values: list[Graph] = []
        self.points: list[Graph] = []

    def __call__(self, t: Graph, x: Graph) -> Graph:
        self.values.append(ca.SX.sym("u", self.count))
        self.points.append(ca.vertcat(t, x))
        return self.values[-1]


class Stepper:
    """Advances a state by the `Step` that `build(t, x, h)` states."""

    def __init__(
        self,
        build: Callable[[Graph, Graph, Graph], Step],
        size: int,
        steps: int,
        callbacks: Callbacks | None = None,
    ) -> None:
        t, x, h = ca.SX.sym("t"), ca.SX.sym("x", size), ca.SX.sym("h")
        self._step = step = build(t, x, h)
        self._callbacks, self._steps = callbacks, steps
        u = ca.vertcat(ca.SX(0, 1), *(callbacks.values if callbacks else ()))
        points = ca.horzcat(ca.SX(size + 1, 0), *(callbacks.points if callbacks else ()))
        self._given, self._inputs = [x, t, h, u], np.zeros(u.numel())
        self._unknowns = z = ca.SX(0, 1) if step.unknowns is None else step.unknowns
        watched = step.result if step.stages is None else ca.horzcat(step.result, step.stages)
        earlier = ca.SX.sym("earlier", z.numel())
        change = ca.fabs(watched - function([z, *self._given], [watched])(earlier, *self._given))
        sizes = ca.fabs(x) + ca.sum2(ca.fabs(watched)) / watched.size2()
        error = (
            ca.sum1(ca.sum2(change) / (sizes + _SMALL_COMPONENT * ca.mmax(sizes) + TINY)) / watched.size2()
        )
        self._begin = accelerated(function(self._given, [z if step.guess is None else step.guess]), steps)
        self._finish = accelerated(function([z, earlier, *self._given], [step.result, error, points]), steps)
        sweeps = [_Effort(False, count) for count in (3, 5, 7, 10, 14, 20, 30)] if step.fixed_point else []
        newton = [_Effort(True, count) for count in (2, 3, 4, 6, 10, 25)]
        self._efforts = [_Effort(False, 0)] if step.unknowns is None else sweeps + newton
        self._level = 0
        # Chaining steps saves Python's overhead, which only matters when a step is cheap.
        operations = ca.n_nodes(step.result if step.residual is None else step.residual)
        self._chunk = min(_CHUNK, 1 + _CHUNK_OPERATIONS // operations)
        self._iterations: dict[bool, Callable[..., Graph]] = {}
        self._kernels: dict[tuple[int, int], Kernel] = {}

    def march(self, start: Array, times: Array) -> Array:
        """The states at `times`; fewer if a step cannot be solved."""
        states, lengths = np.empty((len(times), len(start))), np.diff(times)
        states[0], done, calm, patience = start, 0, 0, 4
        chunk = 1 if self._callbacks else min(self._chunk, self._steps)
        padded = np.pad([times[:-1], lengths], ((0, 0), (0, chunk)), mode="edge")
        while done < len(lengths):
            new = self._attempt(states[done], *padded[:, done : done + chunk])[: len(lengths) - done]
            states[done + 1 : done + 1 + len(new)] = new
            done += len(new)
            if len(new) == chunk or done == len(lengths):
                calm += 1
                if calm >= patience and self._level > 0:
                    self._level, calm, patience = self._level - 1, 0, 2 * patience
            elif self._level + 1 < len(self._efforts):
                self._level, calm = self._level + 1, 0
            else:
                break
        return states[: done + 1]

    def advance(self, state: Array, time: float, length: float) -> Array | None:
        """One step, or None if it cannot be solved."""
        usual = self._level
        for level in range(usual, len(self._efforts)):
            self._level = level
            if len(new := self._attempt(state, np.array([time]), np.array([length]))):
                return new[0]
        self._level = usual
        return None

    def _attempt(self, state: Array, times: Array, lengths: Array) -> Array:
        """The states after the leading steps that settle at the present effort."""
        kernel = self._kernel(len(times))
        if self._callbacks is None:
            states, errors, _ = kernel(state, times, lengths, 0.0)
        else:
            states, errors = self._with_feedback(kernel, self._callbacks, state, times, lengths)
        good = (errors[0, 0] <= self._efforts[self._level].tolerance) & np.isfinite(states[0]).all(axis=0)
        return states[0].T[: len(good) if good.all() else int(np.argmin(good))]

    def _with_feedback(
        self, kernel: Kernel, callbacks: Callbacks, state: Array, times: Array, lengths: Array
    ) -> tuple[Array, Array]:
        """Repeat a step until the inputs it assumed are those the law gives at its stages."""
        inputs, previous = self._inputs, None
        for _ in range(_FEEDBACK_PASSES):
            states, errors, points = kernel(state, times, lengths, inputs)
            if not np.isfinite(points).all():
                break
            wanted = np.concatenate([callbacks.law(point[0], point[1:]) for point in points[0].T])
            reached = np.concatenate([states.ravel(), points[0, 1:].ravel()])
            still = (
                previous is not None
                and np.abs(reached - previous).max() <= 8 * _SWEEP_TOLERANCE * np.abs(reached).max()
            )
            if still or np.array_equal(wanted, inputs):
                self._inputs = wanted
                return states, errors
            inputs, previous = wanted, reached
        return states, np.full_like(errors, np.nan)

    def _kernel(self, count: int) -> Kernel:
        if (self._level, count) not in self._kernels:
            effort = self._efforts[self._level]
            given = [ca.MX.sym("given", argument.numel()) for argument in self._given]
            earlier = z = self._begin(*given)
            for _ in range(effort.iterations):
                earlier, z = z, self._iteration(effort.newton)(z, *given)
            step = ca.Function("step", given, self._finish(z, earlier, *given))
            self._kernels[self._level, count] = Kernel(
                step if count == 1 else step.mapaccum(count, {"base": -1})
            )
        return self._kernels[self._level, count]

    def _iteration(self, newton: bool) -> Callable[..., Graph]:
        if newton not in self._iterations:
            z, residual = self._unknowns, self._step.residual
            if newton:
                self._iterations[newton] = _newton_iteration(residual, z, self._given, 3 * self._steps)
            else:
                self._iterations[newton] = accelerated(
                    function([z, *self._given], [z - residual]), 8 * self._steps
                )
        return self._iterations[newton]


def _newton_iteration(
    residual: Graph, unknowns: Graph, given: list[Graph], calls: int
) -> Callable[..., Graph]:
    jacobian = ca.jacobian(residual, unknowns)
    weights = ca.diag(1 / ca.sum2(ca.fabs(jacobian)))
    outputs = [weights @ jacobian, ca.densify(weights @ residual)]
    linearised: Any = accelerated(ca.Function("f", [unknowns, *given], outputs), calls)
    return lambda z, *arguments: z - ca.solve(*linearised(z, *arguments), "qr", {"eps": 0.0})
