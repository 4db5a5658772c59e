"""A video saved as numbered images."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size
from cilia_core.video.formats import first_bytes, format_of
from cilia_core.video.numbering import unbroken_run
from cilia_core.video.readers.grey import to_grey
from cilia_core.video.sources import Part

_FORMATS = "PNG", "BMP", "JPEG", "PPM"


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

    regular = unbroken_run([part.name for part in parts])
    return Video(width, height, len(parts), None, None, regular, read)


def read_image(part: Part, *, labels: bool = False) -> Array:
    """One image in grey, at its own bit depth. With `labels`, a palette is not applied."""
    if format_of(first_bytes(part.path)) == "tiff":
        from cilia_core.video.readers.tiff import read_page

        try:
            return to_grey(read_page(part.path, labels=labels))
        except InputError as error:
            raise InputError(f"{part.name}: {error}") from None
    with part.path.open("rb") as file:
        try:
            image: Any = Image.open(file, formats=_FORMATS)
            check_size(image.width, image.height, 1)
            # Pillow keeps only the high byte of 16-bit colour, and rescales a deep PGM.
            deep_colour = image.mode in ("RGB", "RGBA", "LA") and ";16" in str(image.tile[0].args)
            if deep_colour or image.format == "PPM":
                return _through_opencv(part)
            if image.mode in ("1", "LA", "CMYK") or (image.mode == "P" and not labels):
                image = image.convert("L")
            return to_grey(np.asarray(image))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError, Warning):
            raise InputError(
                f"{part.name} is damaged, too large, or not PNG, TIFF, BMP, JPEG or PGM. "
                "Save it again."
            ) from None


def _through_opencv(part: Part) -> Array:
    pixels = cv2.imdecode(np.fromfile(part.path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError
    return to_grey(pixels[..., 2::-1] if pixels.ndim == 3 else pixels)
