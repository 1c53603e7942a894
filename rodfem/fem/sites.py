"""Where a domain's terms are integrated: its patches of nodes, their points and their weights."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from typing import Any, NamedTuple

import numpy as np

from rodfem.basis import gauss, lagrange, lobatto
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.forms.integrand import Integrand
from rodfem.forms.term import (
    Cells,
    CellsAndNode,
    Chords,
    Domain,
    Nodes,
    Owner,
    Places,
    Seam,
    Sensed,
    Term,
    write,
)
from rodfem.lie import Array, Indices, entry

MAX_KERNEL_ELEMENTS = 128


class Report(NamedTuple):
    """Each point's output, times `factors`, is added to some `rows` (patches, points, n) of a frame's
    array.
    """

    array: str
    rows: Indices
    factors: Any = 1.0


@dataclass(frozen=True, eq=False)
class Site:
    """Patches on which `terms` are integrated, with `weights` (patches, points).

    The domain's label and `ids` name the patches on any number of ranks. `reports` sends outputs to
    a frame, and `states` the members' internal states.
    """

    domain: Domain
    terms: tuple[Term, ...]
    ids: Indices
    sides: tuple[Points, ...]
    weights: Array
    reports: dict[str, Report] = field(default_factory=dict)
    states: Report | None = None

    @cached_property
    def nodes(self) -> Indices:
        return np.concatenate([side.nodes for side in self.sides], axis=1)

    @cached_property
    def shares_table(self) -> bool:
        """Whether all patches have the same basis."""
        return all(len(side.xi) == 1 or side.only is not None for side in self.sides)

    @property
    def _fields(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        return self.sides[0].grid.fields_on(self.domain.rod)

    def form(self, components: Sequence[Owner]) -> Hashable:
        """Equal for sites that write the same integrand."""
        numbers = [term.number for term in self.terms]
        return (
            tuple(term.recipe(components) for term in self.terms),
            tuple(map(numbers.index, numbers)),
            self._fields,
        )

    def recipe(self, components: Sequence[Owner]) -> tuple[Hashable, ...]:
        """Equal for sites that share compiled code and array shapes."""
        bases = [
            side.only.shape[1]
            if side.only is not None
            else (side.on.degree, self.shares_table and side.xi.tobytes())
            for side in self.sides
        ]
        return self.form(components), self.weights.shape[1], tuple(bases), self.shares_table

    def with_terms(self, terms: tuple[Term, ...]) -> "Site":
        return replace(self, terms=terms)

    def integrand(self, components: Sequence[Owner], conserving: bool = False) -> Integrand:
        planar = self.sides[0].grid.model.in_plane
        return write(Integrand(planar, conserving, dict(self._fields)), self.terms, components)

    def table(self, slots: Sequence[Sequence[int]]) -> Array:
        """(patches or 1, points, slots, nodes): what each slot, as (side, order), takes from each node."""
        firsts = np.cumsum([0, *(side.nodes.shape[1] for side in self.sides)])
        table = np.zeros(
            (1 if self.shares_table else len(self.ids), self.weights.shape[1], len(slots), firsts[-1])
        )
        for i, (side, order) in enumerate(slots):
            table[:, :, i, firsts[side] : firsts[side + 1]] = self.sides[side].basis(order)
        return table

    def given(self, side: int, name: str, index: tuple[int, ...], order: int) -> Any:
        """One entry of what the rods give, or a derivative of it in s."""
        if (side, name) in self.domain.data:
            return 0.0 if order else entry(np.asarray(self.domain.data[side, name]), index)
        points = self.sides[side]
        if name == "arm" and not order:
            position = np.asarray(self.domain.data.get((side, "position"), points["position"]))
            return entry(position - points.grid.reference[self.nodes[:, :1]], index)
        return points.derivative(
            lambda p: entry(np.asarray(p["position" if name == "arm" else name]), index), order
        )

    def reported(self) -> dict[str, Report]:
        """By the name of the output."""
        found, grid = dict(self.reports), self.sides[0].grid
        for position, term in enumerate(self.terms if grid.state_labels else ()):
            if self.states and term.number is not None:
                for name in grid.model.components[term.number].state_shapes:
                    array = f"field {grid.state_labels[term.number, name]}"
                    found[f"state {position} {name}"] = self.states._replace(array=array)
        for position, term in enumerate(self.terms if grid.tendon_labels else ()):
            if label := grid.tendon_labels.get(term.number):
                rows = np.zeros((*self.weights.shape, 1), dtype=int)
                found[f"tendon {position}"] = Report(f"tendon {label}", rows, self.weights[..., None])
        return found


def _to_cell_nodes(points: Points, which: Indices) -> Report:
    """From the Gauss points `which` of their cells to those cells' nodes, by the polynomial through them."""
    k = points.on.degree
    return Report(
        "", points.on.cell_node_rows(points.cells)[:, None], lagrange(gauss(k)[0], lobatto(k + 1)[0]).T[which]
    )


