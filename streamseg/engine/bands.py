"""The ordered pass: whole rows from the top down, while other workers decode and encode.

Each step runs three things side by side: `advance` on this band, the reading of the next, and the
storing of the last. So two bands of pixels and two of labels are all that is ever held.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from streamseg.engine.band_kernel import new_planes, to_planes
from streamseg.engine.scan import Scan, batched
from streamseg.geometry import Box, Grid
from streamseg.outputs.codecs import RAW
from streamseg.outputs.legend import nodata_label
from streamseg.outputs.packs import Pack
from streamseg.sources import Patch, Source

TASK_PIXELS = 1 << 20
Packs = tuple[list[Pack], list[Pack]]  # of finished tiles, and of drafts
ALL_WHOLE = np.zeros((0, 0), bool)


class Stream(Protocol):
    """State that rows pass through in order."""

    def advance(self, planes: np.ndarray, whole: np.ndarray, labels: np.ndarray) -> None:
        """Label those pixels of some rows whose frames are `whole`, and leave the others."""

    def snapshot(self) -> Any: ...

    def restore(self, snapshot: Any) -> None: ...


class Border(Source):
    """The strips along an image's edges that its border pixels' frames lie in. The rest is 0."""

    def __init__(self, source: Source, halo: int) -> None:
        self.name, self.header = source.name, source.header
        (height, width), depth = self.header.shape, 2 * halo
        sides = (
            Box(0, 0, depth, width),
            Box(height - depth, 0, height, width),
            Box(0, 0, height, depth),
            Box(0, width - depth, height, width),
        )
        self._strips = [(side, self._blank(side)) for side in sides]

    def parts(self, box: Box) -> list[tuple[Box, np.ndarray]]:
        """Views of the strips where they lie in `box`."""
        overlaps = ((side & box, side, strip) for side, strip in self._strips)
        return [(part, strip[part.within(side)]) for part, side, strip in overlaps if part.area]

    def keep(self, box: Box, pixels: np.ndarray) -> None:
        for part, strip in self.parts(box):
            strip[...] = pixels[part.within(box)]

    def read(self, box: Box) -> Patch:
        pixels = self._blank(box)
        for part, strip in self.parts(box):
            pixels[part.within(box)] = strip
        return Patch(pixels)

    def _blank(self, box: Box) -> np.ndarray:
        return np.zeros((*box.shape, self.header.channels), self.header.dtype)


class _Buffer:
    """One band's pixels, below the last rows of the band before, and its labels."""

    def __init__(self, scan: Scan, halo: int, dtype: Any) -> None:
        (height, width), header = scan.header.shape, scan.header
        rows = min(scan.plan.band, height)
        self.planes = new_planes((rows + 2 * halo, width), header.channels, header.dtype)
        self.valid = np.ones((rows + 2 * halo, width), bool) if header.masked else None
        self.labels = np.empty((rows, width), dtype)


