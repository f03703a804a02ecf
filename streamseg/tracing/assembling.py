"""From the traced tiles to one file, while a second thread does the writing."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from streamseg.engine.tile_pass import Progress
from streamseg.errors import BudgetError, option
from streamseg.geometry import Box
from streamseg.tracing.features import Features
from streamseg.tracing.formats.base import VectorFile
from streamseg.tracing.outlines.tile import is_exact
from streamseg.tracing.stitching import LineStitcher, PolygonStitcher, Stitcher
from streamseg.tracing.tiles import TracedTiles

WAITING_WRITES = 4
WRITING_BYTES = 30_000_000  # blocks that are encoded or wait, and SQLite's cache
STITCHING_FACTOR = 3  # bytes at the peak of stitching, for each byte of chains
LEAST_BYTES = WRITING_BYTES + STITCHING_FACTOR * 18_000_000  # for a batch and the largest part


class Tally(NamedTuple):
    features: Counter[tuple[int, bool]]  # by rank, and by whether they are lines
    sizes: Counter[tuple[int, bool]]  # their areas or lengths
    most_bytes: int


def assemble(
    tiles: TracedTiles, file: VectorFile, tolerance: float, halo: int, room: int, progress: Progress
) -> Tally:
    """`room` is the bytes that may be used."""
    assembly = _Assembly(file, tolerance, room)
    counts, sizes = Counter[tuple[int, bool]](), Counter[tuple[int, bool]]()
    waiting = deque[Future[object]]()
    with ThreadPoolExecutor(1, "streamseg") as writer:
        for features in assembly.features(tiles, halo, progress):
            for block in features.blocks():
                measures = block.measured(file.sheet.placement)
                key = int(block.ranks[0]), block.are_lines
                counts[key] += len(block.ranks)
                sizes[key] += measures.fields["length" if block.are_lines else "area"].sum()
                for write in file.encode(block, measures):
                    waiting.append(writer.submit(write))
                    if len(waiting) > WAITING_WRITES:
                        waiting.popleft().result()
            features = block = None  # type: ignore[assignment]  # They may be huge.
        for future in waiting:
            future.result()
    file.finish()
    return Tally(counts, sizes, assembly.most_bytes)


class _Assembly:
    def __init__(self, file: VectorFile, tolerance: float, room: int) -> None:
        self._sheet, self._room, self.most_bytes = file.sheet, room, 0
        straighten, clockwise = file.placement.is_affine, file.placement.is_mirrored
        self._stitchers: dict[bool, Stitcher] = {
            False: PolygonStitcher(straighten, is_exact(tolerance), clockwise),
            True: LineStitcher(straighten),
        }

    def features(self, tiles: TracedTiles, halo: int, progress: Progress) -> Iterator[Features]:
        done, total = 0, Box.of(tiles.grid.image).area
        for number, box in enumerate(tiles.grid.boxes()):
            progress("writing", done, total)
            for are_lines, chains in tiles.parts(number):
                stitcher = self._stitchers[are_lines]
                stitcher.add(chains)
                if stitcher.is_due:
                    self._check_room()
                    yield stitcher.stitch((box.top - halo) * tiles.grid.image[1])
            done += box.area
        self._check_room()
        for stitcher in self._stitchers.values():
            yield stitcher.stitch(total)
        progress("writing", total, total)

    def _check_room(self) -> None:
        held = sum(stitcher.nbytes for stitcher in self._stitchers.values())
        self.most_bytes = max(self.most_bytes, WRITING_BYTES + STITCHING_FACTOR * held)
        if self.most_bytes > self._room:
            rank, x, y = max(self._stitchers.values(), key=lambda each: each.nbytes).largest()
            raise BudgetError(
                f"{self._sheet.name}: the region of {self._sheet.classes[rank].name} at "
                f"x {x}, y {y} is too complex for this budget: raise {option('memory')} or "
                f"{option('simplify')}, or leave its class out of {option('classes')}"
            )
