"""Random weights from which a 3D network learns quickly.

A MobileNet is 27 layers with no shortcuts. From He's weights alone it spends most of a short run
finding that motion matters, and how to pass anything through.
"""

import torch
from torch import nn

from beckon_build.papers.backbones import Backbone, Residual, Separable
from beckon_build.papers.depthwise import Depthwise

_MOTION_SHARE, _NOISE, _NORM_BIAS = 0.75, 0.3, 0.7


@torch.no_grad()
def initialise(backbone: Backbone) -> None:
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv3d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    # Most of the stem's kernels sum to nothing over time, so they see only what moves.
    stem = backbone.get_parameter(f"{backbone.first}.weight")
    moving = stem[: int(len(stem) * _MOTION_SHARE)]
    moving -= moving.mean(dim=2, keepdim=True)
    for layer in backbone.modules():
        if isinstance(layer, Depthwise):
            _near_identity(layer)
        elif isinstance(layer, Residual):
            layer.layers[-1][1].weight.fill_(_NOISE)
        elif isinstance(layer, Separable):
            mixing = layer.conv2.weight[:, :, 0, 0, 0]
            mixing.mul_(_NOISE).diagonal().add_(2**0.5)
            for norm in (layer.bn1, layer.bn2):  # which keeps most of each ReLU open
                norm.bias.fill_(_NORM_BIAS)


def _near_identity(layer: Depthwise) -> None:
    """It passes its input on, smoothed along any axis that it halves."""
    taps = (torch.tensor([0.5, 1, 0.5] if step == 2 else [0.0, 1, 0]) for step in layer.stride)
    kernel = torch.einsum("t,y,x->tyx", *taps)
    layer.weight.mul_(_NOISE).add_(kernel / kernel.norm())
