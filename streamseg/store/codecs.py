"""Tile compression. Tiles are stored as the output needs them, so publishing only copies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from isal import isal_zlib


class Codec(NamedTuple):
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes, int], Any]  # given the size when decoded


def _deflate(tile: Any) -> bytes:
    return isal_zlib.compress(tile, 1)  # On labels, three times libdeflate's speed.


def _inflate(content: bytes, size: int) -> bytes:
    return isal_zlib.decompress(content, bufsize=size)


def _zstd(tile: Any) -> bytes:
    from numcodecs import Zstd

    return Zstd(level=1, checksum=True).encode(tile)


def _unzstd(content: bytes, size: int) -> Any:
    from numcodecs import Zstd

    return Zstd().decode(content)


def _unchanged(content: Any, size: int = 0) -> Any:
    return memoryview(content).cast("B")


RAW = Codec(_unchanged, _unchanged)
DEFLATE = Codec(_deflate, _inflate)
ZSTD = Codec(_zstd, _unzstd)
