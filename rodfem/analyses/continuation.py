"""Arc-length continuation: paths through folds, buckling loads and buckled branches."""

import logging
import time as clock
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from rodfem.analyses.equilibrium import TOLERANCE, Equilibrium
from rodfem.analyses.resolution import UNRESOLVED, refined, suspect
from rodfem.analyses.statics import raise_loads
from rodfem.errors import InputError, SolveError
from rodfem.lie import Array
from rodfem.model.model import Model
from rodfem.model.values import count, number
from rodfem.parallel import Comm, summed
from rodfem.results.result import _COARSE, Frame, Result, check_resolution
from rodfem.solvers.eigen import Spectrum

_LONGEST_ARC = 0.15
_MOST_STEPS = 3000
_FARTHEST = 1e9  # times the load that first bends the rod
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Point:
    """A solution: its progress, and the path's direction there as nodal twists and a change of progress."""

    progress: float
    twists: Array
    rise: float
    fold: bool = False


class _Path:
    """Collective. Arc length mixes the mean square of turns and shifts with the load's relative change."""

    def __init__(self, model: Model, start: Result | None, comm: Comm | None, checking: bool = True) -> None:
        self._checking = checking
        self.launched = clock.perf_counter()
        self.equilibrium = equilibrium = Equilibrium(model, start, comm)
        if equilibrium.contacts.active:
            raise InputError(
                "a path cannot be followed through contact with obstacles or rods; use solve_static"
            )
        if equilibrium.remembers:
            raise InputError(
                "a path cannot be followed with Plasticity or friction in a Tendon; use solve_static, "
                "and drive a support"
            )
        if equilibrium.system.flow and not equilibrium.system.flow.still:
            raise InputError(
                "a path or a buckling load needs the exact tangent, which a Stokes load with a background "
                "flow lacks; use solve_static or simulate, or else Fluid"
            )
        self.ready, self.system, self.newton = clock.perf_counter(), equilibrium.system, equilibrium.newton
        self.first = float(equilibrium.stage_count - 1)
        self.control = raise_loads(equilibrium, equilibrium.stage_count - 1)
        system, equilibrium.unbounded = self.system, True
        state, owned = system.state, system.state.node_map.owned
        metric = np.zeros_like(state.velocity)
        metric[:owned, :3], metric[:owned, 3:6] = 1.0, state.error_length[:owned, None] ** -2.0
        self._metric = metric[:, system.freedoms] / system.grid.node_count
        self.scale = self.first_scale = self._bending_load()
        self.here = self._direction(self.first, _Point(self.first, np.zeros_like(self._metric), 1.0))
        self.arc = self.reach = _LONGEST_ARC / 2
        self.frames = [equilibrium.frame()]

    def _increment(self, progress: float, fresh: bool = False) -> Array:
        self.equilibrium.load(progress)
        self.newton.direction(fresh)
        return self.system.solver.vector.copy()

    def _bending_load(self) -> float:
        """The load factor at which, by linear theory, a rod turns by a radian or nears buckling."""
        equilibrium, small = self.equilibrium, 1e-12
        before = equilibrium.frame()["stress"]
        self._increment(self.first, fresh=True)
        while small < 1e12:
            self._increment(self.first + small)
            effect = self.newton.measure()[0]
            self.newton.take(1.0)
            change = abs(equilibrium.frame()["stress"] - before) if effect < 1e-2 else 0 * before
            equilibrium.retreat()
            for rod, on in zip(self.system.model.rods, self.system.grid.rods.values()):
                L, own, bending = rod.length, change[on.point_rows(on.cells).ravel()], rod.softest_bending
                effect = max(effect, own[:, :3].max() * L / bending, own[:, 3:].max() * L**2 / bending)
            if effect > 1e-5:
                return small / effect
            small *= 100
        # A load may leave the rod at rest and change only its stiffness, as a field along a magnet does.
        equilibrium.load(self.first)
        unloaded = np.sort(self._spectrum()[0])[:8]
        for small in np.logspace(-12, 12, 13).tolist():
            equilibrium.load(self.first + small)
            changes = (abs(b - a) / (1 + abs(a)) for a, b in zip(unloaded, np.sort(self._spectrum()[0])))
            if (effect := max(changes, default=0.0)) > 1e-3:
                return small / effect
        raise InputError(
            "nothing in the model rises with the load factor; add a load, an actuator or a driven support"
        )

    def _dot(self, a: Array, b: Array) -> float:
        return float(summed(self.system.comm, np.array([(self._metric * a * b).sum()]))[0])

    def _slope(self, progress: float) -> tuple[Array, Array]:
        """Newton's increment, and its derivative in the load."""
        increment, nudge = self._increment(progress, fresh=True), 1e-5 * self.scale
        return increment, (self._increment(progress + nudge) - increment) / nudge

    def cosine(self, a: _Point, b: _Point) -> float:
        return self._dot(a.twists, b.twists) + a.rise * b.rise / self.scale**2

    def _unit(self, point: _Point, sign: float = 1.0) -> _Point:
        size = sign * self.cosine(point, point) ** 0.5
        return _Point(point.progress, point.twists / size, point.rise / size, point.fold)

    def _direction(self, progress: float, before: _Point) -> _Point:
        point = _Point(progress, self._slope(progress)[1], 1.0)
        self.equilibrium.load(progress)
        return self._unit(point, np.copysign(1.0, self.cosine(point, before)))

    def probe(self, arc: float) -> _Point | None:
        """Solve, without accepting it, for the point that lies `arc` along the present direction."""
        here, newton = self.here, self.newton
        self.equilibrium.retreat()
        progress, previous, moved = here.progress + arc * here.rise, np.inf, arc * here.twists
        self.equilibrium.load(progress)
        self.system.assemble(fresh=True)
        self.system.solver.vector[:] = arc * here.twists
        newton.take(1.0)
        for _ in range(20):
            increment, slope = self._slope(progress)
            rise = -self._dot(here.twists, increment) / (
                self._dot(here.twists, slope) + here.rise / self.scale**2
            )
            if not np.isfinite(rise):
                return None
            progress += rise
            moved += self._increment(progress)
            size, share = newton.measure()
            if share < 1:
                return None
            settled = newton.take(1.0) < 0.02
            size = max(
                size,
                abs(rise) / self.scale,
                newton.magnitudes.drift_above_rounding() if newton.drift else 0.0,
            )
            if settled and (size < 100 * TOLERANCE or previous / 3 < size < 1e-7):
                self._chord = self._unit(_Point(progress, moved, progress - here.progress))
                return self._direction(progress, self._chord)
            previous = size
        return None

    def probes(self) -> Iterator[_Point]:
        """The next point, again and again. The caller accepts each, or another."""
        for _ in range(_MOST_STEPS):
            turn = self.equilibrium.driven_turn(self.here.progress + self.arc * self.here.rise, 0.0)
            point = self.probe(self.arc) if turn < 1 else None
            bend = self.cosine(self._chord, self.here) if point is not None else 0.0
            if point is not None and bend > (0.98 if self.arc > _LONGEST_ARC / 50 else 0.9):
                self.reach = self.arc
                # Rounding spoils the tangent of a nearly inextensible rod near a singular point.
                yield point if self.cosine(point, self._chord) > 0.97 else self._chord
                self.arc = min(_LONGEST_ARC, (1.5 if bend > 0.993 else 1.0) * self.arc)
                if abs(self.here.progress - self.first) > _FARTHEST * self.first_scale:
                    return
            elif self.arc < 1e-9:
                raise SolveError(
                    f"the path cannot be followed beyond load factor {self.factor:.6g}; refine the mesh"
                )
            else:
                reason = "no equilibrium is found" if point is None else "the path bends"
                _log.info("load factor %.6g: the step is cut, as %s", self.factor, reason)
                self.arc /= 2

    @property
    def factor(self) -> float:
        return self.here.progress - self.first

    def accept(self, point: _Point) -> None:
        self.equilibrium.accept(point.progress)
        self.newton.effort.steps += 1
        self.scale = max(self.scale, 0.5 * abs(point.progress - self.first))
        self.here = self._unit(point)
        _log.info("load factor %.6g: %s", self.factor, self.newton.effort)
        self.frames.append(self.equilibrium.frame())

    def locate(self, sign_changer: Callable[[_Point], float], precision: float, back: float = 0.0) -> _Point:
        """The point within this step, or so far `back`, at which a function of the solution is zero."""
        nearest: list[tuple[float, float]] = []

        def value(arc: float) -> float:
            point = self.probe(arc)
            if point is None:  # only so near a singular point that the search is over
                return 0.0
            nearest.append((abs(found := sign_changer(point)), arc))
            return found

        try:
            root = brentq(value, 1e-9 * self.arc - back, self.reach, xtol=precision * self.arc)
        except ValueError:  # the change of sign is at one end, within rounding
            root = min(nearest)[1]
        point = self.probe(root) or self.probe(min(nearest)[1])
        self.reach = root
        if point is None:
            raise SolveError(f"the path is lost near load factor {self.factor:.6g}; refine the mesh")
        return point

    def stop_at_fold(self, beyond: _Point) -> tuple[_Point, bool]:
        """The fold within this step if there is one, or else the step's end."""
        if np.sign(beyond.rise) * np.sign(self.here.rise) >= 0:
            return beyond, False
        if self.here.fold:  # a second one lies close, and a search from here would find the first again
            for arc in self.reach / 2 ** np.arange(1.0, 7.0):
                if (between := self.probe(arc)) is not None and between.rise * self.here.rise > 0:
                    self.reach = arc
                    return between, False
        point = self.locate(lambda found: found.rise / self.scale, 1e-5)
        short = max((point.progress - other.progress) * beyond.rise for other in (self.here, beyond))
        if short <= 1e-12 * self.scale**2 and self.reach > 1e-6 * self.arc:
            return _Point(
                point.progress, point.twists, np.copysign(abs(point.rise) + 1e-300, beyond.rise), fold=True
            ), True
        self.reach = self.arc  # the tangent turned through rounding, and the path did not
        self.probe(self.arc)
        return self._chord, False

    def _spectrum(self) -> tuple[Array, Array, Array]:
        return Spectrum(self.system).stiffnesses(10)

    def first_singular_point(self, farthest: float = np.inf) -> Array:
        """Go to the first singular tangent, and return this rank's part of its null vector."""
        if self.control.unstable:
            raise SolveError(
                "the rod is already unstable before the last stage of loading; lower the earlier ones"
            )
        values, _, noise = self._spectrum()
        neutral, pivots = int((abs(values) < noise).sum()), self.control.pivots

        back = 0.0

        def least() -> tuple[float, Array]:
            values, vectors, _ = self._spectrum()
            others = np.argsort(abs(values))[neutral:]
            at = others[values[others].argmin()] if len(others) else None
            return (1.0, vectors[:, :0]) if at is None else (float(values[at]), vectors[:, at])

        for point in self.probes():
            now = self.equilibrium.negative_pivots()
            if now != pivots or now or neutral:
                values, _, noise = self._spectrum()
                if (values < -noise).any():
                    # The last step may have passed it, by less than its eigenvalues could be trusted.
                    singular = self.locate(lambda _: least()[0], 1e-9, back)
                    del self.frames[len(self.frames) - (self.reach < 0) :]
                    self.accept(singular)
                    if (null := least()[1][: self._metric.size]).ndim > 1:
                        raise SolveError(
                            f"the tangent is not singular up to load factor {self.factor:.3g}, where its "
                            "eigenvalues turn complex, as under a follower load; solve_modes shows flutter "
                            "as a growth rate"
                        )
                    null = null.reshape(self._metric.shape)
                    whole = self.system.state.node_map.gather(null[:, self.system.freedoms < 6])
                    self._check_resolved(whole)
                    return np.sign(whole.flat[abs(whole).argmax()]) * null
                neutral = min(neutral, int((abs(values) < noise).sum()))
            pivots, back = now, self.reach
            self.accept(point)
            if abs(self.factor) > farthest:
                break
        raise SolveError(
            f"the tangent is never singular up to load factor {self.factor:.3g}: these loads do not buckle it"
        )

    def _check_resolved(self, mode: Array) -> None:
        """Far enough along any path, the bending outruns the mesh and the tangent turns singular."""
        result, shape = self.equilibrium.result(self.frames), np.zeros((1, len(mode), 6))
        shape[0][:, self.system.freedoms[: mode.shape[1]]] = mode
        if self._checking and suspect(result.layout, shape).any():
            self._compare_with_finer(result)
        if abs(self.factor) < 100 * self.first_scale:
            return
        errors = np.max([result.rod(name).spatial_error() for name in result.layout.rods], axis=0)
        if errors[-1] > _COARSE:
            trusted = self.frames[max(int((errors > _COARSE).argmax()) - 1, 0)]["load_factor"]
            raise SolveError(
                f"there is no buckling up to load factor {trusted:.3g}, and beyond it the mesh is too coarse "
                "to tell; use more elements if the rod should buckle later"
            )

    def _compare_with_finer(self, result: Result) -> None:
        finer = _Path(
            refined(result.model, result.layout), self.equilibrium.start, self.system.comm, checking=False
        )
        try:
            finer.first_singular_point(2 * abs(self.factor))
            found = f"at {finer.factor:.6g}"
        except SolveError:
            found = "not"
        if found == "not" or abs(finer.factor / self.factor - 1) > UNRESOLVED:
            raise SolveError(
                f"the tangent is singular at load factor {self.factor:.6g}, but {found} on twice the "
                "elements, so the mesh is too coarse to tell whether the rod buckles; use more elements or "
                "a higher degree"
            )

    def switch(self, null: Array) -> None:
        self.here, self.arc = self._unit(_Point(self.here.progress, null, 0.0)), _LONGEST_ARC

    def result(self, found: list[Frame], **facts: object) -> Result:
        timing = {
            "setup_seconds": self.ready - self.launched,
            "solve_seconds": clock.perf_counter() - self.ready,
        }
        result = self.equilibrium.result(found, **facts, **timing)
        check_resolution(result)
        return result


