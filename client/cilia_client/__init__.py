"""The Python API of Cilia: `Client().analyze(paths)` returns a Report."""

from cilia_client.client import Client
from cilia_core.errors import CiliaError, InputError, ModelError, ServiceError
from cilia_core.rpc.security import Security
from cilia_reports.identity import Identity

__all__ = [
    "CiliaError",
    "Client",
    "Identity",
    "InputError",
    "ModelError",
    "Security",
    "ServiceError",
]
