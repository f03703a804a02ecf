"""Make streamseg/documents/network.txt, the weights of the network that finds strokes.

    python tests/benchmarks/train_strokes.py [STEPS]

It needs PyTorch, the DejaVu fonts and about 4 GB. Half the examples are the DIBCO pages of the
tuning years, altered in size, tone and noise; half are drawn. The other years are never read.
"""

import io
import sys
from pathlib import Path

import numba
import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter, grey_opening, maximum_filter, zoom
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))

from dibco import TUNING_YEARS, pages
from drawn_pages import BROWN_STAIN, Sheet

from streamseg.documents import strokes
from streamseg.documents.flatten import multiply
from streamseg.documents.network import SPANS, WIDTH
from streamseg.documents.page import SHARPENING, describe
from streamseg.documents.paper import PAGE
from streamseg.documents.planes import planes_of
from streamseg.documents.strokes import BLOCK, FEATURES, UNIT
from streamseg.documents.survey import survey_tile
from streamseg.geometry import Box

CROP, MARGIN, BATCH = 160, 16, 16
VERSIONS, DRAWN, CROPS = 12, 1700, 16  # of each real page; drawn pages; crops of a real version
FONTS = [None, *sorted(Path("/usr/share/fonts/truetype/dejavu").glob("DejaVuS*.ttf"))]


def spread(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def clouds(random, shape, size):
    """Smooth noise, of about unit variance, with features `size` pixels wide."""
    coarse = random.standard_normal([int(side / size) + 2 for side in shape], np.float32)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.BICUBIC))


def digitised(random, pixels):
    """Perhaps grey, perhaps compressed."""
    picture = Image.fromarray(np.clip(np.rint(pixels), 0, 255).astype(np.uint8))
    if random.random() < 0.3:
        picture = picture.convert("L")
    if random.random() < 0.3:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(55, 95)))
        picture = Image.open(file)
    return np.atleast_3d(picture)


def altered(random, pixels, truth):
    factor = spread(random, 0.55, 1.7)
    size = [max(round(side * factor), CROP + 8) for side in truth.shape[::-1]]
    pixels = np.float32(Image.fromarray(pixels).resize(size, Image.BICUBIC))
    truth = np.asarray(Image.fromarray(np.float32(truth)).resize(size, Image.BILINEAR))
    if random.random() < 0.35:
        behind = np.roll(truth[:, ::-1], random.integers(10, 60), 0)
        contrast = 1 - np.median(pixels[truth > 0.5]) / np.median(pixels)
        darkness = (
            contrast * random.uniform(0.2, 0.65) * (1 + 0.25 * clouds(random, truth.shape, 25))
        )
        pixels *= 1 - (gaussian_filter(behind, random.uniform(1.3, 3)) * darkness)[..., None]
    pixels = 255 * (pixels.clip(0) / 255) ** spread(random, 0.6, 1.5)
    pixels += random.uniform(-0.5, 0.5) * (pixels - pixels.mean(axis=2, keepdims=True))
    pixels += spread(random, 0.3, 4) * random.standard_normal((*truth.shape, 1), np.float32)
    return digitised(random, pixels), truth


