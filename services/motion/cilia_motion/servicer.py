"""The motion service over gRPC."""

import grpc
import numpy as np

from cilia.v1.motion_pb2 import (
    AnalyzeFieldRequest,
    AnalyzeFieldResponse,
    AnalyzeRegionRequest,
    AnalyzeRegionResponse,
    DescribeBundleRequest,
    DescribeBundleResponse,
)
from cilia.v1.motion_pb2_grpc import MotionServiceServicer
from cilia_core.errors import InputError
from cilia_core.rpc.admission import Queue
from cilia_core.rpc.wire import pack, unpack, unpack_stack
from cilia_imaging.clips import CLIP_SIZE_PX, MAX_CLIP_FRAMES, MIN_CLIP_FRAMES, MIN_FPS, Clip
from cilia_imaging.field.wire import unpack_tile
from cilia_motion.analyzer import LocalMotionAnalyzer


class MotionServicer(MotionServiceServicer):
    def __init__(self, analyzer: LocalMotionAnalyzer, queue: Queue) -> None:
        self._analyzer, self._queue = analyzer, queue

    def AnalyzeRegion(
        self, request: AnalyzeRegionRequest, context: grpc.ServicerContext
    ) -> AnalyzeRegionResponse:
        with self._queue.answering("AnalyzeRegion", context), self._queue.turn():
            result, worker = self._analyzer.analyze(_clip(request))
        return AnalyzeRegionResponse(
            region=result.region,
            spectrum=result.spectrum.tolist(),
            frequency_map=pack(result.frequency_map),
            worker=worker,
            traits=result.traits,
        )

    def AnalyzeField(
        self, request: AnalyzeFieldRequest, context: grpc.ServicerContext
    ) -> AnalyzeFieldResponse:
        with self._queue.answering("AnalyzeField", context), self._queue.turn():
            result, worker = self._analyzer.analyze_field(unpack_tile(request.tile))
        return AnalyzeFieldResponse(result=result, worker=worker)

    def DescribeBundle(
        self, request: DescribeBundleRequest, context: grpc.ServicerContext
    ) -> DescribeBundleResponse:
        with self._queue.answering("DescribeBundle", context):
            calibration, worker = self._analyzer.describe()
        return DescribeBundleResponse(worker=worker, calibration=calibration.values())


def _clip(request: AnalyzeRegionRequest) -> Clip:
    frames, mask = unpack_stack(request.frames).astype(np.float32), unpack(request.mask) > 0
    parts = {
        name: unpack(getattr(request, name)) > 0
        for name in ("fringe", "tissue")
        if request.HasField(name)
    }
    shapes = {frames.shape[1:], mask.shape, *(part.shape for part in parts.values())}
    if not (
        shapes == {(CLIP_SIZE_PX, CLIP_SIZE_PX)}
        and MIN_CLIP_FRAMES <= len(frames) <= MAX_CLIP_FRAMES
        and MIN_FPS <= request.fps <= 1000
        and mask.any()
        and np.isfinite(frames).all()
    ):
        raise InputError(
            f"A clip is {MIN_CLIP_FRAMES} to {MAX_CLIP_FRAMES} finite frames of {CLIP_SIZE_PX}×"
            f"{CLIP_SIZE_PX} pixels at {MIN_FPS} to 1000 fps, with a mask that is not empty."
        )
    path = unpack(request.path).astype(np.float32) if request.HasField("path") else None
    if path is not None and not (path.shape == (len(frames), 2) and np.isfinite(path).all()):
        raise InputError("A clip's path is a finite x and y for each of its frames.")
    return Clip(frames, mask, request.fps, path=path, **parts)
