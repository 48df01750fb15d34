import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from judder import read_dataset


@pytest.fixture
def data_directory(tmp_path, rng):
    names = ["healthy/run10.csv", "healthy/run2.CSV", "Außenring/day 1/a.txt", "loose.csv"]
    for length, name in enumerate(names, 100):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / name, rng.normal(size=length))
    return tmp_path


def test_directory_per_label_skips_and_lists_other_files(data_directory):
    other_files = {
        "healthy/.DS_Store": "hidden",
        "healthy/._run2.CSV": "hidden",
        "healthy/~$run2.xlsx": "hidden",
        "healthy/README.txt": "notes",
        "healthy/setup.txt": "notes",
        "healthy/photo.jpg": "not in a format that judder reads",
    }
    for name in other_files:
        (data_directory / name).write_text("Speed 1800 rpm\n2 bolts were loose\n")
    data = read_dataset(data_directory, 1000)
    actual = [(recording.label, recording.samples.shape[1]) for recording in data]
    assert actual == [("Außenring", 102), ("healthy", 101), ("healthy", 100)]
    skipped = {
        Path(path).relative_to(data_directory).as_posix(): reason for path, reason in data.skipped
    }
    assert skipped == other_files | {"loose.csv": "no label"}
    assert len(read_dataset(data_directory, 1000, unlabelled=True)) == 4


def test_files_are_read_on_access_and_entries_are_picklable(data_directory):
    data = read_dataset(data_directory, 1000)
    (data_directory / "healthy/run10.csv").write_text("oops")
    assert pickle.loads(pickle.dumps(data.entries[1])).read().samples.shape == (1, 101)
    assert len(data[:2] + data[:1]) == 3
    with pytest.raises(ValueError, match=r"run10\.csv"):
        data[-1]


def test_single_file_or_flat_directory_has_no_labels(data_directory):
    assert [r.label for r in read_dataset(data_directory / "healthy", 1)] == [None, None]
    assert [r.label for r in read_dataset(data_directory / "loose.csv", 1)] == [None]


def test_no_recordings_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="has no recordings"):
        read_dataset(tmp_path)
    with pytest.raises(ValueError, match="does not exist"):
        read_dataset(tmp_path / "nowhere")


EXCEL_MANIFEST = (
    "Pump survey;;;;;;\r\n"
    " Path ;LABEL;Sample Rate (Hz);RPM;Bearing ID;Load;Unit\r\n"
    "healthy\\run10.csv ; Healthy ;12.000;1.772,5;007;0,5;g\r\n"
    ";;;;;;\r\n"
    '"healthy\\run2.CSV";healthy;25,6 kHz;900:1800;008;n/a;\r\n'
    "Außenring\\day 1\\a.txt;Außenring;;;;2;\r\n"
    "loose.csv;;;;;;\r\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Manifest.CSV", "survey.csv"])
def test_manifest_in_excel_locale_is_parsed(data_directory, name, encoding):
    (data_directory / name).write_bytes(EXCEL_MANIFEST.encode(encoding))
    data = read_dataset(data_directory / name if name == "survey.csv" else data_directory, 8000)
    assert [(r.label, r.sample_rate, r.unit, r.metadata) for r in data] == [
        ("Healthy", 12000, "g", {"rpm": 1772.5, "bearing_id": "007", "load": 0.5}),
        ("Healthy", 25600, None, {"rpm": "900:1800", "bearing_id": "008"}),
        ("Außenring", 8000, None, {"load": 2}),
    ]
    assert data.skipped == [(str(data_directory / "loose.csv"), "no label")]


def test_any_sheet_of_any_workbook_may_be_the_manifest(data_directory):
    table = pd.DataFrame({"Path": ["loose.csv", "healthy/run2.CSV"], "Label": [0, 1]})
    with pd.ExcelWriter(data_directory / "survey.xlsx") as book:
        pd.DataFrame({"Site": ["North"]}).to_excel(book, sheet_name="cover")
        table.to_excel(book, sheet_name="files", index=False)
    assert [r.label for r in read_dataset(data_directory / "survey.xlsx", 1)] == ["0", "1"]
    (data_directory / "manifest.xlsx").touch()
    with pytest.raises(ValueError, match=r"manifest\.xlsx is damaged"):
        read_dataset(data_directory)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_manifest_accepts_every_delimiter(data_directory, delimiter):
    (data_directory / "manifest.csv").write_text(
        "path,label\nloose.csv,a b\n".replace(",", delimiter)
    )
    assert [entry.label for entry in read_dataset(data_directory).entries] == ["a b"]


def test_file_listed_twice_counts_once(data_directory):
    (data_directory / "manifest.csv").write_text(
        "path,label\nloose.csv,a\n./healthy/../loose.csv,a\n"
    )
    data = read_dataset(data_directory, 1)
    assert (len(data), data.skipped[0].reason) == (1, "listed again at line 3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\nloose.csv,a\n", "no column named path"),
        ("path,label,Label\nloose.csv,a,b\n", "two columns named label"),
        ("path,label\nloose.csv,a\nloose.csv,b\n", "'a' at line 2 and as 'b' at line 3"),
        ("path,rpm\n\nloose.csv,1772,5\n", "more cells than columns at line 3"),
        ("path,sample_rate\nloose.csv,fast\n", "'fast' at line 2"),
        ("path,sample_rate\nloose.csv,500.000\n", "'500.000' at line 2"),
        ('path,label\nloose.csv,"a\nhealthy/run10.csv,b\n', "quote"),
    ],
)
def test_ambiguous_manifest_is_rejected_with_its_line(data_directory, text, cause):
    (data_directory / "manifest.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"manifest\.csv .*{cause}"):
        read_dataset(data_directory)


def test_log_that_contains_a_path_is_not_a_manifest(tmp_path):
    (tmp_path / "a.csv").write_text("Path,C:\\logs\\a.csv\nx,y\n" + "0.5,0.25\n-0.5,1.5\n" * 9)
    assert read_dataset(tmp_path / "a.csv", 1)[0].samples.shape == (2, 18)
    (tmp_path / "a.csv").write_text("x,file\n" + "0.5,run.wav\n-0.5,run.wav\n" * 20)
    assert read_dataset(tmp_path / "a.csv", 1)[0].samples.shape == (1, 40)


def test_entry_is_readable_from_any_working_directory(data_directory, monkeypatch):
    monkeypatch.chdir(data_directory)
    data = read_dataset("loose.csv", 1)
    monkeypatch.chdir(data_directory / "healthy")
    assert (data[0].path, data[0].samples.shape) == ("loose.csv", (1, 103))


@pytest.mark.parametrize("title", ["file", "File Name", "file_path"])
def test_file_list_without_a_path_column_is_rejected(data_directory, title):
    (data_directory / "list.csv").write_text(
        f"{title},rpm\nloose.csv,1772\nhealthy/run10.csv,1750\n"
    )
    with pytest.raises(ValueError, match="no column named path"):
        read_dataset(data_directory / "list.csv", 1)


def test_integers_written_as_floats_name_a_channel_and_a_bearing(data_directory):
    (data_directory / "manifest.csv").write_text("path,channel,bearing\nloose.csv,0.0,6205.0\n")
    assert read_dataset(data_directory, 1)[0].metadata == {"bearing": "6205"}


def test_fixed_width_padding_is_stripped_from_labels(tmp_path):
    (tmp_path / "a.npy").touch()
    (tmp_path / "manifest.csv").write_text("path,label\na.npy,inner \0\0\n")
    assert read_dataset(tmp_path).entries[0].label == "inner"
