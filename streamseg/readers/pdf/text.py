"""The words that a PDF page already has, seen or not."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from streamseg.readers.text.words import Bounds, Word, plain, word_in

BROKEN_WORD = "\x02\ufffe"  # PDFium's marks for a hyphen at the end of a line


def words_on(page: pdfium.PdfPage) -> list[Word]:
    """In the page's own points, with y negated, so that it runs down."""
    words = []
    with closing(page.get_textpage()) as text:
        for letters, first, stop in _spans(text):
            whole = letters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if whole := plain(whole):
                matrix = raw.FS_MATRIX()
                raw.FPDFText_GetMatrix(text, first, matrix)
                # By the letters' upright, since some programs mirror Arabic and Hebrew.
                degrees = math.degrees(math.atan2(-matrix.c, matrix.d))
                words.append(word_in(whole, _bounds(text, first, stop), degrees))
    return words


def _spans(text: pdfium.PdfTextPage) -> Iterator[tuple[str, int, int]]:
    letters, count = "", text.count_chars()
    for index in range(count + 1):
        letter = chr(min(raw.FPDFText_GetUnicode(text, index), 0x10FFFF)) if index < count else " "
        if letter in BROKEN_WORD:
            yield f"{letters}-", index - len(letters), index + 1
        elif not letter.isspace():
            letters += letter
            continue
        elif letters:
            yield letters, index - len(letters), index
        letters = ""


def _bounds(text: pdfium.PdfTextPage, first: int, stop: int) -> Bounds:
    boxes = (text.get_charbox(index, loose=True) for index in range(first, stop))
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return min(lefts), -max(tops), max(rights), -min(bottoms)
