"""The models of the ready-made tasks, each with a random start and material."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.model.actuators import PiecewiseCurvature
from rodfem.model.fluids import Fluid
from rodfem.model.ground import Friction, Ground
from rodfem.model.loads import Gravity
from rodfem.model.materials import Elastic
from rodfem.model.model import Model
from rodfem.model.muscles import Tendon
from rodfem.model.obstacles import Peg
from rodfem.model.rod import Rod
from rodfem.model.sections import Circle
from rodfem.model.supports import Clamp

LENGTH = 0.4
#: Where a muscle's curvature is set, and where a body is observed.
STATIONS = 7
TENDONS = 6
PEG_PITCH = 0.2
Random = np.random.Generator
#: Gives a random value near the one given.
Near = Callable[[float], float]


def _lying(heading: float, section: Circle, material: Elastic, height: float = 0.0, **mesh: Any) -> Rod:
    tangent = np.array([np.cos(heading), np.sin(heading), 0.0])
    start, normal = (0, 0, height) - tangent * LENGTH / 2, np.cross((0, 0, 1), tangent)
    return Rod.straight(LENGTH, section, material, start=start, tangent=tangent, normal=normal, **mesh)


def _muscles(name: str = "sway", axis: int = 3) -> PiecewiseCurvature:
    return PiecewiseCurvature([0.0] * STATIONS, axis, name=name)


def _flesh(near: Near, modulus: float) -> Elastic:
    """So viscous that a jump of the action fades within about one step, and does not ring."""
    return Elastic(near(modulus), density=1e3, viscosity=near(0.1 * modulus))


def snake(random: Random, near: Near, **mesh: Any) -> Model:
    rod = _lying(random.uniform(-np.pi, np.pi), Circle(0.01), _flesh(near, 1e6), **mesh)
    return Model(rod, actuators=_muscles(), loads=Friction(near(0.1), near(0.15), near(0.5)))


def peg_snake(random: Random, near: Near, **mesh: Any) -> Model:
    """It starts in an aisle of the pegs, and may roll and lift."""
    rod = _lying(random.uniform(-0.3, 0.3), Circle(0.01), _flesh(near, 1e6), 0.01, **mesh)
    pegs = [Peg((PEG_PITCH * i, PEG_PITCH * (j + 0.5), 0), 0.015) for i in range(4) for j in range(-2, 2)]
    ground = Ground(near(0.1), near(0.15), near(0.3))
    return Model(rod, actuators=[_muscles(), _muscles("lift", 2)], loads=[Gravity(), ground, *pegs])


def swimmer(random: Random, near: Near, **mesh: Any) -> Model:
    body = Circle("0.004 + 0.009 * sin(0.9 * pi * (s/L)**1.5)")
    rod = _lying(random.uniform(-np.pi, np.pi), body, _flesh(near, 5e6), **mesh)
    return Model(rod, actuators=_muscles(), loads=Fluid(density=1e3, viscosity=near(1e-3)), planar=True)


def arm(random: Random, near: Near, **mesh: Any) -> Model:
    """It hangs from the origin. Three tendons end at its middle, and three at its tip."""
    lean = random.uniform(-0.05, 0.05, 2)
    rod = Rod.straight(LENGTH, Circle(0.02), _flesh(near, 5e5), tangent=(*lean, -1), normal=(1, 0, 0), **mesh)
    tendons = [
        Tendon(
            0.0, offset=0.015 * np.array([np.cos(a), np.sin(a)]), end=LENGTH / (2 - i % 2), name=f"tendon {i}"
        )
        for i, a in enumerate(2 * np.pi * np.arange(TENDONS) / TENDONS)
    ]
    return Model(rod, actuators=tendons, loads=Gravity(), supports=Clamp(rod.start))
