"""The mesh of a model: cells along each rod, their owners, and the nodes that DOLFINx gives them."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import lobatto, locate
from rodfem.discrete import partition
from rodfem.errors import InputError, RodfemError
from rodfem.lie import Array
from rodfem.model.component import OnRod
from rodfem.model.model import Model
from rodfem.model.rod import Place, Rod
from rodfem.parallel import MISSING_STACK, Comm

Indices = Any  # an array of integers
_SAME_PLACE = 1e-7  # of the rod's length: a shorter element would cost more digits than it gains


@dataclass(frozen=True, eq=False)
class RodMesh:
    """`edges` are the arc lengths of the cells' ends, and `nodes` is (cells, degree + 1)."""

    rod: Rod
    edges: Array
    nodes: Indices
    owners: Indices
    first_point: int  # of this rod among all Gauss points
    first_cell_node: int  # of this rod among all cells' nodes

    def arc_length(self, cells: Indices, xi: Array) -> Array:
        return self.edges[cells, None] * (1 - xi) + self.edges[cells + 1, None] * xi

    def locate(self, s: Any) -> tuple[Indices, Array]:
        """The cell of each arc length, and the position in it from 0 to 1."""
        return locate(self.edges, s)

    @cached_property
    def node_arc_lengths(self) -> Array:
        return self.arc_length(np.arange(len(self.nodes)), lobatto(self.rod.degree + 1)[0])


def _edges(rod: Rod, required: list[float], fewest: int) -> Array:
    """Cells as even as the required nodes allow."""
    marks = [0.0]
    for s in sorted([*required, *rod.all_breaks]):
        if min(s - marks[-1], rod.length - s) > _SAME_PLACE * rod.length:
            marks.append(s)
    marks.append(rod.length)
    spans = np.diff(marks)
    counts = np.maximum(1, np.floor(spans / rod.length * rod.elements + 1e-9).astype(int))
    while counts.sum() < rod.elements:
        counts[np.argmax(spans / counts)] += 1
    counts = np.maximum(counts, fewest)
    pieces = [np.linspace(a, b, count + 1)[:-1] for a, b, count in zip(marks, marks[1:], counts)]
    return np.concatenate([*pieces, [rod.length]])


def _owners(model: Model, edges: dict[str, Array], ranks: int) -> Indices:
    sizes = [len(e) - 1 for e in edges.values()]
    first = dict(zip(edges, np.cumsum([0, *sizes]).tolist()))
    joined = [
        [first[p.rod] + int(np.searchsorted(edges[p.rod][1:-1], p.s)) for p in joint.places()]
        for joint in model.joints
    ]
    return partition.owners(sizes, joined, ranks)


