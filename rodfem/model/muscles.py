"""Actuators that run beside the centre line: tendons, muscles and pressure chambers."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import ufl

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms import chords
from rodfem.forms.calculus import Ds, Dt, slope_of
from rodfem.forms.friction import creep_in_a_step, slip_direction
from rodfem.forms.integrand import Shape
from rodfem.forms.section import Section
from rodfem.forms.term import CellsAndNode, Chords, ChordsAndNode, Member, Term, stress_points
from rodfem.forms.wrenches import Expr, Symbolic, wrench
from rodfem.model.actuators import ActiveStress
from rodfem.model.component import Component, Host, Input, sampled, unsigned
from rodfem.model.fields import Auxiliary
from rodfem.model.rod import Rod
from rodfem.model.values import (
    Profile,
    Value,
    assign,
    count,
    interior,
    items,
    non_negative,
    positive,
    profile,
    profiles,
)

_DRAWN_POINTS, _MOST_DISCS = 97, 1000
#: Of the rod's own compliance. With none at all, a tendon that snaps taut would need an infinite tension.
_GIVE = 1e-8


def route_slope(strain: Any, reference_curvature: Any, offset: Any, offset_slope: Any) -> list[Any]:
    """∂/∂s of the curve at `offset` from the centre line, in section axes; for arrays or symbols."""
    curvature = [strain[i] + reference_curvature[i] for i in range(3)]
    straight = [1.0 + strain[3], strain[4] + offset_slope[0], strain[5] + offset_slope[1]]
    return lie.add(straight, lie.cross(curvature, [0.0, offset[0], offset[1]]))


def _slope(value: Profile) -> Profile:
    if not value.uses_arc_length:
        return profile(0.0, value.name)

    def slope(s: Any, L: Any) -> Any:
        low, high = np.maximum(s - 1e-6 * L, 0.0), np.minimum(s + 1e-6 * L, L)
        return (value(high, 0.0, L) - value(low, 0.0, L)) / (high - low)

    return profile(slope, value.name, "s")


def _along(offset: Expr, force: Expr) -> Expr:
    """The wrench of a force that acts at an offset in the section."""
    return wrench(lie.cross([0.0, offset[0], offset[1]], force), force)


@dataclass(frozen=True, eq=False)
class _Routed(ActiveStress):
    """Runs at `offset` (along d2, along d3), from arc length `start` to `end` (the rod's if None)."""

    _: KW_ONLY
    offset: Any
    start: float = 0.0
    end: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, offset=profiles(self.offset, "offset", 2, "s"), start=non_negative(self.start, "start"))
        if self.end is not None:
            assign(self, end=positive(self.end, "end"))

    def span(self, length: float) -> tuple[float, float]:
        return self.start, length if self.end is None else min(self.end, length)

    def check(self, rod: Rod) -> None:
        start, end = self.span(rod.length)
        if start >= end or (self.end or 0.0) > rod.length * (1 + 1e-9):
            raise InputError(
                f"start = {self.start:g} and end = {self.end} must rise within rod {rod.name!r}, "
                f"which is {rod.length:g} long"
            )

    def breaks(self, length: float) -> list[float]:
        return [*super().breaks(length), *self.span(length)]

    def options(self) -> Hashable:
        return self.start, self.end

    def derived_inputs(self) -> dict[str, Input]:
        def inside(s: Any, L: Any) -> Any:
            return 1.0 * ((s >= self.start) & (s <= (L if self.end is None else self.end)))

        whole = self.start == 0 and self.end is None
        return {
            "inside": profile(1.0 if whole else inside, "span", "s"),
            "offset_slope": tuple(map(_slope, self.offset)),
        }

    def _drawn(self, rod: Rod, sides: Sequence[int], at: Any = None) -> dict[str, list[Any]]:
        s = np.linspace(*self.span(rod.length), _DRAWN_POINTS) if at is None else np.array(at)
        offset = np.array(sampled(self.offset, s, 0.0, rod.length))
        return {
            "tendons": [{"rod": rod.name, "s": s.tolist(), "offset": (x * offset).tolist()} for x in sides]
        }


