"""The data sets' layouts, hand boxes, and the windows that are cut from them."""

import shutil

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clips
import trees
from beckon import InputError
from beckon.sources import Source
from beckon_backend.geometry import Box
from beckon_backend.window.manifest import Grid, View
from beckon_build.corpora import read_corpus
from beckon_build.corpora.boxes import add_boxes
from beckon_build.papers.augment import augmented
from beckon_build.papers.examples import Examples
from beckon_build.papers.material import DETECT, Material
from beckon_build.papers.recipe import Augmentation, Run, Training
from beckon_build.papers.reels import Reel

VIEW = View(width=32, height=32)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("trees")
    for name in ("egogesture", "nvgesture", "jester", "ipn", "ld_congr"):
        getattr(trees, name)(root / name)
    return root


def material(data, work, boxes=None):
    return Material(data, work, boxes, lambda *_: None)


@pytest.mark.parametrize(
    ("name", "modality", "classes", "gesture", "videos"),
    [
        ("egogesture", "rgb", 83, "7", (2, 1)),
        ("egogesture", "depth", 83, "7", (2, 1)),
        ("nvgesture", "rgbd", 25, "7", (2, 2)),
        ("ipn", "rgb", 13, "G05", (1, 1)),
        ("ld_congr", "rgbd", 10, "left", (1, 2)),
    ],
)
def test_a_gesture_is_its_own_frames_and_no_others(
    tree, tmp_path, name, modality, classes, gesture, videos
):
    corpus = read_corpus(tree / name)
    assert (len(corpus.classes), len(corpus.for_training), len(corpus.for_testing)) == (
        classes,
        *videos,
    )
    run = Run(modality=modality, view=VIEW, classifier=Training(backbone="resnet10", frames=12))
    for split in (corpus.for_training, corpus.for_testing):
        own = material(tree / name, tmp_path).stretches(split[:1], run, 30, False)
        assert [(one.name, one.start, one.stop) for one in own[:2]] == [
            ("none", 0, 10),
            (gesture, 10, 20),
        ]
        frames, *_ = Examples(own, [0] * len(own), run.classifier, VIEW, "loop")[1]
        for channel in {"rgb": [1], "depth": [0], "rgbd": [1, 3]}[modality]:
            assert (frames[:, 0, 0, channel] / 5).round().tolist() == [*range(11, 21), 11, 12]


def test_jester_has_whole_clips_at_12_frames_a_second(tree):
    corpus = read_corpus(tree / "jester")
    labels = [(video.split, video.labels[0].gesture) for video in corpus.videos]
    assert labels == [
        ("train", "Drumming_Fingers"),
        ("train", "No_gesture"),
        ("val", "Swiping_Left"),
    ]
    assert (len(corpus.classes), corpus.videos[0].labels[0].end_s) == (27, trees.FRAMES / 12)


def test_ld_congr_has_its_far_spots_and_crop_regions_and_drops_short_gestures(tree):
    corpus = read_corpus(tree / "ld_congr")
    assert [video.subset for video in corpus.for_testing] == ["nearer", "4m"]
    boxes = [(label.gesture, label.box) for label in corpus.for_training[0].labels]
    assert boxes == [("left", (30, 2, 46, 14)), ("palm", (0, 20, 15, 36))]


@pytest.mark.parametrize(
    ("name", "file", "content", "cause"),
    [
        ("ld_congr", "test_labels.txt", "\n004/g_s1_l1_00001,11 20 10", "line 2: is not a video"),
        ("ld_congr", "test_labels.txt", "004/gone,11 20 1", "gone_color_all: is in ld-congr's"),
        ("ld_congr", "expand_crop_regions.json", "[", "not JSON"),
        ("ipn", "annotations/Annot_TestList.txt", "a,G01,4,20,10", "line 1"),
        (
            "egogesture",
            "labels-final-revised1/subject01/Scene1/Group1.csv",
            "0,1,5",
            "from 1 to 83",
        ),
        ("jester", "jester-v1-validation.csv", "9223;Swiping", "27 classes"),
    ],
)
def test_a_wrong_list_is_refused_with_its_place(tree, tmp_path, name, file, content, cause):
    (shutil.copytree(tree / name, tmp_path / name) / file).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_corpus(tmp_path / name)


