"""Deciding identities and generic ranks from values at seeded points, where simplification may not end."""

from collections.abc import Mapping

import numpy as np

from odecore.checks import TINY, Array
from odecore.errors import InputError
from odecore.numeric.evaluation import evaluate
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.expressions import Symbolic, symbols_in
from odecore.symbolic.translation import Translator

IDENTITY_TOLERANCE = 1e-9
RANK_TOLERANCE = 1e-10


def generic_points(dimension: int) -> Array:
    """Points of several sizes and signs, so that some fall in the domain of most formulas."""
    generator = np.random.default_rng(0)
    near = generator.uniform(0.2, 0.9, (6, dimension))
    signed = generator.uniform(-2, 2, (12, dimension))
    spread = np.exp(generator.uniform(-4, 3, (6, dimension)))
    return np.vstack([near, signed, 0.1 * signed[:4], spread])


class Sampler:
    """Values of SymPy matrices at generic points. Symbols with no value are sampled too."""

    def __init__(self, parameters: Mapping[str, float], *items: Symbolic) -> None:
        self.names = [name for name in symbols_in(*items) if name not in parameters]
        self.point = ca.SX.sym("point", len(self.names))
        self.translate = Translator({**parameters, **dict(zip(self.names, ca.vertsplit(self.point)))})

    def __call__(self, *graphs: Graph) -> list[Array]:
        """For each graph an array (points, rows, columns), over the points where all are finite."""
        values = evaluate([self.point], list(graphs), generic_points(len(self.names)))
        defined = np.all([np.isfinite(value).all(axis=(1, 2)) for value in values], axis=0)
        return [value[defined] for value in values]


def sample(parameters: Mapping[str, float], *matrices: Symbolic) -> list[Array]:
    sampler = Sampler(parameters, *matrices)
    return sampler(*map(sampler.translate, matrices))


def nonzero_entries(matrix: Symbolic, parameters: Mapping[str, float]) -> list[tuple[int, int]]:
    """Where a matrix is not identically zero, judged against the size of the terms that cancel."""
    sampler = Sampler(parameters, matrix)
    values, sizes = sampler(sampler.translate(matrix), sampler.translate.magnitude(matrix))
    if not len(values):
        raise InputError(
            f"found no point near the origin where {str(matrix)[:200]} is real and finite; "
            "shift or rescale the coordinates"
        )
    differs = (np.abs(values) > IDENTITY_TOLERANCE * sizes).any(axis=0)
    return [(int(row), int(column)) for row, column in np.argwhere(differs)]


def vanishes(matrix: Symbolic, parameters: Mapping[str, float]) -> bool:
    return not nonzero_entries(matrix, parameters)


def rank(matrices: Array) -> int:
    """The largest rank in a stack of matrices, whatever the units of their rows and columns."""
    if matrices.size == 0:
        return 0
    # Scaling would magnify what is only rounding residue.
    largest = np.abs(matrices).max(axis=(-2, -1), keepdims=True)
    matrices = np.where(np.abs(matrices) > 1e-15 * largest, matrices, 0.0)
    for axis in (-1, -2):
        matrices = matrices / np.maximum(np.abs(matrices).max(axis=axis, keepdims=True), TINY)
    return int(np.max(np.linalg.matrix_rank(matrices, rtol=RANK_TOLERANCE)))


def lowest_eigenvalue(matrices: Array) -> Array:
    """The lowest eigenvalue of symmetric matrices scaled to a unit diagonal: its sign is free of units."""
    sizes = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    sizes = np.where(sizes > 0, sizes, 1.0)
    return np.linalg.eigvalsh(matrices / sizes[..., :, None] / sizes[..., None, :])[..., 0]
