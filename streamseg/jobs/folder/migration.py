"""Gives receipts to the results of release 0.1.0, which knew its files only by size and time."""

from __future__ import annotations

import os

from streamseg.engine.planes import LABELS
from streamseg.jobs.folder.mirror import Target
from streamseg.jobs.folder.verdict import InputState, is_damaged
from streamseg.jobs.labelling import Pipeline
from streamseg.manifest import RUN_KEYS, Row
from streamseg.store.receipts import Fingerprint, Receipt, file_stamp, text_digest


def adopt(row: Row, targets: dict[str, Target], state: InputState, pipeline: Pipeline) -> None:
    """With no digest to prove a file unchanged, it is set aside if its page is ever redone."""
    if os.path.exists(targets[LABELS].receipt.path):
        return
    current = _current_outputs(row, state, pipeline)
    for name, target in reversed(targets.items()):  # The labels' receipt says that all is done.
        location = target.writer.location
        if name == LABELS or (
            name in current and os.path.isfile(location) and not is_damaged(location)
        ):
            first = {key: 1 for key in target.recipe if key.endswith("revision")}
            about = {
                "input": state.facts,
                "recipe": target.recipe | first if name in current else {},
                "token": row["output_stamp"],
                "run": {key: row[key] for key in RUN_KEYS},
            }
            stamp = row["output_stamp"] if name == LABELS else file_stamp(location)
            Receipt({os.path.basename(location): Fingerprint(stamp, "")}, [], about).save(
                target.receipt
            )


def _current_outputs(row: Row, state: InputState, pipeline: Pipeline) -> list[str]:
    """Those that the row was made with, if its input and its settings were today's."""
    options = pipeline.options
    if any(os.stat(sidecar).st_ctime > row["finished"] for sidecar in state.sidecars):
        return []
    with options.open(state.path, row["page"]) as source:
        if "Little CMS" in source.header.libraries:  # That release applied no ICC profile.
            return []
    chosen = options.range, options.select, options.flatten, options.min_area
    for others in ([], ["mask"], ["preview"], ["mask", "preview"]):
        extras = [*others, getattr(options, "mask_inks", None), options.page]
        settings = text_digest(f"0.1.0 {pipeline.segmenter!r} {chosen} {extras}")
        if row["stamp"] == text_digest(f"{settings} {file_stamp(state.path)}")[:16]:
            return [LABELS, *others]
    return []