def test_a_labels_box_covers_all_its_rows_and_bad_rows_are_listed(blob_data, tmp_path):
    videos, file = read_corpus(blob_data / "labels.csv").videos, tmp_path / "boxes.csv"
    header = "Video;Time;x0;y0;x1;y1\n"
    file.write_text(header + "0.mp4;0,6;1;2;10;12\n0;0:00.9;5;6;20,5;9\n0.mp4;1,2;50;50;60;60\n")
    add_boxes(file, videos, blob_data)
    assert [label.box for label in videos[0].labels[:2]] == [(1, 2, 20.5, 12), None]
    file.write_text(header + "9.mp4;0;1;2;10;12\n0.mp4;0;10;2;1;12\n0.mp4;0;a;2;1;12\n")
    with pytest.raises(InputError) as raised:
        add_boxes(file, videos, blob_data)
    assert len(raised.value.faults) == 3


def test_the_default_pack_finds_the_gesturing_hand(clip, expected, tmp_path):
    rows = [f"{clip},{event.gesture},{event.start_s},{event.time_s}" for event in expected]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["video,gesture,start,end", *rows]))
    (video,) = read_corpus(labels).videos
    material(labels, tmp_path / "work", DETECT).find_hands([video], 30)
    assert [label.gesture for label in video.labels] == clips.GESTURES
    assert all(x.box.iou(event.box) > 0.5 for x, event in zip(video.labels, expected, strict=True))


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(["crop", "stretch"]))
def test_a_box_stays_on_its_hand_through_augmentation(seed, fit):
    frames = np.zeros((2, 90, 160, 1), np.uint8)
    frames[:, 40:54, 74:92] = 200
    view, rng = View(width=64, height=48, fit=fit), np.random.default_rng(seed)
    augment = Augmentation(shift=(0.05, 0.05), squeeze=0.2, tilt=10, depth_shift=20)
    warped, box = augmented(frames, (320, 180), Box(148, 80, 184, 108), view, augment, rng)
    rows, columns = np.nonzero(warped[1, ..., 0] > 100)
    centre = (columns.mean() + 0.5) / 64, (rows.mean() + 0.5) / 48
    assert centre == pytest.approx(box.centre, abs=0.02)
    assert warped[0, 0, 0] == 0 < 179 < warped.max() <= 220


def test_a_trailing_window_ends_in_its_gesture_and_is_labelled_with_its_patch(tree, tmp_path):
    still = Augmentation(scales=(1,), elastic=(0, 1))
    training = Training(backbone="mobilenet", frames=6, step=2, sampling="trailing", augment=still)
    run = Run(view=VIEW.model_copy(update={"fit": "stretch"}), classifier=training)
    own = material(tree, tmp_path).stretches(
        read_corpus(tree / "ld_congr").for_training, run, 30, True
    )
    patches = Grid(rows=2, columns=3).boxes(18, 18)
    examples, ends = Examples(own, [0] * len(own), training, run.view, "loop", patches), set()
    for epoch in range(30):
        frames, _, labels = examples[epoch, 1]
        numbers = (frames[:, 16, 16, 1] // 5).tolist()
        assert numbers == list(range(numbers[-1] - 10, numbers[-1] + 1, 2))
        assert labels.tolist() == [0, 0, 1, 0, 0, 0]
        ends.add(numbers[-1])
    assert 11 <= min(ends) < 15 < max(ends) <= 20
    assert not examples[0, 0][2].any()


def test_classes_differ_by_their_signs_but_not_by_their_case(blob_data, tmp_path):
    names = "volume+", "volume-", "Volume-", "swipe left", "Swipe_Left", "no_gesture"
    rows = [f"{blob_data / '0.mp4'},{name},{i},{i + 1}" for i, name in enumerate(names)]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["video,gesture,start,end", *rows]))
    found = [label.gesture for label in read_corpus(labels).videos[0].labels]
    assert found == ["volume+", "volume-", "volume-", "swipe left", "swipe left"]


def test_frames_that_a_video_lacks_do_not_shift_its_later_labels(tmp_path):
    with av.open(str(path := tmp_path / "gap.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=32, height=32, pix_fmt="gray")
        for index in [*range(10), *range(70, 90)]:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32), index, np.uint8), "gray")
            frame.pts = index
            container.mux(stream.encode(frame))
    reel = Reel.open(Source(str(path), "gap"), VIEW, "depth", tmp_path)
    assert reel.take(np.array([5, 40, 80]))[:, 0, 0, 0].tolist() == [5, 9, 80]


def test_boxes_follow_depth_of_another_size(tree, tmp_path):
    root = shutil.copytree(tree / "ld_congr", tmp_path / "ld")
    for path in root.glob("frames/002/*depth_all/*"):
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), (96, 36)))
    run = Run(modality="depth", view=VIEW, classifier=Training(backbone="resnet10", frames=4))
    own = material(root, tmp_path).stretches(read_corpus(root).for_training, run, 30, True)
    assert own[1].box == (60, 2, 92, 14)
