"""What every part shares: videos, cohorts, model bundles, ONNX Runtime and gRPC set-up."""

__version__ = "0.3.0"
