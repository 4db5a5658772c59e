"""NumPy arrays of (frames, height, width), with or without a last axis of colour."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cilia_core.arrays import Array
from cilia_core.errors import InputError
from cilia_core.video import Video, check_size
from cilia_core.video.readers.stacks import parsing


def read_npy(path: Path) -> Video:
    with parsing(".npy"):
        array = np.load(path, mmap_mode="r")
    if (
        array.dtype.kind not in "uif"
        or array.shape[3:] not in ((), (1,), (3,), (4,))
        or array.ndim < 3
    ):
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}. Save it as (frames, rows, columns)."
        )
    frames, height, width = array.shape[:3]
    check_size(width, height, frames)

    def read(indices: range) -> Iterator[Array]:
        for index in indices:  # a map for each frame, so that its pages do not stay resident
            yield np.array(np.load(path, mmap_mode="r")[index])

    return Video(width, height, frames, None, None, range(frames), read)