@dataclass(frozen=True, eq=False)
class Tendon(_Routed):
    """A tendon, anchored at `end` and pulled from `start`. It never pushes.

    Give its `tension`, or the length that is reeled in as `pull`; then it stretches only if it
    has an axial `stiffness` (EA), and goes slack when the route gets shorter than it. `friction` is the
    Coulomb coefficient in its channel, and `tension` then that at its start.

    With `discs` it has no channel, and runs straight between holes in them. They are a list of arc lengths,
    or a number that are spaced evenly along the whole rod.
    """

    tension: Value | None = None
    _: KW_ONLY
    pull: Value | None = None
    stiffness: float | None = None
    friction: Value = 0.0
    discs: Any = None
    settable: ClassVar[tuple[str, ...]] = ("stiffness",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.tension is None) == (self.pull is None):
            raise InputError("a tendon needs either a tension or a pull, and not both")
        if self.tension is not None:
            assign(self, tension=unsigned(self.tension, "tension"))
        else:
            assign(self, pull=profile(self.pull, "pull", "t"))  # type: ignore[arg-type]
        assign(self, friction=unsigned(self.friction, "friction", "s"))
        if self.stiffness is not None:
            assign(self, stiffness=positive(self.stiffness, "stiffness"))
        if self.discs is not None:
            self._take_discs()

    def _take_discs(self) -> None:
        if isinstance(self.discs, list | tuple | np.ndarray):
            assign(
                self,
                discs=tuple(sorted(non_negative(s, "each of discs") for s in items(self.discs, "discs"))),
            )
            count(len(self.discs), "the number of discs", 1, _MOST_DISCS)
        else:
            assign(self, discs=count(self.discs, "discs", 1, _MOST_DISCS))
        if self.max_force is not None or self.max_moment is not None:
            raise InputError("a tendon through discs takes no max_force or max_moment; bound its tension")

    def _holes(self, length: float) -> tuple[float, ...]:
        """The arc lengths of its ends, and of the discs between."""
        start, end = self.span(length)
        discs = (
            self.discs if isinstance(self.discs, tuple) else np.linspace(0, length, self.discs + 1).tolist()
        )
        inside = [s for s in interior(discs, length) if min(s - start, end - s) > 1e-6 * length]
        return start, *inside, end

    def check(self, rod: Rod) -> None:
        super().check(rod)
        if isinstance(self.discs, tuple):
            rod._arc_length(self.discs[-1], "each of discs")

    def breaks(self, length: float) -> list[float]:
        return list(self._holes(length)) if self.discs else super().breaks(length)

    def derived_inputs(self) -> dict[str, Input]:
        def beside(value: Profile, way: int) -> Profile:
            def at(s: Any, L: Any) -> Any:
                holes = np.array(self._holes(float(np.max(L))))
                nearest = np.searchsorted((holes[1:] + holes[:-1]) / 2, s)
                return value(holes[(nearest + way).clip(0, len(holes) - 1)], 0.0, L) + 0 * s

            return profile(at, value.name, "s")

        compliance = profile(1 / self.stiffness if self.stiffness else 0.0, "stiffness")
        found = super().derived_inputs() | {"compliance": compliance}
        if self.discs and any(value.uses_arc_length for value in self.offset):
            found |= {f"offset {way}": tuple(beside(x, way) for x in self.offset) for way in (1, -1)}
        return found

    @property
    def slides(self) -> bool:
        return profile(self.friction, "friction").constant != 0

    def options(self) -> Hashable:
        return super().options(), self.slides, self.discs

    def label(self, position: int) -> str:
        """Its name in a result, given its position among the actuators."""
        return self.name or f"actuators[{position}]"

    def _channel(self, position: int) -> tuple[str, ...]:
        """The fields of the logarithm of what friction leaves of the tension, and of the tendon that is
        drawn in.
        """
        return tuple(f"{self.label(position)} {what}" for what in ("loss", "slip") if self.slides)

    def brings(
        self, rods: Sequence[Rod], components: Sequence[Component], position: int
    ) -> list[Component | Rod]:
        own = [rod for rod in rods if self.rod in (None, rod.name) and not rod._carries][:1]
        return [
            Auxiliary(name, fixed={} if self.discs else {at: 0.0}, rod=rod, stage=self.stage)
            for rod in own
            for name, at in zip(self._channel(position), (rod.start, rod.end))
        ]

    def _left_of(self, section: Section, tension: Expr, channel: tuple[str, ...]) -> Expr:
        # Where a slack tendon begins to slide, Newton's first guess of the loss is huge and may overflow.
        return tension * ufl.exp(ufl.min_value(-section.field(channel[0]), 30.0)) if channel else tension

    def _pull(self, section: Section, member: Member, channel: tuple[str, ...]) -> None:
        tension = self._left_of(section, member.inputs["tension"], channel)
        section.add_stress(
            member.level * self.saturated(section, **member.inputs | {"tension": tension}), "actuation"
        )
        if channel:
            self._rub(section, member, channel, member.level * tension)
        self._report(section, member, member.level * ufl.max_value(member.inputs["tension"], 0.0))

    def _report(self, section: Section, member: Member, tension: Expr) -> None:
        """What integrates to its tension and its length."""
        given, integrand = member.inputs, section.integrand
        span = (section.length if self.end is None else self.end) - self.start
        densities = [tension / span, self.route_stretch(section, section.strain, **given)]
        integrand.output(f"tendon {integrand.member}", given["inside"] * ufl.as_vector(densities))

    def _rub(self, section: Section, member: Member, channel: tuple[str, ...], tension: Expr) -> None:
        """The capstan law. Both equations are of first order, and are tested with the slopes of their
        fields.
        """
        integrand, given, (loss, slip) = section.integrand, member.inputs, map(section.nodal, channel)
        now, at_rest = (self.route(section, strain, **given) for strain in (section.strain, ufl.zero(6)))
        (tangent, length), (straight, rest) = (
            (x / (size := ufl.sqrt(ufl.dot(x, x))), size) for x in (now, at_rest)
        )
        turning = ufl.cross(section.curvature + section.given("reference_curvature", 3), tangent) + Ds(
            straight
        )
        bend = ufl.sqrt(ufl.dot(turning, turning) + (1e-9 / section.length) ** 2)
        way = slip_direction(section, slip.rate, creep_in_a_step(section))[0]
        drawn_in = rest * (1 + given["compliance"] * tension) - length
        for field, slope in ((loss, given["friction"] * bend * way), (slip, -drawn_in)):
            integrand.conjugates[slope_of(integrand, field.first)] += (
                Ds(field.value[0]) - given["inside"] * slope
            )

    def route(self, section: Section, strain: Expr, offset: Expr, offset_slope: Expr, **_: Expr) -> Expr:
        return ufl.as_vector(
            route_slope(strain, section.given("reference_curvature", 3), offset, offset_slope)
        )

    def stress(self, section: Section, tension: Expr, inside: Expr, **route: Expr) -> Expr:
        slope = self.route(section, section.strain, **route)
        taut = ufl.conditional(tension >= 0, tension, 0.0)
        return _along(route["offset"], inside * taut * slope / ufl.sqrt(ufl.dot(slope, slope)))

    def route_stretch(self, section: Section, strain: Expr, **route: Expr) -> Expr:
        """The route's length over the centre line's reference length."""
        slope = self.route(section, strain, **route)
        return ufl.sqrt(ufl.dot(slope, slope))

    @property
    def constrains(self) -> bool:
        return self.pull is not None and self.stiffness is None

    def length_law(self) -> Callable[..., Symbolic]:
        if self.discs:
            raise InputError(
                "the length of a tendon through discs has no gradient; add up the distances between its holes"
            )
        return lambda section, **given: given["inside"] * self.route_stretch(section, section.strain, **given)

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        (rod,), channel = self.rods_in(model), self._channel(number - model.first_of("actuators"))
        if self.discs:
            return self._through_discs(rod, number, channel)
        if self.pull is None:
            return [Term(stress_points(rod.name), Tendon._pull, number, (channel,))]
        start, end = self.span(rod.length)
        data = {(1, "span"): end - start, (1, "reel_stiffness"): self._reel_stiffness(rod)}
        return [Term(CellsAndNode(f"reel {number}", rod.name, data=data), Tendon._reel, number, (channel,))]

    def _reel_stiffness(self, rod: Rod) -> float:
        start, end = self.span(rod.length)
        s = np.linspace(start, end, 9)
        C = rod.stiffness_at(s).mean(axis=0)
        reach = sum(np.mean(np.square(part(s, 0.0, rod.length))) for part in self.offset)
        return float(1 / ((end - start) * (1 / C[3, 3] + reach / min(C[1, 1], C[2, 2]))))

    def _through_discs(self, rod: Rod, number: int, channel: tuple[str, ...]) -> Iterable[Term]:
        holes = self._holes(rod.length)
        data = {(0, "chords"): len(holes) - 1.0}
        if self.pull is not None:
            data[0, "reel_stiffness"] = self._reel_stiffness(rod)
        kind = Chords if self.pull is None else ChordsAndNode
        domain = kind(f"chords {number}", rod.name, holes, bool(channel), data=data)
        yield Term(domain, Tendon._span, number, (channel,))
        if channel:
            yield Term(stress_points(rod.name), chords.between_discs, options=(channel,))

    def _span(self, section: Section, member: Member, channel: tuple[str, ...]) -> None:
        """From one disc to the next. A pull's tension or slack is an extra node's x, as in `_reel`."""
        integrand, given, many = section.integrand, member.inputs, section.given("chords")
        sections = [section, *(Section(integrand, side) for side in range(1, 2 + bool(channel)))]
        ahead, *behind = (
            chords.Chord(section, given["offset"], other, given.get(f"offset {way}", given["offset"]))
            for other, way in zip(sections[1:], (1, -1))
        )
        if self.pull is None:
            pulled = member.level * ufl.conditional(given["tension"] >= 0, given["tension"], 0.0)
        else:
            reel, scale = Section(integrand, len(sections)), section.given("reel_stiffness")
            taut = ufl.conditional((x := reel.position[0]) >= 0, x, 0.0)
            pulled = scale * taut
        tension = self._left_of(section, pulled, channel)
        stretch = 1 + given["compliance"] * tension
        integrand.work(ahead.quantity, tension * ahead.vector / ahead.length, "actuation")
        integrand.output(f"tendon {integrand.member}", ufl.as_vector([pulled / many, ahead.length]))
        if channel:
            chords.rub_in_hole(sections, ahead, behind[0], channel, given["friction"], stretch)
        if self.pull is not None:
            excess = ahead.length - ahead.rest_length * stretch
            excess += (member.level * given["pull"] - _GIVE * taut) / many
            integrand.output("overrun", ufl.as_vector([excess / section.length]))
            integrand.work(reel.shift, [scale * (excess - (x - taut) / many), 0.0, 0.0])

    def _reel(self, section: Section, member: Member, channel: tuple[str, ...]) -> None:
        """The extra node's x is the tension if positive, or else the slack."""
        reel, inputs = section.other, member.inputs
        x, scale = reel.position[0], reel.given("reel_stiffness")
        taut = ufl.conditional(x >= 0, x, 0.0)
        tension = self._left_of(section, scale * taut, channel)
        section.add_stress(self.saturated(section, tension=tension, **inputs), "actuation")
        if channel:
            self._rub(section, member, channel, tension)
        now, at_rest = (
            self.route_stretch(section, strain, **inputs) for strain in (section.strain, ufl.zero(6))
        )
        excess = now - at_rest * (1 + inputs["compliance"] * tension)
        excess += (member.level * inputs["pull"] - _GIVE * taut) / reel.given("span")
        section.integrand.output("overrun", ufl.as_vector([inputs["inside"] * excess / section.length]))
        excess -= (x - taut) / reel.given("span")
        section.integrand.work(reel.shift, [scale * inputs["inside"] * excess, 0.0, 0.0])
        section.report_stress()
        self._report(section, member, scale * taut)

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return self._drawn(rods[0], [1], self._holes(rods[0].length) if self.discs else None)


