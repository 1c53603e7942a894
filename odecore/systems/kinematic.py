"""Locomotion without momentum: the rates of the shape determine the body twist."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from odecore.checks import Array, brief, settle
from odecore.errors import ConstraintError, InputError, MetricError
from odecore.geometry.groups import SE2, Group, as_group
from odecore.numeric.evaluation import Batched
from odecore.numeric.graph import Graph, ca
from odecore.numeric.linear import penalties, solve_definite, solve_square, split, volume
from odecore.plotting import shape_space
from odecore.symbolic.expressions import (
    TIME,
    Symbolic,
    as_column,
    as_expression,
    as_matrix,
    as_parameters,
    as_symbols,
    column,
    gradient,
    inverse,
    jacobian,
    require_shape,
    symbols_in,
    tidy,
    vocabulary,
)
from odecore.symbolic.sampling import IDENTITY_TOLERANCE, RANK_TOLERANCE, Sampler, lowest_eigenvalue, rank
from odecore.symbolic.translation import bind
from odecore.systems.dynamics import Driven, Dynamics
from odecore.systems.inputs import Inputs, require_own
from odecore.systems.model import Model, Regularity

MAX_SHAPE = 100
_UNDETERMINED = ConstraintError, "the shape's rates no longer determine the twist; avoid this shape"
_NEGATIVE = MetricError, "some twist meets negative drag; check the signs of lengths and coefficients"


class _Balance(NamedTuple):
    twist: Graph
    power: Graph
    regularity: Regularity


@dataclass(frozen=True, eq=False, repr=False)
class KinematicSystem(Dynamics):
    """A body on a `group` that moves by changing its `shape`. The state is (pose, shape).

    The inputs u1, u2, ... are the shape's rates, and xi1, xi2, ... name the body twist. `constraints` are
    linear in those. Of the twists that they allow, the body takes the one with the least `drag`, a
    quadratic form that is the power lost to the surroundings. A cost may use the name `power`: it is
    `effort` if that is given, or else `drag`, or else |u|².
    """

    group: Group
    shape: Symbolic
    _: KW_ONLY
    drag: Symbolic = None
    constraints: Symbolic = ()
    effort: Symbolic = None
    parameters: Mapping[Any, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shape, group = as_symbols(self.shape, "shape coordinates"), as_group(self.group)
        if not 1 <= len(shape) <= MAX_SHAPE:
            raise InputError(f"a shape needs from 1 to {MAX_SHAPE} coordinates, not {len(shape)}")
        vocabulary((TIME, *group.coordinates, *shape, *velocity_symbols(group, len(shape))), self.parameters)
        names = vocabulary((*shape, *velocity_symbols(group, len(shape))), self.parameters)
        settle(self, shape=shape, state=group.coordinates + shape, time=TIME)
        settle(self, parameters=as_parameters(self.parameters))
        settle(self, constraints=as_column(self.constraints, names, "the constraints"))
        for name in ("drag", "effort"):
            if getattr(self, name) is not None:
                settle(self, **{name: as_expression(getattr(self, name), names, f"the {name}")})
        for name in {TIME.name, *map(str, group.coordinates)} & set(symbols_in(*self._given)):
            raise InputError(f"a KinematicSystem may not depend on {name}; use a FirstOrderSystem")
        self._require_determined()

    @classmethod
    def from_links(
        cls,
        shape: Symbolic,
        links: Symbolic,
        *,
        drag: Symbolic,
        parameters: Mapping[Any, float] | None = None,
    ) -> "KinematicSystem":
        """Slender links in a plane, by resistive force theory.

        Each row of `links` is (x, y, angle, length): a link's centre and direction in the body's axes, as
        formulas in the shape. `drag` is (along, across), per unit of length and speed.
        """
        shape, values = as_symbols(shape, "shape coordinates"), {} if parameters is None else parameters
        names = vocabulary(shape, as_parameters(values))
        rows, (along, across) = as_matrix(links, names, "the links"), as_column(drag, names, "drag", 2)
        require_shape(rows, max(rows.rows, 1), 4, "the links (x, y, angle, length)")
        if rows[:, 3].has(*shape):
            raise InputError("the links' lengths may not depend on the shape; state `drag` as a formula")
        forward, leftward, turn, *rates = velocity_symbols(SE2, len(shape))
        powers = []
        for x, y, angle, length in rows.tolist():
            dx, dy, spin = jacobian([x, y, angle], shape) * column(rates)
            vx, vy, cos, sin = forward - turn * y + dx, leftward + turn * x + dy, sp.cos(angle), sp.sin(angle)
            sideways = (cos * vy - sin * vx) ** 2 + (length * (turn + spin)) ** 2 / 12
            powers.append(length * (along * (cos * vx + sin * vy) ** 2 + across * sideways))
        return cls(SE2, shape, drag=sp.Add(*powers), parameters=values)

    def __repr__(self) -> str:
        return f"KinematicSystem({self.group}, shape={self.shape})"

    def connection(self, shape: Any) -> Array:
        """The local connection A, with twist = −A · (shape rates). Shape (..., twist, shape)."""
        return self._over_shapes(self._connection, shape)

    def curvature(self, shape: Any) -> Array:
        """−dA + [A, A], shape (..., twist, shape, shape).

        A small loop, anticlockwise in coordinates i and j, moves the body by [:, i, j] times its area.
        """
        values = self._over_shapes(self._curvature, shape)
        return values.reshape(*values.shape[:-1], len(self.shape), len(self.shape))

    def metric(self, shape: Any) -> Array:
        """The matrix D with power = uᵀ D u. Shape (..., shape, shape)."""
        return self._over_shapes(self._metric, shape)

    def plot_connection(self, gait: Any = None, *, plane: Any = None, limits: Any = None) -> Any:
        """A figure of each row of −A as a vector field on a `plane` of two shape coordinates."""
        return shape_space.connection(shape_space.Slice(self, gait, plane, limits))

    def plot_curvature(self, gait: Any = None, *, plane: Any = None, limits: Any = None) -> Any:
        """A figure of each component of the curvature over a `plane`, with the `gait` drawn on it."""
        return shape_space.curvature(shape_space.Slice(self, gait, plane, limits))

    @cached_property
    def vector_field(self) -> Symbolic:
        xi = self._twist_symbols
        stationary = gradient(self.drag, xi) if self._has_freedom else sp.zeros(len(xi), 1)
        rest, normals = dict.fromkeys(xi, sp.S.Zero), jacobian(self.constraints, xi)
        blocks = [[jacobian(stationary, xi), normals.T], [normals, sp.zeros(normals.rows)]]
        matrix = sp.Matrix.vstack(*(sp.Matrix.hstack(*row) for row in blocks))
        twist = -inverse(tidy(matrix))[: len(xi), :] * column([*stationary, *self.constraints]).xreplace(rest)
        return column([*(self.group.anchor(self.group.coordinates) * twist), *self.own_inputs])

    # What follows serves the solvers.

    @property
    def own_inputs(self) -> tuple[Symbolic, ...]:
        return velocity_symbols(self.group, len(self.shape))[self.group.dimension :]

    @property
    def pose_group(self) -> Group:
        return self.group

    @property
    def formulas(self) -> tuple[Symbolic, ...]:
        at_rest = dict.fromkeys(self._twist_symbols, self.own_inputs[0])
        return (self.group.anchor(self.group.coordinates), *(part.xreplace(at_rest) for part in self._given))

    @cached_property
    def parametric(self) -> Model:
        t, x, p = self.new_symbols()
        regularity = self._balance(t, x, p, ca.SX.zeros(len(self.shape))).regularity
        quaternion = self.group.quaternion
        return Model(
            t,
            x,
            p,
            ca.SX.zeros(x.numel()),
            positions=x.numel(),
            unit_vectors=() if quaternion is None else (quaternion,),
            quaternion=quaternion,
            regularity=(regularity,),
        )

    def driven_by(self, inputs: Inputs | None) -> Driven:
        if inputs is None:
            return super().driven_by(inputs)
        require_own(inputs)
        u, (twist, power, _) = self._moving
        rate = ca.vertcat(self.graph(self.group.anchor(self.group.coordinates)) @ twist, u)
        return Driven(u, rate, {"power": power})

    @property
    def _given(self) -> list[Symbolic]:
        return [part for part in (self.constraints, self.drag, self.effort) if part is not None]

    @property
    def _twist_symbols(self) -> tuple[Symbolic, ...]:
        return velocity_symbols(self.group, 0)

    @property
    def _has_freedom(self) -> bool:
        return len(self.constraints) < self.group.dimension

    @cached_property
    def _moving(self) -> tuple[Graph, _Balance]:
        model, u = self.parametric, ca.SX.sym("u", len(self.shape))
        return u, self._balance(model.t, model.x, model.p, u)

    def _balance(self, t: Graph, x: Graph, p: Graph, u: Graph) -> _Balance:
        """The twist of least drag with A ξ + b = 0, which is the one that leaves no net force."""
        xi = ca.SX.sym("xi", self.group.dimension)
        translate = self.parametric_translator(
            t, x, p, **bind(self._twist_symbols, xi), **bind(self.own_inputs, u)
        )
        residuals, drag = translate(self.constraints), ca.SX(0) if self.drag is None else translate(self.drag)
        resistance, force = ca.hessian(drag, xi)
        R, f, A, b = ca.substitute(
            [resistance, force, ca.jacobian(residuals, xi), residuals], [xi], [ca.SX.zeros(xi.numel())]
        )
        if self._has_freedom:
            if A.size1():
                stiffened = A.T @ penalties(R, A)
                R, f = R + stiffened @ A, f + stiffened @ b
            free, yielding = -solve_definite(R, f), solve_definite(R, A.T)
            twist = free - yielding @ solve_definite(A @ yielding, A @ free + b)
            regularity = Regularity(volume(R) * volume(A @ A.T), _UNDETERMINED, _NEGATIVE)
        else:
            twist, regularity = -solve_square(A, b), Regularity(ca.det(A) ** 2, _UNDETERMINED)
        spent = self.drag if self.effort is None else self.effort
        power = ca.sumsqr(u) if spent is None else ca.substitute(translate(spent), xi, ca.densify(twist))
        return _Balance(twist, power, regularity)

    def _require_determined(self) -> None:
        velocities = velocity_symbols(self.group, len(self.shape))
        sampler = Sampler(self.parameters, column(velocities), *self._given)
        z = ca.vertcat(*map(sampler.translate, velocities))
        for name, degree in (("constraints", 1), ("drag", 2), ("effort", 2)):
            if (formula := getattr(self, name)) is not None:
                value = sampler.translate(formula)
                even = ca.jacobian(value, z) @ z if degree == 1 else ca.bilin(ca.hessian(value, z)[0], z) / 2
                excess, size = sampler(value - even, sampler.translate.magnitude(formula))
                if (np.abs(excess) > IDENTITY_TOLERANCE * size).any():
                    kind = "linear" if degree == 1 else "a quadratic form"
                    raise InputError(f"the {name} must be {kind} in {velocities}; use a FirstOrderSystem")
        xi, dimension = z[: self.group.dimension], self.group.dimension
        drag = ca.SX(0) if self.drag is None else sampler.translate(self.drag)
        A, R = sampler(ca.jacobian(sampler.translate(self.constraints), xi), ca.hessian(drag, xi)[0])
        if len(A) and rank(A) < len(self.constraints):
            raise ConstraintError(
                f"only {rank(A)} of the {len(self.constraints)} constraints restrict the twist "
                "independently, so the shape's rates are not free; remove the others, or use a System"
            )
        if len(A) and (lowest_eigenvalue(R) < -RANK_TOLERANCE).all():
            raise MetricError(_NEGATIVE[1])
        if len(A) and rank(np.concatenate([A, R], axis=1)) < dimension:
            raise ConstraintError(
                f"the constraints and the drag leave part of the twist free; give {dimension} "
                "constraints, or drag on the other directions"
            )

    def _field(self, graph: Graph) -> Batched:
        model = self.model
        pose, shape = split(model.x, len(self.group.coordinates))
        return Batched(
            model.compiled([shape], [ca.substitute(graph, self._moving[0], ca.SX.zeros(shape.numel()))])
        )

    @cached_property
    def _connection(self) -> Batched:
        u, balance = self._moving
        return self._field(-ca.jacobian(balance.twist, u))

    @cached_property
    def _metric(self) -> Batched:
        u, balance = self._moving
        return self._field(ca.hessian(balance.power, u)[0] / 2)

    @cached_property
    def _curvature(self) -> Batched:
        (u, balance), shape = self._moving, self.model.x[len(self.group.coordinates) :]
        B = ca.jacobian(balance.twist, u)
        rows = []
        for k in range(self.group.dimension):
            half = ca.jacobian(B[k, :].T, shape).T
            for (a, b), components in self.group.brackets.items():
                half = half + components[k] * B[a, :].T @ B[b, :]
            rows.append(ca.vec(half.T - half).T)
        return self._field(ca.vertcat(*rows))

    def _over_shapes(self, values: Batched, shape: Any) -> Array:
        try:
            points = np.asarray(shape, dtype=float)
        except (TypeError, ValueError):
            points = np.zeros(0)
        if points.shape[-1:] != (len(self.shape),) or not np.isfinite(points).all():
            raise InputError(
                f"a shape needs finite values for {self.shape} on its last axis, not {brief(shape)}"
            )
        (found,) = values(points.reshape(-1, len(self.shape)))
        return found.reshape(*points.shape[:-1], *found.shape[1:])


def velocity_symbols(group: Group, rates: int) -> tuple[Symbolic, ...]:
    """The symbols of the twist, then of the shape's rates."""
    return (*sp.symbols(f"xi1:{group.dimension + 1}"), *sp.symbols(f"u1:{rates + 1}"))
