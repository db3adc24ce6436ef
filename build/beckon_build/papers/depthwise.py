"""A depthwise 3D convolution that trains quickly on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Depthwise(nn.Conv3d):
    """3x3x3. PyTorch's CPU gradient for it is several times slower than three 2D ones."""

    def __init__(self, channels: int, stride: tuple[int, int, int]) -> None:
        super().__init__(channels, channels, 3, stride, 1, groups=channels, bias=False)

    def forward(self, clips: Tensor) -> Tensor:
        if self.training and clips.is_cpu:
            result: Tensor = _GradientByTaps.apply(clips, self.weight, self.stride)  # type: ignore[no-untyped-call]
            return result
        return super().forward(clips)


class _GradientByTaps(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, clips: Tensor, weight: Tensor, stride: tuple[int, ...]) -> Tensor:
        context.save_for_backward(clips, weight)
        context.stride = stride
        return functional.conv3d(clips, weight, None, stride, 1, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (clips, weight), (step, *stride) = context.saved_tensors, context.stride
        for_clips, for_weight = torch.zeros_like(clips), torch.zeros_like(weight)
        for tap in range(3):
            # Output frame t reads input frame t * step + tap - 1, where there is one.
            first = int(tap == 0)
            count = min(gradient.shape[2], (clips.shape[2] - tap) // step + 1) - first
            if count <= 0:
                continue
            start = first * step + tap - 1
            read = slice(start, start + count * step, step)
            for_frames, for_weight[:, :, tap], _ = torch.ops.aten.convolution_backward(
                _as_frames(gradient[:, :, first : first + count]),
                _as_frames(clips[:, :, read]),
                weight[:, :, tap].contiguous(),
                bias_sizes=None,
                stride=stride,
                padding=(1, 1),
                dilation=(1, 1),
                transposed=False,
                output_padding=(0, 0),
                groups=len(weight),
                output_mask=(True, True, False),
            )
            for_clips[:, :, read].add_(for_frames.unflatten(0, (-1, count)).transpose(1, 2))
        return for_clips, for_weight, None


def _as_frames(clips: Tensor) -> Tensor:
    """`(batch * time, channels, height, width)`, with channels last in memory."""
    return clips.permute(0, 2, 3, 4, 1).contiguous().flatten(0, 1).permute(0, 3, 1, 2)
