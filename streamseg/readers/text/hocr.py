"""Reads hOCR, which may be HTML that no XML parser takes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from streamseg.readers.text.words import Bounds, PageText, Word, coordinates, line_of, spread

PAGE, WORD, LINE, OTHER, IGNORED = "page", "word", "line", "other", "ignored"
ROLES = {"ocr_page": PAGE, "ocrx_word": WORD, "ocr_word": WORD, "ocr_symbol": IGNORED}
ROLES |= dict.fromkeys(
    ("ocr_line", "ocrx_line", "ocr_header", "ocr_caption", "ocr_textfloat"), LINE
)
ALTERNATIVES = ("lstm_choices", "timestep")  # Tesseract's ids for readings that it did not choose
PROPERTY = re.compile(r'(\w+)\s+("[^"]*"|[^;]*)')


@dataclass
class _Element:
    tag: str
    role: str
    properties: dict[str, str]
    text: list[str] = field(default_factory=list)
    boxed: list[tuple[str, Bounds]] = field(default_factory=list)

    @property
    def bounds(self) -> Bounds | None:
        if "bbox" not in self.properties:
            return None
        left, top, right, bottom = coordinates((self.properties["bbox"].split() + [None] * 4)[:4])
        return left, top, right, bottom


def pages(chunks: Iterable[str]) -> Iterator[PageText]:
    parser = _Parser()
    for chunk in chunks:
        parser.feed(chunk)
        yield from parser.finished
        parser.finished.clear()
    if parser.innermost(PAGE):
        raise EOFError("truncated: it ends within a page")


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.finished: list[PageText] = []
        self._open: list[_Element] = []
        self._words: list[Word] = []

    def innermost(self, *roles: str) -> _Element | None:
        return next((element for element in reversed(self._open) if element.role in roles), None)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attributes}
        role = next(
            (ROLES[name] for name in given.get("class", "").split() if name in ROLES), OTHER
        )
        if tag in ("del", "script", "style") or given.get("id", "").startswith(ALTERNATIVES):
            role = IGNORED
        self._open.append(_Element(tag, role, dict(PROPERTY.findall(given.get("title", "")))))

    def handle_data(self, data: str) -> None:
        element = self.innermost(WORD, LINE, IGNORED)
        if element and not (element.role == WORD and data.isspace()):  # between boxed letters
            element.text.append(data)

    def handle_endtag(self, tag: str) -> None:
        if any(element.tag == tag for element in self._open):
            while self._close(self._open.pop()) != tag:  # HTML may leave elements open.
                pass

    def _close(self, element: _Element) -> str:
        text = "".join(element.text)
        if element.role == WORD and text.strip():
            if not (bounds := element.bounds):
                raise ValueError(f"the word {text.strip()!r} has no bbox")
            if line := self.innermost(LINE):
                line.boxed.append((text, bounds))
            else:
                self._words += line_of([(text, bounds)])
        elif element.role == LINE:
            boxed = element.boxed or (spread(text, element.bounds) if element.bounds else [])
            self._words += line_of(boxed, *coordinates([element.properties.get("textangle", "0")]))
        elif element.role == PAGE:
            size, image = element.bounds, element.properties.get("image", "").strip('"')
            self.finished.append(PageText(self._words, size[2:] if size else None, image))
            self._words = []
        return element.tag
