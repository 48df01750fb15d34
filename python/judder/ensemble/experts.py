"""Training of the default model: two experts for each noise level, and a gate between the levels.

docs/models.md describes the method, and `config.MixtureConfig` its constants.
"""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from judder._arrays import Float64Array, IndexArray
from judder.backend import DeviceArray, copy_to_host
from judder.ensemble.augmentation import make_noisy_training_set
from judder.ensemble.config import CONFIG, MemberConfig
from judder.ensemble.covariance_prior import FEATURE_SETS
from judder.ensemble.discriminant import Projection, fit_axes, fit_direct_links
from judder.ensemble.mixture import Expert, Mixture
from judder.ensemble.stacking import fit_stacking_weights
from judder.ensemble.threads import open_thread_map
from judder.ensemble.training_set import TrainingSet, assign_folds, make_training_set
from judder.features.band_features import get_feature_plan, views
from judder.scn.growth import NetworkBuilder
from judder.scn.settings import Settings

MAX_LOG_AMPLITUDE = 78.0  # about 1e34, which leaves float32 headroom for the added noise
MIN_WEIGHT = 1e-4  # of a row, relative to the mean: float32 sums would lose a smaller one


def fit_mixture(
    windows: DeviceArray,
    classes: NDArray[Any],
    labels: IndexArray,
    sample_weight: Float64Array,
    groups: NDArray[Any],
    settings: Settings,
) -> tuple[Mixture, list[NetworkBuilder]]:
    """Train on `windows`, (n, channels, time), and return the model and its networks' builders.

    `labels` are indices into `classes`, each of which must occur. `sample_weight` is positive.
    Windows with the same value in `groups` share a validation fold.
    """
    _, channel_count, length = windows.shape
    if len(classes) == 1:
        sizes = (channel_count * get_feature_plan(length).features + 1, 1), (1, 0), (1, 1), (1, 0)
        constant = Expert(*(np.zeros(size, np.float32) for size in sizes))
        return Mixture(classes, (channel_count, length), constant, (constant,), ((0,),)), []

    rng, features = settings.make_generator(), copy_to_host(views(windows, device=settings.device))
    if not features.max() < MAX_LOG_AMPLITUDE:
        raise ValueError("X has amplitudes over 1e34, too large for float32. Scale it down.")
    weights = np.maximum(sample_weight / sample_weight.mean(), MIN_WEIGHT).astype(np.float32)
    folds, log_prior = assign_folds(labels, groups), np.log(np.bincount(labels, sample_weight))
    # Each task has its own generator, so the model does not depend on the thread schedule.
    rngs = (np.random.default_rng(rng.integers(2**63)) for _ in itertools.count())

    with open_thread_map(settings.device) as thread_map:
        clean = make_training_set(features, labels, folds, weights, rng)
        augment = partial(make_noisy_training_set, windows, clean)
        levels = [clean, *thread_map(augment, CONFIG.snr_ranges_db, rngs)]
        tasks = [(CONFIG.gate_member, _make_gate_training_set(levels, rng))]
        tasks += itertools.product((CONFIG.detail_member, CONFIG.shape_member), levels)
        fit_member = partial(_fit_member, length, settings)
        members = thread_map(fit_member, *zip(*tasks, strict=True), rngs)
        details, shapes = members[1 : 1 + len(levels)], members[1 + len(levels) :]
        pairs = thread_map(partial(_fit_expert_pair, log_prior), levels, shapes, details)
    # The gate's direct links and networks are each calibrated, so the weight 0.5 averages them.
    gate = _build_expert(members[:1], np.array([0.5]), np.array(CONFIG.gate_log_prior), 0)
    builders = [builder for member in members for builder in member.builders]
    return Mixture(classes, (channel_count, length), gate, sum(pairs, ()), CONFIG.routes), builders


def _make_gate_training_set(levels: list[TrainingSet], rng: np.random.Generator) -> TrainingSet:
    """Return a sample of each noise level, labelled with the level and of equal total weight."""
    samples = []
    for level, data in enumerate(levels):
        row_count = len(data.labels)
        excluded_count = int(CONFIG.gate_excluded_fraction * row_count) if level else 0
        rows = rng.permutation(np.arange(excluded_count, row_count))
        samples.append(data.select_rows(rows[: CONFIG.max_gate_rows]))
    counts = np.array([len(sample.labels) for sample in samples])
    merged = TrainingSet(*map(np.concatenate, zip(*samples, strict=True)))
    labels = np.arange(len(samples)).repeat(counts)
    weights = (counts.mean() / counts)[labels].astype(np.float32)
    return make_training_set(merged.features, labels, merged.folds, weights, rng)


