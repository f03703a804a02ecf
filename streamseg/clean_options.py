"""The keyword arguments of `clean`, which the command line shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streamseg.errors import UsageError
from streamseg.options import Layering
from streamseg.pages import is_folder_of_images
from streamseg.parameters import Parameters, parameter
from streamseg.writers.page import FOLDER_WRITERS


@dataclass(frozen=True, kw_only=True)
class Framing(Parameters):
    """Which part of a scan is delivered."""

    crop: bool = parameter(False, "Cut away what lies around the page")
    deskew: bool = parameter(False, "Turn the page so that its lines are level")


@dataclass(frozen=True, kw_only=True)
class Cleaning(Framing, Layering):
    """What `clean` takes."""

    drop: str | int | Sequence[str | int] | None = parameter(
        None, "Paint out these inks or fills, such as red,3", kind=str, metavar="INKS"
    )
    grey: bool = parameter(False, "Write one channel of grey")
    format: str | None = parameter(
        None, "The format of a folder's pages  [default: tif]", kind=str, choices=[*FOLDER_WRITERS]
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_area > 1:
            raise UsageError("min_area does not apply to clean, which keeps every mark")

    def main_output(self, image: Any) -> dict[str, Any]:
        """The page's writer, and all that decides the page beside its layers."""
        if self.format and not is_folder_of_images(image):
            raise UsageError("format is for a folder: one image's follows from its output's name")
        settings = {name: getattr(self, name) for name in ("drop", "grey", "crop", "deskew")}
        return {"main_writer": FOLDER_WRITERS[self.format or "tif"], "main_settings": settings}
