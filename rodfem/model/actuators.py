"""Actuators: the u of the constitutive law σ = C ε + u, in section axes."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem.errors import InputError
from rodfem.forms.section import PastSection, Section
from rodfem.forms.term import Member, Sensed, Term, stress_points
from rodfem.forms.wrenches import Expr, halves, wrench
from rodfem.model.component import Host, Input, OnRod, choice, unsigned
from rodfem.model.formula import Formula
from rodfem.model.values import (
    Profile,
    Value,
    assign,
    count,
    direction,
    items,
    non_negative,
    number,
    positive,
    profile,
    profiles,
)

Vector = Any  # three values, or one function that returns three
ZERO = (0.0, 0.0, 0.0)
_MOST_ECHOES = 200


def about(axis: int, value: Expr) -> Expr:
    """A vector along d1, d2 or d3."""
    return ufl.as_vector([value if i == axis - 1 else 0.0 for i in range(3)])


def preferring(section: Section, curvature: Expr) -> Expr:
    """The u = −C κ that makes a change of curvature stress-free."""
    return -section.stiffness * wrench(moment=curvature)


@dataclass(frozen=True, eq=False)
class ActiveStress(OnRod):
    """Base of all actuators. Each component of u saturates at `max_moment` or `max_force`."""

    _: KW_ONLY
    max_moment: Value | None = None
    max_force: Value | None = None
    group: ClassVar[str] = "actuators"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("max_moment", "max_force"):
            if getattr(self, name) is not None:
                assign(self, **{name: unsigned(getattr(self, name), name)})

    def check_in(self, model: Host) -> None:
        if self.rod is None and len(rods := self.rods_in(model)) != 1:
            raise InputError(
                f"the model has {len(rods)} rods, so the actuator {type(self).__name__} must name "
                f"one, such as rod = {[*rods, *model.rods][0].name!r}"
            )
        super().check_in(model)

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        return [Term(stress_points(rod.name), ActiveStress._actuate, number) for rod in self.rods_in(model)]

    def _actuate(self, section: Section, member: Member, **more: Any) -> None:
        section.add_stress(member.level * self.saturated(section, **member.inputs, **more), "actuation")

    def stress(self, section: Section, *arguments: Any, **inputs: Any) -> Expr:
        raise NotImplementedError

    def saturated(
        self, section: Section, max_moment: Expr = None, max_force: Expr = None, **inputs: Expr
    ) -> Expr:
        def clip(part: Expr, limit: Expr) -> Expr:
            return part if limit is None else [ufl.max_value(-limit, ufl.min_value(limit, x)) for x in part]

        moment, force = halves(self.stress(section, **inputs))
        return wrench(clip(moment, max_moment), clip(force, max_force))


@dataclass(frozen=True, eq=False)
class Sensing(ActiveStress):
    """Where and when a feedback law senses: at s + `shift`, or everywhere, `delay` ago.

    With `kernel(s, source_s)`, u is the integral of kernel × law over the rod. With a shift, u is
    zero where the source falls off the rod.
    """

    _: KW_ONLY
    shift: float = 0.0
    kernel: Callable[..., Any] | None = None
    delay: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, shift=number(self.shift, "shift"), delay=non_negative(self.delay, "delay"))
        if self.kernel is not None and (not callable(self.kernel) or self.shift):
            raise InputError("kernel must be a function of (s, source_s), and cannot be given with a shift")
        if self.kernel is not None and (self.max_moment is not None or self.max_force is not None):
            raise InputError("a kernel's integral cannot saturate; bound the law under the integral instead")

    @property
    def remote(self) -> bool:
        return bool(self.shift or self.kernel or self.delay)

    @property
    def sensing_delay(self) -> float:
        return self.delay

    def options(self) -> Hashable:
        return self.shift, self.kernel, self.delay

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        if not self.remote:
            return super().terms(model, number)
        domain = Sensed(f"remote {number}", self.rods_in(model)[0].name, self.shift, self.kernel, self.delay)
        return [Term(domain, Sensing._sense, number)]

    def _sense(self, section: Section, member: Member) -> None:
        self._actuate(section, member, source=PastSection(section.integrand) if self.delay else section.other)
        section.report_stress()

    def breaks(self, length: float) -> list[float]:
        return [*super().breaks(length), -self.shift, length - self.shift]

    def echoes(self, length: float) -> list[float]:
        edge, reach = length * (self.shift > 0), abs(self.shift) or length
        return [edge - n * self.shift for n in range(2, min(int(length / reach), _MOST_ECHOES) + 1)]


@dataclass(frozen=True, eq=False)
class Stress(ActiveStress):
    """A given u(s, t)."""

    moment: Vector = ZERO
    force: Vector = ZERO

    any_numbers: ClassVar[tuple[str, ...]] = ("moment", "force")

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, moment=profiles(self.moment, "moment"), force=profiles(self.force, "force"))

    def stress(self, section: Section, moment: Expr, force: Expr) -> Expr:
        return wrench(moment, force)


@dataclass(frozen=True, eq=False)
class Curvature(ActiveStress):
    """A preferred change of curvature from the stress-free shape: u = −C κ."""

    curvature: Vector = ZERO

    any_numbers: ClassVar[tuple[str, ...]] = ("curvature",)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, curvature=profiles(self.curvature, "curvature"))

    def stress(self, section: Section, curvature: Expr) -> Expr:
        return preferring(section, curvature)


def spline(coefficients: Any) -> Callable[..., Any]:
    """The clamped cubic B-spline of s/L with these coefficients."""
    numbers = [number(c, "an envelope coefficient") for c in coefficients]
    if len(numbers) < 4:
        raise InputError(f"an envelope needs at least 4 coefficients, not {len(numbers)}; or give a formula")
    return Formula._spline(numbers)


@dataclass(frozen=True, eq=False)
class TravelingWave(ActiveStress):
    """ramp(t) · (amplitude · envelope · cos(2π(s/wavelength + t/period) + phase) + bias).

    The wave runs toward s = 0, so the body moves toward its end. It is a preferred curvature or,
    with `quantity="moment"`, the moment of u, about section axis 1, 2 or 3. `envelope` is a value
    or a list of spline coefficients. The ramp is 1 − exp(−(t/ramp)²), over a quarter period unless
    given; 0 turns it off.
    """

    amplitude: Value
    wavelength: Value
    period: Value
    _: KW_ONLY
    phase: Value = 0.0
    bias: Value = 0.0
    envelope: Any = 1.0
    ramp: Value | None = None
    axis: int = 3
    quantity: str = "curvature"

    any_numbers: ClassVar[tuple[str, ...]] = ("amplitude", "phase", "bias")

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.envelope, list | tuple | np.ndarray):
            assign(self, envelope=spline(self.envelope))
        for name in ("amplitude", "phase", "bias", "envelope"):
            assign(self, **{name: profile(getattr(self, name), name)})
        wavelength = profile(self.wavelength, "wavelength", "")
        if wavelength.constant == 0:
            raise InputError("wavelength must not be zero; a negative one reverses the wave")
        assign(self, wavelength=wavelength, axis=count(self.axis, "axis", 1, 3))
        assign(self, period=profile(positive(self.period, "period"), "period"))
        if self.ramp is not None:
            assign(self, ramp=profile(non_negative(self.ramp, "ramp"), "ramp"))
        choice(self.quantity, "quantity", ("curvature", "moment"))

    def options(self) -> Hashable:
        return self.axis, self.quantity

    def stress(self, section: Section, period: Expr, ramp: Expr = None, **wave: Expr) -> Expr:
        ramp = 0.25 * period if ramp is None else ramp
        risen = ufl.conditional(ramp > 0, 1 - ufl.exp(-((section.t / ufl.max_value(ramp, 1e-100)) ** 2)), 1.0)
        angle = 2 * ufl.pi * (section.s / wave["wavelength"] + section.t / period) + wave["phase"]
        value = about(
            self.axis, risen * (wave["amplitude"] * wave["envelope"] * ufl.cos(angle) + wave["bias"])
        )
        return preferring(section, value) if self.quantity == "curvature" else wrench(moment=value)


@dataclass(frozen=True, eq=False)
class PiecewiseCurvature(ActiveStress):
    """A preferred curvature about one axis, linear between `values` at evenly spaced stations."""

    values: Any
    axis: int = 3

    any_numbers: ClassVar[tuple[str, ...]] = ("values",)

    def __post_init__(self) -> None:
        super().__post_init__()
        stations = count(len(items(self.values, "values")), "the number of values", 2, 200)
        assign(
            self, values=profiles(self.values, "values", stations, "t"), axis=count(self.axis, "axis", 1, 3)
        )

    def options(self) -> Hashable:
        return self.axis

    def breaks(self, length: float) -> list[float]:
        return np.linspace(0, length, len(self.values)).tolist()

    def stress(self, section: Section, values: Expr) -> Expr:
        station = (len(values) - 1) * section.s / section.length
        value = sum(values[i] * ufl.max_value(1 - abs(station - i), 0.0) for i in range(len(values)))
        return preferring(section, about(self.axis, value))


@dataclass(frozen=True, eq=False)
class SegmentCurvature(ActiveStress):
    """A preferred curvature for each of some equal segments, about those of the section's `axes` in turn."""

    values: Any
    axes: Any = (3,)

    any_numbers: ClassVar[tuple[str, ...]] = ("values",)

    def __post_init__(self) -> None:
        super().__post_init__()
        segments = count(len(items(self.values, "values")), "the number of values", 1, 200)
        assign(self, values=profiles(self.values, "values", segments, "t"))
        assign(self, axes=tuple(count(axis, "each of axes", 1, 3) for axis in items(self.axes, "axes")))
        count(len(self.axes), "the number of axes", 1, segments)

    def options(self) -> Hashable:
        return self.axes

    def breaks(self, length: float) -> list[float]:
        return np.linspace(0, length, len(self.values) + 1).tolist()

    def stress(self, section: Section, values: Expr) -> Expr:
        station, curvature = len(values) * section.s / section.length, [0.0] * 3
        for i, value in enumerate(values):
            curvature[self.axes[i % len(self.axes)] - 1] += ufl.conditional(
                abs(station - i - 0.5) < 0.5, value, 0.0
            )
        return preferring(section, curvature)


