"""Sums the frames of one tile."""

import numpy as np

from streamseg import simd
from streamseg.jit import kernel

LANES = 4


@kernel
def frame_means(
    pixels: np.ndarray,
    valid: np.ndarray,
    place: tuple[int, int, int, int],
    frame: int,
    keys: np.ndarray,
    cut: np.ndarray,
    recent: np.ndarray,
) -> tuple[int, int]:
    """List whole frames in `keys`, and the sums of the others in `cut`; see `FrameMeans`.

    `place` is the tile's top and left, and the image's height and width. An empty `valid` means
    that all pixels are. A mean that is in `recent`, a hash table, is not listed again.
    Returns the rows used in each list.
    """
    (rows, columns, channels), (top, left, height, width) = pixels.shape, place
    lines = pixels.reshape(rows, columns * channels)
    steps = 1 if pixels.itemsize == 1 else 257
    sums, counts = np.empty(columns * channels + LANES, np.uint32), np.empty(columns, np.uint32)
    whole_count = cut_count = 0
    for frame_top in range(top - top % frame, top + rows, frame):
        first_row, stop_row = max(frame_top - top, 0), min(frame_top + frame - top, rows)
        sums.fill(0)
        counts.fill(0)
        for row in range(first_row, stop_row):
            line = lines[row]
            if valid.size:
                for at in range(len(line)):
                    sums[at] += line[at] * valid[row, at // channels]
                for column in range(columns):
                    counts[column] += valid[row, column]
            else:
                for at in range(len(line)):
                    sums[at] += line[at]

        for frame_left in range(left - left % frame, left + columns, frame):
            first, stop = max(frame_left - left, 0), min(frame_left + frame - left, columns)
            seen = counted = (stop_row - first_row) * (stop - first)
            if valid.size:
                counted = 0
                for column in range(first, stop):
                    counted += counts[column]
            for channel in range(0, channels, LANES):  # Spare lanes spill into the next row.
                total = simd.filled(np.int64(0), LANES)
                for column in range(first, stop):
                    total += simd.cast(simd.load(sums, column * channels + channel, LANES), cut)
                simd.store(cut, cut_count * (4 + channels) + 4 + channel, total)
            area = min(frame, height - frame_top) * min(frame, width - frame_left)
            if seen < area:
                cut[cut_count, 0], cut[cut_count, 1] = frame_top * width + frame_left, area
                cut[cut_count, 2], cut[cut_count, 3] = seen, counted
                for channel in range(channels):
                    cut[cut_count, 4 + channel] *= 257 // steps
                cut_count += 1
            elif counted:
                # The quarter keeps an exact half from being rounded down by the float's error.
                brightness, code, share = 0, 0, 1 / (counted * steps)
                for channel in range(channels):
                    mean = int((cut[cut_count, 4 + channel] + 0.25) * share + 0.5)
                    keys[whole_count, 4 + channel] = mean
                    brightness, code = brightness + mean, code << 8 | mean
                for byte in range(4):
                    keys[whole_count, byte] = brightness >> 8 * (3 - byte)
                slot = code * 0x9E3779B1 >> 24 & len(recent) - 1
                whole_count += channels > 7 or recent[slot] != code  # More do not fit a code.
                recent[slot] = code
    return whole_count, cut_count
