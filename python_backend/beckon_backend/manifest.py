"""A streaming pack's manifest, and the settings that every kind of pack has."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, JsonValue, PrivateAttr, model_validator

from beckon_backend.contract import NO_GESTURE, Strict
from beckon_backend.driver import MAX_BATCH
from beckon_backend.picture import Floats
from beckon_backend.recent import SHAPE, STEPS
from beckon_backend.routing import PATCH_PX
from beckon_backend.taught import Learnt
from beckon_backend.trail import FEATURES

DETECTOR, LOCATOR, CLASSIFIER = "detector", "locator", "classifier"
FOLLOWER, HEAD, DESCRIBER = "follower", "motion_head", "describer"

Filter = Literal["median", "mean", "exponential"]
Averaging = Literal["weighted", "uniform"]

_Probability = Annotated[float, Field(ge=0, le=1)]
_Seconds = Annotated[float, Field(ge=0, le=60)]
_Positive = Annotated[float, Field(gt=0)]
_NOTHING_LEARNT = Learnt()


class Signature(NamedTuple):
    """A network's tensors. Shapes leave out the batch, and -1 is any length."""

    input: str
    shape: list[int]
    outputs: dict[str, list[int]]
    dtype: Literal["uint8", "float32"] = "uint8"
    max_batch: int = MAX_BATCH


class Geometry(Strict):
    """A window's side: in pixels, and in hand sizes. The follower's has pixels of its own."""

    window_px: Annotated[int, Field(ge=16, le=512)]
    zoom_in_hands: _Positive
    look_in_hands: _Positive
    follow_px: Annotated[int, Field(ge=16, le=512)]
    follow_in_hands: _Positive
    description_size: Annotated[int, Field(gt=0)]


class SearchSettings(Strict):
    """Where the networks are spent.

    Attributes:
        look_hz: How often a followed hand is classified. Cost rises in proportion.
        looks_per_glance: The detector runs on one in this many of those frames. More saves
            detector time, and adds half the interval to the mean delay.
        dear_glance_px: After the detector has searched more of its own pixels than this, it waits
            one look longer. What changes so much is near, and is seldom missed.
        threshold: The least detector score that earns a zoom. Lower finds smaller hands, and
            spends more on clutter.
        moving_threshold: The same, for a moving hand and a look by the follower.
        follow_threshold: The least score from the follower that begins a track.
        zoom_threshold: The least score from the locator that earns a look.
        trusted_score: Below this score from the locator, the classifier must be surer.
        motionless_odds: The odds of a gesture are multiplied by this for a hand that came into
            view with the whole scene and has never moved, which is how scenery behaves.
        outshone_odds: The same, for a hand with a likelier one beside it. It is most often the
            face or the body of whoever is gesturing.
        unseen_odds: The same, for a pose where the follower finds no hand.
        hands: How many poses may be on their way to an event at once, and how many new hands are
            judged at a glance.
        steady_hands: How far a hand may stray, in its own size, and still be holding a pose.
        unfiltered_frames: H.264 with no more frames than this from one keyframe to the next may
            be decoded without its deblocking filter. More lets the error grow. 0 is never.
    """

    look_hz: Annotated[float, Field(gt=0, le=120)] = 15.0
    looks_per_glance: Annotated[int, Field(ge=1)] = 2
    dear_glance_px: Annotated[int, Field(ge=0)] = 24_000
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.08
    moving_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.3
    follow_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.48
    zoom_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.17
    trusted_score: Annotated[float, Field(gt=0, le=1)] = 0.47
    motionless_odds: Annotated[float, Field(gt=0, le=1)] = 0.1
    outshone_odds: Annotated[float, Field(gt=0, le=1)] = 0.05
    unseen_odds: Annotated[float, Field(gt=0, le=1)] = 0.55
    hands: Annotated[int, Field(ge=1, le=16)] = 12
    steady_hands: _Positive = 0.4
    unfiltered_frames: Annotated[int, Field(ge=0, le=512)] = 64


