"""Our JPEG 2000 encoder beside OpenJPEG and libjpeg-turbo, on the backgrounds of `pdf`.

Each library gets the bytes that ours took for the same image.
"""

import argparse
import io
import tempfile
import time
from unittest import mock

import numpy as np
from PIL import Image
from timing import print_head, print_row

import streamseg
from streamseg.writers.pdf.jpeg2000 import encoder

LEAST_PIXELS = 200_000  # The colours of strokes have fewer.


def saved(image, kind, **settings):
    image.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def coders(planes, settings, image):
    size = len(encoder.encode(planes, *settings))
    wavelets = {"irreversible": True, "mct": 1, "quality_layers": [planes.size / size]}
    quality = next(
        q for q in range(1, 100) if len(saved(image, "JPEG", quality=q, optimize=True)) >= size
    )
    return {
        "streamseg": lambda: encoder.encode(planes, *settings),
        "OpenJPEG": lambda: saved(image, "JPEG2000", **wavelets),
        "libjpeg-turbo": lambda: saved(image, "JPEG", quality=quality, optimize=True),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+")
    spy = mock.patch.object(encoder, "encode", wraps=encoder.encode)
    with tempfile.TemporaryDirectory() as folder, spy as encode:
        streamseg.pdf(parser.parse_args().scans, f"{folder}/a.pdf", dpi=300)
    rows = {}
    for planes, *settings in (
        c.args for c in encode.mock_calls if c.args[0][0].size > LEAST_PIXELS
    ):
        image = Image.fromarray(planes.transpose(1, 2, 0).squeeze())
        for name, code in coders(planes, settings, image).items():
            started = time.process_time()
            content = code()
            seconds = time.process_time() - started
            wrong = np.asarray(Image.open(io.BytesIO(content)), float) - np.asarray(image)
            decibels = 10 * np.log10(255**2 / np.mean(wrong**2))
            rows.setdefault(name, []).append((len(content) / 1000, decibels, 1000 * seconds))
    print_head("Encoder", "kB", "PSNR, dB", "CPU ms")
    for name, values in rows.items():
        print_row(name, *(f"{value:.1f}" for value in np.mean(values, axis=0)))
