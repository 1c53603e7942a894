"""The discrete system of a model: its compiled terms, and the nodal state that this rank holds."""

import ctypes
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from rodfem.discrete.compiler import Library, compile_nodes, compile_term
from rodfem.discrete.delays import StrainHistory
from rodfem.discrete.fields import Inputs
from rodfem.discrete.group import TOTAL_COUNT, Group, Memory, Step, declared
from rodfem.discrete.linear import Elimination
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.sites import Site, SiteBuilder, is_reeled, reactions_of
from rodfem.forms.term import Term
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.model import Model, require_model
from rodfem.parallel import Comm, communicator, largest, summed, together

_NODAL = {"start": 7, "velocity": 6, "state": 7, "history": 7}


class System:
    """Collective, as are its methods unless they say otherwise.

    `start` holds each node's displacement (quaternion, shift) when the step begins, and `velocity`
    its twist. `state` holds the stages being solved for, and `history` those of the last step,
    with shifts measured from `start`. `slack` is the stiffness, relative to the rods' own, that
    Newton's matrix gives to motions that nothing resists.
    """

    start: Array
    velocity: Array
    state: Array
    history: Array

    def __init__(
        self, model: Model, comm: Comm = None, stages: int = 1, conserving: bool = False, slack: float = 1e-9
    ) -> None:
        require_model(model)
        self.model, self.comm, self.stages, self.conserving = model, communicator(comm), stages, conserving
        self.freedoms = slice(2, 5) if model.in_plane else slice(0, 6)
        self.freedom_count = 3 if model.in_plane else 6
        self.mesh = Mesh(model, self.comm, [model.rods_of(c)[0] for c in model.components if is_reeled(c)])
        self.inputs = Inputs(model.components, stages)
        self.delays = StrainHistory(self.mesh, model)
        self.inputs.remembered = self.delays.reader
        #: An error from evaluating inputs, kept until all ranks can raise it.
        self.failure: Exception | None = None
        self._libraries: dict[Hashable, Library] = {}
        self.builder = SiteBuilder(self.mesh, model)
        with together(self.comm):
            pose, twist = self.mesh.initial
            self.fixed_groups = self.group(self.builder.sites(), self.inputs)
            self.node_code = compile_nodes(self.freedom_count, stages)
        self.groups = list(self.fixed_groups)
        self.softness = self._softness()
        self._shift = slack * self.softness
        self._shift[self.mesh.first_extra :] = [1, 1, 1, 0, 1, 1]
        self.totals = np.zeros((stages, TOTAL_COUNT))
        self.step = Step(stages, 0, 0.5 if conserving else 1.0, 1.0, total_count=TOTAL_COUNT)
        self.address = ctypes.addressof(self.step)
        self.coefficients = np.ctypeslib.as_array(self.step.coefficients)
        self.frame_shapes = {
            "pose": (self.mesh.node_count, 7),
            "twist": (self.mesh.node_count, 6),
            "strain": (self.mesh.point_count, 6),
            "stress": (self.mesh.point_count, 6),
            "contact_force": (self.mesh.cell_node_count, 3),
            "reactions": (len(reactions_of(model)), 6),
        }
        ends = np.cumsum([0, *(rows * size for rows, size in self.frame_shapes.values())]).tolist()
        self._offsets, self._frame_size = dict(zip(self.frame_shapes, ends)), ends[-1]
        self._routes: dict[Group, Any] = {}
        self._connect(self.starting_at(pose, twist))
        self._combine = declared(self.node_code, "combine", "llpppp")
        self._commit = declared(self.node_code, "commit", "lppp")
        self._rates = declared(self.node_code, "rates", "lppppp")
        self._distance = declared(self.node_code, "distance", "lpppd", ctypes.c_double)
        self._weights = np.zeros((stages, stages))
        self._weights_address = self._weights.ctypes.data

    def starting_at(self, pose: Array, twist: Array) -> dict[str, Array]:
        """Not collective: the nodal state of a run that has taken no step."""
        at_rest = np.tile(pose * [1, 1, 1, 1, 0, 0, 0], (self.stages, 1, 1))
        return {"start": pose, "velocity": twist, "state": at_rest, "history": at_rest}

    def _softness(self) -> Array:
        """The stiffness of each rod's softest bending mode, spread over its nodes."""
        softness = np.zeros((self.mesh.node_count, 6))
        for on in self.mesh.rods.values():
            L = on.rod.length
            bending = np.diagonal(on.rod.stiffness_at(np.linspace(0, L, 5)), axis1=1, axis2=2)[:, :3].min()
            softness[on.nodes] = bending / on.nodes.size * np.repeat([1 / L, 1 / L**3], 3)
        return softness

    def term_of(self, site: Site) -> Term:
        """Not collective."""
        term = Term(self.model.in_plane, self.conserving)
        site.form(term, [self.inputs.components[number] for number in site.members], *site.options)
        return term

    def group(self, sites: Iterable[Site], inputs: Inputs) -> list[Group]:
        """Not collective: compile the sites' terms, once for each kind."""
        kinds: dict[Hashable, list[Site]] = {}
        for site in sites:
            kinds.setdefault(site.recipe(inputs.components), []).append(site)
        groups = []
        for recipe, alike in kinds.items():
            site, form = alike[0], recipe[:3]  # type: ignore[index]
            if form not in self._libraries:
                self._libraries[form] = compile_term(self.term_of(site))
            if self._libraries[form].facts["sizes"]["NM"]:
                groups.append(Group(self._libraries[form], alike, inputs, self.stages))
        return groups

    def _connect(self, nodal: dict[str, Array]) -> None:
        """Order the nodes that this rank's groups touch, and take their state from global arrays."""
        patches = [group.nodes for group in self.groups]
        self.solver = Elimination(self.mesh, patches, self.node_code, self.stages * self.freedom_count)
        nodes = self.solver.nodes
        for group in self.groups:
            group.bind(self.solver.local, self.solver.block_of)
        for name in _NODAL:
            setattr(self, name, np.ascontiguousarray(nodal[name][..., nodes, :]))
        self.reference, self.length = self.mesh.reference[nodes], self.mesh.length[nodes]
        self.shift = np.ascontiguousarray(self._shift[nodes, self.freedoms])
        #: The length that a node's time error is measured against; none for extra nodes.
        self.error_length = np.where(nodes < self.mesh.first_extra, self.length, np.inf)
        owner = np.full(self.mesh.node_count, -1)
        owner[nodes] = self.comm.rank
        self.owned = np.flatnonzero(largest(self.comm, owner)[nodes] == self.comm.rank)
        self.scratch_pose, self.scratch_twist = np.zeros((len(nodes), 7)), np.zeros((2, len(nodes), 6))
        self.step.nodes, self._history_address = len(nodes), self.history.ctypes.data
        pointers = {
            name: getattr(self, name) for name in ("reference", "start", "velocity", "state", "totals")
        }
        pointers |= {
            "residual": self.solver.vector,
            "increment": self.solver.vector,
            "matrix": self.solver.blocks,
        }
        for name, array in pointers.items():
            setattr(self.step, name, array.ctypes.data)

    def gather(self, values: Array) -> Array:
        """An array (..., this rank's nodes, n) over all nodes."""
        result = np.zeros((*values.shape[:-2], self.mesh.node_count, values.shape[-1]))
        result[..., self.solver.nodes[self.owned], :] = values[..., self.owned, :]
        return summed(self.comm, result)

    def nodal(self) -> dict[str, Array]:
        return {name: self.gather(getattr(self, name)) for name in _NODAL}

    def replace_contacts(self, groups: Sequence[Group], reconnect: bool) -> None:
        """Swap the groups that follow the motion. Reconnect if they couple nodes that were apart."""
        for group in self.groups[len(self.fixed_groups) :]:
            self._routes.pop(group, None)
        self.groups = [*self.fixed_groups, *groups]
        if reconnect:
            self._connect(self.nodal())
        else:
            for group in groups:
                group.bind(self.solver.local, self.solver.block_of)

    def memory(self, groups: Sequence[Group] | None = None) -> Memory:
        """What the points remember, from all ranks."""
        own = [
            item for group in (self.groups if groups is None else groups) for item in group.memory().items()
        ]
        parts: dict[str, list[Any]] = {}
        for label, part in (item for items in self.comm.allgather(own) for item in items):
            parts.setdefault(label, []).append(part)
        return {label: tuple(map(np.concatenate, zip(*found))) for label, found in parts.items()}  # type: ignore[misc]

    def restore(self, nodal: dict[str, Array], memory: Memory) -> None:
        """Not collective."""
        for name in _NODAL:
            getattr(self, name)[:] = nodal[name][..., self.solver.nodes, :]
        for group in self.groups:
            group.recall(memory)

    def replace(self, number: int, component: Component) -> None:
        """Not collective: give a component other values."""
        old, self.inputs.components[number] = self.inputs.components[number], component
        changed = {name for name, value in component.inputs.items() if value != old.inputs[name]}
        for fields in (group.fields for group in self.groups):
            try:
                fields.load([f for f in fields.readers.get(number, ()) if fields.keys[f][1] in changed])
            except Exception as error:
                self.failure = error

    def set_levels(self, levels: Array) -> None:
        """Not collective."""
        self.inputs.levels[:] = levels
        for fields in (group.fields for group in self.groups):
            fields.load([f for f, key in enumerate(fields.keys) if key[1] == "level"])

    def set_time(self, times: Array, end: float | None = None) -> None:
        """Not collective: take the inputs at a column of times; a conserving step's supports at `end`."""
        self.inputs.clock["time"][:] = self._times = times
        self._end_times = times if end is None else np.array([[end]])
        self.evaluate(self.groups)

    def evaluate(self, groups: Sequence[Group]) -> None:
        """Not collective."""
        try:
            for group in groups:
                group.fields.evaluate(self._end_times if group.sites[0].holds_at_end else self._times)
        except Exception as error:
            self.failure = error

    def begin(self) -> None:
        """Not collective: take the measures of `start` and `velocity`."""
        for group in self.groups:
            group.begin(self.address, group.address)

    def assemble(self, fresh: bool) -> None:
        """Not collective: minus the residual into the solver's vector and, if `fresh`, its matrix."""
        self.solver.vector.fill(0.0)
        if fresh:
            self.solver.reset(self.shift)
        for group in self.groups:
            group.assemble(self.address, group.address, fresh)

    def observe(self, at_start: bool, keep: bool) -> None:
        """Not collective: this rank's share of `totals` at each stage, or in the first row at the start."""
        self.totals.fill(0.0)
        for group in self.groups:
            group.observe(self.address, group.address, at_start, keep)

    def frame(self, pose: Array, twist: Array, weights: Array) -> dict[str, Array]:
        """The whole state, with a weighted sum over stages of the outputs that `observe` kept."""
        flat = np.zeros(self._frame_size)
        arrays = {
            name: flat[self._offsets[name] :][: shape[0] * shape[1]].reshape(shape)
            for name, shape in self.frame_shapes.items()
        }
        owned = self.solver.nodes[self.owned]
        arrays["pose"][owned], arrays["twist"][owned] = pose[self.owned], twist[self.owned]
        for group in self.groups:
            if group not in self._routes:
                self._routes[group] = group.routes(self._offsets)
            sources, targets, factors = self._routes[group]
            if len(sources):
                values = weights @ group.arrays["outputs"].reshape(self.stages, -1)
                np.add.at(flat, targets, factors * values[sources])
        summed(self.comm, flat)
        return arrays

    def extrapolate(self, weights: Array) -> None:
        """Not collective: guess each stage as start + its row of weights·(history − start)."""
        self._weights[:] = weights
        self._combine(
            self.step.nodes,
            self.stages,
            self.step.start,
            self._history_address,
            self._weights_address,
            self.step.state,
        )

    def combine(self, stages: Array, weights: Any, out: Array) -> None:
        """Not collective: poses start + weights·(stages − start), with shifts measured from `start`."""
        self._weights[0] = weights
        self._combine(
            len(out), 1, self.step.start, stages.ctypes.data, self._weights_address, out.ctypes.data
        )

    def rates(self, stages: Array, weights: Any, at: Array, out: Array) -> None:
        """Not collective: the twists, at the poses `at`, of the rates weights·(stages − start)."""
        self._weights[0] = weights
        self._rates(
            len(out),
            self.step.start,
            stages.ctypes.data,
            self._weights_address,
            at.ctypes.data,
            out.ctypes.data,
        )

    def distance(self, first: Array, second: Array, turn_weight: float) -> float:
        """Not collective: the largest scaled difference of two arrays of twists."""
        return self._distance(
            len(first), first.ctypes.data, second.ctypes.data, self.error_length.ctypes.data, turn_weight
        )

    def accept(self) -> None:
        """Not collective: make the last stage the start of the next step."""
        self._commit(self.step.nodes, self.step.start, self.step.state, self._history_address)
        for group in self.groups:
            group.accept()
