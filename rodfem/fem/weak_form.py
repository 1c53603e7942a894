"""A model's terms as one ufl.Form: the same integrands that the kernels are compiled from."""

import math
from collections.abc import Mapping
from typing import Any

import basix.ufl
import dolfinx
import numpy as np
import ufl
from ufl.algorithms import expand_derivatives

from rodfem.basis import lobatto
from rodfem.errors import InputError
from rodfem.fem.discretization import Discretization
from rodfem.fem.inputs import Inputs, Key
from rodfem.fem.mesh import RodMesh, element
from rodfem.fem.sites import Site
from rodfem.forms.integrand import PLANAR_ENTRIES, Integrand, Role
from rodfem.forms.wrenches import Expr, Symbolic
from rodfem.lie import Array, Indices
from rodfem.model.values import Profile

MAX_SITES = 100
POSE = "displacement"
#: Decides the multiplier of a constraint that repeats another, or that the plane already enforces.
_LEAK = 1e-13


def _rule(site: Site) -> Array:
    """Its points in one cell."""
    return np.unique(site.sides[0].xi)


def _pointwise(xi: Array, size: int) -> ufl.AbstractFiniteElement:
    """With a dof at each point of a rule."""
    variant = (
        basix.LagrangeVariant.gll_warped if xi[0] == 0 and len(xi) > 1 else basix.LagrangeVariant.gl_warped
    )
    return basix.ufl.element("Lagrange", "interval", len(xi) - 1, variant, shape=(size,), discontinuous=True)


def _local_sites(discretization: Discretization) -> list[Site]:
    """All of the model's, on every rank, but for those that fix a field."""
    model, grid = discretization.model, discretization.grid
    if len({rod.degree for rod in model.rods}) > 1:
        raise InputError("the rods have different degrees, and a form has one space; give them all the same")
    if len(discretization.domains) > MAX_SITES:
        raise InputError(
            f"the form would have {len(discretization.domains)} integrals; the limit is {MAX_SITES}, so "
            "use fewer rods"
        )
    sites = {
        site.domain.label: site
        for site in discretization.sites({name: on.cells for name, on in grid.rods.items()})
    }
    for label, (_, terms) in discretization.domains.items():
        if label not in sites or len(sites[label].sides) > 1 or (0, "point") in sites[label].domain.data:
            raise InputError(
                f"the {type(model.components[terms[0].number or 0]).__name__} couples places that are in no "
                "one cell, so it is no integral for DOLFINx; leave it out of the model, or use only `mesh` "
                "and `ksp`"
            )
    fixing = model.first_of("fields")
    return [s for s in sites.values() if not (s.domain.at_end and (s.terms[0].number or 0) >= fixing)]


