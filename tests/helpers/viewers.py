"""Draws a PDF, and finds its text, with each of four engines."""

import io
import re
import shutil
import subprocess
import tempfile
from html import unescape
from pathlib import Path

import numpy as np
import pikepdf
import pypdfium2
import pytest
from PIL import Image

Image.MAX_IMAGE_PIXELS = None


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr
    complaints = done.stderr.decode().replace("warning: ICC support is not available", "")
    assert not complaints.strip(), complaints
    return done.stdout


def _rgb(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))


def by_mupdf(path, page, dpi):
    return _rgb(
        run("mutool", "draw", "-q", "-r", dpi, "-c", "rgb", "-F", "pnm", "-o", "-", path, page)
    )


def by_poppler(path, page, dpi):
    return _rgb(run("pdftoppm", "-r", dpi, "-f", page, "-l", page, path))


def by_pdfium(path, page, dpi):
    with pypdfium2.PdfDocument(path) as document:
        # It rounds the size up, so an exact one could gain a pixel.
        bitmap = document[page - 1].render(dpi / 72 * (1 - 1e-6), rev_byteorder=True)
        return bitmap.to_numpy()[..., :3].copy()


def _pdf_js(*arguments):
    helpers = Path(__file__).parent
    if not (helpers.parent / "node_modules/pdfjs-dist").is_dir():
        pytest.skip("needs pdf.js: npm install --prefix tests --no-package-lock")
    return run("node", helpers / "pdf_js.mjs", *arguments)


def by_pdf_js(path, page, dpi):
    return _rgb(_pdf_js(path, page, dpi))


def _text_by_pdfium(path):
    with pypdfium2.PdfDocument(path) as document:
        return document[0].get_textpage().get_text_range()


DRAWERS = {"MuPDF": by_mupdf, "Poppler": by_poppler, "PDFium": by_pdfium, "pdf.js": by_pdf_js}
READERS = {
    "MuPDF": lambda path: run("mutool", "draw", "-q", "-F", "txt", "-o", "-", path, 1).decode(),
    "Poppler": lambda path: run("pdftotext", "-l", 1, path, "-").decode(),
    "PDFium": _text_by_pdfium,
    "pdf.js": lambda path: _pdf_js(path, 1).decode(),
}


def placed_words(path, page=1, dpi=72):
    """Each word that pdftotext finds, with its left, top, right and bottom at this resolution."""
    markup = run("pdftotext", "-bbox", "-f", page, "-l", page, path, "-").decode()
    found = re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)</word>', markup)
    return [(unescape(text), np.array(box, float) * dpi / 72) for *box, text in found]


def by_jbig2dec(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(content)
        run("jbig2dec", "-e", "-t", "pbm", "-o", f"{folder}/out", f"{folder}/in")
        return ~np.asarray(Image.open(io.BytesIO(Path(folder, "out").read_bytes())))


def strokes_of(path, page, shape):
    """Every mask of a page, decoded by jbig2dec and laid in its place."""
    strokes = np.zeros(shape, bool)
    with pikepdf.open(path) as document:
        stored = document.pages[page - 1]
        for operands, operator in pikepdf.parse_content_stream(stored, "cm Do"):
            if str(operator) == "cm":
                left, bottom = (round(value) for value in operands[4:])
                continue
            image = stored.Resources.XObject[operands[0]]
            if (image := image.get("/Mask", image)).get("/ImageMask"):
                mask = by_jbig2dec(image.read_raw_bytes())
                top = shape[0] - bottom - len(mask)
                strokes[top : top + len(mask), left : left + mask.shape[1]] |= mask
    return strokes