class GateSettings(Strict):
    """Köpüklü et al.'s post-processing, in seconds.

    Attributes:
        filter: How the queue is reduced to one value.
        queue_s: How far back the queue reaches. Longer rejects more flicker, and opens later.
        opens_at: The filtered activity that opens the gate.
        closes_below: Filtered activity below this is a miss. The paper has one threshold for both.
        patience_s: Misses for this long close the gate. Longer bridges more drop-outs, and needs
            a longer pause between two like gestures.
    """

    filter: Filter = "median"
    queue_s: _Seconds = 0.18
    opens_at: _Probability = 0.6
    closes_below: _Probability = 0.2
    patience_s: _Seconds = 0.25

    @model_validator(mode="after")
    def _thresholds_are_in_order(self) -> Self:
        if self.closes_below > self.opens_at:
            raise ValueError("closes_below is above opens_at")
        return self


class ActivationSettings(Strict):
    """Köpüklü et al.'s single-time activation, in seconds.

    Attributes:
        averaging: Whether scores are weighted by the gesture's age, or all count alike.
        midpoint_s: When a score's weight reaches a half: a quarter of a usual gesture's length.
        steepness_per_s: The weight's slope. The paper's 0.2 a frame is 6 a second.
        early: The lead over the second class that fires at once. Higher is surer and later,
            and 1 is never.
        late: The mean that fires when a gesture ends without having fired.
        change_s: Another class that leads for this long begins a new gesture. `None`: never.
        undecided_s: A gesture that has not fired after this long begins again, since a mean that
            never forgets would hold back a pose that has only now become clear. `None`: never.
    """

    averaging: Averaging = "weighted"
    midpoint_s: _Seconds = 0.33
    steepness_per_s: Annotated[float, Field(ge=0, le=200)] = 6.0
    early: Annotated[float, Field(gt=0, le=1)] = 0.35
    late: _Probability = 0.35
    change_s: _Seconds | None = 0.18
    undecided_s: _Seconds | None = 1.5


class MotionSettings(Strict):
    """The motion head, and what is made of its scores.

    Attributes:
        classes: The label that each of its outputs counts for.
        steps, step_hz: The history that it reads.
        odds: For a label, what its odds are multiplied by, to calibrate it.
        preludes: Poses that moving gestures begin with.
        settles_s: How long a hand must first have been still for one of those to count as held.
            Longer allows a longer pause before a swipe, and delays that pose by as much.
    """

    classes: list[str | None]
    steps: Annotated[int, Field(ge=1, le=1024)]
    step_hz: Annotated[float, Field(gt=0, le=120)]
    odds: dict[str, Annotated[float, Field(gt=0, le=100)]] = Field(default_factory=dict)
    preludes: list[str] = Field(default_factory=list)
    settles_s: _Seconds = 0.4
    gate: GateSettings = GateSettings(queue_s=0, opens_at=0.5, closes_below=0.2, patience_s=0.4)
    activation: ActivationSettings = ActivationSettings(
        midpoint_s=0.07, steepness_per_s=30, early=0.45, late=1, change_s=None, undecided_s=0.5
    )

    @property
    def history_s(self) -> float:
        return self.steps / self.step_hz


class TaughtMove(Strict):
    """A taught moving gesture.

    Attributes:
        lasts_s: How long it has usually been under way when it fires.
        trusted_belief: Below this belief of the follower's in the hand, the gesture's odds fall.
        is_a: A built-in moving gesture that it is a kind of, and is doubted without.
        ends_in: Poses that it leaves the hand in, and that do not fire for that.
    """

    label: str
    lasts_s: _Seconds
    trusted_belief: Annotated[float, Field(gt=0, le=1)]
    is_a: str | None = None
    ends_in: list[str] = Field(default_factory=list)


class Taught(Strict):
    """What the outputs of the taught arrays count for, in order.

    Attributes:
        mirrored: For a pose that is another's mirror image, that other.
        waits_s: How long a built-in moving gesture is held back, in case it is the beginning of a
            taught one. Shorter reports it sooner, and more often beside the taught one.
    """

    poses: list[str] = Field(default_factory=list)
    moves: list[TaughtMove] = Field(default_factory=list)
    mirrored: dict[str, str] = Field(default_factory=dict)
    waits_s: dict[str, _Seconds] = Field(default_factory=dict)
    _learnt: Learnt = PrivateAttr(_NOTHING_LEARNT)


