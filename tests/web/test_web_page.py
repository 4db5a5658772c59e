"""The page in headless Chromium. Each screen leaves a screenshot in build/screenshots."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

import pypdf
import pytest
import writers
from cultures import film
from playwright.sync_api import expect, sync_playwright
from programs import installed, serving
from workstation_client import PASSWORD, add_accounts

from cilia_reports.json_form import from_json

SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
TOKEN = "a token for this test"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        sandboxed = not (hasattr(os, "geteuid") and os.geteuid() == 0)  # root cannot be
        browser = playwright.chromium.launch(
            executable_path=installed("chromium"), chromium_sandbox=sandboxed
        )
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a page for another person. No script may fail there, and no other site be asked."""
    errors, strays = [], []

    def visit(site):
        own = site.ports["url"], f"blob:{site.ports['url']}"
        # Without motion the video starts paused, which leaves the processor to the server.
        context = stack.enter_context(
            browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        )
        context.on("weberror", lambda failure: errors.append(failure.error))
        context.on("request", lambda r: r.url.startswith(own) or strays.append(r.url))
        page = context.new_page()
        page.goto(own[0])
        return page

    with ExitStack() as stack:
        yield visit
    assert (errors, strays) == ([], [])


@pytest.fixture(scope="module")
def site():
    with serving("web") as server:
        yield server


def shoot(page, screen):
    page.screenshot(path=SCREENSHOTS / f"{screen}.png")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def enter(page, label, text):
    field = page.get_by_label(label).first
    field.fill(text)
    field.blur()
    expect(field).not_to_have_class("unsaved")


def answer(page, choice, text=None):
    if text:
        page.locator("dialog input").fill(text)
    page.locator("dialog").get_by_role("button", name=choice).click()


def drag(page, tool, start, end):
    page.get_by_label("Dragging").select_option(tool)
    stage = page.locator("#stage").bounding_box()
    points = [
        (stage["x"] + x * stage["width"], stage["y"] + y * stage["height"]) for x, y in (start, end)
    ]
    page.mouse.move(*points[0])
    page.mouse.down()
    page.mouse.move(*points[1], steps=4)
    page.mouse.up()


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value


def analysed(page, count):
    expect(page.locator("#videos li")).to_have_count(count)
    expect(page.locator("#verdicts:not(.partial) dd").first).to_be_visible()


def new_case(page, patient=None):
    before = page.url
    press(page, "New case")
    page.wait_for_url(lambda url: url != before)
    expect(page.locator("#whose")).to_have_text("No patient ID")
    if patient:
        enter(page, "Patient ID", patient)


def sign_in(page, account):
    page.get_by_label("Account").fill(account)
    page.get_by_label("Password").fill(PASSWORD)
    shoot(page, "sign-in")
    press(page, "Sign in")


