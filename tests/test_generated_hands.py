"""Generated and bent hands, and the joints that the describer learns from them and a teacher."""

import sys
from random import Random

import cv2
import numpy as np
import pytest

from beckon import InputError
from beckon_backend.geometry import Box
from beckon_backend.pack import Pack
from beckon_backend.picture import Picture
from beckon_backend.routing import hands_in
from beckon_backend.runtime import load_networks
from beckon_build.bending import bent, warped
from beckon_build.compose import View
from beckon_build.dataset import Crop, Dataset, Hand, Scene, scene_pixels
from beckon_build.joint_marking import mark_joints
from beckon_build.labels import FIRING, classes_of
from beckon_build.mannequin import draw_hand
from beckon_build.shapes import Shapes, label_once_bent
from beckon_build.skeleton import JOINTS, PARENTS, TIPS, Likenesses, any_pose, moved
from beckon_build.strange import strange_scene
from beckon_build.window_examples import DescriberExamples

SKIN = np.array([120.0, 140, 190])


def png(picture):
    return cv2.imencode(".png", picture)[1].tobytes()


def drawn(seed, side=84, size=52):
    rng, host = Random(seed), np.zeros((side, side, 3), np.uint8)
    return draw_hand(rng, host, any_pose(rng), (side / 2, side / 2), size, SKIN)


@pytest.fixture(scope="module")
def dataset():
    """One hand, as a crop and in its scene, with its true joints."""
    picture, box, joints = drawn(3, 160, 70)
    x0, y0, x1, y1 = map(round, box)
    crop = Crop(png(picture[y0:y1, x0:x1]), "ok")
    scene = Scene(png(picture), (Hand(box=box, label="ok"),))
    marks = {crop: joints - (x0, y0, 0), (scene, box): joints}
    return Dataset([scene], [crop], [Scene(png(0 * picture))], [], joints=marks)


def share_on_skin(picture, joints):
    """Of the joints that are in the picture. The wrist may be under a sleeve."""
    places = [(int(y), int(x)) for x, y, _ in joints[1:] if 0 <= min(x, y) <= max(x, y) < 84]
    return np.mean([picture[place][2] > 20 for place in places])


@pytest.mark.parametrize("seed", range(12))
def test_a_hand_is_drawn_round_its_joints_and_within_its_box(seed):
    picture, box, joints = drawn(seed)
    assert box.centre == pytest.approx((42, 42))
    assert box.size == pytest.approx(52, rel=0.05)
    assert all(box.x0 < x < box.x1 and box.y0 < y < box.y1 for x, y, _ in joints[1:])
    assert share_on_skin(picture, joints) > 0.9
    assert (picture.max(axis=2) == 0).mean() > 0.4


def test_poses_differ_and_their_bones_do_not():
    poses = np.array([any_pose(Random(seed)) for seed in range(100)])
    bones = np.linalg.norm(poses[:, 1:] - poses[:, PARENTS], axis=2)
    assert (bones.max(axis=0) < 1.5 * bones.min(axis=0)).all()
    reaches = np.linalg.norm(poses[:, 8] - poses[:, 0], axis=1)
    assert reaches.min() < 0.5 < 0.9 < reaches.max()


def test_a_likeness_may_be_mirrored_and_tilted_but_not_upside_down():
    hands = [any_pose(Random(seed)) for seed in range(20)]
    likenesses = Likenesses(hands)
    tilted = moved(hands[7], View((0, 0), (9, 9), 30, 35, mirror=True).matrix())
    assert likenesses.nearest(tilted) == (7, pytest.approx(0, abs=0.01))
    assert likenesses.nearest(-hands[7])[1] > 0.3


def test_an_invented_shape_is_never_made_to_fire(dataset):
    shapes = Shapes(dataset)
    labels = {shapes.draw(Random(seed))[1] for seed in range(400)}
    assert labels == {"ok", "ok_or_unnamed", "unnamed"}
    assert not FIRING & set(classes_of("unnamed"))
    assert set(classes_of("ok_or_unnamed")) == {"ok", *classes_of("unnamed")}


