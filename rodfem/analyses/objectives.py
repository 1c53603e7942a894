"""Objectives: plain functions of a few measured series, and their derivatives in a run's frames."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.analyses.forward import Bars, Forward
from rodfem.errors import InputError, unknown_name
from rodfem.fem.layout import Layout
from rodfem.forms.accounts import LOSSES
from rodfem.lie import Array
from rodfem.model.component import Component, choice
from rodfem.model.functional import Functional
from rodfem.model.model import Model
from rodfem.model.rod import Place, Rod
from rodfem.results.readings import Reading

_ENERGIES = ("actuation", "external", *LOSSES, "kinetic", "elastic")
#: Adds the derivatives in the frames, given those (objectives, ...) in a series.
PullBack = Callable[[Array, Bars], None]


class Trace:
    """What an objective may read. Each series has one entry for each of the run's `times`.

    A `model` and a `layout` take the place of the run's own, while its frames stay.
    """

    def __init__(
        self,
        forward: Forward,
        parameters: Mapping[str, float],
        model: Model | None = None,
        layout: Layout | None = None,
    ) -> None:
        self._forward, self._parameters = forward, parameters
        self._result = (
            forward.result
            if model is None
            else replace(forward.result, model=model, layout=layout or forward.result.layout)
        )
        self.times, self._calls = forward.result.times, 0
        self.series: dict[Hashable, tuple[Array, PullBack]] = {}
        self.parameters_read: set[str] = set()
        self.reads_model = False

    def _read(self, key: Hashable, make: Callable[[], ArrayLike], pull_back: PullBack) -> Array:
        if key not in self.series:
            self.series[key] = np.array(make(), dtype=float, order="C"), pull_back  # to be nudged in place
        return self.series[key][0].copy()

    def _stored(self, name: str, *index: int) -> Array:
        whole: np.ndarray = np.asarray(self._result.data[name])
        where: Any = (slice(None), *index)

        def pull_back(bar: Array, bars: Bars) -> None:
            own = bars.frames.setdefault(name, np.zeros((len(bar), *whole.shape)))
            own[(slice(None),) + where] += -bar if name in LOSSES else bar

        return self._read((name, index), lambda: whole[where], pull_back)

    def _reading(
        self, key: Hashable, make: Callable[[], Reading], values: Callable[[], ArrayLike] | None = None
    ) -> Array:
        data = self._result.data
        return self._read(
            key,
            values or (lambda: make().of(data)),
            lambda bar, bars: make().pull_back(data, bar, bars.frames),
        )

    def parameter(self, name: str) -> float:
        """The value that the model was built with."""
        choice(name, "parameter", self._parameters)
        self.parameters_read.add(name)
        return self._parameters[name]

    def positions(self, s: ArrayLike, rod: Rod | str | None = None) -> Array:
        """(times, *s.shape, 3) at arc lengths of a rod."""
        fields, at = self._result.rod(rod), np.asarray(s, dtype=float)
        key, layout = ("position", fields.name, at.tobytes()), self._result.layout
        flat = self._reading(
            key,
            lambda: Reading.positions(layout, fields.name, at.ravel()),
            lambda: fields.position(at.ravel()),
        )
        return flat.reshape(len(flat), *at.shape, 3)

    def position(self, place: Place) -> Array:
        return self.positions(place.s, place.rod)

    def frame(self, place: Place) -> Array:
        """(times, 3, 3): the section axes [d1, d2, d3] as rows."""
        name, layout = self._result.rod(place.rod).name, self._result.layout
        return self._reading(
            ("frame", place), lambda: Reading.axes(layout, name, np.array([place.s]))
        ).reshape(-1, 3, 3)

    def field(self, name: str, place: Place) -> Array:
        """A field or an internal state at a place."""
        layout, values = self._result.layout, self._result.rod(place.rod).field(name, place.s)
        return self._reading(
            (name, place), lambda: Reading.field(layout, place.rod, np.array([place.s]), name)
        ).reshape(values.shape)

    def reaction(self, support: Component | str | int = 0) -> Array:
        """(times, 6): the moment and the force of a support on its rod."""
        return self._stored("reactions", self._forward.result._support_number(support))

    def tendon_length(self, tendon: Component | str) -> Array:
        """The length of a tendon's route. The tendon is given by name, or as itself."""
        number, self.reads_model = self._forward.result.model.number_of(tendon), True
        return self._reading(
            ("tendon", number), lambda: Reading.route(self._result.layout, self._result.model, number)
        )[:, 0]

    def integrate(self, functional: Functional) -> Array:
        # By its turn, since an objective may build the functional anew each time that it is called.
        self._calls, self.reads_model, result = self._calls + 1, True, self._result
        if not isinstance(functional, Functional) or not functional.over_time:
            return self._reading(self._calls, lambda: result._integral(functional))[:, 0]
        (stages, weights), ends = self._forward.stages, np.array(self._forward.steps)
        shares = (weights * (ends <= self.times[:, None])[..., None]).reshape(len(self.times), -1)
        return self._read(
            self._calls,
            lambda: shares @ result._integral(functional).of(stages.data)[:, 0],
            lambda bar, bars: result._integral(functional).pull_back(
                stages.data, (bar @ shares)[..., None], bars.stages
            ),
        )

    @property
    def center_of_mass(self) -> Array:
        if self._result.mass > 0:
            return self._stored("first_moment") / self._stored("mass")[:, None]
        return self._result.layout.mean(lambda name, s: self.positions(s, name))

    @property
    def momentum(self) -> Array:
        return self._stored("momentum")

    @property
    def angular_momentum(self) -> Array:
        return self._stored("angular_momentum")

    def energy(self, name: str) -> Array:
        """An entry of the ledger, such as "actuation", "drag" or "elastic"."""
        choice(name, "energy", _ENERGIES)
        return self._stored(name)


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
    trace._calls = 0
    value = np.asarray(objective(trace), dtype=float)
    if value.ndim > 1 or not np.isfinite(value).all():
        raise InputError(f"an objective must return a finite number or a list of them, not {value}")
    return value


def frame_derivatives(objective: Objective, trace: Trace) -> tuple[Array, Bars]:
    """The value, and each entry's derivatives in the frames."""
    value = evaluate(objective, trace)
    bars = Bars(value.size)
    for series, pull_back in list(trace.series.values()):
        pull_back(_differences(objective, trace, series), bars)
    return value, bars


def _differences(objective: Objective, trace: Trace, series: Array) -> Array:
    """Central differences of the objective alone, which costs no solve."""
    step, flat, columns = 1e-6 * (abs(series).max() or 1.0), series.reshape(-1), []
    for i, kept in enumerate(flat.tolist()):
        sides = []
        for flat[i] in (kept - step, kept + step):
            sides.append(np.atleast_1d(evaluate(objective, trace)))
        flat[i] = kept
        columns.append((sides[1] - sides[0]) / (2 * step))
    return np.transpose(columns).reshape(-1, *series.shape)
