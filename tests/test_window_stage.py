"""Algorithm 1 and the pace, on networks that the test scripts and a clock that it turns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beckon import Settings
from beckon_backend.contract import ErrorCode, Flag, Packet, Request, Setup
from beckon_backend.manifest import ActivationSettings, GateSettings
from beckon_backend.stage import Stage
from beckon_backend.window.manifest import Grid, Span, View, WindowManifest

SETUP = Setup(camera="a", codec="gray", width=32, height=32)


def manifest(**activation):
    paper = {"midpoint_s": 9 / 30, "early": 0.6, "late": 0.15, "change_s": None}
    return WindowManifest(
        format=1,
        kind="window",
        modality="depth",
        classes=["a", "b"],
        view=View(width=32, height=32),
        classifier=Span(frames=32),
        detector=Span(frames=8),
        gate=GateSettings(queue_s=0, opens_at=0.5, closes_below=0.5, patience_s=1 / 30),
        activation=ActivationSettings(**paper | activation, undecided_s=None),
    )


class Networks:
    """They read the newest frame's brightness: 0 is rest, 1 the gesture `a` and 2 `b`."""

    def __init__(self, costs_s=None):
        self.now_s, self.costs_s, self.windows = 0.0, costs_s or {}, {}

    def __call__(self, network, batch):
        self.now_s += self.costs_s.get(network, 0) * len(batch)
        self.windows.setdefault(network, []).extend(batch[:, :, 0, 0, 0].tolist())
        newest = batch[:, -1, 0, 0, 0]
        first = newest == (0 if network == "detector" else 1)
        return [np.stack([first, newest > 0 if network == "detector" else newest == 2], 1) * 1.0]


def packets(levels, first=0):
    return [Packet(bytes([v]) * 1024, round(i * 1e6 / 30)) for i, v in enumerate(levels, first)]


def events_of(sent, own=None, networks=None):
    stage = Stage(own or manifest(), networks or Networks(), 1)
    return stage.execute({1: Request(sent, SETUP, end=True)})[1].events


# The mean is exactly 0.5 at step 17, which the paper takes and its code does not.
@pytest.mark.parametrize(("early", "steps"), [(0.3, 9), (0.4, 13), (0.501, 18), (0.6, 23)])
def test_perfect_scores_take_the_papers_number_of_steps(early, steps):
    (event,) = events_of(packets([0] * 10 + [1] * 60 + [0] * 10), manifest(early=early))
    assert (event.gesture, event.early, event.confidence) == ("a", True, 1)
    assert (round(event.start_s * 30), round(event.time_s * 30)) == (10, 9 + steps)


def test_uniform_averaging_fires_at_the_first_step_and_a_threshold_of_1_only_at_the_end():
    sent = packets([0] * 10 + [2] * 30 + [0] * 10)
    (uniform,) = events_of(sent, manifest(averaging="uniform"))
    (late,) = events_of(sent, manifest(early=1, averaging="uniform"))
    assert (round(uniform.time_s * 30), uniform.early) == (10, True)
    assert (late.gesture, round(late.time_s * 30), late.early) == ("b", 41, False)


def test_the_detector_reads_the_newest_frames_and_the_classifier_runs_only_behind_it():
    networks = Networks()
    events_of(packets([0] * 40 + [1, 2]), networks=networks)
    assert networks.windows["detector"][-1] == [0] * 6 + [1, 2]
    assert networks.windows["classifier"] == [[0] * 31 + [1], [0] * 30 + [1, 2]]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(8, 50), st.integers(2, 9)), max_size=5),
    st.integers(1, 40),
)
def test_each_gesture_fires_once_however_the_packets_are_grouped(script, size):
    levels = [v for name, held, rest in script for v in [" ab".index(name)] * held + [0] * rest]
    sent, stage = packets(levels), Stage(manifest(), Networks(), 1)
    stage.execute({1: Request([], SETUP)})
    requests = [Request(sent[start : start + size]) for start in range(0, len(sent), size)]
    events = [event for request in requests for event in stage.execute({1: request})[1].events]
    assert [event.gesture for event in events] == [name for name, *_ in script]
    assert events == events_of(sent)


