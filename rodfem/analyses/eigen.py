"""The low end of a spectrum. SLEPc finds the subspace, and the factored tangents give its eigenvalues."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from rodfem.discrete.system import System
from rodfem.discrete.tangents import Matrix, Tangents, tangents
from rodfem.errors import SolveError
from rodfem.lie import Array

Operator = Callable[[Array], Array]


class _Shell:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def mult(self, _matrix: Any, x: Any, y: Any) -> None:
        y.array[:] = self.operator(x.array_r)


def _dominant_subspace(operator: Operator, size: int, count: int) -> Array:
    """An orthonormal basis for the `count` eigenvalues of largest size, or for all that are not zero."""
    if size <= 3 * count + 20:
        values, vectors = linalg.eig(operator(np.eye(size)))
        order = np.argsort(-abs(values))[:count]
        vectors = vectors[:, order[abs(values[order]) > 1e-14 * abs(values).max()]]
        return linalg.orth(np.hstack([vectors.real, vectors.imag]), 1e-9)

    # A Krylov method can miss copies of a repeated eigenvalue, so search again beside those found.
    basis, sizes = _krylov(operator, np.zeros((size, 0)), count)
    while basis.shape[1] < size - 20 and len(sizes) >= count:
        more, more_sizes = _krylov(operator, basis, 1)
        if not len(more_sizes) or more_sizes.max() <= np.sort(sizes)[-count] * (1 + 1e-6):
            break
        basis, sizes = np.hstack([basis, more]), np.r_[sizes, more_sizes]
    # One more application damps the stiff components that rounding left.
    return linalg.qr(operator(basis), mode="economic")[0]


def _krylov(operator: Operator, known: Array, count: int) -> tuple[Array, Array]:
    """Schur vectors beside an invariant subspace that is known, and the sizes of their eigenvalues."""
    from petsc4py import PETSc
    from slepc4py import SLEPc

    def beside(x: Array) -> Array:
        return x - known @ (known.T @ x)

    shell = _Shell(lambda x: beside(operator(beside(x))))
    solver = SLEPc.EPS().create(PETSc.COMM_SELF)
    solver.setOperators(PETSc.Mat().createPython(len(known), shell, comm=PETSc.COMM_SELF))
    solver.setProblemType(SLEPc.EPS.ProblemType.NHEP)
    solver.setDimensions(count, 2 * count + 16)
    solver.setTolerances(1e-10, 30)
    first: Any = shell.operator(np.random.default_rng(known.shape[1]).standard_normal(len(known)))
    solver.setInitialSpace(PETSc.Vec().createWithArray(first, comm=PETSc.COMM_SELF))
    solver.solve()
    sizes = np.array([abs(solver.getEigenvalue(i)) for i in range(solver.getConverged())])
    vectors = [vector.array.copy() for vector in solver.getInvariantSubspace()] if len(sizes) else []
    solver.destroy()
    usable = int((sizes > 1e-13 * sizes.max(initial=0.0)).sum())
    return np.array(vectors[:usable]).reshape(usable, len(known)).T, sizes[:usable]


def _balance(matrix: Matrix, added: Array) -> Array:
    """Scales that give a unit diagonal. A multiplier has none, and takes that of its Schur complement."""
    diagonal = abs(matrix.diagonal() + added)
    inverse = np.divide(1.0, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    return np.where(diagonal > 0, diagonal, abs(matrix * matrix.T) @ inverse + 1e-300) ** -0.5


class Spectrum:
    """Collective. `soft` is a diagonal stiffness on the scale of the rods' softest bending."""

    def __init__(self, system: System) -> None:
        self.tangents: Tangents = tangents(system)
        size, nodal = self.tangents.B.shape[1], system.softness[:, system.freedoms].ravel()
        stiffness = self.tangents.matrices[0]
        # Internal states and extra nodes have no softness of their own.
        self.soft = np.r_[nodal, np.zeros(size - len(nodal))]
        self._unheld = np.where(abs(stiffness).sum(axis=1) == 0, 1.0, 1e-7 * self.soft)
        self.units = np.where(self.soft > 0, self.soft**0.5, 1 / _balance(stiffness, self._unheld)) ** -1

    def _solver(self, matrix: Matrix) -> Operator:
        """Solves in unknowns that are scaled by `units`."""
        shifted = matrix + sparse.diags_array(self._unheld)
        balance = _balance(matrix, self._unheld)
        factors = splu(sparse.csc_array(shifted * balance[:, None] * balance))
        return lambda right: (factors.solve((right.T * balance).T).T * balance / self.units).T

    def _unscaled(self, vectors: Array) -> Array:
        return (vectors.T * self.units).T

    def undamped(self, mass: Matrix, shift: float, count: int) -> tuple[Any, Any]:
        """The μ nearest −shift for which stiffness v = μ mass v, nearest first, and their vectors."""
        solve = self._solver(self.tangents.matrices[0] + shift * mass)
        basis = self._unscaled(
            _dominant_subspace(lambda x: solve(shift * (mass @ self._unscaled(x))), len(self.soft), count)
        )
        small_mass = basis.T @ (mass @ basis)
        inverse, mixes = linalg.eig(
            np.linalg.solve(self.tangents.projected(basis)[0] + shift * small_mass, small_mass)
        )
        order = np.argsort(-abs(inverse))
        order = order[abs(inverse[order]) > 1e-14 * abs(inverse).max()]
        return 1 / inverse[order] - shift, basis @ mixes[:, order]

    def damped(self, shift: float, count: int) -> tuple[Any, Any]:
        """The λ nearest `shift` for which (stiffness + λ damping + λ² mass) v = 0, and their vectors."""

        def companion(damping: Matrix, mass: Matrix, solve: Operator, unscaled: Operator) -> Operator:
            def operator(x: Array) -> Array:
                top, bottom = np.split(x, 2)
                moved = -shift * solve(damping @ unscaled(top) + shift * (mass @ unscaled(top + bottom)))
                return np.concatenate([moved, top + moved])

            return operator

        K, C, M = self.tangents.matrices
        whole = companion(C, M, self._solver(K + shift * C + shift**2 * M), self._unscaled)
        top = np.split(_dominant_subspace(whole, 2 * len(self.soft), count), 2)[0]
        basis = self._unscaled(linalg.orth(top, 1e-8))
        K, C, M = self.tangents.projected(basis)
        small = companion(
            C, M, lambda right: np.linalg.solve(K + shift * C + shift**2 * M, right), lambda x: x
        )
        inverse, mixes = linalg.eig(small(np.eye(2 * len(K))))
        order = np.argsort(-abs(inverse))
        order = order[abs(inverse[order]) > 1e-10 * abs(inverse).max()]
        return shift + shift / inverse[order], basis @ mixes[: len(K), order]

    def stiffnesses(self, count: int) -> tuple[Array, Array, Array]:
        """The real eigenvalues of the stiffness that are nearest zero, their vectors, and their noise."""
        values, vectors = self.undamped(sparse.diags_array(self.soft), 0.37, count)
        real = abs(values.imag) <= 1e-6 * abs(values) + 1e-6
        vectors = vectors[:, real]
        vectors = vectors.real + vectors.imag
        size = abs(vectors)
        noise = 1e-6 + 1e-10 * (size * (abs(self.tangents.geometric) @ size)).sum(axis=0) / (
            self.soft @ size**2
        )
        if not np.isfinite(values).all():
            raise SolveError("the stiffness has no finite eigenvalues; check the model's laws")
        return values[real].real, vectors, noise
