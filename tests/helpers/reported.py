"""Inputs for reports, and a reader of the pages."""

import base64
import json
import zlib
from html.parser import HTMLParser
from pathlib import Path

import imagecodecs
import msgspec
import numpy as np
from pictures import save

import streamseg as ss

COLOURS = np.uint8([(30, 30, 30), (220, 70, 70), (235, 225, 200)])  # from dark to light, as AKM
AWKWARD = "=<img src=x onerror=alert(1)>\"'&amp;{{7}}<!--\x1b[2J"
AWKWARD_SHOWN = AWKWARD.replace("\x1b", "\\x1b")
AWKWARD_FILE = AWKWARD + "\udcff.tif"  # a byte that is not UTF-8
AWKWARD_FILE_SHOWN = AWKWARD_SHOWN + "\\udcff.tif"


def stripes(shape=(300, 400)):
    """Upright bands of the three classes."""
    return np.tile(np.uint8(np.arange(shape[1]) * 3 // shape[1]), (shape[0], 1))


def stripes_model(first_name="dark"):
    model = ss.fit(COLOURS[stripes((60, 90))], method=ss.AKM())
    first = msgspec.structs.replace(model.classes[0], name=first_name)
    return msgspec.structs.replace(model, classes=(first, *model.classes[1:]))


def long_manifest(root, results, pages, risks=()):
    """One real page and its result, and a manifest in which it stands for very many."""
    root.mkdir(exist_ok=True)
    save(root / "real.tif", COLOURS[stripes()])
    ss.segment(root, results, stripes_model())
    real = json.loads((results / "manifest.jsonl").read_text())
    with open(results / "manifest.jsonl", "a") as file:
        for number in range(1, pages):
            name = f"box {number // 1000}/{number:06}.tif"
            row = real | {"input": name, "output": name, "seconds": number % 97 / 10}
            if number % 1000 == 7:
                error = f"{root}/{name}: truncated at byte {number:,}"
                row |= {"status": "failed", "error": error, "output": None, "classes": []}
            row["flags"] = ["blank"] * (number % 10 == 1) + ["negative"] * (number == 502)
            row["risk"] = dict(risks).get(number)
            file.write(json.dumps(row) + "\n")


class Page(HTMLParser):
    def __init__(self, path=None, html=None):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html or Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    @property
    def pictures(self):
        sources = (image["src"].split(",")[1] for image in self.all("img"))
        return [imagecodecs.imread(base64.b64decode(source)) for source in sources]

    @property
    def labels(self):
        """Of the overview, and then of each close-up."""
        return [_labels(canvas) for canvas in self.all("canvas")]


def _labels(canvas):
    content = zlib.decompress(base64.b64decode(canvas["data-labels"]))
    height, width = int(canvas["height"]), int(canvas["width"])
    return np.frombuffer(content, f"<u{len(content) // (height * width)}").reshape(height, width)
