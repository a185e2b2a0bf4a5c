"""Drives the page in headless Chromium against the running agent: `make test-console`."""

import csv
import json
import re
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest
from ground_station import GroundStation, nanoseconds, paused
from playwright.sync_api import expect, sync_playwright

from mopt_ros.console.coordinates import utm
from mopt_ros.geometry.local_frame import distance_m
from mopt_ros.sim.town.demo_prompts import choose_prompts

expect.set_options(timeout=60_000)

TOKEN = "a token for this test only"
DESKTOP = {"viewport": {"width": 1440, "height": 860}}
TABLET = {"viewport": {"width": 820, "height": 1100}, "has_touch": True, "is_mobile": True}
SCREENSHOTS = Path(__file__).parents[2] / "out"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on the PATH: apt install chromium"
    # Names under .test stand for other machines and sites. No other name resolves.
    names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[names])


@pytest.fixture(scope="module")
def station(browser, bundle, tmp_path_factory):
    with ExitStack() as stack:
        yield GroundStation(stack, tmp_path_factory.mktemp("logs"))


class Operator:
    def __init__(self, station, context):
        self.station, self.page = station, context.new_page()
        self.header, self.words = self.page.locator("header"), self.page.get_by_label("Words")
        self.canvas = self.page.locator(".stage canvas")
        self.rows = self.page.locator(".objects li")
        self.requested, self.errors = [], []
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", self._on_console)

    def _on_console(self, message):
        """Vue catches its components' errors, and logs them."""
        if re.match(r"(Type|Reference|Syntax)Error(?!: Failed to fetch)", message.text):
            self.errors.append(message.text)

    def wait_until_live(self):
        expect(self.page.locator("header:not(.alarm)")).to_be_visible()
        expect(self.page.locator(".badge")).to_have_text("Live")

    def button(self, name):
        return self.page.get_by_role("button", name=name).first

    def stamp(self):
        return int(self.canvas.get_attribute("data-stamp"))

    def freeze(self):
        """The frozen frame's stamp."""
        self.button("Freeze").click()
        return self.stamp()

    def on_screen(self, x, y):
        box = self.canvas.bounding_box()
        return box["x"] + x * box["width"] / 1280, box["y"] + y * box["height"] / 720

    def click(self, pixel):
        self.page.mouse.click(*self.on_screen(*pixel))

    def drag(self, start, end):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(*end), steps=3)
        self.page.mouse.up()

    def describe(self, words):
        self.words.fill(words)
        self.words.press("Enter")

    def sent(self, action, *arguments):
        """The prompt that the agent gets for an action, and its row in the list."""
        count = len(self.station.prompts)
        action(*arguments)
        prompt = self.station.wait(lambda: self.station.prompts[count:])[0]
        name = self.page.get_by_label(f"Name of object {prompt.id.rpartition('-')[2]}", exact=True)
        return prompt, self.rows.filter(has=name)

    def place(self, row):
        expect(row).to_contain_text("Matched to the map")
        return [float(part) for part in row.locator(".degrees > span").inner_text().split(",")]

    def pasted(self):
        self.words.fill("")
        self.words.press("Control+V")
        return self.words.input_value()

    def download(self, name):
        self.button("Download").click()
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name=name).click()
        return download.value.path().read_text(encoding="utf-8")


@pytest.fixture
def visit(browser, station):
    with ExitStack() as stack:
        operators = []
        if station.token:
            station.start_console()

        def visit(url=station.url, screen=DESKTOP):
            operator = Operator(station, stack.enter_context(browser.new_context(**screen)))
            operators.append((operator, url))
            operator.page.goto(url)
            if url == station.url:
                operator.wait_until_live()
            return operator

        yield visit
        for operator, url in operators:
            assert operator.errors == []
            assert [one for one in operator.requested if not one.startswith(url)] == []


def test_a_click_a_box_and_words_are_about_the_frozen_frame_however_late(visit, station):
    operator = visit()
    stamp = operator.freeze()
    click, box, words = choose_prompts(station.town, station.camera.views[stamp])
    station.wait(lambda: max(station.camera.views) > stamp + 6e9)  # the agent keeps 5 s of frames
    for case, action, *arguments in (
        (click, operator.click, click.prompt.point),
        (box, operator.drag, box.prompt.box[2:], box.prompt.box[:2]),
        (words, operator.describe, words.prompt.text),
    ):
        prompt, row = operator.sent(action, *arguments)
        assert nanoseconds(prompt.stamp) == stamp
        assert list(prompt.point) == pytest.approx(case.prompt.point or [], abs=2)
        assert list(prompt.box) == pytest.approx(case.prompt.box or [], abs=2)
        assert prompt.text == case.prompt.text
        assert distance_m(*operator.place(row), case.lat, case.lon) < 5
    page = operator.page
    for drawn in ".stage .tag.matched", ".pin.matched", "path.error.matched":
        expect(page.locator(drawn)).to_have_count(3)
    for drawn in "path.outline.selected", "path.footprint", ".aircraft", ".leaflet-tile-loaded":
        expect(page.locator(drawn).last).to_be_visible()
    page.screenshot(path=SCREENSHOTS / "console_desktop.png")
    operator.button("Go live").click()
    expect(operator.canvas).not_to_have_attribute("data-stamp", str(stamp))