@dataclass(frozen=True, eq=False)
class PressureChamber(_Routed):
    """A chamber of cross-section `area` under `pressure`: u is minus the pressure times ∂volume/∂ε."""

    pressure: Value
    area: Value

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, pressure=profile(self.pressure, "pressure", "t"), area=unsigned(self.area, "area", "s"))

    def stress(
        self, section: Section, pressure: Expr, area: Expr, offset: Expr, inside: Expr, **_: Expr
    ) -> Expr:
        return _along(offset, [-inside * pressure * area, 0.0, 0.0])


@dataclass(frozen=True, eq=False)
class HillMuscles(_Routed):
    """Two antagonists: the `left` at +offset and the `right` at −offset, each excited from 0 to 1.

    Each pulls with peak_force · a · exp(−(e/width)²) · f(v). Its activation a follows the
    excitation with time constant `activation_time`; e is its strain, and v its rate over
    `max_rate`. Shortening, f = (1 + v)/(1 − 4v), down to zero; lengthening, f = 1 + 5v/(1 + 10v).
    """

    left: Value
    right: Value
    _: KW_ONLY
    peak_force: Value
    activation_time: Value = 0.05
    width: Value = 0.45
    max_rate: Value = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, left=profile(self.left, "left"), right=profile(self.right, "right"))
        assign(self, peak_force=unsigned(self.peak_force, "peak_force", "s"))
        for name in ("activation_time", "width", "max_rate"):
            assign(self, **{name: profile(positive(getattr(self, name), name), name)})

    @property
    def state_shapes(self) -> Mapping[str, Shape]:
        return {"left_activation": (), "right_activation": ()}

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return self._drawn(rods[0], [1, -1])

    def stress(self, section: Section, left: Expr, right: Expr, offset: Expr, **muscle: Expr) -> Expr:
        total = 0 * section.strain
        for name, excitation, side in zip(self.state_shapes, (left, right), (1.0, -1.0)):
            (activation,) = section.integrand.state(name)
            wanted = ufl.conditional(excitation < 0, 0.0, ufl.conditional(excitation > 1, 1.0, excitation))
            section.integrand.require(
                activation, muscle["activation_time"] * Dt(activation.value) + activation.value - wanted
            )
            fibre = _along(side * offset, [1.0, 0.0, 0.0])
            v = ufl.max_value(ufl.dot(fibre, section.strain_rate) / muscle["max_rate"], -1.0)
            speed = ufl.conditional(v < 0, (1 + v) / (1 - 4 * v), 1 + 5 * v / (1 + 10 * v))
            length = ufl.exp(-((ufl.dot(fibre, section.strain) / muscle["width"]) ** 2))
            total += muscle["inside"] * muscle["peak_force"] * activation.value * length * speed * fibre
        return total
