"""Envelope spectra: the repetition rates of the impacts that excite a machine's resonances."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder._arrays import Float32Array, Float64Array
from judder._validation import check_argument_types
from judder.backend import cpu

# Fixed in Hz, so that the sample rate determines only how many of them are used.
BANDS = (
    (375, 1500),
    (750, 3000),
    (1500, 3000),
    (1500, 6000),
    (3000, 6000),
    (3000, 12_000),
    (6000, 12_000),
    (12_000, 24_000),
)
MIN_SAMPLE_RATE = 2000  # Hz: the Nyquist frequency is then 2/3 of the lowest band's upper edge
MIN_SECONDS = 0.05
HARMONICS = 3
TOLERANCE = 0.035  # relative: a speed error of 2%, plus 1.5% of bearing slip
REVOLUTIONS_PER_SEGMENT = 64  # resolves a 6203's outer race order, 3.05, from the shaft's order 3
_MAX_FREQUENCY_HZ = 1_000_000  # far above any band; it only bounds the memory use
_FLOOR_BIN_COUNT = 80  # bins per block of the noise floor estimate: about one order
_HARMONIC_NUMBERS, _SIDEBAND_OFFSETS = np.arange(1, HARMONICS + 1)[:, None], np.array([[-1, 0, 1]])


@dataclass(frozen=True, eq=False)
class EnvelopeSpectra:
    """The envelope spectra of a recording: a raw and a whitened row for each channel and band.

    Attributes
    ----------
    step : float
        Bin spacing in Hz. Bin k lies at k * step.
    seconds : float
        Duration of a segment. Its reciprocal is the frequency resolution.
    segments : float
        Duration of the recording in segments, over which the power is averaged.
    channel : ndarray of shape (rows,)
        Each row's channel index.
    band : ndarray of shape (rows, 2)
        The edges of each row's demodulation band, in Hz.
    whitened : bool ndarray of shape (rows,)
        Whether the band was whitened before demodulation.
    depth : ndarray of shape (rows, bins)
        Modulation depth: the amplitude in a bin, divided by the envelope's mean.
    floor : ndarray of shape (rows, bins)
        The local noise floor of `depth`.
    prominence : ndarray of shape (rows, bins)
        `depth` over `floor` in dB, at least 0.
    whitened_prominence : ndarray of shape (bins,)
        The maximum of `prominence` over the whitened rows, in dB.
    spectrum_prominence : ndarray of shape (bins,)
        The prominence in the signal's own spectrum, in dB: the maximum over the channels.
    bandwidth : float
        The frequency in Hz up to which the recording contains signal.
    """

    step: float
    seconds: float
    segments: float
    channel: NDArray[np.intp]
    band: Float64Array
    whitened: NDArray[np.bool_]
    depth: Float32Array
    floor: Float32Array
    prominence: Float32Array
    whitened_prominence: Float32Array
    spectrum_prominence: Float32Array
    bandwidth: float

    def find_bins(self, hertz: ArrayLike) -> NDArray[np.intp]:
        """Return the index of the bin nearest to each frequency in `hertz`."""
        nearest = np.minimum(np.abs(hertz) / self.step + 0.5, self.spectrum_prominence.size - 1)
        return np.asarray(nearest, np.intp)

    def find_strongest_harmonics(
        self, rates: ArrayLike, tolerance: float, rows: ArrayLike
    ) -> tuple[NDArray[np.intp], Float64Array]:
        """Return, for each of `rates` in Hz, the row and the rate of the most prominent harmonics.

        The search covers the indices `rows`, and rates within the relative `tolerance`.
        """
        rates, rows = np.asarray(rates), np.asarray(rows)
        step_count = math.ceil(tolerance * rates.max() * HARMONICS / self.step)
        grid = np.outer(rates, 1 + tolerance / step_count * np.arange(-step_count, step_count + 1))
        harmonic_bins = self.find_bins(_HARMONIC_NUMBERS[..., None] * grid)
        scores = self.prominence[rows].take(harmonic_bins, 1).sum(1).swapaxes(0, 1)
        best_rows, best_steps = np.divmod(scores.reshape(rates.size, -1).argmax(1), grid.shape[1])
        return rows[best_rows], grid[np.arange(rates.size), best_steps]

    def find_sideband_bins(self, rate: ArrayLike, spacing: ArrayLike) -> NDArray[np.intp]:
        """Return the bins of the harmonics of `rate` and their sidebands at ±`spacing`, in Hz.

        The shape is (..., harmonics, 3): the lower sideband, the harmonic and the upper sideband.
        """
        harmonics = np.multiply.outer(rate, _HARMONIC_NUMBERS)
        return self.find_bins(harmonics + np.multiply.outer(spacing, _SIDEBAND_OFFSETS))


@check_argument_types
def envelope_spectra(
    samples: ArrayLike, sample_rate: float, *, rpm: float, max_order: float = 20
) -> EnvelopeSpectra:
    """Compute the envelope spectrum of a signal in every band that its sample rate covers.

    Each band is demodulated twice: raw, and whitened to a flat magnitude spectrum, which removes
    the tones of gears and drives. Power is averaged over Hann-tapered segments of 64 revolutions.

    Parameters
    ----------
    samples : array-like of shape (time,) or (channels, time)
        At least 0.05 s of real samples. Their unit and offset do not affect the result.
    sample_rate : float
        In Hz, at least 2,000.
    rpm : float
        Shaft speed in revolutions per minute.
    max_order : float, default=20
        The spectra extend at least to this multiple of the shaft frequency.

    Returns
    -------
    EnvelopeSpectra
        A raw and a whitened spectrum for each channel and band.

    Raises
    ------
    ValueError
        If `samples` is too short, not real or not finite, or another argument is out of range.

    Examples
    --------
    A 4 kHz carrier that is modulated at 100 Hz to a depth of 0.3:

    >>> import numpy as np
    >>> from judder import features
    >>> time = np.arange(64_000) / 25_600
    >>> samples = (1 + 0.3 * np.cos(2 * np.pi * 100 * time)) * np.sin(2 * np.pi * 4000 * time)
    >>> spectra = features.envelope_spectra(samples, 25_600, rpm=1500)
    >>> is_selected = (spectra.band == (3000, 6000)).all(axis=1) & ~spectra.whitened
    >>> round(spectra.depth[is_selected, round(100 / spectra.step)].item(), 2)
    0.3
    """
    samples = np.atleast_2d(samples)
    _check_arguments(samples, sample_rate, rpm, max_order)
    samples = np.require(samples, np.float32 if samples.dtype == np.float32 else np.float64, "A")
    channel_count, sample_count = samples.shape
    segment_seconds = max(REVOLUTIONS_PER_SEGMENT * 60 / rpm, MIN_SECONDS)
    length = min(sample_count, round(segment_seconds * sample_rate))  # of a segment
    count = math.ceil(sample_count / length)
    starts = np.arange(count, dtype=np.int64) * (sample_count - length) // max(count - 1, 1)
    fft_size = _find_fft_size(1.15 * length)
    step, nyquist = sample_rate / fft_size, sample_rate / 2
    bin_count = _FLOOR_BIN_COUNT * math.ceil((max_order * rpm / 60 / step + 1) / _FLOOR_BIN_COUNT)
    bands = np.array([(low, min(high, nyquist)) for low, high in BANDS if nyquist >= high * 2 / 3])
    # A gap below the Nyquist frequency could hide a resonance, unless it is only filter roll-off.
    if (top_edge := bands.max()) < 0.9 * nyquist:
        bands[bands == top_edge] = min(nyquist, BANDS[-1][1])
    # A squared envelope is as wide as its band, and must not alias into the bins that are kept.
    edges = (bands / step).astype(int).tolist()
    plan = np.array([(a, b, _find_fft_size(max(b - a, bin_count) + bin_count)) for a, b in edges])

    signal_power = np.zeros((channel_count, max(fft_size // 2 + 1, bin_count)), np.float32)
    envelope_power = np.zeros((channel_count, 2 * len(bands), bin_count), np.float32)
    for channel, signal in enumerate(samples):
        # Scale to within ±1, so that neither gain nor offset costs float32 any precision.
        low, high = float(signal.min()), float(signal.max())
        if not math.isfinite(high - low):
            raise ValueError("samples contains NaN or infinity. Remove or fill those values.")
        centre, scale = (low + high) / 2, 1 / (high - low or 1)
        outputs = signal_power[channel, : fft_size // 2 + 1], envelope_power[channel]
        cpu.envelope_power(signal, centre, scale, starts, length, fft_size, plan, *outputs)
    bandwidth = min(nyquist, _estimate_bandwidth(signal_power[:, : fft_size // 2].sum(0), step))
    envelope_power[:, bands[:, 0].repeat(2) >= bandwidth] = 0  # they contain only rounding error
    depth = envelope_power.reshape(-1, bin_count)
    gains = np.divide(4, np.maximum(depth[:, 0], 1e-30), dtype=np.float32)
    floor, prominence = _measure_peaks(depth, gains)
    _, tones = _measure_peaks(signal_power[:, :bin_count], np.ones(channel_count, np.float32))
    return EnvelopeSpectra(
        step=step,
        seconds=length / sample_rate,
        segments=sample_count / length,
        channel=np.arange(len(depth)) // (2 * len(bands)),
        band=np.tile(bands.repeat(2, 0), (channel_count, 1)).astype(float),
        whitened=np.arange(len(depth)) % 2 == 1,
        depth=depth,
        floor=floor,
        prominence=prominence,
        whitened_prominence=prominence[1::2].max(0),
        spectrum_prominence=tones.max(0),
        bandwidth=bandwidth,
    )


@check_argument_types
def envelope_orders(
    samples: ArrayLike,
    sample_rate: float,
    *,
    rpm: float,
    orders: ArrayLike,
    sidebands: ArrayLike | None = None,
) -> Float32Array:
    """Measure the envelope spectrum's peaks at given orders, in dB above the local noise floor.

    Each order is searched for within 3.5%, which allows for slip and for a speed error of 2%.

    Parameters
    ----------
    samples : array-like of shape (..., time)
        Windows of at least 0.05 s of real samples.
    sample_rate : float
        In Hz, at least 2,000.
    rpm : float
        Shaft speed in revolutions per minute.
    orders : array-like of shape (n_orders,)
        Positive repetition rates, in events per shaft revolution.
    sidebands : array-like of shape (n_orders,), optional
        Each order's sideband spacing in orders, 1 by default.

    Returns
    -------
    float32 ndarray of shape (..., n_orders, 2, 3, 3)
        Prominence in dB. The last three axes are: the best raw and the best whitened band;
        harmonics 1 to 3; the lower sideband, the harmonic and the upper sideband.

    Raises
    ------
    ValueError
        If `samples` is too short, not real or not finite, or another argument is out of range.

    Examples
    --------
    >>> from judder import datasets, features
    >>> samples = datasets.simulate("outer").samples[0]
    >>> result = features.envelope_orders(samples, 12_000, rpm=1772, orders=[3.585, 5.415])
    >>> outer_db, inner_db = result[:, 1, 0, 1].tolist()  # whitened, first harmonic
    >>> outer_db > 20 > inner_db
    True
    """
    samples = np.atleast_1d(samples)
    orders = _validate_orders("orders", orders)
    spacings = _validate_orders("sidebands", [1] * len(orders) if sidebands is None else sidebands)
    if spacings.shape != orders.shape:
        raise ValueError(f"sidebands must have a spacing for each of {orders}, not {spacings}.")
    max_order = (HARMONICS * orders.max() + spacings.max()) * (1 + TOLERANCE)
    result = np.empty((*samples.shape[:-1], orders.size, 2, HARMONICS, 3), np.float32)
    for index in np.ndindex(samples.shape[:-1]):
        spectra = envelope_spectra(samples[index], sample_rate, rpm=rpm, max_order=max_order)
        for whitened in 0, 1:
            candidate_rows = np.flatnonzero(spectra.whitened == whitened)
            rows, rates = spectra.find_strongest_harmonics(
                orders * rpm / 60, TOLERANCE, candidate_rows
            )
            bins = spectra.find_sideband_bins(rates, rates * spacings / orders)
            result[index][:, whitened] = spectra.prominence[rows[:, None, None], bins]
    return result


def _check_arguments(
    samples: NDArray[np.generic], sample_rate: float, rpm: float, max_order: float
) -> None:
    if not 0 < rpm < np.inf:
        raise ValueError(f"rpm must be a positive number, not {rpm}.")
    if not 0 < max_order * rpm / 60 <= _MAX_FREQUENCY_HZ:
        raise ValueError(
            f"Order {max_order:g} at rpm={rpm:g} must lie between 0 and {_MAX_FREQUENCY_HZ:,} Hz. "
            "Give orders per revolution of the shaft."
        )
    if not MIN_SAMPLE_RATE <= sample_rate < np.inf:
        raise ValueError(f"sample_rate must be {MIN_SAMPLE_RATE} Hz or more, not {sample_rate}.")
    if samples.dtype.kind not in "fiu":
        raise ValueError(f"samples must contain real numbers, not {samples.dtype}.")
    if samples.ndim != 2 or samples.shape[1] < MIN_SECONDS * sample_rate:
        raise ValueError(
            f"samples must be (channels, time) and last {MIN_SECONDS} s or more, "
            f"not {samples.shape} at {sample_rate:g} Hz."
        )


def _find_fft_size(min_size: float) -> int:
    """Return the smallest 1, 3 or 5 times a power of two that is at least `min_size`."""
    return min(factor << math.ceil(math.log2(min_size / factor)) for factor in (1, 3, 5))


def _measure_peaks(power: Float32Array, gains: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Convert the rows of `power` to amplitudes in place, and return their floor and prominence."""
    floor, prominence = np.empty((2, *power.shape), np.float32)
    cpu.measure_lines(power, gains, _FLOOR_BIN_COUNT, floor, prominence)
    return floor, prominence


def _estimate_bandwidth(power: Float32Array, step: float) -> float:
    """Return the frequency in Hz above which `power` stays 50 dB below its level at 500 to 750 Hz.

    That is the cutoff of a low-pass filter, if there was one, and otherwise infinity.
    """
    width = round(250 / step)  # bins per block
    blocks = power[: power.size // width * width].reshape(-1, width)[:, :: math.ceil(width / 64)]
    medians = np.sort(blocks)[:, blocks.shape[1] // 2]
    rounding_floor = 1e-12 * power.mean()  # float32 error between pure tones is not signal
    last_block = np.flatnonzero(medians >= max(1e-5 * medians[2], rounding_floor)).max(initial=0)
    return math.inf if last_block == medians.size - 1 else 250.0 * (int(last_block) + 1)


def _validate_orders(name: str, values: ArrayLike) -> Float64Array:
    with suppress(TypeError, ValueError):
        array = np.asarray(values, float)
        if array.ndim == 1 and array.size and np.all((array > 0) & (array < np.inf)):
            return array
    raise ValueError(f"{name} must be a list of positive orders, not {values!r:.60}.")
