"""Trained networks as the ONNX files that `layers` loads."""

from __future__ import annotations

import warnings
from pathlib import Path

import torch
from torch import nn

from streamseg.documents.features import FEATURES
from streamseg.documents.inference import LAYOUT, STROKES, file_of


def export(strokes: nn.Module, layout: nn.Module, folder: Path) -> None:
    _export(strokes, FEATURES, file_of(folder, STROKES))
    _export(layout, 3, file_of(folder, LAYOUT))


def _export(network: nn.Module, channels: int, path: Path) -> None:
    sizes = {"planes": {2: "rows", 3: "columns"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, channels, 64, 64),),
            path,
            input_names=["planes"],
            dynamic_axes=sizes,
            opset_version=17,
            dynamo=False,
        )
