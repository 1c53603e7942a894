"""One function at many sets of parameters, shared out over the ranks, into one table."""

import inspect
import itertools
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rodfem.errors import InputError, RodfemError
from rodfem.parallel import Comm, alone, communicator, together
from rodfem.storage.durable import FilePath
from rodfem.storage.outcomes import Outcome
from rodfem.storage.sweep_journal import Journal

MAX_RUNS = 1_000_000
ERROR_COLUMN = "error"
_RESERVED = (ERROR_COLUMN, "rodfem_format")
Row = dict[str, Any]
Keep = Callable[[str, Outcome], str]


def _plain(value: object, name: object) -> float | str:
    if not isinstance(name, str) or name in (*_RESERVED, "comm"):
        raise InputError(f"a parameter cannot be named {name!r}; choose other text")
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float | str):
        raise InputError(
            f"{name} = {reprlib.repr(value)} cannot go in a table; sweep over numbers or names, "
            "and build the rest inside the function"
        )
    return value


def _points(grid: object) -> list[Row]:
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
                raise InputError(f"{name} needs a list of values, such as [{values!r}]")
        count = math.prod(map(len, grid.values())) if grid else 0
        points: Any = (dict(zip(grid, values)) for values in itertools.product(*grid.values()))
    elif isinstance(grid, Sequence) and all(isinstance(point, Mapping) for point in grid):
        count, points = len(grid), grid
        if odd := [point for point in grid if point.keys() != grid[0].keys()]:
            raise InputError(f"every run needs the same parameters, but {odd[0]} is unlike {grid[0]}")
    else:
        raise InputError(f"grid must be a dict of lists, or a list of dicts, not {reprlib.repr(grid)}")
    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"the grid has {count:,} runs; give it from 1 to {MAX_RUNS:,}")
    return [{name: _plain(value, name) for name, value in point.items()} for point in points]


def _takes_comm(function: object, point: Row) -> bool:
    """Also refuses parameters that the function does not take, which would fail every run."""
    if not callable(function):
        raise InputError(f"sweep needs a function, not {reprlib.repr(function)}")
    signature = inspect.signature(function)
    try:
        signature.bind(**point, **({"comm": None} if "comm" in signature.parameters else {}))
    except TypeError as error:
        raise InputError(f"the grid does not fit the function ({error}); use its arguments' names") from None
    return "comm" in signature.parameters


def _entry(name: str, value: Any, keep: Keep | None) -> Any:
    """A number, nested lists of numbers, or the name of the file that an outcome has been written to."""
    if isinstance(value, Outcome):
        if keep is None:
            raise InputError(
                f"the function returned the result {name!r}; give sweep an `out` to keep it beside"
            )
        return keep(name, value)
    if not isinstance(value, Real) and np.asarray(value).dtype.kind not in "biuf":
        raise InputError(
            f"the function returned {name} = {reprlib.repr(value)}; return a number, an array or a result"
        )
    return np.asarray(value, dtype=float).tolist()


def _attempt(function: Callable[..., Any], point: Row, takes_comm: bool, keep: Keep | None) -> Row:
    try:
        with alone():
            found = function(**point, **({"comm": communicator()} if takes_comm else {}))
        if not isinstance(found, Mapping):
            raise InputError(f"the function returned {reprlib.repr(found)}; return a dict of numbers")
        for name in found:
            if not isinstance(name, str) or name in point or name in _RESERVED:
                raise InputError(f"the function returned a value named {name!r}; give it a name of its own")
        with alone():
            return {name: _entry(name, value, keep) for name, value in found.items()}
    except Exception as error:
        kind = "" if isinstance(error, RodfemError) else f"{type(error).__name__}: "
        return {ERROR_COLUMN: " ".join(f"{kind}{error}".split()) or type(error).__name__}


