"""Periodic gaits, found by Newton's method on the map over one period with the rigid motion taken out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem import lie
from rodfem.analyses.stepping import Stepper
from rodfem.analyses.tape import Tape
from rodfem.errors import InputError, SolveError
from rodfem.lie import Array
from rodfem.model.component import flatten
from rodfem.model.model import Model
from rodfem.model.values import non_negative, positive
from rodfem.results.result import Frame, Result, check_resolution

_NUDGE = 1e-6
_MOST_DIRECTIONS = 40


@dataclass(frozen=True, eq=False)
class PeriodicGait:
    """`result` holds one period, over which the centre of mass moves by `advance`.

    `multipliers` estimates the largest Floquet multipliers, those of the rigid motion aside.
    """

    result: Result
    advance: Array
    multipliers: Any

    @property
    def stable(self) -> bool:
        return bool(abs(self.multipliers[0]) < 1 + 1e-4)


class _PeriodMap:
    """On vectors of each node's quaternion, shift over length and fields over their ranges, and their rates
    in those units times the period.
    """

    def __init__(self, model: Model, period: float, after: float, settings: dict[str, Any]) -> None:
        self.stepper = stepper = Stepper(model, after + period, **settings)
        system = stepper.system
        if (
            any(not field.nodal for field in system.grid.layout.fields.values())
            or stepper.delays.delays
            or stepper.contacts.active
        ):
            raise InputError(
                "solve_periodic takes no internal states, delays, obstacles or rod contact; use "
                "simulate, or a Field for the state"
            )
        self._check_inputs(model, period, after)
        Tape(stepper, 0.0).run([after], None)
        self.snapshot, self.end = stepper.snapshot(), after + period
        self.level = model.in_plane or any(load.has_up for load in model.loads)
        self.free = not any(support.anchors for support in model.supports)
        lengths, magnitudes = np.tile(system.grid.length[:, None], 3), stepper.integrator.newton.magnitudes
        ones, sizes = (
            np.ones_like(lengths),
            np.tile(magnitudes.ranges()[: system.grid.field_count], (len(lengths), 1)),
        )
        self.units = np.hstack(
            [ones[:, :1], ones, lengths, sizes, ones / period, lengths / period, sizes / period]
        )
        self._poses = 7 + system.grid.field_count
        self.home = self.snapshot["nodal start"][0].copy()
        self.steps: list[float] | None = None
        self.first = self._vector(self.snapshot["nodal start"], self.snapshot["nodal velocity"])

    @staticmethod
    def _check_inputs(model: Model, period: float, after: float) -> None:
        length = model.rods[0].length
        s, t = length * np.array([[0.13], [0.48], [0.91]]), after + period * np.linspace(0.01, 0.97, 13)
        for value in (value for component in model.components for value in flatten(component.inputs)):
            now, later = np.asarray(value(s, t, length)), value(s, t + period, length)
            if abs(later - now).max() > 1e-6 * abs(now).max():
                raise InputError(
                    f"{value.name} does not repeat every {period:g} from t = {after:g}; "
                    "fix period, or raise after"
                )

    def _vector(self, pose: Array, twist: Array) -> Array:
        pose, twist, reference = pose.copy(), twist.copy(), self.stepper.system.grid.reference
        if self.free:  # put the first node back where it was
            turn = lie.multiply(self.home[:4], lie.inverse(pose[0, :4])) * ([1, 0, 0, 1] if self.level else 1)
            turn /= np.linalg.norm(turn)
            positions = reference + pose[:, 4:7]
            moved = lie.rotate(turn, positions - positions[0]) + reference[0] + self.home[4:7]
            moved[:, 2] = positions[:, 2] if self.level else moved[:, 2]
            pose[:, :7] = np.hstack([lie.multiply(turn, pose[:, :4]), moved - reference])
            twist[:, :6] = lie.rotate(turn, twist[:, :6].reshape(-1, 2, 3)).reshape(-1, 6)
        return (np.hstack([pose, twist]) / self.units).ravel()

    def run(self, vector: Array, every_step: bool = False) -> list[Frame]:
        state, stepper = vector.reshape(self.units.shape) * self.units, self.stepper
        state[:, :4] /= np.linalg.norm(state[:, :4], axis=1, keepdims=True)
        stepper.restore(
            self.snapshot
            | {"nodal start": state[:, : self._poses], "nodal velocity": state[:, self._poses :]}
        )
        tape = Tape(stepper, 0.0)
        stepper.integrator.newton_share = 1e-6
        found = tape.run([stepper.time, *self.steps] if every_step and self.steps else [self.end], self.steps)
        self.steps = tape.ends
        return found

    def __call__(self, vector: Array) -> Array:
        self.run(vector)
        state = self.stepper.system.state
        return self._vector(*map(state.node_map.gather, (state.start, state.velocity)))

    def arnoldi(self, vector: Array, image: Array, first: Array, enough: float) -> tuple[Array, Array]:
        """Newton's step for the residual `first`, and the map's derivative projected on its Krylov space."""
        size = np.linalg.norm(first)
        basis, H = [first / size], np.zeros((_MOST_DIRECTIONS + 1, _MOST_DIRECTIONS))
        for j in range(_MOST_DIRECTIONS):
            moved = (self(vector + _NUDGE * basis[j]) - image) / _NUDGE
            for _ in range(2):
                overlaps = np.array(basis) @ moved
                H[: j + 1, j] += overlaps
                moved -= overlaps @ basis
            H[j + 1, j] = np.linalg.norm(moved)
            matrix, right = np.eye(j + 2, j + 1) - H[: j + 2, : j + 1], size * np.eye(j + 2)[0]
            mix = np.linalg.lstsq(matrix, right)[0]
            if np.linalg.norm(matrix @ mix - right) < enough * size or H[j + 1, j] < 1e-9:
                break
            basis.append(moved / H[j + 1, j])
        return mix @ np.array(basis[: j + 1]), H[: j + 1, : j + 1]


def solve_periodic(
    model: Model, period: float, *, after: float | None = None, **settings: Any
) -> PeriodicGait:
    """Collective: the motion that repeats each `period`, apart from a rigid motion.

    The inputs must repeat from the time `after`, two periods unless given, to which the model is
    first run. The other keywords are those of `simulate`.
    """
    period = positive(period, "period")
    over = _PeriodMap(model, period, 2 * period if after is None else non_negative(after, "after"), settings)
    vector = over(over.first)
    over.steps = None  # choose them again, now nearer to the gait
    for _ in range(15):
        image = over(vector)
        if abs(image - vector).max() < 1e-7:
            break
        vector = vector + over.arnoldi(vector, image, image - vector, 1e-3)[0]
    else:
        raise SolveError(
            f"no motion of period {period:g} is found; the gait may drift or double its period. Raise after"
        )
    # One period smooths a random disturbance, leaving the directions that last.
    kick = np.random.default_rng(0).standard_normal(vector.size) * (abs(image - over.first) + abs(vector) > 0)
    probe = over(vector + _NUDGE * kick / np.linalg.norm(kick)) - image
    multipliers = (
        np.linalg.eigvals(over.arnoldi(vector, image, probe, 1e-5)[1]) if probe.any() else np.zeros(1)
    )
    system = over.stepper.system
    result = Result.of(system.grid.layout, over.run(vector, every_step=True), {}, model, system.comm)
    check_resolution(result)
    ends = result[[0, -1]].center_of_mass
    return PeriodicGait(result, ends[1] - ends[0], multipliers[np.argsort(-abs(multipliers))])
