"""The servicers of one role, with their models loaded and warm.

A role imports its own service alone, since its image holds no other's dependencies.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from cilia.v1.gateway_pb2_grpc import add_GatewayServiceServicer_to_server
from cilia.v1.motion_pb2_grpc import add_MotionServiceServicer_to_server
from cilia.v1.segmenter_pb2_grpc import add_SegmenterServiceServicer_to_server
from cilia_core.cores import available_cores
from cilia_core.model.bundle import Bundle
from cilia_core.rpc.admission import Queue
from cilia_core.rpc.security import Security
from cilia_core.vocabulary import Device
from cilia_host.roles import Role

if TYPE_CHECKING:
    from cilia_core.rpc.spool import Spool
    from cilia_gateway.pipeline import Pipeline
    from cilia_motion.analyzer import LocalMotionAnalyzer
    from cilia_segmenter.segmenter import LocalSegmenter

_REMOTE_REGIONS = 12
"""Regions that a gateway has in flight at a time, over all motion replicas."""


@dataclass(frozen=True)
class Uploads:
    spool: Path | None
    max_bytes: int
    """Of one patient."""
    max_spool_bytes: int
    """Of all the calls in hand."""
    idle_s: float


@dataclass(frozen=True)
class Work:
    role: Role
    segmenters: Sequence[str]
    motions: Sequence[str]
    models: Path | None
    device: Device
    concurrency: int | None
    queue: int
    uploads: Uploads


class Services:
    def __init__(self, work: Work, security: Security) -> None:
        self.capacity = 0
        self._work = work
        self._adders: dict[str, Callable[[grpc.Server], None]] = {}
        self._spool: Spool | None = None

        if work.role is Role.GATEWAY:
            self._host_gateway(_remote_pipeline(work, security))
            return
        bundle = Bundle.load(work.models)
        if work.role is Role.SEGMENTER:
            self._host_segmenter(bundle)
        elif work.role is Role.MOTION:
            self._host_motion(bundle)
        elif work.role is Role.WORKERS:
            self._host_segmenter(bundle)
            self._host_motion(bundle)
        else:
            from cilia_gateway.pipeline import Pipeline

            self._host_gateway(Pipeline(self._host_segmenter(bundle), self._host_motion(bundle)))

    def add_to(self, server: grpc.Server) -> list[str]:
        """Returns the full names of the services."""
        for add in self._adders.values():
            add(server)
        return [f"cilia.v1.{name}" for name in self._adders]

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _host_segmenter(self, bundle: Bundle) -> "LocalSegmenter":
        from cilia_segmenter.segmenter import LocalSegmenter
        from cilia_segmenter.servicer import SegmenterServicer

        segmenter = LocalSegmenter(bundle, self._work.device)
        segmenter.warm_up()
        servicer = SegmenterServicer(segmenter, self._queue(Role.SEGMENTER))
        self._adders["SegmenterService"] = partial(add_SegmenterServiceServicer_to_server, servicer)
        return segmenter

    def _host_motion(self, bundle: Bundle) -> "LocalMotionAnalyzer":
        from cilia_motion.analyzer import LocalMotionAnalyzer
        from cilia_motion.servicer import MotionServicer

        motion = LocalMotionAnalyzer(bundle, self._work.device)
        motion.warm_up()
        servicer = MotionServicer(motion, self._queue(Role.MOTION))
        self._adders["MotionService"] = partial(add_MotionServiceServicer_to_server, servicer)
        return motion

    def _host_gateway(self, pipeline: "Pipeline") -> None:
        from cilia_core.rpc.spool import Spool
        from cilia_gateway.servicer import GatewayServicer
        from cilia_gateway.uploads import Limits

        uploads = self._work.uploads
        self._spool = Spool(uploads.spool, uploads.max_spool_bytes)
        # An upload that would not fit even alone is refused, and not told to try again.
        limits = Limits(min(uploads.max_bytes, uploads.max_spool_bytes), uploads.idle_s)
        servicer = GatewayServicer(pipeline, self._queue(Role.GATEWAY), self._spool, limits)
        self._adders["GatewayService"] = partial(add_GatewayServiceServicer_to_server, servicer)

    def _queue(self, role: Role) -> Queue:
        queue = Queue(role, self._work.concurrency or available_cores(), self._work.queue)
        self.capacity += queue.capacity
        return queue


def _remote_pipeline(work: Work, security: Security) -> "Pipeline":
    from cilia_gateway.pipeline import Pipeline
    from cilia_gateway.remote import RemoteMotionAnalyzer, RemoteSegmenter

    segmenter = RemoteSegmenter(work.segmenters, security)
    motion = RemoteMotionAnalyzer(work.motions, security)
    return Pipeline(segmenter, motion, in_flight=_REMOTE_REGIONS)
