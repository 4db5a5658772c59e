"""What the benchmarks analyse."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import writers

from cilia_core.arrays import Array, rescale
from cilia_core.video.collecting import collect
from cilia_core.video.readers import open_timed_video
from cilia_training.simulator.cine import write_cine
from cilia_training.simulator.recording import Setup, simulate
from cilia_training.simulator.tissue import View

SEED = 8001
"""No speed-up was chosen on the simulations of this seed."""


@dataclass(frozen=True)
class Sample:
    path: Path
    frames: Array
    fps: float


def load(video: Path | None, fps: float | None, folder: Path) -> Sample:
    """As a .cine file, whatever it was. Without a video, a simulated one."""
    if video is None:
        frames, rate = simulate(Setup(SEED, width=640, height=480, length_px=55)).frames, 200.0
    else:
        opened = open_timed_video(*collect([video], fps=fps))
        frames, rate = np.stack(list(opened.read(opened.regular))), opened.fps or 0
    write_cine(folder / "sample.cine", frames, rate)
    return Sample(folder / "sample.cine", frames, rate)


def six_videos(sample: Sample, folder: Path) -> Path:
    """Mirrored or replayed backwards, so that none is a copy of another."""
    folder.mkdir()
    flips: list[tuple[int, ...]] = [(), (1,), (2,), (1, 2), (0,), (0, 1)]
    for number, axes in enumerate(flips):
        write_cine(folder / f"{number}.cine", np.flip(sample.frames, axes), sample.fps)
    return folder


def formats(sample: Sample) -> dict[str, Callable[[Path], Path]]:
    frames, fps = sample.frames, round(sample.fps)
    deep = frames.astype(np.uint16) * 16
    return {
        "16-bit .cine": lambda at: writers.cine(at / "a.cine", deep, fps),
        "AVI, raw": lambda at: writers.movie(at / "a.avi", frames, fps, "rawvideo"),
        "AVI, MJPEG": lambda at: writers.movie(at / "a.avi", frames, fps, "mjpeg", "yuvj420p"),
        "MP4, H.264": lambda at: writers.movie(at / "a.mp4", frames, fps, "h264", "yuv420p"),
        "MKV, FFV1": lambda at: writers.movie(at / "a.mkv", frames, fps),
        "TIFF": lambda at: writers.tiff(at / "a.tif", frames),
        "TIFF, zlib": lambda at: writers.tiff(at / "a.tif", frames, compression="zlib"),
        "DICOM": lambda at: writers.study_video(at / "a.dcm", frames, fps),
        ".npy": lambda at: writers.npy(at / "a.npy", frames),
        "PNG frames": lambda at: writers.images(at / "a", frames),
        "TIFF frames": lambda at: writers.images(at / "a", frames, "tif"),
    }


def sizes(sample: Sample) -> Iterator[tuple[str, Sequence[Array], float]]:
    frames = list(sample.frames)
    height, width = frames[0].shape
    yield "the sample", frames, sample.fps
    yield "ten times its frames", 10 * frames, sample.fps
    yield "ten times its pixels, enlarged", [rescale(f, 10**0.5) for f in frames], sample.fps
    yield "ten times its pixels, tiled", _tiled(frames, 5 * height // 2, 4 * width), sample.fps

    edge = list(simulate(Setup(SEED, frames=100, length_px=24)).frames)
    carpet = list(simulate(Setup(SEED, frames=100, length_px=24, view=View.TOP)).frames)
    yield "simulated edge", edge, 200
    thin = simulate(Setup(SEED, frames=100, width=1024, height=1024, length_px=24))
    yield "simulated thin edge", 4 * list(thin.frames), 200
    yield "simulated field full of cilia", 4 * _tiled(carpet, 1024, 1024), 200
    yield "simulated edges, tiled", 20 * _tiled(edge, 2048, 2048), 200


def _tiled(frames: Sequence[Array], height: int, width: int) -> list[Array]:
    more = (0, height - len(frames[0])), (0, width - frames[0].shape[1])
    return [np.pad(frame, more, "symmetric") for frame in frames]
