import csv
import json
import re
import shutil

import pytest
from programs import run
from signing import sign_case

from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import Review, SecondRead
from cilia_core.cohort.labels import Meanings
from cilia_core.cohort.reading import read_cohort
from cilia_core.errors import InputError

SHEET = """Patient;Video;Diagnosis;CBF (Hz);Reader 1;Reader 2;Temp
a;a.cine;PCD unlikely;10,2 Hz;normal;normal;25
=<b>;b.cine;PCD;9.5;abnormal;normal;25
c;c.cine;secondary?;n/a;;;25
d;gone.cine;healthy;;;;25
e;e.cine;;10;;;25
"""


@pytest.fixture(scope="module")
def validated(healthy_cine, small_cine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for name in "abce":
        shutil.copy(healthy_cine if name in "ab" else small_cine, folder / f"{name}.cine")
    (folder / "lab.csv").write_text(SHEET)
    return folder, run("cilia-client", "validate", "lab.csv", "--out", "v", "--json", cwd=folder)


def test_every_patient_is_accounted_for(validated):
    folder, result = validated
    found = json.loads(result.stdout)
    assert [(p["patient"], p["label"], p["outcome"]) for p in found["patients"]] == [
        ("a", "normal", "agrees"),
        ("=<b>", "abnormal", "false normal"),
        ("c", None, "not scored"),
        ("d", "normal", "undecided"),
        ("e", None, "not scored"),
    ]
    called_normal = {"normal": 1, "abnormal": 0, "inconclusive": 0, "insufficient": 0}
    assert found["counts"] == {"normal": called_normal, "abnormal": called_normal}
    rates = {row["measure"]: (row["count"], row["patients"]) for row in found["accuracy"]}
    assert rates["specificity over all patients"] == (1, 2)
    assert rates["specificity over decisive verdicts"] == (1, 1)
    assert ["=<b>", "a"] in found["sharing_a_video"]
    with (folder / "v/validation-counts.csv").open(encoding="utf-8-sig") as file:
        assert sum(int(row["total"]) for row in csv.DictReader(file)) == 5
    assert (result.returncode, "patient d" in result.stderr) == (1, True)
    assert "could not be placed: 'secondary?'" in result.stderr


def test_the_page_is_offline_links_its_evidence_and_keeps_text_as_text(validated):
    out = validated[0] / "v"
    page = (out / "validation.html").read_text()
    links = set(re.findall(r'(?:href|src)="([^"]*)"', page))
    assert len(links) == 4
    assert all((out / link).is_file() for link in links)
    assert "=<b>" not in page
    assert "'=<b>" in (out / "validation-patients.csv").read_text()


def test_a_label_can_be_explained_without_a_second_analysis(validated):
    folder, _ = validated
    written = (folder / "v/patients/c/report.json").stat().st_mtime_ns
    options = "--out", "v", "--label", "Secondary?=normal"
    result = run("cilia-client", "validate", "lab.csv", *options, cwd=folder)
    assert "'secondary?' was read as normal" in result.stdout
    assert "could not be placed" not in result.stderr
    assert (folder / "v/patients/c/report.json").stat().st_mtime_ns == written


def test_a_cohort_with_no_known_label_is_refused_with_its_labels(tmp_path):
    (tmp_path / "lab.csv").write_text("patient,video,label\na,a.cine,1\nb,b.cine,0\n")
    result = run("cilia-client", "validate", tmp_path / "lab.csv")
    assert (result.returncode, "could not be placed: '0', '1'" in result.stderr) == (1, True)


def test_labels_are_placed_only_where_their_meaning_is_plain():
    expected = {
        "normal": ["Normal ", "non-PCD", "PCD highly unlikely", "No PCD"],
        "abnormal": ["PCD", "pcd_positive", "PCD highly likely"],
        "uncertain": ["Inconclusive"],
        None: ["", "PCD-", "PCD?", "not normal", "positive control", "1", "no", "possible PCD"],
    }
    for label, texts in expected.items():
        assert [Meanings().place(text) for text in texts] == [label] * len(texts)
    assert Meanings.parse(["PCD likely = uncertain"]).place("pcd likely") == "uncertain"
    with pytest.raises(InputError, match="two meanings"):
        Meanings.parse(["x=normal", "X=abnormal"])


def test_folders_may_have_the_labs_own_labels(tmp_path):
    for folder in "Healthy/p1", "PCD/p2", "group 3/p3":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.cine").touch()
    patients = read_cohort(tmp_path, Meanings.parse(["group 3=normal"]))
    assert {p.id: p.label for p in patients} == {"p1": "normal", "p2": "abnormal", "p3": "normal"}


def test_a_store_is_analysed_again_only_for_another_bundle(client, small_cine, tmp_path):
    # No analysis of this healthy video would give such a verdict.
    stored = Report(verdict="abnormal", provenance=client.describe(), videos=[{"fps": 200}])
    older = Report(verdict="abnormal", provenance={"bundle": {"id": "0"}}, videos=[{"fps": 200}])
    store, second = tmp_path / "store", SecondRead(conclusion="abnormal")
    sign_case(store, "a", small_cine, stored, Review(conclusion="abnormal"))
    sign_case(store, "a", small_cine, stored, Review(conclusion="normal"), second_read=second)
    sign_case(store, "b", small_cine, older, Review(conclusion="normal"))
    result = run("cilia-client", "validate", store, "--out", tmp_path / "v", "--json")
    found = json.loads(result.stdout)
    kept, anew = found["patients"]
    assert (kept["patient"], kept["outcome"]) == ("a", "false abnormal")
    assert (tmp_path / "v" / kept["evidence"]).read_bytes() == b"%PDF signed"
    assert anew["verdict"] == client.analyze(small_cine).verdict != "abnormal"
    assert [(row["count"], row["patients"]) for row in found["reader_agreement"]] == [(0, 1)]
