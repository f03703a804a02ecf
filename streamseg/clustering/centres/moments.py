"""Weighted sums of the points, added as whole numbers so that no order of adding can show."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamseg.clustering.centres.points import Points
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.store.checkpoints import Totals


class Moments(NamedTuple):
    sums: np.ndarray  # for each cluster: its mass, its sums in levels, and any sums of products
    objective: float  # the mean for a pixel


def soft_moments(
    points: Points, kernel: str, centres: np.ndarray, *settings: Any, products: bool = False
) -> Moments:
    """The sums of the kernel of this name in `soft_kernel`, which takes these settings."""
    from streamseg.clustering.centres.soft_kernel import (
        COST_UNIT,
        DIGIT_BITS,
        PIECE_BITS,
        PULL_BITS,
    )

    channels = centres.shape[1]
    measure = partial(_soft_sums, kernel, _features(channels, products), centres, settings)
    (pieces,) = points.sum("iteration", measure)
    digit, piece = np.indices(pieces.shape[:2]).astype(object)
    exact = np.tensordot(1 << DIGIT_BITS * digit + PIECE_BITS * piece, pieces.astype(object))
    cost = COST_UNIT * (exact[-2, 0] + exact[-1, 0] / (1 << PULL_BITS))
    columns = [exact[:-2, :1], exact[:-2, 1 : 1 + channels] / 257]
    if products:
        halves = exact[:-2, 1 + channels :]
        triangle = (halves[:, ::2] << 16) + halves[:, 1::2]
        places = np.zeros((channels, channels), int)
        places[np.tril_indices(channels)] = np.arange(triangle.shape[1])
        columns.append(triangle[:, np.maximum(places, places.T).ravel()] / 257**2)
    return Moments(np.hstack(columns).astype(float) / (1 << PULL_BITS), cost / points.pixels)


def soft_demand(clusters: int, channels: int, products: bool) -> Demand:
    features = _features(channels, products)
    totals, block = 120 * (clusters + 2) * features, 2048 * (2 * clusters + channels + features)
    return Demand(worker_bytes=5 * totals + block, shared_bytes=8 * totals)


def _features(channels: int, products: bool) -> int:
    return 1 + channels + products * channels * (channels + 1)


def _soft_sums(
    kernel: str,
    features: int,
    centres: np.ndarray,
    settings: tuple[Any, ...],
    values: np.ndarray,
    counts: np.ndarray,
) -> Totals:
    from streamseg.clustering.centres import soft_kernel

    shape = soft_kernel.DIGITS, soft_kernel.PIECES, len(centres) + 2, features
    totals = np.zeros(shape, np.int64)
    getattr(soft_kernel, kernel)(values, counts, frozen(centres), *settings, totals)
    return (totals,)
