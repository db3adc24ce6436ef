"""Written by `beckon export`."""

from beckon_backend.serving.still import StillModel


class TritonPythonModel(StillModel):
    pass
