"""A gateway over gRPC."""

from collections.abc import Generator, Iterator, Sequence

from cilia.v1.gateway_pb2 import (
    AnalyzeOptions,
    AnalyzeRequest,
    AnalyzeResponse,
    DescribeRequest,
    Progress,
    VideoHeader,
)
from cilia.v1.gateway_pb2_grpc import GatewayServiceStub
from cilia.v1.report_pb2 import Provenance
from cilia_core.errors import InputError
from cilia_core.readers import open_timed_video
from cilia_core.rpc import calling, open_channel
from cilia_core.sources import Source

CHUNK_BYTES = 1 << 20
_DESCRIBE_DEADLINE_S = 30


class RemoteGateway:
    def __init__(self, address: str) -> None:
        self._address = address
        self._channel = open_channel(address)
        self._stub = GatewayServiceStub(self._channel)

    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]:
        for source in sources:  # what the gateway would refuse is never sent
            open_timed_video(source)
        yield AnalyzeResponse(progress=Progress(videos=len(sources), stage="upload"))
        unreadable: list[OSError] = []

        def requests() -> Iterator[AnalyzeRequest]:
            try:
                yield from _upload(sources, options)
            except OSError as error:
                # gRPC would log a traceback and hide the cause. An empty step makes the gateway
                # refuse the upload, so that it cannot take the part for the whole.
                unreadable.append(error)
                yield AnalyzeRequest()

        call = self._stub.Analyze(requests())
        try:
            with calling("gateway", self._address):
                yield from call
        except InputError:
            for error in unreadable:
                message = f"{error.filename}: {error.strerror}. Check that it can be read."
                raise InputError(message) from None
            raise
        finally:
            call.cancel()

    def describe(self) -> Provenance:
        with calling("gateway", self._address):
            return self._stub.Describe(DescribeRequest(), timeout=_DESCRIBE_DEADLINE_S).provenance

    def close(self) -> None:
        self._channel.close()


def _upload(sources: Sequence[Source], options: AnalyzeOptions) -> Iterator[AnalyzeRequest]:
    yield AnalyzeRequest(options=options)
    for source in sources:
        header = VideoHeader(name=source.name, fps=source.fps, pixel_size_um=source.pixel_size_um)
        for x, y, width, height in source.rois:
            header.rois.add(x=x, y=y, width=width, height=height)
        yield AnalyzeRequest(video=header)
        for part in source.parts:
            yield AnalyzeRequest(part=part.name)
            with part.path.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield AnalyzeRequest(chunk=chunk)
