"""Mean F-measure of `layers` on the DIBCO pages, by year, beside four methods of doxapy."""

import numpy as np
from inputs import DATA
from PIL import Image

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
