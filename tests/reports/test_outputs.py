import csv
import json
import re
import shutil
from html.parser import HTMLParser

import edits
import numpy as np
import pypdf
import pytest
import tifffile
import writers

from cilia_client import InputError
from cilia_training.simulator.cine import write_cine

FORMATS = "html", "pdf", "csv"
NAME = "<img src=x onerror=alert(1)>&amp;.cine"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def written(client, healthy_cine, tmp_path_factory):
    root = tmp_path_factory.mktemp("written")
    video = shutil.copy(healthy_cine, root / NAME)
    out = root / "out"
    return out, client.analyze(video, patient="=1+1<script>../x", out=out, formats=FORMATS)


def test_the_page_is_self_contained_and_in_order(written):
    out, report = written
    page = Page(out / "report.html")
    assert all(source.startswith("data:image/") for source in page.sources)
    assert len(page.sources) == 3 + 2 * len(report.videos[0].regions)
    parts = report.reasons[0], "Beat frequency", "Region 1", "Provenance", report.videos[0].sha256
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)


def test_users_text_stays_text_in_every_format(written):
    out, report = written
    page = Page(out / "report.html")
    assert "script" not in page.tags
    (sheet,) = pypdf.PdfReader(out / "report.pdf").pages
    for text in page.text, sheet.extract_text():
        assert report.patient in text
        assert NAME in text
    for name in "patients", "videos", "regions":
        assert {row["patient"] for row in table(out / f"{name}.csv")} == {f"'{report.patient}"}
    assert {path.name for path in out.parent.iterdir()} == {"out", NAME}


def test_tables_hold_the_reports_numbers(written):
    out, report = written
    rates_hz = [float(row["cbf_hz"]) for row in table(out / "regions.csv")]
    assert rates_hz == pytest.approx([r.cbf_hz for r in report.videos[0].regions], rel=1e-5)
    assert json.loads((out / "report.json").read_text())["cbf_hz"] == report.cbf_hz


def test_the_tiffs_lie_on_the_true_cilia(written, healthy):
    mask, hz = (
        tifffile.imread(written[0] / f"video-1-{name}.tif") for name in ("mask", "frequency")
    )
    assert edits.iou(mask == 255, healthy.cilia) > 0.7
    assert edits.iou(np.isfinite(hz), healthy.cilia) > 0.6
    assert np.nanmedian(hz) == pytest.approx(healthy.cbf_hz, abs=0.3)


def test_many_videos_fit_two_pages_whatever_became_of_them(client, healthy, healthy_cine, tmp_path):
    shorts = [
        writers.cine(tmp_path / f"{'long ' * 20}{n}.cine", healthy.frames[:5]) for n in range(30)
    ]
    client.analyze([healthy_cine, *shorts], out=tmp_path / "out", formats=FORMATS)
    assert len(pypdf.PdfReader(tmp_path / "out" / "report.pdf").pages) == 2
    assert len(re.findall("too few beats", Page(tmp_path / "out" / "report.html").text)) == 60


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("a", ""), ("", "")])
def test_another_patients_report_is_never_replaced(client, healthy, tmp_path, first, second):
    one, other = (writers.cine(tmp_path / f"{n}.cine", healthy.frames[:n]) for n in (5, 6))
    client.analyze(one, patient=first, out=tmp_path)
    before = (tmp_path / "report.json").read_bytes()
    with pytest.raises(InputError, match="another patient's"):
        client.analyze(other, patient=second, out=tmp_path)
    assert (tmp_path / "report.json").read_bytes() == before


def test_a_new_analysis_leaves_no_page_of_the_old_one(client, healthy, tmp_path):
    video = writers.cine(tmp_path / "a.cine", healthy.frames[:5])
    client.analyze(video, out=tmp_path, formats=FORMATS)
    client.analyze(video, out=tmp_path, formats=[])
    assert {path.name for path in tmp_path.iterdir()} == {"a.cine", "report.json"}


def test_the_first_screen_says_what_a_clinician_must_know(client, healthy, tmp_path):
    frames = healthy.frames[:100, 48:208, 48:208]
    write_cine(tmp_path / "slow.cine", frames, 100)
    write_cine(tmp_path / "fast.cine", frames[::-1], 220)
    videos = [tmp_path / "slow.cine", tmp_path / "fast.cine"]
    client.analyze(videos, out=tmp_path / "out", formats=["html"])
    text = Page(tmp_path / "out" / "report.html").text
    first_screen = text[: text.index("Video 1")]
    assert re.search(r"edges from [45]\.\d to 1[01]\.\d Hz", first_screen)
    for expected in "not validated on patients", "2 of 2 usable", "3 to 18 Hz", "(estimate)":
        assert expected in first_screen
    assert "How far a tip travels in a second" in text
