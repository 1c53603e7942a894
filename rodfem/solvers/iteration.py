"""The halves of a Newton iteration, each in one compiled call, where they need no Python or messages."""

import ctypes
from functools import partial

from rodfem.kernels.group import Group
from rodfem.solvers.system import System


class Iteration:
    """For the system's groups and matrix as they are now. `sizes` are those of the last `direction`."""

    def __init__(self, system: System) -> None:
        self.groups, self.state, elimination = (
            system.assembler.groups,
            system.state,
            system.solver.elimination,
        )
        code = system.node_code
        self._direction, self._take = (
            code.function("direction", "pl"),
            code.function("take", "pd", ctypes.c_double),
        )
        self.sizes = (ctypes.c_double * 2)()
        arrays = (system.shift, self.state.error_length, elimination.vector, self.state.stages)
        shift, length, vector, stages = (array.ctypes.data for array in arrays)
        self._head = [
            system.assembler.address,
            shift,
            length,
            elimination.address,
            vector,
            stages,
            ctypes.addressof(self.sizes),
        ]
        self.take_groups(self.groups)

    def take_groups(self, groups: list[Group]) -> None:
        self.groups, table = groups, [*self._head, len(groups)]
        for group in groups:
            table += group.calls
        self._table = (ctypes.c_size_t * len(table))(*table)
        self.direction, self.take = (
            partial(f, ctypes.addressof(self._table)) for f in (self._direction, self._take)
        )

    @staticmethod
    def suits(system: System) -> bool:
        return not (
            system.parallel
            or system.flow
            or system.solver.entries
            or system.drag
            or system.extra_force is not None
        )
