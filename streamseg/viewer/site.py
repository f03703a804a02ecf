"""What each URL of the viewer answers."""

from __future__ import annotations

import re
import secrets
import threading
from collections.abc import Callable
from contextlib import nullcontext
from http import HTTPStatus
from typing import Any

from PIL import Image

from streamseg.engine.plan import library_bytes
from streamseg.engine.resources import Resources
from streamseg.engine.tile_pass import Progress
from streamseg.errors import UsageError
from streamseg.jobs.correcting import Preview, redo, redo_page
from streamseg.options import Running
from streamseg.review.markup import template
from streamseg.viewer import iiif
from streamseg.viewer.collection import ONLY_PAGE, Folder, OneResult
from streamseg.viewer.correcting import PATIENCE, checked, hints_of
from streamseg.viewer.errand import Errand
from streamseg.viewer.page import OpenPage
from streamseg.viewer.painting import Style
from streamseg.viewer.pyramid import Closed, Place
from streamseg.viewer.server import Refusal, Request, Response
from streamseg.viewer.shelf import Shelf
from streamseg.viewer.views import LabelView, View

ID, WORD, NUMBER, PART = r"(\w{1,16})", r"([a-z]+)", r"([0-9]{1,9})", r"([^/]+)"
POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Seconds before a draft, and before nothing. A waiting request holds one of the few connections.
DRAFT_PATIENCE, TILE_PATIENCE = 0.1, 0.3


