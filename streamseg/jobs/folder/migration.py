"""Gives receipts to the results of release 0.1.0, which knew its files only by size and time."""

from __future__ import annotations

import os

from streamseg.engine.planes import LABELS
from streamseg.jobs.folder.mirror import Target
from streamseg.jobs.folder.verdict import InputState
from streamseg.jobs.labelling import Pipeline
from streamseg.manifest import Row
from streamseg.store.receipts import Fingerprint, Receipt, file_stamp, text_digest


def adopt(
    row: Row, targets: dict[str, Target], path: str, state: InputState, pipeline: Pipeline
) -> None:
    """With no digest to prove a file unchanged, it is set aside if its page is ever redone."""
    is_current = row["stamp"] == _old_stamp(path, list(targets), pipeline)
    for name, target in targets.items():
        locations = [target.writer.location, *target.writer.other_locations()]
        stamps = {os.path.basename(p): file_stamp(p) for p in locations if os.path.isfile(p)}
        if name == LABELS:
            stamps = {os.path.basename(locations[0]): row["output_stamp"]}
        if stamps and not os.path.exists(target.receipt.path):
            first = {key: 1 for key in target.recipe if key.endswith("revision")}
            about = {
                "input": state.facts,
                "recipe": target.recipe | first if is_current else {},
                "token": row["output_stamp"],
                "run": {
                    key: row[key] for key in ("width", "height", "classes", "flags", "seconds")
                },
            }
            files = {file: Fingerprint(stamp, "") for file, stamp in stamps.items()}
            Receipt(files, [], about).save(target.receipt)


def _old_stamp(path: str, outputs: list[str], pipeline: Pipeline) -> str:
    options = pipeline.options
    chosen = options.range, options.select, options.flatten, options.min_area
    others = [name for name in ("mask", "preview") if name in outputs]
    extras = [*others, getattr(options, "mask_inks", None), options.page]
    settings = text_digest(f"0.1.0 {pipeline.segmenter!r} {chosen} {extras}")
    return text_digest(f"{settings} {file_stamp(path)}")[:16]
