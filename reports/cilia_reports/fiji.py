"""Masks and frequency maps as TIFF files for Fiji."""

import io
from collections.abc import Iterator, Sequence

import tifffile

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.report_pb2 import Report
from cilia_core.arrays import Array
from cilia_reports.pictures import by_video


def to_tiffs(report: Report, evidence: Sequence[Evidence]) -> Iterator[tuple[str, bytes]]:
    """The mask is 0 or 255; the frequency map is float32 in Hz, and NaN where none was measured."""
    for index, pictures in by_video(report.videos, evidence).items():
        rejected = any(finding.code == "pixel-size" for finding in pictures.video.findings)
        size_um = None if rejected else pictures.video.pixel_size_um
        for name, image in ("mask", pictures.mask()), ("frequency", pictures.frequency_map()):
            yield f"video-{index + 1}-{name}.tif", to_tiff(image, size_um)


def to_tiff(image: Array, pixel_size_um: float | None) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        image,
        imagej=True,
        compression="zlib",
        resolution=(1 / pixel_size_um, 1 / pixel_size_um) if pixel_size_um else None,
        metadata={"unit": "um"} if pixel_size_um else {},
    )
    return file.getvalue()
