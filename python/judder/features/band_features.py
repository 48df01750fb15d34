"""Band features: logarithmic features of a window that are nearly invariant to time shifts."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from judder._arrays import Float32Array, IndexArray
from judder.features.batch import apply_kernel

TUKEY_FRACTION = 0.1  # of the window that is tapered
STFT_SEGMENT = 64  # samples
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)


class FeaturePlan(NamedTuple):
    """The arguments of the band feature kernel for one window length."""

    taper: Float32Array
    bands: IndexArray  # (bands, 3): first bin, one past the last bin, exponent of the power mean
    segment: int  # of the STFT, in samples
    hop: int
    ranks: IndexArray  # the indices of QUANTILES among the sorted frames

    @property
    def features(self) -> int:
        """The number of features per channel."""
        return len(self.bands) + len(self.ranks) * (self.segment // 2 + 1)


def views(windows: ArrayLike, *, device: str | None = None) -> Float32Array:
    """Compute the shift-invariant band features that the default model reads.

    After the window's mean is subtracted, they are the natural logarithms of

    - the mean magnitude in 128 bands that widen with frequency, relative to the window's RMS;
    - the RMS magnitude in 256 equal bands, relative to the window's RMS;
    - six quantiles over time of each of the 33 STFT bins, which retain the window's level.

    Parameters
    ----------
    windows : array-like of shape (..., time)
        Real samples, at least 2 per window.
    device : {"cpu", "cuda"} or None, default=None
        Where to compute. None means the device that holds `windows`.

    Returns
    -------
    float32 array of shape (..., 582)
        Windows under 512 samples have fewer features. A constant window gives finite features, and
        one with NaN or infinity gives only NaN. A GPU array gives a GPU array.

    Raises
    ------
    ValueError
        If `windows` is not real or has fewer than 2 samples on its last axis.

    Examples
    --------
    >>> import numpy as np
    >>> from judder import features
    >>> features.views(np.random.default_rng(0).normal(size=(4, 2048))).shape
    (4, 582)
    """
    return apply_kernel(
        windows, device, lambda backend, x: backend.views(x, *get_feature_plan(x.shape[-1]))
    )


@lru_cache(maxsize=8)
def get_feature_plan(length: int) -> FeaturePlan:
    """Return the taper, bands and quantile ranks of `views` for windows of `length` samples."""
    if length < 2:
        raise ValueError(f"windows need 2+ samples, not {length}. Put time on the last axis.")
    indices = np.arange(length)
    ramp = np.minimum(indices, length - indices) / (TUKEY_FRACTION * length / 2)
    tukey = np.sin(np.pi / 2 * np.minimum(ramp, 1)) ** 2
    widening_bands = _make_bands(length // 2, 128, warp=2, exponent=1)
    equal_bands = _make_bands(length // 2, 256, warp=1, exponent=2)
    segment = min(STFT_SEGMENT, length)
    hop = segment // 2
    return FeaturePlan(
        taper=(tukey / np.linalg.norm(tukey)).astype(np.float32),
        bands=np.vstack([widening_bands, equal_bands]),
        segment=segment,
        hop=hop,
        ranks=np.round(np.multiply(QUANTILES, (length - segment) // hop)).astype(np.int64),
    )


def _make_bands(bin_count: int, band_count: int, *, warp: int, exponent: int) -> IndexArray:
    """Split bins 1 to `bin_count` at the fractions (k / band_count)^warp, with no band empty."""
    band_count = min(band_count, bin_count)
    k = np.arange(band_count + 1)
    edges = 1 + k + np.maximum.accumulate(np.round(bin_count * (k / band_count) ** warp) - k)
    return np.column_stack([edges[:-1], edges[1:], np.full(band_count, exponent)]).astype(np.int64)
