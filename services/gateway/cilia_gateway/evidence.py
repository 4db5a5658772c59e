"""The pictures behind a video's result."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cilia.v1.evidence_pb2 import Evidence, FrequencyTile, RegionEvidence, VideoEvidence
from cilia_core.arrays import Array, rescale, stretch
from cilia_core.rpc.wire import pack
from cilia_gateway.preparation import Preparation
from cilia_imaging.clips import Clip, ClipResult

_KEY_FRAME_PX = 1280
_LOOP_BEATS, _LOOP_FRAMES = 2, 64
_STILL_LOOP_S = 0.3


def evidence(
    video: int, prepared: Preparation, results: Sequence[ClipResult]
) -> Iterator[Evidence]:
    key = stretch(prepared.footage.first_frame)
    overview = VideoEvidence(
        key_frame=pack(_bytes(rescale(key, min(1, _KEY_FRAME_PX / max(key.shape))))),
        frequencies=[
            FrequencyTile(map=pack(result.frequency_map), to_video=cut.pose[:2].ravel())
            for cut, result in zip(prepared.cuts, results, strict=True)
        ],
    )
    if prepared.cilia is not None:
        mask = prepared.cilia.astype(np.uint8)
        overview.mask_png = cv2.imencode(".png", mask, (cv2.IMWRITE_PNG_BILEVEL, 1))[1].tobytes()
    yield Evidence(video=video, overview=overview)

    for index, (_, members) in enumerate(prepared.regions()):
        if members:
            shown = max(members, key=lambda member: prepared.cuts[member].area_px)
            yield Evidence(
                video=video, region=_region(index, prepared.cuts[shown].clip, results[shown])
            )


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
