"""The ordered pass: whole rows from the top down, while other workers decode and encode.

Each step runs three things side by side: `advance` on this band, the reading of the next, and the
storing of the last. So two bands of pixels and two of labels are all that is ever held.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np

from streamseg.engine.pace import batched
from streamseg.engine.planar import into_band, new_band
from streamseg.engine.planes import Plane
from streamseg.engine.tile_pass import TilePass
from streamseg.geometry import Box, Grid
from streamseg.readers import Patch, Source
from streamseg.readers.colours import interleave
from streamseg.store.codecs import RAW
from streamseg.store.legend import nodata_label
from streamseg.store.shards import Shard
from streamseg.store.tiles import TileStore

TASK_PIXELS = 1 << 20
Stored = list[tuple[TileStore, list[Shard]]]
ALL_WHOLE = np.zeros((0, 0), bool)


class Stream(Protocol):
    """State that rows pass through in order."""

    def advance(self, planar: np.ndarray, whole: np.ndarray, labels: np.ndarray) -> None:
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

    def __init__(self, tile_pass: TilePass, halo: int, dtype: Any) -> None:
        (height, width), header = tile_pass.header.shape, tile_pass.header
        rows = min(tile_pass.plan.band, height)
        self.planar = new_band((rows + 2 * halo, width), header.channels, header.dtype)
        self.valid = np.ones((rows + 2 * halo, width), bool) if header.masked else None
        self.labels = np.empty((rows, width), dtype)


class OrderedPass:
    """Streams an image through `stream`, and checkpoints it after every band.

    With `store`, tiles whose every pixel got a label go to `labels` and the others to `drafts`.
    """

    def __init__(
        self, tile_pass: TilePass, stream: Stream, halo: int, dtype: Any, store: bool
    ) -> None:
        self._pass, self._stream, self._halo, self._dtype = tile_pass, stream, halo, dtype
        self._store = store
        self._checkpoints = tile_pass.folder / f"bands-{tile_pass.plan.stored_tile[0]}"
        self.labels = tile_pass.store(Plane.of_labels(dtype))
        # Most tiles of a page are drafts, so compressing them would be work done twice.
        self.drafts = tile_pass.store(Plane("drafts", dtype, codec=RAW))
        self.border = Border(tile_pass.source, halo)

    def run(self, stage: str) -> None:
        tile_pass, halo, (height, width) = self._pass, self._halo, self._pass.header.shape
        tops = range(self._resume(), height, tile_pass.plan.band)
        bands = [Box(top, 0, min(top + tile_pass.plan.band, height), width) for top in tops]
        if not bands:
            return
        this, other = _Buffer(tile_pass, halo, self._dtype), _Buffer(tile_pass, halo, self._dtype)
        with_rows_above = bands[0]._replace(top=max(0, bands[0].top - halo))
        self._run_all(self._reading(with_rows_above, bands[0], this))
        for before, band, after in zip([None, *bands], bands, [*bands[1:], None], strict=False):
            tile_pass.progress(stage, band.top * width, height * width)
            if before:  # Its last rows had to wait for this band's first.
                self._carry_over(other, this)
                waiting = other.labels[tile_pass.plan.band - halo :]
                self._advance(this, band, band.top - halo, band.top, waiting)
            snapshot = self._stream.snapshot()
            first = partial(self._advance, this, band, band.top, band.bottom - halo, this.labels)
            storing = self._storing(before, other) if before else ()
            reading = self._reading(after, after, other) if after else ()
            self._run_all(
                [partial(self._begin, this, first), *storing, *self._feeding(band, this), *reading]
            )
            if before:
                self._checkpoint(before, snapshot)
            this, other = other, this
        self._run_all(self._storing(bands[-1], other))
        self._checkpoint(bands[-1], self._stream.snapshot())
        tile_pass.progress(stage, height * width, height * width)

    def _run_all(self, tasks: Any) -> None:
        def record(stored: Stored | None) -> None:
            for store, shards in stored or ():
                store.add(shards)

        tasks = list(tasks)
        self._pass.runner.run(tasks, record, ahead=len(tasks))

    def _begin(self, buffer: _Buffer, advance: Callable[[], None]) -> None:
        buffer.labels.fill(nodata_label(self._dtype))
        advance()

    def _carry_over(self, before: _Buffer, this: _Buffer) -> None:
        rows, band = 2 * self._halo, self._pass.plan.band
        this.planar[:rows] = before.planar[band:]
        if this.valid is not None and before.valid is not None:
            this.valid[:rows] = before.valid[band:]

    def _advance(self, buffer: _Buffer, band: Box, top: int, stop: int, labels: np.ndarray) -> None:
        """Stream the interior rows from `top` to `stop`. `labels` starts at row `top`."""
        halo = self._halo
        first, stop = max(top, halo), min(stop, self._pass.header.shape[0] - halo)
        if first < stop:
            rows = slice(first - band.top + halo, stop - band.top + 3 * halo)
            whole = ALL_WHOLE if buffer.valid is None else whole_frames(buffer.valid[rows], halo)
            self._stream.advance(buffer.planar[rows], whole, labels[first - top : stop - top])

    def _reading(self, rows: Box, band: Box, buffer: _Buffer) -> Iterator[Callable[[], None]]:
        def read(boxes: list[Box]) -> None:
            for box in boxes:
                pixels, valid = self._pass.source.read(box)
                top = box.top - band.top + 2 * self._halo
                into_band(pixels, buffer.planar[top:], box.left)
                if buffer.valid is not None:
                    where = slice(top, top + box.shape[0]), slice(box.left, box.right)
                    buffer.valid[where] = True if valid is None else valid
                self.border.keep(box, pixels)

        chunks = Grid(self._pass.header.shape, self._pass.header.chunks)
        boxes = [chunks.box(number) & rows for number in chunks.covering(rows)]
        size = _per_task(chunks)
        bulk = max(0, len(boxes) - size * (self._pass.workers - 1))
        # The last tasks are short, so that the workers finish together.
        runs = [*batched(boxes[:bulk], size), *batched(boxes[bulk:], max(1, size // 4))]
        return (partial(read, run) for run in runs)

    def _storing(self, band: Box, buffer: _Buffer) -> Iterator[Callable[[], Stored]]:
        def store(numbers: list[int]) -> Stored:
            finished: list[tuple[Box, np.ndarray]] = []
            drafts = finished.copy()
            for box in map(grid.box, numbers):
                tile = np.ascontiguousarray(buffer.labels[box.within(band)])
                is_draft = tile.max() == nodata_label(self._dtype)
                (drafts if is_draft else finished).append((box, tile))
            pairs = (self.labels, finished), (self.drafts, drafts)
            return [(store, store.shard_writer.store(tiles)) for store, tiles in pairs]

        grid = self.labels.grid
        numbers = grid.covering(band) if self._store else []
        return (partial(store, run) for run in batched(numbers, 2 * _per_task(grid)))

    def _feeding(self, band: Box, buffer: _Buffer) -> Iterator[Callable[[], Stored]]:
        """The planes that writers want of the pixels, so that they cost no second read."""

        def feed(store: TileStore, of_pixels: Any, numbers: list[int]) -> Stored:
            blocks = ((box, of_pixels(patch(box))) for box in map(grid.box, numbers))
            return [(store, store.shard_writer.store(blocks))]

        def patch(box: Box) -> Patch:
            rows, columns = box.moved(2 * self._halo - band.top, 0).slices
            pixels = interleave(list(buffer.planar[rows, :, columns].swapaxes(0, 1)))
            return Patch(pixels, None if buffer.valid is None else buffer.valid[rows, columns])

        grid = self.labels.grid
        for plane in self._pass.fed:
            for run in batched(grid.covering(band), _per_task(grid)):
                yield partial(feed, self._pass.store(plane), plane.of_pixels, run)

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
