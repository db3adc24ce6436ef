"""Starts a network from another's weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from beckon_backend.window.manifest import CHANNELS, Modality
from beckon_build.papers.checkpoints import Weights
from beckon_build.papers.model import Model
from beckon_build.papers.recipe import Training

_FIXED_BY_WEIGHTS = {"backbone", "multiplier", "stem_frames", "shortcut", "hidden", "scaling"}
_RGBD_GAIN = 0.6


def source_for(training: Training, sources: Sequence[Weights]) -> Weights | None:
    family = training.backbone.removesuffix("-bn")
    return next((weights for weights in sources if weights.family == family), None)


def fitted_to(training: Training, weights: Weights) -> Training:
    """The weights settle which version of the backbone it is, and how its pixels are scaled."""
    traits = {key: weights.traits[key] for key in weights.traits.keys() & _FIXED_BY_WEIGHTS}
    return training.model_copy(update=traits)


def transfer(weights: Weights, model: Model) -> list[str]:
    """Copy all that fits but the head. Returns the layers that keep their random weights.

    A patch network has its backbone's tensors, so only its selector is new.
    """
    own = model.state_dict()
    stem = converted_stem(weights.tensors[weights.stem_key], weights.modality, model.modality)
    fitting = {
        key: tensor
        for key, tensor in (weights.tensors | {weights.stem_key: stem}).items()
        if key in own and tensor.shape == own[key].shape and not key.startswith(weights.head_prefix)
    }
    model.load_state_dict(fitting, strict=False)
    fresh = (key for key in own if key not in fitting and key.endswith("weight"))
    return list(dict.fromkeys(key.removeprefix("backbone.").split(".")[0] for key in fresh))


def converted_stem(kernels: Tensor, source: Modality, target: Modality) -> Tensor:
    """As the authors do it: depth gets the mean of the colours' kernels."""
    if source == target:
        return kernels
    if source == "rgbd":
        return (kernels[:, :3] if target == "rgb" else kernels[:, 3:]) / _RGBD_GAIN
    if source == "depth":
        return kernels.repeat(1, CHANNELS[target], 1, 1, 1) / CHANNELS[target]
    mean = kernels.mean(dim=1, keepdim=True)
    return mean if target == "depth" else torch.cat([kernels, mean], dim=1) * _RGBD_GAIN
