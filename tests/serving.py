"""Ways for a test to start the real server, and to talk to it as a stranger's client would."""

import json
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from prometheus_client.parser import text_string_to_metric_families
from tritonclient import grpc as triton
from tritonclient.utils import np_to_triton_dtype

from beckon.engines.wire import new_sequence_id
from beckon.server.embedded import EmbeddedServer
from beckon.server.install import why_unavailable
from beckon.server.repository import Deployment
from beckon_backend.pack import Pack

ROOT = Path(__file__).parent.parent
BECKON = [sys.executable, "-m", "beckon"]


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
    with urllib.request.urlopen(server.metrics_url) as page:
        families = text_string_to_metric_families(page.read().decode())
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if name in (sample.name, family.name) and labels.items() <= sample.labels.items()
        ]
    assert values, f"no metric {name}{labels}"
    return sum(values)


def eventually(condition, timeout_s=60):
    give_up_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < give_up_s, "the condition never held"
        time.sleep(0.05)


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
