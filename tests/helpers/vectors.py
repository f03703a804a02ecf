"""Reads vectors back through GDAL, and draws strokes whose true centre lines are known."""

import dataclasses

import numpy as np
import pyogrio
import rasterio.features
import shapely
from affine import Affine

from streamseg.engine.resources import Resources

PIXELS = Affine.scale(1, -1)  # where QGIS shows a raster that has no georeferencing


def read_layer(path, layer=None, **options):
    """Each field as an array, and the geometries as `shape`."""
    meta, _, blobs, fields = pyogrio.raw.read(path, layer=layer, **options)
    return dict(zip(meta["fields"], fields, strict=True)) | {"shape": shapely.from_wkb(blobs)}


def read_all(path, kind):
    """The layers of one kind of geometry, as one."""
    layers = [read_layer(path, name) for name, found in pyogrio.list_layers(path) if found == kind]
    empty = {"shape": np.empty(0, object), "class": np.empty(0, int)}
    return (
        {name: np.concatenate([each[name] for each in layers]) for name in layers[0]}
        if layers
        else empty
    )


def burnt(features, shape, transform=PIXELS, fill=0):
    pairs = list(zip(features["shape"], features["class"].tolist(), strict=True))
    if not pairs:
        return np.full(shape, fill)
    return rasterio.features.rasterize(pairs, shape, fill, transform=transform, dtype="int32")


def force_tiles(monkeypatch, rows, columns, workers=1):
    """No real plan has other tiles than the usual squares. These put seams everywhere."""
    planned = Resources.plan
    fields = {"tile": (rows, columns), "panel": 2 * columns, "run": 5, "workers": workers}
    monkeypatch.setattr(
        Resources, "plan", lambda *given: dataclasses.replace(planned(*given), **fields)
    )


def draw(labels, line, width, label=1, cap="round"):
    """`line` is in the coordinates that `trace` gives an image without georeferencing."""
    stroke = line.buffer(width / 2, cap_style=cap)
    rasterio.features.rasterize([(stroke, label)], out=labels, transform=PIXELS)
    return line


def segment(x, y, to_x, to_y):
    return shapely.LineString([(x, -y), (to_x, -to_y)])


def spiral(x, y, radius, pitch=0, turns=1):
    """With no pitch, a ring."""
    angles = np.linspace(0, 2 * np.pi * turns, 360 * turns + 1)
    radii = radius + pitch * angles / (2 * np.pi)
    return shapely.LineString(
        np.column_stack([x + radii * np.cos(angles), radii * np.sin(angles) - y])
    )


def contours(seed, side, spacing, width):
    """Rings of a smooth hill, closest at `spacing`, and the height at each pixel in rings."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((side, side)) + 0.5
    heights = x * np.cos(seed) + y * np.sin(seed)
    for _ in range(4):
        (u, v), phase = rng.normal(size=2) / 45, rng.uniform(0, 7)
        heights += 9 * np.sin(u * x + v * y + phase)
    heights /= spacing * np.hypot(*np.gradient(heights)).max()
    distances = np.abs(heights - np.round(heights)) / np.hypot(*np.gradient(heights))
    return (distances <= width / 2).astype(np.uint8), heights


def winding(shape, pitch):
    """The x and y of the corners of one line that runs to and fro over a whole image."""
    sides = [pitch / 2 + 0.5, shape[1] - pitch / 2 + 0.5]
    rows = enumerate(np.arange(pitch / 2 + 0.5, shape[0] - pitch / 4, pitch))
    return np.array([(x, y) for number, y in rows for x in sides[:: -1 if number % 2 else 1]])
