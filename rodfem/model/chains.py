"""Modular robots: links in a row, with a motor in each hinge."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.model.actuators import ZERO
from rodfem.model.bodies import FreeBody
from rodfem.model.formula import Formula
from rodfem.model.joints import Joint
from rodfem.model.materials import Elastic
from rodfem.model.rod import Place, Rod
from rodfem.model.sections import Circle
from rodfem.model.values import assign, count, direction, items, positive, vector

MAX_LINKS = 10_000
PER_HINGE = ("torque", "stiffness", "damping", "target", "max_torque", "rotor_inertia")


@dataclass(frozen=True, eq=False)
class Chain:
    """`count` links along x from `start`, each `length` from hinge to hinge. Give it to a Model as a rod.

    They are rigid capsules of some `mass` or `density`, or else rods of a `material`. The hinges take `axes`
    in turn: yaw and then pitch. Each of a motor's values is a list with one for each hinge, or one for all,
    which as text may use the hinge's number `j`, from 0.
    """

    count: int
    length: float
    radius: float
    _: KW_ONLY
    mass: float | None = None
    density: float | None = None
    material: Elastic | None = None
    elements: int = 1
    name: str = "link"
    start: Any = ZERO
    axes: Any = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0))
    torque: Any = None
    stiffness: Any = None
    damping: Any = None
    target: Any = None
    max_torque: Any = None
    rotor_inertia: Any = None
    limits: Any = None

    def __post_init__(self) -> None:
        assign(self, count=count(self.count, "count", 2, MAX_LINKS), start=vector(self.start, "start"))
        assign(self, length=positive(self.length, "length"), radius=positive(self.radius, "radius"))
        assign(self, axes=tuple(direction(axis, "each of axes") for axis in items(self.axes, "axes")))
        if not self.axes:
            raise InputError("axes is empty; give one or more, such as [(0, 0, 1)]")
        if sum(x is not None for x in (self.mass, self.density, self.material)) != 1:
            raise InputError("give a chain's links a mass or a density to be rigid, or else a material")
        for name in (name for name in PER_HINGE if isinstance(vars(self)[name], list | tuple | np.ndarray)):
            assign(
                self,
                **{name: tuple(items(vars(self)[name], f"{name}, with one for each hinge,", self.count - 1))},
            )
        self.hinges  # noqa: B018  (it checks the rest)

    @cached_property
    def links(self) -> tuple[Any, ...]:
        """Free bodies or rods, named "NAME 0", "NAME 1" and so on."""

        def link(i: int) -> FreeBody | Rod:
            name, at = f"{self.name} {i}", np.add(self.start, (i * self.length, 0, 0))
            if self.material is not None:
                return Rod.straight(
                    self.length,
                    Circle(self.radius),
                    self.material,
                    start=at,
                    name=name,
                    elements=self.elements,
                )
            shape = {"kind": "capsule", "radius": self.radius, "length": self.length}
            return FreeBody(
                self.mass, shape=shape, density=self.density, position=at + (self.length / 2, 0, 0), name=name
            )

        return tuple(map(link, range(self.count)))

    @cached_property
    def hinges(self) -> tuple[Joint, ...]:
        """Named "NAME 0-1", "NAME 1-2" and so on."""

        def hinge(i: int) -> Joint:
            (before, after), rigid = self.links[i : i + 2], self.material is None
            places: tuple[Place, Place] = (before.at, after.at) if rigid else (before.end, after.start)
            motor = {name: x[i] if isinstance(x := vars(self)[name], tuple) else x for name in PER_HINGE}
            motor |= {name: Formula(x, {"j": i}) for name, x in motor.items() if isinstance(x, str)}
            axis, pivot = self.axes[i % len(self.axes)], (rigid * self.length / 2, 0, 0)
            return Joint(
                *places,
                "hinge",
                axis,
                pivot=pivot,
                limits=self.limits,
                name=f"{self.name} {i}-{i + 1}",
                **motor,
            )

        return tuple(map(hinge, range(self.count - 1)))

    @property
    def parts(self) -> dict[str, tuple[Any, ...]]:
        """By the argument of Model that takes them."""
        return {"bodies" if self.material is None else "rods": self.links, "joints": self.hinges}
