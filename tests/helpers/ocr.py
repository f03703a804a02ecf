"""What Tesseract reads."""

import io
import os
import re
import subprocess
import unicodedata
from collections import Counter

from PIL import Image


def words_of(text):
    """Without punctuation or case, and with the long s and ligatures in plain letters."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return Counter(filter(None, (re.sub(r"[^a-z0-9]", "", word) for word in plain.split())))


def tesseract(pixels, *options):
    """A boolean array is a mask, which is shown black on white."""
    file = io.BytesIO()
    Image.fromarray(~pixels if pixels.dtype == bool else pixels).save(file, "TIFF")
    command = ["tesseract", "-", "-", "--dpi", "300", *options]
    settings = {"env": os.environ | {"OMP_THREAD_LIMIT": "1"}, "capture_output": True}
    return subprocess.run(command, input=file.getvalue(), check=True, **settings).stdout.decode()


def share_read(mask, truth):
    """Of the words that are read from the true mask, the share that is read from `mask`."""
    found, wanted = (words_of(tesseract(image, "--psm", "6")) for image in (mask, truth))
    return (found & wanted).total() / wanted.total()
