"""Butcher tableaux, plain and partitioned."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from odecore.checks import Array, frozen
from odecore.numeric.polynomials import gauss_points, lagrange_basis


@dataclass(frozen=True, eq=False)
class Tableau:
    """Stage coefficients for positions and for momenta, which share their weights."""

    positions: Array
    momenta: Array
    weights: Array

    @classmethod
    def of(cls, weights: Any, positions: Any, momenta: Any = None) -> "Tableau":
        return cls(frozen(positions), frozen(positions if momenta is None else momenta), frozen(weights))

    @property
    def nodes(self) -> Array:
        return self.positions.sum(axis=1)


@cache
def gauss_tableau(stages: int) -> Tableau:
    """a_ij = ∫ l_j from 0 to c_i, by the same Gauss rule, which is exact for it."""
    nodes, weights = gauss_points(stages)
    return Tableau.of(weights, [node * weights @ lagrange_basis(nodes, node * nodes) for node in nodes])


EXPLICIT = {
    1: Tableau.of([1], [[0]]),
    2: Tableau.of([0, 1], [[0, 0], [1 / 2, 0]]),
    3: Tableau.of([1 / 6, 2 / 3, 1 / 6], [[0, 0, 0], [1 / 2, 0, 0], [-1, 2, 0]]),
    4: Tableau.of([1 / 6, 1 / 3, 1 / 3, 1 / 6], np.diag([1 / 2, 1 / 2, 1], -1)),
}
SYMPLECTIC_EULER = Tableau.of([1], [[0]], [[1]])
STORMER_VERLET = Tableau.of([1 / 2, 1 / 2], [[0, 0], [1 / 2, 1 / 2]], [[1 / 2, 0], [1 / 2, 0]])
