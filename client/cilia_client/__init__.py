"""The Python API of Cilia: `Client().analyze(paths)` returns a Report."""

from cilia.v1.evidence_pb2 import Evidence
from cilia.v1.experiment_pb2 import FieldReport
from cilia.v1.report_pb2 import Report
from cilia_client.client import Client
from cilia_client.fields import FieldAnalysis
from cilia_client.results import Analysis, open_report
from cilia_core.errors import CiliaError, InputError, ModelError, ServiceError
from cilia_core.rpc.security import Security
from cilia_reports.identity import Identity

__all__ = [
    "Analysis",
    "CiliaError",
    "Client",
    "Evidence",
    "FieldAnalysis",
    "FieldReport",
    "Identity",
    "InputError",
    "ModelError",
    "Report",
    "Security",
    "ServiceError",
    "open_report",
]
