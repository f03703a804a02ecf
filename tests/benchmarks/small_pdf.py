"""`streamseg pdf` beside archive-pdf-tools: bytes, SSIM against the scan, time and memory.

archive-pdf-tools is AGPL. Install it in a venv of its own, and name its `recode_pdf` here.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pikepdf
from PIL import Image
from skimage.metrics import structural_similarity
from timing import print_head, print_row, streamseg

from streamseg.jobs.volume.contents import natural

DATA = Path(os.environ.get("STREAMSEG_DATA", "../shared/data"))
SETS = {"books": "*.tif", "scans": "*"}
DPI = 300  # Both tools are told this, so that both make pages of one size.
BAND = 512  # rows that are compared at once
PEER = ["-D", str(DPI), "-J", "pillow", "--mask-compression", "ccitt", "--bg-downsample", "3"]
Image.MAX_IMAGE_PIXELS = None


def run_peer(program, pattern, scans, output):
    """It needs hOCR, so it gets an empty page for each scan."""
    sizes = (Image.open(scan).size for scan in scans)
    pages = "".join(f'<div class="ocr_page" title="bbox 0 0 {w} {h}"></div>' for w, h in sizes)
    hocr = output.with_suffix(".hocr")
    hocr.write_text(f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{pages}</body></html>')
    started = time.perf_counter()
    command = [program, "-I", pattern, "-T", hocr, "-o", output, *PEER]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def similarity(scan, path, page):
    """In grey, at the scan's own size, as MuPDF draws the page."""
    drawn = path.with_suffix(".ppm")
    command = ["mutool", "draw", "-q", "-r", str(DPI), "-o", drawn, path, str(page)]
    subprocess.run(command, check=True, capture_output=True)
    first, second = (np.asarray(Image.open(name).convert("L")) for name in (scan, drawn))
    # Each band overlaps the next by what its own score leaves out at the edges.
    bands = [
        (first[y : y + BAND + 6], second[y : y + BAND + 6]) for y in range(0, len(first) - 6, BAND)
    ]
    scores = [
        structural_similarity(a.astype("f4"), b.astype("f4"), data_range=255) for a, b in bands
    ]
    return float(np.average(scores, weights=[len(a) - 6 for a, _ in bands]))


def measured(scans, path):
    """For each page: its images' bytes, those of its masks alone, and its SSIM."""
    with pikepdf.open(path) as document:
        for number, (scan, page) in enumerate(zip(scans, document.pages, strict=True), 1):
            images = list(page.Resources.XObject.values())
            images += [
                image[key] for image in images for key in ("/Mask", "/SMask") if key in image
            ]
            masks = [image for image in images if image.get("/BitsPerComponent", 1) == 1]
            sizes = (sum(len(image.read_raw_bytes()) for image in some) for some in (images, masks))
            yield *sizes, similarity(scan, path, number)


def compare(name, arguments):
    scans = sorted(DATA.joinpath(name).glob(SETS[name]))
    theirs, ours = (arguments.folder / f"{name}-{tool}.pdf" for tool in ("peer", "streamseg"))
    if not (kept := theirs.with_suffix(".json")).exists():
        seconds = run_peer(arguments.recode_pdf, str(DATA / name / SETS[name]), scans, theirs)
        kept.write_text(json.dumps([seconds, list(measured(scans, theirs))]))
    their_seconds, their_pages = json.loads(kept.read_text())
    options = ["--dpi", DPI, "--memory", "512MB", "--quality", arguments.quality]
    run = streamseg("pdf", DATA / name, ours, *options)
    in_order = sorted(scans, key=lambda scan: natural(scan.name))
    pages = dict(zip(in_order, measured(in_order, ours), strict=True))
    print_head(name, "kB", "of it masks", "SSIM", "peer's kB", "of it masks", "SSIM")
    rows = np.array([[*pages[scan], *page] for scan, page in zip(scans, their_pages, strict=True)])
    for label, row in [
        *zip((scan.stem for scan in scans), rows, strict=True),
        ("mean", rows.mean(0)),
    ]:
        print_row(
            label, *(f"{v:.4f}" if n % 3 == 2 else f"{v / 1000:.1f}" for n, v in enumerate(row))
        )
    size, their_size = ours.stat().st_size, theirs.stat().st_size
    print(f"\n{size:,} bytes against {their_size:,}: {size / their_size:.1%}")
    print(f"{run.seconds:.1f} s against {their_seconds:.1f}: {run.seconds / their_seconds:.1%}")
    print(f"peak memory {run.printed['peak_memory'] / 1e6:.0f} MB")


def long_volumes(folder):
    """The peak memory for a few small pages, and for many."""
    scan = Image.open(min(DATA.glob("books/*.tif"))).crop((300, 600, 556, 856))
    print_head("Pages", "Peak MB")
    for count in (20, 2000):
        (scans := folder / f"{count}-pages").mkdir(exist_ok=True)
        for number in range(count):
            scan.save(scans / f"{number}.tif", compression="raw")
        run = streamseg("pdf", scans, folder / "long.pdf", "--memory", "512MB")
        print_row(count, round(run.printed["peak_memory"] / 1e6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recode_pdf")
    parser.add_argument("folder", type=Path, help="for the PDFs; the peer's are made only once")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--quality", type=int, default=50)
    parser.add_argument("--long", action="store_true", help="also bind 2,000 small pages")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        compare(name, arguments)
    if arguments.long:
        long_volumes(arguments.folder)
