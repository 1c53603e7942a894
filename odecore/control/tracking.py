"""Time-varying LQR around a solution."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from odecore.checks import Array, brief, frozen, named_vector, settle
from odecore.control.solution import Solution
from odecore.errors import InputError, SolveError
from odecore.numeric.evaluation import Kernel, function
from odecore.numeric.graph import ca
from odecore.symbolic.sampling import RANK_TOLERANCE, lowest_eigenvalue

_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class LQRTracker:
    """The control u(t, x) = u*(t) − K(t) (x − x*(t)), clipped to the problem's bounds.

    K minimises ∫ (δxᵀ Q δx + δuᵀ R δu) dt + δx(T)ᵀ Q_T δx(T) for the linearised motion. Each weight is a
    number, a diagonal or a matrix; `terminal_weight` defaults to `state_weight`.
    """

    solution: Solution
    state_weight: Any = 1.0
    input_weight: Any = 1.0
    terminal_weight: Any = None
    _slopes: Kernel = field(init=False, repr=False)
    _riccati: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.solution, Solution):
            raise InputError(f"a tracker needs the Solution that solve returns, not {brief(self.solution)}")
        form, model = self.solution.problem.formulation, self.solution.system.model
        Q = _as_weight(self.state_weight, form.states, "state_weight", definite=False)
        R = _as_weight(self.input_weight, form.count, "input_weight", definite=True)
        final = (
            Q
            if self.terminal_weight is None
            else _as_weight(self.terminal_weight, form.states, "terminal_weight", False)
        )
        rate = form.physical(model.t, model.x, form.u, self.solution.design.values())[0]
        slopes = Kernel(
            function([model.t, model.x, form.u], [ca.jacobian(rate, model.x), ca.jacobian(rate, form.u)])
        )
        settle(self, state_weight=Q, input_weight=R, terminal_weight=final, _slopes=slopes)
        settle(self, _riccati=self._integrate_riccati())

    def cost_to_go(self, time: float) -> Array:
        """S(t), the solution of the Riccati equation."""
        size = len(self.solution.state_at(time))
        S = self._riccati(time).reshape(size, size)
        return (S + S.T) / 2

    def gain(self, time: float) -> Array:
        """K(t) = R⁻¹ Bᵀ S."""
        return np.linalg.solve(self.input_weight, self._linearised(time)[1].T @ self.cost_to_go(time))

    def __call__(self, time: float, state: Any) -> Array:
        solution = self.solution
        error = named_vector(state, solution.system.names, "the state") - solution.state_at(time)
        return np.clip(solution.input_at(time) - self.gain(time) @ error, *solution.problem.input_bounds.T)

    def _linearised(self, time: float) -> tuple[Array, Array]:
        A, B = self._slopes(time, self.solution.state_at(time), self.solution.input_at(time))
        return A[0], B[0]

    def _integrate_riccati(self) -> Any:
        Q, R, final, T = self.state_weight, self.input_weight, self.terminal_weight, self.solution.duration

        def rate(time: float, flat: Array) -> Array:
            (A, B), S = self._linearised(time), flat.reshape(Q.shape)
            S = (S + S.T) / 2
            return -(A.T @ S + S @ A - S @ B @ np.linalg.solve(R, B.T @ S) + Q).ravel()

        size = max(np.abs(final).max(), T * np.abs(Q).max()) or 1.0
        run = solve_ivp(
            rate,
            (T, 0),
            final.ravel(),
            "LSODA",
            rtol=_TOLERANCE,
            atol=1e-4 * _TOLERANCE * size,
            dense_output=True,
        )
        if not run.success:
            raise SolveError(
                f"the Riccati equation failed at t = {run.t[-1]:g} ({run.message}); use milder weights"
            )
        return run.sol


def _as_weight(value: Any, size: int, what: str, definite: bool) -> Array:
    try:
        given = np.asarray(value, dtype=float)
        matrix = given if given.ndim == 2 else np.diag(np.broadcast_to(given, size))
    except (TypeError, ValueError):
        matrix = np.zeros(0)
    valid = matrix.shape == (size, size) and np.isfinite(matrix).all()
    valid = valid and np.abs(matrix - matrix.T).max() <= RANK_TOLERANCE * np.abs(matrix).max()
    if not (valid and lowest_eigenvalue(matrix) > (RANK_TOLERANCE if definite else -RANK_TOLERANCE)):
        kind = "positive definite" if definite else "positive semidefinite"
        raise InputError(
            f"{what} must be {kind}: a number, {size} numbers or a symmetric matrix, not {brief(value)}"
        )
    return frozen(matrix)
