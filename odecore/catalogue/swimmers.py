"""Chains of slender links in a viscous fluid, one unit long, with a unit drag along each link."""

from typing import Any

import sympy as sp

from odecore.catalogue.constants import Constants
from odecore.checks import positive, whole
from odecore.symbolic.expressions import Symbolic
from odecore.systems.kinematic import KinematicSystem

MAX_LINKS = 40


def purcell_swimmer(middle: Any = 1.0, drag_ratio: Any = 2.0) -> KinematicSystem:
    """Three links, of which the middle one is `middle` times as long as each arm. Shape (phi1, phi2).

    `drag_ratio` is the drag across a link over that along it. The pose is the middle link's.
    """
    constants = Constants()
    return _swimmer(constants, [1, constants.positive("middle", middle, "middle"), 1], drag_ratio)


def link_swimmer(links: int = 3, drag_ratio: Any = 2.0, lengths: Any = None) -> KinematicSystem:
    """A chain whose `lengths`, head first, are in these proportions; by default equal. Shape (phi1, ...).

    phi_i is the heading of link i + 1 minus that of link i. The pose is that of the centre of the middle
    link, or of the first of the two middle ones.
    """
    count, constants = whole(links, "links", 2, MAX_LINKS), Constants()
    names = " ".join(f"l{index + 1}" for index in range(count))
    return _swimmer(
        constants,
        [1] * count if lengths is None else constants.several(names, lengths, "lengths", positive),
        drag_ratio,
    )


def _swimmer(constants: Constants, proportions: list[Symbolic], drag_ratio: Any) -> KinematicSystem:
    lengths = [part / sp.Add(*proportions) for part in proportions]
    joints, middle = sp.symbols(f"phi1:{len(lengths)}"), (len(lengths) - 1) // 2
    rows = [[0, 0, 0, lengths[middle]]]
    for side, links in ((1, range(middle - 1, -1, -1)), (-1, range(middle + 1, len(lengths)))):
        x, y, heading = side * lengths[middle] / 2, 0, 0
        for link in links:
            heading -= side * joints[link if side == 1 else link - 1]
            dx, dy = (side * lengths[link] * wave(heading) for wave in (sp.cos, sp.sin))
            rows.append([x + dx / 2, y + dy / 2, heading, lengths[link]])
            x, y = x + dx, y + dy
    drag = (1, constants.positive("drag_ratio", drag_ratio, "drag_ratio"))
    return KinematicSystem.from_links(joints, rows, drag=drag, parameters=constants.values)
