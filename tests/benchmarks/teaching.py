"""How well eight points for each class separate two kinds of mark of one hue, on drawn pages.

The argument is the first seed. Each kind of page is drawn with five seeds.
"""

import sys
from pathlib import Path

import numpy as np

import streamseg as ss

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from taught_pages import page_of, pencilled, ruled, scores_of, taught

SEEDS = 5
PAGES = {
    "Pen on pale ruling": (ruled, {}),
    "The same as a JPEG of quality 75": (ruled, {"quality": 75}),
    "The same at twice the resolution": (ruled, {"times": 2}),
    "Fine pen on strong ruling": (ruled, {"ruling": (0.6, 1.7), "pen": (0.85, 2.0)}),
    "Pen on faint ruling, blurred": (ruled, {"ruling": (0.25, 2.0), "blur": 1.2}),
    "Pencil across print": (pencilled, {}),
    "The same, blurred and noisy": (pencilled, {"blur": 1.0, "noise": 5, "quality": 85}),
    "The same at twice the resolution, sharp": (pencilled, {"times": 2}),
    "Dark pencil across large print": (pencilled, {"pencil": 0.6, "size": 34}),
    "Pale pencil across small print": (pencilled, {"pencil": 0.3, "size": 20}),
}


def main(first=0):
    print("| Page | Class | Found: mean | Worst | Right: mean | Worst |\n" + "|---" * 6 + "|")
    for title, (kind, settings) in PAGES.items():
        scores = []
        for seed in range(first, first + SEEDS):
            page = page_of(kind, seed, **settings)
            scores.append(scores_of(page, ss.layers(page.pixels, hints=taught(page, seed))))
        for name in scores[0]:
            found, right = np.transpose([score[name] for score in scores])
            figures = (f"{x:.1%}" for x in (found.mean(), found.min(), right.mean(), right.min()))
            print(f"| {title} | {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
