"""Repeats the experiments of the IC and AKM papers: prints the tables and draws the figures.

Times are CPU seconds of a whole call on one worker, so that other work on the machine shows little.
"""

import argparse
import itertools
import time
from functools import cache
from pathlib import Path

import imagecodecs
import matplotlib.pyplot as plt
import numpy as np
from inputs import DATA
from timing import print_head, print_row

import streamseg as ss
from streamseg.clustering.centres.seeds import FrameMeans
from streamseg.engine.tile_pass import read_tile
from streamseg.geometry import Box
from streamseg.metrics.bsds import segmentations
from streamseg.readers import open_source

BSDS = DATA / "bsds500"
FIGURES = Path(__file__).parents[2] / "docs" / "figures"
# The IC paper's PRI for FCM, k-means and IC, by image and k. None is illegible in our copy.
PUBLISHED_PRI = {
    ("3096", 3): (0.544, 0.545, 0.833),
    ("3096", 4): (0.394, 0.547, 0.630),
    ("3096", 5): (0.340, 0.550, 0.632),
    ("3096", 6): (0.280, 0.540, 0.632),
    ("65033", 3): (None, None, None),
    ("145086", 3): (0.459, 0.459, 0.463),
    ("175043", 3): (0.404, 0.412, 0.455),
    ("160068", 4): (None, 0.331, 0.372),
    ("16077", 4): (0.398, 0.579, 0.469),
}
THRESHOLDS = (10, 20, 30, 40, 60, 80)
# The AKM paper's Table I: for each V, the clusters at each F.
FRAMES = (300, 150, 100, 50, 30, 10, 5)
PUBLISHED_CLUSTERS = {
    100: (1, 1, 2, 2, 2, 2, 2),
    75: (1, 2, 2, 3, 3, 3, 3),
    50: (2, 3, 4, 4, 4, 5, 5),
    25: (5, 7, 9, 9, 9, 10, 10),
    10: (9, 16, 24, 25, 24, 25, 25),
}


@cache
def photograph(name):
    return imagecodecs.imread(BSDS / "images" / f"{name}.jpg")


def grey(name):
    return np.rint(photograph(name) @ [0.299, 0.587, 0.114]).astype(np.uint8)


@cache
def truths(name):
    people = segmentations(str(BSDS / "truth" / f"{name}.mat"))
    return [source.read(Box.of(source.header.shape)).pixels for source in people]


def pri(labels, name):
    return ss.evaluate(labels, truths(name), workers=1).pri


@cache
def scored(name, method):
    """PRI, seconds and clusters. No method means one label for everything."""
    pixels = photograph(name)
    if method is None:
        return pri(np.zeros(pixels.shape[:2], np.uint8), name), 0, 1
    started = time.process_time()
    result = ss.segment(pixels, method=method, workers=1)
    seconds = time.process_time() - started
    return pri(np.asarray(result.labels), name), seconds, len(result.classes)


def scores(names, method):
    return np.array([scored(name, method) for name in names])


def compared(k):
    return {"FCM": ss.FCM(k), "k-means": ss.KMeans(k), "IC": ss.IC(max_clusters=k)}


def cell(score, seconds, _=None):
    return f"{score:.3f}, {1000 * seconds:.0f} ms"


def shown_images(_):
    print_head("Image", "k", *compared(3), "Published", "AKM (its k)", "One label")
    for (name, k), theirs in PUBLISHED_PRI.items():
        ours = (cell(*scored(name, method)) for method in compared(k).values())
        published = ", ".join(f"{score:.3f}" if score else "–" for score in theirs)
        akm, trivial = scored(name, ss.AKM()), scored(name, None)[0]
        print_row(name, k, *ours, published, f"{cell(*akm)} ({akm[2]})", f"{trivial:.3f}")


def whole_set(names):
    print_head("k", *compared(3), "IC − k-means", "Images where IC wins")
    for k in range(3, 7):
        found = [scores(names, method) for method in compared(k).values()]
        lead = found[2][:, 0] - found[1][:, 0]
        margin = f"{lead.mean():+.3f} ± {lead.std(ddof=1) / len(lead) ** 0.5:.3f}"
        print_row(k, *(cell(*rows.mean(axis=0)) for rows in found), margin, (lead > 0).sum())
    print_head("Method", "PRI, time", "Clusters")
    others = {"AKM": ss.AKM(), "AKM, merge mean": ss.AKM(merge="mean"), "One label": None}
    for title, method in others.items():
        means = scores(names, method).mean(axis=0)
        print_row(title, cell(*means), f"{means[2]:.1f}")


