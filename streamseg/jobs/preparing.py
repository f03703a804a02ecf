"""How pixels are made ready for a method: their range and their lighting, and what that needs."""

from __future__ import annotations

import numpy as np

from streamseg.engine.levels import Range, stated_range
from streamseg.engine.plan import Demand, kernels
from streamseg.engine.tile_pass import TilePass
from streamseg.options import Reading
from streamseg.readers import Header
from streamseg.segmenter import PixelRange, Segmenter


def chosen_range(options: Reading, segmenter: Segmenter, header: Header) -> Range | None:
    """The user's range: given now, or when the model was learned from this type of pixel.

    A range that was only found says nothing of another image.
    """
    if options.range:
        return options.range[::-1] if header.min_is_white else options.range
    recorded = segmenter.range
    if recorded is None or not recorded.given or recorded.dtype != header.dtype.name:
        return None
    low, high = sorted((recorded.black, recorded.white))
    return (high, low) if header.min_is_white else (low, high)


def flattens(options: Reading, segmenter: Segmenter) -> bool:
    return options.flatten or segmenter.flatten


def demand_of(
    options: Reading, segmenter: Segmenter, header: Header, learning: bool = False
) -> Demand:
    """What labelling needs, or with `learning` what a fit needs, flattening included."""
    demand = (segmenter.method if learning else segmenter).demand(header)
    if flattens(options, segmenter):
        from streamseg.documents import flattened

        demand = flattened.demand(header, demand)
    return demand.but(libraries=demand.libraries | _kernels_for(options, segmenter, header))


def _kernels_for(options: Reading, segmenter: Segmenter, header: Header) -> frozenset[str]:
    method = segmenter.method
    value_range = chosen_range(options, segmenter, header) or stated_range(header)
    is_wide = header.dtype != np.uint8 or value_range != (0, 255)
    depth = f"{method.name} in {16 if is_wide else 8} bits"
    return (
        kernels(method.name, method.kernel_sets)
        | kernels(depth, method.depth_kernel_sets + is_wide)
        | kernels("flattening", 3 * flattens(options, segmenter))
        | kernels("decoding", header.forward_only)
    )


def flattened_if_asked(options: Reading, segmenter: Segmenter, tile_pass: TilePass) -> TilePass:
    """The pass under even light, if the user or the model asks for that."""
    if not flattens(options, segmenter):
        return tile_pass
    from streamseg.documents.flattened import flattened

    return flattened(tile_pass)


def recorded_range(
    options: Reading, segmenter: Segmenter, header: Header, tile_pass: TilePass
) -> PixelRange:
    assert tile_pass.value_range
    black, white = map(float, tile_pass.value_range)
    given = bool(options.range or (segmenter.range and segmenter.range.given))
    return PixelRange(dtype=header.dtype.name, black=black, white=white, given=given)
