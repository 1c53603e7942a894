"""Sensors: what a controller may know of a running simulation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.analyses.equilibrium import Equilibrium
from rodfem.analyses.stepping import Stepper
from rodfem.basis import gauss, lagrange, lobatto
from rodfem.errors import InputError
from rodfem.fem.grid import Grid
from rodfem.fem.points import Points
from rodfem.lie import Array, Indices
from rodfem.model.component import choice, place
from rodfem.model.muscles import route_slope
from rodfem.model.rod import Place
from rodfem.model.values import assign, non_negative
from rodfem.results.result import Frame

_OF_TENDONS = ("tension", "length")
#: What a reader is made for. Its argument keeps the name `stepper`, which is public.
Analysis = Stepper | Equilibrium
Reader = Callable[[Frame], Array]
#: Gives position, axes as rows and, if asked, the twist in those axes.
Motion = Callable[[Frame, bool], tuple[Array, Array, Array]]


def _point(grid: Grid, at: Place) -> Points:
    s = grid.model.rod(at.rod).at(at.s).s
    cells, xi = grid.rods[at.rod].locate(np.array([s]))
    return Points(grid.rods[at.rod], cells, xi[:, None], grid)


def motion_at(grid: Grid, at: Place) -> tuple[Indices, Motion]:
    """The nodes that move a place, and a function that reads its motion from theirs."""
    point = _point(grid, at)
    weights = point.basis(0)[0, 0]
    nodes, weights = point.nodes[0, abs(weights) > 1e-13], weights[abs(weights) > 1e-13]
    home, rest = point.grid.reference[nodes], point["frame"][0, 0].T
    arms, arm = home - home[0], (point["position"][0, 0] - home[0]).tolist()

    def at_node(frame: Frame, _moving: bool) -> tuple[Array, Array, Array]:
        pose = frame["pose"][nodes[0]]
        q = pose[:4].tolist()
        axes = np.array([lie.sandwich(q, axis) for axis in rest.tolist()])
        return home[0] + pose[4:], axes, (frame["twist"][nodes[0]].reshape(2, 3) @ axes.T).ravel()

    def motion(frame: Frame, moving: bool) -> tuple[Array, Array, Array]:
        pose = frame["pose"][nodes]
        moved = (arms + pose[:, 4:] - pose[0, 4:]).tolist()
        nodal = list(map(lie.displacement, pose[:, :4].tolist(), arms.tolist(), moved))
        Q, twist = (weights @ nodal).tolist(), np.zeros(6)
        if moving:
            body = lie.body_twist(
                Q, weights @ list(map(lie.push, frame["twist"][nodes].tolist(), moved, nodal))
            )
            twist = (np.array([body[:3], lie.add(body[3:], lie.cross(body[:3], arm))]) @ rest.T).ravel()
        axes = np.array([lie.sandwich(Q[:4], axis) for axis in rest.tolist()]) / lie.dot(Q[:4], Q[:4])
        return home[0] + pose[0, 4:] + lie.move(Q, arm), axes, twist

    return nodes, at_node if len(nodes) == 1 and not any(arm) else motion


@dataclass(frozen=True, eq=False)
class Sensor:
    """Reads its value of `delay` ago, plus Gaussian noise of standard deviation `noise`."""

    _: KW_ONLY
    noise: float = 0.0
    delay: float = 0.0

    def __post_init__(self) -> None:
        assign(self, noise=non_negative(self.noise, "noise"), delay=non_negative(self.delay, "delay"))

    def reader(self, stepper: Analysis) -> Reader:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Placed(Sensor):
    at: Place

    def __post_init__(self) -> None:
        super().__post_init__()
        place(self.at, "a sensor's place")

    def _field(self, stepper: Analysis, name: str) -> Reader:
        point = _point(stepper.system.grid, self.at)
        if name in ("strain", "stress"):
            (rows,), stations = point.on.point_rows(point.cells), gauss(point.on.degree)[0]
        else:
            (rows,), stations = point.on.cell_node_rows(point.cells), lobatto(point.on.degree + 1)[0]
        weights = lagrange(stations, point.xi[0, 0])
        return lambda frame: weights @ frame[name][rows]

    def _motion(self, stepper: Analysis) -> Motion:
        return motion_at(stepper.system.grid, self.at)[1]


@dataclass(frozen=True, eq=False)
class StrainSensor(_Placed):
    """The six strains."""

    def reader(self, stepper: Analysis) -> Reader:
        return self._field(stepper, "strain")


@dataclass(frozen=True, eq=False)
class StressSensor(_Placed):
    """Moment and force, in section axes."""

    def reader(self, stepper: Analysis) -> Reader:
        return self._field(stepper, "stress")


@dataclass(frozen=True, eq=False)
class FieldSensor(_Placed):
    """The field or the internal state that is named `field`."""

    field: str

    def reader(self, stepper: Analysis) -> Reader:
        read, shape = (
            self._field(stepper, f"field {self.field}"),
            stepper.system.grid.layout.field_on(self.at.rod, self.field).shape,
        )
        return lambda frame: read(frame).reshape(shape)


@dataclass(frozen=True, eq=False)
class PoseSensor(_Placed):
    """Four rows: the position, d1, d2 and d3."""

    def reader(self, stepper: Analysis) -> Reader:
        motion = self._motion(stepper)
        return lambda frame: np.vstack(motion(frame, False)[:2])


@dataclass(frozen=True, eq=False)
class SkinSensor(_Placed):
    """Normal load and friction per length, in section axes."""

    def reader(self, stepper: Analysis) -> Reader:
        motion, force = self._motion(stepper), self._field(stepper, "contact_force")
        return lambda frame: motion(frame, False)[1] @ force(frame)


@dataclass(frozen=True, eq=False)
class InertialSensor(_Placed):
    """Angular velocity, then acceleration less that of the model's `Gravity`, in section axes."""

    def reader(self, stepper: Analysis) -> Reader:
        motion, model = self._motion(stepper), stepper.system.model
        pulls = [i for i in model.spread[self.at.rod] if model.components[i].free_fall]
        length = model.rod(self.at.rod).length

        def read(frame: Frame) -> Array:
            _, axes, twist = motion(frame, True)
            acceleration = np.zeros(3)
            if not isinstance(stepper, Stepper):  # a small motion about an equilibrium
                acceleration = motion(frame | {"twist": frame["acceleration"]}, True)[2][3:] @ axes
            elif back := stepper.integrator.last_step * (
                0.5 if stepper.integrator.scheme.conserving else 0.02
            ):
                _, earlier_axes, earlier = motion(stepper.frame(stepper.time - back), True)
                acceleration = (twist[3:] @ axes - earlier[3:] @ earlier_axes) / back
            for number in pulls:
                gravity = stepper.system.assembler.inputs.components[number]
                acceleration -= [g(self.at.s, stepper.time, length) for g in gravity.free_fall]
            return np.concatenate([twist[:3], axes @ acceleration])

        return read


