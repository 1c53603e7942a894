"""Pictures of a simulation as it is now."""

from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.experiments.simulation import Simulation
from rodfem.model.component import Component
from rodfem.pictures.scene import Scene
from rodfem.pictures.stage import Stage
from rodfem.pictures.style import Style
from rodfem.results.result import Result
from rodfem.results.scenery import Drawing, drawing_of, scenery_of


class Follower:
    """Keeps one stage, which is slow to make, for scene after scene. A copy makes its own."""

    def __init__(self, off_screen: bool = True) -> None:
        self.stage: Any = None
        self._off_screen, self._drawn = off_screen, dict[Component, Drawing]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Follower, (self._off_screen,)

    def _present(self, simulation: Simulation) -> Result:
        """With the inputs as they have been set. What has not changed is not drawn again."""
        result, components = simulation._present()
        self._drawn = {
            c: self._drawn[c]
            if c in self._drawn and not c.timed_inputs
            else drawing_of(c, result.model, simulation.time)
            for c in components
        }
        return replace(
            result,
            facts={**result.facts, "scenery": scenery_of(result.model, 0.0, list(self._drawn.values()))},
        )

    def follow(self, simulation: Simulation, style: Style, afresh: bool = False) -> None:
        scene = Scene(
            self._present(simulation), style, 1, after=None if afresh or not self.stage else self.stage.scene
        )
        if self.stage is None:
            self.stage = Stage(scene, self._off_screen, quick=True)
        else:
            self.stage.take(scene, afresh)

    def image(self, simulation: Simulation, style: Style, afresh: bool = False) -> np.ndarray:
        self.follow(simulation, style, afresh)
        return np.array(self.stage.image(0))

    def close(self) -> None:
        if self.stage is not None:
            self.stage.plotter.close()
        self.stage = None
