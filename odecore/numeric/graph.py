"""CasADi, which has no type stubs, under the names that the package uses."""

from typing import Any

import casadi

ca: Any = casadi
Graph = Any
"""A CasADi expression."""
