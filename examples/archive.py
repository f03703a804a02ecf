"""Learn the inks of a collection once, so that each has one label and name on every page.

python examples/archive.py [FOLDER] [PAGES]
"""

import sys
from pathlib import Path

import streamseg as ss
from streamseg.demo.drawing import draw
from streamseg.manifest import read_rows

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "example-archive")
pages = int(sys.argv[2]) if len(sys.argv) > 2 else 12
scans, results = folder / "scans", folder / "layers"

scans.mkdir(parents=True, exist_ok=True)
for number in range(1, pages + 1):
    if not (path := scans / f"ledger-{number:03}.tif").exists():
        draw(path, megapixels=4, seed=number)
(scans / "damaged.tif").write_bytes(b"II*\0 and nothing more")

# A few typical pages are enough to learn from. Edit the JSON to rename or merge inks.
sample = sorted(scans.glob("ledger-*.tif"))[:3]
model = ss.fit(sample, folder / "inks.json", method=ss.Layers(), overwrite=True)
print("Classes:", ", ".join(entry.name for entry in model.classes))

# One bad file does not stop the rest, and a second run does only what is missing.
run = ss.layers(scans, results, method=model, memory="512MB")
print(f"{run.done} done, {run.skipped} already up to date, {len(run.failures)} failed")
for row in read_rows(results):
    shares = ", ".join(f"{entry['name']} {entry['share']:.1%}" for entry in row["classes"])
    print(f"{row['input']}: {row['error'] or shares}")
print("Open", ss.report(scans, results, folder / "report.html", overwrite=True))
