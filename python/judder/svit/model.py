"""A trained Siamese Vision Transformer. It predicts without torch or scikit-learn."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder._arrays import Float32Array, IndexArray
from judder.backend import DeviceArray, copy_to_host, cpu, get_backend, get_device, is_on_gpu
from judder.svit.images import (
    IMAGE_SIZE,
    IMAGES,
    MIN_WINDOW_LENGTH,
    check_overflow,
    compute_patches,
    iter_batches,
)

WIDTH, HEAD_COUNT, MLP_WIDTH = 32, 4, 64


@dataclass(frozen=True, eq=False)
class Encoder:
    """The weights that map (n, patches, values) to (n, 32) embeddings.

    The layers' weights are (depth, outputs, inputs + 1), with the bias in the last column.
    """

    embed: Float32Array  # (width, values)
    positions: Float32Array  # (1 + patches, width): the class token, then each patch's offset
    attention: Float32Array
    merge: Float32Array
    expand: Float32Array
    contract: Float32Array

    def __post_init__(self) -> None:
        for name, weights in vars(self).items():
            _check_array(name, weights, None)
        _check_array("embed", self.embed, (WIDTH, *self.embed.shape[-1:]))
        _check_array("positions", self.positions, (*self.positions.shape[:1], WIDTH))
        # The kernel validates the shapes of the layers' weights.
        self(np.empty((0, len(self.positions) - 1, self.embed.shape[1]), np.float32))

    def __call__(self, patches: DeviceArray, device: str = "cpu") -> DeviceArray:
        """Compute the embeddings on `device`, and return them on the device of `patches`."""
        if device == "cpu":
            return cpu.encode(patches, **vars(self))
        backend = get_backend(device)
        embeddings = backend.xp.empty((len(patches), WIDTH), np.float32)
        row_size = len(self.positions) * max(3 * WIDTH, self.embed.shape[1])
        for rows in iter_batches(len(patches), row_size, device):
            embeddings[rows] = backend.encode(backend.xp.asarray(patches[rows]), **vars(self))
        return backend.like(patches, embeddings)

    def fold_standardisation(self, centre: Float32Array, scale: float) -> "Encoder":
        """Return an encoder whose output for `x` is this one's for `(x - centre) / scale`."""
        embed, positions = self.embed / scale, self.positions.copy()
        positions[1:] -= (centre * embed[:, None]).sum(axis=2).T
        return dataclasses.replace(self, embed=embed, positions=positions)


