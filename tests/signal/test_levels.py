import numpy as np
import pytest
import scipy.stats

from judder import Recording
from judder.signal import levels
from judder.signal.levels import measure_levels

TIME = np.arange(40_000) / 10_000


def test_levels_across_blocks_match_scipy(rng, monkeypatch):
    monkeypatch.setattr(levels, "BLOCK_LENGTH", 3001)
    x = 500 + rng.standard_t(5, TIME.size) + TIME
    actual = measure_levels(Recording(x, 10_000), 0)
    expected = x.std(), np.abs(x - x.mean()).max(), scipy.stats.kurtosis(x, fisher=False)
    assert (actual.rms, actual.peak, actual.kurtosis) == pytest.approx(expected, rel=1e-9)
    assert (actual.velocity_rms, actual.clipped) == (None, 0)


@pytest.mark.parametrize(("unit", "mm"), [("g", 9806.65), ("m/s2", 1000)])
def test_velocity_counts_only_10_to_1000_hertz(unit, mm):
    x = 9 + sum(np.sin(2 * np.pi * hertz * TIME) for hertz in (3, 50, 700, 1500))
    expected = np.hypot(mm / (2 * np.pi * 50), mm / (2 * np.pi * 700)) / np.sqrt(2)
    actual = measure_levels(Recording(x, 10_000, unit=unit), 0).velocity_rms
    assert actual == pytest.approx(expected, 2e-3)


def test_velocity_is_not_integrated_and_volts_have_none():
    x = np.sin(2 * np.pi * 50 * TIME)
    actual = measure_levels(Recording(x, 10_000, unit="in/s"), 0).velocity_rms
    assert actual == pytest.approx(25.4 / np.sqrt(2), 1e-3)
    assert measure_levels(Recording(x, 10_000, unit="V"), 0).velocity_rms is None
    assert measure_levels(Recording(x, None, unit="g"), 0).velocity_rms is None


def test_clipping_is_distinguished_from_quantization_and_tones(rng):
    x = rng.normal(size=TIME.size)
    fraction = measure_levels(Recording(x.clip(-2.5, 3), None), 0).clipped
    assert fraction == np.mean((x < -2.5) | (x > 3))
    assert measure_levels(Recording(np.rint(2 * x).astype(np.int8), None), 0).clipped == 0
    tone = np.rint(1000 * np.sin(2 * np.pi * 50 * TIME))
    assert measure_levels(Recording(tone, None), 0).clipped == 0


def measure_tone(hz, duration, rpm=None, phase=1):
    """Return the levels of an acceleration whose velocity is 4 mm/s RMS."""
    angles = 2 * np.pi * hz * TIME[: round(duration * 10_000)] + phase
    samples = 4 * np.sqrt(2) * 2 * np.pi * hz / 1000 * np.sin(angles)
    return measure_levels(Recording(samples, 10_000, unit="m/s2"), 0, rpm)


@pytest.mark.parametrize(("rpm", "low_hz"), [(150, 2), (500, 2), (599, 2), (600, 10), (660, 10)])
def test_velocity_includes_the_shaft_frequency(rpm, low_hz):
    actual = measure_tone(rpm / 60, 4, rpm)
    assert (actual.velocity_rms, actual.velocity_band) == (pytest.approx(4, 0.01), (low_hz, 1000))


@pytest.mark.parametrize("duration", [0.02, 0.08, 0.1, 0.2, 0.25, 0.3, 0.5, 1])
def test_velocity_of_a_short_recording_is_accurate_or_none(duration):
    actual = [measure_tone(hz, duration, phase=hz).velocity_rms for hz in np.geomspace(10, 900, 40)]
    assert actual == ([None] * 40 if duration < 0.25 else pytest.approx([4] * 40, rel=0.05))
