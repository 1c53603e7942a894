"""The linearisation about a state: each rank's share of it, as sparse matrices."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from rodfem.kernels.group import Group
from rodfem.lie import Array, Indices
from rodfem.solvers.system import System

Matrix: TypeAlias = sparse.csr_array
_FIRMNESS = 1e3  # constraints are penalties here, a million to ten million times the rod's stiffness


@dataclass(frozen=True, eq=False)
class Tangents:
    """Stiffness = geometric + Bᵀ laws[0] B; damping and mass are Bᵀ laws[1] B and Bᵀ laws[2] B.

    The unknowns are each local node's freedoms, then this rank's internal states. Kept as factors,
    since the product loses the digits of a soft mode beside a stiff one. `states` has, for each
    group, the three matrices (points, n, n) among the states of a point.
    """

    geometric: Matrix
    B: Matrix
    laws: tuple[Matrix, ...]
    states: list[Array]

    @cached_property
    def matrices(self) -> list[Matrix]:
        stiffness, damping, mass = (sparse.csr_array(self.B.T @ law @ self.B) for law in self.laws)
        return [stiffness + self.geometric, damping, mass]

    def projected(self, basis: Array, tests: Array | None = None) -> Array:
        quantities = self.B @ basis
        tests, tested = (basis, quantities) if tests is None else (tests, self.B @ tests)
        stiffness, damping, mass = (tested.T @ (law @ quantities) for law in self.laws)
        return np.array([stiffness + tests.T @ (self.geometric @ basis), damping, mass])


def _laws(group: Group) -> Array:
    """(3, patches, points, n, n): the slopes in values and their two rates, with algebraic unknowns gone."""
    NM, NA, J = (
        group.facts["sizes"]["NM"],
        len(group.evolving),
        group.lanes.unpack(group.arrays["J"])[:, :, 0],
    )
    slope = np.zeros((*J.shape[:2], NM + NA, 3 * NM + 2 * NA))
    rows, columns = np.array(group.facts["entries"], dtype=int).reshape(-1, 2).T
    slope[..., rows, columns] = J
    kept, gone = np.r_[:NM, NM + np.flatnonzero(group.evolving)], NM + np.flatnonzero(~group.evolving)
    laws = np.zeros((3, *J.shape[:2], NM + NA, NM + NA))
    for order, law in enumerate(laws):
        law[..., :NM] = slope[..., order * NM :][..., :NM]
        law[..., NM:] = slope[..., 3 * NM + order * NA :][..., :NA] if order < 2 else 0.0
    response = laws[0][..., kept, :][..., gone] @ np.linalg.inv(laws[0][..., gone, :][..., gone])
    weight = group.lanes.unpack(group.arrays["weight"])[..., None, None]
    return weight * (laws[..., kept, :] - response @ laws[..., gone, :])[..., kept]


def block_diagonal(parts: list[Array]) -> Matrix:
    """Of arrays (..., n, n) of blocks."""
    flat = [blocks.reshape(-1, *blocks.shape[-2:]) for blocks in parts if blocks.size]
    along = [
        sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1))) for blocks in flat
    ]
    matrix = sparse.csr_array(sparse.block_diag(along, "csr") if along else (0, 0))
    matrix.eliminate_zeros()
    return matrix


@contextmanager
def firmly(system: System) -> Iterator[None]:
    """Linearise the system with the penalties that its tangents have, and keep those for a while."""
    system.assembler.clock["firmness"][:] = _FIRMNESS
    try:
        system.assemble(fresh=True)
        yield
    finally:
        system.assembler.clock["firmness"][:] = 1.0


def _assemble_firmly(system: System) -> None:
    with firmly(system):
        pass


def unbalanced(system: System) -> Array:
    """The laws' values, in the rows of `Tangents.B`, with the internal states held."""
    _assemble_firmly(system)
    own = [np.zeros(0)]
    for group in system.assembler.groups:
        target, shift = (group.lanes.unpack(group.arrays[name][0]) for name in ("target", "shift"))
        # The assembler let the states settle; undo that.
        held, weight = shift[..., group.evolving], group.lanes.unpack(group.arrays["weight"])
        values = np.concatenate([weight[..., None] * target, 0 * held], axis=-1)
        own.append((values - (_laws(group)[0][..., target.shape[-1] :] @ held[..., None])[..., 0]).ravel())
    return np.concatenate(own)


def state_names(system: System) -> Indices:
    """For each of this rank's internal states, numbers that order it alike on any number of ranks."""
    labels, names = (
        {label: i for i, label in enumerate(system.discretization.domains)},
        [np.zeros((0, 3), int)],
    )
    for group in system.assembler.fixed:
        for site in group.sites if group.evolving.any() else ():
            columns = np.broadcast_arrays(
                labels[site.domain.label],
                site.ids[:, None],
                np.arange(group.lanes.points * group.evolving.sum()),
            )
            names.append(np.stack(columns, axis=-1).reshape(-1, 3))
    return np.concatenate(names)


def tangents(system: System) -> Tangents:
    """The system has one stage, and its state is the one to linearise about."""
    width, elimination, shift, step = (
        len(system.freedoms),
        system.solver.elimination,
        system.shift,
        system.assembler.step,
    )
    step.material, system.shift = 0.0, np.zeros_like(shift)
    _assemble_firmly(system)
    step.material, system.shift = 1.0, shift

    groups = system.assembler.groups
    laws = [_laws(group) for group in groups]
    states = [
        law[..., group.facts["sizes"]["NM"] :, group.facts["sizes"]["NM"] :]
        for law, group in zip(laws, groups)
    ]
    first_state = shift.size + np.cumsum(
        [0, *(blocks[0].size // max(1, blocks.shape[-1]) for blocks in states)]
    )
    size, strips = int(first_state[-1]), []
    for group, law, first, last in zip(groups, laws, first_state, first_state[1:]):
        B = group.lanes.unpack(group.arrays["B"])[:, :, 0, 0].swapaxes(-1, -2)
        places = np.arange(law[0, ..., 0].size).reshape(law.shape[1:-1])
        rows, columns = np.broadcast_arrays(
            places[..., : B.shape[-2], None], group.unknowns(step.pose_freedoms, width)[:, None, None]
        )
        where = np.r_[rows.ravel(), places[..., B.shape[-2] :].ravel()], np.r_[columns.ravel(), first:last]
        strips.append(
            sparse.csr_array((np.r_[B.ravel(), np.ones(last - first)], where), shape=(places.size, size))
        )
    (rows, columns), inside = elimination.pattern(), np.arange(width)
    entries = np.broadcast_arrays(
        width * rows[:, None, None] + inside, width * columns[:, None, None] + inside[:, None]
    )
    blocks = elimination.blocks[elimination.block_of(rows, columns)]
    geometric = sparse.csr_array(
        (blocks.ravel(), tuple(index.ravel() for index in entries)), shape=(size, size)
    )
    B = sparse.vstack([sparse.csr_array((0, size)), *strips], "csr")
    used = sparse.diags_array(np.r_[~system.unused().ravel(), np.ones(size - shift.size)], format="csr")
    whole_laws = tuple(block_diagonal([law[order] for law in laws]) for order in range(3))
    return Tangents(used @ geometric @ used, B @ used, whole_laws, states)
