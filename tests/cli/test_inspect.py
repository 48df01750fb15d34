import json

import numpy as np

import judder
from judder.datasets import simulate


def test_file_shows_its_rate_channels_and_excluded_columns(run, tmp_path):
    rows = [f"{i / 2};{(-1) ** i * 3};1772" for i in range(1000)]
    (tmp_path / "a.csv").write_text("\n".join(["t [ms];x [g];rpm", *rows]))
    status, out, _ = run("inspect", tmp_path / "a.csv")
    assert status == 0
    for text in ("2,000 Hz", "0.5 s", "1,772", "0 x g 3 -3 3 0 3", "axis t [ms]", "channel: rpm"):
        assert text in " ".join(out.split())


def test_directory_lists_every_file_and_continues_after_an_invalid_one(run, tmp_path):
    (directory := tmp_path / "worn").mkdir()
    (directory / "a.csv").write_text("1.5\noops\n2.5\n")
    np.save(directory / "b.npy", np.sin(np.arange(50)))
    (directory / "notes.txt").write_text("hello")
    status, out, err = run("inspect", tmp_path, "--json")
    invalid, valid, notes = map(json.loads, out.splitlines())
    assert (status, notes["skipped"]) == (1, "notes")
    assert "line 2" in invalid["error"]
    assert invalid["error"] in err
    assert (valid["label"], valid["samples"], valid["sample_rate"]) == ("worn", 50, None)
    assert "--sample-rate" in valid["notes"][0]

    np.save(directory / "c.npy", np.sin(np.arange(50)))
    assert "2 recordings: worn (2)" in run("inspect", tmp_path)[1]


def test_model_shows_its_classes_and_sample_rate(run, tmp_path):
    judder.Diagnoser().fit([simulate()]).save(tmp_path / "pump.bin")
    status, out, _ = run("inspect", tmp_path / "pump.bin", "--json")
    assert (status, json.loads(out)["classes"]) == (0, ["healthy"])
    assert "12,000" in run("inspect", tmp_path / "pump.bin")[1]


def test_corrupt_model_and_missing_path_give_error_rows_in_input_order(run, tmp_path):
    (tmp_path / "old.judder").write_text("PK")
    np.save("a.npy", np.sin(np.arange(50)))
    status, out, _ = run("inspect a.npy missing.csv old.judder --json")
    valid, *invalid = map(json.loads, out.splitlines())
    assert (status, valid["samples"]) == (1, 50)
    assert invalid[0] == {"path": "missing.csv", "error": "missing.csv does not exist."}
    assert invalid[1]["error"].startswith("old.judder is damaged")
