"""How inputs u enter a system. The choice changes the optimal cost, so there is no default."""

from dataclasses import KW_ONLY, dataclass

from odecore.checks import brief, settle
from odecore.errors import InputError
from odecore.symbolic.expressions import Symbolic, as_symbols


def _frozen_rows(value: Symbolic) -> Symbolic:
    if hasattr(value, "as_immutable"):
        return value.as_immutable()
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_frozen_rows, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, eq=False)
class Inputs:
    """One input per column of `matrix` or per name in `on`; with neither, one per velocity.

    `Inputs()` itself stands for the u1, u2, ... that a system's own equations hold.
    """

    matrix: Symbolic = None
    _: KW_ONLY
    on: Symbolic = None

    def __post_init__(self) -> None:
        if self.on is not None:
            if self.matrix is not None:
                raise InputError("give inputs either a matrix or names in `on`, not both")
            settle(self, on=tuple(symbol.name for symbol in as_symbols(self.on, "`on`")))
        settle(self, matrix=_frozen_rows(self.matrix))


@dataclass(frozen=True, eq=False)
class Accelerations(Inputs):
    """y' = f + matrix u. `on` names the velocities that are driven."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Forces(Inputs):
    """G y' = G f + matrix u, so the inputs deliver the power yᵀ matrix u.

    `on` names velocities or coordinates: each input is then the force or torque that works on that
    velocity, or on the rate of that coordinate. With `ambient`, the columns of `matrix` are covectors
    in the basis of the metric, and not in the frame.
    """

    ambient: bool = False


def require_own(inputs: Inputs) -> None:
    if type(inputs) is not Inputs or inputs.matrix is not None or inputs.on is not None:
        raise InputError(f"this system's equations hold its inputs, so give Inputs(), not {brief(inputs)}")
