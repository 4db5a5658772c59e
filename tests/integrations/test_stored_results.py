"""What version 0.2.0 stored still opens.

The archive holds what that version wrote from simulated video: a Report, a batch's results with
their cohort, and a DICOM node's storage with one study delivered and one still waiting.
"""

import csv
import json
import tarfile
from pathlib import Path

import pydicom
import pytest
from dicom_peers import counting_pacs, findings, reports, running_node, send
from google.protobuf.json_format import MessageToDict
from programs import run, until

from cilia_client import open_report


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / "version-0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def assert_holds(now, then):
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def test_a_report_opens_with_every_value(stored):
    report = open_report(stored / "report.json")
    assert (report.patient, report.verdict, report.conditions.temperature_c) == (
        "0042",
        "normal",
        37,
    )
    now = MessageToDict(
        report, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    assert_holds(now, json.loads((stored / "report.json").read_text()))


def test_a_batch_goes_on_in_its_folder_and_keeps_each_earlier_report(stored):
    out = stored / "results"
    earlier = {path.read_bytes() for path in out.glob("*/**/report.*")}
    options = "--out", out, "--fps", 200, "--format", "csv"
    result = run("cilia-client", "batch", stored / "cohort", *options)
    assert result.returncode == 0, result.stderr
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        assert [(row["patient"], row["error"]) for row in csv.DictReader(file)] == [
            ("1", ""),
            ("2", ""),
        ]
    assert earlier < {path.read_bytes() for path in out.glob("*/**/report.*")}
    assert open_report(out / "1" / "outdated").videos[0].frames == 2
    assert open_report(out / "1" / "outdated-2").videos[0].frames == 3


def test_a_node_delivers_what_was_waiting_and_continues_what_was_delivered(stored):
    (first,) = stored.glob("store/studies/*/report.sr.dcm")
    (video,) = first.parent.glob("videos/*.dcm")
    first_uid, late = pydicom.dcmread(first).SOPInstanceUID, pydicom.dcmread(video)
    late.SOPInstanceUID, late.PixelData = "2.25.9", late.PixelData[::-1]
    late.save_as(stored / "late.dcm")
    with counting_pacs() as (port, received), running_node(stored / "store", port) as node:
        assert send(node, video) == [0]
        until(lambda: node.events("done"))
        assert send(node, stored / "late.dcm") == [0]
        until(lambda: len(node.events("done")) == 2)
    waiting, continued = reports(received)
    assert [(r.StudyInstanceUID, findings(r)[2]) for r in (waiting, continued)] == [
        ("2.25.8", 1),
        ("2.25.1", 2),
    ]
    assert first_uid in str(continued.PredecessorDocumentsSequence[0])
