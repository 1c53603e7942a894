"""Linear algebra on CasADi expressions."""

from odecore.numeric.graph import Graph, ca

_NO_INERTIA = 1e-14


def factor(matrix: Graph) -> tuple[Graph, Graph]:
    """The unit lower factor and pivots of L D Lᵀ. All pivots are positive iff the matrix is definite."""
    size = matrix.size1()
    lower, pivots, rest = ca.SX.eye(size), ca.SX.zeros(size), ca.sparsify(ca.SX(matrix))
    for j in range(size):
        pivots[j] = rest[0, 0]
        if j + 1 < size:
            below = rest[1:, 0]
            lower[j + 1 :, j] = below / pivots[j]
            rest = rest[1:, 1:] - (below / pivots[j]) @ below.T
    return lower, pivots


def solve_definite(matrix: Graph, right: Graph) -> Graph:
    """matrix⁻¹ right for a positive definite matrix, which needs no pivoting."""
    size = matrix.size1()
    if size == 0 or right.size2() == 0:
        return ca.SX(size, right.size2())
    lower, pivots = factor(matrix)
    rows = ca.vertsplit(ca.SX(right))
    for i in range(size):
        for j in range(i):
            rows[i] = rows[i] - lower[i, j] * rows[j]
    for i in reversed(range(size)):
        rows[i] = rows[i] / pivots[i]
        for j in range(i + 1, size):
            rows[i] = rows[i] - lower[j, i] * rows[j]
    return ca.vertcat(*rows)


def equilibrated(matrix: Graph) -> tuple[Graph, Graph]:
    """The matrix with rows of unit length, and the diagonal matrix that makes them so."""
    weights = ca.diag(1 / ca.sqrt(ca.sum2(matrix**2)))
    return weights @ matrix, weights


def solve_square(matrix: Graph, right: Graph) -> Graph:
    """matrix⁻¹ right for any regular matrix. One refinement makes up for the lack of pivoting."""
    if matrix.size1() == 0:
        return ca.SX(0, right.size2())
    scaled, weights = equilibrated(matrix)
    inverse = ca.solve(scaled, weights)
    first = inverse @ right
    return first + inverse @ (right - matrix @ first)


def penalties(metric: Graph, normals: Graph) -> Graph:
    """A diagonal α of the metric's own size, so that metric + Aᵀ α A is definite if it is so on ker A."""
    diagonal = ca.densify(ca.diag(metric))
    largest = ca.mmax(diagonal)
    # A massless velocity has units of its own, so it counts only in a constraint that has no other.
    massive = diagonal > _NO_INERTIA * largest
    mobilities = normals**2 @ (massive / ca.if_else(massive, diagonal, largest))
    return ca.diag(1 / ca.if_else(mobilities > 0, mobilities, ca.sum2(normals**2) / largest))


def volume(matrix: Graph) -> Graph:
    """|det| of a symmetric matrix, negated unless it is positive definite."""
    pivots = factor(matrix)[1]
    product = ca.SX(1)
    for pivot in ca.vertsplit(pivots):
        product = product * ca.if_else(pivot == pivot, ca.fabs(pivot), 0)
    return ca.if_else(ca.mmin(pivots) < 0, -product, product) if pivots.numel() else product


def along(expression: Graph, variables: Graph, direction: Graph) -> Graph:
    """The derivative of a matrix of expressions in one direction."""
    if variables.numel() == 0 or expression.numel() == 0:
        return ca.SX(*expression.shape)
    return ca.reshape(ca.jtimes(ca.vec(expression), variables, direction), *expression.shape)


def slope(expression: Graph, variables: Graph) -> Graph:
    """The gradient, also with respect to no variables."""
    return ca.gradient(ca.SX(expression), variables) if variables.numel() else ca.SX(0, 1)


def split(vector: Graph, *sizes: int) -> list[Graph]:
    """Consecutive columns of the given sizes, then the rest."""
    offsets = [sum(sizes[:count]) for count in range(len(sizes) + 1)]
    return list(ca.vertsplit(vector, [*offsets, vector.size1()]))
