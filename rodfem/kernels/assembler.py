"""All of a rank's compiled terms, run together. No method communicates."""

import ctypes
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from rodfem.fem.discretization import Discretization
from rodfem.fem.inputs import Inputs, Key
from rodfem.fem.sites import Site
from rodfem.forms.accounts import TOTAL_COUNT
from rodfem.forms.integrand import Integrand
from rodfem.forms.term import Term, is_repeatable, write
from rodfem.kernels.compiler import Library, compile_identified
from rodfem.kernels.data import new_clock
from rodfem.kernels.group import Group, SiteGroup, Step
from rodfem.kernels.lowering import identity
from rodfem.kernels.state import State
from rodfem.lie import Array
from rodfem.model.component import Component

#: Writing UFL takes longer than a short run, so a process does it once for each built-in kind of site.
_identities: dict[Hashable, str] = {}


class Assembler:
    """`groups` are the `fixed` ones, and then those of contacts that move."""

    def __init__(
        self,
        discretization: Discretization,
        stages: int,
        conserving: bool,
        multistep: bool,
        inputs: Inputs | None,
    ) -> None:
        self.inputs = inputs or Inputs(discretization.grid, discretization.coefficients)
        self.clock, self.conserving, self.multistep = new_clock(stages), conserving, multistep
        self._planar = discretization.model.in_plane
        #: An error from evaluating inputs, kept until all ranks can raise it.
        self.failure: Exception | None = None
        self._compiled: dict[Hashable, tuple[Library, list[object]]] = {}
        self.fixed = self.group(discretization.sites())
        self.groups: list[Group] = list(self.fixed)
        self.totals = np.zeros((stages, TOTAL_COUNT))
        sizes = 3 if discretization.model.in_plane else 6, discretization.grid.field_count
        self.step = Step(
            stages,
            0,
            *sizes,
            0.5 if conserving else 1.0,
            1.0,
            totals=self.totals.ctypes.data,
            total_count=TOTAL_COUNT,
        )
        self.address, self.coefficients = (
            ctypes.addressof(self.step),
            np.ctypeslib.as_array(self.step.coefficients),
        )

    def group(self, sites: Iterable[Site]) -> list[SiteGroup]:
        """Compile the sites' terms, once for each kind."""
        kinds: dict[Hashable, list[Site]] = {}
        for site in sites:
            kinds.setdefault(site.recipe(self.inputs.components), []).append(site)
        groups = []
        for alike in kinds.values():
            library, foreign = self.compiled(
                alike[0].terms,
                partial(alike[0].integrand, self.inputs.components, self.conserving),
                alike[0].form(self.inputs.components),
            )
            if library.facts["sizes"]["NM"]:
                groups.append(SiteGroup(library, foreign, alike, self))
        return groups

    def written(self, terms: Sequence[Term]) -> Integrand:
        """Of terms that read no field."""
        return write(Integrand(self._planar, self.conserving), terms, self.inputs.components)

    def compiled(
        self, terms: Sequence[Term], written: Callable[[], Integrand], form: Hashable = None
    ) -> tuple[Library, list[Any]]:
        """With the DOLFINx coefficients that it holds. `form` is equal for terms that write the same."""
        form = form or tuple(term.recipe(self.inputs.components) for term in terms)
        if form not in self._compiled:
            if (key := (form, self._planar, self.conserving)) in _identities:
                self._compiled[form] = compile_identified(_identities[key], written), []
            else:
                name = identity(integrand := written())
                if is_repeatable(terms, self.inputs.components) and not integrand.laws:
                    _identities[key] = name
                self._compiled[form] = compile_identified(name, lambda: integrand), [*integrand.foreign]
        return self._compiled[form]

    @property
    def holds_coefficients(self) -> bool:
        """Whether a law holds a DOLFINx function or constant."""
        return any(foreign for _, foreign in self._compiled.values())

    def attach(self, state: State, vector: Array, blocks: Array) -> None:
        """Work on these arrays from now on."""
        step = self.step
        step.nodes = len(state.start)
        step.reference, step.start = state.reference.ctypes.data, state.start.ctypes.data
        step.velocity, step.state = state.velocity.ctypes.data, state.stages.ctypes.data
        if state.earlier is not None:
            step.earlier, step.earlier_velocity = state.history[-1].ctypes.data, state.earlier.ctypes.data
        step.residual, step.increment, step.matrix = (
            vector.ctypes.data,
            vector.ctypes.data,
            blocks.ctypes.data,
        )

    def reload(self, stale: Callable[[Key], bool], number: int | None = None) -> None:
        """Evaluate some data again; if a component's number is given, only from among its own."""
        for data in (group.data for group in self.fixed):
            try:
                among = range(len(data.keys)) if number is None else data.readers.get(number, ())
                data.load([d for d in among if stale(data.keys[d])])
            except Exception as error:
                self.failure = error

    def replace(self, number: int, component: Component) -> None:
        """Give a component other values."""
        old, self.inputs.components[number] = self.inputs.components[number], component
        changed = {name for name, value in component.inputs.items() if value != old.inputs[name]}
        self.reload(lambda key: key.name in changed, number)

    def put_numbers(self, changes: Mapping[int, tuple[Component, Collection[str]]]) -> None:
        """Replace components, each of which has other numbers in the inputs named."""
        for number, (component, _) in changes.items():
            self.inputs.components[number] = component
        for group in self.fixed:
            data = group.data
            stale = {
                d
                for n, (_, names) in changes.items()
                for d in data.readers.get(n, ())
                if data.keys[d].name in names
            }
            if stale:
                data.load(stale)

    def set_levels(self, levels: Array) -> None:
        self.inputs.levels[:] = levels
        self.reload(lambda key: key.name == "level")

    def set_gaps(self, gaps: dict[int, Array]) -> None:
        if gaps or self.inputs.gaps:
            self.inputs.gaps = gaps
            self.reload(lambda key: key.name == "gap")

    def set_time(self, times: Array, end: float | None = None) -> None:
        """Take the inputs at a column of times; a conserving step's supports at `end`."""
        self.clock["time"][:] = self._times = times
        self._end_times = times if end is None else np.array([[end]])
        self.evaluate(self.groups)

    def evaluate(self, groups: Sequence[Group]) -> None:
        try:
            for group in groups:
                group.evaluate(self._times, self._end_times)
        except Exception as error:
            self.failure = error

    def begin(self) -> None:
        """Take the quantities of the state's start."""
        for group in self.groups:
            group.begin(self.address, group.address)

    def guess(self) -> None:
        for group in self.groups:
            group.guess()

    def assemble(self, fresh: bool) -> None:
        """Subtract the residual from the vector and, if `fresh`, add its linearisation to the matrix."""
        for group in self.groups:
            group.assemble(self.address, group.address, fresh)

    def evaluate_laws(self) -> None:
        """Their values and slopes at the points, with no matrix. This spoils the vector."""
        for group in self.groups:
            group.assemble(self.address, group.address, 2)

    def update(self, share: float) -> float:
        """Take a share of Newton's step at the points. Returns how much their unknowns changed."""
        most = 0.0
        for group in self.groups:
            if (change := group.update(self.address, group.address, share)) > most:
                most = change
        return most

    def observe(self, at_start: bool, keep: bool) -> None:
        """This rank's share of `totals` at each stage, or in the first row at the start."""
        self.totals.fill(0.0)
        for group in self.groups:
            group.observe(self.address, group.address, at_start, keep)
