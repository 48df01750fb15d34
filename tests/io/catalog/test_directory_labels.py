"""Labels from nested directories. Each tree maps a directory to the label of the file in it."""

from itertools import product
from pathlib import Path

import pytest

from judder import read_dataset


def create_tree(root, directories):
    for index, directory in enumerate(directories):
        (root / directory).mkdir(parents=True, exist_ok=True)
        (root / directory / f"{index}.npy").touch()


def get_labels(root, **options):
    entries = read_dataset(root, unlabelled=True, **options).entries
    return {Path(entry.path).parent.relative_to(root).as_posix(): entry.label for entry in entries}


def expand(pattern):
    """Directories by label: "a,b/*c,d" is a/c, a/d, b/c and b/d, labelled at the starred level.

    Spaces separate subtrees, and one without a star is unlabelled.
    """
    labels = {}
    for subtree in pattern.split():
        levels = subtree.split("/")
        index = next((k for k, level in enumerate(levels) if level.startswith("*")), None)
        for names in product(*(level.lstrip("*").split(",") for level in levels)):
            labels["/".join(names)] = None if index is None else names[index]
    return labels


@pytest.mark.parametrize(
    "pattern",
    [
        "*a,b",
        "*motor1,motor2",
        "*healthy,motor2",
        "pump1/*healthy,inner,outer",
        "pump1/*healthy",
        "pump1/*a,b",
        "north/*healthy,a,b,c",
        "north,south/*healthy",
        "train,test/*healthy,outer",
        "train,test/*0,1,2",
        "train/*healthy,outer,motor2 test",
        "train/*healthy,outer test/day1",
        "pump1/*healthy,inner pump2/*healthy,outer pump3/*a",
        "north/*healthy,inner south/*outer,a",
        "north,south/pump1,pump2/*healthy,outer/600rpm,900rpm",
        "normal_load,high_load/*healthy,outer",
        "fault_data/*healthy,inner,a",
        "faults/*inner,outer",
        "*healthy,outer/day1,day2",
        "*healthy,outer/600rpm,900rpm",
        "*healthy,outer/morning,evening",
        "*healthy,outer/normal,fast",
        "*healthy,outer/inner_sensor,outer_sensor",
        "*healthy,a/normal_load,high_load",
        "*a,b/day1,day2",
        "*0,1/2024-01-05,2024-02-05",
        "*motor1,motor2/raw",
        "*healthy/day1,day2",
        "*healthy/morning,evening",
        "*healthy/baseline,later",
        "*pump1/day1,day2",
        "*healthy *faulty/inner,outer",
        "*healthy *bearing/inner,outer",
        "*healthy/healthy *outer/outer",
        "*healthy *outer/day1/x,y",
        "*healthy pump1/*inner,outer",
        "*healthy north/*healthy,outer",
        "pump1/*healthy,outer pump2/2024/*healthy,inner,a",
        "north/*healthy,outer north .",
    ],
)
def test_the_label_level_is_inferred(tmp_path, pattern):
    create_tree(tmp_path, expected := expand(pattern))
    assert get_labels(tmp_path) == expected
    assert len(read_dataset(tmp_path)) == sum(map(bool, expected.values()))


@pytest.mark.parametrize(
    "pattern",
    [
        "north,south/a,b",
        "baseline/healthy,B007",
        "health_data/K001,KA04",
        "nominal,low/N,B",
        "bearing_fault_dataset/H,B",
        "north/a,b",
        "pump1,pump2/day1,day2",
        "healthy,outer/good,bad",
        "normal,heavy/healthy,outer",
        "normal/inner,outer",
        "outer/normal,fast",
        "a,b b/bad",
        "a,b a,b/bad",
        "inner/x north/healthy,outer",
        "healthy,outer north/healthy,outer",
    ],
)
def test_ambiguous_levels_raise_unless_labels_are_optional(tmp_path, pattern):
    create_tree(tmp_path, unlabelled := expand(pattern))
    with pytest.raises(ValueError, match=r"level 1 has .*; level 2 has .*--label-level"):
        read_dataset(tmp_path)
    assert get_labels(tmp_path) == unlabelled


@pytest.mark.parametrize(("level", "pattern"), [(1, "*x,y/a,b"), (2, "x,y/*a,b z")])
def test_label_level_selects_the_level(tmp_path, level, pattern):
    create_tree(tmp_path, expected := expand(pattern))
    assert get_labels(tmp_path, label_level=level) == expected


@pytest.mark.parametrize(
    ("path", "level", "message"),
    [
        (".", 3, "no recording at --label-level 3: level 1 has x; level 2 has a"),
        (".", 0, "label_level must be"),
        ("x/a", 1, "no subdirectories"),
        ("x/a/0.npy", 1, "is a file"),
    ],
)
def test_invalid_label_level_raises(tmp_path, path, level, message):
    create_tree(tmp_path, ["x/a"])
    with pytest.raises(ValueError, match=message):
        read_dataset(tmp_path / path, label_level=level, unlabelled=True)


def test_names_that_differ_in_case_are_one_label(tmp_path):
    create_tree(tmp_path, ["pump1/Healthy", "pump1/outer", "pump2/healthy", "pump2/OUTER"])
    assert sorted(get_labels(tmp_path).values()) == ["Healthy", "Healthy", "outer", "outer"]


def test_other_levels_become_metadata_and_a_note_names_the_selected_level(tmp_path):
    create_tree(tmp_path, ["train/Pump A/healthy/600rpm", "train/Pump A/outer"])
    data = read_dataset(tmp_path)
    shared = {"level1": "train", "level2": "Pump A", "machine": "Pump A"}
    assert [entry.metadata for entry in data.entries] == [shared | {"level4": "600rpm"}, shared]
    assert data.notes[0].startswith("Labels are from directory level 3: healthy, outer.")


def test_a_directory_per_label_has_no_metadata_or_note(tmp_path):
    create_tree(tmp_path, ["healthy", "outer"])
    data = read_dataset(tmp_path)
    assert ([entry.metadata for entry in data.entries], data.notes) == ([{}, {}], ())
