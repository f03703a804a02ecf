"""The report in a real browser."""

import json
import re
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from browser import chromium, show, touch
from pictures import save
from reported import (
    AWKWARD,
    AWKWARD_FILE,
    AWKWARD_FILE_SHOWN,
    AWKWARD_SHOWN,
    COLOURS,
    long_manifest,
    stripes,
    stripes_model,
)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import streamseg as ss

TINT = 12  # The scan is this much lighter than its classes' colours, to tell the two apart.


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as session:
        session.get("about:blank")
        yield session


@pytest.fixture
def browser(session):
    """Every test also shows that nothing is fetched, and that the console stays empty."""
    session.get_log("performance")
    yield session
    assert session.get_log("browser") == []
    events = (json.loads(entry["message"])["message"] for entry in session.get_log("performance"))
    urls = {e["params"]["request"]["url"] for e in events if "request" in e["params"]}
    assert {url for url in urls if not url.startswith("data:")} == {
        session.current_url.split("#")[0]
    }


@pytest.fixture(scope="module")
def image_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    scan, labels, page = folder / AWKWARD_FILE, folder / "out.tif", folder / "page.html"
    save(scan, COLOURS[stripes()] + TINT)
    ss.segment(scan, labels, stripes_model(AWKWARD))
    ss.report(scan, labels, page)
    return page


@pytest.fixture(scope="module")
def folder_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folder")
    (scans := folder / "scans").mkdir()
    long_manifest(scans, folder / "out", 5000)
    (scans / AWKWARD_FILE).touch()
    # As a shard: a run on the same manifest would drop the failures of files that do not exist.
    ss.segment(scans, folder / "out", stripes_model(AWKWARD), shard="0/1")
    ss.report(scans, folder / "out", folder / "page.html", thumbnails=8)
    return folder / "page.html"


def find(browser, selector):
    return browser.find_element("css selector", selector)


