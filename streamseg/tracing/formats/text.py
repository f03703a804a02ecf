"""What the formats that are text share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamseg.readers.placement import Placement, Transform
from streamseg.tracing.features import Features, Measures

MOST_DECIMALS = 15


class Punctuation(NamedTuple):
    open: str  # after a feature's fields
    open_ring: str
    within_point: str
    between_points: str
    close_ring: str
    between_rings: str
    close: str


class Field(NamedTuple):
    before: str
    values: np.ndarray
    decimals: int


def decimals_for(step: float) -> int:
    """Enough to tell apart numbers that differ by `step`."""
    return min(max(math.ceil(-math.log10(step)), 1), MOST_DECIMALS)


def fields_of(measures: Measures, placement: Placement, opening: str, pattern: str) -> list[Field]:
    """Each measure to a thousandth of a pixel, after `pattern` with its name in it."""
    fields = list[Field]()
    for name, values in measures.fields.items():
        decimals = decimals_for(placement.pixel_size ** (1 + (name == "area")) / 1000)
        fields.append(Field(("" if fields else opening) + pattern.format(name), values, decimals))
    return fields


def spelled(
    block: Features,
    transform: Transform,
    decimals: int,
    punctuation: Punctuation,
    fields: Sequence[Field],
) -> Iterator[np.ndarray]:
    """The block in UTF-8, a stretch at a time."""
    from streamseg.components.csv_kernel import CELL_CHARACTERS
    from streamseg.tracing.formats.text_kernel import spell

    words = [word.encode() for word in (*punctuation, *(field.before for field in fields))]
    letters, places = np.frombuffer(b"".join(words), np.uint8), np.cumsum([0, *map(len, words)])
    values = np.column_stack([field.values for field in fields])
    all_decimals = np.array([*(field.decimals for field in fields), decimals])
    each_point = 2 * CELL_CHARACTERS + sum(map(len, punctuation[1:-1]))
    each_feature = len(letters) + len(fields) * CELL_CHARACTERS
    for coordinates, first, *_ in block.stretches(transform):
        text = np.empty(len(coordinates) * each_point + len(values) * each_feature, np.uint8)
        last = block.owners(first + len(coordinates) - 1)
        layout = block.starts, block.firsts, values, all_decimals, letters, places
        yield text[spell(coordinates, first, *layout, last, text) :]


def append(path: str, content: bytes | np.ndarray) -> None:
    with open(path, "ab") as file:
        file.write(content)  # type: ignore[arg-type]