def test_a_refusal_gives_its_reason_and_the_operator_picks_among_candidates(visit, station):
    operator = visit()
    _, row = operator.sent(operator.describe, "long " * 80)
    expect(row).to_contain_text("the limit is 300")
    stamp = operator.freeze()
    asked, row = operator.sent(operator.describe, "a house")
    expect(row).to_contain_text("Several objects fit")
    expect(row.locator(".degrees")).to_have_count(0)
    operator.button("Not now").click()
    operator.button("Go live").click()
    expect(operator.canvas).not_to_have_attribute("data-stamp", str(stamp))
    operator.button("Choose among").click()
    expect(operator.canvas).to_have_attribute("data-stamp", str(stamp))
    operator.page.screenshot(path=SCREENSHOTS / "console_choice.png")
    drawn = operator.page.locator(".stage .box.ambiguous").nth(1).bounding_box()
    picked, _ = operator.sent(operator.button("Choose B").click)
    assert (picked.id, picked.stamp) == (asked.id, asked.stamp)
    assert operator.on_screen(*picked.box[:2]) == pytest.approx((drawn["x"], drawn["y"]), abs=1)
    x0, y0, x1, y1 = picked.box
    truth = station.truth(stamp, ((x0 + x1) / 2, (y0 + y1) / 2))
    assert distance_m(*operator.place(row), *truth) < 8
    expect(operator.page.locator(".badge")).to_have_text("Live")


def test_rename_copy_cancel_download_and_remove(visit):
    operator = visit()
    _, row = operator.sent(operator.click, (640, 300))
    operator.place(row)
    name = '=1+1 <img src=x onerror="throw 1"> {{ 7*7 }}'
    row.get_by_role("textbox").fill(name)
    row.get_by_role("textbox").press("Enter")
    for tag in ".pin.selected span", ".stage .tag.selected span":
        expect(operator.page.locator(tag)).to_have_text(name)
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("Cancelled: last known position")
    expect(operator.page.locator(".stage .tag.selected")).to_have_count(0)

    (saved,) = [
        one for one in csv.DictReader(operator.download("CSV").splitlines()) if name in one["id"]
    ]
    assert (saved["id"], saved["state"], saved["simulated"]) == (f"'{name}", "cancelled", "true")
    lat, lon = float(saved["lat"]), float(saved["lon"])
    assert operator.place(row) == pytest.approx([lat, lon], abs=1e-6)
    features = json.loads(operator.download("GeoJSON"))["features"]
    assert [lon, lat] in [one["geometry"]["coordinates"] for one in features]
    points = ElementTree.fromstring(operator.download("KML")).iterfind(".//{*}Point/{*}coordinates")
    assert f"{saved['lon']},{saved['lat']}" in [point.text for point in points]
    row.get_by_title("Copy as UTM").click()
    expect(operator.page.get_by_text("Copied")).to_be_visible()
    assert operator.pasted() == utm(lat, lon)

    row.get_by_role("button", name="Remove").click()
    expect(row).to_have_count(0)
    operator.button("Restore").click()
    expect(row.get_by_role("textbox")).to_have_value(name)


def test_fingers_zoom_tap_and_drag_on_a_tablet(visit, station):
    operator = visit(screen=TABLET)
    screen = operator.page.context.new_cdp_session(operator.page)

    def stroke(*steps):
        for number, fingers in enumerate([*steps, ()]):
            kind = "touchEnd" if not fingers else "touchMove" if number else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    stamp, count = operator.freeze(), len(station.prompts)
    stroke([(380, 280), (440, 280)], [(350, 280), (470, 280)], [(320, 280), (500, 280)])
    expect(operator.button("Whole picture")).to_be_visible()
    assert operator.canvas.bounding_box()["width"] > 2 * 820
    prompt, row = operator.sent(stroke, [operator.on_screen(700, 330)])
    assert list(prompt.point) == pytest.approx([700, 330], abs=1)
    assert distance_m(*operator.place(row), *station.truth(stamp, (700, 330))) < 5

    operator.button("Whole picture").tap()
    box = choose_prompts(station.town, station.camera.views[stamp])[1].prompt.box
    operator.words.fill("the house")
    prompt, row = operator.sent(stroke, *([operator.on_screen(*at)] for at in (box[:2], box[2:])))
    assert (prompt.text, list(prompt.box)) == ("the house", pytest.approx(box, abs=2))
    assert len(station.prompts) == count + 2  # the pinch sent none
    operator.place(row)
    operator.page.screenshot(path=SCREENSHOTS / "console_tablet.png")


def test_a_slow_viewer_skips_frames_and_prompts_about_the_one_that_it_shows(visit, station):
    operator = visit()
    stalled = []
    operator.page.route("**/picture?*", lambda route, _: stalled.append(route))
    expect(operator.page.locator(".badge")).to_contain_text("Not live")
    shown = operator.stamp()
    prompt, row = operator.sent(operator.click, (500, 400))
    assert nanoseconds(prompt.stamp) == shown
    assert distance_m(*operator.place(row), *station.truth(shown, (500, 400))) < 5
    (route,) = stalled
    route.continue_()
    expect(operator.canvas).not_to_have_attribute("data-stamp", str(shown))
    assert operator.stamp() - shown > 2e9


