import numpy as np
import pytest
from scipy.io import loadmat
from scipy.signal import butter, lfilter, resample_poly

import judder
from judder.datasets.simulator import FAULTS, simulate
from judder.signal.duplicates import align_recordings, compute_fingerprint


def align_signals(signals):
    fingerprints = (compute_fingerprint(np.atleast_2d(signal)) for signal in signals)
    return align_recordings(enumerate(fingerprints)).get_columns()


def get_sources(*signals):
    """Return, for each signal, the index of the first one with the same source."""
    sources = align_signals(signals)["_source"].tolist()
    return [sources.index(source) for source in sources]


def add_noise(signal, snr):
    rng = np.random.default_rng(signal[:64].astype(np.float32).view(np.uint32))
    return signal + rng.normal(0, signal.std() * 10 ** (-snr / 20), signal.shape)


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: x.astype(np.float32),
        lambda x: 9.81 * x + 3,
        lambda x: x.round(3),
        lambda x: (x * 5000).astype(np.int16),
        lambda x: x[12_345:12_600],
        lambda x: -1e-25 * x,
        lambda x: add_noise(x, 10),
        lambda x: add_noise(5 - 3 * x[7001:], 15),
        lambda x: add_noise(np.r_[x[20_001:], x[:20_000][::-1]], 20),
        lambda x: lfilter(*butter(2, 0.005, "high"), x),
    ],
    ids=[
        *("float32", "gain and offset", "rounded text", "ADC counts", "segment", "inverted"),
        *("noise", "inverted noisy segment", "noisy partial overlap", "high-pass"),
    ],
)
@pytest.mark.parametrize("kind", ["white", "healthy", "outer"])
def test_copy_shares_its_source(copy, kind, rng):
    signal, other = rng.standard_normal((2, 30_000))
    if kind != "white":
        signal, other = (simulate(kind, duration=2.5, seed=s).samples[0] for s in range(2))
    assert get_sources(signal, other, copy(signal.astype(np.float64))) == [0, 1, 0]


def test_many_noisy_copies_form_one_source_each(rng):
    signals = rng.standard_normal((3, 1, 4096)) + rng.normal(0, 0.1, (3, 40, 4096))
    assert get_sources(*signals.reshape(120, -1)) == np.repeat([0, 40, 80], 40).tolist()


def test_resampled_segment_is_aligned_with_its_original():
    original, other = (simulate("inner", duration=2, seed=seed) for seed in range(2))
    copy = judder.Recording(resample_poly(original.samples[0, 6000:], 2, 3), 8000)
    _, _, metadata = judder.windows([original, other, copy], length=1000)
    first = metadata.groupby("recording").first()
    assert first["_source"][0] == first["_source"][2] != first["_source"][1]
    assert first["_begin"].tolist() == pytest.approx([0, 0, 0.25])


def test_overlapping_segments_are_aligned_at_their_offsets(rng):
    signal = rng.standard_normal(10_000)
    starts = [5400, 0, 7200, 1800, 3600]
    columns = align_signals(signal[start : start + 2048] for start in starts)
    assert len(set(columns["_source"])) == 1
    np.testing.assert_allclose(columns["_begin"] * 9248, starts)
    np.testing.assert_allclose(columns["_end"] * 9248, np.add(starts, 2048))


@pytest.mark.parametrize("overlap", [64, 100, 200, 330])
def test_short_overlap_is_found(rng, overlap):
    signal = rng.standard_normal(40_000)
    segments = (signal[start : start + 2048] for start in range(0, 38_000, 2048 - overlap))
    assert set(get_sources(*segments)) == {0}


def test_copy_of_any_channel_shares_its_source(rng):
    x, y, other = rng.standard_normal((3, 10_000))
    assert get_sources([x, y], [y, x], y, other) == [0, 0, 0, 3]


def test_coarse_quantization_causes_no_match(rng):
    assert get_sources(*np.rint(0.4 * rng.standard_normal((300, 1000)))) == list(range(300))


@pytest.mark.parametrize("length", [1200, 5000, 300_000])
@pytest.mark.parametrize(
    "make_channel",
    [
        lambda index: index % 97 < 9,
        lambda index: index / 12_000,
        lambda index: (index / 51_200).round(6),
        lambda index: (index / 48_828 + 60).astype(np.float32),
        lambda index: index > 500,
        lambda index: np.sin(index / 7.3),
    ],
    ids=["clock", "time", "rounded time", "float32 time", "trigger", "reference tone"],
)
def test_common_auxiliary_channel_causes_no_match(make_channel, length, rng):
    signals = [[rng.standard_normal(length), make_channel(np.arange(length))] for _ in range(3)]
    assert get_sources(*signals) == [0, 1, 2]


def test_similar_periodic_signals_do_not_match(rng):
    tone = np.sin(2 * np.pi * np.arange(30_000) / 100)
    noisy = tone + 0.02 * rng.standard_normal((4, 30_000))
    assert get_sources(*noisy, *np.clip(3 * noisy, -1, 1)) == list(range(8))


@pytest.mark.parametrize("duration", [0.1, 0.4, 2])
def test_recordings_of_one_simulated_machine_do_not_match(duration):
    data = [simulate(f, duration=duration, severity=3, seed=s) for f in FAULTS for s in range(20)]
    assert get_sources(*(recording.samples for recording in data)) == list(range(100))


def test_zero_padding_causes_no_match(rng):
    signals = [np.pad(rng.standard_normal(2000), width) for width in (*range(60, 90), 3000, 3000)]
    assert get_sources(*signals) == list(range(32))


def test_segment_is_aligned_across_blocks_of_unaligned_memory(rng, monkeypatch):
    monkeypatch.setattr("judder.signal.duplicates.BLOCK_LENGTH", 4096)
    signal = np.frombuffer(b" " + rng.standard_normal(30_000).tobytes(), offset=1)
    columns = align_signals([signal, add_noise(signal[9000:21_000], 20)])
    np.testing.assert_allclose([columns["_begin"], columns["_end"]], [[0, 0.3], [1, 0.7]])


def test_exact_copies_of_constant_or_periodic_signals_are_found():
    assert get_sources(np.ones(10), np.zeros(10), np.ones(10)) == [0, 1, 0]
    assert get_sources(*2 * [np.arange(5000) % 97]) == [0, 0]


def test_real_recordings_match_only_their_altered_copies(data):
    numbers = [first + load for first in (105, 118, 130, 169, 185) for load in range(4)]
    signals = [loadmat(data / f"cwru/{n}.mat")[f"X{n}_DE_time"].ravel() for n in numbers]
    copies = [x[500:].round(4) for x in signals] + [add_noise(-x[77:], 20) for x in signals]
    assert get_sources(*signals, *copies) == 3 * list(range(20))


@pytest.mark.parametrize("pattern", ["mafaulda/*/*.npz", "nk750/*.npz"])
@pytest.mark.parametrize("length", [2048, 16_384, 51_200])
def test_segments_of_strongly_periodic_rigs_do_not_match(data, pattern, length):
    """Their tachometer channels are included."""
    signals = [np.load(path)["samples"] for path in sorted(data.glob(pattern))]
    segments = [x[:, i : i + length] for x in signals for i in range(0, 51_201 - length, length)]
    assert get_sources(*segments) == list(range(len(segments))) != []
