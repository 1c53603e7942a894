"""The pose groups SO(3), SE(2) and SE(3), in coordinates that have no singular points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from scipy.spatial.transform import Rotation

from odecore.checks import Array, brief
from odecore.errors import InputError
from odecore.numeric.graph import Graph, ca
from odecore.symbolic.expressions import Symbolic

_POSE_TOLERANCE = 1e-8


def hat(vector: Symbolic) -> Symbolic:
    """The matrix of the cross product with a vector."""
    x, y, z = vector
    return sp.Matrix([[0, -z, y], [z, 0, -x], [-y, x, 0]])


@dataclass(frozen=True, repr=False)
class Group:
    """Rigid motions. A twist is in body axes, translation first: g' = g hat(twist).

    A pose has as coordinates its position, then an angle (plane) or a unit quaternion (w, x, y, z).
    """

    name: str
    axes: int
    translations: int

    def __repr__(self) -> str:
        return self.name

    @property
    def dimension(self) -> int:
        return self.translations + (1 if self.axes == 2 else 3)

    @property
    def coordinates(self) -> tuple[Symbolic, ...]:
        turn = ["theta"] if self.axes == 2 else ["qw", "qx", "qy", "qz"]
        return tuple(sp.symbols([*"XYZ"[: self.translations], *turn]))

    @property
    def quaternion(self) -> slice | None:
        """Where the coordinates hold a quaternion."""
        return slice(self.translations, self.translations + 4) if self.axes == 3 else None

    @cached_property
    def generators(self) -> Array:
        """The basis of the Lie algebra as matrices, shape (dimension, size, size)."""
        size = self.axes + bool(self.translations)
        basis = np.zeros((self.dimension, size, size))
        for axis in range(self.translations):
            basis[axis, axis, -1] = 1
        turns = np.array([hat(axis) for axis in np.eye(3, dtype=int)], dtype=float)
        basis[self.translations :, : self.axes, : self.axes] = turns[2:, :2, :2] if self.axes == 2 else turns
        basis.flags.writeable = False
        return basis

    @cached_property
    def brackets(self) -> dict[tuple[int, int], list[int]]:
        """The components of [ε_a, ε_b] for a < b."""
        basis = self.generators
        return {
            (a, b): [
                round(np.sum((basis[a] @ basis[b] - basis[b] @ basis[a]) * e) / np.sum(e * e)) for e in basis
            ]
            for b in range(self.dimension)
            for a in range(b)
        }

    def anchor(self, coordinates: Symbolic) -> Symbolic:
        """The matrix that takes a twist to the rates of the coordinates."""
        if self.axes == 2:
            return sp.rot_ccw_axis3(coordinates[2])
        w, vector = coordinates[-4], sp.Matrix(coordinates[-3:])
        turning = sp.Matrix.vstack(-vector.T, w * sp.eye(3) + hat(vector)) / 2
        rotation = sp.eye(3) + 2 * w * hat(vector) + 2 * hat(vector) ** 2
        return sp.diag(rotation, turning) if self.translations else turning

    def matrix(self, coordinates: Any) -> Array:
        """Rotation or homogeneous matrices from coordinates, with any leading axes."""
        coordinates = np.array(coordinates, dtype=float)
        if coordinates.shape[-1:] != (len(self.coordinates),):
            raise InputError(f"{self} has the coordinates {self.coordinates}, not {brief(coordinates)}")
        flat = coordinates.reshape(-1, coordinates.shape[-1])
        if self.axes == 2:
            rotation = Rotation.from_rotvec(flat[:, 2:] * [0, 0, 1])
        else:
            rotation = Rotation.from_quat(flat[:, [-3, -2, -1, -4]])
        poses = np.tile(np.eye(self.generators.shape[1]), (len(flat), 1, 1))
        poses[:, : self.axes, : self.axes] = rotation.as_matrix()[:, : self.axes, : self.axes]
        poses[:, : self.translations, -1] = flat[:, : self.translations]
        return poses.reshape(coordinates.shape[:-1] + poses.shape[1:])

    def coordinates_of(self, pose: Any) -> Array:
        """The coordinates of one pose, given as a matrix or already as coordinates."""
        size = self.generators.shape[1]
        try:
            values = np.array(pose, dtype=float)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if np.isfinite(values).all():
            if values.shape == (len(self.coordinates),):
                if self.axes == 2 or abs(np.linalg.norm(values[-4:]) - 1) <= _POSE_TOLERANCE:
                    return values
            elif values.shape == (size, size) and np.linalg.det(values[: self.axes, : self.axes]) > 0:
                if self.axes == 2:
                    turn = np.array([np.arctan2(values[1, 0], values[0, 0])])
                else:
                    turn = np.roll(Rotation.from_matrix(values[:3, :3]).as_quat(canonical=True), 1)
                coordinates = np.concatenate([values[: self.translations, -1], turn])
                if np.abs(self.matrix(coordinates) - values).max() <= _POSE_TOLERANCE:
                    return coordinates
        raise InputError(
            f"{brief(pose)} is not a pose in {self}; give a {size} x {size} matrix with an orthonormal, "
            f"right-handed rotation, or the coordinates {self.coordinates} (a quaternion has unit length)"
        )

    def compose(self, first: Graph, second: Graph) -> Graph:
        """The coordinates of the product of two poses."""
        if self.axes == 2:
            cos, sin = ca.cos(first[2]), ca.sin(first[2])
            turned = ca.vertcat(cos * second[0] - sin * second[1], sin * second[0] + cos * second[1])
            return first + ca.vertcat(turned, second[2])
        n = self.translations
        (w, v), (s, u) = ((pose[n], pose[n + 1 :]) for pose in (first, second))
        turn = ca.vertcat(w * s - ca.dot(v, u), w * u + s * v + ca.cross(v, u))
        if not n:
            return turn
        swing = 2 * ca.cross(v, second[:n])
        return ca.vertcat(first[:n] + second[:n] + w * swing + ca.cross(v, swing), turn)

    def mismatch(self, pose: Graph, target: Graph) -> Graph:
        """One equation per dimension, all zero exactly when two coordinate vectors are the same pose."""
        shift = [pose[axis] - target[axis] for axis in range(self.translations)]
        if self.axes == 2:
            return ca.vertcat(*shift, 2 * ca.sin((pose[2] - target[2]) / 2))
        a, b = pose[self.translations :], target[self.translations :]
        return ca.vertcat(*shift, b[0] * a[1:] - a[0] * b[1:] - ca.cross(b[1:], a[1:]))


def as_group(group: Any) -> Group:
    if not isinstance(group, Group):
        raise InputError(f"expected one of the groups SO3, SE2, SE3, not {brief(group)}")
    return group


SO3 = Group("SO3", axes=3, translations=0)
SE2 = Group("SE2", axes=2, translations=2)
SE3 = Group("SE3", axes=3, translations=3)
