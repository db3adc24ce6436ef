"""`beckon teach` on the project's own figure, and its packs through each way of serving them."""

import math
import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from PIL import Image

import clips
from beckon import Client, InputError
from beckon.demo.figure import REST, Figure, Step
from beckon.demo.hand import SHAPES
from beckon.demo.moves import MOVES, eased
from beckon.server.repository import Deployment
from beckon_backend.pack import Pack
from beckon_build.teaching import course, moves, poses
from beckon_build.teaching.course import teach
from clips import names
from serving import beckon, running_server

POSE = "Café [trois]"
SIZE, FPS = (480, 360), 15


def loop(way, radius, period_s):
    def path(time_s):
        angle = way * 2 * math.pi * 1.1 * eased((time_s - 0.35) / period_s)
        return -0.3 - radius * math.sin(angle), -0.3 + radius * math.cos(angle)

    return path


def film(*steps, hand_px=52):
    return clips.film(Figure([Step(*step) for step in steps], SIZE, hand_px), FPS)


def circling(way, number):
    MOVES["own"] = loop(way, 0.8 + 0.07 * number, 1.5 + 0.05 * number)
    return film((REST, 0.1), ("own", 2.4), hand_px=46 + 3 * number)


def changing(first, second, number):
    return film((REST, 0.1), (first, 0.8 + 0.05 * number), (second, 1.1), hand_px=46 + 3 * number)


def photo(pose, number):
    return Figure([Step(pose, 9)], SIZE, 44 + 5 * number).frame(number)


def write(path, frames, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return clips.write(path, frames, rate=FPS, **options)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image[..., ::-1]).save(path, **options)


def photos(folder, pose, count=2):
    for number in range(count):
        save(folder / f"{number}.png", photo(pose, number))
    return folder.parent


def events(client, frames):
    with client.camera() as camera:
        return names(event for time_s, image in frames for event in camera.send(image, time_s))


def likeliest(scores):
    return max(scores, key=scores.get)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module", autouse=True)
