"""Finds what, in footage that must not fire, passes for a gesture."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from beckon.sources.video import open_video
from beckon_backend.contract import Settings
from beckon_backend.driver import Networks
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Floats
from beckon_backend.routing import Candidate
from beckon_backend.taught import Learnt, contest
from beckon_build.teaching.eyes import Eyes, portrait_of
from beckon_build.teaching.folder import Entry
from beckon_build.teaching.lessons import Example, Facts, Site
from beckon_build.teaching.reference import Reference
from beckon_build.teaching.takes import Recorder, Trigger
from beckon_build.teaching.variations import pasts
from beckon_build.teaching.viewing import at_sizes, digest_of, photo_in

_SUSPECT_ABOVE, _FIRES_ABOVE = 0.15, 0.6
_MOST_SHAPES, _MOST_FALSE, _MOST_STEPS = 4000, 6000, 6000


@dataclass
class Heard:
    """What one file gave. `triggers` are its false events."""

    name: str
    site: Site = field(default_factory=Site)
    triggers: list[Trigger] = field(default_factory=list)


def listen(
    manifest: StreamingManifest,
    networks: Networks,
    reference: Reference,
    entry: Entry,
    settings: Settings,
) -> Heard:
    """Run a pack, as taught so far, over one file."""
    heard, digest = Heard(entry.name), digest_of(entry.path)
    learnt = replace(manifest.learnt, to_shapes=reference.to_shapes)
    is_firing = manifest.to_labels(manifest.classes.values()).sum(axis=1, keepdims=True)

    class Overheard(Learnt):
        def judge_poses(self, classes: Floats, descriptions: Floats) -> Floats:
            shares = super().judge_poses(classes, descriptions)
            activity = np.hstack(contest(classes[:, 1] @ is_firing, shares)).sum(axis=1)
            shapes = reference.to_shapes(descriptions).astype(np.float16)
            heard.site.shapes.extend(shapes)
            heard.site.false_shapes.extend(shapes[activity > _SUSPECT_ABOVE])
            return shares

    eyes = Eyes(manifest.having(Overheard(**vars(learnt))), networks)
    heard.site = Site()  # `having` tries it on a blank
    if (photo := photo_in(entry.path, settings)) is not None:
        seen = [(own, hand) for own in at_sizes(photo) for hand in eyes.sightings(own)]
        for picture, hand in seen:
            eyes.run(eyes.looker.look(picture, [Candidate(hand.backing, hand.box)], flip=True))
            if hand.activity > _FIRES_ABOVE and not heard.triggers:
                label = manifest.labels[int(hand.scores.argmax())]
                heard.triggers.append(Trigger(label, 0, portrait_of(picture, hand.box)))
        return heard
    recorder = Recorder(eyes, reference, portraits=False)
    for _ in recorder.watch(open_video(entry.path), settings):
        pass
    heard.triggers = recorder.triggers
    for take in recorder.takes():
        facts = Facts(name=entry.name, digest=digest)
        heard.site.trails.append(Example(facts, take.shapes, steps=take.steps))
        heard.site.false_steps.extend(pasts(take.steps, np.flatnonzero(take.is_gesturing)))
    return heard


def merged(sites: Sequence[Site]) -> Site:
    """Thinned evenly where there is more than fitting needs."""
    trails = [trail for site in sites for trail in site.trails]
    every = sum(len(trail.steps) for trail in trails) // _MOST_STEPS + 1
    return Site(
        _thinned([row for site in sites for row in site.shapes], _MOST_SHAPES),
        _thinned([row for site in sites for row in site.false_shapes], _MOST_FALSE),
        trails[::every],
        _thinned([row for site in sites for row in site.false_steps], _MOST_FALSE),
    )


def _thinned(rows: list[Floats], most: int) -> list[Floats]:
    return rows[:: len(rows) // most + 1]
