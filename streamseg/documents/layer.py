"""One class of a `layers` model, as its file holds it."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from streamseg.documents.hints import MOST_CLASSES
from streamseg.segmenter import Class
from streamseg.store.legend import Swatch

Coordinate = Annotated[float, msgspec.Meta(ge=-1, le=1)]
Trait = Annotated[float, msgspec.Meta(ge=-10, le=10)]
# The logarithm of its strength, its hue, the logarithm of its width, its texture and straightness.
Example = tuple[Trait, Trait, Trait, Trait, Trait, Trait]
LAST_LABEL = 254
TINTS = ("grey", "red", "orange", "yellow", "green", "blue", "violet", "pink")
FILL_NAMES = [f"{tint} fill" for tint in TINTS]
GROUND_NAMES = [*FILL_NAMES, "picture"]


class Layer(Class, frozen=True, kw_only=True, omit_defaults=True):
    label: Annotated[int, msgspec.Meta(ge=0, le=LAST_LABEL)]
    kind: Literal["paper", "ink", "fill", "picture"] | None = None  # Release 0.1.0 wrote none.
    hue: tuple[Coordinate, Coordinate] | None = None  # of an ink
    strength: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    pages: Annotated[int, msgspec.Meta(ge=1, le=1 << 48)] = 1  # that these two are the mean of
    tint: str | None = None  # of a fill
    examples: Annotated[tuple[Example, ...], msgspec.Meta(max_length=1024)] = ()  # if it is taught
    in_pictures: bool = False  # whether some of those lay in a picture
    restores: bool = True  # whether dropped marks that are like them are brought back

    def __post_init__(self) -> None:
        if self.examples:  # Hints may add to it by this name.
            msgspec.structs.force_setattr(self, "name", unicodedata.normalize("NFC", self.name))
        if self.kind is None:
            msgspec.structs.force_setattr(
                self, "kind", "ink" if self.hue or self.label else "paper"
            )

    @property
    def swatch(self) -> Swatch:
        return Swatch(self.name, self.colour, self.kind if self.label else "paper")


def check(classes: Sequence[Layer]) -> None:
    if len({layer.label for layer in classes if layer.examples}) > MOST_CLASSES:
        raise ValueError(f"at most {MOST_CLASSES} `classes` may have `examples`")
    for number, layer in enumerate(classes):
        if layer.kind == "ink" and layer.hue is None and not layer.examples:
            raise ValueError(f"`classes[{number}].hue` is missing; every ink has one")
        if layer.kind == "fill" and layer.tint not in TINTS:
            raise ValueError(f"`classes[{number}].tint` must be one of {', '.join(TINTS)}")
