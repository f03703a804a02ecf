"""Pixels to subbands: the colour transform and the 9/7 wavelet (T.800, annexes F and G)."""

from __future__ import annotations

import numpy as np

from streamseg.jit import inlined, kernel

LIFTS = (-1.586134342, -0.052980118, 0.882911075, 0.443506852)
# Times this for each low pass, and over it for each high pass, coefficients are nearly orthonormal.
NORM = 1.149604398
TO_YCC = np.array(
    [[0.299, 0.587, 0.114], [-0.16875, -0.33126, 0.5], [0.5, -0.41869, -0.08131]], np.float32
)


@kernel
def component(planes: np.ndarray, number: int) -> np.ndarray:
    """Y, Cb or Cr around zero, from grey or from R, G and B."""
    result, values = np.empty(planes.shape[1:], np.float32), planes.reshape(len(planes), -1)
    flat, middle = result.reshape(-1), np.float32(0 if number else 128)
    red, green, blue = values[0], values[len(planes) // 2], values[-1]
    of_red, of_green, of_blue = TO_YCC[number, 0], TO_YCC[number, 1], TO_YCC[number, 2]
    for i in range(flat.size):
        flat[i] = of_red * red[i] + of_green * green[i] + of_blue * blue[i] - middle
    return result


def split(plane: np.ndarray) -> list[np.ndarray]:
    """One level, in place: the subbands LL, HL, LH and HH. Each side is at least 2."""
    _lift(plane, np.array(LIFTS, np.float32))
    low = (plane.shape[1] + 1) // 2
    return [plane[::2, :low], plane[::2, low:], plane[1::2, :low], plane[1::2, low:]]


@inlined
def _add(line: np.ndarray, weight: float, before: np.ndarray, after: np.ndarray) -> None:
    for x in range(line.size):
        line[x] += weight * (before[x] + after[x])


@kernel
def _lift(plane: np.ndarray, lifts: np.ndarray) -> None:
    """Rows stay interleaved, and each has its low half first. Edges are mirrored."""
    height, width = plane.shape
    for lead in range(1, height + 3, 2):  # The four steps follow each other down, within the cache.
        for step in range(4):
            y = lead - step
            if 0 <= y < height:
                below = y + 1 if y + 1 < height else y - 1
                _add(plane[y], lifts[step], plane[abs(y - 1)], plane[below])
    lows, highs = (width + 1) // 2, width // 2
    even, odd = np.empty(lows + 1, np.float32), np.empty(highs + 2, np.float32)
    low, high, next_low = even[:lows], odd[1 : highs + 1], even[1:]
    for y in range(height):
        line = plane[y]
        for x in range(highs):
            low[x], high[x] = line[2 * x], line[2 * x + 1]
        low[lows - 1] = line[2 * lows - 2]
        for step in range(0, 4, 2):
            even[lows] = even[lows - 1]
            _add(high, lifts[step], even, next_low)
            odd[0], odd[highs + 1] = odd[1], odd[highs]
            _add(low, lifts[step + 1], odd, odd[1:])
        second = line[lows:]
        for x in range(lows):
            line[x] = low[x]
        for x in range(highs):
            second[x] = high[x]
