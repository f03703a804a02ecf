"""Pools of pages in the form that each network sees, and batches cut from them."""

from __future__ import annotations

from collections import deque

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from streamseg.documents.features import BLOCK, BREADTH, FEATURES, PIXELS, block_means, features_of
from streamseg.documents.ground import ground_of, style_of
from streamseg.documents.layout import layout_features
from streamseg.documents.morphology import dilated, opened, smoothed
from streamseg.documents.survey import PROBE, Cells, survey_tile
from streamseg.geometry import Box, Shape
from streamseg.training.chance import Chance, in_levels, resized, unit, zoomed
from streamseg.training.sheet import Sheet

CROP = 36  # blocks
CROPS = 13
STROKE_PAGES, LAYOUT_PAGES = 2400, 4000
THUMBNAIL_BATCHES = (  # how many, and their shape; the last are cuttings, such as a single word
    *[(8, (256, 192)), (7, (240, 272)), (7, (304, 208)), (5, (368, 272)), (7, (192, 288))] * 3,
    (8, (96, 400)),
    (16, (48, 144)),
)
LETTERING_REACH = 10  # pixels
UNJUDGED, PAPER, INK, SPINE = -1, 0, 1, 2  # A mark's spine is its darkest part.
SPINE_DARKNESS = 0.85


def _shares(mask: np.ndarray, shape: Shape) -> np.ndarray:
    return unit(resized(mask * np.uint8(255), shape, Image.Resampling.BOX))


class StrokeExamples:
    def __init__(self, chance: Chance) -> None:
        self.chance = chance
        self._pages: deque[Tensor] = deque(maxlen=STROKE_PAGES)

    def add(self, sheet: Sheet, times: int = 1) -> None:
        """The ground and the hints are as coarse and as fallible as the layout makes them."""
        chance = self.chance
        shape = sheet.shape[0] // PROBE * PROBE, sheet.shape[1] // PROBE * PROBE
        if min(shape) < CROP * BLOCK:
            return
        sheet, blocks = sheet.part(Box.of(shape)), (shape[0] // BLOCK, shape[1] // BLOCK)
        planes, positive = sheet.pixels.copy(), ~sheet.negative
        # Where the layout misses light lettering, it must stay legible as holes in a dark patch.
        judged = positive | dilated(sheet.ink & sheet.negative, LETTERING_REACH)
        ink = sheet.ink ^ sheet.negative
        if sheet.negative.any() and chance(0.25):
            planes, positive, judged, ink = ~planes, sheet.negative, sheet.negative, sheet.ink
        side = PROBE * chance.weighted({1: 7, 2: 2, 4: 1})
        cells = Cells.of(survey_tile(planes, Box.of(shape), side)[1], negative=False)
        grid = cells.low.shape
        solid = opened(sheet.ink & positive, chance.pick([6, 9, 14, 20, 28]))
        ground = ground_of(cells, _shares(solid, grid) > 0.3)
        written = _shares(positive & ~sheet.surround & ~sheet.picture, grid) > 0.9
        style = style_of(cells, ground, written)
        style = style._replace(contrast=style.contrast * chance.scale(0.9, 1.1))
        hint = _shares(solid, blocks) - _shares(sheet.picture, blocks) * chance.pick([1, 1, 0.7])
        if chance(0.08):
            hint -= chance.noise(blocks, 60).clip(0, 1)
        hint = smoothed(hint.clip(-1, 1), chance.whole(1, 3))
        features = features_of(planes, block_means(planes), resized(ground, blocks), hint, style)
        darkness = np.maximum(resized(ground[1], shape) - planes[len(planes) // 2], 0)
        spine = ink & (darkness > SPINE_DARKNESS * dilated(darkness * ink, 2))
        truth = torch.from_numpy(
            np.select([~judged | sheet.unjudged, spine], [UNJUDGED, SPINE], ink).astype(np.float32)
        )
        both = torch.cat(
            [torch.from_numpy(features), functional.pixel_unshuffle(truth[None], BLOCK)]
        )
        self._pages.extend([both.bfloat16().permute(1, 2, 0).contiguous()] * times)

    def batch(self) -> tuple[Tensor, Tensor]:
        """Features, and truth from UNJUDGED to SPINE."""
        crops = torch.stack([self._crop() for _ in range(CROPS)])
        features, truth = crops.split([FEATURES, PIXELS], -1)
        return features.contiguous().permute(0, 3, 1, 2), truth.float().permute(0, 3, 1, 2)

    def _crop(self) -> Tensor:
        """Of two places, that with more going on."""
        page, crops = self.chance.pick(self._pages), []
        for _ in range(2):
            top, left = (self.chance.whole(0, size - CROP) for size in page.shape[:2])
            crops.append(page[top : top + CROP, left : left + CROP])
        return max(crops, key=lambda crop: min(crop[..., [0, BREADTH]].abs().mean().item(), 0.05))


class LayoutExamples:
    def __init__(self, chance: Chance) -> None:
        self.chance = chance
        self._pages: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=LAYOUT_PAGES)

    def add(self, sheet: Sheet) -> None:
        parts = [sheet.surround, sheet.fill & ~sheet.picture, sheet.picture, sheet.negative]
        truth = np.stack([*parts, opened(sheet.ink, 6)]) * np.uint8(255)
        self._pages.append((zoomed(sheet.pixels, 0.45), zoomed(truth, 0.22)))

    def batch(self) -> tuple[Tensor, Tensor]:
        count, shape = self.chance.pick(THUMBNAIL_BATCHES)
        pixels, truth = zip(*(self._thumbnail(shape) for _ in range(count)), strict=True)
        features = torch.from_numpy(np.stack([layout_features(image) for image in pixels]))
        return features.to(torch.bfloat16, memory_format=torch.channels_last), torch.from_numpy(
            unit(np.stack(truth))
        )

    def _thumbnail(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        chance = self.chance
        pixels, truth = chance.pick(self._pages)
        height, width = pixels.shape[1:]
        shares = np.ones(2)
        if min(shape) < 128 or chance(0.12):
            shares = np.minimum(np.divide(shape, (height, width)) / chance.scale(0.8, 2), 1)
        top, left = (chance.between(0, 1 - share) for share in shares)
        window = np.array([left, top, left + shares[1], top + shares[0]])
        pixels, truth = (
            _cut(pixels, window, shape),
            _cut(truth, window, (shape[0] // 2, shape[1] // 2)),
        )
        pixels = np.broadcast_to(pixels, (3, *shape))
        tones = np.linspace(0, 1, 256) ** chance.scale(0.8, 1.3) * chance.between(0.8, 1.2)
        if not truth[2].any() and chance(
            0.3 if truth[3].any() else 0.06
        ):  # a negative, often of high contrast
            tones = 1 - tones * (chance.between(1, 1.8) if chance(0.6) else 1)
            truth[3] = ~truth[3]
        pixels = in_levels(tones)[pixels]
        for axis in (1, 2):
            if chance(0.5):
                pixels, truth = np.flip(pixels, axis), np.flip(truth, axis)
        return pixels, truth


def _cut(planes: np.ndarray, window: np.ndarray, shape: Shape) -> np.ndarray:
    """`window` is left, top, right and bottom, as shares of the planes' sides."""
    box = tuple(window.clip(0, 1) * np.tile(planes.shape[:0:-1], 2))
    images = (Image.fromarray(plane) for plane in planes)
    return np.stack(
        [np.asarray(i.resize(shape[::-1], Image.Resampling.BILINEAR, box)) for i in images]
    )
