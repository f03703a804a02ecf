"""How pixels are made ready for a method: their range and their lighting, and what that needs."""

from __future__ import annotations

from streamseg.engine.levels import Range, stated_range
from streamseg.engine.plan import KERNELS_BYTES, Demand
from streamseg.engine.resources import Resources
from streamseg.engine.tile_pass import TilePass
from streamseg.options import Reading
from streamseg.readers import Header
from streamseg.segmenter import PixelRange, Segmenter


def less_kernels(resources: Resources, options: Reading, segmenter: Segmenter) -> Resources:
    """What is left if this is the first run, and compiles more kernels than the plainest job."""
    cleans = getattr(options, "min_area", 1) > 1
    return resources.less(
        KERNELS_BYTES * (segmenter.method.kernel_sets + flattens(options, segmenter) + cleans)
    )


def chosen_range(options: Reading, segmenter: Segmenter, header: Header) -> Range | None:
    """The user's range, else the model's where it is for this type of pixel."""
    if options.range:
        return options.range[::-1] if header.min_is_white else options.range
    recorded = segmenter.range
    if recorded is None or recorded.dtype != header.dtype.name:
        return None
    if header.declared_range and not recorded.given:
        return None
    low, high = sorted((recorded.black, recorded.white))
    stated = stated_range(header)
    return (high, low) if header.min_is_white or (stated and stated[0] > stated[1]) else (low, high)


def flattens(options: Reading, segmenter: Segmenter) -> bool:
    return options.flatten or segmenter.flatten


def demand_of(
    options: Reading, segmenter: Segmenter, header: Header, learning: bool = False
) -> Demand:
    """What labelling needs, or with `learning` what a fit needs, flattening included."""
    demand = (segmenter.method if learning else segmenter).demand(header)
    if not flattens(options, segmenter):
        return demand
    from streamseg.documents import flattened

    return flattened.demand(header, demand)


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
