"""The gateway over gRPC."""

from collections.abc import Iterator

import grpc

from cilia.v1.gateway_pb2 import AnalyzeRequest, AnalyzeResponse, DescribeRequest, DescribeResponse
from cilia.v1.gateway_pb2_grpc import GatewayServiceServicer
from cilia_core.rpc import answering
from cilia_gateway.pipeline import Pipeline
from cilia_gateway.uploads import receive


class GatewayServicer(GatewayServiceServicer):
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def Analyze(
        self, request_iterator: Iterator[AnalyzeRequest], context: grpc.ServicerContext
    ) -> Iterator[AnalyzeResponse]:
        with answering(context), receive(request_iterator) as (sources, options):
            yield from self._pipeline.analyze(sources, options)

    def Describe(self, request: DescribeRequest, context: grpc.ServicerContext) -> DescribeResponse:
        with answering(context):
            return DescribeResponse(provenance=self._pipeline.describe())
