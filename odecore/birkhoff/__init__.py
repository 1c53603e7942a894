"""Birkhoffian systems: the Helmholtz test, and constructions of R and B."""

from odecore.birkhoff.inverse import (
    by_doubling,
    from_first_integrals,
    from_hamiltonian,
    from_self_adjoint,
    from_series,
    from_system,
)
from odecore.birkhoff.self_adjointness import helmholtz

__all__ = [
    "by_doubling",
    "from_first_integrals",
    "from_hamiltonian",
    "from_self_adjoint",
    "from_series",
    "from_system",
    "helmholtz",
]
