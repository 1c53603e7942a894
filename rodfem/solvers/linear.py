"""The operator as a PETSc Mat and its solves as a KSP, whose default PC is the elimination."""

import sys
from functools import cached_property

import numpy as np
from petsc4py import PETSc

from rodfem.errors import InputError, SolveError
from rodfem.fem.nodes import NodeMap
from rodfem.lie import Array, Indices
from rodfem.parallel import PETSC_PREFIX, largest, petsc_options
from rodfem.solvers.elimination import Elimination

_REASONS = {
    number: name for name, number in vars(PETSc.KSP.ConvergedReason).items() if isinstance(number, int)
}


def _has_options() -> bool:
    """In PETSc's database, to which those on the command line are added."""
    options = PETSc.Options(PETSC_PREFIX)
    for name, value in petsc_options(sys.argv)[0].items():
        if not options.hasName(name):
            options.setValue(name, value)
    return bool(options.getAll())


class _Factors:
    """The elimination as the context of a Python PC, and of a Mat that has no entries of its own."""

    def __init__(self, elimination: Elimination, node_map: NodeMap) -> None:
        self.elimination, self.node_map = elimination, node_map
        self.own = elimination.vector[: node_map.owned].reshape(-1)

    def apply(self, _: object, x: PETSc.Vec, y: PETSc.Vec, transposed: bool = False) -> None:
        self.own[:], self.elimination.vector[self.node_map.owned :] = x.array_r, 0.0
        self.elimination.solve(transposed)
        y.array_w[:] = self.own

    def applyTranspose(self, _: object, x: PETSc.Vec, y: PETSc.Vec) -> None:
        self.apply(_, x, y, True)

    def mult(self, _: object, x: PETSc.Vec, y: PETSc.Vec) -> None:
        self.own[:] = x.array_r
        self.node_map.update_ghosts(self.elimination.vector)
        self.elimination.multiply()
        self.node_map.accumulate(self.elimination.vector)
        y.array_w[:] = self.own

    def view(self, _: object, viewer: PETSc.Viewer) -> None:
        viewer.printfASCII(f"rodfem's block elimination, with {self.elimination.block} unknowns to a node\n")


class LinearSolver:
    """Collective. Kernels add this rank's shares to the elimination's `blocks`, and to `vector`.

    The elimination overwrites the blocks, and the Mat then multiplies by its factors. If any option
    has the prefix, or `entries` is set before `ksp` is first used, the Mat has a copy of the entries.
    """

    def __init__(self, elimination: Elimination, node_map: NodeMap) -> None:
        self.elimination, self.vector, self._node_map = elimination, elimination.vector, node_map
        self._factors, self._comm = _Factors(elimination, node_map), node_map.comm
        self.entries, self._alone = _has_options(), node_map.comm.size == 1
        self._factored = self._finite = True
        self._copy: tuple[Indices, Indices, Array] | None = None

    @cached_property
    def ksp(self) -> PETSc.KSP:
        PETSc.garbage_cleanup(self._comm)  # in parallel, PETSc frees what Python has dropped only when asked
        sizes, block = ((self._factors.own.size, None),) * 2, self.elimination.block
        if self.entries:
            operator = PETSc.Mat().createAIJ(sizes, block, comm=self._comm)
            numbers = block * self._node_map.index_map.local_to_global(
                np.arange(len(self._node_map), dtype=np.int32)
            )
            (rows, columns), inside = self.elimination.pattern(), np.arange(block)
            self._blocks = self.elimination.block_of(rows, columns)
            places = np.broadcast_arrays(
                numbers[rows, None, None] + inside, numbers[columns, None, None] + inside[:, None]
            )
            operator.setPreallocationCOO(*(index.ravel().astype(PETSc.IntType) for index in places))
        else:
            operator = PETSc.Mat().createPython(sizes, self._factors, self._comm)
        self._solution, self._right = operator.createVecs()
        ksp = PETSc.KSP().create(self._comm)
        ksp.setOptionsPrefix(PETSC_PREFIX)
        ksp.setOperators(operator)
        ksp.setType("preonly")
        ksp.setTolerances(rtol=1e-10, atol=0.0)
        if not PETSc.Options(PETSC_PREFIX).hasName("pc_type"):
            ksp.getPC().setType("python")
            ksp.getPC().setPythonContext(self._factors)
        try:
            ksp.setFromOptions()
        except PETSc.Error as error:
            raise InputError(
                f"PETSc refuses the options {PETSc.Options(PETSC_PREFIX).getAll()}; correct them:\n{error}"
            ) from None
        if not PETSc.Options(PETSC_PREFIX).hasName("pc_factor_zeropivot"):
            ksp.getPC().setFactorPivot(0.0)  # its default is a size in the model's units
        return ksp

    def factor(self, refined: bool = False) -> None:
        """Take the matrix that has been assembled; if `refined`, keep a copy for `solve_adjoint`."""
        self._factored, self._copy = False, None
        if refined:
            rows, columns = self.elimination.pattern()
            self._copy = rows, columns, self.elimination.blocks[self.elimination.block_of(rows, columns)]
        if self.entries:
            operator, values = self.ksp.getOperators()[0], self.elimination.blocks[self._blocks]
            self._finite = self._all_finite(values)
            operator.setValuesCOO(values.ravel(), PETSc.InsertMode.INSERT_VALUES)
        if not self.entries or self.ksp.getPC().getType() == "python":
            self.factors()

    def factors(self) -> Elimination:
        """The elimination of the last matrix, whichever PC solves with it."""
        if not self._factored:
            self.elimination.factor()
            self._factored = True
        return self.elimination

    def _all_finite(self, values: np.ndarray) -> bool:
        return not largest(self._comm, np.array([float(not np.isfinite(values).all())]))[0]

    def solve(self, transposed: bool = False) -> None:
        """Replace `vector` by the solution, at ghosts too. It is NaN if the system is not finite."""
        if self._alone and not self.entries:
            return self.elimination.solve(transposed)
        if self.entries and not (self._finite and self._all_finite(self.vector)):
            return self.vector.fill(np.nan)
        ksp, own = self.ksp, self._factors.own
        self._node_map.accumulate(self.vector)
        self._right.array_w[:] = own
        try:
            (ksp.solveTranspose if transposed else ksp.solve)(self._right, self._solution)
        except PETSc.Error as error:
            raise SolveError(
                f"PETSc's {self._name} cannot solve this system; choose other options:\n{error}"
            ) from None
        if (reason := ksp.getConvergedReason()) < 0:
            raise SolveError(
                f"PETSc's {self._name} stopped with {_REASONS[reason]} after {ksp.getIterationNumber()} "
                f"iterations; change the -{PETSC_PREFIX} options, or remove them to use the elimination"
            )
        own[:] = self._solution.array_r
        self._node_map.update_ghosts(self.vector)

    def solve_adjoint(self) -> None:
        """The transposed `solve`. The inverse of a block loses the digits of a direction as stiff as a
        contact that sticks, which Newton's method would regain; here refinement does.
        """
        if self._copy is None:
            return self.solve(transposed=True)
        (rows, columns, blocks), right = self._copy, self.vector.copy()
        self.solve(transposed=True)
        found, self.vector[:] = self.vector.copy(), right
        np.subtract.at(self.vector, columns, (blocks @ found[rows, :, None])[..., 0])
        self.solve(transposed=True)
        self.vector += found

    @property
    def _name(self) -> str:
        return f"KSP {self.ksp.getType()} with PC {self.ksp.getPC().getType()}"
