"""Classical nonholonomic systems, in SI units.

A system with a symmetry group comes reduced; `with_pose()` adds its pose to the state. Any physical
parameter may be a SymPy symbol, for formulas in place of numbers.
"""

from odecore.catalogue.planar import (
    chaplygin_sleigh,
    knife_edge,
    nonholonomic_particle,
    rolling_disk,
    snakeboard,
)
from odecore.catalogue.snake import wheeled_snake, wheeled_snake_points
from odecore.catalogue.spatial import chaplygin_ball, rattleback, suslov_body

__all__ = [
    "chaplygin_ball",
    "chaplygin_sleigh",
    "knife_edge",
    "nonholonomic_particle",
    "rattleback",
    "rolling_disk",
    "snakeboard",
    "suslov_body",
    "wheeled_snake",
    "wheeled_snake_points",
]
