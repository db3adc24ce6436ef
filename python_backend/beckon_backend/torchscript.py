"""Runs a TorchScript file in this process. Importing it imports PyTorch."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import torch

from beckon_backend.picture import Floats, Pixels


class TorchScript:
    def __init__(self, path: Path, device: str) -> None:
        with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
            self._module = torch.jit.load(path, device).eval()  # type: ignore[no-untyped-call]
        self._device = device

    def run(self, batch: Pixels) -> Sequence[Floats]:
        # The optimising executor would compile the graph again for each new shape of input.
        with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            outputs = self._module(torch.from_numpy(batch).to(self._device))
        return [output.contiguous().cpu().numpy() for output in outputs]
