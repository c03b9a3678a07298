"""Where the harness held the accelerator back, a figure proves only so much."""

import pytest

from harness.config.limits import Limit
from harness.judge.limits import judge_limit
from harness.record.result import Power, Result, Window

POWER = Power.model_construct(point="12 V", idle_w=14, load_w=15, rise_w=1)


def verdict(key, value, limit, **fields):
    usual = {"board": "b", "design": "d", "simulated": False, "windows": [], "busy_share": 1}
    result = Result.model_construct(**usual | {"power": {"psu": POWER}} | fields)
    figure = value if key == "min_fps" else {"psu": value}
    return judge_limit(key, figure, {key: Limit(key, limit, "here")}, result).outcome


@pytest.mark.parametrize(
    ("limit", "share", "expected"),
    [(500, 1, "passed"), (600, 0.2, "error"), (630, 0.2, "failed"), (501, 0.005, "failed")],
)
def test_fps_beside_the_drivers_share(limit, share, expected):
    assert verdict("min_fps", 500, limit, harness_share=share) == expected


@pytest.mark.parametrize(("share", "expected"), [(0, "failed"), (0.5, "error")])
def test_one_slow_window(share, expected):
    usual = {"began_s": 0, "ended_s": 1, "timed_s": 1, "images": 1}
    windows = [Window(**usual, fps=900), Window(**usual, fps=400, harness_share=share)]
    assert verdict("min_fps", 650, 500, windows=windows) == expected


@pytest.mark.parametrize(
    ("key", "value", "limit", "busy", "expected"),
    [
        ("max_watts", 15, 99, 0.49, "error"),
        ("max_watts", 15, 14.5, 0.1, "failed"),
        ("max_watts", 15, 15.5, 0.6, "error"),
        ("max_watts", 15, 15.7, 0.6, "passed"),
        ("max_rise_watts", 1, 1.5, 0.6, "error"),
        ("max_mj_per_image", 30, 20, 0.6, "error"),
        ("max_mj_per_image", 30, 18, 0.6, "failed"),
        ("max_mj_per_image", 30, 31, 0.6, "passed"),
    ],
)
def test_power_on_an_accelerator_that_rested(key, value, limit, busy, expected):
    assert verdict(key, value, limit, busy_share=busy, bottleneck="checking") == expected


def test_a_limit_for_a_source_that_the_board_lacks():
    result = Result.model_construct(board="b", design="d", simulated=False)
    judged = judge_limit(
        "max_watts", {"onboard": 14}, {"max_watts.psu": Limit("max_watts", 1, "")}, result
    )
    assert judged.message == "not judged: max_watts is set only for psu, which b does not have"
