"""What a report reads of an output: the record of its run, and its overviews."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from streamseg.errors import InputError, UsageError
from streamseg.parameters import flag_of
from streamseg.readers import Source, open_source
from streamseg.readers.record import read_record
from streamseg.segmenter import Class
from streamseg.store.legend import Legend, Swatch, nodata_label
from streamseg.store.overviews import needs_overview, reduced
from streamseg.text import dimensions

NOT_OPTIONS = ("method", "revision", "model", "seeds", "weights")
Count = Annotated[int, msgspec.Meta(ge=0)]


class Share(Class, frozen=True, kw_only=True):
    pixels: Count
    share: float
    kind: str | None = None


class Run(msgspec.Struct):
    method: str
    classes: list[Share]
    flags: list[str]
    seconds: float
    peak_memory: int | None


class Learned(msgspec.Struct):
    label: int
    frame: list[list[list[float]]] | None = None

    def __post_init__(self) -> None:
        if self.frame and 0 in np.shape(self.frame):  # NumPy refuses ragged rows itself.
            raise ValueError("a frame is empty")


class RecordedIteration(msgspec.Struct):
    clusters: int
    movement: Annotated[float, msgspec.Meta(ge=0)]


class RecordedModel(msgspec.Struct):
    parameters: dict[str, Any]
    classes: list[Learned]
    history: list[RecordedIteration] = []


class RecordedReading(msgspec.Struct):
    page: int | None = None
    select: str | None = None
    range: tuple[float, float] | None = None  # black and white


class Record(msgspec.Struct):
    """Only the fields that are shown, so that a method's model needs no code here."""

    version: str
    run: Run
    model: RecordedModel
    settings: dict[str, Any] = {}  # Release 0.1.0 recorded only the model's parameters.
    reading: RecordedReading = msgspec.field(default_factory=RecordedReading)

    def command(self, image: str, output: str) -> str:
        """One that gives these labels. The one that was typed is not kept: it may hold secrets."""
        method, settings = self.run.method, self.model.parameters | self.settings
        words = (
            ["layers", image, output]
            if method == "layers"
            else ["segment", image, output, "--method", method]
        )
        if settings.get("model"):
            words += ["--model", "MODEL.json"]
            settings = {
                name: settings[name] for name in settings if name not in self.model.parameters
            }
        for name, value in settings.items():
            if name not in NOT_OPTIONS and value is not None and value is not False:
                values = [] if value is True else value if isinstance(value, list) else [value]
                words += [flag_of(name), *map(str, values)]
        return shlex.join(["streamseg", *words])


class Labelled(NamedTuple):
    """An image, and the labels that were made of it."""

    image: Source
    labels: Source
    record: Record

    @property
    def classes(self) -> list[Share]:
        """Those of the model, and one more for any pixels that are in none."""
        classes, size = self.record.run.classes, self.labels.header.area
        rest = size - sum(entry.pixels for entry in classes)
        label = nodata_label(self.labels.header.dtype)
        none = Share(label=label, name="no class", colour="#ffffff", pixels=rest, share=rest / size)
        return [*classes, none] if rest > 0 else classes

    @property
    def palette(self) -> np.ndarray:
        swatches = {entry.label: Swatch(entry.name, entry.colour) for entry in self.classes}
        return Legend(swatches).palette(self.labels.header.dtype)


@contextmanager
def open_labelled(
    image: Any, output: str, page: int | None, select: str | None
) -> Iterator[Labelled]:
    with open_source(output, page=1, raw=True) as labels:
        record = _record_of(labels)
        page, select = page or record.reading.page, select or record.reading.select
        with open_source(image, page=page, select=select, dpi=record.settings.get("dpi")) as source:
            if source.header.shape != labels.header.shape:
                raise InputError(
                    f"{output} is not a result of {source.name}: "
                    f"it has {dimensions(labels.header.shape)} pixels, "
                    f"and not {dimensions(source.header.shape)}"
                )
            yield Labelled(source, labels, record)


def _record_of(labels: Source) -> Record:
    stored, header = read_record(labels.name), labels.header
    if "model" not in stored or header.channels > 1 or header.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{labels.name}: not labels that `segment` or `layers` wrote")
    try:
        record = msgspec.convert(_without_surrogates(stored), Record)
    except msgspec.ValidationError as error:
        raise InputError(f"{labels.name}: its record is damaged: {error}") from error
    if any(entry.label > nodata_label(header.dtype) for entry in record.run.classes):
        raise InputError(f"{labels.name}: its record is not about labels of {header.dtype}")
    return record


def _without_surrogates(value: Any) -> Any:
    """msgspec refuses the surrogates that stand for undecodable bytes in names."""
    if isinstance(value, dict):
        return {key: _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_surrogates, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


@contextmanager
def open_levels(labels: Source) -> Iterator[list[Source]]:
    """The labels, followed by their stored overviews, each `FACTOR` times smaller than the last."""
    levels = [labels]
    with ExitStack() as stack:
        while needs_overview(shape := levels[-1].header.shape, is_overview=len(levels) > 1):
            if not (level := _overview(labels, len(levels))):
                break
            stack.enter_context(level)
            if level.header.shape != reduced(shape):  # Another program has made its own.
                break
            levels.append(level)
        yield levels


def _overview(labels: Source, depth: int) -> Source | None:
    if labels.header.format.startswith("Zarr"):
        try:
            return open_source(labels.name, select=str(depth), raw=True)
        except UsageError:
            return None
    if "TIFF" in labels.header.format and labels.header.metadata.orientation == 1:
        from streamseg.readers.tiff.reader import open_overview

        return open_overview(labels.name, depth)
    return None
