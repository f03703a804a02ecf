"""Small scenes of overlapping inks, scanned and flattened, with exact truth."""

from __future__ import annotations

from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from streamseg.documents.inks.colour import WHITE, direction_of, hue_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.marks import measure
from streamseg.training.inks import motifs
from streamseg.training.inks.motifs import SIDE, Motif, smooth_noise

DARKNESSES = {
    "black": (0.88, 0.88, 0.88),
    "pencil": (0.42, 0.42, 0.41),
    "sepia": (0.5, 0.65, 0.78),
    "brown": (0.3, 0.56, 0.74),
    "red": (0.17, 0.8, 0.8),
    "pink": (0.06, 0.4, 0.33),
    "blue": (0.82, 0.68, 0.25),
    "light blue": (0.55, 0.35, 0.17),
    "green": (0.8, 0.42, 0.68),
    "violet": (0.45, 0.68, 0.25),
}
STAIN = np.array([0.55, 1, 1.45], np.float32)
CHOICES = {
    motifs.text: 0.3,
    motifs.handwriting: 0.17,
    motifs.curves: 0.22,
    motifs.ruling: 0.13,
    motifs.stamp: 0.15,
    motifs.solid: 0.03,
}
COMPANIES = 3 * [("black",)] + 2 * [("black", "pencil")] + [("blue", "light blue"), ()]
USUAL = {"black": motifs.text, "pencil": motifs.handwriting, "light blue": motifs.ruling}
MAPS = 0.4  # of the scenes


class Scene(NamedTuple):
    flat: np.ndarray
    strokes: np.ndarray  # as an imperfect stroke network might find them
    inks: list[Ink]  # as a page would show them
    bits: np.ndarray  # none on the fringe that blur adds to a stroke
    top: np.ndarray  # an index into `inks`


def scene_of(seed: int) -> Scene:
    random = np.random.default_rng(seed)
    zoom = random.choice([1, 1, 1, 1, 1.4, 2.2])
    is_map = random.random() < MAPS
    zoom = 1 if is_map and zoom > 2 else zoom
    colours, drawn = (_map if is_map else _page)(random, zoom)
    order = random.permutation(len(colours))
    colours, drawn = colours[order], [drawn[number] for number in order]
    if random.random() < 0.15:  # as a bitonal printer would lay them
        drawn = [motif._replace(cover=motif.cover.round()) for motif in drawn]
    covers = np.array([motif.cover for motif in drawn], np.float32)
    light, shown = _printed(random, colours, drawn)
    blur = zoom**0.7 * random.choice([random.uniform(0.3, 1.3), random.uniform(0.5, 0.8), 1])
    if is_map and random.random() < 0.5:  # Engraved lines are finer than a pixel.
        blur = min(blur, random.uniform(0.4, 0.7))
    flat = _scanned(random, light, blur, smeared=random.random() < (0.6 if is_map else 0.25))
    inked, soft = covers >= 0.5, ndimage.gaussian_filter(covers, (0, 1, 1))
    top = np.where(inked.any(0), (shown * inked).argmax(0), (soft + covers).argmax(0))
    strokes = _found(random, flat, inked.max(0), soft.max(0))
    bits = np.tensordot(1 << np.arange(len(colours)), inked, 1).astype(np.uint8)
    marks = measure(flat, strokes)
    owners = bits[marks["y"], marks["x"]]
    inks = [_as_seen(random, colour, marks[owners == 1 << k]) for k, colour in enumerate(colours)]
    return Scene(flat, strokes, inks, bits, top.astype(np.uint8))


