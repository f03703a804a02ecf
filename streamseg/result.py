"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.lazy import Lazy, dask_array
from streamseg.errors import UsageError
from streamseg.geometry import Box, Shape
from streamseg.locations import public_name, without_secrets
from streamseg.readers import Source, open_source
from streamseg.readers.labelled_arrays import map_coordinates
from streamseg.segmenter import Model, Reason
from streamseg.store.legend import nodata_label
from streamseg.store.published import Published

BLOCK_SIDE = 2048  # of a block for Dask


class Labels(Lazy):
    """A label image that stays on disk. It is read by tiles, as far as it is used."""

    def __init__(self, file: Published, shape: Shape, dtype: np.dtype, run: dict[str, Any]) -> None:
        """`run` is what the record says of the run that made it."""
        self.file, self.shape, self.dtype, self.run = file, shape, dtype, run

    def __reduce__(self) -> Any:
        return Labels, (self.file, self.shape, self.dtype, self.run)

    def __dask_tokenize__(self) -> tuple[str, str]:
        return self.file.location, self.file.stamp

    def open(self) -> Source:
        """It is not kept open, since Windows could then not replace or delete the file."""
        self.file.check()
        return open_source(self.file.location, raw=True)

    @cached_property
    def chunks(self) -> Shape:
        with self.open() as source:
            header = source.header
        # A file that is read from the top is read once for each block, so these are large.
        rows = max(1, 16 * BLOCK_SIDE**2 // self.shape[1]) if header.forward_only else BLOCK_SIDE
        return rows, self.shape[1] if header.forward_only else BLOCK_SIDE

    def to_dask(self) -> Any:
        return dask_array(self, self.chunks)

    def __getitem__(self, key: Any) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        if len(keys) > 2 or not all(isinstance(k, slice | int | np.integer) for k in keys):
            return np.asarray(self)[key]
        keys += [slice(None)] * (2 - len(keys))
        rows, columns = (np.arange(size)[k] for size, k in zip(self.shape, keys, strict=True))
        with self.open() as source:
            labels = self._gather(source, rows.ravel(), columns.ravel())
        return labels.reshape(rows.shape + columns.shape)[()]

    def _gather(self, source: Source, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Chunk by chunk, so that a slice with long steps needs no more memory than its result."""
        labels = np.empty((len(rows), len(columns)), self.dtype)
        header = source.header
        across = list(_stretches(columns, header.chunks[1]))
        tall = self.shape[0] if header.forward_only else header.chunks[0]
        for to_rows, top, bottom, row_step in _stretches(rows, tall):
            for to_columns, left, right, column_step in across:
                pixels = source.read(Box(top, left, bottom, right)).pixels
                labels[to_rows, to_columns] = pixels[::row_step, ::column_step, 0]
        self.file.check()
        return labels


def _stretches(places: np.ndarray, chunk: int) -> list[tuple[slice, int, int, int]]:
    """Evenly spaced places, split by chunk: where each part goes, its extent and its step."""
    step = int(places[1] - places[0]) if len(places) > 1 else 1
    edges = np.flatnonzero(np.diff(places // chunk, prepend=-1, append=-1)).tolist()
    parts = (slice(start, stop) for start, stop in pairwise(edges))
    return [(part, int(places[part].min()), int(places[part].max()) + 1, step) for part in parts]


class ClassShare(NamedTuple):
    label: int
    name: str
    colour: str
    pixels: int
    share: float  # of the whole image
    kind: str | None = None  # in a document: paper, ink, fill or picture

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True)
class RunSummary:
    input: str
    output: str | None
    shape: Shape
    method: str
    range: tuple[float, float] | None  # the stored values of black and white
    figures: dict[str, Any] = field(repr=False)  # how the learning went
    classes: tuple[ClassShare, ...]
    flags: tuple[str, ...]
    risk: float | None = field(default=None, kw_only=True)  # from 0 to 1; only `layers` has one
    reasons: tuple[Reason, ...] = field(default=(), kw_only=True)  # the weightiest first
    seconds: float
    planned_memory: int  # bytes that the plan allowed for
    peak_memory: int | None  # bytes that this process has held at most

    def as_json(self) -> dict[str, Any]:
        return {
            "input": without_secrets(self.input),
            "output": self.output and without_secrets(self.output),
            "height": self.shape[0],
            "width": self.shape[1],
            "method": self.method,
            "range": self.range and list(self.range),
            **self.figures,
            "classes": [entry.as_json() for entry in self.classes],
            "flags": list(self.flags),
            "risk": self.risk,
            "reasons": [reason.as_json() for reason in self.reasons],
            "seconds": round(self.seconds, 3),
            "planned_memory": self.planned_memory,
            "peak_memory": self.peak_memory,
        }


@dataclass(frozen=True)
class Result(RunSummary):
    labels: Labels
    model: Model = field(repr=False)
    coordinates: Any = field(default=None, repr=False)  # of an xarray input

    @property
    def mask(self) -> Lazy:
        """Where `layers` found ink, as its default mask has it."""
        if not self.model.method.is_for_documents:
            raise UsageError("clusters are not inks, so only `layers` has a mask: use labels == n")
        return np.isin(self.labels, [entry.label for entry in self.classes if entry.kind == "ink"])  # type: ignore[return-value]

    def to_dask(self) -> Any:
        return self.labels.to_dask()

    def to_xarray(self) -> Any:
        """The labels as a lazy `DataArray`, with the input's coordinates or georeferencing."""
        import xarray

        dimensions, coordinates = self.coordinates or (("y", "x"), {})
        if not self.coordinates:
            with self.labels.open() as source:
                coordinates = map_coordinates(source.header)
        attributes = {"_FillValue": nodata_label(self.labels.dtype)}
        return xarray.DataArray(self.to_dask(), coordinates, dimensions, "labels", attributes)

    def _repr_html_(self) -> str:
        from streamseg.review.notebook import as_html

        name = public_name(self.output or self.input)
        return as_html(self.labels, self.model.swatches, self.as_json() | {"name": name})
