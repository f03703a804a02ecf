"""Turns stored samples into what a viewer shows: grey, RGB or plain channels, and validity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.errors import InputError
from streamseg.geometry import Box
from streamseg.readers.base import Patch, Pieces, Source
from streamseg.readers.stored import Encoding, Stored, blame
from streamseg.readers.streams import ahead

SAMPLES_NEEDED = {"palette": 1, "YCbCr": 3, "CMYK": 4, "CIELab": 3, "ICCLab": 3}


class Displayed(Source):
    def __init__(self, stored: Stored) -> None:
        self._stored, self.name = stored, stored.name
        self._encoding = encoding = stored.encoding
        header, model = stored.header, encoding.model
        self._colours = list(encoding.colours or range(header.channels))
        dtype, channels = header.dtype, len(self._colours)
        if model in SAMPLES_NEEDED and (channels != SAMPLES_NEEDED[model] or dtype.kind != "u"):
            raise InputError(f"{self.name}: {model} in {channels} × {dtype} is not supported")
        bits = encoding.bits or 8 * dtype.itemsize
        self._top = 1 if dtype.kind == "f" else (1 << bits - (dtype.kind == "i")) - 1
        self._top = encoding.white or self._top
        self._profile = _profile_of(encoding, channels, dtype)
        # A wide type may hold fewer bits than it says, and then only the pixels can tell.
        known = dtype.kind != "f" and (dtype.itemsize == 1 or encoding.bits is not None)
        known |= model in SAMPLES_NEEDED or bool(encoding.white or self._profile)
        declared = (-self._top - 1 if dtype.kind == "i" else 0, self._top) if known else None
        self._invert = model == "min-is-white" and known
        self._table, self._opaque = _look_up_table(encoding, bits, dtype)
        if self._table is not None:
            if self._profile:
                self._table, self._profile = self._profile.convert(self._table[None], 255)[0], None
            dtype, declared = self._table.dtype, (0, 255)
            channels *= self._table.shape[1]
        elif model == "CMYK":
            channels = 3
        hidden = (encoding.alpha, encoding.nodata, self._opaque)
        masked = dtype.kind == "f" or any(way is not None for way in hidden)
        self._is_reordered = self._colours != list(range(header.channels))
        converts = (
            masked or model != "plain" or bits < 8 or self._is_reordered or bool(self._profile)
        )
        self._is_as_stored = not converts and self._table is None
        chunk_bytes = header.chunk_area * (header.pixel_bytes + 1)
        self.header = replace(
            header,
            channels=channels,
            dtype=dtype,
            declared_range=declared,
            min_is_white=model == "min-is-white" and not known,
            masked=header.masked or masked,
            decode_bytes=header.decode_bytes
            + (
                3 * converts
                + 2 * header.forward_only
                + (24 if dtype.kind == "f" or model == "CMYK" else 1) * bool(self._profile)
            )
            * chunk_bytes,
        ).needing({"Little CMS"} if self._profile else ())

    def read(self, box: Box) -> Patch:
        patch = self._stored.read(box)
        return patch if self._is_as_stored else self._show(box, patch)

    def pieces(self) -> Pieces:
        pieces = self._stored.pieces()
        return self._showing(ahead(pieces) if self.header.forward_only else pieces)

    def strands(self, count: int) -> list[Pieces]:
        if count == 1:
            return [self.pieces()]
        return [self._showing(strand) for strand in self._stored.strands(count)]

    def _showing(self, pieces: Pieces) -> Pieces:
        return ((box, self._show(box, patch)) for box, patch in pieces)

    def identity(self) -> str | None:
        return self._stored.identity()

    def close(self) -> None:
        self._stored.close()

    def _show(self, box: Box, patch: Patch) -> Patch:
        samples, encoding = patch.pixels, self._encoding
        colours = samples
        if self._is_reordered:
            colours = interleave([samples[..., sample] for sample in self._colours])
        valid = None
        if self.header.masked:
            for mask in self._masks(patch, colours):
                if not mask.all():
                    valid = mask if valid is None else valid & mask
        with blame(self.name, box):
            if encoding.premultiplied and encoding.alpha is not None:
                from streamseg.readers.colour_kernels import unpremultiply

                unpremultiply(colours, samples[..., encoding.alpha], self._top)
            if not self._profile:
                return Patch(self._convert(colours), valid)
            if encoding.model != "CMYK":  # Its profile takes the inks themselves.
                colours = self._convert(colours)
            return Patch(self._profile.convert(colours, self._top), valid)

    def _masks(self, patch: Patch, colours: np.ndarray) -> Iterator[np.ndarray]:
        encoding, planes = self._encoding, np.moveaxis(colours, 2, 0)
        if patch.valid is not None:
            yield patch.valid
        if encoding.alpha is not None:
            yield patch.pixels[..., encoding.alpha] > 0
        if self._opaque is not None:
            yield self._opaque[planes[0]]
        if colours.dtype.kind == "f" and not np.isfinite(colours).all():
            yield from map(np.isfinite, planes)
        if encoding.nodata is not None:
            differs = np.zeros(colours.shape[:2], bool)
            with np.errstate(over="ignore"):
                for number, plane in enumerate(planes):
                    differs |= plane != encoding.nodata[number % len(encoding.nodata)]
            yield differs

    def _convert(self, colours: np.ndarray) -> np.ndarray:
        encoding = self._encoding
        if self._table is None and encoding.model not in SAMPLES_NEEDED:
            if not self._invert:
                return colours
            return ~colours if colours.dtype.kind == "i" else self._top - colours.clip(0, self._top)
        from streamseg.readers import colour_kernels as kernels

        shown = np.empty((*colours.shape[:2], self.header.channels), self.header.dtype)
        source, target = np.ascontiguousarray(colours).reshape(-1), shown.reshape(-1)
        if self._table is not None:
            kernels.look_up(source, self._table, target)
        elif encoding.model == "CMYK":
            kernels.cmyk_to_rgb(source, self._top, target)
        elif encoding.model == "YCbCr":
            kernels.ycbcr_to_rgb(source, _ycbcr_matrix(encoding, self._top), self._top, target)
        else:
            kernels.lab_to_rgb(source, encoding.model == "CIELab", self._top, kernels.GAMMA, target)
        return shown


def _profile_of(encoding: Encoding, channels: int, dtype: np.dtype) -> Any:
    """The ICC profile, where it changes what is shown. Lab needs none."""
    if not encoding.profile or "Lab" in encoding.model or dtype.kind == "i":
        return None
    if (dtype.kind == "u" and dtype.itemsize > 2) or (channels == 4) != (encoding.model == "CMYK"):
        return None
    from streamseg.readers.profiles import profile_of

    if encoding.palette is not None:
        channels = 1 if (encoding.palette[:, :3] == encoding.palette[:, :1]).all() else 3
    return profile_of(encoding.profile, channels)


def interleave(planes: list[np.ndarray]) -> np.ndarray:
    """Rows × columns × channels. Plane by plane is NumPy's fast way to it."""
    pixels = np.empty((*planes[0].shape, len(planes)), planes[0].dtype)
    for number, plane in enumerate(planes):
        pixels[..., number] = plane
    return pixels


