"""The gateway over gRPC."""

from collections.abc import Iterator, Sequence
from typing import Any

import grpc

from cilia.v1.gateway_pb2 import (
    AnalyzeRequest,
    AnalyzeResponse,
    ConcludeRequest,
    ConcludeResponse,
    DescribeRequest,
    DescribeResponse,
    MeasureFieldRequest,
    MeasureFieldResponse,
)
from cilia.v1.gateway_pb2_grpc import GatewayServiceServicer
from cilia.v1.report_pb2 import Report
from cilia_core.rpc import telemetry
from cilia_core.rpc.admission import Queue
from cilia_core.rpc.spool import Spool
from cilia_gateway.pipeline import Pipeline
from cilia_gateway.uploads import Limits, receive


class GatewayServicer(GatewayServiceServicer):
    def __init__(self, pipeline: Pipeline, queue: Queue, spool: Spool, limits: Limits) -> None:
        self._pipeline, self._queue, self._spool, self._limits = pipeline, queue, spool, limits

    def Analyze(
        self, request_iterator: Iterator[AnalyzeRequest], context: grpc.ServicerContext
    ) -> Iterator[AnalyzeResponse]:
        with self._queue.answering("Analyze", context), self._spool.room() as room:
            with telemetry.STAGE_SECONDS.labels("upload").time():
                upload = receive(request_iterator, room, self._limits, context.cancel)
            with self._queue.turn():
                for event in self._pipeline.analyze(*upload):
                    if event.HasField("report"):
                        _audit(event.report, context)
                    yield event

    def MeasureField(
        self, request_iterator: Iterator[MeasureFieldRequest], context: grpc.ServicerContext
    ) -> Iterator[MeasureFieldResponse]:
        with self._queue.answering("MeasureField", context), self._spool.room() as room:
            steps = (request.step for request in request_iterator)
            with telemetry.STAGE_SECONDS.labels("upload").time():
                sources, _ = receive(steps, room, self._limits, context.cancel)
            with self._queue.turn():
                files = {source.parts: source for source in sources}
                sha256 = [source.sha256() for source in files.values()]
                for number, response in enumerate(self._pipeline.measure_fields(sources)):
                    if not number:
                        _log_access(sha256, response.provenance.bundle.id, context)
                    yield response

    def Conclude(self, request: ConcludeRequest, context: grpc.ServicerContext) -> ConcludeResponse:
        with self._queue.answering("Conclude", context):
            return ConcludeResponse(report=self._pipeline.conclude(request))

    def Describe(self, request: DescribeRequest, context: grpc.ServicerContext) -> DescribeResponse:
        with self._queue.answering("Describe", context):
            return DescribeResponse(provenance=self._pipeline.describe())


def _audit(report: Report, context: grpc.ServicerContext) -> None:
    for stage, seconds in report.timings_s.items():
        telemetry.STAGE_SECONDS.labels(stage).observe(seconds)
    _log_access([video.sha256 for video in report.videos], report.provenance.bundle.id, context)


def _log_access(sha256: Sequence[str], bundle: str, context: grpc.ServicerContext) -> None:
    names: Any = context.auth_context().get("x509_common_name", [])
    telemetry.log(
        "audit",
        caller=next((name.decode(errors="replace") for name in names), None),
        peer=context.peer(),
        sha256=sha256,
        bundle=bundle,
    )
