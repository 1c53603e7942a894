"""A run that a script drives: observe, set inputs, advance, and go back."""

import copy
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from rodfem.analyses.snapshots import NEWER, as_begun
from rodfem.analyses.stepping import Stepper
from rodfem.errors import InputError
from rodfem.experiments.sensors import Sensor
from rodfem.lie import Array
from rodfem.model.component import Component
from rodfem.model.formula import Formula
from rodfem.model.model import Model
from rodfem.model.sampled import Sampled
from rodfem.model.values import count, items, positive
from rodfem.parallel import Comm, together
from rodfem.results.result import Frame, Result, check_resolution

Observation = dict[str, Any]
Controller = Callable[[Observation], Mapping[Any, Mapping[str, Any]] | None]
_ALWAYS_OBSERVED = ("time", "center_of_mass")


class Snapshot(dict[str, Array]):
    """Arrays by name. In memory it also keeps the inputs that were set to Python functions."""

    changes: dict[int, dict[str, Any]] | None = None


def _as_json(value: Any) -> Any:
    if isinstance(value, Formula):
        return {"formula": value.text, "parameters": dict(value.parameters)}
    if isinstance(value, Sampled):
        return {"samples": asdict(value)}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else {"function": repr(value)}


def _from_json(entry: dict[str, Any]) -> Any:
    if set(entry) == {"samples"}:
        return Sampled(**entry["samples"])
    if set(entry) == {"function"}:
        raise InputError(
            "this checkpoint had an input set to a Python function, which no file holds; set formulas instead"
        )
    return (
        Formula(entry["formula"], entry["parameters"]) if set(entry) == {"formula", "parameters"} else entry
    )


def _one_by_one(components: Any, values: Mapping[str, Any]) -> list[tuple[Any, Mapping[str, Any]]]:
    if not isinstance(components, tuple):
        return [(components, values)]
    columns = {
        name: items(x, f"{name}, with one for each component,", len(components))
        if isinstance(x, list | tuple) or np.ndim(x)
        else [x] * len(components)
        for name, x in values.items()
    }
    return [(one, {name: column[i] for name, column in columns.items()}) for i, one in enumerate(components)]


