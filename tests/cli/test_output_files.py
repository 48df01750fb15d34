"""No command replaces a file unless it is writable and of the kind that the command writes."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import judder
from judder import report
from judder.cli import app
from tests.pump import get_trained_model

# Their inputs are absent, so an error about the output shows that it is checked first.
REPORT_COMMANDS = ["train absent -o new", "evaluate absent", "diagnose m absent", "screen absent"]


def read_tree(root="."):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def assert_rejected(run, command, message):
    before = read_tree()
    status, _, err = run(command)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert read_tree() == before


@pytest.fixture
def existing_files(run):
    get_trained_model().save("m")
    get_trained_model().save("model.html")
    report.write_screenings("report.html", [])
    Path("user_data.csv").write_text("1\n2\n")
    Path("link.judder").symlink_to("user_data.csv")
    Path("index.html").write_text("<!doctype html><title>judder</title>")
    np.savez("recording.npz", header=np.arange(3), samples=np.arange(9))
    for source, copy in ("m", "locked"), ("report.html", "locked.html"):
        Path(shutil.copy(source, copy)).chmod(0o444)
    Path("directory.html").mkdir()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("user_data.csv", "is not a judder model"),
        ("absent/../user_data.csv", "is not a judder model"),
        ("link.judder", "is not a judder model"),
        ("recording.npz", "is not a judder model"),
        ("report.html", "is not a judder model"),
        ("locked", "is read-only"),
        ("directory.html", "is not a regular file"),
        ("absent/m", "create its directory"),
    ],
)
def test_train_and_save_reject_the_output(run, existing_files, output, message):
    assert_rejected(run, f"train absent -o {output}", message)
    before = read_tree()
    with pytest.raises(ValueError, match=message) as raised:
        get_trained_model().save(output)
    assert isinstance(raised.value, OSError)
    assert read_tree() == before


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("index.html", "is not a judder report"),
        ("model.html", "is not a judder report"),
        ("locked.html", "is read-only"),
        ("directory.html", "is not a regular file"),
        ("absent/report.html", "create its directory"),
    ],
)
def test_commands_and_writers_reject_the_report(run, existing_files, output, message):
    for command in REPORT_COMMANDS:
        assert_rejected(run, f"{command} --report {output}", message)
    before = read_tree()
    with pytest.raises(ValueError, match=message):
        report.write_diagnoses(output, get_trained_model(), [])
    assert read_tree() == before


@pytest.mark.parametrize(
    "outputs",
    [
        "-o new.html --report new.html",
        "-o new.html --report alias/new.html",
        "-o dangling --report new.html",
        "-o hard-link --report empty.html",
    ],
)
def test_two_outputs_must_be_different_files(run, outputs):
    Path("alias").symlink_to(".")
    Path("dangling").symlink_to("new.html")
    Path("empty.html").touch()
    Path("hard-link").hardlink_to("empty.html")
    assert_rejected(run, f"train absent {outputs}", "they are the same file")


def test_empty_files_truncated_models_and_earlier_outputs_are_replaced(run, existing_files):
    Path("empty").touch()
    Path("empty.html").touch()
    os.truncate("m", 5000)
    shutil.copyfile(Path(__file__).parents[1] / "diagnosis/formats/1/default.judder", "format1")
    for path in "empty", "m", "model.html", "format1":
        get_trained_model().save(path)
        assert judder.load(path).id == get_trained_model().id
    for path in "empty.html", "report.html":
        report.write_diagnoses(path, get_trained_model(), [])
        assert get_trained_model().id in Path(path).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def demo_template(tmp_path_factory):
    app(["demo", str(directory := tmp_path_factory.mktemp("demo"))], standalone_mode=False)
    return directory


@pytest.fixture
def demo_directory(run, demo_template):
    return Path(shutil.copytree(demo_template, "judder-demo"))


def test_second_demo_restores_its_files_and_ignores_added_ones(run, demo_directory):
    shutil.copy(demo_directory / "new/outer.csv", demo_directory / "recordings/healthy/mine.csv")
    (demo_directory / "recordings/manifest.csv").write_text("path,label\nhealthy/mine.csv,mine\n")
    expected = read_tree()
    shutil.rmtree(demo_directory / "new")
    assert run("demo")[0] == 0
    assert read_tree() == expected


def test_second_demo_succeeds_after_the_suggested_train_command(run, demo_directory):
    assert run("train judder-demo/recordings -o judder-demo/pump.judder")[0] == 0
    assert run("demo")[0] == 0


@pytest.mark.parametrize("name", ["recordings/outer/1.csv", "new/ball.csv", "SIMULATED.txt"])
def test_second_demo_keeps_a_modified_file(run, demo_directory, name):
    with (demo_directory / name).open("a") as file:
        file.write("4.0,0.5\n")
    assert_rejected(run, "demo", f"{Path(name)}: it exists and is not")


def test_second_demo_keeps_another_model_and_a_read_only_file(run, demo_directory):
    get_trained_model().save(demo_directory / "pump.judder")
    assert_rejected(run, "demo", "pump.judder: it exists and is not")
    (demo_directory / "new/ball.csv").chmod(0o444)
    assert_rejected(run, "demo", "ball.csv: it is read-only")


def test_demo_adds_no_simulated_recording_to_a_user_data_set(run, demo_directory):
    (demo_directory / "recordings/outer/1.csv").rename(demo_directory / "recordings/outer/mine.csv")
    assert_rejected(run, "demo", "mix with simulated ones")
    Path("mine/recordings").mkdir(parents=True)
    assert_rejected(run, "demo mine", "mix with simulated ones")
