"""The segmenter over gRPC."""

import grpc
import numpy as np

from cilia.v1.segmenter_pb2 import SegmentRequest, SegmentResponse
from cilia.v1.segmenter_pb2_grpc import SegmenterServiceServicer
from cilia_core.errors import InputError
from cilia_core.rpc.admission import Queue
from cilia_core.rpc.wire import pack, unpack
from cilia_core.video import check_size
from cilia_core.workload import workload
from cilia_imaging.stills import Still
from cilia_segmenter.segmenter import LocalSegmenter


class SegmenterServicer(SegmenterServiceServicer):
    def __init__(self, segmenter: LocalSegmenter, queue: Queue) -> None:
        self._segmenter, self._queue = segmenter, queue

    def Segment(self, request: SegmentRequest, context: grpc.ServicerContext) -> SegmentResponse:
        with self._queue.answering("Segment", context), self._queue.turn():
            still = Still(unpack(request.image), unpack(request.motion))
            if still.image.shape != still.motion.shape or not np.isfinite(still.image).all():
                raise InputError("The image must be finite, and of the size of its motion map.")
            check_size(request.image.width, request.image.height, 1)
            with workload().task():
                found, worker = self._segmenter.segment(still)
        response = SegmentResponse(mask=pack(found.mask), worker=worker)
        if found.length:
            response.cilium_length_px = found.length.px
            response.cilium_length_log_sd = found.length.log_sd
        return response