class Simulation:
    """Collective, as are its methods: every rank sees the same observations, and rank 0's numbers are set.

    `controller(observation)` is called `rate` times a second and returns {component: {input: value}}
    or None; those values hold until its next call. If it keeps an array in an attribute `state`,
    snapshots keep that too. With `record`, each advance and each such call adds a frame to `result()`.
    The other keywords are those of `simulate`.
    """

    def __init__(
        self,
        model: Model,
        *,
        sensors: Mapping[str, Sensor] | None = None,
        controller: Controller | None = None,
        rate: float | None = None,
        seed: int = 0,
        record: bool = True,
        tolerance: float = 1e-4,
        step: float | None = None,
        scheme: str = "auto",
        start: Result | None = None,
        comm: Comm | None = None,
    ) -> None:
        self.model, self._sensors, self._record = model, dict(sensors or {}), record
        for name, sensor in self._sensors.items():
            if not isinstance(sensor, Sensor) or not isinstance(name, str) or name in _ALWAYS_OBSERVED:
                raise InputError(
                    f"sensors must map names other than {_ALWAYS_OBSERVED} to sensors; {name!r} does not"
                )
        if (controller is None) != (rate is None) or not (controller is None or callable(controller)):
            raise InputError(
                "give both a controller, which is a function of the observation, and its rate, or neither"
            )
        self._controller, self._rate = controller, None if rate is None else positive(rate, "rate")
        self._seed = count(seed, "seed", 0)
        self._stepper = Stepper(
            model, 0.0, scheme=scheme, step=step, tolerance=tolerance, start=start, comm=comm
        )
        self._settings = {"tolerance": tolerance, "step": step, "scheme": scheme, "start": start}
        self._layout, self._comm = self._stepper.system.grid.layout, self._stepper.system.comm
        self._readers = {name: sensor.reader(self._stepper) for name, sensor in self._sensors.items()}
        self._changes: dict[int, dict[str, Any]] = {}
        self._noisy = [i for i, part in enumerate(model.components) if part.reseeded(0) is not part]
        self._take_inputs({})
        self._frames: list[Frame] = []
        self._now: Frame | None = None
        self._calls = 0
        #: Called after each advance and restore, as a live view is.
        self._watchers: list[Callable[[], None]] = []
        #: For each delayed sensor, rows of a time and the flattened reading then.
        self._past = {name: np.zeros((0, 0)) for name, sensor in self._sensors.items() if sensor.delay}
        self._remember()
        self._keep_frame()
        self._initial = self.snapshot()

    @property
    def time(self) -> float:
        return self._stepper.time

    def _frame(self) -> Frame:
        if self._now is None:
            self._now = self._stepper.frame()
        return self._now

    def _remember(self) -> None:
        for name, past in self._past.items():
            row = np.append(self.time, self._readers[name](self._frame()))
            needed = max(
                0, int(np.searchsorted(past[:, :1].ravel(), self.time - self._sensors[name].delay)) - 1
            )
            self._past[name] = np.vstack([past[needed:].reshape(-1, len(row)), row])

    def _readings(self) -> Observation:
        frame = self._frame()
        for number, (name, sensor) in enumerate(self._sensors.items()):
            if f"sensor {name}" not in frame:
                value = self._readers[name](frame)
                if sensor.delay:
                    times, *columns = self._past[name].T
                    value = np.reshape(
                        [np.interp(self.time - sensor.delay, times, c) for c in columns], value.shape
                    )
                if sensor.noise:  # drawn from the time, so that it needs no state
                    instant = np.float64(f"{self.time:.11g}")  # 0.1 + 0.2 is the same time as 0.3
                    random = np.random.default_rng([self._seed, number, int(instant.view(np.uint64))])
                    value = value + sensor.noise * random.standard_normal(value.shape)
                frame[f"sensor {name}"] = value
        return {name: frame[f"sensor {name}"].copy() for name in self._sensors}

    def observe(self) -> Observation:
        """`time`, `center_of_mass`, and each sensor's reading by its name."""
        frame = self._frame()
        if frame["mass"] > 0:
            center = frame["first_moment"] / frame["mass"]
        else:
            center = Result.of(self._layout, [frame], {}, None).center_of_mass[0]
        return {"time": self.time, "center_of_mass": center, **self._readings()}

    def set(self, component: Component | str | Sequence[Component | str], **values: Any) -> None:
        """Give inputs of a component, passed as itself or by name, new values from now on.

        For a tuple of components, each value is a list with an entry for each of them, or one for all.
        """
        self._obey({tuple(component) if isinstance(component, list) else component: values})

    def _obey(self, orders: Mapping[Any, Mapping[str, Any]]) -> None:
        """Plain numbers go in together. If one order is refused, those before it hold."""
        assembler, quick = self._stepper.system.assembler, dict[int, tuple[Component, Any]]()
        if self._comm.size > 1:
            plain = [
                {name: x for name, x in values.items() if np.asarray(x).dtype.kind in "fiub"}
                for values in orders.values()
            ]
            orders = {
                key: {**values, **own} for (key, values), own in zip(orders.items(), self._comm.bcast(plain))
            }
        try:
            for component, values in (one for order in orders.items() for one in _one_by_one(*order)):
                if (number := self.model.number_of(component)) in quick:
                    assembler.put_numbers({number: quick.pop(number)})
                old = assembler.inputs.components[number]
                if new := old.with_numbers(values):
                    quick[number] = new, values
                else:
                    self._stepper.set(number, old.with_values(**values))
                copied = {
                    name: v.copy() if isinstance(v, list | np.ndarray) else v for name, v in values.items()
                }
                self._changes[number] = self._changes.get(number, {}) | copied
        finally:
            assembler.put_numbers(quick)

    def advance(self, duration: float) -> None:
        """Go forward in time. After a SolveError, the simulation is at the last step that converged."""
        end = self.time + positive(duration, "duration")
        while self._rate is not None and (due := self._calls / self._rate) < end - 1e-9 / self._rate:
            self._go(due)
            self._control()
        self._go(end)

    def _control(self) -> None:
        assert self._controller is not None
        observation = self.observe()
        with together(self._comm):
            orders = self._controller(observation) or {}
            if not isinstance(orders, Mapping) or not all(isinstance(v, Mapping) for v in orders.values()):
                raise InputError("a controller must return {component: {input: value}}, or None")
        self._obey(orders)
        self._calls += 1

    def _go(self, end: float) -> None:
        stepper, control = self._stepper, self._stepper.control
        if end - stepper.time <= 1e-12 * end:
            return
        if end > control.horizon:
            control.horizon = 2 * end
            control.proposed = control.proposed or 0.01 * end
        stepper.system.refresh_coefficients()
        while stepper.time < end:
            self._now = None
            stepper.advance(end)
            self._remember()
        self._keep_frame()

    def _keep_frame(self) -> None:
        if self._record:
            self._readings()
            self._frames.append(self._frame())
        for watcher in self._watchers:
            watcher()

    def _present(self) -> tuple[Result, list[Component]]:
        """The frame and the components as they are now."""
        now = Result.of(self._layout, [self._frame()], self._flow_facts(), self.model, self._comm)
        return now, self._stepper.system.assembler.inputs.components

    def _flow_facts(self) -> dict[str, Any]:
        """A result finds a Stokes flow from its model, which does not know what has been set."""
        flow = self._stepper.system.flow
        return (
            {"flow_was_set": True}
            if flow and self._changes.get(flow.number, {}).keys() - {"viscosity"}
            else {}
        )

    def result(self) -> Result:
        """The frames so far, or the present one if none are recorded. `data["sensor NAME"]` has readings."""
        found = self._frames or [self._frame()]
        result = Result.of(
            self._layout,
            found,
            vars(self._stepper.integrator.newton.effort) | self._flow_facts(),
            self.model,
            self._comm,
        )
        check_resolution(result)
        self._stepper.checks.energy(self._stepper.books)
        return result

    def snapshot(self) -> Snapshot:
        """The whole state, which `restore` takes on any number of ranks."""
        snapshot = Snapshot(self._stepper.snapshot())
        snapshot.changes = dict(self._changes)
        snapshot["changes"] = np.frombuffer(
            json.dumps(self._changes, default=_as_json).encode(), dtype=np.uint8
        )
        snapshot["counters"] = np.array([self._seed, self._calls], dtype=np.uint64)
        snapshot["controller"] = np.array(getattr(self._controller, "state", ()), dtype=float)
        snapshot.update({f"past {name}": past for name, past in self._past.items()})
        return snapshot

    def _fits(self, snapshot: Mapping[str, Array]) -> bool:
        needed = self._initial.keys() - NEWER
        if "nodal earlier" in snapshot:  # its other arrays are for one stage
            return (
                self._stepper.shifts
                and needed <= snapshot.keys()
                and all(
                    snapshot[x].shape == self._initial[x].shape
                    for x in needed
                    if x.startswith(("nodal start", "ids"))
                )
            )
        sized = (name for name in needed if name.startswith(("nodal", "points")))
        return needed <= snapshot.keys() and all(snapshot[x].shape == self._initial[x].shape for x in sized)

    def _take_inputs(self, changes: Mapping[int, dict[str, Any]]) -> None:
        """Go to the model's own inputs, with these changes."""
        for number in {*changes, *self._changes, *self._noisy}:
            own = self.model.components[number].reseeded(self._seed)
            self._stepper.replace(number, own.with_values(**changes.get(number, {})))
        self._changes = dict(changes)

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Go back to a snapshot, and drop the frames recorded after it."""
        older = as_begun(self.model, snapshot) if isinstance(snapshot, Mapping) else self.model
        if older is not self.model and not self._fits(snapshot):
            twin = Simulation(**self.__getstate__()["arguments"] | {"model": older}, comm=self._comm)
            vars(self).update(vars(twin) if twin._fits(snapshot) else {})
        if not isinstance(snapshot, Mapping) or not self._fits(snapshot):
            raise InputError("this snapshot is not from a simulation of this model, scheme and sensors")
        changes = getattr(snapshot, "changes", None)
        if changes is None:
            stored = json.loads(snapshot["changes"].tobytes(), object_hook=_from_json)
            changes = {int(number): values for number, values in stored.items()}
        self._seed, self._calls = map(int, snapshot["counters"])
        self._take_inputs(changes)
        self._stepper.restore(dict(snapshot))
        self._now = None
        self._past = {name: np.array(snapshot[f"past {name}"]) for name in self._past}
        if hasattr(self._controller, "state"):
            self._controller.state = np.array(snapshot["controller"])  # type: ignore[union-attr]
        self._frames = [frame for frame in self._frames if frame["time"] < math.nextafter(self.time, 0)]
        self._keep_frame()

    def reset(self, seed: int | None = None) -> None:
        """Go back to t = 0 and the model's own inputs, with another seed for the noise if given."""
        self._initial["counters"][0] = self._seed if seed is None else count(seed, "seed", 0)
        self.restore(self._initial)

    def __getstate__(self) -> dict[str, Any]:
        """Collective. The solver does not travel: it is built again, on the default communicator."""
        arguments = {"model": self.model, "sensors": self._sensors, "record": self._record}
        arguments |= {"controller": self._controller, "rate": self._rate, **self._settings}
        return {
            "arguments": arguments,
            "now": self.snapshot(),
            "first": self._initial,
            "frames": self._frames,
        }

    def __setstate__(self, state: dict[str, Any], comm: Comm | None = None) -> None:
        Simulation.__init__(self, **state["arguments"], comm=comm)
        self.restore(state["now"])
        self._initial, self._frames = state["first"], list(state["frames"])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Simulation":
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo), self._comm)
        return twin
