"""A general Lagrangian with affine, time-dependent, nonlinear or holonomic constraints."""

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import settle
from odecore.errors import ConstraintError, InputError
from odecore.numeric.graph import Graph
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_expression,
    as_parameters,
    as_symbols,
    column,
    gradient,
    inverse,
    jacobian,
    symbols_in,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import RANK_TOLERANCE, lowest_eigenvalue, sample, vanishes
from odecore.systems.chetaev import chetaev_model
from odecore.systems.dynamics import Dynamics
from odecore.systems.first_order import FirstOrderSystem
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.model import Model
from odecore.systems.validation import require_independent, require_positive_on_constraints


@dataclass(frozen=True, eq=False)
class LagrangianSystem(Dynamics):
    """L(t, q, v) with constraints φ(t, q, v) = 0, whose reactions lie along ∂φ/∂v (Chetaev's rule).

    The state is (q, v) with v = q'. `holonomic` lists constraints g(t, q) = 0, and `forces` is a
    generalised force per coordinate, such as friction.
    """

    lagrangian: Symbolic
    coordinates: Symbolic
    velocities: Symbolic
    constraints: Symbolic = ()
    _: KW_ONLY
    holonomic: Symbolic = ()
    forces: Symbolic = None
    time: Symbolic = TIME
    parameters: Mapping[Any, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        q, v = as_symbols(self.coordinates, "coordinates"), as_symbols(self.velocities, "velocities")
        if len(q) != len(v) or not q:
            raise InputError(f"give one velocity per coordinate, not {v} for {q}")
        (time,), parameters = as_symbols([self.time], "time"), as_parameters(self.parameters)
        names = vocabulary((time, *q, *v), self.parameters)
        settle(self, coordinates=q, velocities=v, state=q + v, time=time, parameters=parameters)
        settle(
            self,
            lagrangian=as_expression(self.lagrangian, names, "the Lagrangian"),
            constraints=as_column(self.constraints, names, "the constraints"),
            holonomic=as_column(self.holonomic, names, "the holonomic constraints"),
            forces=as_column(
                [0] * len(q) if self.forces is None else self.forces, names, "the forces", len(q)
            ),
        )
        if self.holonomic.has(*v):
            raise ConstraintError(
                "holonomic constraints may not contain velocities; move them to `constraints`"
            )
        for constraint in self.constraints:
            if not constraint.has(*v):
                raise ConstraintError(
                    f"the constraint {constraint} contains no velocity; move it to `holonomic`"
                )
        require_independent(self.normals, parameters)
        if set(symbols_in(self.metric)) <= {*self.parameters, *self.names, self.time.name}:
            require_positive_on_constraints(self.metric, self.normals, parameters)

    @cached_property
    def velocity_constraints(self) -> Symbolic:
        """The rates of the holonomic constraints, then the others."""
        return column([*self._rate_at_fixed_velocity(self.holonomic), *self.constraints])

    @cached_property
    def normals(self) -> Symbolic:
        """A = ∂φ/∂v."""
        return jacobian(self.velocity_constraints, self.velocities)

    @cached_property
    def momentum(self) -> Symbolic:
        return gradient(self.lagrangian, self.velocities)

    @cached_property
    def metric(self) -> Symbolic:
        """W = ∂²L/∂v²."""
        return jacobian(self.momentum, self.velocities)

    @cached_property
    def energy(self) -> Symbolic:
        return tidy(self.momentum.dot(column(self.velocities)) - self.lagrangian)

    @cached_property
    def multipliers(self) -> Symbolic:
        """κ = −(A W⁻¹ Aᵀ)⁻¹ (g + A W⁻¹ F), where φ' = g + A v' and W v' = F + Aᵀ κ."""
        g = self._rate_at_fixed_velocity(self.velocity_constraints)
        return tidy(-self._coupling * (g + self.normals * self._compliance * self._free_force))

    @cached_property
    def reaction_force(self) -> Symbolic:
        return tidy(self.normals.T * self.multipliers)

    @cached_property
    def vector_field(self) -> Symbolic:
        return column([*self.velocities, *tidy(self._compliance * (self._free_force + self.reaction_force))])

    def first_order(self, eliminate: Symbolic = ()) -> FirstOrderSystem:
        """The full form on (q, v), or the reduced one once φ = 0 is solved for the velocities named."""
        names = [symbol.name for symbol in as_symbols(eliminate, "eliminate")]
        gone = [v for v in self.velocities if v.name in names]
        constraints, solution = column([*self.holonomic, *self.velocity_constraints]), {}
        if names:
            count = len(self.velocity_constraints)
            solutions = (
                sp.solve(list(self.velocity_constraints), gone, dict=True) if len(gone) == count else []
            )
            if len(names) != count or len(solutions) != 1 or len(solutions[0]) != count:
                raise InputError(
                    f"the constraints do not determine {names} uniquely; name {count} of {self.velocities} "
                    f"that they do, such as {self._linear_velocities()}"
                )
            constraints, solution = self.holonomic, solutions[0]
        kept = [index for index, symbol in enumerate(self.state) if symbol not in gone]
        return FirstOrderSystem(
            [self.state[index] for index in kept],
            [tidy(self.vector_field[index].xreplace(solution)) for index in kept],
            constraints=constraints,
            time=self.time,
            parameters=self.parameters,
        )

    # What follows serves the solvers.

    @cached_property
    def parametric(self) -> Model:
        parts = (self.lagrangian, self.forces, self.holonomic, self.velocity_constraints)
        return chetaev_model(self, *parts, massless=self._is_massless)

    @property
    def driven(self) -> tuple[Symbolic, ...]:
        return tuple(self.velocities)

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return (self.lagrangian, self.constraints, self.holonomic, self.forces)

    @cached_property
    def force_response(self) -> Symbolic:
        W, A = self._compliance, self.normals
        return sp.Matrix.vstack(sp.zeros(W.rows), tidy(W - W * A.T * self._coupling * A * W))

    def input_columns(self, inputs: Inputs) -> Symbolic:
        columns = super().input_columns(inputs)
        if not isinstance(inputs, Forces) and not vanishes(self.normals * columns, self.parameters):
            raise ConstraintError(
                "these accelerations would break the constraints; use Forces, or allowed directions"
            )
        return columns

    def named_column(self, name: str, inputs: Inputs) -> Symbolic:
        if name in self.names[: len(self.coordinates)]:
            name = self.velocities[self.names.index(name)].name
        return super().named_column(name, inputs)

    def covector_graph(self, inputs: Inputs) -> Graph:
        columns = self.input_columns(inputs)
        covectors = columns if isinstance(inputs, Forces) else self.metric * columns
        return self.graph(covectors)

    def constraint_name(self, index: int) -> str:
        return f"the constraint {[*self.holonomic, *self.velocity_constraints][index]} = 0"

    def _rate_at_fixed_velocity(self, entries: Symbolic) -> Symbolic:
        return jacobian(entries, (self.time, *self.coordinates)) * column([1, *self.velocities])

    @cached_property
    def _compliance(self) -> Symbolic:
        """Adding Aᵀ φ' = 0 to the equations makes the metric regular where some velocity is massless."""
        return inverse(
            tidy(self.metric + self.normals.T * self.normals if self._is_massless else self.metric)
        )

    @cached_property
    def _coupling(self) -> Symbolic:
        return inverse(tidy(self.normals * self._compliance * self.normals.T))

    @cached_property
    def _free_force(self) -> Symbolic:
        force = (
            gradient(self.lagrangian, self.coordinates)
            + self.forces
            - self._rate_at_fixed_velocity(self.momentum)
        )
        if self._is_massless:
            return force - self.normals.T * self._rate_at_fixed_velocity(self.velocity_constraints)
        return force

    def _linear_velocities(self) -> tuple[Symbolic, ...]:
        for chosen in itertools.islice(itertools.combinations(self.velocities, self.normals.rows), 50):
            block = jacobian(self.velocity_constraints, chosen)
            if not block.has(*chosen) and not vanishes(
                column([block.det(method="berkowitz")]), self.parameters
            ):
                return chosen
        return ()

    @cached_property
    def _is_massless(self) -> bool:
        """Whether the metric is singular off the constraints."""
        (values,) = sample(self.parameters, self.metric)
        singular = len(values) and (np.abs(lowest_eigenvalue(values)) <= RANK_TOLERANCE).all()
        return bool(self.normals.rows and singular)