class StreamingManifest(Strict):
    """`classes` lists the classifier's outputs in order, each with the label that it counts for."""

    format: Literal[1]
    kind: Literal["streaming"]
    modality: Literal["rgb"] = "rgb"
    labels: Annotated[list[str], Field(min_length=1)]
    classes: dict[str, str | None]
    background_class: str
    geometry: Geometry
    motion: MotionSettings
    search: SearchSettings = SearchSettings()
    gate: GateSettings = GateSettings()
    activation: ActivationSettings = ActivationSettings()
    taught: Taught | None = None
    provenance: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        taught = self.taught or Taught()
        counted = {*self.classes.values(), *taught.poses, *self.moving_labels}
        if sorted(self.labels) != sorted(filter(None, counted)):
            raise ValueError("labels must list, once each, the labels that classes count for")
        if not {*self.motion.preludes, *self.motion.odds} <= set(self.labels):
            raise ValueError("motion.preludes or motion.odds names what is not one of labels")
        ends = (own for move in taught.moves for own in (*move.ends_in, move.is_a) if own)
        if not {*taught.waits_s, *taught.mirrored, *taught.mirrored.values(), *ends} <= counted:
            raise ValueError("taught names what is not one of labels")
        if NO_GESTURE in self.labels:
            raise ValueError(f"the label {NO_GESTURE!r} is reserved")
        if self.background_class not in self.classes:
            raise ValueError("background_class is not one of classes")
        return self

    @property
    def moving_labels(self) -> list[str]:
        taught = [move.label for move in self.taught.moves] if self.taught else []
        return [*filter(None, self.motion.classes), *taught]

    @property
    def learnt(self) -> Learnt:
        return self.taught._learnt if self.taught else _NOTHING_LEARNT

    @property
    def new_poses(self) -> list[str]:
        """Those that the classifier has no class for."""
        poses = self.taught.poses if self.taught else []
        return [pose for pose in poses if pose not in self.classes.values()]

    def having(self, learnt: Learnt) -> Self:
        """With the arrays that `taught` speaks of. Raises `ValueError` if they do not fit it."""
        taught = (self.taught or Taught()).model_copy()
        described = np.zeros((1, self.geometry.description_size), np.float32)
        outline = learnt.to_outlines(described)[0] if learnt.to_outlines else ()
        steps = np.zeros((1, STEPS, SHAPE.start + len(outline)), np.float32)
        classes = np.zeros((1, 2, len(self.classes)))
        found = learnt.judge_poses(classes, described).shape, learnt.judge_moves(steps).shape
        if found != ((1, 1 + len(taught.poses)), (1, 1 + len(taught.moves))):
            raise ValueError("the arrays are for other gestures")
        taught._learnt = learnt
        return self.model_copy(update={"taught": taught})

    def to_labels(self, classes: Iterable[str | None]) -> Floats:
        """The matrix that sums a network's classes into scores for the labels."""
        rows = [[own == label for label in self.labels] for own in classes]
        return np.array(rows, np.float32).reshape(-1, len(self.labels))

    @property
    def networks(self) -> dict[str, Signature]:
        """Those that serving it needs."""
        return {
            name: own for name, own in self.all_networks.items() if self.taught or name != DESCRIBER
        }

    @property
    def all_networks(self) -> dict[str, Signature]:
        geometry, motion = self.geometry, self.motion
        side, follow = geometry.window_px, geometry.follow_px
        judgement = {"SCORES": [len(self.classes)], "PLACEMENTS": [4]}
        description = judgement | {"DESCRIPTIONS": [geometry.description_size]}
        reading = {"SCORES": [len(motion.classes)], "AGES": [1]}
        return {
            DETECTOR: Signature("PICTURES", [-1, -1, 4], {"PATCHES": [10, -1, -1]}, max_batch=2),
            LOCATOR: Signature("WINDOWS", [side, side, 3], _patches(5, side)),
            CLASSIFIER: Signature("WINDOWS", [side, side, 3], judgement),
            FOLLOWER: Signature("WINDOWS", [follow, follow, 4], _patches(9, follow)),
            HEAD: Signature("TRAILS", [motion.steps, FEATURES], reading, "float32"),
            DESCRIBER: Signature("WINDOWS", [side, side, 3], description),
        }


def _patches(channels: int, side_px: int) -> dict[str, list[int]]:
    return {"PATCHES": [channels, side_px // PATCH_PX, side_px // PATCH_PX]}
