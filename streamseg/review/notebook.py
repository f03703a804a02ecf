"""A result as a notebook shows it."""

from __future__ import annotations

from typing import Any

from streamseg.review.markup import template
from streamseg.store.legend import Legend, Swatch
from streamseg.writers.shrinking import step_for

SIDE = 1024
MOST_CLASSES = 32


def as_html(labels: Any, swatches: dict[int, Swatch], run: dict[str, Any]) -> str:
    step = step_for(labels.shape, SIDE)
    picture = Legend(swatches).palette(labels.dtype).take(labels[::step, ::step], axis=0)
    return template("review/templates/notebook.html").render(
        run, picture=picture, most=MOST_CLASSES
    )
