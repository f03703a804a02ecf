"""The viewer's loops over pixels.

A *summary* is labels, reduced without losing a thin line. Each of its pixels has `SLOTS` pairs of
a class and how much of the pixel that covers, in 255ths. The background covers the rest.

Whatever NumPy can do is left to it: array expressions take numba far more memory to compile.
"""

from __future__ import annotations

import numpy as np
from PIL import Image
from PIL.Image import Resampling

from streamseg.geometry import ceil_div
from streamseg.jit import kernel

SLOTS = 4
HAIRLINE = 0.3  # the opacity of a line of one pixel, however far it is reduced
CELL = 32  # pixels, over which the paper's own colour is averaged
CONTRAST = 2.0  # of what was discarded, against the paper around it
EMPHASIS = 0.5  # the weight of a block's strongest mark against its mean


@kernel
def summarise(
    fine: np.ndarray, factor: int, background: int, rarity: np.ndarray, summary: np.ndarray
) -> None:
    """From labels or from a finer summary, into zeros. Rare classes win the slots most easily."""
    height, width, channels = fine.shape
    covers, present = np.zeros(256, np.int32), np.zeros(256, np.uint8)
    for row in range(summary.shape[0]):
        top, bottom = row * factor, min(row * factor + factor, height)
        for column in range(summary.shape[1]):
            left, right = column * factor, min(column * factor + factor, width)
            count = 0
            for y in range(top, bottom):
                for x in range(left, right):
                    for at in range(0, channels, 2):
                        label = fine[y, x, at]
                        cover = fine[y, x, at + 1] if channels > 1 else 255
                        if label == background or cover == 0:
                            break
                        if covers[label] == 0:
                            present[count] = label
                            count += 1
                        covers[label] += cover
            while count > SLOTS:  # The largest class takes over the cover of the one that goes.
                least = largest = 0
                for n in range(count):
                    label, other = present[n], present[least]
                    if covers[label] * rarity[label] < covers[other] * rarity[other]:
                        least = n
                gone, count = present[least], count - 1
                present[least] = present[count]
                for n in range(count):
                    if covers[present[n]] > covers[present[largest]]:
                        largest = n
                covers[present[largest]] += covers[gone]
                covers[gone] = 0
            area = np.uint32((bottom - top) * (right - left))
            for n in range(count):
                label = present[n]
                cover = np.uint32(covers[label] + area // 2) // area
                summary[row, column, 2 * n] = label
                summary[row, column, 2 * n + 1] = min(max(cover, 1), 255)
                covers[label] = 0


def opacities_at(step: int) -> np.ndarray:
    """Of marks, by their cover. They count for more where they are thin."""
    covers = np.arange(256, dtype=np.float32) / 255
    return HAIRLINE * np.minimum(covers * step, 1) + (1 - HAIRLINE) * covers


@kernel
def paint(
    summary: np.ndarray,
    opacities: np.ndarray,
    background: int,
    colours: np.ndarray,
    is_mark: np.ndarray,
    picture: np.ndarray,
) -> None:
    """Grounds count by their cover, and marks lie over them."""
    for y in range(summary.shape[0]):
        for x in range(summary.shape[1]):
            red, green, blue = (
                colours[background, 0],
                colours[background, 1],
                colours[background, 2],
            )
            mark_red = mark_green = mark_blue = weights = np.float32(0)
            marked = 0
            for at in range(0, 2 * SLOTS, 2):
                label, cover = summary[y, x, at], summary[y, x, at + 1]
                if cover == 0:
                    break
                if is_mark[label]:
                    weight = opacities[cover]
                    mark_red += weight * colours[label, 0]
                    mark_green += weight * colours[label, 1]
                    mark_blue += weight * colours[label, 2]
                    weights += weight
                    marked += cover
                else:
                    weight = np.float32(cover) * np.float32(1 / 255)
                    red += weight * (colours[label, 0] - colours[background, 0])
                    green += weight * (colours[label, 1] - colours[background, 1])
                    blue += weight * (colours[label, 2] - colours[background, 2])
            if marked:
                opacity = opacities[min(marked, 255)]
                red += opacity * (mark_red / weights - red)
                green += opacity * (mark_green / weights - green)
                blue += opacity * (mark_blue / weights - blue)
            picture[y, x, 0] = min(max(red + 0.5, 0), 255)
            picture[y, x, 1] = min(max(green + 0.5, 0), 255)
            picture[y, x, 2] = min(max(blue + 0.5, 0), 255)


@kernel
def emphasise(fine: np.ndarray, factor: int, is_negative: bool, small: np.ndarray) -> None:
    """Reduce RGB. Each block leans towards its darkest pixel, or its lightest on a negative."""
    height, width, _ = fine.shape
    flip = 0 if is_negative else 255
    for row in range(small.shape[0]):
        top, bottom = row * factor, min(row * factor + factor, height)
        for column in range(small.shape[1]):
            left, right = column * factor, min(column * factor + factor, width)
            red = green = blue = 0
            strongest, mark_y, mark_x = 0, top, left
            for y in range(top, bottom):
                for x in range(left, right):
                    r, g, b = fine[y, x, 0], fine[y, x, 1], fine[y, x, 2]
                    red, green, blue = red + r, green + g, blue + b
                    strength = (r ^ flip) + (g ^ flip) + (b ^ flip)
                    if strength > strongest:
                        strongest, mark_y, mark_x = strength, y, x
            weight = (1 - EMPHASIS) / ((bottom - top) * (right - left))
            small[row, column, 0] = weight * red + EMPHASIS * fine[mark_y, mark_x, 0] + 0.5
            small[row, column, 1] = weight * green + EMPHASIS * fine[mark_y, mark_x, 1] + 0.5
            small[row, column, 2] = weight * blue + EMPHASIS * fine[mark_y, mark_x, 2] + 0.5


def wiped(scan: np.ndarray, kept: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """The scan with the paper around them in place of the kept pixels, and more contrast."""
    height, width = kept.shape
    sums = np.zeros((ceil_div(height, CELL), ceil_div(width, CELL), 4), np.int32)
    _sum_paper(scan, kept, sums)
    # A cell that is nearly all kept leans on the whole tile, and such a tile on the page's paper.
    totals = sums.sum(axis=(0, 1))
    usual = (totals[:3] + CELL * paper) / (totals[3] + CELL)
    cells = np.rint((sums[..., :3] + CELL * usual) / (sums[..., 3:] + CELL)).astype(np.uint8)
    part = 0, 0, width / CELL, height / CELL
    picture = np.array(Image.fromarray(cells).resize((width, height), Resampling.BILINEAR, part))
    _add_marks(scan, kept, picture)
    return picture


@kernel
def _sum_paper(scan: np.ndarray, kept: np.ndarray, sums: np.ndarray) -> None:
    for y in range(kept.shape[0]):
        for x in range(kept.shape[1]):
            if not kept[y, x]:
                for channel in range(3):
                    sums[y // CELL, x // CELL, channel] += scan[y, x, channel]
                sums[y // CELL, x // CELL, 3] += 1


@kernel
def _add_marks(scan: np.ndarray, kept: np.ndarray, ground: np.ndarray) -> None:
    for y in range(kept.shape[0]):
        for x in range(kept.shape[1]):
            if not kept[y, x]:
                for channel in range(3):
                    level = CONTRAST * scan[y, x, channel] - (CONTRAST - 1) * ground[y, x, channel]
                    ground[y, x, channel] = min(max(level, 0), 255)
