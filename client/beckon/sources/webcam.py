"""Webcams."""

import os
import re
import sys
import threading
import time
from collections.abc import Generator
from pathlib import Path

import av
import cv2

from beckon.sources.footage import Footage, raw_packet
from beckon_backend.contract import Packet
from beckon_backend.errors import InputError
from beckon_backend.picture import Pixels

_WANTED_SIZE = (1280, 720)
_DRIVERS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
_PERMISSION_HINTS = {
    "linux": "add this user to the `video` group",
    "darwin": "allow this terminal under System Settings > Privacy & Security > Camera",
    "win32": "allow desktop apps under Settings > Privacy & security > Camera",
}


def webcam_number(source: str) -> int | None:
    """The number in `webcam`, `webcam:1`, `1` or `/dev/video1`.

    >>> [webcam_number(source) for source in ("webcam", "webcam:2", "1", "/dev/video3", "1.mp4")]
    [0, 2, 1, 3, None]
    """
    match = re.fullmatch(r"webcam|(?:webcam:|/dev/video)?([0-9]{1,3})", source)
    return int(match[1] or 0) if match else None


def ask_permission(number: int) -> None:
    """macOS shows its prompt only to a main thread, and webcams are opened on another."""
    if sys.platform == "darwin" and threading.current_thread() is threading.main_thread():
        cv2.VideoCapture(number).release()


def open_webcam(number: int) -> Footage:
    capture = cv2.VideoCapture(number)
    # Most webcams reach 30 frames a second at this size only as MJPEG.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, _WANTED_SIZE[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _WANTED_SIZE[1])
    has_frame, first = capture.read()
    if not has_frame:
        capture.release()
        raise InputError(_explain(number, list_webcams()))
    height, width = first.shape[:2]
    return Footage("bgr24", _packets(capture, first), width, height, live=True)


def list_webcams() -> list[str]:
    try:
        devices = av.enumerate_input_devices(_DRIVERS.get(sys.platform, "v4l2"))
    except (ValueError, av.FFmpegError):
        return []
    return [
        f"{d.description} ({d.name})" for d in devices if "video" in (d.media_types or ["video"])
    ]


def _explain(number: int, webcams: list[str]) -> str:
    hint, device = _PERMISSION_HINTS.get(sys.platform, ""), Path(f"/dev/video{number}")
    if sys.platform != "linux":
        cause = f"is missing, in use, or denied (to allow it, {hint})"
    elif not device.exists():
        cause = f"is missing: there is no {device}"
    elif not os.access(device, os.R_OK | os.W_OK):
        cause = f"is denied to this user: {hint}"
    else:
        cause = "gives no picture: another program may be using it"
    return f"{cause}. Webcams found: {', '.join(webcams) or 'none'}"


def _packets(capture: cv2.VideoCapture, image: Pixels) -> Generator[Packet, None, None]:
    start_s, has_frame = time.monotonic(), True
    try:
        while has_frame:
            yield raw_packet(image, time.monotonic() - start_s)
            has_frame, image = capture.read()
    finally:
        capture.release()
    raise InputError("stopped giving pictures: it may have been unplugged")
