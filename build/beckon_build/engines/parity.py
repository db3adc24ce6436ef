"""Whether an exported network still answers as the pack's own does."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from beckon_backend.errors import InputError
from beckon_backend.manifest import Signature
from beckon_backend.picture import Floats, Pixels

Run = Callable[[Pixels], Sequence[Floats]]
SINGLE_TOLERANCE, HALF_TOLERANCE = 1e-3, 0.05
"""Of an output's largest value, or of 1 if that is more. A GPU convolves with 10-bit fractions."""
_SIDES = ((96, 160), (48, 32))


def trials(signature: Signature) -> Iterator[Pixels]:
    """Seeded, blotchy inputs, in two sizes of batch and of any side that is free."""
    rng = np.random.default_rng(0)
    for count, sides in zip((min(signature.max_batch, 3), 1), map(iter, _SIDES), strict=True):
        shape = [count, *(next(sides) if side < 0 else side for side in signature.shape)]
        noise = rng.standard_normal(shape, np.float32)
        if signature.dtype == "float32":
            yield 0.5 * noise
        else:
            frames = noise.reshape(-1, *shape[-3:])
            blotches = np.array([cv2.GaussianBlur(own, (0, 0), 2) for own in frames]).reshape(shape)
            yield (128 + 40 * blotches / blotches.std()).clip(0, 255).astype(np.uint8)


def check(name: str, signature: Signature, original: Run, exported: Run, tolerance: float) -> float:
    """The largest difference. Raises if it is over `tolerance`."""
    worst = 0.0
    for batch in trials(signature):
        outputs = zip(signature.outputs, original(batch), exported(batch), strict=True)
        for output, wanted, found in outputs:
            difference = np.inf
            if found.shape == wanted.shape:
                difference = float(np.abs(found - wanted).max() / max(np.abs(wanted).max(), 1))
            if not difference <= tolerance:  # nor NaN
                raise InputError(
                    f"the exported {name} is not the pack's: its {output} differ by "
                    f"{difference:.2g}, and {tolerance:g} is allowed"
                )
            worst = max(worst, difference)
    return worst
