"""Decodes parts of a JPEG 2000 with the OpenJPEG library that imagecodecs is linked to.

imagecodecs decodes only whole images. GDAL takes twice as long over windows, and reads the header
again for every tile, which takes a time that goes as the square of their number.
"""

from __future__ import annotations

import ctypes
import os
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int32, c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any

import numpy as np

from streamseg.geometry import Box

BARE, BOXED = 0, 2  # kinds of codec
SETTINGS_BYTES = 1 << 14  # room for an `opj_dparameters_t`


class _Component(ctypes.Structure):
    _fields_ = (
        ("steps", c_uint32 * 2),
        ("width", c_uint32),
        ("height", c_uint32),
        ("unused", c_uint32 * 7),
        ("samples", POINTER(c_int32)),
        ("alpha", c_uint16),
    )


class _Image(ctypes.Structure):
    _fields_ = (
        ("area", c_uint32 * 4),
        ("count", c_uint32),
        ("colour_space", c_int32),
        ("components", POINTER(_Component)),
    )


_Listener = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)


@cache
def _load() -> Any:
    from imagecodecs import _jpeg2k  # type: ignore[attr-defined]

    library = ctypes.CDLL(_jpeg2k.__file__)
    library.opj_create_decompress.restype = c_void_p
    library.opj_stream_create_default_file_stream.restype = c_void_p
    return library


def is_reachable() -> bool:
    """Some builds, those for Windows among them, keep OpenJPEG's functions to themselves."""
    try:
        return bool(_load().opj_image_data_free)
    except (ImportError, OSError, AttributeError):
        return False


class Decoder:
    """It serves one thread, and fills arrays of rows × columns × components."""

    def __init__(self, path: str, is_boxed: bool, threads: int) -> None:
        self._library = _load()
        self._complaints = complaints = list[bytes]()
        self._listener = _Listener(lambda message, _: complaints.append(message))
        with ExitStack() as stack:
            stream = c_void_p(
                self._library.opj_stream_create_default_file_stream(os.fsencode(path), 1)
            )
            if not stream:
                raise OSError("it cannot be opened again")
            stack.callback(self._library.opj_stream_destroy, stream)
            codec = c_void_p(self._library.opj_create_decompress(BOXED if is_boxed else BARE))
            stack.callback(self._library.opj_destroy_codec, codec)
            self._library.opj_set_error_handler(codec, self._listener, None)
            settings, image = ctypes.create_string_buffer(SETTINGS_BYTES), POINTER(_Image)()
            self._library.opj_set_default_decoder_parameters(settings)
            self._check(self._library.opj_setup_decoder(codec, settings))
            self._library.opj_codec_set_threads(codec, threads if threads > 1 else 0)
            stack.callback(self._library.opj_image_destroy, image)
            self._check(self._library.opj_read_header(stream, codec, byref(image)))
            self._codec, self._stream, self._image = codec, stream, image
            self.close = stack.pop_all().close

    def window(self, box: Box, pixels: np.ndarray) -> None:
        """A box of the grid of a lone tile. Blocks that it shares with the last one are reused."""
        area = box.left, box.top, box.right, box.bottom
        self._check(self._library.opj_set_decode_area(self._codec, self._image, *area))
        self._check(self._library.opj_decode(self._codec, self._stream, self._image))
        self._move_to(pixels)

    def tile(self, number: int, pixels: np.ndarray) -> None:
        self._check(
            self._library.opj_get_decoded_tile(self._codec, self._stream, self._image, number)
        )
        self._move_to(pixels)

    def _move_to(self, pixels: np.ndarray) -> None:
        image, shape = self._image.contents, pixels.shape[:2]
        self._check(image.count == pixels.shape[2])
        for number in range(image.count):
            component = image.components[number]
            self._check(component.samples and (component.height, component.width) == shape)
            pixels[..., number] = np.ctypeslib.as_array(component.samples, shape)
            self._library.opj_image_data_free(
                component.samples
            )  # Or it lives through the next decode.
            component.samples = None

    def _check(self, succeeded: Any) -> None:
        if not succeeded:
            raise OSError([*self._complaints, b"it is corrupt"][0].decode(errors="replace"))
