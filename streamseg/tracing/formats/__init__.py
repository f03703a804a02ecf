"""Files of vectors. A format is a module with a `VectorFile`, and one line in `FORMATS`."""

from __future__ import annotations

import os

from streamseg.errors import UsageError
from streamseg.locations import is_url
from streamseg.tracing.formats.base import VectorFile
from streamseg.tracing.formats.geojson import GeoJson
from streamseg.tracing.formats.geopackage import GeoPackage
from streamseg.tracing.formats.svg import Svg

FORMATS: dict[str, type[VectorFile]] = {".gpkg": GeoPackage, ".geojson": GeoJson, ".svg": Svg}


def format_of(location: str) -> type[VectorFile]:
    suffix = os.path.splitext(location)[1].lower()
    if is_url(location) or suffix not in FORMATS:
        raise UsageError(
            f"{location}: vectors need a local file whose name ends in .gpkg, .geojson or .svg"
        )
    return FORMATS[suffix]
