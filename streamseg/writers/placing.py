"""The georeferencing of a picture that has been cropped, turned or set upright."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.geometry import Shape
from streamseg.readers import Metadata
from streamseg.readers.upright import Turn
from streamseg.writers.framing import Frame

CONTROL_POINTS = 9  # along each side, where they stand in for a sensor's model


def placed(metadata: Metadata, frame: Frame) -> Metadata:
    """The metadata of the upright pixels in the frame."""
    if frame.is_whole and metadata.orientation == 1:
        return metadata
    starts = (frame.matrix @ [0.5, 0.5, 1])[1::-1] - 0.5
    down, across = (
        axis._replace(translation=axis.translation + axis.scale * float(start))
        for axis, start in zip(metadata.axes, starts, strict=True)
    )
    geotags = metadata.geotags and _moved(metadata, frame)
    return replace(metadata, orientation=1, geotags=geotags, axes=(down, across))


def _moved(metadata: Metadata, frame: Frame) -> Any:
    from rasterio import Affine

    from streamseg.readers.gdal.georeferencing import georeferencing_of, geotags_of_place

    place = georeferencing_of(metadata.geotags)
    to_stored = _to_stored(metadata.orientation, frame.scan) @ frame.matrix
    if sensor := place.pop("rpcs", None):
        if metadata.orientation == 1 and not frame.degrees:
            sensor.samp_off -= float(to_stored[0, 2])
            sensor.line_off -= float(to_stored[1, 2])
            place["rpcs"] = sensor
        elif not place:  # Its polynomials cannot be turned.
            place = {"gcps": _control_points(sensor, to_stored, frame.shape), "crs": "EPSG:4326"}
    if "transform" in place:
        place["transform"] = Affine(*(np.reshape(place["transform"], (3, 3)) @ to_stored).flat[:6])
    for point in place.get("gcps", ()):
        point.col, point.row, _ = np.linalg.solve(to_stored, [point.col, point.row, 1]).tolist()
    return geotags_of_place(place)


def _to_stored(orientation: int, upright: Shape) -> np.ndarray:
    """Georeferencing refers to the pixels in their stored order."""
    turn, (height, width) = Turn.to_upright(orientation).inverse, upright
    x = [-1, 0, width] if turn.flip_columns else [1, 0, 0]
    y = [0, -1, height] if turn.flip_rows else [0, 1, 0]
    return np.array([*turn.pair((x, y)), [0, 0, 1]], float)


def _control_points(sensor: Any, to_stored: np.ndarray, shape: Shape) -> list[Any]:
    from rasterio.control import GroundControlPoint
    from rasterio.transform import RPCTransformer

    y, x = (grid.ravel() for grid in np.meshgrid(*np.linspace(0, shape, CONTROL_POINTS).T))
    columns, rows, _ = to_stored @ [x, y, np.ones_like(x)]
    heights = np.full_like(x, sensor.height_off)
    with RPCTransformer(sensor) as transformer:
        places = transformer.xy(rows, columns, heights, offset="ul")
    points = np.array([rows, columns, *places, heights]).T.tolist()
    return [GroundControlPoint(*point) for point in points]
