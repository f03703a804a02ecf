"""Reads ALTO of any version."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

from streamseg.readers.text.words import Bounds, PageText, Word, coordinates, line_of, spread

PLACE = ("HPOS", "VPOS", "WIDTH", "HEIGHT")


def pages(chunks: Iterable[str]) -> Iterator[PageText]:
    parser: Any = XMLPullParser()
    stated = {"MeasurementUnit": "pixel", "fileName": ""}
    for chunk in chunks:
        parser.feed(chunk)
        for _, element in parser.read_events():
            if (name := _name(element)) in stated:
                stated[name] = (element.text or "").strip()
            elif name == "Page":
                yield _page(element, stated["fileName"], stated["MeasurementUnit"] == "pixel")
                stated["fileName"] = ""  # It names one image.
                element.clear()
    parser.close()


def _page(page: Element, image: str, is_in_pixels: bool) -> PageText:
    words: list[Word] = []
    for block in page.iterfind(".//{*}TextBlock"):
        (degrees,) = coordinates([block.get("ROTATION", "0")])
        for line in block.iterfind("{*}TextLine"):
            words += line_of(_boxed(line), degrees)
    width, height = coordinates([page.get("WIDTH", "0"), page.get("HEIGHT", "0")])
    return PageText(words, (width, height) if width and height else None, image, is_in_pixels)


def _boxed(line: Element) -> list[tuple[str, Bounds]]:
    strings = line.findall("{*}String")
    texts = [string.get("CONTENT", "") for string in strings]
    if texts and (hyphen := line.find("{*}HYP")) is not None:
        texts[-1] += hyphen.get("CONTENT", "-").replace("\xad", "-")
    if len(strings) == 1 or any(string.get("HPOS") is None for string in strings):
        is_placed = len(strings) == 1 and strings[0].get("HPOS") is not None
        return spread(" ".join(texts), _bounds(strings[0] if is_placed else line))
    return list(zip(texts, map(_bounds, strings), strict=True))


def _bounds(element: Element) -> Bounds:
    left, top, width, height = coordinates([element.get(name) for name in PLACE])
    return left, top, left + width, top + height


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
