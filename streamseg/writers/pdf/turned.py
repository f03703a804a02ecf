"""Labels as a frame shows them. Outlines are interpolated, so that a turn leaves no steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamseg.engine.plan import TILE
from streamseg.geometry import Box, Grid
from streamseg.readers import Patch, Source
from streamseg.writers.framing import Frame

COVERED = 255


def framed_labels(frame: Frame, labels: Source, wanted: Sequence[Sequence[int]]) -> Source:
    """`wanted` has groups of labels, such as the inks. A later group lies over an earlier one."""
    return _Turned(frame, labels, wanted) if frame.degrees else frame.view(labels)


class _Turned(Source):
    def __init__(self, frame: Frame, labels: Source, wanted: Sequence[Sequence[int]]) -> None:
        self._frame, self._labels, self._wanted = frame, labels, wanted
        self.name, self.header = labels.name, replace(labels.header, shape=frame.shape)

    def read(self, box: Box) -> Patch:
        labels = np.zeros((*box.shape, 1), np.uint8)
        for part in Grid(box.shape, (2 * TILE, TILE)).boxes():
            for group in filter(None, self._wanted):
                views = (self._frame.view(_Where(self._labels, label), 0) for label in group)
                shares = [view.read(part.moved(box.top, box.left)).pixels for view in views]
                covered = np.sum(shares, axis=0, dtype=np.uint16) > COVERED // 2
                most = np.argmax([share[covered] for share in shares], axis=0)
                labels[part.slices][covered] = np.take(group, most)
        return Patch(labels)


class _Where(Source):
    def __init__(self, labels: Source, label: int) -> None:
        self._labels, self._label = labels, label
        self.name, self.header = labels.name, labels.header

    def read(self, box: Box) -> Patch:
        return Patch(np.uint8(COVERED) * (self._labels.read(box).pixels == self._label))
