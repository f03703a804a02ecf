"""IC's ordered step: the labels of the plain loop, at the speed of vector instructions.

One more member moves a representative of n members by only d/n. So the representatives are frozen,
and `drift` bounds how far each has moved since. A pixel is decided by the first of three tests:

1. `_screen` finds the distances of 64 pixels at once in 16-bit fixed point. A margin wider than the
   rounding and the drift makes a pixel certain.
2. `_measure` finds one pixel's distances in float64. Now only the drift is in doubt.
3. `_settle` brings the sums up to date, and `_measure` is the plain loop's own answer.

A tap is one value of a frame: a place and a channel.
"""

from __future__ import annotations

import numpy as np

from streamseg import simd
from streamseg.clustering.ic.arrays import ClusterArrays, Scratch
from streamseg.jit import inlined, kernel

LANES = 64
GROUP = 8  # clusters measured at once
RUN = 8192  # the most pixels between two updates of the sums that 16-bit lanes can hold
TIE = 1e-9  # levels; distances closer than this are equal, whatever order they were summed in


@kernel
def stream(
    band: np.ndarray,
    whole: np.ndarray,
    labels: np.ndarray,
    clusters: ClusterArrays,
    scratch: Scratch,
    learn: bool,
) -> None:
    """Label, in raster order, the pixels that have a whole frame. Others are left as they are.

    `band` is rows × channels × padded columns. Row 0 of `labels` is the first row with a whole
    frame. `whole` is like `labels` and says which frames hold only valid pixels; empty means all.
    """
    halo, width = clusters.halo, labels.shape[1]
    for cluster in range(clusters.founded[0]):
        _freeze(cluster, band, clusters, scratch)
    for row in range(labels.shape[0]):
        start = halo
        while start < width - halo:
            stop = min(start + RUN, width - halo)
            if whole.size:
                stop = _first_hole(whole, row, start, stop)
            origin = row * band.shape[1] * band.shape[2] + start - halo
            _stream_run(band, origin, stop - start, clusters, scratch, learn)
            written = labels[row, start:stop]
            for place in range(stop - start):
                written[place] = scratch.labels[place]
            start = max(stop, start + 1)


@inlined
def _first_hole(whole: np.ndarray, row: int, start: int, stop: int) -> int:
    while start < stop and whole[row, start]:
        start += 1
    return start


@inlined
def _stream_run(
    band: np.ndarray,
    origin: int,
    length: int,
    clusters: ClusterArrays,
    scratch: Scratch,
    learn: bool,
) -> None:
    """Fill `scratch.labels` for `length` frames, the first with its corner at flat `origin`."""
    settled = place = 0  # The sums hold every pixel before `settled`.
    while place < length:
        stop = min(place + LANES, length)
        if clusters.founded[0]:
            place = _decide_block(band, origin, place, stop, clusters, scratch, learn)
        undecided = place < stop
        if learn and (undecided or place == length):
            _settle(band, origin, settled, place, clusters, scratch)
            settled = place
        if undecided:
            _decide_exactly(band, origin, place, clusters, scratch, learn)
            place += 1
            if learn and place == length:
                _settle(band, origin, settled, place, clusters, scratch)


@inlined
def _decide_block(
    band: np.ndarray,
    origin: int,
    start: int,
    stop: int,
    clusters: ClusterArrays,
    scratch: Scratch,
    learn: bool,
) -> int:
    """Label pixels from `start` against the frozen state. Returns the first that it cannot."""
    founded, drift, step = clusters.founded[0], scratch.drift, scratch.step
    likely = scratch.labels[start - 1] if start else 0
    labels, nearest, margin = _screen(band, origin + start, likely, clusters, scratch)
    simd.store(scratch.labels, start, labels)
    remaining = -1 if stop - start == LANES else (1 << (stop - start)) - 1
    may_found = learn and founded < len(clusters.counts)

    most_drift = 0.0
    if learn:
        pull = (simd.largest(nearest) + clusters.rounding) * step
        for cluster in range(founded):
            members = simd.count_bits(simd.bits(labels == cluster) & remaining)
            drift[cluster] += members * pull * scratch.yields[cluster]
            most_drift = max(most_drift, drift[cluster])

    while True:
        slack = clusters.rounding + most_drift / step
        doubtful = simd.bits(margin < int(min(2 * slack + 2, 65535.0)))
        if may_found:
            limit = clusters.threshold / step - slack - 1
            doubtful |= -1 if limit < 0 else simd.bits(nearest > int(min(limit, 65535.0)))
        doubtful &= remaining
        if not doubtful:
            return stop
        lane = simd.lowest_bit(doubtful)
        remaining &= -2 << lane

        best = _measure(band, origin + start + lane, clusters, scratch)
        distances = scratch.distances
        furthest = distances[best] + drift[best] + 4 * TIE
        unsure = may_found and furthest > clusters.threshold
        for cluster in range(founded):
            unsure |= cluster != best and distances[cluster] - drift[cluster] <= furthest
        if unsure and learn:
            return start + lane
        if learn and best != scratch.labels[start + lane]:
            drift[best] += distances[best] * scratch.yields[best]
            most_drift = max(most_drift, drift[best])
        scratch.labels[start + lane] = best


