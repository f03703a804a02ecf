"""An image as a JP2 file of one tile and one layer, at a constant quality."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

import numpy as np

from streamseg.geometry import Grid
from streamseg.jit import kernel
from streamseg.writers.pdf.jpeg2000 import blocks, wavelet
from streamseg.writers.pdf.jpeg2000.packets import Band, CodedBlock, packet
from streamseg.writers.pdf.reducing import grown

MOST_LEVELS = 5
DEPTH, GUARD_BITS, MANTISSA_BITS = 8, 2, 11
LEAST_STEP, MOST_STEP = 0.25, 64
# Broad shapes are cheap, and errors in them show as blotches, so they get finer steps.
BROAD_LEVEL = 4  # from which the step is halved
MEAN_STEPS = 4  # of the lowest subband, to one of the others
# In steps. A coefficient with no significant neighbour is dear to code, and is mostly grain.
LONE_DEAD_ZONE = 1.4
SRGB, GREYSCALE = 16, 17  # JP2's numbers for them


class Fine(NamedTuple):
    """The part of an image that has a step of its own. Its very finest detail gets twice that."""

    mask: np.ndarray
    step: float
    levels: int = MOST_LEVELS  # of detail that it applies to, from the finest
    margin: int = 0  # coefficients that are added around it at each level, against ringing


class Step(NamedTuple):
    """A quantiser's step, as a codestream can state it."""

    exponent: int
    mantissa: int

    @classmethod
    def near(cls, size: float) -> Step:
        fraction, exponent = math.frexp(size)
        return cls(exponent - 1, int((2 * fraction - 1) * (1 << MANTISSA_BITS)))

    @property
    def size(self) -> float:
        return math.ldexp(1 + self.mantissa / (1 << MANTISSA_BITS), self.exponent)

    def range_bits(self, level: int) -> int:
        """The exponent that the codestream gives to the subbands of this level."""
        return DEPTH + level - self.exponent


def encode(planes: np.ndarray, step: float, fine: Fine | None = None) -> bytes:
    """`planes` are 1 or 3 × rows × columns of bytes. A detail is lost if the root of its summed
    squares is under `step`."""
    channels, height, width = planes.shape
    levels = min(MOST_LEVELS, min(height, width).bit_length() - 1)
    finest = Step.near(min(max(fine.step if fine else step / MEAN_STEPS, LEAST_STEP), MOST_STEP))
    fines = [fine.mask if fine else np.zeros((0, 0), bool)]
    for level in range(levels):
        rows, margin = (None, fine.margin) if fine and level < fine.levels else (0, 0)
        fines.append(grown(np.ascontiguousarray(fines[-1][:rows:2, ::2]), margin))
    zone = step / finest.size
    components = [
        _packets(wavelet.component(planes, k), finest, zone, fines) for k in range(channels)
    ]
    data = b"".join(part for resolution in zip(*components, strict=True) for part in resolution)
    header = _marker(
        0x51, f"H8IH{3 * channels}B", 0, *(width, height, 0, 0) * 2, channels, *(7, 1, 1) * channels
    )
    side = blocks.SIDE.bit_length() - 3
    header += _marker(0x52, "BBH6B", 0, 0, 1, channels == 3, levels, side, side, 0, 0)
    of_bands = [levels, *(level for level in range(levels, 0, -1) for _ in range(3))]
    steps = [finest.range_bits(level) << MANTISSA_BITS | finest.mantissa for level in of_bands]
    header += _marker(0x5C, f"B{len(steps)}H", GUARD_BITS << 5 | 2, *steps)
    tile = _marker(0x90, "HIBB", 0, 14 + len(data), 0, 1) + b"\xff\x93" + data
    described = _box(b"ihdr", struct.pack(">IIH4B", height, width, channels, DEPTH - 1, 7, 0, 0))
    described += _box(b"colr", struct.pack(">3BI", 1, 0, 0, SRGB if channels == 3 else GREYSCALE))
    return (
        _box(b"jP  ", b"\r\n\x87\n")
        + _box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
        + _box(b"jp2h", described)
        + _box(b"jp2c", b"\xff\x4f" + header + tile + b"\xff\xd9")
    )


def _marker(code: int, layout: str, *values: int) -> bytes:
    content = struct.pack(f">{layout}", *values)
    return struct.pack(">BBH", 0xFF, code, 2 + len(content)) + content


def _box(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", 8 + len(content)) + kind + content


def _packets(plane: np.ndarray, step: Step, zone: float, fines: list[np.ndarray]) -> list[bytes]:
    """One for each resolution of a component, from the lowest."""
    packets = []
    for level, fine in enumerate(fines[1:], 1):
        low, *highs = wavelet.split(plane)
        zones = (zone / (1 + (level >= BROAD_LEVEL)), 1 + (level == 1))
        packets.append(
            packet([_band(b, n, level, step, zones, fine) for n, b in enumerate(highs, 1)])
        )
        plane = low.copy()
    return [packet([_band(plane, 0, len(packets), step, (1, 1), fines[0][:0])]), *reversed(packets)]


def _band(
    values: np.ndarray,
    orientation: int,
    level: int,
    step: Step,
    zones: tuple[float, float],
    fine: np.ndarray,
) -> Band:
    """`zones` are the dead zones, in steps, outside `fine` and within it."""
    unit = step.size / wavelet.NORM ** (2 * level - 2 * orientation.bit_count())
    plain_zone, fine_zone = max(zones[0], 1), zones[1]
    quantised, peaks = _quantised(
        np.ascontiguousarray(values), unit, unit * plain_zone, unit * fine_zone, fine
    )
    grid, coded = Grid(values.shape, (blocks.SIDE, blocks.SIDE)), []
    for number in np.flatnonzero(peaks).tolist():
        where = grid.box(number).slices
        # Bit planes that are finer than the dead zone are left out.
        dropped = (
            int(min(plain_zone, fine_zone) if fine[where].any() else plain_zone).bit_length() - 1
        )
        if planes := (int(peaks.flat[number]) >> dropped).bit_length():
            skipped = GUARD_BITS + step.range_bits(level) - 1 - planes - dropped
            content = blocks.code(quantised[where].copy(), orientation, planes, dropped).tobytes()
            coded.append(
                CodedBlock(*divmod(number, grid.columns), skipped, 3 * planes - 2, content)
            )
    return Band((grid.rows, grid.columns), coded)


@kernel
def _quantised(
    values: np.ndarray, unit: float, plain_zone: float, fine_zone: float, fine: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients in whole units, and the greatest magnitude in each block."""
    height, width = values.shape
    quantised, least = np.zeros(values.shape, np.int32), np.float32(plain_zone)
    peaks = np.zeros((-(-height // blocks.SIDE), -(-width // blocks.SIDE)), np.int32)
    if fine.size:
        least = np.float32(min(plain_zone, fine_zone))
    for y in range(height):
        line, large = values[y], 0
        for x in range(width):  # Most rows have nothing, which vectors find quickly.
            large += abs(line[x]) >= least
        for x in range(width if large else 0):
            size = abs(line[x])
            if size < least:
                continue
            zone, near = fine_zone if fine.size and fine[y, x] else plain_zone, 0
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    near += abs(values[row, column]) >= zone
            if size >= (zone if near > 1 else LONE_DEAD_ZONE * zone):
                quantised[y, x] = np.int32(line[x] / unit)
                block = y // blocks.SIDE, x // blocks.SIDE
                peaks[block] = max(peaks[block], abs(quantised[y, x]))
    return quantised, peaks
