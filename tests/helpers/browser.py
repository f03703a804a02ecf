"""Headless Chromium, with nothing downloaded and no traffic of its own."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@contextmanager
def chromium(profile):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver on PATH (Debian: chromium, chromium-driver)")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With the driver's path given, Selenium starts no manager to download one.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        session.implicitly_wait(60)
        yield session


def show(session, page, width=1280, height=900):
    """`page` is a file or a URL."""
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    session.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    session.get("about:blank")  # Or a URL that differs only after its # would not load.
    session.get(page if isinstance(page, str) else page.resolve().as_uri())
    session.find_element("css selector", "body.ready")


def touch(session, *fingers, steps=6):
    """Each finger goes straight from its first place on the screen to its second."""

    def send(kind, places):
        points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places)]
        session.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    for step, places in enumerate(np.linspace(*zip(*fingers, strict=True), steps).tolist()):
        send("touchMove" if step else "touchStart", places)
    send("touchEnd", [])