@dataclass(frozen=True, eq=False)
class TendonSensor(Sensor):
    """The `"length"` of a tendon's route, or the `"tension"` at its start; given as itself or by name."""

    tendon: Any
    quantity: str = "length"

    def __post_init__(self) -> None:
        super().__post_init__()
        choice(self.quantity, "quantity", _OF_TENDONS)

    def reader(self, stepper: Analysis) -> Reader:
        grid = stepper.system.grid
        tendon: Any = grid.model.components[number := grid.model.number_of(self.tendon)]
        if (label := grid.tendon_labels.get(number)) and (self.quantity == "tension" or tendon.discs):
            column = _OF_TENDONS.index(self.quantity)
            return lambda frame: np.array(frame[f"tendon {label}"][0, column])
        tendon.length_law()  # which only a tendon has
        if self.quantity == "tension":
            raise InputError("a run that release 1 began keeps no tensions; start it again")
        on = grid.rods[grid.model.rods_of(tendon)[0].name]
        points = Points(on, on.cells, gauss(on.degree)[0][None], grid)
        inputs: Any = tendon.inputs
        s, curvature = points.s.ravel(), points["reference_curvature"].reshape(-1, 3).T
        offset, slope = (
            [part(s, 0.0, points.length) for part in inputs[name]] for name in ("offset", "offset_slope")
        )
        weights = (points.cell_length * gauss(on.degree)[1]).ravel() * inputs["inside"](s, 0.0, points.length)

        def read(frame: Frame) -> Array:
            route = route_slope(frame["strain"][on.first_point :][: len(s)].T, curvature, offset, slope)
            return np.asarray(weights @ np.sqrt(lie.dot(route, route)))

        return read


@dataclass(frozen=True, eq=False)
class JointSensor(Sensor):
    """The angle, rate and torque of a hinge, given as itself or by name; a row for each of a list."""

    joint: Any

    def reader(self, stepper: Analysis) -> Reader:
        model = stepper.system.model
        listed = isinstance(self.joint, list | tuple)
        numbers = [model.number_of(joint) for joint in (self.joint if listed else [self.joint])]
        for number in (number for number in numbers if number not in model.hinges):
            raise InputError(f"a JointSensor needs a hinge, not {model.label(number)}")
        rows = np.array([model.hinges.index(number) for number in numbers], dtype=int)
        return lambda frame: frame["hinges"][rows if listed else rows[0]].copy()
