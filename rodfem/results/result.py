"""The outcome of an analysis: a sequence of frames, in memory or in a file."""

import copy
import reprlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import AccuracyWarning, InputError, SolveError, unknown_name
from rodfem.fem.layout import Layout
from rodfem.lie import Array
from rodfem.parallel import Comm
from rodfem.results.lazy import Selection
from rodfem.results.mesh_error import mesh_errors
from rodfem.results.rod import RodResult

if TYPE_CHECKING:
    from dolfinx.fem import Function

    from rodfem.model.functional import Functional
    from rodfem.results.readings import Reading

Frame = dict[str, Any]
_ROUGH = 0.4  # of a field's range, over the degree
_COARSE = 2e-3  # rod lengths


@dataclass(frozen=True, eq=False)
class Ledger:
    """Energies at each frame: stored ones, work put in since the start, and losses since the start.

    `contact` includes the little that is stored in contacts. `remainder` is what the stepping made
    (if positive) or removed: the change of stored energy, less the work, plus the losses.
    """

    kinetic: Array
    elastic: Array
    potential: Array
    actuation: Array
    external: Array
    viscous: Array
    drag: Array
    friction: Array
    contact: Array
    remainder: Array


@dataclass(frozen=True, eq=False)
class BodyMotion:
    """At each frame, in world axes. `frame` has the body's axes as rows."""

    position: Array
    frame: Array
    velocity: Array
    angular_velocity: Array


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Every array has one entry for each frame; `result[i]` or `result[a:b]` keeps only some.

    `data` holds the raw arrays by name, and `facts` what the analysis found besides. Rank 0 of
    `comm`, the analysis's communicator, writes its files and pictures.
    """

    layout: Layout
    data: Mapping[str, Any]
    facts: Mapping[str, Any] = field(default_factory=dict)
    model: Any = None
    comm: Comm | None = None
    #: Pairs of a component that the user holds, and its copy with other values in `model`.
    _copies: tuple[tuple[Any, Any], ...] = ()

    @classmethod
    def of(
        cls,
        layout: Layout,
        frames: Sequence[Frame],
        facts: Mapping[str, Any],
        model: Any,
        comm: Comm | None = None,
    ) -> "Result":
        data = {name: np.array([frame[name] for frame in frames]) for name in frames[0]}
        return cls(layout, data, facts, model, comm)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__} | {
            "comm": None
        }  # a communicator means nothing in another process

    def __deepcopy__(self, memo: dict[int, Any]) -> "Result":
        return replace(type(self)(**copy.deepcopy(self.__getstate__(), memo)), comm=self.comm)

    def __len__(self) -> int:
        return len(self.data["time"])

    def __getitem__(self, frames: Any) -> "Result":
        return replace(self, data=Selection(self.data, np.atleast_1d(np.arange(len(self))[frames])))

    def __repr__(self) -> str:
        return f"<Result of {len(self.layout.rods)} rod(s) in {len(self)} frame(s)>"

    def _series(self, name: str) -> Array:
        return np.asarray(self.data[name])

    def _fact(self, name: str, source: str) -> Any:
        if name not in self.facts:
            raise AttributeError(f"this result has no {name}; {source} gives one")
        return self.facts[name]

    @property
    def times(self) -> Array:
        return self._series("time")

    @property
    def load_factors(self) -> Array:
        return self._series("load_factor")

    @property
    def momentum(self) -> Array:
        return self._series("momentum")

    @property
    def angular_momentum(self) -> Array:
        """About the origin."""
        return self._series("angular_momentum")

    @property
    def mass(self) -> float:
        return float(self.data["mass"][0])

    @property
    def center_of_mass(self) -> Array:
        """The centroid, if the model has no mass."""
        if self.mass > 0:
            return self._series("first_moment") / self.mass
        return self.layout.mean(lambda name, s: self.rod(name).position(s))

    @property
    def energy(self) -> Ledger:
        return Ledger(**{name: self._series(name) for name in Ledger.__dataclass_fields__})

    @property
    def stable(self) -> bool:
        """Whether the last equilibrium has no direction of negative stiffness."""
        return bool(self._fact("stable", "a static analysis"))

    @property
    def critical_load_factor(self) -> float:
        return float(self._fact("critical_load_factor", "solve_buckling"))

    @property
    def limit_load_factors(self) -> Array:
        return np.array(self._fact("limit_load_factors", "follow_path"))

    def rod(self, rod: Any = None) -> RodResult:
        """The fields of a rod, given as itself or by name; the only one if None."""
        if rod is None and len(names := self.layout.true_rods) != 1:
            raise InputError(f"the result has {len(names)} rods; name one")
        name = names[0] if rod is None else getattr(rod, "name", rod)
        if name not in self.layout.rods:
            raise unknown_name("rod", name, self.layout.rods)
        return RodResult(self.layout, name, self.data)

    def body(self, body: Any) -> BodyMotion:
        """The motion of a body that has a name, given as itself or by that."""
        if (name := getattr(body, "name", body)) not in self.layout.bodies:
            raise unknown_name("body", name, self.layout.bodies)
        at = self.layout.bodies[name]
        rod = self.rod(at.rod)
        frame, spin = rod.frame(at.s), rod.angular_velocity(at.s)
        arm = np.array(at.center) @ frame
        return BodyMotion(rod.position(at.s) + arm, frame, rod.velocity(at.s) + np.cross(spin, arm), spin)

    def flow(self, points: ArrayLike) -> Array:
        """The velocity (frames, ..., 3) of the model's Stokes fluid at points (..., 3) outside the rods."""
        from rodfem.results.flow import Flow, flow_at

        at = np.asarray(points)
        if (
            at.dtype.kind not in "fiu"
            or at.shape[-1:] != (3,)
            or not np.isfinite(at := at.astype(float)).all()
        ):
            raise InputError(f"points must have three finite coordinates each, unlike {reprlib.repr(points)}")
        flow = Flow(self.model, self.facts, self.layout.reference)
        return flow_at(flow, self.data, at.reshape(-1, 3)).reshape(len(self), *at.shape)

    def position(self, place: Any) -> Array:
        """The position of a place, (frames, 3)."""
        return self.rod(place.rod).position(place.s)

    def _own(self, part: Any) -> Any:
        return next((own for given, own in self._copies if given is part), part)

    def reaction(self, support: Any = 0) -> Array:
        """The (moment, force) of a support on its rod, in world axes: by itself, its name or its number."""
        return self._series("reactions")[:, self._support_number(self._own(support))]

    def hinge(self, joint: Any = 0) -> Array:
        """(frames, 3): the angle of a hinge, its rate and its torque; by itself, its name or its number
        among them.
        """
        names, model, joint = self.layout.hinges, self.model, self._own(joint)
        if model is not None and joint in model.joints and model.number_of(joint) in model.hinges:
            joint = model.hinges.index(model.number_of(joint))
        joint = getattr(joint, "name", None) or joint
        if joint not in (*names, *range(len(names))):
            raise unknown_name("hinge", getattr(joint, "name", joint), names)
        return self._series("hinges")[:, names.index(joint) if isinstance(joint, str) else joint]

    def tendon(self, tendon: Any) -> Array:
        """(frames, 2): the tension at a tendon's start, and its route's length; by itself or its name."""
        names, tendon = self._tendon_names, self._own(tendon)
        if self.model is not None and tendon in self.model.actuators:
            tendon = tendon.name or f"actuators[{self.model.actuators.index(tendon)}]"
        if tendon not in names:
            raise unknown_name("tendon", tendon, names)
        return self._series(f"tendon {tendon}")[:, 0]

    @property
    def _tendon_names(self) -> list[str]:
        return [name.removeprefix("tendon ") for name in self.data if name.startswith("tendon ")]

    def _support_number(self, support: Any) -> int:
        names = self.layout.supports
        if self.model is not None and support in self.model.supports:
            support = self.model.supports.index(support)
        if support not in (*names, *range(len(names))):
            raise unknown_name("support", support, names)
        return names.index(support) if isinstance(support, str) else int(support)

    def _integral(self, functional: "Functional") -> "Reading":
        from rodfem.results.readings import Reading

        return Reading.integral(self.layout, functional, self.model, self.facts.get("sections", {}))

    def integrate(self, functional: "Functional") -> Array:
        """Its value at each frame. One `over_time` is summed over the frames, so they must be close."""
        values = self._integral(functional).of(self.data)[:, 0]
        return _over_time(self.times, values) if functional.over_time else values

    def function(self, name: str, frame: int = -1, *, comm: Comm | None = None) -> "Function":
        """Collective: a field, or what a rod's method of that name gives. Its mesh's dx is arc length."""
        from rodfem.results.functions import function_of

        if not isinstance(frame, int | np.integer) or not -len(self) <= frame < len(self):
            raise InputError(
                f"frame must be a whole number from {-len(self)} to {len(self) - 1}, not {frame!r}"
            )
        return function_of(self.layout, self[frame].data, name, comm or self.comm or None)

    def to_pyvista(self, frame: int = -1, *, surface: bool = True) -> Any:
        """A `pyvista.MultiBlock`: "rods" by name, as skins or centre lines with data; and "scenery"."""
        return _pictures().to_pyvista(self, frame, surface)

    def _repr_html_(self) -> str | None:
        return _pictures().inline_page(self) if len(self) else None

    def spatial_error(self) -> float:
        """An estimate of the largest position error that the mesh causes, over rod length."""
        return float(self._mesh_errors(None)[0].max())

    def _mesh_errors(self, comm: Comm | None) -> Array:
        """(2, rods): each one's estimated error, and its most turning in a cell, over a sample of frames."""
        if "_known_errors" not in vars(self):
            vars(self)["_known_errors"] = mesh_errors(self.layout, self._sampled().data, comm).max(axis=1)
        return vars(self)["_known_errors"]

    def _sampled(self) -> "Result":
        count = min(len(self), max(1, min(12, 20_000 // len(self.layout.reference))))
        return self[np.linspace(len(self) - 1, 0, count).round().astype(int)]


def _pictures() -> Any:
    """The one place where a lower layer reaches up, so that a result can show itself."""
    from rodfem.pictures import embedding

    return embedding


def _over_time(times: Array, values: Array) -> Array:
    from scipy.integrate import cumulative_simpson, cumulative_trapezoid

    if len(times) < 3 or times[0] != 0 or not (np.diff(times) > 0).all():
        raise InputError(
            "a Functional with over_time needs three or more frames that rise from t = 0; give a frame_rate"
        )
    fine, coarse = (rule(values, x=times, initial=0) for rule in (cumulative_simpson, cumulative_trapezoid))
    if (gap := abs(fine - coarse).max()) > 1e-2 * cumulative_trapezoid(abs(values), times)[-1]:
        message = f"the frames are too far apart: two rules in time differ by {gap:.2g}; raise frame_rate"
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return fine


def result_of(outcome: Any) -> Result:
    """The frames of a result, of modes or of a gradient."""
    return getattr(outcome, "equilibrium", getattr(outcome, "result", outcome))


def frames_of(outcome: object) -> Result:
    """The same, if there are any to draw."""
    result = result_of(outcome)
    if not isinstance(result, Result):
        raise InputError(f"cannot draw a {type(outcome).__name__}; pass what an analysis returns")
    if not len(result):
        raise InputError("the result has no frames to draw; select at least one")
    return result


def _enough(result: Result, error: float, name: str) -> int:
    """Elements that bring an error well under the warning, and that follow the stress-free shape's turns."""
    on = result.layout.rods[name]
    turns = on.shape[..., :4].reshape(-1, 4)
    if result.model is not None:
        turns = result.model.rod(name).shape.poses(np.linspace(0, on.length, 20_000))[1]
    winding = 2 * np.linalg.norm(np.diff(turns, axis=0), axis=1).sum()
    return int(
        np.ceil(
            max(len(on.nodes) * (4 * error / _COARSE) ** (1 / (on.degree + 1)), winding / (0.8 * on.degree))
        )
    )


def _check_fields(sampled: Result) -> None:
    """A run may begin with a jump, which it soon smooths, so its first frame is left out."""
    model, later = sampled.model, sampled[:-1] if len(sampled) > 1 else sampled
    for own in (own.name for own in model.fields if own.has_own_laws) if model else ():
        for name in sampled.layout.fields[own].rods:
            degree = sampled.layout.rods[name].degree
            if degree > 1 and later.rod(name)._field_roughness(own) > _ROUGH / degree:
                warnings.warn(
                    f"field {own!r} has a front or a layer on rod {name!r} that is thinner than an "
                    "element; use more elements, or give the rod `breaks` there",
                    AccuracyWarning,
                    stacklevel=4,
                )
                return


def check_resolution(result: Result) -> None:
    """Collective: refuse a result that the mesh cannot represent, and warn of one that it barely does."""
    sampled, worst = result._sampled(), (0.0, "")
    for (name, layout), error, turning in zip(
        result.layout.rods.items(), *result._mesh_errors(result.comm).tolist()
    ):
        worst = max(worst, (error, name))
        if turning > np.pi and error > _COARSE / 2:
            enough = int(np.ceil(len(layout.nodes) * turning / 1.5))
            raise SolveError(
                f"rod {name!r} turns by {turning:.3g} rad across one element, more than the mesh can "
                f"represent; use at least {enough} elements"
            )
    _check_fields(sampled)
    if worst[0] > _COARSE:
        warnings.warn(
            f"the mesh of rod {worst[1]!r} is too coarse to trust: its error is about {worst[0]:.1g} of its "
            f"length; use about {_enough(result, *worst)} elements, or a higher degree",
            AccuracyWarning,
            stacklevel=3,
        )
