"""An OME-Zarr 0.5 label image, copied from stored tiles."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from streamseg.engine.chunk_folder import write_chunk_folder
from streamseg.engine.job import Job
from streamseg.readers import Metadata
from streamseg.store.legend import Legend, nodata_label
from streamseg.store.overviews import FACTOR
from streamseg.store.paths import StorePath
from streamseg.store.receipts import Fingerprint
from streamseg.store.tiles import TileStore


def write(job: Job, levels: Sequence[TileStore], legend: Legend, target: StorePath) -> Fingerprint:
    attributes = {"ome": _ome(levels, legend), "streamseg": legend.record}
    return write_store(job, levels, attributes, target)


def write_store(
    job: Job, levels: Sequence[TileStore], attributes: dict[str, Any], target: StorePath
) -> Fingerprint:
    chunks, nodes = {}, {}
    for depth, level in enumerate(levels):
        chunks[f"{depth}/c" + "/0" * (level.header.channels > 1)] = level
        nodes[f"{depth}/zarr.json"] = _node("array", _array(level))
    # Last: where there is no rename, this file is what makes the store exist.
    nodes["zarr.json"] = _node("group", {"attributes": attributes})
    return write_chunk_folder(job, chunks, nodes, target)


def _node(kind: str, fields: dict[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": kind, **fields}, indent=2).encode()


def _array(level: TileStore) -> dict[str, Any]:
    """OME-Zarr names the channels first. A tile holds them last, which a codec can say."""
    channels = [level.header.channels] * (level.header.channels > 1)
    chunk = [*channels, *level.grid.cell]
    return {
        "shape": [*channels, *level.grid.image],
        "data_type": level.header.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": 0,
        "codecs": [
            *[{"name": "transpose", "configuration": {"order": [1, 2, 0]}}] * len(channels),
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
        ],
        "dimension_names": list("cyx"[-len(chunk) :]),
        "attributes": {},
    }


def multiscale(
    levels: Sequence[TileStore], metadata: Metadata, name: str, reduction: str
) -> dict[str, Any]:
    """It lies where an OME-Zarr input does. Viewers give any other input one unit a pixel."""
    placed, channel = metadata.axes, levels[0].header.channels > 1
    axes = [{"name": "c", "type": "channel"}] * channel + [
        {"name": letter, "type": "space"} | ({"unit": axis.unit} if axis.unit else {})
        for letter, axis in zip("yx", placed, strict=True)
    ]
    datasets = []
    for depth in range(len(levels)):
        scale = [1.0] * channel + [axis.scale * FACTOR**depth for axis in placed]
        inset = (FACTOR**depth - 1) / 2 * (reduction == "mean")  # of a mean's centre
        start = [0.0] * channel + [axis.translation + inset * axis.scale for axis in placed]
        steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": start}]
        datasets.append({"path": str(depth), "coordinateTransformations": steps})
    entry = {"name": name, "axes": axes, "datasets": datasets, "type": reduction}
    return {"version": "0.5", "multiscales": [entry]}


def _ome(levels: Sequence[TileStore], legend: Legend) -> dict[str, Any]:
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
    image = multiscale(levels, legend.metadata, "labels", "nearest")
    return image | {"image-label": described if entries else {}}
