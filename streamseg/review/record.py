"""What a report or the viewer reads of an output: the record of its run, and its overviews."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from streamseg.errors import InputError, UsageError, option
from streamseg.parameters import flag_of
from streamseg.readers import Source, open_source
from streamseg.readers.record import read_record
from streamseg.review.explanations import FLAGS, KINDS, OUTSIDE, is_worth_a_look
from streamseg.segmenter import Class
from streamseg.store.input_digest import input_digest
from streamseg.store.legend import nodata_label
from streamseg.store.overviews import needs_overview, reduced
from streamseg.text import dimensions

NOT_OPTIONS = ("method", "revision", "model", "seeds", "weights", "hints")
COPYING_SECONDS = 600  # Files that were copied together may have times this far apart.
Count = Annotated[int, msgspec.Meta(ge=0)]


class Share(Class, frozen=True, kw_only=True):
    pixels: Count
    share: float
    kind: str | None = None

    @property
    def about(self) -> str:
        return KINDS.get(self.kind or "", "")


class Reason(msgspec.Struct):
    flag: str
    text: str
    places: list[tuple[Count, Count, Count, Count]] = []  # x, y, width and height


class Assessment(msgspec.Struct, kw_only=True):
    risk: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    reasons: list[Reason] = []


class Run(Assessment):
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
    digest: str | None = None  # of the input's file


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
        if self.record.run.method == "layers":  # Release 0.1.0 recorded no kinds.
            classes = [
                msgspec.structs.replace(c, kind=c.kind or ("ink" if c.label else "paper"))
                for c in classes
            ]
        rest = size - sum(entry.pixels for entry in classes)
        return [*classes, no_class(self.labels.header.dtype, rest, size)] if rest > 0 else classes

    @property
    def reasons(self) -> list[Reason]:
        """Those of the risk, and then any other flags."""
        run = self.record.run
        told = {reason.flag for reason in run.reasons}
        return [*run.reasons, *(Reason(f, FLAGS.get(f, "")) for f in run.flags if f not in told)]

    @property
    def verdict(self) -> str:
        run = self.record.run
        if is_worth_a_look(run.flags, run.risk):
            return "Worth a look"
        return "Small doubts" if run.reasons else "Nothing stands out"

    def among_peers(self, assessment: Assessment | None) -> Labelled:
        """With the risk that the page has in its folder."""
        if assessment is None:
            return self
        run = msgspec.structs.replace(self.record.run, **msgspec.structs.asdict(assessment))
        return self._replace(record=msgspec.structs.replace(self.record, run=run))

    @property
    def doubt(self) -> str:
        """A warning, where the labels are too old to say whether the scan has changed."""
        paths = self.image.name, self.labels.name
        if self.record.reading.digest or not all(map(os.path.isfile, paths)):
            return ""
        is_newer = os.path.getmtime(paths[0]) > os.path.getmtime(paths[1]) + COPYING_SECONDS
        return "The scan's file is newer than its labels, so they may be out of date." * is_newer


def no_class(dtype: Any, pixels: int, area: int) -> Share:
    counts = {"label": nodata_label(dtype), "pixels": pixels}
    return Share(**counts, name="no class", colour="#ffffff", share=pixels / area, kind=OUTSIDE)


def extremes(classes: Sequence[Share], most: int) -> list[Share]:
    """Where there are too many classes, the commonest and the rarest, in the order of labels."""
    ranked = sorted(classes, key=lambda entry: (not entry.pixels, -entry.pixels))
    present = max(most, sum(entry.pixels > 0 for entry in classes))
    kept = ranked[: most // 2] + ranked[present - most // 2 : present]
    return sorted(kept, key=lambda entry: entry.label)


@contextmanager
def open_labelled(
    image: Any, output: str, page: int | None, select: str | None
) -> Iterator[Labelled]:
    with open_source(output, page=1, raw=True) as labels:
        record = _record_of(labels)
        _check_choice(output, "page", page, record.reading.page or 1)
        _check_choice(output, "select", select, record.reading.select)
        page, select = page or record.reading.page, select or record.reading.select
        with open_source(image, page=page, select=select, dpi=record.settings.get("dpi")) as source:
            if source.header.shape != labels.header.shape:
                raise InputError(
                    f"{output} is not a result of {source.name}: "
                    f"it has {dimensions(labels.header.shape)} pixels, "
                    f"and not {dimensions(source.header.shape)}"
                )
            if record.reading.digest and input_digest(image) not in (None, record.reading.digest):
                raise InputError(
                    f"{output} is not a result of {source.name} as it is now: "
                    "the scan has changed, or is another one"
                )
            yield Labelled(source, labels, record)


def _check_choice(output: str, name: str, given: object, recorded: object) -> None:
    if given and given != recorded:
        made = f"with {option(name, recorded)}" if recorded else "without one"
        raise UsageError(f"{option(name, given)} does not fit {output}, which was made {made}")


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
