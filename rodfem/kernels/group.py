"""One compiled integrand over all the patches that use it, and the arrays that `patches.c` works on."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np

from rodfem.fem.inputs import Inputs, Key
from rodfem.fem.nodes import NodeMap
from rodfem.fem.sites import Site
from rodfem.forms.accounts import TOTAL_PLACES, TOTALS
from rodfem.kernels.compiler import Library
from rodfem.kernels.data import Data, Lanes, aligned
from rodfem.kernels.processor import LANES
from rodfem.lie import Array, Indices

#: For each domain's label, its patches' ids and what their points remember.
Memory = dict[str, tuple[Indices, Array]]


def pointers(names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_void_p) for name in names.split()]


class Step(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("stages", "nodes", "pose_freedoms", "fields")),
        ("blend", ctypes.c_double),
        ("material", ctypes.c_double),
        ("memory", ctypes.c_double),
        ("coefficients", ctypes.c_double * 30),  # rate, acceleration, change (3×3 each) and start_rate
        *pointers("reference start velocity state earlier earlier_velocity residual increment matrix totals"),
        ("total_count", ctypes.c_long),
    ]


class _Group(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("batches", "nodes", "points", "table_stride")),
        *pointers("node block total_place field_place data table weight"),
        *pointers("e0 rate0 a0 e y a target shift B J inverse outputs scratch past"),
    ]


class Setting(Protocol):
    """What all groups of an assembler share."""

    clock: dict[str, Array]
    inputs: Inputs
    multistep: bool


class Group:
    """`nodes` lists each patch's nodes by their rows in a frame, and then any that hold their fields."""

    nodes: Indices

    def __init__(
        self,
        library: Library,
        lanes: Lanes,
        nodes: int,
        setting: Setting,
        weight: Array,
        table: Array,
        fields: Sequence[int] = (),
    ) -> None:
        self.facts, self.lanes = library.facts, lanes
        self.begin, self.assemble = library.function("begin", "pp"), library.function("assemble", "ppl")
        self.update = library.function("update", "ppd", ctypes.c_double)
        self.observe = library.function("observe", "ppll")
        size, stages, points = self.facts["sizes"], len(setting.clock["time"]), (lanes.batches, lanes.points)
        NM, NA, columns = size["NM"], size["NA"], nodes * (size["NP"] + size["NX"])
        places = [TOTAL_PLACES[name] + i for name in self.facts["totals"] for i in range(TOTALS[name])]
        self.arrays: dict[str, Any] = {
            **{name: aligned(*points, NM, LANES) for name in ("e0", "rate0")},
            **{name: aligned(stages, *points, NM, LANES) for name in ("e", "y", "target")},
            **{name: aligned(stages, *points, NA, LANES) for name in ("a", "shift")},
            **({"past": aligned(*points, 2 * NM, LANES)} if setting.multistep else {}),
            "a0": aligned(*points, NA, LANES),
            "B": aligned(*points, stages, 1 + size["CONSERVING"], columns, NM, LANES),
            "J": aligned(*points, stages, size["NJ"], LANES),
            "inverse": aligned(*points, stages * NA, stages * NA, LANES),
            "outputs": aligned(stages, *points, size["NO"] - size["NT"], LANES),
            "scratch": aligned(stages, columns, columns, LANES),
            "weight": weight,
            "table": table,
            "total_place": np.array(places, dtype=np.int32),
            "field_place": np.array(fields, dtype=np.int32),
        }
        self.arrays["a0"][:] = np.array(self.facts["initial"])[:, None]
        addresses = {name: array.ctypes.data for name, array in self.arrays.items()}
        self._structure = _Group(
            lanes.batches, nodes, lanes.points, table[0].size // LANES * (len(table) > 1), **addresses
        )
        self.address = ctypes.addressof(self._structure)
        #: The addresses of its `assemble`, its `update` and itself.
        self.calls = [
            *(ctypes.cast(cast(Any, f), ctypes.c_void_p).value or 0 for f in (self.assemble, self.update)),
            self.address,
        ]
        self._y = self.arrays["y"].reshape(stages, -1)
        self._last_y = np.zeros_like(self._y)
        self.evolving = np.array(self.facts["evolving"], dtype=bool)

    def evaluate(self, times: Array, end_times: Array) -> None:
        """Refresh the data that depends on time, given a column with the time of each stage."""
        raise NotImplementedError

    def routes(self, offsets: Mapping[str, int]) -> tuple[Indices, Indices, Array]:
        """For each reported number: its place in one stage's outputs, its place in a frame, its factor."""
        raise NotImplementedError

    @staticmethod
    def _joined(routes: list[Any]) -> tuple[Indices, Indices, Array]:
        sources, targets, factors = map(
            np.concatenate, zip((np.zeros(0, int), np.zeros(0, int), np.zeros(0)), *routes)
        )
        return sources, targets, factors

    def bind(self, node_map: NodeMap, block_of: Callable[[Indices, Indices], Indices]) -> None:
        """Take each node's local number, and the matrix block of each pair. LookupError if one has none."""
        self.local = nodes = node_map.local(self.nodes)
        blocks = self.lanes.pack(block_of(nodes[:, :, None], nodes[:, None, :]))
        blocks[-1, :, :, self.lanes.spare] = -1
        self.arrays |= {"node": self.lanes.pack(nodes), "block": blocks}
        self._structure.node, self._structure.block = self.arrays["node"].ctypes.data, blocks.ctypes.data

    def unknowns(self, pose_freedoms: int, width: int) -> Indices:
        """(patches, columns): the local unknown of each column of B, in a system of one stage."""
        size, count = self.facts["sizes"], self._structure.nodes
        pose = width * self.local[:, :count, None] + np.arange(size["NP"])
        fields = width * self.local[:, -count:, None] + pose_freedoms + self.arrays["field_place"]
        return np.concatenate([pose, fields], axis=-1).reshape(len(pose), -1)

    def guess(self) -> None:
        """Start Newton from the last step's conjugates and unknowns."""
        self._y[:] = self._last_y[-1]
        if self.evolving.size:
            self.arrays["a"][:] = self.arrays["a0"]

    def take_laws(self, multipliers: bool = False) -> None:
        """Start from the laws' values at the assembled state, with the point unknowns as they are.

        Unless `multipliers` and their like are known, a term that has any starts from zero.
        """
        arrays, quantities = self.arrays, self.facts["sizes"]["NM"]
        known = multipliers or np.delete(self.evolving, self.facts["forces"]).all()
        arrays["y"][:] = np.nan_to_num(arrays["target"], posinf=0.0, neginf=0.0) if known else 0.0
        for k, (row, column) in enumerate(self.facts["entries"] if known else ()):
            if row < quantities and 0 <= (unknown := column - 3 * quantities) < len(self.evolving):
                arrays["y"][..., row, :] -= (
                    np.moveaxis(arrays["J"][..., k, :], 2, 0) * arrays["shift"][..., unknown, :]
                )
        self._last_y[:] = self._y

    def accept(self) -> None:
        self._last_y[:] = self._y
        if self.evolving.size:
            start, end = self.arrays["a0"], self.arrays["a"][-1]
            if self.facts["sizes"]["CONSERVING"]:
                end = np.where(self.evolving[:, None], 2 * end - start, end)
            start[:] = end

    def first_output(self, name: str) -> int:
        sizes = self.facts["outputs"]
        return sum(list(sizes.values())[: list(sizes).index(name)])

    def output(self, name: str) -> Array:
        """(patches, points, components) of an output that was kept, at the first stage."""
        first = self.first_output(name)
        return self.lanes.unpack(self.arrays["outputs"][0])[
            ..., first : first + self.facts["outputs"][name]
        ].copy()


