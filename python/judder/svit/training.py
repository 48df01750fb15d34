"""Training of a transformer on labelled windows, with Adam and early stopping."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from judder import _progress
from judder._arrays import Float32Array, IndexArray
from judder.svit.augmentation import FULL_SNR_RANGE_DB
from judder.svit.dataset import PatchDataset
from judder.svit.initialization import Initialization, LabeledPatches, concatenate_sets
from judder.svit.model import WIDTH, Transformer, compute_class_means
from judder.svit.network import Network
from judder.svit.objective import Objective
from judder.svit.settings import Settings
from judder.svit.steps import Batch, open_stepper
from judder.svit.validation import draw_validation_mask, fit_inverse_temperature

History = list[tuple[int, float]]  # (step, validation accuracy)

VALIDATION_INTERVAL = 100  # steps
MAX_EXAMPLES_PER_CLASS = 100  # in the validation set, and in the fit of the initialization
NOISY_STEP_FRACTION = 0.4

logger = logging.getLogger(__name__)


def train_transformer(
    windows: Float32Array,
    classes: NDArray[Any],
    labels: IndexArray,
    groups: IndexArray | None,
    settings: Settings,
) -> tuple[Transformer, History]:
    """Return the model and its validation history. `labels` index `classes`; `groups` are >= 0."""
    rng = np.random.default_rng(check_random_state(settings.random_state).randint(2**31 - 1))

    def draw_rows(mask: NDArray[np.bool_], limit: int | None) -> IndexArray:
        class_rows = [np.flatnonzero(mask & (labels == label)) for label in range(len(classes))]
        return np.concatenate([rng.permutation(rows)[:limit] for rows in class_rows])

    is_held_out = draw_validation_mask(labels, groups, settings.validation_fraction, rng)
    training_rows, has_validation = np.flatnonzero(~is_held_out), is_held_out.any()
    example_rows = draw_rows(~is_held_out, MAX_EXAMPLES_PER_CLASS)
    validation_rows = draw_rows(is_held_out, MAX_EXAMPLES_PER_CLASS)
    dataset = PatchDataset(windows, labels, example_rows, settings, rng)
    noisy_sets = dataset.draw_noisy_sets(training_rows)
    example_sets = [dataset.get_clean(example_rows), *noisy_sets]
    validation_set = dataset.get_clean(validation_rows)
    initialization = dataset.fit_initialization(example_sets, validation_set)
    network = _make_network(initialization, validation_set.patches, len(classes), settings, rng)

    def export_model(support_sets: list[LabeledPatches]) -> Transformer:
        """Return the current weights, with one support per class from each of `support_sets`."""
        encoder, head = network.export_weights()
        means = [compute_class_means(encoder(X, settings.device), y) for X, y in support_sets]
        indices = np.arange(len(classes)).repeat(len(support_sets))
        supports = np.hstack(means).reshape(-1, WIDTH), indices
        fields = classes, settings.image, windows.shape[2], dataset.levels, encoder, head
        return Transformer(*fields, *(supports if settings.siamese else (None, None)))

    def compute_logits(patches: Float32Array) -> Float32Array:
        model = export_model(example_sets)
        return np.asarray(model.compute_logits(model.encoder(patches, settings.device)))

    def compute_accuracy(subset: LabeledPatches) -> float:
        return float(np.mean(compute_logits(subset.patches).argmax(axis=1) == subset.labels))

    # If the initial weights make no error, training can only overfit this operating condition.
    may_skip = initialization and settings.siamese and settings.patience
    if may_skip and compute_accuracy(validation_set if has_validation else example_sets[0]) == 1:
        history = [(0, 1.0)] if has_validation else []
    else:
        draw_batch = _make_sampler(dataset.get_clean(training_rows), example_sets, settings, rng)
        validate = partial(compute_accuracy, validation_set) if has_validation else None
        warmup_steps = initialization.warmup_steps if initialization else 1
        history = run_training_loop(network, draw_batch, validate, settings, warmup_steps)
        del draw_batch  # frees its copy of the patches

    support_rows = draw_rows(np.ones_like(is_held_out), settings.shots)
    noisy_support_sets = dataset.draw_noisy_sets(support_rows) if settings.shots else noisy_sets
    model = export_model([dataset.get_clean(support_rows), *noisy_support_sets])
    if noisy_sets and has_validation:
        noisy_validation_set = dataset.draw_noisy(validation_rows, FULL_SNR_RANGE_DB)
        validation_set = concatenate_sets(validation_set, noisy_validation_set)
    factor = fit_inverse_temperature(compute_logits(validation_set.patches), validation_set.labels)
    encoder = model.encoder.fold_standardisation(dataset.centre, dataset.scale)
    return replace(model, encoder=encoder, head=model.head * factor), history


def run_training_loop(
    network: Network,
    draw_batch: Callable[[], Batch],
    validate: Callable[[], float] | None,
    settings: Settings,
    warmup_steps: int = 1,
) -> History:
    """Train `network`, and restore the latest weights with the highest accuracy, `validate()`.

    With `settings.patience`, stop at an accuracy of 1 or that many steps after the last gain.
    """
    max_steps, patience = settings.max_steps, settings.patience
    history: History = []
    best_accuracy, best_state, best_step = -1.0, None, 0
    with (
        _progress.start_task("Training", max_steps) as advance,
        open_stepper(network, settings.device) as stepper,
    ):
        for step in range(1, max_steps + 1):
            stepper.run_step(draw_batch(), settings.learning_rate * min(1, step / warmup_steps))
            advance(1)
            if step % VALIDATION_INTERVAL and step < max_steps:
                continue
            if validate:
                accuracy = validate()
                history.append((step, accuracy))
                logger.debug("Step %d: validation accuracy %.4f", step, accuracy)
                if accuracy >= best_accuracy:
                    best_state = {k: v.clone() for k, v in network.state_dict().items()}
                if accuracy > best_accuracy:
                    best_accuracy, best_step = accuracy, step
            if patience is not None and (best_accuracy == 1 or step - best_step >= patience):
                break
        if best_state:
            network.load_state_dict(best_state)
    return history


def _make_sampler(
    training_set: LabeledPatches,
    example_sets: list[LabeledPatches],
    settings: Settings,
    rng: np.random.Generator,
) -> Callable[[], Batch]:
    """Return a function that draws a batch from `training_set`, or from clean and noisy examples.

    A class's noisy copies form a separate class, so that their support attracts no clean window.
    """
    clean_set, *noisy_sets = example_sets
    offset = clean_set.labels.max() + 1 if settings.siamese else 0
    mixed_sets = [concatenate_sets(clean_set, LabeledPatches(X, y + offset)) for X, y in noisy_sets]
    clean, *noisy = (
        Objective(torch.as_tensor(patches, device=settings.device), labels, settings, rng)
        for patches, labels in (training_set, *mixed_sets)
    )

    def draw_clean_or_noisy_batch() -> Batch:
        objective = noisy[rng.integers(len(noisy))] if rng.random() < NOISY_STEP_FRACTION else clean
        return objective.draw_batch()

    return draw_clean_or_noisy_batch if noisy else clean.draw_batch


def _make_network(
    initialization: Initialization | None,
    patches: Float32Array,
    class_count: int,
    settings: Settings,
    rng: np.random.Generator,
) -> Network:
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    _, patch_count, value_count = patches.shape
    output_count = 1 if settings.siamese else class_count
    with generator.device:  # overrides torch's default device
        network = Network(patch_count, value_count, settings.depth, output_count, generator)
        if initialization:
            network.initialize_as_nearest_mean(initialization, generator)
    return network.to(settings.device)