class Site:
    def __init__(self, collection: OneResult | Folder, resources: Resources) -> None:
        self._collection, self._resources = collection, resources
        self._shelf = Shelf(resources.less(collection.held_bytes))
        self._saving: Errand[dict[str, Any]] | None = None
        self._emptying = threading.Lock()
        self._routes: dict[str, Callable[..., Response]] = {
            "GET ": self._html,
            "GET pages": self._listing,
            "GET checked": lambda _: Response.of(self._folder.checked()),
            f"GET pages/{ID}": self._page,
            f"GET pages/{ID}/{WORD}/{NUMBER}/{NUMBER}/{NUMBER}\\.(jpg|png)": self._tile,
            f"GET pages/{ID}/{WORD}/{NUMBER},{NUMBER}": self._label,
            f"POST pages/{ID}/checked": self._check,
            f"POST pages/{ID}/trial": self._try_out,
            f"POST pages/{ID}/hints": self._save,
            "GET saving": self._saved,
            f"GET iiif/{ID}/manifest\\.json": self._iiif_manifest,
            f"GET iiif/{ID}/{WORD}/?": self._iiif_base,
            f"GET iiif/{ID}/{WORD}/info\\.json": self._iiif_information,
            f"GET iiif/{ID}/{WORD}/{PART}/{PART}/{PART}/{PART}": self._iiif_picture,
        }

    def prepare(self) -> None:
        """Meet what is wrong with the call before anything listens."""
        if isinstance(self._collection, Folder):
            self._shelf.resources.check_fits_a_page()
            self._collection.read()
            self._collection.require_labels()
        else:
            self._open(ONLY_PAGE)

    def answer(self, request: Request) -> Response:
        for pattern, route in self._routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return route(request, *match.groups())
        raise _absent("there is nothing at this address")

    def close(self) -> None:
        if self._saving:
            self._saving.stop()
        self._shelf.close()

    def _open(self, id: str, afresh: bool = False) -> OpenPage:
        return self._shelf.open(id, self._collection.files(id), afresh)

    def _view(self, id: str, name: str) -> View:
        views = self._open(id).views
        if name not in views:
            raise _absent(f"this page has the views {', '.join(views)}")
        return views[name]

    def _trial_view(self, id: str) -> View:
        page, trial = self._open(id), self._shelf.trial
        if not trial or trial.page is not page:
            raise Refusal(HTTPStatus.GONE, "no corrections are being tried on this page")
        if not (view := trial.view):
            raise Closed("other corrections are being tried")
        return view

    @property
    def _folder(self) -> Folder:
        if not isinstance(self._collection, Folder):
            raise _absent("this is one result, and not a folder")
        return self._collection

    @property
    def _is_saving(self) -> bool:
        return bool(self._saving and self._saving.is_running)

    def _html(self, _: Request) -> Response:
        nonce, collection = secrets.token_urlsafe(), self._collection
        only = "" if isinstance(collection, Folder) else ONLY_PAGE
        html = template("viewer/templates/viewer.html").render(
            name=collection.name, only=only, nonce=nonce
        )
        policy = {"Content-Security-Policy": POLICY.format(nonce)}
        return Response(html.encode(), "text/html; charset=utf-8", headers=policy)

    def _listing(self, _: Request) -> Response:
        folder = self._folder
        with self._emptying:
            if folder.is_stale and not self._is_saving:
                with self._shelf.emptied("the list of pages is being read"):
                    folder.read()
        return Response(folder.listing, headers={"Content-Encoding": "gzip"})

    def _page(self, request: Request, id: str) -> Response:
        """With `ahead`, the page is not in view yet, and is only got ready."""
        is_ahead = "ahead" in request.query
        if is_ahead and not self._shelf.has_room:
            return Response.of({})
        page = self._open(id, afresh=True)
        if is_ahead:
            page.views["scan"].pyramid.is_eager = page.labels.pyramid.is_eager = True
            self._shelf.builders.wake()
        return Response.of(page.as_json() | {"hints": page.is_layers and hints_of(page)})

    def _tile(self, request: Request, id: str, name: str, *parts: str) -> Response:
        """One that is not ready has the status Accepted, and perhaps a draft. It is asked again."""
        view = self._trial_view(id) if name == "trial" else self._view(id, name)
        place, top = Place(*map(int, parts[:3])), view.pyramid.top
        if (
            place.step.bit_count() != 1
            or place.step > top.step
            or not place.box(view.raster.shape).area
        ):
            raise _absent("the image has no such tile")
        hidden = frozenset(map(int, re.findall(NUMBER, request.query.get("hide", ""))))
        style = Style(hidden, is_natural="natural" in request.query)
        if view.pyramid.wait_for(
            place, DRAFT_PATIENCE if "draft" in request.query else TILE_PATIENCE
        ):
            response = iiif.encoded(Image.fromarray(view.picture(place, style)), parts[3])
        else:
            draft = self._open(id).draft(name, place, style) if "draft" in request.query else None
            response = Response() if draft is None else iiif.encoded(Image.fromarray(draft), "jpg")
            built = {"Built": f"{view.pyramid.share_built:.2f}"}
            response = response._replace(status=HTTPStatus.ACCEPTED, headers=built)
        view.pyramid.is_eager = name != "trial"
        return response

    def _label(self, _: Request, id: str, name: str, x: str, y: str) -> Response:
        view = self._view(id, name)
        height, width = view.raster.shape
        if not (isinstance(view, LabelView) and int(x) < width and int(y) < height):
            raise _absent("there is no label at this place")
        return Response.of({"label": view.label_at(int(x), int(y))})

    def _check(self, request: Request, id: str) -> Response:
        self._folder.check(id, request.body.get("checked") is True)
        return Response.of({})

    def _try_out(self, request: Request, id: str) -> Response:
        page = self._open(id)
        hints = checked(page, request.body)
        return Response.of(self._shelf.trial_on(page).try_out(hints))

    def _save(self, request: Request, id: str) -> Response:
        page, collection = self._open(id), self._collection
        hints = checked(page, request.body.get("hints"))
        if hints_of(page).get("digest", "") != request.body.get("replaces"):
            raise UsageError("the page's hints file has changed since it was opened: reload")

        # The job counts its own libraries, but not those that only the viewer has loaded.
        header = page.labelled.image.header
        others = self._resources.libraries - header.libraries - Preview.demand(header).libraries
        budget = self._resources.budget - collection.held_bytes - library_bytes(others)

        def work(progress: Progress) -> dict[str, Any]:
            options = Running(memory=budget, workers=self._resources.workers, progress=progress)
            with self._shelf.emptied("a page is being labelled again"):
                if isinstance(collection, OneResult):
                    redo(page.files.image, page.files.output, hints, options)
                    return {"done": True}
                row = redo_page(
                    collection.root, collection.results, collection.row(id), hints, options
                )
                return {"done": True, "line": collection.replace(row)}

        with self._emptying:
            if self._is_saving:
                raise Closed("a page is being labelled again")
            self._saving = Errand(work)
        return self._saved(request)

    def _saved(self, _: Request) -> Response:
        saving = self._saving
        return Response.of(
            saving.outcome(PATIENCE) or saving.progress if saving else {"done": True}
        )

    def _iiif_manifest(self, request: Request, id: str) -> Response:
        page = self._open(id, afresh=True)
        return Response.of(
            iiif.manifest(f"{request.base}iiif/{id}", page.name, page.shape, page.views)
        )

    def _iiif_base(self, request: Request, id: str, name: str) -> Response:
        return Response.redirect(f"{request.base}iiif/{id}/{name}/info.json")

    def _iiif_information(self, request: Request, id: str, name: str) -> Response:
        self._open(id, afresh=True)
        shape = self._view(id, name).raster.shape
        response = Response.of(iiif.information(f"{request.base}iiif/{id}/{name}", shape))
        if "application/ld+json" in request.accept:
            return response._replace(type=f'application/ld+json;profile="{iiif.CONTEXT}"')
        return response

    def _iiif_picture(self, _: Request, id: str, name: str, *parts: str) -> Response:
        view = self._view(id, name)
        ask = iiif.parse(view.raster.shape, *parts)
        view.pyramid.is_eager = True
        with nullcontext() if ask.is_tile else self._shelf.room_for_a_large_picture():
            return iiif.picture(view, ask)


def _absent(message: str) -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, message)
