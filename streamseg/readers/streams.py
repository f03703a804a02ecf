"""Decompresses a long stream a little at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from isal import isal_zlib

from streamseg.readers.files import MIB

T = TypeVar("T")
Blocks = Iterator[bytes]
BLOCK_BYTES = MIB
STREAM_BYTES = 16 * MIB  # the most that one stream holds, reached by LZW on blank paper


class Reader:
    """Takes exact amounts from blocks of any size."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._rest = blocks, memoryview(b"")

    def take(self, count: int) -> bytes:
        """Fewer bytes only where the stream ends."""
        parts = []
        while count > len(self._rest) and (block := next(self._blocks, None)) is not None:
            parts.append(self._rest)
            count -= len(self._rest)
            self._rest = memoryview(block)
        parts.append(self._rest[:count])
        self._rest = self._rest[count:]
        return b"".join(parts)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item in another thread while the last is used. Streams have no other speed-up."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def inflate(blocks: Blocks) -> Blocks:
    decoder = isal_zlib.decompressobj()
    for block in blocks:
        while piece := decoder.decompress(block, BLOCK_BYTES):
            yield piece
            block = decoder.unconsumed_tail
            if decoder.eof:
                break
        if decoder.eof:
            return
    raise EOFError("the Deflate data ends early")


def lzw(blocks: Blocks) -> Blocks:
    from streamseg.readers import stream_kernels as kernels

    return _expand(blocks, kernels.lzw, kernels.LZW_MOST_READ, kernels.LZW_MOST_WRITTEN)


def packbits(blocks: Blocks) -> Blocks:
    from streamseg.readers import stream_kernels as kernels

    return _expand(blocks, kernels.packbits, 129, 128)


def _expand(blocks: Blocks, step: Callable[..., int], most_read: int, most_written: int) -> Blocks:
    """Drive a kernel of `stream_kernels`, keeping room on both sides for its largest unit."""
    from streamseg.readers.stream_kernels import DAMAGED, ENDED, POSITION, STATUS

    out, state = np.empty(BLOCK_BYTES + most_written, np.uint8), np.zeros(3, np.int64)
    data, more = b"", True
    while state[STATUS] != ENDED:
        while more and len(data) - state[POSITION] // 8 <= most_read:
            block = next(blocks, None)
            data, more = data[state[POSITION] // 8 :] + (block or b""), block is not None
            state[POSITION] %= 8
        stop = len(data) - most_read if more else len(data) + 1
        yield out[: step(np.frombuffer(data, np.uint8), stop, out, BLOCK_BYTES, state)].tobytes()
        if state[STATUS] == DAMAGED:
            raise ValueError("the LZW data is corrupt")
