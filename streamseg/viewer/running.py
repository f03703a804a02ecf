"""A viewer from its start to its end."""

from __future__ import annotations

import atexit
import os
import threading
from contextlib import ExitStack, closing
from typing import Any, Self

from streamseg.errors import UsageError
from streamseg.locations import Location, is_path
from streamseg.pages import is_folder_of_images
from streamseg.viewer.options import Viewing

POLL_SECONDS = 0.1  # how soon it notices that it is to stop


class Viewer:
    """It serves from threads of its own, until it is closed or the program ends."""

    url: str  # to open in a browser; it holds the token

    def __init__(self, image: Any, output: Location, options: Viewing) -> None:
        from streamseg.viewer.collection import Folder, OneResult
        from streamseg.viewer.server import Server
        from streamseg.viewer.site import Site

        if not is_path(output):
            raise UsageError(f"a viewer needs the path of an output, not {type(output).__name__}")
        collection = (
            Folder(os.fspath(image), os.fspath(output), options)
            if is_folder_of_images(image)
            else OneResult(image, os.fspath(output), options)
        )
        with ExitStack() as stack:
            resources = stack.enter_context(options.resources()).locally()
            site = stack.enter_context(closing(Site(collection, resources)))
            site.prepare()
            server = stack.enter_context(Server(options.port, options.allow_origin, site.answer))
            self._thread = threading.Thread(
                target=server.serve_forever, args=[POLL_SECONDS], daemon=True
            )
            self._thread.start()
            stack.callback(server.shutdown)
            self.url, self._closing = server.url, stack.pop_all()
        atexit.register(self.close)

    def wait(self) -> None:
        """Serve until another thread closes it, or a signal interrupts."""
        while self._thread.is_alive():
            self._thread.join(POLL_SECONDS)  # On Windows, Ctrl+C cannot end a longer wait.

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"

    def _repr_html_(self) -> str:
        return f'<a href="{self.url}" target="_blank">Open the viewer</a>'
