"""What may run a network as a Triton model, and the names that each gives its tensors."""

from typing import Literal

from beckon_backend.manifest import Signature

Target = Literal["cpu", "torchscript", "tensorrt"]
MODEL_FILES: dict[Target, str] = {"torchscript": "model.pt", "tensorrt": "model.plan"}


def named_for(target: Target, signature: Signature) -> Signature:
    """libtorch matches tensors by the number in their names. Torch-TensorRT names its own.

    >>> named_for("torchscript", Signature("WINDOWS", [8], {"SCORES": [2], "AGES": [1]}))[:3]
    ('WINDOWS__0', [8], {'SCORES__0': [2], 'AGES__1': [1]})
    """
    if target == "cpu":
        return signature
    is_plan = target == "tensorrt"
    outputs = {
        f"output{index}" if is_plan else f"{name}__{index}": shape
        for index, (name, shape) in enumerate(signature.outputs.items())
    }
    name = "batch" if is_plan else f"{signature.input}__0"
    return signature._replace(input=name, outputs=outputs)
