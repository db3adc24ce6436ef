import asyncio
import csv
import itertools
import json
import math
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clips
from beckon import Box, Event, InputError, Settings, TrackState, Update
from beckon.sequence import pack_served
from beckon_backend.pack import Pack
from beckon_build.corpora.labels import Label, LabelledVideo
from beckon_build.evaluation import (
    LabelError,
    Results,
    curve_svg,
    evaluate,
    metrics,
    read_labels,
    report_html,
    timeline,
)
from beckon_build.evaluation.evaluator import summarise
from beckon_build.evaluation.matching import match
from beckon_build.evaluation.observation import Observation, Span
from beckon_build.evaluation.outputs import check_folder, write_results
from beckon_build.evaluation.replay import Replayed
from serving import beckon, printed_events

GESTURES = ["palm", "thumb_up", "wave"]
HEADER = "video,gesture,start,end\n"
CLIP_LABELS = HEADER + "plain,palm,0.5,1.8\nplain,peace,1.8,3.1\nplain,rock,4,5.2\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Empty files, which are enough for reading labels."""
    folder = tmp_path_factory.mktemp("labelled")
    twins = ["a/hall.mp4", "b/hall.mp4", "twin.mp4", "twin.mkv"]
    for name in ["door.mp4", "door.srt", "café.MOV", "v1.2.mp4", *twins]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return folder


def read(folder, text, encoding="utf-8"):
    (file := folder / "labels.csv").write_bytes(text.encode(encoding))
    return {
        video.name: [(label.gesture, label.start_s, label.end_s) for label in video.labels]
        for video in read_labels(file, GESTURES)
    }


def span(gesture, time_s, start_s=None, end_s=None, hand_px=50):
    return Span(gesture, time_s if start_s is None else start_s, time_s, end_s or time_s, hand_px)


def observed(spans, duration_s=10):
    """At ten frames a second."""
    seen = Observation()
    seen.spans, seen.reached_s = spans, duration_s - 0.1
    seen.packet_times_us.extend(range(0, duration_s * 10**6, 10**5))
    return seen


def replayed(name, labels, *trials, duration_s=10):
    video = LabelledVideo(name, Path(name), 2, labels)
    return Replayed(video, [observed(spans, duration_s) for spans in trials])


def results_of(*videos, trials=None, gestures=GESTURES):
    return summarise(videos, trials or [Settings()], gestures, 0.5, Path("labels.csv"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + "door.mp4,thumb_up,1.5,62\n", "utf-8"),
        (HEADER.replace("\n", "\r\n") + "door.mp4,thumb_up,1.5,62\r\n,,,\r\n\r\n", "utf-8-sig"),
        (HEADER.replace("\n", "\r") + "door.mp4,thumb_up,1.5,62", "cp1252"),
        ("video\tgesture\tstart\tend\r\ndoor\tthumb_up\t1,5\t1:02\r\n", "utf-16"),
        ("sep=;\nVideo;Gesture;Start;End\nDOOR.MP4;Thumb Up;1,500;0:01:02,0\n;;;\n", "utf-8"),
        ('End (s),notes,START,Label,File\n62,"two\nlines, ""odd""","1,5",thumb-up,door\n', "utf-8"),
        ('Monday\n\n video , gesture,start ,end\n\n ".\\door" , thumb_up , 1.5 s,01:02\n', "utf-8"),
        (HEADER + "door,none\n" + HEADER + "door.mp4,thumb_up,0:01.5,62.\n", "utf-8"),
    ],
)
def test_labels_read_the_same_however_they_were_saved(folder, text, encoding):
    assert read(folder, text, encoding) == {"door.mp4": [("thumb_up", 1.5, 62)]}


def test_videos_are_told_apart_by_folder_and_may_be_declared_quiet(folder):
    rows = "a\\hall,palm,5,6\nB/hall.mp4,,,\nb/../a/hall.mp4,wave,1,2\ncafe\u0301,None,0,9\nv1.2\n"
    assert read(folder, HEADER + rows) == {
        "a/hall.mp4": [("wave", 1, 2), ("palm", 5, 6)],
        "b/hall.mp4": [],
        "café.MOV": [],
        "v1.2.mp4": [],
    }


