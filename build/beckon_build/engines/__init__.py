"""Turns a pack's networks into TorchScript files and TensorRT plans."""
