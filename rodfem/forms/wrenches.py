"""Twists, strains and wrenches as UFL vectors of six, and rotations as UFL matrices."""

from typing import Any, TypeAlias

import ufl

from rodfem import lie
from rodfem.errors import InputError

#: A UFL expression.
Symbolic: TypeAlias = ufl.core.expr.Expr
#: A UFL expression, a plain number, or a list of those. UFL's operators take all alike.
Expr: TypeAlias = Any


def _three(value: Expr, name: str) -> list[Expr]:
    try:
        entries = [value[i] for i in range(len(value))]
    except (TypeError, ValueError, NotImplementedError):
        entries = []
    if len(entries) != 3 or any(ufl.as_ufl(entry).ufl_shape for entry in entries):
        raise InputError(f"a wrench's {name} needs three components, such as (0, 0, value)")
    return entries


def wrench(moment: Expr = (0, 0, 0), force: Expr = (0, 0, 0)) -> Symbolic:
    """The UFL vector (moment, force) that a law returns."""
    return ufl.as_vector(_three(moment, "moment") + _three(force, "force"))


def halves(six: Expr) -> tuple[Symbolic, Symbolic]:
    """The angular and the linear part of a twist, strain or wrench."""
    return ufl.as_vector([six[i] for i in range(3)]), ufl.as_vector([six[i] for i in range(3, 6)])


def Ad(rotation: Expr, six: Expr) -> Symbolic:
    """Ad of a rotation: both parts of a twist, strain or wrench in other axes."""
    return wrench(*(rotation * part for part in halves(six)))


def rotation_matrix(q: Expr) -> Symbolic:
    """The rotation of a quaternion of any norm."""
    w, x, y, z = (q[i] for i in range(4))
    two = 2.0 / lie.dot(q, q)
    return ufl.as_matrix(
        [
            [1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)],
            [two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)],
            [two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)],
        ]
    )
