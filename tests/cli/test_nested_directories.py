"""The commands on data sets with more than one directory level."""

import json
from pathlib import Path

import numpy as np

from judder.datasets import simulate
from tests.pump import get_trained_model


def write_recordings(groups, names):
    for seed, group in enumerate(groups):
        for fault, name in names.items():
            (directory := Path("data", group, name)).mkdir(parents=True)
            np.save(directory / "a.npy", simulate(fault, duration=1, seed=seed).samples[0])


def test_train_reports_the_label_level_and_holds_out_a_machine(run):
    write_recordings(["pump1", "pump2"], {"healthy": "healthy", "outer": "outer"})
    status, out, err = run("train data -o m --sample-rate 12000 --json --report r.html")
    facts = json.loads(out)
    assert (status, facts["classes"]) == (0, ["healthy", "outer"])
    assert facts["held_out"]["split"] == "machine"
    assert "directory level 2: healthy, outer" in err
    assert "directory level 2: healthy, outer" in Path("r.html").read_text(encoding="utf-8")


def test_evaluate_splits_by_a_directory_level(run):
    write_recordings(["train", "test"], {"healthy": "healthy", "outer": "outer"})
    status, out, _ = run("evaluate data --sample-rate 12000 --test level1=test")
    assert status == 0
    assert "directory level 2" in out
    assert "tested on level1 test" in out


def test_ambiguous_label_level_fails_only_commands_that_need_labels(run):
    write_recordings(["north", "south"], {"healthy": "a", "outer": "b"})
    candidates = "level 1 has north, south; level 2 has a, b"
    for command in "train data -o m", "evaluate data":
        status, _, err = run(command)
        assert (status, err.count("\n"), candidates in err) == (1, 1, True)
    assert candidates in run("inspect data")[1]
    assert "a (2), b (2)" in run("inspect data --label-level 2")[1]
    out = run("train data -o m --sample-rate 12000 --label-level 2 --json")[1]
    assert json.loads(out)["classes"] == ["a", "b"]
    get_trained_model().save("m")
    for command in "diagnose m data", "screen data --rpm 1772 --bearing 6205":
        status, out, err = run(f"{command} --sample-rate 12000 --json")
        assert (status, len(out.splitlines()), err) == (0, 4, "")
