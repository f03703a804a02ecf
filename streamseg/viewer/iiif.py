"""The IIIF Image API 3.0 at level 2, and a Presentation 3.0 manifest of a page's pictures."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, NamedTuple

from PIL import Image

from streamseg.geometry import Box, Shape, ceil_div
from streamseg.viewer.painting import Style
from streamseg.viewer.pyramid import TILE, places_over, top_step
from streamseg.viewer.server import Refusal, Response
from streamseg.viewer.views import View

CONTEXT = "http://iiif.io/api/image/3/context.json"
MOST_AREA = 2048 * 1024
JPEG_QUALITY = 92
MOST_SIDE = 16384
MOST_READ = 2 * MOST_AREA  # pixels of a level, for one picture
PICTURE_BYTES = 4 * (MOST_READ + 2 * MOST_AREA)  # as Pillow holds it, and twice more while scaled
NUMBER, WHOLE = r"(\d{1,9}(?:\.\d{1,20})?)", r"(\d{1,9})"
MODES = {"default": "RGB", "color": "RGB", "gray": "L", "bitonal": "1"}
TURNS = {
    90: Image.Transpose.ROTATE_270,  # Pillow turns against the clock.
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}


class Ask(NamedTuple):
    box: Box
    size: tuple[int, int]  # width and height
    turns: list[Image.Transpose]
    mode: str
    format: str

    @property
    def is_tile(self) -> bool:
        return max(*self.size, *self.box.reduced(self.step).shape) <= TILE

    @property
    def step(self) -> int:
        """The coarsest level that has the detail, unless too much of it would be read."""
        step, (width, height) = 1, self.size
        while step < max(self.box.shape):
            rows, columns = self.box.reduced(2 * step).shape
            if (rows < height or columns < width) and self.box.reduced(step).area <= MOST_READ:
                break
            step *= 2
        return step


def information(url: str, shape: Shape) -> dict[str, Any]:
    steps = [1 << level for level in range(top_step(shape).bit_length())]
    sizes = [(ceil_div(shape[1], step), ceil_div(shape[0], step)) for step in reversed(steps)]
    return {
        "@context": CONTEXT,
        **_service(url),
        "protocol": "http://iiif.io/api/image",
        "width": shape[1],
        "height": shape[0],
        "maxWidth": MOST_SIDE,
        "maxArea": MOST_AREA,
        "sizes": [{"width": w, "height": h} for w, h in sizes if _is_allowed(w, h)],
        "tiles": [{"width": TILE, "height": TILE, "scaleFactors": steps}],
        "extraQualities": ["color", "gray", "bitonal"],
        "extraFeatures": ["mirroring"],
    }


def manifest(url: str, name: str, shape: Shape, views: Iterable[str]) -> dict[str, Any]:
    """One canvas for each view, whose service lies under `url`."""

    def canvas(view: str) -> dict[str, Any]:
        own, (width, height) = f"{url}/canvas/{view}", _size("max", shape)
        body = {"id": f"{url}/{view}/full/max/0/default.jpg", "type": "Image"}
        facts = {"format": "image/jpeg", "width": width, "height": height}
        painting = {"id": f"{own}/image", "type": "Annotation", "motivation": "painting"}
        shown = {"body": body | facts | {"service": [_service(f"{url}/{view}")]}, "target": own}
        page = {"id": f"{own}/page", "type": "AnnotationPage", "items": [painting | shown]}
        size = {"width": shape[1], "height": shape[0]}
        return {"id": own, "type": "Canvas", "label": {"en": [view]}, **size, "items": [page]}

    return {
        "@context": "http://iiif.io/api/presentation/3/context.json",
        "id": f"{url}/manifest.json",
        "type": "Manifest",
        "label": {"none": [name]},
        "items": list(map(canvas, views)),
    }


def _service(url: str) -> dict[str, str]:
    return {"id": url, "type": "ImageService3", "profile": "level2"}


def parse(shape: Shape, region: str, size: str, rotation: str, last: str) -> Ask:
    quality, _, format = last.partition(".")
    if quality not in MODES or format not in ("jpg", "png"):
        raise _bad(f"{last}: qualities are {', '.join(MODES)}, and formats are jpg and png")
    turned = re.fullmatch(f"(!?){NUMBER}", rotation)
    if not turned or float(turned[2]) not in (0, 360, *TURNS):
        raise _bad(f"{rotation}: a rotation is 0, 90, 180 or 270, with ! to mirror")
    turns = [Image.Transpose.FLIP_LEFT_RIGHT] * len(turned[1])
    turns += [turn for degrees, turn in TURNS.items() if degrees == float(turned[2])]
    box = _region(region, shape)
    return Ask(box, _size(size, box.shape), turns, MODES[quality], format)


def picture(view: View, ask: Ask) -> Response:
    shape = view.raster.shape
    step = min(ask.step, top_step(shape))
    read = ask.box.reduced(step)
    image = Image.new("RGB", read.shape[::-1])
    for place in places_over(ask.box, step, shape):
        corner = place.column * TILE - read.left, place.row * TILE - read.top
        image.paste(Image.fromarray(view.picture(place, Style())), corner)
    if image.size != ask.size:
        top, left, bottom, right = ask.box.moved(-read.top * step, -read.left * step)
        exact = left / step, top / step, right / step, bottom / step
        image = image.resize(ask.size, Image.Resampling.BICUBIC, exact)
    for turn in ask.turns:
        image = image.transpose(turn)
    if ask.mode != image.mode:
        image = image.convert("L").convert(ask.mode, dither=Image.Dither.NONE)
    return encoded(image, ask.format)


def encoded(image: Image.Image, format: str) -> Response:
    file = io.BytesIO()
    if format == "jpg":  # Subsampled colour would wash out thin strokes of ink.
        image.save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    else:
        image.save(file, "PNG", compress_level=1)
    return Response(file.getvalue(), "image/jpeg" if format == "jpg" else "image/png")


def _region(region: str, shape: Shape) -> Box:
    height, width = shape
    if region == "full":
        return Box.of(shape)
    if region == "square":
        side = min(shape)
        return Box.of((side, side)).moved((height - side) // 2, (width - side) // 2)
    if match := re.fullmatch(",".join([WHOLE] * 4), region):
        x, y, across, down = map(int, match.groups())
    elif match := re.fullmatch("pct:" + ",".join([NUMBER] * 4), region):
        parts = zip(match.groups(), [width, height] * 2, strict=True)
        x, y, across, down = (round(float(part) * side / 100) for part, side in parts)
    else:
        raise _bad(f"{region}: a region is full, square, x,y,w,h or pct:x,y,w,h")
    if not (box := Box(y, x, y + down, x + across) & Box.of(shape)).area:
        raise _bad(f"{region}: the region holds no pixel of the image")
    return box


def _size(size: str, region: Shape) -> tuple[int, int]:
    height, width = region
    most = min(1, math.sqrt(MOST_AREA / (height * width)), MOST_SIDE / max(region))

    def fitted(scale: float) -> tuple[int, int]:
        rounded = round if scale < most else math.floor  # which cannot pass a limit
        scale = min(scale, most)
        return max(1, rounded(width * scale)), max(1, rounded(height * scale))

    if size.startswith("^"):
        raise Refusal(HTTPStatus.NOT_IMPLEMENTED, f"{size}: pictures are not scaled up")
    if size == "max":
        return fitted(1)
    if (match := re.fullmatch(f"!{WHOLE},{WHOLE}", size)) and all(map(int, match.groups())):
        return fitted(min(int(match[1]) / width, int(match[2]) / height))
    if (match := re.fullmatch(f"pct:{NUMBER}", size)) and float(match[1]) <= 100:
        across, down = (round(side * float(match[1]) / 100) for side in (width, height))
    elif (match := re.fullmatch(f"{WHOLE}?,{WHOLE}?", size)) and size != ",":
        across = int(match[1] or max(1, round(width * int(match[2]) / height)))
        down = int(match[2] or max(1, round(height * across / width)))
    else:
        raise _bad(f"{size}: a size is max, w, or ,h or w,h or !w,h or pct:n")
    if not (0 < across <= width and 0 < down <= height and _is_allowed(across, down)):
        raise _bad(f"{size}: a size is at most the region's, and {MOST_AREA:,} pixels")
    return across, down


def _is_allowed(width: int, height: int) -> bool:
    return width * height <= MOST_AREA and max(width, height) <= MOST_SIDE


def _bad(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, message)
