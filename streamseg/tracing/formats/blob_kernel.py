"""Features as GeoPackage's blobs: a header with the bounds, and then well-known binary."""

from __future__ import annotations

from numpy import ndarray

from streamseg.jit import inlined, kernel

HEADER = 0x03_00_50_47  # "GP", version 0, and the flags for little-endian with x and y bounds
LINE_STRING, POLYGON = 2, 3
BOUNDS_BYTES, POINT_BYTES, COUNT_BYTES = 32, 16, 4
FEATURE_BYTES = 8 + BOUNDS_BYTES + 5  # and for a polygon, the count of its rings


@inlined
def _put(blobs: ndarray, size: int, number: int) -> int:
    for byte in range(4):
        blobs[size + byte] = number >> 8 * byte & 255
    return size + 4


@inlined
def _copy(source: ndarray, start: int, count: int, blobs: ndarray, size: int) -> int:
    part, target = source[start : start + count], blobs[size : size + count]
    for byte in range(count):
        target[byte] = part[byte]
    return size + count


@kernel
def pack(
    coordinates: ndarray,
    first: int,
    ring: int,
    feature: int,
    starts: ndarray,
    firsts: ndarray,
    bounds: ndarray,
    are_lines: bool,
    system: int,
    blobs: ndarray,
) -> int:
    """Encode one of `Features.stretches`, and give its size. Floats come as their bytes."""
    size, place, stop = 0, first, first + len(coordinates) // POINT_BYTES
    while place < stop:
        if place == starts[ring]:
            if ring == firsts[feature]:
                size = _put(blobs, _put(blobs, size, HEADER), system)
                size = _copy(bounds, feature * BOUNDS_BYTES, BOUNDS_BYTES, blobs, size)
                blobs[size] = 1  # little-endian
                size = _put(blobs, size + 1, LINE_STRING if are_lines else POLYGON)
                if not are_lines:
                    size = _put(blobs, size, firsts[feature + 1] - ring)
            size = _put(blobs, size, starts[ring + 1] - place)
        count = min(starts[ring + 1], stop) - place
        size = _copy(coordinates, (place - first) * POINT_BYTES, count * POINT_BYTES, blobs, size)
        place, ring = place + count, ring + 1
        feature += ring == firsts[feature + 1]
    return size
