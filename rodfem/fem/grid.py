"""A model on its cells, before they are dealt out: its layout, where its fields live, and how it starts."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rodfem import lie
from rodfem.basis import lobatto
from rodfem.errors import InputError
from rodfem.fem.layout import BodyLayout, FieldLayout, Layout, RodLayout
from rodfem.fem.meshing import cut, like_rods, rod_layouts, united
from rodfem.forms import integrand
from rodfem.lie import Array, Flags, Indices
from rodfem.model.component import flatten
from rodfem.model.fields import MAX_COMPONENTS, Field
from rodfem.model.model import Model
from rodfem.model.muscles import Tendon
from rodfem.model.rod import Place, Rod
from rodfem.model.shapes import Shape
from rodfem.model.values import along


class Grid:
    """Arrays over nodes have a frame's rows. `extra` names the rod of each node that is in no cell.

    `length` is what each node's motion is measured against. `columns` places each field's first
    component among the `field_count` that every node has.
    """

    def __init__(self, model: Model, extra: Sequence[str] = ()) -> None:
        self.model, self.rods = model, rod_layouts(model)
        self.point_count = sum(len(on.nodes) * on.degree for on in self.rods.values())
        self.cell_node_count = sum(on.nodes.size for on in self.rods.values())
        self.first_extra = max(int(on.nodes.max()) for on in self.rods.values()) + 1
        self.node_count = self.first_extra + len(extra)
        self.reference, self.length = np.zeros((self.node_count, 3)), np.zeros(self.node_count)
        self.length[self.first_extra :] = [self.rods[name].length for name in extra]
        #: Sets of rods that differ only in name and place, each with its nodes (rods, cells, degree + 1).
        self.alike = [
            ([rod.name for rod in rods], np.array([self.rods[rod.name].nodes for rod in rods]))
            for rods in like_rods(model, {name: on.edges for name, on in self.rods.items()})
        ]
        self._place_nodes()
        *firsts, self.field_count = np.cumsum([0, *(math.prod(f.shape) for f in model.fields)]).tolist()
        self.columns = dict(zip((field.name for field in model.fields), firsts))
        if self.field_count > MAX_COMPONENTS:
            raise InputError(
                f"the fields have {self.field_count} components in all; the limit is {MAX_COMPONENTS}"
            )
        supports = tuple(support.name or f"support {i}" for i, support in enumerate(model.supports))
        hinges = tuple(
            model.components[n].name or f"joint {n - model.first_of('joints')}"
            for n in model.hinges
            if model.release > 1
        )
        bodies = {
            body.name: BodyLayout(body.at.rod, body.at.s, body.center) for body in model.bodies if body.name
        }
        self.layout = Layout(self.rods, self.reference, supports, self._field_layouts(), hinges, bodies)

    def _place_nodes(self) -> None:
        """Where rods share a node, the first of them gives it."""
        number, homes = {name: i for i, name in enumerate(self.rods)}, []
        for names, nodes in self.alike:
            on, shapes = self.rods[names[0]], [self.model.rod(name).shape for name in names]
            rods = np.array([number[name] for name in names]).repeat(on.nodes.size)
            homes.append(
                (nodes.ravel(), rods, Shape._poses_of(shapes, on.node_arc_lengths)[0].reshape(-1, 3))
            )
        nodes, rods, positions = map(np.concatenate, zip(*homes))
        order = np.argsort(-rods, kind="stable")
        self.reference[nodes[order]] = positions[order]
        self.length[nodes[order]] = np.array([rod.length for rod in self.model.rods])[rods[order]]

    def _field_layouts(self) -> dict[str, FieldLayout]:
        model = self.model
        found = {
            f.name: FieldLayout(f.shape, tuple(r.name for r in model.rods_of(f)), True) for f in model.fields
        }
        for (number, name), label in self.state_labels.items():
            rods = (*(found[label].rods if label in found else ()), *self._rods_of_states(number))
            found[label] = FieldLayout(model.components[number].state_shapes[name], rods, False)
        return found

    def _rods_of_states(self, number: int) -> list[str]:
        component = self.model.components[number]
        return [rod.name for rod in self.model.rods_of(component)] or [component.places()[0].rod]

    @cached_property
    def state_labels(self) -> dict[tuple[int, str], str]:
        """What a result calls each component's states: by name or, if that is ambiguous, COMPONENT.name."""
        components = self.model.components
        keys = [(i, name) for i, component in enumerate(components) for name in component.state_shapes]
        uses = Counter((rod, name) for i, name in keys for rod in self._rods_of_states(i))
        shapes = Counter(name for name, _ in {(name, components[i].state_shapes[name]) for i, name in keys})
        shared = {name for (_, name), count in uses.items() if count > 1}
        shared |= {name for name, count in shapes.items() if count > 1} | self.columns.keys()

        def owner(i: int) -> str:
            return (
                components[i].name or f"{components[i].group}[{i - self.model.first_of(components[i].group)}]"
            )

        return {(i, name): f"{owner(i)}.{name}" if name in shared else name for i, name in keys}

    @cached_property
    def tendon_labels(self) -> dict[int | None, str]:
        """What a result calls each tendon, by its number. A run of release 1 keeps none."""
        first = self.model.first_of("actuators")
        return {
            first + position: part.label(position)
            for position, part in enumerate(self.model.actuators if self.model.release > 1 else ())
            if isinstance(part, Tendon)
        }

    def fields_on(self, rod: str) -> tuple[tuple[str, integrand.Shape], ...]:
        return tuple((f.name, f.shape) for f in self.model.fields if f.rod is None or rod in f.rod)

    @cached_property
    def holders(self) -> Indices:
        """The node that holds each node's fields: itself, or the first of those that joints tie it to."""
        joined = (
            [self.node_at(at.rod, at.s) for at in joint.places()]
            for joint in self.model.joints
            if joint.holds is None
        )
        return united(self.node_count, joined)

    @cached_property
    def lives(self) -> Flags:
        """(nodes, field components): whether the node holds that one."""
        lives = np.zeros((self.node_count, self.field_count), dtype=bool)
        for field in self.model.fields:
            for rod in self.model.rods_of(field):
                lives[self.holders[self.rods[rod.name].nodes], self.span(field.name)] = True
        return lives

    @cached_property
    def field_rows(self) -> Indices:
        """The node that holds the fields of each of the cells' nodes."""
        return self.holders[np.concatenate([on.nodes.ravel() for on in self.rods.values()])]

    def span(self, field: str, offset: int = 0) -> slice:
        """A field's columns, in an array that has `offset` others first."""
        first = offset + self.columns[field]
        return slice(first, first + math.prod(self.layout.fields[field].shape))

    def under(self, model: Model) -> "Grid | None":
        """This grid for a model with other values, or None if that model would get another."""
        edges, old = cut(model)[0], self.model
        plans = [
            (
                [(c.places(), c.rod_names, c.state_shapes) for c in m.components],
                [f.shape for f in m.fields],
                [(body.center, body.shape) for body in m.bodies if body.shape],
                m.in_plane,
            )
            for m in (model, old)
        ]
        if list(edges) != list(self.rods) or plans[0] != plans[1]:
            return None
        for rod, before, on in zip(model.rods, old.rods, self.rods.values()):
            if rod.degree != on.degree or not np.array_equal(edges[rod.name], on.edges):
                return None
            for new, was in (
                (rod.shape, before.shape),
                (rod.initial or rod.shape, before.initial or before.shape),
            ):
                if new is not was and not all(map(np.array_equal, new.poses(on.edges), was.poses(on.edges))):
                    return None
        grid = copy.copy(self)
        grid.model = model
        velocities = ([(rod.velocity, rod.angular_velocity) for rod in m.rods] for m in (model, old))
        if model.fields or next(velocities) != next(velocities):
            del grid.initial
        return grid

    def find(self, rod: str, s: float) -> tuple[int, int]:
        """A cell, and the end of that cell (0 or 1), at a place."""
        on = self.rods[rod]
        vertex = int(abs(on.edges - s).argmin())
        return (vertex, 0) if vertex < len(on.nodes) else (vertex - 1, 1)

    def node_at(self, rod: str, s: float) -> int:
        cell, end = self.find(rod, s)
        return int(self.rods[rod].nodes[cell, -end])

    def _initial_field(self, field: Field) -> Array:
        """Where it jumps, a node takes the mean of its sides that keeps the integral."""
        nodes, weights, values = [], [], []
        for on in (self.rods[rod.name] for rod in self.model.rods_of(field)):
            s = on.node_arc_lengths.copy()
            s[1:, 0] += 1e-13 * on.length
            s[:-1, -1] -= 1e-13 * on.length
            nodes.append(self.holders[on.nodes].ravel())
            weights.append(np.outer(np.diff(on.edges), lobatto(on.degree + 1)[1]).ravel())
            values.append([along(x, s, on.length).ravel() for x in flatten({"": field.initial})])
        rows, weight, value = np.concatenate(nodes), np.concatenate(weights), np.hstack(values).T
        own = np.zeros((self.node_count, value.shape[1]))
        own[rows] = value
        np.add.at(own, rows, (weight / np.bincount(rows, weight)[rows])[:, None] * (value - own[rows]))
        held: dict[int, Place] = {}
        for at, fixed in field.fixed.items():
            row = int(self.holders[self.node_at(at.rod, at.s)])
            if field.fixed[other := held.setdefault(row, at)] != fixed:
                raise InputError(
                    f"field {field.name!r} is fixed to two values at one place: s = {other.s:g} of rod "
                    f"{other.rod!r} is joined to s = {at.s:g} of rod {at.rod!r}; keep one of them"
                )
            own[row] = [x(0.0, 0.0, self.rods[at.rod].length) for x in flatten({"": fixed})]
        return own

    def _starts_apart(self) -> bool:
        """From rest in its stress-free shape."""
        rods = set(self.model.typical.values())
        return any(
            rod.initial or any(x.constant != 0 for x in (*rod.velocity, *rod.angular_velocity))
            for rod in rods
        )

    @cached_property
    def initial(self) -> tuple[Array, Array]:
        """Each node's displacement (quaternion, shift) and fields at the start, and their rates."""
        pose, twist = np.zeros((self.node_count, 7)), np.zeros((self.node_count, 6))
        pose[:, 0], seen = 1.0, np.zeros(self.node_count, dtype=bool)
        for rod, on in zip(self.model.rods, self.rods.values()) if self._starts_apart() else ():
            own, velocity = _initial_state(rod, on, self.reference[on.nodes])
            known = seen[on.nodes]
            if (own[known] * pose[on.nodes][known])[:, :4].sum() < 0:
                own[..., :4] *= -1
            earlier = pose[on.nodes][known]
            pose[on.nodes], twist[on.nodes], seen[on.nodes] = own, velocity, True
            misfit = abs(np.concatenate([earlier - own[known], (pose[on.nodes] - own).reshape(-1, 7)]))
            if max(misfit[:, :4].max(), misfit[:, 4:].max() / rod.length) > 1e-5:
                raise InputError(
                    f"the initial shape of rod {rod.name!r} breaks a rigid joint; joined places must "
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
        fields = np.hstack([np.zeros((self.node_count, 0)), *map(self._initial_field, self.model.fields)])
        return np.hstack([pose, fields]), np.hstack([twist, 0 * fields])


def _initial_state(rod: Rod, on: RodLayout, reference: Array) -> tuple[Array, Array]:
    s = on.node_arc_lengths
    pose, twist = np.zeros((*s.shape, 7)), np.zeros((*s.shape, 6))
    pose[..., 0] = 1.0
    if rod.initial is not None:
        (home, home_frame), (position, frame) = rod.shape.poses(s), rod.initial.poses(s)
        pose[..., :4] = lie.multiply(frame, lie.inverse(home_frame))
        pose[..., 4:] = position + lie.rotate(pose[..., :4], reference - home) - reference
    for i, value in enumerate((*rod.angular_velocity, *rod.velocity)):
        twist[..., i] = value(s, 0.0, rod.length)
    return pose, twist
