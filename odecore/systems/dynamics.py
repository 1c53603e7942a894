"""What every kind of system offers."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from odecore.checks import Array, Derives, brief, finite, named_vector, positions_of, settle
from odecore.errors import ConstraintError, InputError, unknown_name
from odecore.geometry.groups import Group
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.expressions import (
    Symbolic,
    aligned_latex,
    as_matrix,
    as_parameters,
    nodes,
    rate_equations,
    symbols_in,
    vocabulary,
)
from odecore.symbolic.translation import Translator, bind
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.manifold import Manifold
from odecore.systems.model import Model
from odecore.systems.regularity import require_regular

_UNVALUED = (
    "names",
    "angles",
    "vocabulary",
    "_symbols",
    "geometry",
    "vector_field",
    "force_response",
    "_checked",
)
"""What is derived from the formulas alone, and so holds for any values of the parameters."""


class Driven(NamedTuple):
    """x' under the inputs `u`, in the symbols of a system's parametric model."""

    u: Graph
    rate: Graph
    outputs: Mapping[str, Graph] = {}
    """Further quantities that a cost may use by name."""


class Dynamics(Derives):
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

    def with_parameters(self, values: Mapping[Any, float] | None = None, /, **named: float) -> Self:
        """The system with other values for some parameters. Nothing is derived again."""
        given = {**as_parameters({} if values is None else values), **as_parameters(named)}
        for name in given:
            self.require_variable(name)
        changed = copy.copy(self)
        settle(changed, parameters=as_parameters({**self.parameters, **given}))
        # A zero may change the structure: a wheel loses its mass, or a two-form its rank.
        if self._pattern == changed._pattern and set(self._symbols) <= set(self.parameters):
            settle(changed, parametric=self.parametric)
            vars(changed).update({name: value for name, value in vars(self).items() if name in _UNVALUED})
        return changed

    def project(self, state: Any, *, fixed: Any = (), time: float = 0.0) -> Array:
        """A state on the constraints near a rough one. The components named in `fixed` keep their values."""
        rough, time = named_vector(state, self.names, "the state"), finite(time, "time")
        found = self.manifold.projected(time, rough, positions_of(fixed, self.names, "state component"))
        for index in self.manifold.violated(time, found):
            raise ConstraintError(
                f"found no state near {rough.tolist()} that meets {self._invariant_name(index)}, whose "
                f"residual stayed at {self.manifold.residuals(time, found)[0][index]:.3g}; "
                "start nearer, or fix fewer components"
            )
        return found

    def input_field(self, inputs: Inputs) -> Symbolic:
        """The matrix that multiplies u in x'."""
        columns = self.input_columns(inputs)
        if isinstance(inputs, Forces):
            return self.force_response * columns
        return sp.ImmutableMatrix.vstack(sp.zeros(len(self.state) - columns.rows, columns.cols), columns)

    # What follows serves the solvers.

    @cached_property
    def parametric(self) -> Model:
        """The model in symbols for the parameters, in their order."""
        raise NotImplementedError

    @cached_property
    def model(self) -> Model:
        return self.parametric.at(self.parameters.values())

    @cached_property
    def manifold(self) -> Manifold:
        return Manifold(self.model)

    @property
    def own_inputs(self) -> tuple[Symbolic, ...]:
        """The inputs that stand in the system's own equations, for which `Inputs()` asks."""
        return ()

    def require_variable(self, name: str) -> None:
        """Refuse to vary what is no parameter."""
        if name not in self.parameters and name not in self._symbols:
            raise unknown_name("parameter", name, dict.fromkeys([*self.parameters, *self._symbols]))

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
        inputs = {u.name for u in self.own_inputs}
        others = {name: symbol for name, symbol in symbols_in(*self.formulas).items() if name not in inputs}
        return {self.time.name: self.time} | own | others

    def new_symbols(self) -> tuple[Graph, Graph, Graph]:
        """The time, state and parameters of a new model."""
        return ca.SX.sym("t"), ca.SX.sym("x", len(self.state)), ca.SX.sym("p", len(self.parameters))

    def translator(self, t: Graph, x: Graph, **others: Graph) -> Translator:
        """Turns formulas into CasADi, with the parameters as numbers."""
        return Translator({self.time.name: t, **self.parameters, **bind(self.state, x), **others})

    def parametric_translator(self, t: Graph, x: Graph, p: Graph, /, **others: Graph) -> Translator:
        values = dict(zip(self.parameters, ca.vertsplit(p)))
        return Translator({self.time.name: t, **values, **bind(self.state, x), **others})

    def graph(self, formulas: Symbolic) -> Graph:
        """Formulas in the symbols of the parametric model."""
        model = self.parametric
        return self.parametric_translator(model.t, model.x, model.p)(formulas)

    def driven_by(self, inputs: Inputs | None) -> Driven:
        if inputs is None:
            return Driven(ca.SX(0, 1), self.parametric.rate)
        columns = self.input_graph(inputs)
        u = ca.SX.sym("u", columns.size2())
        return Driven(u, self.parametric.rate + columns @ u)

    def input_symbols(self, count: int) -> tuple[Symbolic, ...]:
        """u1, u2, ..., or input1, input2, ... if the system has another use for one of those names."""
        usual = tuple(sp.symbols(f"u1:{count + 1}"))
        taken = any(u.name in self.vocabulary for u in usual)
        return self.own_inputs or (tuple(sp.symbols(f"input1:{count + 1}")) if taken else usual)

    def input_columns(self, inputs: Inputs) -> Symbolic:
        """The input matrix on the driven components."""
        if not isinstance(inputs, Inputs) or type(inputs) is Inputs:
            raise InputError(
                f"inputs must be Forces(...) or Accelerations(...), not {brief(inputs)}; Inputs() is for "
                "equations that hold u1, u2, ... themselves"
            )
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
        """`input_field` as an expression in the symbols of the parametric model."""
        model, columns = self.parametric, self.graph(self.input_columns(inputs))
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
        if self.pose_group is not None:
            self.pose_group.coordinates_of(state[: len(self.pose_group.coordinates)])
        require_regular(self.model, time, state)
        for index in self.manifold.violated(time, state):
            if index < self.model.constraints.numel():
                raise ConstraintError(
                    f"the initial state {state.tolist()} is off {self.constraint_name(index)}, whose "
                    f"residual is {self.manifold.residuals(time, state)[0][index]:.3g}; choose initial "
                    "data that satisfy it, or start from system.project(state)"
                )
        if not self.own_inputs and not np.isfinite(self.rate(state, time)).all():
            raise InputError(
                f"the equations are undefined at the initial state {state.tolist()}; start elsewhere"
            )
        return state

    def constraint_name(self, index: int) -> str:
        return f"constraint {index + 1}"

    def _invariant_name(self, index: int) -> str:
        if index < self.model.constraints.numel():
            return self.constraint_name(index)
        return f"|{self.names[self.model.unit_vectors[index - self.model.constraints.numel()]]}| = 1"

    @cached_property
    def _symbols(self) -> tuple[str, ...]:
        """The names in the formulas that need a value."""
        return tuple(name for name in self.vocabulary if name not in (self.time.name, *self.names))

    @property
    def _pattern(self) -> list[tuple[str, bool]]:
        return [(name, value == 0) for name, value in self.parameters.items()]

    @cached_property
    def _rate(self) -> Any:
        return self.model.function(self.model.rate)


def require_system(system: Any) -> Dynamics:
    if not isinstance(system, Dynamics):
        raise InputError(f"expected a system, such as a System or a FirstOrderSystem, not {brief(system)}")
    return system
