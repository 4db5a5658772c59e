"""The pictures behind a video's result."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cilia.v1.evidence_pb2 import Evidence, FrequencyTile, RegionEvidence, VideoEvidence
from cilia_core.arrays import Array, rescale, stretch
from cilia_core.rpc.wire import pack
from cilia_imaging.clips import Clip, ClipResult
from cilia_imaging.cutting import Cut

_KEY_FRAME_PX = 1280
_LOOP_BEATS, _LOOP_FRAMES = 2, 64
_STILL_LOOP_S = 0.3


Shown = Sequence[Sequence[tuple[Cut, ClipResult]]]
"""The clips of each region, with their results."""


def overview_evidence(key: Array, cilia: Array | None = None, regions: Shown = ()) -> Evidence:
    key = stretch(key)
    overview = VideoEvidence(
        key_frame=pack(_bytes(rescale(key, min(1, _KEY_FRAME_PX / max(key.shape))))),
        frequencies=[
            FrequencyTile(map=pack(result.frequency_map), to_video=cut.pose[:2].ravel())
            for clips in regions
            for cut, result in clips
        ],
    )
    if cilia is not None:
        _, png = cv2.imencode(".png", cilia.astype(np.uint8), (cv2.IMWRITE_PNG_BILEVEL, 1))
        overview.mask_png = png.tobytes()
    return Evidence(overview=overview)


def region_evidence(regions: Shown) -> Iterator[Evidence]:
    """A region of several clips is shown by its largest."""
    for index, clips in enumerate(regions):
        if clips:
            cut, result = max(clips, key=lambda pair: pair[0].area_px)
            yield Evidence(region=_region(index, cut.clip, result))


def _region(index: int, clip: Clip, result: ClipResult) -> RegionEvidence:
    cbf_hz = result.region.cbf_hz
    count = min(
        len(clip.frames), round(clip.fps * (_LOOP_BEATS / cbf_hz if cbf_hz else _STILL_LOOP_S))
    )
    step = -(-count // _LOOP_FRAMES)
    low, high = np.percentile(clip.frames[0][clip.mask], (1, 99))
    margin = 0.15 * (high - low) + 1e-6
    loop = (clip.frames[:count:step] - low + margin) / (high - low + 2 * margin)
    return RegionEvidence(
        index=index,
        loop=pack(_bytes(loop)),
        loop_fps=clip.fps / step,
        kymograph=pack(_bytes(stretch(_kymograph(clip)))),
        kymograph_s=len(clip.frames) / clip.fps,
        spectrum=result.spectrum.tolist(),
    )


def _kymograph(clip: Clip) -> Array:
    """Along the fringe's long axis, through where it varies most, less the slope of the light."""
    points = np.argwhere(clip.mask)
    centre = np.average(points, axis=0, weights=clip.frames[:, clip.mask].var(axis=0) + 1e-9)
    along = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    reach = (points - centre) @ along
    line = centre + np.arange(reach.min(), reach.max() + 1)[:, None] * along
    rows, columns = line.round().clip(0, len(clip.mask) - 1).astype(int).T
    traces = clip.frames[:, rows, columns].T
    return np.asarray(traces - cv2.blur(traces.mean(axis=1, keepdims=True), (1, 9)))


def _bytes(image: Array) -> Array:
    return np.asarray(255 * image.clip(0, 1) + 0.5, np.uint8)
