"""The result of screening one recording."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from judder._outcomes import Status
from judder.features.envelope import EnvelopeSpectra
from judder.machine.bearing import Bearing


@dataclass(frozen=True)
class Evidence:
    """The peaks of the envelope spectrum at one repetition rate, in their clearest band.

    Attributes
    ----------
    hz : float
        The repetition rate.
    order : float
        The impacts per revolution of the shaft.
    depth : float
        The modulation depth of the band: the geometric mean over the harmonics.
    harmonics : tuple of float
        The level of each harmonic, in dB above the noise floor.
    sidebands : float
        The mean level of their sidebands, in dB above the noise floor.
    channel : str
        The channel's name, or else its index.
    band : tuple of (float, float)
        The demodulated band, in Hz.
    whitened : bool
        Whether the band was whitened first.
    row : int
        The index of the band in `Screening.spectra`.
    """

    hz: float
    order: float
    depth: float
    harmonics: tuple[float, ...]
    sidebands: float
    channel: str
    band: tuple[float, float]
    whitened: bool
    row: int = field(repr=False)


@dataclass(frozen=True)
class Screening:
    """The result of `screen`.

    Attributes
    ----------
    path : str or None
        The recording's path.
    status : {"known", "unknown", "inconclusive", "no_signal"}
        "unknown" means impacts at no fault order of `bearing`.
    label : {"healthy", "inner", "outer", "ball"} or None
        None unless `status` is "known". "healthy" means only that no bearing fault was found.
    summary : str
        The reason for the status and, if that is "inconclusive", what is needed.
    bearing : Bearing
        The bearing that was assumed.
    rpm : float or None
        The shaft speed that was used, or None if the recording was not analysed.
    rpm_confirmed : bool
        Whether the shaft's harmonics confirm `rpm`.
    evidence : dict of str to Evidence
        The strongest peaks near the order of each fault, present or not. The key "unknown" has
        those of impacts at another rate.
    warnings : tuple of str
        Sentences on the speed, on clipped or dead channels, and on weak evidence.
    spectra : EnvelopeSpectra or None
        The envelope spectra that were searched.
    """

    path: str | None
    status: Status
    label: str | None
    summary: str
    bearing: Bearing
    rpm: float | None = None
    rpm_confirmed: bool = False
    evidence: dict[str, Evidence] = field(default_factory=dict, repr=False)
    warnings: tuple[str, ...] = ()
    spectra: EnvelopeSpectra | None = field(default=None, repr=False, compare=False)

    @property
    def verdict(self) -> str:
        """The label or the status as a short phrase, such as "Inner race fault"."""
        return _VERDICT_PHRASES[self.label or self.status]

    def to_dict(self) -> dict[str, Any]:
        """Return every field except `spectra`, as JSON-serializable values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.compare}
        return values | {
            "bearing": self.bearing.orders,
            "evidence": {name: asdict(peaks) for name, peaks in self.evidence.items()},
            "warnings": list(self.warnings),
        }


_VERDICT_PHRASES = {
    "healthy": "No bearing fault found",
    "inner": "Inner race fault",
    "outer": "Outer race fault",
    "ball": "Ball or roller fault",
    "unknown": "Unknown impacts",
    "inconclusive": "Inconclusive",
    "no_signal": "No signal",
}
