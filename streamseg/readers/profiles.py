"""ICC profiles: a file's own colours to sRGB, as a viewer converts them.

Little CMS does the colour science. It is slow on 16 bits, and plans anew for every call, so it is
asked once for a table.
"""

from __future__ import annotations

from functools import lru_cache

import imagecodecs
import numpy as np

SPACES = {1: (b"GRAY", "gray"), 3: (b"RGB ", "rgb"), 4: (b"CMYK", "cmyk")}  # by channels
WHITE = 65535
NODES = 52  # along each side of the table
EXACT = 0x0100  # Little CMS's short cuts lose the darkest tones of linear data.
RELATIVE_COLORIMETRIC, BLACK_POINT_COMPENSATION = 1, 0x2000
SAME_AS_SRGB = 1.5 * 257  # Versions of sRGB's own profile differ by up to a level.


class Profile:
    def __init__(self, content: bytes, channels: int) -> None:
        self._content, self._space = content, SPACES[channels][1]
        self._tables: tuple[np.ndarray, np.ndarray] | None = None

    def convert(self, values: np.ndarray, top: float) -> np.ndarray:
        """Rows × columns × channels from 0 to `top`, as sRGB or its grey from 0 to `top`."""
        if self._space == "cmyk" or values.dtype.kind == "f":
            wide = np.rint(np.nan_to_num(values * np.float32(WHITE / top)).clip(0, WHITE))
            shown = self._exactly(wide.astype(np.uint16)) * np.float32(top / WHITE)
            return (shown if values.dtype.kind == "f" else np.rint(shown)).astype(values.dtype)
        from streamseg.readers.colour_kernels import interpolate

        self._tables = tables = self._tables or self._make_tables()
        greys, table = tables
        steps = np.minimum(np.arange(1 << 8 * values.itemsize) * WHITE // int(top), WHITE)
        if self._space == "gray":
            return np.rint(greys[steps] * (top / WHITE)).astype(values.dtype)[values]
        shown, places = (
            np.empty(values.shape, values.dtype),
            greys[steps] * np.float32((NODES - 1) / WHITE),
        )
        interpolate(
            np.ascontiguousarray(values).reshape(-1), places, table, top / WHITE, shown.reshape(-1)
        )
        return shown

    def changes_colours(self) -> bool:
        if self._space == "cmyk":
            return self._exactly(np.zeros((1, 1, 4), np.uint16)).size > 0
        probe = _lattice(np.linspace(0, WHITE, 9), 1 if self._space == "gray" else 3)
        return bool(np.abs(self._exactly(probe) - probe.astype(int)).max() > SAME_AS_SRGB)

    def _make_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """What each value is as a grey, and sRGB on a lattice that is even in those greys."""
        channels = 1 if self._space == "gray" else 3
        ramp = np.arange(WHITE + 1, dtype=np.uint16)
        greys = self._exactly(ramp[None, :, None].repeat(channels, 2))[0].mean(
            axis=1, dtype=np.float32
        )
        if channels == 1:
            return greys, greys
        # A scanner's greys may reach white early, and the lattice must still span every value.
        greys = np.maximum.accumulate(greys) + ramp * np.float32(0.05)
        greys = (greys - greys[0]) * (WHITE / (greys[-1] - greys[0]))
        nodes = np.interp(np.linspace(0, WHITE, NODES), greys, ramp)
        return greys, self._exactly(_lattice(nodes, 3)).reshape(NODES, NODES, NODES, 3).astype(
            np.float32
        )

    def _exactly(self, values: np.ndarray) -> np.ndarray:
        is_grey = self._space == "gray"
        shown = imagecodecs.cms_transform(
            values[..., 0] if is_grey else values,
            self._content,
            _srgb(),
            colorspace=self._space,
            outcolorspace="rgb",
            intent=RELATIVE_COLORIMETRIC,
            flags=EXACT | BLACK_POINT_COMPENSATION,
        )
        return shown[..., 1:2] if is_grey else shown


@lru_cache(maxsize=4)
def profile_of(content: bytes, channels: int) -> Profile | None:
    """None for sRGB, and for a profile that viewers pass over: broken, or of another space."""
    if channels not in SPACES or content[16:20] != SPACES[channels][0]:
        return None
    try:
        return profile if (profile := Profile(content, channels)).changes_colours() else None
    except imagecodecs.CmsError:
        return None


@lru_cache(maxsize=1)
def _srgb() -> bytes:
    return imagecodecs.cms_profile("srgb")


def _lattice(nodes: np.ndarray, channels: int) -> np.ndarray:
    points = np.meshgrid(*[np.rint(nodes).astype(np.uint16)] * channels, indexing="ij")
    return np.stack(points, axis=-1).reshape(1, -1, channels)