@pytest.mark.parametrize("analysis", ["embedded", "through a gateway"])
def test_two_readers_take_a_sample_to_an_amended_signed_report(
    visit, analysis, healthy, healthy_cine, tmp_path
):
    add_accounts(tmp_path / "store", first="admin", second="reader")
    short = writers.cine(tmp_path / "short.cine", healthy.frames[:9])
    with ExitStack() as stack:
        options = ["--store", tmp_path / "store", "--lab-name", "A test's lab"]
        if analysis != "embedded":
            options += ["--server", stack.enter_context(serving("all")).address]
        site = stack.enter_context(serving("web", *options))
        first, second = visit(site), visit(site)
        sign_in(first, "first")
        new_case(first, "0042")
        enter(first, "Name", "Dvořák, Иванов")
        enter(first, "Born", "2019-01-02")
        first.locator("#files").set_input_files([healthy_cine, short])
        analysed(first, 2)
        expect(first.locator("#advice")).to_have_text(
            re.compile("1 of 6 usable edges.*too few beats.*No top view yet")
        )
        expect(first.locator("#clock")).to_contain_text("Frame")
        shoot(first, "sample")

        tab(first, "Edge")
        first.get_by_label("Label of region 1").select_option("abnormal")
        first.get_by_label("Dyskinesia").select_option("1")
        first.get_by_label("Damage").select_option("intact")
        expect(first.locator("#undo")).to_have_attribute("title", re.compile("damage intact"))
        press(first, "Undo")
        expect(first.get_by_label("Damage")).to_have_value("")
        shoot(first, "edge")
        tab(first, "Report")
        first.get_by_label("Conclusion", exact=False).last.select_option("inconclusive")
        press(first, "Ask for a second read")
        expect(first.locator("#case-status")).to_have_text("second read")

        sign_in(second, "second")
        expect(second.locator("#worklist tbody")).to_contain_text("second read")
        expect(second.locator("#worklist tbody")).not_to_contain_text("inconclusive")
        second.get_by_role("link", name="Dvořák").click()
        tab(second, "Report")
        expect(second.locator("#verdicts dd")).to_have_count(0)
        second.get_by_label("Your conclusion").select_option("normal")
        shoot(second, "second-read")
        press(second, "Give the second read")
        expect(second.locator("#verdicts")).to_contain_text("inconclusive")

        # Both write the comment. The later one is told, and keeps what they typed.
        first.locator("[data-review=comment]").fill("Mine.")
        second.locator("[data-review=comment]").fill("One stiff cell.")
        second.locator("[data-review=comment]").blur()
        expect(second.locator(".unsaved")).to_have_count(0)
        first.locator("[data-review=comment]").blur()
        expect(first.locator("#errors")).to_contain_text(re.compile("changed"))
        expect(first.locator("[data-review=comment]")).to_have_value("Mine.")
        first.close()

        press(second, "Sign")
        answer(second, "Sign the report")
        expect(second.locator("#standing")).to_contain_text("Signed by Second Person")
        signed = download(second, "PDF").path().read_bytes()
        press(second, "Amend")
        answer(second, "Begin the amendment", "The culture was normal.")
        second.locator("[data-review=conclusion]").select_option("normal")
        press(second, "Sign")
        answer(second, "Sign the report")
        expect(second.locator("#standing")).to_contain_text("Version 2 supersedes version 1")
        shoot(second, "report")
        amended = download(second, "PDF")
        amended.save_as(SCREENSHOTS / "report.pdf")
        tab(second, "History")
        assert download(second, "PDF of version 1").path().read_bytes() == signed
        expect(second.locator("#trail")).to_contain_text("First Person undid")
        shoot(second, "history")

        new_case(second, "0042")
        second.get_by_role("link", name="All samples").click()
        expect(second.locator("#samples tr", has_text="Status").locator("td")).to_have_text(
            ["signed", "new"]
        )
        shoot(second, "samples")
        second.get_by_role("link", name="Worklist").click()
        expect(second.locator("#worklist tbody tr")).to_have_count(2)
        shoot(second, "worklist")
        second.get_by_label("Search").fill("dvorak")
        expect(second.locator("#worklist tbody tr")).to_have_count(1)

    assert amended.suggested_filename == "Dvořák_Иванов_0042-report.pdf"
    text = " ".join(
        " ".join(page.extract_text() for page in pypdf.PdfReader(amended.path()).pages).split()
    )
    for part in (
        *(
            "A test's lab",
            "Dvořák, Иванов",
            "2019-01-02",
            "Signed by Second Person",
            "One stiff cell.",
        ),
        *("Machine's verdict Normal", "Region 1 is labelled abnormal", "The culture was normal."),
    ):
        assert part in text
    assert not re.search("0042\\b.*\\.cine|Dvo|first|second", site.text)


def test_a_reader_changes_regions_behind_a_token(visit, healthy, small_cine, tmp_path):
    movie = writers.movie(tmp_path / "<b>edge & 1.avi", healthy.frames, 30)
    with serving("web", env=os.environ | {"CILIA_TOKEN": TOKEN}) as site:
        page = visit(site)
        page.get_by_label("Access token").fill(TOKEN)
        press(page, "Sign in")
        new_case(page, "<i>0042")
        page.locator("#files").set_input_files(movie)
        expect(page.locator("#videos")).to_contain_text("Enter the camera's capture rate")
        enter(page, "Capture rate", "200")
        analysed(page, 1)
        page.locator("#files").set_input_files(small_cine)
        analysed(page, 2)
        expect(page.locator("#name")).to_have_text(movie.name)

        tab(page, "Edge")
        found = page.locator("#regions li").count()
        page.get_by_role("button", name="Reject").first.dblclick()
        expect(page.locator("#findings")).to_contain_text("The user rejected")
        drag(page, "regions", (0.02, 0.02), (0.25, 0.125))
        expect(page.locator("#findings")).to_contain_text("The user drew")
        page.locator("#boxes g").first.press("ArrowDown")
        expect(page.locator("#findings")).to_contain_text("The user moved")
        page.reload()
        expect(page.locator("#regions li")).to_have_count(found)
        tab(page, "Report")
        report = from_json(download(page, "JSON").path().read_bytes())

        tab(page, "Edge")
        press(page, "Add a region")
        expect(page.get_by_label(f"Region {found + 1}", exact=True)).to_be_focused()
        above_every_outline = page.locator("#boxes g:last-of-type ~ text")
        expect(above_every_outline).to_have_text([str(n + 1) for n in range(found + 1)])

    edited, untouched = report.videos
    assert (report.patient, edited.name, edited.fps) == ("<i>0042", movie.name, 200)
    moved, drawn, rejected = edited.region_edits
    assert moved.after.y > moved.before.y
    assert (drawn.after.x, drawn.after.y, drawn.after.width, drawn.after.height) == (5, 5, 59, 27)
    assert not rejected.HasField("after")
    assert not untouched.regions_chosen


