"""Sets the CPU up for training."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch


@contextmanager
def tuned_processor(threads: int) -> Iterator[None]:
    """Subnormal numbers are slow, so they count as 0; but not for whatever the caller does next."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
