"""Classes that a user names, as in `--drop red,3`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from streamseg.engine.planes import LABELS
from streamseg.errors import UsageError
from streamseg.segmenter import Outcome
from streamseg.store.legend import Swatch

Choice = str | int | Sequence[str | int] | None


def checked_choice(choice: Choice, names: Sequence[str]) -> tuple[str, ...]:
    """Each name or label as text. `names` are all that a class may get."""
    items = choice.split(",") if isinstance(choice, str) else () if choice is None else choice
    chosen = tuple(
        str(item).strip() for item in (items if isinstance(items, Iterable) else [items])
    )
    for item in chosen:
        if not item.isdecimal() and _stem(item) not in map(_stem, names):
            known = ", ".join(names)
            raise UsageError(f"no ink is called {item!r}: use a label, or one of {known}")
    return chosen


def is_chosen(chosen: Sequence[str], name: str) -> bool:
    return name in chosen or _stem(name) in chosen


def chosen_labels(chosen: Sequence[str], classes: Mapping[int, Swatch]) -> list[int]:
    return [
        label
        for label, swatch in classes.items()
        if str(label) in chosen or is_chosen(chosen, swatch.name)
    ]


def absent_from(chosen: Sequence[str], outcome: Outcome) -> list[str]:
    """Those choices that no pixel of the page has."""
    counts = outcome.planes[LABELS].counts
    found = {label: swatch for label, swatch in outcome.model.swatches.items() if counts[label]}
    return [item for item in chosen if not chosen_labels([item], found)]


def _stem(name: str) -> str:
    """A choice of "blue" takes in "blue 2"."""
    return name.rstrip("0123456789 ")
