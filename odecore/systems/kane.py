"""Kane's equations as they stand, for models that no Lagrangian in their coordinates describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from odecore.checks import settle
from odecore.errors import InputError, MetricError
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import along, equilibrated, solve_square, split, volume
from odecore.symbolic.expressions import Symbolic, as_parameters, column, jacobian, require_shape, vocabulary
from odecore.symbolic.translation import bind
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.model import Model, Regularity

_SINGULAR = MetricError, "the mass matrix becomes singular; use speeds that are regular here"
_SPEEDS_LOST = MetricError, "the coordinates' rates no longer give the speeds; import with keep_speeds=True"


@dataclass(frozen=True, eq=False, repr=False)
class KaneSystem(Dynamics):
    """q' = kinematics(t, q, u) and mass_matrix u' = forcing, as `from_mechanics` finds them.

    The last speeds depend on the others through `constraints`, whose rates are the last rows of the mass
    matrix. The state is (q, u), or (q, q') if `rates` names the q'.
    """

    coordinates: tuple[Symbolic, ...]
    speeds: tuple[Symbolic, ...]
    rates: tuple[Symbolic, ...]
    kinematics: Symbolic
    mass_matrix: Symbolic
    forcing: Symbolic
    holonomic: Symbolic
    constraints: Symbolic
    energy: Symbolic
    time: Symbolic = field()
    parameters: Mapping[str, float] = field()

    def __post_init__(self) -> None:
        vocabulary((self.time, *self.coordinates, *self.speeds, *self.rates), self.parameters)
        require_shape(self.kinematics, len(self.coordinates), 1, "the kinematic equations")
        require_shape(self.mass_matrix, len(self.speeds), len(self.speeds), "the mass matrix")
        require_shape(self.forcing, len(self.speeds), 1, "the forcing")
        settle(self, state=self.coordinates + (self.rates or self.speeds))
        settle(self, parameters=as_parameters(self.parameters))

    def __repr__(self) -> str:
        return f"KaneSystem(coordinates={self.coordinates}, velocities={self.driven})"

    @cached_property
    def vector_field(self) -> Symbolic:
        accelerations = self.mass_matrix.LUsolve(self.forcing)
        if not self.rates:
            return column([*self.kinematics, *accelerations])
        motion = column([1, *self.rates, *accelerations])
        slopes = jacobian(self.kinematics, (self.time, *self.coordinates, *self.speeds))
        offset = self.kinematics.xreplace(dict.fromkeys(self.speeds, sp.S.Zero))
        speeds = jacobian(self.kinematics, self.speeds).LUsolve(column(self.rates) - offset)
        return column([*self.rates, *(slopes * motion).xreplace(dict(zip(self.speeds, speeds)))])

    def input_field(self, inputs: Inputs) -> Symbolic:
        if isinstance(inputs, Forces):
            raise InputError("the effect of Forces on Kane's equations has no SymPy form; it is numerical")
        return super().input_field(inputs)

    # What follows serves the solvers.

    @property
    def driven(self) -> tuple[Symbolic, ...]:
        return self.rates or self.speeds

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return (
            self.kinematics,
            self.mass_matrix,
            self.forcing,
            self.holonomic,
            self.constraints,
            self.energy,
        )

    @cached_property
    def vocabulary(self) -> dict[str, Symbolic]:
        hidden = {u.name for u in self.speeds if self.rates}
        return {name: symbol for name, symbol in super().vocabulary.items() if name not in hidden}

    @cached_property
    def parametric(self) -> Model:
        t, x, p = self.new_symbols()
        q, velocities = split(x, len(self.coordinates))
        u = ca.SX.sym("u", len(self.speeds)) if self.rates else velocities
        translate = self.parametric_translator(t, x, p, **bind(self.speeds, u))
        drift, M = translate(self.kinematics), translate(self.mass_matrix)
        accelerations = solve_square(M, translate(self.forcing))
        response = solve_square(M, self._projection(translate(self.constraints), u))
        residuals = column([*self.holonomic, *self.constraints])
        parts = [translate(self.energy), translate(residuals), translate.term_sizes(residuals)]
        regularity = [Regularity(_squared_volume(M), _SINGULAR)]
        if self.rates:
            K = ca.jacobian(drift, u)
            speeds = solve_square(K, velocities - ca.substitute(drift, u, ca.SX.zeros(u.numel())))
            accelerations = along(drift, ca.vertcat(t, q, u), ca.vertcat(1, velocities, accelerations))
            accelerations, response, *parts = ca.substitute(
                [accelerations, K @ response @ K.T, *parts], [u], [ca.densify(speeds)]
            )
            drift, regularity = velocities, [Regularity(_squared_volume(K), _SPEEDS_LOST), *regularity]
        energy, constraints, sizes = parts
        return Model(
            t,
            x,
            p,
            rate=ca.vertcat(drift, accelerations),
            positions=q.numel(),
            response=ca.vertcat(ca.SX(q.numel(), u.numel()), response),
            energy=energy,
            constraints=constraints,
            constraint_sizes=sizes,
            regularity=tuple(regularity),
        )

    def input_columns(self, inputs: Inputs) -> Symbolic:
        columns = super().input_columns(inputs)
        if self.constraints and not isinstance(inputs, Forces):
            raise InputError("accelerations would break this model's constraints; use Forces")
        return columns

    def named_column(self, name: str, inputs: Inputs) -> Symbolic:
        if name not in self.names[: len(self.coordinates)]:
            return super().named_column(name, inputs)
        row = self.names.index(name)
        if self.rates:
            return sp.eye(len(self.rates))[:, row]
        return jacobian([self.kinematics[row]], self.speeds).T

    @staticmethod
    def _projection(constraints: Graph, u: Graph) -> Graph:
        """What a force on each speed adds to the forcing: its work along each independent speed."""
        count, free = constraints.numel(), u.numel() - constraints.numel()
        independent, dependent = ca.horzsplit(ca.jacobian(constraints, u), [0, free, u.numel()])
        frame = ca.vertcat(ca.SX.eye(free), -solve_square(dependent, independent))
        return ca.vertcat(frame.T, ca.SX(count, u.numel()))


def _squared_volume(matrix: Graph) -> Graph:
    rows = equilibrated(matrix)[0]
    return ca.fabs(volume(rows @ rows.T))
