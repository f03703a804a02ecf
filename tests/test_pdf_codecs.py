"""Our JBIG2 and JPEG 2000, against jbig2dec and OpenJPEG."""

import imagecodecs
import numpy as np
import pytest
from pictures import KINDS, picture
from scipy.ndimage import binary_dilation, gaussian_filter
from viewers import by_jbig2dec

from streamseg.writers.pdf import jbig2, reducing
from streamseg.writers.pdf.jpeg2000 import encoder


def random_shape(random, most):
    return tuple(int(side) for side in most ** random.uniform(0, 1, 2))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_jbig2dec_decodes_every_bit(seed):
    random = np.random.default_rng(seed)
    noise = gaussian_filter(random.random(random_shape(random, 1500)), seed % 3)
    mask = noise < np.quantile(noise, [0, 0.001, 0.1, 0.5, 0.999][seed % 5])
    mask ^= seed % 7 == 0
    content = jbig2.encode(np.packbits(mask, axis=1), mask.shape[1])
    assert np.array_equal(by_jbig2dec(content), mask)


def errors(pixels, *settings):
    content = encoder.encode(np.ascontiguousarray(pixels.transpose(2, 0, 1)), *settings)
    return imagecodecs.jpeg2k_decode(content).reshape(pixels.shape) - pixels.astype(float)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("seed", range(60))
def test_openjpeg_decodes_the_image_to_within_its_step(seed):
    random = np.random.default_rng(seed)
    pixels = picture(seed, random_shape(random, 500), [1, 3][seed % 2], KINDS[seed % 5])
    step = [0.5, 4, 30][seed % 3]
    assert rms(errors(pixels, step)) <= 0.5 + 1.2 * step


@pytest.mark.parametrize("side", [1, 2, 16, 64])
def test_the_harshest_contrast_does_not_overflow(side):
    y, x = np.indices((260, 260)) // side
    pixels = (255 * (np.dstack([y + x, y + x + 1, x]) % 2)).astype(np.uint8)
    assert abs(errors(pixels, 0.25)).max() <= 2


def test_a_picture_is_finer_than_the_paper_around_it():
    pixels, mask = picture(0, (300, 400), 1, "noise") // 8 + 100, np.zeros((300, 400), bool)
    mask[50:200, 100:300] = True
    wrong = errors(pixels, 60, encoder.Fine(mask, 2))
    assert rms(wrong[70:180, 120:280]) < 3 < 8 < rms(wrong[230:])


@pytest.mark.parametrize("seed", range(12))
def test_weighted_means_are_those_of_a_plain_loop(seed):
    random, scale = np.random.default_rng(seed), 2 ** (seed % 4)
    pixels = picture(seed, random_shape(random, 60), [1, 3][seed % 3 > 0], "noise")
    weights = random.choice(np.uint8([0, 1, 8]), pixels.shape[:2])
    means, trust = reducing.weighted_means(pixels, weights, scale, 4.0)
    for row, column in np.ndindex(trust.shape):
        cell = np.s_[row * scale : (row + 1) * scale, column * scale : (column + 1) * scale]
        assert bool(trust[row, column]) == weights[cell].any()
        if weights[cell].any():
            mean = np.average(pixels[cell], (0, 1), weights[cell])
            assert abs(means[:, row, column] - mean).max() <= 0.501


def test_filling_keeps_what_is_known_and_continues_it():
    ramp = np.tile(np.arange(100, 190, dtype=np.uint8), (1, 70, 1))
    holes = binary_dilation(np.random.default_rng(0).random((70, 90)) < 0.01, iterations=3)
    filled = ramp * ~holes
    reducing.fill(filled, np.uint8(255) * ~holes)
    assert np.array_equal(filled[:, ~holes], ramp[:, ~holes])
    assert abs(filled.astype(int) - ramp).max() <= 8
