"""Pages for the viewer, and a plain client of it."""

import http.client
import json
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import imagecodecs
import numpy as np
from drawn_pages import BLACK, RED, Sheet
from pictures import save

import streamseg as ss

RULING = (110, 150, 215)
RULES = (440, 500, 560, 620)  # their rows


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        assert self.status == 200, self.content
        return json.loads(self.content)

    @property
    def pixels(self):
        assert self.status == 200, self.content
        return imagecodecs.imread(self.content)


def ask(url, path="", body=None, method=None, **headers):
    """`path` follows the URL's own, unless it starts with a slash. It is sent as it is."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=300)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if body is not None:
        headers = {"Content-Type": "application/json"} | headers
        body = body if isinstance(body, bytes) else json.dumps(body)
    target = path if path.startswith("/") else parts.path + path
    connection.request(method or ("GET" if body is None else "POST"), target, body, headers)
    response = connection.getresponse()
    answer = Answer(response.status, response.headers, response.read())
    connection.close()
    return answer


def whole(url, view, size="max", page="page"):
    return ask(url, f"iiif/{page}/{view}/full/{size}/0/default.png").pixels


def tile(url, path):
    """As the page asks for one: again, until it is ready."""
    while (answer := ask(url, path)).status == 202:
        pass
    return answer


def finished(url, path, body, then=None):
    """The last answer about work that takes a while."""
    state = ask(url, path, body).json
    while not state["done"]:
        state = (ask(url, then) if then else ask(url, path, body)).json
    return state


def hints(**parts):
    return {"format": "streamseg-hints", "version": 1, **parts}


def ruled_page(seed=0):
    """Black and red writing above blue ruling."""
    sheet = Sheet(seed=seed).text(BLACK, (40, 40, 230, 860)).text(RED, (250, 40, 400, 860))
    for row in RULES:
        sheet.line(RULING, [(30, row), (870, row)], 3)
    return sheet.scan(falloff=0.1)


def odd_one_out(scans, results):
    """Label a folder in which only z.tif is a negative."""
    Path(scans).mkdir()
    page = ruled_page()[:200, :300]
    for name in "abcdefghijkz":
        save(Path(scans, f"{name}.tif"), 255 - page if name == "z" else page)
    return ss.layers(scans, results)


def on_rules(labels):
    """The share of the ruling that is not paper."""
    return np.mean(np.asarray(labels)[list(RULES), 60:840] != 0)
