"""Fixtures that several test files share."""

import pytest
from servers import bucket, served, server  # noqa: F401


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
