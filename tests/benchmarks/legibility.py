"""What Tesseract reads from the default mask: `legibility.py [drawn] [books] [newspapers]`.

The books and newspapers need Debian's tesseract-ocr-frk, tesseract-ocr-lat and tesseract-ocr-fra.
"""

import json
import sys
from pathlib import Path

import numpy as np
from dibco import by_layers, by_peer
from inputs import DATA
from PIL import Image

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from hard_pages import KINDS, hard_page
from ocr import share_read, tesseract, words_of

LANGUAGES = {"German": "frk", "Latin": "lat", "French": "fra"}
LOST = 0.02  # A word whose box has less ink than this is lost.
MARGIN = 10  # pixels around a word or region that still count as inside it
STRAY = 0.005  # of the page
SURE = 80  # Tesseract's confidence, where there is no true text


def rgb(path):
    return np.asarray(Image.open(path).convert("RGB"))


def drawn():
    print("| Page | Words read, % of those read from the truth |\n|---|---|")
    for truth in sorted((DATA / "cases/drawn").glob("*-truth.png")):
        path = next(truth.parent.glob(truth.name.replace("-truth.png", ".*")))
        print(
            f"| `{path.stem}` | {100 * share_read(by_layers(path), rgb(truth)[..., 1] < 128):.0f} |"
        )
    for kind in KINDS:
        pixels, truth = hard_page(kind)
        print(f"| {kind} | {100 * share_read(by_layers(pixels), truth):.0f} |")


def book_pages():
    for path in sorted((DATA / "books").glob("*.json")):
        image = next(other for other in path.parent.glob(f"{path.stem}.*") if other != path)
        yield image, json.loads(path.read_text())


def lost_and_stray(mask, truth):
    """How many words have no ink, and the share of the page that is ink outside every box."""
    boxes, outside = [word["box"] for word in truth["words"]], mask.copy()
    lost = sum(mask[top:bottom, left:right].mean() < LOST for left, top, right, bottom in boxes)
    for left, top, right, bottom in boxes + [region["box"] for region in truth["regions"]]:
        outside[max(top - MARGIN, 0) : bottom + MARGIN, max(left - MARGIN, 0) : right + MARGIN] = 0
    return lost, outside.mean()


def missed(image, truth):
    wanted = words_of(" ".join(word["text"] for word in truth["words"]))
    return (wanted - words_of(tesseract(image, "-l", LANGUAGES[truth["language"]]))).total()


def books():
    print("| Input | Words lost | Pages with stray ink | Words missed |\n|---|---|---|---|")
    print(f"| Scans | | | {sum(missed(rgb(path), truth) for path, truth in book_pages())} |")
    for name, mask_of in [
        ("ISauvola", lambda path: by_peer("ISauvola", rgb(path))),
        ("`layers`", by_layers),
    ]:
        totals = np.zeros(3, int)
        for path, truth in book_pages():
            lost, stray = lost_and_stray(mask := mask_of(path), truth)
            totals += [lost, stray > STRAY, missed(mask, truth)]
        print(f"| {name} | {' | '.join(map(str, totals))} |")


def sure_words(image, language):
    rows = (row.split("\t") for row in tesseract(image, "-l", language, "tsv").splitlines()[1:])
    return sum(float(row[10]) >= SURE and len(row[11]) > 2 for row in rows)


def newspapers():
    print("| Middle of the page | Confident words: scan | ISauvola | `layers` |\n|---|---|---|---|")
    for name, language in [("evening_star_1862", "eng"), ("nordstern_1878", "frk")]:
        pixels = rgb(DATA / "scans" / f"newspaper_{name}.jpg")
        middle = tuple(slice(size // 2 - 600, size // 2 + 600) for size in pixels.shape[:2])
        images = (pixels, by_peer("ISauvola", pixels), by_layers(pixels))
        print(f"| {name} | {' | '.join(str(sure_words(i[middle], language)) for i in images)} |")


if __name__ == "__main__":
    for measure in (drawn, books, newspapers):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            measure()
