"""A system with the values of its inputs."""

from functools import cached_property
from typing import Any

import numpy as np

from odecore.checks import Array
from odecore.errors import InputError
from odecore.numeric.evaluation import Batched
from odecore.numeric.graph import ca
from odecore.simulation.state_function import StateFunction
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs


class ControlLaw(StateFunction):
    """u(t, x), and the rate x' that it causes."""

    def __init__(self, system: Dynamics, inputs: Inputs | None, control: Any) -> None:
        if inputs is None and control is not None and system.own_inputs:
            inputs = Inputs()
        if (inputs is None) != (control is None):
            raise InputError(
                "give both `inputs`, such as Forces(on=...), and their values in `control`, or neither"
            )
        self.inputs, self.driven = inputs, system.driven_by(inputs)
        super().__init__(system, () if control is None else control, "the control", self.driven.u.numel())

    def rates(self, times: Array, states: Array) -> Array:
        return self._rates(times, states, self.along(times, states))[0][:, :, 0]

    def linearised(self, time: float, state: Array, sizes: Array) -> tuple[Array, Array, Array]:
        """x', its Jacobian in (x, parameters) with the loop closed, and its Jacobian in u."""
        rate, direct, authority = (part[0] for part in self._linearised([time], state, self.at(time, state)))
        if not self.is_signal:
            direct = direct + authority @ self.slopes(time, state, np.append(0.0, sizes))[:, 1:]
        return rate[:, 0], direct, authority

    @cached_property
    def _rates(self) -> Batched:
        model = self.system.model
        return Batched(model.compiled([model.t, model.x, self.driven.u], [self.driven.rate]))

    @cached_property
    def _linearised(self) -> Batched:
        model, (u, rate, _) = self.system.model, self.driven
        slopes = [ca.jacobian(rate, ca.vertcat(model.x, model.p)), ca.jacobian(rate, u)]
        return Batched(model.compiled([model.t, model.x, u], [rate, *slopes]))