def _first_seen(labels: Indices) -> Indices:
    """The labels renumbered from 0 in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse].reshape(np.shape(labels))


def _function_space(comm: Comm, cells: Indices, points: Array, owners: Indices, degree: int) -> Any:
    try:
        import basix.ufl
        import dolfinx
        import ufl
    except ImportError:
        raise RodfemError(MISSING_STACK) from None

    def destinations(_comm: Any, _ranks: int, *_cells: Any) -> Any:
        """Each cell goes to its owner, and as a ghost to the owners of the cells that it touches."""
        at_vertex: dict[int, set[int]] = {}
        for vertex, rank in np.unique(np.stack([cells.ravel(), owners.repeat(2)], axis=1), axis=0).tolist():
            at_vertex.setdefault(vertex, set()).add(rank)
        rows = [[comm.rank, *(at_vertex[a] | at_vertex[b]) - {comm.rank}] for a, b in own.tolist()]
        flat = np.array([rank for row in rows for rank in row], dtype=np.int32)
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return dolfinx.graph.adjacencylist(flat, offsets)._cpp_object

    own = cells[owners == comm.rank].astype(np.int64)
    line = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(3,)))
    mesh = dolfinx.mesh.create_mesh(
        comm,
        own,
        line,
        points if comm.rank == 0 else points[:0],
        partitioner=destinations if comm.size > 1 else None,
        max_facet_to_cell_links=max(2, int(np.bincount(cells.ravel()).max())),
    )
    variant = basix.LagrangeVariant.gll_warped
    return dolfinx.fem.functionspace(mesh, basix.ufl.element("Lagrange", "interval", degree, variant))


def _cell_nodes(space: Any, owners: Indices) -> Indices:
    """Collective: the global nodes of every cell, in input order and by rising arc length."""
    topology, dofmap = space.mesh.topology, space.dofmap
    local = dofmap.list[: topology.index_map(1).size_local]
    nodes = dofmap.index_map.local_to_global(local.ravel()).reshape(local.shape)
    table = np.empty((len(owners), local.shape[1]), dtype=np.int64)
    given = np.argsort(owners, kind="stable")  # DOLFINx counts the cells rank by rank
    for cells, rows in space.mesh.comm.allgather(
        (np.array(topology.original_cell_index[: len(local)]), nodes)
    ):
        table[given[cells]] = rows
    return table[:, np.argsort(space.element.interpolation_points[:, 0])]


class Mesh:
    """Collective. Rigid joints share a node. Node numbers do not depend on the rank count.

    `reference` holds each node's stress-free position, and `length` the length that its motion is
    measured against. `extra` nodes, which belong to no cell, come last.
    """

    def __init__(self, model: Model, comm: Comm, extra: list[Rod]) -> None:
        self.model, self.comm = model, comm
        edges = self._cut(model)
        cells, points = self._connect(model, edges)
        owners = _owners(model, edges, comm.size)
        self.space = _function_space(comm, cells, points, owners, max(rod.degree for rod in model.rods))
        table = _cell_nodes(self.space, owners)

        starts = np.cumsum([0, *(len(e) - 1 for e in edges.values())])
        used = [table[a:b, [*range(rod.degree), -1]] for rod, a, b in zip(model.rods, starts, starts[1:])]
        numbers = _first_seen(np.concatenate([part.ravel() for part in used]))
        self.rods: dict[str, RodMesh] = {}
        self.point_count = self.cell_node_count = 0
        for rod, part, a, b in zip(model.rods, used, starts, starts[1:]):
            nodes = numbers[self.cell_node_count :][: part.size].reshape(part.shape)
            self.rods[rod.name] = RodMesh(
                rod, edges[rod.name], nodes, owners[a:b], self.point_count, self.cell_node_count
            )
            self.point_count += len(part) * rod.degree
            self.cell_node_count += part.size
        self.first_extra = int(numbers.max()) + 1
        self.node_count = self.first_extra + len(extra)
        self.reference, self.length = np.zeros((self.node_count, 3)), np.zeros(self.node_count)
        self.length[self.first_extra :] = [rod.length for rod in extra]
        for mesh in reversed(self.rods.values()):
            self.reference[mesh.nodes] = mesh.rod.shape.poses(mesh.node_arc_lengths)[0]
            self.length[mesh.nodes] = mesh.rod.length

    @staticmethod
    def _cut(model: Model) -> dict[str, Array]:
        required: dict[str, list[float]] = {rod.name: [] for rod in model.rods}
        for component in model.components:
            for place in component.places():
                required[place.rod].append(place.s)
            for rod in model.rods_of(component) if isinstance(component, OnRod) else ():
                required[rod.name] += component.breaks(rod.length)  # type: ignore[attr-defined]
        # A loop needs three cells, or two of them would share both vertices.
        looped = {j.first.rod for j in model.joints if j.kind == "rigid" and j.first.rod == j.second.rod}
        return {
            rod.name: _edges(rod, required[rod.name], 3 if rod.name in looped else 1) for rod in model.rods
        }

    @staticmethod
    def _connect(model: Model, edges: dict[str, Array]) -> tuple[Indices, Array]:
        first = dict(zip(edges, np.cumsum([0, *map(len, edges.values())]).tolist()))
        labels = np.arange(sum(map(len, edges.values())))

        def root(vertex: int) -> int:
            while labels[vertex] != vertex:
                vertex = labels[vertex]
            return vertex

        joined = []
        for joint in (joint for joint in model.joints if joint.kind == "rigid"):
            ends = [first[p.rod] + int(abs(edges[p.rod] - p.s).argmin()) for p in joint.places()]
            low, high = sorted(map(root, ends))
            labels[high] = low
            joined.append(high)
        labels[joined] = [root(vertex) for vertex in joined]
        vertices = _first_seen(labels)
        points = np.empty((vertices.max() + 1, 3))
        points[vertices] = np.concatenate([rod.shape.poses(edges[rod.name])[0] for rod in model.rods])
        chains = [vertices[first[name] :][: len(e)] for name, e in edges.items()]
        cells = np.concatenate([np.stack([chain[:-1], chain[1:]], axis=1) for chain in chains])
        if (cells[:, 0] == cells[:, 1]).any():
            raise InputError("rigid joints tie both ends of one element together; use more elements")
        return cells, points

    def under(self, model: Model) -> "Mesh | None":
        """This mesh for a model with other values, or None if that model would get another."""
        edges, old = self._cut(model), self.model
        places = [[component.places() for component in each.components] for each in (model, old)]
        if list(edges) != list(self.rods) or places[0] != places[1] or model.in_plane != old.in_plane:
            return None
        for rod, on in zip(model.rods, self.rods.values()):
            if rod.degree != on.rod.degree or not np.array_equal(edges[rod.name], on.edges):
                return None
            for shape, before in (
                (rod.shape, on.rod.shape),
                (rod.initial or rod.shape, on.rod.initial or on.rod.shape),
            ):
                if shape is not before and not all(
                    map(np.array_equal, shape.poses(on.edges), before.poses(on.edges))
                ):
                    return None
        mesh = copy.copy(self)
        mesh.model, mesh.rods = model, {rod.name: replace(self.rods[rod.name], rod=rod) for rod in model.rods}
        if any(
            (a.velocity, a.angular_velocity) != (b.velocity, b.angular_velocity)
            for a, b in zip(model.rods, old.rods)
        ):
            del mesh.initial
        return mesh

    def find(self, place: Place) -> tuple[RodMesh, int, int]:
        """The rod, a cell and the end of that cell (0 or 1) at a place."""
        mesh = self.rods[place.rod]
        vertex = int(abs(mesh.edges - place.s).argmin())
        return (mesh, vertex, 0) if vertex < len(mesh.nodes) else (mesh, vertex - 1, 1)

    def node_at(self, place: Place) -> int:
        mesh, cell, end = self.find(place)
        return int(mesh.nodes[cell, -end])

    @cached_property
    def initial(self) -> tuple[Array, Array]:
        """Each node's displacement (quaternion, shift) and twist at the start."""
        pose, twist = np.zeros((self.node_count, 7)), np.zeros((self.node_count, 6))
        pose[:, 0], seen = 1.0, np.zeros(self.node_count, dtype=bool)
        for mesh in self.rods.values():
            own, velocity = _initial_state(mesh, self.reference[mesh.nodes])
            known = seen[mesh.nodes]
            if (own[known] * pose[mesh.nodes][known])[:, :4].sum() < 0:
                own[..., :4] *= -1
            earlier = pose[mesh.nodes][known]
            pose[mesh.nodes], twist[mesh.nodes], seen[mesh.nodes] = own, velocity, True
            misfit = abs(np.concatenate([earlier - own[known], (pose[mesh.nodes] - own).reshape(-1, 7)]))
            if max(misfit[:, :4].max(), misfit[:, 4:].max() / mesh.rod.length) > 1e-5:
                raise InputError(
                    f"the initial shape of rod {mesh.rod.name!r} breaks a rigid joint; joined places must "
                    "start with the relative pose that they have when stress-free"
                )
        if self.model.in_plane:
            tilt = max(abs(pose[:, 1:3]).max(), (abs(pose[:, 6]) / self.length).max())
            if tilt > 1e-9 or twist[:, [0, 1, 5]].any():
                raise InputError(
                    "the model is held in the xy plane, but an initial shape or velocity leaves it; "
                    "remove the z part, or use planar = false and Ground"
                )
            pose[:, [1, 2, 6]] = 0.0
        return pose, twist


def _initial_state(mesh: RodMesh, reference: Array) -> tuple[Array, Array]:
    rod, s = mesh.rod, mesh.node_arc_lengths
    pose, twist = np.zeros((*s.shape, 7)), np.zeros((*s.shape, 6))
    pose[..., 0] = 1.0
    if rod.initial is not None:
        (home, home_frame), (position, frame) = rod.shape.poses(s), rod.initial.poses(s)
        pose[..., :4] = lie.multiply(frame, lie.inverse(home_frame))
        pose[..., 4:] = position + lie.rotate(pose[..., :4], reference - home) - reference
    for i, value in enumerate((*rod.angular_velocity, *rod.velocity)):
        twist[..., i] = value(s, 0.0, rod.length)
    return pose, twist