class WeakForm:
    """Collective. The `state` has parts by name: the dual quaternion, the fields, and the points' unknowns.

    Time derivatives are those of a backward Euler step from `previous` and its `previous_rate`.
    """

    def __init__(
        self, discretization: Discretization, mesh: RodMesh, inputs: Inputs, clock: Mapping[str, float]
    ) -> None:
        self.mesh, self._grid, self._inputs, self._clock = mesh, discretization.grid, inputs, clock
        self.entries = PLANAR_ENTRIES if discretization.model.in_plane else [*range(8)]
        self.sites = {
            site.domain.label: (site, site.integrand(inputs.components))
            for site in _local_sites(discretization)
        }
        degree, fields = mesh.layout.degree, discretization.model.fields
        parts: dict[str, Any] = {POSE: element(degree, (len(self.entries),))}
        parts |= {field.name: element(degree, field.shape) for field in fields}
        parts |= {
            label: _pointwise(_rule(site), len(own.equations))
            for label, (site, own) in self.sites.items()
            if own.equations
        }
        self.space = dolfinx.fem.functionspace(mesh, basix.ufl.mixed_element(list(parts.values())))
        self.spaces = {name: self.space.sub(i) for i, name in enumerate(parts)}
        self._firsts = dict(
            zip(parts, np.cumsum([0, *(math.prod(e.reference_value_shape) for e in parts.values())]).tolist())
        )
        self.state, self.previous, self.previous_rate = (
            dolfinx.fem.Function(self.space, name=name) for name in ("state", "previous", "rate")
        )
        self.load_factor, self.test = dolfinx.fem.Constant(mesh, 1.0), ufl.TestFunction(self.space)
        self._cells, self._subdomains = mesh.cells_by_rod(), list[tuple[int, Indices]]()
        self.residual = sum((self._integral(*pair) for pair in self.sites.values()), self._gauge())

    def dofs(self, part: str, cells: Indices) -> Indices:
        """(cells, points by rising arc length, components) of a part of the state."""
        space = self.spaces[part]
        found = space.dofmap.list[cells].reshape(len(cells), -1, math.prod(space.value_shape))
        return found[:, np.argsort(space.element.interpolation_points[:, 0])]

    def cells_of(self, site: Site) -> tuple[Any, Indices]:
        """Which of the site's cells this rank owns, and DOLFINx's numbers of those."""
        cells, local = self._cells.get(site.domain.rod, (np.zeros(0, int),) * 2)
        own = np.unique(site.sides[0].cells)
        return np.isin(own, cells), local[np.isin(cells, own)]

    def _dx(self, xi: Array, cells: Indices) -> Any:
        """A plain sum over the points xi of some cells."""
        self._subdomains.append((len(self._subdomains), np.sort(cells).astype(np.int32)))
        # Falling, since FFCx gives the rising Gauss and Lobatto rules of degree 4 one name.
        points = xi[:: -1 if xi[0] == 0 else 1, None].copy()
        rule = {
            "quadrature_rule": "custom",
            "quadrature_points": points,
            "quadrature_weights": np.ones(len(xi)),
        }
        measure = ufl.dx(
            len(self._subdomains) - 1, domain=self.mesh, subdomain_data=self._subdomains, metadata=rule
        )
        return lambda integrand: integrand / ufl.algebra.Abs(ufl.JacobianDeterminant(self.mesh)) * measure

    def _coefficient(self, xi: Array, cells: Indices, values: Array) -> Symbolic:
        """With `values` (cells, points, size) at the points of a rule."""
        space = dolfinx.fem.functionspace(self.mesh, _pointwise(xi, values.shape[-1]))
        function = dolfinx.fem.Function(space)
        order = np.argsort(space.element.interpolation_points[:, 0])
        function.x.array.reshape(-1, values.shape[-1])[space.dofmap.list[cells][:, order]] = values
        return function

    def _gauge(self) -> ufl.Form:
        """Holds what no term feels: the norm of a dual quaternion, and a field where it does not live."""
        grid, xi, size = self._grid, lobatto(self.mesh.layout.degree + 1)[0], len(self.entries)
        cells = np.concatenate([np.zeros(0, int), *(local for _, local in self._cells.values())])
        values = [np.zeros((0, len(xi), 2 + grid.field_count))]
        for name, (own, _) in self._cells.items():
            on, h = grid.rods[name], np.diff(grid.rods[name].edges)[own, None, None] + 0 * xi[:, None]
            firm = (
                1e2
                * grid.model.rod(name).stiffness_at(on.node_arc_lengths[own]).diagonal(0, -2, -1)[..., 3:4]
            )
            values.append(np.concatenate([firm * h, firm / h, ~grid.lives[on.nodes[own]]], axis=-1))
        data, Q = self._coefficient(xi, cells, np.concatenate(values)), dict(zip(self.entries, self.state))
        norms = [sum(Q[i] * Q.get(i + shift, 0.0) for i in range(4) if i in Q) for shift in (0, 4)]
        form = ufl.derivative(data[0] * (norms[0] - 1) ** 2 + data[1] * norms[1] ** 2, self.state, self.test)
        absent = (data[2 + i] * self.state[size + i] * self.test[size + i] for i in range(grid.field_count))
        return self._dx(xi, cells)(sum(absent, form))

    def _datum(self, site: Site, role: Role, integrand: Integrand) -> Array:
        key, time = Key.of(role[1:], integrand.foreign), self._clock["time"] * (1 - 2e-15)
        value = (
            site.sides[0]["position"][..., *key.index]
            if key.name == "arm" and not key.in_s
            else self._inputs.of(site, key)
        )
        if isinstance(value, Profile):
            value = value(site.sides[0].s, time, site.sides[0].length)
        elif callable(value):
            value = value(np.array([[time]]), np.array([[self._clock["step"]]]))[0]
        return np.broadcast_to(value, site.weights.shape)

    def _slots(self, function: Symbolic, roles: list[Role]) -> dict[Role, Expr]:
        found, along = {}, ufl.Jacobian(self.mesh)[:, 0]
        for role in roles:
            _, _, order, entry = role
            if order > 1:
                raise InputError(
                    "Ds of a curvature has no form on a curved mesh; copy the curvature into a Field"
                )
            at = (
                self._firsts[entry[0]] + entry[1]
                if isinstance(entry, tuple)
                else self.entries.index(entry)
                if entry in self.entries
                else None
            )
            found[role] = (
                0.0 if at is None else ufl.dot(ufl.grad(function[at]), along) if order else function[at]
            )
        return found

    def _integral(self, site: Site, integrand: Integrand) -> ufl.Form:
        (mine, cells), xi, label = self.cells_of(site), _rule(site), site.domain.label
        quantities, conjugates, equations = (
            [
                expand_derivatives(
                    ufl.replace(e, {f: integrand.foreign_data(f) for f in integrand.coefficients_in([e])[1]})
                )
                for e in part
            ]
            for part in (integrand.quantities, integrand.conjugates, integrand.equations)
        )
        roles, per_step, first = (
            sorted(integrand.coefficients_in([*quantities, *conjugates, *equations])[0], key=str),
            self._clock["per_step"],
            self._firsts.get(label, 0),
        )
        known: dict[Role, Expr] = {("origin", i): 0.0 for i in range(3)}
        given = {}
        for role in (role for role in roles if role[0] == "data"):
            if role[1] == "clock":
                known[role] = self._clock[role[2]]
            elif role[1] == "start" or role[2] == "level":
                known[role] = self.previous[first + role[3][0]] if role[1] == "start" else self.load_factor
            elif (values := self._datum(site, role, integrand)).any():
                given[role] = values
            else:
                known[role] = 0.0
        columns = np.stack([site.weights, *given.values()], axis=-1).reshape(len(mine), len(xi), -1)
        weight, *data = self._coefficient(xi, cells, columns[mine])
        known |= dict(zip(given, data))

        def put(expressions: list[Expr], more: Mapping[Role, Expr]) -> list[Symbolic]:
            values = {integrand.symbol(*role): ufl.as_ufl(value) for role, value in {**known, **more}.items()}
            return list(ufl.replace(ufl.as_vector(expressions), values)) if expressions else []

        slots = [role for role in roles if role[0] == "slot"]
        now, before = (
            put(quantities, self._slots(function, slots)) for function in (self.state, self.previous)
        )
        for i, (e, e0) in enumerate(zip(now, before)):
            rate, rate0 = (
                per_step * (e - e0),
                expand_derivatives(ufl.derivative(e0, self.previous, self.previous_rate))
                if per_step
                else 0.0,
            )
            known |= {
                ("value", i): e,
                ("held value", i): e,
                ("rate", i): rate,
                ("acceleration", i): per_step * (rate - rate0),
            }
        for i in range(len(equations)):
            a = self.state[first + i]
            known |= {
                ("unknown", i): a,
                ("held", i): (1 - _LEAK) * a,
                ("change", i): per_step * (a - self.previous[first + i]),
            }
        work = ufl.dot(
            ufl.as_vector(put(conjugates, {})), ufl.derivative(ufl.as_vector(now), self.state, self.test)
        )
        tests = [self.test[first + i] for i in range(len(equations))]
        form = self._dx(xi, cells)(
            weight * sum((r * test for r, test in zip(put(equations, {}), tests)), work)
        )
        if tests:  # the unknowns are zero in all other cells
            elsewhere = np.setdiff1d(np.arange(self.mesh.topology.index_map(1).size_local), cells)
            form += self._dx(xi, elsewhere)(sum(self.state[first + i] * test for i, test in enumerate(tests)))
        return form
