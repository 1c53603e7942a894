"""The low end of a spectrum. SLEPc finds the subspace, and the factored tangents give its eigenvalues.

Vectors hold a rank's owned unknowns. The shifted matrix is solved by the system's own KSP.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from petsc4py import PETSc
from scipy import linalg, sparse
from slepc4py import SLEPc

from rodfem.errors import InputError, SolveError
from rodfem.lie import Array, Flags
from rodfem.parallel import PETSC_PREFIX, Comm, summed
from rodfem.solvers.system import System
from rodfem.solvers.tangents import Matrix, block_diagonal, state_names, tangents

Operator = Callable[[Array], Array]
Complex: TypeAlias = NDArray[np.complex128]


class _Shell:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        y.array_w[:] = self.operator(x.array_r)


def _orthonormal(comm: Comm, columns: Array, cutoff: float = 0.0) -> Array:
    """A basis of the columns, without directions that are under `cutoff` of the largest."""
    q, r = np.linalg.qr(columns)
    parts = comm.allgather(r)
    u, sizes, _ = np.linalg.svd(np.vstack(parts), full_matrices=False)
    return q @ u[sum(map(len, parts[: comm.rank])) :][: len(r), sizes >= cutoff * sizes.max(initial=0.0)]


def _dominant_subspace(comm: Comm, operator: Operator, names: Array, count: int) -> Array:
    """An orthonormal basis for the `count` eigenvalues of largest size, or for all that are not zero.

    `names` tell the unknowns apart, so that the search begins alike on any number of ranks.
    """
    sizes = comm.allgather(len(names))
    size, mine = sum(sizes), slice(sum(sizes[: comm.rank]), sum(sizes[: comm.rank + 1]))
    if size <= 3 * count + 20:
        values, vectors = linalg.eig(np.vstack(comm.allgather(operator(np.eye(size)[mine]))))
        order = np.argsort(-abs(values))[:count]
        vectors = vectors[:, order[abs(values[order]) > 1e-14 * abs(values).max()]]
        return linalg.orth(np.hstack([vectors.real, vectors.imag]), 1e-9)[mine]

    # A Krylov method can miss copies of a repeated eigenvalue, so search again beside those found.
    basis, found = _krylov(comm, operator, names, np.zeros((len(names), 0)), count)
    while basis.shape[1] < size - 20 and len(found) >= count:
        more, more_found = _krylov(comm, operator, names, basis, 1)
        if not len(more_found) or more_found.max() <= np.sort(found)[-count] * (1 + 1e-6):
            break
        basis, found = np.hstack([basis, more]), np.r_[found, more_found]
    # One more application damps the stiff components that rounding left.
    image = operator(basis)
    return _orthonormal(comm, image / np.sqrt(summed(comm, (image**2).sum(axis=0))))


def _krylov(comm: Comm, operator: Operator, names: Array, known: Array, count: int) -> tuple[Array, Array]:
    """Schur vectors beside an invariant subspace that is known, and the sizes of their eigenvalues."""

    def beside(x: Array) -> Array:
        return x - known @ summed(comm, known.T @ x) if known.shape[1] else x

    shell = _Shell(lambda x: beside(operator(beside(x))))
    matrix, solver = (
        PETSc.Mat().createPython(((len(known), None),) * 2, shell, comm),
        SLEPc.EPS().create(comm),
    )
    solver.setOptionsPrefix(PETSC_PREFIX)
    solver.setOperators(matrix)
    solver.setProblemType(SLEPc.EPS.ProblemType.NHEP)
    solver.setDimensions(count, 2 * count + 16)
    solver.setTolerances(1e-10, 30)
    solver.setFromOptions()
    first = matrix.createVecRight()
    first.array_w[:] = shell.operator(np.sin((names + known.shape[1] / 7 + 1) ** 2 % 1009))
    solver.setInitialSpace(first)
    solver.solve()
    sizes = np.array([abs(solver.getEigenvalue(i)) for i in range(solver.getConverged())])
    vectors = [vector.array.copy() for vector in solver.getInvariantSubspace()] if len(sizes) else []
    solver.destroy()
    usable = int((sizes > 1e-13 * sizes.max(initial=0.0)).sum())
    return np.array(vectors[:usable]).reshape(usable, len(known)).T, sizes[:usable]


def _companion(damping: Matrix, mass: Matrix, shift: float, solve: Operator, unscaled: Operator) -> Operator:
    """The shifted inverse of the first-order form, on (x, ẋ / shift)."""

    def operator(x: Array) -> Array:
        top, bottom = np.split(x, 2)
        moved = -shift * solve(damping @ unscaled(top) + shift * (mass @ unscaled(top + bottom)))
        return np.concatenate([moved, top + moved])

    return operator


class Spectrum:
    """Collective. `soft` is a diagonal stiffness on the scale of the rods' softest bending.

    Unknowns are searched in `units` that make that, or else their own stiffness, one.
    """

    def __init__(self, system: System) -> None:
        self.system, self.comm, self.tangents = system, system.comm, tangents(system)
        self._node_map, self._width, stiffness = (
            system.state.node_map,
            len(system.freedoms),
            self.tangents.matrices[0],
        )
        self._nodal, size = system.shift.size, stiffness.shape[0]
        self._owned = np.r_[: self._width * self._node_map.owned, self._nodal : size]
        # Fields, internal states and extra nodes have no softness of their own.
        self.soft = np.r_[system.softness().ravel(), np.zeros(size - self._nodal)][self._owned]
        self._unheld = np.where(self.total(abs(stiffness).sum(axis=1)) == 0, 1.0, 1e-7 * self.soft)
        diagonal = abs(self.total(stiffness.diagonal()) + self._unheld)
        # A multiplier has no diagonal, and takes that of its Schur complement.
        schur = self.total(
            abs(stiffness * stiffness.T) @ self.local(1 / np.where(diagonal > 0, diagonal, np.inf))
        )
        self.units = (
            np.where(self.soft > 0, self.soft, np.where(diagonal > 0, diagonal, schur + 1e-300)) ** -0.5
        )
        #: Of the equations, so that none swamps another in a projection.
        self._weights = np.ones(len(self._owned))
        rows = self._node_map.rows[: self._node_map.owned, None]
        self._names = np.r_[
            (self._width * rows + np.arange(self._width)).ravel(), state_names(system) @ [0.37, 0.11, 1.3]
        ]

    def local(self, owned: Array) -> Array:
        """Values at ghosts too."""
        if self.comm.size == 1:
            return owned
        values = np.zeros((self.tangents.B.shape[1], *owned.shape[1:]))
        values[self._owned] = owned
        self._node_map.update_ghosts(
            values[: self._nodal].reshape(len(self._node_map), self._width, *owned.shape[1:])
        )
        return values

    def total(self, shares: Array) -> Array:
        """The sums of all ranks' shares, at the owned unknowns."""
        self._node_map.accumulate(shares[: self._nodal].reshape(len(self._node_map), self._width))
        return shares[self._owned]

    def _diagonal(self, owned: Array) -> Matrix:
        return sparse.csr_array((owned, (self._owned, self._owned)), shape=self.tangents.geometric.shape)

    def _solver(self, matrix: Matrix, weights: list[float]) -> Operator:
        """From shares of a right-hand side to scaled unknowns. `weights` mix the three matrices of the
        states.
        """
        solver, n, width = self.system.solver, self._nodal, self._width
        matrix = matrix + self._diagonal(self._unheld)
        # The internal states are eliminated at their points, as in Newton's method.
        unheld = np.split(
            self._unheld[width * self._node_map.owned :],
            np.cumsum([part[0].size // max(1, part.shape[-1]) for part in self.tangents.states]),
        )
        blocks = [
            np.tensordot(weights, part, 1) + extra.reshape(*part.shape[1:-1], 1) * np.eye(part.shape[-1])
            for part, extra in zip(self.tangents.states, unheld)
        ]
        inverse, above, below = (
            block_diagonal([np.linalg.inv(part) for part in blocks]),
            matrix[:n, n:],
            matrix[n:, :n],
        )
        nodal = sparse.bsr_array(matrix[:n, :n] - above @ inverse @ below, blocksize=(width, width))
        rows = np.arange(len(self._node_map)).repeat(np.diff(nodal.indptr))
        solver.elimination.blocks[:] = 0.0
        solver.elimination.blocks[solver.elimination.block_of(rows, nodal.indices)] = nodal.data.swapaxes(
            1, 2
        )
        solver.factor()
        vector = solver.vector.reshape(-1)

        def solve(right: Array) -> Array:
            if right.ndim > 1:
                return np.reshape([solve(column) for column in right.T], (right.shape[1], len(self._owned))).T
            vector[:] = right[:n] - above @ (inverse @ right[n:]) if inverse.nnz else right
            solver.solve()
            found = (
                np.concatenate([vector, inverse @ (right[n:] - below @ vector)]) if inverse.nnz else vector
            )
            return found[self._owned] / self.units

        return solve

    def _balance(self, solve: Operator) -> None:
        """The equation of a field or a state has a unit of its own, so its stiffness does not tell its scale.
        Take one at which it neither dwarfs the motion that drives it, nor is dwarfed by that which it drives.
        """
        column = np.arange(self._width * self._node_map.owned) % self._width
        kinds = [np.where(column < self.system.assembler.step.pose_freedoms, 0, -column)]
        for part in self.tangents.states:
            kinds += [np.resize(1000 * (n := part.shape[-1]) + np.arange(n), part[0].size // max(1, n))]
        kind, posed = np.concatenate(kinds), self.soft > 0

        def response(pushed: Flags) -> Array:
            right = np.zeros(self.tangents.B.shape[1])
            right[self._owned] = pushed * (1.5 + np.sin(self._names)) / (self.units * self._weights)
            return solve(right) ** 2

        def ratio(squares: Array, above: Flags, below: Flags) -> float:
            top, bottom = summed(self.comm, np.array([squares[above].sum(), squares[below].sum()]))
            return float((top / bottom) ** 0.5) if bottom else 0.0

        others = sorted(set().union(*self.comm.allgather(set(np.unique(kind).tolist()))) - {0})
        if not others:
            return
        moved = response(posed)
        for own in (kind == other for other in others):
            driven, driving = ratio(moved, own, posed), max(ratio(response(own), posed, own), 1e-100)
            factor = (driven / driving) ** 0.5 if driven * driving > 1 else np.clip(1, driven, 1 / driving)
            self.units[own] *= factor
            self._weights[own] /= factor**2

    def _tests(self, basis: Array) -> Array:
        return basis * self.local(self._weights)[:, None]

    def _unscaled(self, vectors: Array) -> Array:
        return self.local((vectors.T * self.units).T)

    def typical_rate(self, slowest: float) -> tuple[float, bool]:
        """About that of the softest bending, or else the `slowest` of fields; and whether anything damps."""
        (_, damping, mass), posed = self.tangents.matrices, self.soft > 0
        sizes = [abs(self.total(matrix.diagonal())) * self.units**2 * posed for matrix in (mass, damping)]
        softness, inertia, resistance, damped = summed(
            self.comm, np.array([posed.sum(), *map(np.sum, sizes), damping.nnz], float)
        )
        if not inertia and not damped:
            raise InputError("a model with no mass has no modes; give its rods a density or an inertia")
        rate = (softness / inertia) ** 0.5 if inertia else softness / resistance if resistance else slowest
        return rate, bool(damped)

    def undamped(self, mass: Matrix, shift: float, count: int) -> tuple[Complex, Complex]:
        """The μ nearest −shift for which stiffness v = μ mass v, nearest first, and their local vectors."""
        solve = self._solver(self.tangents.matrices[0] + shift * mass, [1.0, 0.0, 0.0])
        self._balance(solve)
        basis = self._unscaled(
            _dominant_subspace(
                self.comm, lambda x: solve(shift * (mass @ self._unscaled(x))), self._names, count
            )
        )
        tests = self._tests(basis)
        stiffness, small_mass = summed(
            self.comm, np.array([self.tangents.projected(basis, tests)[0], tests.T @ (mass @ basis)])
        )
        inverse, mixes = linalg.eig(np.linalg.solve(stiffness + shift * small_mass, small_mass))
        order = np.argsort(-abs(inverse))
        order = order[abs(inverse[order]) > 1e-14 * abs(inverse).max()]
        return 1 / inverse[order] - shift, basis @ mixes[:, order]

    def damped(self, shift: float, count: int) -> tuple[Complex, Complex]:
        """The λ nearest `shift` for which (stiffness + λ damping + λ² mass) v = 0, and the local v."""
        K, C, M = self.tangents.matrices
        self._balance(solve := self._solver(K + shift * C + shift**2 * M, [1.0, shift, shift**2]))
        whole, names = _companion(C, M, shift, solve, self._unscaled), np.r_[self._names, self._names + 0.5]
        top, _ = np.split(_dominant_subspace(self.comm, whole, names, count), 2)
        basis = self._unscaled(_orthonormal(self.comm, top, 1e-8))
        K, C, M = summed(self.comm, self.tangents.projected(basis, self._tests(basis)))
        small = _companion(
            C, M, shift, lambda right: np.linalg.solve(K + shift * C + shift**2 * M, right), lambda x: x
        )
        inverse, mixes = linalg.eig(small(np.eye(2 * len(K))))
        order = np.argsort(-abs(inverse))
        order = order[abs(inverse[order]) > 1e-10 * abs(inverse).max()]
        return shift + shift / inverse[order], basis @ mixes[: len(K), order]

    def responses(self, forces: Array, shift: float, count: int) -> Array:
        """Scaled vectors that span the steady response to some forces, and `count` terms of its series about
        the rate `shift`. The forces are columns of this rank's shares.
        """
        K, C, M = self.tangents.matrices
        rate = 1e-6 * shift  # a free body has no response at zero
        found = [self._solver(K + rate * C + rate**2 * M, [1.0, rate, rate**2])(forces)]
        solve = self._solver(K + shift * C + shift**2 * M, [1.0, shift, shift**2])
        operator = _companion(C, M, shift, solve, self._unscaled)
        for first in solve(forces).T:  # Arnoldi's method
            known, new = np.zeros((2 * len(first), 0)), np.r_[first, first]
            for _ in range(count):
                before = self.comm.allreduce(new @ new)
                for _ in range(2):
                    new = new - known @ summed(self.comm, known.T @ new)
                if not (after := self.comm.allreduce(new @ new)) > 1e-24 * before:
                    break
                known = np.column_stack([known, new / after**0.5])
                new = operator(known[:, -1])
            found.append(known[: len(first)])
        return np.hstack(found)

    def bases(self, scaled: Array) -> dict[int, Array]:
        """Local vectors that span these and are orthonormal in `units`: for the states (−1), the poses (0),
        the extra nodes (1) and each field apart. A projection on them never adds equations of unlike kinds.
        """
        column, posed = self._owned % self._width, self.system.assembler.step.pose_freedoms
        kinds = np.where(self._owned < self._nodal, np.where(column < posed, self.soft == 0, column), -1)
        whole, found = summed(self.comm, (scaled**2).sum(axis=0)), {}
        for kind in range(-1, self._width):
            own = kinds[:, None] == kind
            squares = summed(self.comm, (own * scaled**2).sum(axis=0))
            if (felt := squares > 1e-24 * whole).any():
                part = _orthonormal(self.comm, own * scaled[:, felt] / squares[felt] ** 0.5, 1e-10)
                found[kind] = self._unscaled(own * part)
        return found

    def scaled(self, vectors: Complex) -> Complex:
        """The owned part of local vectors, in `units`."""
        return (vectors[self._owned].T / self.units).T

    def weakest(self) -> Array:
        """A local vector of the least stiffness. Of several, the one that moves most along y on any ranks."""
        values, vectors, _ = self.stiffnesses(12)
        equal = vectors[:, values <= values.min() + 1e-3 * abs(values.min())]
        weight = np.full(len(self._owned), 1e-6)
        weight[list(self.system.freedoms).index(4) : self._width * self._node_map.owned : self._width] = 1.0
        own = equal[self._owned] * self.soft[:, None] ** 0.5
        products = summed(self.comm, own.T @ np.column_stack([own, weight * (1.5 + np.sin(self._names))]))
        return equal @ np.linalg.lstsq(products[:, :-1], products[:, -1])[0]

    def stiffnesses(self, count: int, rate: float = 0.0) -> tuple[Array, Array, Array]:
        """The stiffness's real eigenvalues that are nearest zero, their local vectors, and their noise.

        Given a `rate`, users' fields count too: each by how much faster than that it relaxes.
        """
        soft, grid = self.soft, self.system.grid
        if 0 < rate < np.inf and (own := [f.name for f in grid.model.fields if f.has_own_laws]):
            chosen = np.zeros(6 + grid.field_count)
            for name in own:
                chosen[grid.span(name, 6)] = rate
            weights = np.tile(chosen[self.system.freedoms], self._node_map.owned)
            damping = self.total(self.tangents.matrices[1].diagonal())
            soft = soft + damping * np.pad(weights, (0, len(soft) - len(weights)))
        values, found = self.undamped(self._diagonal(soft), 0.37, count)
        if not np.isfinite(values).all():
            raise SolveError("the stiffness has no finite eigenvalues; check the model's laws")
        real = abs(values.imag) <= 1e-6 * abs(values) + 1e-6
        vectors = found[:, real].real + found[:, real].imag
        size = abs(vectors)
        rounded, norm = summed(
            self.comm,
            np.array(
                [
                    (size * (abs(self.tangents.geometric) @ size)).sum(axis=0),
                    abs(soft) @ size[self._owned] ** 2,
                ]
            ),
        )
        return values[real].real, vectors, 1e-6 + 1e-10 * rounded / norm
