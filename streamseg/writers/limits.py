"""What other programs refuse to open."""

from __future__ import annotations

from streamseg.geometry import Shape

TESSERACT_SIDE = 32767
TESSERACT_BYTES = 2**31 - 1  # It holds a colour pixel in four.


def tesseract_opens(shape: Shape, channels: int = 1) -> bool:
    held = shape[0] * shape[1] * (4 if channels > 1 else 1)
    return max(shape) <= TESSERACT_SIDE and held <= TESSERACT_BYTES


def tesseract_flags(what: str, shape: Shape, channels: int = 1) -> list[str]:
    if tesseract_opens(shape, channels):
        return []
    return [f"{what} too large for Tesseract{' in colour' * tesseract_opens(shape)}"]
