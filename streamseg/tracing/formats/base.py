"""What every file of vectors is given, and what it must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamseg.readers.placement import Placement
from streamseg.tracing.classes import Classes
from streamseg.tracing.features import Features, Measures

VERSION = 1  # of the layers and fields, in every format
Write = Callable[[], object]


class Sheet(NamedTuple):
    """What is traced."""

    name: str  # for messages
    classes: Classes
    placement: Placement
    resolution: tuple[float, float] | None
    has_lines: bool

    def layer_of(self, rank: int, are_lines: bool) -> str:
        """A layer holds one kind of geometry, so an ink's wide areas lie beside its lines."""
        traced = self.classes[rank]
        is_second = self.has_lines and not are_lines
        if self.classes.share_a_layer:
            return "areas" if is_second else "classes"
        return f"{traced.name} areas" if is_second and traced.is_stroke else traced.name


class VectorFile(ABC):
    """One thread encodes features while another writes them."""

    def __init__(self, path: str, sheet: Sheet, placement: Placement) -> None:
        """`placement` is from `coordinates`. Further scratch may lie beside `path`."""
        self.path, self.sheet, self.placement = path, sheet, placement

    @classmethod
    def coordinates(cls, sheet: Sheet) -> Placement:
        """Where this format puts a point of the image."""
        return sheet.placement

    @classmethod  # noqa: B027
    def check_free(cls, location: str) -> None:
        """Refuse a place where the file would not be safe."""

    @abstractmethod
    def encode(self, block: Features, measures: Measures) -> Iterator[Write]:
        """The steps that write a block, which are taken in order."""

    @abstractmethod
    def finish(self) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Let go of the file, finished or not."""
