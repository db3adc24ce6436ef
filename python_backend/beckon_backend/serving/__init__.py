"""Adapters between Triton's Python backend and the logic. Only Triton can import these."""
