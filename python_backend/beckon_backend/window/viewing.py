"""Frames to the small pictures that a window pack's networks read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache

import numpy as np
from PIL import Image

from beckon_backend.clock import LONGEST_BRIDGED_GAP_S, Clock, slot_at
from beckon_backend.contract import Settings, Setup
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels, orient
from beckon_backend.window.manifest import Modality, View

_MOST_ASPECT, _MOST_HELPERS = 32, 8


def check_modality(modality: Modality, setup: Setup) -> None:
    """What can be refused before any frame has come."""
    if modality == "rgbd" and (setup.depth is None or setup.codec == "gray16"):
        raise InputError("this is an RGB-D pack, and needs both colour and depth with each frame")
    if modality == "rgb" and setup.codec == "gray16":
        raise InputError("this is an RGB pack, and was sent 16-bit depth")


class Viewer:
    """One camera's."""

    def __init__(self, view: View, modality: Modality, settings: Settings) -> None:
        self._view, self._modality, self._settings = view, modality, settings

    def see(self, frame: Frame) -> Pixels:
        """`(height, width, channels)`, in the order red, green, blue, depth."""
        size = self.size_of(frame)
        if self._modality == "rgb":
            return self._shrunk(frame.rgb(), size)
        if frame.depth is not None:
            depth = frame.depth
        elif self._modality == "rgbd":
            raise InputError("this is an RGB-D pack, and a frame came without its depth")
        elif frame.has_colour:
            raise InputError("this is a depth pack, and was sent RGB: the picture has colour")
        else:
            depth = frame.grey()
        if depth.dtype != np.uint8:
            depth = _depth_table(self._view, self._settings.depth_unit_m)[depth]
        if self._modality == "depth":
            return self._shrunk(depth, size)[..., None]
        return np.dstack([self._shrunk(frame.rgb(), size), self._shrunk(depth, size)])

    def see_all(self, frames: Sequence[Frame]) -> Iterable[Pixels]:
        """Shrinking a large frame costs more than the detector does, and releases the GIL."""
        return _helpers().map(self.see, frames) if len(frames) > 1 else map(self.see, frames)

    def size_of(self, frame: Frame) -> tuple[int, int]:
        """Upright."""
        width, height = frame.size
        return (height, width) if self._settings.rotation % 180 else (width, height)

    def clip(
        self, frames: Iterable[Frame], fps: float, from_zero: bool = False
    ) -> Iterator[Pixels]:
        """A picture for each slot at that rate. A frame stands for any that are missing after it.

        With `from_zero` the first also stands for any before it, so that an index is a time.
        """
        clock, last_slot, picture = Clock(fps), -1, None
        for frame in frames:
            if clock.tick(frame.time_s):
                slot, seen = slot_at(frame.time_s, fps), self.see(frame)
                if picture is not None or from_zero:
                    if not 0 < slot - last_slot <= LONGEST_BRIDGED_GAP_S * fps:
                        times_s = max(last_slot, 0) / fps, slot / fps
                        raise InputError(
                            "its time jumps from {:.1f} s to {:.1f} s".format(*times_s)
                        )
                    yield from [seen if picture is None else picture] * (slot - last_slot - 1)
                last_slot, picture = slot, seen
                yield seen

    def _shrunk(self, image: Pixels, size: tuple[int, int]) -> Pixels:
        """`size` is the frame's. Depth that comes with it shows the same view, at any size."""
        image, view = orient(image, self._settings.rotation, self._settings.mirror), self._view
        columns, rows, left, top = view.placement(*size)
        if columns * rows > _MOST_ASPECT * view.width * view.height:
            raise InputError("a frame of {}x{} is too narrow".format(*size))
        # Pillow's bilinear is antialiased, unlike OpenCV's, and is what the authors trained on.
        # Shrinking only the crop would be quicker, but rounds a few pixels differently.
        shrunk = Image.fromarray(image).resize((columns, rows), Image.Resampling.BILINEAR)
        return np.asarray(shrunk)[top : top + view.height, left : left + view.width]


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_HELPERS), "beckon-viewer")


@lru_cache(maxsize=16)
def _depth_table(view: View, unit_m: float) -> Pixels:
    distances_m = np.arange(2**16) * unit_m
    ends = (255, 1) if view.near_is_bright else (1, 255)
    table = np.interp(distances_m, (view.near_m, view.far_m), ends, right=0)
    table[0] = 0
    return table.round().astype(np.uint8)
