"""Model bundles, and ONNX Runtime to run them."""
