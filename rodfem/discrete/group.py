"""One compiled term over all the patches that use it, and the arrays that `patches.c` works on."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rodfem.discrete.compiler import Library
from rodfem.discrete.fields import Fields, Inputs, aligned
from rodfem.discrete.mesh import Indices
from rodfem.discrete.processor import LANES
from rodfem.discrete.sites import Site
from rodfem.forms.term import TOTALS
from rodfem.lie import Array

#: Where each total starts in a row of totals.
TOTAL_PLACES = dict(zip(TOTALS, np.cumsum([0, *TOTALS.values()]).tolist()))
TOTAL_COUNT = sum(TOTALS.values())
#: For each site's label, its patches' ids and what their points remember.
Memory = dict[str, tuple[Indices, Array]]


def _pointers(names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_void_p) for name in names.split()]


class Step(ctypes.Structure):
    _fields_ = [
        ("stages", ctypes.c_long),
        ("nodes", ctypes.c_long),
        ("blend", ctypes.c_double),
        ("material", ctypes.c_double),
        ("coefficients", ctypes.c_double * 30),  # rate, acceleration, change (3×3 each) and start_rate
        *_pointers("reference start velocity state residual increment matrix totals"),
        ("total_count", ctypes.c_long),
    ]


class _Group(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_long) for name in ("batches", "nodes", "points", "table_stride")),
        *_pointers("node block total_place fields table weight"),
        *_pointers("e0 rate0 a0 e y a target shift B J inverse outputs"),
    ]


def declared(library: Library, name: str, arguments: str, returns: Any = None) -> Callable[..., Any]:
    """A C function whose arguments are pointers (p), longs (l) and doubles (d)."""
    function = getattr(library.code, name)
    kinds = {"p": ctypes.c_void_p, "l": ctypes.c_long, "d": ctypes.c_double}
    function.argtypes, function.restype = [kinds[letter] for letter in arguments], returns
    return function


class Group:
    def __init__(self, library: Library, sites: Sequence[Site], inputs: Inputs, stages: int) -> None:
        self.library, self.sites, self.facts, self.stages = library, sites, library.facts, stages
        self.fields = fields = Fields(self.facts["fields"], sites, inputs, stages)
        self.nodes = np.concatenate([site.nodes for site in sites])
        self.begin, self.assemble = declared(library, "begin", "pp"), declared(library, "assemble", "ppl")
        self.update = declared(library, "update", "ppd", ctypes.c_double)
        self.observe = declared(library, "observe", "ppll")
        size, n, points = self.facts["sizes"], self.nodes.shape[1], (fields.batches, fields.points)
        NM, NA = size["NM"], size["NA"]
        self.arrays: dict[str, Any] = {
            **{name: aligned(*points, NM, LANES) for name in ("e0", "rate0")},
            **{name: aligned(stages, *points, NM, LANES) for name in ("e", "y", "target")},
            **{name: aligned(stages, *points, NA, LANES) for name in ("a", "shift")},
            "a0": aligned(*points, NA, LANES),
            "B": aligned(*points, stages, 1 + size["CONSERVING"], n * size["NF"], NM, LANES),
            "J": aligned(*points, stages, size["NJ"], LANES),
            "inverse": aligned(*points, stages * NA, stages * NA, LANES),
            "outputs": aligned(stages, *points, size["NO"] - size["NT"], LANES),
            "weight": fields.in_lanes(np.concatenate([site.weights for site in sites])),
            "table": self._table(),
            "fields": fields.table,
        }
        self.arrays["weight"][-1, :, (len(self.nodes) - 1) % LANES + 1 :] = 0.0
        self.arrays["a0"][:] = np.array(self.facts["initial"])[:, None]
        places = [TOTAL_PLACES[name] + i for name in self.facts["totals"] for i in range(TOTALS[name])]
        self.arrays["total_place"] = np.array(places, dtype=np.int32)
        stride = self.arrays["table"][0].size // LANES if len(self.arrays["table"]) > 1 else 0
        self._structure = _Group(fields.batches, n, fields.points, stride)
        self.address = ctypes.addressof(self._structure)
        for name, array in self.arrays.items():
            setattr(self._structure, name, array.ctypes.data)
        self._y = self.arrays["y"].reshape(stages, -1)
        self._last_y = np.zeros_like(self._y)
        self._evolving = np.array(self.facts["evolving"], dtype=bool)

    def _table(self) -> Array:
        tables = [site.table[:, :, self.facts["slots"]] for site in self.sites]
        if len(tables[0]) > 1 or not self.sites[0].shares_table:
            return self.fields.in_lanes(np.concatenate(tables))
        shared = aligned(*tables[0].shape, LANES)
        shared[:] = tables[0][..., None]
        return shared

    def bind(self, local: Indices, block_of: Callable[[Indices, Indices], Indices]) -> None:
        """Take the local number of each global node, and the matrix block of each pair of those."""
        nodes = local[self.nodes]
        blocks = self.fields.in_lanes(block_of(nodes[:, :, None], nodes[:, None, :]))
        blocks[-1, :, :, (len(nodes) - 1) % LANES + 1 :] = -1
        self.arrays |= {"node": self.fields.in_lanes(nodes), "block": blocks}
        self._structure.node, self._structure.block = self.arrays["node"].ctypes.data, blocks.ctypes.data

    def guess(self) -> None:
        """Start Newton from the last step's conjugates and unknowns."""
        self._y[:] = self._last_y[-1]
        if self._evolving.size:
            self.arrays["a"][:] = self.arrays["a0"]

    def take_laws(self) -> None:
        """Start from the laws' values at the assembled state, with the point unknowns as they are."""
        arrays, measures = self.arrays, self.facts["sizes"]["NM"]
        arrays["y"][:] = np.nan_to_num(arrays["target"], posinf=0.0, neginf=0.0)
        if not self._evolving.all():
            arrays["y"][:] = 0.0
        for k, (row, column) in enumerate(self.facts["entries"] if self._evolving.all() else ()):
            if row < measures and 0 <= (unknown := column - 3 * measures) < len(self._evolving):
                arrays["y"][..., row, :] -= (
                    np.moveaxis(arrays["J"][..., k, :], 2, 0) * arrays["shift"][..., unknown, :]
                )
        self._last_y[:] = self._y

    def accept(self) -> None:
        self._last_y[:] = self._y
        if self._evolving.size:
            start, end = self.arrays["a0"], self.arrays["a"][-1]
            if self.facts["sizes"]["CONSERVING"]:
                end = np.where(self._evolving[:, None], 2 * end - start, end)
            start[:] = end

    def by_patch(self, array: Array) -> Array:
        """(batch, ..., lane) as (patches, ...)."""
        return np.moveaxis(array, -1, 1).reshape(len(array) * LANES, *array.shape[1:-1])[: len(self.nodes)]

    def _remembered(self) -> Array:
        return self.by_patch(
            np.concatenate([self.arrays["a0"], *self._last_y.reshape(self.arrays["y"].shape)], axis=2)
        )

    def memory(self) -> Memory:
        rows, starts = self._remembered(), self.fields.starts
        return {site.label: (site.ids, rows[a:b]) for site, a, b in zip(self.sites, starts, starts[1:])}

    def recall(self, memory: Memory) -> None:
        """Take what is known of these patches; the others keep what they have."""
        rows = self._remembered()
        for site, start in zip(self.sites, self.fields.starts):
            ids, values = memory.get(site.label, (site.ids[:0], rows[:0]))
            _, here, there = np.intersect1d(site.ids, ids, return_indices=True)
            rows[start + here] = values[there]
        lanes, unknowns = self.fields.in_lanes(rows), len(self._evolving)
        self.arrays["a0"][:] = lanes[:, :, :unknowns]
        self._last_y[:] = np.stack(np.split(lanes[:, :, unknowns:], self.stages, axis=2)).reshape(
            self._y.shape
        )
        self._y[:] = self._last_y

    def routes(self, offsets: Mapping[str, int]) -> tuple[Indices, Indices, Array]:
        """For each reported number: its place in one stage's outputs, its place in a frame, its factor."""
        sources, targets, factors = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0)]
        outputs = self.facts["outputs"]
        firsts = dict(zip(outputs, np.cumsum([0, *outputs.values()])))
        for site, start in zip(self.sites, self.fields.starts):
            point, lane = np.divmod(self.fields.places[start : start + len(site.nodes), :, None], LANES)
            for name, (array, rows, factor) in site.reports.items():
                if name in outputs:
                    components = np.arange(outputs[name])
                    source = (point * sum(outputs.values()) + firsts[name] + components) * LANES + lane
                    target = offsets[array] + outputs[name] * rows[..., None] + components
                    sources.append(source.ravel())
                    targets.append(np.broadcast_to(target, source.shape).ravel())
                    factors.append(np.broadcast_to(np.asarray(factor)[..., None], source.shape).ravel())
        return np.concatenate(sources), np.concatenate(targets), np.concatenate(factors)
