import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beckon_backend.gate import Gate
from beckon_backend.manifest import GateSettings

filters = st.sampled_from(["mean", "median", "exponential"])
rates = st.sampled_from([10, 15, 30, 60])
activities = st.lists(st.floats(0, 1), min_size=1, max_size=60)


def states(gate, values, fps=30):
    return [gate.update(index / fps, value) for index, value in enumerate(values)]


def papers_gate(kind, threshold=0.5, misses=1):
    """A queue of 4 at 30 frames a second, with one threshold."""
    settings = GateSettings(
        filter=kind,
        queue_s=4 / 30,
        opens_at=threshold,
        closes_below=threshold,
        patience_s=(misses - 1) / 30,
    )
    return Gate(settings)


WEIGHTS = [math.exp(-(1 - (4 - i)) / 4) for i in range(4)]  # the paper's, newest first


@pytest.mark.parametrize(
    ("kind", "level"),
    [
        ("mean", 0.45),
        ("median", 0.4),
        (
            "exponential",
            sum(map(math.prod, zip(WEIGHTS, (0.9, 0.6, 0.2, 0.1), strict=True))) / sum(WEIGHTS),
        ),
    ],
)
def test_each_filter_gives_the_papers_value_over_the_last_four(kind, level):
    queue = [1.0, 0.1, 0.2, 0.6, 0.9]
    assert states(papers_gate(kind, level - 1e-6), queue)[-1]
    assert not states(papers_gate(kind, level + 1e-6), queue)[-1]


@pytest.mark.parametrize("misses", [1, 2, 5])
def test_it_closes_on_the_last_allowed_miss(misses):
    # A median of 4 first falls below a half at the third zero.
    found = states(papers_gate("median", misses=misses), [1] * 4 + [0] * 10)
    assert found.index(False) == 4 + 2 + misses - 1


@given(filters, rates, activities)
def test_it_stays_shut_while_activity_is_low(kind, fps, values):
    settings = GateSettings(filter=kind)
    assert not any(states(Gate(settings), [0.99 * settings.opens_at * v for v in values], fps))


@given(filters, rates, activities)
def test_once_open_it_stays_open_above_the_lower_threshold(kind, fps, values):
    settings = GateSettings(filter=kind)
    assert all(
        states(Gate(settings), [1, *(max(v, settings.closes_below + 1e-9) for v in values)], fps)
    )


@given(filters, rates, activities, st.sampled_from([0, 1]))
def test_it_forgets_any_past_within_its_queue_and_patience(kind, fps, past, steady):
    settings = GateSettings(filter=kind)
    frames = math.ceil((settings.queue_s + settings.patience_s) * fps) + 2
    assert states(Gate(settings), past + [steady] * frames, fps)[-1] == bool(steady)


@given(filters, rates, st.integers(10, 30))
def test_one_bad_frame_changes_nothing(kind, fps, position):
    values = [1.0] * 40
    values[position] = 0.0
    assert all(states(Gate(GateSettings(filter=kind)), values, fps))


@given(filters, activities, activities)
def test_reopening_forgets_the_past(kind, past, values):
    used, new = Gate(GateSettings(filter=kind)), Gate(GateSettings(filter=kind))
    states(used, past)
    for gate in (used, new):
        gate.reopen(-0.05)
        assert gate.is_open
    assert states(used, values) == states(new, values)