class SiteGroup(Group):
    """The patches of sites, which do not move. `foreign` are the DOLFINx coefficients of their integrand."""

    def __init__(
        self, library: Library, foreign: Sequence[object], sites: Sequence[Site], setting: Setting
    ) -> None:
        self.sites, facts, grid = sites, library.facts, sites[0].sides[0].grid
        lanes, nodes = (
            Lanes([len(site.ids) for site in sites], sites[0].weights.shape[1]),
            np.concatenate([site.nodes for site in sites]),
        )
        self.nodes = np.hstack([nodes, grid.holders[nodes]]) if facts["fields"] else nodes
        weight = lanes.pack(np.concatenate([site.weights for site in sites]))
        weight[-1, :, lanes.spare] = 0.0
        if sites[0].shares_table:
            table = aligned(*(shared := sites[0].table(facts["slots"])).shape, LANES)
            table[:] = shared[..., None]
        else:
            table = lanes.pack(np.concatenate([site.table(facts["slots"]) for site in sites]))
        fields = [grid.columns[name] + i for name, i in facts["fields"]]
        super().__init__(library, lanes, nodes.shape[1], setting, weight, table, fields)
        keys = [Key.of(role, foreign) for role in facts["data"]]
        self.data = Data(keys, sites, lanes, setting.inputs, setting.clock, self.arrays["a0"])
        self._structure.data, self._at_end = self.data.table.ctypes.data, sites[0].domain.at_end

    def evaluate(self, times: Array, end_times: Array) -> None:
        self.data.evaluate(end_times if self._at_end else times)

    def follow(self, other: "SiteGroup") -> None:
        """Take what the same points remember under another scheme."""
        self.arrays["a0"][:], self._last_y[:] = other.arrays["a0"], other._last_y[-1]
        self.guess()

    def _remembered(self) -> Array:
        return self.lanes.unpack(
            np.concatenate([self.arrays["a0"], *self._last_y.reshape(self.arrays["y"].shape)], axis=2)
        )

    def memory(self) -> Memory:
        rows, starts = self._remembered(), self.lanes.starts
        return {
            site.domain.label: (site.ids, rows[a:b]) for site, a, b in zip(self.sites, starts, starts[1:])
        }

    def recall(self, memory: Memory) -> None:
        """Take what is known of these patches; the others keep what they have."""
        rows = self._remembered()
        for site, start in zip(self.sites, self.lanes.starts):
            if site.domain.label in memory:
                ids, values = memory[site.domain.label]
                _, here, there = np.intersect1d(site.ids, ids, return_indices=True)
                rows[start + here] = values[there]
        lanes, unknowns = self.lanes.pack(rows), len(self.evolving)
        self.arrays["a0"][:] = lanes[:, :, :unknowns]
        self._last_y[:] = np.stack(np.split(lanes[:, :, unknowns:], len(self._y), axis=2)).reshape(
            self._y.shape
        )
        self._y[:] = self._last_y

    def routes(self, offsets: Mapping[str, int]) -> tuple[Indices, Indices, Array]:
        outputs, alike, routes = self.facts["outputs"], dict[Any, list[Any]](), []
        for site, start in zip(self.sites, self.lanes.starts.tolist()):
            for name, (array, rows, factors) in site.reported().items():
                if name in outputs:
                    shapes = name, len(site.ids), rows.shape, np.shape(factors)
                    alike.setdefault(shapes, []).append((start, offsets[array], rows, factors))
        for (name, count, *_), found in alike.items():
            start, offset, rows, factors = map(np.array, zip(*found))
            places = self.lanes.places[start[:, None] + np.arange(count), :, None, None]
            (point, lane), entries = np.divmod(places, LANES), np.arange(outputs[name])
            source = (point * sum(outputs.values()) + self.first_output(name) + entries) * LANES + lane
            target = _by_site(offset) + outputs[name] * _by_site(rows) + entries
            routes.append([a.ravel() for a in np.broadcast_arrays(source, target, _by_site(factors))])
        return self._joined(routes)


def _by_site(values: np.ndarray) -> np.ndarray:
    """(sites, ...) as (sites, patches, points, rows, 1)."""
    return values.reshape(len(values), *[1] * (4 - values.ndim), *values.shape[1:], 1)
