"""The training objective: the loss of a random batch of masked windows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from judder._arrays import IndexArray
from judder.svit.loss import dkld_loss
from judder.svit.network import Network
from judder.svit.settings import Settings
from judder.svit.steps import Batch

NamedArrays = dict[str, NDArray[Any]]

LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "dkld": dkld_loss,
    "cross_entropy": binary_cross_entropy_with_logits,
}
RANDOM_PAIR_COUNT = 32
# With pairs="all": the windows of a batch, and the classes that divide them equally.
BATCH_SIZE, MAX_BATCH_CLASSES = 40, 10
MAX_BLEND_WEIGHT = 0.45  # of the second window in a blend; below 0.5, the first one's label holds


class Objective:
    """`patches` is standardised, and `labels` holds every class from 0 up.

    The `draw_` methods make every random choice, on the host. The others are tensor operations
    whose shapes depend only on those of their arguments, so a CUDA graph can capture them.
    """

    def __init__(
        self, patches: Tensor, labels: IndexArray, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.patches, self.settings, self.rng = patches, settings, rng
        self.rows, self.class_sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
        self.class_starts = np.cumsum(self.class_sizes) - self.class_sizes

    def draw_batch(self) -> Batch:
        classes = self.draw_classes()
        arrays = self.draw_windows(classes)
        if not self.settings.siamese:
            return Batch(self.compute_softmax_loss, arrays | {"classes": classes})
        left, right = self.make_pairs(len(classes))
        is_positive = classes[left] == classes[right]
        arrays |= {"left": left, "right": right, "positives": np.flatnonzero(is_positive)}
        return Batch(self.compute_pair_loss, arrays | {"negatives": np.flatnonzero(~is_positive)})

    def compute_softmax_loss(self, network: Network, classes: Tensor, **windows: Tensor) -> Tensor:
        """Return the loss of the softmax's log odds of the true class against the rest."""
        logits, targets = network.head(network(*self.select_patches(**windows))), classes[:, None]
        true_logits = logits.gather(1, targets)[:, 0]
        log_odds = true_logits - logits.scatter(1, targets, -torch.inf).logsumexp(dim=1)
        return LOSSES[self.settings.loss](log_odds, torch.ones_like(log_odds))

    def compute_pair_loss(
        self,
        network: Network,
        left: Tensor,
        right: Tensor,
        positives: Tensor,
        negatives: Tensor,
        **windows: Tensor,
    ) -> Tensor:
        """`left` and `right` index the batch's windows; `positives` and `negatives`, the pairs."""
        embeddings, loss = network(*self.select_patches(**windows)), LOSSES[self.settings.loss]
        left, right = (embeddings.index_select(0, side) for side in (left, right))
        logits = network.head((left - right).abs())
        # Positive (same-class) and negative pairs have equal total weight.
        positives, negatives = logits.take(positives), logits.take(negatives)
        positive_loss = loss(positives, torch.ones_like(positives))
        return (positive_loss + loss(negatives, torch.zeros_like(negatives))) / 2

    def draw_classes(self) -> IndexArray:
        """Return the class of each window of a batch. Every second random pair is positive."""
        class_count = len(self.class_sizes)
        if self.settings.pairs == "all":
            return np.resize(self.rng.permutation(class_count)[:MAX_BATCH_CLASSES], BATCH_SIZE)
        left = self.rng.integers(class_count, size=RANDOM_PAIR_COUNT)
        offsets = self.rng.integers(1, class_count, len(left)) * (np.arange(len(left)) % 2)
        return np.concatenate([left, (left + offsets) % class_count])

    def make_pairs(self, window_count: int) -> IndexArray:
        """Return (2, pairs) indices into a batch of `window_count` windows."""
        if self.settings.pairs == "all":
            return np.array(np.triu_indices(window_count, 1))
        return np.arange(window_count).reshape(2, -1)

    def draw_windows(self, classes: IndexArray) -> NamedArrays:
        """Return the arguments of `select_patches` for a masked window of each of `classes`."""
        count, patch_count = len(classes), self.patches.shape[1]
        indices = self.class_starts[classes] + self.rng.integers(self.class_sizes[classes])
        arrays: NamedArrays = {"rows": self.rows[indices]}
        # Each quantile patch is a full spectrum, so any subset of them describes the window.
        is_quantile_image = self.settings.image == "quantiles"
        if is_quantile_image:
            # Blends fill the gaps between classes, which puts each boundary midway.
            arrays["blend_weights"] = MAX_BLEND_WEIGHT * self.rng.random((count, 1, 1), np.float32)
            arrays["blend_rows"] = self.rng.permutation(count)
        if self.settings.mask is None:
            return arrays
        rate, values = self.rng.uniform(*self.settings.mask), self.rng.random((count, patch_count))
        if not is_quantile_image:
            return arrays | {"mask": values[..., None] >= rate}
        kept_count = max(1, round(patch_count * (1 - rate)))
        return arrays | {"positions": values.argsort()[:, :kept_count]}

    def select_patches(
        self,
        rows: Tensor,
        blend_weights: Tensor | None = None,
        blend_rows: Tensor | None = None,
        mask: Tensor | None = None,
        positions: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Return a batch's patches, and their `positions` if the others were dropped."""
        patches = self.patches.index_select(0, rows)
        if blend_weights is not None:
            patches = patches.lerp(patches[blend_rows], blend_weights)
        if mask is not None:
            patches = patches * mask
        if positions is not None:
            patches = patches.take_along_dim(positions[..., None], dim=1)
        return patches, positions
