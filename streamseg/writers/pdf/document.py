"""A PDF/A-2b document, written one layer at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape
from typing import BinaryIO

from streamseg.readers.text.words import Word, plain
from streamseg.version import __version__
from streamseg.writers.pdf.layer import Layer
from streamseg.writers.pdf.objects import Objects, numbers, string
from streamseg.writers.pdf.page_file import Outline
from streamseg.writers.pdf.text_layer import TextLayer

POINTS_PER_INCH = 72
LEAST_UNITS, MOST_UNITS = 3, 14_400  # of a page's side. A larger page has a larger unit.
# Pixels. Viewers round an image's box outwards, and would stretch an exact one by a pixel.
INSET = 0.02
PRODUCER = f"streamseg {__version__}"
PROFILE_DATE = slice(24, 36)
XMP = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:pdfaid="http://www.aiim.org/pdfa/ns/id/"
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:pdf="http://ns.adobe.com/pdf/1.3/">
<pdfaid:part>2</pdfaid:part>
<pdfaid:conformance>B</pdfaid:conformance>
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">{title}</rdf:li></rdf:Alt></dc:title>
<pdf:Producer>{producer}</pdf:Producer>
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


class Document:
    """It holds no date, so the same pages always give the same bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._objects = Objects(file)
        self._tree, self._text = self._objects.reserve(), TextLayer(self._objects)
        self._pages: list[int] = []
        self._images: list[int] = []  # of the page that is being written
        self._backgrounds: list[str] = []
        self._strokes: list[str] = []

    def add_layer(self, outline: Outline, layer: Layer) -> None:
        (_, left, bottom, _), (rows, columns) = layer.box, layer.box.shape
        x, y = left + INSET, outline.shape[0] - bottom + INSET
        width, height = columns - 2 * INSET, rows - 2 * INSET
        shade = numbers(*(level / 255 for level in layer.colour), places=4)
        colour = "" if layer.image else f"{shade} {'rg' if len(layer.colour) == 3 else 'g'} "
        if image := self._add_images(layer):
            step = f"q {colour}{numbers(width, 0, 0, height, x, y)} cm/I{len(self._images)} Do Q"
            self._images.append(image)
        else:
            step = f"q {colour}{numbers(left, outline.shape[0] - bottom, columns, rows)} re f Q"
        (self._strokes if layer.mask else self._backgrounds).append(step)

    def end_page(self, outline: Outline, words: Sequence[Word]) -> None:
        steps = [POINTS_PER_INCH / dots for dots in outline.resolution]
        (left, top, right, bottom), (height, width) = outline.margins, outline.shape
        size = steps[0] * (left + width + right), steps[1] * (top + height + bottom)
        unit = math.ceil(max(size) / MOST_UNITS)
        across, down = (step / unit for step in steps)
        content = [f"{numbers(across, 0, 0, down, left * across, bottom * down, places=10)} cm"]
        content += self._backgrounds + self._strokes
        images = "".join(f"/I{index} {image} 0 R" for index, image in enumerate(self._images))
        resources = f"/XObject<<{images}>>" * bool(images)
        if words:
            content.append(self._text.operators(words, height))
            resources += f"/Font<</F {self._text.number} 0 R>>"
        contents = self._objects.add_deflated("\n".join(content).encode())
        box = numbers(0, 0, *(max(side / unit, LEAST_UNITS) for side in size), places=5)
        stated_unit = f"/UserUnit {unit}" * (unit > 1)
        self._pages.append(
            self._objects.add(
                f"/Type/Page/Parent {self._tree} 0 R/MediaBox[{box}]{stated_unit}"
                f"/Resources<<{resources}>>/Contents {contents} 0 R"
            )
        )
        self._images, self._backgrounds, self._strokes = [], [], []

    def finish(self, title: str) -> None:
        objects, title = self._objects, plain(title)
        self._text.finish()
        kids = " ".join(f"{page} 0 R" for page in self._pages)
        objects.add(f"/Type/Pages/Count {len(self._pages)}/Kids[{kids}]", number=self._tree)
        described = XMP.format(title=escape(title), producer=PRODUCER).encode()
        metadata = objects.add("/Type/Metadata/Subtype/XML", described)
        profile = objects.add_deflated(_srgb_profile(), "/N 3")
        catalogue = objects.add(
            f"/Type/Catalog/Pages {self._tree} 0 R/Metadata {metadata} 0 R/OutputIntents[<<"
            "/Type/OutputIntent/S/GTS_PDFA1/OutputConditionIdentifier(sRGB)"
            f"/DestOutputProfile {profile} 0 R>>]"
        )
        objects.finish(catalogue, objects.add(f"/Title{string(title)}/Producer({PRODUCER})"))

    def _add_images(self, layer: Layer) -> int | None:
        """Returns the number of the one to draw."""
        image = "/Subtype/Image/Height {}/Width {}".format
        mask = None
        if layer.mask:
            entries = f"{image(*layer.box.shape)}/ImageMask true/Filter/JBIG2Decode"
            mask = self._objects.add(entries, layer.mask)
        if not layer.image:
            return mask
        space = "RGB" if len(layer.colour) == 3 else "Gray"
        entries = f"{image(*layer.image_shape)}/ColorSpace/Device{space}/BitsPerComponent 8"
        entries += "/Filter/JPXDecode" + f"/Mask {mask} 0 R" * bool(mask)
        return self._objects.add(entries, layer.image)


def _srgb_profile() -> bytes:
    from imagecodecs import cms_profile

    profile = bytearray(cms_profile("srgb"))
    profile[PROFILE_DATE] = bytes.fromhex("07d0 0001 0001 0000 0000 0000")  # It would be today's.
    return bytes(profile)
