"""What inks are called."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from streamseg.documents.inks.ink import Ink

COLOUR_WHEEL = (  # where each name ends, in degrees
    (14, "red"),
    (42, "orange"),
    (70, "yellow"),
    (180, "green"),
    (252, "blue"),
    (325, "violet"),
    (340, "pink"),
    (360, "red"),
)
WARM = ("red", "orange", "yellow")
COLOURS = list(dict.fromkeys(name for _, name in COLOUR_WHEEL))
NAMES = ["black", "grey", "brown", *COLOURS, *(f"light {name}" for name in ("brown", *COLOURS))]
FULL_STRENGTH = 0.8  # A thin or faded stroke is named as it would look at this strength.
LEAST_CHROMA, LEAST_WARM_CHROMA = 0.17, 0.3  # Black ink goes brown with age.
TINT_POWER = 1.5
BRIGHT = 0.78  # A darker orange or yellow is brown.
VERMILION, DULL = 22, 0.64  # An orange short of this angle is a rubric's red, unless it is duller.
PALEST_BLACK, PALEST_COLOUR = 0.35, 0.22
PALER = 1.2  # Beside a namesake this much stronger, an ink is the light one.


def names_of(inks: Sequence[Ink], paper: np.ndarray, taken: Iterable[str] = ()) -> list[str]:
    """A plain name for each ink, numbered where it would be repeated. `paper` is from 0 to 1."""
    colours = [_colour_name(ink.darkness, paper) for ink in inks]
    if "red" not in colours:  # Beside a true red, vermilion would be the brown of contours.
        colours = [
            "red" if _is_vermilion(ink.darkness) else c
            for ink, c in zip(inks, colours, strict=True)
        ]
    blacks = [number for number, colour in enumerate(colours) if colour == "black"]
    for number in blacks:  # Beside a black that has browned, a faint blue or green shows.
        black = max((inks[other].darkness for other in blacks), key=np.sum) + 0.01
        if (colour := _colour_name(inks[number].darkness / black, paper)) not in ("brown", *WARM):
            colours[number] = colour
    used, names = set(taken), []
    for ink, colour in zip(inks, colours, strict=True):
        strength = ink.darkness.max()
        namesakes = (other for other, same in zip(inks, colours, strict=True) if same == colour)
        is_pale = max(other.darkness.max() for other in namesakes) > PALER * strength
        if colour == "black":
            name = "grey" if is_pale or strength < PALEST_BLACK else colour
        else:
            name = f"light {colour}" if is_pale or strength < PALEST_COLOUR else colour
        numbered = (f"{name} {count}" for count in itertools.count(2))
        names.append(next(new for new in itertools.chain([name], numbered) if new not in used))
        used.add(names[-1])
    return names


def _colour_name(darkness: np.ndarray, paper: np.ndarray) -> str:
    colour = _at_full_strength(darkness)
    chroma = np.ptp(colour)
    name = _on_the_wheel(colour)[1]
    if (
        name not in WARM
    ):  # Yellowed paper turns teal to green, but nobody sees it turn red to brown.
        name = _on_the_wheel(colour * paper ** (TINT_POWER * chroma))[1]
    if chroma < (LEAST_WARM_CHROMA if name in WARM else LEAST_CHROMA):
        return "black"
    return "brown" if name in WARM[1:] and colour.max() < BRIGHT else name


def _is_vermilion(darkness: np.ndarray) -> bool:
    colour = _at_full_strength(darkness)
    return bool(_on_the_wheel(colour)[0] < VERMILION and colour.max() > DULL)


def _at_full_strength(darkness: np.ndarray) -> np.ndarray:
    return 1 - darkness * FULL_STRENGTH / darkness.max()


def _on_the_wheel(colour: np.ndarray) -> tuple[float, str]:
    angle = 360 * colorsys.rgb_to_hsv(*colour)[0]
    return angle, next(name for end, name in COLOUR_WHEEL if angle <= end)
