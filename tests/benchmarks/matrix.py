"""Every verb and method on inputs that nothing was tuned to, each beside its floor and the peer.

The floor decodes as often as the method must, thresholds and encodes. Floor, peer and command line
are whole processes; the API's time is a second call in this one.
"""

import argparse
import re
import time
from functools import partial
from pathlib import Path

import imagecodecs
import inputs
import numpy as np
from timing import best_of, print_head, print_row, rival, streamseg

import streamseg as ss
from streamseg.catalogue import METHODS

SHAPES = {"thumbnail": (192, 256), "page": (3508, 2480), "sheet": (8192, 8192)}
FORMS = {
    "RGB": lambda rgb, _: rgb,
    "grey": lambda rgb, _: rgb[..., 1],
    "16-bit": lambda rgb, rng: rgb * np.uint16(256) + rng.integers(0, 256, rgb.shape, np.uint16),
    "float": lambda rgb, _: rgb[..., 1] / np.float32(255),
    "8 channels": lambda rgb, _: np.dstack([rgb, rgb[::-1], rgb[:, ::-1, :2]]),
    "noise": lambda rgb, rng: rng.integers(0, 256, rgb.shape, np.uint8),
    "blank": lambda rgb, rng: rng.integers(228, 233, rgb.shape, np.uint8),
}
COMPILING_SECONDS = 30  # A first call that is quicker than this may have been mostly compiling.
MAIN = ("ic", "akm", "layers")
CASES = [
    *((size, "RGB", method, {}) for size in SHAPES for method in MAIN),
    *(("sheet", form, method, {}) for form in list(FORMS)[1:] for method in MAIN),
    *(("sheet", "RGB", "ic", {"frame": frame}) for frame in (5, 9)),
    *(("sheet", "RGB", "ic", {"max_clusters": k, "threshold": 15}) for k in (2, 32)),
    ("sheet", "RGB", "ic", {"relabel": True}),
    *(("sheet", "RGB", "kmeans", {"clusters": k}) for k in (2, 5, 32)),
    *(("sheet", "RGB", method, {}) for method in ("early-stop", "mkm", "fcm", "khm", "em")),
]


def source(folder, size, form):
    shape = SHAPES[size]
    path = folder / f"{shape[0]}-{form.replace(' ', '-')}.tif"
    if path.exists():
        return path
    scan = imagecodecs.imread(inputs.DATA / "scans" / "notes_graph_paper.jpg")

    def tile(top, left):
        rgb = inputs.mirrored(scan, 600 + top, 600 + left, inputs.TILE, inputs.TILE)
        return FORMS[form](rgb, np.random.default_rng([top, left]))

    return inputs.write_tiles(path, shape, tile)


def seconds_of(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def compare(name, repeats, floor, peer, arguments, call):
    api = seconds_of(call)
    if api < COMPILING_SECONDS:
        api = min(api, seconds_of(call))
    runs = best_of(repeats, {"floor": floor, "ours": partial(streamseg, *arguments)})
    floor, ours = runs["floor"].seconds, runs["ours"].seconds
    beside_peer = f"{peer / ours:.1f}" if peer else ""
    print_row(name, f"{ours:.2f}", f"{api:.2f}", f"{floor:.2f}", f"{ours / floor:.1f}", beside_peer)


def main(folder, repeats, only, sheet):
    SHAPES["sheet"] = sheet, sheet
    folder.mkdir(parents=True, exist_ok=True)
    output, peers = folder / "labels.tif", {}
    print_head("Case", "Command, s", "API, s", "Floor, s", "× floor", "× faiss's speed")
    for size, form, method, parameters in CASES:
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in parameters.items()]
        flags = [flag.removesuffix("=True") for flag in flags]
        if not re.search(only, name := " ".join([f"{method}, {form} {size}", *flags])):
            continue
        path = source(folder, size, form)
        if path not in peers:
            peers[path] = rival("faiss", path, output, "libdeflate").seconds
        passes = "one-pass" if method == "ic" and "relabel" not in parameters else "two-pass"
        verb = ["layers"] if method == "layers" else ["segment", "--method", method]
        call = partial(ss.segment, path, output, METHODS[method](**parameters), overwrite=True)
        floor = partial(rival, f"{passes} floor", path, output, "isal")
        compare(name, repeats, floor, peers[path], [*verb, *flags, path, output], call)

    scan, labels = source(folder, "sheet", "RGB"), folder / "layers.tif"
    model, table, page = folder / "model.json", folder / "regions.csv", folder / "report.html"
    ss.layers(scan, labels, overwrite=True)
    ss.fit(scan, model, overwrite=True)
    others = {
        "fit": (scan, ["fit", scan, model], partial(ss.fit, scan, model)),
        "--model": (
            scan,
            ["segment", scan, output, "--model", model],
            partial(ss.segment, scan, output, ss.load_model(model)),
        ),
        "report": (scan, ["report", scan, labels, page], partial(ss.report, scan, labels, page)),
        "regions": (labels, ["regions", labels, table], partial(ss.regions, labels, table)),
        "evaluate": (labels, ["evaluate", labels, labels], partial(ss.evaluate, labels, labels)),
    }
    for verb, (path, arguments, call) in others.items():
        if re.search(only, name := f"{verb}, RGB sheet"):
            floor = partial(rival, "one-pass floor", path, output, "isal")
            compare(name, repeats, floor, None, arguments, partial(call, overwrite=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    parser.add_argument("--sheet", type=int, default=8192, help="the side of a sheet")
    main(**vars(parser.parse_args()))
