"""The linearisation about a state, as sparse matrices on every rank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rodfem.discrete.group import Group
from rodfem.discrete.system import System
from rodfem.lie import Array

Matrix = Any  # a SciPy sparse matrix
_FIRMNESS = 1e3  # constraints are penalties here, a million to ten million times the rod's stiffness


@dataclass(frozen=True, eq=False)
class Tangents:
    """Stiffness = geometric + Bᵀ laws[0] B; damping and mass are Bᵀ laws[1] B and Bᵀ laws[2] B.

    The unknowns are each node's freedoms, then the internal states. Kept as factors, since the
    product loses the digits of a soft mode beside a stiff one.
    """

    geometric: Matrix
    B: Matrix
    laws: tuple[Matrix, ...]

    @cached_property
    def matrices(self) -> list[Matrix]:
        stiffness, damping, mass = (sparse.csr_array(self.B.T @ law @ self.B) for law in self.laws)
        return [stiffness + self.geometric, damping, mass]

    def projected(self, basis: Array) -> list[Array]:
        measures = self.B @ basis
        stiffness, damping, mass = (measures.T @ (law @ measures) for law in self.laws)
        return [stiffness + basis.T @ (self.geometric @ basis), damping, mass]


def _pointwise(group: Group, freedoms: int) -> tuple[Array, Array, list[Array]]:
    """For each point: its patch's unknowns, B, and the three law matrices with algebraic unknowns gone."""
    size, evolving = group.facts["sizes"], np.array(group.facts["evolving"], dtype=bool)
    NM, NA = size["NM"], size["NA"]
    B = group.by_patch(group.arrays["B"])[:, :, 0, 0].swapaxes(-1, -2)
    slope = np.zeros((*B.shape[:2], NM + NA, 3 * NM + 2 * NA))
    rows, columns = np.array(group.facts["entries"], dtype=int).reshape(-1, 2).T
    slope[..., rows, columns] = group.by_patch(group.arrays["J"])[:, :, 0]
    kept, gone = np.r_[:NM, NM + np.flatnonzero(evolving)], NM + np.flatnonzero(~evolving)
    laws = [np.zeros((*B.shape[:2], NM + NA, NM + NA)) for _ in range(3)]
    for order, law in enumerate(laws):
        law[..., :NM] = slope[..., order * NM :][..., :NM]
        law[..., NM:] = slope[..., 3 * NM + order * NA :][..., :NA] if order < 2 else 0.0
    response = laws[0][..., kept, :][..., gone] @ np.linalg.inv(laws[0][..., gone, :][..., gone])
    weight = group.by_patch(group.arrays["weight"])[..., None, None]
    laws = [weight * (law[..., kept, :] - response @ law[..., gone, :])[..., kept] for law in laws]
    unknowns = (freedoms * group.nodes[:, :, None] + np.arange(freedoms)).reshape(len(B), 1, 1, -1)
    return np.broadcast_to(unknowns, B.shape), B, laws


def _block_diagonal(blocks: Array) -> Matrix:
    flat = blocks.reshape(-1, *blocks.shape[-2:])
    return sparse.bsr_array((flat, np.arange(len(flat)), np.arange(len(flat) + 1))).tocsr()


def _assemble_firmly(system: System) -> None:
    system.inputs.clock["firmness"][:] = _FIRMNESS
    system.assemble(fresh=True)
    system.inputs.clock["firmness"][:] = 1.0


def unbalanced(system: System) -> Array:
    """Collective: the laws' values, in the rows of `Tangents.B`, with the internal states held."""
    _assemble_firmly(system)
    own = []
    for group in system.groups:
        target, shift = (group.by_patch(group.arrays[name][0]) for name in ("target", "shift"))
        held = shift[..., np.array(group.facts["evolving"], dtype=bool)]
        # The assembler let the states settle; undo that.
        law, measures = _pointwise(group, system.freedom_count)[2][0], target.shape[-1]
        values = np.concatenate(
            [group.by_patch(group.arrays["weight"])[..., None] * target, 0 * held], axis=-1
        )
        own.append((values - (law[..., measures:] @ held[..., None])[..., 0]).ravel())
    return np.concatenate([part for parts in system.comm.allgather(own) for part in parts])


def tangents(system: System) -> Tangents:
    """Collective. The system has one stage, and its state is the one to linearise about."""
    freedoms, solver, shift = system.freedom_count, system.solver, system.shift
    system.step.material, system.shift = 0.0, np.zeros_like(shift)
    _assemble_firmly(system)
    system.step.material, system.shift = 1.0, shift
    rows, columns = solver.pattern()
    own = solver.nodes[rows], solver.nodes[columns], solver.blocks[solver.block_of(rows, columns)]
    parts = system.comm.allgather((own, [_pointwise(group, freedoms) for group in system.groups]))

    pieces = [piece for _, found in parts for piece in found]
    states = [law[0][..., 0, B.shape[-2] :].size for _, B, law in pieces]
    first_state = freedoms * system.mesh.node_count + np.cumsum([0, *states])
    size, strips = int(first_state[-1]), []
    for (unknowns, B, laws), first, count in zip(pieces, first_state, states):
        places = np.arange(laws[0][..., 0].size).reshape(laws[0].shape[:-1])
        measures = np.broadcast_to(places[..., : B.shape[-2], None], B.shape)
        where = (
            np.r_[measures.ravel(), places[..., B.shape[-2] :].ravel()],
            np.r_[unknowns.ravel(), first + np.arange(count)],
        )
        strips.append(sparse.csr_array((np.r_[B.ravel(), np.ones(count)], where), shape=(places.size, size)))
    rows, columns, blocks = (np.concatenate(column) for column in zip(*(own for own, _ in parts)))
    inside = np.arange(freedoms)
    entries = np.broadcast_arrays(
        freedoms * rows[:, None, None] + inside, freedoms * columns[:, None, None] + inside[:, None]
    )
    geometric = sparse.csr_array(
        (blocks.ravel(), tuple(index.ravel() for index in entries)), shape=(size, size)
    )
    laws = [
        sparse.block_diag([_block_diagonal(law[order]) for *_, law in pieces], "csr") for order in range(3)
    ]
    for law in laws:
        law.eliminate_zeros()
    return Tangents(geometric, sparse.vstack(strips, "csr"), tuple(laws))
