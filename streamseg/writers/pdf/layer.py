"""What a page is painted from."""

from __future__ import annotations

from typing import NamedTuple

from streamseg.geometry import Box, Shape


class Layer(NamedTuple):
    """One colour or an image, over a box of the page, and through a mask if there is one."""

    box: Box
    colour: list[int]  # grey or RGB. With an image, only the number of channels matters.
    image: bytes = b""  # JPEG 2000
    image_shape: Shape = (0, 0)
    mask: bytes = b""  # JBIG2, of the box's shape
