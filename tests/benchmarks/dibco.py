"""Mean F-measure of `layers` on the DIBCO pages, by year, beside four methods of doxapy."""

import numpy as np
from inputs import DATA
from PIL import Image

import streamseg as ss

TUNING_YEARS = ("2009", "2010", "2011", "2018")
HELD_OUT_YEARS = ("2013", "2016")  # Nothing is trained or tuned on these.
PEERS = ("Otsu", "Sauvola", "ISauvola", "Gatos")


def pages(years):
    """The year, the RGB pixels and the true ink of each page."""
    if not (DATA / "dibco").exists():
        raise SystemExit(f"skipped: {DATA / 'dibco'} is absent; set STREAMSEG_DATA")
    for year in years:
        for path in sorted((DATA / "dibco" / year / "images").iterdir()):
            truth = next((path.parents[1] / "truth").glob(f"{path.stem}.*"))
            ink = np.asarray(Image.open(truth).convert("L")) < 128
            yield year, np.asarray(Image.open(path).convert("RGB")), ink


def by_peer(name, pixels):
    import doxapy

    grey = np.array(Image.fromarray(pixels).convert("L"))
    binary = np.empty_like(grey)
    method = doxapy.Binarization(getattr(doxapy.Binarization.Algorithms, name.upper()))
    method.initialize(grey)
    method.to_binary(binary, {})
    return binary == 0


def by_layers(pixels):
    labels = np.asarray(ss.layers(pixels).labels)
    return (labels != 0) & (labels != 255)


def f_measure(found, truth):
    return 200 * (found & truth).sum() / (found.sum() + truth.sum())


def main():
    years, scores = [], []
    for year, pixels, truth in pages(TUNING_YEARS + HELD_OUT_YEARS):
        found = [by_layers(pixels), *(by_peer(name, pixels) for name in PEERS)]
        years.append(year)
        scores.append([f_measure(ink, truth) for ink in found])
    groups = {year: [year] for year in TUNING_YEARS} | {"Trained on": TUNING_YEARS}
    groups |= {year: [year] for year in HELD_OUT_YEARS} | {"Held out": HELD_OUT_YEARS, "All": years}
    print(f"| Year | Pages | `layers` | {' | '.join(PEERS)} |\n{'|---' * (len(PEERS) + 3)}|")
    for name, chosen in groups.items():
        rows = np.array(scores)[np.isin(years, chosen)]
        print(f"| {name} | {len(rows)} | {' | '.join(f'{f:.1f}' for f in rows.mean(axis=0))} |")


if __name__ == "__main__":
    main()
