"""The viewer in a real browser, with a mouse at a desktop's width and with fingers at a phone's."""

import json
import shutil
from pathlib import Path
from urllib.parse import parse_qsl

import imagecodecs
import numpy as np
import pytest
import tifffile
from browser import chromium, show, touch
from pictures import picture, save
from reported import AWKWARD_FILE, AWKWARD_FILE_SHOWN, COLOURS, stripes_model
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait
from viewed import RULES, hints, on_rules, ruled_page, whole

import streamseg as ss
from streamseg.manifest import read_rows

OPENSEADRAGON = (
    Path(__file__).parent / "node_modules/openseadragon/build/openseadragon/openseadragon.js"
)
DESKTOP, PHONE = (1280, 800), (375, 720)
SETTLED = """const { state, trial } = document.body.dataset;
return state === "final" && trial !== "waiting" && !document.querySelector("#busy[open]")"""
DOT = 1500, 700  # x and y of a single pixel of red
IDLE = hints(samples=[{"class": "pencil", "points": [[390, 10]]}])  # on bare paper: a risk
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_tmp_path")]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as session:
        session.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [
            {"name": "prefers-reduced-motion", "value": "reduce"}]})  # fmt: skip
        yield session


class Person:
    """Uses the viewer through its controls, its address and the screen."""

    def __init__(self, session, screen):
        self.session, self.screen, self.is_phone = session, screen, screen == PHONE

    def open(self, url):
        show(self.session, url, *self.screen)
        self.wait()

    def wait(self, condition=None):
        condition = condition or (lambda: self.session.execute_script(SETTLED))
        return WebDriverWait(self.session, 200, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.session.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()
        self.wait()

    def press(self, keys):
        ActionChains(self.session).send_keys(keys).perform()
        self.wait()

    @property
    def address(self):
        self.session.execute_async_script("setTimeout(arguments[0], 300)")  # It follows a pause.
        return dict(parse_qsl(self.session.current_url.partition("#")[2]))

    @property
    def place(self):
        return np.array([float(self.address[name]) for name in ("x", "y", "zoom")])

    @property
    def middle(self):
        box = self.find("#canvas").rect
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag(self, start, end):
        """From one place to another, counted from the middle of the picture."""
        if self.is_phone:
            touch(self.session, [self.middle + start, self.middle + end])
        else:
            mouse = ActionChains(self.session, 0)
            mouse.move_to_element_with_offset(self.find("#canvas"), *start).click_and_hold()
            mouse.move_by_offset(*np.subtract(end, start).tolist()).release().perform()
        self.wait()

    def colours(self, *places):
        shot = imagecodecs.png_decode(self.session.get_screenshot_as_png())
        return [shot[y, x, :3].tolist() for x, y in (self.middle + places).astype(int)]


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def person(session, request):
    """Every test also shows that the page fetches from its viewer only, and has no error."""
    session.get("about:blank")
    session.get_log("performance"), session.get_log("browser")
    yield Person(session, request.param)
    assert [entry for entry in session.get_log("browser") if entry["source"] != "network"] == []
    events = (json.loads(entry["message"])["message"] for entry in session.get_log("performance"))
    urls = {e["params"]["request"]["url"] for e in events if "request" in e["params"]}
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in urls)


