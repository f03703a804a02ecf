"""Classes that a user names, as in `--drop red,3`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from streamseg.errors import UsageError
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


def chosen_labels(chosen: Sequence[str], classes: Mapping[int, Swatch]) -> list[int]:
    return [
        label
        for label, swatch in classes.items()
        if {str(label), swatch.name, _stem(swatch.name)} & set(chosen)
    ]


def _stem(name: str) -> str:
    """A choice of "blue" takes in "blue 2"."""
    return name.rstrip("0123456789 ")
