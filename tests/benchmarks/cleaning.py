"""What Tesseract reads from cleaned pages, and what they cost.

`cleaning.py FOLDER [books] [microfilm] [speed]` keeps its files, and all that Tesseract has read,
in FOLDER. The books need Debian's tesseract-ocr-frk, tesseract-ocr-lat and tesseract-ocr-fra.
"""

import hashlib
import sys
import time
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from dibco import by_peer
from inputs import DATA
from legibility import LANGUAGES, SURE, book_pages, rgb
from ocr import tesseract, words_of
from timing import print_head, print_row

import streamseg as ss

FOLDER = Path(sys.argv[1] if sys.argv[1:] else "cleaning")
# The books' true text has these private characters, which Tesseract can never write.
LIGATURES = {
    0xF502: "ch", 0xEADA: "st", 0xEBA2: "si", 0xF4F9: "ll", 0xEBA6: "ss", 0xE72B: "u", 0xEEC5: "ct",
    0xE42C: "a", 0xEEDC: "tz", 0xE644: "o", 0xF534: "us", 0xF533: "is", 0xEEC4: "ck", 0xEBA7: "ssi",
    0xF537: "ta", 0xEBA5: "sp",
}  # fmt: skip
INPUTS = {
    "Scan": rgb,
    "ISauvola": lambda path: by_peer("ISauvola", rgb(path)),
    "`clean`": lambda path: ss.clean(path).pixels,
}


def read(pixels, *options):
    key = hashlib.sha256(pixels.tobytes() + repr((pixels.shape, options)).encode()).hexdigest()
    if not (path := FOLDER / f"{key[:24]}.txt").exists():
        path.write_text(tesseract(pixels, *options), "utf-8")
    return path.read_text("utf-8")


def missed(pixels, truth):
    """With the ligatures spelt out, and with every word that has one counted as missed."""
    text = " ".join(word["text"] for word in truth["words"])
    found = words_of(read(pixels, "-l", LANGUAGES[truth["language"]]))
    return np.array([(words_of(t) - found).total() for t in (text.translate(LIGATURES), text)])


def books():
    print_head("Tesseract's input", "Words missed", "With the ligatures left in the true text")
    for name, pixels_of in INPUTS.items():
        print_row(name, *sum(missed(pixels_of(path), truth) for path, truth in book_pages()))


def sure_words(pixels, language):
    rows = (row.split("\t") for row in read(pixels, "-l", language, "tsv").splitlines()[1:])
    return sum(float(row[10]) >= SURE and len(row[11]) > 2 for row in rows)


def microfilm():
    print_head("Confident words in the middle of", *INPUTS)
    for name, language in [("evening_star_1862", "eng"), ("nordstern_1878", "frk")]:
        pages = [of(DATA / "scans" / f"newspaper_{name}.jpg") for of in INPUTS.values()]
        middle = tuple(slice(size // 2 - 600, size // 2 + 600) for size in pages[0].shape[:2])
        print_row(name, *(sure_words(page[middle], language) for page in pages))


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def speed(repeats=3):
    """Processor time on one worker. The encoding is Deflate at its fastest level."""
    print_head("Scans", "`layers`, s", "Encoding, s", "`clean`, s", "Ratio")
    run, output = {"workers": 1, "overwrite": True}, FOLDER / "out.tif"
    for pattern in ("books/[ab]*.tif", "scans/map*", "scans/newspaper_herold*", "scans/engr*"):
        totals = np.zeros(3)
        for path in sorted(DATA.glob(pattern)):
            pixels = ss.clean(path).pixels
            works = (
                partial(ss.layers, path, output, **run),
                partial(imagecodecs.deflate_encode, pixels, level=1),
                partial(ss.clean, path, output, **run),
            )
            totals += np.min([list(map(seconds, works)) for _ in range(repeats)], axis=0)
        print_row(f"`{pattern}`", *totals.round(2), f"{totals[2] / totals[:2].sum():.2f}")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for measure in (books, microfilm, speed):
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
