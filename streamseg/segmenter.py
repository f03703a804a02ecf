"""A `Method` learns a `Model`, and a model labels tiles. A job takes either as a `Segmenter`."""

from __future__ import annotations

import dataclasses
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.planes import LABELS
from streamseg.engine.tile_pass import Images, Tile, TilePass
from streamseg.errors import InputError
from streamseg.locations import Location
from streamseg.parameters import Parameters
from streamseg.readers import Header, Source
from streamseg.store.destination import Destination
from streamseg.store.editable import readable
from streamseg.store.legend import Swatch
from streamseg.store.receipts import text_digest
from streamseg.store.tiles import TileStore

MODEL_FORMAT = "streamseg-model"
MODEL_VERSION = 1
BLANK = 0.0002  # the most of a blank page that is marked
NOTABLE, WORTH_A_LOOK = 0.2, 0.5  # risks
Level = Annotated[float, msgspec.Meta(ge=0, le=255)]


class ModelPart(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of a model file. Its annotations are checked when the file is read."""


class Class(ModelPart, frozen=True, kw_only=True):
    """Classes with one label are merged, under the name and colour of the first."""

    label: Annotated[int, msgspec.Meta(ge=0, le=65534)]
    name: str
    colour: Annotated[str, msgspec.Meta(pattern=r"^#[0-9a-fA-F]{6}$")]

    @property
    def swatch(self) -> Swatch:
        return Swatch(self.name, self.colour)


class PixelRange(ModelPart, frozen=True, kw_only=True):
    """The stored values that became levels 0 and 255."""

    dtype: str
    black: float
    white: float
    given: bool = False  # by the user. Only then does it hold for other images of this type.

    def __post_init__(self) -> None:
        if not 0 < abs(self.white - self.black) < np.inf:
            raise ValueError("`black` and `white` must be different numbers")


class Reason(NamedTuple):
    """Why a page may be wrong."""

    flag: str  # a word or two, the same on every page
    text: str  # a sentence about this page
    risk: float  # from 0 to 1, if this were the only reason
    places: tuple[tuple[int, int, int, int], ...] = ()  # x, y, width and height; the worst first

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"places": [list(place) for place in self.places]}


class Assessment(NamedTuple):
    """How likely it is that a page needs a person."""

    risk: float  # from 0 to 1
    reasons: tuple[Reason, ...] = ()  # the weightiest first

    @classmethod
    def of(cls, reasons: Sequence[Reason]) -> Assessment:
        """Slight reasons add to the risk, but are not listed."""
        ranked = sorted(reasons, key=lambda reason: -reason.risk)
        listed = (r._replace(risk=round(r.risk, 3)) for r in ranked if r.risk >= NOTABLE)
        return cls(combined(reason.risk for reason in ranked), tuple(listed))


class Outcome(NamedTuple):
    model: Model
    planes: Mapping[str, TileStore]  # the labels, and any others of `TilePass.wanted` that it makes
    flags: tuple[str, ...] = ()  # what a person may want to look at, such as "negative"
    assessment: Assessment | None = None  # Only `layers` makes one,
    study: Any = None  # and this, from which a preview of corrections starts.


class Segmenter(Protocol):
    """What labels an image: a method, which learns from it first, or a model, which does not."""

    @property
    def method(self) -> Method: ...

    @property
    def range(self) -> PixelRange | None:
        """The values of black and white that it has learned with."""

    @property
    def flatten(self) -> bool:
        """Whether it needs even light."""

    @property
    def class_names(self) -> Sequence[str]:
        """The names that its classes have, or may get."""

    @property
    def known_colours(self) -> np.ndarray | None:
        """A row of levels for each class, where that describes what it has seen."""

    @property
    def settings(self) -> dict[str, Any]:
        """All of it that decides the labels, as JSON."""

    def with_method(self, method: Method) -> Segmenter: ...

    def check(self, source: Source) -> None:
        """Refuse an image that it cannot label."""

    def demand(self, header: Header) -> Demand:
        """What `segment` needs."""

    def learn(self, images: Images) -> Model:
        """A new model, which goes on from whatever has been learned before."""

    def segment(self, tile_pass: TilePass) -> Outcome: ...


class Model(ModelPart, frozen=True, kw_only=True):
    """What a method learned. It is immutable."""

    method: Any  # the `Method`, with its parameters
    channels: Annotated[int, msgspec.Meta(ge=1)]
    range: PixelRange | None = None
    flatten: bool = False  # whether it was learned under even light, and so needs that
    classes: tuple[Class, ...]

    @property
    def halo(self) -> int:
        return 0

    @property
    def dtype(self) -> np.dtype:
        return label_dtype(max(entry.label for entry in self.classes) + 1)

    @property
    def labels(self) -> np.ndarray:
        """The label of each entry of `classes`."""
        return np.array([entry.label for entry in self.classes], self.dtype)

    @property
    def swatches(self) -> dict[int, Swatch]:
        first = {entry.label: entry.swatch for entry in reversed(self.classes)}
        return dict(sorted(first.items()))

    @property
    def class_names(self) -> list[str]:
        return [swatch.name for swatch in self.swatches.values()]

    @property
    def known_colours(self) -> np.ndarray | None:
        return None

    @property
    def settings(self) -> dict[str, Any]:
        text = os.fsdecode(self.as_text().encode())  # so that it is hashed as UTF-8 in any locale
        return self.method.settings | {"model": text_digest(text)}

    @property
    def figures(self) -> dict[str, Any]:
        """How the learning went, for the record of a run."""
        return {}

    def with_method(self, method: Method) -> Model:
        return msgspec.structs.replace(self, method=method)

    def learn(self, images: Images) -> Model:
        return self.method.fit(images, self)

    def check(self, source: Source) -> None:
        if (found := source.header.channels) != self.channels:
            raise InputError(
                f"{source.name} has {found} channel{'s' * (found > 1)}, "
                f"but the model was learned from {self.channels}"
            )

    def demand(self, header: Header) -> Demand:
        raise NotImplementedError

    def labeller(self) -> Callable[[Tile], np.ndarray]:
        """A function that pickles, from a tile with its halo to the labels of its box."""
        raise NotImplementedError

    def segment(self, tile_pass: TilePass) -> Outcome:
        labels = tile_pass.write_labels("labels", self.labeller(), self.dtype, self.halo)
        return Outcome(self, {LABELS: labels})

    def as_json(self) -> dict[str, Any]:
        fields = msgspec.to_builtins(self)
        head = {"format": MODEL_FORMAT, "version": MODEL_VERSION, "method": self.method.name}
        return head | {"parameters": fields.pop("method")} | fields

    def as_text(self) -> str:
        return readable(self.as_json()) + "\n"

    def save(self, path: Location, overwrite: bool | None = None) -> None:
        """Write readable JSON, which `load_model` reads.

        Another file of that name gets the suffix .replaced, unless `overwrite` is true or false.
        """
        Destination(path).save_text(self.as_text(), overwrite)


@dataclasses.dataclass(frozen=True)
class Method(Parameters, ABC):
    """Frozen parameters, and how to learn with them."""

    name: ClassVar[str]
    model_type: ClassVar[type[Model]]
    # What it compiles beyond the least, in units of `KERNELS_BYTES`: once, and for each depth.
    kernel_sets: ClassVar[int] = 0
    depth_kernel_sets: ClassVar[int] = 1
    is_for_documents: ClassVar[bool] = False  # It finds each page's white, so no depth is guessed.
    needs_same_channels: ClassVar[bool] = True  # in all the images of a collection
    # Raise it when the same pixels would get other labels, so that folder runs redo their pages.
    revision: ClassVar[int] = 1
    range: ClassVar[None] = None
    flatten: ClassVar[bool] = False
    known_colours: ClassVar[None] = None

    @property
    def method(self) -> Method:
        return self

    @property
    def class_names(self) -> Sequence[str]:
        return ()

    @property
    def settings(self) -> dict[str, Any]:
        return {"method": self.name, "revision": self.revision, **dataclasses.asdict(self)}

    def with_method(self, method: Method) -> Method:
        return method

    def learn(self, images: Images) -> Model:
        return self.fit(images)

    def check(self, source: Source) -> None:
        """Refuse an image that this method cannot learn from."""

    @abstractmethod
    def demand(self, header: Header) -> Demand:
        """What `fit` and `segment` need."""

    @abstractmethod
    def fit(self, images: Images, start: Any = None) -> Model:
        """Learn from the images, continuing from the model `start` if there is one."""

    def segment(self, tile_pass: TilePass) -> Outcome:
        return self.fit(tile_pass).segment(tile_pass)


def combined(risks: Iterable[float]) -> float:
    """By their cubes, so that the greatest counts most and many slight ones stay slight."""
    return round(math.cbrt(1 - math.prod(1 - risk**3 for risk in risks)), 3)


def label_dtype(classes: int) -> np.dtype:
    """The narrowest type that leaves its largest value for pixels in no class."""
    return np.dtype(np.uint8 if classes <= 255 else np.uint16)


def colour_of(levels: Sequence[float] | np.ndarray) -> str:
    """A swatch for a pixel of any number of channels."""
    rgb = levels[:3] if len(levels) >= 3 else [float(np.mean(levels))] * 3
    return "#" + bytes(int(level + 0.5) for level in rgb).hex()
