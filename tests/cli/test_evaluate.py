import json

import pytest

from tests.machines import simulate_recordings, write_dataset


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return write_dataset(
        tmp_path_factory.mktemp("rig"), simulate_recordings(3, duration=1, load=[1, 2, 3])
    )


def test_output_has_the_scores_and_the_split(data_directory, run):
    status, out, _ = run("evaluate", data_directory, "--folds", 2, "--noise", "10,-4")
    assert status == 0
    for expected in "Precision", "SNR (dB)", "Held-out accuracy", "Split by load, in 2 folds":
        assert expected in out


def test_condition_split_as_json_and_as_a_report(data_directory, tmp_path, run):
    options = "--train", "load=1,2", "--test", "load=3", "--json", "--report", tmp_path / "a.html"
    result = json.loads(run("evaluate", data_directory, *options)[1])
    assert result["folds"] == ["load 3"]
    assert result["by_recording"]["confusion"] == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert "Trained on load 1, 2 and tested on load 3" in (tmp_path / "a.html").read_text("utf-8")


def test_train_and_diagnose_write_reports(data_directory, tmp_path, run):
    model, report_path = tmp_path / "pump.judder", tmp_path / "a.html"
    assert (
        "holding out load 1"
        in run("train", data_directory, "-o", model, "--report", report_path)[1]
    )
    assert "Held-out accuracy" in report_path.read_text("utf-8")
    files = tmp_path / "missing", data_directory / "8.npy"
    assert run("diagnose", model, *files, "--sample-rate", 12000, "--report", report_path)[0] == 1
    assert "Fault: outer" in report_path.read_text("utf-8")


def test_model_is_saved_even_if_nothing_can_be_held_out(tmp_path, run):
    data_directory = write_dataset(tmp_path, simulate_recordings(1, duration=0.3))
    options = "-o", tmp_path / "pump.judder", "--report", tmp_path / "a.html"
    status, _, err = run("train", data_directory, *options)
    assert status == 0
    assert "nothing could be held out" in err
    assert "Trained, but not tested" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test", "3"], "like load=1,2"),
        (["--noise", "loud"], "--noise takes comma-separated numbers"),
        (["--split", "site"], "no metadata named 'site'"),
        (["--report", "pump.judder"], "like report.html"),
        (["--jobs", "0"], "cannot be 0"),
    ],
)
def test_invalid_option_prints_one_error_line(data_directory, run, options, message):
    status, out, err = run("evaluate", data_directory, *options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
