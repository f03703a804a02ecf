"""An OME-Zarr 0.5 label image, copied from stored tiles."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from streamseg.store.legend import Legend, nodata_label
from streamseg.store.overviews import FACTOR
from streamseg.store.paths import StorePath
from streamseg.store.tiles import TileStore


def write(levels: Sequence[TileStore], legend: Legend, target: StorePath) -> None:
    for depth, level in enumerate(levels):
        for number, content in enumerate(level.encoded_tiles()):
            row, column = divmod(number, level.grid.columns)
            target.write(f"{depth}/c/{row}/{column}", content)
        _write_node(target / str(depth), "array", _array(level))
    # Last: where there is no rename, this file is what makes the store exist.
    attributes = {"ome": _ome(levels, legend), "streamseg": legend.record}
    _write_node(target, "group", {"attributes": attributes})


def _write_node(folder: StorePath, kind: str, fields: dict[str, Any]) -> None:
    node = {"zarr_format": 3, "node_type": kind, **fields}
    folder.write("zarr.json", json.dumps(node, indent=2).encode())


def _array(level: TileStore) -> dict[str, Any]:
    return {
        "shape": level.grid.image,
        "data_type": level.header.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": level.grid.cell}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": 0,
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
        ],
        "dimension_names": ["y", "x"],
        "attributes": {},
    }


def _ome(levels: Sequence[TileStore], legend: Legend) -> dict[str, Any]:
    """Labels lie where an OME-Zarr input does. Viewers give any other input one unit a pixel."""
    placed = legend.metadata.axes
    axes = [
        {"name": name, "type": "space"} | ({"unit": axis.unit} if axis.unit else {})
        for name, axis in zip("yx", placed, strict=True)
    ]
    datasets = [
        {
            "path": str(depth),
            "coordinateTransformations": [
                {"type": "scale", "scale": [axis.scale * FACTOR**depth for axis in placed]},
                {"type": "translation", "translation": [axis.translation for axis in placed]},
            ],
        }
        for depth in range(len(levels))
    ]
    entries = {label: (swatch.name, [*swatch.rgb, 255]) for label, swatch in legend.classes.items()}
    nodata = nodata_label(levels[0].header.dtype)
    if entries and levels[0].counts[nodata]:
        entries.setdefault(nodata, ("nodata", [0, 0, 0, 0]))
    described = {
        "colors": [{"label-value": label, "rgba": rgba} for label, (_, rgba) in entries.items()],
        "properties": [
            {"label-value": label, "name": name} for label, (name, _) in entries.items()
        ],
    }
    return {
        "version": "0.5",
        "multiscales": [{"name": "labels", "axes": axes, "datasets": datasets, "type": "nearest"}],
        "image-label": described if entries else {},
    }
