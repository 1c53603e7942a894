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
from odecore.catalogue.swimmers import link_swimmer, purcell_swimmer
from odecore.catalogue.vehicles import car_with_trailers, whipple_bicycle

__all__ = [
    "car_with_trailers",
    "chaplygin_ball",
    "chaplygin_sleigh",
    "knife_edge",
    "link_swimmer",
    "nonholonomic_particle",
    "purcell_swimmer",
    "rattleback",
    "rolling_disk",
    "snakeboard",
    "suslov_body",
    "wheeled_snake",
    "wheeled_snake_points",
    "whipple_bicycle",
]
