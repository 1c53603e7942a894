"""Outcomes that hold more than frames. A file keeps what they found as facts of their frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from rodfem import lie
from rodfem.lie import Array
from rodfem.model import values
from rodfem.results.result import Result


@dataclass(frozen=True, eq=False)
class Modes:
    """Motions exp((growth rate + i · angular frequency) t), by rising frequency.

    `shapes` is complex (modes, nodes, 6): each node's small rotation and shift in world axes.
    `fields` has the fields' parts of them, in the rows of a frame.
    """

    angular_frequencies: Array
    growth_rates: Array
    shapes: NDArray[np.complex128]
    equilibrium: Result
    fields: Mapping[str, NDArray[np.complex128]] = field(default_factory=dict)

    def animation(self, mode: int, amplitude: float = 0.1, frames: int = 40) -> Result:
        """One cycle of a mode, with a largest shift of `amplitude` rod lengths, as a result to draw."""
        shape = self.shapes[values.count(mode, "mode", 0, len(self.shapes) - 1)]
        phases = np.arange(values.count(frames, "frames")) / frames
        swing = values.positive(amplitude, "amplitude") * np.exp(2j * np.pi * phases)[:, None, None]
        motion = (swing * shape).real
        data = {name: np.repeat(array[-1:], frames, axis=0) for name, array in self.equilibrium.data.items()}
        data["pose"][..., :4] = lie.multiply(lie.exp(motion[..., :3]), data["pose"][..., :4])
        data["pose"][..., 4:] += motion[..., 3:]
        for name, shapes in self.fields.items():
            data[f"field {name}"] += (swing * shapes[mode]).real
        data["time"] = phases * 2 * np.pi / (self.angular_frequencies[mode] or 2 * np.pi)
        return replace(self.equilibrium, data=data, facts={})

    def _repr_html_(self) -> str | None:
        rest = self.equilibrium
        return SavedModes(rest.layout, rest.data, {**rest.facts, **findings(self)}, rest.model)._repr_html_()


@runtime_checkable
class Differentiated(Protocol):
    """What `gradient` returns."""

    @property
    def value(self) -> float | Array: ...
    @property
    def gradient(self) -> dict[str, Any]: ...
    @property
    def result(self) -> Result: ...


Outcome = Result | Modes | Differentiated


class SavedModes(Result):
    """Both modes and the result of their equilibrium."""

    angular_frequencies = property(lambda self: np.asarray(self.facts["angular_frequencies"]))
    growth_rates = property(lambda self: np.asarray(self.facts["growth_rates"]))
    shapes = property(lambda self: np.asarray(self.facts["mode_shapes"]))
    fields = property(lambda self: self.facts.get("mode_fields", {}))
    equilibrium = property(lambda self: Result(**vars(self)))

    def animation(self, mode: int, amplitude: float = 0.1, frames: int = 40) -> Result:
        modes = Modes(self.angular_frequencies, self.growth_rates, self.shapes, self.equilibrium, self.fields)
        return modes.animation(mode, amplitude, frames)


class SavedGradient(Result):
    """Both a gradient and the result of its run."""

    value = property(lambda self: self.facts["objective"])
    gradient = property(lambda self: self.facts["gradient"])
    result = property(lambda self: Result(**vars(self)))


def findings(outcome: Outcome) -> dict[str, Any]:
    """What an outcome holds besides its frames, under the names that files and summaries give it."""
    if isinstance(outcome, Modes | SavedModes):
        rates = {"angular_frequencies": outcome.angular_frequencies, "growth_rates": outcome.growth_rates}
        return rates | {"mode_shapes": outcome.shapes, "mode_fields": outcome.fields}
    if isinstance(outcome, Differentiated):
        return {"objective": outcome.value, "gradient": outcome.gradient}
    return {}


def kind_with(facts: dict[str, Any]) -> type[Result]:
    if facts.keys() >= {"angular_frequencies", "growth_rates", "mode_shapes"}:
        return SavedModes
    return SavedGradient if facts.keys() >= {"objective", "gradient"} else Result