class _Member(NamedTuple):
    """A trained member. Its logits are `links` + `network_weight` · the mean of its networks."""

    axes: Projection  # the networks' input
    prototypes: Float64Array  # the cluster means on the axes
    builders: list[NetworkBuilder]
    links: Projection
    network_weight: Float64Array
    held_out_logits: Float64Array


def _fit_member(
    window_length: int,
    settings: Settings,
    config: MemberConfig,
    data: TrainingSet,
    rng: np.random.Generator,
) -> _Member:
    """Fit discriminant axes, two networks on those axes, and direct links past the networks.

    Each network trains on the folds of one parity and is validated on the others. The networks and
    the direct links are calibrated separately, which weights each by its held-out accuracy.
    """
    data = data if config.use_clusters else data.merge_clusters()
    make_features, channels = FEATURE_SETS[config.feature_set], range(data.features.shape[1])
    axes = fit_axes((make_features(data, channel, window_length) for channel in channels), data)
    # Axes of many clusters overfit their training rows, so use the held-out projections. Axes of
    # classes hardly do, and with few groups their held-out projections can be unrepresentative.
    inputs = axes.held_out if config.use_clusters else axes.project_features(data.features)

    class_weights = np.bincount(data.labels, data.weights)
    class_count, one_hot = len(class_weights), np.eye(len(class_weights))
    balanced_weights = data.weights / class_weights[data.labels] * len(inputs) / class_count
    node_count = max(config.node_count, CONFIG.min_nodes_per_class * class_count)
    scores, builders = np.empty((len(inputs), class_count)), []
    for parity in range(2):
        is_training = data.folds % 2 == parity
        is_missing_class = ~np.isin(data.labels, data.labels[is_training])
        rows = np.flatnonzero(is_training | is_missing_class)
        if config.jitter:
            rows = np.tile(rows, -(-CONFIG.min_jittered_rows // len(rows)))
        builder = NetworkBuilder(
            [inputs[rows] + rng.normal(0, config.jitter, inputs[rows].shape)],
            one_hot[data.labels[rows]],
            settings,
            rng,
            sample_weight=balanced_weights[rows],
            max_nodes=settings.max_nodes or min(node_count, len(rows)),
        ).fit()
        scores[~is_training] = builder.networks[0].compute_scores(axes.held_out[~is_training])
        builders.append(builder)

    links = fit_direct_links(axes, inputs, data)
    links = links.compose_with(fit_stacking_weights([links.held_out], data).weights * one_hot)
    network_weight = fit_stacking_weights([scores], data).weights
    prototypes = data.compute_means(inputs, data.clusters)
    logits = links.held_out + network_weight * scores
    return _Member(axes, prototypes, builders, links, network_weight, logits)


def _fit_expert_pair(
    log_prior: Float64Array, data: TrainingSet, shape: _Member, detail: _Member
) -> tuple[Expert, Expert]:
    """Return a noise level's precise expert (both members) and robust expert (`shape` only)."""
    precise = fit_stacking_weights([shape.held_out_logits, detail.held_out_logits], data)
    robust = fit_stacking_weights([shape.held_out_logits], data)
    radius = CONFIG.min_precise_radius + CONFIG.radius_per_nat * (robust.loss - precise.loss)
    radius = min(radius, CONFIG.max_precise_radius)
    precise_expert = _build_expert([shape, detail], precise.weights, log_prior, radius)
    return precise_expert, _build_expert([shape], robust.weights, log_prior, CONFIG.robust_radius)


def _build_expert(
    members: list[_Member], weights: Float64Array, log_prior: Float64Array, radius: float
) -> Expert:
    """Pack the weighted sum of `members` into an `Expert`, with the last member's prototypes.

    Each network's input scaling is folded into its hidden weights and biases. `radius` is the
    acceptance radius per axis.
    """
    links, hidden_blocks, biases, outputs, intercept = [], [], [], [], log_prior
    for weight, member in zip(weights, members, strict=True):
        networks = [builder.networks[0] for builder in member.builders]
        scale = weight * member.network_weight / len(networks)
        links.append(weight * member.links.matrix)
        hidden_blocks.append(np.vstack([net.weights * net.gain for net in networks]).T)
        biases += [net.bias - net.weights @ (net.gain * net.centre) for net in networks]
        outputs += [scale * net.output for net in networks]
        intercept = intercept + scale * sum(net.intercept for net in networks)
    prototypes = members[-1].prototypes
    projection = np.hstack([sum(links), *(member.axes.matrix for member in members)])
    hidden = np.vstack([scipy.linalg.block_diag(*hidden_blocks), np.concatenate(biases)])
    acceptance = np.vstack([-2 * prototypes.T, (prototypes**2 - radius**2).sum(axis=1)])
    matrices = projection, hidden, np.vstack([*outputs, intercept]), acceptance
    return Expert(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices))
