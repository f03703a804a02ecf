"""The training loop. Both networks learn from one stream of pages, which are costly to make."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamseg.training.chance import Chance
from streamseg.training.examples import INK, PAPER, SPINE, LayoutExamples, StrokeExamples
from streamseg.training.export import export
from streamseg.training.marks import Drawer
from streamseg.training.material import Material
from streamseg.training.networks import LayoutNetwork, StrokeNetwork
from streamseg.training.synthesis import real_page, specimen, synthetic_page

SHIPPED_CHECKPOINTS = Path(__file__).parent / "checkpoints"
FIRST_RATE, TUNING_RATE, LAST_RATE = 0.004, 0.001, 0.00004  # The rate falls in a straight line.
WARM_UP = 10  # rounds
FIRST_PAGES = 200
SPINE_WEIGHT = 2.5  # To miss a mark's spine loses the mark, and to miss its edge only thins it.
SPECIMENS, STROKE_STEPS, LAYOUT_STEPS = 2, 10, 3  # in a round, which also makes two new pages
CALIBRATION = 24  # batches that show the 8-bit network the range of its values
SAVE_EVERY = 100  # rounds
Loss = Callable[[Tensor, Tensor], Tensor]


def stroke_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and Dice. A crop with little ink counts for more, so that faint ink does."""
    judged, ink = (truth >= PAPER).float(), truth.clamp(PAPER, INK)
    inked = ink.mean((1, 2, 3), keepdim=True)
    weights = judged * (0.15 / (inked + 0.08)).clamp(0.6, 1.5)
    stress = torch.where(truth == SPINE, SPINE_WEIGHT * weights, weights)
    entropy = functional.binary_cross_entropy_with_logits(logits, ink, stress)
    found = logits.sigmoid()
    both = (found + ink) * weights
    return 3 * entropy + (both - 2 * found * ink * weights).sum() / (both + 1e-3).sum()


def layout_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, and each part's Dice, without which the rare parts are learned last."""
    found = logits.sigmoid()
    missed, both = (
        (found + truth - 2 * found * truth).mean((0, 2, 3)),
        (found + truth).mean((0, 2, 3)),
    )
    entropy = functional.binary_cross_entropy_with_logits(logits, truth)
    return 5 * entropy + (missed / (both + 0.02)).mean()


class Learner:
    def __init__(self, network: nn.Module, loss: Loss, checkpoint: Path) -> None:
        self.network, self._loss, self._checkpoint = network.train(), loss, checkpoint
        matrices = [p for p in network.parameters() if p.ndim == 2]
        others = [p for p in network.parameters() if p.ndim != 2]
        self._optimisers = [
            torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]
        self.recent_loss = 0.0
        if checkpoint.exists():
            network.load_state_dict(torch.load(checkpoint))

    def step(self, inputs: Tensor, truth: Tensor, rate: float) -> None:
        with torch.autocast("cpu", torch.bfloat16):
            logits = self.network(inputs)
        loss = self._loss(logits.float(), truth)
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 2, foreach=True)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self.recent_loss += 0.005 * (loss.item() - self.recent_loss)

    def save(self) -> None:
        partial = self._checkpoint.with_suffix(".partial")
        state = self.network.state_dict()
        torch.save({k: v.half() if v.ndim > 1 else v for k, v in state.items()}, partial)
        partial.replace(self._checkpoint)


def train(
    material: Material,
    folder: Path,
    rounds: int,
    rates: tuple[float, float],
    seed: int,
    report: Callable[[str], None],
) -> None:
    """Write the weights into `folder`, going on from any checkpoints that are there."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    chance = Chance(seed)
    drawer, crops, thumbnails = (
        Drawer(material, chance),
        StrokeExamples(chance),
        LayoutExamples(chance),
    )
    strokes = Learner(StrokeNetwork(), stroke_loss, folder / "strokes.pt")
    layout = Learner(LayoutNetwork(), layout_loss, folder / "layout.pt")
    for done in range(-min(FIRST_PAGES, rounds), rounds):
        synthetic, real = synthetic_page(drawer), real_page(drawer)
        crops.add(synthetic)
        crops.add(real, times=3)
        for _ in range(SPECIMENS):
            crops.add(specimen(drawer))
        thumbnails.add(synthetic)
        if chance(0.15):
            thumbnails.add(real)
        if done < 0:
            continue
        rate = rates[0] + (rates[1] - rates[0]) * done / rounds
        rate *= min((done + 1) / WARM_UP, 1)
        for _ in range(STROKE_STEPS):
            strokes.step(*crops.batch(), rate)
        for _ in range(LAYOUT_STEPS):
            layout.step(*thumbnails.batch(), rate)
        if (done + 1) % SAVE_EVERY == 0 or done + 1 == rounds:
            strokes.save()
            layout.save()
            losses = f"strokes {strokes.recent_loss:.3f}, layout {layout.recent_loss:.3f}"
            report(f"round {done + 1} of {rounds}; loss: {losses}")
    export(strokes.network, layout.network, [crops.batch()[0] for _ in range(CALIBRATION)], folder)
