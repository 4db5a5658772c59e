"""What `cilia-train evaluate segmenter` does."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.cli.program import tracked
from cilia_core.errors import InputError
from cilia_core.model.bundle import Bundle
from cilia_core.vocabulary import Device
from cilia_imaging.stills import Still
from cilia_segmenter.segmenter import LocalSegmenter
from cilia_training.display import print_estimates
from cilia_training.segmenter.examples import Example
from cilia_training.segmenter.index import read_index
from cilia_training.segmenter.metrics import score
from cilia_training.segmenter.overlays import contact_sheet

Method = Callable[[Still], Array]


def variance_threshold(still: Still) -> Array:
    """The baseline: pixels whose variance in time is above the image's mean."""
    return still.motion > 0


def method_of(bundle: Bundle | None) -> Method:
    if bundle is None:
        return variance_threshold
    segmenter = LocalSegmenter(bundle, Device.AUTO)
    return lambda still: segmenter.segment(still)[0].mask


def evaluate(
    index: Path,
    bundle: Bundle | None,
    *,
    rival: Bundle | None,
    unseen: bool,
    motion: bool,
    predictions: Path | None,
    overlays: Path | None,
) -> None:
    """Score a bundle, or without one the baseline. `rival` is scored too, and subtracted."""
    examples = read_index(index, unmasked=bool(predictions or overlays))
    digests = {d for b in (bundle, rival) if b for d in b.segmenter.training["frame_digests"]}
    known = {example.patient for example in examples if example.digest in digests}
    if unseen and not (examples := [e for e in examples if e.patient not in known]):
        raise InputError(f"{index}: all its patients were in training. Leave out --unseen.")
    if not motion:
        examples = [replace(e, still=Still(e.still.image, 0 * e.still.motion)) for e in examples]
    if predictions:
        _check_names(examples, predictions)

    masks = _predict(method_of(bundle), examples)
    if predictions:
        predictions.mkdir(parents=True, exist_ok=True)
        for example, mask in zip(examples, masks, strict=True):
            _write_png(predictions / _png_name(example), 255 * mask.astype(np.uint8))
    if overlays:
        _write_png(overlays, contact_sheet(examples, masks))

    masks = [mask for example, mask in zip(examples, masks, strict=True) if example.labels.size]
    if not (examples := [example for example in examples if example.labels.size]):
        return
    trained_on = len(known & {example.patient for example in examples})
    warning = f"{trained_on} of them in training, which flatters these scores (see --unseen)"
    print_scores(examples, masks, warning if trained_on else "no frame of theirs in training")
    if rival:
        ours, theirs = (score(examples, m) for m in (masks, _predict(method_of(rival), examples)))
        differences = {f"per {unit}": (ours[unit] - theirs[unit]).summary() for unit in ours}
        print_estimates(f"Paired difference from bundle {rival.id}:", differences)


def print_scores(examples: Sequence[Example], masks: Sequence[Array], caveat: str) -> None:
    scores, patients = score(examples, masks), len({example.patient for example in examples})
    print_estimates(
        f"{len(examples)} frames and {len(scores['patch'].values)} patches of {patients} patients, "
        f"{caveat}. Means, with 95% intervals by patient bootstrap.",
        {f"per {unit}": values.summary() for unit, values in scores.items()},
    )


def _predict(method: Method, examples: Sequence[Example]) -> list[Array]:
    return [method(example.still) for example in tracked(examples, len(examples), "Segmenting")]


def _png_name(example: Example) -> str:
    return example.name if example.name.lower().endswith(".png") else f"{example.name}.png"


def _check_names(examples: Sequence[Example], folder: Path) -> None:
    """A prediction takes its image's name, which is also the name of that image and its mask."""
    name, count = Counter(map(_png_name, examples)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} images are named {name}. Rename them to save predictions.")
    inputs = {path.resolve() for example in examples for path in example.files}
    if any((folder / _png_name(example)).resolve() in inputs for example in examples):
        raise InputError(f"{folder} holds the index's own files. Choose another --predictions.")


def _write_png(path: Path, image: Array) -> None:
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
