"""Written by `beckon export`."""

from beckon_backend.serving.network import NetworkModel


class TritonPythonModel(NetworkModel):
    pass
