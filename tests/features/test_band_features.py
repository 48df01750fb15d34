import numpy as np
import pytest
from scipy.signal.windows import tukey

from judder import features
from judder.backend import cpu, get_backend
from judder.features.band_features import get_feature_plan
from tests.reference import features as reference


def assert_amplitudes_close(actual, expected):
    """Compare amplitudes, because the logarithm magnifies the rounding of a nearly empty bin."""
    np.testing.assert_allclose(np.exp(actual), np.exp(expected), rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize("length", [2, 3, 17, 63, 64, 65, 256, 1000, 1024, 4099, 16_384, 40_000])
@pytest.mark.parametrize("count", [1, 17])
def test_band_features_match_the_reference(hardware, rng, length, count):
    windows = rng.standard_normal((count, length), np.float32)
    assert_amplitudes_close(
        features.views(windows, device=hardware),
        reference.views(windows, *get_feature_plan(length)),
    )


@pytest.mark.parametrize("segment", [10, 64])
def test_quantiles_match_the_reference_for_every_rank_and_frame_count(hardware, rng, segment):
    backend = get_backend(hardware)
    for frame_count in [*range(1, 70), 128, 129]:
        length = segment + 3 * (frame_count - 1)
        plan = get_feature_plan(length)._replace(
            segment=segment, hop=3, ranks=np.arange(frame_count)
        )
        windows = rng.standard_normal((1, 5, length), np.float32)
        actual = backend.to_host(backend.views(backend.xp.asarray(windows), *plan))
        assert_amplitudes_close(actual, reference.views(windows[0], *plan))


def test_feature_plan_is_as_documented():
    taper, bands, *_, ranks = get_feature_plan(1024)
    np.testing.assert_allclose(taper / taper.max(), tukey(1024, 0.1, sym=False), atol=1e-6)
    assert ranks.tolist() == [3, 8, 15, 22, 27, 30]
    assert features.views(np.ones(1024)).shape == (582,)
    for part in np.split(bands, [128]):
        assert [k for first, stop, _ in part for k in range(first, stop)] == [*range(1, 513)]


@pytest.mark.parametrize("gain", [1e-25, 1e-12, 1e12, 1e30])
def test_gain_shifts_only_the_quantiles(hardware, rng, gain):
    windows = rng.standard_normal((3, 1024))
    shift = np.where(np.arange(582) < 384, 0, np.log(gain))
    assert_amplitudes_close(
        features.views(windows * gain, device=hardware) - shift,
        features.views(windows, device=hardware),
    )


def test_result_is_invariant_to_offset(hardware, rng):
    counts = rng.integers(-50, 50, (3, 1000))
    np.testing.assert_array_equal(
        features.views(counts + 8_000_000, device=hardware), features.views(counts, device=hardware)
    )


def test_constant_windows_give_identical_finite_features(hardware):
    actual = features.views(np.repeat([[0], [0.1], [-3e7]], 1000, axis=1), device=hardware)
    expected = reference.views(np.zeros((3, 1000)), *get_feature_plan(1000))
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_time_shift_changes_band_features_less_than_the_stft(rng):
    time = np.arange(1100)
    impacts = np.exp(-(time % 100) / 10) * np.sin(1.5 * time) + 0.01 * rng.standard_normal(1100)
    windows = np.stack([impacts[:1024], impacts[50:1074]])
    differences = [
        np.abs(np.diff(values, axis=0)).mean()
        for values in (features.views(windows), np.log(features.stft(windows)))
    ]
    assert differences[0] < differences[1] / 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bands": np.array([[1, 34, 1]])}, "bins of the rfft"),
        ({"bands": np.array([[2, 2, 1]])}, "bins of the rfft"),
        ({"bands": np.array([[1, 2, 3]])}, "1 or 2"),
        ({"ranks": np.array([1])}, "count frames"),
        ({"segment": 65}, "fit in a window"),
        ({"hop": 0}, "positive"),
        ({"taper": np.ones(63, np.float32)}, "64 entries"),
    ],
)
def test_kernel_rejects_an_invalid_plan(change, message):
    with pytest.raises(ValueError, match=message):
        cpu.views(np.ones((1, 1, 64), np.float32), *get_feature_plan(64)._replace(**change))
