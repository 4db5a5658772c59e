"""Multi-frame DICOM, through pydicom. The JPEG family is decoded by imagecodecs."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, encaps, filereader, uid
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import BoundedFile, parsing, read_at
from cilia_core.video.timing import Timing, timing
from cilia_core.vocabulary import FpsSource

_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k"),
}
_SYNTAXES = {*_CODECS, *uid.UncompressedTransferSyntaxes, uid.RLELossless}
_PIXELS_FROM = 0x7FE00008
"""The first of the tags that hold pixels."""
_PIXEL_HEADER_BYTES = 12
_ITEM = 0xE000FFFE
_MAX_DEFLATED_HEADER_BYTES = 16 << 20


def read_dicom(path: Path) -> Video:
    with _opened(path) as (header, pixels):
        frames, syntax = frames_in(header), header.file_meta.TransferSyntaxUID
        if "Rows" not in header:
            raise InputError("it holds no image, or is truncated. Give the video itself.")
        width, height = int(header.Columns), int(header.Rows)
        check_size(width, height, frames)
        if frames < 2:
            raise InputError("it is a single image. Export the recording as one multi-frame file.")
        if header.get("SpacingBetweenSlices"):
            raise InputError(f"it is no time series: its axis is Z (depth) {frames}. Give a video.")
        if syntax not in _SYNTAXES:
            raise InputError(
                f"its encoding, {syntax.name}, is not supported. Export it uncompressed."
            )
        stored_bytes = frames * width * height * header.BitsAllocated // 8
        if not (syntax.is_compressed or syntax.is_deflated) and stored_bytes > path.stat().st_size:
            raise truncated()
        if syntax.is_encapsulated:
            _check_fragments(pixels)
        timed = _timing(header, frames)

    def read(indices: range) -> Iterator[Array]:
        with _opened(path) as (_, pixels):
            count = 0
            for frame in _frames(path, header, pixels, indices):
                yield _as_shown(frame, header)
                count += 1
        if count < len(indices):
            raise truncated()

    seeks = not (syntax.is_deflated or syntax in _CODECS)
    return Video(width, height, frames, *timed, read, seeks=seeks, dicom=header)


def read_header(path: Path) -> Dataset:
    """All but the pixels."""
    with _opened(path) as (header, _):
        return header


def frames_in(header: Dataset) -> int:
    with parsing("DICOM"):
        return int(header.get("NumberOfFrames") or 1)


def stored_pixels(path: Path) -> Iterator[bytes]:
    """All that follows the header, as it is encoded."""
    with _opened(path) as (_, pixels):
        while chunk := pixels.read(1 << 20):
            yield chunk


def _check_fragments(pixels: BinaryIO) -> None:
    """Compressed frames follow one another, each behind its length, up to an end mark."""
    at = pixels.tell() + _PIXEL_HEADER_BYTES
    while (item := read_at(pixels, at, 8).view("<u4"))[0] == _ITEM:
        at += 8 + int(item[1])


def _timing(header: Dataset, frames: int) -> Timing:
    increments_ms = header.get("FrameTimeVector")
    times_s = np.cumsum(np.array(increments_ms, float)) / 1000 if increments_ms else None
    interval_s = float(header.get("FrameTime") or 0) / 1000
    timed = timing(frames, times_s, interval_s, FpsSource.CAMERA_HEADER)
    if timed.fps is None and header.get("CineRate"):  # as a movie's rate, it may be for playback
        return Timing(float(header.CineRate), FpsSource.CONTAINER, timed.regular)
    return timed


class _Inflated(io.RawIOBase):
    """A deflated data set, read from front to back. pydicom would inflate all of it at once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            stored = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            if content := self._inflater.decompress(stored, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
            if not stored:
                raise truncated()
        return 0


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Dataset, BinaryIO]]:
    """The header, and the file from the element that holds the pixels."""
    with parsing("DICOM"), BoundedFile(path) as file:
        filereader.read_preamble(file, force=False)
        meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
        start = file.tell()
        if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
            file.seek(0)
            yield dcmread(file, stop_before_pixels=True), file
            return
        front = io.BytesIO(io.BufferedReader(_Inflated(file)).read(_MAX_DEFLATED_HEADER_BYTES))
        header = filereader.read_dataset(
            front, False, True, stop_when=lambda tag, *_: tag >= _PIXELS_FROM
        )
        header.ensure_file_meta()
        header.file_meta.update(meta)
        file.seek(start)
        pixels = io.BufferedReader(_Inflated(file))
        pixels.read(front.tell())
        yield header, pixels


def _frames(path: Path, header: Dataset, pixels: BinaryIO, indices: range) -> Iterator[Array]:
    syntax = header.file_meta.TransferSyntaxUID
    if not (syntax.is_deflated or syntax in _CODECS):
        with BoundedFile(path) as file:
            yield from iter_pixels(file, indices=indices)
        return
    samples, bits = int(header.SamplesPerPixel), int(header.BitsAllocated)
    if samples not in (1, 3) or bits not in (8, 16, 32):
        raise InputError("its pixel format is not supported. Export it with 8 or 16 bits.")
    shape = int(header.Rows), int(header.Columns), samples
    dtype = np.dtype(f"<{'i' if header.get('PixelRepresentation') else 'u'}{bits // 8}")
    pixels.read(_PIXEL_HEADER_BYTES)
    if syntax.is_deflated:
        stored = iter(lambda: pixels.read(int(np.prod(shape)) * dtype.itemsize), b"")
    else:
        stored = encaps.generate_frames(pixels, number_of_frames=frames_in(header))
    for index, content in zip(range(indices[-1] + 1), stored, strict=False):
        if index not in indices:
            continue
        if not syntax.is_deflated:
            yield _decoded(content, header, shape, dtype)
        elif header.get("PlanarConfiguration"):
            yield np.moveaxis(np.frombuffer(content, dtype).reshape(samples, *shape[:2]), 0, -1)
        else:
            yield np.frombuffer(content, dtype).reshape(shape)


def _decoded(
    content: bytes, header: Dataset, shape: tuple[int, int, int], dtype: np.dtype[Any]
) -> Array:
    import imagecodecs

    codec = _CODECS[header.file_meta.TransferSyntaxUID]
    kind = dtype.kind if codec == "jpeg2k" else "u"

    def decode(size: int) -> Array:
        # With `out`, a frame that claims another size is refused before it is allocated.
        out = np.empty(shape if shape[2] > 1 else shape[:2], f"{kind}{size}")
        return np.reshape(getattr(imagecodecs, f"{codec}_decode")(content, out=out), shape)

    try:
        frame = decode(dtype.itemsize)
    except ValueError:  # a stream may hold only the bits that are used
        frame = decode(1)
    if dtype.kind != kind:  # these codecs know no sign, so it is in the highest stored bit
        spare = 8 * frame.itemsize - header.BitsStored
        frame = (frame << spare).view(f"i{frame.itemsize}") >> spare
    return np.asarray(frame)


def _as_shown(frame: Array, header: Dataset) -> Array:
    colours, syntax = header.PhotometricInterpretation, header.file_meta.TransferSyntaxUID
    if colours == "PALETTE COLOR":
        return apply_color_lut(frame.reshape(frame.shape[:2]), header)
    if colours == "MONOCHROME1":
        return np.asarray(2**header.BitsStored - 1 - frame if frame.dtype.kind == "u" else ~frame)
    # Every other decoder has turned such a frame into RGB.
    is_luma_first = syntax.is_deflated or _CODECS.get(syntax) in ("jpegls", "jpeg2k")
    return frame[..., 0] if colours == "YBR_FULL" and is_luma_first else frame
