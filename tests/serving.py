"""Ways for a test to start the real server, and to talk to it as a stranger's client would."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from tritonclient import grpc as triton
from tritonclient.utils import np_to_triton_dtype

from beckon.engines.wire import new_sequence_id
from beckon.server.embedded import EmbeddedServer
from beckon.server.install import why_unavailable
from beckon.server.repository import Deployment
from beckon_backend.errors import InputError
from beckon_backend.pack import Pack
from beckon_loadtest import rig

ROOT = Path(__file__).parent.parent
BECKON, eventually = rig.BECKON, rig.wait_for


@contextmanager
def running_server(repository=None, pack="default", **deployment):
    if reason := why_unavailable():
        pytest.skip(f"no embedded server: {reason}")
    server = EmbeddedServer(repository or Deployment(Pack.open(pack), **deployment))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(server):
        yield server


def beckon(*arguments, **options):
    command = [*BECKON, *map(str, arguments)]
    options = {"timeout": 200} | options
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def printed_events(output):
    return [json.loads(line) for line in output.splitlines()]


def metric(server, name, **labels):
    found = rig.figures(server.metrics_url, name, **labels)
    assert found, f"no metric {name}{labels}"
    return found[""]


def need(*programs):
    """Skips a test whose real parts are not installed. In CI that is a failure."""
    try:
        return [rig.installed(program) for program in programs][-1]
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


class Stranger:
    """One sequence, sent with NVIDIA's client and none of Beckon's."""

    def __init__(self, server):
        self.client = triton.InferenceServerClient(server.address)
        self.sequence = new_sequence_id()

    def send(self, tensors, start=False, end=False):
        inputs = []
        for name, array in tensors.items():
            inputs.append(triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
            inputs[-1].set_data_from_numpy(array)
        result = self.client.infer(
            "gestures", inputs, sequence_id=self.sequence, sequence_start=start, sequence_end=end
        )
        return json.loads(result.as_numpy("REPLY").tobytes())

    def request(self, request):
        return self.send(request.to_tensors(), request.setup is not None, request.end)
