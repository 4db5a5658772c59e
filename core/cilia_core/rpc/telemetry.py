"""A server's metrics and JSON log. Neither holds a patient's ID, a file's name or a message."""

import json
import sys
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from cilia_core.rpc.calls import CURRENT

REGISTRY = CollectorRegistry()
"""Cilia's own, so that importing this adds nothing to the metrics of a program that embeds it."""
CALLS = Counter("cilia_calls", "Finished calls.", ["method", "code"], registry=REGISTRY)
CALL_SECONDS = Histogram(
    "cilia_call_seconds", "From admission to answer.", ["method"], registry=REGISTRY
)
WAITING = Gauge(
    "cilia_queue_waiting", "Admitted calls that have no core yet.", ["service"], registry=REGISTRY
)
RUNNING = Gauge("cilia_queue_running", "Calls at work.", ["service"], registry=REGISTRY)
WAIT_SECONDS = Histogram(
    "cilia_queue_seconds", "Time spent waiting for a core.", ["service"], registry=REGISTRY
)
STAGE_SECONDS = Histogram(
    "cilia_stage_seconds", "For each stage of an analysis.", ["stage"], registry=REGISTRY
)


def log(event: str, **fields: object) -> None:
    line: dict[str, object] = {"time": datetime.now(UTC).isoformat(timespec="milliseconds")}
    if call := CURRENT.get():
        line["request_id"] = call.id
    sys.stderr.write(json.dumps(line | {"event": event} | fields) + "\n")
