import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from judder import Recording


@pytest.mark.parametrize("shape", [(60000, 6), (6, 60000)])
def test_long_axis_is_time(shape, rng):
    samples = rng.normal(size=shape)
    assert_array_equal(Recording(samples, 1000).samples, samples if shape[0] == 6 else samples.T)


def test_channel_names_determine_the_channel_axis():
    assert Recording(np.ones((5, 2)), 1, channels=("x", "y")).samples.shape == (2, 5)
    assert Recording(np.ones((2, 1)), 1, channels=("x", "y")).samples.shape == (2, 1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", ">i2", "int32", "uint32"])
def test_integer_counts_keep_their_values(dtype):
    counts = np.array([np.iinfo(dtype).min, 0, np.iinfo(dtype).max], dtype)
    samples = Recording(counts, 1).samples
    assert samples.dtype in (np.float32, np.float64)
    assert samples.tolist() == [counts.tolist()]


def test_floats_are_not_copied(rng):
    samples = rng.normal(size=(2, 100)).astype(np.float32)
    assert np.shares_memory(Recording(samples, 1).samples, samples)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        ([], {}, "no samples"),
        ([1, np.nan], {}, r"NaN\) at sample 1 of channel 0"),
        ([[1, 2], [-np.inf, 1]], {"channels": ("x", "y")}, "infinite .* sample 0 of channel y"),
        ([1, 9.9e37], {}, "overload"),
        ([1j], {}, "real numbers"),
        (["1"], {}, "real numbers"),
        (np.ones((2, 3, 4)), {}, r"shape \(2, 3, 4\)"),
        (np.ones((300, 2048)), {}, "over 256 channels"),
        (np.ma.masked_equal([1, 2], 2), {}, "masked"),
        (np.ones((2, 9)), {"channels": ("x",)}, "a name each"),
        (np.ones((2, 9)), {"channels": ("x", "x")}, "a name each"),
        (np.ones((2, 9)), {"unit": ("g",)}, "1 units"),
        *[([1], {"sample_rate": rate}, "sample rate") for rate in (0, -1, np.nan, np.inf, "fast")],
    ],
)
def test_invalid_input_names_the_file_and_the_cause(samples, options, cause):
    with pytest.raises(ValueError, match=rf"^pump\.csv .*{cause}"):
        Recording(samples, **{"sample_rate": 1} | options, path="pump.csv")


@pytest.mark.parametrize(
    ("channel", "rows"),
    [("y", [1]), ("Z, x", [2, 0]), (["acc_y", 0], [1, 0]), (2, [2]), ("1", [1]), ("ACC X", [0])],
)
def test_channels_are_selected_by_name_or_index(channel, rows, rng):
    names, units = ("acc_x", "acc_y", "acc_z"), ("g", "m/s²", "V")
    recording = Recording(rng.normal(size=(3, 50)), 1, channels=names, unit=units)
    selection = recording.select(channel)
    assert_array_equal(selection.samples, recording.samples[rows])
    assert selection.channels == tuple(names[row] for row in rows)
    assert selection.units == tuple(units[row] for row in rows)


@pytest.mark.parametrize("channel", ["w", "acc", 2, -1, "", [], "x,x"])
def test_channel_that_is_missing_or_ambiguous_is_rejected(channel):
    with pytest.raises(ValueError, match="channel"):
        Recording(np.ones((2, 9)), 1, channels=("acc_x", "acc_y")).select(channel)


@pytest.mark.parametrize("spelling", ["m/s2", "m/s^2", "M/S²", "[m s-2]", "m/sec/sec", "m/sÂ²"])
def test_every_unit_spelling_converts(spelling):
    recording = Recording([9.80665, -19.6133], 1, unit=spelling)
    assert recording.unit == "m/s²"
    assert_allclose(recording.to_unit("G").samples, [[1, -2]])
    assert recording.to_unit("G").unit == "g"


def test_each_channel_converts_from_its_own_unit():
    mixed = Recording([[1.0, 2, 3], [1000, 2000, 3000]], 1, unit=("g", "mg"))
    assert_allclose(mixed.to_unit("g").samples, [[1, 2, 3]] * 2)


def test_unstated_unit_is_not_converted_and_another_quantity_is_rejected():
    assert Recording([2.0], 8000).to_unit("g").samples == 2
    with pytest.raises(ValueError, match="in mm/s, which cannot be converted to g"):
        Recording([2.0], 1, unit="mm/s").to_unit("g")


def test_recording_round_trips_through_pickle():
    copy = pickle.loads(pickle.dumps(Recording([1, 2], "unknown", "worn", metadata={"rpm": 9})))
    assert (copy.sample_rate, copy.duration, copy.label) == (None, None, "worn")
    assert copy.metadata == {"rpm": 9}