def test_paths_may_start_from_another_folder_and_sizes_are_optional(folder, tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("video;gesture;start;end;Hand px\nhall;palm;1;2;24,5\nhall;palm;3;4;\n")
    (video,) = read_labels(file, GESTURES, folder / "b")
    assert video.path == folder / "b/hall.mp4"
    assert video.labels == [Label(1, 2, "palm", 2, 24.5), Label(3, 4, "palm", 3)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HEADER + "\ndoor,plam,1,2", "line 3: no gesture is named 'plam'; did you mean 'palm'?"),
        (HEADER + "door,palm,2,1.5", "line 2: the end, 1.5, is before the start, 2"),
        (HEADER + "door,palm,,2", "line 2: has a gesture, but no start"),
        (HEADER + "door,palm,-1,2", "line 2: start: '-1' is not a time"),
        (HEADER + "door,palm,1,nan", "line 2: end: 'nan' is not a time"),
        (HEADER + "door,palm,1,1e999", "line 2: end: '1e999' is not a time"),
        (HEADER + "door,palm,1,1:75", "line 2: end: '1:75' is not a time"),
        (HEADER + "door,palm,1,5,2,5", "line 2: has more cells than the header"),
        (HEADER + 'door,palm,0.5,"1,250"', "line 2: end: the mark in '1,250' may be for thousands"),
        (HEADER + ",palm,1,2", "line 2: names no video"),
        (HEADER + "dor.mp4,palm,1,2", "did you mean 'door.mp4'?"),
        (HEADER + "hall,palm,1,2", "line 2: there is no video 'hall'"),
        (HEADER + "C:\\clips\\door.mp4,palm,1,2", "a path on another computer"),
        (HEADER + "twin,palm,1,2", "line 2: the video 'twin' could be twin.mkv or twin.mp4"),
        (HEADER + "café,palm,1,2", 'line 2: is not UTF-8 text; save it as "CSV UTF-8"'),
        ('video,gesture,start,end,note\ndoor,palm,1,2,"a\ndoor,palm,3,4,', "line 2: a quotation"),
        ("video,gesture,start,end,hand_px\ndoor,palm,1,2,0", "line 2: hand_px: '0' is not"),
        ("video,gesture,start (ms),end\n", "line 1: the header has no start column"),
        ("video,gesture,start,end,End\n", "line 1: two columns are named 'end'"),
        ("door,palm,1,2\n", "line 1: the header has no video or gesture"),
        (HEADER, "has a header, but no rows"),
        ("\n", "is empty"),
        ("PK\3\4\24\0\0\0", "is not text"),
    ],
)
def test_a_fault_names_its_file_line_and_cause(folder, text, complaint):
    with pytest.raises(InputError, match=r"labels\.csv.*" + re.escape(complaint)):
        read(folder, text, "cp1252")


def test_every_faulty_row_is_listed_but_a_missing_video_only_once(folder):
    with pytest.raises(LabelError, match=r"line 2.*\(and 1 more\)") as caught:
        read(folder, HEADER + "gone,palm,1,2\ngone,palm,3,4\ndoor,palm,1,2\ndoor,palm,x,2\n")
    assert [re.search(r"line (\d)", fault)[1] for fault in caught.value.faults] == ["2", "5"]


