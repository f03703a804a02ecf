"""What `view` takes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from streamseg.errors import UsageError, option
from streamseg.options import Picking
from streamseg.parameters import parameter


@dataclass(frozen=True, kw_only=True)
class Viewing(Picking):
    port: int = parameter(0, "The port to listen on; 0 takes a free one", least=0, most=65535)
    allow_origin: str | None = parameter(
        None,
        "A website whose IIIF viewer may read the images, such as https://viewer.example.org",
        kind=str,
        metavar="ORIGIN",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("scheduler", "overwrite", "dpi"):
            if getattr(self, name):
                raise UsageError(f"{option(name)} does not apply to view")
        if self.allow_origin is not None:
            origin = str(self.allow_origin).lower().rstrip("/")
            if not re.fullmatch(r"https?://[\w.\[\]:-]+", origin, re.ASCII):
                raise UsageError(
                    "allow_origin must be like https://viewer.example.org, with no path, "
                    f"not {self.allow_origin!r}"
                )
            object.__setattr__(self, "allow_origin", origin)
