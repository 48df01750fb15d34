import subprocess
import sys
import tracemalloc
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import pyuff
import soundfile
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from judder import read
from judder.io import spool
from judder.io.formats import npy, text

SAMPLES = (np.random.default_rng(0).integers(-100, 100, (2, 400)) / 128).astype(np.float32)
TABLE = pd.DataFrame({"time (s)": np.arange(400) / 8000, "x": SAMPLES[0], "y": SAMPLES[1]})


def save_tdms(path, groups=("run",)):
    stated = {"wf_increment": 1 / 8000, "unit_string": "g"}
    with TdmsWriter(path) as writer:
        for group in groups:
            pairs = zip("xy", SAMPLES, strict=True)
            writer.write_segment([ChannelObject(group, name, row, stated) for name, row in pairs])


def save_uff(path):
    nodes = {"rsp_node": 1, "ref_node": 1, "ref_dir": 1, "orddenom_spec_data_type": 0}
    axes = {"abscissa_spacing": 1, "abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
    common_fields = (
        {"type": 58, "binary": 0, "func_type": 1, "x": np.arange(400) / 8000} | nodes | axes
    )
    sets = [
        common_fields | {"rsp_dir": i + 1, "data": row.astype(float)}
        for i, row in enumerate(SAMPLES)
    ]
    pyuff.UFF(str(path)).write_sets(sets, "add")


WRITERS = {
    "csv": lambda path: TABLE.astype(float).to_csv(path, index=False),
    "xlsx": lambda path: TABLE.to_excel(path),
    "parquet": TABLE.to_parquet,
    "mat": lambda path: savemat(path, {"data": SAMPLES.T, "fs": 8000}),
    "npy": lambda path: np.save(path, TABLE.to_numpy()),
    "npz": lambda path: np.savez(path, data=SAMPLES, sample_rate=8000),
    "wav": lambda path: soundfile.write(path, SAMPLES.T, 8000),
    "flac": lambda path: soundfile.write(path, SAMPLES.T, 8000),
    "tdms": save_tdms,
    "uff": save_uff,
}


@pytest.fixture(params=WRITERS)
def file(request, tmp_path):
    WRITERS[request.param](path := tmp_path / f"pump.{request.param}")
    return path.rename(tmp_path / f"Lüfter 风机.{request.param.upper()}")


def test_every_format_reads_from_a_path_and_from_a_nameless_file_object(file):
    for recording in (read(file), read(BytesIO(file.read_bytes()))):
        assert_array_equal(recording.samples, SAMPLES)
        assert recording.sample_rate == 8000
    assert read(file).path == str(file)
    assert_array_equal(read(file, channel=1).samples, SAMPLES[1:])
    with pytest.raises(ValueError, match=r"8,000 .* not at the 12,000 Hz given"):
        read(file, 12000)


@pytest.mark.parametrize("fraction", [0, 0.003, 0.4, 0.9])
def test_truncated_file_raises_a_one_line_error_with_its_name(file, fraction):
    data = file.read_bytes()
    data = data[: int(len(data) * fraction)]
    file.write_bytes(data[: data.rfind(b",")] if file.suffix == ".CSV" else data)
    with pytest.raises(ValueError, match=r"^[^\n]*Lüfter[^\n]*$"):
        read(file)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_audio_has_one_scale_at_every_bit_depth(subtype, tmp_path):
    soundfile.write(tmp_path / "a.wav", SAMPLES.T, 8000, subtype)
    assert_allclose(read(tmp_path / "a.wav").samples, SAMPLES, atol=1e-7)


def test_unit_may_be_given_but_not_contradicted(tmp_path):
    save_tdms(tmp_path / "a.tdms")
    WRITERS["wav"](tmp_path / "a.wav")
    assert read(tmp_path / "a.wav", unit="m/s^2").unit == "m/s²"
    with pytest.raises(ValueError, match=r"in g, not in the m/s\^2 given"):
        read(tmp_path / "a.tdms", unit="m/s^2")


def test_sheets_and_groups_are_unrelated(tmp_path):
    save_tdms(tmp_path / "a.tdms", ("before", "after"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Operator": ["Ann"], "Run": [3]}).to_excel(book, sheet_name="info")
        TABLE.to_excel(book, sheet_name="before")
        TABLE.to_excel(book, sheet_name="after")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"unrelated signals: before/x .* after/y"):
            read(path)
        recording = read(path, channel="after/y")
        assert_array_equal(recording.samples, SAMPLES[1:])
        assert (recording.channels, recording.sample_rate) == (("y",), 8000)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_timestamps_in_typed_tables_give_the_rate(suffix, tmp_path):
    stamps = pd.date_range("2024-01-01", periods=400, freq="2ms")
    table = pd.DataFrame({"x": SAMPLES[0], "state": "ok"}, stamps)
    (table.to_parquet if suffix == "parquet" else table.to_excel)(tmp_path / f"a.{suffix}")
    recording = read(tmp_path / f"a.{suffix}")
    assert (recording.sample_rate, recording.channels) == (500, ("x",))


def test_record_array_is_a_table(tmp_path):
    np.save(tmp_path / "a.npy", TABLE.rename(columns={"x": "up"}).to_records(index=False))
    recording = read(tmp_path / "a.npy")
    assert (recording.sample_rate, recording.channels) == (8000, ("up", "y"))


def test_file_object_need_not_seek_and_stays_open(file):
    stream = BytesIO(file.read_bytes())
    assert_array_equal(read(SimpleNamespace(read=stream.read)).samples, SAMPLES)
    assert not stream.closed


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"x": 1}]))
    np.savez(tmp_path / "a.npz", x=np.array([{"x": 1}]))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="pickle"):
            read(path, 1)