@pytest.fixture(scope="module")
def dotted(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("dotted"), np.full((1500, 3000), 2, np.uint8)
    labels[:, :600], labels[DOT[::-1]] = 0, 1
    ss.segment(save(folder / "in.tif", COLOURS[labels] + 9), folder / "out.tif", stripes_model())
    with ss.view(folder / "in.tif", folder / "out.tif") as viewer:
        yield viewer.url


def test_a_single_pixel_is_seen_in_the_scan_and_in_the_layers(person, dotted):
    person.open(f"{dotted}#x={DOT[0] + 0.5}&y={DOT[1] + 0.5}&zoom=48&colours=own")
    across = [(-40, -21), (-15, -21), (15, -21), (40, -21)]
    paper, red = COLOURS[2], COLOURS[1]
    assert np.array_equal(person.colours(*across), [paper + 9, red + 9, red, paper])
    person.drag((0, 0), (80, 0))  # the divide
    assert np.array_equal(person.colours(*across), [paper + 9, red + 9, red + 9, paper + 9])
    person.click("[name=mode][value=layers]")
    person.click("#class-1")
    assert person.colours(across[2]) != [red.tolist()]
    assert (person.address["show"], person.address["hide"]) == ("layers", "1")
    assert (
        person.session.execute_script("return document.documentElement.scrollWidth")
        <= person.screen[0]
    )


def test_it_pans_and_zooms_and_the_address_leads_back(person, dotted):
    person.open(f"{dotted}#x=1000&y=700&zoom=0.5&show=scan")
    person.drag((50, 40), (100, 20))
    assert person.place == pytest.approx([900, 740, 0.5], abs=2)
    if person.is_phone:
        middle = person.middle + (60, 0)  # noqa: RUF005
        touch(
            person.session,
            *([middle + way, middle + 2 * way] for way in np.array([(0, -30), (0, 30)])),
        )
    else:
        origin = ScrollOrigin.from_element(person.find("#canvas"), 60, 0)
        ActionChains(person.session).scroll_from_origin(origin, 0, -250).perform()
    assert person.place == pytest.approx([960, 740, 1], rel=0.01)  # around the pointer
    person.press("+" + Keys.ARROW_RIGHT)
    x, _, zoom = place = person.place
    assert x > 980 and zoom == pytest.approx(2, rel=0.01)
    person.open(person.session.current_url)
    assert person.place == pytest.approx(place) and person.find("#zoom").text == "200%"
    person.click("#fit")
    assert "zoom" not in person.address


def test_a_correction_is_previewed_saved_and_kept_by_a_rerun(person):
    Path("scans").mkdir()
    save("scans/page.tif", ruled_page())
    ss.layers("scans", "out")
    assert on_rules(tifffile.imread("out/page.tif")) > 0.9
    rules = [(-100, -30), (100, 30)]
    with ss.view("scans", "out") as viewer:
        person.open(f"{viewer.url}#x=450&y={(RULES[0] + RULES[1]) / 2 + 0.5}&zoom=1&show=layers")
        assert [255] * 3 not in person.colours(*rules)
        person.click("[name=tab][value=correct]")
        person.click("#names button")  # paper
        person.drag((-60, -30), (60, -30))
        assert person.colours(*rules) == [[255] * 3] * 2
        assert "not yet saved" in person.find("#status").text
        whole(viewer.url, "scan", page=person.address["page"])  # This ends the server's preview.
        person.click("#natural")
        assert person.colours(rules[0]) == person.colours((-100, -10))
        person.click("#natural")
        person.click("#undo")
        assert [255] * 3 not in person.colours(*rules)
        person.drag((-60, 30), (60, 30))
        assert not Path("out/page.tif.hints.json").exists()
        person.click("#save")
        assert person.colours(*rules) == [[255] * 3] * 2 and not person.find("#save").is_enabled()
        listed_flags = person.find("#rows").get_property("textContent")
    corrected = tifffile.imread("out/page.tif")
    assert on_rules(corrected) < 0.1 and corrected[:400].any()
    assert "corrected" in listed_flags
    assert ss.layers("scans", "out").skipped == 1
    assert ss.layers("scans", "out", overwrite=True).done == 1
    assert np.array_equal(tifffile.imread("out/page.tif"), corrected)


def test_the_outline_polarity_and_sensitivity_are_saved(person):
    ss.layers(save("in.tif", ruled_page()), "out.tif")
    with ss.view("in.tif", "out.tif") as viewer:
        person.open(f"{viewer.url}#x=450&y=350&zoom=0.5")
        person.click("[name=tab][value=correct]")
        person.click("[name=tool][value=outline]")
        for corner in [(-100, -60), (100, -60), (100, 60), (-100, 60)]:
            person.drag(corner, corner)
        person.drag((100, 60), (150, 60))
        person.click("[name=polarity][value=positive]")
        person.find("#sensitivity").send_keys(Keys.ARROW_RIGHT * 2)
        person.click("#save")
    saved = json.loads(Path("out.tif.hints.json").read_text())
    assert (saved["polarity"], saved["sensitivity"]) == ("positive", 0.6)
    corners = [[250, 230], [250, 470], [650, 230], [750, 470]]
    assert np.abs(np.subtract(sorted(saved["page"]), corners)).max() <= 2
    labels = tifffile.imread("out.tif")
    assert (labels[:200] == 255).all() and (labels[260:440, 280:620] != 255).all()


def test_a_folder_comes_riskiest_first_and_is_checked_off(person):
    Path("scans").mkdir()
    for name in ("page10.tif", "page2.tif", AWKWARD_FILE):
        save(f"scans/{name}", ruled_page()[:300, :400])
    save("scans/z.tif", 255 - ruled_page()[:300, :400])
    ss.layers("scans", "out")
    Path("out/z.tif.hints.json").write_text(json.dumps(IDLE))
    ss.layers("scans", "out")
    risks = {row["input"]: row["risk"] for row in read_rows("out")}
    assert risks.pop("z.tif") > max(risks.values())

    def name_after(keys):
        before = person.find("#name").text
        person.press(keys)
        person.wait(lambda: person.find("#name").text != before)
        person.wait()
        return person.find("#name").text

    with ss.view("scans", "out") as viewer:
        person.open(viewer.url)
        assert (
            person.find("#name").text == "z.tif" and "light" in person.find("#reasons").text.lower()
        )
        assert [*map(name_after, "xnnp")] == [
            AWKWARD_FILE_SHOWN,
            "page2.tif",
            "page10.tif",
            "page2.tif",
        ]
        person.session.back()
        person.wait(lambda: person.find("#name").text == "page10.tif")
        person.open(viewer.url)
        assert person.find("#name").text == AWKWARD_FILE_SHOWN  # the first that is not checked
        person.press("/")
        assert person.find("#tally").text == "4 pages, 1 checked"
        assert name_after("PAGE10 " + Keys.ENTER) == "page10.tif"


def test_a_reason_leads_to_its_place(person):
    ss.layers(page := ruled_page(), "out.tif", hints=IDLE)
    with ss.view(page, "out.tif") as viewer:
        person.open(viewer.url)
        assert "lies on a mark" in person.find("#reasons").text
        person.click(".places button")
        assert person.place[:2] == pytest.approx([390, 10], abs=1)


def test_openseadragon_opens_the_iiif_service(session):
    if not OPENSEADRAGON.exists():
        pytest.skip("needs OpenSeadragon: npm install --prefix tests")
    pixels = picture(5, (2100, 2900))
    ss.segment(save("in.tif", pixels), "out.tif", stripes_model())
    shutil.copy(OPENSEADRAGON, "osd.js")
    Path("osd.html").write_text(
        '<body class="ready" style="margin:0"><div id="osd" style="width:725px;height:525px"></div>'
        '<script src="osd.js"></script>'
    )
    start = """window.failures = [];
    window.osd = OpenSeadragon({ id: "osd", tileSources: arguments[0], drawer: "canvas",
      crossOriginPolicy: "Anonymous", showNavigationControl: false, animationTime: 0 });
    for (const name of ["open-failed", "tile-load-failed"])
      osd.addHandler(name, (event) => failures.push(event.message));"""
    loaded = """const [done] = arguments, poll = () => setTimeout(() =>
      failures.length || osd.world.getItemAt(0)?.getFullyLoaded()
        ? setTimeout(done, 500, failures) : poll(), 300);
    poll();"""

    def difference(expected):
        assert session.execute_async_script(loaded) == []
        shot = imagecodecs.png_decode(session.find_element("id", "osd").screenshot_as_png)
        return np.median(np.abs(shot[..., :3] - expected.astype(int)))

    with ss.view("in.tif", "out.tif") as viewer:
        show(session, Path("osd.html"))
        session.execute_script(start, f"{viewer.url}iiif/page/scan/info.json")
        assert difference(pixels[2::4, 2::4]) < 8
        corner = "osd.viewport.imageToViewportRectangle(2175, 1575, 725, 525)"
        session.execute_script(f"osd.viewport.fitBounds({corner}, true)")
        assert difference(pixels[1575:, 2175:]) < 6
