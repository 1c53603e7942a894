"""A frame's fields as DOLFINx functions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import dolfinx
import numpy as np

from rodfem import lie
from rodfem.basis import lobatto
from rodfem.errors import unknown_name
from rodfem.fem.layout import Layout
from rodfem.fem.mesh import RodMesh, chord_mesh, curved, in_order
from rodfem.lie import Array, Indices
from rodfem.parallel import Comm, communicator
from rodfem.results.rod import RodResult

Values = Callable[[RodResult, Indices, Array], Array]
#: The shape of each, whether it is continuous where rods meet, and its values in some cells.
_OF_RODS: dict[str, tuple[tuple[int, ...], bool, Values]] = {
    "position": ((3,), True, lambda rod, *at: rod._pose(*at)[..., 4:]),
    "velocity": ((3,), True, lambda rod, *at: rod._twist(*at)[..., 3:]),
    "angular_velocity": ((3,), True, lambda rod, *at: rod._twist(*at)[..., :3]),
    "frame": ((3, 3), False, lambda rod, *at: lie.axes(rod._pose(*at)[..., :4])),
    "strain": ((6,), False, lambda rod, *at: rod._stored("strain", *at)),
    "stress": ((6,), False, lambda rod, *at: rod._stored("stress", *at)),
    "contact_force": ((3,), False, lambda rod, *at: rod._stored("contact_force", *at)),
}
#: So that the functions of one result can meet in one form.
_meshes: WeakKeyDictionary[Layout, list[tuple[Comm, RodMesh]]] = WeakKeyDictionary()


def mesh_of(layout: Layout, comm: Comm) -> RodMesh:
    """Collective."""
    known = _meshes.setdefault(layout, [])
    if not any(comm == other for other, _ in known):
        known.append((comm, curved(chord_mesh(replace(layout), comm))))  # a copy, or the key would never die
    return next(mesh for other, mesh in known if comm == other)


def function_of(
    layout: Layout, frame: Mapping[str, Any], name: str, comm: Comm | None
) -> dolfinx.fem.Function:
    """Collective. A field is zero on the rods where it does not live."""
    rods = tuple(layout.rods)
    if name in layout.fields:
        field = layout.fields[name]
        shape, continuous, rods = field.shape, field.nodal and len(field.rods) == len(rods), field.rods
        values: Values = lambda rod, *at: rod._stored(f"field {name}", *at)  # noqa: E731
    elif name in _OF_RODS:
        shape, continuous, values = _OF_RODS[name]
        continuous &= not layout.has_gaps
    else:
        raise unknown_name("function", name, [*_OF_RODS, *layout.fields])
    mesh, nodes = mesh_of(layout, communicator(comm)), lobatto(layout.degree + 1)[0]
    function = dolfinx.fem.Function(mesh.lagrange_space(shape, continuous), name=name)
    dofmap = function.function_space.dofmap
    for rod, (cells, local) in mesh.cells_by_rod(ghosts=True).items():
        if rod in rods:
            found = values(
                RodResult(layout, rod, frame), cells.repeat(len(nodes)), np.tile(nodes, len(cells))
            )
            function.x.array.reshape(-1, dofmap.bs)[in_order(dofmap.list[local]).ravel()] = found.reshape(
                -1, dofmap.bs
            )
    return function