def test_joints_go_wherever_their_hand_is_put(dataset):
    windows = DescriberExamples(dataset)
    marked = [own for seed in range(60) if (own := windows.draw(Random(seed))).joints is not None]
    assert len(marked) > 35
    assert np.mean([share_on_skin(own.canvas, own.joints) for own in marked]) > 0.95


def test_a_strange_scene_marks_every_hand_so_that_none_is_taken_for_clutter(dataset, monkeypatch):
    for name in ("_miscoloured", "scribble", "caption"):
        monkeypatch.setattr(f"beckon_build.strange.{name}", lambda _, picture: picture)
    on_skin, unmarked = 0, 0
    for seed in range(20):
        scene = strange_scene(Random(seed), dataset)
        skin = scene_pixels(scene)[0][..., 2] > 60
        on_skin += skin.sum()
        for hand in scene.hands:
            x0, y0, x1, y1 = (max(round(side), 0) for side in hand.box.square(1.3))
            skin[y0:y1, x0:x1] = False
        unmarked += skin.sum()
    assert unmarked < 0.25 * on_skin  # the forearms


def test_a_bent_hands_fingertips_are_where_its_joints_say_and_it_loses_its_name():
    before, after, labels = [], [], set()
    for seed in range(40):
        picture, _, joints = drawn(seed)
        placed = bent(Random(seed), joints)
        tips = placed[[0, *TIPS]]
        before.append(share_on_skin(picture, tips))
        after.append(share_on_skin(warped(picture, joints, placed), tips))
        labels.add(label_once_bent("ok", joints, placed))
    assert np.mean(before) < 0.93 < 0.98 < np.mean(after)
    assert labels == {"ok", "ok_or_unnamed", "unnamed"}


def teacher(folder, body):
    """A program in the place of a Python with MediaPipe."""
    (path := folder / "python").write_text(f"#!{sys.executable}\nimport sys, numpy\n{body}")
    path.chmod(0o755)
    return path


def test_a_teachers_joints_come_back_in_the_photos_pixels_unless_they_miss_the_hand(tmp_path):
    # It marks the corners of whatever is white.
    body = f"""
side = int(sys.argv[-1])
for picture in numpy.frombuffer(sys.stdin.buffer.read(), "u1").reshape(-1, side, side, 3):
    y, x = (picture[..., 0] > 200).nonzero()
    corners = numpy.array([[x.min(), y.min(), 0], [x.max() + 1, y.max() + 1, 0]], "f4")
    sys.stdout.buffer.write(numpy.resize(corners, ({JOINTS}, 3)).tobytes())
"""
    (picture := np.zeros((200, 200, 3), np.uint8))[60:120, 100:140] = 255
    scene = Scene(png(picture))
    hands = [(scene, Box(100, 60, 140, 120)), (scene, Box(60, 60, 100, 120))]
    on, beside = mark_joints(teacher(tmp_path, body), hands)
    assert on[:2, :2] == pytest.approx(np.array([[100, 60], [140, 120]]), abs=1)
    assert np.isnan(beside).all()


def test_a_teacher_that_fails_is_named_with_its_cause(dataset, tmp_path):
    with pytest.raises(InputError, match=r"python: could not mark joints.*no_such_module"):
        mark_joints(teacher(tmp_path, "import no_such_module"), dataset.crops * 9)


def test_the_shipped_locator_finds_most_hands_whatever_their_shape():
    networks, found = load_networks(Pack.open(), ["locator"]), 0
    for seed in range(100):
        rng, host = Random(seed), np.full((80, 80, 3), 90, np.uint8)
        image, box, _ = draw_hand(rng, host, any_pose(rng), (42, 38), 31, SKIN)
        picture = Picture.from_bgr(image)
        [[patches]] = networks("locator", picture.window(picture.bounds, 80)[None])
        found += any(own.box.iou(box) > 0.6 for own in hands_in(patches, picture.bounds, 0.5, 1))
    assert found >= 75