def marks(sheet, box, size):
    """The cover of text, handwriting, rules, contours or solids, about `size` times the usual."""
    random, (top, left, bottom, right) = sheet.random, box
    kind = random.choice(
        ["text", "curves", "bars", "contours", "solids"], p=[0.33, 0.17, 0.18, 0.17, 0.15]
    )
    if kind == "text":
        height = int(spread(random, 16, 60) * size)
        bold = int(random.random() < 0.3) * (1 + height // 40)
        return sheet.writing(box, height, bold, FONTS[random.integers(len(FONTS))])
    fine, width = random.choice([1, 1, 2]), spread(random, 1.5, 4.5) * max(size, 1)

    def draw(pen):
        thick, hair = max(round(width * fine), fine), round(fine * random.uniform(1, 2) * size**0.5)
        corners = fine * random.uniform((left, top), (right, bottom), (60, 2))
        if kind == "curves":
            for start in corners[: random.integers(2, 14)]:
                path = zoom(random.normal(0, spread(random, 8, 60) * size, (8, 2)), (12, 1))
                pen.line((start + fine * path).ravel().tolist(), 255, thick, "curve")
        elif kind == "bars":
            for start in corners[: random.integers(4, 60)]:
                way = random.permutation([1, 0]) if random.random() < 0.7 else random.normal(size=2)
                pen.line([*start, *(start + fine * way * spread(random, 6, 300))], 255, thick)
        elif kind == "contours":
            x, thick = np.arange(left, right, 4), thick if random.random() < 0.4 else hair
            wave = 25 * clouds(random, (1, x.size), spread(random, 6, 40))[0]
            for y in np.arange(top, bottom, thick / fine * spread(random, 2.8, 9)):
                pen.line((fine * np.c_[x, y + wave]).ravel().tolist(), 255, thick)
        else:
            for start in corners[: random.integers(1, 5)]:
                end = start + fine * np.array([spread(random, 14, 330) for _ in "xy"])
                random.choice([pen.ellipse, pen.rectangle])([*start, *end], 255)

    cover = sheet.cover(draw, fine)
    if kind == "solids" and random.random() < 0.2:
        cover *= 1 - sheet.writing(box, int(30 * size), 1)
    return cover


def drawn(seed):
    random = np.random.default_rng(seed)
    paper = random.uniform(185, 255) * (1 - random.uniform(0, 1) * np.array([0, 0.05, 0.2]))
    sheet, size = Sheet((448, 448), paper, seed), max(spread(random, 0.6, 2.2), 0.8)
    blur, contrast = (
        size**0.8 * random.uniform(0.25, 1.35),
        min(random.uniform(0.25, 1.3), random.uniform(0.82, 1)),
    )
    texture = clouds(random, sheet.shape, spread(random, 1.5, 12))
    sheet.shade(texture, spread(random, 0.001, 0.035) * contrast, 0)
    if random.random() < 0.5:
        softness = random.uniform(0.7, 2.5) * size if random.random() < 0.8 else 0
        darkness = contrast * random.uniform(0.05, 0.38 if softness else 0.17)
        darkness *= random.permutation([1, 1, 0.2]) if random.random() < 0.2 else 1
        sheet.show_through(
            darkness, softness, int(spread(random, 20, 50) * size), random.integers(3)
        )
    hue = BROWN_STAIN ** random.uniform(0, 1.3)
    if random.random() < 0.5:
        softness = spread(random, 1.5, 30)
        darkness = random.uniform(0.05, 0.4 if softness > 7 else 0.2)
        sheet.spots(random.integers(1, 4), (15, 90), darkness, softness, hue)
    if random.random() < 0.45:
        darkness, softness = contrast * random.uniform(0.1, 0.36), size * random.uniform(1, 4)
        sheet.spots(random.integers(3, 40), (2 * size, 9 * size), darkness, softness, hue)
    for number in range(random.choice(5, p=[0.1, 0.15, 0.25, 0.25, 0.25])):
        if random.random() < (0.25 if number else 0.75):
            darkness = (
                contrast * (random.uniform(0.45, 1) if number else 1) * random.uniform(0.9, 1, 3)
            )
        else:
            darkness = random.permutation([1, random.uniform(0.1, 1), random.uniform(0.05, 0.6)])
            darkness = darkness if random.random() < 0.75 else BROWN_STAIN / 1.4
            darkness = darkness * random.uniform(0.35, 0.95) * contrast**0.5
        top, left = random.integers(0, 260 if number else 60, 2)
        box = (top, left, top + random.integers(110, 300), left + random.integers(150, 440))
        density = 1 - random.choice([0, 0, 0.08, 0.16]) * abs(clouds(random, sheet.shape, 5))
        sheet.lay(tuple(paper * (1 - darkness)), marks(sheet, box, size), density)
    pixels = sheet.tile_pass(blur, spread(random, 0.7, 9) * contrast, random.uniform(0, 0.45))
    return digitised(random, pixels), np.float32(sheet.truth > 0)


def examples(random, pixels, truth, count, sides, fine=0):
    """Crops of a page, as the product measures it: terms, blocks, truth and weight.

    Errors near thin lines weigh `fine` more, since a pixel there is much of the line.
    """
    if random.random() < 0.5:
        pixels, truth = pixels.swapaxes(0, 1), truth.T
    truth = truth[: len(truth) // BLOCK * BLOCK, : truth.shape[1] // BLOCK * BLOCK]
    box, side = Box.of(truth.shape), int(random.choice(sides))
    planes = planes_of(pixels[box.slices])
    page, _ = describe(survey_tile(planes, None, box, side)[1], side, negative=False)
    contrast, grain, edge = np.array(page.style) * np.exp(random.normal(0, [0.06, 0.1, 0.06]))
    style = strokes.Style(contrast, grain, edge * page.scale**SHARPENING)
    multiply(planes, box, page.gains, side)
    flat = np.pad(planes, [(0, 0), (BLOCK, BLOCK), (0, 0)], "symmetric")
    features = strokes.features_of(flat, BLOCK, flat.shape[1] - BLOCK)[:, BLOCK:]
    solid = page.sampled(page.solid, box._replace(top=-BLOCK, bottom=box.bottom + BLOCK), BLOCK)
    blocks = strokes.blocks_of(flat, solid, style)[:, 1:]
    inside = (page.zones == PAGE).repeat(side, 0).repeat(side, 1)
    weight = 0.08 / np.clip(truth.mean(), 0.03, 0.2)  # The F-measure counts errors against ink.
    thin = (truth > 0.5) & ~grey_opening(truth > 0.5, 4)
    weight = weight * inside[box.slices] * (1 + fine * maximum_filter(thin, 5))
    for _ in range(count):
        room = (np.array(truth.shape) - CROP) // BLOCK
        top, left = np.clip(random.integers(-8, room + 8), 0, room)
        crop = np.s_[..., top : top + CROP // BLOCK, left : left + CROP // BLOCK]
        inner = Box(top * BLOCK + MARGIN, left * BLOCK + MARGIN, top * BLOCK + CROP - MARGIN,
                    left * BLOCK + CROP - MARGIN).slices  # fmt: skip
        parts = features[:, *inner] / np.float32(UNIT * style.contrast), blocks[crop], truth[inner]
        yield [np.float16(part) for part in (*parts, weight[inner])]


@numba.njit
def pool(state, offsets, out):
    out[:WIDTH], out[WIDTH:] = state, state
    for k in range(WIDTH):
        target = out[WIDTH + k, offsets[-1] : -offsets[-1]]
        for offset in offsets:
            source = state[k, offsets[-1] + offset :]
            for i in range(target.size):
                target[i] = max(target[i], source[i]) if k < WIDTH // 2 else target[i] + source[i]


@numba.njit
def unpool(out, offsets, gradient, result):
    for k in range(WIDTH):
        pooled, passed = out[WIDTH + k, offsets[-1] :], gradient[WIDTH + k, offsets[-1] :]
        for offset in np.append(offsets, 0):
            source, target = out[k, offsets[-1] + offset :], result[k, offsets[-1] + offset :]
            for i in range(pooled.size - offsets[-1]):
                target[i] += passed[i] * np.float32((k >= WIDTH // 2) | (source[i] == pooled[i]))


class Neighbours(torch.autograd.Function):
    """A layer's inputs, from crops laid in one row. Far quicker than PyTorch's own pooling."""

    @staticmethod
    def forward(context, state, span):
        square = span * (np.arange(-1, 2)[:, None] * CROP // BLOCK + np.arange(-1, 2))
        context.offsets = square[square != 0]
        context.out = np.empty((2 * WIDTH, state.shape[1]), np.float32)
        pool(state.numpy(), context.offsets, context.out)
        return torch.from_numpy(context.out)

    @staticmethod
    def backward(context, gradient):
        result = gradient[:WIDTH].clone()
        unpool(context.out, context.offsets, gradient.numpy(), result.numpy())
        return result, None


class Network(torch.nn.Module):
    """`strokes.evidence`, on standardised inputs and with gains that even out the terms."""

    def __init__(self, blocks):
        super().__init__()
        self.centre, self.spread = blocks.mean((1, 2, 3)), blocks.std((1, 2, 3))
        self.gains = torch.tensor([8.0, 24, 24, 8, 4])
        self.means = torch.tensor([1] * (WIDTH + WIDTH // 2) + [1 / 9] * (WIDTH // 2))
        self.layers = torch.nn.ModuleList(torch.nn.Linear(2 * WIDTH, WIDTH) for _ in SPANS)
        self.last = torch.nn.Linear(WIDTH, FEATURES + 1)
        self.last.bias.data = torch.tensor([1.0, 0, 0.5, 0, -1])
        between = functional.interpolate(torch.eye(CROP // BLOCK)[None], None, BLOCK, "linear")
        self.between = between[0, :, MARGIN:-MARGIN].contiguous()

    def forward(self, features, blocks):
        state = (blocks.flatten(1) - self.centre[:, None]) / self.spread[:, None]
        for number, (layer, span) in enumerate(zip(self.layers, SPANS, strict=True)):
            mix = layer.weight * self.means + bool(number) * torch.eye(WIDTH, 2 * WIDTH)
            state = torch.addmm(layer.bias[:, None], mix, Neighbours.apply(state, span)).relu_()
        weights = (self.last.weight @ state + self.last.bias[:, None]) * self.gains[:, None]
        weights = self.between.T @ (weights.view(-1, *blocks.shape[1:]) @ self.between)
        return (weights * features).sum(0)

    @torch.no_grad()
    def table(self):
        """The same function as plain layers, in the layout of `network.weights`."""
        table = torch.zeros(len(SPANS) + 1, WIDTH, 2 * WIDTH + 1)
        for rows, layer in zip(table, self.layers, strict=False):
            rows[:, :-1], rows[:, -1] = layer.weight, layer.bias
        table[1:-1, :, :WIDTH] += torch.eye(WIDTH)
        table[0, :, :-1] /= self.spread.repeat(2)
        table[0, :, -1] -= table[0, :, :-1] @ self.centre.repeat(2)
        table[:, :, WIDTH + WIDTH // 2 : -1] /= 9
        table[-1, : FEATURES + 1, :WIDTH] = self.last.weight * self.gains[:, None]
        table[-1, : FEATURES + 1, -1] = self.last.bias * self.gains
        return table.reshape(-1, 2 * WIDTH + 1).numpy()


def real_examples(random, originals):
    for _, pixels, truth in originals:
        for version in range(VERSIONS):
            page = altered(random, pixels, truth) if version > 2 else (pixels, np.float32(truth))
            yield from examples(random, *page, CROPS, [8, 8, 8, 16])


def drawn_examples(random):
    for seed in range(10_000, 10_000 + DRAWN):
        yield from examples(random, *drawn(seed), 6, [8, 8, 8, 8, 16, 32, 64], fine=1)


def train(real, synthetic, steps):
    torch.manual_seed(0)
    random = np.random.default_rng(0)

    def batch(size):
        chosen = [real[i] for i in random.integers(len(real), size=size * 5 // 8)]
        chosen += [synthetic[i] for i in random.integers(len(synthetic), size=size * 3 // 8)]
        parts = (torch.from_numpy(np.stack(part, -3)).float() for part in zip(*chosen, strict=True))
        features, *others = parts
        return functional.pad(
            features, [0] * 7 + [1], value=1
        ), *others  # The threshold's term is 1.

    network = Network(batch(512)[1])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 8e-3, steps, pct_start=0.08, cycle_momentum=False
    )
    running = 0.0
    for step in range(1, steps + 1):
        features, blocks, truth, weight = batch(BATCH)
        loss = functional.binary_cross_entropy_with_logits(network(features, blocks), truth, weight)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.1)
        optimiser.step()
        schedule.step()
        running += loss.item()
        if step % 500 == 0:
            print(f"step {step}: loss {running / 500:.4f}", flush=True)
            running = 0.0
    return network.table()


def save(table, path):
    np.savetxt(path, table, "%.5g", header="Made by tests/benchmarks/train_strokes.py.")


if __name__ == "__main__":
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    real, synthetic = list(real_examples(random, pages(TUNING_YEARS))), list(drawn_examples(random))
    steps = int(sys.argv[1]) if sys.argv[1:] else 24_000
    save(train(real, synthetic, steps), Path(strokes.__file__).with_name("network.txt"))
