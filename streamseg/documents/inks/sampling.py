"""Where to look for a page's inks."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.colour import darkness_of, hue_of

FAINTEST = 0.04  # A paler pixel of the reduced page is bare ground.
HUE_STEP = 0.1
HUES = round(2 / HUE_STEP)
DARKNESS_STEPS = (0.09, 0.2, 0.45)
ENOUGH = 12  # Reduced pixels of one kind, past which more of them in a window add little.
GOLDEN = (5**0.5 - 1) / 2


def choose_windows(reduced: np.ndarray, side: int, most: int = 24) -> list[tuple[int, int]]:
    """The rows and columns of at most `most` windows, in a grid with `side` pixels to a window.

    `reduced` is a small, ground-divided copy of the page. Two thirds of the windows go to the kinds
    of colour that the sample still lacks, so one stamp is found. The rest are spread evenly.
    """
    darkness = darkness_of(reduced[np.arange(3) % len(reduced)])
    strongest = darkness.max(axis=0)
    rows, columns = np.nonzero(strongest > FAINTEST)
    across, up = ((hue_of(darkness[:, rows, columns].T).T + 1) / HUE_STEP + 0.5).astype(np.intp)
    kinds = np.digitize(strongest[rows, columns], DARKNESS_STEPS) * HUES**2 + across * HUES + up
    width = -(-reduced.shape[2] // side)
    windows, window = np.unique(rows // side * width + columns // side, return_inverse=True)
    if len(windows) > most:
        windows = windows[_chosen(window, kinds, most)]
    return [divmod(number, width) for number in sorted(windows.tolist())]


def _chosen(window: np.ndarray, kinds: np.ndarray, most: int) -> list[int]:
    """`window` and `kinds` are given for each marked pixel."""
    span = kinds.max() + 1
    pairs, counts = np.unique(window * span + kinds, return_counts=True)
    holder, kind = np.divmod(pairs, span)
    ranks = (np.arange(1, most // 3 + 1) * GOLDEN % 1 * len(window)).astype(np.intp)
    chosen = np.unique(np.sort(window)[ranks]).tolist()
    while len(chosen) < most:
        seen = np.bincount(kind, counts * np.isin(holder, chosen), span)[kind]
        gains = np.bincount(holder, np.log1p(counts / (ENOUGH + seen)))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
    return chosen
