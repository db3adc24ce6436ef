"""The live page, in Chromium, and who may see it."""

import json
import os
import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from beckon_loadtest import rig
from serving import BECKON, beckon, eventually, need

pytestmark = pytest.mark.realtime
NAME, ZONE = "<img src=x onerror=alert(1)> Café", "<b>stage</b>"
TOKEN = "a+token/of=sixteen+letters"
EXHIBIT = "http://localhost:3000"
COLOURS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return [...new Set(new Uint32Array(data.buffer))];
}"""
FIRED, ZONE_EDGE = 0xFF60D640, 0xFFFF8F2F


@pytest.fixture(scope="module")
def gateway(server, peace, tmp_path_factory):
    zones = {ZONE: [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]}
    cameras = {
        NAME: {"url": str(peace), "zones": zones},
        "gone": f"rtsp://127.0.0.1:{rig.free_port()}",
    }
    venue = {"cameras": cameras, "server": server.address, "page": {"origins": [EXHIBIT]}}
    with rig.Gateway(tmp_path_factory.mktemp("page"), venue) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    path = need("chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


def test_it_shows_pictures_hands_zones_and_events_on_a_phone(gateway, browser):
    page, asked, faults = browser.new_page(viewport={"width": 375, "height": 700}), [], []
    page.on("request", lambda request: asked.append(request.url))
    for kind in ("pageerror", "dialog"):
        page.on(kind, lambda fault: faults.append(str(fault)))
    page.goto(gateway.page_url)
    expect.set_options(timeout=30_000)
    tile, gone = page.locator("article").nth(0), page.locator("article").nth(1)
    expect(tile.locator("h2")).to_have_text(NAME)
    expect(tile).to_contain_text("640×360")  # noqa: RUF001
    expect(tile).to_contain_text("close enough")
    expect(gone).to_contain_text("Connection refused")
    expect(page.locator("#events li").first).to_contain_text(f"{NAME}, {ZONE}")
    eventually(lambda: {FIRED, ZONE_EDGE} < set(tile.locator("canvas").evaluate(COLOURS)))
    assert len(tile.locator("canvas").evaluate(COLOURS)) > 200
    tile.locator("canvas").click()
    expect(tile.locator("code")).to_have_text("polygon: [[0.5, 0.5]]")
    page.wait_for_function(
        "() => [...document.images].filter(own => own.naturalWidth).length == 16"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert all(url.startswith(gateway.page_url) for url in asked)
    assert not faults
    page.close()


def test_nothing_is_decoded_or_tracked_for_it_until_someone_watches(
    server, peace, tmp_path, browser
):
    venue = {"cameras": {"door": str(peace)}, "server": server.address, "page": {"token": TOKEN}}
    with rig.Gateway(tmp_path, venue) as gateway:

        def decoded():
            return gateway.by_camera("frames_previewed_total")["door"]

        def wait_for_frames():
            sent = gateway.by_camera("frames_sent_total")["door"]
            eventually(lambda: gateway.by_camera("frames_sent_total")["door"] > sent + 20)

        gateway.wait_for_cameras(1)
        wait_for_frames()
        assert decoded() == 0
        for path in ("", "feed", "pictures", "recent", "?token=wrong", "static/page.js"):
            assert rig.fetch(f"{gateway.page_url}/{path}").status_code == 401
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert rig.fetch(f"{gateway.page_url}/recent", headers=bearer).is_success
        page = browser.new_page()
        page.goto(f"{gateway.page_url}/?token={TOKEN}")
        assert page.url == f"{gateway.page_url}/"
        eventually(decoded)
        page.close()
        wait_for_frames()
        after = decoded()
        wait_for_frames()
        assert decoded() == after
        assert TOKEN not in gateway.said()


def test_other_sites_cannot_read_it_through_a_visitors_browser(gateway):
    for path, headers in (
        ("recent", {"Host": "rebound.example"}),
        ("pictures", {"Origin": "http://other.example"}),
        ("pictures", {"Origin": EXHIBIT}),
        ("feed", {"Origin": "null"}),
    ):
        assert rig.fetch(f"{gateway.page_url}/{path}", headers=headers).status_code == 403


def test_an_exhibit_sees_a_pose_fill_up_and_then_fire(gateway):
    options = {"params": {"camera": NAME}, "headers": {"Origin": EXHIBIT}, "trust_env": False}
    progress, kind = [], None
    with httpx.stream("GET", f"{gateway.page_url}/feed", **options) as response:
        assert response.headers["Access-Control-Allow-Origin"] == EXHIBIT
        for line in response.iter_lines():
            kind = line[7:] if line.startswith("event: ") else kind
            data = json.loads(line[6:]) if line.startswith("data: ") else None
            if data and kind == "state":
                assert [camera["name"] for camera in data["cameras"]] == [NAME]
            elif data and kind == "tracks":
                progress += [own["progress"] for own in data["tracks"] if own["pose"] == "peace"]
            elif data and any(own < 1 for own in progress):
                break
    assert (data["gesture"], data["zone"], progress[-1]) == ("peace", ZONE, 1)


def test_the_demo_opens_the_page_with_no_venue_file(peace):
    command = [*BECKON, "demo", "--page", "--engine=local", peace]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, env=os.environ | {"BROWSER": "true"}, text=True, **pipes
    ) as demo:
        try:
            url = re.search(r"http://[\d.:]+\d", demo.stderr.readline())[0]
            assert "peace" in demo.stdout.readline().split()[3]
            eventually(lambda: rig.fetch(f"{url}/recent").json())
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert "is missing" in beckon("demo", "webcam:99").stderr
