"""GeoPackage, with a layer and a spatial index for each class."""

from __future__ import annotations

import itertools
import os
import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamseg.errors import OutputError
from streamseg.readers.placement import Placement
from streamseg.text import printable
from streamseg.tracing.features import Features, Measures
from streamseg.tracing.formats.base import VERSION, Sheet, VectorFile, Write
from streamseg.tracing.formats.rtree import RTree, quoted

ROWS_AT_ONCE = 250  # A statement for each row takes twice as long.
LARGEST_BLOB = 999_000_000  # SQLite refuses a row of 10⁹ bytes.
RESERVED = re.compile("gpkg|sqlite_|rtree_", re.IGNORECASE)
NO_DATE = "1970-01-01T00:00:00.000Z"  # The same labels give the same bytes.
OWN_SYSTEM = 100_000  # the number for a CRS that has none from EPSG
# GDAL, and so QGIS, reads this as no CRS at all, which is what the raster has.
NO_SYSTEM = (
    "Undefined SRS",
    99_999,
    "GDAL",
    99_999,
    'LOCAL_CS["Undefined SRS",LOCAL_DATUM["unknown",32767],UNIT["unknown",0],'
    'AXIS["Easting",EAST],AXIS["Northing",NORTH]]',
)
RTREE = "gpkg_rtree_index", "http://www.geopackage.org/spec120/#extension_rtree", "write-only"


class GeoPackage(VectorFile):
    def __init__(self, path: str, sheet: Sheet, placement: Placement) -> None:
        super().__init__(path, sheet, placement)
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._database.executescript(Path(__file__).with_suffix(".sql").read_text())
        system = _system(placement.crs)
        self._system, self._layers = system[1], dict[object, _Layer]()
        self._database.execute(
            "INSERT OR IGNORE INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)", system
        )
        for rank in sheet.classes.expected:
            self._layer(rank, sheet.has_lines and sheet.classes[rank].is_stroke)

    @classmethod
    def check_free(cls, location: str) -> None:
        """SQLite would apply the old file's log to the new one."""
        for log in (f"{location}-wal", f"{location}-journal"):
            if os.path.exists(log):
                raise OutputError(
                    f"{location} is open in another program: close it, or remove {log}"
                )

    def encode(self, block: Features, measures: Measures) -> Iterator[Write]:
        from streamseg.tracing.formats import blob_kernel as kernel

        sizes = kernel.POINT_BYTES * np.diff(block.starts[block.firsts]) + kernel.FEATURE_BYTES
        sizes += kernel.COUNT_BYTES * (np.diff(block.firsts) + (not block.are_lines))
        if sizes.max() > LARGEST_BLOB:
            raise OutputError(f"{self.sheet.name}: a region has too many points for a GeoPackage")
        layout = block.starts, block.firsts, measures.bounds.ravel().view(np.uint8), block.are_lines
        overhead, offset = int(sizes.sum()) - kernel.POINT_BYTES * len(block.points), 0
        insert = partial(self._insert, int(block.ranks[0]), block.are_lines, measures)
        for coordinates, *places in block.stretches(self.placement.transform):
            blobs, floats = bytearray(coordinates.nbytes + overhead), coordinates.ravel().view("u1")
            size = kernel.pack(floats, *places, *layout, self._system, np.frombuffer(blobs, "u1"))
            if len(coordinates) == len(block.points):
                cuts = itertools.pairwise([0, *sizes.cumsum().tolist()])
                yield partial(insert, [blobs[start:stop] for start, stop in cuts], "?")
                continue
            if not offset:  # A huge feature is never whole in memory.
                yield partial(insert, sizes.tolist(), "zeroblob(?)")
            yield partial(self._fill, int(block.ranks[0]), block.are_lines, offset, blobs[:size])
            offset += size

    def finish(self) -> None:
        if not self._layers:  # GDAL refuses a file without any.
            self._layers[None] = _Layer(self._database, "empty", self.sheet.has_lines, self._system)
        for layer in self._layers.values():
            layer.finish()
        self._database.execute("COMMIT")

    def close(self) -> None:
        self._database.close()

    def _insert(
        self, rank: int, are_lines: bool, measures: Measures, blobs: list[Any], mark: str
    ) -> None:
        traced = self.sheet.classes[rank]
        self._layer(rank, are_lines).insert(traced.label, traced.name, measures, blobs, mark)

    def _fill(self, rank: int, are_lines: bool, offset: int, content: bytearray) -> None:
        layer = self._layer(rank, are_lines)
        with self._database.blobopen(layer.name, "geom", layer.count) as blob:
            blob.seek(offset)
            blob.write(content)

    def _layer(self, rank: int, are_lines: bool) -> _Layer:
        key = are_lines, self.sheet.classes.share_a_layer or rank
        if key not in self._layers:
            name = printable(self.sheet.layer_of(rank, are_lines))
            name = f"class {name}" if RESERVED.match(name) else name
            taken = {layer.name.lower() for layer in self._layers.values()}
            names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
            name = next(free for free in names if free.lower() not in taken)
            self._layers[key] = _Layer(self._database, name, are_lines, self._system)
        return self._layers[key]


