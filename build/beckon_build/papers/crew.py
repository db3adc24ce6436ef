"""The processes that share one training run: one alone, or one for each GPU under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

_PATIENCE = timedelta(hours=24)
"""The others wait while the first decodes a data set or tests a network."""


@dataclass(frozen=True)
class Crew:
    """`workers` is how many further processes each has, to read frames."""

    device: torch.device
    workers: int = 0
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    @contextmanager
    def first_alone(self) -> Iterator[None]:
        """The rest enter once the first has left, and find the files that it made."""
        if self.size > 1 and not self.is_first:
            distributed.barrier()
        yield
        if self.size > 1 and self.is_first:
            distributed.barrier()


@contextmanager
def joined_crew(workers: int | None) -> Iterator[Crew]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if workers is None:  # on a CPU, the cores are better spent on the network
        share = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        workers = min(share, 16) if device.type == "cuda" else 0
    if not distributed.is_torchelastic_launched():
        yield Crew(device, workers)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Crew(device, workers, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
