"""A model: rods, and all that acts on them."""

import reprlib
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from rodfem.errors import InputError, unknown_name
from rodfem.model.actuators import ActiveStress
from rodfem.model.component import Component, OnRod
from rodfem.model.custom import StoredEnergy
from rodfem.model.ground import Friction
from rodfem.model.loads import OutsideLoad
from rodfem.model.obstacles import Obstacle, RodContact
from rodfem.model.rod import MAX_ELEMENTS, Rod
from rodfem.model.supports import Joint, KnifeEdge, RigidBody, Support
from rodfem.model.values import assign

_KINDS: dict[str, tuple[type, ...]] = {
    "rods": (Rod,),
    "actuators": (ActiveStress,),
    "loads": (OutsideLoad, Obstacle, RodContact),
    "supports": (Support, KnifeEdge),
    "joints": (Joint,),
    "bodies": (RigidBody,),
    "laws": (StoredEnergy,),
}


@dataclass(frozen=True, eq=False)
class Model:
    """Each argument is one description or a list of them. `planar` holds motion in the xy plane."""

    rods: Any
    _: KW_ONLY
    actuators: Any = ()
    loads: Any = ()
    supports: Any = ()
    joints: Any = ()
    bodies: Any = ()
    laws: Any = ()
    planar: bool = False

    def __post_init__(self) -> None:
        for name, kinds in _KINDS.items():
            given = getattr(self, name)
            entries = tuple(given) if hasattr(given, "__iter__") and not isinstance(given, str) else (given,)
            for entry in entries:
                if not isinstance(entry, kinds):
                    home = next((key for key, others in _KINDS.items() if isinstance(entry, others)), None)
                    hint = f"; a {type(entry).__name__} belongs in {home}" if home else ""
                    raise InputError(f"{name} cannot hold {reprlib.repr(entry)}{hint}")
            assign(self, **{name: entries})
        if not isinstance(self.planar, bool):
            raise InputError(f"planar must be true or false, not {self.planar!r}")
        if not self.rods:
            raise InputError("a model needs at least one rod")
        if (elements := sum(rod.elements for rod in self.rods)) > MAX_ELEMENTS:
            raise InputError(f"the model has {elements:,} elements; the limit is {MAX_ELEMENTS:,}")
        for what, named in (("rods", self.rods), ("components", self.components)):
            seen = set()
            for name in (entry.name for entry in named if entry.name is not None):
                if name in seen:
                    raise InputError(f"two {what} are named {name!r}; give each its own name")
                seen.add(name)
        for component in self.components:
            self._check(component)
        for rod in self.rods if len(self.laws) > 1 else ():
            if sum(rod in self.rods_of(law) for law in self.laws) > 1:
                raise InputError(f"rod {rod.name!r} has two stored energies; add them in one function")

    def _check(self, component: Component) -> None:
        for place in component.places():
            self.rod(place.rod).at(place.s)
        if isinstance(component, ActiveStress) and component.rod is None and len(self.rods) > 1:
            raise InputError(
                f"the model has {len(self.rods)} rods, so the actuator {type(component).__name__} must name "
                f"one, such as rod = {self.rods[0].name!r}"
            )
        for rod in self.rods_of(component):
            if isinstance(component, OnRod):
                component.check(rod)
            else:
                rod.radius_at(0.0)

    @cached_property
    def _by_name(self) -> dict[str, Rod]:
        return {rod.name: rod for rod in self.rods}

    def rod(self, name: str) -> Rod:
        if name not in self._by_name:
            raise unknown_name("rod", name, self._by_name)
        return self._by_name[name]

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return (*self.laws, *self.actuators, *self.loads, *self.supports, *self.joints, *self.bodies)

    def rods_of(self, component: Component) -> tuple[Rod, ...]:
        """The rods that a component is spread along."""
        if isinstance(component, RodContact):
            return self.rods if component.rods is None else tuple(map(self.rod, component.rods))
        if not isinstance(component, OnRod) or component.places():
            return ()
        return self.rods if component.rod is None else (self.rod(component.rod),)

    @cached_property
    def spread(self) -> dict[str, list[int]]:
        """For each rod's name, the numbers of the components that are spread along it."""
        numbers: dict[str, list[int]] = {rod.name: [] for rod in self.rods}
        for number, component in enumerate(self.components):
            for rod in self.rods_of(component):
                numbers[rod.name].append(number)
        return numbers

    @cached_property
    def in_plane(self) -> bool:
        """Whether nothing can leave the xy plane: by request, or since every rod lies on `Friction`."""
        lying = (any(isinstance(self.components[i], Friction) for i in on) for on in self.spread.values())
        return self.planar or all(lying)

    def parts_apart_from(self, names: set[str]) -> list[Rod]:
        """The first rod of each joined part that has none of the rods named."""
        parts = {rod.name: {rod.name} for rod in self.rods}
        for joint in self.joints:
            merged = parts[joint.first.rod] | parts[joint.second.rod]
            parts.update(dict.fromkeys(merged, merged))
        seen, found = set(names), []
        for rod in self.rods:
            if parts[rod.name].isdisjoint(seen):
                seen.add(rod.name)
                found.append(rod)
        return found

    def number_of(self, component: Component | str) -> int:
        """The position in `components` of a component, or of the one with that name."""
        for number, candidate in enumerate(self.components):
            if candidate is component or (isinstance(component, str) and candidate.name == component):
                return number
        if isinstance(component, str):
            raise unknown_name("component", component, [c.name for c in self.components if c.name])
        raise InputError(
            f"this {type(component).__name__} is not in the model; pass the object it was built with"
        )


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"expected a Model, not a {type(model).__name__}; wrap rods as Model(rod, ...)")
