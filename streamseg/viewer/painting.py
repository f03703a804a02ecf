"""Turns labels into the pictures that the viewer shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.geometry import Box
from streamseg.review.colours import clear_colours
from streamseg.review.explanations import OUTSIDE
from streamseg.review.record import Share, extremes
from streamseg.store.legend import rgb_of
from streamseg.text import printable

UNLISTED = 255  # the entry for all classes of wide labels that there is no room to list
UNLISTED_COLOUR, HIDDEN_COLOUR = "#808080", "#e8e8e8"
RARE = 0.1  # A cluster with a smaller share is drawn as marks are.


class Style(NamedTuple):
    hidden: frozenset[int] = frozenset()  # labels
    is_natural: bool = False  # whether classes have their own colours, or clear ones


class Painter:
    """It works on *entries* of one byte, which for 8-bit labels are the labels themselves."""

    def __init__(self, classes: Sequence[Share], dtype: Any) -> None:
        is_wide = np.dtype(dtype).itemsize > 1
        self.classes = extremes(classes, UNLISTED - 1) if is_wide else list(classes)
        self._clear = clear_colours(self.classes)
        self._by_entry = {n if is_wide else c.label: c for n, c in enumerate(self.classes)}
        self._entries = np.full(1 << 16, UNLISTED, np.uint8) if is_wide else None
        self._rarity, self.is_kept = np.ones(256, np.float32), np.zeros(256, bool)
        for entry, each in self._by_entry.items():
            self._rarity[entry] = max(each.share, 1e-6) ** -0.5
            self.is_kept[entry] = each.kind not in ("paper", OUTSIDE)
            if self._entries is not None:
                self._entries[each.label] = entry
        ranked = sorted(self._by_entry.items(), key=lambda e: (e[1].kind != "paper", -e[1].pixels))
        self._background, self.background = ranked[0]

    def entries(self, labels: np.ndarray) -> np.ndarray:
        return labels if self._entries is None else self._entries.take(labels)

    def summarise(self, fine: np.ndarray, factor: int) -> np.ndarray:
        from streamseg.viewer import kernels

        shape = Box(0, 0, *fine.shape[:2]).reduced(factor).shape
        summary = np.zeros((*shape, 2 * kernels.SLOTS), np.uint8)
        kernels.summarise(frozen(fine), factor, self._background, self._rarity, summary)
        return summary

    def paint(self, tile: np.ndarray, step: int, style: Style) -> np.ndarray:
        """RGB, from entries or from a summary."""
        palette, is_mark = self._palette(style)
        if tile.shape[2] == 1:
            return palette.take(tile[..., 0], axis=0)
        from streamseg.viewer import kernels

        picture = np.empty((*tile.shape[:2], 3), np.uint8)
        opacities, colours = kernels.opacities_at(step), palette.astype(np.float32)
        kernels.paint(frozen(tile), opacities, self._background, colours, is_mark, picture)
        return picture

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "label": each.label,
                "name": printable(each.name),
                "kind": each.kind,
                "share": each.share,
                "natural": each.colour,
                "clear": self._clear[each.label],
                "about": each.about,
            }
            for each in self.classes
        ]

    def _palette(self, style: Style) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's colour, and whether it is a mark that is shown."""

        def colour(each: Share) -> str:
            if each.label not in style.hidden:
                return each.colour if style.is_natural else self._clear[each.label]
            is_on_paper = self.background.kind == "paper" and each is not self.background
            return colour(self.background) if is_on_paper else HIDDEN_COLOUR

        rest = HIDDEN_COLOUR if style.hidden else UNLISTED_COLOUR
        palette, is_mark = np.full((256, 3), rgb_of(rest), np.uint8), np.zeros(256, bool)
        for entry, each in self._by_entry.items():
            palette[entry] = rgb_of(colour(each))
            is_thin = each.kind == "ink" if each.kind else each.share < RARE
            is_mark[entry] = is_thin and each.label not in style.hidden
        return palette, is_mark