def test_pickle_beside_the_signal_is_skipped(tmp_path, rng):
    np.savez(tmp_path / "a.npz", x=(x := rng.normal(size=100)), fs=8000, about={"site": "north"})
    assert read(tmp_path / "a.npz").samples.tolist() == [x.tolist()]


def test_spectrum_among_the_variables_is_not_the_signal(tmp_path, rng):
    x = rng.normal(size=200)
    spectrum = {"f": np.fft.rfftfreq(200), "P1": np.abs(np.fft.rfft(x))}
    np.savez(tmp_path / "a.npz", x=x, **spectrum)
    assert read(tmp_path / "a.npz", 1).samples.tolist() == [x.tolist()]
    np.savez(tmp_path / "a.npz", **spectrum)
    with pytest.raises(ValueError, match="no time signal, only f, P1"):
        read(tmp_path / "a.npz", 1)


def test_huge_declared_npy_is_rejected(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match=r"a\.npy is damaged"):
        read(tmp_path / "a.npy", 1)


def test_missing_file_is_invalid_input(tmp_path):
    with pytest.raises(ValueError, match=r"a\.csv does not exist"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("suffix", ["npy", "wav", "csv"])
def test_long_recording_stays_on_disk(suffix, tmp_path, monkeypatch):
    for module in (spool, npy):
        monkeypatch.setattr(module, "IN_MEMORY_BYTES", 1 << 17)
    monkeypatch.setattr(spool, "BLOCK_LENGTH", 1 << 14)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1 << 16)
    path, samples = tmp_path / f"long.{suffix}", np.tile(SAMPLES, 2500)
    if suffix == "csv":
        path.write_text("".join(f"{x},{y}\n" for x, y in SAMPLES.T.tolist()) * 2500)
    else:
        np.save(path, samples) if suffix == "npy" else soundfile.write(path, samples.T, 8000)
    read(path, 8000)  # so that imports are not counted
    tracemalloc.start()
    recording, peak = read(path, 8000), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 4
    assert_array_equal(recording.samples, samples)
    assert_array_equal(recording.select([1, 0]).samples, samples[::-1])
    assert_allclose(read(path, 8000, 1, unit="g").to_unit("mg").samples, 1000 * samples[1:])


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_releasing_a_mapped_array_keeps_what_was_written_to_it(mode, tmp_path):
    np.save(tmp_path / "a.npy", SAMPLES)
    mapped = np.load(tmp_path / "a.npy", mode)
    mapped *= 2
    spool.release_pages(np.asarray(mapped)[1, ::2])
    assert_array_equal(mapped, 2 * SAMPLES)


@pytest.mark.parametrize("suffix", ["csv", "mat", "wav"])
def test_reading_imports_no_large_library_and_prints_nothing(suffix, tmp_path):
    WRITERS[suffix](path := tmp_path / f"a.{suffix}")
    heavy = {"pandas", "sklearn", "scipy.signal", "pyarrow", "h5py"}
    code = f"import judder, sys; judder.read(sys.argv[1]); print({heavy} & set(sys.modules))"
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("set()\n", "")


@pytest.mark.parametrize(
    ("name", "shape", "rate", "unit", "first"),
    [
        ("tdms/raw1.tdms", (7, 2000), 50000, "V", -0.18402661),
        ("tdms/big_endian.tdms", (2, 3500), 1000, None, 0),
        ("uff/Sample_UFF58b_bin.uff", (1, 79292), 65536, "Pa", -0.01475526),
        ("uff/time-history-not-all-columns-filled.uff", (1, 13), 20000, "m/s²", -3.81956),
    ],
)
def test_real_files(data, name, shape, rate, unit, first):
    recording = read(data / "formats" / name)
    assert (recording.samples.shape, recording.sample_rate, recording.unit) == (shape, rate, unit)
    assert recording.samples[0, 0] == pytest.approx(first)