def thresholds(names):
    figure, panels = plt.subplots(1, 2, figsize=(8, 2.8), sharey=True, layout="constrained")
    print_head("λ", *THRESHOLDS)
    for axes, (title, group) in zip(panels, {"Mean": names, "3096": ["3096"]}.items(), strict=True):
        for k in (3, 5):
            methods = (ss.IC(threshold=threshold, max_clusters=k) for threshold in THRESHOLDS)
            means = [scores(group, method)[:, 0].mean() for method in methods]
            print_row(f"{title}, k = {k}", *(f"{mean:.3f}" for mean in means))
            (line,) = axes.plot(THRESHOLDS, means, marker=".", label=f"IC, k = {k}")
            rival = scores(group, ss.KMeans(k))[:, 0].mean()
            axes.axhline(rival, color=line.get_color(), linestyle="--", label=f"k-means, k = {k}")
        trivial = scores(group, None)[:, 0].mean()
        axes.axhline(trivial, color="grey", linestyle=":", label="one label")
        axes.set(title=title, xlabel="λ")
    panels[0].set_ylabel("PRI")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    save(figure, "pri-by-threshold")


def representatives(_):
    """IC is one pass, so its state after some rows is its model of those rows alone."""
    pixels = photograph("3096")
    figure, panels = plt.subplots(1, 2, figsize=(8, 2.8), sharey=True, layout="constrained")
    for axes, k in zip(panels, (3, 8), strict=True):
        method, rows = ss.IC(max_clusters=k), range(3, len(pixels) + 1, 3)
        levels = np.full((len(rows), k), np.nan)
        for step, stop in enumerate(rows):
            for number, cluster in enumerate(ss.fit(pixels[:stop], method=method).classes):
                levels[step, number] = np.mean(cluster.frame)
        axes.plot(rows, levels)
        axes.set(title=f"At most {k} clusters", xlabel="Rows read")
    panels[0].set_ylabel("Mean level of a representative")
    save(figure, "representatives")


def cluster_counts(_):
    """The paper's own pictures are not named or available; ours is a grey photograph."""
    pixels = grey("16077")
    print_head("V", *(f"F = {frame}" for frame in FRAMES))
    for gap, published in PUBLISHED_CLUSTERS.items():
        cells = []
        for frame, theirs in zip(FRAMES, published, strict=True):
            final = ss.fit(pixels, method=ss.AKM(frame, gap))
            cells.append(
                f"{len(frame_seeds(pixels, frame, gap))} → {len(final.classes)} ({theirs})"
            )
        print_row(gap, *cells)


def frame_seeds(pixels, frame, gap):
    means = FrameMeans(frame, gap, np.zeros((0, 1)))
    add, parts = means.collecting()
    add(read_tile(open_source(pixels), Box.of(pixels.shape), 0))
    return means.seeds(means.combine(*parts))[0]


def iteration_counts(names):
    """All methods start from the same seeds. There are as many random ones as frame means."""
    methods = {"AKM": ss.AKM, "k-means": ss.KMeans, "MKM": ss.MKM, "Early stop": ss.EarlyStop}
    found = {}
    for number, name in enumerate(names):
        pixels = grey(name)
        from_frames = frame_seeds(pixels, ss.AKM.frame, ss.AKM.gap)
        levels, counts = np.unique(pixels, return_counts=True)
        rng = np.random.default_rng(number)
        drawn = rng.choice(levels, len(from_frames), replace=False, p=counts / pixels.size)
        starts = {"Random": drawn, "Frame means": from_frames}
        for start, title in itertools.product(starts, methods):
            model = ss.fit(pixels, method=methods[title](seeds=starts[start]), workers=1)
            error = counts @ abs(levels - model.centres).min(axis=0) ** 2 / pixels.size
            row = model.iterations, len(model.classes), error**0.5
            found.setdefault((start, title), []).append(row)
    print_head("Seeds", "Method", "Iterations, mean", "Median", "Clusters", "RMS error, levels")
    for key, rows in found.items():
        iterations, clusters, error = np.mean(rows, axis=0)
        median = np.median(rows, axis=0)[0]
        print_row(*key, f"{iterations:.1f}", f"{median:g}", f"{clusters:.1f}", f"{error:.1f}")


def save(figure, name):
    FIGURES.mkdir(exist_ok=True)
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(FIGURES / f"{name}.svg", metadata={"Date": None})


if __name__ == "__main__":
    steps = shown_images, whole_set, thresholds, representatives, cluster_counts, iteration_counts
    experiments = {step.__name__: step for step in steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(experiments), choices=list(experiments))
    parser.add_argument("--images", type=int, help="use only so many of the set")
    options = parser.parse_args()
    if not BSDS.exists():
        raise SystemExit(f"skipped: {BSDS} is absent; set STREAMSEG_DATA")
    for warming in (*compared(3).values(), ss.AKM()):
        ss.segment(photograph("3096"), method=warming)  # Loads the kernels.
    images = sorted(path.stem for path in (BSDS / "images").glob("*.jpg"))[: options.images]
    for chosen in options.only:
        experiments[chosen](images)
