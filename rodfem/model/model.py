"""A model: rods, and all that acts on them."""

import math
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from rodfem.errors import InputError, unknown_name
from rodfem.forms import cosserat
from rodfem.forms.term import Term, nodes, stress_points
from rodfem.model.chains import Chain
from rodfem.model.component import Component
from rodfem.model.filaments import connected, filament_lengths
from rodfem.model.rod import MAX_ELEMENTS, Rod
from rodfem.model.values import assign

#: In the order of the components' numbers, by which checkpoints know them.
_GROUPS = ("laws", "actuators", "loads", "supports", "joints", "bodies", "fields")


@dataclass(frozen=True, eq=False)
class Model:
    """Each argument is one description or a list of them. `planar` holds motion in the xy plane."""

    rods: Any = ()
    _: KW_ONLY
    actuators: Any = ()
    loads: Any = ()
    supports: Any = ()
    joints: Any = ()
    bodies: Any = ()
    laws: Any = ()
    fields: Any = ()
    planar: bool = False
    #: A stored run goes on with the mesh and the unknowns of the release that began it.
    _release: int = field(default=2, repr=False)

    def __post_init__(self) -> None:
        for name in ("rods", *_GROUPS):
            given = vars(self)[name]
            assign(
                self,
                **{
                    name: tuple(given)
                    if isinstance(given, Iterable) and not isinstance(given, str)
                    else (given,)
                },
            )
        for chain in [part for part in self.rods if isinstance(part, Chain)]:
            assign(self, rods=[rod for rod in self.rods if rod is not chain])
            assign(self, **{name: (*vars(self)[name], *parts) for name, parts in chain.parts.items()})
        robots = [part for part in self.rods if isinstance(part, Component) and part.is_rod]
        assign(self, rods=[rod for rod in self.rods if rod not in robots], laws=(*robots, *self.laws))
        for name in ("rods", *_GROUPS):
            for entry in vars(self)[name]:
                home = entry.group if isinstance(entry, Component | Rod) else None
                if home != name:
                    hint = f"; a {type(entry).__name__} belongs in {home}" if home else ""
                    raise InputError(f"{name} cannot hold {reprlib.repr(entry)}{hint}")
        self._bring()
        if not isinstance(self.planar, bool):
            raise InputError(f"planar must be true or false, not {self.planar!r}")
        if not self.rods:
            raise InputError("a model needs at least one rod or free body")
        if (elements := sum(rod.elements for rod in self.rods)) > MAX_ELEMENTS:
            raise InputError(f"the model has {elements:,} elements; the limit is {MAX_ELEMENTS:,}")
        for what, named in (("rods", self.rods), ("components", self.components)):
            seen = set()
            for name in (entry.name for entry in named if entry.name is not None):
                if name in seen:
                    raise InputError(f"two {what} are named {name!r}; give each its own name")
                seen.add(name)
        for component in self.components:
            component.check_in(self)
        for rod in self.rods if len(self.laws) > 1 else ():
            if sum(self.components[i].replaces_energy for i in self.spread[rod.name]) > 1:
                raise InputError(f"rod {rod.name!r} has two stored energies; add them in one function")

    def _bring(self) -> None:
        """Add what components bring, in place of what a copied model had from them."""
        parts = {name: [x for x in vars(self)[name] if not x._brought] for name in ("rods", *_GROUPS)}
        refined, brought = {rod.name: rod.elements for rod in self.rods if rod._brought}, list[Any]()
        given = [component for name in _GROUPS for component in parts[name]]
        for name in _GROUPS:
            for position, component in enumerate(parts[name]):
                brought += component.brings(
                    [*parts["rods"], *(x for x in brought if x.group == "rods")], given, position
                )
        for name, own in parts.items():
            more = [part for part in brought if part.group == name]
            if name == "rods":
                more = [
                    replace(rod, elements=refined[rod.name])
                    if refined.get(rod.name, 0) > rod.elements
                    else rod
                    for rod in more
                ]
            # An analysis may put supports of its own last.
            assign(self, **{name: (*more, *own) if name == "supports" else (*own, *more)})

    @property
    def release(self) -> int:
        return self._release

    @cached_property
    def typical(self) -> dict[str, Rod]:
        """For each rod's name, the first rod that differs from it only in name and place."""
        firsts: dict[Any, Rod] = {}
        return {rod.name: firsts.setdefault(rod._likeness, rod) for rod in self.rods}

    def is_slender(self, rod: Rod) -> bool:
        """Whether its forces are unknowns of their own."""
        return self.typical[rod.name]._by_compliance and self._release > 1

    def outline_of(self, rod: Rod) -> str:
        """With which it touches."""
        return rod.section.touches_as if rod.section and self._release > 1 else "circle"

    @cached_property
    def hinges(self) -> list[int]:
        """Their numbers among the components."""
        return [
            self.first_of("joints") + i
            for i, joint in enumerate(self.joints)
            if joint.axis is not None and joint.holds is None
        ]

    @cached_property
    def _by_name(self) -> dict[str, Rod]:
        return {rod.name: rod for rod in self.rods}

    def rod(self, name: str) -> Rod:
        if name not in self._by_name:
            raise unknown_name("rod", name, self._by_name)
        return self._by_name[name]

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return tuple(component for group in _GROUPS for component in vars(self)[group])

    def first_of(self, group: str) -> int:
        """The number of the first component of a group, such as "supports"."""
        return sum(len(vars(self)[earlier]) for earlier in _GROUPS[: _GROUPS.index(group)])

    def terms(self) -> Iterator[Term]:
        """The whole weak form: that of each rod, and what each component adds."""
        for name, rod in self.typical.items():
            yield Term(
                stress_points(name),
                cosserat.passive_stress,
                options=(rod.viscous, self.is_slender(rod)),
                order=-1,
            )
            if rod.massive:
                yield Term(nodes(name), cosserat.inertia, order=9)
        for number, component in enumerate(self.components):
            yield from component.terms(self, number)

    def label(self, number: int) -> str:
        """A component as a message names it."""
        part = self.components[number]
        places = " and ".join(
            f"s = {at.s:.6g} of rod {at.rod!r}" for at in part.places() if not self.rod(at.rod)._carries
        )
        return (
            f"the {type(part).__name__}"
            + (f" {part.name!r}" if part.name else "")
            + (places and f" at {places}")
        )

    @cached_property
    def field_count(self) -> int:
        """The components of all its fields."""
        return sum(math.prod(part.shape) for part in self.fields)

    @cached_property
    def filament_lengths(self) -> dict[str, float]:
        return filament_lengths(self.rods, [joint.places() for joint in self.joints if joint.holds is None])

    @cached_property
    def body_sums(self) -> tuple[float, float]:
        """Of all bodies' masses, and of the traces of their inertias."""
        return sum(body.mass for body in self.bodies), sum(
            body.moments()["rotary"].trace() for body in self.bodies
        )

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        found = reversed(list(enumerate(self.components)))
        return {key: number for number, part in found for key in (part, part.name) if key is not None}

    def rods_of(self, component: Component) -> tuple[Rod, ...]:
        """The rods that a component is spread along."""
        return component.rods_in(self)

    def rods_touched(self, number: int) -> list[Rod]:
        """Those that a component is spread along, or has a place or a body on."""
        part = self.components[number]
        places = [*part.places(), *(body.at for body in part.bodies_in(self))]
        return [*self.rods_of(part), *(self.rod(at.rod) for at in places)]

    @cached_property
    def spread(self) -> dict[str, list[int]]:
        """For each rod's name, the numbers of the components that are spread along it."""
        numbers: dict[str, list[int]] = {rod.name: [] for rod in self.rods}
        for number, component in enumerate(self.components):
            for rod in self.rods_of(component):
                numbers[rod.name].append(number)
        return numbers

    def surroundings(self, rod: str) -> tuple[int, ...]:
        """The numbers of those along a rod that give it weight or drag, and so set its scales."""
        return tuple(
            n for n in self.spread[rod] if self.components[n].resists or self.components[n].free_fall
        )

    @cached_property
    def in_plane(self) -> bool:
        """Whether nothing can leave the xy plane: by request, or since every rod lies on `Friction`."""
        lying = (any(self.components[i].lies_flat for i in on) for on in self.spread.values())
        return self.planar or all(lying)

    def parts_apart_from(self, names: set[str]) -> list[Rod]:
        """The first rod of each joined part that has none of the rods named."""
        joined = connected((joint.first.rod, joint.second.rod) for joint in self.joints)
        parts = {rod.name: {rod.name} for rod in self.rods}
        for part in joined:
            parts.update(dict.fromkeys(part, set(part)))
        seen, found = set(names), []
        for rod in self.rods:
            if parts[rod.name].isdisjoint(seen):
                seen.add(rod.name)
                found.append(rod)
        return found

    def number_of(self, component: Component | str) -> int:
        """The position in `components` of a component, or of the one with that name."""
        if isinstance(component, Component | str) and component in self._numbers:
            return self._numbers[component]
        if isinstance(component, str):
            raise unknown_name("component", component, [c.name for c in self.components if c.name])
        raise InputError(
            f"this {type(component).__name__} is not in the model; pass the object it was built with"
        )


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}; wrap rods as Model(rod, ...)")
