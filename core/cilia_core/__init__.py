"""What every part shares: videos, cohorts, model bundles, ONNX Runtime and gRPC set-up."""