def test_the_viewer_steps_counts_and_measures(visit, site, healthy_cine, tmp_path):
    page = visit(site)
    new_case(page)
    page.route("**/frames?*", lambda route: route.abort(), times=2)  # the player must recover
    top = writers.cine(tmp_path / "top.cine", film(fps=200))
    page.locator("#files").set_input_files([healthy_cine, top])
    analysed(page, 2)
    page.get_by_label("Whole recording").check()
    page.get_by_label("Frame", exact=True).fill("0")
    press(page, "Previous frame")
    expect(page.locator("#clock")).to_contain_text("Frame 159 of 160")
    page.keyboard.press("m")
    for _ in range(4):
        page.keyboard.press("Shift+ArrowLeft")
    page.keyboard.press("m")
    page.get_by_label("beats").fill("2")
    expect(page.locator("#counted")).to_have_text("Frames 159 to 119: 10.0 Hz")
    press(page, "Keep in the report")
    tab(page, "Edge")
    expect(page.locator("#findings")).to_contain_text("By counting beats: 10.0 Hz")

    page.get_by_label("Stabilise").check()
    page.get_by_label("Overlay").select_option("frequency")
    drag(page, "line", (0.2, 0.45), (0.8, 0.45))
    expect(page.locator("#kymograph img")).to_have_js_property("naturalWidth", 160)
    expect(page.locator("#layer")).not_to_have_js_property("naturalWidth", 0)
    press(page, "Zoom in")
    shoot(page, "kymograph")
    press(page, "Loop")
    expect(page.locator("#whole-frame")).to_be_visible()
    assert download(page, "Export clip").suggested_filename == "healthy.cine.mp4"
    assert 0 < page.locator("canvas").evaluate("canvas => canvas.width") < 256
    press(page, "Pause")
    press(page, "top.cine")
    expect(page.get_by_label("Overlay").locator("option")).to_contain_text(["Activity map"])
    expect(page.locator("#layer")).to_have_js_property("complete", True)
    expect(page.locator("#clock")).to_contain_text("Frame")
    shoot(page, "top-view")


def test_two_patients_are_never_mixed_up(visit, site, small_cine):
    page = visit(site)
    new_case(page, "mistyped")
    page.locator("#files").set_input_files(small_cine)
    analysed(page, 1)
    tab(page, "Report")
    twin = page.context.new_page()
    twin.goto(page.url)
    twin.get_by_label("Patient ID").fill("one")
    twin.get_by_label("Patient ID").blur()
    answer(twin, "Correct the ID")
    expect(twin.locator("#whose")).to_have_text("one")
    twin.get_by_label("Specimen").fill("typed")
    twin.reload()
    expect(twin.locator("#about")).to_have_text("typed")
    twin.get_by_label("Patient ID").fill("two")
    twin.get_by_label("Patient ID").blur()
    answer(twin, "Begin a new case")
    expect(twin.locator("#whose")).to_have_text("two")
    expect(twin.locator("#videos li")).to_have_count(0)

    press(page, "PDF")  # this tab still shows the mistyped ID
    expect(page.locator("#errors")).to_contain_text("has changed since you last saw it")
    expect(page.locator("#whose")).to_have_text("one")
    assert download(page, "PDF").suggested_filename == "one_typed-report.pdf"


def test_uploads_stay_apart_and_each_failure_is_named(visit, site, healthy, small_cine, tmp_path):
    page = visit(site)
    new_case(page)
    page.route(re.compile(r"name=(a\.cine|b\.cine|half.*5)"), lambda route: route.abort())
    for index, name in enumerate(["1/edge", "2/edge", "3/half"]):
        (tmp_path / name).parent.mkdir()
        page.locator("#folder").set_input_files(
            writers.images(tmp_path / name, healthy.frames[index : 9 + index, :40, :40])
        )
    content = {"mimeType": "application/octet-stream", "buffer": small_cine.read_bytes()}
    page.locator("#files").set_input_files([{"name": f"{name}.cine", **content} for name in "ab"])
    expect(page.locator("#errors p")).to_contain_text(["half/", "a.cine", "b.cine"])
    expect(page.locator("#videos button.plain")).to_have_text(["edge", "edge (2)"])
    enter(page, "Capture rate", "200")
    analysed(page, 2)
    tab(page, "Edge")
    press(page, "Exclude")
    answer(page, "Exclude it", "Debris.")
    expect(page.locator("#videos li").first).to_contain_text("excluded")
    page.get_by_role("button", name="Remove the video").dblclick()
    answer(page, "Remove it", "Another patient's.")
    analysed(page, 1)
    expect(page.locator("#changes")).to_contain_text("edge was removed")
    page.locator("#files").set_input_files(
        {"name": "notes", "mimeType": "text/plain", "buffer": b"text"}
    )
    press(page, "Remove")
    answer(page, "Remove it")
    expect(page.locator("#changes")).to_contain_text("notes was removed")


def test_the_html_report_keeps_its_colour_scale_on_a_phone(browser, client, small_cine, tmp_path):
    client.analyze(small_cine, out=tmp_path)
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    scale = page.locator(".bar img").bounding_box()
    assert scale["width"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") == 375
