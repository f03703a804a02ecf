"""Numbers to CSV text. Python's own formatting takes thirty times as long, and holds the GIL."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel

CELL_CHARACTERS = 37
COMMA, DOT, MINUS, NEWLINE, ZERO = b",.-\n0"
ONE, TEN = np.uint64(1), np.uint64(10)
POWERS = 10.0 ** np.arange(16)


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


@inlined
def put_decimal(
    text: ndarray, end: np.uint64, value: float, decimals: int, needs_dot: bool
) -> np.uint64:
    """Write a number that ends at `end`, without trailing zeros, and say where it begins."""
    whole = np.floor(abs(value))
    rest = np.rint((abs(value) - whole) * POWERS[decimals])
    if rest == POWERS[decimals]:
        whole, rest = whole + 1, 0.0
    fraction = np.uint64(rest)
    while fraction and not fraction % TEN:
        fraction, decimals = fraction // TEN, decimals - 1
    if fraction or needs_dot:
        end = _put(text, _put_digits(text, end, fraction, decimals if fraction else 1), DOT)
    end = _put_digits(text, end, np.uint64(whole), 1)
    return _put(text, end, MINUS) if value < 0 and whole + rest else end


@kernel
def format_rows(cells: ndarray, decimals: ndarray, text: ndarray) -> int:
    """Write from the end of `text` backwards, as digits come, and say where the rows begin.

    `cells` are int64, or the bits of floats in a column that has `decimals`. NaN is left empty.
    """
    floats, end = cells.view(np.float64), np.uint64(len(text))
    for row in range(len(cells) - 1, -1, -1):
        for column in range(cells.shape[1] - 1, -1, -1):
            end = _put(text, end, NEWLINE if column == cells.shape[1] - 1 else COMMA)
            if not decimals[column]:
                end = _put_digits(text, end, np.uint64(abs(cells[row, column])), 1)
                if cells[row, column] < 0:
                    end = _put(text, end, MINUS)
            elif not np.isnan(floats[row, column]):
                end = put_decimal(text, end, floats[row, column], decimals[column], True)
    return int(end)
