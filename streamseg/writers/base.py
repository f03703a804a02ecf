"""What every writer is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from streamseg.engine.job import Job
from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS, Plane
from streamseg.readers import Header
from streamseg.segmenter import Model, Outcome, Segmenter
from streamseg.store.codecs import DEFLATE, Codec
from streamseg.store.legend import Legend
from streamseg.store.outputs import Files
from streamseg.store.tiles import TileStore


class Made(NamedTuple):
    """All that a run has made, before any of it is published."""

    job: Job  # for passes over the planes
    planes: Mapping[str, TileStore]
    model: Model
    legend: Legend
    flags: tuple[str, ...] = ()  # of the page, such as "negative"

    @property
    def labels(self) -> TileStore:
        return self.planes[LABELS]


class Writer(ABC):
    """Turns planes into files. It never reads the input, and never names or replaces a file."""

    # Of its files in a folder run, where its option names a folder. None if it has no place there.
    suffix: ClassVar[str | None] = None
    # Raise it when the same planes would give other pixels, so that folder runs redo the files.
    revision: ClassVar[int] = 1
    codec: Codec = DEFLATE  # of the labels' tiles, where this is the run's first writer

    def __init__(self, location: str, segmenter: Segmenter, **settings: Any) -> None:
        """Refuse a wrong call here. `settings` are the further options that this writer takes."""
        self.location = location

    @classmethod
    def in_folder(cls, option: str, page: str) -> tuple[str, str]:
        """The folder that the option names in a folder run, and a page's location within it."""
        return option, f"{page}{cls.suffix}"

    def planes(self, header: Header) -> list[Plane]:
        """Those that it needs beside the labels."""
        return []

    def demand(self, header: Header) -> Demand:
        """What it needs while it writes."""
        return Demand(passes=0)

    def other_locations(self) -> list[str]:
        """Where else its files may go, if that depends on what is found."""
        return []

    def measure(self, made: Made) -> dict[str, Any]:
        """Look at the planes before anything is written. Returns figures for the run's record."""
        return {}

    def flags(self, outcome: Outcome) -> list[str]:
        """Whatever it was asked for and the page does not have."""
        return []

    @abstractmethod
    def files(self, made: Made) -> Files:
        """For each file, a function that writes it to the path that it is given."""
