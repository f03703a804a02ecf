"""What a file of labels says about itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streamseg.readers import Metadata
from streamseg.version import __version__

RECORD_VERSION = 2


def new_record(**parts: Any) -> dict[str, Any]:
    """What is stored inside labels. They get published, so it names no folder and no URL."""
    return {"version": __version__, "record_version": RECORD_VERSION} | parts


def nodata_label(dtype: Any) -> int:
    """The label of pixels that are in no class: 255, or 65535 where labels are wider."""
    return int(np.iinfo(dtype).max)


def rgb_of(colour: str) -> tuple[int, int, int]:
    """From #rrggbb."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


class Swatch(NamedTuple):
    name: str
    colour: str  # as #rrggbb
    kind: str | None = None  # in a document: paper, ink, fill or picture

    @property
    def rgb(self) -> tuple[int, ...]:
        return rgb_of(self.colour)


@dataclass(frozen=True)
class Legend:
    classes: dict[int, Swatch] = field(default_factory=dict)  # empty for ids, which get no palette
    record: dict[str, Any] = field(default_factory=dict)  # the model and the run, as JSON
    metadata: Metadata = Metadata()  # the input's

    def palette(self, dtype: Any) -> np.ndarray:
        """One 8-bit RGB row for every value of `dtype`. Labels without a class are white."""
        colours = np.full((nodata_label(dtype) + 1, 3), 255, np.uint8)
        for label, swatch in self.classes.items():
            colours[label] = swatch.rgb
        return colours
