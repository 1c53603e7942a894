"""The DOLFINx mesh of a layout. Its cells keep the layout's order as their original index."""

from collections.abc import Sequence

import basix.ufl
import dolfinx
import numpy as np
import ufl

from rodfem.basis import lagrange, lobatto
from rodfem.fem import partition
from rodfem.fem.layout import Layout
from rodfem.lie import Array, Indices
from rodfem.parallel import Comm


class RodMesh(dolfinx.mesh.Mesh):
    """A mesh that knows which rod, and which cell of it, each of its cells is."""

    layout: Layout

    def cells_by_rod(self, ghosts: bool = False) -> dict[str, tuple[Indices, Indices]]:
        """For each rod that has some here: its own numbers of this rank's cells, and DOLFINx's."""
        index_map = self.topology.index_map(1)
        original = np.array(
            self.topology.original_cell_index[: index_map.size_local + ghosts * index_map.num_ghosts]
        )
        order, firsts = np.argsort(original), _first_cells(self.layout)
        ends = np.searchsorted(original[order], firsts)
        return {
            name: (original[order[a:b]] - first, order[a:b])
            for name, first, a, b in zip(self.layout.rods, firsts, ends, ends[1:])
            if b > a
        }

    def lagrange_space(
        self, shape: tuple[int, ...] = (), continuous: bool = True
    ) -> dolfinx.fem.FunctionSpace:
        """Of the rods' highest degree, with its nodes where theirs are."""
        return dolfinx.fem.functionspace(self, element(self.layout.degree, shape, continuous))


def element(degree: int, shape: tuple[int, ...] = (), continuous: bool = True) -> ufl.AbstractFiniteElement:
    variant = basix.LagrangeVariant.gll_warped
    return basix.ufl.element(
        "Lagrange", "interval", degree, variant, shape=shape or None, discontinuous=not continuous
    )


def in_order(cell_dofs: Indices) -> Indices:
    """Rows of a dofmap by rising arc length. Basix lists the two ends first."""
    return cell_dofs[:, [0, *range(2, cell_dofs.shape[1]), 1]]


def _first_cells(layout: Layout) -> Indices:
    return np.cumsum([0, *(len(on.nodes) for on in layout.rods.values())])


def _adopted(mesh: dolfinx.mesh.Mesh, layout: Layout) -> RodMesh:
    adopted = RodMesh(mesh._cpp_object, mesh.ufl_domain())
    adopted.layout = layout
    return adopted


def chord_mesh(
    layout: Layout,
    comm: Comm,
    joined: Sequence[Sequence[tuple[str, float]]] = (),
    touching: Array | None = None,
) -> RodMesh:
    """Collective: straight cells, dealt out so that few of the pairs of places `joined` lie on two ranks.

    If the rods touch each other, `touching` has the positions at which their nodes start.
    """
    ends = np.concatenate([on.nodes[:, :: on.degree] for on in layout.rods.values()])
    rows, cells = np.unique(ends, return_inverse=True)
    if comm.size > 1:
        firsts, centers = (
            _first_cells(layout),
            (layout.reference if touching is None else touching)[ends].mean(axis=1),
        )
        first = dict(zip(layout.rods, firsts.tolist()))
        pairs = [
            [first[rod] + layout.rods[rod].edges[1:-1].searchsorted(s) for rod, s in pair] for pair in joined
        ]
        along = np.flatnonzero(ends[1:, 0] == ends[:-1, 1])[:, None] + [0, 1]
        coupled = np.vstack([along, np.array(pairs, int).reshape(-1, 2)])
        owners = partition.owners(np.diff(firsts), coupled, centers, comm.size, touching is not None)
    given = slice(len(cells) * comm.rank // comm.size, len(cells) * (comm.rank + 1) // comm.size)

    def destinations(*_: object) -> object:
        """Each cell goes to its owner, and as a ghost to the owners of the cells that it touches."""
        vertex, rank = np.divmod(np.unique(cells * comm.size + owners[:, None]), comm.size)
        starts = np.searchsorted(vertex, np.arange(len(rows) + 1))
        ranks = [[owner] for owner in owners[given].tolist()]
        for i in np.flatnonzero((np.diff(starts)[cells[given]] > 1).any(axis=1)):
            ranks[i] += sorted(
                {r for v in cells[given][i] for r in rank[starts[v] : starts[v + 1]]} - {ranks[i][0]}
            )
        flat = np.array([rank for row in ranks for rank in row], dtype=np.int32)
        return dolfinx.graph.adjacencylist(flat, np.cumsum([0, *map(len, ranks)], dtype=np.int32))._cpp_object

    mesh = dolfinx.mesh.create_mesh(
        comm,
        cells[given].astype(np.int64),
        ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(3,))),
        layout.reference[rows if comm.rank == 0 else rows[:0]],
        partitioner=destinations if comm.size > 1 else None,
        max_facet_to_cell_links=max(2, int(np.bincount(cells.ravel()).max())),
    )
    return _adopted(mesh, layout)


def curved(mesh: RodMesh) -> RodMesh:
    """Collective: the same cells on the stress-free shapes, so that dx is reference arc length.

    Where a rigid joint spans a gap, the cells that it ties share a vertex but not its position.
    """
    layout, degree = mesh.layout, mesh.layout.degree
    dofmap, nodes = mesh.lagrange_space(continuous=not layout.has_gaps).dofmap, lobatto(degree + 1)[0]
    count = dofmap.index_map.size_local + dofmap.index_map.num_ghosts
    # The curve through the rods' own nodes, told by evenly spaced ones as file formats expect.
    x: Array = np.zeros((count, 3))
    for name, (cells, local) in mesh.cells_by_rod(ghosts=True).items():
        at_nodes = layout.rods[name].stress_free(cells.repeat(degree + 1), np.tile(nodes, len(cells)))[1]
        even = lagrange(nodes, np.linspace(0, 1, degree + 1)) @ at_nodes.reshape(len(cells), -1, 3)
        x[in_order(dofmap.list[local])] = even
    shape = basix.ufl.element("Lagrange", "interval", degree, basix.LagrangeVariant.equispaced, shape=(3,))
    numbers = dofmap.index_map.local_to_global(np.arange(count, dtype=np.int32))
    coordinates = dolfinx.fem.coordinate_element(shape.basix_element)  # type: ignore[call-arg]
    geometry = dolfinx.mesh.create_geometry(dofmap.index_map, np.array(dofmap.list), coordinates, x, numbers)
    whole = type(mesh._cpp_object)(mesh.comm, mesh.topology._cpp_object, geometry._cpp_object)
    return _adopted(dolfinx.mesh.Mesh(whole, ufl.Mesh(shape)), layout)
