"""A primal-dual interior-point method for a collocation that starts near its minimum.

On a fine mesh IPOPT spends nine tenths of its time in its general sparse solver. Here each interval's stages
are eliminated first, which leaves a narrow band, and Mehrotra's rule lowers the barrier. There is no
restoration phase, so a start that is too far off is left to IPOPT.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from odecore.checks import Array
from odecore.control import watch
from odecore.control.banded import Chain
from odecore.control.program import Answer, Program

_ITERATIONS = 120
_LONGEST_STEP = 0.5
_SMALLEST_SHIFT, _LARGEST_SHIFT = 1e-4, 1e8
_SMALLEST_BARRIER = 1e-15
_CENTRING = 1e-2
_NEARLY_INVERSE, _USABLE_INVERSE = 0.2, 1e-6


class _Point(NamedTuple):
    """Variables, multipliers of the equations, and the slacks and multipliers of the inequalities."""

    blocks: Array
    last: Array
    inner: Array
    opening: Array
    final: Array
    slacks: Array
    duals: Array


def converge(program: Program, inner: Array, final: Array, distance: float, accuracy: float) -> Answer | None:
    """The minimum near the program's guess and these multipliers, or None if it is not reached.

    `distance` is about how far off the guess is, and `accuracy` the error allowed in the cost.
    """
    with np.errstate(all="ignore"):
        try:
            return _Method(program).run(inner, final, distance, accuracy)
        except np.linalg.LinAlgError:
            return None


class _Method:
    def __init__(self, program: Program) -> None:
        self.program, n, self.steps = program, program.size, np.diff(program.mesh)
        lower, upper = (limits[:-n].reshape(len(self.steps), -1).copy() for limits in program.limits)
        given, unit = np.flatnonzero(lower[0, :n] == upper[0, :n]), np.eye(lower.shape[1])
        self.opening = np.vstack([unit[given, :n], program.ties])
        self.opening_values = np.append(lower[0, given], np.zeros(len(program.ties)))
        lower[0, given], upper[0, given] = -np.inf, np.inf
        lower[1:, :n] = lower[:, n : program.equations] = -np.inf
        low, high = np.isfinite(lower).any(axis=0), np.isfinite(upper).any(axis=0)
        self.bounds = np.vstack([unit[low], -unit[high]])
        least = np.hstack([program.least[:, program.equations :], lower[:, low], -upper[:, high]])
        self.present, self.least = np.isfinite(least), np.nan_to_num(least, neginf=0.0)
        self.stages, self.own = slice(n, program.equations), np.r_[:n, program.equations : len(unit)]
        self.chain = Chain(len(self.steps), n, len(self.own), self.opening, len(program.rows))
        self.shift, self.inverses = 0.0, np.zeros((len(self.steps), *(program.equations - n,) * 2))

    def run(self, inner: Array, final: Array, distance: float, accuracy: float) -> Answer | None:
        program, n = self.program, self.program.size
        blocks, last = program.guess[:-n].reshape(len(self.steps), -1), program.guess[-n:]
        slacks = np.where(
            self.present, np.maximum(self._margins(blocks, program.slopes(blocks)[2]), distance), 1.0
        )
        duals = self.present * distance * self.steps.mean() / slacks
        point = _Point(blocks, last, inner, np.zeros(len(self.opening)), final, slacks, duals)
        self.floor = max(1e-2 * accuracy / max(self.present.sum(), 1), _SMALLEST_BARRIER)
        for _ in range(_ITERATIONS):
            watch.check()
            self._linearise(point)
            if not np.isfinite(self.primal + self.dual):
                return None
            if (
                self.primal <= 1e-3 * accuracy + 1e-13
                and self.dual <= 1e-2 * accuracy + 1e-11
                and self.barrier <= 3 * self.floor
            ):
                pull = (
                    point.opening @ self.opening
                    - point.duals[0, len(self.least[0]) - len(self.bounds) :] @ self.bounds[:, :n]
                )
                return Answer(point.blocks, self.cost, point.inner, pull, point.final)
            if (moved := self._step(point)) is None:
                return None
            point = moved
        return None

    def _margins(self, blocks: Array, constraints: Array) -> Array:
        return np.hstack([constraints[:, self.program.equations :], blocks @ self.bounds.T]) - self.least

    def _linearise(self, point: _Point) -> None:
        program, n, count = self.program, self.program.size, len(self.steps)
        costs, self.gradients, constraints, jacobians = program.slopes(point.blocks)
        terminal, self.end_gradient, self.ends, self.end_slopes, self.end_hessian = program.ending(
            point.last, point.final
        )
        self.cost, self.residuals = float(costs.sum() + terminal), constraints[:, : program.equations]
        self.residuals[:, :n] -= np.vstack([point.blocks[1:, :n], point.last])
        self.C = jacobians[:, : program.equations]
        self.G = np.concatenate(
            [jacobians[:, program.equations :], np.broadcast_to(self.bounds, (count, *self.bounds.shape))],
            axis=1,
        )
        self.gaps = self.present * (self._margins(point.blocks, constraints) - point.slacks)
        self.start = self.opening @ point.blocks[0, :n] - self.opening_values
        stationary = self.gradients + np.vecmat(point.inner, self.C) - np.vecmat(point.duals, self.G)
        stationary[:, :n] -= np.vstack([-point.opening @ self.opening, point.inner[:-1, :n]])
        closing = self.end_gradient + point.final @ self.end_slopes - point.inner[-1, :n]
        self.primal = float(
            np.abs(np.concatenate([self.residuals, self.gaps, self.start, self.ends], axis=None)).max()
        )
        self.dual = float(np.abs(np.append(stationary, closing)).max() / max(1.0, np.abs(point.inner).max()))
        self.barrier = float((point.slacks * point.duals).sum() / max(self.present.sum(), 1))

    def _step(self, point: _Point) -> _Point | None:
        """A step is Z v + p, where v is that of the first state and the inputs, and p closes the defects."""
        program, n, stages, own = self.program, self.program.size, self.stages, self.own
        H = program.hessians(
            point.blocks, np.hstack([point.inner, -point.duals[:, : self.G.shape[1] - len(self.bounds)]])
        )
        inverses = self.inverses = _inverses(self.C[:, n:, stages], self.inverses)
        Z, p = np.zeros((*point.blocks.shape, len(own))), np.zeros_like(point.blocks)
        Z[:, own, np.arange(len(own))] = 1.0
        Z[:, stages], p[:, stages] = (
            -inverses @ self.C[:, n:, own],
            -np.matvec(inverses, self.residuals[:, n:]),
        )
        A, weights, transitions = self.G @ Z, point.duals / point.slacks, self.C[:, :n] @ Z
        reduced = Z.mT @ (H @ Z) + A.mT @ (weights[:, :, None] * A)
        if not self._convexify(reduced, transitions):
            return None
        solve = self.chain.factored(reduced, self.end_hessian, transitions, self.end_slopes)
        pull, offsets = -np.vecmat(self.gradients + np.matvec(H, p), Z), np.matvec(self.G, p) + self.gaps
        sides = (
            -self.end_gradient,
            -self.residuals[:, :n] - np.matvec(self.C[:, :n], p),
            -self.start,
            -self.ends,
        )

        def direction(targets: Array) -> tuple[list[Array], Array, Array]:
            found = solve(
                pull + np.vecmat(self.present * (targets / point.slacks - weights * offsets), A), *sides
            )
            slacks = self.present * (np.matvec(A, found[0]) + offsets)
            return found, slacks, self.present * (targets - point.duals * slacks) / point.slacks - point.duals

        (v, last, links, opening, final), slacks, duals = direction(self._targets(point, direction))
        blocks = np.matvec(Z, v) + p
        force = (
            np.matvec(H, blocks)
            + self.gradients
            + np.vecmat(links, self.C[:, :n])
            - np.vecmat(point.duals + duals, self.G)
        )
        inner = np.hstack([links, -np.vecmat(force[:, stages], inverses)])
        margin = float(np.clip(1 - self.barrier, 0.99, 0.9999))
        primal = min(
            _reach(point.slacks, slacks, margin), _LONGEST_STEP / max(np.abs(blocks).max(), _LONGEST_STEP)
        )
        dual = _reach(point.duals, duals, margin)
        share = max(primal, dual)
        return _Point(
            point.blocks + primal * blocks,
            point.last + primal * last,
            point.inner + share * (inner - point.inner),
            point.opening + share * (opening - point.opening),
            point.final + share * (final - point.final),
            point.slacks + primal * slacks,
            point.duals + dual * duals,
        )

    def _targets(
        self, point: _Point, direction: Callable[[Array], tuple[list[Array], Array, Array]]
    ) -> Array:
        """What each slack times its multiplier should become."""
        if not self.present.any():
            return np.zeros_like(point.slacks)
        _, slacks, duals = direction(np.zeros_like(point.slacks))
        slacks, duals = _reach(point.slacks, slacks, 1.0) * slacks, _reach(point.duals, duals, 1.0) * duals
        hoped = ((point.slacks + slacks) * (point.duals + duals)).sum() / self.present.sum()
        centred = self.barrier * min(1.0, hoped / self.barrier) ** 3
        centred = max(
            centred,
            min(self.barrier, _CENTRING * self.steps.mean() * max(self.primal, self.dual)),
            self.floor,
        )
        return centred - slacks * duals

    def _convexify(self, reduced: Array, transitions: Array) -> bool:
        """Shift the Hessian, as little as will do, until the step is toward a minimum."""
        is_convex = self.chain.convexity(reduced, self.end_hessian, transitions, self.end_slopes)
        shift = 0.0
        while not is_convex(shift * self.steps):
            shift = 4 * shift or max(self.shift / 4, _SMALLEST_SHIFT)
            if not shift < _LARGEST_SHIFT:
                return False
        self.shift = shift
        reduced += (2 * shift * self.steps)[:, None, None] * np.eye(reduced.shape[1])
        return True


def _inverses(matrices: Array, earlier: Array) -> Array:
    """Where the earlier inverses are near, Newton's iteration mends them faster than LAPACK inverts.

    Every call at least squares their error, so they become exact as the method converges.
    """
    errors = np.eye(matrices.shape[1]) - matrices @ earlier
    sizes = np.sqrt(np.einsum("kij,kij->k", errors, errors))
    found, near = earlier + earlier @ errors, sizes < _NEARLY_INVERSE
    found[~near] = np.linalg.inv(matrices[~near])
    places, sizes = np.arange(len(found)), np.where(near, sizes**2, 0.0)
    while (left := sizes > _USABLE_INVERSE).any():
        places, errors, sizes = places[left], errors[left], sizes[left] ** 2
        errors = errors @ errors
        found[places] += found[places] @ errors
    return found


def _reach(values: Array, changes: Array, margin: float) -> float:
    """The longest share of a step, up to 1, that takes no more than `margin` of any value."""
    falling = changes < 0
    return float(min(1.0, margin * (values[falling] / -changes[falling]).min(initial=np.inf)))
