"""A video saved as numbered images, through Pillow."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size, regular_run
from cilia_core.video.numbering import frame_numbers
from cilia_core.video.readers.grey import to_grey
from cilia_core.video.sources import Part

_FORMATS = "PNG", "TIFF", "BMP", "JPEG"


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

    regular, _ = regular_run(np.array(frame_numbers([part.name for part in parts]), float))
    return Video(width, height, len(parts), None, None, regular, read)


def read_image(part: Part, *, labels: bool = False) -> Array:
    """One image in grey, at its own bit depth. With `labels`, a palette is not applied."""
    with part.path.open("rb") as file:
        try:
            image: Image.Image = Image.open(file, formats=_FORMATS)
            check_size(image.width, image.height, 1)
            if image.mode in ("1", "LA", "CMYK") or (image.mode == "P" and not labels):
                image = image.convert("L")
            return to_grey(np.asarray(image))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError, Warning):
            raise InputError(
                f"{part.name} is damaged, too large, or not PNG, TIFF, BMP or JPEG. Save it again."
            ) from None
