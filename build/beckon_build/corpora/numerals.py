"""Times and sizes, as people write them."""

import math
import re
from collections.abc import Iterable

from beckon_backend.errors import InputError

_DECIMAL = r"(?:\d+[.,]?\d*|[.,]\d+)"
_SECONDS = re.compile(rf"\+?({_DECIMAL}(?:e[-+]?\d+)?)\s*(?:s|secs?|seconds?)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_PIXELS = re.compile(rf"\+?({_DECIMAL})\s*(?:px)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s'])\d{3}(?!\1)[.,]\d+")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def read_time_s(text: str) -> float:
    """Seconds, `m:ss` or `h:mm:ss`, with a decimal point or comma.

    >>> [read_time_s(text) for text in ("2,5", "1:02.5", "1:00:02", "1,207.25", "1.207,25")]
    [2.5, 62.5, 3602.0, 1207.25, 1207.25]
    """
    if grouped := _GROUPED.fullmatch(text):
        return _number(text.replace(grouped[1], ""))
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + _number(seconds), 6)
    if (plain := _SECONDS.fullmatch(text)) and math.isfinite(time_s := _number(plain[1])):
        return time_s
    raise InputError(f"{text!r} is not a time; write seconds from 0 up, m:ss or h:mm:ss")


def read_size_px(text: str) -> float:
    if (size := _PIXELS.fullmatch(text)) and 0 < (size_px := _number(size[1])) < math.inf:
        return size_px
    raise InputError(f"{text!r} is not a number of pixels above 0")


def doubtful_times(texts: Iterable[str], delimiter: str) -> set[str]:
    """Those like `1,234` whose mark the rest of the file does not show to be a decimal one."""
    marks, decimal_marks = {}, set[str]()
    for text in texts:
        if grouped := _MAYBE_THOUSANDS.fullmatch(text):
            marks[text] = grouped[1]
        else:
            decimal_marks.update(re.findall("[.,]", text)[-1:])
    decimal_marks = decimal_marks or set(".,") - {delimiter}
    return {text for text, mark in marks.items() if mark not in decimal_marks}


def clock_text(time_s: float) -> str:
    """A time as a video player shows it, to a tenth of a second.

    >>> clock_text(59.97), clock_text(3725.5)
    ('1:00', '1:02:05.5')
    """
    minutes, tenths = divmod(round(time_s * 10), 600)
    head = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{head}:{tenths / 10:04.1f}".removesuffix(".0")


def _number(text: str) -> float:
    return float(text.replace(",", "."))
