"""The two workers, over gRPC."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from cilia.v1.motion_pb2 import AnalyzeRegionRequest
from cilia.v1.motion_pb2_grpc import MotionServiceStub
from cilia.v1.report_pb2 import Worker
from cilia.v1.segmenter_pb2 import SegmentRequest
from cilia.v1.segmenter_pb2_grpc import SegmenterServiceStub
from cilia_core.arrays import Array
from cilia_core.clips import Clip, ClipResult
from cilia_core.rpc import calling, open_channel
from cilia_core.stills import Still
from cilia_core.wire import pack, unpack

_DEADLINE_S = 120


class RemoteSegmenter:
    def __init__(self, addresses: Sequence[str]) -> None:
        self._replicas = cycle([(a, SegmenterServiceStub(open_channel(a))) for a in addresses])

    def segment(self, still: Still) -> tuple[Array, Worker]:
        request = SegmentRequest(image=pack(still.image), motion=pack(still.motion))
        address, stub = next(self._replicas)
        with calling("segmenter", address):
            response = stub.Segment(request, timeout=_DEADLINE_S)
        return unpack(response.mask) > 0, response.worker


class RemoteMotionAnalyzer:
    def __init__(self, addresses: Sequence[str]) -> None:
        self._replicas = cycle([(a, MotionServiceStub(open_channel(a))) for a in addresses])

    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        request = AnalyzeRegionRequest(frames=pack(clip.frames), mask=pack(clip.mask), fps=clip.fps)
        address, stub = next(self._replicas)
        with calling("motion service", address):
            response = stub.AnalyzeRegion(request, timeout=_DEADLINE_S)
        spectrum = np.array(response.spectrum, np.float32)
        return ClipResult(
            response.region, spectrum, unpack(response.frequency_map)
        ), response.worker
