"""One run of the `tritonserver` binary."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from beckon.server import install, warden
from beckon.server.repository import MODEL_FILE, Deployment

LOOPBACK = "127.0.0.1"
"""This Triton release has published flaws that run a stranger's code, so it binds nothing else."""
_SHM_STEP_BYTES = 2**20


class ServerProcess:
    """It serves a repository's folder as it stands, or one written for a deployment."""

    def __init__(self, served: Deployment | Path, ports: tuple[int, int], grace_s: float) -> None:
        folder = Path(tempfile.mkdtemp(prefix="beckon_"))
        install.link_backends(folder / "backends")
        (folder / "backends/pytorch").mkdir()
        stand_in = MODEL_FILE.format(module="network", adapter="TorchScriptModel")
        (folder / "backends/pytorch/model.py").write_text(stand_in)
        repository = served if isinstance(served, Path) else folder / "models"
        if isinstance(served, Deployment):
            served.write(repository)
        shm_prefix = f"{folder.name}_"
        command = [
            str(install.binary()),
            f"--model-repository={repository.absolute()}",
            f"--backend-directory={folder / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name={shm_prefix}",
            f"--backend-config=python,shm-default-byte-size={_SHM_STEP_BYTES}",
            f"--backend-config=python,shm-growth-byte-size={_SHM_STEP_BYTES}",
            # Completing a config starts each model's Python a second time.
            "--disable-auto-complete-config",
            "--allow-http=false",
            f"--grpc-address={LOOPBACK}",
            f"--grpc-port={ports[0]}",
            f"--metrics-address={LOOPBACK}",
            f"--metrics-port={ports[1]}",
            # With the default pool, the server frees stream state still in use once frames queue.
            "--grpc-infer-allocation-pool-size=100000",
            "--log-info=false",
        ]
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by `stop`
        self._warden = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__, shm_prefix, str(grace_s), *command],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=install.environment(),
            start_new_session=True,  # Ctrl-C is for us to handle, in order
        )

    @property
    def has_exited(self) -> bool:
        return self._warden.poll() is not None

    def processes(self) -> list[psutil.Process]:
        """The server and its stubs."""
        try:
            return psutil.Process(self._warden.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []

    def complaint(self) -> str:
        """The first error in the server's log, or else its last line."""
        log = os.pread(self._log.fileno(), 2**20, 0).decode(errors="replace")
        lines = log.strip().splitlines() or ["it gave no reason"]
        # Its first complaint, on a machine with no GPU, is always that it has none.
        for cause in (
            r"\w+Error: (.*?)(?:\\n|\n|\"$|$)",
            r"UNAVAILABLE: (.*?) *\|$",
            r"^E.*\] (?!.*Cuda)(.*)",
        ):
            if found := re.search(cause, log, re.MULTILINE):
                return found[1]
        return lines[-1]

    def stop(self) -> None:
        """Returns once every process has gone and shared memory is clean."""
        if self._warden.stdin:
            self._warden.stdin.close()
        self._warden.wait()
        self._log.close()
