"""The evidence from outside a model's windows that can withhold a label.

`diagnose` and `Monitor` both pass it to `decide_status` in csrc/cpu/decision.hpp.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array
from judder._outcomes import Status
from judder.backend import cpu
from judder.diagnosis.changes import NOVEL
from judder.diagnosis.model import STATUSES, Model, Verdicts
from judder.diagnosis.novelty.profiles import compute_evidence
from judder.diagnosis.spectral_lines import Line, LineDetector, get_segment_lengths
from judder.features.resampling import Signal
from judder.signal.velocity import round_velocity_rpm

MIN_CLIPPED_FRACTION = 1e-3  # of the samples: less clipping does not change the novelty features
_RUNNING_VARIANCE_RATIO = 100  # over `Model.min_variance`: half the RMS of the quietest class
_MAX_SPEED_DEVIATION = 0.05  # beyond the trained range; an induction motor's slip is less


class Decider:
    """Withholds the labels of `model` that evidence from outside its windows contradicts."""

    def __init__(self, model: Model, healthy: Sequence[str]) -> None:
        self.model = model
        self.is_healthy = [label in healthy for label in model.classes]
        self.is_unreliable = [label in model.unreliable for label in model.classes]
        self.segment_lengths = get_segment_lengths(model.input_spec, model.rpm)
        self._line_detectors: dict[tuple[int, int], LineDetector] = {}

    def decide_status(
        self, verdict: Verdicts, rpm: float | None, line: Line | None, may_have_fault: bool
    ) -> tuple[Status, float]:
        """Return the final status and novelty of the one row of `verdict`."""
        closest = verdict.closest[0]
        status, novelty = cpu.decide_status(
            verdict.status[0],
            verdict.novelty[0],
            is_healthy=self.is_healthy[closest],
            is_unreliable=self.is_unreliable[closest],
            speed_novelty=self.compute_speed_novelty(rpm),
            line_novelty=line.novelty if line else 0,
            may_have_fault=may_have_fault,
        )
        return STATUSES[status], novelty

    def find_live_channel_faults(
        self, windows: Signal, variance: Float64Array
    ) -> NDArray[np.bool_]:
        """Return whether each window has a dead channel, and running ones unlike healthy classes.

        The classifier needs every channel, so only novelty can judge such a window.
        """
        model = self.model
        is_live = variance > model.min_variance
        is_running = variance > _RUNNING_VARIANCE_RATIO * model.min_variance
        is_partial = (
            is_live.any(axis=1) & ~is_live.all(axis=1) & (is_running == is_live).all(axis=1)
        )
        is_faulty = np.zeros(len(windows), bool)
        for channels in np.unique(is_live[is_partial], axis=0):
            rows = is_partial & (is_live == channels).all(axis=1)
            centred = cpu.centre(windows[rows][:, channels], model.gain[channels])[0]
            prototypes = model.prototypes[0].select_channels(
                channels, np.flatnonzero(self.is_healthy)
            )
            verdicts = cpu.judge(compute_evidence(centred), prototypes, model.thresholds)
            is_faulty[rows] = cpu.classify_part(*verdicts[:4]) == NOVEL
        return is_faulty

    def compute_speed_novelty(self, rpm: float | None) -> float:
        """Return a value above 1 if `rpm` is too far outside the trained range to give a label."""
        if rpm is None or self.model.rpm is None:
            return 0
        low, high = self.model.rpm
        nearest = min(max(rpm, low), high)
        return abs(rpm - nearest) / (_MAX_SPEED_DEVIATION * (max(abs(rpm), abs(nearest)) or 1))

    def get_velocity_rpm(self, rpm: float | None) -> float | None:
        """Return the speed that selects the velocity's band: `rpm`, or the slowest in training."""
        return round_velocity_rpm(self.model.rpm[0] if rpm is None and self.model.rpm else rpm)

    def get_line_detector(self, length: int, min_bin: int = 2) -> LineDetector:
        """Return the detector of the healthy classes, for one of `segment_lengths`.

        A sensor's drift leaks into bin 1, so lines are by default searched from bin 2.
        """
        if (length, min_bin) not in self._line_detectors:
            class_indices = np.flatnonzero(self.is_healthy).tolist()
            detector = LineDetector(self.model.line_masks, class_indices, length, min_bin)
            self._line_detectors[length, min_bin] = detector
        return self._line_detectors[length, min_bin]
