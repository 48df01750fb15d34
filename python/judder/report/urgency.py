"""The order in which a report shows diagnoses."""

import math

import numpy as np

from judder._outcomes import Failure
from judder.diagnosis.model import Model
from judder.diagnosis.result import Diagnosis
from judder.io.labels import states_fault
from judder.io.units import get_conversion_factor
from judder.report.page import SEVERITY_ORDER, Severity

# A verdict that is not healthy ranks with the faults from twice the healthy RMS. A failure is often
# "unknown", since it is more severe than the fault in the training set.
_URGENT_RISE_DB = 6.0


def get_severity(model: Model, result: Diagnosis | Failure) -> Severity:
    """Return the severity. If no class is healthy, a label that names no fault is neutral."""
    if isinstance(result, Failure) or result.label is None:
        return "uncertain"
    if result.label in model.healthy:
        return "healthy"
    return "fault" if model.healthy or states_fault(result.label) else "neutral"


def compute_rms_rise(model: Model, result: Diagnosis | Failure) -> float | None:
    """Return the largest rise of a channel's RMS over its mean in training, in dB.

    The reference is the healthy class with the highest RMS, or without one the class with the
    lowest. Return None without a signal.
    """
    if isinstance(result, Failure) or result.status == "no_signal":
        return None
    class_rms = np.sqrt(model.spectra.sum(axis=-1))  # (classes, channels)
    is_healthy = np.isin(model.classes, model.healthy)
    reference = class_rms[is_healthy].max(axis=0) if model.healthy else class_rms.min(axis=0)
    channels = zip(result.channels, model.input_spec.units, strict=True)
    rms = [levels.rms * get_conversion_factor(levels.unit, unit) for levels, unit in channels]
    ratio = np.max(rms / reference)
    return 20 * math.log10(ratio) if ratio > 0 else None


def compute_urgency_key(model: Model, result: Diagnosis | Failure) -> tuple[int, float]:
    """Return a sort key that is smallest for the most urgent result."""
    severity, rise_db = get_severity(model, result), compute_rms_rise(model, result)
    if isinstance(result, Failure) or rise_db is None:
        return SEVERITY_ORDER.index(severity), math.inf
    if severity != "healthy" and rise_db >= _URGENT_RISE_DB:
        severity = "fault"
    magnitude = (result.novelty or 0) if severity == "uncertain" else rise_db
    return SEVERITY_ORDER.index(severity), -magnitude
