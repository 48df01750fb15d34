import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

from judder import read
from judder.io.spool import BLOCK_LENGTH

X, Y, Z = np.random.default_rng(0).normal(size=(3, 500))
TIME = np.arange(500) / 8000


def save_hdf5(path, variables):
    """As MATLAB's -v7.3 does: a header of its own, transposed arrays, UTF-16 text."""

    def write(group, variables):
        for name, value in variables.items():
            if isinstance(value, dict):
                write(group.create_group(name), value)
            elif isinstance(value, str):
                group[name] = np.array([[ord(letter)] for letter in value], np.uint16)
                group[name].attrs["MATLAB_class"] = np.bytes_("char")
            else:
                group[name] = np.atleast_2d(value).T

    with h5py.File(path, "w", userblock_size=512) as file:
        write(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.fixture(params=[savemat, save_hdf5])
def mat(request, tmp_path):
    def save(name="pump", **variables):
        request.param(tmp_path / f"{name}.mat", variables)
        return tmp_path / f"{name}.mat"

    return save


@pytest.mark.parametrize(
    "variables",
    [
        {"a": 3.0, "fs": 8000, "signal": X[None]},
        {"signal": X[:, None], "Fs": 8000.0, "orders": np.array([3.2, 4.7, 5.1])},
        {"rig": {"run": {"data": X, "SampleRate": 8000}}},
        {"data": X, "info": {"sampling_frequency": "8000"}},
        {"bearing": {"rate": 25, "gs": X, "sr": 8000}},
        {"t": TIME, "v": X},
        {"x": TIME, "y": X, "speed": 30 + Y},
        {"tout": TIME, "yout": X},
        {"v": X, "Ts": 1 / 8000},
        {"signal": {"x_values": {"increment": 1 / 8000}, "y_values": {"values": X}}},
        {"data": np.c_[TIME, X]},
        {"data": X, "dt": 1 / 8000, "labels": np.zeros(500)},
    ],
    ids=lambda variables: " ".join(variables),
)
def test_signal_and_its_rate_are_found_by_name(mat, variables):
    recording = read(mat(**variables))
    assert_array_equal(recording.samples, [X])
    assert recording.sample_rate == 8000


def test_unrelated_signals_are_listed_and_chosen_by_name_only(mat):
    path = mat(fan={"data": X, "fs": 100, "unit": "g"}, pump={"data": Y, "fs": 200})
    with pytest.raises(ValueError, match=r"fan\.data \(500 .*pump\.data \(500 .*--channel"):
        read(path)
    with pytest.raises(ValueError, match="no channel 0"):
        read(path, channel=0)
    with pytest.raises(ValueError, match="different rates"):
        read(path, channel="fan,pump")
    fan, pump = read(path, channel="fan"), read(path, channel="pump.data")
    assert_array_equal([fan.samples[0], pump.samples[0]], [X, Y])
    assert (fan.sample_rate, fan.unit, pump.sample_rate, pump.unit) == (100, "g", 200, None)


def test_axes_of_one_sensor_are_channels(mat):
    recording = read(mat(acc_x=X, acc_y=Y, acc_z=Z), 1)
    assert recording.channels == ("acc_x", "acc_y", "acc_z")
    assert_array_equal(recording.samples, [X, Y, Z])


def test_cwru_file_name_selects_the_record(mat):
    both = mat("99", X098_DE_time=X, X098_FE_time=X, X099_DE_time=Y, X099_FE_time=Z, X098RPM=9)
    assert_array_equal(read(both, 1).samples, [Y, Z])
    assert_array_equal(read(both, 1, "DE").samples, [Y])
    assert_array_equal(read(both, 1, "X098_DE_time").samples, [X])
    assert read(both, 1).metadata == {}
    misnumbered = read(mat("174", X173_DE_time=X, X173_FE_time=Y, X173RPM=1796), 1, "DE")
    assert (misnumbered.channels, misnumbered.metadata) == (("DE",), {"rpm": 1796})
    assert_array_equal(misnumbered.samples, [X])


def test_matrix_of_segments_is_joined_only_on_request(mat):
    signal = np.sin(np.arange(4000.0) ** 2)
    with pytest.raises(ValueError, match=r"40 × 100 matrix.*--channel rows"):
        read(mat(pieces=signal.reshape(40, 100)), 1)
    assert_array_equal(read(mat(pieces=signal.reshape(40, 100)), 1, "rows").samples, [signal])
    assert_array_equal(read(mat(pieces=signal.reshape(40, 100).T), 1, "columns").samples, [signal])


@pytest.mark.parametrize(
    "variables",
    [{"a": 1.0, "b": "text"}, {"f": TIME, "level": X}, {"psd": X}, {"z": X + 1j}],
    ids=str,
)
def test_file_without_a_time_signal_is_rejected_by_name(mat, variables):
    with pytest.raises(ValueError, match=r"pump\.mat holds .*(no|not a) time signal"):
        read(mat(**variables), 1)


def test_deep_nesting_is_rejected(mat):
    nested = {"signal": X}
    for _ in range(50):
        nested = {"inner": nested}
    with pytest.raises(ValueError, match=r"limit.* 32"):
        read(mat(**nested), 1)


def test_huge_declared_array_is_rejected_unread(tmp_path):
    save_hdf5(path := tmp_path / "new.mat", {})
    with h5py.File(path, "a") as file:
        file.create_dataset("signal", (1, 10**12), "f8", chunks=(1, 1024))
    savemat(old := tmp_path / "old.mat", {"signal": X})
    old.write_bytes(old.read_bytes().replace(np.int32(500).tobytes(), b"\xff\xff\xff\x7f", 1))
    for file in (path, old):
        with pytest.raises(ValueError, match="GiB"):
            read(file, 1)


@pytest.mark.parametrize(
    ("depth", "width", "cause"), [(20_000, 1, "limit of 32"), (2, 10**9, "100,000 variables")]
)
def test_cells_within_cells_are_checked_before_scipy_reads_them(depth, width, cause, tmp_path):
    cells = [
        struct.pack(
            "<12I", 14, 48 * level - 8, 6, 8, 1, 0, 5, 8, 1, 1 if level > 1 else width, 1, 0
        )
        for level in range(depth, 0, -1)
    ]
    (tmp_path / "a.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\0\1IM" + b"".join(cells))
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / "a.mat", 1)


