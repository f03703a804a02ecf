"""Seeded label images that are hard on seams, and plans that cut them awkwardly."""

import numpy as np
from pictures import force_plan, picture
from scipy import ndimage

KINDS = ("noise", "two-tone noise", "speckled", "spiral", "comb", "maze")


def label_map(rng, kind):
    shape = int(rng.integers(1, 90)), int(rng.integers(1, 130))
    y, x = np.indices(shape)
    if kind.endswith("noise"):
        return rng.integers(0, 2 if kind.startswith("two") else 6, shape, np.uint8)
    if kind == "speckled":
        blobs = picture(int(rng.integers(99)), shape, 1, "steps")[..., 0] // 20
        return np.where(rng.random(shape) < 0.3, rng.integers(0, 6, shape, np.uint8), blobs)
    if kind == "spiral":
        y, x = y - shape[0] / 2, x - shape[1] / 2
        return ((np.hypot(y, x) / 4 + np.arctan2(y, x) / (2 * np.pi)) % 1 < 0.5).astype(np.uint8)
    if kind == "comb":  # Its teeth meet only in the last row.
        return ((x % 2 == 0) | (y == shape[0] - 1)).astype(np.uint8)
    return (ndimage.gaussian_filter(rng.normal(size=shape), 1) > 0).astype(np.uint8)


def awkward_plan(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows, columns = int(rng.choice([3, 7, 16, 64])), int(rng.choice([13, 16, 48, 512]))
    run, workers = int(rng.integers(1, 9)), int(rng.integers(1, 3))
    force_plan(monkeypatch, tile=(rows, columns), panel=2 * columns, run=run, workers=workers)
    return rng


def stop_at(stage, share):
    """Progress that acts as Ctrl-C."""

    def progress(name, done, total):
        if name == stage and done > share * total:
            raise KeyboardInterrupt

    return progress
