"""IC and AKM as plain loops over a whole image, written from their definitions.

Images are rows × columns × channels of floats, in levels.
"""

import numba
import numpy as np

TIE = 1e-9
NONE = -1


@numba.njit(cache=True)
def _nearest_frame(image, valid, row, column, sums, counts, founded, weights):
    halo = len(weights) // 2
    best, least = NONE, np.inf
    for cluster in range(founded):
        distance = weight = 0.0
        for y in range(max(row - halo, 0), min(row + halo + 1, image.shape[0])):
            for x in range(max(column - halo, 0), min(column + halo + 1, image.shape[1])):
                if valid[y, x]:
                    i, j = y - row + halo, x - column + halo
                    for channel in range(image.shape[2]):
                        mean = sums[cluster, i, j, channel] / counts[cluster]
                        distance += weights[i, j] * abs(image[y, x, channel] - mean)
                        weight += weights[i, j]
        if distance / weight < least - TIE:
            best, least = cluster, distance / weight
    return best, least


@numba.njit(cache=True)
def _ic(image, valid, weights, threshold, sums, counts, relabel):
    halo, (height, width, channels) = len(weights) // 2, image.shape
    labels, founded = np.full((height, width), NONE), np.count_nonzero(counts)
    for row in range(halo, height - halo):
        for column in range(halo, width - halo):
            if not valid[row - halo : row + halo + 1, column - halo : column + halo + 1].all():
                continue
            best, least = _nearest_frame(image, valid, row, column, sums, counts, founded, weights)
            if least > threshold + TIE and founded < len(counts):
                best, founded = founded, founded + 1
            labels[row, column] = best
            counts[best] += 1
            for i in range(len(weights)):
                for j in range(len(weights)):
                    for channel in range(channels):
                        sums[best, i, j, channel] += image[
                            row + i - halo, column + j - halo, channel
                        ]
    for row in range(height):
        for column in range(width):
            if valid[row, column] and (relabel or labels[row, column] == NONE):
                nearest = _nearest_frame(image, valid, row, column, sums, counts, founded, weights)
                labels[row, column] = nearest[0]
    return labels


def ic(images, method, valid=None):
    """The last image's labels, and the mean frame of each cluster."""
    y, x = np.indices((method.frame, method.frame)) - method.frame // 2
    weights = np.exp(-(x**2 + y**2) / (2 * method.sigma**2))
    sums = np.zeros((method.max_clusters, *weights.shape, images[0].shape[2]))
    counts = np.zeros(method.max_clusters, np.int64)
    for image in images:
        mask = np.ones(image.shape[:2], bool) if valid is None else valid
        labels = _ic(image, mask, weights, method.threshold, sums, counts, method.relabel)
    return labels, sums[counts > 0] / counts[counts > 0, None, None, None]


def _square_distance(one, other):
    return np.mean((np.asarray(one, float) - other) ** 2, axis=-1)


def _dark_first(colours):
    return sorted(map(tuple, colours), key=lambda colour: (round(sum(colour), 9), colour))


def nearest_centre(pixels, centres):
    distances = np.stack([_square_distance(pixels, centre) for centre in centres])
    return (distances <= distances.min(axis=0) + TIE).argmax(axis=0)


def akm(images, method, valid=None):
    """The last image's labels, and the centres."""
    side, means, pixels = method.frame, set(), []
    for image in images:
        mask = np.ones(image.shape[:2], bool) if valid is None else valid
        pixels.append(image[mask])
        for top in range(0, image.shape[0], side):
            for left in range(0, image.shape[1], side):
                where = np.s_[top : top + side, left : left + side]
                if mask[where].any():
                    means.add(tuple(np.floor(image[where][mask[where]].mean(axis=0) + 0.5 + TIE)))
    centres = []
    for mean in _dark_first(means):
        if not centres or _square_distance(centres, mean).min() > method.gap**2 + TIE:
            centres.append(mean)

    pixels = np.concatenate(pixels)
    for _ in range(300):
        nearest = nearest_centre(pixels, centres)
        waiting = _dark_first(pixels[nearest == c].mean(axis=0) for c in np.unique(nearest))
        limit, merged = method.gap if method.merge == "gap" else np.mean(waiting), []
        while waiting:
            centre = waiting.pop(0)
            close = [
                other for other in waiting if _square_distance(centre, other) <= limit**2 + TIE
            ]
            if close:
                waiting.remove(close[0])
            merged.append(np.mean([centre, *close[:1]], axis=0))
        before, centres = centres, _dark_first(merged)
        if before == centres:
            break
    return np.where(mask, nearest_centre(image, centres), NONE), np.array(centres)
