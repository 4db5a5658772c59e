import shutil

import numpy as np
import pytest
from programs import run
from scipy.stats import binomtest
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.svm import NuSVC

from cilia_client import Client
from cilia_core.intervals import wilson
from cilia_core.model.bundle import Bundle
from cilia_gateway import OFFSET_DEG, AngleInputs
from cilia_training.angle import Example, fit_angle_model
from cilia_training.bundles import Trained, write_bundle, write_calibration
from cilia_training.classifier.chi_square import ChiSquareSVM
from cilia_training.classifier.stored import StoredRegions
from cilia_training.classifier.tuning import fit_band


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    assert (
        run("cilia-train", "simulate-cohort", folder, "--patients", 16, "--seed", 7).returncode == 0
    )
    return folder / "cohort.csv"


def test_the_kernel_is_the_weighted_sum_of_scikit_learns():
    rng = np.random.default_rng(0)
    blocks = [rng.dirichlet(np.ones(size), 60) for size in (5, 9)]
    abnormal = blocks[0][:40, 0] > 0.15
    kernel = sum(
        weight * chi2_kernel(b, b[:40], gamma=-40 * 39 / additive_chi2_kernel(b[:40]).sum())
        for weight, b in zip((0.7, 0.3), blocks, strict=True)
    )
    expected = NuSVC(nu=0.35, kernel="precomputed").fit(kernel[:40], abnormal)
    samples = np.hstack(blocks)
    actual = ChiSquareSVM((5, 9), (0.7, 0.3), 0.35).fit(samples[:40], abnormal)
    np.testing.assert_allclose(
        actual.decision_function(samples[40:]), expected.decision_function(kernel[40:]), atol=1e-4
    )


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (66, 75), (20, 20)])
def test_wilson_intervals_match_scipy(successes, trials):
    estimate = wilson(successes, trials)
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module", params=["default", "paper"])
def fitted(request, cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp(request.param)
    options = "--preset", request.param, "--folds", 4, "--repeats", 1, "--from-scratch", "--force"
    result = run("cilia-train", "classifier", cohort, "--out", out, *options)
    assert result.returncode == 0, result.stderr
    assert "sensitivity over all patients" in result.stdout
    return request.param, Bundle.load(out)


def test_a_cohort_trains_a_bundle_that_serves(fitted, healthy_cine):
    preset, bundle = fitted
    assert bundle.segmenter == Bundle.load().segmenter
    counts = bundle.classifier.scores["counts"]
    right = counts["normal"]["normal"] + counts["abnormal"]["abnormal"]
    assert right > 0.7 * (right + counts["normal"]["abnormal"] + counts["abnormal"]["normal"])
    assert len(bundle.classifier.parameters["histograms"]) == (4 if preset == "paper" else 6)
    assert len(list((bundle.folder / "plots").glob("*.png"))) == 3
    stored = StoredRegions.read(bundle)
    assert len(stored) == bundle.classifier.training["regions"]
    np.testing.assert_allclose(stored.vectors[:, :100].sum(axis=1), 1, atol=0.02)
    report = Client(models=bundle.folder).analyze(healthy_cine)
    assert (report.verdict, report.provenance.bundle.preset) == ("normal", preset)


def test_a_validation_line_is_void_for_other_weights(fitted, tmp_path):
    _, bundle = fitted
    assert "cross-validated by patient, it called" in bundle.info.validation
    write_calibration(tmp_path / "tuned", bundle, {"vote.stiff_up_to_deg": (10, "By hand.")})
    segmenter = Trained("segmenter", {"segmenter.onnx": b"other"}, {}, {}, "")
    write_bundle(tmp_path / "segmented", bundle, segmenter)
    edited = shutil.copytree(bundle.folder, tmp_path / "edited") / "manifest.json"
    edited.write_text(edited.read_text().replace('"value": 0.75', '"value": 0.6'))
    for changed in tmp_path.iterdir():
        assert "Classifier: not validated" in Bundle.load(changed).info.validation


def test_a_bundle_is_scored_on_a_cohort(cohort, tmp_path):
    result = run("cilia-train", "evaluate", "classifier", cohort, "--roc", tmp_path / "roc.png")
    for expected in "16 patients", "sensitivity", "specificity", "inconclusive", "By regions":
        assert expected in result.stdout
    assert (tmp_path / "roc.png").exists()


@pytest.mark.parametrize("rows", [np.s_[1:7], np.s_[1::2]], ids=["too small", "one class"])
def test_a_cohort_that_cannot_teach_is_refused(cohort, rows, tmp_path):
    lines = cohort.read_text().splitlines()
    (part := cohort.with_name("part.csv")).write_text("\n".join([lines[0], *lines[rows]]))
    result = run("cilia-train", "classifier", part, "--from-scratch", "--out", tmp_path / "b")
    assert (result.returncode, "At least 5 of each" in result.stderr) == (1, True)


def test_the_band_of_doubt_is_where_the_classes_overlap():
    # Unit Gaussians at -1 and 1 have log odds of 2x, which give 45% at -0.10 and 60% at 0.20.
    abnormal = np.arange(20_000) % 2 == 1
    scores = np.random.default_rng(0).normal(np.where(abnormal, 1, -1))
    assert fit_band(scores, abnormal) == pytest.approx((-0.10, 0.20), abs=0.03)


def test_the_angle_model_recovers_a_known_law_and_its_scatter(monkeypatch):
    rng, examples = np.random.default_rng(0), []
    for size, speed in rng.random((1000, 2)):
        flaws = dict.fromkeys(["noise", "blur", "compression"], 0.0) | {"speed": speed}
        terms = flaws | {"intercept": 1, "amplitude": size, "turn": rng.random()}
        inputs = AngleInputs(terms, flaws | {"base": 1, "few_cilia": 0}, {"scale": 0})
        error = rng.normal(0, np.hypot(0.1, 0.3 * speed))
        examples.append(Example(inputs, np.exp(3 + 1.5 * size + error) - OFFSET_DEG))
    monkeypatch.setattr("cilia_training.angle._BAND_DEG", 1000)  # these angles are a fair sample
    monkeypatch.setattr("cilia_training.angle._HELD", 0.9)
    model = fit_angle_model(examples)
    found = [model[name] for name in ("intercept", "amplitude", "turn", "sd_base", "sd_speed")]
    assert found == pytest.approx([3, 1.5, 0, 0.1, 0.3], abs=0.04)


def test_too_few_angles_are_refused(cohort, tmp_path):
    lines = cohort.read_text().splitlines()
    cohort.with_name("two.csv").write_text("\n".join(lines[:3]))
    result = run("cilia-train", "angle", cohort.with_name("two.csv"), "--out", tmp_path / "b")
    assert (result.returncode, "At least 50" in result.stderr) == (1, True)
