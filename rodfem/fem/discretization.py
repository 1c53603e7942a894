"""A model on a DOLFINx mesh: which cells and nodes a rank owns, and the sites of its terms."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import dolfinx
import numpy as np
import ufl

from rodfem.fem.coefficients import Coefficients
from rodfem.fem.grid import Grid
from rodfem.fem.mesh import chord_mesh, in_order
from rodfem.fem.sites import Site, sites_of
from rodfem.forms import cosserat
from rodfem.forms.integrand import Integrand
from rodfem.forms.term import CellsAndNode, Domain, Mutual, Term, is_repeatable, write
from rodfem.lie import Indices
from rodfem.model.model import Model
from rodfem.parallel import Comm

_built_in_slopes: dict[Hashable, bool] = {}


class Discretization:
    """Collective. `space` numbers the nodes; `owned` holds the frame's row of each that this rank owns.

    `cells` has this rank's cells of each rod, and `domains` the terms that are written together.
    """

    def __init__(self, model: Model, comm: Comm, inertial: bool = True) -> None:
        self.model, self.comm, self.coefficients = model, comm, Coefficients(comm.size)
        terms = [
            term if inertial or term.write is not cosserat.inertia else replace(term, options=(False,))
            for term in model.terms()
        ]
        extra = [term.domain for term in terms if isinstance(term.domain, CellsAndNode)]
        self.grid = grid = Grid(model, [domain.rod for domain in extra])
        self._extra = {domain.label: grid.first_extra + i for i, domain in enumerate(extra)}
        touching = None
        if comm.size > 1 and any(isinstance(term.domain, Mutual) for term in terms):
            touching = grid.reference + grid.initial[0][:, 4:7]
        self.mesh = chord_mesh(
            grid.layout, comm, [[(at.rod, at.s) for at in j.places()] for j in model.joints], touching
        )
        self.space, by_rod = self.mesh.lagrange_space(), self.mesh.cells_by_rod()
        self.cells = {name: cells for name, (cells, _) in by_rod.items()}

        index_map = self.space.dofmap.index_map
        rows = np.full(index_map.size_local + index_map.num_ghosts, -1)
        dofs = in_order(self.space.dofmap.list)
        for degree in {grid.rods[name].degree for name in by_rod}:
            # A rod of lower degree than the space leaves some of its dofs unused.
            alike = [
                (grid.rods[x].nodes[cells], local)
                for x, (cells, local) in by_rod.items()
                if grid.rods[x].degree == degree
            ]
            nodes, local = map(np.concatenate, zip(*alike))
            rows[dofs[local][:, [*range(degree), -1]]] = nodes
        rows = rows[: index_map.size_local]
        mine = [self._extra[domain.label] for domain in extra if 0 in self.cells.get(domain.rod, ())]
        self.owned: Indices = np.concatenate([rows[rows >= 0], np.array(mine, dtype=int)])
        self._slopes: dict[Hashable, bool] = {}
        self.domains = self._merged(terms)
        if comm.size > 1:
            self._gather_coefficients()

    def written(self, terms: Sequence[Term]) -> Integrand:
        fields = dict(self.grid.fields_on(terms[0].domain.rod))
        return write(Integrand(self.model.in_plane, False, fields), terms, self.model.components)

    def kind(self, terms: Sequence[Term]) -> Hashable:
        return tuple(term.recipe(self.model.components) for term in terms), self.grid.fields_on(
            terms[0].domain.rod
        )

    def _domain(self, term: Term) -> Domain:
        if term.with_slopes is None:
            return term.domain
        known = _built_in_slopes if is_repeatable([term], self.model.components) else self._slopes
        if (kind := (self.kind([term]), self.model.in_plane)) not in known:
            integrand = self.written([term])
            known[kind] = bool(integrand.strains or integrand.slopes)
        return term.with_slopes if known[kind] else term.domain

    def _merged(self, terms: Iterable[Term]) -> dict[str, tuple[Domain, tuple[Term, ...]]]:
        found: dict[str, tuple[Domain, list[Term]]] = {}
        for term in terms:
            domain = self._domain(term)
            found.setdefault(domain.label, (domain, []))[1].append(term)
        return {
            label: (domain, tuple(sorted(own, key=lambda term: term.order)))
            for label, (domain, own) in found.items()
        }

    def _gather_coefficients(self) -> None:
        """Every rank writes every kind of law, to find the functions that they must copy together."""
        held = set()
        for terms in {self.kind(terms): terms for _, terms in self.domains.values()}.values():
            integrand = self.written(terms)
            found = integrand.coefficients_in(
                [*integrand.conjugates, *integrand.equations, *integrand.foreign]
            )[1]
            held |= {node for node in found if isinstance(node, dolfinx.fem.Function)}
        self.coefficients.gather(sorted(held, key=ufl.Coefficient.count))

    def sites(self, cells: Mapping[str, Indices] | None = None) -> Iterator[Site]:
        """Not collective: those that do not move, in this rank's cells or in the ones given."""
        cells = self.cells if cells is None else cells
        for label, (domain, terms) in self.domains.items():
            if domain.rod in cells:
                yield from sites_of(domain, terms, self.grid, cells[domain.rod], self._extra.get(label, -1))

    def under(self, model: Model) -> "Discretization | None":
        """This one for a model with other values, or None if that model would get another mesh."""
        if (grid := self.grid.under(model)) is None:
            return None
        other = copy.copy(self)
        other.model, other.grid = model, grid
        other.domains = other._merged(model.terms())
        return other
