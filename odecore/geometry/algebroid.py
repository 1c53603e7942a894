"""The space of velocities of a system before it is constrained."""

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import sympy as sp

from odecore.checks import FrozenMapping, brief, settle
from odecore.errors import InputError
from odecore.geometry.groups import Group, as_group, hat
from odecore.symbolic.expressions import (
    Symbolic,
    as_column,
    as_matrix,
    as_symbols,
    column,
    jacobian,
    require_shape,
    vocabulary,
)
from odecore.symbolic.sampling import vanishes

MAX_RANK = 200


@dataclass(frozen=True, eq=False)
class Algebroid:
    """A Lie algebroid: coordinates q, velocities ξ with q' = anchor ξ, and the brackets of the basis.

    `brackets[a, b]` lists the components of [ε_a, ε_b], counting from 0; omitted pairs commute.
    With a `group`, ξ begins with the body twist. With `has_pose`, q begins with the pose coordinates.
    """

    coordinates: Symbolic
    anchor: Symbolic
    brackets: Mapping[tuple[int, int], Symbolic] = field(default_factory=dict)
    _: KW_ONLY
    group: Group | None = None
    has_pose: bool = False

    def __post_init__(self) -> None:
        coordinates = as_symbols(self.coordinates, "coordinates")
        names = vocabulary(coordinates)
        anchor = as_matrix(self.anchor, names, "the anchor")
        require_shape(anchor, len(coordinates), anchor.cols, "the anchor (one row per coordinate)")
        _require_rank(anchor.cols)
        if self.group is not None and as_group(self.group).dimension > anchor.cols:
            raise InputError(f"{self.group} needs {self.group.dimension} velocities; there are {anchor.cols}")
        if self.has_pose and self.group is None:
            raise InputError("has_pose needs a group; give one of SO3, SE2, SE3")
        brackets = _as_brackets(self.brackets, anchor.cols, names)
        settle(self, coordinates=coordinates, anchor=anchor, brackets=FrozenMapping(brackets))
        self._check_axioms()

    @classmethod
    def tangent_bundle(cls, coordinates: Symbolic) -> "Algebroid":
        """Ordinary mechanics: ξ = q'."""
        coordinates = as_symbols(coordinates, "coordinates")
        _require_rank(len(coordinates))
        return cls(coordinates, sp.eye(len(coordinates)))

    @classmethod
    def lie_algebra(cls, algebra: Group | Mapping[tuple[int, int], Symbolic]) -> "Algebroid":
        """No coordinates. Give a group, or the brackets of any Lie algebra."""
        if isinstance(algebra, Mapping) and algebra:
            return cls(
                (), sp.zeros(0, len(as_column(next(iter(algebra.values())), {}, "a bracket"))), algebra
            )
        return cls.principal_bundle(as_group(algebra), ())

    @classmethod
    def principal_bundle(cls, group: Group, shape: Symbolic) -> "Algebroid":
        """Group × shape space, reduced by the group: ξ = (body twist, shape rates)."""
        shape = as_symbols(shape, "shape coordinates")
        anchor = sp.Matrix.hstack(sp.zeros(len(shape), as_group(group).dimension), sp.eye(len(shape)))
        brackets = {pair: value + [0] * len(shape) for pair, value in group.brackets.items()}
        return cls(shape, anchor, brackets, group=group)

    @classmethod
    def heavy_body(cls, group: Group, vertical: Symbolic) -> "Algebroid":
        """A body on SO3 or SE3 in gravity: q is the vertical seen from the body, q' = q × ω."""
        vertical = as_symbols(vertical, "the vertical")
        if as_group(group).axes != 3 or len(vertical) != 3:
            raise InputError(f"a heavy body needs SO3 or SE3 and three symbols, not {group} and {vertical}")
        anchor = sp.Matrix.hstack(sp.zeros(3, group.translations), hat(vertical))
        return cls(vertical, anchor, group.brackets, group=group)

    @property
    def rank(self) -> int:
        return int(self.anchor.cols)

    @property
    def is_tangent_bundle(self) -> bool:
        return not self.brackets and self.anchor == sp.eye(self.rank)

    @property
    def quaternion(self) -> slice | None:
        """Where the coordinates hold the pose's quaternion."""
        return self.group.quaternion if self.group is not None and self.has_pose else None

    @property
    def unit_vectors(self) -> tuple[slice, ...]:
        """Where the coordinates hold a quaternion, or the vertical of a heavy body."""
        found = () if self.quaternion is None else (self.quaternion,)
        first, count = found[0].stop if found else 0, len(self.coordinates)
        if self.group is not None and self.group.axes == 3 and count - first == 3:
            turning = self.anchor[first:, self.group.translations : self.group.dimension]
            if turning == hat(self.coordinates[first:]):
                return (*found, slice(first, count))
        return found

    def with_pose(self) -> "Algebroid":
        """The same velocities, with the pose put before the coordinates."""
        if self.group is None:
            raise InputError("this system has no group; build it on a Lie algebra or a principal bundle")
        if self.has_pose:
            return self
        pose = self.group.coordinates
        rows = sp.Matrix.hstack(
            self.group.anchor(pose), sp.zeros(len(pose), self.rank - self.group.dimension)
        )
        anchor = sp.Matrix.vstack(rows, sp.Matrix(self.anchor))
        return replace(self, coordinates=pose + self.coordinates, anchor=anchor, has_pose=True)

    def derivative(self, entries: Symbolic, section: Symbolic) -> Symbolic:
        """ρ(section) applied to each entry of a matrix."""
        if all(entry.is_Number for entry in entries):
            return sp.zeros(*entries.shape)
        rates = jacobian(entries, self.coordinates) * (self.anchor * section)
        return rates.reshape(*entries.shape)

    def bracket(self, first: Symbolic, second: Symbolic) -> Symbolic:
        """The bracket of two sections, each a column of functions of q."""
        first, second = column(first), column(second)
        value = self.derivative(second, first) - self.derivative(first, second)
        for (a, b), components in self.brackets.items():
            value += components * (first[a] * second[b] - first[b] * second[a])
        return value

    def _check_axioms(self) -> None:
        slopes = [jacobian(self.anchor[:, a], self.coordinates) for a in range(self.rank)]
        moving = {a for a in range(self.rank) if any(entry != 0 for entry in slopes[a])}
        involved = moving | {index for pair in self.brackets for index in pair}
        basis, zero = sp.eye(self.rank), sp.zeros(self.rank, 1)
        for a, b in itertools.combinations(range(self.rank), 2):
            if (a, b) in self.brackets or a in moving or b in moving:
                commutator = slopes[b] * self.anchor[:, a] - slopes[a] * self.anchor[:, b]
                if not self._holds(commutator - self.anchor * self.brackets.get((a, b), zero)):
                    raise InputError(
                        f"the anchor does not carry [ε{a}, ε{b}] to the commutator of columns {a} and {b}; "
                        "check the sign and components of that bracket"
                    )
        for a, b, c in itertools.combinations(range(self.rank), 3) if involved else ():
            terms = [
                sign * self.bracket(basis[:, single], self.brackets[pair])
                for sign, single, pair in ((1, a, (b, c)), (-1, b, (a, c)), (1, c, (a, b)))
                if pair in self.brackets
            ]
            if terms and not self._holds(sum(terms, zero)):
                raise InputError(f"the brackets of ε{a}, ε{b}, ε{c} break the Jacobi identity; check them")

    def _holds(self, identity: Symbolic) -> bool:
        """Quaternion formulas need only hold at unit length."""
        if all(entry == 0 for entry in identity):
            return True
        if self.has_pose and self.group is not None and self.group.axes == 3:
            quaternion = self.coordinates[self.group.translations :][:4]
            length = sp.sqrt(sum(part**2 for part in quaternion))
            identity = identity.xreplace({part: part / length for part in quaternion})
        return vanishes(identity, {})


def _require_rank(rank: int) -> None:
    if not 1 <= rank <= MAX_RANK:
        raise InputError(f"a system needs from 1 to {MAX_RANK} velocities, not {rank}")


def _as_brackets(given: Any, rank: int, names: Mapping[str, Symbolic]) -> dict[tuple[int, int], Symbolic]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"brackets must map pairs (a, b) to the components of [ε_a, ε_b], not {brief(given)}"
        )
    brackets: dict[tuple[int, int], Symbolic] = {}
    for pair, components in given.items():
        if not (
            isinstance(pair, tuple) and len(set(pair)) == len(pair) == 2 and set(pair) <= set(range(rank))
        ):
            raise InputError(f"a bracket needs two different indices from 0 to {rank - 1}, not {brief(pair)}")
        value = as_column(components, names, f"the bracket {pair}", rank) * (1 if pair[0] < pair[1] else -1)
        if brackets.setdefault((min(pair), max(pair)), value) != value:
            raise InputError(f"the brackets {pair} and {pair[::-1]} must be opposite; give just one")
    return {pair: value for pair, value in brackets.items() if any(entry != 0 for entry in value)}
