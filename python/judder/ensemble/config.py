"""The tuned constants of the default model, which docs/models.md describes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class MemberConfig:
    """The constants of one kind of member.

    Attributes
    ----------
    feature_set : {"shape", "detail"}
        Its input, from `covariance_prior`.
    use_clusters : bool
        Whether its discriminant axes separate the clusters within the classes, or only the classes.
    node_count : int
        Hidden nodes per network, unless `max_nodes` is given.
    jitter : float
        Standard deviation of the noise added to its networks' training inputs, in axis units.
    """

    feature_set: Literal["shape", "detail"]
    use_clusters: bool
    node_count: int
    jitter: float = 0.0


@dataclass(frozen=True)
class MixtureConfig:
    """The constants of the default model, chosen on the development tasks of docs/accuracy.md.

    Features are natural logarithms of amplitudes, so a variance of 0.04 is a standard deviation of
    1.7 dB. One *axis unit* is the standard deviation within a cluster, prior covariance included,
    along a discriminant axis. Losses and logits are in nats.

    Attributes
    ----------
    shape_member : MemberConfig
        Must generalise to a new speed, load or gain, so it has no clusters and strong jitter.
    detail_member : MemberConfig
        Must separate close classes under the training conditions, so it has the most nodes.
    gate_member : MemberConfig
        Separates only the three noise levels, so it has the fewest nodes.
    min_nodes_per_class : int
        Nodes. Raises a member's `node_count` when there are many classes.
    min_jittered_rows : int
        Rows. A jittered training set is tiled to this size, so that the noise averages out.
    snr_ranges_db : tuple of (float, float)
        The signal-to-noise ratios, in dB, of each noise level after the clean one.
    noisy_copy_count : int
        Augmented windows per noise level. It bounds the training time for any data set.
    max_copies_per_window : int
        Bounds `noisy_copy_count` on small data sets, where more copies are redundant.
    gate_log_prior : tuple of float
        Nats added to the gate's logit of each noise level, so that clean windows stay at level 0.
    max_gate_rows : int
        Rows per noise level in the gate's training set. It bounds the gate's training time.
    gate_excluded_fraction : float
        Fraction of the augmented rows, those nearest to their source, that the gate does not train
        on: they are not separable from clean rows.
    routes : tuple of tuple of int
        For each noise level k, the experts to try in order; 2k is its precise expert and 2k + 1 its
        robust one. The gate misses narrow-band noise, so a window that both reject is also tried
        on the precise expert of the noisiest level.
    min_precise_radius, max_precise_radius : float
        Axis units (RMS over the axes). A precise expert accepts a window within a radius of a
        prototype, and that radius lies between these bounds.
    radius_per_nat : float
        Axis units of extra radius per nat by which the precise expert's held-out loss is lower than
        the robust one's: the more it gains, the more windows it should answer.
    robust_radius : float
        Axis units. The robust expert's radius, which contains a change of load.
    line_variance : float
        Prior variance of a band of average width, as spectral lines enter and leave it with the
        speed. It is inversely proportional to the width.
    peak_variance_fraction : float
        Fraction of a band's squared height over its neighbours, in the class where that is
        largest, that is added to its prior variance: peaks move with the speed.
    gain_variance : float
        Prior variance of a gain that changes smoothly with frequency, as with a new sensor mount.
    gain_correlation_length : float
        Fraction of the Nyquist frequency over which that gain decorrelates by a factor of e.
    impulsiveness_variance : float
        Prior variance of the impulsiveness of an STFT bin, which changes with speed and load.
    detail_variance_fraction : float
        Prior variance of each detail feature, as a fraction of the mean within-class variance. It
        is small because the detail member answers only near the training data.
    min_detail_variance : float
        Added to that, so that the covariance is invertible when all windows of a class are equal.
    extra_axis_count : int
        Discriminant axes beyond those that the class means span, for the clusters.
    max_clusters_per_class : int
        Clusters. Enough for the speeds and loads at which one class is usually recorded.
    min_rows_per_cluster : int
        Rows, on average. Fewer give an unreliable mean.
    kmeans_iterations : int
        Iterations. The clusters need not converge, only separate the operating conditions.
    fold_count : int
        Validation folds. Even, because each network trains on the folds of one parity.
    blocks_per_class : int
        Contiguous blocks that are assigned to the folds in turn. Neighbouring windows then mostly
        share a fold, and each fold still covers the whole recording.
    min_parity_fraction : float
        Fraction of a cluster's rows that the odd and the even folds must each have, so that both
        networks learn the cluster.
    stacking_penalty : float
        Nats per row, per nat of a member's median margin. This L1 penalty keeps the confidence
        finite when no held-out row is misclassified, and gives a useless member the weight 0.
    """

    shape_member: MemberConfig = MemberConfig("shape", use_clusters=False, node_count=64, jitter=2)
    detail_member: MemberConfig = MemberConfig("detail", use_clusters=True, node_count=128)
    gate_member: MemberConfig = MemberConfig("detail", use_clusters=True, node_count=32)
    min_nodes_per_class: int = 3
    min_jittered_rows: int = 1024
    snr_ranges_db: tuple[tuple[float, float], ...] = (5.0, 20.0), (-8.0, 5.0)
    noisy_copy_count: int = 3072
    max_copies_per_window: int = 32
    gate_log_prior: tuple[float, ...] = 2.5, 0.5, 0.0
    max_gate_rows: int = 1024
    gate_excluded_fraction: float = 0.3
    routes: tuple[tuple[int, ...], ...] = (0, 1, 4, 1), (2, 3, 4, 3), (4, 5)
    min_precise_radius: float = 1.2
    max_precise_radius: float = 2.0
    radius_per_nat: float = 3.0
    robust_radius: float = 2.6
    line_variance: float = 0.1
    peak_variance_fraction: float = 0.3
    gain_variance: float = 0.04
    gain_correlation_length: float = 0.1
    impulsiveness_variance: float = 1.0
    detail_variance_fraction: float = 0.04
    min_detail_variance: float = 1e-3
    extra_axis_count: int = 12
    max_clusters_per_class: int = 8
    min_rows_per_cluster: int = 8
    kmeans_iterations: int = 5
    fold_count: int = 4
    blocks_per_class: int = 16
    min_parity_fraction: float = 0.15
    stacking_penalty: float = 1e-3


CONFIG = MixtureConfig()
