"""The stream stage with its real networks, but no Triton and a clock that the test turns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clips
from beckon import Settings
from beckon.feeds import Backlog
from beckon.sources.footage import Footage
from beckon_backend.camera import Camera
from beckon_backend.contract import ErrorCode, Packet, Request, Setup
from beckon_backend.driver import Call, drive
from beckon_backend.overload import Load, Overload, Relief
from beckon_backend.pack import Pack
from beckon_backend.runtime import load_networks
from beckon_backend.stage import Stage

PACK = Pack.open()
NETWORKS = load_networks(PACK)


@pytest.fixture(scope="module")
def stream(clip):
    footage, packets = clips.packets_of(clip)
    return footage.setup("camera", Settings()), packets


@settings(max_examples=8)
@given(st.sets(st.integers(1, 155), max_size=40))
def test_events_do_not_depend_on_how_packets_are_grouped(stream, expected, cuts):
    setup, packets = stream
    stage, edges, events = Stage(PACK.manifest, NETWORKS, 1), [0, *sorted(cuts), len(packets)], []
    for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        request = Request(packets[start:end], None if start else setup, end == len(packets))
        events += stage.execute({1: request})[1].events
    assert [(e.gesture, e.time_s, e.box) for e in events] == [
        (e.gesture, e.time_s, e.box) for e in expected
    ]


def test_cameras_in_one_batch_share_their_calls(stream):
    setup, packets = stream

    def calls(cameras):
        made = []
        stage = Stage(PACK.manifest, lambda *call: made.append(call[0]) or NETWORKS(*call), cameras)
        stage.execute({key: Request(packets[:60], setup) for key in range(cameras)})
        return made

    assert "classifier" in calls(1)
    assert calls(5) == calls(1)


def test_the_driver_splits_a_large_batch_and_contains_a_failure():
    def task(value):
        (doubled,) = yield Call("double", np.full((30, 2), value))
        return 100 // int(doubled.max())

    sizes = []
    results = drive([task(v) for v in (1, 0, 5)], lambda _, b: sizes.append(len(b)) or [2 * b])
    assert sizes == [64, 26]
    assert (results[0], type(results[1]), results[2]) == (50, ZeroDivisionError, 10)


def test_a_silent_camera_is_forgotten_and_its_place_freed(stream):
    setup, packets = stream
    now = [0.0]
    stage = Stage(PACK.manifest, NETWORKS, 1, idle_timeout_s=10, now=lambda: now[0])
    stage.execute({1: Request(packets[:1], setup)})
    assert stage.execute({2: Request([], setup)})[2].error.code is ErrorCode.FULL
    now[0] = 11
    stage.sweep()
    replies = stage.execute({1: Request(packets[1:2]), 2: Request([], setup)})
    assert (replies[1].error.code, replies[2].error) == (ErrorCode.RESTART, None)


def overloaded_run(stream, live, frame_cost_s, cameras=4, duration_s=30):
    """Cameras send what is due, to a stage whose every decoded frame takes `frame_cost_s`."""
    setup, packets = stream
    now, sent, shed, worst_s = [0.0], 0, np.zeros(cameras), 0.0
    stage = Stage(PACK.manifest, NETWORKS, cameras, now=lambda: now[0])
    stage.execute(
        {key: Request([], setup.model_copy(update={"live": live})) for key in range(cameras)}
    )
    for seat in stage._seats.values():
        seat.camera._decoder.decode = lambda _: now.__setitem__(0, now[0] + frame_cost_s) or []
    while now[0] < duration_s:
        now[0] = max(now[0], (sent + 2) / 30)
        worst_s = max(worst_s, now[0] - sent / 30)
        due = [packets[i % 30]._replace(time_us=i * 33_333) for i in range(sent, int(now[0] * 30))]
        replies = stage.execute({key: Request(due) for key in range(cameras)})
        shed += [reply.shed for reply in replies.values()]
        sent += len(due)
    return shed / sent, worst_s


@pytest.mark.parametrize(("load", "cameras"), [(2, 1), (2, 4), (2, 16), (10, 40)])
def test_beyond_capacity_live_cameras_shed_evenly_and_delay_stays_bounded(stream, load, cameras):
    shed, worst_s = overloaded_run(stream, True, load / 30 / cameras, cameras, duration_s=60)
    assert 0.9 - 1 / load < shed.min() <= shed.max() < 1 - 0.6 / load
    assert shed.max() - shed.min() < 0.1
    assert worst_s < 0.8 * load


@pytest.mark.parametrize(("live", "load"), [(False, 2.0), (True, 0.8)])
def test_files_and_cameras_within_capacity_shed_nothing(stream, live, load):
    shed, _ = overloaded_run(stream, live, frame_cost_s=load / 120, duration_s=8)
    assert not shed.any()


def test_a_file_sends_little_at_a_time_beside_a_live_camera(stream):
    setup, packets = stream
    stage = Stage(PACK.manifest, NETWORKS, 2)
    assert stage.execute({1: Request(packets[:1], setup)})[1].room == 0
    assert stage.execute({2: Request([], setup.model_copy(update={"live": True}))})[2].room == 0
    assert 0 < stage.execute({1: Request(packets[1:2])})[1].room < 10


@pytest.mark.parametrize("trouble", ["a slow spell", "a clock that jumps back"])
def test_cameras_that_fit_are_all_watched_while_a_file_keeps_the_server_busy(trouble):
    overload, loads, now_s, sent = Overload(), [Load() for _ in range(3)], 0.1, 0
    while now_s < 20:
        due = range(sent, sent := int(now_s * 30))
        for load in loads:
            back_s = 5 * ("clock" in trouble and load is loads[0] and now_s > 6)
            overload.measure(
                load, [Packet(b"", int((i / 30 - back_s) * 1e6)) for i in due], now_s, 0
            )
        overload.plan(loads, loads, now_s)
        watched_s = len(due) / 30 * sum(not load.is_resting for load in loads)
        live_s = watched_s * (1 if "slow" in trouble and 5 < now_s < 8 else 0.1)
        overload.record_work(
            now_s, now_s := now_s + live_s + 0.05, live_s / (live_s + 0.05), watched_s
        )
        assert now_s < 12 or not any(load.is_resting for load in loads)


@pytest.mark.parametrize("size", [(2, 2), (22, 2), (22, 22), (34, 600)])
def test_a_tiny_or_narrow_frame_is_examined_without_fault(size):
    setup = Setup(camera="a", codec="gray", width=size[0], height=size[1])
    noise = np.random.default_rng(0).integers(0, 255, (9, size[0] * size[1]), np.uint8)
    packets = [Packet(own.tobytes(), 200_000 * index) for index, own in enumerate(noise)]
    reply = Stage(PACK.manifest, NETWORKS, 1).execute({1: Request(packets, setup)})[1]
    assert (reply.error, reply.time_s) == (None, 1.6)


def test_a_camera_whose_every_frame_stands_alone_needs_no_flag_to_resume():
    camera = Camera(PACK.manifest, Setup(camera="a", codec="gray", width=8, height=8, live=True))
    request = Request([Packet(bytes(64), 0, flags=0)])
    replies = (drive([camera.handle(request, relief)], NETWORKS)[0] for relief in reversed(Relief))
    assert [reply.shed for reply in replies] == [1, 0, 0]


def test_a_clients_backlog_is_bounded_and_resumes_at_a_flagged_keyframe():
    backlog = Backlog()
    backlog.begin(Footage("h264", None))
    for index in range(1000):
        backlog.add(Packet(b"x", index, int(index % 50 == 0)), index / 30)
    _, packets, shed, arrived_s = backlog.take()
    assert 0 < len(packets) <= 76
    assert shed + len(packets) == 1000
    assert packets[0].is_keyframe
    assert packets[0].follows_gap
    assert arrived_s == (packets[0].time_us / 30, 999 / 30)
