from io import StringIO

import numpy as np
import pytest

from judder import read
from judder.io import spool


def read_with_time_column(times, title="time (s)", **options):
    rows = [f"{time},{np.sin(i * i):.3f}" for i, time in enumerate(times)]
    return read(StringIO("\n".join([f"{title},x", *rows])), **options)


@pytest.mark.parametrize("decimals", [3, 4, 5, 6, 12])
@pytest.mark.parametrize("rate", [800, 1000, 6400, 12000, 25600, 51200])
def test_rounded_times_give_the_rate(rate, decimals):
    times = np.round(7 + np.arange(rate // 2) / rate, decimals)
    assert read_with_time_column(times).sample_rate == rate


@pytest.mark.parametrize(
    ("title", "scale", "origin"),
    [("t_ms", 1e3, 0), ("Zeit [µs]", 1e6, 0), ("Time in ms", 1e3, 1.7e12), ("seconds", 1, 1.7e9)],
)
def test_time_column_may_have_any_unit_and_origin(title, scale, origin):
    assert read_with_time_column(origin + np.arange(3000) * scale / 2000, title).sample_rate == 2000


def test_jitter_and_a_late_timestamp_are_tolerated(rng):
    times = np.cumsum(0.01 * (1 + 0.03 * rng.uniform(-1, 1, 800)))
    times[400] += 0.008
    assert read_with_time_column(times).sample_rate == pytest.approx(100, rel=2e-3)


@pytest.mark.parametrize("lost", [1, 2, 500])
@pytest.mark.parametrize("rate", [1000, 12000])
def test_gap_is_reported_with_its_line(rate, lost):
    times = np.delete(np.arange(3000) / rate, range(700, 700 + lost)).round(6)
    with pytest.raises(ValueError, match="gap before line 702"):
        read_with_time_column(times)


def test_regularly_lost_packets_are_gaps():
    with pytest.raises(ValueError, match="gap before line 34"):
        read_with_time_column([i / 1000 for i in range(4000) if i % 40 < 32])


def test_time_axis_that_restarts_or_changes_rate_is_rejected():
    with pytest.raises(ValueError, match="back in time at line 102"):
        read_with_time_column(np.tile(np.arange(100) / 1000, 2))
    with pytest.raises(ValueError, match="changes its sample rate"):
        read_with_time_column(np.cumsum([0.001] * 500 + [0.0014] * 500))


def test_time_column_that_could_be_milliseconds_needs_the_rate():
    times = np.arange(500) / 25
    with pytest.raises(ValueError, match="25 for seconds, 25000 for milliseconds"):
        read_with_time_column(times, "time")
    assert read_with_time_column(times, "time", sample_rate=25000).samples.shape == (1, 500)


def test_requested_rate_must_agree_with_the_file():
    times = np.arange(500) / 1000
    with pytest.raises(ValueError, match=r"1,000 Hz by its time axis .* 12,000 Hz given"):
        read_with_time_column(times, sample_rate=12000)
    assert read_with_time_column(times, sample_rate=1002).sample_rate == 1002
    assert read_with_time_column(times, sample_rate="unknown").sample_rate is None


def test_exclamation_mark_overrides_the_file_and_its_gaps():
    times = np.delete(np.arange(500) / 1000, [100, 101])
    with pytest.raises(ValueError, match=r"gap .* --sample-rate 25600! "):
        read_with_time_column(times, sample_rate="unknown")
    assert read_with_time_column(times, sample_rate="12000!").sample_rate == 12000


@pytest.mark.parametrize("rate", [800, 8000])
def test_times_with_few_significant_digits_have_no_gap_where_they_coarsen(rate):
    digits = len(str(rate)) + 1
    assert (
        read_with_time_column([f"{i / rate:.{digits}g}" for i in range(12 * rate)]).sample_rate
        == rate
    )


def test_times_in_a_spreadsheets_scientific_format_coarsen_below_a_second_too():
    assert read_with_time_column([f"{i / 12000:.2E}" for i in range(6000)]).sample_rate == 12000


def test_spreadsheets_serial_dates_count_days():
    assert read_with_time_column(45355.4 + np.arange(500) / 86400 / 100, "Time").sample_rate == 100


@pytest.mark.parametrize("lost", range(995, 1007))
def test_gap_between_blocks_is_found(lost, monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_LENGTH", 1200)
    with pytest.raises(ValueError, match=f"gap before line {lost + 2}"):
        read_with_time_column(np.delete(np.arange(3001) / 1000, lost))
