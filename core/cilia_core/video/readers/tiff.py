"""TIFF stacks, plain or of ImageJ, OME or BigTIFF, through tifffile."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, truncated
from cilia_core.video.readers.stacks import BoundedFile, check_axes, parsing, timing

_SECONDS = {"s": 1, "sec": 1, "second": 1, "seconds": 1, "min": 60, "ms": 1e-3, "msec": 1e-3}
_SECONDS |= {"us": 1e-6, "µs": 1e-6, "\\u00B5s": 1e-6, "ns": 1e-9}
_MICRONS = {"um": 1, "µm": 1, "\\u00B5m": 1, "micron": 1, "microns": 1, "nm": 1e-3, "mm": 1e3}
_MAX_CHANNELS = 7
"""ImageJ's own limit. More than this are frames that their writer left unnamed."""


def is_stack(path: Path) -> bool | None:
    """None for a file that is too damaged to tell."""
    try:
        with _opened(path) as tiff:
            _check_complete(tiff)
            return tiff.pages.is_multipage or (tiff.imagej_metadata or {}).get("images", 1) > 1
    except InputError:
        return None


def read_tiff(path: Path) -> Video:
    with _opened(path) as tiff:
        _check_complete(tiff)
        series, imagej = tiff.series[0], tiff.imagej_metadata or {}
        sizes = dict(zip(series.axes, series.shape, strict=True))
        width, height = sizes["X"], sizes["Y"]
        check_size(width, height, 1)
        # A writer that appends frame after frame leaves each as a series of its own.
        loose = len(tiff.series) > 1 and all(s.shape == series.keyframe.shape for s in tiff.series)
        if loose:
            sizes = {"I": len(tiff.series)}
        time_axes = (
            "TIQ" + "Z" * ("finterval" in imagej) + "C" * (sizes.get("C", 0) > _MAX_CHANNELS)
        )
        axis, positions = check_axes(sizes, time_axes)
        frames = sizes[axis]
        check_size(width, height, frames)
        outer = list(sizes)[list(sizes).index(axis) + 1 :]
        stride = int(np.prod([sizes[a] for a in outer if a not in "YXS"]))
        times_s, interval_s, pixel_size_um = _ome(tiff) if tiff.is_ome else _imagej(tiff, imagej)
        positions *= 1 if loose else sum(s.shape == series.shape for s in tiff.series)

    def read(indices: range) -> Iterator[Array]:
        with _opened(path) as tiff:
            series = tiff.series[0]
            page = series.keyframe
            for index in indices:
                if loose:
                    pixels = tiff.series[index].asarray()
                elif series.dataoffset is None:
                    pixels = series.asarray(key=index * stride)
                else:  # the only way into an ImageJ stack over 4 GB, which has one page
                    assert page.dtype is not None
                    at = series.dataoffset + index * stride * page.nbytes
                    dtype = tiff.byteorder + page.dtype.char
                    pixels = tiff.filehandle.read_array(dtype, page.size, at).reshape(page.shape)
                yield np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels

    fps, source, regular = timing(frames, times_s, interval_s)
    return Video(width, height, frames, fps, source, regular, read, pixel_size_um, positions)


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """Of a damaged file, tifffile gives what it can, and raises nothing."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    dangling = any(tiff.filehandle.read(tiff.tiff.offsetsize))
    series = tiff.series[0]
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    elif (last := series.pages[-1]) is not None:
        end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    else:
        end = 0
    promised = (tiff.imagej_metadata or {}).get("images", 0) * series.keyframe.size
    if dangling or end > tiff.filehandle.size or promised > series.size:
        raise truncated()
    if tiff.is_ome and (
        series.kind != "ome" or (series.dataoffset is None and None in series.pages)
    ):
        raise InputError("some of its frames are missing or in other files. Save it as one file.")


def _imagej(tiff: tifffile.TiffFile, facts: dict[str, Any]) -> tuple[None, float, float | None]:
    """ImageJ's `fps` is only its animation's. Without `tunit` the unit is seconds."""
    interval_s = facts.get("finterval", 0) * _SECONDS.get(facts.get("tunit", "sec"), 0)
    per_unit = tiff.pages.first.resolution[0]
    return None, interval_s, _MICRONS.get(facts.get("unit", ""), 0) / (per_unit or 1) or None


def _ome(tiff: tifffile.TiffFile) -> tuple[Array, float, float | None]:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")[0]

    def seconds(element: ElementTree.Element, name: str) -> float:
        return float(element.get(name, 0)) * _SECONDS.get(element.get(f"{name}Unit", "s"), 0)

    planes = sorted(pixels.findall("{*}Plane"), key=lambda plane: int(plane.get("TheT", 0)))
    unit = _MICRONS.get(pixels.get("PhysicalSizeXUnit", "µm"), 0)
    return (
        np.array([seconds(plane, "DeltaT") for plane in planes]),
        seconds(pixels, "TimeIncrement"),
        float(pixels.get("PhysicalSizeX", 0)) * unit or None,
    )


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """With every format that names companion files held to this one."""
    with parsing("TIFF"), BoundedFile(path) as file:

        def parse(name: str) -> tifffile.TiffFile:
            return tifffile.TiffFile(
                file, name=name, offset=0, _multifile=False, is_mmstack=False, is_ndtiff=False
            )

        tiff = parse("stack.tif")
        # Micro-Manager's OME refers to its own file by a name, which users and uploads change.
        if tiff.is_ome and (own := re.search('FileName="([^"]*)"', tiff.ome_metadata or "")):
            tiff = parse(unescape(own[1]))
        yield tiff
