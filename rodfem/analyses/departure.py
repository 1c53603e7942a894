"""The way from the loading of a static analysis's `start` to that of its model."""

import numpy as np

from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.model import Model
from rodfem.results.result import Result
from rodfem.solvers.contacts import Contacts
from rodfem.solvers.diagnosis import misfits
from rodfem.solvers.system import System


def _counterparts(model: Model, old: Model | None) -> dict[int, int]:
    """The number in the old model of each component that it has with other values."""
    found: dict[int, int] = {}
    for number, new in enumerate(model.components if old else ()):
        for other, then in enumerate(old.components if old else ()):
            if new.structure == then.structure and other not in found.values() and new.can_replace(then):
                found[number] = other
                break
    return found


class Departure:
    """Collective. Inputs move from the start's values, if it has its model, as `share` goes from 0 to 1.

    Whatever force or error in a constraint then remains at the start is cancelled there, and fades away.
    With no start, the way is from the model's initial shape and no loads.
    """

    def __init__(
        self, system: System, contacts: Contacts, start: Result | None, levels: Array, time: float
    ) -> None:
        self._system, self._levels = system, np.array([levels * (start is not None), levels])
        self._then, self._old = float(start.times[-1]) if start else time, dict[int, Component]()
        for number, other in _counterparts(system.model, start.model).items() if start else ():
            assert start is not None
            old = start.model.components[other]
            if old.timed_inputs or old.inputs != system.model.components[number].inputs:
                self._old[number] = old
            newest = old.stage == max(component.stage for component in start.model.components)
            self._levels[0, number] = start.load_factors[-1] if newest else 1.0
        self._gaps: dict[int, Array] = {}
        self._force = np.zeros((system.grid.node_count, len(system.freedoms)))
        self.apply(0.0)
        system.assembler.set_time(np.array([[time]]))
        self._gaps = misfits(system)
        self.apply(0.0)
        contacts.settle(time)
        contacts.solve(self._measure, time, time)

    def _measure(self) -> bool:
        system = self._system
        system.assemble(fresh=True)
        system.state.node_map.accumulate(system.solver.vector)
        self._force = -system.state.node_map.gather(system.solver.vector)
        for group in system.assembler.groups:
            group.take_laws()
        return True

    def apply(self, share: float) -> None:
        system, assembler = self._system, self._system.assembler
        for number, old in self._old.items():
            new = system.model.components[number]
            assembler.replace(number, new if share == 1 else new.coming_from(old, self._then, share))
        assembler.set_levels(self._levels[0] + share * (self._levels[1] - self._levels[0]))
        assembler.set_gaps({number: (1 - share) * gap for number, gap in self._gaps.items()})
        system.extra_force = None if share == 1 else (1 - share) * self._force

    def driven_turn(self, time: float) -> float:
        """The most that a support turns on the whole way."""
        turns = [0.0]
        for number, new in enumerate(self._system.model.components):
            for before, after in zip(self._old.get(number, new).driven_rotation, new.driven_rotation):
                length, (was, level) = (
                    self._system.model.rod(new.places()[0].rod).length,
                    self._levels[:, number],
                )
                then = self._then if number in self._old else time
                turns.append(3**0.5 * abs(level * after(0.0, time, length) - was * before(0.0, then, length)))
        return float(max(turns))
