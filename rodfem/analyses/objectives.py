"""Objectives: plain functions of a few measured series, and their derivatives in a run's frames."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.discrete.group import TOTAL_COUNT, TOTAL_PLACES
from rodfem.errors import InputError, unknown_name
from rodfem.lie import Array
from rodfem.model.component import choice
from rodfem.model.model import Model
from rodfem.results.result import Result

_SIGNS = {
    "actuation": 1,
    "external": 1,
    "viscous": -1,
    "drag": -1,
    "friction": -1,
    "contact": -1,
    "kinetic": 1,
    "elastic": 1,
}


class Trace:
    """What an objective may read. Each series has one entry for each of the run's `times`."""

    def __init__(self, result: Result, parameters: Mapping[str, float]) -> None:
        self._result, self._parameters, self.times = result, parameters, result.times
        self.series: dict[tuple[Any, ...], Array] = {}

    def _read(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Array:
        if key not in self.series:
            self.series[key] = np.array(make(), dtype=float)
        return self.series[key].copy()

    def _total(self, name: str) -> Array:
        return self._read(("total", name), lambda: self._result.data[name])

    def parameter(self, name: str) -> float:
        """The value that the model was built with."""
        choice(name, "parameter", self._parameters)
        return float(self._read(("parameter", name), lambda: self._parameters[name]))

    def positions(self, s: Any, rod: Any = None) -> Array:
        """(times, *s.shape, 3) at arc lengths of a rod."""
        fields, at = self._result.rod(rod), np.asarray(s, dtype=float)
        flat = self._read(
            ("position", fields.name, tuple(at.ravel().tolist())), lambda: fields.position(at.ravel())
        )
        return flat.reshape(len(flat), *at.shape, 3)

    def position(self, place: Any) -> Array:
        return self.positions(place.s, place.rod)

    @property
    def center_of_mass(self) -> Array:
        if self._result.mass > 0:
            return self._total("first_moment") / self._total("mass")[:, None]
        return self._result.layout.mean(lambda name, s: self.positions(s, name))

    @property
    def momentum(self) -> Array:
        return self._total("momentum")

    @property
    def angular_momentum(self) -> Array:
        return self._total("angular_momentum")

    def energy(self, name: str) -> Array:
        """An entry of the ledger, such as "actuation", "drag" or "elastic"."""
        choice(name, "energy", _SIGNS)
        return self._total(name)


Objective = Callable[[Trace], Any]


def named_objective(text: str, model: Model) -> Objective:
    """ "center_of_mass.x", "ROD.start.y" or "ROD.end.z", at the last time."""
    subject, _, axis = text.rpartition(".")
    if axis not in ("x", "y", "z"):
        raise InputError(f"the objective {text!r} must end in .x, .y or .z, as 'center_of_mass.x' does")
    if subject == "center_of_mass":
        return lambda trace: trace.center_of_mass[-1, "xyz".index(axis)]
    name, _, end = subject.rpartition(".")
    if end not in ("start", "end"):
        raise unknown_name(
            "objective",
            subject,
            ["center_of_mass", f"{model.rods[0].name}.start", f"{model.rods[0].name}.end"],
        )
    model.rod(name)
    return lambda trace: trace.positions(trace._result.rod(name).length * (end == "end"), name)[
        -1, "xyz".index(axis)
    ]


def evaluate(objective: Objective, trace: Trace) -> Array:
    value = np.asarray(objective(trace), dtype=float)
    if value.ndim > 1 or not np.isfinite(value).all():
        raise InputError(f"an objective must return a finite number or a list of them, not {value}")
    return value


def frame_derivatives(objective: Objective, trace: Trace) -> tuple[Array, Array, Array, dict[str, Array]]:
    """The value, and each entry's derivatives in the frames' poses and totals and in parameters it reads."""
    result, direct = trace._result, {}
    value = evaluate(objective, trace)
    poses = np.zeros((value.size, len(result), len(result.layout.reference), 6))
    totals = np.zeros((value.size, len(result), TOTAL_COUNT))
    for (kind, name, *more), series in list(trace.series.items()):
        bars = _differences(objective, trace, series)
        if kind == "parameter":
            direct[name] = bars
        elif kind == "total":
            flat = _SIGNS.get(name, 1) * bars.reshape(value.size, len(result), -1)
            totals[:, :, TOTAL_PLACES[name] :][:, :, : flat.shape[2]] += flat
        else:
            _add_position_bars(result, name, np.array(more[0]), bars, poses)
    return value, poses, totals, direct


def _differences(objective: Objective, trace: Trace, series: Array) -> Array:
    """Central differences of the objective alone, which costs no solve."""
    step, flat, columns = 1e-6 * (abs(series).max() or 1.0), series.reshape(-1), []
    for i, kept in enumerate(flat.tolist()):
        sides = []
        for flat[i] in (kept - step, kept + step):
            sides.append(np.atleast_1d(objective(trace)))
        flat[i] = kept
        columns.append((sides[1] - sides[0]) / (2 * step))
    return np.transpose(columns).reshape(-1, *series.shape)


def _add_position_bars(result: Result, name: str, s: Array, bars: Array, poses: Array) -> None:
    """A position varies with the nodes as its velocity does with their twists."""
    layout = result.layout.rods[name]
    nodes = layout.nodes[layout.locate(s)[0]]
    # Nodes that are a whole cell apart never move the same point, so they can be varied at once.
    colours = np.zeros(len(result.layout.reference), dtype=int)
    colours[layout.nodes] = np.arange(layout.degree + 1)
    colours[layout.nodes[1::2, 0]], colours[layout.nodes[::2, 0]] = layout.degree, 0
    colours[layout.nodes[0, 0]], colours[layout.nodes[-1, -1]] = layout.degree + 1, layout.degree + 2
    for colour in np.unique(colours[nodes]):
        points, local = np.nonzero(colours[nodes] == colour)
        for freedom in range(6):
            twist = np.zeros(result.data["twist"].shape)
            twist[:, colours == colour, freedom] = 1.0
            moved = (
                replace(result, data={"pose": result.data["pose"], "twist": twist})
                .rod(name)
                .velocity(s[points])
            )
            effect = np.einsum("ofpi,fpi->pof", bars[:, :, points], moved)
            np.add.at(np.moveaxis(poses[..., freedom], 2, 0), nodes[points, local], effect)
