"""Words as invisible text, which a viewer can search, select and read aloud."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterable
from unicodedata import bidirectional

from streamseg.engine.tile_pass import batched
from streamseg.readers.text.words import Word
from streamseg.writers.pdf import font
from streamseg.writers.pdf.objects import Objects, numbers

NAME = "/Invisible"
UNKNOWN = "\ufffd"
MOST_CODES = 0xFFFF
MOST_MAPPED = 100  # in one section of a CMap
LEVEL_DEGREES = 10  # Viewers find lines best among level words, so a lesser slant is dropped.
TO_UNICODE = """/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <FFFF> endcodespacerange
{}endcmap CMapName currentdict /CMap defineresource pop end end
"""


class TextLayer:
    """One font for a document. Characters get their codes as they turn up."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._codes = objects, {" ": "0001", UNKNOWN: "0002"}
        self.number: int | None = None  # of the font, once it is used

    def operators(self, words: Iterable[Word], height: int) -> str:
        """For a page that is `height` pixels high, and whose unit is one pixel."""
        self.number = self.number or self._objects.reserve()
        return f"BT 3 Tr/F 1 Tf\n{''.join(self._shown(word, height) for word in words)}ET"

    def _shown(self, word: Word, height: int) -> str:
        level = 90 * round(word.degrees / 90)
        angle = math.radians(level if abs(word.degrees - level) < LEVEL_DEGREES else word.degrees)
        cosine, sine, text = math.cos(angle), math.sin(angle), _in_visual_order(word.text)
        spaces = text.count(" ")
        units = font.LETTER_WIDTH * (len(text) - spaces) + font.SPACE_WIDTH * spaces
        back, down = word.length / 2, word.height * (0.5 + font.DESCENT / font.EM)
        if word.is_spaced and _is_right_to_left(text):
            text, back = f" {text}", back + word.length * font.SPACE_WIDTH / units
        elif word.is_spaced:
            text += " "
        wide, high = word.length * font.EM / units, word.height
        x, y = word.x - back * cosine + down * sine, height - word.y - back * sine - down * cosine
        matrix = numbers(wide * cosine, wide * sine, -high * sine, high * cosine)
        return f"{matrix} {numbers(x, y, places=1)} Tm<{''.join(map(self._code, text))}>Tj\n"

    def _code(self, character: str) -> str:
        if character not in self._codes and len(self._codes) < MOST_CODES:
            self._codes[character] = f"{len(self._codes) + 1:04X}"
        return self._codes.get(character) or self._codes[UNKNOWN]

    def finish(self) -> None:
        if not self.number:
            return
        objects, program = self._objects, font.program()
        file = objects.add_deflated(program, f"/Length1 {len(program)}")
        descriptor = objects.add(
            f"/Type/FontDescriptor/FontName{NAME}/Flags 4/FontBBox[{numbers(*font.BOX)}]"
            f"/ItalicAngle 0/Ascent {font.ASCENT}/Descent {font.DESCENT}/CapHeight {font.ASCENT}"
            f"/StemV 80/FontFile2 {file} 0 R"
        )
        glyphs = [0, font.SPACE, *[font.LETTER] * (len(self._codes) - 1)]
        to_glyphs = objects.add_deflated(struct.pack(f">{len(glyphs)}H", *glyphs))
        descendant = objects.add(
            f"/Type/Font/Subtype/CIDFontType2/BaseFont{NAME}/FontDescriptor {descriptor} 0 R"
            "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
            f"/DW {font.LETTER_WIDTH}/W[1[{font.SPACE_WIDTH}]]/CIDToGIDMap {to_glyphs} 0 R"
        )
        pairs = (f"<{code}> <{c.encode('utf-16-be').hex()}>\n" for c, code in self._codes.items())
        sections = (
            f"{len(b)} beginbfchar\n{''.join(b)}endbfchar\n" for b in batched(pairs, MOST_MAPPED)
        )
        to_unicode = objects.add_deflated(TO_UNICODE.format("".join(sections)).encode())
        objects.add(
            f"/Type/Font/Subtype/Type0/BaseFont{NAME}/Encoding/Identity-H"
            f"/DescendantFonts[{descendant} 0 R]/ToUnicode {to_unicode} 0 R",
            number=self.number,
        )


def _is_right_to_left(text: str) -> bool:
    return not text.isascii() and any(bidirectional(c) in ("R", "AL") for c in text)


def _in_visual_order(text: str) -> str:
    """From the left, which is how viewers expect Arabic and Hebrew. Numbers keep their order."""
    if not _is_right_to_left(text):
        return text
    kinds = "".join("L" if bidirectional(c) in ("L", "EN", "AN") else "R" for c in text)
    return "".join(text[slice(*run.span())] for run in reversed([*re.finditer("L+|R", kinds)]))