@inlined
def _screen(
    band: np.ndarray, corner: int, likely: int, clusters: ClusterArrays, scratch: Scratch
) -> tuple:
    """For 64 frames: the nearest cluster, its distance and a margin to the next, in steps."""
    taps, weighted = len(clusters.fixed_weights), scratch.weighted
    pixel_sum = simd.filled(np.uint16(0), LANES)
    for tap in range(taps):
        values = simd.cast(simd.load(band, corner + scratch.offsets[tap], LANES), weighted)
        values = simd.high_product(values << (16 - 8 * band.itemsize), clusters.fixed_weights[tap])
        simd.store(weighted, tap * LANES, values)
        pixel_sum += values

    labels = simd.filled(np.uint16(0), LANES)
    nearest = second = simd.filled(np.uint16(65535), LANES)
    founded, clear = clusters.founded[0], int(min(4 * clusters.rounding, 65535.0))
    for turn in range(founded):
        cluster = likely + turn - (founded if likely + turn >= founded else 0)
        # A distance is at least the difference in brightness, which often rules a cluster out.
        brightness = scratch.frozen_sums[cluster]
        least = simd.maximum(pixel_sum, brightness) - simd.minimum(pixel_sum, brightness)
        if not simd.bits(simd.maximum(least, nearest) - nearest < clear):
            second = simd.minimum(second, least)
            continue
        # |a − b| = 2 max(a, b) − a − b, and the sums of a and of b are already known.
        larger = simd.filled(np.uint16(0), LANES)
        for tap in range(taps):
            frozen = scratch.frozen[cluster, tap]
            larger += simd.maximum(simd.load(weighted, tap * LANES, LANES), frozen)
        distance = larger + larger - pixel_sum - brightness
        labels = simd.where(distance < nearest, cluster, labels)
        second = simd.minimum(second, simd.maximum(nearest, distance))
        nearest = simd.minimum(nearest, distance)
    return labels, nearest, second - nearest


@inlined
def _measure(band: np.ndarray, corner: int, clusters: ClusterArrays, scratch: Scratch) -> int:
    """Put one frame's distances in `scratch.distances`, and return the nearest cluster."""
    to_levels = 1.0 if band.itemsize == 1 else 1 / 257
    stride = clusters.means.shape[1]
    for first in range(0, clusters.founded[0], GROUP):
        distances = simd.filled(0.0, GROUP)
        for tap in range(len(clusters.weights)):
            value = band.flat[corner + scratch.offsets[tap]] * to_levels
            means = simd.load(clusters.means, tap * stride + first, GROUP)
            distances += simd.absolute(means - value) * clusters.weights[tap]
        simd.store(scratch.distances, first, distances)
    return _nearest(scratch.distances, clusters.founded[0])


@inlined
def _nearest(distances: np.ndarray, count: int) -> int:
    best = 0
    for cluster in range(1, count):
        if distances[cluster] < distances[best] - TIE:
            best = cluster
    return best


@inlined
def _decide_exactly(
    band: np.ndarray,
    origin: int,
    place: int,
    clusters: ClusterArrays,
    scratch: Scratch,
    learn: bool,
) -> None:
    """The plain loop's step, on a settled state. The pixel joins the sums at the next settling."""
    founded = clusters.founded[0]
    best = _measure(band, origin + place, clusters, scratch)
    is_far = founded == 0 or scratch.distances[best] > clusters.threshold + TIE
    if is_far and founded < len(clusters.counts):
        # Its first member does not move a representative, so it can be frozen at once.
        best = founded
        clusters.founded[0] += 1
        for tap in range(len(clusters.weights)):
            value = band.flat[origin + place + scratch.offsets[tap]]
            clusters.means[tap, best] = value / (1 if band.itemsize == 1 else 257)
        _freeze(best, band, clusters, scratch)
    else:
        scratch.drift[best] += scratch.distances[best] * scratch.yields[best]
    scratch.labels[place] = best


