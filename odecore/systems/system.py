"""A mechanical system with linear constraints on a Lie algebroid."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from odecore.checks import Array, named_vector, settle
from odecore.errors import ConstraintError, FrameError, InputError, unknown_name
from odecore.geometry.algebroid import Algebroid
from odecore.geometry.distribution import Geometry
from odecore.geometry.frames import kernel_frame
from odecore.geometry.groups import Group
from odecore.geometry.growth import growth_vector
from odecore.numeric.graph import Graph
from odecore.numeric.linear import solve_definite
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_expression,
    as_matrix,
    as_parameters,
    as_symbols,
    column,
    inverse,
    jacobian,
    require_shape,
    symbols_in,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import generic_points, nonzero_entries
from odecore.systems import natural, validation
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Forces, Inputs
from odecore.systems.kinematic import KinematicSystem
from odecore.systems.manifold import CONSTRAINT_TOLERANCE
from odecore.systems.model import Model
from odecore.systems.reduced import Parts, Reduction, ambient_symbols
from odecore.systems.velocities import VelocitySubsystem


@dataclass(frozen=True, eq=False, repr=False)
class System(Dynamics):
    """Kinetic energy ½ ξᵀ metric ξ, a potential, and the constraints `constraints` ξ = 0.

    `space` is an `Algebroid`, or coordinates for ordinary mechanics with ξ = q'. The columns of `frame`
    span the allowed velocities, ξ = frame y; give the frame, the constraints or both. The state is
    (q, y), and `velocities` names y. `parameters` gives the other symbols their values. `forces`, in t, q
    and y, work on the components of ξ, or else on those of y. `holonomic` lists functions of q that the
    constraints conserve, and that must vanish at the start.
    """

    space: Any
    metric: Symbolic
    potential: Symbolic = 0
    constraints: Symbolic = None
    frame: Symbolic = None
    _: KW_ONLY
    velocities: Symbolic = None
    parameters: Mapping[Any, float] = field(default_factory=dict)
    forces: Symbolic = None
    holonomic: Symbolic = ()
    _kinetic_energy: Symbolic = None
    """½ ξᵀ metric ξ as `from_lagrangian` was given it. For a chain that is far cheaper than the metric."""

    def __post_init__(self) -> None:
        space = self.space if isinstance(self.space, Algebroid) else Algebroid.tangent_bundle(self.space)
        parameters = as_parameters(self.parameters)
        names = vocabulary(space.coordinates, self.parameters)
        metric = as_matrix(self.metric, names, "the metric")
        require_shape(metric, space.rank, space.rank, "the metric")
        potential = as_expression(self.potential, names, "the potential")
        constraints, frame = self._distribution(space, names, parameters)
        validation.require_metric(metric, frame, space.coordinates, parameters)
        default = [f"y{index + 1}" for index in range(frame.cols)]
        velocities = as_symbols(default if self.velocities is None else self.velocities, "velocities")
        if len(velocities) != frame.cols:
            raise InputError(f"the frame has {frame.cols} columns, but the velocities are {velocities}")
        vocabulary((*space.coordinates, *velocities), parameters)
        settle(self, space=space, metric=metric, potential=potential, constraints=constraints, frame=frame)
        settle(self, velocities=velocities, parameters=parameters, state=space.coordinates + velocities)
        settle(self, time=TIME if TIME.name not in {*names, *self.names} else sp.Symbol("time"))
        settle(self, holonomic=as_column(self.holonomic, names, "the holonomic constraints"))
        varying = {symbol.name: symbol for symbol in (self.time, *velocities)}
        if misplaced := set(symbols_in(*self._geometric_formulas)) & set(varying):
            raise InputError(
                f"a System may not depend on {', '.join(sorted(misplaced))}; use a LagrangianSystem"
            )
        if self._kinetic_energy is not None and not validation.is_energy_of(
            self._kinetic_energy, metric, ambient_symbols(space.rank)
        ):
            settle(self, _kinetic_energy=None)
        if self.holonomic:
            drift = jacobian(self.holonomic, space.coordinates) * space.anchor * frame
            for row, _ in nonzero_entries(drift, parameters):
                raise ConstraintError(
                    f"allowed motions change {self.holonomic[row]}; add its rate to `constraints`"
                )
        if self.forces is not None:
            settle(self, forces=self._as_covector(as_column(self.forces, names | varying, "the forces")))

    def _as_covector(self, forces: Symbolic) -> Symbolic:
        """Forces known only on the frame are extended to the covector of least norm."""
        if len(forces) not in self.frame.shape:
            raise InputError(
                f"give a force for each of the {self.frame.rows} components of ξ, or for each of "
                f"{self.velocities}, not {len(forces)}"
            )
        if len(forces) == self.frame.rows:
            return forces
        return self.frame * inverse(tidy(self.frame.T * self.frame)) * forces

    def _distribution(
        self, space: Algebroid, names: Mapping[str, Symbolic], parameters: Mapping[str, float]
    ) -> tuple[Symbolic, Symbolic]:
        constraints = (
            None if self.constraints is None else as_matrix(self.constraints, names, "the constraints")
        )
        if constraints is not None and len(constraints) == 0:
            constraints = None
        if constraints is not None:
            constraints = constraints.T if constraints.shape == (space.rank, 1) else constraints
            require_shape(constraints, constraints.rows, space.rank, "the constraints (one row each)")
            validation.require_independent(constraints, parameters)
            if constraints.rows >= space.rank:
                raise ConstraintError(
                    f"{constraints.rows} constraints on {space.rank} velocities allow no motion"
                )
        if self.frame is not None:
            frame = as_matrix(self.frame, names, "the frame")
            require_shape(frame, space.rank, max(frame.cols, 1), "the frame (one column per vector)")
        elif constraints is not None:
            frame = kernel_frame(constraints, space.coordinates, parameters)
        else:
            frame = sp.ImmutableMatrix(sp.eye(space.rank))
        validation.require_frame(frame, constraints, parameters)
        return constraints, frame

    @classmethod
    def from_lagrangian(
        cls,
        lagrangian: Symbolic,
        space: Any,
        rates: Symbolic,
        constraints: Symbolic = (),
        *,
        frame: Symbolic = None,
        velocities: Symbolic = None,
        parameters: Mapping[Any, float] | None = None,
        forces: Symbolic = None,
    ) -> "System":
        """From kinetic minus potential energy and constraint expressions, in the ambient `rates`."""
        space = space if isinstance(space, Algebroid) else Algebroid.tangent_bundle(space)
        parameters = {} if parameters is None else parameters
        metric, potential, rows, energy = natural.natural_parts(
            lagrangian, space, rates, constraints, parameters
        )
        system = cls(
            space,
            metric,
            potential,
            rows,
            frame,
            velocities=velocities,
            parameters=parameters,
            _kinetic_energy=energy,
        )
        if forces is None:
            return system
        xi = as_symbols(rates, "rates")
        forces = as_column(forces, system.vocabulary | vocabulary(xi), "the forces", len(xi))
        return replace(
            system, forces=forces.xreplace(dict(zip(xi, system.frame * column(system.velocities))))
        )

    def __repr__(self) -> str:
        return f"System(coordinates={self.coordinates}, velocities={self.velocities})"

    @property
    def coordinates(self) -> tuple[Symbolic, ...]:
        return tuple(self.space.coordinates)

    @cached_property
    def geometry(self) -> Geometry:
        """Projectors, brackets, Christoffel symbols and reaction forces, as SymPy."""
        return Geometry(self.space, self.metric, self.frame, self.potential, self.velocities, self.forces)

    @cached_property
    def vector_field(self) -> Symbolic:
        return column([*(self.geometry.anchor * column(self.velocities)), *self.geometry.acceleration])

    @cached_property
    def annihilator(self) -> Symbolic:
        """The constraint matrix, derived from the frame if it was not given."""
        if self.constraints is not None:
            return self.constraints
        return kernel_frame(self.frame.T, self.coordinates, self.parameters).T

    def with_pose(self) -> "System":
        """The system with its group's pose coordinates put at the front of the state."""
        return replace(self, space=self.space.with_pose())

    def reduced_by_planar_motions(self, pose: Symbolic) -> "System":
        """The system on its principal SE(2) bundle; `pose` names the coordinates (x, y, heading)."""
        space, metric, potential, constraints = natural.planar_reduction(self._parts, self.parameters, pose)
        return System(space, metric, potential, constraints, parameters=self.parameters)

    def velocity_subsystem(self) -> VelocitySubsystem:
        """The equations of y alone, when they do not involve q."""
        return VelocitySubsystem(self)

    def kinematic(self) -> KinematicSystem:
        """The system with its shape's rates as inputs, if those alone determine its body twist.

        They do if the constraints fix the twist, or if there are none and the momentum is zero. The
        `power` of the result is the sum of the squared rates.
        """
        return natural.kinematic_reduction(self._parts, self.parameters)

    def state_from(self, coordinates: Any, ambient_velocity: Any) -> Array:
        """The state (q, y) of an ambient velocity ξ, which must satisfy the constraints."""
        q = named_vector(coordinates, self.names[: len(self.coordinates)], "the coordinates")
        xi = named_vector(ambient_velocity, [f"xi{a + 1}" for a in range(self.space.rank)], "the velocity")
        rest = self.checked_start([*q, *np.zeros(self.frame.cols)])
        frame = self.model.evaluate(self.graph(self.frame), [0.0], rest)[0]
        y = np.linalg.lstsq(frame, xi)[0]
        if np.linalg.norm(frame @ y - xi) > CONSTRAINT_TOLERANCE * np.linalg.norm(xi):
            raise ConstraintError(
                f"the velocity {xi.tolist()} is off the constraints; "
                f"the nearest allowed one is {(frame @ y).tolist()}"
            )
        return np.concatenate([q, y])

    def growth_vector(self, at: Any = None) -> tuple[int, ...]:
        """The ranks spanned by the frame and its brackets of length 2, 3, ..., at q or at generic points."""
        if at is None:
            points = generic_points(len(self.coordinates))
        else:
            points = named_vector(at, self.names[: len(self.coordinates)], "the coordinates")[None]
        reduction = self.reduction
        return growth_vector(reduction.q, reduction.E, reduction.bracket, points, singular=at is not None)

    def is_bracket_generating(self, at: Any = None) -> bool:
        """Whether brackets of allowed velocities span all ambient ones: Chow's test of controllability."""
        return self.growth_vector(at)[-1] == self.space.rank

    # What follows serves the solvers.

    @cached_property
    def reduction(self) -> Reduction:
        """With the parameters as numbers."""
        return Reduction(self, self._parts, self.parameters.values())

    @cached_property
    def parametric(self) -> Model:
        return Reduction(self, self._parts).model()

    def require_variable(self, name: str) -> None:
        super().require_variable(name)
        if self.constraints is not None and name not in self._checked:
            others = {other: value for other, value in self.parameters.items() if other != name}
            if name in symbols_in(self.constraints, self.frame) and nonzero_entries(
                self.constraints * self.frame, others
            ):
                raise FrameError(
                    f"the frame meets the constraints only at {name} = {self.parameters[name]:g}; "
                    "give a frame that does so for any value"
                )
            self._checked.add(name)

    @cached_property
    def _checked(self) -> set[str]:
        """The parameters for whose every value the frame is known to hold."""
        return set()

    @property
    def _parts(self) -> Parts:
        given = (self.metric, self.frame, self.potential, self.constraints, self.holonomic, self.forces)
        return Parts(self.space, *given, self._kinetic_energy, lambda: self.annihilator)

    def constraint_name(self, index: int) -> str:
        count = len(self.holonomic)
        return f"holonomic constraint {index + 1}" if index < count else f"constraint {index - count + 1}"

    @property
    def pose_group(self) -> Group | None:
        return self.space.group if self.space.has_pose else None

    @property
    def driven(self) -> tuple[Symbolic, ...]:
        return tuple(self.velocities)

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        return self._geometric_formulas + (() if self.forces is None else (self.forces,))

    @property
    def _geometric_formulas(self) -> tuple[Symbolic, ...]:
        given = () if self.constraints is None else (self.constraints,)
        return (self.metric, self.potential, self.frame, self.space.anchor, self.holonomic, *given)

    @cached_property
    def force_response(self) -> Symbolic:
        return sp.Matrix.vstack(
            sp.zeros(len(self.coordinates), self.frame.cols), self.geometry.inverse_metric
        )

    def input_columns(self, inputs: Inputs) -> Symbolic:
        covectors = self._ambient_covectors(inputs)
        return super().input_columns(inputs) if covectors is None else self.frame.T * covectors

    def named_column(self, name: str, inputs: Inputs) -> Symbolic:
        if isinstance(inputs, Forces):
            if name not in self.names:
                raise unknown_name("place for a force", name, self.names)
            if self.names.index(name) < len(self.coordinates):
                return (self.space.anchor[self.names.index(name), :] * self.frame).T
        return super().named_column(name, inputs)

    def covector_graph(self, inputs: Inputs) -> Graph:
        """A force known only on the frame is extended to the covector of least norm."""
        if (covectors := self._ambient_covectors(inputs)) is not None:
            return self.graph(covectors)
        E, columns = self.graph(self.frame), self.graph(self.input_columns(inputs))
        if not isinstance(inputs, Forces):
            columns = E.T @ self.graph(self.metric) @ E @ columns
        return E @ solve_definite(E.T @ E, columns)

    def _ambient_covectors(self, inputs: Inputs) -> Symbolic | None:
        if not isinstance(inputs, Forces):
            return None
        if inputs.on and set(inputs.on) <= set(self.names[: len(self.coordinates)]):
            return self.space.anchor[[self.names.index(name) for name in inputs.on], :].T
        if not inputs.ambient or inputs.on is not None:
            return None
        given = sp.eye(self.space.rank) if inputs.matrix is None else inputs.matrix
        covectors = as_matrix(given, self.vocabulary, "the input matrix")
        require_shape(covectors, self.space.rank, max(covectors.cols, 1), "the ambient input matrix")
        return covectors
