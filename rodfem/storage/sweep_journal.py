"""The finished runs of a sweep that is under way, in a directory beside its table."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import numpy as np

from rodfem.errors import InputError
from rodfem.storage.durable import FilePath, as_path, refuse_existing, replacing, writing
from rodfem.storage.outcomes import Outcome
from rodfem.storage.results import save_result
from rodfem.storage.tables import flat_columns, write_table

#: Format 1 has only numbers in its rows.
JOURNAL_FORMAT = 2


class Journal:
    """Each rank appends to a file of its own, so a kill can tear only that file's last line."""

    def __init__(self, table: FilePath, rank: int) -> None:
        self.table = as_path(table).absolute()
        self.folder = self.table.with_name(f"{self.table.name}.runs")
        self._kept = self.table.with_name(f"{self.table.name}.results")
        self._plan, self._own = self.folder / "plan.json", self.folder / f"rank-{rank}.jsonl"

    def open(
        self, function: str, points: Sequence[Mapping[str, Any]], overwrite: bool
    ) -> dict[int, dict[str, Any]]:
        """The rows that an earlier start of the same sweep finished, by their number."""
        grid = hashlib.sha256(json.dumps(points, sort_keys=True).encode()).hexdigest()
        plans = [json.dumps({"format": n, "function": function, "grid": grid}) for n in (JOURNAL_FORMAT, 1)]
        if self._plan.exists() and not overwrite:
            if self._plan.read_bytes() not in map(str.encode, plans):
                raise InputError(
                    f"{self.folder} belongs to an unfinished sweep of something else; repeat that sweep, "
                    "choose another name, or ask to overwrite it"
                )
            return self._rows()
        with writing(self.table):
            refuse_existing(self.table, overwrite)
            self._clear()
            for stale in self._kept.glob("run-*.h5"):
                refuse_existing(stale, overwrite)
                stale.unlink()
        with replacing(self._plan, overwrite=True) as scratch:
            scratch.write_text(plans[0])
        return {}

    def _rows(self) -> dict[int, dict[str, Any]]:
        rows = {}
        for file in self.folder.glob("rank-*.jsonl"):
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError):  # a torn line's run is done again
                    entry = json.loads(line)
                    rows[int(entry["run"])] = dict(entry["row"])
        return rows

    def add(self, index: int, row: Mapping[str, Any]) -> None:
        with writing(self._own), self._own.open("a") as file:
            file.write("\n" + json.dumps({"format": JOURNAL_FORMAT, "run": index, "row": row}))
            file.flush()
            os.fsync(file.fileno())

    def keep(self, index: int, name: str, outcome: Outcome) -> str:
        """Saves a run's outcome, and returns its path from the table's directory."""
        file = self._kept / f"run-{index}-{quote(name, safe='')}.h5"
        save_result(outcome, file, overwrite=True)
        return str(file.relative_to(self.table.parent))

    def finish(self, table: Mapping[str, np.ndarray]) -> None:
        write_table([flat_columns(table)], self.table, overwrite=True)
        self._clear()

    def _clear(self) -> None:
        for file in (self._plan, *self.folder.glob("rank-*.jsonl")):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()
