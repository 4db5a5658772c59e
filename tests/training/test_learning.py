"""A lab whose abnormal cilia sweep further than any that the first bundle was fitted on."""

import hashlib
import json
import re

import numpy as np
import pytest
from signing import sign_case
from typer.testing import CliRunner

from cilia.v1.image_pb2 import Box
from cilia.v1.report_pb2 import Report
from cilia.v1.review_pb2 import ChosenRegion, RegionLabel, Review, VideoReview
from cilia_client import Client
from cilia_core.cohort.labels import Meanings
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Preset
from cilia_training.bundles import Trained, write_bundle
from cilia_training.classifier.exchange import read_export
from cilia_training.classifier.guard import Comparison
from cilia_training.classifier.judging import Judge
from cilia_training.classifier.labs import Lab
from cilia_training.classifier.learning import parting_deg, regions_of
from cilia_training.classifier.outcomes import Outcome
from cilia_training.classifier.stored import REGIONS_FILE, StoredRegions
from cilia_training.cli import app
from cilia_training.simulator.beats import Pattern
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate

PATIENTS = 16


def train(*arguments):
    """In this process, which saves importing PyTorch for each command."""
    return CliRunner().invoke(app, list(map(str, arguments)))


def edge(seed, angle_deg, pattern=Pattern.STIFF):
    return simulate(
        Setup(seed, pattern, 9, 160, 80, 128, 128, 24, angle_deg=angle_deg, tilt_deg=10)
    ).frames


