"""An explicit first-order system."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from odecore.checks import settle
from odecore.errors import InputError
from odecore.symbolic.expressions import TIME, Symbolic, as_column, as_parameters, as_symbols, vocabulary
from odecore.symbolic.translation import ca
from odecore.systems.dynamics import Dynamics
from odecore.systems.model import Model


@dataclass(frozen=True, eq=False)
class FirstOrderSystem(Dynamics):
    """state' = vector_field(t, state). `constraints` are invariants that vanish on physical motions."""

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
        names = vocabulary((time, *state), self.parameters)
        settle(self, state=state, time=time, parameters=parameters)
        settle(self, vector_field=as_column(self.vector_field, names, "the vector field", len(state)))
        settle(self, constraints=as_column(self.constraints, names, "the constraints"))

    @cached_property
    def model(self) -> Model:
        t, x = ca.SX.sym("t"), ca.SX.sym("x", len(self.state))
        translate = self.translator(t, x)
        return Model(t, x, translate(self.vector_field), constraints=translate(self.constraints))
