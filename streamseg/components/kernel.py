"""Loops over the runs of one tile, and over the seams between tiles.

Run `i` covers the pixels from `starts[i]` to `starts[i + 1]` in raster order, and lies in one row.
It belongs to part `parts[i]`, which is -1 for nodata.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.components.columns import (
    ALONG,
    AREA,
    BOTTOM,
    CLASS,
    COLOUR_SUMS,
    COLUMN_SUM,
    FIRST,
    LEAST,
    LEFT,
    MOST,
    RIGHT,
    ROW_SUM,
    SUM,
)
from streamseg.jit import inlined, kernel
from streamseg.readers.labels import NO_LABEL


@inlined
def root_of(parents: ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def unite(parents: ndarray, one: int, other: int) -> None:
    """Under the lower of their roots."""
    one, other = root_of(parents, one), root_of(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def connect(
    starts: ndarray, classes: ndarray, width: int, reach: int, parts: ndarray
) -> tuple[int, int]:
    """Number the pieces and then the inner regions, each by their first pixel; count both."""
    runs, size = len(classes), starts[-1]
    parents, on_border = np.empty(runs, np.int32), np.zeros(runs, np.bool_)
    above = row = 0
    for run in range(runs):
        start, stop, label = starts[run], starts[run + 1], classes[run]
        if start == row + width:
            row = start
        parents[run] = root = run
        if label == NO_LABEL:
            continue
        border = row == 0 or start == row or stop == row + width or row + width == size
        if row:
            while starts[above + 1] <= max(start - reach, row) - width:
                above += 1
            other, end = above, min(stop + reach, row + width) - width
            while starts[other] < end:
                if classes[other] == label:
                    joined = root_of(parents, other)
                    border |= on_border[joined]
                    parents[max(root, joined)] = min(root, joined)
                    root = min(root, joined)
                other += 1
        on_border[root] = border
    pieces = 0
    for run in range(runs):
        pieces += on_border[run] and parents[run] == run
    piece, count = 0, pieces
    for run in range(runs):
        if parents[run] != run:
            parts[run] = parts[parents[run]]
        elif classes[run] == NO_LABEL:
            parts[run] = -1
        elif on_border[run]:
            parts[run] = piece
            piece += 1
        else:
            parts[run] = count
            count += 1
    return pieces, count


@kernel
def measure(
    starts: ndarray,
    classes: ndarray,
    parts: ndarray,
    width: int,
    corner: tuple[int, int],
    image_width: int,
    rows: ndarray,
) -> None:
    """Fill zeroed rows up to AREA, or up to COLUMN_SUM where they are that long."""
    y, row = corner[0], 0
    for run in range(len(parts)):
        if starts[run] == row + width:
            y, row = y + 1, row + width
        part = parts[run]
        if part < 0:
            continue
        left, length = corner[1] + starts[run] - row, starts[run + 1] - starts[run]
        is_new = rows[part, AREA] == 0
        if is_new:
            rows[part, FIRST], rows[part, CLASS] = y * image_width + left, classes[run]
        rows[part, AREA] += length
        if rows.shape[1] > COLUMN_SUM:
            rows[part, LEFT] = left if is_new else min(left, rows[part, LEFT])
            rows[part, BOTTOM] = y + 1
            rows[part, RIGHT] = max(left + length, rows[part, RIGHT])
            rows[part, ROW_SUM] += y * length
            rows[part, COLUMN_SUM] += (2 * left + length - 1) * length >> 1


@kernel
def add_colours(starts: ndarray, parts: ndarray, pixels: ndarray, rows: ndarray) -> None:
    """`pixels` has one row for each pixel."""
    for run in range(len(parts)):
        if parts[run] >= 0:
            for channel in range(pixels.shape[1]):
                total = np.int64(0)
                for place in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
                    total += np.int64(pixels[place, channel])
                rows[parts[run], COLOUR_SUMS + channel] += total


@kernel
def outline(starts: ndarray, parts: ndarray, across: ndarray, down: ndarray) -> None:
    """The piece at each pixel of the top and bottom rows, and of the left and right columns."""
    width, height = across.shape[1], down.shape[1]
    y = row = 0
    for run in range(len(parts)):
        left, right = starts[run] - row, starts[run + 1] - row
        if y == 0:
            across[0, left:right] = parts[run]
        if y == height - 1:
            across[1, left:right] = parts[run]
        if left == 0:
            down[0, y] = parts[run]
        if right == width:
            down[1, y] = parts[run]
            y, row = y + 1, row + width


@kernel
def paint(starts: ndarray, parts: ndarray, values: ndarray, pixels: ndarray) -> None:
    """The last of `values` is for nodata."""
    for run in range(len(parts)):
        value = values[parts[run]]
        for place in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            pixels[place] = value


@inlined
def _meet(one: int, other: int, ranks: ndarray, best: ndarray) -> None:
    if one != other and one >= 0 and other >= 0:
        if ranks[other] > ranks[best[one]]:
            best[one] = other
        if ranks[one] > ranks[best[other]]:
            best[other] = one


@kernel
def best_neighbours(starts: ndarray, parts: ndarray, width: int, ranks: ndarray) -> ndarray:
    """The part of highest rank that shares a side with each. Part -1 has the lowest rank."""
    best = np.full(len(ranks) - 1, -1, np.int32)
    above = row = 0
    for run in range(len(parts)):
        if starts[run] == row + width:
            row += width
        elif run:
            _meet(parts[run], parts[run - 1], ranks, best)
        while starts[above] < starts[run + 1] - width:
            _meet(parts[run], parts[above], ranks, best)
            if starts[above + 1] > starts[run + 1] - width:
                break
            above += 1
    return best


@kernel
def follow(best: ndarray, ranks: ndarray, classes: ndarray, pieces: int, targets: ndarray) -> int:
    """Give each inner speck the fate of its best neighbour. Count those that outrank theirs."""
    stuck = 0
    for part in range(pieces, len(best)):
        if ranks[part] < 0:
            follows = ranks[best[part]] > ranks[part]
            targets[part] = targets[best[part]] if follows else classes[part]
            stuck += not follows and best[part] >= 0
    return stuck


@kernel
def join(ours: ndarray, theirs: ndarray, reach: int, rows: ndarray, parents: ndarray) -> None:
    """Unite pieces of one class that face each other along lines, under the one that is first."""
    length = ours.shape[1]
    for line in range(len(ours)):
        for place in range(length):
            one = ours[line, place]
            for facing in range(max(place - reach, 0), min(place + reach + 1, length)):
                other = theirs[line, facing]
                if one >= 0 and other >= 0 and rows[one, CLASS] == rows[other, CLASS]:
                    root, joined = root_of(parents, one), root_of(parents, other)
                    if rows[joined, FIRST] < rows[root, FIRST]:
                        root, joined = joined, root
                    parents[joined] = root


@kernel
def combine(rows: ndarray, rules: ndarray, parents: ndarray) -> None:
    """Fold every row into that of its root, and make `parents` point straight at the roots."""
    for node in range(len(rows)):
        parents[node] = root = root_of(parents, node)
        won = False
        for column in range(len(rules) if root != node else 0):
            rule, ours, theirs = rules[column], rows[root, column], rows[node, column]
            if rule == SUM:
                rows[root, column] += theirs
            elif rule == ALONG:
                rows[root, column] = theirs if won else ours
            elif won := (rule == MOST and theirs > ours) or (rule == LEAST and theirs < ours):
                rows[root, column] = theirs
