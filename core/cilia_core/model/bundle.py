"""A model bundle: a folder of ONNX graphs, and a manifest that says what they are."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cilia.v1.report_pb2 import BundleInfo
from cilia_core.errors import ModelError
from cilia_core.model.calibration import Calibration
from cilia_core.vocabulary import Preset

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SHIPPED = Path(__file__).parent / "shipped"
VALIDATED_WEIGHTS = "validated_weights"
"""In a classifier's `training`: the digest of the weights that its validation was measured with."""
_VOID = "not validated, since the bundle has changed after its validation."


@dataclass(frozen=True)
class BundlePart:
    """What one training command made."""

    files: dict[str, str]
    """The SHA-256 of each file, by name."""
    parameters: dict[str, Any]
    training: dict[str, Any]
    scores: dict[str, Any]
    validation: str


@dataclass(frozen=True)
class Bundle:
    folder: Path
    id: str
    segmenter: BundlePart
    classifier: BundlePart
    calibration: Calibration
    origins: dict[str, str]
    """For each value of the calibration, what it is and where it came from."""

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """Read a bundle's manifest; by default, that of the one in the package."""
        folder = folder or SHIPPED
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
            if manifest["format_version"] == 1:
                manifest = _from_format_1(manifest)
            elif manifest["format_version"] != FORMAT_VERSION:
                raise ModelError(
                    f"{folder}: the bundle has format {manifest['format_version']}, and this "
                    f"version reads formats up to {FORMAT_VERSION}. Upgrade cilia-analyzer."
                )
            parts = [BundlePart(**manifest[name]) for name in ("segmenter", "classifier")]
            values, origins = (
                {name: entry[key] for name, entry in manifest["calibration"].items()}
                for key in ("value", "about")
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise ModelError(
                f"{folder}: not a model bundle, since its {MANIFEST} is missing or damaged. "
                "Give a folder that cilia-train wrote."
            ) from None
        try:
            calibration = Calibration.from_values(values)
        except ValueError as error:
            raise ModelError(
                f"{folder}: in the calibration of its {MANIFEST}, {error}. Correct that."
            ) from None
        return cls(folder, digest[:12], parts[0], parts[1], calibration, origins)

    @property
    def weights(self) -> str:
        return weights_digest([self.segmenter, self.classifier], self.calibration.values())

    @property
    def info(self) -> BundleInfo:
        holds = self.classifier.training.get(VALIDATED_WEIGHTS, self.weights) == self.weights
        return BundleInfo(
            id=self.id,
            validation=f"Segmenter: {self.segmenter.validation} "
            f"Classifier: {self.classifier.validation if holds else _VOID}",
            preset=self.classifier.parameters.get("preset", Preset.DEFAULT),
        )

    def read(self, name: str) -> bytes:
        """A file's content, checked against the manifest."""
        expected = (self.segmenter.files | self.classifier.files).get(name)
        path = self.folder / name
        content = path.read_bytes() if path.name == name and path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != expected:
            raise ModelError(f"{path}: missing, or changed since training. Copy the bundle again.")
        return content


def weights_digest(parts: Iterable[BundlePart], calibration: Mapping[str, float]) -> str:
    """Of all in a bundle that bears on a verdict: its files, parameters and calibration."""
    content = [[part.files, part.parameters] for part in parts], dict(calibration)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had the first features and no calibration, so it takes that of the shipped bundle.

    The band of doubt belongs to a classifier's own scores, and keeps the values it had then.
    """
    calibration = json.loads((SHIPPED / MANIFEST).read_bytes())["calibration"]
    for name, value in ("label.normal_below_score", -0.3), ("label.abnormal_above_score", 0.25):
        calibration[name] = {"value": value, "about": "Fixed for every bundle of format 1."}
    manifest["classifier"]["parameters"]["features"] = 1
    return manifest | {"calibration": calibration}
