"""The embedded Triton server, and the model repository that it serves."""