@pytest.mark.parametrize(("before", "after", "fires"), [(30, 30, 1), (15, 2, 0)])
def test_no_event_spans_a_gap_and_none_is_repeated_for_one(before, after, fires):
    first, *rest = packets([1] * after + [0] * 5, first=before + 15)
    gap = first._replace(flags=Flag.KEYFRAME | Flag.DISCONTINUITY)
    assert len(events_of([*packets([1] * before), gap, *rest], manifest(late=0.3))) == fires


def test_a_gesture_does_not_fire_again_while_the_detector_refills_after_a_gap():
    first, *rest = packets([0] * 5 + [1] * 30, first=45)
    gap = first._replace(flags=Flag.KEYFRAME | Flag.DISCONTINUITY)
    assert len(events_of([*packets([1] * 30), gap, *rest])) == 1


def test_a_pack_without_patches_refuses_zones():
    zoned = SETUP.model_copy(update={"settings": Settings(masks=[[(0, 0), (1, 0), (1, 1)]])})
    error = Stage(manifest(), Networks(), 1).execute({1: Request([], zoned)})[1].error
    assert (error.code, "zones" in error.message) == (ErrorCode.BAD_INPUT, True)


@given(
    st.integers(1, 8),
    st.integers(1, 8),
    st.sampled_from([0, 0.1, 0.5, 0.75, 0.9]),
    st.integers(8, 70),
)
def test_patches_are_of_one_size_and_cover_the_map(rows, columns, overlap, side):
    covered = np.zeros((side, side + 3), bool)
    cells = Grid(rows=rows, columns=columns, overlap=overlap).cells(*covered.shape)
    for cell in cells:
        covered[cell] = True
    assert (len(cells), len({covered[cell].shape for cell in cells})) == (rows * columns, 1)
    assert covered.all()


@pytest.mark.parametrize("most_packets", [512, 1])
@pytest.mark.parametrize(
    ("cameras", "classifier_s", "strides"),
    [(1, 0.002, (1, 1)), (1, 0.25, (10, 16)), (3, 0.1, (12, 40)), (1, 0.6, (24, 40))],
)
def test_a_slow_pack_raises_its_stride_and_never_falls_behind(
    cameras, classifier_s, strides, most_packets
):
    networks = Networks({"detector": 0.005, "classifier": classifier_s})
    stage = Stage(manifest(), networks, cameras, now=lambda: networks.now_s)
    live = SETUP.model_copy(update={"live": True})
    stage.execute({key: Request([], live) for key in range(cameras)})
    stream, sent, worst_s, seen, found = packets(([0] * 45 + [1] * 105) * 8), 0, 0.0, [], []
    while sent < len(stream):
        networks.now_s = max(networks.now_s, (sent + 1) / 30)
        due = stream[sent : max(round(networks.now_s * 30), sent + 1)][:most_packets]
        replies = stage.execute({key: Request(due) for key in range(cameras)})
        assert not any(reply.shed for reply in replies.values())
        sent, found = sent + len(due), found + replies[0].events
        worst_s = max(worst_s, networks.now_s - sent / 30)
        seen.append(stage.strides["classifier"])
    assert len(found) == 8
    assert strides[0] <= max(seen) <= strides[1]
    assert worst_s < 0.1 + 2 * cameras * classifier_s


def test_a_file_keeps_every_step_and_is_told_to_send_less():
    networks = Networks({"classifier": 0.5})
    stage = Stage(manifest(), networks, 1, now=lambda: networks.now_s)
    reply = stage.execute({1: Request(packets([1] * 20), SETUP)})[1]
    assert (networks.now_s, reply.room) == (10, 8)
