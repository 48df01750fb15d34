import json
from functools import partial

import numpy as np
import pytest

from judder import Bearing
from judder.datasets import simulate

COMMON_OPTIONS = "--sample-rate", 12_000, "--bearing", 6205


@pytest.fixture
def screen(run):
    for fault in "healthy", "outer":
        np.save(f"{fault}.npy", simulate(fault, duration=2).samples[0])
    return partial(run, "screen")


@pytest.mark.parametrize("rpm", ["1772", "1500", "900:1800"])
def test_single_file_shows_the_verdict_speed_and_evidence(screen, rpm):
    status, out, _ = screen("outer.npy", "--rpm", rpm, *COMMON_OPTIONS)
    assert status == 0
    for text in "Outer race fault", "at 177", "which is the outer order", "Sidebands dB":
        assert text in out
    assert ("not 1500 rpm" in out) == (rpm == "1500")


def test_manifest_gives_each_row_its_speed_and_bearing(screen, tmp_path):
    orders = Bearing.parse("ZA2115").orders
    np.save("inner.npy", simulate("inner", duration=2, rpm=1000, orders=orders).samples[0])
    (tmp_path / "manifest.csv").write_text(
        "path,rpm,bearing\n"
        "inner.npy,700:1400,ZA-2115\n"
        "outer.npy,1772,outer=3.585 inner=5.415 ball=4.714\n"
        "healthy.npy,,\n"
    )
    status, out, _ = screen("manifest.csv", "--rpm", 1772, *COMMON_OPTIONS, "--json")
    results = [json.loads(line) for line in out.splitlines()]
    assert (status, [result["label"] for result in results]) == (0, ["inner", "outer", "healthy"])
    assert results[0]["rpm"] == pytest.approx(1000, rel=0.005)

    status, out, err = screen("manifest.csv", "--sample-rate", 12_000)
    assert status == 1
    assert "healthy.npy has no speed" in err
    assert "Inner race fault" in out


@pytest.mark.parametrize(
    ("option", "value"), [("--rpm", "fast"), ("--bearing", "9999"), ("--report", "outer.npy")]
)
def test_invalid_option_prints_one_error_line(screen, option, value):
    status, out, err = screen("outer.npy", "--rpm", 1772, *COMMON_OPTIONS, option, value)
    assert (bool(status), out, len(err.splitlines())) == (True, "", 1)
    assert value in err


def test_report_has_a_plot_per_spectrum_and_escapes_file_names(screen, tmp_path):
    np.save("<b>dead.npy", np.zeros(12_000))
    files = "healthy.npy", "outer.npy", "<b>dead.npy", "missing.npy"
    status, *_ = screen(*files, "--rpm", 1772, *COMMON_OPTIONS, "--report", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (status, page.count("<img")) == (1, 2)
    for text in "fault in 1 of 4", "No bearing fault found", "&lt;b&gt;dead", "missing.npy":
        assert text in page
    assert "<b>dead" not in page
