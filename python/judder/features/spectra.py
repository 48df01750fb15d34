"""Magnitude spectra and spectrograms of windows."""

from typing import Any

from numpy.typing import ArrayLike

from judder._arrays import Float32Array
from judder._validation import check_integer
from judder.backend import DeviceArray
from judder.features.batch import apply_kernel


def spectrum(windows: ArrayLike, *, device: str | None = None) -> Float32Array:
    """Compute the magnitude spectrum: the first `time // 2` bins of `abs(rfft(windows))`.

    Parameters
    ----------
    windows : array-like of shape (..., time)
        Real samples. No taper is applied.
    device : {"cpu", "cuda"} or None, default=None
        Where to compute. None means the device that holds `windows`.

    Returns
    -------
    float32 array of shape (..., time // 2)
        Bin k lies at `k * sample_rate / time` Hz, and a sine of amplitude 1 reads `time / 2`. A
        window with NaN or infinity has no finite bin. A GPU array gives a GPU array.

    Raises
    ------
    ValueError
        If `windows` is not real or has no samples on its last axis.

    Examples
    --------
    >>> import numpy as np
    >>> from judder import features
    >>> magnitudes = features.spectrum(np.sin(2 * np.pi * 50 * np.arange(1024) / 1024))
    >>> magnitudes.shape, int(magnitudes.argmax()), round(float(magnitudes.max()))
    ((512,), 50, 512)
    """
    return apply_kernel(windows, device, lambda backend, batch: backend.spectrum(batch))


def stft(
    windows: ArrayLike, segment: int = 64, hop: int = 32, *, device: str | None = None
) -> Float32Array:
    """Compute the magnitude of the short-time Fourier transform, with Hann-tapered frames.

    It equals `abs(scipy.signal.stft(windows, nperseg=segment, noverlap=segment - hop)[2])`.

    Parameters
    ----------
    windows : array-like of shape (..., time)
        Real samples.
    segment : int, default=64
        Samples per frame, from 1 to `time`.
    hop : int, default=32
        Samples from one frame to the next. Frame j is centred on sample `j * hop`.
    device : {"cpu", "cuda"} or None, default=None
        Where to compute. None means the device that holds `windows`.

    Returns
    -------
    float32 array of shape (..., segment // 2 + 1, frames)
        Bin k lies at `k * sample_rate / segment` Hz, and a sine of amplitude 1 reads 0.5. A frame
        with NaN or infinity has no finite bin. A GPU array gives a GPU array.

    Raises
    ------
    ValueError
        If `windows` is not real or is shorter than `segment`, or if `segment` or `hop` is not a
        positive integer.

    Examples
    --------
    >>> import numpy as np
    >>> from judder import features
    >>> features.stft(np.zeros((4, 1024)), segment=128, hop=64).shape
    (4, 65, 17)
    """
    segment, hop = check_integer("segment", segment), check_integer("hop", hop)

    def compute_stft(backend: Any, batch: DeviceArray) -> DeviceArray:
        if segment > (length := batch.shape[-1]):
            raise ValueError(
                f"segment={segment} does not fit windows of {length} samples. "
                f"Pass a segment from 1 to {length}, and put time on the last axis."
            )
        return backend.stft(batch, segment, hop)

    return apply_kernel(windows, device, compute_stft)