class OrderedPass:
    """Streams a scan through `stream`, and checkpoints it after every band.

    With `store`, tiles whose every pixel got a label go to `labels` and the others to `drafts`.
    """

    def __init__(self, scan: Scan, stream: Stream, halo: int, dtype: Any, store: bool) -> None:
        self._scan, self._stream, self._halo, self._dtype = scan, stream, halo, dtype
        self._store = store
        self._checkpoints = scan.folder / f"bands-{scan.plan.stored_tile[0]}"
        self.labels = scan.canvas("labels", dtype)
        self.drafts = replace(scan, codec=RAW).canvas("drafts", dtype)  # Most of a page is drafts.
        self.border = Border(scan.source, halo)

    def run(self, stage: str) -> None:
        scan, halo, (height, width) = self._scan, self._halo, self._scan.header.shape
        tops = range(self._resume(), height, scan.plan.band)
        bands = [Box(top, 0, min(top + scan.plan.band, height), width) for top in tops]
        if not bands:
            return
        this, other = _Buffer(scan, halo, self._dtype), _Buffer(scan, halo, self._dtype)
        with_rows_above = bands[0]._replace(top=max(0, bands[0].top - halo))
        self._run_all(self._reading(with_rows_above, bands[0], this))
        for before, band, after in zip([None, *bands], bands, [*bands[1:], None], strict=False):
            scan.progress(stage, band.top * width, height * width)
            if before:  # Its last rows had to wait for this band's first.
                self._carry_over(other, this)
                waiting = other.labels[scan.plan.band - halo :]
                self._advance(this, band, band.top - halo, band.top, waiting)
            snapshot = self._stream.snapshot()
            first = partial(self._advance, this, band, band.top, band.bottom - halo, this.labels)
            storing = self._storing(before, other) if before else ()
            reading = self._reading(after, after, other) if after else ()
            self._run_all([partial(self._begin, this, first), *storing, *reading])
            if before:
                self._checkpoint(before, snapshot)
            this, other = other, this
        self._run_all(self._storing(bands[-1], other))
        self._checkpoint(bands[-1], self._stream.snapshot())
        scan.progress(stage, height * width, height * width)

    def _run_all(self, tasks: Any) -> None:
        def record(packs: Packs | None) -> None:
            if packs:
                self.labels.add(packs[0])
                self.drafts.add(packs[1])

        tasks = list(tasks)
        self._scan.runner.run(tasks, record, window=len(tasks))

    def _begin(self, buffer: _Buffer, advance: Callable[[], None]) -> None:
        buffer.labels.fill(nodata_label(self._dtype))
        advance()

    def _carry_over(self, before: _Buffer, this: _Buffer) -> None:
        rows, band = 2 * self._halo, self._scan.plan.band
        this.planes[:rows] = before.planes[band:]
        if this.valid is not None and before.valid is not None:
            this.valid[:rows] = before.valid[band:]

    def _advance(self, buffer: _Buffer, band: Box, top: int, stop: int, labels: np.ndarray) -> None:
        """Stream the interior rows from `top` to `stop`. `labels` starts at row `top`."""
        halo = self._halo
        first, stop = max(top, halo), min(stop, self._scan.header.shape[0] - halo)
        if first < stop:
            rows = slice(first - band.top + halo, stop - band.top + 3 * halo)
            whole = ALL_WHOLE if buffer.valid is None else whole_frames(buffer.valid[rows], halo)
            self._stream.advance(buffer.planes[rows], whole, labels[first - top : stop - top])

    def _reading(self, rows: Box, band: Box, buffer: _Buffer) -> Iterator[Callable[[], None]]:
        def read(boxes: list[Box]) -> None:
            for box in boxes:
                pixels, valid = self._scan.source.read(box)
                top = box.top - band.top + 2 * self._halo
                to_planes(pixels, buffer.planes[top:], box.left)
                if buffer.valid is not None:
                    where = slice(top, top + box.shape[0]), slice(box.left, box.right)
                    buffer.valid[where] = True if valid is None else valid
                self.border.keep(box, pixels)

        chunks = Grid(self._scan.header.shape, self._scan.header.chunks)
        boxes = [chunks.box(number) & rows for number in chunks.covering(rows)]
        size = _per_task(chunks)
        bulk = max(0, len(boxes) - size * (self._scan.workers - 1))
        # The last tasks are short, so that the workers finish together.
        runs = [*batched(boxes[:bulk], size), *batched(boxes[bulk:], max(1, size // 4))]
        return (partial(read, run) for run in runs)

    def _storing(self, band: Box, buffer: _Buffer) -> Iterator[Callable[[], Packs]]:
        def store(numbers: list[int]) -> Packs:
            finished: list[tuple[Box, np.ndarray]] = []
            drafts = finished.copy()
            for box in map(grid.box, numbers):
                tile = np.ascontiguousarray(buffer.labels[box.within(band)])
                is_draft = tile.max() == nodata_label(self._dtype)
                (drafts if is_draft else finished).append((box, tile))
            return self.labels.packer.pack(finished), self.drafts.packer.pack(drafts)

        grid = self.labels.grid
        numbers = grid.covering(band) if self._store else []
        return (partial(store, run) for run in batched(numbers, 2 * _per_task(grid)))

    def _checkpoint(self, band: Box, snapshot: Any) -> None:
        strips = [strip for _, strip in self.border.parts(band)]
        self._checkpoints.save(str(band.top), (band.bottom, strips, snapshot))

    def _resume(self) -> int:
        """Restore the last checkpoint above which nothing is missing, and return its row."""
        top, grid = 0, self.labels.grid
        while record := self._checkpoints.load(str(top)):
            bottom, strips, snapshot = record
            band = Box(top, 0, bottom, grid.image[1])
            tiles = map(grid.box, grid.covering(band))
            if self._store and not all(self.labels.holds(t) or self.drafts.holds(t) for t in tiles):
                break
            for (_, strip), stored in zip(self.border.parts(band), strips, strict=True):
                strip[...] = stored
            self._stream.restore(snapshot)
            top = bottom
        return top


def whole_frames(valid: np.ndarray, halo: int) -> np.ndarray:
    """Which pixels have only valid ones in their frames. The top and bottom `halo` rows go."""
    if valid.all():
        return ALL_WHOLE
    rows, columns = valid.shape[0] - 2 * halo, valid.shape[1] - 2 * halo
    upright = valid[:rows].copy()
    for shift in range(1, 2 * halo + 1):
        upright &= valid[shift : shift + rows]
    whole = upright.copy()
    for shift in range(2 * halo + 1):
        whole[:, halo : halo + columns] &= upright[:, shift : shift + columns]
    return whole


def _per_task(grid: Grid) -> int:
    return max(1, TASK_PIXELS // Box.of(grid.cell).area)