def export_lab(folder, seeds, healthy_deg, stiff_deg):
    rows = ["patient,video,label"]
    for seed in seeds:
        frames = edge(seed, stiff_deg) if seed % 2 else edge(seed, healthy_deg, Pattern.NORMAL)
        write_cine(folder / f"Dvorak-2026-03-{seed}.cine", frames, 160)
        rows.append(f"MRN-{seed},Dvorak-2026-03-{seed}.cine,{'PCD' if seed % 2 else 'healthy'}")
    (folder / "lab.csv").write_text("\n".join(rows))
    result = train("export", folder / "lab.csv", "--out", folder / "lab.json")
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return export_lab(tmp_path_factory.mktemp("St-Anna"), range(PATIENTS), 85, 40)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The shipped bundle with only a few regions to start from, which makes training quick."""
    folder = export_lab(tmp_path_factory.mktemp("base"), range(50, 54), 70, 15)
    patients = read_export(folder / "lab.json", Preset.DEFAULT)
    regions, shipped = StoredRegions.joined(list(map(regions_of, patients))), Bundle.load()
    old = shipped.classifier
    files = {name: shipped.read(name) for name in old.files} | {REGIONS_FILE: regions.to_bytes()}
    part = Trained("classifier", files, old.parameters, old.training, old.validation)
    write_bundle(folder / "bundle", shipped, part)
    return folder / "bundle"


def part_of(lab, path, rows, labels=None):
    content = json.loads((lab / "lab.json").read_text())
    content["patients"] = content["patients"][rows]
    for patient, label in zip(content["patients"], labels or [], strict=False):
        patient["label"] = label
    path.write_text(json.dumps(content))
    return path


def test_an_export_holds_no_identifier(lab):
    text = (lab / "lab.json").read_text()
    digests = [hashlib.sha256(path.read_bytes()).hexdigest()[:8] for path in lab.glob("*.cine")]
    words = " ".join(set(re.findall(r'"([^"]*)"', text)))
    assert [s for s in ("MRN", "Dvorak", "Anna", "2026", "cine", *digests) if s in words] == []
    assert re.fullmatch("[a-z_ -]+", words)  # so no date, number or hash is written as text
    assert max(run.count(",") for run in re.findall(r"\[[-\d.e,]+\]", text)) < 1000  # no image


def test_an_export_gives_the_verdicts_of_its_videos(lab, client):
    def outline(report):
        return round(report.measures.beat_angle_deg, 1), round(report.cbf_hz, 1), report.verdict

    exported = map(Judge.of(Bundle.load()), read_export(lab / "lab.json", Preset.DEFAULT))
    analysed = {outline(client.analyze(path)) for path in sorted(lab.glob("*.cine"))[:4]}
    assert analysed < {outline(outcome.report) for outcome in exported}


def test_a_lab_teaches_its_own_border(lab, base, tmp_path):
    result = train(
        "classifier", lab / "lab.json", "--from", base, "--out", tmp_path, "--repeats", 1
    )
    assert result.exit_code == 0, result.output
    bundle, first = Bundle.load(tmp_path), Bundle.load(base)
    assert bundle.classifier.scores["change in cost"]["value"] < 0
    assert bundle.classifier.scores["sensitivity over all patients"]["value"] > 0
    assert "of 8 abnormal" in bundle.info.validation
    assert len(StoredRegions.read(bundle)) > len(StoredRegions.read(first))
    assert bundle.calibration.vote.stiff_up_to_deg > first.calibration.vote.stiff_up_to_deg
    assert bundle.calibration.label != first.calibration.label
    with Client(models=tmp_path) as client:
        assert client.analyze(edge(99, 38), 160).verdict in ("abnormal", "inconclusive")

    again = train(
        "classifier",
        lab / "lab.json",
        "--from",
        tmp_path,
        "--out",
        tmp_path,
        "--force",
        "--folds",
        3,
    )
    assert f"fitted on {PATIENTS} of these patients" in again.output
    assert Bundle.load(tmp_path).classifier.training["regions"] == len(StoredRegions.read(bundle))


def test_shuffled_labels_are_written_only_by_force(lab, base, tmp_path):
    shuffled = part_of(lab, tmp_path / "s.json", np.s_[:], ["normal", "abnormal"] * PATIENTS)
    command = "classifier", shuffled, "--from", base, "--out", tmp_path / "b", "--repeats", 1
    result = train(*command)
    assert (result.exit_code, "Nothing was written" in result.output) == (1, True)
    assert not (tmp_path / "b").exists()
    assert train(*command, "--force").exit_code == 0
    assert "written by force" in Bundle.load(tmp_path / "b").info.validation


def test_exports_are_pooled_leaving_one_lab_out(lab, base, tmp_path):
    labs = [part_of(lab, tmp_path / f"{n}.json", np.s_[n::3]) for n in range(3)]
    result = train("classifier", *labs, "--from", base, "--out", tmp_path / "b", "--force")
    assert result.output.count("left out of the training") == 3
    assert "leaving out each of 3 labs" in Bundle.load(tmp_path / "b").info.validation
    twice = train("classifier", labs[0], lab / "lab.json", "--from", base, "--out", tmp_path / "c")
    assert (twice.exit_code, "share a recording" in twice.output) == (1, True)


def test_a_copy_of_a_patient_counts_once(lab, base, tmp_path):
    content = json.loads((lab / "lab.json").read_text())
    content["patients"] *= 2
    (twice := tmp_path / "twice.json").write_text(json.dumps(content))
    train("classifier", twice, "--from", base, "--out", tmp_path / "b", "--repeats", 0)
    assert Bundle.load(tmp_path / "b").classifier.training["patients"] == PATIENTS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"features":', '"features":9', "another version"),
        ('"amplitude":', '"amplitude":NaN,"x":', "damaged"),
    ],
)
def test_a_foreign_export_is_refused(lab, tmp_path, old, new, cause):
    (tmp_path / "a.json").write_text((lab / "lab.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_export(tmp_path / "a.json", Preset.DEFAULT)


def test_a_label_that_cannot_be_placed_stops_training(tmp_path):
    (tmp_path / "a.csv").write_text("patient,video,label\n1,a.cine,maybe\n2,b.cine,PCD?\n")
    with pytest.raises(InputError, match=r"could not be placed: 'PCD\?', 'maybe'"):
        Lab.open(str(tmp_path / "a.csv"), Meanings(), Preset.DEFAULT)


def test_the_guard_weighs_a_missed_patient_above_two_undecided():
    def outcomes(*verdicts):
        given = [*verdicts, *["abnormal"] * (6 - len(verdicts)), *["normal"] * 6]
        return [Outcome(str(n), n < 6, Report(verdict=v)) for n, v in enumerate(given)]

    missing, doubting = outcomes("normal"), outcomes("inconclusive", "inconclusive")
    assert "does worse" in Comparison(missing, doubting).objection
    assert Comparison(doubting, missing).objection == ""


def test_a_limit_moves_only_where_the_patients_contradict_it():
    angles_deg, abnormal = np.array([20, 40, 50, 70]), np.array([True, True, False, False])
    assert parting_deg(angles_deg, abnormal, 30) == pytest.approx(45, abs=0.5)
    assert parting_deg(angles_deg, abnormal, 42) == 42


def test_regions_and_edges_teach_what_their_reader_said(lab, client, tmp_path):
    video, bundle = lab / "Dvorak-2026-03-0.cine", Bundle.load()
    report = client.analyze(video)
    first, *others = (region.box for region in report.videos[0].regions)
    reviews = {
        "patient": VideoReview(),
        "region": VideoReview(labels=[RegionLabel(box=first, label="abnormal")]),
        "edge": VideoReview(label="abnormal"),
        "excluded": VideoReview(use="excluded", reason="damaged"),
        "rejected": VideoReview(regions=[ChosenRegion(box=Box(width=1, height=1))]),
    }
    for name, review in reviews.items():
        conclusion = "inconclusive" if name == "edge" else "normal"
        sign_case(tmp_path, name, video, report, Review(conclusion=conclusion, videos={0: review}))
    store = Lab.open(str(tmp_path), Meanings(), Preset.DEFAULT)
    described = store.describe(bundle, bundle.read("flow.onnx"), Preset.DEFAULT)
    assert {p.id: [abnormal for _, abnormal in p.lessons] for p in described} == {
        "patient": [False] + [False] * len(others),
        "region": [True] + [False] * len(others),
        "edge": [True] + [True] * len(others),
        "excluded": [],
        "rejected": [],
    }
