"""What actuators, loads, supports and joints have in common."""

import copy
import dataclasses
import math
import reprlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, Protocol, Self, TypeAlias, cast

import numpy as np

from rodfem.errors import InputError, unknown_name
from rodfem.forms.integrand import Shape
from rodfem.forms.term import Places, Term
from rodfem.forms.wrenches import Symbolic
from rodfem.lie import Array
from rodfem.model.marks import solid
from rodfem.model.rod import Place, Rod
from rodfem.model.values import Profile, Value, assign, count, non_negative, profile

Input: TypeAlias = Profile | tuple[Profile, ...]
_NUMBERS = (float, int, np.float64)


def unsigned(value: Value, name: str, variables: str = "st") -> Profile:
    """A profile that is refused if it is a negative constant."""
    result = profile(value, name, variables)
    if result.constant is not None:
        non_negative(result.constant, name)
    return result


def holding(value: Any) -> Profile | None:
    """Whether a support or a joint holds: true, false, or a value of time that is over a half while it
    does.
    """
    return (
        None
        if value is None
        else profile(float(value) if isinstance(value, bool | np.bool_) else value, "holds", "t")
    )


def time_slope(value: Profile) -> Profile:
    """The rate of a profile, from the past alone so that it is right up to a kink."""
    if not value.uses_time:
        return profile(0.0, value.name)

    def slope(t: Any, L: Any) -> Any:
        back = np.maximum(1e-7 * np.abs(t), 1e-100)
        return (value(0.0, t, L) - value(0.0, t - back, L)) / back

    return profile(slope, value.name, "t")


