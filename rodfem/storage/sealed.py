"""Plain data and named arrays as bytes with a checksum, so that a torn write is recognised."""

import json
import math
import struct
import zlib
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from rodfem.errors import InputError

_HEAD = struct.Struct("<IQQ")  # CRC-32 of all that follows, bytes of JSON, bytes of arrays
Arrays = dict[str, np.ndarray]


def storable(value: object, name: object) -> np.ndarray:
    array = np.asarray(value)
    if not isinstance(name, str) or array.dtype.kind not in "biufcSU":
        raise InputError(f"{name!r} cannot be stored; give arrays of numbers or text, each under a name")
    return array


def seal(values: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
    arrays = {name: storable(array, name) for name, array in arrays.items()}
    index = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    text = json.dumps({**values, "arrays": index}).encode()
    body = [_HEAD.pack(0, len(text), sum(array.nbytes for array in arrays.values()))[4:], text]
    body += [array.tobytes() for array in arrays.values()]
    return b"".join([struct.pack("<I", reduce(lambda crc, part: zlib.crc32(part, crc), body, 0)), *body])


def unseal(data: bytes | memoryview) -> tuple[dict[str, Any], Arrays] | None:
    """None unless `data` starts with a whole record."""
    if len(data) < _HEAD.size:
        return None
    checksum, text_size, raw_size = _HEAD.unpack_from(data)
    at = _HEAD.size + text_size
    if not text_size or at + raw_size > len(data) or zlib.crc32(data[4 : at + raw_size]) != checksum:
        return None
    values, arrays = json.loads(bytes(data[_HEAD.size : at])), {}
    for name, kind, shape in values.pop("arrays"):
        arrays[name] = np.frombuffer(data, np.dtype(kind), math.prod(shape), at).reshape(shape).copy()
        at += arrays[name].nbytes
    return values, arrays
