"""Time schemes: how a step's stage values give rates, guesses and integrals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial

from rodfem.basis import lagrange_slope
from rodfem.lie import Array


def _monomials(nodes: Array) -> Array:
    """Row p holds the coefficients of x^p in the nodes' Lagrange polynomials."""
    return np.linalg.inv(np.vander(nodes, increasing=True))


@dataclass(frozen=True)
class Scheme:
    """Collocation at the fractions `nodes` of a step. A conserving scheme takes its laws at the middle."""

    order: int
    nodes: tuple[float, ...]
    conserving: bool = False

    @property
    def stages(self) -> int:
        return len(self.nodes)

    @cached_property
    def fractions(self) -> Array:
        """The nodes as a column."""
        return np.array(self.nodes)[:, None]

    def input_times(self, start: float, end: float) -> Array:
        """A column of times. The last is just before the end, where an input may jump."""
        span = (end - start) * (0.5 if self.conserving else 1.0)
        times = [start + span * node for node in self.nodes]
        times[-1] *= 1 - 2e-15
        return np.array(times)[:, None]

    @cached_property
    def slopes(self) -> Array:
        """Weights on (stage − start) for h × the rate at the start, then at each stage."""
        nodes = np.array([0.0, *self.nodes])
        return lagrange_slope(nodes, nodes)[:, 1:]

    @cached_property
    def coefficients(self) -> Array:
        """The parts of the assembler's coefficients that go with 1/h and with 1/h²."""
        rate, twice = self.slopes[1:], 2.0 if self.conserving else 1.0
        first, second = np.zeros((2, 10, 3))
        first[: self.stages, : self.stages] = rate
        second[3 : 3 + self.stages, : self.stages] = twice * rate @ rate
        first[6 : 6 + self.stages, : self.stages] = twice * rate
        first[9, : self.stages] = twice * rate.sum(axis=1)
        return np.array([first.ravel(), second.ravel()])

    @cached_property
    def _past(self) -> Array:
        return _monomials(np.array([0.0, *self.nodes]) - 1)[:, :-1]

    @cached_property
    def _tables(self) -> list[Array]:
        return [np.ascontiguousarray(x) for x in (self.fractions, self._past, self.slopes)]

    @cached_property
    def tables(self) -> tuple[int, ...]:
        """For compiled code, the addresses of the fractions, the coefficients of `past`, and the slopes."""
        return tuple(table.ctypes.data for table in self._tables)

    def __reduce__(self) -> tuple[object, ...]:
        return Scheme, (self.order, self.nodes, self.conserving)  # a copy needs addresses of its own

    @cached_property
    def _stage(self) -> Array:
        return _monomials(np.array(self.nodes))

    @cached_property
    def _powers(self) -> Array:
        return np.arange(self.stages + 1.0)

    def past(self, x: Array | float) -> Array:
        """Weights on (history − start) for the pose x steps after the last one ended; x a column."""
        return x**self._powers @ self._past

    def past_slope(self, x: float) -> Array:
        return np.asarray(polynomial.polyval(x, polynomial.polyder(self._past)))

    def between(self, x: Array | float) -> Array:
        """Weights on stage values for the fraction x of their step."""
        return x ** self._powers[:-1] @ self._stage

    def integral(self, x: float) -> Array:
        """Weights on stage values for the integral up to the fraction x, over h."""
        return x ** self._powers[1:] / self._powers[1:] @ self._stage

    @cached_property
    def leading(self) -> Array:
        """Weights on (stage − start) for the highest coefficient of their polynomial."""
        return _monomials(np.array([0.0, *self.nodes]))[-1, 1:]

    def missed(self, leading: float) -> float:
        """The estimate of a step's error in a wave or a decay of size one, given that coefficient."""
        if self.conserving:
            return (
                min(3 * leading, 1e9) ** 3 / 12
            )  # a wave's range is twice its amplitude, and it is seen off its steepest
        highest = min(math.factorial(self.stages) * leading, 1e9) ** (1 + 1 / self.stages)
        return highest * math.prod(self.nodes) / math.factorial(self.stages + 1)

    @cached_property
    def weights(self) -> Array:
        return self.integral(1.0)


SCHEMES = {
    **dict.fromkeys(("auto", "radau5"), Scheme(5, (0.4 - 0.1 * 6**0.5, 0.4 + 0.1 * 6**0.5, 1.0))),
    "radau3": Scheme(3, (1 / 3, 1.0)),
    "conserving": Scheme(2, (1.0,), conserving=True),
}
#: What "auto" takes in place of "radau5" while contacts keep changing. `Multistep` gives it its past.
BDF2 = Scheme(2, (1.0,))
