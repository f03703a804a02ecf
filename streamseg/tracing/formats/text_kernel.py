"""Features as text, in the punctuation of any format."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.csv_kernel import put_decimal
from streamseg.jit import inlined, kernel

# The words, in order. Those from FIELDS on each precede one of a feature's numbers.
OPEN, OPEN_RING, WITHIN_POINT, BETWEEN_POINTS, CLOSE_RING, BETWEEN_RINGS, CLOSE, FIELDS = range(8)


@inlined
def _put_word(
    text: ndarray, end: np.uint64, letters: ndarray, words: ndarray, word: int
) -> np.uint64:
    for place in range(words[word + 1] - 1, words[word] - 1, -1):
        end -= np.uint64(1)
        text[end] = letters[place]
    return end


@kernel
def spell(
    coordinates: ndarray,
    first: int,
    starts: ndarray,
    firsts: ndarray,
    fields: ndarray,
    decimals: ndarray,
    letters: ndarray,
    words: ndarray,
    last: tuple[int, int],
    text: ndarray,
) -> int:
    """Write from the end of `text` backwards, as digits come, and say where it begins.

    `last` is the ring and the feature of the last point. `decimals` are those of each field, and
    then of coordinates.
    """
    (ring, feature), end = last, np.uint64(len(text))
    for place in range(first + len(coordinates) - 1, first - 1, -1):
        if place == starts[ring + 1] - 1:
            word = CLOSE if ring == firsts[feature + 1] - 1 else BETWEEN_RINGS
            end = _put_word(text, end, letters, words, word)
            end = _put_word(text, end, letters, words, CLOSE_RING)
        end = put_decimal(text, end, coordinates[place - first, 1], decimals[-1], False)
        end = _put_word(text, end, letters, words, WITHIN_POINT)
        end = put_decimal(text, end, coordinates[place - first, 0], decimals[-1], False)
        end = _put_word(
            text, end, letters, words, BETWEEN_POINTS if place > starts[ring] else OPEN_RING
        )
        if place == starts[ring]:
            if ring == firsts[feature]:
                end = _put_word(text, end, letters, words, OPEN)
                for field in range(fields.shape[1] - 1, -1, -1):
                    end = put_decimal(text, end, fields[feature, field], decimals[field], True)
                    end = _put_word(text, end, letters, words, FIELDS + field)
                feature -= 1
            ring -= 1
    return int(end)
