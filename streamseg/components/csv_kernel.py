"""Numbers to CSV text. Python's own formatting takes thirty times as long, and holds the GIL."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel

DECIMALS = 6
CELL_CHARACTERS = 21
COMMA, DOT, MINUS, NEWLINE, ZERO = b",.-\n0"
ONE, TEN, SCALE = np.uint64(1), np.uint64(10), np.uint64(10**DECIMALS)


@inlined
def _put(text: ndarray, end: np.uint64, character: int) -> np.uint64:
    text[end - ONE] = character
    return end - ONE


@inlined
def _put_digits(text: ndarray, end: np.uint64, number: np.uint64, least: int) -> np.uint64:
    while number or least > 0:
        end = _put(text, end, ZERO + np.uint8(number % TEN))
        number, least = number // TEN, least - 1
    return end


@kernel
def format_rows(cells: ndarray, wholes: int, text: ndarray) -> int:
    """Write from the end of `text` backwards, as digits come, and say where the rows begin.

    `cells` are int64; from column `wholes` on, they are the bits of floats. NaN is left empty.
    """
    floats, end = cells.view(np.float64), np.uint64(len(text))
    for row in range(len(cells) - 1, -1, -1):
        for column in range(cells.shape[1] - 1, -1, -1):
            end = _put(text, end, NEWLINE if column == cells.shape[1] - 1 else COMMA)
            value = cells[row, column]
            if column >= wholes:
                if np.isnan(floats[row, column]):
                    continue
                value = np.int64(np.rint(floats[row, column] * 10**DECIMALS))
            number = np.uint64(abs(value))
            if column >= wholes:
                number, fraction, decimals = number // SCALE, number % SCALE, DECIMALS
                while fraction and not fraction % TEN:
                    fraction, decimals = fraction // TEN, decimals - 1
                end = _put_digits(text, end, fraction, decimals if fraction else 1)
                end = _put(text, end, DOT)
            end = _put_digits(text, end, number, 1)
            if value < 0:
                end = _put(text, end, MINUS)
    return int(end)
