import pytest
from hypothesis import given
from hypothesis import strategies as st

from beckon_backend.clock import Clock


def ticks(times, slowdown=1):
    clock = Clock(look_hz=15, looks_per_glance=2)
    return {time_s: tick for time_s in times if (tick := clock.tick(time_s, slowdown))}


@given(st.sampled_from([15, 20, 24, 25, 30000 / 1001, 30, 50, 60, 120]), st.sampled_from([3, 6]))
def test_the_rate_of_work_does_not_depend_on_the_frame_rate_or_on_rounding(fps, digits):
    found = ticks([round(index / fps, digits) for index in range(int(10 * fps))])
    assert len(found) == pytest.approx(150, abs=1)
    assert sum(tick.is_glance for tick in found.values()) == pytest.approx(75, abs=1)
    assert sum(tick.step_s for tick in found.values()) == pytest.approx(10, abs=0.1)


def test_overload_halves_it():
    assert len(ticks([index / 30 for index in range(300)], slowdown=2)) == 75


@pytest.mark.parametrize("wild_s", [10_000.0, 0.0])
def test_one_wild_timestamp_costs_only_its_own_frame(wild_s):
    steady = [index / 15 for index in range(1, 60)]
    assert ticks([*steady[:30], wild_s, *steady[30:]]) == ticks(steady)


@pytest.mark.parametrize("jump_s", [500, -90])
def test_a_jump_that_lasts_is_a_gap(jump_s):
    found = list(ticks([100 + i / 15 + jump_s * (i >= 30) for i in range(60)]).values())
    assert len(found) == 59
    assert [tick.gap_s for tick in found if tick.gap_s] == [pytest.approx(abs(jump_s), abs=0.2)]
