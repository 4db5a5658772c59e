"""What `cilia-train segmenter` does."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import nn

from cilia_core.arrays import Array
from cilia_core.cli.program import progress_bar
from cilia_core.errors import InputError, ModelError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device
from cilia_segmenter.segmenter import find_cilia
from cilia_training.bundles import Trained, check_destination, write_bundle
from cilia_training.intervals import patient_folds
from cilia_training.segmenter.evaluation import print_scores
from cilia_training.segmenter.examples import Example
from cilia_training.segmenter.exporting import as_graph, export_segmenter
from cilia_training.segmenter.fit import fit
from cilia_training.segmenter.guessing import guess_labels
from cilia_training.segmenter.index import read_index
from cilia_training.segmenter.metrics import score
from cilia_training.segmenter.recipes import DefaultRecipe, Recipe

HOLDOUT_FOLDS = 5
_BEFORE = " since its last validation: "


def train(
    index: Path,
    out: Path,
    base: Bundle,
    recipe: Recipe,
    *,
    folds: int | None,
    holdout: bool,
    device: Device,
    data: str,
) -> None:
    """With `folds`, score by cross-validation and then train on all. With `holdout`, keep a fifth
    of the patients out for good, so that the scores are those of the very weights exported."""
    check_destination(out, base)
    fine_tune = recipe.fine_tune
    rows = read_index(index, unmasked=fine_tune and isinstance(recipe, DefaultRecipe))
    examples = [row for row in rows if row.labels.size]
    if not examples:
        raise InputError(f"{index}: no row has a mask. Name each mask's file in a 'mask' column.")
    start = base.read("segmenter.onnx") if fine_tune else None
    checkpoints = out.resolve().with_name(f"{out.resolve().name}.checkpoints")
    torch_device = _torch_device(device)

    unmasked = [row for row in rows if not row.labels.size]
    guessed = guess_labels(unmasked, start, recipe.serving) if start and unmasked else []

    def training_set(chosen: Array) -> list[Example]:
        """The chosen examples, and the unmasked frames of every patient who is not held out."""
        held_out = {example.patient for example in compress(examples, ~chosen)}
        return [*compress(examples, chosen), *(e for e in guessed if e.patient not in held_out)]

    def fit_on(chosen: Array, name: str) -> nn.Module:
        with progress_bar() as bar:
            task = bar.add_task(name, total=None)
            return fit(
                recipe,
                training_set(chosen),
                checkpoints=checkpoints,
                device=torch_device,
                start=start,
                on_step=lambda done, steps, loss: bar.update(
                    task, completed=done, total=steps, description=f"{name}, loss {loss:.3f}"
                ),
            )

    inherited = base.segmenter.training["frame_digests"] if fine_tune else []
    known = {example.patient for example in rows if example.digest in inherited}
    scored: list[Example] = []
    masks: list[Array] = []

    def predict(network: nn.Module, chosen: Array) -> None:
        """Not on patients that the starting weights have learnt from."""
        graph = as_graph(network)
        for example in (e for e in compress(examples, chosen) if e.patient not in known):
            scored.append(example)
            masks.append(find_cilia(graph, example.still, recipe.serving).mask)

    patients = [example.patient for example in examples]
    if folds:
        fold = patient_folds(patients, folds, recipe.seed)
        for number in range(folds):
            predict(fit_on(fold != number, f"Fold {number + 1} of {folds}"), fold == number)
    used = np.ones(len(examples), bool)
    if holdout:
        used = patient_folds(patients, HOLDOUT_FOLDS, recipe.seed) != 0
    network = fit_on(used, "Training")
    files = export_segmenter(network)
    predict(network, ~used)

    trained_on = training_set(used)
    earlier = base.segmenter.training["data"] if fine_tune else data
    training = {
        "data": data if earlier == data else f"{data}, after {earlier}",
        "recipe": repr(recipe),
        "patients": len(set(compress(patients, used))),
        "frames": int(used.sum()),
        "unmasked_frames": sum(example.guessed for example in trained_on),
        "frame_digests": sorted({*inherited, *(example.digest for example in trained_on)}),
    }
    scores, validation = _validation(scored, masks, data)
    if fine_tune and not scored:
        before = base.segmenter.validation.rpartition(_BEFORE)[2]
        validation = f"fine-tuned on {training['patients']} patients ({data}){_BEFORE}{before}"
    write_bundle(
        out, base, Trained("segmenter", files, asdict(recipe.serving), training, validation, scores)
    )
    shutil.rmtree(checkpoints)
    if scored:
        print_scores(scored, masks, "each held out of the model that scored it")


def _validation(
    scored: Sequence[Example], masks: Sequence[Array], data: str
) -> tuple[dict[str, object], str]:
    if not scored:
        return {}, f"trained on {data}; not validated."
    summaries = {unit: scores.summary() for unit, scores in score(scored, masks).items()}
    patients = len({example.patient for example in scored})
    iou = summaries["frame"]["iou"].value
    return (
        {unit: {k: v.rounded() for k, v in summary.items()} for unit, summary in summaries.items()},
        f"frame IoU {iou:.2f} on {patients} held-out patients ({data}).",
    )


def _torch_device(device: Device) -> str:
    if device is Device.WEBGPU:
        raise ModelError("PyTorch cannot train through WebGPU. Pass --device cuda or cpu.")
    if device is Device.CUDA and not torch.cuda.is_available():
        raise ModelError("PyTorch finds no GPU. Install its CUDA build, or pass --device cpu.")
    return "cuda" if device is not Device.CPU and torch.cuda.is_available() else "cpu"
