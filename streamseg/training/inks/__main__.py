"""Train the network that tells inks apart, on drawn scenes alone."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.random import Generator
from scipy import special

from streamseg.documents.inks.features import features_of, recipes_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.links import ALIGNMENT, Level, pyramid
from streamseg.documents.inks.network import PRESENT, TOPMOST, shipped_weights
from streamseg.training.inks.gradients import gradients_of
from streamseg.training.inks.motifs import SIDE
from streamseg.training.inks.scenes import Scene, scene_of

CROP = 64
BATCH = 6
LEARNING_RATE, WARM_UP, DECAY = 4e-3, 300, 0.02
REPORT = 1000  # steps
TOP_WEIGHT = 0.5
CROSSING_WEIGHT = 4.5  # A hole in a line costs more than a pixel too many.


class Batch(NamedTuple):
    features: np.ndarray
    levels: list[Level]
    present: np.ndarray  # nodes × inks
    top: np.ndarray


def _misjudged(random: Generator, ink: Ink) -> Ink:
    hue = ink.hue + random.normal(0, 0.008 + 0.04 * np.hypot(*ink.hue), 2)
    depths = ink.depths and tuple(ink.depths * random.lognormal(0, 0.09, 2))
    return ink._replace(hue=tuple(hue), depths=depths, width=ink.width * random.lognormal(0, 0.15))


def batch_of(random: Generator, scenes: list[Scene]) -> Batch:
    """Crops of scenes that have equally many inks, stacked with bare cells between them."""
    masks, features, bits, tops = [], [], [], []
    for number in random.integers(len(scenes), size=BATCH):
        scene = scenes[number]
        (y, x), turns = random.integers(SIDE - CROP, size=2), int(random.integers(4))
        flat, strokes, all_bits, top = (
            np.rot90(plane[..., y : y + CROP, x : x + CROP], turns, (-2, -1))
            for plane in (scene.flat, scene.strokes, scene.bits, scene.top)
        )
        recipes = recipes_of([_misjudged(random, ink) for ink in scene.inks])
        features.append(features_of(flat, np.argwhere(strokes).astype(np.int32), recipes))
        masks.append(np.pad(strokes, [(0, ALIGNMENT), (0, 0)]))
        bits.append(all_bits[strokes])
        tops.append(top[strokes])
    present = np.concatenate(bits)[:, None] >> np.arange(len(scenes[0].inks)) & 1
    levels = pyramid(np.concatenate(masks))
    return Batch(np.concatenate(features), levels, present > 0, np.concatenate(tops))


def loss_of(batch: Batch, logits: np.ndarray) -> tuple[float, np.ndarray]:
    """The cross-entropy of where each ink lies and of which is on top, and its gradient."""
    crossed = batch.present.sum(1, keepdims=True) > 1
    weight = 1 + (CROSSING_WEIGHT - 1) * (crossed & batch.present)
    present, top = logits[..., PRESENT], special.log_softmax(logits[..., TOPMOST], axis=1)
    on_top = batch.top[:, None] == np.arange(logits.shape[1])
    loss = -(weight * special.log_expit(np.where(batch.present, present, -present))).sum()
    gradient = np.zeros_like(logits)
    gradient[..., PRESENT] = weight * (special.expit(present) - batch.present)
    gradient[..., TOPMOST] = TOP_WEIGHT * (np.exp(top) - on_top)
    return float(loss - TOP_WEIGHT * top[on_top].sum()) / len(logits), gradient / len(logits)


def train(scenes: list[Scene], steps: int, weights: dict[str, np.ndarray]) -> None:
    """By Adam, at a rate that rises briefly and then falls to nothing."""
    random, groups = np.random.default_rng(0), defaultdict(list)
    for scene in scenes:
        groups[len(scene.inks)].append(scene)
    means: dict[str, Any] = defaultdict(float)
    squares: dict[str, Any] = defaultdict(float)
    losses = []
    for step in range(1, steps + 1):
        batch = batch_of(random, groups[len(scenes[random.integers(len(scenes))].inks)])
        if not len(batch.top):
            continue
        loss, gradients = gradients_of(
            weights, batch.features, batch.levels, partial(loss_of, batch)
        )
        rate = LEARNING_RATE * min(step / WARM_UP, 1) * (1 - step / steps)
        norm = math.sqrt(sum((gradient**2).sum() for gradient in gradients.values()))
        for name, gradient in gradients.items():
            gradient /= max(norm, 1)
            means[name] += 0.1 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            weights[name] -= rate * (
                means[name] / (squares[name] ** 0.5 + 1e-8) + DECAY * weights[name]
            )
        losses.append(loss)
        if step % REPORT == 0:
            click.echo(f"step {step} of {steps}: loss {np.mean(losses[-REPORT:]):.4f}", err=True)


@click.command(help=__doc__)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--scenes", default=7000, show_default=True, type=click.IntRange(1))
@click.option("--steps", default=36000, show_default=True, type=click.IntRange(40))
@click.option("--further", is_flag=True, help="Start from the shipped weights.")
def main(output: Path, scenes: int, steps: int, further: bool) -> None:
    weights = shipped_weights() if further else {}
    train([scene_of(seed) for seed in range(scenes)], steps, weights)
    arrays: dict[str, Any] = {name: w.astype(np.float16) for name, w in weights.items()}
    np.savez(output, **arrays)


if __name__ == "__main__":
    main()
