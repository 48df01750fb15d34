"""Random noise for the augmentation of training windows."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from judder._arrays import Float32Array
from judder.backend import cpu

WHITE_FRACTION = 0.5  # of the windows get white noise
SLOPE_RANGE = (-1.0, 2.0)  # power falls as frequency^-slope: blue to brown
MAX_RIPPLE_DB = 20.0  # a standard deviation; at this value one or two bands dominate the noise
RIPPLE_KNOT_COUNT = 9


def add_colored_noise(
    windows: NDArray[Any], snr_db: tuple[float, float], rng: np.random.Generator
) -> Float32Array:
    """Return `windows`, (n, channels, time), minus their means, plus Gaussian noise.

    Each window gets a random noise spectrum, and an SNR drawn uniformly from the range `snr_db`.
    """
    count, basis = len(windows), _get_color_basis(windows.shape[-1])
    ripple_db = rng.normal(0, rng.uniform(0, MAX_RIPPLE_DB, (count, 1)), (count, RIPPLE_KNOT_COUNT))
    coefficients = np.hstack([rng.uniform(*SLOPE_RANGE, (count, 1)), ripple_db], dtype=np.float32)
    coefficients[rng.random(count) < WHITE_FRACTION] = 0
    amplitude_ratios = 10 ** (-rng.uniform(*snr_db, count) / 20)
    samples, seed = np.require(windows, np.float32, ["C", "A"]), rng.bit_generator.random_raw()
    noisy: Float32Array = cpu.add_noise(samples, seed, coefficients, basis, amplitude_ratios)
    return noisy


@lru_cache(maxsize=2)
def _get_color_basis(length: int) -> Float32Array:
    """Return the basis of the noise's log gains: a power law, and a 1 dB triangle at each knot.

    The columns are the two-sided spectrum of a fast FFT size of at least `length`.
    """
    fft_size = 32 * scipy.fft.next_fast_len(-(-length // 32), real=True)
    frequency = 2 * np.maximum(abs(np.fft.fftfreq(fft_size)), 1 / fft_size)  # 1 is Nyquist
    knots = np.arange(RIPPLE_KNOT_COUNT)[:, None]
    triangles = np.maximum(1 - abs(frequency * (RIPPLE_KNOT_COUNT - 1) - knots), 0)
    return np.vstack([-np.log(frequency) / 2, triangles * np.log(10) / 20], dtype=np.float32)
