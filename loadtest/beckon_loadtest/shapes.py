"""How many cameras there are at each moment of a load test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from beckon_loadtest.tally import History

ShapeName = Literal["ramp", "spike", "churn", "soak"]
_FAILED_STEPS = 2


@dataclass(frozen=True)
class Plan:
    cameras: int
    least: int
    step: int


def _ramp(plan: Plan, stage: int, history: History) -> int | None:
    """From `least` by `step`, until `cameras`, or until it has plainly gone too far."""
    cameras = plan.least + stage * plan.step
    done = [level for level in history.levels() if level.cameras < cameras][-_FAILED_STEPS:]
    is_beyond = len(done) == _FAILED_STEPS and not any(level.tally.keeps_up for level in done)
    return None if is_beyond or cameras > plan.cameras else cameras


def _spike(plan: Plan, stage: int, _: History) -> int | None:
    return (plan.least, plan.cameras, plan.least)[stage] if stage < 3 else None


def _steady(plan: Plan, stage: int, _: History) -> int | None:
    return None if stage else plan.cameras


SHAPES: dict[ShapeName, Callable[[Plan, int, History], int | None]] = {
    "ramp": _ramp,
    "spike": _spike,
    "churn": _steady,
    "soak": _steady,
}
"""Each gives the cameras of a stage, or `None` once it is over."""
