"""Multi-frame DICOM, through pydicom."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.stacks import BoundedFile, check_axes, parsing, timing
from cilia_core.vocabulary import FpsSource


def read_dicom(path: Path) -> Video:
    with parsing("DICOM"), BoundedFile(path) as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
        width, height = int(header.Columns), int(header.Rows)
        frames = int(header.get("NumberOfFrames") or 1)
        check_size(width, height, frames)
        check_axes({"Z" if "SpacingBetweenSlices" in header else "T": frames})
        syntax = header.file_meta.TransferSyntaxUID
        if syntax in pydicom.uid.MPEGTransferSyntaxes:
            raise InputError(
                "its frames are an MPEG stream. Export it as a movie, or uncompressed."
            )
        stored_bytes = frames * width * height * header.BitsAllocated // 8
        if not syntax.is_compressed and stored_bytes > path.stat().st_size:
            raise truncated()

        increments_ms = header.get("FrameTimeVector")
        times_s = np.cumsum(np.array(increments_ms, float)) / 1000 if increments_ms else None
        fps, source, regular = timing(frames, times_s, float(header.get("FrameTime") or 0) / 1000)
        if fps is None and header.get("CineRate"):  # as a movie's rate, it may be for playback
            fps, source = float(header.CineRate), FpsSource.CONTAINER

    def read(indices: range) -> Iterator[Array]:
        with parsing("DICOM"), BoundedFile(path) as file:
            for pixels in iter_pixels(file, indices=indices):
                indexed = header.PhotometricInterpretation == "PALETTE COLOR"
                yield apply_color_lut(pixels, header) if indexed else pixels

    return Video(width, height, frames, fps, source, regular, read, dicom=header)
