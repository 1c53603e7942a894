"""VTK's XML poly data with raw arrays, whose places are known beforehand, so that ranks can share a file.

VTK's own writer needs each array whole, and says nothing of a full disk.
"""

import math
import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from rodfem.storage.durable import write_at

_TYPES = {"f": "Float64", "i": "Int64"}
_CELLS = ("connectivity", "offsets")
#: An array's place in the file: its section, and its name.
Name = tuple[str, str]


class PolyData:
    """Of `count` points, with arrays like those of `sample`. Its cells are "Lines" or "Polys".

    `texts` and `numbers` are its field data.
    """

    def __init__(
        self,
        count: int,
        sample: Mapping[Name, np.ndarray],
        cells: tuple[str, int, int],
        texts: Mapping[str, Sequence[str]],
        numbers: Mapping[str, int],
    ) -> None:
        kind, cell_count, corner_count = cells
        rows = dict(zip(((kind, name) for name in _CELLS), (corner_count, cell_count)))
        self._places: dict[Name, tuple[int, int]] = {}
        sections: dict[str, list[str]] = {}
        at = 0
        for (section, name), array in sample.items():
            width = math.prod(array.shape[1:])
            self._places[section, name] = at, (size := 8 * width * rows.get((section, name), count))
            sections.setdefault(section, []).append(
                f'<DataArray type="{_TYPES[array.dtype.kind]}" Name={quoteattr(name)} '
                f'NumberOfComponents="{width}" format="appended" offset="{at}"/>'
            )
            at += 8 + size
        fields = [(name, "Int64", 1, str(number)) for name, number in numbers.items()] + [
            (name, "String", len(own), " ".join(map(str, b"".join(x.encode() + b"\0" for x in own))))
            for name, own in texts.items()
        ]
        lines = [
            '<?xml version="1.0"?>',
            '<VTKFile type="PolyData" version="1.0" byte_order="LittleEndian" header_type="UInt64">',
            "<PolyData>\n<FieldData>",
            *(
                f'<Array type="{of}" Name="{name}" NumberOfTuples="{size}" format="ascii">{text}</Array>'
                for name, of, size, text in fields
            ),
            f'</FieldData>\n<Piece NumberOfPoints="{count}" NumberOf{kind}="{cell_count}">',
            *(line for name, own in sections.items() for line in (f"<{name}>", *own, f"</{name}>")),
            '</Piece>\n</PolyData>\n<AppendedData encoding="raw">\n_',
        ]
        self._head, self._size = "\n".join(lines).encode(), at

    def write(self, path: Path, arrays: Mapping[Name, np.ndarray], first: int = 0) -> None:
        """The arrays from a row on. Whoever has the first rows writes the text around them."""
        descriptor, start = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), len(self._head)
        try:
            if not first:
                write_at(descriptor, self._head, 0)
                write_at(descriptor, b"\n</AppendedData>\n</VTKFile>\n", start + self._size)
            for name, array in arrays.items():
                (at, size), data = self._places[name], array.astype(f"<{array.dtype.kind}8").tobytes()
                if first:
                    write_at(descriptor, data, start + at + 8 + 8 * array[0].size * first)
                else:
                    write_at(descriptor, struct.pack("<Q", size) + data, start + at)
        finally:
            os.close(descriptor)
