"""What the client gives back."""

from dataclasses import dataclass, field
from datetime import datetime

from beckon_backend.contract import Gesture, TrackState
from beckon_backend.errors import BeckonError


class Event(Gesture, frozen=True):
    """A gesture, with where and when it was seen.

    Attributes:
        id: Unique to this event.
        camera: The camera's name. A file's is its stem.
        at: When it fired, in UTC. Only a live source has it.
    """

    id: str
    camera: str
    at: datetime | None = None

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


@dataclass(slots=True)
class Update:
    """What became of some of one camera's frames.

    Attributes:
        frames: How many frames it covers.
        time_s: How far the camera has got, in its own time.
        duration_s: How long the source is, where that is known.
        tracks: The hands in those frames, if they were asked for.
        shed: Frames dropped to keep up with a live source.
        lost: Frames that could not be decoded.
        size: The upright frame's width and height, when they are first known or have changed.
        round_trip_s: How long the engine took to answer.
        delay_s: From the arrival of the first of these frames to the answer.
        finished: Whether this is the camera's last update.
        error: Why the camera stopped short, if it did.
    """

    camera: str
    frames: int = 0
    time_s: float = 0.0
    duration_s: float | None = None
    events: list[Event] = field(default_factory=list)
    tracks: list[TrackState] = field(default_factory=list)
    shed: int = 0
    lost: int = 0
    size: tuple[int, int] | None = None
    round_trip_s: float = 0.0
    delay_s: float = 0.0
    finished: bool = False
    error: BeckonError | None = None
