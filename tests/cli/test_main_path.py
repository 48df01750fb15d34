"""The demo, train and diagnose commands."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import judder
from tests.machines import simulate_recordings, write_dataset
from tests.pump import get_trained_model, simulate_test_recording


@pytest.fixture
def data_directory(tmp_path):
    for recording in simulate_recordings(duration=1):
        (tmp_path / "rig" / recording.label).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "rig" / recording.label / recording.path, recording.samples[0])
    return tmp_path / "rig"


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_demo_declares_simulated_data_and_writes_usable_files(run, tmp_path):
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    assert "All of this data is simulated" in out
    results = parse_json_lines(run("diagnose judder-demo/pump.judder judder-demo/new --json")[1])
    verdicts = {Path(r["path"]).stem: r["label"] or r["status"] for r in results}
    expected = {fault: fault for fault in ("healthy", "inner", "outer", "ball")}
    assert verdicts == expected | {"untaught-gear": "unknown", "dead-sensor": "no_signal"}


def test_train_ends_with_held_out_accuracy_and_diagnose_prints_a_table(run, data_directory):
    (data_directory / "inner" / "README.txt").write_text("Taken on a Tuesday.")
    status, out, _ = run("train rig --sample-rate 12000 --unit g -o pump.judder")
    assert status == 0
    parts = "README.txt: notes", "Saved pump.judder", "Held-out accuracy", "Split by recording"
    assert sorted(parts, key=out.index) == list(parts)
    np.savetxt("[red]new.csv", simulate_test_recording("outer").to_unit("m/s2").samples[0])
    status, out, _ = run("diagnose pump.judder [red]new.csv --sample-rate 12000 --unit m/s2")
    header, row = map(str.split, out.splitlines())
    assert (status, row[:3], header[-1]) == (0, ["[red]new.csv", "known", "outer"], "mm/s")


def test_unknown_sample_rate_prints_no_physical_units(run, data_directory):
    assert "has no sample rate" in run("train rig -o pump.judder")[2]
    trained = run("train rig --sample-rate unknown --unit g -o pump.judder")
    diagnosed = run("diagnose pump.judder rig/outer --sample-rate unknown --unit g")
    assert (trained[0], diagnosed[0], diagnosed[1].count(" known ")) == (0, 0, 2)
    assert not any(unit in trained[1] + diagnosed[1] for unit in ("Hz", "mm/s"))


@pytest.mark.parametrize(("kind", "class_name"), [("paper", "Ensemble"), ("svit", "Transformer")])
def test_paper_models_train_and_diagnose_a_manifest(run, tmp_path, kind, class_name):
    if kind == "svit":
        pytest.importorskip("torch")
    write_dataset(tmp_path, simulate_recordings(duration=1))
    [summary] = parse_json_lines(
        run(f"train manifest.csv -o m --model {kind} --window 512 --json")[1]
    )
    assert (summary["window"], summary["held_out"]["split"]) == (512, "recording")
    assert type(judder.load("m").model.classifier).__name__ == class_name
    results = parse_json_lines(run("diagnose m manifest.csv --json")[1])
    assert [r["closest"] for r in results] == [r.label for r in simulate_recordings(duration=1)]
    assert {r["model_id"] for r in results} == {summary["model_id"]}


@pytest.mark.slow
def test_device_option_selects_the_cuda_backend(run, data_directory, gpu, monkeypatch):
    calls, views = [], gpu.views
    monkeypatch.setattr(gpu, "views", lambda *args: calls.append(1) or views(*args))
    assert run("train rig --sample-rate 12000 -o m --window 4096 --device cuda")[0] == 0
    assert calls
    assert judder.load("m").diagnose(simulate_test_recording("outer")).closest == "outer"


def test_missing_gpu_prints_one_error_line(tmp_path):
    command = [sys.executable, "-m", "judder.cli", "train", ".", "-o", "m", "--device", "cuda"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "The device 'cuda' can't be used" in process.stderr


def write_invalid_files(directory):
    samples = simulate_test_recording("outer").samples[0]
    (directory / "empty.csv").touch()
    (directory / "words.csv").write_text("one,two\nthree,four\n")
    np.save(directory / "truncated.npy", samples)
    os.truncate(directory / "truncated.npy", 9000)
    for name, value in ("nan", np.nan), ("infinite", np.inf):
        np.savetxt(directory / f"{name}.csv", np.insert(samples, 100, value))
    np.save(directory / "wide.npy", [samples, samples[::-1]])
    np.save(directory / "short.npy", samples[:2000])
    return sorted(directory.glob("*.[cn][sp][vy]"))


def test_each_invalid_file_prints_one_error_line_and_diagnose_continues(run, tmp_path):
    invalid_paths = [*write_invalid_files(tmp_path), tmp_path / "missing.csv"]
    get_trained_model().save("m")
    np.save("valid.npy", simulate_test_recording("inner").samples[0])
    status, out, err = run("diagnose m --sample-rate 12000 --json", *invalid_paths, "valid.npy")
    *failures, valid = parse_json_lines(out)
    assert (status, valid["label"], len(err.splitlines())) == (1, "inner", len(invalid_paths))
    assert {r["path"] for r in failures} == set(map(str, invalid_paths))
    assert all(r["status"] == "error" and r["error"].startswith(r["path"]) for r in failures)


def test_corrupt_model_prints_one_error_line(run, tmp_path):
    get_trained_model().save("m")
    os.truncate("m", 5000)
    status, out, err = run("diagnose m x.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("judder: m is damaged or cut short")


def test_invalid_training_data_prints_one_error_line_and_keeps_the_old_model(
    run, data_directory, tmp_path
):
    np.save("constant.npy", np.ones(9000))
    get_trained_model().save("m")
    for path in write_invalid_files(tmp_path):
        if path.stem != "short":
            moved_path = shutil.move(path, data_directory / "outer" / path.name)
            status, _, err = run("train rig --sample-rate 12000 -o m")
            assert (status, err.count("\n")) == (1, 1)
            assert path.name in err
            moved_path.unlink()
    assert judder.load("m").id == get_trained_model().id


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigint_during_fit_keeps_the_old_model(data_directory, tmp_path):
    get_trained_model().save(tmp_path / "m")
    script = (
        "import signal, judder.cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # background jobs ignore it
        "fit = judder.SCNEnsembleClassifier.fit\n"
        "def notify_parent(*a, **k): print(flush=True); return fit(*a, **k)\n"
        "judder.SCNEnsembleClassifier.fit = notify_parent\n"
        "judder.cli.main('train rig --sample-rate 12000 -o m --model paper --window 128'.split())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert (process.returncode, judder.load(tmp_path / "m").id) == (130, get_trained_model().id)


def test_progress_bars_are_shown_on_a_terminal(run, data_directory, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    get_trained_model().save("m")
    status, out, err = run("diagnose m rig --sample-rate 12000 --json")
    assert (status, len(parse_json_lines(out))) == (0, 6)
    assert "Diagnosing" in err


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "judder.cli", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "diagnose" in process.stdout
    assert "numpy" not in process.stderr


@pytest.mark.parametrize("channels", ["", "--channel DE"])
def test_cwru_trained_at_1_and_2_hp_classifies_every_fault_at_3_hp(run, data, tmp_path, channels):
    files = 105, 169, 209, 118, 185, 222, 130, 197, 234
    for file in files:
        (tmp_path / "cwru" / str(file)).mkdir(parents=True)
        for load in 1, 2:
            shutil.copy(data / f"cwru/{file + load}.mat", tmp_path / "cwru" / str(file))
    options = f"--sample-rate 12000 {channels}"
    assert run(f"train cwru -o m {options}")[0] == 0
    out = run(f"diagnose m --json {options}", *(data / f"cwru/{file + 3}.mat" for file in files))[1]
    assert [result["label"] for result in parse_json_lines(out)] == list(map(str, files))
