"""DOLFINx functions and constants that a law holds, as data at the rods' points."""

from collections.abc import Iterable

import dolfinx
import numpy as np

from rodfem.basis import gauss, lagrange
from rodfem.errors import InputError
from rodfem.fem.mesh import RodMesh
from rodfem.fem.points import Stations
from rodfem.lie import Array, entry

#: For each rod, or for None if it serves all: its cells' ends (cells, 2), and values (cells, points, size).
Pieces = dict[str | None, tuple[Array, Array]]


def _pieces(function: dolfinx.fem.Function) -> Pieces:
    """Collective over the function's own ranks."""
    space = function.function_space
    mesh, element = space.mesh, space.ufl_element()
    if not isinstance(mesh, RodMesh) and mesh.geometry.dim != 1:
        raise InputError(
            f"the Function {function.name!r} is on a mesh that is neither the rods' nor an interval of arc "
            "length; make it on discretize(model).mesh, or on dolfinx.mesh.create_interval"
        )
    if element.is_mixed or element.is_quadrature or element.is_symmetric:
        raise InputError(
            f"the Function {function.name!r} is not of Lagrange or DG kind; interpolate it into one"
        )
    if space.component():
        return _pieces(function.collapse())
    basis = element.basix_element.tabulate(0, gauss(element.degree + 1)[0][:, None])[0, :, :, 0]
    function.x.scatter_forward()
    owned = mesh.topology.index_map(1).size_local
    values = basis @ function.x.array.reshape(-1, space.dofmap.bs)[space.dofmap.list[:owned]]
    own: Pieces = {None: (mesh.geometry.x[mesh.geometry.dofmaps[0][:owned, :2], 0], values)}
    if isinstance(mesh, RodMesh):
        own = {
            name: (mesh.layout.rods[name].edges[cells[:, None] + [0, 1]], values[local])
            for name, (cells, local) in mesh.cells_by_rod().items()
        }
    parts, pieces = mesh.comm.allgather(own), {}
    for name in {name for part in parts for name in part}:
        ends, values = map(np.concatenate, zip(*(part[name] for part in parts if name in part)))
        order = np.argsort(ends.min(axis=1))
        pieces[name] = ends[order], values[order]
    return pieces


class Coefficients:
    """Copies, whole on every rank, of the functions that a model's laws hold."""

    def __init__(self, ranks: int | None) -> None:
        self._ranks = ranks
        self._copies: dict[int, tuple[dolfinx.fem.Function, Pieces]] = {}

    def gather(self, functions: Iterable[dolfinx.fem.Function]) -> None:
        """Collective, with the same functions on every rank."""
        for function in functions:
            if self._ranks and function.function_space.mesh.comm.size not in (1, self._ranks):
                raise InputError(
                    f"the Function {function.name!r} is on other ranks than the analysis; give both one comm"
                )
            self._copies[id(function)] = function, _pieces(function)

    def refresh(self) -> None:
        """Collective: take the values that they have now."""
        self.gather([function for function, _ in self._copies.values()])

    def at(self, coefficient: object, index: tuple[int, ...], points: Stations) -> Array | float:
        if isinstance(coefficient, dolfinx.fem.Constant):
            return float(coefficient.value[index])
        if not isinstance(coefficient, dolfinx.fem.Function):
            raise InputError(
                f"a law holds a {type(coefficient).__name__} with no values; use DOLFINx's Function or "
                "Constant"
            )
        if id(coefficient) not in self._copies:
            self.gather([coefficient])
        pieces, s = self._copies[id(coefficient)][1], points.s
        ends, values = pieces.get(None) or pieces.get(points.on.name) or (np.zeros((1, 2)), np.zeros(0))
        if ends.min() > s.min() + 1e-9 * points.length or ends.max() < s.max() - 1e-9 * points.length:
            raise InputError(
                f"the Function {coefficient.name!r} does not cover rod {points.on.name!r} from s = 0 to "
                f"{points.length:g}; make it on a mesh that does"
            )
        cells = np.maximum(np.searchsorted(ends.min(axis=1), s, side="right") - 1, 0)
        basis = lagrange(gauss(values.shape[1])[0], (s - ends[cells, 0]) / (ends[cells, 1] - ends[cells, 0]))
        nodal = entry(values.reshape(*values.shape[:2], *coefficient.ufl_shape), index)
        return (basis * nodal[cells]).sum(axis=-1)