def _found(random: Generator, flat: np.ndarray, inked: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """A stroke mask: the true one, a bolder one, or one as wide as the lines were scanned."""
    kind, depth = random.random(), WHITE - flat.mean(0)
    if kind < 0.2:
        bound = random.uniform(0.2, 0.5) + 0.04 * smooth_noise(random, 3)
        inked = (soft > bound) | (inked & (smooth_noise(random, 5) > -1.6))
    elif kind < 0.7:
        bound = random.uniform(0.45, 0.8) + 0.04 * smooth_noise(random, 3)
        inked = inked | (soft > 0.1) & (depth > bound * ndimage.maximum_filter(depth, 3)) & (
            depth > 0.35 * ndimage.maximum_filter(depth, 5)
        )
    if random.random() < 0.25 and inked.any():  # The faintest parts are missed.
        depth += 4 * smooth_noise(random, 4)
        inked = inked & (depth > np.quantile(depth[inked], random.uniform(0, 0.25)))
    return inked


def _colours(random: Generator, names: list[str]) -> np.ndarray:
    """Variations on these inks, no two of them alike in both hue and strength."""
    while True:
        colours = np.array([DARKNESSES[name] for name in names])
        grey = colours.mean(1, keepdims=True)
        colours += (colours - grey) * random.uniform(-0.4, 0.15, grey.shape)
        colours += random.normal(0, 0.09, colours.shape) * np.ptp(colours, 1, keepdims=True)
        colours *= random.uniform(0.75, 1.12, grey.shape) * random.normal(1, 0.025, colours.shape)
        colours = colours.clip(0.02, 0.97)
        hues, depths = hue_of(colours), np.log(colours.mean(1))
        gaps = np.linalg.norm(hues - hues[:, None], axis=2) / 0.1
        if (np.hypot(gaps, (depths - depths[:, None]) / 0.55) + np.eye(len(names)) >= 1).all():
            return colours.astype(np.float32)


def _any_motif(random: Generator, zoom: float) -> Motif:
    draw = list(CHOICES)[random.choice(len(CHOICES), p=list(CHOICES.values()))]
    return draw(random, zoom)


def _joined(random: Generator, first: Motif, second: Motif, faintest: float) -> Motif:
    """Two motifs in one ink. A hairline looks like a wider line drawn with less pressure."""
    pressure = second.pressure * random.uniform(faintest, 1)
    cover = np.maximum(first.cover, second.cover)
    laid = np.maximum(first.cover * first.pressure, second.cover * pressure)
    return Motif(cover, laid / np.maximum(cover, 1e-3))


def _confined(random: Generator, motif: Motif, rarity: float) -> Motif:
    """On most of a page, most inks are absent."""
    region = (smooth_noise(random, 120) - random.uniform(0, rarity)) * 60
    return motif._replace(cover=motif.cover * region.clip(0, 1))


def _page(random: Generator, zoom: float) -> tuple[np.ndarray, list[Motif]]:
    count = random.choice([2, 2, 2, 3, 3, 4, 5])
    others = random.permutation(list(DARKNESSES)[1:]).tolist()
    names = list(dict.fromkeys([*COMPANIES[random.integers(len(COMPANIES))], *others]))[:count]
    drawn = []
    for name in names:
        usual = USUAL.get(name) if random.random() < 0.45 else None
        motif = (usual or _any_motif)(random, zoom)
        if random.random() < 0.2:
            motif = _joined(random, motif, _any_motif(random, zoom), 0.7)
        drawn.append(_confined(random, motif, 0.8) if random.random() < 0.12 * count else motif)
    if random.random() < 0.15:
        drawn[-1] = _confined(random, drawn[-1], 6)
    return _colours(random, names), drawn


def _map(random: Generator, zoom: float) -> tuple[np.ndarray, list[Motif]]:
    contours, streams = motifs.terrain(random, min(zoom, 1.4))
    culture = (motifs.curves, motifs.ruling, motifs.text)[random.integers(3)](random, zoom)
    if random.random() < 0.7:
        culture = _confined(random, culture, 2.5)
    culture = _joined(random, culture, motifs.ruling(random, 1), 0.25)
    if random.random() < 0.25:  # Heights are written in the colour of the contours.
        contours = _joined(random, contours, _confined(random, motifs.text(random, 0.7), 1.5), 0.9)
    drawn = [contours, streams, _confined(random, culture, 1) if random.random() < 0.3 else culture]
    names = [
        "brown",
        str(random.choice(["blue", "light blue", "light blue", "light blue"])),
        "black",
    ]
    if random.random() < 0.25:
        names.append(str(random.choice(["red", "green", "violet"])))
        drawn.append(motifs.curves(random, zoom))
    thinning = random.uniform(0.5, 1, len(drawn)) if random.random() < 0.5 else np.ones(len(drawn))
    drawn = [Motif(m.cover, m.pressure * thin) for m, thin in zip(drawn, thinning, strict=True)]
    colours = _colours(random, names)
    if random.random() < 0.5:  # On an old sheet the blue has faded, and all inks lean to brown.
        colours[1] += random.uniform(0, 0.5) * (colours[1].mean() - colours[1])
        colours *= STAIN ** random.uniform(0, 0.25)
    return colours.clip(0, 0.97), drawn


def _printed(
    random: Generator, colours: np.ndarray, drawn: list[Motif]
) -> tuple[np.ndarray, np.ndarray]:
    """The light that the inks return, and how much each of them shows in it."""
    light, shown = np.ones((3, SIDE, SIDE), np.float32), np.zeros((len(drawn), SIDE, SIDE))
    hiding, worn = random.choice([0, 0, 0, 1, random.random()]), random.random() < 0.65
    for number, (colour, motif) in enumerate(zip(colours, drawn, strict=True)):
        uneven = sum(random.uniform(0, 0.11) * smooth_noise(random, size) for size in (1.5, 8, 50))
        amount = np.clip(motif.pressure * (1 + worn * uneven), 0.1, 1.3)
        own = colour[:, None, None]
        # A thinner film has a purer hue, and a narrower line the same one.
        darkness = 1 - (1 - own) ** amount if random.random() < 0.3 else own * amount
        if worn and colour.min() > 0.6 and random.random() < 0.3:
            # Iron-gall ink is black where it pools, and brown where it runs thin.
            film = amount * np.exp(0.45 * smooth_noise(random, random.uniform(10, 40)))
            darkness = 1 - (1 - own) ** (film * STAIN[:, None, None] ** random.uniform(0.4, 1))
        elif worn:
            browning = random.uniform(0, 0.35) * (1 - amount) + 0.04 * smooth_noise(random, 60)
            darkness = darkness * (1 + (STAIN[:, None, None] - 1) * browning)
        darkness = darkness.clip(0, 0.98)
        light += motif.cover * ((light + hiding * (1 - light)) * (1 - darkness) - light)
        shown *= 1 - hiding * (motif.cover >= 0.5)
        shown[number] = darkness.mean(0)
    if not hiding and random.random() < 0.4:  # Fine lines gain where one is printed on another.
        overlap = np.sort([motif.cover for motif in drawn], axis=0)[-2]
        light = light.clip(0, 1) ** (1 + random.uniform(0, 0.7) * overlap)
    return light, shown


def _scanned(random: Generator, light: np.ndarray, blur: float, smeared: bool) -> np.ndarray:
    def blurred(planes: np.ndarray, sigma: float) -> np.ndarray:
        return ndimage.gaussian_filter(planes, (0, sigma, sigma))

    gamma = random.choice([1, 1, 2.2])  # Optics blur light, and resampling blurs levels.
    light = blurred(light.clip(0, 1) ** gamma, blur) ** (1 / gamma)
    if random.random() < 0.2:
        light += random.uniform(0.3, 1) * (light - blurred(light, 1.3))
    if random.random() < 0.3:  # Sensors see red and blue a little apart.
        shift = np.tensordot(random.normal(0, 0.28, 2), np.gradient(light, axis=(1, 2)), 1)
        light += shift * np.array([1, 0, -1])[:, None, None]
    if smeared:
        grey = light.mean(0)
        light = grey + blurred(light - grey, random.uniform(0.5, 1.9))
    ground = (random.uniform(0.72, 0.97) * STAIN ** -random.uniform(0, 0.25))[:, None, None]
    stain = random.uniform(0, 0.04) * smooth_noise(random, random.uniform(8, 60))
    noise = random.standard_normal(light.shape) * random.uniform(0.5, 5)
    if random.random() < 0.25:  # Cameras leave blotches of colour.
        blotches = np.array([smooth_noise(random, 3 + 3 * random.random()) for _ in range(3)])
        noise += random.uniform(1, 6) * (blotches - blotches.mean(0))
    pixels = 255 * ground * light * (1 - STAIN[:, None, None] * stain) + noise
    if random.random() < 0.6:
        encoded = imagecodecs.jpeg8_encode(
            np.ascontiguousarray(np.moveaxis(pixels, 0, 2).clip(0, 255).round(), np.uint8),
            level=int(random.uniform(65, 96)),
            subsampling=str(random.choice(["420", "420", "444"])),
        )
        pixels = np.moveaxis(imagecodecs.jpeg8_decode(encoded), 2, 0)
    if random.random() < 0.3:  # Among dense lines, some of their colour is taken for the ground's.
        ground = ground * (1 - random.uniform(0, 0.45) * blurred(1 - light, 9))
    return (pixels / ground * (WHITE / 255)).clip(0, 255).round().astype(np.uint8)


def _as_seen(random: Generator, colour: np.ndarray, marks: np.ndarray) -> Ink:
    """A page knows an ink from marks elsewhere too, and a model by its colour alone."""
    hue = hue_of(colour)
    if len(marks) < 5 or random.random() < 0.04:
        return Ink(tuple(hue), float(colour.max()))
    blending = np.linalg.norm(marks["hue"] - hue, axis=1)
    marks = marks[blending <= np.quantile(blending, random.uniform(0.3, 1))]
    ink = Ink.of(marks, marks["depth"])
    if random.random() < 0.4 and ink.depths:
        ink = ink._replace(depths=tuple(ink.depths * random.uniform([0.65, 1], [1, 1.3])))
    hue += random.uniform(0.5, 1) * (ink.hue - hue)
    return ink._replace(hue=tuple(hue_of(direction_of(hue))))