def test_short_vector_is_not_read_instead_of_a_large_matrix(mat, rng):
    with pytest.raises(ValueError, match="100 × 400 matrix"):
        read(mat(pieces=rng.normal(size=(100, 400)), snr=X[:100]), 1)


def test_real_mat_files(data):
    cwru = read(data / "cwru/105.mat", 12000)
    assert (cwru.channels, cwru.metadata) == (("DE", "FE", "BA"), {"rpm": 1797})
    assert_array_equal(cwru.samples[1], loadmat(data / "cwru/105.mat")["X105_FE_time"][:, 0])
    assert read(data / "cwru/97.mat", 48000, "DE").samples.shape == (1, 243938)
    assert read(data / "hit/Normal_900.mat", 51200).channels is None
    mfpt = read(data / "mfpt/OuterRaceFault_vload_1.mat")
    assert (mfpt.sample_rate, mfpt.metadata) == (48828, {"rpm": 1500, "load": 25})


@pytest.mark.parametrize(
    "name",
    [
        "mat73/testfile1.mat",
        "mat73/testfile12.mat",
        "not_vibration/DataForClassification_Stage0.mat",
        "uff/sample_dataset58_psd.uff",
    ],
)
def test_real_files_without_a_time_signal(data, name):
    with pytest.raises(ValueError, match=f"{name.partition('/')[2]} holds no time signal"):
        read(data / "formats" / name, 1000)


@pytest.mark.parametrize("compressed", [False, True])
def test_memory_mapped_mat_file_is_read_completely_or_rejected(tmp_path, rng, compressed):
    signal = rng.normal(size=150_000)
    savemat(path := tmp_path / "large.mat", {"signal": signal}, do_compression=compressed)
    np.testing.assert_array_equal(read(path, 8000).samples[0], signal)
    (cut := tmp_path / "cut.mat").write_bytes(path.read_bytes()[:-80])
    assert cut.stat().st_size > BLOCK_LENGTH
    with pytest.raises(ValueError, match="truncated"):
        read(cut, 8000)
