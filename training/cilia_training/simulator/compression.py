"""What a lossy codec does to a recording."""

import io
from dataclasses import dataclass

import av
import numpy as np

from cilia_core.arrays import Array


@dataclass(frozen=True)
class Compression:
    codec: str
    """FFmpeg's name: "libx264", "mpeg4" or "mjpeg"."""
    quantiser: int
    """Higher is coarser: 18 to 35 for the first, and 2 to 31 for the others."""


def compress(frames: Array, how: Compression) -> Array:
    """(frames, height, width) of uint8, with even sides, after a round trip through the codec."""
    level, (height, width) = str(how.quantiser), frames.shape[1:]
    options = {"crf": level, "preset": "veryfast"}
    if how.codec != "libx264":
        options = {"qmin": level, "qmax": level}
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as movie:
        stream = movie.add_stream(how.codec, 30, options | {"threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = width, height
        stream.pix_fmt = "yuvj420p" if how.codec == "mjpeg" else "yuv420p"
        for frame in frames:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        movie.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue()), "r") as saved:
        return np.stack([frame.to_ndarray(format="gray") for frame in saved.decode(video=0)])
