"""The container of every saved file: a tree of JSON values and arrays. See docs/formats.md."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.writing import atomic_writer

FORMAT_VERSION = 3

PathLike: TypeAlias = str | os.PathLike[str]
State: TypeAlias = dict[str, Any]
Loaded = TypeVar("Loaded")

_MAGIC = b"PACBAYES"
_PREAMBLE = struct.Struct("<8sIQQ")  # magic, version, bytes of JSON, bytes of arrays
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_ARRAY_TYPES = {"f": "<f8", "i": "<i8", "u": "<u8", "b": "|b1"}
_PLAIN = {bool: (bool, int), int: (int,), float: (int, float), str: (str,)}
# What a _from_state may trip over in a file whose checksum is right but whose content is not.
# RuntimeError is what the bindings raise for a value of the wrong type.
_MALFORMED = (RuntimeError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def typed(record: Loaded) -> Loaded:
    """A dataclass made straight from a state, once its plain fields have the types it declares."""
    for name, kind in get_type_hints(type(record)).items():
        if kind in _PLAIN and not isinstance(getattr(record, name), _PLAIN[kind]):
            raise ValueError(f"{name} must be of type {kind.__name__}")
    return record


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in _ARRAY_TYPES:
            raise TypeError(f"an array of {value.dtype} cannot be saved")
        dtype = _ARRAY_TYPES[value.dtype.kind]
        offset = sum(array.nbytes for array in arrays)
        arrays.append(np.ascontiguousarray(value, dtype=dtype).reshape(-1))
        return {"$array": dtype, "shape": value.shape, "offset": offset}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        if any(not isinstance(key, str) or key.startswith("$") for key in value):
            return {"$pairs": _encode(list(value.items()), arrays)}
        return {key: _encode(item, arrays) for key, item in value.items()}
    return value


def _decode(node: dict[str, Any], payload: memoryview) -> Any:
    if "$float" in node:
        return float(node["$float"])
    if "$pairs" in node:
        return dict(node["$pairs"])
    if "$array" not in node:
        return node
    dtype, shape = node["$array"], node["shape"]
    if dtype not in _ARRAY_TYPES.values() or any(type(n) is not int or n < 0 for n in shape):
        raise ValueError("an array has an unknown type or shape")
    array = np.frombuffer(payload, dtype, math.prod(shape), node["offset"])
    return array.reshape(shape).astype(array.dtype.newbyteorder("="))


def write(path: PathLike, kind: str, state: State) -> None:
    """Save `state` atomically. Tuples come back as lists, and arrays with 64-bit elements."""
    arrays: list[NDArray[Any]] = []
    header = json.dumps({"kind": kind, "state": _encode(state, arrays)}).encode()
    sizes = len(header), sum(array.nbytes for array in arrays)
    checksum = hashlib.sha256()
    with atomic_writer(path) as stream:
        for part in (_PREAMBLE.pack(_MAGIC, FORMAT_VERSION, *sizes), header):
            checksum.update(part)
            stream.write(part)
        for array in arrays:
            checksum.update(array.data)
            stream.write(array.data)
        stream.write(checksum.digest())


def read(path: PathLike, build: Callable[[str, State], Loaded]) -> Loaded:
    """Check the file and return build(kind, state). Any fault in it is a ValueError."""
    name = os.fspath(path)
    with open(path, "rb") as stream:
        preamble = stream.read(_PREAMBLE.size)
        if not preamble or not _MAGIC.startswith(preamble[: len(_MAGIC)]):
            raise ValueError(f"{name} is not a file saved by pacbayes")
        if len(preamble) < _PREAMBLE.size:
            raise ValueError(f"{name} is truncated: it has only {len(preamble)} bytes")
        _, version, header_size, payload_size = _PREAMBLE.unpack(preamble)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{name} has format version {version}, newer than this pacbayes reads "
                f"({FORMAT_VERSION}): upgrade pacbayes"
            )
        rest = memoryview(stream.read())
    missing = header_size + payload_size + _CHECKSUM_SIZE - len(rest)
    if missing > 0:
        raise ValueError(f"{name} is truncated: {missing} bytes are missing")
    checksum = hashlib.sha256(preamble)
    checksum.update(rest[:-_CHECKSUM_SIZE])
    if missing < 0 or version < 1 or checksum.digest() != rest[-_CHECKSUM_SIZE:]:
        raise ValueError(f"{name} is damaged: its checksum does not match")
    payload = rest[header_size:-_CHECKSUM_SIZE]
    try:
        tree = json.loads(bytes(rest[:header_size]), object_hook=lambda n: _decode(n, payload))
        return build(tree["kind"], tree["state"])
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} cannot be loaded: {cause}") from error
