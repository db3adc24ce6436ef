"""Finds the hands that hold a pose, and keeps their sightings up to date."""

from collections.abc import Sequence

from beckon_backend.change import Changes
from beckon_backend.driver import Task
from beckon_backend.geometry import Box
from beckon_backend.hold import Hold
from beckon_backend.looking import Looker, Sighting
from beckon_backend.manifest import StreamingManifest
from beckon_backend.picture import Picture
from beckon_backend.rejections import Rejections
from beckon_backend.routing import Candidate

_SURE = 0.95
_MOST_POSTPONED = 16


class PoseFinder:
    def __init__(self, manifest: StreamingManifest, sensitivity: float) -> None:
        self._manifest = manifest
        self._looker = Looker(manifest, sensitivity)
        self._flip = False
        self.forget_picture()

    def forget_picture(self) -> None:
        self._postponed: list[Candidate] = []
        self._judged: list[Candidate] = []
        self._accepted: list[Box] = []
        self._rejections = Rejections()

    def zoom(
        self,
        picture: Picture,
        time_s: float,
        fresh: list[Candidate],
        changes: Changes | None,
        holds: Sequence[Hold],
        flying: Sequence[Box],
    ) -> Task[list[Candidate]]:
        """Give the locator's word to the holds that want it, and return the hands left over.

        `flying` are hands too fast to pose. They wait, since one may stop dead where it is.
        """
        # What has not changed was judged when it last did, unless it had to wait its turn.
        waiting = [old for old in self._postponed if not (changes and changes.touch(old.box))]
        found = [new for new in waiting + fresh if not _is_settled(new, holds)]
        room = self.room(holds) + any(hold.is_lost for hold in holds)
        too_fast = [new for new in found if any(map(new.box.overlaps, flying))]
        chosen, postponed = self._rejections.choose(
            picture, time_s, [n for n in found if n not in too_fast], room
        )
        self._postponed = (too_fast + postponed)[:_MOST_POSTPONED]
        self._judged = chosen
        return (yield from self.zoom_on(picture, chosen, holds))

    def zoom_on(
        self, picture: Picture, chosen: list[Candidate], holds: Sequence[Hold]
    ) -> Task[list[Candidate]]:
        hands = yield from self._looker.zoom(picture, chosen)
        self._accepted, unowned = [], []
        for hand in hands:
            if hold := owner(hand, holds):
                hold.aim(hand)
                self._accepted.append(hand.box)
            else:
                unowned.append(hand)
        return unowned[: len(chosen) + 1]

    def look(
        self, picture: Picture, time_s: float, due: Sequence[Hold], hands: Sequence[Candidate]
    ) -> Task[list[Sighting]]:
        """Renew the holds that are due, and return the promising among `hands`, best first."""
        self._flip ^= bool(due or hands)
        places = [*(Candidate(hold.backing, hold.box) for hold in due), *hands]
        sightings = yield from self._looker.look(picture, places, self._flip)
        for hold, sighting in zip(due, sightings, strict=False):
            hold.see(picture, sighting)
        promising = [own for own in sightings[len(due) :] if self._is_promising(own)]
        if self._judged:
            accepted = self._accepted + [sighting.box for sighting in promising]
            self._rejections.record(picture, time_s, self._judged, accepted)
            self._judged = []
        return sorted(promising, key=lambda sighting: -sighting.activity)

    def room(self, holds: Sequence[Hold]) -> int:
        """Hands that have fired cost little, and leave their place to others."""
        pending = sum(not hold.activation.has_fired for hold in holds)
        return max(self._manifest.search.hands - pending, 0)

    def _is_promising(self, sighting: Sighting) -> bool:
        is_trusted = sighting.is_hand and sighting.backing >= self._manifest.search.trusted_score
        return is_trusted or sighting.activity >= self._manifest.gate.closes_below


def owner(hand: Candidate, holds: Sequence[Hold]) -> Hold | None:
    return next((hold for hold in holds if hold.owns(hand)), None)


def _is_settled(hand: Candidate, holds: Sequence[Hold]) -> bool:
    """Whether a hold has this hand, and no need of the locator's word on it."""
    hold = owner(hand, holds)
    return hold is not None and (hold.activation.has_fired or hold.sighting.activity > _SURE)
