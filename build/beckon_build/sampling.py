"""Chooses which hands, hosts and backgrounds a training example is made from."""

from collections import Counter, defaultdict
from itertools import accumulate
from random import Random

from beckon_backend.errors import InputError
from beckon_backend.geometry import Box
from beckon_build.compose import log_uniform
from beckon_build.dataset import Crop, Dataset, Hand, Pyramid, Scene, handless_pixels, scene_pixels
from beckon_build.labels import IDLE, OPEN_HANDS
from beckon_build.puppet import cut_out

SceneHand = tuple[Scene, Hand]
_CUT_OUT_TRIES = 2000


def _habitat(label: str) -> str:
    """Idle hands hang and `mute` covers the mouth. Every other pose can stand in for any other."""
    return label if label in (IDLE, "mute") else "raised"


class Sampler:
    """Draws from a data set. Common labels are damped to the square root of their count."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._hands = [(scene, hand) for scene in dataset.scenes for hand in scene.hands]
        counts = Counter(hand.label for _, hand in self._hands)
        self._weights = list(accumulate(counts[hand.label] ** -0.5 for _, hand in self._hands))
        self.label_weights = {label: count**0.5 for label, count in counts.items()}
        self._hosts: dict[str, list[SceneHand]] = defaultdict(list)
        self._alike: dict[str, list[SceneHand]] = defaultdict(list)
        for scene, hand in self._hands:
            self._hosts[_habitat(hand.label)].append((scene, hand))
            self._alike[hand.label].append((scene, hand))
        self._open = [crop for crop in dataset.crops if crop.label in OPEN_HANDS]
        self._idle = [crop for crop in dataset.crops if crop.label == IDLE]

    def crop(self, rng: Random, is_open: bool) -> Crop:
        """An open hand, or else any: often an idle one, which is how a hand looks side-on."""
        special = self._open if is_open else rng.random() < 0.3 and self._idle
        return rng.choice(special or self.dataset.crops)

    def cut_out(self, rng: Random, is_open: bool) -> tuple[Pyramid, str]:
        """A hand with nothing round it, and its label."""
        for _ in range(_CUT_OUT_TRIES):
            crop = self.crop(rng, is_open)
            if crop.label != "other" and (hand := cut_out(crop)):
                return hand, crop.label
        raise InputError("hands/crops: too few hands stand out from their background by colour")

    def hand(self, rng: Random) -> SceneHand:
        return rng.choices(self._hands, cum_weights=self._weights)[0]

    def near_a_hand(self, rng: Random) -> tuple[Scene, Box]:
        """Any square on or about a person, from the size of a fingertip to that of a head."""
        scene, hand = self.hand(rng)
        height, width = scene_pixels(scene)[0].shape[:2]
        x, y = hand.box.centre
        if rng.random() < 0.7:
            x, y = rng.gauss(width / 2, width / 5), rng.uniform(0.1, 0.95) * height
        side = max(hand.box.size * log_uniform(rng, 0.12, 1.4), 6)
        return scene, Box.around(rng.gauss(x, side), rng.gauss(y, side), side, side)

    def host(self, rng: Random, label: str) -> tuple[Scene, Box]:
        """A place in a scene that a crop with this label could take."""
        # The same pose has the right forearm, but there may be few of them.
        hosts = (rng.random() < 0.4 and self._alike[label]) or self._hosts[_habitat(label)]
        scene, hand = rng.choice(hosts) if hosts and rng.random() < 0.9 else self.hand(rng)
        if label == "mute" or rng.random() > 0.3:
            return scene, hand.box
        # Before the chest or the face, instead of beside the body.
        to_middle = scene_pixels(scene)[0].shape[1] / 2 - hand.box.centre[0]
        down = hand.box.size * rng.uniform(-0.3, 1.3)
        return scene, hand.box.moved(to_middle * rng.uniform(0.4, 1.2), down)

    def any_scene(self, rng: Random) -> Scene:
        return rng.choice(self.dataset.footage if rng.random() < 0.25 else self.dataset.scenes)

    def background(self, rng: Random) -> Pyramid:
        return handless_pixels(self.any_scene(rng))