def choice(value: Any, name: str, known: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise unknown_name(name, value, known)


def place(value: Any, name: str) -> None:
    if not isinstance(value, Place):
        raise InputError(f"{name} must be a place such as rod.end or rod.at(s), not {reprlib.repr(value)}")


def flatten(inputs: Mapping[str, Input]) -> list[Profile]:
    return [one for value in inputs.values() for one in (value if isinstance(value, tuple) else (value,))]


@cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


class Host(Protocol):
    """The model, as its components see it."""

    @property
    def rods(self) -> Sequence[Rod]: ...

    @property
    def components(self) -> Sequence["Component"]: ...

    @property
    def spread(self) -> Mapping[str, Sequence[int]]: ...

    @property
    def in_plane(self) -> bool: ...

    @property
    def filament_lengths(self) -> Mapping[str, float]: ...

    @property
    def bodies(self) -> Sequence[Any]: ...

    @property
    def release(self) -> int: ...

    @property
    def hinges(self) -> Sequence[int]: ...

    def rod(self, name: str) -> Rod: ...

    def first_of(self, group: str) -> int: ...

    def outline_of(self, rod: Rod) -> str: ...


@dataclass(frozen=True, eq=False)
class Component:
    """A part of a model. Its fields that hold profiles are its inputs: they reach its law as UFL.

    A static analysis raises components with a lower `stage` first. `name` lets a simulation and a
    result refer to it.
    """

    _: KW_ONLY
    name: str | None = None
    stage: int = 1
    #: Whether another component has added it to its model.
    _brought: bool = dataclasses.field(default=False, repr=False)

    #: The argument of Model that takes it.
    group: ClassVar[str]
    #: Whether it resists a motion of the whole rod, and whether it does so at rest.
    resists: ClassVar[bool] = False
    anchors: ClassVar[bool] = False
    #: Whether it acts on mass, and so on attached bodies too.
    on_mass: ClassVar[bool] = False
    #: Whether it acts on the shapes of bodies.
    on_bodies: ClassVar[bool] = False
    #: Whether its friction can hold a rod still.
    rubs: ClassVar[bool] = False
    #: Whether a Model takes it among its rods too.
    is_rod: ClassVar[bool] = False
    #: Whether it tells up from down, and whether it keeps its rods in the xy plane.
    has_up: ClassVar[bool] = False
    lies_flat: ClassVar[bool] = False
    #: Whether it takes the place of ½ ε·C ε, as only one on a rod can.
    replaces_energy: ClassVar[bool] = False
    #: Its fields, besides the inputs, that take effect when they are set in a run.
    settable: ClassVar[tuple[str, ...]] = ()
    #: Its inputs that take any finite numbers, and from which nothing is derived.
    any_numbers: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        assign(self, stage=count(self.stage, "stage", 1, 1000))
        if self.name is not None and not (isinstance(self.name, str) and self.name):
            raise InputError(f"name must be some text, not {self.name!r}")

    def __getstate__(self) -> dict[str, Any]:
        """What is derived from the fields may hold functions that no pickle takes."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return {
            name: value
            for name in _field_names(cast(Any, type(self)))
            if isinstance(
                value[0] if isinstance(value := getattr(self, name), tuple) and value else value, Profile
            )
        } | self.derived_inputs()

    def derived_inputs(self) -> dict[str, Input]:
        return {}

    def terms(self, model: Host, number: int) -> Iterable[Term]:
        """What it adds to the weak form, given its own number in the model."""
        return ()

    def options(self) -> Hashable:
        """Whatever changes the form of the law, beyond which inputs it has."""
        return ()

    @cached_property
    def structure(self) -> tuple[Any, ...]:
        """Equal for two components that can share compiled code."""
        sizes = tuple((name, len(v) if isinstance(v, tuple) else 0) for name, v in self.inputs.items())
        return type(self), sizes, self.options()

    @cached_property
    def varying_inputs(self) -> list[Profile]:
        return [value for value in flatten(self.inputs) if value.function is not None]

    @cached_property
    def timed_inputs(self) -> list[Profile]:
        return [value for value in self.varying_inputs if value.uses_time]

    def can_replace(self, other: "Component") -> bool:
        """Whether the two differ only in the values of their inputs."""
        return self.structure == other.structure and self._unsettable == other._unsettable

    @cached_property
    def _unsettable(self) -> list[Any]:
        names = (field.name for field in dataclasses.fields(self))
        return [
            self.places(),
            *(vars(self)[name] for name in names if name not in (*self.inputs, *self.settable)),
        ]

    def coming_from(self, old: "Component", then: float, share: float) -> Self:
        """A stand-in whose inputs have come a share of the way from another's at the time `then`."""

        def mixed(before: Profile, after: Profile) -> Profile:
            if before.constant is not None and after.constant is not None:
                return profile(before.constant + share * (after.constant - before.constant), after.name)
            return profile(
                lambda s, t, L: (1 - share) * before(s, then, L) + share * after(s, t, L), after.name
            )

        twin, values = copy.copy(self), map(mixed, flatten(old.inputs), flatten(self.inputs))
        for derived in ("varying_inputs", "timed_inputs"):
            vars(twin).pop(derived, None)
        vars(twin)["inputs"] = {
            name: tuple(next(values) for _ in whole) if isinstance(whole, tuple) else next(values)
            for name, whole in self.inputs.items()
        }
        return twin

    def brings(
        self, rods: Sequence[Rod], components: Sequence["Component"], position: int
    ) -> list["Component | Rod"]:
        """What a model with these parts must also hold, given its position in its group."""
        return []

    @property
    def remembers(self) -> bool:
        """Whether its equilibria depend on how they were reached."""
        return self.slides

    @property
    def slides(self) -> bool:
        """Whether it has friction in statics too."""
        return False

    @property
    def spring(self) -> float:
        """About its stiffness against turning, if that is no rod's."""
        return 0.0

    def drag_at(self, s: Array, length: float) -> Array | float:
        """About its force per length and speed."""
        return 0.0

    @property
    def held_inputs(self) -> object:
        """All that decides what it `constrains`."""
        return self.inputs

    @property
    def constrains(self) -> bool:
        """Whether it holds something exactly, so that a state can break it."""
        return False

    @property
    def has_own_laws(self) -> bool:
        """Whether it holds a function that a user wrote in UFL."""
        return False

    def places(self) -> tuple[Place, ...]:
        """The places that need a node."""
        return ()

    def _at_place(self, number: int, **more: Any) -> Places:
        first, *others = self.places()
        other = (others[0].rod, others[0].s) if others else None
        return Places(f"place {number}", first.rod, first.s, other, **more)

    @property
    def rod_names(self) -> tuple[str, ...] | None:
        """The rods that it is spread along; None for all."""
        return ()

    def rods_in(self, model: Host) -> tuple[Rod, ...]:
        rods = model.rods if (names := self.rod_names) is None else map(model.rod, names)
        return tuple([rod for rod in rods if self.on_mass or not rod._carries])

    def bodies_in(self, model: Host) -> list[Any]:
        """The bodies with a shape that it acts on: those of its rods, or that it names."""
        names = self.rod_names if self.on_bodies else ()
        return [body for body in model.bodies if body.shape and (names is None or body.at.rod in names)]

    def breaks(self, length: float) -> list[float]:
        """Arc lengths at which it has a kink or a jump, on a rod that it is spread along."""
        return [s for value in self.varying_inputs for s in value.arc_breaks(length)]

    def reseeded(self, seed: int) -> Self:
        """With the noise, if it has any, that belongs to a simulation of this seed."""
        return self

    def echoes(self, length: float) -> list[float]:
        """Arc lengths to which its feedback carries the jumps at its `breaks`."""
        return []

    def check(self, rod: Rod) -> None:
        """Refuse a rod that it cannot act on."""

    def check_in(self, model: Host) -> None:
        """Refuse a model that it cannot be part of."""
        for at in self.places():
            model.rod(at.rod).at(at.s)
        for name in (name for name in self.rod_names or () if model.rod(name)._carries):
            if not (self.on_mass or self.on_bodies):
                raise InputError(f"a {type(self).__name__} cannot act on the free body {name!r}; name a rod")
        if self.rod_names is None and not (self.on_bodies or self.rods_in(model)):
            raise InputError(
                f"a {type(self).__name__} acts only on rods, and the model has only free bodies; remove it, "
                "or use rods, such as a Chain with a material"
            )
        for rod in self.rods_in(model):
            self.check(rod)

    def check_start(
        self,
        model: Host,
        sections: Callable[[Rod], tuple[Array, Array, Array]],
        body_pose: Callable[[Any], tuple[Array, Array]],
    ) -> None:
        """Refuse a start, given some arc lengths, positions and axes of a rod, and the centre and axes of a
        body.
        """

    def one_sided(self, model: Host) -> bool:
        """Whether it is a contact that can open and close."""
        return False

    @property
    def state_shapes(self) -> Mapping[str, Shape]:
        """Its internal states, by name."""
        return {}

    @property
    def placement(self) -> object:
        """All that decides where it is, if a rod can be inside it."""
        return None

    @property
    def outline(self) -> object:
        """All that decides its shape, if it is an obstacle."""
        return None

    @property
    def sensing_delay(self) -> float:
        return 0.0

    @property
    def driven_rotation(self) -> tuple[Profile, ...]:
        """The rotation vector that it forces on its place."""
        return ()

    @property
    def free_fall(self) -> tuple[Profile, ...]:
        """The acceleration that it gives every mass."""
        return ()

    def length_law(self) -> Callable[..., Symbolic]:
        """A law of the section and its inputs, whose integral is the length of its route."""
        raise InputError(f"only a Tendon has a length to read, and this is a {type(self).__name__}")

    def weight_per_mass(self, length: float) -> float:
        """The gravity that it stands for, at the start of a rod and of time; 0 if it stands for none."""
        return float(np.linalg.norm([value(0.0, 0.0, length) for value in self.free_fall]))

    def draw(self, rods: Sequence[Rod], duration: float) -> dict[str, list[Any]]:
        """What it adds to a result's scenery, as plain data. By default, a bead at each of its places."""
        return {"marks": [solid(at, "sphere", (2.6, 2.6, 2.6)) for at in self.places()]}

    def with_numbers(self, values: Mapping[str, Any]) -> Self | None:
        """`with_values`, quickly; None unless it only puts numbers for numbers where any will do."""
        changed: dict[str, Input] = {}
        for name, value in values.items():
            if name not in self.any_numbers or not isinstance(value, float | int | list | tuple | np.ndarray):
                return None
            old, new = self.inputs.get(name), value.tolist() if isinstance(value, np.ndarray) else value
            before, numbers = (old, new) if isinstance(old, tuple) else ((old,), (new,))
            if not isinstance(numbers, list | tuple) or len(numbers) != len(before):
                return None
            made = []
            for x, y in zip(before, numbers):
                if x is None or x.function is not None or type(y) not in _NUMBERS or not math.isfinite(y):
                    return None
                made.append(x if x.constant == y else x.with_number(float(y)))
            changed[name] = tuple(made) if isinstance(old, tuple) else made[0]
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), inputs=self.inputs | changed, **changed)
        return twin

    def with_values(self, **values: Any) -> Self:
        """A copy with other values for some fields."""
        known = [field.name for field in dataclasses.fields(self)]
        for name in values:
            if name not in known:
                raise unknown_name(f"input of {type(self).__name__}", name, known)
        return dataclasses.replace(self, **values)


@dataclass(frozen=True, eq=False)
class OnRod(Component):
    """A component spread along the rod named `rod`."""

    _: KW_ONLY
    rod: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.rod, Rod):
            assign(self, rod=self.rod.name)
        if self.rod is not None and not isinstance(self.rod, str):
            raise InputError(f"rod must be a Rod or its name, not {reprlib.repr(self.rod)}")

    @property
    def rod_names(self) -> tuple[str, ...] | None:
        return () if self.places() else None if self.rod is None else (self.rod,)


def sampled(values: Sequence[Profile], s: Any, t: Any, length: float) -> list[Any]:
    """A vector at some arc lengths or times, as plain data."""
    zero = np.zeros(np.broadcast(s, t).shape)
    return np.stack([zero + value(s, t, length) for value in values], axis=-1).tolist()
