"""Chooses which hands, hosts and backgrounds a training example is made from."""

from collections import Counter, defaultdict
from itertools import accumulate
from random import Random

from beckon_backend.geometry import Box
from beckon_build.dataset import Dataset, Hand, Pyramid, Scene, handless_pixels, scene_pixels
from beckon_build.labels import IDLE

SceneHand = tuple[Scene, Hand]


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

    def hand(self, rng: Random) -> SceneHand:
        return rng.choices(self._hands, cum_weights=self._weights)[0]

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
