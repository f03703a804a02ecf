"""Joins the coded blocks of one resolution into a packet (T.800, annex B.10)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from streamseg.geometry import Shape

LEAST_LENGTH_BITS = 3


class CodedBlock(NamedTuple):
    row: int
    column: int
    skipped_planes: int  # above its highest bit
    passes: int
    content: bytes


class Band(NamedTuple):
    shape: Shape  # in blocks
    blocks: list[CodedBlock]  # those that are not all zeros


def packet(bands: Sequence[Band]) -> bytes:
    contents = [block.content for band in bands for block in band.blocks]
    header = "1" + "".join(map(_described, bands)) if contents else "0"
    return b"".join([_stuffed(header), *contents])


def _described(band: Band) -> str:
    if not band.blocks:
        return "0"
    blocks = {(block.row, block.column): block for block in band.blocks}
    included = _TagTree(band.shape, dict.fromkeys(blocks, 0))
    skipped = _TagTree(band.shape, {place: b.skipped_planes for place, b in blocks.items()})
    bits = []
    for row in range(band.shape[0]):
        for column in range(band.shape[1]):
            bits.append(included.bits(row, column))
            if block := blocks.get((row, column)):
                bits += skipped.bits(row, column), _passes(block.passes), _length(block)
    return "".join(bits)


class _TagTree:
    """Codes each value by its excess over the least of its quadrant. One that is absent is coded
    only as more than zero."""

    def __init__(self, shape: Shape, values: dict[tuple[int, int], int]) -> None:
        self._levels = range((max(shape) - 1).bit_length(), -1, -1)
        self._least: dict[tuple[int, int, int], int] = {}
        self._told: set[tuple[int, int, int]] = set()
        for (row, column), value in values.items():
            for level in self._levels:
                node = level, row >> level, column >> level
                self._least[node] = min(value, self._least.get(node, value))

    def bits(self, row: int, column: int) -> str:
        bits, known = "", 0
        for level in self._levels:
            least = self._least.get(node := (level, row >> level, column >> level))
            if node not in self._told:
                self._told.add(node)
                bits += "0" if least is None else "0" * (least - known) + "1"
            if least is None:
                break
            known = least
        return bits


def _passes(count: int) -> str:
    """Table B.4. Whole planes never take two passes."""
    if count < 6:
        return "0" if count == 1 else f"11{count - 3:02b}"
    return f"1111{count - 6:05b}" if count < 37 else f"111111111{count - 37:07b}"


def _length(block: CodedBlock) -> str:
    given = LEAST_LENGTH_BITS + block.passes.bit_length() - 1
    more = max(0, len(block.content).bit_length() - given)
    return f"{'1' * more}0{len(block.content):0{given + more}b}"


def _stuffed(bits: str) -> bytes:
    """The byte after 0xFF has seven bits, so that it cannot be taken for a marker."""
    content, start, size = bytearray(), 0, 8
    while start < len(bits) or size == 7:
        content.append(int(bits[start : start + size].ljust(size, "0"), 2))
        start, size = start + size, 7 if content[-1] == 0xFF else 8
    return bytes(content)
