"""The Siamese Vision Transformer's loss and prediction on a GPU."""

import numpy as np

from judder._arrays import Float32Array, IndexArray
from judder.backend import DeviceArray
from judder.backend.cuda_blas import dots
from judder.backend.cuda_runtime import allocate_float64, cupy, launch


def mean_dkld(logits: DeviceArray, targets: DeviceArray, gradient: DeviceArray) -> DeviceArray:
    """The mean stays on the GPU, so a target outside [0, 1] gives NaN and raises nothing.

    Given tensors it allocates only through torch, so that a CUDA graph can capture it.
    """
    partial_sums = allocate_float64(gradient, min(len(logits) // 512 + 1, 2048))
    launch("mean_dkld", logits, targets, gradient, partial_sums)
    return partial_sums.sum()


def encode(
    patches: DeviceArray,
    embed: Float32Array,
    positions: Float32Array,
    attention: Float32Array,
    merge: Float32Array,
    expand: Float32Array,
    contract: Float32Array,
) -> DeviceArray:
    """Return the (n, width) embeddings of (n, patches, values). The weights are on the host."""
    (count, _, value_count), (token_count, width) = patches.shape, positions.shape
    tokens = cupy.zeros((count, token_count, width), np.float32)
    embedded = dots(patches.reshape(-1, value_count), cupy.asarray(embed))
    tokens[:, 1:] = embedded.reshape(count, token_count - 1, width)
    tokens += cupy.asarray(positions)
    layers = [cupy.asarray(weights) for weights in (attention, merge, expand, contract)]
    for index in range(len(attention)):
        # Only the class token leaves the last layer.
        query_count = token_count if index + 1 < len(attention) else 1
        tokens = _apply_layer(tokens, query_count, *(weights[index] for weights in layers))
    return _normalise_tokens(tokens[:, 0])


def score_supports(
    embeddings: DeviceArray, supports: Float32Array, class_starts: IndexArray, head: Float32Array
) -> DeviceArray:
    """Return each class's largest logit. Its supports begin at its row in `class_starts`."""
    scores = cupy.empty((len(embeddings), len(class_starts)), np.float32)
    tables = map(cupy.asarray, (supports, np.append(class_starts, len(supports)), head))
    launch("score_supports", embeddings, *tables, scores)
    return scores


def _apply_layer(tokens: DeviceArray, query_count: int, *weights: DeviceArray) -> DeviceArray:
    attention, merge, expand, contract = weights
    count, token_count, width = tokens.shape
    projected = _apply_linear(attention, _normalise_tokens(tokens.reshape(-1, width)))
    mixed = cupy.empty((count, query_count, width), np.float32)
    launch("attend", projected.reshape(count, token_count, 3 * width), mixed)
    merged = _apply_linear(merge, mixed.reshape(-1, width))
    merged += tokens[:, :query_count].reshape(-1, width)
    hidden = _apply_linear(expand, _normalise_tokens(merged))
    launch("apply_gelu", hidden)
    merged += _apply_linear(contract, hidden)
    return merged.reshape(mixed.shape)


def _apply_linear(weights: DeviceArray, rows: DeviceArray) -> DeviceArray:
    """`weights` is (outputs, inputs + 1), with the bias in the last column."""
    out = dots(rows, weights[:, :-1])
    out += weights[:, -1]
    return out


def _normalise_tokens(tokens: DeviceArray) -> DeviceArray:
    out = cupy.empty(tokens.shape, np.float32)
    launch("normalise_tokens", tokens, out)
    return out
