"""The maps of a field at the size of its video, and as pictures on one colour scale."""

from collections.abc import Sequence

import cv2
import numpy as np

from cilia.v1.experiment_pb2 import FieldVideo
from cilia.v1.field_pb2 import FieldMaps
from cilia.v1.image_pb2 import Images
from cilia_core.arrays import Array, rescale
from cilia_core.rpc.wire import unpack
from cilia_reports.pictures import coloured, scale_ends_hz

_SHOWN_PX = 480
_DIMMED = 0.6


def full_size(image: Images, maps: FieldMaps, video: FieldVideo) -> Array:
    """One of `maps`, with the nearest bin's value at each pixel of the video."""
    rows, columns = (
        np.minimum((np.arange(side) + maps.bin_px // 2) // maps.bin_px, bins - 1)
        for side, bins in ((video.height, image.height), (video.width, image.width))
    )
    return unpack(image).take(rows, axis=0).take(columns, axis=1)


def common_scale_hz(maps: Sequence[FieldMaps]) -> tuple[int, int] | None:
    """The ends of a scale that holds the bulk of each map; None if nothing beats in any."""
    scales = [ends for each in maps if (ends := scale_ends_hz([unpack(each.frequency)]))]
    return (min(s[0] for s in scales), max(s[1] for s in scales)) if scales else None


def map_picture(maps: FieldMaps, video: FieldVideo, scale_hz: tuple[int, int] | None) -> Array:
    """The frequency in colour where cilia beat, the tissue in grey elsewhere, and the boxes."""
    hz, (low, high) = unpack(maps.frequency), scale_hz or (0, 1)
    tissue = (_DIMMED * unpack(maps.picture)).astype(np.uint8)[..., None]
    image = np.where(
        np.isnan(hz)[..., None], tissue, coloured((np.nan_to_num(hz) - low) / (high - low))
    )
    zoom = _SHOWN_PX / max(hz.shape)
    image = rescale(image, zoom)
    for number, box in enumerate((box.box for box in video.field.boxes), 1):
        x, y, width, height = (
            round(v * zoom / maps.bin_px) for v in (box.x, box.y, box.width, box.height)
        )
        cv2.rectangle(image, (x, y, width, height), (255, 255, 255), 2)
        cv2.putText(image, str(number), (x + 5, y + 20), 0, 0.7, (255, 255, 255), 2, cv2.LINE_AA)
    return image