def _turns(comm: Comm, count: int) -> Iterator[int]:
    """Collective. On one machine a rank takes the next run when it is free; otherwise they are dealt."""
    from mpi4py import MPI

    machine = MPI.Intracomm(comm.Split_type(MPI.COMM_TYPE_SHARED))
    if comm.size == 1 or machine.size < comm.size:
        # Across machines, a counter would answer only when its busy owner called MPI.
        yield from (i for i in range(count) if (i + i // comm.size) % comm.size == comm.rank)
    else:
        counter = MPI.Win.Allocate_shared(8 if machine.rank == 0 else 0, 8, comm=machine)
        one, turn = np.ones(1, np.int64), np.zeros(1, np.int64)
        if machine.rank == 0:
            counter.Lock(0)
            counter.Put(turn, 0)
            counter.Unlock(0)
        machine.Barrier()
        while True:
            counter.Lock(0)
            counter.Fetch_and_op(one, turn, 0)
            counter.Unlock(0)
            if turn[0] >= count:
                break
            yield int(turn[0])
        counter.Free()
    machine.Free()


def _column(entries: list[Any]) -> np.ndarray:
    """Runs first. What a run lacks, in whole or in length, is NaN; or no text, among file names."""
    if any(isinstance(entry, str) for entry in entries):
        return np.array([entry if isinstance(entry, str) else "" for entry in entries])
    depth = max(map(np.ndim, entries))
    if not depth:
        return np.array(entries)
    arrays = [np.array(entry, ndmin=depth) for entry in entries]
    column = np.full((len(arrays), *map(max, zip(*(array.shape for array in arrays)))), math.nan)
    for run, array in enumerate(arrays):
        column[run][tuple(slice(n) for n in array.shape)] = array
    return column


def _table(points: list[Row], rows: list[Row]) -> dict[str, np.ndarray]:
    table = {name: np.array([point[name] for point in points]) for name in points[0]}
    for name in dict.fromkeys(name for row in rows for name in row if name != ERROR_COLUMN):
        table[name] = _column([row.get(name, math.nan) for row in rows])
    return table | {ERROR_COLUMN: np.array([row.get(ERROR_COLUMN, "") for row in rows])}


def sweep(
    function: Callable[..., Mapping[str, Any]],
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    out: FilePath | None = None,
    *,
    overwrite: bool = False,
    comm: Comm | None = None,
) -> dict[str, np.ndarray]:
    """Collective: columns by name, with a row for each point of the grid, on every rank.

    `function(**parameters)` runs on one rank and returns a dict of numbers, arrays and results. A run
    that fails has NaN for those, and its message in the column "error". With `out`, the table is written
    there as CSV, and the same call continues a sweep that was interrupted. Results need `out`: each is
    saved in a directory beside it, and their column holds paths for `load_result`.
    """
    comm, points = communicator(comm), _points(grid)
    takes_comm = _takes_comm(function, points[0])
    journal = None if out is None else Journal(out, comm.rank)
    done: dict[int, Row] = {}
    with together(comm):
        if journal and comm.rank == 0:
            done = journal.open(getattr(function, "__name__", type(function).__name__), points, overwrite)
    done = comm.bcast(done)
    left, own, unwritten = [i for i in range(len(points)) if i not in done], {}, None
    for index in (left[turn] for turn in _turns(comm, len(left))):
        if unwritten is None:
            keep = partial(journal.keep, index) if journal else None
            own[index] = _attempt(function, points[index], takes_comm, keep)
            try:
                if journal:
                    journal.add(index, own[index])
            except RodfemError as error:
                unwritten = error
    with together(comm):
        if unwritten:
            raise unwritten
    for part in comm.allgather(own):
        done |= part
    table = _table(points, [done[index] for index in range(len(points))])
    with together(comm):
        if journal and comm.rank == 0:
            journal.finish(table)
    for name in table.keys() - {*points[0], ERROR_COLUMN}:
        if journal and table[name].dtype.kind == "U":  # the file has them from its own directory
            table[name] = np.array([file and str(journal.table.parent / file) for file in table[name]])
    return table
