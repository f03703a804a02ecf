"""Values as bytes under a checksum, so that a torn write reads as no write."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
from isal.isal_zlib import crc32


def sealed(value: Any) -> bytearray:
    """MessagePack with a checksum. Unlike a pickle, it cannot run code when it is read."""
    content = bytearray()
    _ENCODER.encode_into(value, content)
    content += crc32(content).to_bytes(4)
    return content


def unsealed(content: bytes) -> Any:
    body = memoryview(content)[:-4]
    intact = len(body) and crc32(body).to_bytes(4) == content[-4:]
    return _with_arrays(msgspec.msgpack.decode(body)) if intact else None


def _as_mapping(array: Any) -> dict[str, Any]:
    array = np.asarray(array)
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.ravel().view("B").data}


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"]).copy()
    return list(map(_with_arrays, value)) if isinstance(value, list) else value


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_as_mapping)
