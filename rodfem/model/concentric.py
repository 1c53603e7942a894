"""Robots of nested, precurved tubes that are turned and retracted at their rear ends.

The backbone is a rod with the innermost tube's axes, and each other tube's turn against those is a field. The
places at which a tube ends or changes its curvature have nodes. When retraction moves them, each stretch
between two is drawn out as a whole, so the answer is smooth in it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Any, ClassVar, Self

import numpy as np
import ufl

from rodfem import lie
from rodfem.errors import InputError
from rodfem.forms.calculus import Ds, Dt, rate_through, slope_of
from rodfem.forms.section import Section
from rodfem.forms.term import Member, Places, Term, stress_points
from rodfem.forms.wrenches import Expr, wrench
from rodfem.lie import Array
from rodfem.model.component import Component, Host, Input, unsigned
from rodfem.model.fields import MAX_COMPONENTS, Auxiliary
from rodfem.model.materials import Stiffness
from rodfem.model.rod import Place, Rod
from rodfem.model.sections import Circle
from rodfem.model.supports import Support
from rodfem.model.values import Profile, Value, along, assign, count, items, positive, profile

_SHORTEST = 1e-6  # of the backbone: what is left of a stretch between two ends that meet


@dataclass(frozen=True)
class CurvedTube:
    """`curvature` is about the tube's d3, along its own arc length from its rear end.

    `retraction` is the length that is held straight behind the origin, and `rotation` the turn of the rear
    end about x. Both may depend on time.
    """

    length: float
    EI: float
    GJ: float
    curvature: Value = 0.0
    retraction: Value = 0.0
    rotation: Value = 0.0

    def __post_init__(self) -> None:
        assign(self, **{name: positive(vars(self)[name], name) for name in ("length", "EI", "GJ")})
        assign(
            self,
            curvature=profile(self.curvature, "curvature", "s"),
            rotation=profile(self.rotation, "rotation", "t"),
        )
        assign(self, retraction=unsigned(self.retraction, "retraction", "t"))

    def behind(self, t: Any) -> Array:
        length = np.zeros(np.shape(t)) + profile(self.retraction, "retraction")(0.0, t, self.length)
        if (wrong := (length < -1e-12 * self.length) | (length > self.length)).any():
            raise InputError(
                f"retraction must be from 0 to the tube's length {self.length:g}, not "
                f"{length[wrong].flat[0]:g}"
            )
        return length

    @cached_property
    def marks(self) -> Array:
        """Its own arc lengths that need a node."""
        return np.array([*profile(self.curvature, "curvature").arc_breaks(self.length), self.length])


@dataclass(frozen=True, eq=False)
class Concentric(Component):
    """`tubes`, innermost first, that leave the origin along x. Give it to a Model as a rod.

    Its arc length is that at t = 0. A `radius` serves for contact and drawing.
    """

    tubes: Sequence[CurvedTube]
    _: KW_ONLY
    name: str = "robot"
    elements: int = 12
    degree: int = 4
    radius: float | None = None
    #: The arc lengths that the tubes' marks have in a run that is under way.
    _edges: tuple[float, ...] = field(default=(), repr=False)
    #: Whether marks that coincide keep a stretch between them, since a solver will set the retractions.
    _movable: bool = field(default=False, repr=False)
    group: ClassVar[str] = "laws"
    is_rod: ClassVar[bool] = True
    settable: ClassVar[tuple[str, ...]] = ("tubes",)

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, tubes=tuple(items(self.tubes, "tubes")))
        count(len(self.tubes), "the number of tubes", 1, MAX_COMPONENTS + 1)
        if not all(isinstance(tube, CurvedTube) for tube in self.tubes):
            raise InputError("tubes must be a list of CurvedTube, innermost first")
        if not max(tube.length - tube.behind(0.0) for tube in self.tubes) > 0:
            raise InputError("all tubes are wholly retracted; let one reach past the origin")
        knots = tuple(self._knots(np.zeros(())).tolist())
        if len(self._edges or knots) != len(knots):
            raise InputError(
                "these retractions make other tubes end together than at the start; build a new model"
            )
        assign(self, _edges=self._edges or knots)

    def _knots(self, t: Array) -> Array:
        """(..., marks): rising from 0 to the backbone's length at these times."""
        marks = np.concatenate([tube.marks - tube.behind(t)[..., None] for tube in self.tubes], axis=-1)
        length = marks.max(axis=-1, keepdims=True)
        spans = np.diff(np.sort(marks.clip(0.0), axis=-1), prepend=0.0) / length
        if not (self._movable or any(profile(tube.retraction, "").uses_time for tube in self.tubes)):
            spans = spans[..., spans.reshape(-1, spans.shape[-1])[0] > _SHORTEST]
        ends = np.cumsum(spans.clip(_SHORTEST), axis=-1)
        return np.concatenate([0 * length, ends * length / ends[..., -1:]], axis=-1)

    def _mapped(self, s: Any, t: Any) -> tuple[Array, Array]:
        """The present arc length of a section of the backbone, and its slope in s."""
        (s, t), edges = np.broadcast_arrays(s, t), np.array(self._edges)
        which, knots = np.searchsorted(edges[1:-1], s, side="right")[..., None], self._knots(t)
        low, high = (np.take_along_axis(knots, which + i, axis=-1)[..., 0] for i in (0, 1))
        slope = (high - low) / np.diff(edges)[which[..., 0]]
        return low + slope * (s - edges[which[..., 0]]), slope

    def _varying(self, function: Any, name: str) -> Profile:
        if any(profile(tube.retraction, "").uses_time for tube in self.tubes):
            return profile(lambda s, t: function(s, t), name)
        return profile(lambda s: function(s, 0.0), name)

    def derived_inputs(self) -> dict[str, Input]:
        @lru_cache(maxsize=16)  # every input asks at the same places and times
        def mapped(shape: tuple[int, ...], s: bytes, t: bytes) -> tuple[Array, list[Array]]:
            times = np.frombuffer(t).reshape(shape)
            along_it, slope = self._mapped(np.frombuffer(s).reshape(shape), times)
            return slope, [along_it + tube.behind(times) for tube in self.tubes]

        def present(s: Any, t: Any) -> tuple[Array, list[Array]]:
            """How far the backbone is drawn out, and each tube's own arc length."""
            s, t = np.broadcast_arrays(np.asarray(s, float), np.asarray(t, float))
            return mapped(s.shape, s.tobytes(), t.tobytes())

        def bending(i: int, tube: CurvedTube) -> Profile:
            return self._varying(
                lambda s, t: tube.EI * (present(s, t)[1][i] <= tube.length * (1 + 1e-9)), "EI"
            )

        def curved(i: int, tube: CurvedTube) -> Profile:
            curvature, L = profile(tube.curvature, "curvature"), tube.length
            if curvature.constant is not None:
                return curvature
            return self._varying(
                lambda s, t: curvature(np.minimum(present(s, t)[1][i], L), 0.0, L), "curvature"
            )

        def behind(tube: CurvedTube) -> Profile:
            timed = profile(tube.retraction, "").uses_time
            return profile((lambda t: tube.behind(t)) if timed else float(tube.behind(0.0)), "retraction")

        return {
            "drawn_out": self._varying(lambda s, t: present(s, t)[0].copy(), "retraction"),
            "bending": tuple(starmap(bending, enumerate(self.tubes))),
            "curvature": tuple(starmap(curved, enumerate(self.tubes))),
            "torsion": tuple(profile(tube.GJ, "GJ") for tube in self.tubes),
            "retraction": tuple(map(behind, self.tubes)),
            "rotation": self.driven_rotation,
        }

    def with_values(self, **values: Any) -> Self:
        """It also takes a `rotation` and a `retraction`, each with a value for every tube."""
        tubes = values.pop("tubes", self.tubes)
        for name in [name for name in ("rotation", "retraction") if name in values]:
            given = items(values.pop(name), name, len(tubes))
            tubes = [replace(tube, **{name: value}) for tube, value in zip(tubes, given)]
        return super().with_values(tubes=tubes, **values)

    def movable(self) -> Self:
        """As it is at t = 0, on a mesh that serves all retractions."""
        tubes = [replace(tube, retraction=float(tube.behind(0.0))) for tube in self.tubes]
        return replace(self, tubes=tubes, _edges=self._edges if self._movable else (), _movable=True)

    def tabulated(self, s: Array) -> Callable[[Array], tuple[Array, float]]:
        """The `tabulated_inputs` at some arc lengths, as a quick function of the retractions.

        It gives (1 + tubes, inputs, points), and the step by which each tube in turn is further retracted
        after the first row. Marks keep their order in that step, so a difference never spans a jump.
        """
        tubes, edges = self.tubes, np.array(self._edges)
        marks = np.concatenate([tube.marks for tube in tubes])
        owner = np.arange(len(tubes)).repeat([len(tube.marks) for tube in tubes])
        owns, widths = np.eye(len(tubes), dtype=int)[owner], np.diff(edges)
        span, first = np.searchsorted(edges[1:-1], s, side="right"), np.searchsorted(owner, range(len(tubes)))
        past, last = s - edges[span], np.append(first[1:], len(marks)) - 1
        begins = np.where(np.diff(owner, prepend=-1), 0.0, np.roll(marks, 1))
        margin, EI = 1e-9 * (marks - begins), np.array([tube.EI for tube in tubes])
        curvatures = [profile(tube.curvature, "curvature") for tube in tubes]
        nudges = np.eye(1 + len(tubes), len(tubes), -1)
        samples = np.array(
            [
                along(curvatures[i], np.linspace(low, high, 35)[1:-1], tubes[i].length)
                for i, low, high in zip(owner.tolist(), begins, marks)
            ]
        )
        varying = np.unique(owner[np.ptp(samples, axis=1) > 0]).tolist()

        def table(behind: Array) -> tuple[Array, float]:
            ahead = marks - behind[owner]
            order = ahead.argsort(kind="stable")
            knots = np.concatenate(([0.0], np.maximum(ahead[order], 0.0)))
            if (length := knots[-1]) <= 0:
                raise InputError("all tubes are wholly retracted; let one reach past the origin")
            spans = np.maximum(knots[1:] - knots[:-1], _SHORTEST * length)
            step, whose = 1e-8 * float(length * spans.min()) ** 0.5, owns[order]
            moved = nudges @ whose.T * (step * (knots[1:] > 0))
            spans = spans * (length / spans.sum()) - moved
            spans[:, 1:] += moved[:, :-1]
            piece = first + whose.cumsum(axis=0) - whose
            present, piece = piece <= last, np.minimum(piece, last)
            by_span = np.empty((len(nudges), 1 + 2 * len(tubes), len(marks)))
            by_span[:, 0], by_span[:, 1:] = spans / widths, np.hstack([EI * present, samples[piece, 0]]).T
            found = by_span[:, :, span]
            for i in varying:
                own = (spans.cumsum(axis=1) - spans)[:, span] + found[:, 0] * past
                own += behind[i] + step * nudges[:, i, None]
                own = own.clip((begins + margin)[piece[span, i]], (marks - margin)[piece[span, i]])
                found[:, 1 + len(tubes) + i] = curvatures[i](own, 0.0, tubes[i].length)
            return found, step

        return table

    @property
    def tabulated_inputs(self) -> list[tuple[str, tuple[int, ...]]]:
        each = [(name, (i,)) for name in ("bending", "curvature") for i in range(len(self.tubes))]
        return [("drawn_out", ()), *each]

    @property
    def driven_rotation(self) -> tuple[Profile, ...]:
        return tuple(profile(tube.rotation, "rotation") for tube in self.tubes)

    def options(self) -> Hashable:
        return self._turns, self.tubes[0].GJ

    @property
    def _turns(self) -> str:
        return f"{self.name} turns"

    @cached_property
    def rod(self) -> Rod:
        """The backbone, which neither stretches nor shears."""
        bending, edges = min(tube.EI for tube in self.tubes), np.array(self._edges)
        stiffness = Stiffness(np.inf, np.inf, np.inf, self.tubes[0].GJ, bending, bending)
        breaks = [*edges[1:-1], *(edges[1:] + edges[:-1]) / 2]
        section = self.radius and Circle(self.radius)
        return Rod.straight(
            edges[-1],
            section or None,
            stiffness=stiffness,
            name=self.name,
            breaks=breaks,
            _brought=True,
            elements=self.elements,
            degree=self.degree,
        )

    @property
    def start(self) -> Place:
        return self.rod.start

    @property
    def end(self) -> Place:
        return self.rod.end

    def at(self, s: Value) -> Place:
        return self.rod.at(s)

    def brings(
        self, rods: Sequence[Rod], components: Sequence[Component], position: int
    ) -> list[Component | Rod]:
        base = Support(
            self.start, ("ry", "rz", "x", "y", "z"), name=f"{self.name}.base", stage=self.stage, _brought=True
        )
        turns = (
            [Auxiliary(self._turns, size=len(self.tubes) - 1, rod=self.name, stage=self.stage)]
            if self.tubes[1:]
            else []
        )
        return [self.rod, base, *turns]

    def places(self) -> tuple[Place, ...]:
        return (self.start,)

    @property
    def rod_names(self) -> tuple[str, ...]:
        return (self.name,)

    def breaks(self, length: float) -> list[float]:
        return []

    def check_in(self, model: Host) -> None:
        if model.in_plane and self.driven_rotation[0].constant != 0:
            raise InputError(
                f"the innermost tube of {self.name!r} turns, so it leaves the xy plane; use planar = false"
            )

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        return {}

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        row = [part.name for part in model.components].index(f"{self.name}.base") - model.first_of("supports")
        yield Term(stress_points(self.name), Concentric._draw_out, number, order=-2)
        yield Term(stress_points(self.name), Concentric._bend, number, order=2)
        yield Term(
            Places(f"place {number}", self.name, 0.0, reaction=row, at_end=True), Concentric._turn, number
        )

    def _draw_out(self, section: Section, member: Member) -> None:
        section.elasticity.grow(member.inputs["drawn_out"], (0.0, 0.0, 0.0))

    def _angles(self, section: Section) -> list[Expr]:
        return [0.0, *(section.field(self._turns) if self.tubes[1:] else ())]

    def _bend(self, section: Section, member: Member) -> None:
        """The tubes' energy, less that which the backbone has as a rod."""
        integrand, given, drawn = section.integrand, member.inputs, section.elasticity.growth
        angles, strain = self._angles(section), section.elasticity.strain
        state = ufl.variable(
            ufl.as_vector([*list(strain)[:3], *angles[1:], *(Ds(a) / drawn for a in angles[1:])])
        )
        others, (twist, κ2, κ3) = len(angles) - 1, list(state)[:3]
        energy = -0.5 * section.stiffness[2, 2] * (κ2**2 + κ3**2)
        for i in range(len(angles)):
            θ, own = (state[2 + i], state[2 + others + i] + twist) if i else (0.0, 0.0)
            rest = given["curvature"][i]
            energy += (
                0.5 * given["bending"][i] * ((κ2 + rest * ufl.sin(θ)) ** 2 + (κ3 - rest * ufl.cos(θ)) ** 2)
            )
            energy += 0.5 * given["torsion"][i] * own**2
        slopes = ufl.diff(energy, state)
        section.add_stress(wrench(list(slopes)[:3]), None)
        for i in range(others):
            index = section.nodal(self._turns).first + i
            integrand.conjugates[index] += drawn * slopes[3 + i]
            integrand.conjugates[slope_of(integrand, index)] += slopes[3 + others + i]
        integrand.total("elastic", drawn * energy)
        integrand.total("actuation", rate_through(drawn * energy, lambda role: role[0] == "data"))

    def _turn(self, section: Section, member: Member) -> None:
        """What is behind the origin is a torsion spring between each tube and its motor."""
        integrand, given, q = section.integrand, member.inputs, section.turn.value
        wanted = member.level * given["rotation"]
        relative = lie.product(q, [ufl.cos(wanted[0] / 2), -ufl.sin(wanted[0] / 2), 0.0, 0.0])
        inner, torques = wanted[0] + 2 * ufl.atan2(relative[1], relative[0]), []
        for i, angle in enumerate(self._angles(section)):
            compliance = given["retraction"][i] / given["torsion"][i]
            torque = integrand.yielding(
                inner + angle - wanted[i],
                compliance,
                1e7 * given["torsion"][i] / section.given("cell_length"),
            )[0]
            integrand.total("elastic", 0.5 * compliance * torque**2)
            integrand.total("actuation", -torque * Dt(wanted[i]) - 0.5 * torque**2 * Dt(compliance))
            torques.append(torque)
        section.add_load(-wrench((sum(torques), 0.0, 0.0)), None)
        integrand.output("reaction", -wrench((sum(torques), 0.0, 0.0)))
        if torques[1:]:
            integrand.work(section.nodal(self._turns), torques[1:])
