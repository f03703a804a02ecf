"""Loops that take points from an image to its map."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel

EQUATORIAL_RADIUS, ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # of WGS 84


@kernel
def evaluate(terms: ndarray, points: ndarray, placed: ndarray) -> None:
    """`terms[i, j]` is what x to the `i` times y to the `j` adds to each coordinate."""
    degree = len(terms) - 1
    for place in range(len(points)):
        x, y = points[place, 0], points[place, 1]
        if degree == 1:
            east = terms[0, 0, 0] + terms[1, 0, 0] * x + terms[0, 1, 0] * y
            north = terms[0, 0, 1] + terms[1, 0, 1] * x + terms[0, 1, 1] * y
        else:
            east = north = 0.0
            for i in range(degree, -1, -1):
                east_part = north_part = 0.0
                for j in range(degree - i, -1, -1):
                    east_part = east_part * y + terms[i, j, 0]
                    north_part = north_part * y + terms[i, j, 1]
                east, north = east * x + east_part, north * x + north_part
        placed[place, 0], placed[place, 1] = east, north


@inlined
def ground_scales(latitude: float, radians: float) -> tuple[float, float]:
    """The metres in one unit of longitude and of latitude, where a unit is so many `radians`.

    With 0, coordinates are no angles, and stay in their own units.
    """
    if not radians:
        return 1.0, 1.0
    cosine = np.cos(latitude * radians)
    squash = 1 - ECCENTRICITY_SQUARED * (1 - cosine * cosine)
    normal = EQUATORIAL_RADIUS * radians / np.sqrt(squash)
    return normal * cosine, normal * (1 - ECCENTRICITY_SQUARED) / squash


@kernel
def to_ground_areas(areas: ndarray, placed: ndarray, radians: float) -> None:
    for place in range(len(areas)):
        across, up = ground_scales(placed[place, 1], radians)
        areas[place] *= across * up
