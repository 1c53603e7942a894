"""The equations of a steady motion: all components rest but those on which nothing depends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from odecore.checks import Array, positions_of
from odecore.errors import InputError
from odecore.numeric.evaluation import Batched, function
from odecore.numeric.graph import ca
from odecore.simulation.control_law import ControlLaw
from odecore.systems.dynamics import Dynamics
from odecore.systems.inputs import Inputs
from odecore.systems.manifold import gauss_newton

TOLERANCE = 1e-8
_SMALL_COMPONENT = 1e-2
_NO_EFFECT = 1e-10
_ROUNDING = 1e-13
_SAMPLES = 8


class Steadiness:
    """Residuals and slopes in z = (state, parameters), near a state `around`.

    The rows are the rates of the `kept` components, then the constraints. `sizes` measures z, and
    `row_sizes` is how much each row changes over such distances.
    """

    def __init__(
        self, system: Dynamics, around: Array, inputs: Inputs | None, control: Any, keep: Any
    ) -> None:
        self.system, model, n = system, system.parametric, len(system.state)
        if control is None and (inputs is not None or system.own_inputs):
            inputs = inputs or Inputs()
            control = [0] * system.driven_by(inputs).u.numel()
        law = ControlLaw(system, inputs, control)
        if law.callback is not None:
            raise InputError(
                "a steady motion needs its control as numbers or formulas, not as a Python function"
            )
        u, driven, _ = law.driven
        rate, authority = ca.substitute([driven, ca.jacobian(driven, u)], [u], [ca.densify(law.graph)])
        rows, z = (
            ca.vertcat(rate, *(model.invariants[row] for row in model.restricting)),
            ca.vertcat(model.x, model.p),
        )
        if ca.depends_on(system.model.bound(rows)[0], model.t):
            raise InputError("these equations depend on time, so they have no steady motion; remove the time")
        rows, authority = ca.substitute([rows, authority], [model.t], [ca.SX(0)])
        self._rows = Batched(function([z], [rows, ca.jacobian(rows, z)]))
        self._authority = Batched(function([z], [authority]))
        self.values = np.array(list(system.parameters.values()))
        self.sizes = np.append(
            _state_sizes(system, around), np.where(self.values != 0, np.abs(self.values), 1.0)
        )
        effects = self._effects(around)
        norms = effects.max(axis=1)
        pace = (norms[:n] / self.sizes[:n]).max() or 1.0
        floors = _ROUNDING * np.append(pace * self.sizes[:n], np.zeros(len(norms) - n))
        depends = effects > np.maximum(_NO_EFFECT * norms, floors)[:, None]
        self.kept = _kept(system, depends, positions_of(keep, system.names, "state component"))
        self._chosen = [*self.kept, *(row for row in range(n, len(norms)) if depends[row, self.kept].any())]
        self.row_sizes = np.where(
            norms > floors, norms, np.append(pace * self.sizes[:n], np.ones(len(norms) - n))
        )[self._chosen]

    def __call__(self, z: Array) -> tuple[Array, Array]:
        values, slopes = self._rows(z[None])
        return values[0, self._chosen, 0], slopes[0, self._chosen]

    def authority(self, z: Array) -> Array:
        """∂x'/∂u."""
        return self._authority(z[None])[0][0]

    def point(self, state: Array) -> Array:
        return np.append(state, self.values)

    def movable(self, fixed: Sequence[int] = ()) -> Array:
        """`sizes` for the kept components that are not fixed, and zero elsewhere."""
        return self.sizes * np.isin(np.arange(len(self.sizes)), np.setdiff1d(self.kept, fixed))

    def worst(self, z: Array) -> str | None:
        """What is furthest from steady, or None if all is."""
        values = self(z)[0]
        excess = np.nan_to_num(np.abs(values) / self.row_sizes, nan=np.inf)
        if excess.max(initial=0.0) <= TOLERANCE:
            return None
        row = int(excess.argmax())
        if row >= len(self.kept):
            return f"a constraint has the residual {values[row]:.3g}"
        return f"{self.system.names[self.kept[row]]} changes at the rate {values[row]:.3g}"

    def settled(self, z: Array, movable: Array) -> Array:
        """Newton's result, for `worst` to judge. What is left of a zero is made exactly zero."""
        found = gauss_newton(self, z, movable, self.row_sizes)
        return np.where(np.abs(found) < _ROUNDING * movable, 0.0, found)

    def _effects(self, state: Array) -> Array:
        """The largest |∂row/∂component| × size, over states nearby."""
        n = len(state)
        points = np.tile(self.point(state), (_SAMPLES, 1))
        spreads = np.geomspace(0.3, 0.01, _SAMPLES)[:, None] * self.sizes[:n]
        points[:, :n] += spreads * np.random.default_rng(0).uniform(-1, 1, (_SAMPLES, n))
        slopes = np.abs(self._rows(points)[1][:, :, :n])
        if not np.isfinite(slopes).all(axis=(1, 2)).any():
            raise InputError(f"the equations are undefined near {state.tolist()}; choose another state")
        return slopes[np.isfinite(slopes).all(axis=(1, 2))].max(axis=0) * self.sizes[:n]


def _state_sizes(system: Dynamics, state: Array) -> Array:
    groups = np.split(np.abs(state), [system.model.positions])
    sizes = np.concatenate(
        [
            np.maximum(group, _SMALL_COMPONENT * group.max()) if group.any() else np.ones(len(group))
            for group in groups
        ]
    )
    sizes[[name in system.angles for name in system.names]] = 1.0
    for part in system.model.unit_vectors:
        sizes[part] = 1.0
    return sizes


def _kept(system: Dynamics, depends: np.ndarray, wanted: list[int]) -> list[int]:
    """Drop the pose if nothing else depends on it, then one by one each coordinate that affects nothing."""
    n, model, group = len(system.state), system.model, system.pose_group
    kept, rows = list(range(n)), list(range(len(depends)))
    if group is not None:
        pose = len(group.coordinates)
        others = [
            row for row in rows[pose:] if row < n or depends[row, pose:].any() or model.quaternion is None
        ]
        if not depends[others, :pose].any() and not any(index < pose for index in wanted):
            kept, rows = kept[pose:], others
    # With no coordinates marked, any component that merely accumulates others counts as one.
    candidates = range(model.positions) if model.positions else np.flatnonzero(depends[:n].any(axis=1))
    while idle := [i for i in candidates if i in kept and i not in wanted and not depends[rows, i].any()]:
        kept, rows = [i for i in kept if i not in idle], [row for row in rows if row not in idle]
    return kept
