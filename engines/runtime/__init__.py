"""Run a model: with ONNX Runtime, or with TensorRT and CUDA."""
