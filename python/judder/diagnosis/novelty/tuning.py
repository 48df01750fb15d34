"""The tuned constants of novelty detection.

They were chosen on the tasks of benchmarks/verdicts.py other than `held-out`; see docs/accuracy.md.
A model file stores their results, so a change affects only newly trained models.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class NoveltyTuning:
    """A detector is a model of one class. A margin is a factor on a variance."""

    # Profiles. floor_band_count + tone_band_count + impulse_band_count must be a multiple of 16.
    max_frequency: float = 7 / 8  # of Nyquist: above it, anti-alias filters differ
    floor_band_count: int = 28
    tone_band_count: int = 13
    impulse_band_count: int = 7
    tone_weight: float = 0.5  # on dB: load changes tones most
    impulse_weight: float = 2.0  # on dB: load changes impulsiveness least

    # Operating conditions
    max_condition_count: int = 16  # per class, which bounds the cost of a verdict
    windows_per_condition: int = 8  # at least, on average, so that each mean is usable
    cluster_radius: float = 0.5  # of default_drift_db: a more distant block starts a condition
    cluster_level_weight: float = 0.25  # on dB of level, whose tolerance is wider than the shape's

    # Sampling variance
    min_recording_windows: int = 4  # with fewer, residuals are taken from the class mean
    min_scatter: float = 0.5  # of white noise's variance: a few windows can underestimate it
    prior_window_count: int = 8  # weight of the pooled scatter in that of each prototype
    scatter_margin: float = 3.0  # between windows, so that nearly every single window passes
    level_scatter_margin: float = 3  # in addition: one value has a longer tail than a mean of many
    block_margin: float = 2.0  # between the blocks of one condition

    # Drift: the change of a profile with load or speed
    default_drift_db: float = 2.0  # RMS; a new load moves a profile of CWRU by 1.2 to 1.4 dB
    min_drift_db: float = 0.5  # later parts of one recording of HIT or JNU differ by 0.35 dB
    max_detector_drift_db: float = 3.6  # with several classes, the maximum is the default
    channel_factors: tuple[float, ...] = (1, 1.12, 1.25)  # for 1, 2, more: the worst one counts
    drift_margin: float = 3.0  # on the mean squared difference between neighbouring conditions
    prior_pair_count: int = 1  # weight of the default drift, in pairs of conditions
    detector_prior_pair_count: int = 4  # larger, as no other class bounds a detector's drift
    gap_quantile: float = 0.25  # of the distances from each condition to the nearest other class
    gap_fraction: float = 0.55  # of that quantile: the largest drift, so unseen classes lie outside
    impulse_drift_db: float = 0.5  # load gives no impacts to a smooth machine, so impulsiveness
    impulse_drift_fraction: float = 0.25  # drifts by at most dB + fraction * its own value
    level_drift_db: float = 9.0  # accepts a gain error of 2, and rejects one of 9.81
    detector_level_drift_db: float = 4.5  # smaller, as a raised level is a symptom

    # Augmentation and noise prototypes
    augmented_window_count: int = 32  # per prototype, which bounds the cost of a fit
    snrs_db: tuple[float, ...] = (30, 24, 19, 15, 11, 8, 4)
    clipping_limits: tuple[float, ...] = (5, 3, 2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.15)  # times RMS
    min_contraction: float = 0.3  # of the drift, under noise or clipping
    # Power falls as frequency^-slope. The first two, white and pink, also augment the classes.
    noise_slopes: tuple[float, ...] = (0, 1, 0.25, 0.5, 0.75, 1.25, 1.5, 2)
    min_noise_distance: float = 0.75  # RMS standard deviations: a nearer class is that noise


TUNING = NoveltyTuning()