@dataclass(frozen=True, eq=False)
class StrainFeedback(ActiveStress):
    """Local PD control: u = C (proportional · (ε − target) + derivative · dε/dt).

    Gains are multiples of the rod's stiffness: one for all six strains, or six. `target` is the
    three curvatures.
    """

    proportional: Any = 0.0
    derivative: Any = 0.0
    target: Vector = ZERO

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("proportional", "derivative"):
            gain = getattr(self, name)
            assign(self, **{name: profiles(gain if np.ndim(gain) else [gain] * 6, name, 6)})
        assign(self, target=profiles(self.target, "target"))

    def stress(self, section: Section, proportional: Expr, derivative: Expr, target: Expr) -> Expr:
        error, damped = section.strain - wrench(moment=target), 3 if section.integrand.forces else 6
        rate = ufl.as_vector([derivative[i] * section.strain_rate[i] * (i < damped) for i in range(6)])
        return section.resisting(error, proportional) + section.stiffness * rate


@dataclass(frozen=True, eq=False)
class GravityFeedback(ActiveStress):
    """Vestibular feedback: a preferred curvature gain · d × up, which turns the director d upward."""

    gain: Value
    director: int = 3
    up: Vector = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, gain=profile(self.gain, "gain"), director=count(self.director, "director", 1, 3))
        assign(self, up=profiles(direction(self.up, "up"), "up"))

    def options(self) -> Hashable:
        return self.director

    def stress(self, section: Section, gain: Expr, up: Expr) -> Expr:
        return preferring(section, gain * ufl.cross(about(self.director, 1.0), section.rotation.T * up))


