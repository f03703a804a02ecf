"""A finished page in scratch: its outline, its layers and its words, each under a checksum."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from streamseg.errors import OutputError
from streamseg.geometry import Box, Shape
from streamseg.readers.text.words import Bounds, Word
from streamseg.store.sealing import sealed, unsealed
from streamseg.writers.pdf.layer import Layer

VERSION = 3  # It is part of each file's name.
LENGTH_BYTES = 4


class Outline(NamedTuple):
    shape: Shape
    resolution: tuple[float, float]
    scan: Shape
    from_scan: np.ndarray  # 3 × 3, from the scan's x and y to the page's
    flags: list[str]
    margins: Bounds = (0, 0, 0, 0)  # in pixels, at the left, top, right and bottom
    risk: float = 0.0
    reasons: str = "[]"  # as JSON


def put(file: BinaryIO, part: Outline | Layer | list[Word]) -> None:
    """The outline comes first, and the words last."""
    content = sealed([type(part).__name__, part])
    file.write(len(content).to_bytes(LENGTH_BYTES) + content)


def parts(path: str) -> Iterator[Any]:
    with open(path, "rb") as file:
        while stored := unsealed(file.read(int.from_bytes(file.read(LENGTH_BYTES)))):
            kind, values = stored
            if kind == Outline.__name__:
                yield Outline(*values)
            elif kind == Layer.__name__:
                yield Layer(Box(*values[0]), *values[1:])
            else:
                yield [Word(*word) for word in values]
                return
    raise OutputError(f"{path}: a finished page is damaged; run again to redo it")


def is_whole(path: str) -> bool:
    with suppress(FileNotFoundError, OutputError):
        return sum(1 for _ in parts(path)) > 0
    return False
