"""SEU, UoC and Paderborn are tested on files written here to their documented layouts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat, savemat

from judder import datasets


def test_cwru_has_true_rates_and_one_bearing_for_four_loads(data):
    actual = datasets.cwru(data / "cwru", labels="size")
    assert (len(actual), len({entry.label for entry in actual.entries})) == (37, 10)
    assert (actual[0].label, actual[0].sample_rate) == ("healthy", 48000)
    assert len(actual.skipped) == 3

    outer = datasets.cwru(data / "cwru", where={"fault": "outer", "size": 0.014})
    assert [entry.metadata["rpm"] for entry in outer.entries] == [1797, 1772, 1750, 1730]
    assert len({entry.metadata["bearing_id"] for entry in outer.entries}) == 1
    assert (outer[3].label, outer[3].sample_rate, outer[3].metadata["load"]) == ("outer", 12000, 3)
    assert_array_equal(outer[3].samples, loadmat(data / "cwru/200.mat")["X200_DE_time"].T)


def test_cwru_files_whose_variables_are_misnumbered(tmp_path, rng):
    a, b, c, d = rng.normal(size=(4, 100, 1))
    savemat(tmp_path / "99.mat", {"ans": 1, "X098_DE_time": a, "X099_DE_time": b})
    savemat(tmp_path / "174.mat", {"X173_DE_time": c, "X173_FE_time": a})
    savemat(tmp_path / "3001.mat", {"X056_DE_time": d})
    actual = datasets.cwru(tmp_path, labels="size")
    assert [(r.label, r.sample_rate, r.channels) for r in actual] == [
        ("healthy", 48000, ("DE",)),
        ("inner 0.028", 12000, ("DE",)),
        ("inner 0.014", 48000, ("DE",)),
    ]
    assert_array_equal([r.samples.T for r in actual], [b, d, c])


def test_jnu_loads_real_recordings(data):
    actual = datasets.jnu(data / "jnu")
    assert [entry.label for entry in actual.entries[::3]] == ["inner", "outer", "roller"]
    assert (actual[1].sample_rate, actual[1].metadata["rpm"]) == (50000, 800)
    assert_array_equal(actual[1].samples[0, :9], np.loadtxt(data / "jnu/ib800_2.csv", max_rows=9))


def test_seu_distinguishes_the_two_healthy_files_and_ignores_the_bandwidth(tmp_path, rng):
    files = {
        "bearingset/health_20_0": "\t",
        "bearingset/ball_20_0": ",",
        "gearset/Health_20_0": "\t",
    }
    tables = rng.normal(size=(3, 40, 8))
    for (name, mark), table in zip(files.items(), tables, strict=True):
        header = [
            "Title: wrong",
            "Frequency Limit 2000",
            "Volts/Unit" + " 1" * 8,
            *[""] * 12,
            "Data",
        ]
        rows = [" ".join(map(repr, row)) + " " for row in table.tolist()]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.csv").write_text("\n".join(header + rows).replace(" ", mark))
    actual = datasets.seu(tmp_path)
    assert [r.label for r in actual] == ["healthy", "ball", "healthy"]
    assert len({r.metadata["bearing_id"] for r in actual}) == 3
    assert {(r.sample_rate, r.metadata["rpm"]) for r in actual} == {(5120, 1200)}
    assert_array_equal([r.samples[0] for r in actual], tables[:, :, 1])


def test_uoc_has_one_recording_per_column(tmp_path, rng):
    matrix = rng.normal(size=(3600, 936)).astype(np.float32)
    savemat(tmp_path / "DataForClassification_TimeDomain.mat", {"AccTimeDomain": matrix})
    actual = datasets.uoc(tmp_path, labels="size")
    assert [actual[i].label for i in (103, 104, 416, 935)] == [
        *("healthy", "missing", "chipped 5", "chipped 1")
    ]
    assert (len(actual), actual[500].sample_rate) == (936, 20000)
    assert_array_equal(actual[500].samples[0], matrix[:, 500])
    assert len({entry.label for entry in datasets.uoc(tmp_path).entries}) == 5


def test_two_paderborn_bearings_with_one_damage_share_a_label_but_not_an_id(tmp_path, rng):
    names = ["force", "phase_current_1", "phase_current_2", "speed", "temp_2_bearing_module"]
    values = rng.normal(size=(7, 200))
    channels = np.zeros((1, 7), [("Name", "O"), ("Data", "O"), ("Unit", "O")])
    channels[0] = list(zip([*names, "torque", "vibration_1"], values, [""] * 7, strict=True))
    axes = np.zeros((1, 2), channels.dtype)
    axes[0] = [("", np.arange(200) / rate, "s") for rate in (4000, 64000)]
    for name in ("N15_M07_F10_KA04_1", "N09_M07_F10_KA16_20", "N15_M01_F10_KA08_2"):
        (directory := tmp_path / name[12:16]).mkdir()
        savemat(directory / f"{name}.mat", {name: {"X": axes, "Y": channels}})
    actual = datasets.paderborn(tmp_path)
    assert [(r.label, r.metadata["bearing_id"], r.metadata["rpm"]) for r in actual] == [
        ("outer", "KA04", 1500),
        ("outer", "KA16", 900),
    ]
    assert (actual[0].sample_rate, actual[0].metadata["load"]) == (64000, 0.7)
    assert_array_equal(actual[0].samples, values[6:])
    assert actual.skipped[0].path.endswith("KA08_2.mat")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"none of the selected files of CWRU, such as 97\.mat"),
        ({"labels": "colour"}, "'type' or 'size'"),
        ({"where": {"load": 9}}, "Choose from 0, 1, 2, 3"),
        ({"where": {"speed": 9}}, "Choose from .*'rpm'"),
    ],
)
def test_invalid_request_lists_the_valid_choices(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        datasets.cwru(tmp_path, **options)