def _look_up_table(
    encoding: Encoding, bits: int, dtype: np.dtype
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """What each value of a palette or of a depth under 8 bits shows, and whether it is opaque."""
    if encoding.palette is not None:
        palette = encoding.palette
        table = np.zeros((1 << 8 * dtype.itemsize, palette.shape[1]), np.uint8)
        table[: len(palette)], table[len(palette) :, 3:] = palette, 255
        colours, opaque = table[:, :3], np.asarray(table[:, 3:].all(axis=1))
        grey = (colours == colours[:, :1]).all()
        return colours[:, : 1 if grey else 3].copy(), None if opaque.all() else opaque
    if bits < 8 and dtype == np.uint8 and encoding.model in ("plain", "min-is-white"):
        levels = np.rint(np.minimum(np.arange(256) / ((1 << bits) - 1), 1) * 255).astype(np.uint8)
        return (levels if encoding.model == "plain" else ~levels)[:, None].copy(), None
    return None, None


def _ycbcr_matrix(encoding: Encoding, top: int) -> np.ndarray:
    """RGB from (Y, Cb, Cr, 1), by section 21 of TIFF 6.0."""
    red, green, blue = encoding.luma
    middle = (top + 1) // 2
    black, white = np.reshape(encoding.reference or (0, top, middle, top, middle, top), (3, 2)).T
    scale = np.array([top, middle - 1, middle - 1]) / np.maximum(white - black, 1)
    to_red, to_blue = np.array([1, 0, 2 - 2 * red]), np.array([1, 2 - 2 * blue, 0])
    to_green = (np.array([1, 0, 0]) - red * to_red - blue * to_blue) / green
    matrix = np.array([to_red, to_green, to_blue]) * scale
    return np.column_stack([matrix, -(matrix * black).sum(axis=1)])
