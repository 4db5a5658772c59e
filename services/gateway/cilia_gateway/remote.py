"""The two workers, over gRPC."""

import weakref
from collections.abc import Sequence
from typing import TypeVar

import grpc
import numpy as np

from cilia.v1.field_pb2 import FieldTileResult
from cilia.v1.motion_pb2 import AnalyzeFieldRequest, AnalyzeRegionRequest, DescribeBundleRequest
from cilia.v1.motion_pb2_grpc import MotionServiceStub
from cilia.v1.report_pb2 import Worker
from cilia.v1.segmenter_pb2 import SegmentRequest
from cilia.v1.segmenter_pb2_grpc import SegmenterServiceStub
from cilia_core.errors import ServiceError
from cilia_core.model.calibration import Calibration
from cilia_core.rpc.calls import CURRENT, Abandoned, Call
from cilia_core.rpc.connection import WITH_A_WORKER, Connection
from cilia_core.rpc.security import Security
from cilia_core.rpc.wire import pack, unpack
from cilia_imaging.clips import Clip, ClipResult
from cilia_imaging.field.tiles import Tile
from cilia_imaging.field.wire import pack_tile
from cilia_imaging.stills import CiliumLength, Segmentation, Still

_DEADLINE_S = 120

Request = TypeVar("Request")
Response = TypeVar("Response")


class RemoteSegmenter:
    def __init__(self, addresses: Sequence[str], security: Security) -> None:
        self._connection = Connection("segmenter", addresses, security, WITH_A_WORKER)
        self._stub = SegmenterServiceStub(self._connection.channel)

    def segment(self, still: Still) -> tuple[Segmentation, Worker]:
        request = SegmentRequest(image=pack(still.image), motion=pack(still.motion))
        response = _ask(self._connection, self._stub.Segment, request)
        length = None
        if response.HasField("cilium_length_px"):
            length = CiliumLength(response.cilium_length_px, response.cilium_length_log_sd)
        return Segmentation(unpack(response.mask) > 0, length), response.worker


class RemoteMotionAnalyzer:
    def __init__(self, addresses: Sequence[str], security: Security) -> None:
        self._connection = Connection("motion service", addresses, security, WITH_A_WORKER)
        self._stub = MotionServiceStub(self._connection.channel)

    def analyze(self, clip: Clip) -> tuple[ClipResult, Worker]:
        request = AnalyzeRegionRequest(
            frames=pack(clip.frames),
            mask=pack(clip.mask),
            fps=clip.fps,
            fringe=None if clip.fringe is None else pack(clip.fringe),
            tissue=None if clip.tissue is None else pack(clip.tissue),
            path=None if clip.path is None else pack(clip.path),
        )
        response = _ask(self._connection, self._stub.AnalyzeRegion, request)
        spectrum, frequencies = (
            np.array(response.spectrum, np.float32),
            unpack(response.frequency_map),
        )
        return ClipResult(response.region, spectrum, frequencies, response.traits), response.worker

    def analyze_field(self, tile: Tile) -> tuple[FieldTileResult, Worker]:
        request = AnalyzeFieldRequest(tile=pack_tile(tile))
        response = _ask(self._connection, self._stub.AnalyzeField, request)
        return response.result, response.worker

    def describe(self) -> tuple[Calibration, Worker]:
        response = _ask(self._connection, self._stub.DescribeBundle, DescribeBundleRequest())
        try:
            return Calibration.from_values(response.calibration), response.worker
        except ValueError as error:
            raise ServiceError(
                f"The motion service is of another version: in its calibration, {error}. "
                "Run the same version of all three services."
            ) from None


def _ask(
    connection: Connection,
    method: "grpc.UnaryUnaryMultiCallable[Request, Response]",
    request: Request,
) -> Response:
    """A call that shares the ID, the deadline and the cancellation of the one being served."""
    call = CURRENT.get() or Call()
    call.check()
    answer = method.future(
        request, min(call.remaining_s, _DEADLINE_S), connection.metadata(call.id)
    )
    # Held weakly: an analysis may make thousands of calls, and each holds its clip.
    pending = weakref.ref(answer)
    call.on_end(lambda: (future := pending()) and future.cancel())
    try:
        with connection.calling():
            return answer.result()
    except grpc.FutureCancelledError:
        raise Abandoned("The call was cancelled.") from None
