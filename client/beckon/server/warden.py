"""Runs a server and leaves nothing of it behind, even if the process that wanted it is killed.

    warden.py SHM_PREFIX COMMAND...

It runs in the server's scratch folder, which it deletes. It stops the server when its own standard
input closes, which the kernel sees to however the parent ends. It imports nothing of Beckon's.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(shm_prefix: str, command: list[str]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # the server's stubs become ours to reap
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    folder = Path.cwd()
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    try:
        while server.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        # Asked politely, Triton would wait for ever on a stream that is still open.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        for region in Path("/dev/shm").glob(f"{shm_prefix}*"):
            region.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
