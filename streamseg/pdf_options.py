"""The keyword arguments of `pdf`, which the command line shares."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamseg.clean_options import Framing
from streamseg.errors import UsageError, option
from streamseg.locations import Location, is_path
from streamseg.options import Hinting, Labelling
from streamseg.parameters import parameter
from streamseg.writers.pdf.recipe import USUAL_DPI, USUAL_QUALITY

NOT_FOR_PDF = ("flatten", "save_model", "preview", "shard")


@dataclass(frozen=True, kw_only=True)
class Binding(Framing, Hinting, Labelling):
    """What `pdf` takes."""

    dpi: float | None = parameter(
        None,
        "The resolution of images, and of PDF pages that are not one image  "
        f"[default: their own, or {USUAL_DPI}]",
        kind=float,
        least=1,
        most=10_000,
    )
    quality: int = parameter(
        USUAL_QUALITY,
        "From 1 to 100, for paper and pictures; strokes are always whole",
        least=1,
        most=100,
        metavar="N",
    )
    bitonal: bool = parameter(False, "Black strokes on white, with pictures dithered")
    ocr: str | None = parameter(
        None, "Add the text that Tesseract reads, such as deu+lat", kind=str, metavar="LANGUAGE"
    )
    hocr: Location | None = parameter(
        None, "Add the text of this hOCR or ALTO file, or of a folder of them", kind=Path
    )
    title: str | None = parameter(None, "The title  [default: the PDF's own name]", kind=str)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (*NOT_FOR_PDF, "on_page"):
            if getattr(self, name):
                raise UsageError(f"{name} does not apply to pdf")
        for name in ("ocr", "title"):
            if not isinstance(value := getattr(self, name), str | None):
                raise UsageError(f"{name} must be text, not {value!r}")
        if self.hocr is not None and not (is_path(self.hocr) and str(self.hocr)):
            raise UsageError(f"hocr must be a path, not {self.hocr!r:.60}")
        if self.ocr is not None and self.hocr:
            raise UsageError(f"use either {option('ocr')} or {option('hocr')}, not both")

    @property
    def page_settings(self) -> dict[str, Any]:
        """All that decides a finished page, beside its layers."""
        chosen = ("quality", "bitonal", "crop", "deskew", "ocr")
        return {name: getattr(self, name) for name in chosen}
