"""The real ingredients of synthetic pages: fonts, photographs, and pages with their true ink."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageFont

from streamseg.documents.ground import grey
from streamseg.documents.morphology import dilated, filled
from streamseg.errors import InputError
from streamseg.training.chance import blurred, in_levels

LATIN = "eeeeettttaaaooiiinnnsssrrhhllddcumfpgwybvk,.-ABCDEGHMNRSTW0123456789"
ALPHABETS = (
    LATIN,
    LATIN.upper(),
    *(
        "".join(map(chr, range(first, last)))
        for first, last in [
            (0x3B1, 0x3C9),  # Greek
            (0x430, 0x44F),  # Cyrillic
            (0x5D0, 0x5EA),  # Hebrew
            (0x627, 0x63A),  # Arabic
            (0x915, 0x939),  # Devanagari
            (0x4E00, 0x4F00),  # Han
        ]
    ),
)
# The tests and benchmarks draw their pages in these, so training must not see them.
TEST_FONTS = ("DejaVu", "Aileron")


class TruePage:
    """A scan, 3 × height × width, and where its ink is."""

    def __init__(self, image: Path, truth: Path) -> None:
        self.pixels = planes_in(image)
        self.ink = planes_in(truth)[1] < 128
        if self.ink.shape != self.pixels.shape[1:]:
            raise InputError(f"{truth} is not the size of {image}")

    @cached_property
    def paper(self) -> np.ndarray:
        """The page without its ink. Grain is borrowed from nearby, to leave no smooth ghost."""
        hidden, pixels = dilated(self.ink, 4), self.pixels.astype(np.float32)
        smooth = blurred(filled(pixels, ~hidden), 4)
        grain = np.roll((pixels - smooth) * ~hidden, (17, 23), axis=(1, 2))
        return np.where(hidden, smooth + grain, pixels).clip(1, 255).astype(np.uint8)

    @cached_property
    def strokes(self) -> np.ndarray:
        """The darkness of the ink alone, with 255 for a strong stroke."""
        darkness = (1 - grey(self.pixels) / grey(self.paper)) * dilated(self.ink, 3)
        return in_levels(darkness / np.quantile(darkness[self.ink], 0.9))


class Material:
    def __init__(self, pages: Sequence[Path], photographs: Path, fonts: Path) -> None:
        """Each folder of `pages` has `images/` and `truth/`, with the same stems and black ink."""
        found = [TruePage(*pair) for folder in pages for pair in _pairs(folder)]
        self.pages = [page for page in found if 0 < page.ink.mean() < 0.5]
        known = Image.registered_extensions()
        self.photographs = [
            planes_in(path) for path in sorted(photographs.glob("*")) if path.suffix in known
        ]
        families: dict[Path, list[tuple[Path, str]]] = {}
        for path in sorted(fonts.rglob("*.[ot]tf")):
            if not path.name.startswith(TEST_FONTS):
                families.setdefault(path.parent, []).extend((path, a) for a in _alphabets(path))
        self.families = [faces for faces in families.values() if faces]
        for what, items, place in [
            ("page with ink", self.pages, ", ".join(map(str, pages))),
            ("photograph", self.photographs, photographs),
            ("font", self.families, fonts),
        ]:
            if not items:
                raise InputError(f"there is no {what} in {place}")


def planes_in(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.ascontiguousarray(np.moveaxis(np.asarray(image.convert("RGB")), -1, 0))


def _pairs(folder: Path) -> list[tuple[Path, Path]]:
    truths = {path.stem: path for path in (folder / "truth").glob("*")}
    images = sorted((folder / "images").glob("*"))
    if missing := [path for path in images if path.stem not in truths]:
        raise InputError(f"{missing[0]} has no file of the same stem in {folder / 'truth'}")
    return [(path, truths[path.stem]) for path in images]


def _alphabets(path: Path) -> list[str]:
    """Those that the font has, with Latin several times, as most pages are in it."""
    font = ImageFont.truetype(path, 12)
    absent = bytes(font.getmask("\U0010fffd"))

    def has(alphabet: str) -> bool:
        return all(any(mask := bytes(font.getmask(c))) and mask != absent for c in alphabet[:8])

    return [alphabet for alphabet in (LATIN, LATIN, LATIN, *ALPHABETS) if has(alphabet)]
