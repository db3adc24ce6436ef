import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beckon_backend.activation import Activation
from beckon_backend.manifest import ActivationSettings

A, B, C = np.eye(3)
rates = st.sampled_from([10, 15, 30, 60])
scores = st.lists(st.floats(0.001, 1), min_size=3, max_size=3).map(lambda p: np.array(p) / sum(p))
episodes = st.lists(scores, min_size=1, max_size=50)


def papers(early, late=0.15):
    """Its midpoint is 9 frames, at 30 a second."""
    return ActivationSettings(
        midpoint_s=0.3, early=early, late=late, change_s=None, undecided_s=None
    )


def firings(settings, episode, fps=30):
    """Each firing with the step that it came at, counted from 1. The last step is the end."""
    activation = Activation(settings)
    steps = [activation.update(j / fps, 1 / fps, p) for j, p in enumerate(episode)]
    return [(j, firing) for j, firing in enumerate([*steps, activation.end()], 1) if firing]


def algorithm_1(episode, early, late):
    """Köpüklü et al.'s listing, frame by frame. Gives (step, class, whether early)."""
    mean = np.zeros(3)
    for j, probabilities in enumerate(episode, 1):
        mean = (mean * (j - 1) + probabilities / (1 + math.exp(-0.2 * (j - 9)))) / j
        second, first = np.sort(mean)[-2:]
        if first - second >= early:
            return [(j, mean.argmax(), True)]
    return [(len(episode) + 1, mean.argmax(), False)] if mean.max() >= late else []


@pytest.mark.parametrize(("early", "step"), [(0.3, 9), (0.4, 13), (0.501, 18), (0.6, 23)])
def test_perfect_scores_fire_at_the_step_that_the_paper_gives(early, step):
    [(fired_at, firing)] = firings(papers(early), [B] * 60)
    assert (fired_at, firing.label, firing.early) == (step, 1, True)


def test_an_early_threshold_of_one_leaves_only_the_late_event():
    [(fired_at, firing)] = firings(papers(1.0), [C] * 40)
    assert (fired_at, firing.label, firing.early) == (41, 2, False)


def test_weighting_overrules_a_misleading_start():
    [(_, firing)] = firings(papers(1.0), [A] * 8 + [B] * 7)
    assert firing.label == 1


def test_a_withheld_label_keeps_its_evidence_and_fires_only_once_it_is_let_go():
    held, dropped, other = (Activation(papers(0.4)) for _ in range(3))
    held.withheld = dropped.withheld = other.withheld = {1}
    for j in range(20):
        assert held.update(j / 30, 1 / 30, B) is dropped.update(j / 30, 1 / 30, B) is None
    assert dropped.end() is None
    held.withheld = ()
    assert held.update(20 / 30, 1 / 30, B).start_s == 0
    assert any(other.update(j / 30, 1 / 30, A) for j in range(20))


def test_a_blip_fires_nothing():
    assert firings(papers(0.6, late=0.25), [A] * 3) == []


@given(episodes, st.floats(0.05, 0.9), st.floats(0.05, 0.6))
def test_it_is_the_papers_algorithm(episode, early, late):
    episode = [p + np.array([0, 1e-7, 2e-7]) for p in episode]  # no ties
    found = [(j, f.label, f.early) for j, f in firings(papers(early, late), episode)]
    assert found == algorithm_1(episode, early, late)


@given(rates, st.floats(0.9, 1), st.floats(1, 10))
def test_a_held_pose_fires_once_at_nearly_the_same_time_at_any_rate(fps, score, duration_s):
    [(step, _)] = firings(ActivationSettings(), [A * score] * int(duration_s * fps), fps)
    [(reference, _)] = firings(ActivationSettings(), [A * score] * 600, 600)
    assert abs(step / fps - reference / 600) <= 1 / fps + 1e-9


@given(rates, st.lists(st.sampled_from([0, 1, 2]), min_size=1, max_size=6))
def test_each_change_of_pose_fires_the_new_one(fps, poses):
    episode = [np.eye(3)[pose] for pose in poses for _ in range(fps)]
    distinct = [pose for i, pose in enumerate(poses) if i == 0 or pose != poses[i - 1]]
    assert [f.label for _, f in firings(ActivationSettings(), episode, fps)] == distinct


@given(st.sets(st.integers(5, 20)))
def test_flickers_of_another_class_fire_nothing_more(flickers):
    episode = [B if j % 3 == 0 and j // 3 in flickers else A for j in range(75)]
    assert [f.label for _, f in firings(ActivationSettings(), episode, 15)] == [0]


@given(st.floats(1, 30))
def test_long_doubt_does_not_hold_back_a_pose_that_becomes_clear(doubt_s):
    doubt = [np.array([0.4, 0.35, 0])] * int(doubt_s * 15)
    [(step, _)] = firings(ActivationSettings(), doubt + [A] * 45, 15)
    assert (step - len(doubt)) / 15 < 1
