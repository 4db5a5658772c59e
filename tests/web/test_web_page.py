"""The page in headless Chromium. Each step leaves a screenshot in build/screenshots."""

import os
from pathlib import Path

import pytest
import writers
from playwright.sync_api import expect, sync_playwright
from programs import installed, serving

from cilia_reports.json_form import from_json

SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
TOKEN = "a token for this test"
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        sandboxed = not (hasattr(os, "geteuid") and os.geteuid() == 0)  # root cannot be
        browser = playwright.chromium.launch(
            executable_path=installed("chromium"), chromium_sandbox=sandboxed
        )
        yield browser.new_page(viewport={"width": 1360, "height": 940})
        browser.close()


def drag(page, start, end):
    stage = page.locator("#boxes").bounding_box()
    points = [
        (stage["x"] + x * stage["width"], stage["y"] + y * stage["height"]) for x, y in (start, end)
    ]
    page.mouse.move(*points[0])
    page.mouse.down()
    page.mouse.move(*points[1], steps=4)
    page.mouse.up()


def test_a_user_uploads_changes_regions_analyses_and_downloads(page, healthy, small_cine, tmp_path):
    def shoot(step):
        page.screenshot(path=SCREENSHOTS / f"{step}.png", full_page=True)

    def press(name):
        page.get_by_role("button", name=name).first.click()

    movie = writers.movie(tmp_path / "<b>edge & 1.avi", healthy.frames, 30)
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: addresses.append(request.url))
    with serving("web", env=os.environ | {"CILIA_TOKEN": TOKEN}) as site:
        page.goto(site.ports["url"])
        page.get_by_label("Access token").fill(TOKEN)
        press("Sign in")
        expect(page.locator("#drop")).to_be_visible()
        shoot("1-empty")

        page.locator("#files").set_input_files(movie)
        page.locator("#files").set_input_files(small_cine)  # while the first is on its way
        expect(page.locator("#videos li")).to_have_count(2)
        expect(page.locator("#name")).to_have_text(movie.name)
        expect(page.locator("#clock")).to_contain_text("Frame")
        shoot("2-uploaded")
        page.get_by_label("At how many fps").fill("200")
        page.get_by_label("Patient ID").fill("<i>0042")
        press("Analyse")
        expect(page.locator("#verdict")).to_have_text("normal")
        page.get_by_label("Frequency map", exact=True).check()
        page.wait_for_load_state("networkidle")
        assert page.locator("#frequency").evaluate("image => image.naturalWidth")
        shoot("3-analysed")

        found = page.locator("#regions li").count()
        press("Reject")
        page.locator("#boxes g").first.press("ArrowDown")
        drag(page, (0.02, 0.02), (0.25, 0.125))
        expect(page.locator("#regions li")).to_have_count(found)
        expect(page.get_by_role("link", name="Download PDF")).to_be_hidden()
        shoot("4-edited")

        press("Analyse again")
        expect(page.locator("#findings")).to_contain_text("The user drew a region")
        page.reload()
        expect(page.locator("#findings")).to_contain_text("The user drew a region")
        expect(page.locator("#clock")).to_contain_text("Frame")
        shoot("5-analysed-again")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download JSON").click()
        report = from_json(download.value.path().read_bytes())

        press("Delete")
        expect(page.locator("#videos li")).to_have_count(0)

    edited, untouched = report.videos
    assert (report.patient, edited.name, edited.fps) == ("<i>0042", movie.name, 200)
    moved, drawn, rejected = edited.region_edits
    assert moved.after.y > moved.before.y
    assert (drawn.after.x, drawn.after.y, drawn.after.width, drawn.after.height) == (5, 5, 59, 27)
    assert not rejected.HasField("after")
    assert not untouched.regions_chosen
    assert not errors
    assert all(address.startswith(site.ports["url"]) for address in addresses)
