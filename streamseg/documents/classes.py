"""How a page's inks, fills and pictures find their classes in a model."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from streamseg.documents.corrections.examples import Pointed
from streamseg.documents.corrections.lesson import Taught
from streamseg.documents.corrections.revising import Corrections
from streamseg.documents.corrections.spots import ACROSS, SPREADS, STRENGTH, UP
from streamseg.documents.hints import MOST_CLASSES, PAPER
from streamseg.documents.inks import BLACK, Ink, absent, match, names_of
from streamseg.documents.inks.colour import direction_of
from streamseg.documents.labelling import Labels
from streamseg.documents.layer import FILL_NAMES, LAST_LABEL, TINTS, Example, Layer
from streamseg.documents.page import Page
from streamseg.errors import InputError
from streamseg.segmenter import colour_of

# Inks count up from 1. These come last, so that they are the same on every page, model or not.
FIRST_FILL, PICTURE = 240, 250
MOST_SEPARATED = 16  # inks on one page


def paper(page: Page) -> Layer:
    return Layer(label=0, name="paper", colour=colour_of(page.paper), kind="paper")


def with_page(classes: Sequence[Layer], page: Page, found: Sequence[Ink]) -> list[Layer]:
    """The classes of a fit, with one more page's inks averaged in or added."""
    classes = list(classes or [paper(page)])
    known = len(classes)
    for ink, place in zip(found, _add_page(classes, page, found), strict=True):
        if place < known:
            layer = classes[place]
            mean = _ink(layer).blended(ink, 1 / (layer.pages + 1))
            classes[place] = msgspec.structs.replace(layer, pages=layer.pages + 1, **_stored(mean))
    return classes


def assigned(
    classes: Sequence[Layer], page: Page, found: Sequence[Ink], in_colour: bool
) -> tuple[list[Layer], Labels]:
    """The further classes that a page needs, and the label of each of its parts."""
    known, grown = [layer for layer in classes if layer.hue], list(classes)
    # Where the sample held no stroke, labelling may still find one.
    inks = list(found) or [min((_ink(layer) for layer in known), key=_chroma, default=BLACK)]
    of_inks = [grown[place].label for place in _add_page(grown, page, inks)]
    # A dot of a known ink may be too small for the page to show it as an ink of its own.
    unused = absent(inks, [_ink(layer) for layer in known]) if in_colour else []
    for number in unused[: MOST_SEPARATED - len(inks)]:
        inks.append(_ink(known[number]))
        of_inks.append(known[number].label)
    fills = {layer.tint: layer.label for layer in reversed(grown)}
    of_fills = np.array([fills.get(tint, 0) for tint in TINTS], np.uint8)
    picture = next((layer.label for layer in grown if layer.kind == "picture"), 0)
    return grown[len(classes) :], Labels(
        tuple(inks), np.array(of_inks, np.uint8), of_fills, picture
    )


def with_taught(classes: Sequence[Layer], page: Page, taught: Mapping[str, Pointed]) -> list[Layer]:
    """With the classes that a person has pointed at. A known name keeps its label."""
    classes = list(classes)
    for name, (examples, in_picture, restores) in taught.items():
        if len(examples):
            rows = tuple(map(tuple, examples.astype(float).round(3).tolist()))
            known = (c for c in classes if (c.label == 0 if name == PAPER else c.name == name))
            namesake = next(known, paper(page) if name == PAPER else None)
            colour = _ink_like(examples).colour(page.paper)
            taught_as = {"examples": rows, "in_pictures": in_picture, "restores": restores}
            _add_ink(classes, name, colour, namesake, **taught_as)
    if len({layer.label for layer in classes if layer.examples}) > MOST_CLASSES:
        raise InputError(f"the model and the hints teach more than {MOST_CLASSES} classes")
    return classes


def name_of_like(classes: Sequence[Layer], labels: Labels, examples: np.ndarray) -> str:
    """That of the most used of a page's inks that have about the examples' hue."""
    gaps = np.hypot(*np.subtract([ink.hue for ink in labels.inks], _ink_like(examples).hue).T)
    label = labels.of_inks[np.argmax(gaps < gaps.min() + 2 * SPREADS[ACROSS])]
    return PAPER if label == 0 else next(c.name for c in classes if c.label == label)


