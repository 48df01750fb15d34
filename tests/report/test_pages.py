import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import judder
from judder import report
from judder._outcomes import Failure
from judder.datasets.simulator import simulate
from judder.report import bands
from tests import pump
from tests.machines import make_classifier, simulate_recordings

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def model():
    return pump.get_trained_model()


def render_report(write, tmp_path, *arguments):
    """Write a report, and return its text and its number of plots."""
    write(tmp_path / "report.html", *arguments)
    page = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<main>")[2]
    return " ".join(re.sub("<.*?>", " ", page).split()), page.count("<img")


def test_most_urgent_recording_is_first_and_failures_are_listed(model, tmp_path):
    healthy, faulty = (replace(simulate(f, seed=77), path=f"{f}.csv") for f in ("healthy", "outer"))
    no_signal = replace(healthy, samples=0 * healthy.samples, path="dead.csv")
    pairs = [(recording, model.diagnose(recording)) for recording in (healthy, no_signal, faulty)]
    pairs.append((None, Failure("bad.csv", "bad.csv is empty.")))
    text, plot_count = render_report(report.write_diagnoses, tmp_path, model, pairs)
    assert text.startswith("A fault in 1 of 4 recordings")
    assert re.search(r"outer\.csv.*dead\.csv.*bad\.csv.*healthy\.csv.*bad\.csv is empty", text)
    assert plot_count == 2 * 5


def test_report_without_a_sample_rate_shows_no_hertz(tmp_path, rng):
    def make_recording(length, gain=1):
        return judder.Recording(gain * rng.standard_normal((2, length)), None, "_$\\frac$")

    model = judder.Diagnoser().fit([make_recording(60_000)])
    short = make_recording(2048, 100)
    text, plot_count = render_report(
        report.write_diagnoses, tmp_path, model, [(short, model.diagnose(short))]
    )
    assert text.startswith("Unknown")
    assert " Hz" not in text
    assert plot_count == 5


def test_evaluation_report_starts_with_the_scores(tmp_path):
    data = simulate_recordings()
    result = judder.evaluate(make_classifier(), data, noise=[0], train_sizes=[3])
    text, plot_count = render_report(report.write_evaluation, tmp_path, result, data)
    assert text.startswith(f"Held-out accuracy: {result.accuracy:.1%} by window")
    assert "No recording is in both training and test" in text
    assert plot_count == 4


def test_evaluation_report_lists_misclassified_recordings(tmp_path):
    data = simulate_recordings(load=[1, 2])
    data[1] = replace(data[1], label="outer")
    result = judder.evaluate(make_classifier(), data, test={"load": 2})
    text, _ = render_report(report.write_evaluation, tmp_path, result, data)
    assert text.endswith("Held out healthy-1 wrong outer healthy load 2")


@pytest.mark.parametrize("is_in_training", [True, False])
def test_attribution_finds_the_band_that_differs(is_in_training, rng):
    def make_recording(label, band_start_hz=None):
        transform = np.fft.rfft(rng.standard_normal(48_000))
        if band_start_hz:
            transform[4 * band_start_hz : 4 * band_start_hz + 1000] *= 30
        return judder.Recording(np.fft.irfft(transform), 12_000, label)

    data = [make_recording("healthy"), make_recording("whine", 3060 if is_in_training else 800)]
    model, new = judder.Diagnoser().fit(data), make_recording(None, 3060)
    result = model.diagnose(new)
    assert result.status == ("known" if is_in_training else "unknown")
    attribution = bands.compute_band_attribution(model.model, new, result)
    strongest = attribution.contributions.argmax()
    assert attribution.edges[strongest : strongest + 2].tolist() == [3000, 3375]
    assert attribution.excess_db[strongest] > 20


def test_timeline_shows_when_a_recording_became_unknown(model):
    halves = [simulate(fault, seed=5).samples[0, : 16 * 2048] for fault in ("healthy", "gear")]
    ax = report.plot_timeline(model, judder.Recording(np.hstack(halves), 12_000), Figure().gca())
    assert (ax.patches[-1].get_data().values > 0).tolist() == [False] * 4 + [True] * 4


def test_plots_use_the_given_axes_and_physical_units(model):
    time = np.arange(48_000) / 24_000
    sinusoid = judder.Recording(9.80665 * np.sin(2 * np.pi * 1500 * time), 24_000, unit="m/s2")
    spectrum, spectrogram, timeline = Figure().subplots(3)
    assert report.plot_spectrum(model, sinusoid, spectrum) is spectrum
    frequencies, level = spectrum.lines[-1].get_data()
    assert frequencies[level.argmax()] == 1500
    assert np.sum(10 ** (level / 10)) == pytest.approx(0.5, rel=0.01)  # a sine of 1 g
    image = report.plot_spectrogram(sinusoid, spectrogram).images[0]
    assert image.get_extent() == [0, 2, 0, 12_000]
    assert image.get_array().mean(axis=1).argmax() * 24_000 / 256 == 1500
    report.plot_timeline(model, sinusoid, timeline)
    assert timeline.get_xlim() == pytest.approx((0, 11 * 2048 / 12_000))
