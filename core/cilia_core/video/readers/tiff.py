"""TIFF stacks, plain or of ImageJ, OME or BigTIFF, through tifffile and imagecodecs."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.formats import first_bytes
from cilia_core.video.readers.binary import BoundedFile, parsing
from cilia_core.video.readers.ndtiff import is_ndtiff, read_ndtiff
from cilia_core.video.readers.stacks import position_among, select
from cilia_core.video.readers.tiff_facts import Facts, imagej_facts, ome_facts
from cilia_core.video.sources import Source
from cilia_core.video.timing import timing

_MAX_CHANNELS = 7
"""ImageJ's own limit. More than this are frames that their writer left unnamed."""
_USUAL_TILE_PX = 1024
"""Writers pad a small frame to a tile of up to this size."""


@dataclass(frozen=True)
class _Stack:
    """The planes of one stage position."""

    series: list[int]
    """Which of the file's series hold them, one after the other."""
    sizes: dict[str, int]
    """The axes that count the planes, outermost first."""
    time_axes: str
    facts: Facts


def is_stack(path: Path) -> bool | None:
    """None for a file that is too damaged to tell."""
    try:
        with _opened(path) as tiff:
            _check_chain(tiff)
            # ImageJ over 4 GB, MetaMorph and tifffile may keep a whole stack behind one page.
            if not tiff.pages.is_multipage:
                promised = (tiff.imagej_metadata or {}).get("images", 1)
                return promised > 1 or (not tiff.is_ome and _planes_in(tiff.series[0]) > 1)
            return any(stack.sizes for stack in _stacks(tiff))
    except (InputError, OSError):
        return None


def read_page(path: Path, *, labels: bool) -> Array:
    """The first image of a file. With `labels`, its values as they are stored."""
    with _opened(path) as tiff:
        page = tiff.pages.first
        _check_page(page)
        return page.asarray() if labels and page.ndim == 2 else _as_shown(page.asarray(), page)


def read_tiff(source: Source) -> Video:
    file = source.parts[0]
    with _opened(file.path, file.name) as tiff:
        _check_chain(tiff)
        if is_ndtiff(first_bytes(file.path)):
            return read_ndtiff(source, tiff)
        stacks = _stacks(tiff)
        stack = stacks[position_among(len(stacks), source) if len(stacks) > 1 else 0]
        for series in (tiff.series[number] for number in stack.series):
            _check_page(series.keyframe)
            _check_complete(tiff, series)
        page = tiff.series[stack.series[0]].keyframe
        chosen = select(stack.sizes, source, stack.facts.channels, stack.time_axes)
        frames = stack.sizes[chosen.time_axis]
        check_size(page.imagewidth, page.imagelength, frames)
        planes = np.zeros(frames, int)
        for axis, size in stack.sizes.items():
            index = np.arange(frames) if axis == chosen.time_axis else chosen.fixed.get(axis, 0)
            planes = planes * size + index
        starts = np.cumsum([0, *(_planes_in(tiff.series[number]) for number in stack.series)])

    def read(indices: range) -> Iterator[Array]:
        with _opened(file.path, file.name) as tiff:
            for plane in planes[indices].tolist():
                block = int(np.searchsorted(starts, plane, "right")) - 1
                yield _plane(tiff, tiff.series[stack.series[block]], plane - int(starts[block]))

    facts, positions = stack.facts, len(stacks) * chosen.positions
    timed = timing(frames, facts.times_s(chosen.fixed.get("C", 0)), facts.interval_s)
    width, height = page.imagewidth, page.imagelength
    return Video(width, height, frames, *timed, read, facts.pixel_size_um, positions)


def _stacks(tiff: tifffile.TiffFile) -> list[_Stack]:
    """Beside the videos a file may hold single images, such as a preview or a label."""
    if tiff.is_ome:
        described = _ome_series(tiff)
    else:
        facts = imagej_facts(tiff.imagej_metadata or {}, tiff.pages.first.resolution[0])
        if blocks := _appended_blocks(tiff):
            sizes = {"I": sum(_planes_in(tiff.series[number]) for number in blocks)}
            return [_Stack(blocks, sizes, "I", facts)]
        described = dict.fromkeys(range(len(tiff.series)), facts)
    videos = [number for number in described if _planes_in(tiff.series[number]) > 1]
    sized = {number: _sizes(tiff.series[number]) for number in videos or list(described)[:1]}
    return [_Stack([n], sizes, _time_axes(tiff, sizes), described[n]) for n, sizes in sized.items()]


def _appended_blocks(tiff: tifffile.TiffFile) -> list[int]:
    """A writer that appends frames, singly or in blocks, leaves each as a series of its own."""
    alike: dict[object, list[int]] = {}
    for number, series in enumerate(tiff.series):
        alike.setdefault((series.keyframe.shape, series.dtype), []).append(number)
    moving = [own for own in alike.values() if len(own) > 1 or _planes_in(tiff.series[own[0]]) > 1]
    if len(moving) != 1 or len(blocks := moving[0]) < 2:
        return []
    plain = all([*_sizes(tiff.series[number])] in ([], ["T"], ["I"], ["Q"]) for number in blocks)
    return blocks if plain else []


