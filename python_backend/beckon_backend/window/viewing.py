"""Frames to the small pictures that a window pack's networks read."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from PIL import Image

from beckon_backend.clock import LONGEST_BRIDGED_GAP_S, Clock, slot_at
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
        if self._modality == "depth":
            return self._shrunk(depth)[..., None]
        colour = self._shrunk(frame.rgb())
        return np.dstack([colour, self._shrunk(depth, is_beside=True)])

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

    def _shrunk(self, image: Pixels, is_beside: bool = False) -> Pixels:
        """Depth that `is_beside` colour shows the same view, so is cut as the colour was."""
        image, view = orient(image, self._settings.rotation, self._settings.mirror), self._view
        if not is_beside:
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
