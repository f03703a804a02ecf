"""Times the viewer in Chromium, from a person's action until the screen is drawn.

python tests/benchmarks/viewer.py FOLDER [SIDE]

The map and its layers are made in FOLDER, unless they are there already.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from inputs import SIDE, tiled_tiff
from timing import print_head, print_row, streamseg

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from browser import chromium, show
from selenium.webdriver import ActionChains

SCREEN = 1920, 1080
ZOOMS = (8, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)
PLACES = 5
# Runs an action, and waits for the states in which no tile is blank, or in which all are final.
WAIT = """const [action, states, done] = arguments, started = performance.now();
new Function(action)();
const poll = () => {
  const { state, trial } = document.body.dataset;
  if (states.includes(state) && trial !== "waiting") done((performance.now() - started) / 1000);
  else setTimeout(poll, 5);
};
setTimeout(poll, 30);"""


def wait(session, action="", states=("final",)):
    seconds = session.execute_async_script(WAIT, action, list(states))
    errors = "return [...document.querySelectorAll('[role=alert]')].map(e => e.textContent)"
    if error := "".join(session.execute_script(errors)):
        raise SystemExit(error)
    return seconds


def go(session, random, side, zoom, view="compare"):
    x, y = random.uniform(0.1, 0.9, 2) * side
    return wait(session, f"location.hash = 'x={x}&y={y}&zoom={zoom}&show={view}'")


def row(what, times):
    print_row(what, f"{statistics.median(times):.2f} s", f"{max(times):.2f} s")


def click(session, selector):
    return wait(session, f"document.querySelector({selector!r}).click()")


def draw(session, start, across):
    canvas = session.find_element("id", "canvas")
    mouse = ActionChains(session, 0).move_to_element_with_offset(canvas, *start)
    mouse.click_and_hold().move_by_offset(across, 0).perform()
    started = time.perf_counter()
    ActionChains(session, 0).release().perform()
    wait(session)
    return time.perf_counter() - started


def correct(session, random, side):
    go(session, random, side, 1)
    row("Opening the correction tools", [click(session, "[value=correct]")])
    click(session, "#names button:nth-child(2)")
    times = [draw(session, (-100, down), 200) for down in range(-200, 201, 100)]
    row("Preview of a named stroke, at 100%", times)
    slide = "Object.assign(document.querySelector('#sensitivity'), { value: %g })"
    changed = ".dispatchEvent(new Event('change'))"
    row("Preview of a sensitivity", [wait(session, slide % v + changed) for v in (0.3, 0.6, 0.7)])
    click(session, "#revert")
    row("Preview of a polarity", [click(session, f"[value={v}]") for v in ("negative", "positive")])
    click(session, "#revert")
    click(session, "[value=outline]")
    times = []
    for x, y in side * np.array([(0.05, 0.05), (0.95, 0.05), (0.95, 0.95), (0.05, 0.95)]):
        wait(session, f"location.hash = 'x={x}&y={y}&zoom=1&show=overlay'")
        times.append(draw(session, (0, 0), 0))
    row("Preview of an outline", times[2:])
    click(session, "#revert")


def main(folder, side=SIDE):
    scan, labels = tiled_tiff(folder, "map", side := int(side)), Path(folder, f"layers-{side}.tif")
    if not labels.exists():
        streamseg("layers", scan, labels, "--memory", "512MB")
    command = [sys.executable, "-m", "streamseg", "view", scan, labels, "--memory=512MB", "--json"]
    random = np.random.default_rng(0)
    print_head("Until the screen shows", "Median", "Slowest")
    with TemporaryDirectory() as profile, chromium(profile) as session:
        session.set_script_timeout(600)
        session.get("about:blank")
        time.sleep(3)  # The browser is open already, as a person's is.
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as viewer:
            try:
                show(session, json.loads(viewer.stdout.readline())["url"], *SCREEN)
                wait(session, states=("draft", "final"))
                row("The first view, from the command's start", [time.perf_counter() - started])
                row("Full size straight away", [go(session, random, side, 1) for _ in range(3)])
                wait(session, "location.hash = ''")
                row("The first view with every tile final", [time.perf_counter() - started])
                time.sleep(3)
                for zoom in ZOOMS:
                    times = [go(session, random, side, zoom) for _ in range(PLACES)]
                    row(f"A new screenful at {100 * zoom:g}%", times)
                row("A class switched", [click(session, "#class-1") for _ in range(4)])
                times = [go(session, random, side, 1, "discarded") for _ in range(PLACES)]
                row("A new screenful of what was discarded, at 100%", times)
                correct(session, random, side)
                status = Path(f"/proc/{viewer.pid}/status").read_text()
                print(
                    f"\nPeak memory: {int(status.split('VmHWM:')[1].split()[0]) * 1024e-6:.0f} MB"
                )
            finally:
                viewer.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
