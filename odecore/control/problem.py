"""An optimal control problem."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from odecore.checks import settle
from odecore.control.formulation import Formulation
from odecore.control.pontryagin import ControlGeometry
from odecore.control.statement import Statement, as_duration
from odecore.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class ControlProblem(Statement):
    """Minimise ∫ running_cost dt + terminal_cost over the inputs u1, u2, ..., from t = 0.

    `start` and `end` fix components of the state; those that are None or unnamed are free. `end_equations`
    must vanish at the end, and `end_pose` is a pose on the system's group. A `duration` of (shortest,
    longest) is free between the two. The default running cost is ½ |u|². `input_bounds` is one (low, high)
    pair for all inputs, or one per input. Each of `path_constraints` is an inequality, or an expression
    kept ≥ 0.

    `periodic` components end as they start: all but the pose if True, or those named, or a mapping of
    what each gains. The pose ends at its start times `shift`. Each of `integral_constraints`, such as
    "u1**2 <= 3", bounds the integral of its left side. `design` maps parameters to the limits between
    which they are optimised too.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, formulation=Formulation(self))

    def __repr__(self) -> str:
        return (
            f"ControlProblem({self.system.names} from {self.start.tolist()} to {self.end} in {self.duration})"
        )

    @cached_property
    def formulation(self) -> Formulation:
        return Formulation(self)

    @cached_property
    def geometry(self) -> ControlGeometry:
        """The Lagrangian and Hamiltonian forms of the problem, as SymPy."""
        if self.system.own_inputs or self.integral_constraints:
            raise InputError(
                "these forms are derived only for Forces or Accelerations, with no integral constraints"
            )
        return ControlGeometry(self.system, self.inputs, self.input_symbols, self.running_cost)

    def moved(
        self, start: Any = None, end: Any = None, end_pose: Any = None, duration: Any = None
    ) -> "ControlProblem":
        """The problem with other boundary values. What was derived is kept if the same things are fixed."""
        moved = copy.copy(self)
        if start is not None:
            settle(moved, start=self._as_start(start))
        if end is not None:
            settle(moved, end=self._as_end(end))
        if end_pose is not None:
            settle(moved, end_pose=self._as_pose(end_pose, "end_pose"))
        if duration is not None:
            settle(moved, duration=as_duration(duration))
        same = moved._pattern() == self._pattern()
        settle(moved, formulation=self.formulation if same else Formulation(moved))
        return moved

    def _pattern(self) -> tuple[Any, ...]:
        free = (*np.isnan(self.start).tolist(), *(value is None for value in self.end))
        return free, self.end_pose is None, self.has_free_time
