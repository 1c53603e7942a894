"""The velocity equations of a system on their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import settle
from odecore.errors import InputError
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import split
from odecore.symbolic.expressions import Symbolic, column
from odecore.symbolic.sampling import generic_points
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs
from odecore.systems.model import Model

_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class VelocitySubsystem(Dynamics):
    """y' = f(y), for a system whose accelerations do not depend on its coordinates."""

    whole: Dynamics

    def __post_init__(self) -> None:
        whole = self.whole
        settle(self, state=whole.driven, time=whole.time, parameters=whole.parameters)
        if not self._ignores_coordinates(whole.model.rate, self._accelerations_size()):
            raise InputError(
                f"the equations of {self.state} involve {self._coordinates}; keep the whole state"
            )

    def with_parameters(
        self, values: Mapping[Any, float] | None = None, /, **named: float
    ) -> "VelocitySubsystem":
        return VelocitySubsystem(self.whole.with_parameters(values, **named))

    def require_variable(self, name: str) -> None:
        self.whole.require_variable(name)
        nearby = self.whole.with_parameters({name: 1.01 * self.parameters[name] or 0.01})
        VelocitySubsystem(nearby)

    @cached_property
    def parametric(self) -> Model:
        whole = self.whole.parametric
        conserved = self._ignores_coordinates(ca.repmat(whole.energy, whole.size))
        y, rate = self._lower(whole.x), self._frozen(self._lower(whole.rate))
        return Model(
            whole.t,
            y,
            whole.p,
            _collected(rate, y) if whole.loaded is None else rate,
            energy=self._frozen(whole.energy) if conserved else None,
        )

    @cached_property
    def vector_field(self) -> Symbolic:
        return self._pinned(column(self.whole.vector_field[len(self._coordinates) :]))

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return ()

    def input_field(self, inputs: Inputs) -> Symbolic:
        return self._pinned(self.whole.input_field(inputs)[-len(self.state) :, :])

    def input_graph(self, inputs: Inputs) -> Graph:
        graph = self.whole.input_graph(inputs)
        if not self._ignores_coordinates(graph):
            raise InputError(
                f"the effect of these inputs depends on {self._coordinates}; keep the whole state"
            )
        return self._frozen(self._lower(graph))

    @property
    def _coordinates(self) -> tuple[Symbolic, ...]:
        return self.whole.state[: -len(self.state)]

    @cached_property
    def _points(self) -> np.ndarray:
        """States with the same velocities, at which the equations are defined and well conditioned."""
        model = self.whole.model
        points = generic_points(model.size)[:18].round(3)
        points[:, model.positions :] = points[0, model.positions :]
        defined = np.isfinite(model.evaluate(model.rate, np.zeros(len(points)), points)).all(axis=(1, 2))
        if not defined.any():
            raise InputError("the equations are undefined near the origin; keep the whole state")
        return points[defined]

    def _accelerations_size(self) -> float:
        """The size of accelerations that are pure rounding residue is set by the squared velocities."""
        return float(np.abs(self._points[0, -len(self.state) :]).max() ** 2)

    def _lower(self, graph: Graph) -> Graph:
        return split(graph, self.whole.model.positions)[1]

    def _ignores_coordinates(self, graph: Graph, floor: float = 0.0) -> bool:
        values = self.whole.model.evaluate(self._lower(graph), np.full(len(self._points), 0.5), self._points)
        return bool(np.ptp(values, axis=0).max() <= _TOLERANCE * max(np.abs(values).max(), floor))

    def _frozen(self, graph: Graph) -> Graph:
        model = self.whole.model
        q = split(model.x, model.positions)[0]
        return ca.substitute(graph, q, ca.SX(ca.DM(self._points[0, : model.positions])))

    def _pinned(self, matrix: Symbolic) -> Symbolic:
        """Remove coordinates that simplification left in place though they cancel."""
        return matrix.xreplace({q: sp.Rational(str(v)) for q, v in zip(self._coordinates, self._points[0])})


def _collected(quadratics: Graph, y: Graph) -> Graph:
    """Each c + ½ yᵀ Q y by its coefficients, which is far cheaper than the graph it came from."""
    rows = []
    for entry in ca.vertsplit(ca.densify(quadratics)):
        constant, curvature = ca.substitute([entry, ca.hessian(entry, y)[0]], [y], [ca.SX.zeros(y.numel())])
        rows.append(constant + ca.dot(y, (curvature / 2) @ y))
    return ca.vertcat(*rows)
