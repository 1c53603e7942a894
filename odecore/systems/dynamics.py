"""What every kind of system offers."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import Array, brief, finite, named_vector
from odecore.errors import ConstraintError, InputError, unknown_name
from odecore.geometry.groups import Group
from odecore.symbolic.expressions import (
    Symbolic,
    aligned_latex,
    as_matrix,
    nodes,
    rate_equations,
    symbols_in,
    vocabulary,
)
from odecore.symbolic.translation import Graph, Translator, bind, ca
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.model import Model
from odecore.systems.regularity import require_regular

CONSTRAINT_TOLERANCE = 1e-8


class Dynamics:
    """A state x with x' = vector_field + input_field(inputs) u, in SymPy and in CasADi."""

    state: tuple[Symbolic, ...]
    time: Symbolic
    parameters: Mapping[str, float]
    vector_field: Symbolic
    force_response: Symbolic
    """The SymPy form of `model.response`."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the state's components, in order."""
        return tuple(symbol.name for symbol in self.state)

    @property
    def equations(self) -> tuple[Symbolic, ...]:
        """The first-order equations of free motion."""
        return rate_equations(self.state, self.vector_field, self.time)

    def latex(self) -> str:
        return aligned_latex(
            (rf"\dot{{{sp.latex(x)}}}", rate) for x, rate in zip(self.state, self.vector_field)
        )

    def rate(self, state: Any, time: float = 0.0) -> Array:
        """x' in free motion, as numbers."""
        point = named_vector(state, self.names, "the state")
        return np.array(self._rate(finite(time, "time"), point)).ravel()

    def input_field(self, inputs: Inputs) -> Symbolic:
        """The matrix that multiplies u in x'."""
        columns = self.input_columns(inputs)
        if isinstance(inputs, Forces):
            return self.force_response * columns
        return sp.ImmutableMatrix.vstack(sp.zeros(len(self.state) - columns.rows, columns.cols), columns)

    # What follows serves the solvers.

    @cached_property
    def model(self) -> Model:
        raise NotImplementedError

    @property
    def pose_group(self) -> Group | None:
        """The group whose coordinates begin the state, if any."""
        return None

    @property
    def driven(self) -> tuple[Symbolic, ...]:
        """The trailing components of the state on which inputs act."""
        return self.state

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        """The expressions that describe the system."""
        return (self.vector_field,)

    @cached_property
    def angles(self) -> frozenset[str]:
        """The components that stand inside a sine, cosine or tangent."""
        waves = [node for node in nodes(*self.formulas) if isinstance(node, sp.sin | sp.cos | sp.tan)]
        return frozenset(symbols_in(*waves)) & frozenset(self.names)

    @cached_property
    def vocabulary(self) -> dict[str, Symbolic]:
        """The symbols that a cost, a control law or an input matrix may use."""
        own = vocabulary(self.state, self.parameters)
        return {self.time.name: self.time} | own | symbols_in(*self.formulas)

    def translator(self, t: Graph, x: Graph, **others: Graph) -> Translator:
        return Translator({self.time.name: t, **self.parameters, **bind(self.state, x), **others})

    def input_columns(self, inputs: Inputs) -> Symbolic:
        """The input matrix on the driven components."""
        if not isinstance(inputs, Inputs) or type(inputs) is Inputs:
            raise InputError(f"inputs must be Forces(...) or Accelerations(...), not {brief(inputs)}")
        size = len(self.driven)
        if inputs.on is not None:
            columns = sp.Matrix.hstack(sp.zeros(size, 0), *(self.named_column(n, inputs) for n in inputs.on))
        elif inputs.matrix is None:
            columns = sp.eye(size)
        else:
            columns = as_matrix(inputs.matrix, self.vocabulary, "the input matrix")
        if columns.rows != size or columns.cols == 0:
            raise InputError(
                f"the input matrix needs one row for each of {self.driven} and one column per input, "
                f"not the shape {columns.rows} x {columns.cols}"
            )
        return sp.ImmutableMatrix(columns)

    def named_column(self, name: str, inputs: Inputs) -> Symbolic:
        driven = [symbol.name for symbol in self.driven]
        if name not in driven:
            raise unknown_name("place for an input", name, driven)
        return sp.eye(len(driven))[:, driven.index(name)]

    def input_graph(self, inputs: Inputs) -> Graph:
        """`input_field` as an expression in the model's time and state."""
        model = self.model
        columns = self.translator(model.t, model.x)(self.input_columns(inputs))
        if not isinstance(inputs, Forces):
            return ca.vertcat(ca.SX(model.size - columns.size1(), columns.size2()), columns)
        if model.response is None:
            raise InputError("this system has no inertia for forces to act on; use Accelerations")
        return model.response @ columns

    def covector_graph(self, inputs: Inputs) -> Graph:
        """The applied covector of each input, for systems that have a multiplier form."""
        raise NotImplementedError

    def checked_start(self, start: Any, time: float = 0.0) -> Array:
        """The initial state, once it is known to be regular and on the constraints."""
        state = named_vector(start, self.names, "the initial state")
        require_regular(self.model, time, state)
        values, sizes, rate = (np.array(value).ravel() for value in self._start_checks(time, state))
        for index, value in enumerate(values):
            if not abs(value) <= CONSTRAINT_TOLERANCE * sizes[index] and value != 0:
                raise ConstraintError(
                    f"the initial state {state.tolist()} is off {self.constraint_name(index)}, whose "
                    f"residual is {value:.3g}; choose initial data that satisfy it"
                )
        if not np.isfinite(rate).all():
            raise InputError(
                f"the equations are undefined at the initial state {state.tolist()}; start elsewhere"
            )
        return state

    def constraint_name(self, index: int) -> str:
        return f"constraint {index + 1}"

    @cached_property
    def _rate(self) -> Any:
        return self.model.function(self.model.rate)

    @cached_property
    def _start_checks(self) -> Any:
        model = self.model
        point, sizes = ca.vertcat(model.t, model.x), model.constraint_sizes
        if sizes is None:
            sizes = ca.fabs(ca.jacobian(model.constraints, point)) @ ca.fabs(point)
        return model.function(model.constraints, sizes, model.rate)


def require_system(system: Any) -> Dynamics:
    if not isinstance(system, Dynamics):
        raise InputError(
            f"expected a System, LagrangianSystem, FirstOrderSystem or Birkhoffian, not {brief(system)}"
        )
    return system