def seen(browser):
    """What is on the screen in each of the three bands."""
    shot = imagecodecs.png_decode(find(browser, "#compare").screenshot_as_png)[..., :3]
    colours = shot[shot.shape[0] * 9 // 10, np.array([2, 7, 14]) * shot.shape[1] // 16].astype(int)
    offsets = colours - COLOURS
    return [
        "labels" if not offset.any() else "scan" if abs(offset - TINT).max() < 4 else "hidden"
        for offset in offsets
    ]


def test_the_slider_follows_the_pointer_and_the_keys(browser, image_page):
    show(browser, image_page)
    assert seen(browser) == ["scan", "scan", "labels"]
    picture = find(browser, "#compare")
    drag = ActionChains(browser).move_to_element_with_offset(picture, 0, 100).click_and_hold()
    drag.move_by_offset(-picture.size["width"] // 4, 0).release().perform()
    assert seen(browser) == ["scan", "labels", "labels"]
    find(browser, "#slider").send_keys(Keys.END)
    assert seen(browser) == ["scan"] * 3


def test_the_switches_hide_and_recolour_classes(browser, image_page):
    show(browser, image_page)
    find(browser, "#slider").send_keys(Keys.HOME)
    for control, expected in [
        ("#classes input[value='1']", ["labels", "hidden", "labels"]),
        (".only[value='1']", ["hidden", "labels", "hidden"]),
        ("#crop-1 .only", ["labels"] * 3),
        ("#classes input[value='2']", ["labels", "labels", "hidden"]),
        ("#all", ["labels"] * 3),
    ]:
        find(browser, control).click()
        assert seen(browser) == expected
    find(browser, "#vivid").click()
    assert "labels" not in seen(browser)
    assert "224, 32, 27" in find(browser, "#crop-1 .swatch").get_attribute("style")


def test_a_finger_that_scrolls_leaves_the_divide_alone(browser, image_page):
    show(browser, image_page, width=400, height=500)
    box = find(browser, "#compare").rect
    x, y = box["x"] + 40, box["y"] + box["height"] - 20
    touch(browser, [(x, y), (x + 3, y - 90)])
    assert find(browser, "#slider").get_property("value") == "50"
    y -= browser.execute_script("return scrollY")
    touch(browser, [(x, y), (x + 60, y - 3)])
    assert 20 < float(find(browser, "#slider").get_property("value")) < 30


@pytest.mark.parametrize("width", [400, 1280])
def test_the_scale_is_that_on_the_screen(browser, image_page, width):
    show(browser, image_page, width=width)
    percent = int(re.search(r"(\d+)%", find(browser, "#scale:not(:empty)").text)[1])
    assert percent == pytest.approx(100 * find(browser, "#compare").size["width"] / 400, abs=1)


def test_names_stay_text(browser, image_page):
    show(browser, image_page)
    assert find(browser, "h1").text == AWKWARD_FILE_SHOWN
    assert find(browser, "#classes .name").text == AWKWARD_SHOWN
    assert "<img src=x onerror=alert(1)>" in find(browser, "#command").text


@pytest.mark.parametrize("page", ["image_page", "folder_page"])
def test_a_phone_need_not_scroll_sideways(browser, page, request):
    show(browser, request.getfixturevalue(page), width=340)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 340


def test_the_pages_of_a_folder_can_be_searched_and_filtered(browser, folder_page):
    show(browser, folder_page)
    assert find(browser, "#shown").text == "1–50 of 5,001"
    assert find(browser, "#pages td").text == f"{AWKWARD_FILE_SHOWN} failed"
    find(browser, "#next").click()
    assert find(browser, "#shown").text == "51–100 of 5,001"
    find(browser, "a[data-filter=negative]").click()
    assert find(browser, "#pages td").text == "box 0/000502.tif negative"
    Select(find(browser, "#filter")).select_by_value("failed")
    find(browser, "#search").send_keys("BOX 3/")
    assert find(browser, "#shown").text == "1–1 of 1"
    assert "truncated at byte 3,007" in find(browser, "#pages tbody").text


@pytest.fixture(scope="module")
def named_page(tmp_path_factory):
    (scans := tmp_path_factory.mktemp("named") / "scans").mkdir()
    labels = np.full((300, 400), 2, np.uint8)
    labels[:100] = 0
    for name in ("page10", "page2", "Cafe\u0301", "notes_graph_paper"):
        labels[200, 200] = 1 + (name != "page10")
        save(scans / f"{name}.tif", COLOURS[labels])
    (scans / "torn.tif").touch()
    ss.segment(scans, scans.parent / "out", stripes_model())
    return Path(ss.report(scans, scans.parent / "out", scans.parent / "page.html"))


def listed(browser):
    script = "return [...document.querySelectorAll('#pages td:first-child')].map(c => c.innerText)"
    return [name.split(".")[0] for name in browser.execute_script(script)]


def test_the_list_is_in_natural_order_and_names_small_classes_on_a_phone(browser, named_page):
    show(browser, named_page, width=340)
    assert listed(browser) == ["torn", "Cafe\u0301", "notes_graph_paper", "page2", "page10"]
    assert "cluster 1 <0.01%" in " ".join(find(browser, "#pages tbody tr:last-child").text.split())


def test_the_search_finds_what_people_type(browser, named_page):
    show(browser, named_page)
    for typed, found in {
        "graph paper": "notes_graph_paper",
        "paper notes": "notes_graph_paper",
        "page2 ": "page2",
        "failed": "torn",
        "cluster 1": "page10",
        "caf\u00e9": "Cafe\u0301",
        "CAFE": "Cafe\u0301",
    }.items():
        find(browser, "#search").clear()
        find(browser, "#search").send_keys(typed)
        assert listed(browser) == [found], typed


def test_a_thumbnail_opens(browser, named_page):
    show(browser, named_page)
    small = find(browser, ".thumbnails img")
    small.click()
    assert find(browser, "#opened img").size["width"] > 3 * small.size["width"]
    find(browser, "#opened [data-by='1']").click()
    assert find(browser, "#opened-name").text == "notes_graph_paper.tif"
    find(browser, "#close").click()
    assert not find(browser, "#opened").is_displayed()
