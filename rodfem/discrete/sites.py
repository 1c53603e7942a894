"""Where each term of a model is integrated: its patches of nodes, their points and their weights."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import gauss, lobatto
from rodfem.discrete.mesh import Indices, Mesh, RodMesh
from rodfem.discrete.points import Points
from rodfem.errors import InputError
from rodfem.forms import constraints
from rodfem.forms import rod as forms
from rodfem.lie import Array
from rodfem.model.actuators import ActiveStress, Sensing
from rodfem.model.component import Component
from rodfem.model.custom import StoredEnergy
from rodfem.model.ground import Ground
from rodfem.model.loads import OutsideLoad
from rodfem.model.model import Model
from rodfem.model.muscles import Tendon
from rodfem.model.rod import Place
from rodfem.model.supports import Joint, KnifeEdge, RigidBody, Support

MAX_KERNEL_ELEMENTS = 128
_AT_NODE = np.array([[[[1.0], [0.0]]]])


@dataclass(frozen=True, eq=False)
class Site:
    """Patches on which `form(term, members' components, *options)` is integrated.

    `nodes` is (patches, n), `weights` (patches, points) and `table` (patches or 1, points, slots,
    n). `label` and `ids` name the patches on any number of ranks. `data` overrides what the
    `sides` give. `reports` sends an output to (array, rows, factors).
    """

    label: str
    ids: Indices
    form: Callable[..., None]
    members: tuple[int, ...]
    nodes: Indices
    table: Array
    weights: Array
    sides: tuple[Points, ...]
    options: tuple[Hashable, ...] = ()
    data: dict[tuple[Any, str], Any] = field(default_factory=dict)
    reports: dict[str, tuple[str, Indices, Any]] = field(default_factory=dict)
    holds_at_end: bool = False
    shares_table: bool = True

    def recipe(self, components: Sequence[Component]) -> Hashable:
        """Equal for sites that share compiled code and array shapes."""
        structures = tuple(components[number].structure for number in self.members)
        return (
            self.form,
            structures,
            self.options,
            self.table.shape[1:],
            self.shares_table and len(self.table) == 1 and self.table.tobytes(),
        )

    def given(self, side: Any, name: str) -> Any:
        if (side, name) in self.data:
            return self.data[side, name]
        points = self.sides[side]
        if name == "arm":
            return points.position - points.mesh.reference[self.nodes[:, :1]]
        return getattr(points, name)


def side_by_side(first: Array, second: Array) -> Array:
    """The table of a patch that holds the nodes and slots of two."""
    count, points = max(len(first), len(second)), first.shape[1]
    table = np.zeros((count, points, 4, first.shape[-1] + second.shape[-1]))
    table[:, :, :2, : first.shape[-1]], table[:, :, 2:, first.shape[-1] :] = first, second
    return table


def is_reeled(component: Component) -> bool:
    return isinstance(component, Tendon) and component.pull is not None


def reactions_of(model: Model) -> list[int]:
    """The numbers of the components that have a reaction."""
    return [i for i, component in enumerate(model.components) if isinstance(component, Support | KnifeEdge)]


class SiteBuilder:
    """Finds the sites of one rank."""

    def __init__(self, mesh: Mesh, model: Model) -> None:
        self.mesh, self.model, self.rank = mesh, model, mesh.comm.rank
        self._on_strain: dict[Hashable, bool] = {}

    def on(self, mesh: Mesh) -> "SiteBuilder":
        """For a variant of the model, without writing out each load's law again to see what it reads."""
        builder = SiteBuilder(mesh, mesh.model)
        builder._on_strain = self._on_strain
        return builder

    def sites(self) -> Iterator[Site]:
        for on in self.mesh.rods.values():
            cells = np.flatnonzero(on.owners == self.rank)
            if len(cells):
                yield from self._along(on, cells)
        for number, component in enumerate(self.model.components):
            places = component.places()
            if places and not (isinstance(component, Joint) and component.kind == "rigid"):
                on, cell, _ = self.mesh.find(places[0])
                if on.owners[cell] == self.rank:
                    yield self._at_place(number, component)

    def _needs_strain(self, load: OutsideLoad) -> bool:
        if load.structure not in self._on_strain:
            self._on_strain[load.structure] = forms.uses_strain(load)
        return self._on_strain[load.structure]

    def _along(self, on: RodMesh, cells: Indices) -> Iterator[Site]:
        rod, k = on.rod, on.rod.degree
        points = Points(self.mesh, on, cells, gauss(k)[0][None])
        at_points, at_nodes = [], []
        for number in self.model.spread[rod.name]:
            component = self.model.components[number]
            if isinstance(component, Sensing) and component.remote:
                yield from self._remote(number, component, points)
            elif is_reeled(component):
                yield self._reeled(number, points)
            elif isinstance(component, OutsideLoad) and not self._needs_strain(component):
                at_nodes.append(number)
            elif isinstance(component, ActiveStress | StoredEnergy | OutsideLoad):
                at_points.append(number)
        rows = on.first_point + k * cells[:, None] + np.arange(k)
        yield Site(
            f"stress {rod.name}",
            cells,
            forms.stress_term,
            tuple(at_points),
            points.nodes,
            points.table(),
            points.cell_length * gauss(k)[1],
            (points,),
            (rod.viscous,),
            reports={name: (name, rows, 1.0) for name in ("strain", "stress")},
        )

        xi, weights = (np.tile(values, len(cells))[:, None] for values in lobatto(k + 1))
        nodes = Points(self.mesh, on, cells.repeat(k + 1), xi)
        massive = any(part.any() for part in rod.inertia_at(on.node_arc_lengths))
        # The ground comes last, since in a plane it carries what the other loads press on it.
        at_nodes.sort(key=lambda number: isinstance(self.model.components[number], Ground))
        ids = ((k + 1) * cells[:, None] + np.arange(k + 1)).ravel()
        if massive or at_nodes:
            yield Site(
                f"nodes {rod.name}",
                ids,
                forms.node_term,
                tuple(at_nodes),
                on.nodes[cells].reshape(-1, 1),
                _AT_NODE,
                nodes.cell_length * weights,
                (nodes,),
                (massive,),
                reports={"contact": ("contact_force", on.first_cell_node + ids[:, None], 1.0)},
            )

    def _remote(self, number: int, component: Sensing, own: Points) -> Iterator[Site]:
        on, k, count = own.on, own.rod.degree, len(own.on.nodes)
        xi, gauss_weights = gauss(k)
        if component.kernel is None:
            cell, point = own.cells.repeat(k), np.tile(np.arange(k), len(own.cells))[:, None]
            s = own.s.reshape(-1, 1) + component.shift
            inside = (s[:, 0] >= 0) & (s[:, 0] <= own.length)
            cell, point, (other, other_xi) = cell[inside], point[inside], on.locate(s[inside])
            source = Points(self.mesh, on, other[:, 0], other_xi)
            ids, factor = k * cell + point[:, 0], np.ones(point.shape)
        else:
            if count > MAX_KERNEL_ELEMENTS:
                raise InputError(
                    f"a kernel couples every pair of elements, so rod {own.rod.name!r} may have at most "
                    f"{MAX_KERNEL_ELEMENTS}, not {count}; use fewer of a higher degree"
                )
            cell, other = own.cells.repeat(count), np.tile(np.arange(count), len(own.cells))
            point, other_point = np.arange(k).repeat(k)[None], np.tile(np.arange(k), k)[None]
            source = Points(self.mesh, on, other, xi[other_point])
            values = component.kernel(on.arc_length(cell, xi[point]), source.s)
            if not np.isfinite(values).all():
                raise InputError(
                    "a kernel gave a value that is not finite; it must be finite on the whole rod"
                )
            ids, factor = count * cell + other, values * source.cell_length * gauss_weights[other_point]
        if not len(cell):
            return
        target, delayed = Points(self.mesh, on, cell, xi[point]), component.delay > 0
        yield Site(
            f"remote {number}",
            ids,
            forms.remote_term,
            (number,),
            target.nodes if delayed else np.hstack([target.nodes, source.nodes]),
            target.table() if delayed else side_by_side(target.table(), source.table()),
            target.cell_length * gauss_weights[point] * factor,
            (target, source),
            (delayed,),
            reports={"stress": ("stress", on.first_point + k * cell[:, None] + point, factor)},
        )

    def _reeled(self, number: int, points: Points) -> Site:
        tendon, k = self.model.components[number], points.rod.degree
        assert isinstance(tendon, Tendon)
        reel = self.mesh.first_extra + sum(map(is_reeled, self.model.components[:number]))
        start, end = tendon.span(points.length)
        s = np.linspace(start, end, 9)
        C = points.rod.stiffness_at(s).mean(axis=0)
        reach = sum(np.mean(np.square(part(s, 0.0, points.length))) for part in tendon.offset)
        return Site(
            f"reel {number}",
            points.cells,
            forms.reeled_term,
            (number,),
            np.hstack([points.nodes, np.full((len(points.cells), 1), reel)]),
            side_by_side(points.table(), _AT_NODE),
            points.cell_length * gauss(k)[1],
            (points,),
            data={
                (1, "arm"): -self.mesh.reference[points.nodes[:, :1]],
                (1, "home"): np.zeros(3),
                (1, "span"): end - start,
                (1, "reel_stiffness"): 1 / ((end - start) * (1 / C[3, 3] + reach / min(C[1, 1], C[2, 2]))),
            },
            reports={
                "stress": ("stress", points.on.first_point + k * points.cells[:, None] + np.arange(k), 1.0)
            },
        )

    def _point(self, place: Place) -> Points:
        on, cell, end = self.mesh.find(place)
        return Points(self.mesh, on, np.array([cell]), np.array([[float(end)]]))

    def _at_place(self, number: int, component: Component) -> Site:
        places = component.places()
        sides = tuple(map(self._point, places))
        members, table = [number], _AT_NODE
        more: dict[str, Any] = {}
        form: Callable[..., None] = forms.node_term
        if isinstance(component, Joint):
            form, table = constraints.joint_term, side_by_side(_AT_NODE, _AT_NODE)
        elif isinstance(component, Support):
            form = constraints.support_term
            own = lie.axes(sides[0].home_turn).swapaxes(-1, -2) @ sides[0].frame
            more = {"data": {(0, "support_axes"): own if component.frame == "section" else np.eye(3)}}
            more["holds_at_end"] = True
            self._check_drive(component, more["data"][0, "support_axes"])
        elif isinstance(component, KnifeEdge):
            form = constraints.knife_term
        elif isinstance(component, RigidBody):
            spread = self.model.spread[places[0].rod]
            members = [i for i in spread if getattr(self.model.components[i], "on_mass", False)]
            more = {
                "options": (True,),
                "data": {(0, name): value for name, value in component.moments().items()},
            }
        elif isinstance(component, OutsideLoad):
            if self._needs_strain(component):
                raise InputError(
                    "a load at a place cannot use strain, which may jump there; spread it along the rod"
                )
            more = {"options": (False,)}
        if isinstance(component, Support | KnifeEdge):
            more["reports"] = {"reaction": ("reactions", np.array([[self._reactions[number]]]), 1.0)}
        nodes = np.array([[self.mesh.node_at(place) for place in places]])
        return Site(
            f"place {number}",
            np.zeros(1, int),
            form,
            tuple(members),
            nodes,
            table,
            np.ones((1, 1)),
            sides,
            **more,
        )

    def _check_drive(self, support: Support, axes: Array) -> None:
        if not self.model.in_plane:
            return
        heights = np.reshape(axes, (3, 3))[2]
        for moved, leaves in (
            (support.displacement, abs(heights) > 1e-9),
            (support.rotation, abs(heights) < 1 - 1e-9),
        ):
            for value in (value for value, out in zip(moved, leaves) if out and value.constant != 0):
                raise InputError(f"a support's {value.name} leaves the xy plane, in which the model is held")

    @cached_property
    def _reactions(self) -> dict[int, int]:
        return {number: row for row, number in enumerate(reactions_of(self.model))}
