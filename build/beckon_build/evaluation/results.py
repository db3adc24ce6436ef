"""What an evaluation found. These classes are the JSON's shape."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from beckon_backend.contract import Settings
from beckon_backend.manifest import Averaging, Filter
from beckon_build.evaluation.matching import EventOutcome

Number = Annotated[float, AfterValidator(lambda value: round(value, 6))]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Delay(_Record):
    mean: Number
    median: Number
    p90: Number


class Counts(_Record):
    """All that matching alone can tell."""

    labels: int
    events: int
    found: int
    false_events: int
    precision: Number | None
    recall: Number | None
    false_per_hour: Number | None
    false_per_hour_upper_95: Number | None
    delay_from_start_s: Delay | None
    delay_from_end_s: Delay | None


class Scores(Counts):
    levenshtein_accuracy: Number | None
    mean_jaccard: Number | None
    frame_accuracy: Number | None


class CurvePoint(Counts):
    sensitivity: float


class Confusion(_Record):
    """`counts[true][reported]`, in the order of `names`. For events, the last is `none`."""

    names: list[str]
    counts: list[list[int]]


class ScoredLabel(_Record):
    gesture: str
    start_s: float
    end_s: float
    line: int
    outcome: Literal["found", "misnamed", "missed"]
    hand_px: float | None
    hand_px_from: Literal["label", "event", "tracks"] | None


class ScoredEvent(_Record):
    """`label` is an index into its video's labels."""

    gesture: str
    start_s: float
    time_s: float
    end_s: float
    confidence: float
    hand_px: float
    outcome: EventOutcome
    label: int | None


class ScoredVideo(_Record):
    video: str
    duration_s: float
    frames: int
    lost_frames: int
    labels: list[ScoredLabel]
    events: list[ScoredEvent]

    @property
    def found(self) -> int:
        return sum(label.outcome == "found" for label in self.labels)

    @property
    def false_events(self) -> int:
        return len(self.events) - self.found

    @property
    def mistakes(self) -> int:
        return len(self.labels) - self.found + self.false_events


class Failure(_Record):
    video: str
    error: str


class SweepPoint(_Record):
    """`earliness_s` is how long before their labels' ends the right events came, on average."""

    filter: Filter
    averaging: Averaging
    early: float
    levenshtein_accuracy: Number | None
    earliness_s: Number | None
    early_share: Number | None


class Sweep(_Record):
    """Each changes only what it names from the pack's own settings."""

    thresholds: list[SweepPoint]
    filters: list[SweepPoint]


class _Measurement(_Record):
    """`format` rises when a field changes its meaning or goes, but not when one is added."""

    format: Literal[1] = 1
    labels_file: str
    pack: str | None
    server: str | None
    settings: Settings


class Results(_Measurement):
    tolerance_s: float
    duration_s: Number
    overall: Scores
    by_class: dict[str, Scores]
    by_subset: dict[str, Scores]
    by_hand_size: dict[str, Scores]
    confusion: Confusion
    curve: list[CurvePoint]
    sweep: Sweep | None = None
    videos: list[ScoredVideo]
    failures: list[Failure]


class Accuracy(_Record):
    clips: int
    right: int
    accuracy: Number


class ScoredClip(_Record):
    video: str
    subset: str
    gesture: str
    start_s: float
    end_s: float
    answer: str
    confidence: float


class IsolatedResults(_Measurement):
    isolated: Literal[True] = True
    overall: Accuracy
    by_class: dict[str, Accuracy]
    by_subset: dict[str, Accuracy]
    confusion: Confusion
    clips: list[ScoredClip]
    failures: list[Failure]
