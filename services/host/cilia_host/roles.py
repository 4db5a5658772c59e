"""What a server can be, and where each listens by default."""

from enum import StrEnum


class Role(StrEnum):
    SEGMENTER = "segmenter"
    MOTION = "motion"
    WORKERS = "workers"
    GATEWAY = "gateway"
    ALL = "all"


ADDRESSES = {
    Role.GATEWAY: "127.0.0.1:50051",
    Role.ALL: "127.0.0.1:50051",
    Role.SEGMENTER: "127.0.0.1:50052",
    Role.WORKERS: "127.0.0.1:50052",
    Role.MOTION: "127.0.0.1:50053",
}
