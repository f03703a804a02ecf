"""An image read as labels: one whole number for each pixel, whatever colour it is shown in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.errors import InputError
from streamseg.geometry import Box
from streamseg.locations import is_path
from streamseg.readers.base import Patch, Pieces, Source
from streamseg.readers.opening import open_source
from streamseg.readers.record import read_record
from streamseg.readers.stored import Encoding

NO_LABEL = np.iinfo(np.int64).min  # stands for nodata
GROUNDS = ("fill", "picture")  # Like paper, these kinds of class are no ink.


class LabelSource(Source):
    """Stored values, such as palette indices. RGB is read as the number 0xRRGGBB."""

    def __init__(self, source: Source, run: dict[str, Any] | None = None) -> None:
        """`run` is that of the record, where streamseg wrote these labels."""
        made_by, classes = (run or {}).get("method"), (run or {}).get("classes", ())
        self.grounds = [0, *(entry["label"] for entry in classes if entry.get("kind") in GROUNDS)]
        self.classes: Sequence[dict[str, Any]] = classes
        self.source, self.made_by, self.name = source, made_by, source.name
        header = source.header
        stored = getattr(source, "_stored", source)
        self.encoding: Encoding = getattr(stored, "encoding", Encoding())
        self._samples = list(self.encoding.colours or range(header.channels))[:3]
        self.is_colour = len(self._samples) > 1
        if self.is_colour and (header.channels not in (3, 4) or header.dtype != np.uint8):
            raise InputError(
                f"{self.name}: labels have one channel, or are 8-bit RGB, "
                f"but this has {header.channels} channels of {header.dtype}"
            )
        dtype, is_float = header.dtype, header.dtype.kind == "f"
        self._nodata = self.encoding.nodata
        if made_by:
            self._nodata = (0,) if made_by == "regions" else (np.iinfo(dtype).max,)
        converts = self.is_colour or is_float
        self.header = replace(
            header,
            channels=1,
            dtype=np.dtype(np.uint32 if self.is_colour else np.int64 if is_float else dtype),
            masked=header.masked or is_float or self._nodata is not None,
            decode_bytes=header.decode_bytes
            + header.chunk_area * (header.pixel_bytes + 2 + 24 * converts),
        )

    def read(self, box: Box) -> Patch:
        return self._labels(self.source.read(box))

    def pieces(self) -> Pieces:
        return ((box, self._labels(patch)) for box, patch in self.source.pieces())

    def identity(self) -> str | None:
        return self.source.identity()

    def close(self) -> None:
        self.source.close()

    def lightness(self, labels: np.ndarray) -> np.ndarray:
        """From 0 to 255, as a viewer shows them. Plain numbers are taken as 8-bit grey."""
        encoding = self.encoding
        if encoding.palette is not None:
            return encoding.palette[:, :3].mean(axis=1).take(labels, mode="clip")
        if self.is_colour:
            return np.mean([labels >> shift & 255 for shift in (0, 8, 16)], axis=0)
        is_array = self.header.format == "array"
        bits = 8 if is_array else min(encoding.bits or 8, 8)
        levels = np.clip(labels * (255 / (2**bits - 1)), 0, 255)
        return 255 - levels if encoding.model == "min-is-white" else levels

    def _labels(self, patch: Patch) -> Patch:
        planes = [patch.pixels[..., sample] for sample in self._samples]
        labels, masks = planes[0], [] if patch.valid is None else [patch.valid]
        if nodata := self._nodata:
            # Against a float, NumPy would first convert every label.
            marks = [int(mark) if float(mark).is_integer() else mark for mark in nodata]
            differs = (plane != marks[n % len(marks)] for n, plane in enumerate(planes))
            masks.append(np.logical_or.reduce(list(differs)))
        if labels.dtype.kind == "f":
            masks.append(np.isfinite(labels))
        valid = np.logical_and.reduce(masks) if masks else None
        if self.is_colour:
            red, green, blue = (plane.astype(np.uint32) for plane in planes)
            labels = red << 16 | green << 8 | blue
        elif labels.dtype.kind == "f":
            labels = self._whole(np.where(valid, labels, 0))  # type: ignore[arg-type]
        return Patch(labels[..., None], None if valid is None or valid.all() else valid)

    def _whole(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            labels = values.astype(np.int64)
        if (odd := values[labels != values]).size:
            raise InputError(f"{self.name}: labels are whole numbers, but this holds {odd[0]:g}")
        return labels


def run_starts(*patches: Patch) -> np.ndarray:
    """Where a row begins or any of the patches changes, in raster order, and then their size.

    Labels come in long runs, so whatever goes by runs does far less than it would by pixels.
    """
    rows, columns, _ = patches[0].pixels.shape
    changes = np.zeros(rows * columns + 1, bool)
    for flat in (plane.ravel() for patch in patches for plane in patch if plane is not None):
        changes[1:-1] |= flat[1:] != flat[:-1]
    changes[::columns] = True
    return np.flatnonzero(changes)


def labels_at(patch: Patch, places: np.ndarray) -> np.ndarray:
    labels = patch.pixels.take(places).astype(np.int64, copy=False)
    if patch.valid is not None:
        labels[~patch.valid.take(places)] = NO_LABEL
    return labels


def open_labels(image: Any, page: int | None = None, select: str | None = None) -> LabelSource:
    source = open_source(image, page=page, select=select, raw=True)
    record = read_record(os.fspath(image)) if is_path(image) else {}
    try:
        return LabelSource(source, record.get("run"))
    except InputError:
        source.close()
        raise
