"""`beckon train --recipe`, on small trees in the data sets' layouts."""

import json
import subprocess
import sys

import cv2
import pytest
import torch
from safetensors.torch import load_file

import trees
from beckon import InputError
from beckon_backend.pack import Pack
from beckon_build.papers.model import Model
from beckon_build.papers.recipe import read_recipe, shipped_recipes
from beckon_build.papers.study import train_recipe
from serving import beckon

SMALL = ["view.width=32", "view.height=32"]
TINY = [*SMALL, "classifier.epochs=2", "classifier.multiplier=0.25", "classifier.frames=4"]


def sets(changes):
    return [word for change in changes for word in ("--set", change)]


@pytest.fixture(scope="module")
def ld(tmp_path_factory):
    trees.ld_congr(root := tmp_path_factory.mktemp("ld"))
    return root


def test_each_table_of_the_papers_has_a_recipe_with_its_figures():
    tables = [f"kopuklu-{n}" for n in range(2, 10)] + [f"bhatnagar-{n}" for n in range(1, 6)]
    assert set(tables) < set(shipped_recipes())
    for name in shipped_recipes():
        for run in read_recipe(name).runs.values():
            assert bool(run.paper) == (name in tables)


def test_the_patch_networks_of_the_depth_study_cost_no_more_than_the_whole_frames():
    runs = read_recipe("depth-patches").runs
    whole, *patches = (Model(run.classifier, run.view, "depth", 28) for run in runs.values())
    assert [model.selector is not None for model in (whole, *patches)] == [False, True, True]
    assert max(model.gflops() for model in patches) <= whole.gflops()


def test_one_command_makes_a_table_from_jesters_weights(ld, tmp_path):
    trees.jester(tmp_path / "jester")
    first = "--recipe", "jester", "--only", "mobilenet", "--data", tmp_path / "jester"
    done = beckon("train", *first, *sets(TINY), "--out", tmp_path / "first")
    assert done.returncode == 0, done.stderr
    jester = Pack.open(tmp_path / "first/mobilenet").manifest
    assert (jester.fps, jester.background) == (12, ["Doing_other_things", "No_gesture"])

    table = "--recipe", "bhatnagar-2", "--data", ld, "--init", tmp_path / "first/mobilenet"
    command = (
        "train",
        *table,
        *sets([*SMALL, "classifier.epochs=2", "classifier.frames=4"]),
        "--out",
        tmp_path / "table",
    )
    done = beckon(*command)
    assert done.returncode == 0, done.stderr
    assert "but for classifier, selector" in done.stderr
    assert all(figure in done.stdout for figure in ("76.68", "65.33", "subset 4m"))
    provenance = Pack.open(tmp_path / "table/patches").manifest.provenance
    assert provenance["run"]["classifier"]["multiplier"] == 0.25
    again = beckon(*command)
    assert (again.stdout, "step" in again.stderr) == (done.stdout, False)

    options = "--pack", tmp_path / "table/patches", "--subset", "4m", "--out", tmp_path / "far"
    assert beckon("evaluate", ld, "--isolated", *options).returncode == 0
    clips = json.loads((tmp_path / "far/results.json").read_text())["clips"]
    assert [clip["video"] for clip in clips] == ["frames/004/g_s1_r3_00002_color_all"] * 2


def test_a_table_of_detectors_gives_weights_and_their_figures(tmp_path):
    trees.egogesture(tmp_path / "ego")
    measured = train_recipe(
        read_recipe("kopuklu-5", [*SMALL, "detector.epochs=1"]), tmp_path / "ego", tmp_path / "out"
    )
    assert list(measured) == ["resnet10-8-rgb", "resnet10-8-depth"]
    assert {"detector recall", "detector precision", "detector f1"} < set(
        measured["resnet10-8-rgb"]
    )
    weights = load_file(tmp_path / "out/resnet10-8-depth/weights.safetensors")
    assert weights["detector.backbone.conv1.weight"].shape == (16, 1, 3, 7, 7)


def test_check_counts_and_draws_and_trains_nothing(ld, tmp_path):
    done = beckon("train", "--recipe", "bhatnagar-2", "--data", ld, "--check", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert ["gestures", "2", "4", "2"] in map(str.split, done.stdout.splitlines())
    assert [path.name for path in tmp_path.iterdir()] == ["check.png"]
    assert (cv2.imread(str(tmp_path / "check.png")) == (64, 214, 96)).all(axis=2).any()


class StoppedError(Exception):
    pass


def test_an_interrupted_run_resumes_to_the_very_same_weights(ld, tmp_path):
    changes = [*TINY, "classifier.batch=2", "classifier.epochs=3"]
    recipe, steps = read_recipe("bhatnagar-2", changes, ["patches"]), []

    def stop(_, done, total, note):
        if note and done == 3:
            raise StoppedError

    train_recipe(recipe, ld, tmp_path / "whole")
    with pytest.raises(StoppedError):
        train_recipe(recipe, ld, tmp_path / "parts", tell=stop)
    with pytest.raises(InputError, match="other settings"):
        train_recipe(recipe, ld, tmp_path / "parts", seed=1)
    train_recipe(
        recipe, ld, tmp_path / "parts", tell=lambda _, n, __, note: note and steps.append(n)
    )
    assert steps == [3, 4, 5, 6]
    whole, parts = (
        load_file(tmp_path / f"{n}/patches/weights.safetensors") for n in ("whole", "parts")
    )
    torch.testing.assert_close(parts, whole, atol=0, rtol=0)


def test_two_processes_share_a_run_under_torchrun(ld, tmp_path):
    launch = "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    train = "train", "--recipe", "bhatnagar-2", "--only", "patches", "--data", ld, *sets(TINY)
    command = [sys.executable, "-m", *launch, "-m", "beckon", *train, "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("76.68") == 1
    state = torch.load(tmp_path / "out.checkpoints/patches.classifier.pt")
    assert state["schedule"]["processes"] == 2
    assert Pack.open(tmp_path / "out/patches").manifest.patches


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("kopuklu-1", [], "the recipes are"),
        ("kopuklu", ["classifier.epoch=1"], "classifier.epoch"),
        ("kopuklu", ["epochs"], "KEY=VALUE"),
        ("kopuklu", ["classifier.backbone=c3d", "classifier.frames=8"], "16 frames"),
        ("kopuklu-5", [], "is ld-congr, but the recipe is for egogesture"),
    ],
)
def test_a_wrong_recipe_is_refused_by_name(ld, tmp_path, name, changes, cause):
    with pytest.raises(InputError, match=cause):
        train_recipe(read_recipe(name, changes), ld, tmp_path / "out")


def test_patches_need_boxes_and_a_used_folder_is_left_alone(blob_data, tmp_path):
    recipe = read_recipe("bhatnagar")
    with pytest.raises(InputError, match="--boxes"):
        train_recipe(recipe, blob_data / "labels.csv", tmp_path / "out")
    with pytest.raises(InputError, match="already exists"):
        train_recipe(recipe, blob_data / "labels.csv", blob_data)