def solve_buckling(model: Model, *, start: Result | None = None, comm: Comm | None = None) -> Result:
    """Collective: the path up to its first singular tangent, at `critical_load_factor`.

    The load factor scales the last stage. A motion that is neutral all along does not count.
    """
    path = _Path(model, start, comm)
    path.first_singular_point()
    return path.result(path.frames, critical_load_factor=path.factor)


def follow_path(
    model: Model,
    *,
    limit_points: int | None = None,
    until: float | None = None,
    switch: bool = False,
    start: Result | None = None,
    comm: Comm | None = None,
) -> Result:
    """Collective: follow the equilibria through so many folds, or until a load factor, whichever is first.

    With `switch`, the path leaves its first bifurcation along the buckling mode. There is a frame
    at each step, and at each of the `limit_load_factors`.
    """
    folds = None if limit_points is None else count(limit_points, "limit_points")
    goal = None if until is None else number(until, "until")
    if folds is None and goal is None:
        raise InputError("say where the path ends: give limit_points, until or both")
    path, limits, facts = _Path(model, start, comm), [], {}
    if switch:
        path.switch(path.first_singular_point())
        facts["critical_load_factor"] = path.factor
    for point in path.probes():
        point, fold = path.stop_at_fold(point)
        if goal is not None and (path.factor - goal) * (point.progress - path.first - goal) <= 0:
            path.locate(lambda found: found.progress - path.first - goal, 1e-6)
            path.equilibrium.load(path.first + goal)
            if not path.equilibrium.converge():
                raise SolveError(
                    f"no equilibrium converges at load factor {goal:g}, which is too near a fold"
                )
            path.accept(_Point(path.first + goal, point.twists, point.rise))
            break
        path.accept(point)
        if fold:
            limits.append(path.factor)
            if len(limits) == folds:
                break
    else:
        raise SolveError(
            f"the path has {len(limits)} limit point(s) up to load factor {path.factor:.6g}, and does not "
            "reach the end that was asked for"
        )
    path.newton.direction(fresh=True)
    stable = not path.equilibrium.unstable_directions(path.equilibrium.negative_pivots())
    return path.result(path.frames, limit_load_factors=limits, stable=stable, **facts)