@dataclass(frozen=True, eq=False)
class Transformer:
    """Classifies windows by their similarity to supports or, without any, by a linear head."""

    classes: NDArray[Any]
    image: str
    window: int
    levels: Float32Array  # (channels,)
    encoder: Encoder
    head: Float32Array  # (1, width + 1) on a pair's difference, or (classes, width + 1)
    supports: Float32Array | None  # (m, width) embeddings
    support_classes: IndexArray | None  # (m,) indices into `classes`, ascending

    def __post_init__(self) -> None:
        if self.image not in IMAGES or self.window < MIN_WINDOW_LENGTH or self.classes.ndim != 1:
            raise ValueError(
                f"image must be one of {IMAGES}, window at least {MIN_WINDOW_LENGTH} and classes "
                f"1-D, not {self.image!r}, {self.window} and shape {self.classes.shape}."
            )
        _check_array("levels", self.levels, (self.levels.size,))
        if not (self.levels > 0).all():
            raise ValueError(f"levels must be positive, not {self.levels}.")
        # The patches' shape stops changing at 1,024 samples.
        zero_window = np.zeros((1, self.levels.size, min(self.window, 1024)), np.float32)
        self.encoder(compute_patches(zero_window, self.image, self.levels))
        output_count = len(self.classes) if self.supports is None else 1
        _check_array("head", self.head, (output_count, WIDTH + 1))
        if self.supports is not None:
            indices = np.asarray(self.support_classes)
            _check_array("supports", self.supports, (indices.size, WIDTH))
            if not (
                np.array_equal(np.unique(indices), np.arange(len(self.classes)))
                and np.array_equal(indices, np.sort(indices, axis=None))
            ):
                raise ValueError(f"support_classes must list every class in order, not {indices}.")

    def compute_embeddings(self, windows: DeviceArray) -> DeviceArray:
        """Map (n, channels, time) to the class token's (n, 32) outputs, on the same device."""
        if windows.shape[1:] != (len(self.levels), self.window):
            raise ValueError(
                f"The windows have shape {windows.shape}, but this model takes "
                f"(n, {len(self.levels)}, {self.window}): the shape of its training windows."
            )
        device = get_device(windows)
        embeddings = get_backend(device).xp.empty((len(windows), WIDTH), np.float32)
        # Memory limits a GPU's batch, and a short window's image is larger than the window.
        channel_size = self.window if device == "cpu" else max(self.window, IMAGE_SIZE**2)
        for rows in iter_batches(len(windows), len(self.levels) * channel_size, device):
            patches = compute_patches(windows[rows], self.image, self.levels, device)
            embeddings[rows] = self.encoder(patches, device)
        return embeddings

    def compute_logits(self, embeddings: DeviceArray) -> DeviceArray:
        """Return (n, classes) logits. A class's logit is the maximum over its supports."""
        backend = get_backend(get_device(embeddings))
        xp, weights, biases = backend.xp, self.head[:, :-1], self.head[:, -1]
        if self.supports is None or self.support_classes is None:
            return xp.einsum("nw,cw->nc", embeddings, xp.asarray(weights)) + xp.asarray(biases)
        class_starts = np.searchsorted(self.support_classes, np.arange(len(self.classes)))
        if is_on_gpu(embeddings):
            return backend.score_supports(embeddings, self.supports, class_starts, self.head[0])
        logits = np.empty((len(embeddings), len(self.classes)), np.float32)
        for rows in iter_batches(len(logits), self.supports.size):
            distances = np.abs(embeddings[rows, None] - self.supports)
            support_logits = np.einsum("nmw,w->nm", distances, weights[0]) + biases
            logits[rows] = np.maximum.reduceat(support_logits, class_starts, axis=1)
        return logits

    def probabilities(self, windows: DeviceArray) -> NDArray[np.float64]:
        """Return the (n, classes) softmax of the logits of (n, channels, time) `windows`."""
        logits = self.compute_logits(self.compute_embeddings(windows)).astype(np.float64)
        probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return np.asarray(copy_to_host(probabilities))

    def with_supports(
        self, windows: Float32Array, labels: NDArray[Any], *, replace: bool = False
    ) -> "Transformer":
        """Return a copy with one more support per class in `labels`; `replace` drops its others."""
        embeddings = check_overflow(self.compute_embeddings(windows))
        return self.with_mean_supports(embeddings, labels, replace=replace)

    def with_mean_supports(
        self, embeddings: Float32Array, labels: NDArray[Any], *, replace: bool = False
    ) -> "Transformer":
        """Like `with_supports`, but from the windows' embeddings."""
        if self.supports is None or self.support_classes is None:
            raise ValueError("A model with a linear head has no supports. Fit with siamese=True.")
        old_labels = self.classes[self.support_classes]
        is_kept = ~(np.isin(old_labels, labels) & replace)
        supports = np.vstack([self.supports[is_kept], compute_class_means(embeddings, labels)])
        support_labels = [*old_labels[is_kept], *np.unique(labels)]
        classes, indices = np.unique(support_labels, return_inverse=True)
        order = np.argsort(indices, kind="stable")
        return dataclasses.replace(
            self, classes=classes, supports=supports[order], support_classes=indices[order]
        )


def compute_class_means(embeddings: Float32Array, labels: NDArray[Any]) -> Float32Array:
    """Return the mean row of each distinct label, in sorted order."""
    return np.stack([embeddings[labels == label].mean(axis=0) for label in np.unique(labels)])


def _check_array(name: str, array: Float32Array, shape: tuple[int, ...] | None) -> None:
    if array.dtype != np.float32 or not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name} must be non-empty, finite float32, not {array!r:.60}.")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
