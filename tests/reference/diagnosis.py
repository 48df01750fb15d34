"""Float64 NumPy references of the diagnosis kernels. Each has the name of its kernel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def resample(signal, taps, down, first, count):
    start, phase = np.divmod(first + down * np.arange(count), len(taps))
    segments = sliding_window_view(signal, taps.shape[1], axis=1)[:, start]
    return np.einsum("rit,it->ri", segments, taps[phase])


def moments(windows):
    mean, low, high = (f(windows, axis=-1, keepdims=True) for f in (np.mean, np.min, np.max))
    deviations = windows - mean
    square = deviations * deviations
    central = [power.mean(axis=-1) for power in (square, square * deviations, square * square)]
    return np.stack([mean[..., 0], *central, low[..., 0], high[..., 0]], axis=-1)


def centre(windows, gain):
    return (windows - windows.mean(axis=-1, keepdims=True)) * gain[:, None], windows.var(axis=-1)


def compute_sketch(signal):
    """The fine and the coarse bits, (2, time)."""
    signal = signal.astype(np.float64) - signal[0]
    padded = np.pad(signal / np.abs(signal).max(), (128, 256), "edge")
    steps = np.abs(np.diff(padded[128 : 130 + len(signal)]))
    fine = (32 * steps[1:] / np.maximum(steps[:-1] + steps[1:], 1e-300) + 0.382) % 2 >= 1

    count, hann = np.clip(len(signal) // 128, 2, 64), np.hanning(257)[:-1]
    starts = 128 + max(len(signal) - 256, 0) * np.arange(count) // (count - 1)
    frames = sliding_window_view(padded, 256)[starts]
    power = (np.abs(np.fft.rfft((frames - frames.mean(axis=1)[:, None]) * hann)) ** 2).sum(axis=0)
    ratio = power / np.sort(power)[-13]
    taps = np.fft.fftshift(np.fft.irfft(np.minimum(ratio, ratio**-0.5)))
    taps = (taps - np.average(taps, weights=hann)) * hann
    return np.array([fine, np.correlate(padded, taps)[: len(signal)] > 1e-6])


def unpack_sketch(words, length):
    """The kernel's (words, 2) as (2, time)."""
    return np.unpackbits(words.T.copy().view(np.uint8), axis=1, count=length, bitorder="little")


def evidence(views, groups, probabilities, variance, min_variance):
    logs = views.astype(np.float64)
    summaries = [
        np.log(np.exp(2 * logs[..., a:b]).mean(axis=-1)) / 2
        if rms
        else logs[..., a:b].mean(axis=-1)
        for a, b, rms in groups
    ]
    summaries = np.stack(summaries, axis=-1).reshape(len(views), views.shape[1] * len(groups))
    live = (variance > min_variance).all(axis=1)
    columns = np.column_stack([np.ones(len(views)), probabilities, summaries]) * live[:, None]
    return np.column_stack([np.ones(len(views)), columns]), live


def judge(sums, prototypes, thresholds):
    axes, centres, tolerance, scatter, widths, class_indices = prototypes
    channel_count, group_count, _ = axes.shape
    edges = [1, 2, -channel_count * group_count]
    window_count, live_count, votes, summaries = np.split(sums, edges, axis=1)
    means = (summaries / live_count).reshape(-1, channel_count, group_count)
    differences = np.einsum("ncg,cgf->ncf", means, axes)[:, None] - centres
    squares = differences**2 / (tolerance + scatter / live_count[..., None, None])
    shape = np.sqrt(squares[..., :-1].mean(axis=-1).max(axis=-1))
    level = np.sqrt(squares[..., -1].max(axis=-1))
    level_db = np.abs(differences[..., -1]).max(axis=-1)

    membership = class_indices[:, None] == np.arange(votes.shape[1])
    is_near = (shape <= thresholds.max_distance) @ membership
    support = (votes * is_near).sum(axis=1, keepdims=True)
    votes = votes * (is_near | (support < thresholds.min_support_fraction * live_count))
    sample_size = thresholds.effective_sample_size
    weights = (votes / live_count) ** (live_count * sample_size / (live_count + sample_size - 1))
    pooled = weights / weights.sum(axis=1, keepdims=True)
    closest, confidence = pooled.argmax(axis=1), pooled.max(axis=1)
    agreement = (votes.max(axis=1, keepdims=True) + 2) / (votes.sum(axis=1, keepdims=True) + 2)

    is_own = class_indices == closest[:, None]
    has_gain_error = (level_db > thresholds.gain_error_db) & (class_indices >= 0)
    scaled = shape * (1 + (widths - 1) / np.sqrt(live_count.clip(1)))
    penalty = thresholds.gain_error_penalty * np.minimum(level_db / thresholds.gain_error_db, 2)
    bounds = thresholds.competitor_factor * scaled + thresholds.competitor_margin
    gain_error_bounds = scaled + thresholds.gain_error_margin
    ratio = np.maximum(
        _find_min(scaled, is_own) / _find_min(bounds, ~is_own & ~has_gain_error),
        _find_min(scaled + penalty, is_own)
        / _find_min(gain_error_bounds, ~is_own & has_gain_error),
    )
    ratio /= 1 - thresholds.disagreement_weight * (1 - agreement[:, 0])
    ratio = np.where(ratio > 1, ratio**thresholds.competitor_exponent, ratio)
    novelty = np.maximum(_find_min(np.maximum(shape / agreement, level), is_own), ratio)
    shape_novelty = np.maximum(_find_min(shape / agreement, is_own), ratio)
    is_silent = (live_count <= thresholds.min_live_fraction * window_count)[:, 0]
    status = np.select([is_silent, novelty > 1, confidence < thresholds.min_confidence], [3, 1, 2])
    return status, closest, confidence, novelty, pooled, shape_novelty


def _find_min(values, where):
    return values.min(axis=1, where=where, initial=np.inf)
