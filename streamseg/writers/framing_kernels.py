"""The loops of cropping and deskewing."""

from __future__ import annotations

import numpy as np

from streamseg.jit import kernel

PHASE_BITS = 6  # A place is rounded to a 64th of a pixel.
SHARPNESS = -0.6  # of Keys's cubic; a little past -0.5, to make up for the blur of a turn


def _cubic_weights() -> np.ndarray:
    away = np.abs(np.arange(1 << PHASE_BITS)[:, None] / (1 << PHASE_BITS) - np.arange(-1, 3))
    near = ((SHARPNESS + 2) * away - (SHARPNESS + 3)) * away**2 + 1
    far = SHARPNESS * (((away - 5) * away + 8) * away - 4)
    return np.where(away <= 1, near, far).astype(np.float32)


CUBIC = _cubic_weights()  # of four pixels in a row, for each phase


@kernel
def count_meanings(
    meanings: np.ndarray, top: int, left: int, side: int, counts: np.ndarray
) -> None:
    """Add to `counts[n]` each cell's pixels whose meaning is above n."""
    height, width = meanings.shape
    columns = np.empty(width, np.uint32)
    for least in range(len(counts)):
        for row in range(counts.shape[1]):
            columns[:] = 0
            for y in range(max(row * side - top, 0), min((row + 1) * side - top, height)):
                line = meanings[y]
                for x in range(width):
                    columns[x] += line[x] > least
            column, past = 0, left
            for x in range(width):
                counts[least, row, column] += columns[x]
                column, past = (column + 1, 0) if past + 1 == side else (column, past + 1)


@kernel
def resample(
    source: np.ndarray,
    source_top: int,
    source_left: int,
    matrix: np.ndarray,
    weights: np.ndarray,
    top: int,
    left: int,
    target: np.ndarray,
) -> None:
    """Places are worked out from the image's origin, so no box can show in the result."""
    channels, stride = np.uint64(source.shape[2]), np.uint64(source.shape[1] * source.shape[2])
    values, phases, two, three = source.ravel(), 1 << PHASE_BITS, np.uint64(2), np.uint64(3)
    for row in range(target.shape[0]):
        down = top + row + 0.5
        for column in range(target.shape[1]):
            across = left + column + 0.5
            x = matrix[0, 0] * across + matrix[0, 1] * down + matrix[0, 2] - 0.5
            y = matrix[1, 0] * across + matrix[1, 1] * down + matrix[1, 2] - 0.5
            fine_x, fine_y = np.int64(np.rint(x * phases)), np.int64(np.rint(y * phases))
            phase_x, phase_y = np.uint64(fine_x & phases - 1), np.uint64(fine_y & phases - 1)
            corner = np.uint64((fine_y >> PHASE_BITS) - 1 - source_top) * stride
            corner += np.uint64((fine_x >> PHASE_BITS) - 1 - source_left) * channels
            for channel in range(channels):
                total, at = np.float32(0.5), corner + np.uint64(channel)
                for tap in range(4):
                    total += weights[phase_y, tap] * (
                        weights[phase_x, 0] * np.float32(values[at])
                        + weights[phase_x, 1] * np.float32(values[at + channels])
                        + weights[phase_x, 2] * np.float32(values[at + two * channels])
                        + weights[phase_x, 3] * np.float32(values[at + three * channels])
                    )
                    at += stride
                target[row, column, channel] = min(max(np.int32(total), 0), 255)


@kernel
def sum_rays(spectrum: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Along each ray, which moves by its step from one row to the next, weighted by frequency."""
    columns = spectrum.shape[1]
    power, line = np.zeros(steps.size), np.empty(columns + 1, np.float32)
    for row in range(len(spectrum)):
        for column in range(columns + 1):  # with the lowest frequency in the middle
            value = spectrum[row, column - columns // 2]
            line[column] = value.real * value.real + value.imag * value.imag
        for ray in range(steps.size):
            place = min(max(steps[ray] * row + columns // 2, 0.0), columns - 1.0)
            before = np.uint32(place)
            power[ray] += row * (
                line[before] + (place - before) * (line[before + 1] - line[before])
            )
    return power