def taught_among(classes: Sequence[Layer]) -> dict[int, Taught]:
    """By label."""
    rows: dict[int, list[Example]] = {}
    for layer in classes:
        if layer.examples:
            rows.setdefault(layer.label, []).extend(layer.examples)
    restored = {layer.label for layer in classes if layer.examples and layer.restores} - {0}
    return {
        label: Taught(np.array(own, np.float32), label == 0, label in restored)
        for label, own in rows.items()
    }


def corrected(labels: Labels, taught: Mapping[int, Taught], corrections: Corrections) -> Labels:
    """Taught classes follow the page's own inks."""
    return labels._replace(
        inks=(*labels.inks, *(_ink_like(own.examples) for own in taught.values())),
        of_inks=np.array([*labels.of_inks, *taught], np.uint8),
        corrections=corrections,
    )


def _ink_like(examples: np.ndarray) -> Ink:
    usual = np.median(examples, axis=0).tolist()
    hue = usual[ACROSS], usual[UP]
    return Ink(hue, min(float(np.exp(usual[STRENGTH]) / direction_of(hue).mean()), 1.0))


def _add_page(classes: list[Layer], page: Page, found: Sequence[Ink]) -> list[int]:
    """Append what `classes` lack. Returns the place among them of each ink that was found."""
    known = [place for place, layer in enumerate(classes) if layer.hue]
    matches = match(found, [_ink(classes[place]) for place in known])
    # They are named together, as "light blue" is so only beside a stronger blue.
    plain, places = names_of(found, page.paper / 255), []
    for ink, name, same in zip(found, plain, matches, strict=True):
        places.append(len(classes) if same is None else known[same])
        if same is None:
            namesakes = (layer for layer in classes if layer.examples and layer.name == name)
            _add_ink(classes, name, ink.colour(page.paper), next(namesakes, None), **_stored(ink))
    for tint, colour in page.fill_colours.items():
        if all(layer.tint != TINTS[tint] for layer in classes):
            _append(
                classes, FIRST_FILL + tint, FILL_NAMES[tint], colour, kind="fill", tint=TINTS[tint]
            )
    if page.picture_colour is not None and all(layer.kind != "picture" for layer in classes):
        _append(classes, PICTURE, "picture", page.picture_colour, kind="picture")
    return places


def _add_ink(
    classes: list[Layer], name: str, colour: np.ndarray, namesake: Layer | None, **more: Any
) -> None:
    """A new class, or a further way to recognise its `namesake`."""
    if namesake:
        shared = {key: getattr(namesake, key) for key in ("label", "colour", "kind", "tint")}
        classes.append(Layer(name=name, **shared, **more))
    else:
        first = 1 + max((c.label for c in classes if c.label < FIRST_FILL), default=0)
        _append(classes, first, name, colour, kind="ink", **more)


def _append(classes: list[Layer], label: int, name: str, colour: np.ndarray, **more: Any) -> None:
    """Under this label and name, or the next that are free."""
    free = set(range(1, LAST_LABEL + 1)) - {layer.label for layer in classes}
    if not free:
        raise InputError(f"the model has no label left for {name}: merge some of its classes")
    label = min(free, key=lambda other: (other < label, other))
    taken, stem = {layer.name for layer in classes}, name.rstrip("0123456789 ")
    numbered = itertools.chain([name], (f"{stem} {count}" for count in itertools.count(2)))
    name = next(other for other in numbered if other not in taken)
    classes.append(Layer(label=label, name=name, colour=colour_of(colour), **more))


def _ink(layer: Layer) -> Ink:
    assert layer.hue
    return Ink(layer.hue, layer.strength)


def _stored(ink: Ink) -> dict[str, Any]:
    strength = ink.strength and max(round(ink.strength, 3), 0.001)
    return {"hue": (round(ink.hue[0], 4), round(ink.hue[1], 4)), "strength": strength}


def _chroma(ink: Ink) -> float:
    return float(np.hypot(*ink.hue))
