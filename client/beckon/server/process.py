"""One run of the `tritonserver` binary."""

import logging
import re
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import IO

import psutil

from beckon.server import install, warden
from beckon.server.listener import LOOPBACK, Listener
from beckon.server.repository import Deployment
from beckon_backend.contract import DRAINING_FILE

_SHM_STEP_BYTES = 2**20
_LINES_KEPT = 500
_logger = logging.getLogger("beckon.triton")


class Models:
    """A repository's folder as it stands, or a copy of what a deployment serves.

    The copy lets a server be replaced whatever has become of its pack's folder. It is in a file
    that has no name, so that nothing is left behind however this process ends.
    """

    def __init__(self, served: Deployment | Path) -> None:
        self._kept: Path | IO[bytes]
        if isinstance(served, Path):
            self._kept = served.absolute()
            return
        self._kept = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        with tempfile.TemporaryDirectory(prefix="beckon_") as scratch:
            served.write(Path(scratch), standalone=True)
            with tarfile.open(fileobj=self._kept, mode="w") as archive:
                archive.add(scratch, ".")

    def laid_out(self, folder: Path) -> Path:
        if isinstance(self._kept, Path):
            return self._kept
        self._kept.seek(0)
        with tarfile.open(fileobj=self._kept) as archive:
            archive.extraction_filter = lambda member, _: member  # it is our own
            archive.extractall(folder)
        return folder

    def close(self) -> None:
        if not isinstance(self._kept, Path):
            self._kept.close()


class ServerProcess:
    """Once it `is_heard`, what Triton says goes to the log."""

    def __init__(self, models: Models, listener: Listener, metrics_port: int) -> None:
        folder = self._folder = Path(tempfile.mkdtemp(prefix="beckon_"))
        shm_prefix = f"{folder.name}_"
        command = [
            str(install.binary()),
            f"--model-repository={models.laid_out(folder / 'models')}",
            f"--backend-directory={install.backends(folder / 'backends')}",
            f"--backend-config=python,shm-region-prefix-name={shm_prefix}",
            f"--backend-config=python,shm-default-byte-size={_SHM_STEP_BYTES}",
            f"--backend-config=python,shm-growth-byte-size={_SHM_STEP_BYTES}",
            # Completing a config starts each model's Python a second time.
            "--disable-auto-complete-config",
            *listener.flags(),
            f"--metrics-address={LOOPBACK}",
            f"--metrics-port={metrics_port}",
            # With the default pool, the server frees stream state still in use once frames queue.
            "--grpc-infer-allocation-pool-size=100000",
            "--log-info=false",
        ]
        self._warden = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__, shm_prefix, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=install.environment(),
            errors="replace",
            start_new_session=True,  # Ctrl-C is for us to handle, in order
        )
        self.is_heard, self._log = False, deque[str](maxlen=_LINES_KEPT)
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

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
        self._reader.join(1)
        log = "".join(list(self._log))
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

    def drain(self) -> None:
        if not self.has_exited:
            (self._folder / DRAINING_FILE).touch()

    def stop(self) -> None:
        """Returns once every process has gone and shared memory is clean."""
        self.is_heard = False
        if self._warden.stdin:
            self._warden.stdin.close()
        self._warden.wait()

    def _read_log(self) -> None:
        assert self._warden.stdout
        with self._warden.stdout as lines:
            for line in lines:
                self._log.append(line)
                if self.is_heard:
                    _logger.info("%s", line.rstrip())
