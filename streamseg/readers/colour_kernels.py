"""Colour conversions. Pixels come and go flat, with their channels interleaved."""

from __future__ import annotations

import numpy as np

from streamseg.jit import kernel

_LINEAR = np.linspace(0, 1, 1 << 16)
GAMMA = np.where(_LINEAR < 0.0031308, 12.92 * _LINEAR, 1.055 * _LINEAR ** (1 / 2.4) - 0.055)
# Linear sRGB from XYZ relative to Lab's white, D50, with Bradford adaptation.
FROM_XYZ = np.array(
    [
        [3.1338561, -1.6168667, -0.4906146],
        [-0.9787684, 1.9161415, 0.0334540],
        [0.0719453, -0.2289914, 1.4052427],
    ]
) * np.array([0.96422, 1.0, 0.82521])


@kernel
def look_up(indices: np.ndarray, table: np.ndarray, shown: np.ndarray) -> None:
    if table.shape[1] == 1:
        for i in range(indices.size):
            shown[i] = table[indices[i], 0]
    else:
        for i in range(indices.size):
            for channel in range(3):
                shown[3 * i + channel] = table[indices[i], channel]


@kernel
def unpremultiply(colours: np.ndarray, alpha: np.ndarray, top: float) -> None:
    rounding = 0.5 if top > 1 else 0.0
    for row in range(alpha.shape[0]):
        for column in range(alpha.shape[1]):
            if 0 < alpha[row, column] < top:
                gain = top / alpha[row, column]
                for channel in range(colours.shape[2]):
                    straight = colours[row, column, channel] * gain + rounding
                    colours[row, column, channel] = min(straight, top)


@kernel
def cmyk_to_rgb(inks: np.ndarray, top: int, rgb: np.ndarray) -> None:
    for i in range(inks.size // 4):
        light = (top - np.float64(inks[4 * i + 3])) * (1 / top)
        for channel in range(3):
            rgb[3 * i + channel] = (top - np.float64(inks[4 * i + channel])) * light + 0.5


@kernel
def ycbcr_to_rgb(samples: np.ndarray, matrix: np.ndarray, top: int, rgb: np.ndarray) -> None:
    for i in range(samples.size // 3):
        y, cb, cr = samples[3 * i], samples[3 * i + 1], samples[3 * i + 2]
        for c in range(3):
            value = matrix[c, 0] * y + matrix[c, 1] * cb + matrix[c, 2] * cr + matrix[c, 3]
            rgb[3 * i + c] = min(max(value + 0.5, 0.0), top)


@kernel
def _lab_curve(value: float) -> float:
    return value * value * value if value > 6 / 29 else (value - 4 / 29) * (108 / 841)


@kernel
def lab_to_rgb(lab: np.ndarray, signed: bool, top: int, gamma: np.ndarray, rgb: np.ndarray) -> None:
    middle = (top + 1) // 2
    flip = middle if signed else 0  # Flipping the sign bit turns two's complement into an offset.
    step = 128 / middle
    for i in range(lab.size // 3):
        lightness = (lab[3 * i] * (100 / top) + 16) * (1 / 116)
        x = _lab_curve(lightness + ((np.int64(lab[3 * i + 1]) ^ flip) - middle) * (step / 500))
        y = _lab_curve(lightness)
        z = _lab_curve(lightness - ((np.int64(lab[3 * i + 2]) ^ flip) - middle) * (step / 200))
        for c in range(3):
            linear = min(
                max(FROM_XYZ[c, 0] * x + FROM_XYZ[c, 1] * y + FROM_XYZ[c, 2] * z, 0.0), 1.0
            )
            rgb[3 * i + c] = gamma[int(linear * (gamma.size - 1) + 0.5)] * top + 0.5


@kernel
def interpolate(
    values: np.ndarray, places: np.ndarray, table: np.ndarray, gain: float, rgb: np.ndarray
) -> None:
    """Look RGB up in a cube of colours, between four of its nodes. `places` maps a value to it."""
    side, nodes, unit = len(table), table.reshape(-1), np.float32(gain)
    along_blue, along_green, along_red = 3, 3 * side, 3 * side * side
    for i in range(0, values.size, 3):
        red, green, blue = places[values[i]], places[values[i + 1]], places[values[i + 2]]
        r, g, b = min(int(red), side - 2), min(int(green), side - 2), min(int(blue), side - 2)
        red, green, blue = red - np.float32(r), green - np.float32(g), blue - np.float32(b)
        most, least = max(red, green, blue), min(red, green, blue)
        middle = red + green + blue - most - least
        first = r * along_red + g * along_green + b * along_blue
        last = first + along_red + along_green + along_blue
        second = first + (
            along_red if red == most else along_green if green == most else along_blue
        )
        third = last - (
            along_blue if blue == least else along_green if green == least else along_red
        )
        for c in range(3):
            p, q = nodes[np.uint64(first + c)], nodes[np.uint64(second + c)]
            s, t = nodes[np.uint64(third + c)], nodes[np.uint64(last + c)]
            value = p + most * (q - p) + middle * (s - q) + least * (t - s)
            rgb[i + c] = np.int32(value * unit + np.float32(0.5))
