"""The strokes that a person meant by some points, and a sample of all the page's others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamseg.documents.corrections.darkness import Darkness, faintest_mark
from streamseg.documents.corrections.lesson import NEAR, distances_between, thinned, typical
from streamseg.documents.corrections.painting import owners_of
from streamseg.documents.corrections.revising import strokes_of
from streamseg.documents.corrections.spots import STRENGTH, TRAITS, Spots
from streamseg.documents.grids import nearest, shrunk
from streamseg.documents.ground import grey
from streamseg.documents.hints import PAPER, Hints, Sample
from streamseg.documents.page import Page, Survey
from streamseg.documents.planes import planes_of
from streamseg.documents.strokes import REACH
from streamseg.documents.survey import Cells
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Grid, ceil_div

SIDE = 128  # of a window without its halo, in pixels at the page's scale
SAMPLED_WINDOWS = 32
MOST_POINTS = 400  # of a class; more are thinned
MOST_EXAMPLES = 24  # of a class, to span its marks; and as many again to show which are common
PLAIN = 0.03  # of the ground's light above the faintest mark; nobody points at a paler one
ON_STROKE = 0.4  # of its depth
BESIDE_DARKER = 0.25  # of the darkest pixel nearby; a paler mark there is not the one meant
NEARBY = 10  # pixels
OUTNUMBERED = 2.5  # times, by the other points of its sample, for a point to be on a crossing
CLAIMED = 1.5  # times the share of its own points: a spot that another class's are like is theirs
CLOSE = 1.6  # spreads
DRAWN = 16  # A sample of this many spots is a line that was drawn, and has strayed over others.
STRAY_SHARE = 0.5  # of such a line's commonest kind of mark; a rarer kind was only crossed
INK_DEPTH, PAPER_DEPTH = 0.35, 1.6  # the least and the most, of a sample's usual depth


class Aim(NamedTuple):
    """One point of a sample."""

    row: int
    column: int
    radius: int
    is_paper: bool


class Hit(NamedTuple):
    """The spots near one point, the one that it is on first."""

    traits: np.ndarray
    key: tuple[int, int]  # where that one lies


class Pointed(NamedTuple):
    examples: np.ndarray  # rows of traits; none if no point is on a mark
    in_picture: bool = False
    restores: bool = True


def sample_of(tile_pass: TilePass, page: Page, survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    """The traits of kept and of dropped spots, from windows spread evenly over the marks."""
    grid, cells = _grid(tile_pass, page), Cells.of(survey.words, page.negative)
    depths = 1 - grey(cells.dark) / grey(page.zones[0].ground)
    marked = (depths > 2 * faintest_mark(page.zones[0].style)) & page.written
    step = ceil_div(grid.cell[0], page.survey_side)
    weights = shrunk(marked, step) + 1e-6
    # Steps of the golden ratio fall in with no pattern of columns or lines.
    ranks = np.arange(1, SAMPLED_WINDOWS + 1) * (5**0.5 - 1) / 2 % 1 * weights.sum(dtype=float)
    chosen = np.unique(np.searchsorted(weights.cumsum(dtype=float), ranks))
    corners = np.transpose(np.unravel_index(chosen, weights.shape)) * step * page.survey_side
    boxes = [Box.of(grid.cell).moved(*corner) & Box.of(grid.image) for corner in corners.tolist()]
    kept, dropped = zip(*_mapped(tile_pass, page, partial(_sampled, page), boxes), strict=True)
    return np.concatenate(kept), np.concatenate(dropped)


class Pointer:
    """Finds the examples on one page. It remembers each point, so a further one costs little."""

    def __init__(self, tile_pass: TilePass, page: Page) -> None:
        self._tile_pass, self._page = tile_pass, page
        self._hits: dict[Aim, Hit | None] = {}

    def pointed(self, hints: Hints) -> dict[str, Pointed]:
        """By the name of the class."""
        hits = {name: self._hits_of(hints, name) for name in hints.class_names}
        direct = {name: _direct(list(chain(*own))) for name, own in hits.items()}
        return {
            name: self._pointed(own, [direct[k] for k in direct if k != name], name == PAPER)
            for name, own in hits.items()
        }

    def _hits_of(self, hints: Hints, name: str) -> list[list[Hit]]:
        """For each sample of a class that touches a mark. No spot is in one sample twice."""
        samples = [sample for sample in hints.samples if sample.name == name]
        step = ceil_div(sum(len(sample.points) for sample in samples), MOST_POINTS)
        asked = [self._points_of(sample, step) for sample in samples]
        self._look_at({point for points in asked for point in points} - self._hits.keys())
        hits = ({hit.key: hit for at in points if (hit := self._hits[at])} for points in asked)
        return [list(own.values()) for own in hits if own]

    def _pointed(
        self, hits: Sequence[Sequence[Hit]], others: Sequence[np.ndarray], is_paper: bool
    ) -> Pointed:
        traits = np.concatenate([_direct([]), *(_meant(own, others, is_paper) for own in hits)])
        doubt, side = self._page.doubt, self._page.layout_side
        places = (Box.of((1, 1)).moved(*hit.key) for own in hits for hit in own)
        spanning = typical(traits, MOST_EXAMPLES, reach=NEAR / 2)
        return Pointed(
            np.concatenate([spanning, thinned(traits, MOST_EXAMPLES)]),
            any(nearest(doubt, side, place).any() for place in places),
        )

    def _points_of(self, sample: Sample, step: int) -> list[Aim]:
        bottom, right = (size - 1 for size in self._tile_pass.header.shape)
        manner = sample.radius, sample.name == PAPER
        return [
            Aim(min(int(y), bottom), min(int(x), right), *manner) for x, y in sample.points[::step]
        ]

    def _look_at(self, points: set[Aim]) -> None:
        grid, windows = _grid(self._tile_pass, self._page), dict[Box, list[Aim]]()
        for point in sorted(points):
            (number,) = grid.covering(Box.of((1, 1)).moved(*point[:2]))
            windows.setdefault(grid.box(number), []).append(point)
        look = partial(_hits_in, self._page, windows)
        for hits in _mapped(self._tile_pass, self._page, look, list(windows)):
            self._hits |= hits


def _grid(tile_pass: TilePass, page: Page) -> Grid:
    return Grid(tile_pass.header.shape, (SIDE * page.scale,) * 2)


def _mapped(tile_pass: TilePass, page: Page, function: partial, boxes: Sequence[Box]) -> list:
    results: list = []
    unseen = replace(tile_pass, progress=lambda *_: None)
    unseen.map("", partial(_each, function), results.extend, REACH * page.scale, boxes, run=4)
    return results


def _each(function: partial, tiles: Iterable[Tile]) -> list:
    return list(map(function, tiles))


def _spots_of(page: Page, tile: Tile) -> tuple[Spots, np.ndarray]:
    strokes = strokes_of(page, planes_of(tile.pixels, tile.valid), tile.outer)
    darkness, faintest = Darkness.of(strokes), faintest_mark(page.zones[0].style)
    return Spots.of(darkness, strokes.logits > 0, faintest, page.scale), darkness.soft


def _sampled(page: Page, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    spots, _ = _spots_of(page, tile)
    own = spots.within(tile.box.moved(-tile.outer.top, -tile.outer.left).reduced(page.scale))
    return spots.traits[own & spots.is_kept], spots.traits[own & ~spots.is_kept]


def _hits_in(page: Page, windows: dict[Box, list[Aim]], tile: Tile) -> dict[Aim, Hit | None]:
    spots, soft = _spots_of(page, tile)
    plain = spots.is_kept | (spots.depths > faintest_mark(page.zones[0].style) + PLAIN)
    owners = owners_of(spots, plain, soft, np.zeros(soft.shape, bool))
    hits: dict[Aim, Hit | None] = dict.fromkeys(windows[tile.box])
    corner = np.array(tile.outer[:2])
    for aim in windows[tile.box]:
        place, radius = (aim[:2] - corner) // page.scale, ceil_div(aim.radius, page.scale)
        if (spot := _spot_at(place, radius, aim.is_paper, spots, owners, soft)) >= 0:
            gaps = np.hypot(*(spots.places - spots.places[spot]).T)
            near = np.argsort(gaps, kind="stable")[: np.count_nonzero(gaps <= NEARBY)]
            row, column = (corner + page.scale * spots.places[spot]).tolist()
            hits[aim] = Hit(spots.traits[near], (row, column))
    return hits


def _spot_at(
    place: np.ndarray,
    radius: int,
    is_paper: bool,
    spots: Spots,
    owners: np.ndarray,
    soft: np.ndarray,
) -> int:
    """That of the nearest stroke within `radius` of a point, or -1.

    For an ink, a much darker stroke there is the one that was meant.
    """
    around = Box.of((1, 1)).moved(*place).with_halo(radius, soft.shape)
    rows, columns = np.nonzero(owners[around.slices] >= 0)
    numbers, levels = (plane[around.slices][rows, columns] for plane in (owners, soft))
    depths, darkest = spots.depths[numbers], soft[around.slices].max() * (not is_paper)
    fits = (levels > ON_STROKE * depths) & (depths > BESIDE_DARKER * darkest)
    gaps = np.hypot(rows + around.top - place[0], columns + around.left - place[1])
    return int(numbers[fits][gaps[fits].argmin()]) if fits.any() else -1


def _direct(hits: Sequence[Hit]) -> np.ndarray:
    return np.array([hit.traits[0] for hit in hits], np.float32).reshape(-1, TRAITS)


def _support(traits: np.ndarray, direct: np.ndarray) -> np.ndarray:
    """For each row, how many of the spots that were pointed at are like it."""
    return (distances_between(traits, direct) < NEAR).sum(axis=1)


def _likeness(traits: np.ndarray, direct: np.ndarray) -> np.ndarray:
    """As `_support`, but by degrees, so that it also parts two kinds that are near each other."""
    return np.exp(-((distances_between(traits, direct) / CLOSE) ** 2)).sum(axis=1)


def _meant(hits: Sequence[Hit], others: Sequence[np.ndarray], is_paper: bool) -> np.ndarray:
    """The traits of one sample's strokes, without those of other strokes that its points touch.

    `others` are the spots that were pointed at for each other class.
    """
    direct, meant = _direct(hits), []
    least = STRAY_SHARE * _support(direct, direct).max() * (len(hits) >= DRAWN)
    for hit in hits:
        support = _support(hit.traits, direct)
        chosen = support.argmax() if support.max() > OUTNUMBERED * support[0] else 0
        if support[chosen] >= least:
            own = hit.traits[chosen][None]
            alike = hit.traits[distances_between(hit.traits, own)[:, 0] < NEAR]
            meant += [own, alike[:: 1 + len(hits) // 4]]
    traits = np.concatenate(meant)
    # A slip must neither bring grain back as ink, nor take writing for paper.
    darker = traits[:, STRENGTH] - np.quantile(traits[:, STRENGTH], 0.5, method="lower")
    traits = traits[darker < np.log(PAPER_DEPTH) if is_paper else darker > np.log(INK_DEPTH)]
    share, is_own = _likeness(traits, direct) / len(direct), np.ones(len(traits), bool)
    for theirs in others:
        is_own &= _likeness(traits, theirs) / (len(theirs) + 1) < CLAIMED * share
    return traits[is_own] if is_own.any() else traits
