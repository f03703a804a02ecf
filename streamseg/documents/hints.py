"""A person's corrections to one page, and their file. Places are x and y in the upright image."""

from __future__ import annotations

import json
import os
import unicodedata
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np

from streamseg.errors import InputError
from streamseg.geometry import Shape
from streamseg.locations import Location
from streamseg.store import editable
from streamseg.store.destination import Destination, beside
from streamseg.store.receipts import text_digest
from streamseg.text import dimensions

FORMAT, VERSION = "streamseg-hints", 1
SUFFIX = ".hints.json"
PAPER = "paper"  # the class of marks that are to go
USUAL_SENSITIVITY = 0.5
MOST_CLASSES, MOST_POINTS, MOST_CORNERS = 16, 20_000, 1000

Coordinate = Annotated[float, msgspec.Meta(ge=-(2**31), le=2**31)]
Polarity = Literal["auto", "positive", "negative"]
Point = tuple[Coordinate, Coordinate]


class _Part(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """A part of the file. Its annotations are checked when that is read."""


class Sample(_Part, frozen=True, kw_only=True):
    """Points on marks of one class."""

    name: Annotated[str, msgspec.Meta(max_length=64)] = msgspec.field(name="class")
    points: Annotated[tuple[Point, ...], msgspec.Meta(min_length=1)]
    radius: Annotated[int, msgspec.Meta(ge=0, le=32)] = 3  # by which a point may miss its mark

    def __post_init__(self) -> None:
        name = unicodedata.normalize("NFC", self.name).strip()
        if not name or not name.isprintable() or name.isdecimal() or "," in name:
            raise ValueError(f"`class` must be a name without commas, not {self.name!r}")
        msgspec.structs.force_setattr(self, "name", PAPER if name.lower() == PAPER else name)


class Scan(_Part, frozen=True, kw_only=True):
    """The image that hints were made for."""

    name: str
    page: int | None = None
    width: int
    height: int
    digest: str | None = None


class Hints(_Part, frozen=True, kw_only=True):
    polarity: Polarity | None = None
    sensitivity: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    page: (
        Annotated[tuple[Point, ...], msgspec.Meta(min_length=3, max_length=MOST_CORNERS)] | None
    ) = None
    samples: tuple[Sample, ...] = ()
    scan: Scan | None = None

    def __post_init__(self) -> None:
        if len(self.class_names) > MOST_CLASSES:
            raise ValueError(f"`samples` may name at most {MOST_CLASSES} classes")
        if sum(len(sample.points) for sample in self.samples) > MOST_POINTS:
            raise ValueError(f"`samples` may have at most {MOST_POINTS:,} points")
        if self.page and np.linalg.matrix_rank(np.subtract(self.page, self.page[0])) < 2:
            raise ValueError("`page` encloses nothing: its corners lie on one line")

    @classmethod
    def load(cls, location: Location) -> Hints:
        return editable.load(location, cls._of, "hints")

    @classmethod
    def parse(cls, content: bytes | dict[str, Any], name: str = "hints") -> Hints:
        """From a file's content, or the same as a dictionary. `name` is for errors."""
        return editable.parse(content, cls._of, name)

    @classmethod
    def beside(cls, output: Location) -> Hints | None:
        """Those that lie with a result, if any do."""
        place = Destination(location_for(output)).place
        return cls.load(location_for(output)) if place.files.lexists(place.path) else None

    @classmethod
    def _of(cls, document: Any) -> Hints:
        fields = editable.fields_of(document, FORMAT, VERSION, "hints")
        if (polarity := fields.get("polarity")) is not None:
            fields["polarity"] = str(polarity).strip().lower()
            if fields["polarity"] not in (known := get_args(Polarity)):
                raise ValueError(f"`polarity` must be one of {', '.join(known)}, not {polarity!r}")
        return msgspec.convert(fields, cls, strict=False)  # so that 3.0 and "3" are 3

    @property
    def class_names(self) -> list[str]:
        return list(dict.fromkeys(sample.name for sample in self.samples))

    @property
    def digest(self) -> str | None:
        """Of all that can change a label, or None where nothing can."""
        corrections = msgspec.structs.replace(self, scan=None)
        return None if corrections == NO_HINTS else text_digest(ascii(corrections.as_json()))[:16]

    def check(self, shape: Shape, name: str) -> None:
        """Refuse places that an image of this shape does not have. `name` is the file's."""
        size, image = np.array(shape[::-1]), f"the image of {dimensions(shape)} pixels"
        for i, sample in enumerate(self.samples):
            for j, point in enumerate(sample.points):
                if min(point) < 0 or (point > size).any():
                    field = f"`samples[{i}].points[{j}]` is [{point[0]:g}, {point[1]:g}]"
                    raise InputError(f"{name}: {field}, which as x and y is outside {image}")
        if self.page and ((np.min(self.page, 0) >= size) | (np.max(self.page, 0) <= 0)).any():
            raise InputError(f"{name}: `page` lies outside {image}")

    def over(self, others: Hints) -> Hints:
        """These, with the others' keys where these have none."""
        fields = msgspec.structs.asdict(self).items()
        return msgspec.structs.replace(others, **{k: v for k, v in fields if v not in (None, ())})

    def as_json(self) -> dict[str, Any]:
        fields = json.loads(msgspec.json.encode(self), parse_float=_whole_if_so)
        return {"format": FORMAT, "version": VERSION, **fields}

    def save(self, location: Location) -> None:
        """Another file of that name gets the suffix .replaced, unless these hold all its hints."""
        try:
            loses_nothing = self._holds(Hints.load(location))
        except InputError:
            loses_nothing = False
        text = editable.readable(self.as_json()) + "\n"
        Destination(location).save_text(text, overwrite=loses_nothing or None)

    def _holds(self, other: Hints) -> bool:
        settings = msgspec.structs.replace(other, samples=())
        return settings.over(self) == self and set(other.samples) <= set(self.samples)


NO_HINTS = Hints()


def location_for(output: Location) -> str:
    """Where the hints of a result lie."""
    return beside(os.fspath(output).rstrip("/"), SUFFIX)


def _whole_if_so(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
