"""What the boxes and the main header of a JPEG 2000 file say."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.readers.files import File
from streamseg.readers.stored import ColourModel, Encoding, check_size, dots_per_inch

SIZ, COD, SOT, EOC = 0xFF51, 0xFF52, 0xFF90, 0xFFD9
# By the number of a colour space. Any other is refused.
MODELS: dict[int, ColourModel] = {
    12: "CMYK",
    16: "plain",
    17: "plain",
    18: "YCbCr",
    20: "plain",
    24: "YCbCr",
}
COLOUR, OPACITY, PREMULTIPLIED = range(3)  # kinds of channel
GEO_UUIDS = (b"\xb1\x4b\xf8\xbd", b"\x96\xa9\xf1\xf1")  # how GeoJP2's and MapInfo's begin
BLOCK_BYTES, LAYER_BYTES, PRECINCT_BYTES = 600, 30, 300  # OpenJPEG's records


class Component(NamedTuple):
    depth: int  # bits less one; 128 more if signed
    across: int  # pixels for each sample
    down: int


class Jp2(NamedTuple):
    is_boxed: bool  # or else a bare codestream
    area: Box  # of the image, on the codestream's grid
    corner: tuple[int, int]  # of the first tile, on that grid
    tiles: Grid  # from that corner on
    tile: Shape  # as far as the image reaches
    components: tuple[Component, ...]
    is_mapped: bool  # whether a palette or a table of channels says what the components mean
    is_placed: bool  # whether it may hold georeferencing
    is_high_throughput: bool  # HTJ2K
    encoding: Encoding
    resolution: tuple[float, float] | None
    tile_bytes: int  # what OpenJPEG holds of a tile: its coded bytes, and a record of each block

    @classmethod
    def of(cls, file: File) -> Jp2:
        is_boxed = file.read(0, 2) != b"\xff\x4f"
        boxes = _first_of_each(file) if is_boxed else {b"jp2c": 0}
        if b"jp2c" not in boxes:
            raise EOFError("truncated: there is no codestream")
        segments, first_part = _main_header(file, boxes[b"jp2c"])
        if not {SIZ, COD} <= set(segments):
            raise ValueError("the codestream's header is incomplete")
        right, bottom, left, top, *tiling, count = struct.unpack_from(">8IH", segments[SIZ], 2)
        area, (across, down, first_left, first_top) = Box(top, left, bottom, right), tiling
        check_size(area.shape, count)
        triples = struct.iter_unpack("3B", segments[SIZ][36:])
        components = tuple(map(Component._make, triples))
        if len(components) != count:
            raise ValueError("the header contradicts itself")
        if not (first_top <= top < first_top + down and first_left <= left < first_left + across):
            raise ValueError("the first tile lies outside the image")
        tiles = Grid((bottom - first_top, right - first_left), (down, across))
        _check_parts(file, first_part, tiles.size)
        tile = min(down, area.shape[0]), min(across, area.shape[1])
        samples, records = math.prod(tile) * count, count * _record_bytes(tile, segments[COD])
        coded = min(file.size, 2 * samples * (1 + components[0].depth % 128 // 8))
        return cls(
            is_boxed=is_boxed,
            area=area,
            corner=(first_top, first_left),
            tiles=tiles,
            tile=tile,
            components=components,
            is_mapped=b"pclr" in boxes or b"cdef" in boxes,
            is_placed=b"asoc" in boxes or b"geo" in boxes,
            is_high_throughput=bool(segments[SIZ][0] & 0x40),
            encoding=_encoding(file, boxes, components),
            resolution=_resolution(file, boxes.get(b"res ")),
            tile_bytes=coded + records,
        )

    def tile_box(self, number: int) -> Box:
        """Where a tile lies in the image."""
        on_grid = self.tiles.box(number).moved(*self.corner) & self.area
        return on_grid.moved(-self.area.top, -self.area.left)

    def tiles_under(self, box: Box) -> list[int]:
        down, across = self.area.top - self.corner[0], self.area.left - self.corner[1]
        return self.tiles.covering(box.moved(down, across))

    @property
    def is_subsampled(self) -> bool:
        return any((component.across, component.down) != (1, 1) for component in self.components)

    @property
    def is_plain(self) -> bool:
        """Whether the components are simply grey or three colours, of up to 16 unsigned bits."""
        depth = self.components[0].depth
        alike = set(self.components) == {(depth, 1, 1)}
        return alike and depth < 16 and len(self.components) in (1, 3) and not self.is_mapped


def _record_bytes(tile: Shape, coding: bytes) -> int:
    """For one component. Precincts have records too, and small ones cut the blocks smaller."""
    style, _, layers, _, levels, across, down = struct.unpack_from(">BBHBBBB", coding)
    sizes = coding[10 : 11 + levels] if style & 1 else b"\xff" * (levels + 1)

    def cells(level: int, rows: int, columns: int) -> int:
        return ceil_div(tile[0], 1 << level + rows) * ceil_div(tile[1], 1 << level + columns)

    total = 0
    for resolution, size in enumerate(sizes):
        level, (rows, columns), halved = levels - resolution, divmod(size, 16), resolution > 0
        blocks = cells(level, min(down + 2 + halved, rows), min(across + 2 + halved, columns))
        band = blocks * (BLOCK_BYTES + LAYER_BYTES * layers)
        total += (3 if halved else 1) * (band + cells(level, rows, columns) * PRECINCT_BYTES)
    return total


def _encoding(file: File, boxes: dict[bytes, int], components: tuple[Component, ...]) -> Encoding:
    bits = components[0].depth % 128 + 1
    encoding = Encoding(bits=bits if bits % 8 else None)
    if start := boxes.get(b"colr"):
        method, number = struct.unpack(">B2xI", file.read(start, 7))
        if method != 1:  # The others hold a profile, which starts with its length.
            encoding = replace(
                encoding, profile=file.read(start + 3, min(number, file.size - start - 3))
            )
        elif number not in MODELS:
            raise ValueError(f"the JPEG 2000 colour space {number} is not supported")
        elif len(components) > 1:
            encoding = replace(encoding, model=MODELS[number])
    if start := boxes.get(b"pclr"):
        entries, columns = struct.unpack(">HB", file.read(start, 3))
        if columns not in (1, 3, 4) or file.read(start + 3, columns) != b"\7" * columns:
            raise ValueError("only palettes of 8-bit grey or colour are supported")
        table = np.frombuffer(file.read(start + 3 + columns, entries * columns), np.uint8)
        palette = table.reshape(entries, columns).repeat(3 if columns == 1 else 1, axis=1)
        return replace(encoding, model="palette", colours=(0,), palette=palette)
    if start := boxes.get(b"cdef"):
        count = int.from_bytes(file.read(start, 2))
        channels = list(struct.iter_unpack(">3H", file.read(start + 2, 6 * count)))
        colours = sorted((order, channel) for channel, kind, order in channels if kind == COLOUR)
        alphas = [
            (channel, kind) for channel, kind, _ in channels if kind in (OPACITY, PREMULTIPLIED)
        ]
        if not colours or max(channel for channel, _, _ in channels) >= len(components):
            raise ValueError("the table of channels contradicts the header")
        alpha, kind = alphas[0] if alphas else (None, OPACITY)
        order = tuple(channel for _, channel in colours)
        return replace(encoding, colours=order, alpha=alpha, premultiplied=kind == PREMULTIPLIED)
    return encoding


def _resolution(file: File, start: int | None) -> tuple[float, float] | None:
    """That of capture or of display, whichever comes first."""
    if start is None:
        return None
    y, y_over, x, x_over, y_power, x_power = struct.unpack(">4H2b", file.read(start + 8, 10))
    if not (x_over and y_over):
        return None
    return dots_per_inch(x / x_over * 10.0**x_power, y / y_over * 10.0**y_power)


def _first_of_each(file: File) -> dict[bytes, int]:
    """Where the content of each kind of box starts."""
    starts: dict[bytes, int] = {}
    boxes = _boxes(file, 0, file.size)
    for kind, start in boxes:
        starts.setdefault(kind, start)
        if kind == b"jp2c":
            break
    with suppress(EOFError):  # Padding after the pixels does no harm.
        starts = dict(boxes) | starts
    return starts


def _boxes(file: File, offset: int, end: int) -> Iterator[tuple[bytes, int]]:
    while offset < end:
        length, kind = struct.unpack(">I4s", file.read(offset, 8))
        start = offset + 8
        if length == 1:
            length, start = int.from_bytes(file.read(start, 8)), start + 8
        offset = max(offset + length, start) if length else end
        if offset > end:
            raise EOFError(f"truncated: a box runs to byte {offset:,}, of {end:,}")
        if kind == b"uuid" and file.read(start, 4) in GEO_UUIDS:
            kind = b"geo"
        yield from _boxes(file, start, offset) if kind == b"jp2h" else [(kind, start)]


def _main_header(file: File, start: int) -> tuple[dict[int, bytes], int]:
    """The content under each marker, and where the tiles begin."""
    segments, offset = {}, start + 2
    while (marker := int.from_bytes(file.read(offset, 2))) != SOT:
        if marker < 0xFF00:
            raise ValueError(f"the codestream's header is corrupt at byte {offset:,}")
        length = max(2, int.from_bytes(file.read(offset + 2, 2)))
        segments[marker] = file.read(offset + 4, length - 2)
        offset += 2 + length
    return segments, offset


def _check_parts(file: File, offset: int, tiles: int) -> None:
    """Follow the chain of the tiles' parts. OpenJPEG leaves blank or blurred what is not there."""
    if tiles > 65535:
        raise ValueError(f"the header claims {tiles:,} tiles")
    found, stated = [0] * tiles, [1] * tiles
    while (marker := int.from_bytes(file.read(offset, 2))) == SOT:
        tile, length, _, parts = struct.unpack(">HIBB", file.read(offset + 4, 8))
        if tile >= tiles or 0 < length < 12:
            break
        found[tile], stated[tile] = found[tile] + 1, max(stated[tile], parts)
        if not length:  # The last part may run to the end, whose marker the decoder looks for.
            marker = EOC
            break
        offset += length
    if marker != EOC:
        raise ValueError(f"the chain of tiles is broken at byte {offset:,}")
    for tile in range(tiles):
        if found[tile] < stated[tile]:
            raise EOFError(f"tile {tile} of {tiles:,} is missing, wholly or in part")
