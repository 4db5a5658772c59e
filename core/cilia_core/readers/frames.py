"""A video saved as numbered images, through OpenCV."""

import re
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.sources import Part
from cilia_core.video import Video, check_size, regular_run


def read_frames(parts: Sequence[Part]) -> Video:
    first = read_image(parts[0])
    height, width = first.shape
    check_size(width, height, len(parts))

    def read(frames: range) -> Iterator[Array]:
        for index in frames:
            image = read_image(parts[index])
            if (image.shape, image.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"{parts[index].name} differs from {parts[0].name} in size or bit depth. "
                    "Keep one recording in each folder."
                )
            yield image

    numbers = [float(re.findall(r"\d+", "0 " + part.name)[-1]) for part in parts]
    regular, _ = regular_run(np.array(numbers))
    return Video(width, height, len(parts), None, None, regular, read)


def read_image(part: Part) -> Array:
    """One image in grey, at its own bit depth."""
    encoded = np.fromfile(part.path, np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH) if len(encoded) else None
    if image is None or image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{part.name} is not an image of 8 or 16 bits. Save it again.")
    return image
