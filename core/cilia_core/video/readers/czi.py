"""Zeiss CZI, through pylibCZIrw."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError, needing
from cilia_core.video import Video, check_size
from cilia_core.video.readers.binary import parsing, read_at
from cilia_core.video.readers.stacks import position_among, select
from cilia_core.video.sources import Source
from cilia_core.video.timing import timing

_SEGMENT_HEADER_BYTES, _FIXED_PART_BYTES = 32, 256
_ATTACHMENTS_AT = 104
_ATTACHMENT = struct.Struct("<12xq20x8s80x")
"""An entry of the attachments' directory: its position in the file, and its type."""


def read_czi(source: Source) -> Video:
    with needing("czi", InputError):
        from pylibCZIrw import czi

    path = source.parts[0].path
    with parsing("CZI"), czi.open_czi(str(path)) as file:
        boxes = file.scenes_bounding_rectangle_no_pyramid or {
            None: file.total_bounding_rectangle_no_pyramid
        }
        scene = sorted(boxes)[position_among(len(boxes), source)]
        box = boxes[scene]
        check_size(box.w, box.h, 1)
        planes = _planes(file, scene)
        indices = {axis: sorted({at[axis] for at in planes}) for axis in planes[0]}
        facts = ElementTree.fromstring(file.raw_metadata or "<none/>")
        axes = facts.find(".//Information/Image/Dimensions")
        axes = facts if axes is None else axes
        names = [channel.get("Name", "") for channel in axes.findall("Channels/Channel")]
        sizes = {("V" if axis == "R" else axis): len(own) for axis, own in indices.items()}
        chosen = select(sizes, source, names)
        plane = {axis: own[chosen.fixed.get(axis, 0)] for axis, own in indices.items()}
        instants = sorted({at["T"] for at in planes if at.get("C") == plane.get("C")})
        check_size(box.w, box.h, len(instants))
        if instants[-1] - instants[0] >= len(instants):
            raise InputError("some of its frames are missing. Save it again as one file.")
        stamps_s = _time_stamps(path)
        interval_s = float(axes.findtext("T/Positions/Interval/Increment") or 0)
        pixel_size_m = float(facts.findtext(".//Scaling/Items/Distance[@Id='X']/Value") or 0)

    def read(frames: range) -> Iterator[Array]:
        with parsing("CZI"), czi.open_czi(str(path)) as file:
            for index in frames:
                pixels = file.read(box, plane | {"T": instants[index]}, scene)
                yield pixels[..., 2::-1]  # its colours are BGR

    times_s = stamps_s[instants] if instants[-1] < len(stamps_s) else None
    timed = timing(len(instants), times_s, interval_s)
    return Video(box.w, box.h, len(instants), *timed, read, 1e6 * pixel_size_m or None, len(boxes))


def _planes(file: Any, scene: int | None) -> list[dict[str, int]]:
    """The coordinates of each plane that a scene really has. The library gives others as black."""
    planes: list[dict[str, int]] = []

    def note(_: int, block: Any) -> bool:
        at = dict(block.coordinate.to_dict())
        if at.pop("S", None) == scene:
            planes.append(at)
        return True

    file.enumerate_subblocks(note)
    return planes


def _time_stamps(path: Path) -> Array:
    """The seconds of each time point, from an attachment that the library does not read."""
    content_at = _SEGMENT_HEADER_BYTES + _FIXED_PART_BYTES
    with path.open("rb") as file:

        def number(start: int, size: int) -> int:
            return int.from_bytes(read_at(file, start, size).data, "little")

        directory = number(_ATTACHMENTS_AT, 8)
        count = directory and number(directory + _SEGMENT_HEADER_BYTES, 4)
        entries = read_at(file, directory + content_at, count * _ATTACHMENT.size)
        for start, kind in _ATTACHMENT.iter_unpack(entries.data):
            if kind.startswith(b"CZTIMS"):
                stamps = number(start + content_at + 4, 4)
                return read_at(file, start + content_at + 8, 8 * stamps).view("<f8")
    return np.empty(0)
