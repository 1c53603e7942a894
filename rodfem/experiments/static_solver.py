"""Statics for a control loop: solve again from the last shape, read its slopes, and invert them."""

import reprlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from rodfem import lie
from rodfem.analyses.drives import Drives
from rodfem.analyses.following import Follower
from rodfem.analyses.probing import frame_beside
from rodfem.errors import AccuracyWarning, InputError, SolveError
from rodfem.experiments.fitting import fit
from rodfem.experiments.sensors import Motion, StrainSensor, motion_at
from rodfem.lie import Array, Indices
from rodfem.model.component import place
from rodfem.model.model import Model, require_model
from rodfem.model.rod import Place
from rodfem.model.values import count, direction, flag, items, number, positive, vector
from rodfem.parallel import Comm
from rodfem.results.result import Result, check_resolution

_PROBE = 1e-7  # radians or rod lengths
_NEAR = 100  # tolerances, within which a target counts as reached


class StaticSolver:
    """Collective, as are its methods: an equilibrium that follows some `inputs` of a model.

    Each input is (component, name) or (component, name, index), and starts with its value at t = 0.
    `tolerance` is the error left in a shape, in radians and rod lengths. `start` and `friction` are those of
    `solve_static`.
    """

    def __init__(
        self,
        model: Model,
        inputs: Sequence[tuple[Any, ...]] = (),
        *,
        tolerance: float = 1e-8,
        start: Result | None = None,
        friction: bool = False,
        comm: Comm | None = None,
    ) -> None:
        require_model(model)
        if not 1e-12 <= (tolerance := positive(tolerance, "tolerance")) <= 1e-3:
            raise InputError(f"tolerance must be from 1e-12 to 1e-3, not {tolerance:g}")
        self._given, self._drives = model.components, Drives(model, inputs)
        self._follower = Follower(self._drives, tolerance, start, flag(friction, "friction"), comm)
        self._system, self._equilibrium = self._follower.system, self._follower.equilibrium
        self._places: dict[Place, tuple[Indices, Motion]] = {}
        self._pose: Array | None = None

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "a StaticSolver cannot be copied or pickled; build another, with start=solver.result()"
        )

    @property
    def values(self) -> Array:
        """Of the inputs, for the present shape."""
        return self._drives.values.copy()

    def solve(self, values: ArrayLike) -> None:
        """Follow the equilibrium as the inputs go straight to these values, which are those of rank 0.

        A snap on the way is a SolveError, after which the solver is at the last values that converged.
        """
        size = len(self._drives.values)
        if isinstance(values, np.ndarray) and values.shape == (size,) and values.dtype == float:
            goal = values.copy() if np.isfinite(values).all() else np.array(vector(values, "values", size))
        else:
            goal = np.array(vector(values, "values", size))
        if self._system.comm.size > 1:
            goal = self._system.comm.bcast(goal)
        self._drives.check(goal)
        self._pose = None
        self._follower.go(goal)

    def _located(self, at: Place) -> tuple[Indices, Motion, Array]:
        place(at, "the place")
        if at not in self._places:
            self._places[at] = motion_at(self._system.grid, at)
        if self._pose is None:
            self._pose = self._follower.pose()[:, :7]
        return *self._places[at], self._pose

    def _section(self, at: Place) -> tuple[Array, Array]:
        _, motion, pose = self._located(at)
        return motion({"pose": pose, "twist": np.zeros((len(pose), 6))}, False)[:2]

    def position(self, at: Place) -> Array:
        return self._section(at)[0]

    def frame(self, at: Place) -> Array:
        """The section's axes d1, d2 and d3, as rows."""
        return self._section(at)[1]

    def _twists(self, at: Place, moves: Array) -> Array:
        """(6, moves): the turn and the shift of a place, from those of all nodes."""
        nodes, motion, pose = self._located(at)
        if len(nodes) == 1 and motion.__name__ == "at_node":
            return moves[:, nodes[0]].T.copy()
        found = (motion({"pose": pose, "twist": move}, True) for move in moves)
        return np.reshape([twist.reshape(2, 3) @ axes for _, axes, twist in found], (-1, 6)).T

    def _whole(self, own: Array) -> Array:
        """(moves, all nodes, 6) from this rank's freedoms."""
        moves, whole = self._system.state.node_map.gather(own), self._system.assembler.step.pose_freedoms == 6
        return moves[..., :6] if whole else np.pad(moves[..., :3], ((0, 0), (0, 0), (2, 1)))

    def jacobian(self, at: Place) -> Array:
        """(6, inputs): the turn and then the shift of a place, in world axes, per unit of each input."""
        return self._twists(at, self._whole(self._follower.slopes()))

    def compliance(self, at: Place) -> Array:
        """(6, 6): the turn and the shift of a place per moment and force on it, all in world axes."""
        system, (nodes, _, pose) = self._system, self._located(at)
        by_node = np.zeros((len(nodes), 6, len(pose), 6))
        by_node[np.arange(len(nodes)), :, nodes] = np.eye(6)
        units = by_node.reshape(-1, len(pose), 6)
        loads = np.zeros((6, len(pose), 6 + system.grid.field_count))
        loads[..., :6] = np.tensordot(self._twists(at, units), units, 1)
        node_map = system.state.node_map
        own = loads[:, node_map.rows][..., system.freedoms]
        own[:, node_map.owned :] = 0.0
        return self._twists(at, self._whole(self._follower.responses(own)))

    def _fit(
        self,
        misses: Callable[[], Array],
        slopes: Callable[[list[int]], Array],
        vary: Sequence[int] | None,
        bounds: Any,
    ) -> Array:
        values, size = self.values, len(self._drives.values)
        varied = range(size) if vary is None else items(vary, "vary")
        if not (free := [count(i, "each of vary", 0, size - 1) for i in varied]) or len({*free}) < len(free):
            raise InputError(f"vary must number some of the solver's {size} inputs, each once, unlike {free}")
        try:
            low, high = (np.broadcast_to(np.array(side, float), len(free)) for side in bounds)
        except (TypeError, ValueError):
            low = high = np.zeros(1)
        if not (low < high).all():
            raise InputError(
                f"bounds must be (low, high), each a number or one for each of the {len(free)} inputs that "
                f"vary, with low under high; not {reprlib.repr(bounds)}"
            )
        least, most = (side[free] for side in self._drives.allowed())

        def at(x: Array) -> Array:
            values[free] = x
            if (values != self._drives.values).any():
                try:
                    self.solve(values)
                except InputError as error:
                    raise SolveError(f"{error}; give bounds that keep the inputs from that") from None
            return misses()

        return fit(
            at,
            lambda: (slopes(free), self._follower.sizes[free]),
            values[free],
            (np.maximum(low, least), np.minimum(high, most)),
            self._follower.tolerance,
        )

    def _length(self, at: Place) -> float:
        place(at, "the place")
        return self._system.model.rod(at.rod).length

    def reach(
        self,
        at: Place,
        position: ArrayLike,
        tangent: ArrayLike | None = None,
        *,
        bounds: Any = (-np.inf, np.inf),
        vary: Sequence[int] | None = None,
    ) -> Array:
        """Inverse kinematics: move a place to a position, with d1 along `tangent` if given. Returns `values`.

        Only the inputs whose numbers are in `vary` change, within `bounds` (low, high). The search is local.
        If it ends short of the target it raises a SolveError, and leaves the solver at the nearest shape.
        """
        target, length = np.array(vector(position, "position")), self._length(at)
        heading = None if tangent is None else np.array(direction(tangent, "tangent"))

        def misses() -> Array:
            here, axes = self._section(at)
            return np.append((here - target) / length, () if heading is None else axes[0] - heading)

        def slopes(free: list[int]) -> Array:
            turn, shift = np.split(self.jacobian(at)[:, free], 2)
            return np.vstack(
                [shift / length, *(() if heading is None else lie.cross(turn, self.frame(at)[0]))]
            )

        if abs(left := self._fit(misses, slopes, vary, bounds)).max() > _NEAR * self._follower.tolerance:
            turned = "" if heading is None else f", and the tangent by {np.linalg.norm(left[3:]):.3g}"
            raise SolveError(
                f"the nearest shape found misses the position by {length * np.linalg.norm(left[:3]):.3g}"
                f"{turned}; widen the bounds, start from another shape, or take the nearest with `estimate`"
            )
        return self.values

    def estimate(
        self,
        markers: Mapping[Place, ArrayLike] | None = None,
        strains: Mapping[Place, Sequence[float | None]] | None = None,
        *,
        bounds: Any = (-np.inf, np.inf),
        vary: Sequence[int] | None = None,
    ) -> Array:
        """Take the shape that fits some readings best, by varying inputs as `reach` does. Returns `values`.

        `markers` has positions. `strains` has the three curvatures or all six strains, with None for any
        that is not read. A miss of one rod length counts as much as a curvature of one over that.
        """
        for name, given in (("markers", markers), ("strains", strains)):
            if not isinstance(given, Mapping | None):
                raise InputError(f"{name} must be a dict from places to readings, not {reprlib.repr(given)}")
        marks = [(at, self._length(at), vector(x, "a marker")) for at, x in (markers or {}).items()]
        gauges = []
        for at, reading in (strains or {}).items():
            if len(entries := items(reading, "a strain reading")) not in (3, 6):
                raise InputError(
                    f"a strain reading has 3 or 6 entries, not {len(entries)}; fill in with None"
                )
            read = StrainSensor(at).reader(self._equilibrium)
            gauges += [
                (read, i, number(x, "a strain"), self._length(at) if i < 3 else 1.0)
                for i, x in enumerate(entries)
                if x is not None
            ]
        if not marks and not gauges:
            raise InputError("there is nothing to fit; give some markers or strains")

        def strained(move: Array) -> Array:
            frame = frame_beside(self._equilibrium, move.ravel()) if gauges else {}
            return np.array([unit * (read(frame)[i] - wanted) for read, i, wanted, unit in gauges])

        def misses() -> Array:
            self._follower.factor()
            off = [(self.position(at) - wanted) / length for at, length, wanted in marks]
            return np.concatenate([*off, strained(np.zeros_like(self._system.solver.vector))])

        def slopes(free: list[int]) -> Array:
            moves, sizes = self._follower.slopes()[free], self._follower.sizes[free]
            here, steps = strained(0 * moves[0]), _PROBE / np.where(sizes > 0, sizes, 1.0)
            bent = np.transpose([(strained(step * move) - here) / step for step, move in zip(steps, moves)])
            return np.vstack([*(self.jacobian(at)[3:, free] / length for at, length, _ in marks), bent])

        self._fit(misses, slopes, vary, bounds)
        return self.values

    def result(self) -> Result:
        """The present shape as one frame, with the model that has these values. It checks the mesh and the
        stability, which `solve` has no time for.
        """
        equilibrium = self._equilibrium
        self._follower.accept()
        self._follower.factor()
        unstable = equilibrium.unstable_directions(equilibrium.negative_pivots())
        self._follower.forget_matrix()
        found = equilibrium.result([equilibrium.frame()], stable=not unstable)
        model = self._drives.present_model()
        copies = tuple(pair for pair in zip(self._given, model.components) if pair[0] is not pair[1])
        result = Result(found.layout, found.data, found.facts, model, found.comm, copies)
        check_resolution(result)
        if unstable:
            warnings.warn(
                "this equilibrium is unstable: the rod has passed a buckling load. Add a small imperfection",
                AccuracyWarning,
                stacklevel=2,
            )
        return result
