"""Written by `beckon export`."""

from beckon_backend.serving.stream import StreamModel


class TritonPythonModel(StreamModel):
    pass
