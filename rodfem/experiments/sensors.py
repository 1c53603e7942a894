"""Sensors: what a controller may know of a running simulation."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.analyses.stepping import Stepper
from rodfem.basis import gauss, lagrange, lobatto
from rodfem.errors import InputError
from rodfem.fem.points import Points
from rodfem.lie import Array
from rodfem.model.component import place
from rodfem.model.muscles import route_slope
from rodfem.model.rod import Place
from rodfem.model.values import assign, non_negative
from rodfem.results.result import Frame

Reader = Callable[[Frame], Array]


@dataclass(frozen=True, eq=False)
class Sensor:
    """Reads its value of `delay` ago, plus Gaussian noise of standard deviation `noise`."""

    _: KW_ONLY
    noise: float = 0.0
    delay: float = 0.0

    def __post_init__(self) -> None:
        assign(self, noise=non_negative(self.noise, "noise"), delay=non_negative(self.delay, "delay"))

    def reader(self, stepper: Stepper) -> Reader:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Placed(Sensor):
    at: Place

    def __post_init__(self) -> None:
        super().__post_init__()
        place(self.at, "a sensor's place")

    def _point(self, stepper: Stepper) -> Points:
        grid = stepper.system.grid
        s = grid.model.rod(self.at.rod).at(self.at.s).s
        cells, xi = grid.rods[self.at.rod].locate(np.array([s]))
        return Points(grid.rods[self.at.rod], cells, xi[:, None], grid)

    def _field(self, stepper: Stepper, name: str) -> Reader:
        point = self._point(stepper)
        if name in ("strain", "stress"):
            (rows,), stations = point.on.point_rows(point.cells), gauss(point.on.degree)[0]
        else:
            (rows,), stations = point.on.cell_node_rows(point.cells), lobatto(point.on.degree + 1)[0]
        weights = lagrange(stations, point.xi[0, 0])
        return lambda frame: weights @ frame[name][rows]

    def _motion(self, stepper: Stepper) -> Callable[[Frame, bool], tuple[Array, Array, Array]]:
        """A function that gives position, axes as rows and, if asked, the twist in those axes."""
        point = self._point(stepper)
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

        return at_node if len(nodes) == 1 and not any(arm) else motion


@dataclass(frozen=True, eq=False)
class StrainSensor(_Placed):
    """The six strains."""

    def reader(self, stepper: Stepper) -> Reader:
        return self._field(stepper, "strain")


@dataclass(frozen=True, eq=False)
class StressSensor(_Placed):
    """Moment and force, in section axes."""

    def reader(self, stepper: Stepper) -> Reader:
        return self._field(stepper, "stress")


@dataclass(frozen=True, eq=False)
class FieldSensor(_Placed):
    """The field or the internal state that is named `field`."""

    field: str

    def reader(self, stepper: Stepper) -> Reader:
        read, shape = (
            self._field(stepper, f"field {self.field}"),
            stepper.system.grid.layout.field_on(self.at.rod, self.field).shape,
        )
        return lambda frame: read(frame).reshape(shape)


@dataclass(frozen=True, eq=False)
class PoseSensor(_Placed):
    """Four rows: the position, d1, d2 and d3."""

    def reader(self, stepper: Stepper) -> Reader:
        motion = self._motion(stepper)
        return lambda frame: np.vstack(motion(frame, False)[:2])


@dataclass(frozen=True, eq=False)
class SkinSensor(_Placed):
    """Normal load and friction per length, in section axes."""

    def reader(self, stepper: Stepper) -> Reader:
        motion, force = self._motion(stepper), self._field(stepper, "contact_force")
        return lambda frame: motion(frame, False)[1] @ force(frame)


@dataclass(frozen=True, eq=False)
class InertialSensor(_Placed):
    """Angular velocity, then acceleration less that of the model's `Gravity`, in section axes."""

    def reader(self, stepper: Stepper) -> Reader:
        motion, model = self._motion(stepper), stepper.system.model
        pulls = [i for i in model.spread[self.at.rod] if model.components[i].free_fall]
        length = model.rod(self.at.rod).length

        def read(frame: Frame) -> Array:
            _, axes, twist = motion(frame, True)
            acceleration = np.zeros(3)
            if back := stepper.integrator.last_step * (0.5 if stepper.integrator.scheme.conserving else 0.02):
                _, earlier_axes, earlier = motion(stepper.frame(stepper.time - back), True)
                acceleration = (twist[3:] @ axes - earlier[3:] @ earlier_axes) / back
            for number in pulls:
                gravity = stepper.system.assembler.inputs.components[number]
                acceleration -= [g(self.at.s, stepper.time, length) for g in gravity.free_fall]
            return np.concatenate([twist[:3], axes @ acceleration])

        return read


@dataclass(frozen=True, eq=False)
class TendonSensor(Sensor):
    """The length of a tendon's route. The tendon is given as itself or by name."""

    tendon: Any

    def reader(self, stepper: Stepper) -> Reader:
        grid = stepper.system.grid
        tendon = grid.model.components[grid.model.number_of(self.tendon)]
        tendon.length_law()  # which only a tendon has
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

    def reader(self, stepper: Stepper) -> Reader:
        model = stepper.system.model
        listed = isinstance(self.joint, list | tuple)
        numbers = [model.number_of(joint) for joint in (self.joint if listed else [self.joint])]
        for number in (number for number in numbers if number not in model.hinges):
            raise InputError(f"a JointSensor needs a hinge, not {model.label(number)}")
        rows = np.array([model.hinges.index(number) for number in numbers], dtype=int)
        return lambda frame: frame["hinges"][rows if listed else rows[0]].copy()
