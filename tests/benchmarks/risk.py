"""Whether `risk` finds the worst pages, by their F-measure against the truth.

With the argument `tuning`, it scores the pages on which the risk's constants were chosen instead:
the collections that the networks learned from, as they are and spoiled in seeded ways.
"""

import io
import sys

import numpy as np
from dibco import HARDER, HELD_OUT, TRAINED_ON, f_measure, pages
from inputs import DATA
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr

import streamseg as ss

WORST, CUTTING, COPIES = 10, (640, 900), 4


def resized(image, shape):
    return np.asarray(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BILINEAR))


def spoiled(pixels, truth, random):
    """A cutting that may be shrunk, faded, backed, stained, grained, blurred and compressed."""

    def sometimes():
        return random.random() < 0.35

    def clouds(size):
        return resized(random.random((2 + 640 // size, 2 + 900 // size), np.float32), truth.shape)

    if sometimes():
        shape = tuple(int(size) for size in np.multiply(truth.shape, random.uniform(0.3, 0.7)))
        pixels, truth = resized(pixels, shape), resized(truth * np.uint8(255), shape) > 127
    corner = [random.integers(max(a - b, 0) + 1) for a, b in zip(truth.shape, CUTTING, strict=True)]
    part = tuple(slice(at, at + size) for at, size in zip(corner, CUTTING, strict=True))
    pixels, truth = pixels[part].astype(np.float32), truth[part]
    paper = np.median(pixels, axis=(0, 1))
    back = (pixels / paper).clip(0, 1)[::-1, ::-1]
    if sometimes():
        pixels += (paper - pixels) * random.uniform(0.5, 1.1) * clouds(150).clip(0.3, 1)[..., None]
    if sometimes():
        pixels *= 1 - random.uniform(0.2, 0.7) * (1 - gaussian_filter(back, (1, 1, 0)))
    if sometimes():
        stains = (3 * clouds(random.integers(15, 120)) - 1.3).clip(0, 1)[..., None]
        pixels *= 1 - stains * random.uniform(0.3, 0.7) * np.array([0.8, 0.9, 1])
    if sometimes():
        photograph = Image.open(random.choice(sorted((DATA / "bsds500/images").glob("*.jpg"))))
        texture = resized(np.asarray(photograph.convert("L")), truth.shape)[..., None] / 255
        pixels *= 1 - random.uniform(0.2, 0.7) * texture
    if sometimes():
        pixels = gaussian_filter(pixels, (blur := random.uniform(0.8, 2.5), blur, 0))
    if sometimes():
        pixels += random.normal(0, random.uniform(3, 14), truth.shape)[..., None]
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(40, 100)))
    return np.asarray(Image.open(file)), truth


def tuning_pages():
    for number, (_, pixels, truth) in enumerate(pages(TRAINED_ON)):
        yield "as they are", pixels, truth
        for copy in range(COPIES):
            harder, ink = spoiled(pixels, truth, np.random.default_rng([number, copy]))
            if ink.mean() > 0.005:
                yield "spoiled", harder, ink


def main(tuning=None):
    names, scores, risks = [], [], []
    for name, pixels, truth in tuning_pages() if tuning else pages(TRAINED_ON + HELD_OUT + HARDER):
        result = ss.layers(pixels)
        names.append(name)
        scores.append(f_measure(np.asarray(result.mask), truth))
        risks.append(result.risk)
    groups = {"All": names} | ({} if tuning else {"Not learned from": HELD_OUT + HARDER})
    print(f"| Pages | Count | Fifth | Of the {WORST} worst, in it | Rank correlation |")
    print("|---" * 5 + "|")
    for title, chosen in groups.items():
        score, risk = (np.array(values)[np.isin(names, chosen)] for values in (scores, risks))
        fifth = np.argsort(-risk, kind="stable")[: round(len(risk) / 5)]
        found = np.isin(np.argsort(score)[:WORST], fifth).sum()
        print(
            f"| {title} | {len(risk)} | {len(fifth)} | {found} | {spearmanr(risk, -score)[0]:.2f} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
