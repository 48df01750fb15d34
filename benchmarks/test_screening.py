"""`judder.screen` beside the same steps in SciPy, from the samples to the verdict."""

import numpy as np
import pytest
import scipy.fft

import judder
from judder.backend import cpu
from judder.datasets import simulate
from tests.reference import envelope as reference

# Sample rate and seconds: a wireless sensor's snapshot, the usual recordings, and a long one.
SIZES = [(12_000, 1), (12_000, 10), (51_200, 5), (25_600, 120)]
BATCH_SIZE = 8  # segments


def add_scipy_envelope_power(signal, centre, scale, starts, length, size, bands, plain, envelopes):
    """Use the kernel's optimisations: float32, fast FFT sizes, and bands shifted to 0 Hz."""
    angle = np.arange(0.5, length, dtype=np.float32) * np.float32(np.pi / length)
    taper = np.sin(angle) ** 2 * np.float32(scale)
    for first in range(0, len(starts), BATCH_SIZE):
        batch = starts[first : first + BATCH_SIZE]
        padded = np.zeros((len(batch), size), np.float32)
        for segment, start in zip(padded[:, :length], batch, strict=True):
            np.subtract(signal[start : start + length], centre, out=segment)
            segment *= taper
        spectra = scipy.fft.rfft(padded, overwrite_x=True)
        magnitudes = np.abs(spectra)
        plain += np.square(magnitudes).sum(0)
        raw_and_whitened = np.stack([spectra, spectra * (1 / (magnitudes + 1e-20))])
        for (low, high, points), rows in zip(bands, np.split(envelopes, len(bands)), strict=True):
            envelope = np.abs(
                scipy.fft.ifft(raw_and_whitened[..., low:high], points, norm="forward")
            )
            lines = scipy.fft.rfft(envelope, overwrite_x=True)[..., : rows.shape[1]]
            rows += np.square(np.abs(lines)).sum(1)


@pytest.mark.parametrize("library", ["judder", "scipy"])
@pytest.mark.parametrize("fault", ["healthy", "inner"])
@pytest.mark.parametrize(("sample_rate", "seconds"), SIZES)
def test_screen(benchmark, monkeypatch, threads, sample_rate, seconds, fault, library):
    benchmark.group = f"screen, {seconds} s at {sample_rate} Hz, {fault}, {threads} threads"
    recording = simulate(fault, duration=seconds, sample_rate=sample_rate)
    expected = judder.screen(recording)
    if library == "scipy":
        monkeypatch.setattr(cpu, "envelope_power", add_scipy_envelope_power)
        monkeypatch.setattr(cpu, "measure_lines", reference.measure_lines)
        monkeypatch.setattr(cpu, "find_trains", reference.find_trains)
    result = benchmark.pedantic(judder.screen, (recording,), rounds=600 // (seconds + 10) + 2)
    assert (result.label, result.summary) == (fault, expected.summary)
    np.testing.assert_allclose(result.spectra.depth, expected.spectra.depth, rtol=1e-2, atol=1e-3)
