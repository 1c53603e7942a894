"""Limits that the inputs put on a step, so that none of their features is stepped over."""

from collections.abc import Sequence

import numpy as np

from rodfem.analyses.survey import Survey, Timed
from rodfem.fem.grid import Grid
from rodfem.model.component import Component
from rodfem.model.rod import Rod
from rodfem.parallel import Comm
from rodfem.solvers.watches import Watch


class Pacing:
    """The model's own inputs are surveyed apart from those that are set during the run."""

    def __init__(
        self,
        grid: Grid,
        components: Sequence[Component],
        watched: Sequence[tuple[int, Rod, Watch]],
        comm: Comm | None = None,
    ) -> None:
        self._watched, self._comm = watched, comm
        self._grid, self._own = grid, Survey({}, fleeting=False)
        self._built_with = self._timed(grid.model.components)
        self.take(components)

    def _timed(self, components: Sequence[Component]) -> Timed:
        model, found = self._grid.model, {}
        for original, component in zip(model.components, components):
            timed = component.timed_inputs
            rods = model.rods_of(original) or [model.rod(place.rod) for place in component.places()[:1]]
            for on in (self._grid.rods[rod.name] for rod in rods if timed):
                found.update({(value, on.length, on.nodes.size): on for value in timed})
        for number, rod, watch in self._watched:
            on = self._grid.rods[rod.name]
            found.update(
                {(value, on.length, on.nodes.size): on for value in watch.signals(components[number], rod)}
            )
        return found

    def take(self, components: Sequence[Component]) -> None:
        """Follow these components from now on."""
        timed = self._timed(components)
        own = {key: on for key, on in timed.items() if key in self._built_with}
        if own.keys() != self._own.timed.keys():
            self._own = Survey(own, False, self._comm)
        self._set = Survey({key: on for key, on in timed.items() if key not in own}, fleeting=True)
        self._turning = [
            (value, self._grid.model.rod(support.places()[0].rod).length)
            for support in components
            for value in support.driven_rotation
            if value.uses_time
        ]

    def survey(self, start: float, end: float, horizon: float) -> None:
        self._own.cover(start, end, horizon)
        self._set.cover(start, end, horizon)

    def next_break(self, time: float) -> float:
        return min(self._own.next_break(time), self._set.next_break(time))

    def breaks_until(self, end: float) -> list[float]:
        found = [0.0]
        while (time := self.next_break(found[-1])) < end * (1 - 1e-12):
            found.append(time)
        return found[1:]

    def longest_step(self, time: float) -> float:
        return min(self._own.longest_step(time), self._set.longest_step(time))

    def without_whole_turns(self, time: float, step: float) -> float:
        """The step, halved until no support turns by over half a radian about an axis."""
        for value, length in self._turning:
            for _ in range(40):
                if abs(np.diff(value(0.0, time + step * np.linspace(0, 1 - 1e-9, 5), length))).sum() <= 0.5:
                    break
                step /= 2
        return step
