"""The baseline: an efficient pipeline in NumPy, SciPy and scikit-learn, as functions and a script.

It stays in float32, works in batches that fit the cache and imports only what each step needs. Its
classifier is a logistic regression on judder's views. It has no input validation, no novelty
detection and no noise augmentation.
"""

import json
import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np

RATE, RPM = 12_000, 1490
ORDERS = {"inner": 5.4152, "outer": 3.5848, "ball": 4.7135}
BATCH_SAMPLES = 1 << 19
MAX_TRAINING_SAMPLES = 1 << 25  # the same limit as a Diagnoser


def compute_spectrum(X):
    import scipy.fft

    return np.abs(scipy.fft.rfft(_as_float32(X), workers=-1)[..., : X.shape[-1] // 2])


def compute_stft(X):
    X = np.pad(_as_float32(X), [(0, 0)] * (X.ndim - 1) + [(32, 32 + -X.shape[-1] % 32)])
    return _compute_frame_spectra(X).swapaxes(-1, -2)


def compute_views(X):
    import scipy.fft

    taper, warped_edges, uniform_edges = _get_feature_plan(X.shape[-1])
    X = _as_float32(X)
    X = X - X.mean(axis=-1, keepdims=True)
    rms = np.sqrt(np.einsum("...t,...t->...", X, X) / X.shape[-1])[..., None]
    bins = np.abs(scipy.fft.rfft(X * taper, workers=-1)) / rms
    frames = np.sort(_compute_frame_spectra(X), axis=-2)
    ranks = np.round(np.multiply((0.1, 0.25, 0.5, 0.75, 0.9, 1), frames.shape[-2] - 1)).astype(int)
    quantiles = frames[..., ranks, :].reshape(*X.shape[:-1], -1)
    parts = (
        _compute_band_means(bins, warped_edges),
        np.sqrt(_compute_band_means(bins**2, uniform_edges)),
        quantiles,
    )
    return np.log(np.concatenate(parts, axis=-1) + 1e-6)


def _as_float32(X):
    return np.ascontiguousarray(X, np.float32)


def _compute_frame_spectra(X):
    import scipy.fft

    frames = np.lib.stride_tricks.sliding_window_view(X, 64, axis=-1)[..., ::32, :]
    taper = np.hanning(65)[:-1].astype(np.float32) / 32
    return np.abs(scipy.fft.rfft(frames * taper, workers=-1))


def _compute_band_means(bins, edges):
    return np.add.reduceat(bins, edges[:-1], axis=-1) / np.diff(edges).astype(np.float32)


@cache
def _get_feature_plan(length):
    def compute_edges(count, warp):
        k = np.arange(min(count, length // 2) + 1)
        rounded = np.round(length // 2 * (k / k[-1]) ** warp).astype(int)
        return 1 + k + np.maximum.accumulate(rounded - k)

    ramp = np.minimum(np.arange(length), length - np.arange(length)) / (0.05 * length)
    taper = np.sin(np.pi / 2 * np.minimum(ramp, 1)) ** 2
    return (
        (taper / np.linalg.norm(taper)).astype(np.float32),
        compute_edges(128, 2),
        compute_edges(256, 1),
    )


def map_batches(function, X):
    step = max(1, BATCH_SAMPLES // X[0].size)
    parts = [function(X[start : start + step]) for start in range(0, len(X), step)]
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def compute_features(X):
    return map_batches(compute_views, X).reshape(len(X), -1)


def make_classifier():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), LogisticRegression())


def fit_classifier(X, y):
    return make_classifier().fit(compute_features(X), y)


def predict_probabilities(model, X):
    return map_batches(lambda batch: model.predict_proba(compute_features(batch)), X)


def read_samples(path):
    """Return (channels, time) samples."""
    if path.endswith(".npy"):
        return np.load(path).T
    if path.endswith(".wav"):
        import scipy.io.wavfile

        return np.atleast_2d(scipy.io.wavfile.read(path)[1].T) * np.float32(2**-15)
    if path.endswith(".mat"):
        import scipy.io

        return scipy.io.loadmat(path)["signal"].T
    import pandas as pd

    return pd.read_csv(path, header=None).to_numpy().T


def cut_windows(samples, length, rate=RATE):
    if rate != RATE:
        import scipy.signal

        samples = scipy.signal.resample_poly(samples, RATE, rate, axis=-1)
    truncated = samples[:, : samples.shape[1] // length * length]
    return truncated.reshape(len(samples), -1, length).swapaxes(0, 1)


def make_training_set(signals, length, rate=RATE, max_samples=MAX_TRAINING_SAMPLES):
    """Return windows, labels and signal indices from (samples, label) pairs.

    Windows are subsampled evenly to at most about `max_samples` samples in total.
    """
    window_sets, labels = zip(
        *((cut_windows(samples, length, rate), label) for samples, label in signals), strict=True
    )
    step = -(-sum(windows.size for windows in window_sets) // max_samples)
    window_sets = [windows[::step] for windows in window_sets]
    groups = np.repeat(range(len(window_sets)), [len(windows) for windows in window_sets])
    return np.concatenate(window_sets, dtype=np.float32), np.array(labels)[groups], groups


def cross_validate(X, y, groups, fold_count=5, max_splits=None):
    """Return the accuracy on held-out recordings. Features are computed once for all folds."""
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_score

    fold_count = min(fold_count, len(set(groups)) // len(set(y)))
    splits = list(StratifiedGroupKFold(fold_count).split(X, y, groups))[:max_splits]
    return cross_val_score(make_classifier(), compute_features(X), y, cv=splits).mean()


def compute_levels(samples):
    levels = []
    for row in samples:
        mean, sums = row.mean(dtype=np.float64), np.zeros(2)
        for start in range(0, len(row), BATCH_SAMPLES):
            squares = np.square(row[start : start + BATCH_SAMPLES] - np.float32(mean))
            sums += squares.sum(), squares @ squares
        variance, fourth_moment = sums / len(row)
        peak = max(row.max() - mean, mean - row.min())
        levels.append({"rms": variance**0.5, "peak": peak, "kurtosis": fourth_moment / variance**2})
    return levels


def diagnose_signal(model, samples, length, rate=RATE):
    probabilities = predict_probabilities(model, cut_windows(samples, length, rate)).mean(axis=0)
    return {
        "closest": str(model.classes_[probabilities.argmax()]),
        "channels": compute_levels(samples),
    }


def classify_stream(model, chunks, length):
    """Yield the label of each window of (streams, channels, time) chunks once it is complete."""
    pending_chunks, pending_length = [], 0
    for chunk in chunks:
        pending_chunks.append(chunk)
        if (pending_length := pending_length + chunk.shape[-1]) >= length:
            signal, end = np.concatenate(pending_chunks, axis=-1), pending_length // length * length
            windows = signal[..., :end].reshape(*signal.shape[:2], -1, length).swapaxes(1, 2)
            probabilities = predict_probabilities(
                model, windows.reshape(-1, signal.shape[1], length)
            )
            yield from model.classes_[probabilities.argmax(axis=1)].tolist()
            pending_chunks, pending_length = [signal[..., end:]], pending_length - end


def screen_signal(samples, rate):
    """Return the fault with the highest harmonics in a textbook single-band envelope spectrum."""
    import scipy.signal

    band_filter = scipy.signal.butter(4, (2000, 5000), "bandpass", fs=rate, output="sos")
    filtered = scipy.signal.sosfilt(band_filter.astype(np.float32), _as_float32(samples))
    envelope = np.abs(scipy.signal.hilbert(filtered))
    frequencies, power = scipy.signal.welch(
        envelope, rate, nperseg=min(2 * rate, envelope.shape[1])
    )

    def get_log_peak(frequency):
        return np.log(power[:, abs(frequencies - frequency) < 0.02 * frequency].max())

    scores = {
        fault: sum(get_log_peak(harmonic * order * RPM / 60) for harmonic in (1, 2, 3))
        for fault, order in ORDERS.items()
    }
    return max(scores, key=scores.get)


def main(command, length, *paths):
    """Print JSON Lines. A file's directory is its label, and the model is plain.pickle."""
    length, model_path = int(length), Path("plain.pickle")
    if command in ("train", "evaluate"):
        X, y, groups = make_training_set(
            ((read_samples(path), Path(path).parent.name) for path in paths), length
        )
        accuracy = cross_validate(X, y, groups, max_splits=1 if command == "train" else 5)
        print(json.dumps({"accuracy": accuracy}))
        if command == "train":
            model_path.write_bytes(pickle.dumps(fit_classifier(X, y)))
        return
    model = pickle.loads(model_path.read_bytes()) if command in ("diagnose", "monitor") else None
    if command == "monitor":
        for label in classify_stream(model, _read_stdin_chunks(*paths), length):
            print(json.dumps({"closest": label}))
        return
    process_samples = {
        "diagnose": lambda samples: diagnose_signal(model, samples, length),
        "screen": lambda samples: {"label": screen_signal(samples, RATE)},
        "inspect": lambda samples: {"channels": compute_levels(samples)},
    }[command]
    for path in paths:
        print(json.dumps(process_samples(read_samples(path))))


def _read_stdin_chunks(format):
    if format == "text":
        blocks = iter(lambda: sys.stdin.readlines(1 << 20), [])
        return (np.loadtxt(lines)[None, None] for lines in blocks)
    blocks = iter(lambda: sys.stdin.buffer.read(1 << 20), b"")
    return (np.frombuffer(block, format)[None, None] for block in blocks)


if __name__ == "__main__":
    main(*sys.argv[1:])
