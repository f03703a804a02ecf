"""Colours in which classes are easy to tell apart, each as near to its own as that allows."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Sequence

from streamseg.review.explanations import OUTSIDE
from streamseg.review.record import Share
from streamseg.store.legend import rgb_of

STRONG = {
    "black": "#111111",
    "red": "#e0201b",
    "blue": "#1550e0",
    "green": "#0a9a44",
    "orange": "#f58a00",
    "violet": "#8f35d6",
    "pink": "#ec3fa4",
    "brown": "#a85c14",
    "yellow": "#c4ab00",
    "grey": "#6f8a99",
    "light blue": "#1cb8e8",
    "green 2": "#8ccc00",
}
PALE = {
    "grey fill": "#d3d3d3",
    "red fill": "#ffbdb5",
    "orange fill": "#ffd9a3",
    "yellow fill": "#fff08f",
    "green fill": "#bfeab4",
    "blue fill": "#b5dcff",
    "violet fill": "#dcc6ff",
    "pink fill": "#ffcbea",
    "picture": "#8fe0d2",
}
PLAIN = {"paper": "#ffffff", OUTSIDE: "#aab2c0"}
CHOICES = {"ink": STRONG, "fill": PALE, "picture": PALE, None: STRONG | PALE}
GOLDEN_TURN = 0.381966  # Hues this far apart never come round to an earlier one.


def clear_colours(classes: Sequence[Share]) -> dict[int, str]:
    """By label. A class that is named after a colour keeps it, and then the commonest choose."""
    colours: dict[int, str] = {}
    for entry in sorted(classes, key=lambda e: (e.name not in CHOICES[None], -e.pixels)):
        if entry.kind in PLAIN:
            colours[entry.label] = PLAIN[entry.kind]
            continue
        choices, own = CHOICES.get(entry.kind, STRONG), rgb_of(entry.colour)
        free = [colour for colour in choices.values() if colour not in colours.values()]
        nearest = min(free, key=lambda colour: math.dist(rgb_of(colour), own), default=None)
        named = choices.get(entry.name)
        colours[entry.label] = (named if named in free else nearest) or _spare(len(colours))
    return colours


def _spare(number: int) -> str:
    rgb = colorsys.hsv_to_rgb(number * GOLDEN_TURN % 1, 0.75, 0.95 - number % 3 / 5)
    return "#" + bytes(round(255 * part) for part in rgb).hex()