class _Layer:
    def __init__(
        self, database: sqlite3.Connection, name: str, are_lines: bool, system: int
    ) -> None:
        self._database, self.name, self.count, self._system = database, name, 0, system
        self._extent = np.array([np.inf, np.inf, -np.inf, -np.inf])
        kind, fields = (
            ("LINESTRING", "length REAL, width REAL") if are_lines else ("POLYGON", "area REAL")
        )
        # Only in the last column does SQLite leave room for a blob without making it in memory.
        database.execute(
            f"CREATE TABLE {quoted(name)} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, "
            f"class INTEGER, name TEXT, {fields}, geom {kind})"
        )
        database.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", (name, kind, system)
        )
        database.execute("INSERT INTO gpkg_extensions VALUES (?, 'geom', ?, ?, ?)", (name, *RTREE))
        self._index = RTree(database, name)

    def insert(
        self, label: int, name: str, measures: Measures, blobs: list[Any], mark: str
    ) -> None:
        """`mark` is the SQL that makes a geometry of each of `blobs`."""
        columns = [*(values.tolist() for values in measures.fields.values()), blobs]
        cells, width = list(itertools.chain.from_iterable(zip(*columns, strict=True))), len(columns)
        row = f"(NULL, ?1, ?2, {'?, ' * (width - 1)}{mark})"
        done = 0
        for rows in (ROWS_AT_ONCE, 1):
            statement = f"INSERT INTO {quoted(self.name)} VALUES {', '.join([row] * rows)}"
            starts = range(done, len(cells) - rows * width + 1, rows * width)
            batches = ([label, name, *cells[start : start + rows * width]] for start in starts)
            self._database.executemany(statement, batches)
            done += len(starts) * rows * width
        self.count += len(blobs)
        self._index.add(measures.bounds)
        self._extent[:2] = np.minimum(self._extent[:2], measures.bounds[:, ::2].min(axis=0))
        self._extent[2:] = np.maximum(self._extent[2:], measures.bounds[:, 1::2].max(axis=0))

    def finish(self) -> None:
        self._index.finish()
        extent = self._extent.tolist() if self.count else [None] * 4
        self._database.execute(
            "INSERT INTO gpkg_contents VALUES (?1, 'features', ?1, ?, ?, ?, ?, ?, ?, ?)",
            (self.name, f"streamseg vectors {VERSION}", NO_DATE, *extent, self._system),
        )


def _system(crs: Any) -> tuple[str, int, str, int, str]:
    """A row of gpkg_spatial_ref_sys."""
    if crs is None:
        return NO_SYSTEM
    from streamseg.readers.gdal.source import environment

    with environment():
        definition, code = crs.to_wkt(), crs.to_epsg(confidence_threshold=100)
    number = code or OWN_SYSTEM
    return definition.split('"')[1], number, "EPSG" if code else "NONE", number, definition
