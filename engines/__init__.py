"""Model bundles, and running them with ONNX Runtime or TensorRT."""