def _sizes(series: tifffile.TiffPageSeries) -> dict[str, int]:
    sizes: dict[str, int] = {}
    spare = iter("ABDEFGHJK")  # tifffile calls every unnamed axis Q
    for axis, size in zip(series.axes, series.shape, strict=True):
        if size > 1 and math.prod(sizes.values()) < _planes_in(series):
            sizes[next(spare) if axis in sizes else axis] = size
    if math.prod(sizes.values()) != _planes_in(series):
        raise InputError("this layout of a TIFF is not supported. Save it as a plain stack.")
    return sizes


def _planes_in(series: tifffile.TiffPageSeries) -> int:
    return int(series.size // series.keyframe.size)


def _time_axes(tiff: tifffile.TiffFile, sizes: dict[str, int]) -> str:
    """ImageJ calls the planes of any plain stack slices. They are depths only if calibrated so."""
    said = tiff.imagej_metadata or {}
    plain = tiff.is_imagej and not tiff.is_ome and "spacing" not in said
    slices_are_frames = plain or "finterval" in said
    return "TIQ" + "Z" * slices_are_frames + "C" * (sizes.get("C", 0) > _MAX_CHANNELS)


def _ome_series(tiff: tifffile.TiffFile) -> dict[int, Facts]:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")
    if len(images) != len(tiff.series) or tiff.series[0].kind != "ome":
        raise _incomplete()
    return dict(enumerate(map(ome_facts, images)))


def _plane(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, number: int) -> Array:
    page = series.keyframe
    if series.dataoffset is None:
        return _as_shown(series.asarray(key=number).reshape(page.shape), page)
    assert page.dtype is not None  # this is the only way into an ImageJ stack over 4 GB
    start = series.dataoffset + number * page.nbytes
    pixels = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size, start)
    return _as_shown(pixels.reshape(page.shape), page)


def _as_shown(pixels: Array, page: tifffile.TiffPage) -> Array:
    """Grey, or with the colours last. ImageJ's palettes only tint what was measured."""
    if page.axes.startswith("S"):
        return np.moveaxis(pixels, 0, -1)
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    if page.parent.is_imagej or pixels.dtype.kind != "u":
        return pixels
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T
        return np.asarray((colours >> 8 if colours.max() > 255 else colours).astype("u1")[pixels])
    return ~pixels if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else pixels


def _check_page(page: tifffile.TiffPage) -> None:
    check_size(page.imagewidth, page.imagelength, 1)
    if page.tilewidth > max(_USUAL_TILE_PX, 2 * page.imagewidth) or page.tilelength > max(
        _USUAL_TILE_PX, 2 * page.imagelength
    ):
        raise InputError(
            f"its tiles of {page.tilewidth}×{page.tilelength} pixels are far larger than its "
            "frames. Save it again without tiles."
        )
    if page.samplesperpixel > 4 or max(page.imagedepth, page.tiledepth) > 1 or page.dtype is None:
        raise InputError("its pixel format is not supported. Save it as a grey or RGB stack.")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise InputError(f"its compression, {name}, is not supported. Save it uncompressed.")


def _check_chain(tiff: tifffile.TiffFile) -> None:
    """Of a damaged file, tifffile gives what it can, and raises nothing."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise truncated()


def _check_complete(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    elif (last := series.pages[-1]) is not None:
        end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    else:
        end = 0
    promised = 0 if tiff.is_ome else (tiff.imagej_metadata or {}).get("images", 0)
    if end > tiff.filehandle.size or promised > _planes_in(series):
        raise truncated()
    if tiff.is_ome and series.dataoffset is None and None in series.pages:
        raise _incomplete()


def _incomplete() -> InputError:
    return InputError("some of its frames are missing or in other files. Save it as one file.")


@contextmanager
def _opened(path: Path, name: str = "") -> Iterator[tifffile.TiffFile]:
    """With every format that names companion files held to this one."""
    with parsing("TIFF"), BoundedFile(path) as file:

        def parse(name: str, xml: str | None = None) -> tifffile.TiffFile:
            flags: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
            return tifffile.TiffFile(file, name=name, offset=0, omexml=xml, **flags)

        tiff = parse("stack.tif")
        xml = tiff.ome_metadata or ""
        names = set(map(unescape, re.findall('FileName="([^"]*)"', xml)))
        if len(names) == 1:  # its own, as it was before anyone renamed it
            tiff = parse(names.pop())
        elif name in names:
            tiff = parse(name, _without_other_files(xml, name))
        yield tiff


def _without_other_files(xml: str, name: str) -> str:
    """Micro-Manager saves each stage position as a file, and describes them all in each."""
    root = ElementTree.fromstring(xml)
    for image in root.findall("{*}Image"):
        if name not in {file.get("FileName") for file in image.findall(".//{*}UUID")}:
            root.remove(image)
    return ElementTree.tostring(root, "unicode")
