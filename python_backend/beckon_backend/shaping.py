"""Keeps each raised hand's shape up to date, for taught gestures that are a change of pose."""

from collections.abc import Sequence

from beckon_backend.change import Thumbnail
from beckon_backend.driver import Task
from beckon_backend.looking import Looker
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Picture
from beckon_backend.track import Track

_HAND_ABOVE, _LOWERED_FOR_S = 0.4, 0.3


def is_raised_hand(track: Track, time_s: float) -> bool:
    pursuit = track.movement.pursuit
    is_raised = pursuit.belief > _HAND_ABOVE and pursuit.raised_s > time_s - _LOWERED_FOR_S
    return is_raised or track.is_posing


class ShapeFollower:
    """It spends nothing unless the pack has been taught such a gesture."""

    def __init__(self, manifest: StreamingManifest, sensitivity: float) -> None:
        self._looker, self._outline = Looker(manifest, sensitivity), manifest.learnt.to_outlines

    def follow(self, picture: Picture, time_s: float, tracks: Sequence[Track]) -> Task[None]:
        if self._outline is None:
            return
        due = []
        for track in (track for track in tracks if is_raised_hand(track, time_s)):
            shapes = track.movement.shapes
            if shapes.as_last_seen is None or shapes.as_last_seen.differs(picture):
                due.append(track)
            else:
                shapes.add(time_s)
        if due:
            _, described = yield from self._looker.describe(picture, [track.box for track in due])
            for track, outline in zip(due, self._outline(described), strict=True):
                track.movement.shapes.add(time_s, outline)
                track.movement.shapes.as_last_seen = Thumbnail(picture, track.box)