@given(
    rows=st.lists(
        st.tuples(st.sampled_from(GESTURES), st.integers(0, 10**6), st.integers(0, 999), st.text()),
        min_size=1,
        max_size=4,
    ),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    as_clock=st.booleans(),
    order=st.permutations(range(5)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_labels_survive_any_dialect(folder, rows, delimiter, mark, as_clock, order, encoding):
    def written(hundredths):
        seconds = hundredths // 100
        clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock if as_clock else seconds}{mark}{hundredths % 100:02}"

    table = [["video", "gesture", "start", "end", "note"]] + [
        ["door", name, written(start), written(start + length), note.replace("\0", "")]
        for name, start, length, note in rows
    ]
    with (file := folder / "saved.csv").open("w", encoding=encoding, newline="") as saved:
        csv.writer(saved, delimiter=delimiter).writerows([row[i] for i in order] for row in table)
    (video,) = read_labels(file, GESTURES)
    assert [(label.start_s, label.end_s, label.gesture) for label in video.labels] == sorted(
        (start / 100, (start + length) / 100, name) for name, start, length, _ in rows
    )


@given(st.lists(st.sampled_from([*',;"\n\r\t :.\\/-019é', "door", "palm", "..", "x" * 300])))
def test_any_rows_are_either_sound_or_refused_in_one_line(folder, pieces):
    try:
        videos, refusal = read(folder, HEADER + "".join(pieces)), ""
    except InputError as error:
        videos, refusal = {}, str(error)
    assert videos or re.fullmatch(r".*labels\.csv[,:] .+", refusal)
    assert all(0 <= start <= end for labels in videos.values() for _, start, end in labels)


@pytest.mark.parametrize(
    ("labels", "events", "verdicts"),
    [
        ([(1, 2)], [0.99, 1], [("spurious", None), ("right", 0)]),
        ([(1, 2)], [2.5, 2.51], [("right", 0), ("spurious", None)]),
        ([(1, 2)], [1.2, 1.8], [("right", 0), ("repeat", 0)]),
        ([(0, 9), (1, 2)], [1.5, 5], [("right", 1), ("right", 0)]),  # first come would find one
        ([(1, 2), (1, 2)], [1.5, 1.5], [("right", 0), ("right", 1)]),
        ([(1, 2), (2.1, 3)], [2.4], [("right", 1)]),
        ([(1, 2), (2.1, 3)], [2.4, 2.6], [("right", 0), ("right", 1)]),
    ],
)
def test_one_event_finds_one_label(labels, events, verdicts):
    labels = [Label(*times, "palm") for times in labels]
    assert match(labels, [span("palm", time_s) for time_s in events], 0.5) == verdicts


def test_another_name_is_a_confusion_only_if_the_label_was_not_found():
    labels = [Label(1, 2, "palm"), Label(4, 5, "palm")]
    events = [span("wave", 1.2), span("palm", 1.5), span("wave", 4.5)]
    assert match(labels, events, 0.5) == [("spurious", None), ("right", 0), ("wrong", 1)]


names = st.sampled_from(GESTURES[:2])
some_labels = st.lists(
    st.builds(
        lambda start, length, name: Label(start / 2, (start + length) / 2, name),
        st.integers(0, 10),
        st.integers(0, 6),
        names,
    ),
    max_size=4,
)
some_spans = st.lists(st.builds(span, names, st.integers(0, 16).map(lambda n: n / 2)), max_size=4)


@given(some_labels, some_spans)
def test_matching_is_one_to_one_and_as_good_as_exhaustive_search(labels, events):
    def fits(label, event):
        return label.gesture == event.gesture and label.start_s <= event.time_s <= label.end_s + 0.5

    verdicts = zip(match(labels, events, 0.5), events, strict=True)
    pairs = [(verdict.label, event) for verdict, event in verdicts if verdict.outcome == "right"]
    assert all(fits(labels[label], event) for label, event in pairs)
    choices = itertools.permutations([*events, *[span("", 0)] * len(labels)], len(labels))
    best = max(sum(map(fits, labels, choice)) for choice in choices)
    assert len(pairs) == len(dict(pairs)) == best


@given(some_labels, some_spans)
def test_the_groups_and_the_matrix_add_up_to_the_whole(labels, events):
    results = results_of(replayed("a", labels, events))
    for groups, field in itertools.product(
        (results.by_class, results.by_hand_size), ("labels", "events", "found", "false_events")
    ):
        assert sum(getattr(row, field) for row in groups.values()) == getattr(
            results.overall, field
        )
    counts = np.array(results.confusion.counts)
    assert (counts[:-1].sum(), counts[:, :-1].sum()) == (len(labels), len(events))
    assert counts.trace() == results.overall.found


@given(some_labels.filter(bool))
def test_events_that_copy_the_labels_score_perfectly(labels):
    events = [span(label.gesture, label.start_s, end_s=label.end_s) for label in sorted(labels)]
    overall = results_of(replayed("a", labels, events)).overall
    assert overall.recall == overall.precision == overall.levenshtein_accuracy == 1
    assert overall.mean_jaccard == overall.frame_accuracy == 1


@pytest.mark.parametrize(("count", "bound"), [(0, 2.996), (1, 4.744), (5, 10.513), (100, 118.079)])
def test_the_poisson_bound_is_half_the_chi_squared_quantile(count, bound):
    assert metrics.poisson_upper_bound(count) == pytest.approx(bound, abs=1e-3)


def test_levenshtein_accuracy_is_weighted_by_labels_and_not_clamped():
    assert metrics.levenshtein_accuracy([("123456789", "127456689")]) == pytest.approx(7 / 9)
    assert metrics.levenshtein_accuracy([("abc", "abc"), ("a", ""), ("", "b")]) == 0.5
    assert metrics.levenshtein_accuracy([("a", "bbb")]) == -2


@pytest.fixture(scope="module")
def worked():
    """Three videos of 100 frames, small enough to score on paper."""
    first = replayed(
        "first",
        [Label(1, 1.9, "palm", 2, 24), Label(4, 4.9, "wave"), Label(7, 7.9, "palm")],
        [span("palm", 1.4, 1.2, 2.1), span("thumb_up", 4.5, 4, 4.9, 100), span("palm", 9, 9, 9.4)],
    )
    second = replayed(
        "second", [Label(2, 3.9, "wave")], [span("wave", 2.8, 2, 2.9), span("wave", 3.6, 3.5, 3.9)]
    )
    return results_of(first, second, replayed("quiet", [], []))


def test_a_worked_example_overall(worked):
    overall = worked.overall
    assert (overall.labels, overall.events, overall.found, overall.false_events) == (4, 5, 2, 3)
    assert (overall.recall, overall.precision, overall.false_per_hour) == (0.5, 0.4, 360)
    assert overall.false_per_hour_upper_95 == pytest.approx(7.7537 * 120, abs=0.01)
    assert dict(overall.delay_from_start_s) == {"mean": 0.6, "median": 0.6, "p90": 0.76}
    assert overall.delay_from_end_s.median == -0.8
    assert overall.levenshtein_accuracy == 1 - (1 + 1) / 4
    assert overall.mean_jaccard == pytest.approx(((8 / 27 + 0) / 2 + 15 / 20) / 2, abs=1e-6)
    assert overall.frame_accuracy == pytest.approx(1 - (4 + 10 + 10 + 5 + 5) / 300, abs=1e-6)
    assert worked.confusion.names == [*GESTURES, "none"]
    assert worked.confusion.counts == [[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0], [1, 0, 1, 0]]


def test_a_worked_example_by_class_and_by_hand_size(worked):
    palm, thumb_up, wave = worked.by_class.values()
    assert (palm.recall, palm.levenshtein_accuracy, palm.frame_accuracy) == (0.5, 1, 8 / 20)
    assert (wave.mean_jaccard, wave.frame_accuracy, wave.false_per_hour) == (0.375, 0.5, 120)
    assert (thumb_up.precision, thumb_up.recall, thumb_up.mean_jaccard) == (0, None, None)
    bands = {
        name: (row.labels, row.found, row.false_events)
        for name, row in worked.by_hand_size.items()
        if row.labels or row.events
    }
    assert bands == {
        "20-28 px": (1, 1, 0),
        "40-64 px": (1, 1, 2),
        "64-128 px": (1, 0, 1),
        "unknown": (1, 0, 0),
    }


def test_quiet_footage_has_nulls_and_a_bound_but_no_curve_to_plot():
    trials = [Settings(), Settings(sensitivity=1)]
    results = results_of(replayed("a", [], [], [], duration_s=180), trials=trials)
    overall = json.loads(results.model_dump_json())["overall"]
    assert {name for name, value in overall.items() if value is None} == {
        *("recall", "precision", "levenshtein_accuracy", "mean_jaccard"),
        *("delay_from_start_s", "delay_from_end_s"),
    }
    assert overall["false_per_hour_upper_95"] == pytest.approx(-math.log(0.05) * 20)
    assert "<svg" not in report_html(results)
    with pytest.raises(InputError, match="at least one labelled gesture"):
        curve_svg(results.curve)


def test_labels_of_gestures_that_were_not_asked_for_are_not_misses():
    video = replayed("a", [Label(1, 2, "palm"), Label(4, 5, "wave")], [span("wave", 4.5)])
    results = results_of(video, trials=[Settings(gestures=["wave"])])
    assert (results.overall.recall, list(results.by_class)) == (1, ["wave"])


def test_a_label_beyond_an_undeclared_end_costs_only_its_own_video():
    late = replayed("late", [Label(11, 12, "palm", 7)], [])
    results = results_of(late, replayed("fine", [Label(1, 2, "palm")], [span("palm", 1.5)]))
    assert (results.overall.recall, results.duration_s) == (1, 10)
    assert results.failures[0].error == "labels.csv, line 7: starts at 0:11, but late ends at 0:10"
    with pytest.raises(InputError, match="no video could be measured"):
        results_of(late)


def state(time_s, pose, progress=1.0, track=1, size=30, ended=False):
    box = Box(0, 0, size / 2, size)
    return TrackState(
        track=track, time_s=time_s, box=box, pose=pose, progress=progress, ended=ended
    )


def fired(gesture, start_s, time_s, early=True):
    fields = {"id": "", "camera": "a", "confidence": 0.9, "box": Box(0, 0, 9, 30), "track": 1}
    return Event(gesture=gesture, start_s=start_s, time_s=time_s, early=early, **fields)


@pytest.mark.parametrize("cut_s", [0, 1.5, 3.5, 4.5, 7.2])
def test_a_span_ends_when_the_pose_is_let_go_however_updates_are_cut(cut_s):
    events = [fired("palm", 0.5, 1), fired("wave", 3.7, 4.3), fired("palm", 7, 7.6, early=False)]
    states = [
        *(state(0.9, "palm", 0.8), state(1, "palm"), state(2, None), state(3, "palm")),
        *(state(4, "palm"), state(4.3, "wave"), state(5, "wave"), state(5.2, None)),
        *(state(6, "wave", 0.2), state(7.1, "palm", 0.5), state(7.6, None, 0, ended=True)),
    ]
    seen = Observation()
    for is_after in (False, True):
        its = [
            [one for one in kind if (one.time_s > cut_s) == is_after] for kind in (events, states)
        ]
        seen.add(Update("a", events=its[0], tracks=its[1]))
    assert [(one.start_s, one.end_s) for one in seen.spans] == [(0.5, 3.7), (3.7, 5), (7, 7.1)]


def test_a_missed_label_takes_the_size_of_the_hand_that_seemed_to_gesture_longest():
    video = replayed("a", [Label(1, 2, "palm"), Label(5, 6, "palm")], [])
    hands = [state(1 + n / 10, "ok", 0.2, size=size) for n, size in enumerate([17, 18, 40])]
    idle = [state(1.6 + n / 20, None, 0, 3, size=70) for n in range(5)]
    tracks = [*hands, state(1.5, "ok", 0.2, 2, size=90), *idle]
    video.observations[0].add(Update("a", tracks=tracks))
    labels = results_of(video).videos[0].labels
    assert [(one.hand_px, one.hand_px_from) for one in labels] == [(18, "tracks"), (None, None)]


def test_lead_in_and_a_frame_stamped_hours_off_are_not_footage():
    seen = observed([])
    seen.packet_times_us.extend([-100_000, 7200 * 10**6])
    times_s, duration_s = seen.frames()
    assert (len(times_s), duration_s) == (100, 10)


def test_the_curve_is_a_standalone_svg_with_its_points_in_proportion():
    labels = [Label(second, second + 0.4, "palm") for second in (1, 3, 5, 7)]
    hits, strays = [span("palm", label.start_s) for label in labels], [span("wave", 9)]
    video = replayed("a", labels, hits[:2] + strays, hits + strays * 4, hits[:1])
    results = results_of(video, trials=[Settings(sensitivity=value) for value in (0.5, 1, 0)])
    assert results.overall.recall == 0.5
    curve = [(point.sensitivity, point.recall, point.false_per_hour) for point in results.curve]
    assert curve == [(0, 0.25, 0), (0.5, 0.5, 360), (1, 1, 1440)]
    svg = ElementTree.fromstring(curve_svg(results.curve))
    dots = svg.findall("{http://www.w3.org/2000/svg}circle[@class='point']")
    low, middle, high = (np.array([float(dot.get("cx")), float(dot.get("cy"))]) for dot in dots)
    assert (middle - low) / (high - low) == pytest.approx([1 / 4, 1 / 3], abs=0.01)
    assert np.sign(high - low).tolist() == [1, -1]


def test_the_report_escapes_names_and_loads_nothing():
    name, gesture = '<img src="x">.mp4', '"><script>'
    video = replayed(name, [Label(1, 2, gesture)], [span(gesture, 1.5)])
    page, parser, tags, texts = (
        report_html(results_of(video, gestures=[gesture])),
        HTMLParser(),
        [],
        [],
    )
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(page)
    assert {name, gesture} <= set(texts)
    assert not {"img", "script", "link", "src", "href"} & set(tags)
    assert not re.search(r"url\(|@import", page)


def test_a_long_timeline_skips_empty_stretches_and_stacks_overlaps():
    labels = [Label(27, 33, "palm"), Label(28, 29, "wave"), Label(3000, 3003, "palm")]
    video = results_of(replayed("a", labels, [], duration_s=3600)).videos[0]
    strips = timeline.strips(video)
    assert [strip.ticks[0][1] for strip in strips] == ["0:00", "0:30", "50:00"]
    lanes = [[[(bar.left, bar.width) for bar in lane] for lane in s.label_lanes] for s in strips]
    assert lanes == [[[(90, 10)], [(93.33, 3.34)]], [[(0, 10)]], [[(0, 10)]]]


def test_results_are_never_replaced_unasked(worked, tmp_path):
    check_folder(out := tmp_path / "new/deep", overwrite=False)
    assert not out.parent.exists()
    out.mkdir(parents=True)
    (out / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html: already exists"):
        check_folder(out, overwrite=False)
    with pytest.raises(InputError, match=r"report\.html is not a folder"):
        check_folder(out / "report.html/below", overwrite=True)
    written = write_results(worked, out, overwrite=False)
    assert [path.name for path in written] == ["results-2.json", "report-2.html"]
    assert (out / "report.html").read_text() == "mine"
    saved, report = write_results(worked, out, overwrite=True)
    assert Results.model_validate_json(saved.read_bytes()) == worked
    assert "Confusion matrix" in report.read_text("utf-8")
    assert len(list(out.iterdir())) == 4


def test_an_engine_names_its_packs_gestures(local):
    assert asyncio.run(pack_served(local._client.engine)).gestures == Pack.open().manifest.labels


def test_bad_videos_are_refused_before_any_is_run(clip, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    (file := tmp_path / "labels.csv").write_text(f"{HEADER}{clip},palm,01:05:00,01:06:00\nnotes\n")
    with pytest.raises(LabelError) as caught:
        asyncio.run(evaluate(file, follow=lambda _: pytest.fail("the work began")))
    late, broken = caught.value.faults
    assert re.search(r"line 2: starts at 1:05:00, but .*plain\.mp4 ends at 0:05\.2", late)
    assert "line 3: notes.mp4: is not a video" in broken


def test_a_bare_stream_is_measured_though_it_declares_no_length(tmp_path):
    clips.write(tmp_path / "bare.h264", clips.perform(("palm", 0.5)))
    (file := tmp_path / "labels.csv").write_text(HEADER + "bare,palm,0.2,0.4\nbare,palm,2,3\n")
    with pytest.raises(
        InputError, match=r"line 3: starts at 0:02, but bare\.h264 ends at 0:00\.5$"
    ):
        asyncio.run(evaluate(file))


def test_a_folder_of_frames_is_timed_by_its_rate(tmp_path):
    (tmp_path / "frames").mkdir()
    for index in range(10):
        cv2.imwrite(str(tmp_path / f"frames/{index}.jpg"), clips.FIGURE.frame(0))
    (file := tmp_path / "labels.csv").write_text(HEADER + "frames,none\n")
    (video,) = asyncio.run(evaluate(file, fps=5)).videos
    assert (video.frames, video.duration_s) == (10, 2)


def test_evaluate_from_the_command_line(clip, expected, tmp_path):
    (file := tmp_path / "labels.csv").write_text(CLIP_LABELS.replace("rock", "fist"))
    command = ["evaluate", file, "--videos", clip.parent, "--sensitivity", "0.5,0.3"]
    done = beckon(*command, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stderr
    assert re.search(r"all +2/3 +66\.7% +66\.7% +1 +692 ", done.stdout)
    assert "0 of 2 runs" in done.stderr
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert imported & {"jinja2", "torch", "onnx", "safetensors"} == {"jinja2"}
    results = json.loads((tmp_path / "evaluation/results.json").read_text())
    assert (results["format"], results["duration_s"]) == (1, 5.2)
    assert [point["sensitivity"] for point in results["curve"]] == [0.3, 0.5]
    assert list(results["by_class"]) == Pack.open().manifest.labels
    (video,) = results["videos"]
    assert video["frames"] == len(clips.times())
    assert [event["time_s"] for event in video["events"]] == [event.time_s for event in expected]
    assert [event["outcome"] for event in video["events"]] == ["right", "right", "wrong"]
    ends_s = [event["end_s"] for event in video["events"]]
    assert ends_s == pytest.approx([1.8, 3.1, 5.2], abs=0.35)
    assert "<svg" in (tmp_path / "evaluation/report.html").read_text("utf-8")
    again = beckon(*command, cwd=tmp_path)
    assert (again.returncode, again.stdout) == (1, "")
    assert re.fullmatch(r"beckon: .*already exists.*\n", again.stderr)


def test_a_truncated_video_is_left_out_and_fails_the_command(clip, tmp_path):
    whole = clips.write(tmp_path / "cut.mp4", clips.film(fps=10), muxer={"movflags": "faststart"})
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    (tmp_path / "plain.mp4").symlink_to(clip)
    (tmp_path / "labels.csv").write_text(CLIP_LABELS + "cut,peace,2,3\n")
    done = beckon("evaluate", "labels.csv", "--gestures", "Peace", cwd=tmp_path)
    assert done.returncode == 1
    assert "cut.mp4 is left out: is truncated" in done.stderr
    overall = json.loads((tmp_path / "evaluation/results.json").read_text())["overall"]
    assert (overall["labels"], overall["events"], overall["found"]) == (1, 1, 1)


def test_run_takes_gestures_and_sensitivity(clip, expected):
    command = ["run", clip, "--engine", "local", "--gestures", "rock, palm", "--sensitivity"]
    events = printed_events(beckon(*command, 0).stdout)
    assert [event["gesture"] for event in events] == ["palm", "rock"]
    assert events[0]["confidence"] < expected[0].confidence
    assert "sensitivity: Input should be less than or equal to 1" in beckon(*command, 2).stderr