def own_gestures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MOVES, "own", None)
        patch.setitem(SHAPES, "three", SHAPES["peace"]._replace(curls=(1, 0, 0, 0)))
        # Drawn hands are soon learnt. The command, in its own process, keeps the full schedule.
        for module in (poses, moves):
            patch.setattr(module, "_SCHEDULE", module._SCHEDULE._replace(steps=600))
        yield


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A pose, from a folder as people make them. Gives the pack, and what the command printed."""
    folder = tmp_path_factory.mktemp("mes gestes")
    own = folder / unicodedata.normalize("NFD", POSE)
    save(own / "IMG 1.JPG", photo("three", 0))
    save(own / "de l'été" / "é.webp", photo("three", 1))
    (turned := Image.Exif())[0x0112] = 6
    save(own / "turned.jpeg", np.rot90(photo("three", 2)), exif=turned)
    held = film((REST, 0.3), ("three", 1.2), (REST, 0.5))
    write(own / "turned.MOV", ((t, np.rot90(image)) for t, image in held), tag_degrees=90)
    save(own / "wall.png", np.full((300, 400, 3), 200, np.uint8))
    shutil.copy(own / "IMG 1.JPG", own / "IMG 1 copy.JPG")
    for junk in (".DS_Store", "._IMG 1.JPG", "Thumbs.db", "IMG 1.AAE", "notes.txt", "cut.mp4"):
        (own / junk).write_bytes(b"junk" * 50)
    (folder / "__MACOSX").mkdir()
    write(folder / "None" / "screen.mp4", film((REST, 0.3), ("rock", 1)))
    done = beckon("teach", folder, "--out", folder / "pack")
    assert done.returncode == 0, done.stderr
    return folder / "pack", done.stdout


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    """The first pack, taught two paths and two changes of pose as well."""
    folder = tmp_path_factory.mktemp("moving")
    for number in (0, 2, 4):
        write(folder / "clockwise" / f"{number}.mp4", circling(1, number))
        write(folder / "anticlockwise" / f"{number}.mp4", circling(-1, number))
        write(folder / "closing" / f"{number}.mp4", changing("palm", "fist", number))
        write(folder / "opening" / f"{number}.mp4", changing("fist", "palm", number))
    return teach(folder, folder / "pack", first[0])


@pytest.fixture(scope="module")
def taught(second):
    with Client(engine="local", pack=second.pack) as client:
        yield client


def test_a_folder_as_people_make_it_is_read_and_what_is_left_out_is_explained(first):
    pack, printed = first
    assert Pack.open(pack).manifest.labels == [*Pack.open().manifest.labels, POSE]
    [row] = [line for line in printed.splitlines() if line.startswith(POSE)]
    assert row.removeprefix(POSE).split() == ["held", "4", "100%", "(4/4)"]
    unused = printed.partition("Not used:\n")[2].partition("\n\n")[0].splitlines()
    reasons = dict(line.removeprefix(f"  {POSE}/").split(": ") for line in unused)
    assert reasons.pop("wall.png") == "no raised hand was found in it"
    assert reasons.pop("cut.mp4") == "is not a video, or is damaged or truncated"
    assert reasons.pop("notes.txt")
    assert [reason.startswith("is a copy of") for reason in reasons.values()] == [True]
    assert "too few examples: only 4" in printed
    assert np.array(Image.open(pack / "contact-sheet.png")).std() > 10


def test_held_and_moving_are_told_apart_and_cross_validated(second):
    kinds = {result.label: result.kind for result in second.results}
    assert kinds == {POSE: "held", "closing": "change", "opening": "change"} | {
        "clockwise": "path",
        "anticlockwise": "path",
    }
    assert all(result.recalled == result.examples for result in second.results)


@pytest.mark.parametrize(("way", "gesture"), [(1, "clockwise"), (-1, "anticlockwise")])
def test_a_taught_path_fires_once_and_in_place_of_the_built_in(taught, local, way, gesture):
    frames = list(circling(way, 3))
    assert events(local, frames) == ["circle"]
    assert events(taught, frames) == [gesture]


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        (("palm", "fist"), ["closing"]),
        (("fist", "palm"), ["opening"]),
        (("palm", "peace"), ["peace"]),
    ],
)
def test_a_change_of_pose_fires_and_the_pose_that_it_leaves_does_not(taught, shapes, expected):
    fired = events(taught, changing(*shapes, 3))
    assert fired in (expected, [shapes[0], *expected])


def test_earlier_lessons_and_built_in_gestures_survive_more_teaching(taught, tmp_path):
    steps = (REST, 0.3), ("three", 1.3), ("peace", 1), (REST, 0.6), ("swipe_left", 1.1), (REST, 2)
    assert events(taught, film(*steps)) == [POSE, "peace", "swipe_left"]
    save(tmp_path / "new.png", photo("three", 3))
    assert likeliest(taught.classify(tmp_path / "new.png")) == POSE


def test_a_taught_pose_that_a_hand_only_passes_through_does_not_fire(taught):
    assert events(taught, film((REST, 0.3), ("three", 0.6), ("peace", 1))) == ["peace"]


def test_none_cures_its_false_trigger(first, local, taught):
    assert "1 before, 0 now" in first[1]
    again = list(film((REST, 0.5), ("rock", 1.5)))
    assert (events(local, again), events(taught, again)) == (["rock"], [])


def test_none_cures_a_moving_false_trigger_and_spares_other_gestures(tmp_path):
    wiping = write(tmp_path / "none/wiping.mp4", film((REST, 0.3), ("wave", 2.3)))
    report = teach(tmp_path, tmp_path / "pack")
    assert (report.hushing.before, report.hushing.after) == (1, 0)
    with Client(engine="local", pack=report.pack) as client:
        assert list(client.events(wiping)) == []
        assert events(client, film((REST, 0.3), ("swipe_left", 1.1), (REST, 0.4))) == ["swipe_left"]


def test_an_exported_repository_serves_it_on_triton(second, tmp_path):
    Deployment(Pack.open(second.pack)).write(tmp_path / "repository", standalone=True)
    clip = write(tmp_path / "clip.mp4", circling(-1, 1))
    with running_server(tmp_path / "repository") as server, Client(server.address) as client:
        assert names(client.events(clip)) == ["anticlockwise"]
        assert likeliest(client.classify(clip)) == "anticlockwise"


def test_its_describer_is_exported_with_the_other_networks(first, tmp_path):
    done = beckon("export", first[0], "--target", "torchscript", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/describer/1/model.pt").is_file()


def test_a_twin_of_a_built_in_wins_and_a_built_in_can_be_improved(tmp_path):
    photos(tmp_path / "victory", "peace")
    report = teach(photos(tmp_path / "Thumb Up", "three"), tmp_path / "pack")
    assert "victory cannot be told from the built-in peace, and replaces it." in report.warnings
    with Client(engine="local", pack=report.pack) as client:
        assert events(client, film((REST, 0.3), ("peace", 1), ("three", 1))) == [
            "victory",
            "thumb_up",
        ]


def test_a_failed_run_leaves_the_pack_as_it_was(first, tmp_path, monkeypatch):
    pack = shutil.copytree(first[0], tmp_path / "pack")
    before, folder = contents(pack), photos(tmp_path / "in" / "other", "three", 1)

    def fill_the_disk(*_):
        raise OSError("no space")

    with monkeypatch.context() as patch:
        patch.setattr(course, "write_contact_sheet", fill_the_disk)
        with pytest.raises(OSError, match="no space"):
            teach(folder, pack)
    assert contents(pack) == before
    teach(folder, pack)
    assert Pack.open(pack).manifest.new_poses == ["other"]


def test_bad_folders_and_options_are_refused_by_name(tmp_path):
    def refusal(folder=tmp_path / "in", out=tmp_path / "out", **options):
        with pytest.raises(InputError) as raised:
            teach(folder, out, **options)
        assert not (tmp_path / "out").exists()
        return str(raised.value)

    assert "no such folder" in refusal()
    (tmp_path / "in").mkdir()
    assert "has no subfolders" in refusal()
    (tmp_path / "in/palm").mkdir()
    assert "palm has too few examples" in refusal()
    cv2.imwrite(str(tmp_path / "in/palm/wall.png"), np.zeros((99, 99), np.uint8))
    assert "wall.png: no raised hand" in refusal()
    assert "already a held gesture" in refusal(moving=["palm"])
    assert "named 'nod'" in refusal(held=["nod"])
    assert "was not taught" in refusal(out=Pack.open().folder)
    assert "already exists" in refusal(out=tmp_path)


def test_arrays_that_are_missing_damaged_or_anothers_are_refused(first, second, tmp_path):
    arrays = shutil.copytree(second.pack, tmp_path / "pack") / "taught.npz"
    for damage, cause in (
        (lambda: arrays.write_bytes(arrays.read_bytes()[:9999]), "is damaged"),
        (lambda: np.savez(arrays, code=np.array([{}], object)), "is damaged"),
        (lambda: shutil.copy(first[0] / arrays.name, arrays), "does not belong"),
        (arrays.unlink, "has no taught.npz"),
    ):
        damage()
        with pytest.raises(InputError, match=cause):
            Pack.open(arrays.parent)
