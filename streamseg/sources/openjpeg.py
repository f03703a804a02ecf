"""Decodes windows of a JPEG 2000 with the OpenJPEG library that imagecodecs is linked to.

imagecodecs decodes only whole images. GDAL's windows are always 1024² and take twice as long.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, byref, c_char_p, c_int32, c_uint16, c_uint32, c_void_p
from functools import partial
from typing import Any

import numpy as np
from imagecodecs import _jpeg2k  # type: ignore[attr-defined]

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
_library = ctypes.CDLL(_jpeg2k.__file__)
_library.opj_create_decompress.restype = c_void_p
_library.opj_stream_create_default_file_stream.restype = c_void_p


@contextmanager
def decoder(path: str, is_boxed: bool, threads: int) -> Iterator[Callable[[Box, np.ndarray], None]]:
    """A function that fills rows × columns × components with a box of the codestream's grid.

    It keeps the code blocks that one box shares with the next, and serves one thread.
    """
    complaints: list[bytes] = []
    listener = _Listener(lambda message, _: complaints.append(message))

    def check(succeeded: Any) -> None:
        if not succeeded:
            raise OSError(complaints[0].decode(errors="replace") if complaints else "it is corrupt")

    with ExitStack() as stack:
        stream = c_void_p(_library.opj_stream_create_default_file_stream(os.fsencode(path), True))
        if not stream:
            raise OSError("it cannot be opened again")
        stack.callback(_library.opj_stream_destroy, stream)
        codec = c_void_p(_library.opj_create_decompress(BOXED if is_boxed else BARE))
        stack.callback(_library.opj_destroy_codec, codec)
        _library.opj_set_error_handler(codec, listener, None)
        settings, image = ctypes.create_string_buffer(SETTINGS_BYTES), POINTER(_Image)()
        _library.opj_set_default_decoder_parameters(settings)
        check(_library.opj_setup_decoder(codec, settings))
        _library.opj_codec_set_threads(codec, threads if threads > 1 else 0)
        stack.callback(_library.opj_image_destroy, image)
        check(_library.opj_read_header(stream, codec, byref(image)))
        yield partial(_decode, check, codec, stream, image)


def _decode(
    check: Callable[[Any], None], codec: Any, stream: Any, image: Any, box: Box, pixels: np.ndarray
) -> None:
    check(_library.opj_set_decode_area(codec, image, box.left, box.top, box.right, box.bottom))
    check(_library.opj_decode(codec, stream, image))
    check(image.contents.count == pixels.shape[2])
    for number in range(pixels.shape[2]):
        component = image.contents.components[number]
        check(component.samples and (component.height, component.width) == box.shape)
        pixels[..., number] = np.ctypeslib.as_array(component.samples, box.shape)
        _library.opj_image_data_free(component.samples)  # Or it lives through the next decode.
        component.samples = None
