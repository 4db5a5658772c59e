"""The segmenter over gRPC."""

import grpc
import numpy as np

from cilia.v1.segmenter_pb2 import SegmentRequest, SegmentResponse
from cilia.v1.segmenter_pb2_grpc import SegmenterServiceServicer
from cilia_core.errors import InputError
from cilia_core.rpc import answering
from cilia_core.stills import Still
from cilia_core.wire import pack, unpack
from cilia_segmenter.segmenter import LocalSegmenter


class SegmenterServicer(SegmenterServiceServicer):
    def __init__(self, segmenter: LocalSegmenter) -> None:
        self._segmenter = segmenter

    def Segment(self, request: SegmentRequest, context: grpc.ServicerContext) -> SegmentResponse:
        with answering(context):
            still = Still(unpack(request.image), unpack(request.motion))
            if still.image.shape != still.motion.shape or not np.isfinite(still.image).all():
                raise InputError("The image must be finite, and of the size of its motion map.")
            mask, worker = self._segmenter.segment(still)
        return SegmentResponse(mask=pack(mask), worker=worker)
