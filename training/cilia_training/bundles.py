"""Writes a bundle: one new part, and the other from an existing bundle."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from cilia_core.errors import InputError
from cilia_core.model.bundle import (
    FORMAT_VERSION,
    MANIFEST,
    VALIDATED_WEIGHTS,
    Bundle,
    BundlePart,
    weights_digest,
)


@dataclass(frozen=True)
class Trained:
    """A part of a bundle, still in memory."""

    name: Literal["segmenter", "classifier"]
    files: Mapping[str, bytes]
    parameters: dict[str, Any]
    training: dict[str, Any]
    validation: str
    scores: dict[str, Any] = field(default_factory=dict)
    calibration: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    """The values that were fitted with this part, each with a sentence on its origin."""


def check_destination(out: Path, base: Bundle) -> None:
    """Refuse, before any training, to write over anything but the bundle that is being updated."""
    if out.exists() and not out.samefile(base.folder) and (out.is_file() or any(out.iterdir())):
        raise InputError(
            f"{out} already exists. Choose another --out, or pass --from {out} to update it."
        )


def write_calibration(out: Path, base: Bundle, values: Mapping[str, tuple[float, str]]) -> None:
    """A copy of `base` with some new values, each with a sentence on its origin."""
    part = base.classifier
    files = {name: base.read(name) for name in part.files}
    same = Trained(
        "classifier", files, part.parameters, part.training, part.validation, part.scores
    )
    write_bundle(out, base, replace(same, calibration=values))


def write_bundle(out: Path, base: Bundle, new: Trained) -> None:
    check_destination(out, base)
    parts = {"segmenter": base.segmenter, "classifier": base.classifier}
    outdated = parts.pop(new.name).files
    files = {name: base.read(name) for part in parts.values() for name in part.files}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in new.files.items()}
    parts[new.name] = BundlePart(hashes, new.parameters, new.training, new.scores, new.validation)
    inherited = {name: (v, base.origins[name]) for name, v in base.calibration.values().items()}
    calibration: dict[str, dict[str, Any]] = {
        name: {"value": value, "about": about}
        for name, (value, about) in {**inherited, **new.calibration}.items()
    }
    if (classifier := parts["classifier"]).scores:
        values = {name: entry["value"] for name, entry in calibration.items()}
        weights = weights_digest([parts["segmenter"], classifier], values)
        # Scores that are carried over keep the weights that they were measured with.
        measured = base.weights if classifier.scores is base.classifier.scores else weights
        training = {VALIDATED_WEIGHTS: measured} | classifier.training
        parts["classifier"] = replace(classifier, training=training)
    manifest = {"format_version": FORMAT_VERSION, "calibration": calibration}
    manifest |= {name: asdict(parts[name]) for name in sorted(parts)}
    text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
    files |= {**new.files, MANIFEST: text.encode()}

    # Everything is on disk before anything is replaced, so a full disk spoils no bundle.
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=out, prefix=".staging-"))
    try:
        for name, content in files.items():
            (staging / name).write_bytes(content)
        for name in files:
            (staging / name).replace(out / name)
    finally:
        shutil.rmtree(staging)
    for path in out.iterdir():
        if path.name in outdated and path.name not in files:
            path.unlink()