@inlined
def _settle(
    band: np.ndarray,
    origin: int,
    start: int,
    stop: int,
    clusters: ClusterArrays,
    scratch: Scratch,
) -> None:
    """Add the frames from `start` to `stop` to their clusters, and freeze those anew."""
    for cluster in range(clusters.founded[0]):
        scratch.drift[cluster] = 0.0
        blocks, members = _list_members(cluster, start, stop, scratch)
        if members:
            clusters.counts[cluster] += members
            to_mean = 1 / (257.0 * clusters.counts[cluster])
            for tap in range(len(clusters.weights)):
                added = _sum_members(band, origin + scratch.offsets[tap], blocks, scratch)
                clusters.sums[cluster, tap] += added * (257 if band.itemsize == 1 else 1)
                clusters.means[tap, cluster] = clusters.sums[cluster, tap] * to_mean
            _freeze(cluster, band, clusters, scratch)


@inlined
def _list_members(cluster: int, start: int, stop: int, scratch: Scratch) -> tuple[int, int]:
    """List the blocks that hold members, each with its mask. Counts the blocks and the members."""
    nobody = simd.filled(np.uint16(0), LANES)
    lane = simd.load(scratch.lane_numbers, 0, LANES)
    blocks = members = 0
    for place in range(start, stop, LANES):
        belongs = (simd.load(scratch.labels, place, LANES) == cluster) & (lane < stop - place)
        mask = simd.cast(simd.where(belongs, 65535, nobody), scratch.masks)
        simd.store(scratch.masks, blocks * LANES, mask)
        scratch.block_places[blocks] = place
        found = simd.count_bits(simd.bits(belongs))
        members += found
        blocks += found > 0
    return blocks, members


@inlined
def _sum_members(band: np.ndarray, corner: int, blocks: int, scratch: Scratch) -> int:
    # Lanes are summed in pairs. The upper ones spill into `pairs`, and are taken out at the end.
    width = 8 * band.itemsize
    pairs = upper = simd.paired(simd.load(scratch.masks, 0, LANES) & 0)
    for block in range(blocks):
        values = simd.load(band, corner + scratch.block_places[block], LANES)
        members = simd.paired(values & simd.load(scratch.masks, block * LANES, LANES))
        pairs += members
        upper += members >> width
    return simd.total(pairs - (upper << width) + upper)


@inlined
def _freeze(cluster: int, band: np.ndarray, clusters: ClusterArrays, scratch: Scratch) -> None:
    scale = (256 if band.itemsize == 1 else 257) / 65536
    frozen_sum = 0
    for tap in range(len(clusters.weights)):
        frozen = int(clusters.means[tap, cluster] * scale * clusters.fixed_weights[tap])
        scratch.frozen[cluster, tap] = frozen
        frozen_sum += frozen
    scratch.frozen_sums[cluster] = frozen_sum
    scratch.yields[cluster] = 1 / max(clusters.counts[cluster], 1)


@kernel
def assign_partial(
    pixels: np.ndarray,
    valid: np.ndarray,
    places: np.ndarray,
    clusters: ClusterArrays,
    found: np.ndarray,
) -> None:
    """The nearest cluster of each (row, column), by the part of its frame that exists.

    An empty `valid` means that all pixels are.
    """
    halo, channels, founded = clusters.halo, pixels.shape[2], clusters.founded[0]
    to_levels = 1.0 if pixels.itemsize == 1 else 1 / 257
    distances = np.empty(founded)
    for number in range(len(found)):
        row, column = places[0, number], places[1, number]
        distances.fill(0.0)
        weight = 0.0
        for y in range(max(row - halo, 0), min(row + halo + 1, pixels.shape[0])):
            for x in range(max(column - halo, 0), min(column + halo + 1, pixels.shape[1])):
                if valid.size and not valid[y, x]:
                    continue
                first = ((y - row + halo) * (2 * halo + 1) + x - column + halo) * channels
                for tap in range(first, first + channels):
                    value = pixels[y, x, tap - first] * to_levels
                    weight += clusters.weights[tap]
                    for cluster in range(founded):
                        difference = abs(clusters.means[tap, cluster] - value)
                        distances[cluster] += difference * clusters.weights[tap]
        for cluster in range(founded):
            distances[cluster] /= weight
        found[number] = _nearest(distances, founded)
