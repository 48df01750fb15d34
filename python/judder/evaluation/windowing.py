"""`judder.windows`: conversion of recordings to the arrays that estimators take."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._validation import check_integer
from judder.diagnosis.sampling import wrap_recording
from judder.diagnosis.training import find_common_input_spec
from judder.evaluation.metadata import build_rows, list_recordings, load_recording
from judder.io import Recording
from judder.signal.framing import DEFAULT_WINDOW, WindowStream

logger = logging.getLogger(__name__)


def windows(
    recordings: Iterable[Recording] | Recording,
    *,
    length: int = DEFAULT_WINDOW,
    hop: int | None = None,
) -> tuple[NDArray[np.float32], NDArray[Any], Any]:
    """Cut recordings into windows at a common sample rate and unit, as a `Diagnoser` does.

    Parameters
    ----------
    recordings : Recording, Dataset or iterable of Recording
        The recordings. Those shorter than one window are skipped with a logged warning.
    length : int, default 2048
        The window length, in samples at the common rate.
    hop : int, optional
        The distance between window starts, in samples at the common rate. Defaults to `length`.

    Returns
    -------
    X : ndarray of float32, shape (n_windows, length) or (n_windows, n_channels, length)
        The windows. A single channel has no channel axis.
    y : ndarray, shape (n_windows,)
        The label of each window.
    metadata : pandas.DataFrame of n_windows rows
        Each window's `recording` (an index), `path`, `start` and `stop` (in that recording's own
        samples), and the recording's metadata. Pass it to a splitter as `groups=`.
        ``metadata.attrs["sample_rate"]`` is the sample rate of `X`, in Hz.

    Raises
    ------
    ValueError
        If `length` or `hop` is not a positive integer, no recording is as long as a window, or
        the recordings are unreadable or have incompatible channels or units.

    Examples
    --------
    >>> import judder
    >>> recording = judder.datasets.simulate("outer", duration=1)
    >>> X, y, metadata = judder.windows(recording, length=4000, hop=2000)
    >>> X.shape, metadata["start"].tolist()
    ((5, 4000), [0, 2000, 4000, 6000, 8000])
    """
    import pandas as pd

    length = check_integer("length", length)
    hop = check_integer("hop", length if hop is None else hop)
    recordings = [load_recording(item) for item in list_recordings(recordings)]
    wrapped = [wrap_recording(recording, index) for index, recording in enumerate(recordings)]
    long_enough = [excerpt for excerpt in wrapped if excerpt.sample_count >= length]
    input_spec = find_common_input_spec(long_enough or wrapped, length, hop)

    batches: list[NDArray[np.floating]] = []
    resampling_ratios = np.ones(len(recordings))  # input samples per output sample
    for index, recording in enumerate(recordings):
        if recording.samples.shape[1] < length:
            batches.append(np.empty((0, input_spec.n_channels, length)))
        else:
            stream = WindowStream.from_recording(recording, input_spec)
            batches.append(stream.push(recording.samples, last=True))
            resampling_ratios[index] = stream.resampling_ratio
        if not len(batches[-1]):
            logger.warning("Skipped %s: it is shorter than a window.", recording.name)
    window_counts = [len(batch) for batch in batches]
    if not any(window_counts):
        raise ValueError(f"No recording is as long as length={length}. Pass a smaller length.")
    X = np.concatenate(batches, dtype=np.float32)

    recording_indices = np.repeat(range(len(recordings)), window_counts)
    table = pd.DataFrame(build_rows(recordings)).drop(columns="_channels")
    metadata = table.take(recording_indices).reset_index(drop=True)
    sample_count, begin, end = (metadata.pop(c).to_numpy() for c in ("_length", "_begin", "_end"))
    offsets = hop * np.concatenate([np.arange(count) for count in window_counts])
    ratio = resampling_ratios[recording_indices]
    start = np.rint(offsets * ratio).astype(np.int64)
    stop = np.minimum(np.rint((offsets + length) * ratio).astype(np.int64), sample_count)
    sample_extent = (end - begin) / sample_count  # on the time axis of the window's source
    metadata["_begin"] = begin + start * sample_extent
    metadata["_end"] = np.minimum(begin + stop * sample_extent, 1)
    metadata["start"], metadata["stop"] = start, stop
    metadata.attrs["sample_rate"] = input_spec.sample_rate
    y = np.array([recording.label for recording in recordings])[recording_indices]
    return X[:, 0] if input_spec.n_channels == 1 else X, y, metadata
