"""What a validation case yields, and the rods that several cases share."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import rodfem as rf

POSITION, RELATIVE = 1e-6, 1e-5
CASES = {}


@dataclass(frozen=True)
class Check:
    """The error is the largest difference over `scale`, or else over the size of each reference value."""

    label: str
    source: str
    result: object
    reference: object
    tolerance: float = RELATIVE
    scale: object = None

    @property
    def error(self):
        reference = np.asarray(self.reference, float)
        scale = abs(reference) if self.scale is None else self.scale
        return float(np.max(abs(np.asarray(self.result) - reference) / scale))

    @property
    def holds(self):
        return self.error <= self.tolerance


def case(name, rows=None):
    """Register a generator of checks, once for each of the `rows`: a dict from titles to arguments."""

    def register(function):
        for title, arguments in (rows or {"": ()}).items():
            CASES[f"{name} {title}".strip()] = partial(function, *arguments)
        return function

    return register


def data(name):
    path = Path(__file__).parent / "data" / "rods" / name
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def beam(stiffness=(1e4, 1e4, 1e4, 1, 1, 1), length=1.0, elements=8, degree=5, **others):
    """A straight rod with the stiffnesses (EA, GA2, GA3, GJ, EI2, EI3)."""
    return rf.Rod.straight(
        length, stiffness=rf.Stiffness(*stiffness), elements=elements, degree=degree, **others
    )


def cantilever(rod, planar=False, **load):
    return rf.Model(rod, supports=rf.Clamp(rod.start), loads=rf.PointLoad(rod.end, **load), planar=planar)


def tip(result):
    return result.rod().position()[-1, -1]
