"""Pages of English words on awkward grounds. Training never sees this drawer, nor its font."""

import io

import numpy as np
from drawn_pages import BLACK, Sheet
from PIL import Image, ImageFont

SHAPE = (640, 1000)
WORDS = """
account barley bridge carried church county delivered eleven estate farmer garden harvest island
journey kitchen letter market meadow morning number orchard payment quarter received school station
tenant timber village weather window yesterday 1841 250 1907
"""
PANEL = (208, 60, 432, 940)  # Its edges lie between lines.


def words(sheet, size=30, pitch=56):
    """The cover of a page of lines."""
    font = ImageFont.load_default(2 * size)

    def draw(pen):
        for top in range(50, sheet.shape[0] - 2 * size, pitch):
            line = list(sheet.random.choice(WORDS.split(), 30))
            while font.getlength(" ".join(line)) > 2 * (sheet.shape[1] - 180):
                line.pop()
            pen.text((180, 2 * top), " ".join(line), 255, font, stroke_width=size // 24)

    return sheet.cover(draw, zoom=2)


def panel(sheet, box=PANEL):
    cover = np.zeros(sheet.shape, np.float32)
    cover[box[0] : box[2], box[1] : box[3]] = 1
    return cover


def tinted(darkness):
    return lambda sheet, text: sheet.lay(BLACK, text).shade(panel(sheet), darkness, 0.1)


def highlighted(sheet, text):
    sheet.lay(BLACK, text)
    for line, darkness in [(1, (0, 0.05, 0.7)), (4, (0.5, 0.05, 0.5)), (7, (0, 0.5, 0.25))]:
        sheet.shade(panel(sheet, (48 + 56 * line, 80, 90 + 56 * line, 800)), darkness, 1)


def screened(sheet, text):
    y, x = np.indices(sheet.shape)
    dots = np.hypot((x + y) % 7 - 3, (x - y) % 7 - 3) < 2.1
    sheet.lay(BLACK, text).shade(panel(sheet) * dots, 0.8, 0.4)


def shadowed(sheet, text):
    hand = sheet.cover(
        lambda pen: pen.polygon([(350, 640), (420, 170), (760, 230), (880, 640)], 255)
    )
    sheet.lay(BLACK, text).shade(hand, 0.6, 3)


def in_reverse(sheet, text):
    sheet.lay(BLACK, text * (1 - panel(sheet))).lay((25, 35, 80), panel(sheet) * (1 - text))


def pencilled(sheet, text):
    tooth = sheet.random.uniform(0.6, 1, sheet.shape)
    sheet.lay(BLACK, text * (1 - panel(sheet))).lay((150, 148, 142), text * panel(sheet), tooth)


def beside_a_dark_edge(sheet, text):
    sheet.lay(BLACK, text).pixels[:, :82] = 14


def on_a_dark_support(sheet, text):
    sheet.lay(BLACK, text).pixels *= np.float32([0.5, 0.38, 0.25])
    sheet.pixels[panel(sheet, (30, 50, 610, 950)) == 0] = 250


def negative(sheet, text):
    sheet.pixels = 255 - sheet.lay(BLACK, text).pixels.mean(2, keepdims=True).repeat(3, 2)


def backed(sheet, text):
    sheet.show_through(0.25).spots(3, (60, 120), 0.25, 8).lay(BLACK, text)


KINDS = {
    "grey panel": tinted(0.55),
    "red panel": tinted((0.15, 0.7, 0.7)),
    "highlighter": highlighted,
    "halftone screen": screened,
    "hard shadow": shadowed,
    "reversed panel": in_reverse,
    "pencil": pencilled,
    "faint type": lambda sheet, text: sheet.lay(BLACK, text, 0.18),
    "dark edge": beside_a_dark_edge,
    "dark support": on_a_dark_support,
    "negative": negative,
    "show-through": backed,
}


def hard_page(kind, seed=0):
    """A compressed scan, and the mask that a reader needs."""
    sheet, file = Sheet(SHAPE, seed=seed), io.BytesIO()
    text = words(sheet)
    KINDS[kind](sheet, text)
    Image.fromarray(sheet.scan(0.8, 2.5, 0.15)).save(file, "JPEG", quality=85)
    return np.asarray(Image.open(file)), text >= 0.5
