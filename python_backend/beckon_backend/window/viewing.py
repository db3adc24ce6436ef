"""Frames to the small pictures that a window pack's networks read."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from PIL import Image

from beckon_backend.clock import Clock, slot_at
from beckon_backend.contract import Settings, Setup
from beckon_backend.decode import Frame
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels, orient
from beckon_backend.window.manifest import Modality, View

_MOST_ASPECT = 32


def check_modality(modality: Modality, setup: Setup) -> None:
    """What can be refused before any frame has come."""
    if modality == "rgbd" and (setup.depth is None or setup.codec == "gray16"):
        raise InputError("this is an RGB-D pack, and needs both colour and depth with each frame")
    if modality == "rgb" and setup.codec == "gray16":
        raise InputError("this is an RGB pack, and was sent 16-bit depth")


class Viewer:
    """One camera's. `size` is that of the upright frame that it last saw."""

    def __init__(self, view: View, modality: Modality, settings: Settings) -> None:
        self._view, self._modality, self._settings = view, modality, settings
        self.size = (0, 0)

    def see(self, frame: Frame) -> Pixels:
        """`(height, width, channels)`, in the order red, green, blue, depth."""
        if self._modality == "rgb":
            return self._shrunk(frame.rgb())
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
        shrunk = self._shrunk(depth)[..., None]
        if self._modality == "depth":
            return shrunk
        return np.concatenate([self._shrunk(frame.rgb()), shrunk], axis=2)

    def clip(self, frames: Iterable[Frame], fps: float) -> Iterator[Pixels]:
        """A picture for each slot at that rate, from a recording's first frame on."""
        clock, last_slot, picture = Clock(fps), 0, None
        for frame in frames:
            if tick := clock.tick(frame.time_s):
                slot = slot_at(frame.time_s, fps)
                if picture is not None and tick.gap_s is None:
                    yield from [picture] * (slot - last_slot - 1)
                last_slot, picture = slot, self.see(frame)
                yield picture

    def _shrunk(self, image: Pixels) -> Pixels:
        image, view = orient(image, self._settings.rotation, self._settings.mirror), self._view
        self.size = image.shape[1], image.shape[0]
        columns, rows, left, top = view.placement(*self.size)
        if columns * rows > _MOST_ASPECT * view.width * view.height:
            raise InputError("a frame of {}x{} is too narrow".format(*self.size))
        # Pillow's bilinear is antialiased, unlike OpenCV's, and is what the authors trained on.
        # Shrinking only the crop would be quicker, but rounds a few pixels differently.
        shrunk = Image.fromarray(image).resize((columns, rows), Image.Resampling.BILINEAR)
        return np.asarray(shrunk)[top : top + view.height, left : left + view.width]


@lru_cache(maxsize=16)
def _depth_table(view: View, unit_m: float) -> Pixels:
    distances_m = np.arange(2**16) * unit_m
    ends = (255, 1) if view.near_is_bright else (1, 255)
    table = np.interp(distances_m, (view.near_m, view.far_m), ends, right=0)
    table[0] = 0
    return table.round().astype(np.uint8)
