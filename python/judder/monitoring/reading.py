"""What a Monitor says as each window ends."""

from typing import Any, NamedTuple

from judder._outcomes import Status


class Reading(NamedTuple):
    """The verdict as a window ends, pooled over the last few. Fields are as in `Diagnosis`."""

    stream: int
    offset: int  # the window's first sample, counted from the stream's first, at its own rate
    length: int
    status: Status
    label: str | None
    closest: str | None
    confidence: float | None
    novelty: float | None
    probabilities: dict[str, float]  # of this window alone
    alarm: bool
    warnings: tuple[str, ...]
    model_id: str
    sensor_alarm: bool
    rms: float | None  # of this window alone; None if it has lost samples
    velocity_rms: float | None  # of the last complete segment

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"warnings": list(self.warnings)}
