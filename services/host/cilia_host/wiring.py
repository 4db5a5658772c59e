"""The servicers of one role, with their models loaded and warm."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc

from cilia.v1.gateway_pb2_grpc import add_GatewayServiceServicer_to_server
from cilia.v1.motion_pb2_grpc import add_MotionServiceServicer_to_server
from cilia.v1.segmenter_pb2_grpc import add_SegmenterServiceServicer_to_server
from cilia_core.cores import available_cores
from cilia_core.model.bundle import Bundle
from cilia_core.rpc.admission import Queue
from cilia_core.rpc.security import Security
from cilia_core.rpc.spool import Spool
from cilia_core.vocabulary import Device
from cilia_gateway.pipeline import Pipeline
from cilia_gateway.remote import RemoteMotionAnalyzer, RemoteSegmenter
from cilia_gateway.servicer import GatewayServicer
from cilia_gateway.uploads import Limits
from cilia_host.roles import Role
from cilia_motion.analyzer import LocalMotionAnalyzer
from cilia_motion.servicer import MotionServicer
from cilia_segmenter.segmenter import LocalSegmenter
from cilia_segmenter.servicer import SegmenterServicer

_REMOTE_REGIONS = 12
"""Regions that a gateway has in flight at a time, over all motion replicas."""


@dataclass(frozen=True)
class Work:
    role: Role
    segmenters: Sequence[str]
    motions: Sequence[str]
    models: Path | None
    device: Device
    concurrency: int | None
    queue: int
    spool: Path | None
    limits: Limits


class Services:
    def __init__(self, work: Work, security: Security) -> None:
        self.capacity = 0
        self._work = work
        self._segmenter: SegmenterServicer | None = None
        self._motion: MotionServicer | None = None
        self._gateway: GatewayServicer | None = None
        self._spool: Spool | None = None

        if work.role is Role.GATEWAY:
            remote = (
                RemoteSegmenter(work.segmenters, security),
                RemoteMotionAnalyzer(work.motions, security),
            )
            self._host(Pipeline(*remote, in_flight=_REMOTE_REGIONS))
            return
        bundle = Bundle.load(work.models)
        if work.role is not Role.MOTION:
            segmenter = LocalSegmenter(bundle, work.device)
            segmenter.warm_up()
            self._segmenter = SegmenterServicer(segmenter, self._queue(Role.SEGMENTER))
        if work.role is not Role.SEGMENTER:
            motion = LocalMotionAnalyzer(bundle, work.device)
            motion.warm_up()
            self._motion = MotionServicer(motion, self._queue(Role.MOTION))
        if work.role is Role.ALL:
            self._host(Pipeline(segmenter, motion))

    def add_to(self, server: grpc.Server) -> list[str]:
        """Returns the full names of the services."""
        names = []
        if self._segmenter:
            add_SegmenterServiceServicer_to_server(self._segmenter, server)
            names.append("cilia.v1.SegmenterService")
        if self._motion:
            add_MotionServiceServicer_to_server(self._motion, server)
            names.append("cilia.v1.MotionService")
        if self._gateway:
            add_GatewayServiceServicer_to_server(self._gateway, server)
            names.append("cilia.v1.GatewayService")
        return names

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _host(self, pipeline: Pipeline) -> None:
        self._spool = Spool(self._work.spool)
        queue = self._queue(Role.GATEWAY)
        self._gateway = GatewayServicer(pipeline, queue, self._spool, self._work.limits)

    def _queue(self, role: Role) -> Queue:
        queue = Queue(role, self._work.concurrency or available_cores(), self._work.queue)
        self.capacity += queue.capacity
        return queue
