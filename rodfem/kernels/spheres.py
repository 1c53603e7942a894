"""Spheres that ride on nodes, and the compiled steps between the rods' system and the sum over pairs."""

import ctypes

import numpy as np

from rodfem.kernels.compiler import compile_files
from rodfem.kernels.group import pointers
from rodfem.kernels.pairs import sum_pairs
from rodfem.lie import Array, Indices

_FUNCTIONS = {"place": "pllpp", "push": "pd", "add_rest": "pll"} | dict.fromkeys(
    ("rates", "pull", "resist", "weaken", "precondition"), "p"
)


class _Spheres(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("sets", "count", "blocks", "pose_freedoms", "freedoms")),
        ("wall", ctypes.c_double),
        *pointers("rows cuts local homes arms radii spin_rest inverses drag rest positions placed weakness"),
        *pointers("turned_arms rotations turns changes spins weights vector given other weakened out"),
    ]


class Spheres:
    """In up to three sets of poses. Loads and motions are (sets, spheres, 6). No method communicates.

    The owner fills in, in the stress-free axes of the world: the `arms` from the nodes, the `radii`, the
    local `drag` against spin and velocity, the `rest` of the mobility for forces, and `spin_rest`, the share
    of a node's local spin that the pairs miss.
    """

    def __init__(self, rows: Indices, homes: Array, sets: int, wall: float | None) -> None:
        n, code = len(rows), compile_files("spheres.c")
        self._code = {name: code.function(name, arguments) for name, arguments in _FUNCTIONS.items()}
        self._struct = _Spheres(sets, n, wall=np.nan if wall is None else wall)
        self._address, self._held = ctypes.addressof(self._struct), dict[str, np.ndarray]()

        def room(name: str, *shape: int) -> Array:
            return self._hold(name, np.zeros(shape))

        self._hold("rows", rows.astype(np.int64))
        self._hold("homes", np.array(homes, order="C"))
        self.arms, self.radii, self.spin_rest = room("arms", n, 3), room("radii", n), room("spin_rest", n)
        self.drag, self.rest = room("drag", n, 2, 3, 3), room("rest", n, 3, 3)
        self.positions, self.turned_arms = room("positions", sets, n, 3), room("turned_arms", sets, n, 3)
        #: As the sum over pairs takes them, and the factor on their loads and motions beside a wall.
        self.placed, self.weakness = room("placed", sets, n, 4), room("weakness", sets, n)
        self.rotations, self._weights = room("rotations", sets, n, 3, 3), room("weights", 9)
        for name, width in {"turns": 4, "changes": 7, "spins": 4, "weakened": 6}.items():
            room(name, sets, n, width)
        self._given, self._other, self._out = (room(name, sets, n, 6) for name in ("given", "other", "out"))
        struct = self._struct
        self._pairs = wall is not None, struct.placed, struct.placed, struct.weakened, struct.out

    def _hold(self, name: str, array: np.ndarray) -> np.ndarray:
        self._held[name] = array
        setattr(self._struct, name, array.ctypes.data)
        return array

    def _run(self, name: str, *arguments: int) -> Array:
        self._code[name](self._address, *arguments)
        return self._out.copy()

    def make_blocks(self, cuts: Indices) -> list[Array]:
        """Room in `inverses` for a symmetric matrix on the forces between each two cuts."""
        self._struct.blocks, ends = len(cuts) - 1, np.cumsum(9 * np.diff(cuts) ** 2)
        self._hold("cuts", cuts.astype(np.int64))
        self.inverses = self._hold("inverses", np.zeros(ends[-1]))
        return np.split(self.inverses, ends[:-1])

    def attach(self, local: Indices, vector: Array, pose_freedoms: int) -> None:
        """Take a solver's vector, and each sphere's node in it: negative if another rank owns that."""
        self._hold("local", local.astype(np.int64))
        self._hold("vector", vector)
        self._struct.pose_freedoms = pose_freedoms
        self._struct.freedoms = vector.shape[1] // self._struct.sets

    def place(self, start: Array, stages: Array) -> None:
        """Take the arrays of a State, over all of a frame's rows."""
        self._code["place"](self._address, *start.shape, start.ctypes.data, stages.ctypes.data)

    def place_at(self, pose: Array) -> None:
        """Take one frame's poses for every set."""
        self.place(np.zeros(pose.shape), np.tile(pose, (self._struct.sets, 1, 1)).astype(float, order="C"))

    def rates(self, coefficients: Array) -> Array:
        """The motions, by a step's coefficients."""
        self._weights[:] = coefficients[:9]
        return self._run("rates")

    def push(self, loads: Array, factor: float) -> None:
        """Add a multiple of the loads to the vector."""
        self._given[:] = loads
        self._code["push"](self._address, factor)

    def pull(self) -> Array:
        """This rank's share of the change of `rates`, if the vector is an increment."""
        return self._run("pull")

    def resisted(self, motions: Array) -> Array:
        """The loads of the local drag."""
        self._given[:] = motions
        return self._run("resist")

    def moved_by(self, loads: Array, some: range) -> Array:
        """The motions of some of the spheres, and zero for the others."""
        self._given[:], (sets, n, _) = loads, self._given.shape
        self._code["weaken"](self._address)
        sum_pairs()(sets, n, n, some.start, some.stop, *self._pairs)
        return self._run("add_rest", some.start, some.stop)

    def precondition(self, motions: Array, loads: Array) -> Array:
        """About the loads that give these motions, with the remainder of the spin from `loads` added."""
        self._given[:], self._other[:] = motions, loads
        return self._run("precondition")
