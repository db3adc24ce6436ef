"""What the papers' tables report of one network, on the middle of each held-out stretch."""

from collections import defaultdict
from statistics import fmean

import torch
from torch import Tensor

from beckon_backend.contract import NO_GESTURE
from beckon_backend.manifest import DETECTOR
from beckon_build.papers.examples import Examples
from beckon_build.papers.model import Model

Figures = dict[str, float]
"""Shares are percentages. Accuracy is also given for each `subset NAME` and `class NAME`."""


def measure(
    role: str, model: Model, examples: Examples, logits: Tensor | None, classes: list[str]
) -> Figures:
    if role == DETECTOR:
        measured = {} if logits is None else _of_detector(logits, examples)
        return {
            f"detector {key}": own for key, own in ({"gflops": model.gflops()} | measured).items()
        }
    measured = {} if logits is None else _of_classifier(logits, examples, classes)
    return {"gflops": model.gflops()} | measured


def _of_detector(logits: Tensor, examples: Examples) -> Figures:
    said, true = logits.argmax(1).bool(), torch.tensor(examples.targets).bool()
    hits, claims, gestures = (int(own.sum()) for own in (said & true, said, true))
    return {
        "accuracy": 100 * int((said == true).sum()) / len(true),
        "recall": 100 * hits / max(gestures, 1),
        "precision": 100 * hits / max(claims, 1),
        "f1": 200 * hits / max(claims + gestures, 1),
    }


def _of_classifier(logits: Tensor, examples: Examples, classes: list[str]) -> Figures:
    """As in the papers, a clip is known to hold a gesture, so `none` is neither asked nor taken."""
    named = logits[:, : len(classes) - (classes[-1] == NO_GESTURE)].argmax(1).tolist()
    groups = defaultdict[str, list[bool]](list)
    for stretch, said in zip(examples.stretches, named, strict=True):
        subsets = [f"subset {stretch.subset}"] if stretch.subset else []
        for key in ("accuracy", *subsets, f"class {stretch.name}"):
            if stretch.name != NO_GESTURE:
                groups[key].append(classes[said] == stretch.name)
    return {key: 100 * fmean(rights) for key, rights in sorted(groups.items())}
