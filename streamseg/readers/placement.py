"""Where the points of an upright image lie on its map.

Points are rows of x and y in pixels, from the image's top left corner.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from streamseg.errors import InputError
from streamseg.geometry import Shape
from streamseg.readers.base import Header
from streamseg.readers.upright import Turn

Transform = Callable[[np.ndarray], np.ndarray]
SAMPLES = 17  # along each side of the image, to which a polynomial is fitted
HIGHEST_DEGREE = 6
FIT_ERROR = 1e-4  # pixels


@dataclass(frozen=True, eq=False)
class Polynomial:
    """GDAL's transforms take a microsecond for a point. This stands in for them."""

    terms: np.ndarray

    @classmethod
    def affine(cls, matrix: np.ndarray) -> Polynomial:
        return cls(np.array([[matrix[:2, 2], matrix[:2, 1]], [matrix[:2, 0], (0, 0)]], float))

    @classmethod
    def fitted(cls, transform: Transform, shape: Shape) -> Polynomial | None:
        """The simplest that agrees with `transform` all over an image, if any does."""
        points, scale = _lattice(shape), np.array(shape[::-1], float)
        placed = transform(points)
        if not np.isfinite(placed).all():
            return None
        pixel = math.hypot(*np.ptp(placed, axis=0)) / math.hypot(*shape)
        for degree in range(1, HIGHEST_DEGREE + 1):
            powers = np.argwhere(np.add.outer(*[range(degree + 1)] * 2) <= degree)
            design = ((points / scale)[:, None] ** powers).prod(axis=2)
            weights = np.linalg.lstsq(design, placed - placed[0])[0]
            if np.abs(design @ weights + placed[0] - placed).max() <= FIT_ERROR * pixel:
                terms = np.zeros((degree + 1, degree + 1, 2))
                terms[*powers.T] = weights / (scale**powers).prod(axis=1)[:, None]
                terms[0, 0] += placed[0]
                return cls(terms)
        return None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        from streamseg.readers.placement_kernel import evaluate

        placed = np.empty(points.shape)
        evaluate(self.terms, np.ascontiguousarray(points, float), placed)
        return placed


@dataclass(frozen=True, eq=False)
class Placement:
    transform: Transform
    shape: Shape
    crs: Any = None  # rasterio's
    radians: float = 0.0  # in one unit, where coordinates are longitude and latitude
    is_georeferenced: bool = False

    @classmethod
    def of(cls, name: str, header: Header) -> Placement:
        """Without georeferencing, x is the stored column and y is minus the row, as in QGIS."""
        to_stored, place = _to_stored(header), {}
        if header.metadata.geotags:
            from streamseg.readers.gdal.georeferencing import georeferencing_of

            place = georeferencing_of(header.metadata.geotags)
        if "gcps" in place:
            through_points = partial(_by_control_points, place["gcps"], to_stored)
            transform = Polynomial.fitted(through_points, header.shape)
        else:
            matrix = np.reshape(place.get("transform", np.diag([1, -1, 1])), (3, 3))
            transform = Polynomial.affine(matrix @ to_stored)
        crs = place.get("crs") or None
        radians = crs.units_factor[1] if crs and crs.is_geographic else 0.0
        found = transform and cls(transform, header.shape, crs, radians, "crs" in place)
        if not (found and found.pixel_size > 0):
            raise InputError(
                f"{name}: its georeferencing gives it no area on the map; "
                "control points must be three or more, and not in one line"
            )
        return found

    @property
    def is_affine(self) -> bool:
        return isinstance(self.transform, Polynomial) and len(self.transform.terms) == 2

    @property
    def is_mirrored(self) -> bool:
        """Whether the map, with north up, shows the image from behind."""
        return bool(self._signed_areas(self._middle)[0] > 0)

    @cached_property
    def pixel_size(self) -> float:
        """In the middle of the image, in the units of `pixel_areas`."""
        return math.sqrt(self.pixel_areas(self._middle)[0])

    def pixel_areas(self, points: np.ndarray) -> np.ndarray:
        """In the map's units, or in square metres where those are angles."""
        from streamseg.readers.placement_kernel import to_ground_areas

        areas = np.abs(self._signed_areas(points))
        if self.radians:
            to_ground_areas(areas, self.transform(points), self.radians)
        return areas

    def in_degrees(self) -> Placement:
        """Longitude and latitude in WGS 84. Longitudes run on past 180° within one image."""
        from rasterio.crs import CRS

        wgs84 = CRS.from_epsg(4326)
        if self.crs == wgs84:
            return self
        middle = _reprojected(self, wgs84, 0, self._middle)[0, 0]
        exact = partial(_reprojected, self, wgs84, middle)
        transform = Polynomial.fitted(exact, self.shape) or exact
        return Placement(transform, self.shape, wgs84, math.radians(1), True)

    @property
    def _middle(self) -> np.ndarray:
        return np.array([self.shape[::-1]]) / 2

    def _signed_areas(self, points: np.ndarray) -> np.ndarray:
        if isinstance(self.transform, Polynomial) and self.is_affine:
            across, down = (
                np.broadcast_to(self.transform.terms[at], points.shape) for at in ((1, 0), (0, 1))
            )
        else:
            across, down = (
                self.transform(points + step) - self.transform(points - step)
                for step in np.eye(2) / 2
            )
        return across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]


def libraries(header: Header) -> frozenset[str]:
    """What a placement loads."""
    return frozenset({"GDAL"} if header.metadata.geotags else ())


def _lattice(shape: Shape) -> np.ndarray:
    ys, xs = (np.linspace(0, side, SAMPLES) for side in shape)
    return np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)


def _to_stored(header: Header) -> np.ndarray:
    """Georeferencing refers to pixels as they are stored, and GDAL shows them so."""
    turn, (height, width) = Turn.to_upright(header.metadata.orientation).inverse, header.shape
    x = (-1, 0, width) if turn.flip_columns else (1, 0, 0)
    y = (0, -1, height) if turn.flip_rows else (0, 1, 0)
    return np.array([*turn.pair((x, y)), (0, 0, 1)])


def _by_control_points(gcps: Any, to_stored: np.ndarray, points: np.ndarray) -> np.ndarray:
    """As `gdalwarp` places them. NaN where the control points are too few."""
    from rasterio._err import CPLE_BaseError
    from rasterio.transform import GCPTransformer

    from streamseg.readers.gdal.source import environment

    columns, rows = Polynomial.affine(to_stored)(points).T
    try:
        with environment(), GCPTransformer(gcps) as transformer:
            return np.column_stack(transformer.xy(rows, columns, offset="ul"))
    except (CPLE_BaseError, ValueError):
        return np.full(points.shape, np.nan)


def _reprojected(source: Placement, crs: Any, middle: float, points: np.ndarray) -> np.ndarray:
    """With longitudes within 180° of `middle`. NaN where a point is not on the Earth."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    from streamseg.readers.gdal.source import environment

    try:
        with environment():
            placed = np.column_stack(transform(source.crs, crs, *source.transform(points).T))
    except CPLE_BaseError:
        return np.full(points.shape, np.nan)
    with np.errstate(invalid="ignore"):
        placed[:, 0] -= 360 * np.round((placed[:, 0] - middle) / 360)
    return placed
