"""A folder of two drawn pages, for the tests of ownership and reruns."""

from functools import cache
from pathlib import Path

import pytest
from drawn_pages import BLACK, RED, Sheet
from pictures import save


@cache
def page(split):
    """Black text above row `split`, and red text below it."""
    sheet = Sheet((260, 300)).text(BLACK, (15, 15, split, 285))
    return sheet.text(RED, (split + 15, 15, 250, 285)).scan()


@pytest.fixture
def scans(in_tmp_path):
    Path("s").mkdir()
    save("s/a.tif", page(150))
    save("s/b.tif", page(110))


def outputs():
    """The content and the time of each image outside the scans."""
    found = (path for suffix in ("tif", "png") for path in Path().rglob(f"*.{suffix}"))
    kept = (path for path in found if path.parts[0] != "s")
    return {path.as_posix(): (path.read_bytes(), path.stat().st_mtime_ns) for path in kept}


def changed_since(before):
    now = outputs()
    return {name for name in now | before if now.get(name) != before.get(name)}
