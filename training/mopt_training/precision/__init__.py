"""ONNX rewriting passes for the shipped precisions: int8 for a CPU, fp16 or fp32 for a GPU."""
