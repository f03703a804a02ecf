"""Draws one tile's share of a sample."""

import numpy as np

from streamseg.jit import inlined, kernel


@inlined
def _scrambled(number: int) -> int:
    """53 random-looking bits: the output function of SplitMix64."""
    bits = np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11))  # type: ignore[return-value]


@kernel
def draw(
    pixels: np.ndarray,
    valid: np.ndarray,
    corner: int,
    width: int,
    stretch: int,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    """List the drawn pixels of the tile that starts at raster place `corner`; see `Sampler`.

    An empty `valid` means that all pixels are. Returns how many were drawn.
    """
    rows, columns, channels = pixels.shape
    steps, drawn = 257 if pixels.itemsize == 1 else 1, 0
    for row in range(rows):
        first = corner + row * width
        for start in range(first - first % stretch, first + columns, stretch):
            key = _scrambled(start)
            column = start + key % stretch - first
            if 0 <= column < columns and (not valid.size or valid[row, column]):
                for channel in range(channels):
                    values[drawn, channel] = pixels[row, column, channel] * steps
                    # Otherwise pages of one size would all be sampled at the same few places.
                    key = _scrambled(key + values[drawn, channel])
                keys[drawn] = key / stretch
                drawn += 1
    return drawn
