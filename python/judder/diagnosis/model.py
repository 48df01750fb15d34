"""A trained model: it scores windows, and computes a verdict from any sum of their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float64Array, check_arrays
from judder._outcomes import Status
from judder.backend import cpu
from judder.diagnosis.classifier import Classifier, EstimatorSpec
from judder.diagnosis.novelty.prototypes import NOISE, Novelty, Prototypes
from judder.diagnosis.spectral_lines import LineMask
from judder.features import band_features
from judder.signal.framing import InputSpec

STATUSES: tuple[Status, ...] = "known", "unknown", "inconclusive", "no_signal"
KNOWN, UNKNOWN, INCONCLUSIVE, NO_SIGNAL = range(4)


@dataclass(frozen=True)
class DecisionThresholds:
    """The thresholds that turn evidence into a verdict. Each model file stores its own.

    Distances and margins are between spectral shapes, in units of a prototype's tolerance.
    """

    effective_sample_size: float = 3  # errors are correlated: many windows count as this many
    min_confidence: float = 0.6
    min_live_fraction: float = 0.2  # of the windows
    # A class is rejected if its distance exceeds factor * another class's distance + margin.
    competitor_factor: float = 1.0
    competitor_margin: float = 0.08
    # If the other class's level is off by gain_error_db, a wrong gain may have misled the
    # classifier, and gain_error_margin applies instead.
    gain_error_db: float = 3
    gain_error_margin: float = 0.06
    max_distance: float = 1.5  # votes for a more distant class are discarded
    min_support_fraction: float = 0.1  # of the votes: if fewer would remain, none is discarded
    # Format 1 lacks these three, so their defaults disable them. `train_model` sets them.
    gain_error_penalty: float = 0  # added to a class's distance per gain_error_db of level error
    disagreement_weight: float = 0  # 0 to 1: how far split votes favour the other classes
    competitor_exponent: float = 1  # on the novelty above 1 that a nearer class or noise causes


class WindowScores(NamedTuple):
    """A row for each window."""

    probabilities: Float64Array  # (n, classes), a view of the evidence; zeros where not live
    live: NDArray[np.bool_]  # (n,): every channel has a signal
    variance: Float64Array  # (n, channels): NaN where a sample is not finite, 0 for a dropout
    evidence: Float64Array  # (n, evidence_size): sufficient statistics, so rows can be summed


class Verdicts(NamedTuple):
    """A row for each run of windows. Where the status is no_signal, the rest is undefined."""

    status: NDArray[np.int64]  # index into STATUSES
    closest: NDArray[np.intp]  # index into the classes
    confidence: Float64Array
    novelty: Float64Array  # above 1 is unknown
    probabilities: Float64Array
    shape_novelty: Float64Array  # the novelty with the level ignored


@dataclass(frozen=True, eq=False)
class Model:
    """The immutable result of training, and the content of a model file."""

    id: str
    input_spec: InputSpec
    classes: tuple[str, ...]
    classifier: Classifier | None  # None with one class
    estimator_spec: EstimatorSpec | None  # of the estimator, if it is one of judder's and was given
    novelty: Novelty
    thresholds: DecisionThresholds
    gain: Float64Array  # (channels,): brings the training set near an RMS of 1
    min_variance: Float64Array  # (channels,): a window with no more variance has no signal
    spectra: Float64Array  # (classes, channels, window // 2), from `compute_power_spectrum`
    mixed_rates: bool  # whether no training recording had the rate of `input_spec`
    rpm: tuple[float, float] | None  # the range seen in training
    healthy: tuple[str, ...]  # the classes that are no fault
    line_masks: tuple[LineMask, ...]  # by increasing length
    max_healthy_clipping: float  # a larger fraction of clipped samples can hide a fault's impacts
    unreliable: tuple[str, ...] = ()  # classes that validated at chance, and are never a label

    def __post_init__(self) -> None:
        channel_count, class_count = self.input_spec.n_channels, len(self.classes)
        spectra = np.float64, (class_count, channel_count, self.input_spec.window // 2)
        per_channel = np.float64, (channel_count,)
        check_arrays(self, gain=per_channel, min_variance=per_channel, spectra=spectra)
        unclipped_classes = set(self.novelty.class_indices[~self.novelty.is_clipped].tolist())
        mask_shapes = {mask.peaks.shape[:2] for mask in self.line_masks}
        classifier_classes = getattr(self.classifier, "classes", self.classes)
        is_valid = {
            "id": isinstance(self.id, str),
            "classes": all(isinstance(label, str) for label in self.classes),
            "classifier": (self.classifier is None) == (class_count == 1)
            and np.array_equal(classifier_classes, self.classes),
            "estimator_spec": isinstance(self.estimator_spec, EstimatorSpec | None),
            "novelty": unclipped_classes - {NOISE} == set(range(class_count))
            and len(self.novelty.axes) == channel_count,
            "rpm": self.rpm is None or np.isfinite(self.rpm).tolist() == [True, True],
            "healthy": set(self.healthy) <= set(self.classes),
            "line_masks": mask_shapes == {(class_count, channel_count)}
            and self.line_masks[0].limits.any(axis=(1, 2)).all(),
            "max_healthy_clipping": 0 <= self.max_healthy_clipping <= 2,
            "unreliable": set(self.unreliable) <= set(self.classes),
        }
        if invalid := ", ".join(name for name in is_valid if not is_valid[name]):
            raise ValueError(f"Model has invalid fields for {class_count} classes: {invalid}.")

    @property
    def evidence_size(self) -> int:
        """The window count, the live count, the probabilities and each channel's summaries."""
        return 2 + len(self.classes) + self.input_spec.n_channels * len(self.novelty.feature_groups)

    def score_windows(self, windows: NDArray[np.floating]) -> WindowScores:
        """Score each of (n, channels, window) from a `WindowStream`, independently."""
        centred, variance = cpu.centre(windows, self.gain)
        # The kernel is called directly, as `features.views` would validate its input again.
        rows = cpu.views(centred, *band_features.get_feature_plan(self.input_spec.window))
        features = rows.reshape(*variance.shape, rows.shape[1])
        if self.classifier is None or not len(windows):
            probabilities = np.ones((len(windows), len(self.classes)))
        elif hasattr(self.classifier, "predict_from_features"):
            probabilities = self.classifier.predict_from_features(features)
        else:
            probabilities = np.ascontiguousarray(self.classifier.probabilities(centred), np.float64)
        groups = self.novelty.feature_groups
        evidence, live = cpu.evidence(features, groups, probabilities, variance, self.min_variance)
        return WindowScores(evidence[:, 2 : 2 + len(self.classes)], live, variance, evidence)

    def compute_verdicts(self, evidence: Float64Array, is_clipped: bool = False) -> Verdicts:
        """Return the verdict on each row of (m, evidence_size), a sum of windows' evidence."""
        return Verdicts(*cpu.judge(evidence, self.prototypes[is_clipped], self.thresholds))

    @cached_property
    def prototypes(self) -> tuple[Prototypes, Prototypes]:
        """For a signal that is not clipped, and for one that is."""
        return self.novelty.select_prototypes(False), self.novelty.select_prototypes(True)
