"""How pixels are made ready for a method: their range and their lighting, and what that needs."""

from __future__ import annotations

from streamseg.engine.levels import Range, stated_range
from streamseg.engine.plan import KERNELS_BYTES, Demand
from streamseg.engine.resources import Resources
from streamseg.engine.scan import Scan
from streamseg.methods.base import Method, Model, PixelRange, method_of
from streamseg.options import Reading
from streamseg.sources import Header


def less_kernels(resources: Resources, options: Reading, method: Method | Model) -> Resources:
    """What is left if this is the first run, and compiles more kernels than the plainest job."""
    cleans = getattr(options, "min_area", 1) > 1
    return resources.less(
        KERNELS_BYTES * (method_of(method).kernel_sets + flattens(options, method) + cleans)
    )


def chosen_range(options: Reading, method: Method | Model | None, header: Header) -> Range | None:
    """The user's range, else the model's where it is for this type of pixel."""
    if options.range:
        return options.range[::-1] if header.min_is_white else options.range
    recorded = method.range if isinstance(method, Model) else None
    if recorded is None or recorded.dtype != header.dtype.name:
        return None
    if header.declared_range and not recorded.given:
        return None
    low, high = sorted((recorded.black, recorded.white))
    stated = stated_range(header)
    return (high, low) if header.min_is_white or (stated and stated[0] > stated[1]) else (low, high)


def flattens(options: Reading, method: Method | Model) -> bool:
    return options.flatten or (isinstance(method, Model) and method.flatten)


def demand_of(
    options: Reading, method: Method | Model, header: Header, learning: bool = False
) -> Demand:
    """What labelling needs, or with `learning` what a fit needs, flattening included."""
    demand = (method_of(method) if learning else method).demand(header)
    if not flattens(options, method):
        return demand
    from streamseg.documents import flattened

    return flattened.demand(header, demand)


def lit(options: Reading, method: Method | Model, scan: Scan) -> Scan:
    """The scan under even light, if the user or the model asks for that."""
    if not flattens(options, method):
        return scan
    from streamseg.documents.flattened import flattened

    return flattened(scan)


def recorded_range(
    options: Reading, method: Method | Model, header: Header, scan: Scan
) -> PixelRange:
    assert scan.value_range
    black, white = map(float, scan.value_range)
    given = bool(
        options.range or (isinstance(method, Model) and method.range and method.range.given)
    )
    return PixelRange(dtype=header.dtype.name, black=black, white=white, given=given)
