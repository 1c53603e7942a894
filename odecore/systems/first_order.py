"""An explicit first-order system."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from odecore.checks import settle
from odecore.errors import InputError
from odecore.numeric.graph import ca
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_parameters,
    as_symbols,
    symbols_in,
    vocabulary,
)
from odecore.symbolic.translation import bind
from odecore.systems.dynamics import Driven, Dynamics
from odecore.systems.inputs import Inputs, require_own
from odecore.systems.model import Model

MAX_INPUTS = 200
_INPUTS = {u.name: u for u in as_symbols([f"u{j + 1}" for j in range(MAX_INPUTS)], "inputs")}


@dataclass(frozen=True, eq=False)
class FirstOrderSystem(Dynamics):
    """state' = vector_field(t, state, u). `constraints` are invariants that vanish on physical motions.

    The inputs u1, u2, ... may enter the field in any way, and are zero in free motion.
    """

    state: Symbolic = field()
    vector_field: Symbolic = field()
    _: KW_ONLY
    constraints: Symbolic = ()
    time: Symbolic = TIME
    parameters: Mapping[Any, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        state, (time,) = as_symbols(self.state, "the state"), as_symbols([self.time], "time")
        if not state:
            raise InputError("the state is empty; name at least one component")
        parameters = as_parameters(self.parameters)
        names = _INPUTS | vocabulary((time, *state), self.parameters)
        settle(self, state=state, time=time, parameters=parameters)
        settle(self, vector_field=as_column(self.vector_field, names, "the vector field", len(state)))
        settle(self, constraints=as_column(self.constraints, names, "the constraints"))
        if self.constraints.has(*self.own_inputs):
            raise InputError("the constraints may not contain inputs; state those as `path_constraints`")

    @cached_property
    def own_inputs(self) -> tuple[Symbolic, ...]:
        taken = {self.time.name, *self.names, *self.parameters}
        used = {name: s for name, s in symbols_in(self.vector_field).items() if name not in taken}
        count = max((index + 1 for index, name in enumerate(_INPUTS) if name in used), default=0)
        for name in taken.intersection(list(_INPUTS)[:count]):
            raise InputError(f"the name {name!r} is used for an input and for something else; rename that")
        return tuple(used.get(name, _INPUTS[name]) for name in list(_INPUTS)[:count])

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return (self.vector_field, self.constraints)

    @cached_property
    def parametric(self) -> Model:
        t, x, p = self.new_symbols()
        translate = self.parametric_translator(t, x, p, **{u.name: 0.0 for u in self.own_inputs})
        return Model(
            t,
            x,
            p,
            translate(self.vector_field),
            constraints=translate(self.constraints),
            constraint_sizes=translate.term_sizes(self.constraints),
        )

    def driven_by(self, inputs: Inputs | None) -> Driven:
        if inputs is None or not self.own_inputs:
            return super().driven_by(inputs)
        require_own(inputs)
        model, u = self.parametric, ca.SX.sym("u", len(self.own_inputs))
        translate = self.parametric_translator(model.t, model.x, model.p, **bind(self.own_inputs, u))
        return Driven(u, translate(self.vector_field))
