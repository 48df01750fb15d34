import numpy as np
import pytest

from judder.machine.speed import parse_rpm, parse_speed_range


@pytest.mark.parametrize(
    "rpm",
    [1772, np.float32(1772), [1772], "1772", " 1772.0 ", "1772 rpm", "1772RPM", "1.772e3 rpm"],
)
def test_single_speed_is_the_same_for_both_parsers(rpm):
    assert parse_rpm(rpm) == 1772
    assert parse_speed_range(rpm) == (1772, 1772)


@pytest.mark.parametrize("rpm", [(900, 1800), "900:1800", "900:1800 rpm", "900 rpm : 1800 rpm"])
def test_range_is_not_a_single_speed(rpm):
    assert parse_rpm(rpm) is None
    assert parse_speed_range(rpm) == (900, 1800)


@pytest.mark.parametrize("rpm", [None, "", "rpm", "30 Hz", "1,772", np.nan, np.inf, {}, (1, 2, 3)])
def test_invalid_speed_is_none_or_raises(rpm):
    assert parse_rpm(rpm) is None
    with pytest.raises(ValueError, match="Cannot use the speed rpm="):
        parse_speed_range(rpm)


@pytest.mark.parametrize("rpm", [0, -1772, 60_000])
def test_only_a_range_has_limits(rpm):
    assert parse_rpm(rpm) == rpm
    with pytest.raises(ValueError, match="1 to 36,000 rpm"):
        parse_speed_range(rpm)
