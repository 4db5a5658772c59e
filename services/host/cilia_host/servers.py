"""Starts a gRPC server for one service, or for all three."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from cilia.v1.gateway_pb2_grpc import add_GatewayServiceServicer_to_server
from cilia.v1.motion_pb2_grpc import add_MotionServiceServicer_to_server
from cilia.v1.segmenter_pb2_grpc import add_SegmenterServiceServicer_to_server
from cilia_core.bundle import Bundle
from cilia_core.cores import available_cores
from cilia_core.errors import ServiceError
from cilia_core.rpc import SERVER_OPTIONS
from cilia_core.vocabulary import Device
from cilia_gateway.pipeline import Pipeline
from cilia_gateway.remote import RemoteMotionAnalyzer, RemoteSegmenter
from cilia_gateway.servicer import GatewayServicer
from cilia_host.roles import Role
from cilia_motion.analyzer import LocalMotionAnalyzer
from cilia_motion.servicer import MotionServicer
from cilia_segmenter.segmenter import LocalSegmenter
from cilia_segmenter.servicer import SegmenterServicer


@dataclass(frozen=True)
class Settings:
    role: Role
    listen: str
    segmenters: Sequence[str]
    motions: Sequence[str]
    models: Path | None
    device: Device


def start(settings: Settings) -> tuple[grpc.Server, str]:
    """A running server with its models loaded, and its address. Port 0 takes any free one."""
    server = grpc.server(ThreadPoolExecutor(2 * available_cores()), options=SERVER_OPTIONS)
    names = _add_services(server, settings)

    checks = health.HealthServicer()
    for name in names:
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([*names, health.SERVICE_NAME], server)

    try:
        port = server.add_insecure_port(settings.listen)
    except RuntimeError:
        raise ServiceError(
            f"Cannot listen on {settings.listen}. Check that it is this machine's and is free."
        ) from None
    server.start()
    return server, f"{settings.listen.rpartition(':')[0]}:{port}"


def _add_services(server: grpc.Server, settings: Settings) -> list[str]:
    role, names = settings.role, []
    if role is Role.GATEWAY:
        pipeline = Pipeline(
            RemoteSegmenter(settings.segmenters), RemoteMotionAnalyzer(settings.motions)
        )
    else:
        bundle = Bundle.load(settings.models)
    if role in (Role.SEGMENTER, Role.ALL):
        segmenter = LocalSegmenter(bundle, settings.device)
        add_SegmenterServiceServicer_to_server(SegmenterServicer(segmenter), server)
        names.append("cilia.v1.SegmenterService")
    if role in (Role.MOTION, Role.ALL):
        motion = LocalMotionAnalyzer(bundle, settings.device)
        add_MotionServiceServicer_to_server(MotionServicer(motion), server)
        names.append("cilia.v1.MotionService")
    if role is Role.ALL:
        pipeline = Pipeline(segmenter, motion)
    if role in (Role.GATEWAY, Role.ALL):
        add_GatewayServiceServicer_to_server(GatewayServicer(pipeline), server)
        names.append("cilia.v1.GatewayService")
    return names
