"""The first 11 blocks of MobileNetV4-Conv-Small (Qin et al., 2024), with timm's layer names."""

from collections import OrderedDict
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from beckon_backend.errors import InputError

CHANNELS, STRIDE = 128, 32


def _unit(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    groups: int = 1,
    relu: bool = True,
    norm_name: str = "bn",
) -> nn.Sequential:
    layers = OrderedDict[str, nn.Module]()
    layers["conv"] = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, bias=False)
    layers[norm_name] = nn.BatchNorm2d(outputs)
    if relu:
        layers["relu"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


class _Bottleneck(nn.Module):
    """An inverted bottleneck. `before` and `within` are its depthwise kernels, or 0 for none."""

    def __init__(
        self, inputs: int, outputs: int, expansion: int, before: int, within: int, stride: int = 1
    ) -> None:
        super().__init__()
        wide = inputs * expansion
        self.dw_start = (
            _unit(inputs, inputs, before, groups=inputs, relu=False) if before else nn.Identity()
        )
        self.pw_exp = _unit(inputs, wide, 1)
        self.dw_mid = _unit(wide, wide, within, stride, groups=wide) if within else nn.Identity()
        self.pw_proj = _unit(wide, outputs, 1, relu=False)
        self.is_residual = stride == 1

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(features))))
        return features + change if self.is_residual else change


class Backbone(nn.Module):
    """`CHANNELS` features at a stride of `STRIDE`. The caller applies `conv_stem`, for RGB."""

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    _unit(32, wide, 3, 2, norm_name="bn1"), _unit(wide, out, 1, norm_name="bn1")
                )
                for wide, out in ((32, 32), (96, 64))
            ),
            nn.Sequential(
                _Bottleneck(64, 96, 3, 5, 5, stride=2),
                *(_Bottleneck(96, 96, 2, 0, 3) for _ in range(4)),
                _Bottleneck(96, 96, 4, 3, 0),
            ),
            nn.Sequential(_Bottleneck(96, CHANNELS, 6, 3, 3, stride=2)),
        )

    def forward(self, stem: Tensor) -> Tensor:
        features: Tensor = self.blocks(self.bn1(stem).relu_())
        return features

    def freeze_first_layers(self) -> None:
        """They settle early, and their large maps are a good part of each step's cost."""
        for layers in (self.conv_stem, self.bn1, self.blocks[0]):
            layers.requires_grad_(False)


def load_pretrained(network: nn.Module, source: str, kind: str) -> None:
    """Take weights from a safetensors file, or from a Hugging Face model of that name."""
    try:
        path = source if Path(source).is_file() else hf_hub_download(source, "model.safetensors")
        weights = load_file(path)
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except Exception as error:  # the hub's, the file's and PyTorch's share no other base
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source}: no {kind} weights: {cause}") from error
