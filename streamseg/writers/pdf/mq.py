"""The MQ arithmetic coder, which JBIG2 and JPEG 2000 share (ITU-T T.88, annex E).

Its output starts at `out[1]`, and `out[0]` must be zero.
"""

from __future__ import annotations

import numpy as np

from streamseg.jit import inlined

Registers = tuple[
    int, int, int, int
]  # the interval, its low end, shifts until a byte, the last byte
HALF = 0x8000  # The interval is kept at least this wide.
START = (HALF, 0, 12, 0)
MOST_BYTES = 3  # for one decision, which shifts out at most 15 bits

# The states of table E.1: the chance of the rarer symbol, and the state after each symbol.
CHANCES = (
    "5601 3401 1801 0AC1 0521 0221 5601 5401 4801 3801 3001 2401 1C01 1601 5601 5401 "
    "5101 4801 3801 3401 3001 2801 2401 2201 1C01 1801 1601 1401 1201 1101 0AC1 09C1 "
    "08A1 0521 0441 02A1 0221 0141 0111 0085 0049 0025 0015 0009 0005 0001 5601"
)
AFTER_LIKELY = [1, 2, 3, 4, 5, 38, *range(7, 14), 29, *range(15, 46), 45, 46]
AFTER_RARE = [1, 6, 9, 12, 29, 33, 6, 14, 14, 14, 17, 18, 20, 21, 14]
AFTER_RARE += [*range(14, 20), *range(19, 44), 46]
SWITCHING = (0, 6, 14)  # where the rarer symbol becomes the likely one

# A context holds twice its state, plus its likely symbol.
_CHANCE = np.array([int(chance, 16) for chance in CHANCES.split()], np.int64).repeat(2)
_NEXT = np.array(
    [
        [2 * AFTER_LIKELY[state] + likely, 2 * AFTER_RARE[state] + (likely ^ (state in SWITCHING))]
        for state in range(len(AFTER_LIKELY))
        for likely in (0, 1)
    ],
    np.uint8,
)


@inlined
def put(out: np.ndarray, contexts: np.ndarray, context: int, bit: int, now: Registers) -> Registers:
    interval, low, due, last = now
    state = contexts[np.uint64(context)]
    chance, is_rare = _CHANCE[state], (bit ^ state) & 1
    interval -= chance
    if not is_rare and interval >= HALF:
        return interval, low + chance, due, last
    if (interval < chance) == is_rare:
        low += chance
    else:
        interval = chance
    contexts[np.uint64(context)] = _NEXT[state, is_rare]
    while interval < HALF:
        interval, low, due = interval << 1, low << 1, due - 1
        if due == 0:
            low, due, last = _put_byte(out, low, last)
    return interval, low, due, last


@inlined
def put_zeros(state: int, count: int, now: Registers) -> tuple[bool, Registers]:
    """Several zeros of one context in one step, if they leave its state as it is."""
    interval, low, due, last = now
    step = count * _CHANCE[state]
    if state & 1 or interval - step < HALF:
        return False, now
    return True, (interval - step, low + step, due, last)


@inlined
def flush(out: np.ndarray, now: Registers) -> int:
    """Returns the end of the output."""
    interval, low, due, last = now
    low = low | 0xFFFF if low | 0xFFFF < low + interval else (low | 0xFFFF) - HALF
    for _ in range(2):
        low, due, last = _put_byte(out, low << due, last)
    return last + (out[last] != 0xFF)


@inlined
def _put_byte(out: np.ndarray, low: int, last: int) -> tuple[int, int, int]:
    if out[last] != 0xFF and low >= 1 << 27:
        out[last] += 1
        low &= (1 << 27) - 1
    shift = 20 if out[last] == 0xFF else 19  # A spare bit after 0xFF takes any carry.
    out[last + 1] = low >> shift
    return low & (1 << shift) - 1, 27 - shift, last + 1
