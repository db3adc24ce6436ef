"""The network that describes a hand's shape, for poses that no network was trained on.

A classifier small enough for every look keeps little but its own classes. This one is eight times
as dear, learns each finger's joints, and runs only in packs that were taught.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from beckon_build.backbone import load_pretrained
from beckon_build.labels import DESCRIBED
from beckon_build.networks import Normalise, Placer, box_loss, class_loss, layer, planes_of
from beckon_build.skeleton import JOINTS, PARENTS
from beckon_build.windows import WINDOW_PX

_CHANNELS, _CELLS = 256, math.ceil(WINDOW_PX / 16)
_NECK_CHANNELS, DESCRIPTION_SIZE = 32, 256
_JOINTS_WEIGHT, _SHAPE_WEIGHT = 35, 30


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, _ = layer(inputs, outputs, stride)
        self.conv2, self.bn2, _ = layer(outputs, outputs)
        self.downsample = layer(inputs, outputs, stride, 1)[:2] if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return functional.relu(change + self.downsample(features))


class _Trunk(nn.Module):
    """The first three stages of ResNet-18 (He et al., 2016), with timm's layer names."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = layer(3, 64, 2, 7)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, _CHANNELS))
        )
        self.normalise = Normalise()

    def forward(self, windows: Tensor) -> Tensor:
        weight = self.normalise.for_yuv(self.conv1.get_parameter("weight"))
        stem = functional.conv2d(self.normalise(planes_of(windows)), weight, stride=2, padding=3)
        pooled = functional.max_pool2d(self.bn1(stem), 3, 2, 1).relu_()
        features: Tensor = self.layer3(self.layer2(self.layer1(pooled)))
        return features


class _Parts(NamedTuple):
    """`logits` and `shape` are read from `description`."""

    description: Tensor
    logits: Tensor
    placement: Tensor
    shape: Tensor
    joints: Tensor


class Describer(nn.Module):
    def __init__(self, trunk_weights: str | None = None) -> None:
        super().__init__()
        self.trunk = _Trunk()
        if trunk_weights:
            load_pretrained(self.trunk, trunk_weights, "ResNet-18")
            # They are nearly half of each step's cost, and edges are edges.
            for layers in (self.trunk.conv1, self.trunk.bn1, self.trunk.layer1):
                layers.requires_grad_(False)
        self.neck = nn.Sequential(layer(_CHANNELS, _NECK_CHANNELS, kernel=1), nn.Flatten())
        self.embed = nn.Sequential(
            nn.Linear(_NECK_CHANNELS * _CELLS**2, DESCRIPTION_SIZE, bias=False),
            nn.BatchNorm1d(DESCRIPTION_SIZE),
        )
        self.head = nn.Linear(DESCRIPTION_SIZE, len(DESCRIBED) + 3 * JOINTS)
        self.place = Placer(_NECK_CHANNELS * _CELLS**2)
        self.head_of_votes = nn.Conv2d(_CHANNELS, 4 * JOINTS, 1)
        along = (torch.arange(_CELLS) * 16 + 0.5) / WINDOW_PX - 0.5
        y, x = torch.meshgrid(along, along, indexing="ij")
        self.cells = nn.Buffer(torch.stack([x, y, 0 * x]).flatten(1), persistent=False)

    def parts(self, windows: Tensor) -> _Parts:
        features = self.trunk(windows)
        neck = self.neck(features)
        description = self.embed(neck)
        logits, shape = self.head(description.relu()).split([len(DESCRIBED), 3 * JOINTS], dim=1)
        # Each cell votes for where each joint is. Being local, that holds for shapes never seen.
        votes = self.head_of_votes(features).reshape(-1, JOINTS, 4, _CELLS**2)
        joints = (votes[:, :, :1].softmax(3) * (self.cells + 0.1 * votes[:, :, 1:])).sum(3)
        return _Parts(
            description, logits, self.place(neck), 0.1 * shape.reshape(-1, JOINTS, 3), joints
        )

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As the classifier's, and the description. The scores leave out the unnamed class."""
        found = self.parts(windows)
        return found.logits.softmax(dim=1)[:, :-1], found.placement, found.description


def _shape_of(joints: Tensor) -> Tensor:
    """Without the hand's place and size."""
    centred = joints - joints.mean(1, keepdim=True)
    return 0.2 * centred / (centred[..., :2].square().sum(2).mean(1) + 1e-4).sqrt()[:, None, None]


def describer_loss(
    network: Describer,
    windows: Tensor,
    allowed: Tensor,
    prior: Tensor,
    placement: Tensor,
    joints: Tensor,
) -> Tensor:
    found = network.parts(windows)
    misplaced = _JOINTS_WEIGHT * _misfit(found.joints - joints)
    misshapen = _SHAPE_WEIGHT * _misfit(found.shape - _shape_of(joints))
    of_joints = joints.flatten(1).any(1) * (misplaced + misshapen)
    of_box = box_loss(found.placement, placement)
    return (class_loss(found.logits + prior, allowed) + of_box + of_joints).mean()


def _misfit(errors: Tensor) -> Tensor:
    """Of the joints, and more so of the bones between them."""
    return errors.abs().mean((1, 2)) + 2 * (errors[:, 1:] - errors[:, PARENTS]).abs().mean((1, 2))
