"""Material points of a rod, and the data that forms ask for at them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lagrange_derivative, lobatto
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.fem.layout import RodLayout
from rodfem.forms.friction import GIVE
from rodfem.lie import Array, Indices
from rodfem.model.rod import Rod

_WINDOW, _STENCIL = 0.04, lobatto(7)[0]  # of a cell: where data is sampled to find its slope


@dataclass(frozen=True, eq=False)
class Stations:
    """Points at `xi` (patches or 1, points) in `cells` (patches). Arrays are (patches, points, ...)."""

    on: RodLayout
    cells: Indices
    xi: Array

    def basis(self, order: int) -> Array:
        """(patches or 1, points, nodes): a derivative of the nodes' polynomials in the cell's coordinate."""
        if order > self.on.degree:
            raise InputError(
                f"Ds of a curvature is zero at degree 1; give rod {self.on.name!r} a higher degree"
            )
        return lagrange_derivative(lobatto(self.on.degree + 1)[0], self.xi, order)

    @cached_property
    def s(self) -> Array:
        """Arc lengths, nudged into their cells so that a jump at a node takes the right side."""
        margin = 1e-12 * self.length / self.cell_length
        return self.on.arc_length(self.cells, np.clip(self.xi, margin, 1 - margin))

    @cached_property
    def length(self) -> float:
        return self.on.length

    @cached_property
    def cell_length(self) -> Array:
        return (self.on.edges[self.cells + 1] - self.on.edges[self.cells])[:, None]

    @cached_property
    def _neighbours(self) -> tuple[Array, list[Self]]:
        low = np.clip(self.xi - _WINDOW / 2, 0.0, 1 - _WINDOW)
        return (self.xi - low) / _WINDOW, [replace(self, xi=low + _WINDOW * x) for x in _STENCIL]

    def derivative(self, values: Callable[[Self], Any], order: int) -> Any:
        """A derivative in s of data (..., patches, points), from within each point's own cell."""
        here = values(self)
        if not order:
            return here
        at, neighbours = self._neighbours
        weights = np.moveaxis(lagrange_derivative(_STENCIL, at, order), -1, 0)
        change = sum(weight * (values(points) - here) for weight, points in zip(weights, neighbours))
        return change / (_WINDOW * self.cell_length) ** order


@dataclass(frozen=True, eq=False)
class Points(Stations):
    """Stations of a model, indexed by the name of a datum.

    They move with their cells' nodes, unless `only` gives each patch one node or none.
    """

    grid: Grid
    only: Indices | None = None
    _known: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def rod(self) -> Rod:
        return self.grid.model.rod(self.on.name)

    @property
    def nodes(self) -> Indices:
        return self.on.nodes[self.cells] if self.only is None else self.only

    def basis(self, order: int) -> Array:
        if self.only is None:
            return super().basis(order)
        if order:
            raise InputError(
                "a load at a place cannot use strain or Ds, which may jump there; spread it along the rod"
            )
        return np.ones((1, self.xi.shape[1], self.only.shape[1]))

    @cached_property
    def poses(self) -> tuple[Array, Array]:
        """Stress-free positions and quaternions."""
        return self.rod.shape.poses(self.on.arc_length(self.cells, self.xi))

    @property
    def nearest_node(self) -> Indices:
        """By its place in the cell."""
        return abs(self.xi[..., None] - lobatto(self.on.degree + 1)[0]).argmin(axis=-1)

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = (
                PROPERTIES[name](self.rod, self.s) if name in PROPERTIES else _DATA[name](self)
            )
        return self._known[name]


def _reference_curvature(rod: Rod, s: Array) -> Array:
    """Twist and curvatures of the stress-free shape, in section axes."""
    low, high = np.maximum(s - 3e-6 * rod.length, 0.0), np.minimum(s + 3e-6 * rod.length, rod.length)
    relative = lie.multiply(lie.inverse(rod.shape.poses(low)[1]), rod.shape.poses(high)[1])
    return 2 * relative[..., 1:] / (high - low)[..., None]


def _home(p: Points) -> Array:
    """The initial position; for points at nodes."""
    node = p.grid.reference[p["node"]]
    return node + p.grid.initial[0][p["node"], 4:7] + lie.rotate(p["home_turn"], p.poses[0] - node)


def _area(p: Points) -> Array:
    """The area inside the section's outline."""
    return (
        np.pi * p["radius"] ** 2
        if p.rod.section is None or p.rod.section.round
        else p.rod.section.area(p.s, p.length)
    )


def _half_sizes(p: Points) -> Array:
    """How far the outline that touches reaches along d2 and d3."""
    if p.rod.section is None or p.grid.model.outline_of(p.rod) == "circle":
        return lie.join([p["radius"]] * 2)
    return lie.join(p.rod.section.half_sizes(p.s, p.length))


