"""A TrueType font that draws nothing. Its one letter stands for every character of every script."""

from __future__ import annotations

import struct

EM, ASCENT, DESCENT = 1000, 800, -200
LETTER, SPACE = 1, 2  # glyphs; 0 is the one that every font must have
LETTER_WIDTH, SPACE_WIDTH = 500, 125
BOX = (0, DESCENT, LETTER_WIDTH, ASCENT)
CHECKSUM_TOTAL, CHECKSUM_AT, MAGIC = 0xB1B0AFBA, 8, 0x5F0F3CF5
VERSION = 1 << 16


def program() -> bytes:
    # One diagonal encloses no area, but gives the letter a box by which viewers select it.
    letter = struct.pack(">5h2H2B4h", 1, *BOX, 1, 0, 1, 1, 0, LETTER_WIDTH, DESCENT, EM)
    tables = {
        b"glyf": letter,
        b"head": struct.pack(
            ">4I2H16x4h5h", VERSION, VERSION, 0, MAGIC, 3, EM, *BOX, 0, 1, 2, 0, 0
        ),
        b"hhea": struct.pack(
            ">I8h14xH", VERSION, ASCENT, DESCENT, 0, LETTER_WIDTH, 0, 0, LETTER_WIDTH, 1, 3
        ),
        b"hmtx": struct.pack(">6H", LETTER_WIDTH, 0, LETTER_WIDTH, 0, SPACE_WIDTH, 0),
        b"loca": struct.pack(">4H", 0, 0, len(letter) // 2, len(letter) // 2),
        b"maxp": struct.pack(">I6H16x", VERSION, 3, 2, 1, 0, 0, 1),
    }
    index = struct.pack(">I4H", VERSION, len(tables), 64, 2, 16 * len(tables) - 64)
    start, body, places = len(index) + 16 * len(tables), b"", {}
    for tag, table in tables.items():
        padded, places[tag] = table + bytes(-len(table) % 4), start + len(body)
        index += struct.pack(">4s3I", tag, _checksum(padded), places[tag], len(table))
        body += padded
    font = bytearray(index + body)
    adjustment = (CHECKSUM_TOTAL - _checksum(index + body)) % 2**32
    struct.pack_into(">I", font, places[b"head"] + CHECKSUM_AT, adjustment)
    return bytes(font)


def _checksum(content: bytes) -> int:
    return sum(word for (word,) in struct.iter_unpack(">I", content)) % 2**32
