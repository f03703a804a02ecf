"""The two U-Nets. Both work at a quarter of their image's size and below, which is their speed."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamseg.documents.features import FEATURES, PIXELS
from streamseg.documents.layout import LAYOUT_FEATURES, Layout

PARTS = len(Layout._fields)


class Convolution(nn.Module):
    """With normalisation and ReLU. Its weights are a matrix, as the Muon optimiser wants."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.side, self.stride, self.padding = side, stride, int(side == 3)
        self.matrix = nn.Parameter(torch.randn(outputs, side * side * inputs) / side / inputs**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)

    @property
    def weights(self) -> Tensor:
        return self.matrix.view(len(self.matrix), self.side, self.side, -1).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.conv2d(x, self.weights, None, self.stride, self.padding)
        return functional.relu(self.norm(x), inplace=True)

    def folded(self) -> nn.Module:
        """The same function, once trained, with the normalisation folded into the weights."""
        outputs, inputs, *_ = self.weights.shape
        plain = nn.Conv2d(inputs, outputs, self.side, self.stride, self.padding, bias=False)
        plain.weight = nn.Parameter(self.weights.contiguous())
        return nn.Sequential(nn.utils.fuse_conv_bn_eval(plain.eval(), self.norm.eval()), nn.ReLU())


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...], sees_whole: bool) -> None:
        """One that `sees_whole` takes any size, and adds the image's mean at its deepest level."""
        super().__init__()
        steps, deepest = list(pairwise(widths)), widths[-1]
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(fine, coarse, stride=2), Convolution(coarse, coarse))
            for fine, coarse in steps
        )
        self.whole = nn.Conv2d(deepest, deepest, 1) if sees_whole else None
        self.bottom = Convolution(deepest, deepest)
        self.narrow = nn.ModuleList(Convolution(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(Convolution(fine, fine) for fine, _ in steps)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(x)
        whole = self.whole(x.mean((2, 3), keepdim=True)) if self.whole else None
        x = x + self.bottom(x if whole is None else x + whole)
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=True))):
            x = functional.interpolate(narrow(x), scale_factor=2)
            x = up(skip + (x[..., : skip.shape[2], : skip.shape[3]] if self.whole else x))
        return x


class StrokeNetwork(nn.Module):
    """From each block's features to the logits of its 16 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Convolution(FEATURES, 32)
        self.body = UNet((32, 48, 64), sees_whole=False)
        self.detail = Convolution(FEATURES, 32, 1)
        self.mix = Convolution(32, 64, 1)
        self.bias, self.gain = nn.Conv2d(64, PIXELS, 1), nn.Conv2d(64, PIXELS, 1)
        nn.init.constant_(self.gain.bias, 4)  # type: ignore[arg-type]
        nn.init.constant_(self.bias.bias, -3)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> Tensor:
        x = self.mix(self.body(self.stem(features)) + self.detail(features))
        # Each pixel's own darkness bypasses the blocks, so outlines keep the full resolution.
        return self.bias(x) + self.gain(x) * features[:, :PIXELS]


class LayoutNetwork(nn.Module):
    """From a thumbnail's features to the logits of each part of a page at half its size."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Convolution(LAYOUT_FEATURES, 32, 4, stride=4)
        self.body = UNet((32, 32, 48, 64, 64), sees_whole=True)
        self.head = nn.Conv2d(32, 4 * PARTS, 1)
        nn.init.constant_(self.head.bias, -2)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.body(self.stem(features))), 2)
