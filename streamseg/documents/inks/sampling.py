"""Where to look for a page's inks."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.colour import darkness_of, hue_of
from streamseg.geometry import ceil_div

FAINTEST = 0.04  # A paler pixel of the reduced page is bare ground.
HUE_STEP = 0.1
HUES = round(2 / HUE_STEP)
DARKNESS_STEPS = (0.09, 0.2, 0.45)
KINDS = (len(DARKNESS_STEPS) + 1) * HUES**2
ENOUGH = 12  # Reduced pixels of one kind, past which more of them in a window add little.
GOLDEN = (5**0.5 - 1) / 2


def choose_windows(reduced: np.ndarray, side: int, most: int = 24) -> list[tuple[int, int]]:
    """The rows and columns of at most `most` windows, in a grid with `side` pixels to a window.

    `reduced` is a small, ground-divided copy of the page. Two thirds of the windows go to the kinds
    of colour that the sample still lacks, so one stamp is found. The rest are spread evenly.
    """
    width = ceil_div(reduced.shape[2], side)
    bands = [
        np.unique(
            _keys(reduced[:, top : top + side], side) + top // side * width * KINDS,
            return_counts=True,
        )
        for top in range(0, reduced.shape[1], side)
    ]
    keys, counts = (np.concatenate(parts) for parts in zip(*bands, strict=True))
    windows, holders = np.unique(keys // KINDS, return_inverse=True)
    if len(windows) > most:
        windows = windows[_chosen(holders, keys % KINDS, counts, most)]
    return [divmod(number, width) for number in sorted(windows.tolist())]


def _keys(band: np.ndarray, side: int) -> np.ndarray:
    """For each marked pixel of a row of windows, its window and its kind of colour, as a number."""
    darkness = darkness_of(band[np.arange(3) % len(band)])
    strongest = darkness.max(axis=0)
    rows, columns = np.nonzero(strongest > FAINTEST)
    across, up = ((hue_of(darkness[:, rows, columns].T).T + 1) / HUE_STEP + 0.5).astype(np.intp)
    kinds = np.digitize(strongest[rows, columns], DARKNESS_STEPS) * HUES**2 + across * HUES + up
    return columns // side * KINDS + kinds


def _chosen(holders: np.ndarray, kinds: np.ndarray, counts: np.ndarray, most: int) -> list[int]:
    """Window `holders[i]` has `counts[i]` pixels of `kinds[i]`."""
    ranks = np.arange(1, most // 3 + 1) * GOLDEN % 1 * counts.sum()
    chosen = np.unique(holders[np.searchsorted(counts.cumsum(), ranks)]).tolist()
    while len(chosen) < most:
        seen = np.bincount(kinds, counts * np.isin(holders, chosen))[kinds]
        gains = np.bincount(holders, np.log1p(counts / (ENOUGH + seen)))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return chosen
