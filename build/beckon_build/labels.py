"""HaGRID's labels, and what the default pack makes of them."""

POSES = {
    "palm": ("palm", "stop"),
    "fist": ("fist",),
    "thumb_up": ("like",),
    "thumb_down": ("dislike",),
    "point_up": ("one",),
    "peace": ("peace",),
    "ok": ("ok",),
    "call": ("call",),
    "rock": ("rock",),
    "shush": ("mute",),
}
IDLE = "no_gesture"
BACKGROUND = "background"
UNNAMED = "unnamed"
"""A generated or a bent hand. It is posing, and belongs to none of the photos' classes."""

# Shapes that must fire nothing are classes of their own.
CLASSES = (
    *(label for labels in POSES.values() for label in labels),
    *("four", "three", "three2", "two_up", "stop_inverted", "peace_inverted", "two_up_inverted"),
    IDLE,
    BACKGROUND,
)

FIRING = frozenset(label for labels in POSES.values() for label in labels)
DESCRIBED = (*CLASSES, UNNAMED)
"""The describer's classes."""
_SILENT = tuple(name for name in DESCRIBED if name not in {*FIRING, IDLE, BACKGROUND})

NOT_POSING, ANY_HAND = "not_posing", "any_hand"
RESEMBLING = {label: f"{pose}_or_{UNNAMED}" for pose, labels in POSES.items() for label in labels}
"""For a generated hand that comes near to one with that label."""
AMBIGUOUS = {
    "other": (IDLE, "four", "three", "three2", "two_up"),
    NOT_POSING: (IDLE, BACKGROUND),
    UNNAMED: _SILENT,
    ANY_HAND: tuple(name for name in DESCRIBED if name != BACKGROUND),
    **{RESEMBLING[labels[0]]: (*labels, *_SILENT) for labels in POSES.values()},
}
"""Labels that only say "one of these classes"."""

UPRIGHT_ONLY = frozenset({"palm", "stop", "fist", "one", "peace", "ok", "rock", "four"})
"""Shapes that are no gesture when they hang or lie sideways."""

OPEN_HANDS = frozenset({"palm", "stop", "stop_inverted", "four"})
OPENNESS = dict.fromkeys(OPEN_HANDS, 1.0) | {
    **dict.fromkeys(("ok", "three", "three2", "grabbing"), 0.5),
    **dict.fromkeys((IDLE, "other"), 0.3),
}
"""How far the fingers are stretched out. Any other shape counts as closed."""


def classes_of(label: str) -> tuple[str, ...]:
    """The classes that a label allows. None, for a label that only the detector learns from."""
    return AMBIGUOUS.get(label, (label,) if label in CLASSES else ())


# Left and right are the person's own, so `swipe_left` goes to the right of the image.
SWIPE_LEFT, SWIPE_RIGHT = "swipe_left", "swipe_right"
SWIPE_UP, SWIPE_DOWN, WAVE, CIRCLE = "swipe_up", "swipe_down", "wave", "circle"
MOVEMENTS = (None, SWIPE_LEFT, SWIPE_RIGHT, SWIPE_UP, SWIPE_DOWN, WAVE, CIRCLE)
"""The motion head's classes."""