@dataclass(frozen=True, eq=False)
class Proprioception(Sensing):
    """A preferred curvature of gain × the curvature sensed elsewhere or earlier, about one axis."""

    gain: Value
    axis: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, gain=profile(self.gain, "gain"), axis=count(self.axis, "axis", 1, 3))

    def options(self) -> Hashable:
        return self.axis, super().options()

    def stress(self, section: Section, gain: Expr, source: Section | None = None) -> Expr:
        sensed = (source or section).curvature[self.axis - 1]
        return preferring(section, about(self.axis, gain * sensed))


def _integral(slope: Profile, start: Profile) -> Profile:
    if slope.constant == 0:
        return start
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def value(s: Any, t: Any, L: Any) -> Any:
        s, t, L = (np.asarray(x)[..., None, None] for x in np.broadcast_arrays(s, t, L))
        length = float(L.flat[0])
        edges = np.union1d(np.linspace(0, length, 9), slope.arc_breaks(length))[:, None]
        low, high = np.minimum(edges[:-1], s), np.minimum(edges[1:], s)
        samples = slope(low + (high - low) * (nodes + 1) / 2, t, L)
        return (start(0.0, t, L) + (samples * weights * (high - low) / 2).sum((-2, -1), keepdims=True))[
            ..., 0, 0
        ]

    return profile(value, slope.name)


@dataclass(frozen=True, eq=False)
class StressGradient(ActiveStress):
    """∂u/∂s as the input, with u at s = 0 given by `start_moment` and `start_force`."""

    moment: Vector = ZERO
    force: Vector = ZERO
    start_moment: Vector = ZERO
    start_force: Vector = ZERO

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("moment", "force"):
            assign(self, **{name: profiles(getattr(self, name), name)})
            assign(
                self, **{f"start_{name}": profiles(getattr(self, f"start_{name}"), f"start_{name}", 3, "t")}
            )

    def derived_inputs(self) -> dict[str, Input]:
        return {"u": tuple(map(_integral, self.moment + self.force, self.start_moment + self.start_force))}

    def stress(self, section: Section, u: Expr, **_: Expr) -> Expr:
        return u


@dataclass(frozen=True, eq=False)
class Stiffening(ActiveStress):
    """Stiffness that changes in time to factor × C. The energy this takes counts as actuator work."""

    factor: Value

    def __post_init__(self) -> None:
        super().__post_init__()
        factor = profile(self.factor, "factor")
        if factor.constant is not None:
            positive(factor.constant, "factor")
        assign(self, factor=factor)

    def stress(self, section: Section, factor: Expr) -> Expr:
        return section.resisting(section.strain, [factor - 1] * 6)
