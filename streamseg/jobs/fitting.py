"""A fit: from files and folders to one saved model."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import msgspec

from streamseg.engine.job import Job
from streamseg.engine.resources import Resources
from streamseg.errors import InputError, UsageError
from streamseg.jobs.collection import Collection
from streamseg.jobs.preparing import (
    flattens,
)
from streamseg.locations import Location
from streamseg.options import Reading
from streamseg.pages import is_folder_of_images, walk
from streamseg.segmenter import Model, Segmenter
from streamseg.store.codecs import DEFLATE
from streamseg.store.destination import Destination
from streamseg.store.outputs import holding
from streamseg.store.paths import temporary_folder
from streamseg.store.workspace import Workspace
from streamseg.version import __version__


def learn(
    images: Iterable[Any],
    output: Location | None,
    start: Segmenter,
    options: Reading,
    resources: Resources,
) -> Model:
    """Fit a method, or continue a model. With an `output`, an interrupted fit resumes."""
    files = [file for image in images for file in _files_in(image)]
    if not files:
        raise UsageError("there is no image to learn from")
    collection = Collection(files, start, options, resources)
    with ExitStack() as stack:
        location = output or f"{stack.enter_context(temporary_folder())}/model.json"
        chosen = options.range, options.select, options.flatten, options.dpi
        settings = f"{__version__} {start.settings} {chosen}"
        key = f"{collection.identities} {settings}" if all(collection.identities) else None
        destination = Destination(location, files)
        workspace = Workspace(destination, key, options.overwrite, files)
        stack.enter_context(workspace.opened([saved := workspace.output(destination)]))
        job = Job(collection.resources, workspace.folder, DEFLATE, options.progress)
        collection.begin(stack.enter_context(job))
        model, flatten = start.learn(collection), flattens(options, start)
        model = msgspec.structs.replace(model, range=collection.shared_range, flatten=flatten)
        if output is not None:
            workspace.publish([(saved, {destination.location: holding(model.as_text().encode())})])
    return model


def _files_in(image: Any) -> Iterator[Any]:
    def refuse(_: str, error: InputError) -> None:
        raise error

    if not is_folder_of_images(image):
        yield image
        return
    for folder, names, _ in walk(os.fspath(image), refuse):
        yield from (os.path.join(image, folder, name) for name in names)
