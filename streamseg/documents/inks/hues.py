"""How many colours a page's marks have.

Candidates are the peaks of the hues' density, so a rare ink counts as much as a common one. As in
AKM they are taken in turn, and kept if they differ from all that are kept.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamseg.documents.inks.colour import STAIN, leeway
from streamseg.documents.inks.marks import STEADY, blur_of
from streamseg.geometry import ceil_div

HUE_GAP = 0.08  # Hues nearer than this are one colour.
BANDWIDTH = 0.016  # of the density
CORE = 2.5  # bandwidths around a peak
FEWEST_MARKS = 8
VALLEY, CHANCE = 0.5, 2.0  # A valley is under this share of its peak, by this many deviations.
PURE = 0.4  # of the way to the nearest ink: the most that hue varies within an ink's marks
BROWNING = 1.6  # One pen runs from black to brown as it thins, so the gap is wider that way.
# The least support for a peak, for strays, and for a hue that a stain or a gutter could have.
# A line gains about one for every two pixels of its length, and writing more, but specks nothing.
PEAK_SUPPORT, STRAY_SUPPORT, BROWN_SUPPORT = 24, 70, 300
FAR = 0.3  # Strays this far from every ink need no more support than a peak.
STRAY = 1.4 * HUE_GAP
RAREST = 1 / 1500  # of the marks
MOST_TRIED = 200  # strays, in finding where they are densest
AMONG = 3  # times as many unlike marks nearby as like ones
NARROWEST = 2.0  # σ of the blur: no line can be scanned narrower
SCATTER = 7  # median deviations of an ink's hue, within which strays are still its own


class _Colour(NamedTuple):
    hue: np.ndarray
    marks: np.ndarray

    @classmethod
    def of(cls, marks: np.ndarray) -> _Colour:
        return cls(np.median(marks["pooled"]["hue"], axis=0), marks)

    @property
    def support(self) -> int:
        return int(self.marks["alike"].sum())


def hues_of(marks: np.ndarray) -> list[np.ndarray]:
    """The hue of each colour. Marks that stand clear of other colours are the best witnesses."""
    steady = marks[marks["alike"] >= STEADY]
    clear = steady[steady["unlike"] <= steady["alike"] // 2]
    kept: list[_Colour] = []
    for witnesses in (clear, steady) if len(steady) >= FEWEST_MARKS else (marks,):
        for peak in _peaks(witnesses):
            if not kept or _is_new(peak, kept):
                kept.append(peak)
    _add_strays(marks[marks["alike"] > 0], kept)
    return [colour.hue for colour in kept]


def _peaks(marks: np.ndarray) -> Iterator[_Colour]:
    """The highest peak, and those that a valley parts from all higher ones, in order of height."""
    from scipy import ndimage

    if not len(marks):
        return
    hues = marks["pooled"]["hue"]
    bins = np.rint((hues - hues.min(axis=0)) / BANDWIDTH).astype(np.intp)
    counts = np.zeros(bins.max(axis=0) + 1)
    np.add.at(counts, tuple(bins.T), 1)
    # About how many marks lie within a bandwidth or two.
    density = ndimage.gaussian_filter(counts, 1, mode="constant") * 2 * np.pi
    places = np.argwhere((density == ndimage.maximum_filter(density, 3)) & (density > 0))
    for place in places[np.argsort(-density[*places.T], kind="stable")]:
        height = density[*place]
        if height < density.max():
            valley = min(VALLEY * height, height - CHANCE * height**0.5)
            if valley <= 0:
                return
            hills = ndimage.label(density > valley, np.ones((3, 3)))[0]
            if density[hills == hills[*place]].max() > height:
                continue
        yield _Colour.of(marks[np.linalg.norm(bins - place, axis=1) <= CORE])


def _is_new(new: _Colour, kept: list[_Colour]) -> bool:
    """Crossings and colour fringes have hues of their own too, but they vary within a mark."""
    gap = min(np.linalg.norm(new.hue - old.hue) for old in kept)
    is_pure = np.median(new.marks["mixture"]) < PURE * gap
    return new.support >= PEAK_SUPPORT and is_pure and all(_differ(new, old) for old in kept)


def _differ(new: _Colour, old: _Colour) -> bool:
    across, up = new.hue - old.hue
    wider = leeway(new.hue, old.hue)
    is_warm = max(new.hue[0], old.hue[0]) < HUE_GAP
    could_be_stain = is_warm and _distance(new.hue[None], old.hue, STAIN)[0] < 2 * HUE_GAP
    if could_be_stain and across < -abs(up) and new.support < BROWN_SUPPORT:
        return False
    return bool(np.hypot(across / max(wider, BROWNING * is_warm), up / wider) > HUE_GAP)


def _add_strays(marks: np.ndarray, kept: list[_Colour]) -> None:
    """A thin ink among stronger ones is blended with them nearly everywhere, and makes no peak.
    It shows as marks that no blend of the others, or of them and a stain, can explain."""
    strays, fewest = marks, max(FEWEST_MARKS, RAREST * len(marks))
    while True:
        for start, end in itertools.combinations([*(colour.hue for colour in kept), STAIN], 2):
            strays = strays[_distance(strays["pooled"]["hue"], start, end) > STRAY]
        if len(strays) < fewest:
            return
        hues = strays["pooled"]["hue"]
        sample = hues[:: ceil_div(len(hues), MOST_TRIED)]
        densest = (np.linalg.norm(sample - sample[:, None], axis=2) < HUE_GAP).sum(axis=1).argmax()
        core = np.linalg.norm(hues - sample[densest], axis=1) < HUE_GAP
        if core.sum() < fewest:
            return
        new, strays = _Colour.of(strays[core]), strays[~core]
        # A stain moves all the marks on it together, whereas a thin ink runs among the others.
        is_among = np.median(new.marks["unlike"]) > AMONG * np.median(new.marks["alike"])
        is_fringe = np.median(new.marks["width"]) < NARROWEST * blur_of(marks)
        is_apart = is_among or _beyond_scatter(new.hue, marks["hue"], kept)
        is_far = all(np.linalg.norm(new.hue - old.hue) > FAR for old in kept)
        if (
            (is_far or new.support >= STRAY_SUPPORT)
            and is_apart
            and not is_fringe
            and _is_new(new, kept)
        ):
            kept.append(new)


def _beyond_scatter(hue: np.ndarray, hues: np.ndarray, kept: list[_Colour]) -> bool:
    """Whether a hue lies further from the nearest ink than stains throw that ink's marks."""
    nearest = min((colour.hue for colour in kept), key=lambda old: np.linalg.norm(hue - old))
    way = hue - nearest
    along = ((hues - nearest) * way).sum(axis=1) / (way**2).sum()
    # Strays that outnumber the ink's own marks on their side must not pass for its scatter.
    scatter = along[(along > 0) & (along < 0.5)]
    return not scatter.size or bool(np.median(scatter) < 1 / SCATTER)


def _distance(hues: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """From each hue to the nearest blend of two others."""
    way = end - start
    along = (((hues - start) * way).sum(axis=1) / max((way**2).sum(), 1e-9)).clip(0, 1)
    return np.hypot(*(hues - start - along[:, None] * way).T)
