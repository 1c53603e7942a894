"""Material points of a rod, and the data that forms ask for at them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.basis import lagrange, lagrange_slope, lobatto
from rodfem.discrete.mesh import Indices, Mesh, RodMesh
from rodfem.lie import Array
from rodfem.model.friction import GIVE
from rodfem.model.loads import Gravity
from rodfem.model.rod import Rod


def reference_curvature(rod: Rod, s: Array) -> Array:
    """Twist and curvatures of the stress-free shape, in section axes."""
    low, high = np.maximum(s - 3e-6 * rod.length, 0.0), np.minimum(s + 3e-6 * rod.length, rod.length)
    relative = lie.multiply(lie.inverse(rod.shape.poses(low)[1]), rod.shape.poses(high)[1])
    return 2 * relative[..., 1:] / (high - low)[..., None]


@dataclass(frozen=True, eq=False)
class Points:
    """Points at `xi` (patches or 1, points) in `cells` (patches). Arrays are (patches, points, ...)."""

    mesh: Mesh
    on: RodMesh
    cells: Indices
    xi: Array

    @property
    def rod(self) -> Rod:
        return self.on.rod

    @property
    def nodes(self) -> Indices:
        return self.on.nodes[self.cells]

    def table(self) -> Array:
        """Values and slopes of the cell's basis, (patches or 1, points, 2, nodes)."""
        nodes = lobatto(self.rod.degree + 1)[0]
        return np.stack([lagrange(nodes, self.xi), lagrange_slope(nodes, self.xi)], axis=-2)

    @cached_property
    def s(self) -> Array:
        """Arc lengths, nudged into their cells so that a jump at a node takes the right side."""
        margin = 1e-12 * self.length / self.cell_length
        return self.on.arc_length(self.cells, np.clip(self.xi, margin, 1 - margin))

    @property
    def length(self) -> float:
        return self.rod.length

    @property
    def cell_length(self) -> Array:
        return (self.on.edges[self.cells + 1] - self.on.edges[self.cells])[:, None]

    @cached_property
    def _poses(self) -> tuple[Array, Array]:
        return self.rod.shape.poses(self.on.arc_length(self.cells, self.xi))

    @property
    def position(self) -> Array:
        return self._poses[0]

    @property
    def frame(self) -> Array:
        return lie.axes(self._poses[1]).swapaxes(-1, -2)

    @property
    def reference_curvature(self) -> Array:
        return reference_curvature(self.rod, self.s)

    @property
    def _nearest_node(self) -> Indices:
        local = abs(self.xi[..., None] - lobatto(self.rod.degree + 1)[0]).argmin(axis=-1)
        return self.on.nodes[self.cells[:, None], local]

    @property
    def home_turn(self) -> Array:
        """The initial displacement's quaternion; for points at nodes."""
        return self.mesh.initial[0][self._nearest_node, :4]

    @property
    def home(self) -> Array:
        """The initial position; for points at nodes."""
        node = self.mesh.reference[self._nearest_node]
        moved = node + self.mesh.initial[0][self._nearest_node, 4:]
        return moved + lie.rotate(self.home_turn, self.position - node)

    @property
    def radius(self) -> Array:
        return self.rod.radius_at(self.s)

    @property
    def area(self) -> Array:
        """The area inside the section's outline."""
        section: Any = self.rod.section
        return np.pi * self.radius**2 if hasattr(section, "radius") else section.area(self.s, self.length)

    @property
    def stiffness(self) -> Array:
        return self.rod.stiffness_at(self.s)

    @property
    def retardation(self) -> Array:
        return self.rod.retardation_at(self.s)

    @property
    def mass(self) -> Array:
        return self.rod.inertia_at(self.s)[0]

    @property
    def first_moment(self) -> Array:
        return self.rod.inertia_at(self.s)[1]

    @property
    def rotary(self) -> Array:
        return self.rod.inertia_at(self.s)[2]

    @property
    def impedance(self) -> Array:
        """Upper scales of a node's rotational and translational stiffness, then of its inertias."""
        diagonal = np.diagonal(self.stiffness, axis1=-2, axis2=-1)
        bending, axial = diagonal[..., :3].max(axis=-1), diagonal[..., 3:].max(axis=-1)
        h = self.cell_length / self.rod.degree
        bodies = self.mesh.model.bodies
        mass = self.mass * self.cell_length + sum(body.mass for body in bodies)
        rotary = np.trace(self.rotary, axis1=-2, axis2=-1) * h + mass * h**2
        rotary += sum(np.trace(body.moments()["rotary"]) for body in bodies)
        return lie.join([bending / h + axial * h, axial / h + bending / h**3, rotary, mass])

    @cached_property
    def contact_load(self) -> Array:
        """A typical normal load per length: the weight, or without one a load that bends the rod."""
        model = self.mesh.model
        pull = np.zeros(3)
        for load in (model.components[number] for number in model.spread[self.rod.name]):
            if isinstance(load, Gravity):
                pull = pull + lie.join([g(self.s, 0.0, self.length) for g in load.acceleration])
        weight = self.mass * np.linalg.norm(pull, axis=-1)
        bending = np.diagonal(self.stiffness, axis1=-2, axis2=-1)[..., 1:3].min(axis=-1)
        return np.where(weight > 0, weight, 0.1 * bending / (self.length**2 * self.radius))

    @property
    def contact_time(self) -> Array:
        """One over the angular frequency of a section that rests on a contact."""
        return np.sqrt(self.mass * GIVE * self.radius / self.contact_load)

    @property
    def creep_speed(self) -> Array:
        mass = self.mass
        return 1e-9 * np.sqrt(self.contact_load * self.length / np.where(mass > 0, mass, np.inf))

    @property
    def creep_length(self) -> Array:
        return 1e-11 * self.length * (self.mass == 0)
