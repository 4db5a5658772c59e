"""Answering a call: a bounded queue, a deadline that reaches the work, errors as status codes."""

import re
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc

from cilia_core.errors import Busy, CiliaError, InputError, Transient
from cilia_core.limits import MAX_CALL_S
from cilia_core.rpc import telemetry
from cilia_core.rpc.calls import CURRENT, REQUEST_ID, Abandoned, Call, checkpoint
from cilia_core.rpc.connection import EXPLAINED

_PUSHBACK_MS = 500
_CODES = {
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    Abandoned: grpc.StatusCode.CANCELLED,
    Busy: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Transient: grpc.StatusCode.UNAVAILABLE,
    CiliaError: grpc.StatusCode.FAILED_PRECONDITION,
}


class Queue:
    """Lets `running` calls of a service work at a time, and `waiting` more wait their turn."""

    def __init__(self, service: str, running: int, waiting: int) -> None:
        self.service, self.capacity = service, running + waiting
        self._places, self._turns = threading.Semaphore(self.capacity), threading.Semaphore(running)
        self._waiting, self._running = (
            telemetry.WAITING.labels(service),
            telemetry.RUNNING.labels(service),
        )

    @contextmanager
    def answering(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Admit a call or refuse it at once, and end it with the status that its outcome means."""
        started, code = time.monotonic(), grpc.StatusCode.CANCELLED
        CURRENT.set(_call_of(context))
        admitted = self._places.acquire(blocking=False)
        try:
            if not admitted:
                raise Busy(f"The {self.service} service is at capacity. Try again later.")
            yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:  # the caller went away in the middle of its upload
            context.abort(code, "The call was cancelled.")
        except Exception as error:
            code = next(
                (c for kind, c in _CODES.items() if isinstance(error, kind)),
                grpc.StatusCode.INTERNAL,
            )
            pushback = [("grpc-retry-pushback-ms", str(_PUSHBACK_MS))] * isinstance(error, Busy)
            context.set_trailing_metadata(((EXPLAINED, "1"), *pushback))
            context.abort(
                code, str(error) if isinstance(error, CiliaError) else self._report(error)
            )
        finally:
            if admitted:
                self._places.release()
            seconds = time.monotonic() - started
            telemetry.CALLS.labels(method, code.name).inc()
            telemetry.CALL_SECONDS.labels(method).observe(seconds)
            telemetry.log("call", method=method, code=code.name, seconds=round(seconds, 3))
            CURRENT.set(None)

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._waiting.track_inprogress(), telemetry.WAIT_SECONDS.labels(self.service).time():
            while not self._turns.acquire(timeout=0.2):
                checkpoint()
        try:
            with self._running.track_inprogress():
                checkpoint()
                yield
        finally:
            self._turns.release()

    def _report(self, error: Exception) -> str:
        """Log where it happened. Its message might quote a name, and is left out."""
        frames = traceback.extract_tb(error.__traceback__)
        trace = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        telemetry.log(
            "fault", error=type(error).__name__, errno=getattr(error, "errno", None), trace=trace
        )
        return f"The {self.service} service failed with {type(error).__name__}. See its log."


def _call_of(context: grpc.ServicerContext) -> Call:
    given = dict(context.invocation_metadata()).get(REQUEST_ID)
    # Only an ID that cannot spell a name is taken into the log.
    valid = isinstance(given, str) and re.fullmatch("[0-9a-f-]{32,36}", given)
    call = Call(
        str(given) if valid else Call().id,
        time.monotonic() + min(context.time_remaining() or 0, MAX_CALL_S),
        on_end=context.add_callback,
    )
    if not context.add_callback(call.ended.set):
        call.ended.set()
    return call
