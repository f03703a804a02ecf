"""Mean F-measure of `layers` on the pages with truth, by collection, beside methods of doxapy.

Arguments name the methods; there are four by default.
"""

import sys

import numpy as np
from inputs import DATA
from PIL import Image

TRAINED_ON = ("dibco/2009", "dibco/2010", "dibco/2011", "dibco/2018")
HELD_OUT = ("dibco/2013", "dibco/2016")
HARDER = ("dibco/2019", "bickley")  # Nothing is trained on these either.
PEERS = ("Otsu", "Sauvola", "ISauvola", "Gatos")


def pages(collections):
    """The collection, the RGB pixels and the true ink of each page."""
    if not (DATA / "dibco").exists():
        raise SystemExit(f"skipped: {DATA / 'dibco'} is absent; set STREAMSEG_DATA")
    for collection in collections:
        for path in sorted((DATA / collection / "images").iterdir()):
            truth = next((path.parents[1] / "truth").glob(f"{path.stem}.*"))
            ink = np.asarray(Image.open(truth).convert("L")) < 128
            yield collection, np.asarray(Image.open(path).convert("RGB")), ink


def by_peer(name, pixels):
    import doxapy

    grey = np.array(Image.fromarray(pixels).convert("L"))
    binary = np.empty_like(grey)
    method = doxapy.Binarization(getattr(doxapy.Binarization.Algorithms, name.upper()))
    method.initialize(grey)
    method.to_binary(binary, {})
    return binary == 0


def by_layers(image):
    """The default mask."""
    import streamseg as ss  # Here, so that timing a peer does not load it.

    return np.asarray(ss.layers(image).mask)


def f_measure(found, truth):
    return 200 * (found & truth).sum() / (found.sum() + truth.sum())


def main():
    peers, names, scores = sys.argv[1:] or PEERS, [], []
    for name, pixels, truth in pages(TRAINED_ON + HELD_OUT + HARDER):
        found = [by_layers(pixels), *(by_peer(peer, pixels) for peer in peers)]
        names.append(name)
        scores.append([f_measure(ink, truth) for ink in found])
    groups = {name: [name] for name in TRAINED_ON} | {"Trained on": TRAINED_ON}
    groups |= {name: [name] for name in HELD_OUT} | {"Held out": HELD_OUT}
    print(f"| Collection | Pages | `layers` | {' | '.join(peers)} |\n{'|---' * (len(peers) + 3)}|")
    for name, chosen in (groups | {name: [name] for name in HARDER}).items():
        rows = np.array(scores)[np.isin(names, chosen)]
        print(f"| {name} | {len(rows)} | {' | '.join(f'{f:.1f}' for f in rows.mean(axis=0))} |")


if __name__ == "__main__":
    main()