def _impedance(p: Points) -> Array:
    """Upper scales of a node's rotational and translational stiffness, then of its inertias."""
    diagonal = np.diagonal(p["stiffness"], axis1=-2, axis2=-1)
    bending, axial = diagonal[..., :3].max(axis=-1), diagonal[..., 3:].max(axis=-1)
    axial = np.full_like(axial, p.rod._too_stiff) if p.rod._by_compliance else axial
    h, (carried, turned) = p.cell_length / p.on.degree, p.grid.model.body_sums
    mass = p["mass"] * p.cell_length + carried
    rotary = np.trace(p["rotary"], axis1=-2, axis2=-1) * h + mass * h**2
    rotary += turned
    return lie.join([bending / h + axial * h, axial / h + bending / h**3, rotary, mass])


def _contact_load(p: Points) -> Array:
    """A typical normal load per length: the weight, or without one a load that bends the rod."""
    model, pull = p.grid.model, np.zeros(3)
    for falling in (model.components[number].free_fall for number in model.spread[p.on.name]):
        pull = pull + (lie.join([g(p.s, 0.0, p.length) for g in falling]) if falling else 0.0)
    weight = p["mass"] * np.linalg.norm(pull, axis=-1)
    bending = np.diagonal(p["stiffness"], axis1=-2, axis2=-1)[..., 1:3].min(axis=-1)
    return np.where(weight > 0, weight, 0.1 * bending / (p.length**2 * p["radius"]))


def _resistances(p: Points) -> Array:
    """What a force along the rod works against: bending, and drag and mass per unit of rate and of
    acceleration. Then the factor by which rounding lets a stiffness exceed those.
    """
    model, length = p.grid.model, p.grid.model.filament_lengths[p.on.name]
    bending = np.diagonal(p["stiffness"], axis1=-2, axis2=-1)[..., :3].max(axis=-1)
    drag = sum(model.components[number].drag_at(p.s, p.length) for number in model.spread[p.on.name])
    mass = p["mass"] + model.body_sums[0] / length
    spacings = p.length * p.on.degree / np.median(np.diff(p.on.edges))
    room = 3e8 * min(1.0, (50 / spacings) ** 2)
    return lie.join(
        [bending / p.length**2 * max(1.0, 10 * spacings**2 / room), drag * length**2, mass * length**2, room]
    )


def _slender_drag(p: Points) -> Array:
    """Resistive-force coefficients over the viscosity, in section axes."""
    across = 4 * np.pi / np.maximum(np.log(p["filament_length"] / p["radius"]), 0.5)
    return across[..., None, None] * np.diag([0.5, 1.0, 1.0])


def _piece(p: Points) -> Array:
    """The arc lengths between which lies the share of its cell that a Gauss point stands for."""
    xi, weights = gauss(p.on.degree)
    which, ends = abs(p.xi[..., None] - xi).argmin(axis=-1), np.append(0.0, weights.cumsum())
    return lie.join([p.on.arc_length(p.cells, ends[which + side]) for side in (0, 1)])


def _stress(_: Points) -> Array:
    raise InputError(
        "only a Functional can read section.stress; a law may use section.stiffness * section.strain"
    )


#: What a rod itself tells, and a result file keeps for functionals.
PROPERTIES: dict[str, Callable[[Rod, Array], Array]] = {
    "radius": Rod.radius_at,
    "stiffness": Rod._finite_stiffness_at,
    "mass": lambda rod, s: rod.inertia_at(s)[0],
    "reference_curvature": _reference_curvature,
}
_DATA: dict[str, Callable[[Points], Any]] = {
    "s": lambda p: p.s,
    "length": lambda p: p.length,
    "cell_length": lambda p: p.cell_length,
    "filament_length": lambda p: p.grid.model.filament_lengths[p.on.name],
    "position": lambda p: p.poses[0],
    "frame": lambda p: lie.axes(p.poses[1]).swapaxes(-1, -2),
    "node": lambda p: p.on.nodes[p.cells[:, None], p.nearest_node],
    "home": _home,
    "home_turn": lambda p: p.grid.initial[0][p["node"], :4],
    "home_frame": lambda p: lie.axes(p["home_turn"]).swapaxes(-1, -2) @ p["frame"],
    "area": _area,
    "retardation": lambda p: p.rod.retardation_at(p.s),
    "inertia": lambda p: p.rod.inertia_at(p.s),
    "first_moment": lambda p: p["inertia"][1],
    "rotary": lambda p: p["inertia"][2],
    "impedance": _impedance,
    "resistances": _resistances,
    "compliance": lambda p: 1 / np.diagonal(p.rod.stiffness_at(p.s), axis1=-2, axis2=-1)[..., 3:],
    "contact_load": _contact_load,
    "half_sizes": _half_sizes,
    "give": lambda p: GIVE * p["half_sizes"].min(axis=-1),
    "slender_drag": _slender_drag,
    "flow_sizes": lambda p: p.rod._flow_sizes_at(p.s),
    # One over the angular frequency of a section that rests on a contact.
    "contact_time": lambda p: np.sqrt(p["mass"] * p["give"] / p["contact_load"]),
    "creep_speed": lambda p: (
        1e-9 * np.sqrt(p["contact_load"] * p.length / np.where(p["mass"] > 0, p["mass"], np.inf))
    ),
    "creep_length": lambda p: 1e-11 * p.length * (p["mass"] == 0),
    "piece": _piece,
    "stress": _stress,
}
