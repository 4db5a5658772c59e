"""Micro-Manager's NDTiff: a TIFF whose pages each say where they lie on any number of axes."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import tifffile

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.binary import read_at
from cilia_core.video.readers.stacks import select
from cilia_core.video.sources import Source
from cilia_core.video.timing import timing

_MARK = struct.pack("<I", 483729)
_METADATA_TAG = 51123
_LETTERS = {"time": "T", "channel": "C", "z": "Z", "position": "P"}
_OTHER_LETTERS = "ABDEFGHJK"


def is_ndtiff(start: bytes) -> bool:
    return start[8:12] == _MARK


def read_ndtiff(source: Source, tiff: tifffile.TiffFile) -> Video:
    pages = [_described(page.aspage()) for page in tiff.pages]
    if _METADATA_TAG not in tiff.pages.first.tags or not all("Axes" in said for _, said in pages):
        indexed = _index(source)
        pages = [(at, said | {"Axes": indexed[at]}) for at, said in pages if at in indexed]
    values: dict[str, list[Any]] = {}
    for _, said in pages:
        for name, value in said["Axes"].items():
            values.setdefault(name, []).append(value)
    values = {name: list(dict.fromkeys(own)) for name, own in values.items()}
    spare = iter(_OTHER_LETTERS)
    names = {_LETTERS.get(name.lower()) or next(spare): name for name in values}
    sizes = {letter: len(values[name]) for letter, name in names.items()}
    chosen = select(sizes, source, list(map(str, values.get(names.get("C", ""), []))))
    fixed = {names[letter]: values[names[letter]][index] for letter, index in chosen.fixed.items()}
    own = sorted(
        (int(said["Axes"][names["T"]]), at, float(said.get("ElapsedTime-ms", 0)) / 1000)
        for at, said in pages
        if fixed.items() <= said["Axes"].items()
    )

    first, path = tiff.pages.first, source.parts[0].path
    height, width = first.shape[:2]
    check_size(width, height, len(own))
    if first.compression != tifffile.COMPRESSION.NONE or first.dtype is None:
        raise InputError("compressed NDTiff is not supported. Save it again uncompressed.")
    dtype, shape, frame_bytes = first.dtype.newbyteorder(tiff.byteorder), first.shape, first.nbytes
    if max(at for _, at, _ in own) + frame_bytes > tiff.filehandle.size:
        raise truncated()

    def read(indices: range) -> Iterator[Array]:
        with path.open("rb") as file:
            for index in indices:
                yield read_at(file, own[index][1], frame_bytes).view(dtype).reshape(shape)

    timed = timing(len(own), np.array([time_s for *_, time_s in own]))
    pixel_size_um = float(pages[0][1].get("PixelSizeUm") or 0) or None
    return Video(width, height, len(own), *timed, read, pixel_size_um, chosen.positions)


def _described(page: tifffile.TiffPage) -> tuple[int, dict[str, Any]]:
    """Where a page's pixels are, and the little that is needed of its metadata."""
    said = page.tags.valueof(_METADATA_TAG)
    said = said if isinstance(said, dict) else {}
    needed = said.keys() & {"Axes", "ElapsedTime-ms", "PixelSizeUm"}
    return page.dataoffsets[0], {key: said[key] for key in needed}


def _index(source: Source) -> dict[int, dict[str, Any]]:
    """The axes of each image in this file by where its pixels are, from NDTiff.index."""
    if len(source.parts) < 2:
        raise InputError("only its NDTiff.index says which images are frames. Put that beside it.")
    entries = tifffile.read_ndtiff_index(source.parts[1].path)
    return {at: axes for axes, name, at, *_ in entries if name == source.parts[0].name}