@singledispatch
def sites_of(
    domain: Domain, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int
) -> Iterator[Site]:
    """Those in the given cells of the domain's rod. `extra` is its extra node, if it has one.

    A domain that moves has none until a search finds them.
    """
    return iter(())


@sites_of.register
def _cells(domain: Cells, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int) -> Iterator[Site]:
    on = grid.rods[domain.rod]
    xi, weights = gauss(on.degree + domain.more)
    points = Points(on, cells, xi[None], grid)
    rows = on.point_rows(cells)[..., None]
    reports = {} if domain.more else {name: Report(name, rows) for name in ("strain", "stress")}
    states = _to_cell_nodes(points, np.arange(len(xi))) if reports and grid.state_labels else None
    yield Site(domain, terms, cells, (points,), points.cell_length * weights, reports, states)


@sites_of.register
def _nodes(domain: Nodes, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int) -> Iterator[Site]:
    on = grid.rods[domain.rod]
    xi, weights = (values[None].repeat(len(cells), 0).reshape(-1, 1) for values in lobatto(on.degree + 1))
    points = Points(on, cells.repeat(on.degree + 1), xi, grid, on.nodes[cells].reshape(-1, 1))
    report = Report("contact_force", on.cell_node_rows(cells).reshape(-1, 1, 1))
    ids = report.rows.ravel() - on.first_cell_node
    yield Site(domain, terms, ids, (points,), points.cell_length * weights, {"contact": report}, report)


@sites_of.register
def _places(
    domain: Places, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int
) -> Iterator[Site]:
    if grid.find(domain.rod, domain.s)[0] not in cells:
        return
    sides = []
    for rod, s in filter(None, [(domain.rod, domain.s), domain.other]):
        cell, end = grid.find(rod, s)
        node = np.full((domain.copies, 1), grid.node_at(rod, s))
        sides.append(
            Points(grid.rods[rod], np.full(domain.copies, cell), np.array([[float(end)]]), grid, node)
        )
    rows = {"reaction": domain.reaction, "hinge": domain.hinge}
    reports = {name: Report(f"{name}s", np.array([[[row]]])) for name, row in rows.items() if row is not None}
    everywhere = Report("", sides[0].on.cell_node_rows(sides[0].on.cells).reshape(1, 1, -1))
    yield Site(
        domain,
        terms,
        np.arange(domain.copies),
        tuple(sides),
        np.ones((domain.copies, 1)),
        reports,
        everywhere,
    )


