"""One self-contained HTML page about a result, or about a folder of results."""

from __future__ import annotations

import os
from typing import Any

from streamseg.engine.job import Job
from streamseg.errors import UsageError
from streamseg.locations import Location, is_path
from streamseg.options import Reporting
from streamseg.pages import is_folder_of_images
from streamseg.readers import is_image
from streamseg.store.codecs import DEFLATE
from streamseg.store.destination import Destination
from streamseg.store.workspace import Workspace
from streamseg.version import __version__


def write_report(image: Any, output: Location, page: Location, options: Reporting) -> str:
    from streamseg.review.folder import describe_folder
    from streamseg.review.image import describe_image
    from streamseg.review.markup import template

    if not is_path(output):
        raise UsageError(f"a report needs the path of an output, not {type(output).__name__}")
    is_folder = is_folder_of_images(image)
    # The page may lie in either folder, as long as it does not replace one of their images.
    inputs = [page] * (os.path.isfile(page) and is_image(page)) if is_folder else [image, output]
    destination = Destination(page, inputs)
    if not (destination.place.is_local and os.fspath(page).lower().endswith((".html", ".htm"))):
        raise UsageError(f"{page}: a report must be a local file that ends in .html")
    kind, describe = ("folder", describe_folder) if is_folder else ("image", describe_image)
    workspace = Workspace(destination, None, options.overwrite, inputs)
    with (
        options.resources() as resources,
        workspace.opened([saved := workspace.output(destination)]),
    ):
        job = Job(resources, workspace.folder, DEFLATE, options.progress)
        contents = describe(job, image, os.fspath(output), options)
        html = template(f"review/templates/{kind}.html").stream(contents, version=__version__)
        files = {destination.location: lambda draft: html.dump(draft.path, "utf-8")}
        workspace.publish([(saved, files)])
    return destination.location
