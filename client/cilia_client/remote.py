"""A gateway over gRPC."""

import random
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from cilia.v1.gateway_pb2 import (
    AnalyzeOptions,
    AnalyzeRequest,
    AnalyzeResponse,
    ConcludeRequest,
    ConcludeResponse,
    DescribeRequest,
    DescribeResponse,
    MeasureFieldRequest,
    MeasureFieldResponse,
    Progress,
    VideoHeader,
)
from cilia.v1.gateway_pb2_grpc import GatewayServiceStub
from cilia.v1.report_pb2 import Provenance, Report
from cilia_core.cohort.identity import open_patient
from cilia_core.errors import Busy, InputError, Transient
from cilia_core.rpc.calls import Call
from cilia_core.rpc.connection import Connection
from cilia_core.rpc.security import Security
from cilia_core.video.sources import HEADER_FIELDS, Source

_ATTEMPTS = 4
"""For a gateway or worker that cannot be reached. A busy one is tried until the deadline."""


class RemoteGateway:
    def __init__(self, addresses: Sequence[str], security: Security, timeout_s: float) -> None:
        self._connection = Connection("gateway", addresses, security)
        self._stub = GatewayServiceStub(self._connection.channel)
        self._timeout_s = timeout_s

    def analyze(
        self, sources: Sequence[Source], options: AnalyzeOptions
    ) -> Generator[AnalyzeResponse]:
        """gRPC cannot replay a stream of gigabytes, so a failed upload starts again here."""
        open_patient(sources)  # what the gateway would refuse is never sent
        retries = _Retries(self._timeout_s)
        while True:
            yield AnalyzeResponse(progress=Progress(videos=len(sources), stage="upload"))
            results = []  # held back, so that a second attempt does not repeat them
            try:
                for event in self._attempt(self._stub.Analyze, sources, options, retries.call):
                    if event.HasField("progress"):
                        yield event
                    else:
                        results.append(event)
            except Transient as error:
                retries.pause_or_raise(error)
            else:
                yield from results
                return

    def measure_fields(self, sources: Sequence[Source]) -> list[MeasureFieldResponse]:
        def start(steps: Iterator[AnalyzeRequest], *settings: Any) -> Any:
            return self._stub.MeasureField((MeasureFieldRequest(step=s) for s in steps), *settings)

        retries = _Retries(self._timeout_s)
        while True:
            try:
                return list(self._attempt(start, sources, AnalyzeOptions(), retries.call))
            except Transient as error:
                retries.pause_or_raise(error)

    def conclude(self, request: ConcludeRequest) -> Report:
        answer: ConcludeResponse = self._ask(self._stub.Conclude, request)
        return answer.report

    def describe(self) -> Provenance:
        answer: DescribeResponse = self._ask(self._stub.Describe, DescribeRequest())
        return answer.provenance

    def close(self) -> None:
        self._connection.channel.close()

    def _ask(self, method: Callable[..., Any], request: object) -> Any:
        retries = _Retries(self._timeout_s)
        call, metadata = retries.call, self._connection.metadata(retries.call.id)
        while True:
            try:
                with self._connection.calling():
                    return method(request, call.remaining_s, metadata)
            except Transient as error:
                retries.pause_or_raise(error)

    def _attempt(
        self,
        start: Callable[..., Any],
        sources: Sequence[Source],
        options: AnalyzeOptions,
        call: Call,
    ) -> Iterator[Any]:
        """The responses of a method that takes an upload."""
        unreadable: list[OSError] = []

        def requests() -> Iterator[AnalyzeRequest]:
            try:
                yield from _upload(sources, options)
            except OSError as error:
                # gRPC would log a traceback and hide the cause. An empty step makes the gateway
                # refuse the upload, so that it cannot take the part for the whole.
                unreadable.append(error)
                yield AnalyzeRequest()

        events = start(requests(), call.remaining_s, self._connection.metadata(call.id))
        try:
            with self._connection.calling():
                yield from events
        except InputError:
            for error in unreadable:
                message = f"{error.filename}: {error.strerror}. Check that it can be read."
                raise InputError(message) from None
            raise
        finally:
            events.cancel()


class _Retries:
    """Exponential back-off with jitter, within one deadline."""

    def __init__(self, timeout_s: float) -> None:
        self.call = Call(deadline=time.monotonic() + timeout_s)
        self._pause_s, self._failures = 0.2, 0

    def pause_or_raise(self, error: Transient) -> None:
        self._failures += not isinstance(error, Busy)
        pause_s = self._pause_s * random.uniform(0.7, 1.3)
        if self._failures >= _ATTEMPTS or self.call.remaining_s < pause_s + 2:
            raise error
        time.sleep(pause_s)
        self._pause_s = min(2 * self._pause_s, 5)


def _upload(sources: Sequence[Source], options: AnalyzeOptions) -> Iterator[AnalyzeRequest]:
    yield AnalyzeRequest(options=options)
    for index, source in enumerate(sources):
        same_files = bool(index and source.parts and source.parts == sources[index - 1].parts)
        optional = {name: getattr(source, name) for name in HEADER_FIELDS}
        header = VideoHeader(name=source.name, same_files=same_files, **optional)
        for x, y, width, height in source.rois:
            header.rois.add(x=x, y=y, width=width, height=height)
        yield AnalyzeRequest(video=header)
        for name, chunks in () if same_files else source.contents():
            yield AnalyzeRequest(part=name)
            yield from (AnalyzeRequest(chunk=chunk) for chunk in chunks)
