"""The syntax of a PDF file, written from front to back."""

from __future__ import annotations

import zlib
from array import array
from typing import BinaryIO

from xxhash import xxh3_128

from streamseg.errors import UsageError

HEADER = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3 streamseg\n"
MOST_BYTES = 10**10  # The table of objects has ten digits for an offset.


class Objects:
    """Numbered objects. Only where each one starts is remembered."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._offsets, self._digest = file, array("q"), xxh3_128()
        self._write(HEADER)

    def reserve(self) -> int:
        """A number for an object that others must name before it is written."""
        self._offsets.append(0)
        return len(self._offsets)

    def add(self, entries: str, stream: bytes | None = None, number: int | None = None) -> int:
        """Write a dictionary, with its stream if it has one. Returns its number."""
        number = number or self.reserve()
        self._offsets[number - 1] = self._file.tell()
        if stream is None:
            self._write(f"{number} 0 obj\n<<{entries}>>\nendobj\n".encode())
        else:
            head = f"{number} 0 obj\n<<{entries}/Length {len(stream)}>>\nstream\n"
            self._write(head.encode(), stream, b"\nendstream\nendobj\n")
        return number

    def add_deflated(self, content: bytes, entries: str = "") -> int:
        return self.add(f"{entries}/Filter/FlateDecode", zlib.compress(content))

    def finish(self, catalogue: int, information: int) -> None:
        start, count, name = self._file.tell(), len(self._offsets) + 1, self._digest.hexdigest()
        if start >= MOST_BYTES:
            raise UsageError("a PDF cannot hold more than 10 GB: split the volume")
        self._write(b"xref\n0 %d\n0000000000 65535 f \n" % count)
        for offset in self._offsets:
            self._write(b"%010d 00000 n \n" % offset)
        entries = f"/Size {count}/Root {catalogue} 0 R/Info {information} 0 R/ID[<{name}><{name}>]"
        self._write(f"trailer\n<<{entries}>>\nstartxref\n{start}\n%%EOF\n".encode())

    def _write(self, *parts: bytes) -> None:
        for part in parts:
            self._file.write(part)
            self._digest.update(part)


def numbers(*values: float, places: int = 2) -> str:
    """PDF has no exponents."""
    return " ".join(f"{value:z.{places}f}".rstrip("0").rstrip(".") for value in values)


def string(text: str) -> str:
    """In hexadecimal, so that no character means anything to a parser."""
    return f"<FEFF{text.encode('utf-16-be').hex()}>"
