"""The result of diagnosing one recording."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._outcomes import Status
from judder.signal.levels import Levels


@dataclass(frozen=True, eq=False)
class Timeline:
    """The classifier's output for each window of a recording.

    Attributes
    ----------
    starts : ndarray of int, shape (n_windows,)
        The first sample of each window, at the recording's own rate.
    length : int
        The samples in a window, at the same rate.
    probabilities : ndarray, shape (n_windows, n_classes)
        In the order of `Diagnoser.classes`. A window without a signal has zeros.
    live : ndarray of bool, shape (n_windows,)
        Whether every channel has a signal.
    """

    starts: NDArray[np.int64]
    length: int
    probabilities: NDArray[np.float32]
    live: NDArray[np.bool_]


@dataclass(frozen=True)
class SpectralLine:
    """A spectral peak that exceeds those of the healthy classes near its frequency.

    Attributes
    ----------
    channel : str
        The channel's name, or else its index.
    hz : float or None
        The frequency, or None without a sample rate.
    order : float or None
        The frequency in multiples of the shaft speed, or None without an `rpm` in the metadata.
    rise_db : float
        The amplitude above the healthy level.
    """

    channel: str
    hz: float | None
    order: float | None
    rise_db: float


@dataclass(frozen=True)
class Diagnosis:
    """The result of `Diagnoser.diagnose`.

    Attributes
    ----------
    path : str or None
        The recording's path.
    status : {"known", "unknown", "inconclusive", "no_signal"}
        "unknown" is unlike every trained class. "inconclusive" has too little or conflicting
        evidence for a label. "no_signal" is a dead sensor or a stopped machine.
    label : str or None
        The class if `status` is "known", and otherwise None.
    closest : str or None
        The most probable class. It is None only without a signal, like the next two.
    confidence : float or None
        The probability of `closest` among the trained classes, from 0 to 1.
    novelty : float or None
        The distance from `closest`. Above 1, the status is "unknown".
    warnings : tuple of str
        Sentences on clipping, dropouts, an untrained speed and parts that differ from the rest.
    probabilities : dict of str to float
        By class. It is empty without a signal.
    rms, peak : float
        About the mean, in the recording's unit. Like the next two, the maximum over `channels`.
    kurtosis : float or None
        3 for Gaussian noise, and None for a constant signal.
    velocity_rms : float or None
        In mm/s, or None without a suitable unit, a sample rate and a sufficient duration.
    line : SpectralLine or None
        The spectral peak that has grown most, if any. A recording labelled as a fault has None.
    channels : tuple of Levels
        The levels of each channel that the model uses.
    sample_rate : float or None
        The recording's, in Hz.
    n_windows : int
        The number of windows scored.
    model_id : str
        `Diagnoser.id`.
    timeline : Timeline
        The probabilities of each window.
    """

    path: str | None
    status: Status
    label: str | None
    closest: str | None
    confidence: float | None
    novelty: float | None
    warnings: tuple[str, ...]
    probabilities: dict[str, float]
    rms: float
    peak: float
    kurtosis: float | None
    velocity_rms: float | None
    line: SpectralLine | None
    channels: tuple[Levels, ...] = field(repr=False)
    sample_rate: float | None
    n_windows: int
    model_id: str
    timeline: Timeline = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return every field except `timeline`, as JSON-serializable values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.compare}
        return values | {
            "warnings": list(self.warnings),
            "probabilities": dict(self.probabilities),
            "line": self.line and asdict(self.line),
            "channels": [levels.to_dict() for levels in self.channels],
        }
