"""One growing network: its scaled training rows, its candidates and its admitted nodes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from judder._arrays import Float32Array, Float64Array
from judder.backend import DeviceArray
from judder.scn.least_squares import LeastSquares
from judder.scn.model import Network

# The fraction of the mean squared distance between rows that is added to that of each pair.
# Without it, two close rows give a step function, which overfits them.
PAIR_FLOOR = 0.1


class CandidatePool(NamedTuple):
    """Candidate nodes, their outputs h, and the products with the residual e that give ξ."""

    weights: DeviceArray  # (candidates, features)
    bias: DeviceArray  # (candidates,)
    hidden: DeviceArray  # h, (rows, candidates)
    cross: DeviceArray  # eᵀh, (outputs, candidates)
    norms: DeviceArray  # hᵀh, (candidates,)


class Member:
    """A network in training on `inputs`: (rows, features), or (rows, height, width) if bilinear.

    Attributes
    ----------
    rows : array of shape (rows, features)
        The flattened inputs, scaled to [-1, 1] as (x - centre)·gain.
    node_indices : list of int
        The indices of its nodes in the output layer, which several members may share.
    """

    def __init__(self, backend: Any, inputs: DeviceArray) -> None:
        self.backend, self.shape = backend, inputs.shape[1:]
        flat = inputs.reshape(len(inputs), -1)
        low, high = (bound.astype(np.float64) for bound in (flat.min(axis=0), flat.max(axis=0)))
        half_range = high / 2 - low / 2
        self.centre = low + half_range
        self.gain = 1 / backend.xp.where(half_range > 1e-300, half_range, np.inf)
        self.rows = backend.rescale(flat, self.centre, self.gain)
        subsample = self.rows[:: 1 + len(self.rows) // 256]
        self._distance_floor = PAIR_FLOOR * 2 * float(subsample.var(axis=0).sum()) + 1e-6
        self._is_binary = bool((subsample * subsample == backend.xp.abs(subsample)).all())
        self.node_indices: list[int] = []
        self._weight_blocks = [self.rows[:0].copy()]
        self._bias_blocks = [self.rows[:0, 0].copy()]

    def draw_candidates(
        self, kind: str, scale: float, count: int, solver: LeastSquares, rng: np.random.Generator
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the weights and biases of `count` "pairs" or "uniform" candidates at λ = `scale`.

        Each is centred midway between two anchor rows, which coincide for a uniform candidate.
        """
        xp = self.backend.xp
        if kind == "pairs":
            # A row is drawn with a probability proportional to its squared error.
            cdf = xp.cumsum(xp.square(solver.residual).sum(axis=0))
            anchors = xp.searchsorted(cdf, xp.asarray(rng.random((2, count))) * cdf[-1])
            weights = self._compute_pair_weights(anchors, scale)
        else:
            row_indices = rng.integers(len(self.rows), size=count)
            anchors = xp.asarray(np.array([row_indices, row_indices]))
            weights = self._draw_uniform_weights(scale, count, rng)
        bias = self.backend.centred_bias(self.rows, anchors, weights)
        if kind == "pairs" and self._is_binary:
            # Midway between rows of ±1 the bias is always 0. Such nodes are odd functions, which
            # cannot learn XOR, so shift the centre randomly along the segment between the rows.
            bias += xp.asarray(rng.uniform(-scale / 2, scale / 2, count).astype(np.float32))
        return weights, bias

    def evaluate_candidates(
        self, weights: DeviceArray, bias: DeviceArray, solver: LeastSquares
    ) -> CandidatePool:
        """Compute the candidates' outputs, and their products with the residual of `solver`."""
        sums = self.backend.evaluate(self.rows, solver.row_factors, weights, bias, solver.residual)
        return CandidatePool(weights, bias, *sums)

    def evaluate_quantized(
        self, weights: DeviceArray, bias: DeviceArray, solver: LeastSquares
    ) -> CandidatePool:
        """Evaluate candidates in int16, which is faster and accurate to about three digits."""
        arguments = self._quantized_rows, solver.row_factors, weights, bias, solver.residual
        return CandidatePool(weights, bias, *self.backend.estimate(*arguments))

    @cached_property
    def _quantized_rows(self) -> Any:
        return self.backend.coarsen(self.rows)

    def admit_candidates(
        self,
        pool: CandidatePool,
        indices: DeviceArray,
        solver: LeastSquares,
        overlap: DeviceArray = None,
    ) -> None:
        """Add the candidates at `indices` of `pool` to this network and to `solver`."""
        self.node_indices += range(solver.node_count, solver.node_count + len(indices))
        self._weight_blocks.append(pool.weights[indices])
        self._bias_blocks.append(pool.bias[indices])
        solver.add_nodes(pool.hidden, indices, overlap)

    def get_nodes(self) -> tuple[DeviceArray, DeviceArray]:
        """Return the weights and biases of the admitted nodes."""
        concatenate = self.backend.xp.concatenate
        return concatenate(self._weight_blocks), concatenate(self._bias_blocks)

    def build_network(self, output_weights: Float64Array, intercept: Float64Array) -> Network:
        """Return the admitted nodes and this output layer as a `Network` on the host."""
        arrays = self.centre, self.gain, *self.get_nodes()
        centre, gain, weights, bias = map(self.backend.to_host, arrays)
        return Network(centre, gain, weights, bias, np.ascontiguousarray(output_weights), intercept)

    def _draw_uniform_weights(self, scale: float, count: int, rng: np.random.Generator) -> Any:
        factors = [
            self.backend.uniform_weights(rng.bit_generator.random_raw(), scale, count, size)
            for size in self.shape
        ]
        return factors[0] if len(factors) == 1 else self.backend.bilinear_weights(*factors)

    def _compute_pair_weights(self, anchors: DeviceArray, scale: float) -> DeviceArray:
        """Return weights along the difference of each pair of rows in `anchors`, (2, candidates).

        For bilinear nodes, one power iteration approximates each weight matrix W by uvᵀ, scaled
        so that the pre-activation rises between the two rows as much as it does with W.
        """
        weights = self.backend.pair_weights(self.rows, anchors, scale, self._distance_floor)
        if len(self.shape) == 1:
            return weights
        xp = self.backend.xp
        matrices = weights.reshape(-1, *self.shape)
        row_energies = xp.einsum("cij,cij->ci", matrices, matrices)
        largest_rows = matrices[xp.arange(len(matrices)), row_energies.argmax(1)]
        left = xp.einsum("cij,cj->ci", matrices, largest_rows)
        left /= xp.abs(left).max(axis=1, keepdims=True) + 1e-30
        right = xp.einsum("cij,ci->cj", matrices, left)
        left *= (row_energies.sum(axis=1) / ((right * right).sum(axis=1) + 1e-30))[:, None]
        return self.backend.bilinear_weights(left, right)


def factorise_weights(
    weights: Float32Array, shape: tuple[int, ...]
) -> tuple[Float32Array, Float32Array]:
    """Return u and v of bilinear nodes from their flattened uvᵀ. Each u has a peak of 1."""
    matrices = weights.reshape(-1, *shape)
    node_indices = np.arange(len(matrices))
    peak_rows, peak_columns = np.unravel_index(np.abs(weights).argmax(axis=1), shape)
    peaks = matrices[node_indices, peak_rows, peak_columns]
    left = matrices[node_indices, :, peak_columns] / np.where(peaks, peaks, 1)[:, None]
    return np.asarray(left, np.float32), matrices[node_indices, peak_rows]
