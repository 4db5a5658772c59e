"""A model bundle: a folder of ONNX graphs, and a manifest that says what they are."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cilia.v1.report_pb2 import BundleInfo
from cilia_core.errors import ModelError
from cilia_core.vocabulary import Preset

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHIPPED = Path(__file__).parent / "shipped"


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

    @classmethod
    def load(cls, folder: Path | None = None) -> Self:
        """Read a bundle's manifest; by default, that of the one in the package."""
        folder = folder or SHIPPED
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format_version"] != FORMAT_VERSION:
                raise ModelError(
                    f"{folder}: the bundle has format {manifest['format_version']}, and this "
                    f"version reads format {FORMAT_VERSION}. Upgrade cilia-analyzer."
                )
            digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
            parts = (BundlePart(**manifest[name]) for name in ("segmenter", "classifier"))
            return cls(folder, digest[:12], *parts)
        except (OSError, ValueError, KeyError, TypeError):
            raise ModelError(
                f"{folder}: not a model bundle, since its {MANIFEST} is missing or damaged. "
                "Give a folder that cilia-train wrote."
            ) from None

    @property
    def info(self) -> BundleInfo:
        return BundleInfo(
            id=self.id,
            validation=f"Segmenter: {self.segmenter.validation} "
            f"Classifier: {self.classifier.validation}",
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