def test_faults_show_and_the_page_comes_back_with_its_objects(visit, station):
    operator = visit()
    _, row = operator.sent(operator.click, (640, 300))
    operator.place(row)
    with mock.patch.object(station.camera, "is_on", False):
        expect(operator.page.locator("header.warning")).to_contain_text("Camera: stale")
        expect(operator.page.locator(".badge")).to_contain_text("Not live")
    with paused(station.agent):
        expect(operator.header).to_contain_text("Link to the agent lost")
        operator.click((640, 300))
        expect(operator.page.get_by_text("Not sent")).to_be_visible()
    operator.wait_until_live()
    with paused(station.console):
        expect(operator.header).to_contain_text("Link to the console lost")
        expect(row).to_contain_text("last known position")
    operator.wait_until_live()

    count = operator.page.locator(".pin").count()
    station.stop_console()
    expect(operator.header).to_contain_text("Link to the console lost")
    station.start_console()
    operator.wait_until_live()
    expect(operator.page.locator(".pin")).to_have_count(count)
    operator.place(row)


@pytest.fixture
def other_site(tmp_path):
    """The port of an empty site."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


WAYS_IN = """async (url) => {
  const loads = (target, event) => new Promise((resolve) => {
    target.addEventListener(event, () => resolve(true));
    target.addEventListener("error", () => resolve(false));
  });
  const socket = "/_nicegui_ws/socket.io/?EIO=4&transport=";
  const reads = (path) => fetch(url + path, { credentials: "include" })
    .then((response) => response.ok, () => false);
  const frame = Object.assign(document.createElement("iframe"), { src: url });
  await loads(document.body.appendChild(frame), "load");
  return [
    await loads(new WebSocket(url.replace("http", "ws") + socket + "websocket"), "open"),
    await reads(socket + "polling"),
    await loads(Object.assign(new Image(), { src: url + "/picture" }), "load"),
    await reads("/picture"),
    await reads("/objects.csv"),
  ];
}"""


def assert_closed_to(context, site, url):
    page = context.new_page()
    page.goto(site)
    assert page.evaluate(WAYS_IN, url) == [False] * 5
    assert page.frames[1].locator(".console").count() == 0
    page.close()


def test_other_sites_get_nothing(visit, station, other_site):
    page = visit().page
    assert page.evaluate(WAYS_IN, station.url) == [True] * 5  # the page itself does
    for host in "other.test", "127.0.0.1":
        assert_closed_to(page.context, f"http://{host}:{other_site}", station.url)
    rebound = f"http://other.test:{station.port}"
    assert_closed_to(page.context, rebound, rebound)


def test_a_fix_that_the_map_does_not_confirm_looks_different(visit, station):
    operator = visit()
    with mock.patch.object(station.camera, "in_fog", True):
        since = max(station.camera.views)
        station.wait(lambda: operator.stamp() > since)
        _, row = operator.sent(operator.click, (640, 300))
        expect(row).to_contain_text("Telemetry only")
        expect(row.locator(".reason")).not_to_be_empty()
        circle = operator.page.locator("path.error.selected")
        expect(circle).to_have_css("stroke-dasharray", "8px, 7px")
        expect(operator.page.locator("header.warning")).to_be_visible()
        operator.page.screenshot(path=SCREENSHOTS / "console_telemetry.png")


def test_a_token_is_asked_for_and_other_sites_cannot_borrow_it(visit, station, other_site):
    station.start_console(TOKEN)
    url = f"http://drone.test:{station.port}"
    operator = visit(url, TABLET)
    page, field = operator.page, operator.page.get_by_label("token")
    assert_closed_to(page.context, url, url)
    field.fill("not the token at all")
    field.press("Enter")
    expect(page.get_by_text("That is not the token")).to_be_visible()
    field.fill(TOKEN)
    field.press("Enter")
    operator.wait_until_live()
    for host in "other.test", "drone.test":
        assert_closed_to(page.context, f"http://{host}:{other_site}", url)

    # Such a page is not a secure context, and so has no clipboard API.
    _, row = operator.sent(operator.click, (640, 300))
    place = operator.place(row)
    row.get_by_title("Copy as decimal degrees").tap()
    assert distance_m(*map(float, operator.pasted().split(",")), *place) < 3


def test_the_page_works_without_a_map(visit, station):
    station.start_console(map_path="none")
    try:
        operator = visit()
        operator.button("All").click()
        operator.freeze()
        _, row = operator.sent(operator.click, (640, 400))
        assert len(operator.place(row)) == 2
        operator.button("All").click()
        expect(operator.page.locator(".aircraft")).to_be_visible()
        operator.page.screenshot(path=SCREENSHOTS / "console_without_map.png")
        assert [one for one in operator.requested if "/tiles/" in one] == []
        operator.page.close()
    finally:
        station.start_console()
