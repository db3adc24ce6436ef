"""Runs the real tracker over a clip, and keeps all that it saw of each hand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from beckon.sources.footage import Footage
from beckon_backend.contract import Settings
from beckon_backend.outcome import Fired
from beckon_backend.picture import Floats, Picture, Pixels
from beckon_backend.recent import FROM_TRAIL, STEP_HZ
from beckon_backend.routing import Candidate
from beckon_backend.shaping import is_raised_hand
from beckon_backend.track import Track
from beckon_backend.trail import Mark, Trail, describe
from beckon_backend.watching import Watcher
from beckon_build.teaching.eyes import USUAL_SENSITIVITY, Eyes, portrait_of
from beckon_build.teaching.reference import Reference

NO_POSE = -1
_SHORTEST_STEPS = 4
_PORTRAIT_EVERY = 2


class Trigger(NamedTuple):
    """An event that the pack gave."""

    label: str
    time_s: float
    portrait: Pixels


class _Note(NamedTuple):
    mark: Mark
    pose: int
    belief: float
    is_raised: bool
    is_gesturing: bool
    portrait: Pixels | None
    shapes: Floats | None


@dataclass(frozen=True)
class Take:
    """One hand for as long as it was followed. Each array has a row for each step of time.

    Attributes:
        steps: Its trail, as `beckon_backend.recent` reads it.
        shapes: As it is, and flipped.
        poses: The index of the label that it shows, or `NO_POSE`.
        is_gesturing: Whether the pack took it to be making a moving gesture.
        fired: The moving gestures that the pack reported for it, each with its step.
    """

    marks: Floats
    steps: Floats
    shapes: Floats
    poses: Floats
    beliefs: Floats
    is_raised: Floats
    is_gesturing: Floats
    portraits: dict[int, Pixels]
    fired: list[tuple[str, int]]
    frame: tuple[int, int]

    def portrait(self, step: float) -> Pixels:
        return self.portraits[min(self.portraits, key=lambda own: abs(own - step))]


@dataclass
class Recorder:
    """One clip's. With `portraits`, it keeps pictures of each hand too."""

    eyes: Eyes
    reference: Reference
    portraits: bool
    triggers: list[Trigger] = field(default_factory=list)

    def __post_init__(self) -> None:
        manifest = self.eyes.manifest
        self._watcher = Watcher(manifest, USUAL_SENSITIVITY, manifest.labels, lambda _: True)
        self._notes = defaultdict[Trail, list[_Note]](list)
        self._fired = defaultdict[Trail, list[tuple[str, float]]](list)

    def watch(self, footage: Footage, settings: Settings) -> Iterator[tuple[float, Picture]]:
        """Gives each picture once it has been examined, just as a camera's would be."""
        search, setup = self.eyes.manifest.search, footage.setup("teach", settings)
        last = None
        for frame in footage.frames(search.unfiltered_frames):
            if tick := self._watcher.clock.tick(frame.time_s):
                picture = frame.picture(setup.settings.rotation, settings.mirror)
                last = frame.time_s, picture
                outcome = self.eyes.run(self._watcher.examine(picture, frame.time_s, tick))
                self._note_events(*last, outcome.fired)
                self._note_hands(*last)
                yield last
        if last:
            self._note_events(*last, self._watcher.finish().fired)

    def takes(self) -> list[Take]:
        return [
            self._take(notes, self._fired[trail])
            for trail, notes in self._notes.items()
            if (notes[-1].mark.time_s - notes[0].mark.time_s) * STEP_HZ >= _SHORTEST_STEPS
            and any(note.is_raised for note in notes)
        ]

    def _note_events(self, time_s: float, picture: Picture, events: list[Fired]) -> None:
        manifest = self.eyes.manifest
        for number, firing, box, _ in events:
            label = manifest.labels[firing.label]
            self.triggers.append(Trigger(label, time_s, portrait_of(picture, box)))
            for track in self._watcher.tracks:
                if track.number == number and label in manifest.moving_labels:
                    self._fired[track.movement.pursuit.trail].append((label, time_s))

    def _note_hands(self, time_s: float, picture: Picture) -> None:
        tracks = [t for t in self._watcher.tracks if t.movement.pursuit.trail.last.time_s == time_s]
        places = [Candidate(1, track.box) for track in tracks]
        plain, flipped = (
            self.eyes.run(self.eyes.looker.look(picture, places, flip)) for flip in (False, True)
        )
        for track, one, other in zip(tracks, plain, flipped, strict=True):
            self._note(picture, track, (one.scores + other.scores) / 2)

    def _shapes(self, picture: Picture, track: Track) -> Floats:
        tasks = (self.eyes.looker.describe(picture, [track.box], flip) for flip in (False, True))
        shapes = self.reference.to_shapes(np.concatenate([self.eyes.run(own)[1] for own in tasks]))
        return shapes.astype(np.float16)

    def _note(self, picture: Picture, track: Track, scores: Floats) -> None:
        pursuit = track.movement.pursuit
        notes, mark = self._notes[pursuit.trail], pursuit.trail.last
        is_raised = is_raised_hand(track, mark.time_s)
        is_wanted = self.portraits and not len(notes) % _PORTRAIT_EVERY and (is_raised or not notes)
        notes.append(
            _Note(
                mark,
                int(scores.argmax()) if scores.max() > 0.5 else NO_POSE,
                max(pursuit.belief, track.hold.evidence if track.hold else 0),
                is_raised,
                track.movement.gate.is_open and not track.movement.gate.is_missing,
                portrait_of(picture, track.box) if is_wanted else None,
                self._shapes(picture, track) if is_raised else None,
            )
        )

    def _take(self, notes: list[_Note], fired: list[tuple[str, float]]) -> Take:
        marks, frame = np.array([note.mark for note in notes]), self._watcher.size
        times_s, steps = stepped(marks, frame)
        nearest = np.interp(times_s, marks[:, 0], np.arange(len(marks))).round().astype(int)
        *columns, _, _ = zip(*notes, strict=True)
        marks, poses, beliefs, raised, gesturing = (np.array(c)[nearest] for c in columns)
        # As when serving, a lowered hand has the shape that it had when it was last, or next, up.
        seen = [note for note in notes if note.is_raised]
        closest = np.interp(times_s, [note.mark.time_s for note in seen], np.arange(len(seen)))
        shapes = np.array([note.shapes for note in seen])[closest.round().astype(int)]

        def step_at(time_s: float) -> int:
            return round(float(time_s - times_s[0]) * STEP_HZ)

        portraits = {step_at(n.mark.time_s): n.portrait for n in notes if n.portrait is not None}
        moments = [(label, step_at(time_s)) for label, time_s in fired]
        return Take(
            marks, steps, shapes, poses, beliefs, raised, gesturing, portraits, moments, frame
        )


def stepped(marks: Floats, frame: tuple[float, float]) -> tuple[Floats, Floats]:
    """Even times from a trail's first mark to its last, and the step that ends at each."""
    count = int((marks[-1, 0] - marks[0, 0]) * STEP_HZ + 0.5)
    times_s = marks[0, 0] + np.arange(-1, count + 1) / STEP_HZ
    return times_s[1:], describe(marks, times_s, frame)[:, FROM_TRAIL]
