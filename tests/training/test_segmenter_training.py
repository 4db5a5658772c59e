from dataclasses import replace

import cv2
import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics
from typer.testing import CliRunner

from cilia_client import Client
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_training.cli import app
from cilia_training.intervals import patient_bootstrap, patient_folds
from cilia_training.segmenter import fit
from cilia_training.segmenter.exporting import export_segmenter
from cilia_training.segmenter.gabor import BANK, Gabor
from cilia_training.segmenter.index import read_index
from cilia_training.segmenter.metrics import five_metrics
from cilia_training.segmenter.mosaic import as_mosaic
from cilia_training.segmenter.networks import GaborChannel, ThesisUNet
from cilia_training.segmenter.recipes import ThesisRecipe
from cilia_training.simulator.recording import Setup, simulate


def train(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    lines = ["patient,image,mask"]
    for seed in range(5):
        made = simulate(Setup(2000 + seed, frames=1, width=128, height=128))
        cv2.imwrite(folder / f"{seed}.png", made.frames[0])
        cv2.imwrite(folder / f"{seed}-mask.png", np.uint8(2 * made.cilia + made.cells))
        lines.append(f"p{seed},{seed}.png,{seed}-mask.png")
    (folder / "index.csv").write_text("\n".join(lines))
    return folder / "index.csv"


def test_the_bank_is_numbered_as_in_the_thesis():
    assert len(BANK) == 54
    assert BANK[25] == Gabor(theta=np.pi / 2, sigma=1, wavelength=3 * np.pi / 4, gamma=0.05)


def test_the_gabor_channel_is_opencvs_filter():
    image = np.random.default_rng(0).random((20, 32), np.float32)
    kernel = cv2.getGaborKernel((9, 9), 1, np.pi / 2, 3 * np.pi / 4, 0.05, 0)
    expected = cv2.filter2D(
        image, -1, kernel / np.abs(kernel).sum(), borderType=cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(GaborChannel(25)(torch.tensor(image)[None])[0], expected, atol=1e-6)


def test_the_full_thesis_model_has_31_million_weights():
    with torch.device("meta"):
        assert round(sum(w.numel() for w in ThesisUNet(None, 64).parameters()) / 1e6) == 31


def test_a_mosaic_gives_each_crop_its_own_maps():
    crops = torch.rand(8, 2, 4, 4)
    torch.testing.assert_close(as_mosaic(torch.nn.Identity(), crops), crops)


def test_the_five_metrics_match_scikit_learn():
    predicted, truth = np.random.default_rng(0).random((2, 500)) > [[0.6], [0.7]]
    names = "jaccard", "accuracy", "f1", "precision", "recall"
    expected = [getattr(metrics, f"{name}_score")(truth, predicted) for name in names]
    assert five_metrics(predicted, truth) == pytest.approx(expected)


def test_more_frames_of_the_same_patients_do_not_narrow_an_interval():
    values, patients = np.linspace(0, 1, 10), np.arange(10)
    once, tenfold = (patient_bootstrap(values.repeat(n), patients.repeat(n)) for n in (1, 10))
    assert tenfold.high - tenfold.low == pytest.approx(once.high - once.low)


def test_no_patient_is_in_two_folds():
    patients = list("aabcccdefgg")
    assert len(set(zip(patients, patient_folds(patients, 3, 0), strict=True))) == 7


def test_masks_as_nifti_palette_or_binary_png_mean_the_same(tmp_path, healthy, healthy_cine):
    labels = np.uint8(2 * healthy.cilia + healthy.cells)
    nibabel.save(nibabel.Nifti1Image(labels.T[..., None], np.eye(4)), tmp_path / "a.nii.gz")
    palette = Image.frombytes("P", (256, 256), labels.tobytes())
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    palette.save(tmp_path / "b.png")
    cv2.imwrite(tmp_path / "c.png", np.uint8(255 * healthy.cilia))
    rows = [f"p,{healthy_cine},{mask}" for mask in ("a.nii.gz", "b.png", "c.png")]
    (tmp_path / "index.csv").write_text("\n".join(["patient,video,mask", *rows]))
    for example in read_index(tmp_path / "index.csv"):
        np.testing.assert_array_equal(example.labels == 2, healthy.cilia)
        assert healthy.cilia[example.still.motion == 2].mean() > 0.9


def test_a_mask_of_another_size_is_refused(tmp_path, healthy_cine):
    cv2.imwrite(tmp_path / "m.png", np.zeros((9, 7), np.uint8))
    (tmp_path / "index.csv").write_text(f"patient,video,mask\np,{healthy_cine},m.png")
    with pytest.raises(InputError, match="line 2: the mask is 7×9"):
        read_index(tmp_path / "index.csv")


def test_an_interrupted_run_ends_as_an_unbroken_one(index, tmp_path, monkeypatch):
    recipe, examples = ThesisRecipe(width=2, epochs=20), read_index(index)
    monkeypatch.setattr(fit, "CHECKPOINT_INTERVAL_S", 0)
    losses, resumed_steps = [], []

    def run(folder, on_step):
        return fit.fit(
            recipe, examples, checkpoints=tmp_path / folder, device="cpu", on_step=on_step
        )

    def interrupt(step, steps, loss):
        if step == 3:
            raise KeyboardInterrupt

    whole = run("a", lambda step, steps, loss: losses.append(loss))
    with pytest.raises(KeyboardInterrupt):
        run("b", interrupt)
    resumed = run("b", lambda step, steps, loss: resumed_steps.append(step))
    assert resumed_steps == [4, 5, 6, 7]
    assert losses[-1] < losses[0]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_halfway_gives_the_mean_of_the_first_and_the_last_weights(index, tmp_path):
    recipe, examples = ThesisRecipe(width=2, epochs=2, fine_tune=True), read_index(index)
    first = ThesisUNet(recipe.gabor, recipe.width).eval()
    start = export_segmenter(first)["segmenter.onnx"]
    last, mean = (
        fit.fit(each, examples, checkpoints=tmp_path, device="cpu", start=start)
        for each in (recipe, replace(recipe, halfway=True))
    )
    assert not torch.equal(first.head.weight, last.head.weight)
    torch.testing.assert_close(mean.head.weight, (first.head.weight + last.head.weight) / 2)


def test_a_thesis_model_cross_validates_exports_and_serves(index, tmp_path, healthy_cine):
    options = "--model", "thesis", "--width", 2, "--epochs", 2, "--folds", 2
    status, output = train("segmenter", index, "--out", tmp_path / "bundle", *options)
    assert status == 0
    assert "5 frames and 5 patches of 5 patients" in output
    bundle = Bundle.load(tmp_path / "bundle")
    assert bundle.classifier == Bundle.load().classifier
    assert Client(models=bundle.folder).analyze(healthy_cine).provenance.bundle.id == bundle.id
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    assert (
        "5 of them in training"
        in train("evaluate", "segmenter", index, "--models", bundle.folder)[1]
    )


def test_fine_tuning_starts_from_the_shipped_weights(index, tmp_path):
    options = "--fine-tune", "--epochs", 1, "--holdout"
    assert train("segmenter", index, "--out", tmp_path / "tuned", *options)[0] == 0
    assert Bundle.load(tmp_path / "tuned").segmenter.scores["frame"]["iou"]["value"] > 0.6


def test_a_patient_that_the_starting_weights_know_is_not_scored(index, tmp_path):
    options = "--fine-tune", "--epochs", 1
    assert train("segmenter", index, "--out", tmp_path / "all", *options)[0] == 0
    options += "--from", tmp_path / "all", "--holdout"
    assert train("segmenter", index, "--out", tmp_path / "again", *options)[0] == 0
    tuned = Bundle.load(tmp_path / "again").segmenter
    assert not tuned.scores
    assert tuned.validation.count("since its last validation: frame IoU") == 1


def test_training_does_not_write_over_other_files(index):
    status, output = train("segmenter", index, "--out", index.parent)
    assert (status, "already exists" in output) == (1, True)


def test_evaluation_writes_predictions_and_overlays(index, tmp_path):
    outputs = "--predictions", tmp_path / "masks", "--overlays", tmp_path / "sheet.png"
    status, output = train("evaluate", "segmenter", index, "--no-motion", *outputs)
    assert (status, "no frame of theirs in training" in output) == (0, True)
    predicted = cv2.imread(tmp_path / "masks" / "0.png", 0) > 0
    assert five_metrics(predicted, cv2.imread(index.parent / "0-mask.png", 0) == 2)[0] > 0.6
    assert cv2.imread(tmp_path / "sheet.png").shape == (516, 966, 3)


def test_predictions_never_replace_the_images(index):
    status, output = train("evaluate", "segmenter", index, "--predictions", index.parent)
    assert (status, "own files" in output) == (1, True)


def test_filters_are_ranked_and_plotted(index, tmp_path):
    status, output = train("rank-filters", index, "--plot", tmp_path / "rank.png")
    assert (status, output.count("Gabor")) == (0, 54)
    assert (tmp_path / "rank.png").stat().st_size > 0
