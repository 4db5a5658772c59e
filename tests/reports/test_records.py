"""DICOM and FHIR, judged by other people's validators."""

import base64
import json
import re
import subprocess
from datetime import date
from pathlib import Path

import highdicom
import pydicom
import pypdf
import pytest
import writers
from fhir.resources.R4B.bundle import Bundle
from programs import installed, run

from cilia_client import Identity, InputError
from cilia_reports import codes
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.recording import Setup, simulate

BOTH = "dicom", "fhir"


@pytest.fixture(scope="module")
def videos(healthy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    writers.study_video(folder / "a.dcm", healthy.frames)
    writers.study_video(folder / "b.dcm", healthy.frames[:5], InstanceNumber=2)
    return folder


@pytest.fixture(scope="module", params=["dicom input", "options", "nothing known"])
def written(request, client, videos, healthy, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    if request.param == "dicom input":
        return client.analyze(videos, out=out, formats=BOTH), out
    if request.param == "nothing known":
        video = writers.cine(out / "short.cine", healthy.frames[:5])
        return client.analyze(video, out=out, formats=BOTH), out
    video = writers.cine(out / "Жи_[1].cine", simulate(Setup(pattern=Pattern.IMMOTILE)).frames)
    identity = Identity("Ñu^Жи", date(2019, 1, 2), "M", "urn:oid:2.25.9", "A1", "2.25.5")
    return client.analyze(video, patient="7", identity=identity, out=out, formats=BOTH), out


def resources(out, kind):
    entries = json.loads((out / "report.fhir.json").read_text())["entry"]
    return [e["resource"] for e in entries if e["resource"]["resourceType"] == kind]


def test_dciodvfy_finds_no_error(written):
    report, out = written
    files = list(out.glob("*.dcm"))
    assert len(files) == 2 + len(report.videos)
    for file in files:
        result = subprocess.run([installed("dciodvfy"), file], capture_output=True)
        assert not re.findall(rb"(?m)^.*Error.*$", result.stderr)
        assert result.returncode == 0


def test_dsrdump_reads_the_verdict(written):
    report, out = written
    result = subprocess.run([installed("dsrdump"), out / "report.sr.dcm"], capture_output=True)
    assert result.returncode == 0
    assert not re.findall(rb"(?m)^E:.*", result.stderr)
    value = {"normal": "17621005", "abnormal": "263654008"}.get(report.verdict, report.verdict)
    assert f'"Ciliary motion verdict")=({value},'.encode() in result.stdout


def test_the_structured_report_holds_the_frequency_and_each_region(written):
    report, out = written
    content = highdicom.sr.srread(out / "report.sr.dcm").content
    patient = content.get_image_measurement_groups()[0]
    hz = [m.value for m in patient.get_measurements() if m.name.value == "cbf"]
    assert hz == ([pytest.approx(report.cbf_hz, abs=0.005)] if report.HasField("cbf_hz") else [])
    regions = [region for video in report.videos for region in video.regions]
    assert len(content.get_planar_roi_measurement_groups()) == len(regions)


def test_the_bundle_is_valid_and_refers_only_to_itself(written):
    report, out = written
    text = (out / "report.fhir.json").read_text()
    bundle = Bundle.model_validate_json(text)
    assert set(re.findall(r'"reference": "(.*?)"', text)) < {e.fullUrl for e in bundle.entry}
    assert not re.search(r': (""|\[\]|\{\}|null)', text)
    (summary,) = resources(out, "DiagnosticReport")
    assert summary["status"] == "preliminary"
    assert base64.b64decode(summary["presentedForm"][0]["data"]).startswith(b"%PDF")
    concluded = {concept["coding"][0]["code"] for concept in summary["conclusionCode"]}
    assert (
        concluded
        == {
            "normal": {"17621005"},
            "abnormal": {"263654008", "HP:0012262", "HP:0012263"},
            "insufficient": {"insufficient"},
        }[report.verdict]
    )
    values = [o["valueQuantity"] for o in resources(out, "Observation") if "valueQuantity" in o]
    assert all(value["system"] == "http://unitsofmeasure.org" for value in values)
    assert bool(values) == (report.verdict != "insufficient")


def test_results_join_the_sources_patient_and_study_under_lasting_uids(client, videos, tmp_path):
    def uids(out):
        assert client.analyze(videos, out=out, formats=BOTH).patient == "4711"
        objects = [pydicom.dcmread(file) for file in out.glob("*.dcm")]
        assert {(o.PatientID, str(o.PatientName), o.StudyInstanceUID) for o in objects} == {
            ("4711", "Müller^Zoë", "2.25.1")
        }
        return {o.SOPInstanceUID for o in objects}, resources(out, "DiagnosticReport")[0]

    (first, summary), (second, again) = uids(tmp_path / "1"), uids(tmp_path / "2")
    assert first == second
    assert summary["identifier"] == again["identifier"]
    assert summary["subject"]["identifier"] == {"value": "4711"}
    document = pydicom.dcmread(tmp_path / "1" / "report.pdf.dcm")
    assert document.EncapsulatedDocument.startswith(b"%PDF")


def test_the_options_give_the_identity(small_cine, tmp_path):
    given = "--patient", "7", "--patient-name", "A^B", "--birth-date", "2019-01-02", "--sex", "f"
    arguments = "analyze", small_cine, *given, "--out", tmp_path
    assert run("cilia-client", *arguments).returncode == 2
    assert run("cilia-client", *arguments, "--format", "dicom").stderr == ""
    sr = pydicom.dcmread(tmp_path / "report.sr.dcm")
    assert (sr.PatientID, sr.PatientName, sr.PatientBirthDate, sr.PatientSex) == (
        ("7", "A^B", "20190102", "F")
    )


@pytest.mark.parametrize(
    "other",
    [{"PatientID": "4712"}, {"PatientName": "Müller^Max"}, {"PatientBirthDate": "20200301"}],
)
def test_videos_of_different_patients_are_never_pooled(client, healthy, videos, tmp_path, other):
    second = writers.study_video(tmp_path / "c.dcm", healthy.frames[:5], **other)
    with pytest.raises(InputError, match=r"b\.dcm and c\.dcm are of different patients"):
        client.analyze([videos / "b.dcm", second])


def test_the_spelling_of_a_name_makes_no_other_patient(client, healthy, videos, tmp_path):
    spelled = {"PatientName": "MÜLLER^ZOË^^", "SpecificCharacterSet": "ISO_IR 192"}
    second = writers.study_video(tmp_path / "c.dcm", healthy.frames[:6], **spelled)
    assert len(client.analyze([videos / "b.dcm", second]).videos) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"patient": "4712"}, "PatientID 4711"),
        ({"identity": Identity(study_uid="2.25.3")}, "StudyInstanceUID"),
        ({"identity": Identity(study_uid="1.02")}, "DICOM UID"),
        ({"identity": Identity(issuer="a\\b")}, "backslash"),
    ],
)
def test_an_identity_that_cannot_be_filed_is_refused(client, videos, tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        client.analyze(videos, out=tmp_path, formats=BOTH, **given)
    assert not list(tmp_path.iterdir())


def test_results_beside_the_videos_are_not_taken_for_videos(client, healthy, tmp_path):
    writers.study_video(tmp_path / "a.dcm", healthy.frames[:5])
    for _ in range(2):
        assert len(client.analyze(tmp_path, out=tmp_path / "out", formats=BOTH).videos) == 1


def test_the_commands_pdf_says_whose_it_is_and_a_pseudonyms_does_not(
    client, videos, small_cine, tmp_path
):
    def text(out):
        return " ".join(page.extract_text() for page in pypdf.PdfReader(out / "report.pdf").pages)

    given = {
        "--patient-name": "Dvořák^Иванов",
        "--birth-date": "2019-01-02",
        "--accession": "A77",
        "--specimen": "S-1",
        "--collected": "2026-03-04",
        "--lab-name": "Λ Lab",
    }
    options = [word for pair in given.items() for word in pair]
    run("cilia-client", "analyze", small_cine, *options, "--out", tmp_path / "a", "--format", "pdf")
    for part in *given.values(), "Analysed", "Preliminary":
        assert part.replace("^", ", ") in text(tmp_path / "a")
    for out, pseudonym in ("b", ""), ("c", "P1"):
        client.analyze(
            videos / "b.dcm",
            patient=pseudonym,
            pseudonymised=bool(pseudonym),
            out=tmp_path / out,
            formats="pdf",
        )
    assert ["Müller, Zoë" in text(tmp_path / out) for out in "bc"] == [True, False]


def test_each_local_code_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "codes.md").read_text()
    named = [value for value in vars(codes).values() if isinstance(value, codes.Code)]
    named += [*codes.OUTCOMES.values(), *codes.PATTERNS.values()]
    assert not [code.value for code in named if f"`{code.value}`" not in page]
    assert codes.NAMESPACE.urn in page
    assert f"2.25.{codes.NAMESPACE.int}" in page