@sites_of.register
def _sensed(
    domain: Sensed, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int
) -> Iterator[Site]:
    on = grid.rods[domain.rod]
    k, count, (xi, weights) = on.degree, len(on.nodes), gauss(on.degree)
    if domain.kernel is None:
        cell, point = cells.repeat(k), np.tile(np.arange(k), len(cells))[:, None]
        s = on.arc_length(cell, xi[point]) + domain.shift
        inside = (s[:, 0] >= 0) & (s[:, 0] <= on.length)
        cell, point, (other, other_xi) = cell[inside], point[inside], on.locate(s[inside])
        source = Points(on, other[:, 0], other_xi, grid)
        ids, factor = k * cell + point[:, 0], np.ones(point.shape)
    else:
        if count > MAX_KERNEL_ELEMENTS:
            raise InputError(
                f"a kernel couples every pair of elements, so rod {on.name!r} may have at most "
                f"{MAX_KERNEL_ELEMENTS}, not {count}; use fewer of a higher degree"
            )
        cell, other = cells.repeat(count), np.tile(np.arange(count), len(cells))
        point, other_point = np.arange(k).repeat(k)[None], np.tile(np.arange(k), k)[None]
        source = Points(on, other, xi[other_point], grid)
        values = domain.kernel(on.arc_length(cell, xi[point]), source.s)
        if not np.isfinite(values).all():
            raise InputError("a kernel gave a value that is not finite; it must be finite on the whole rod")
        ids, factor = count * cell + other, values * source.cell_length * weights[other_point]
    if len(cell):
        target = Points(on, cell, xi[point], grid)
        source = replace(source, only=np.zeros((len(cell), 0), int)) if domain.delay else source
        stress = Report("stress", (on.first_point + k * cell[:, None] + point)[..., None], factor[..., None])
        states = _to_cell_nodes(target, point)
        if domain.kernel is not None:  # there is one for each source; a result has their mean
            states = states._replace(
                factors=states.factors * (source.cell_length * weights[other_point] / on.length)[..., None]
            )
        yield Site(
            domain,
            terms,
            ids,
            (target, source),
            target.cell_length * weights[point] * factor,
            {"stress": stress},
            states,
        )


@sites_of.register
def _with_node(
    domain: CellsAndNode, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int
) -> Iterator[Site]:
    domain = replace(domain, data={**domain.data, (1, "position"): np.zeros(3)})
    (site,) = _cells(Cells(domain.label, domain.rod), terms, grid, cells, extra)
    node = replace(site.sides[0], only=np.full((len(cells), 1), extra))
    yield replace(
        site, domain=domain, sides=(site.sides[0], node), reports={"stress": site.reports["stress"]}
    )


@sites_of.register
def _chords(
    domain: Chords, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int
) -> Iterator[Site]:
    on, last = grid.rods[domain.rod], len(domain.stations) - 1
    cell, end = np.transpose([grid.find(on.name, s) for s in domain.stations])
    if not len(ids := np.flatnonzero(np.isin(cell[:-1], cells))):
        return
    # The first has none before it, and takes the next in place of that.
    sides = [
        Points(on, cell[i], 1.0 * end[i, None], grid, on.nodes[cell[i], -end[i]][:, None])
        for i in (ids, ids + 1, abs(ids - 1))[: 2 + domain.looks_back]
    ]
    data = {(0, "has_previous"): 1.0 * (ids[:, None] > 0), (0, "has_next"): 1.0 * (ids[:, None] < last - 1)}
    if isinstance(domain, CellsAndNode):
        data[len(sides), "position"] = np.zeros(3)
        sides.append(replace(sides[0], only=np.full((len(ids), 1), extra)))
    yield Site(
        replace(domain, data={**domain.data, **data}), terms, ids, tuple(sides), np.ones((len(ids), 1))
    )


@sites_of.register
def _seam(domain: Seam, terms: tuple[Term, ...], grid: Grid, cells: Indices, extra: int) -> Iterator[Site]:
    """Tying the finer rod's nodes takes no freedom from the coarser one, so nothing is tied twice."""
    stretches = []
    for name, start in ((domain.rod, domain.s), domain.other):
        on = grid.rods[name]
        low, high = (sum(grid.find(name, s)) for s in (start, start + domain.length))
        cell = np.append(np.arange(low, high).repeat(on.degree), high - 1)
        stretches.append((on, start, cell, np.append(np.tile(np.arange(on.degree), high - low), on.degree)))
    (coarse, coarse_start, among, _), (fine, start, cell, k) = sorted(stretches, key=lambda x: len(x[2]))
    xi = lobatto(fine.degree + 1)[0][k, None]
    s = fine.arc_length(cell, xi) - start + coarse_start
    beside = coarse.locate(s)[0][:, 0].clip(among[0], among[-1])
    beside_xi = (s - coarse.edges[beside, None]) / np.diff(coarse.edges)[beside, None]
    if len(ids := np.flatnonzero(np.isin(cell if fine.name == domain.rod else beside, cells))):
        sides = (
            Points(fine, cell[ids], xi[ids], grid, fine.nodes[cell, k][ids, None]),
            Points(coarse, beside[ids], beside_xi[ids].clip(0.0, 1.0), grid),
        )
        yield Site(domain, terms, ids, sides, np.ones((len(ids), 1)))
