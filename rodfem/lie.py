"""SE(3) as unit dual quaternions, written once for NumPy, UFL and CasADi.

Quaternions are (w, x, y, z) and twists are (angular, linear). The functions of the first part take
and return *sequences of components*; a component is anything with arithmetic, so the same lines
serve arrays and symbols. Those of the second part take NumPy arrays with components last.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Parts = Any  # an indexable of scalar components


def add(a: Parts, b: Parts) -> list[Any]:
    return [a[i] + b[i] for i in range(len(a))]


def subtract(a: Parts, b: Parts) -> list[Any]:
    return [a[i] - b[i] for i in range(len(a))]


def scale(factor: Any, a: Parts) -> list[Any]:
    return [factor * a[i] for i in range(len(a))]


def dot(a: Parts, b: Parts) -> Any:
    return sum((a[i] * b[i] for i in range(1, len(a))), a[0] * b[0])


def cross(a: Parts, b: Parts) -> list[Any]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def pure(v: Parts) -> list[Any]:
    """A vector as a quaternion."""
    return [0.0, v[0], v[1], v[2]]


def conjugate(q: Parts) -> list[Any]:
    return [q[0], -q[1], -q[2], -q[3]]


def product(a: Parts, b: Parts) -> list[Any]:
    return [
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    ]


def sandwich(q: Parts, v: Parts) -> list[Any]:
    """q v q̄: the rotation of v, times |q|²."""
    return product(product(q, pure(v)), conjugate(q))[1:]


def dual_conjugate(a: Sequence[Any]) -> list[Any]:
    return conjugate(a[:4]) + conjugate(a[4:])


def dual_product(a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
    return product(a[:4], b[:4]) + add(product(a[:4], b[4:]), product(a[4:], b[:4]))


def displacement(q: Parts, reference: Parts, current: Parts) -> list[Any]:
    """The dual quaternion that turns by q and takes the point `reference` to `current`."""
    dual = subtract(product(pure(current), q), product(q, pure(reference)))
    return [q[i] for i in range(4)] + scale(0.5, dual)


def move(Q: Sequence[Any], point: Parts) -> list[Any]:
    """Where the dual quaternion Q, of any norm, takes a point."""
    q, d = Q[:4], Q[4:]
    moved = add(scale(2.0, product(d, conjugate(q))[1:]), sandwich(q, point))
    norm = dot(q, q)
    return [component / norm for component in moved]


def body_twist(Q: Sequence[Any], slope: Sequence[Any]) -> list[Any]:
    """g⁻¹g′ = 2 vec(Q̄Q′) / (Q̄Q), with dual-number division, for Q of any norm."""
    b = dual_product(dual_conjugate(Q), slope)
    norm, dual_norm = dot(Q[:4], Q[:4]), 2.0 * dot(Q[:4], Q[4:])
    angular = [2.0 * b[i] / norm for i in (1, 2, 3)]
    return angular + [(2.0 * b[5 + i] - angular[i] * dual_norm) / norm for i in range(3)]


def ad_star(W: Parts, wrench: Parts) -> list[Any]:
    """The transpose of ad_W, on a wrench."""
    (angular, linear), (moment, force) = _halves(W), _halves(wrench)
    return add(cross(moment, angular), cross(force, linear)) + cross(force, angular)


def _halves(six: Parts) -> tuple[list[Any], list[Any]]:
    return [six[i] for i in range(3)], [six[i] for i in range(3, 6)]


def at_point(twist: Parts, point: Parts) -> list[Any]:
    """Ad of the shift by −point: the same motion, told by the velocity of that point."""
    angular, linear = _halves(twist)
    return angular + add(linear, cross(angular, point))


def push(twist: Parts, arm: Parts, Q: Sequence[Any]) -> list[Any]:
    """The change of Q under a twist in world axes, taken about the point `arm`."""
    angular, linear = _halves(twist)
    return scale(0.5, dual_product(pure(angular) + pure(add(linear, cross(arm, angular))), Q))


def screw_velocity(start: Sequence[Any], end: Sequence[Any], before: Parts, step: Any) -> list[Any]:
    """The twist that ends a trapezoidal Cayley step, end = start · cay(step · (W₀ + W₁) / 2).

    `start` and `end` are poses as (quaternion, position). Twists are in world axes, each about
    its own pose's position.
    """
    origin = [0.0, 0.0, 0.0]
    first, last = (displacement(pose[:4], origin, pose[4:]) for pose in (start, end))
    chord = body_twist(scale(0.5, add(first, last)), subtract(last, first))
    after: list[Any] = []
    for part in (range(3), range(3, 6)):
        body_before = sandwich(conjugate(start[:4]), [before[i] for i in part])
        after += sandwich(end[:4], subtract([2.0 * chord[i] / step for i in part], body_before))
    return after


def split(array: ArrayLike) -> list[Array]:
    """The components of an array whose last axis holds them."""
    return list(np.moveaxis(np.asarray(array, dtype=float), -1, 0))


def entry(array: Any, index: tuple[int, ...]) -> Any:
    """One entry of each of the tensors that an array's last axes hold."""
    return array[..., *index] if index else array


def join(parts: Parts) -> Array:
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def multiply(a: ArrayLike, b: ArrayLike) -> Array:
    """Quaternion products, (..., 4)."""
    return join(product(split(a), split(b)))


def inverse(q: ArrayLike) -> Array:
    """Inverses of unit quaternions, (..., 4)."""
    return np.asarray(q) * np.array([1.0, -1.0, -1.0, -1.0])


def rotate(q: ArrayLike, v: ArrayLike) -> Array:
    """Vectors (..., 3) turned by unit quaternions (..., 4)."""
    return join(sandwich(split(q), split(v)))


def exp(rotation: ArrayLike) -> Array:
    """Unit quaternions of rotation vectors; continuous through whole turns."""
    vector = np.asarray(rotation, dtype=float)
    half = 0.5 * np.linalg.norm(vector, axis=-1, keepdims=True)
    return np.concatenate([np.cos(half), 0.5 * np.sinc(half / np.pi) * vector], axis=-1)


def axes(q: ArrayLike) -> Array:
    """The section axes [d1, d2, d3] as rows, (..., 3, 3), of unit quaternions."""
    return rotate(np.asarray(q)[..., None, :], np.eye(3))


def applied(matrices: Array, vectors: Array) -> Array:
    """Many small products, for which `@` is several times slower."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def turned(rotations: Array, tensors: Array) -> Array:
    """R T Rᵀ"""
    return np.einsum("...ik,...jk->...ij", np.einsum("...ij,...jk->...ik", rotations, tensors), rotations)


def matrices(q: Array) -> Array:
    """The rotation matrices (..., 3, 3) of unit quaternions."""
    return ((q[..., :, None] * q[..., None, :]).reshape(*q.shape[:-1], 16) @ _PRODUCTS).reshape(
        *q.shape[:-1], 3, 3
    )


_PRODUCTS = np.array(
    [
        [product(product(a, pure(v)), conjugate(b))[1:] for v in np.eye(3)]
        for a in np.eye(4)
        for b in np.eye(4)
    ]
).mT.reshape(16, 9)
