"""The sequential search as an expert would write it in NumPy: the baseline for whole fits.

It works in float32, takes one product for each draw of candidates, and updates the residual by
Gram-Schmidt. The output weights are solved once, at the end.
"""

import numpy as np
import scipy.linalg

from tests.reference.scn import CONTRACTIONS, SCALES


def apply_sigmoid(z):
    """Work in place. NumPy's vectorised float32 exp is several times as fast as SciPy's expit."""
    np.clip(z, -30, 30, out=z)
    np.exp(np.negative(z, out=z), out=z)
    z += 1
    return np.reciprocal(z, out=z)


class TunedSCN:
    def __init__(self, max_nodes, random_state, inequality="sum"):
        self.max_nodes, self.inequality = max_nodes, inequality
        self.rng = np.random.default_rng(random_state)

    def fit(self, X, y):
        self.classes, class_indices = np.unique(y, return_inverse=True)
        low, high = X.min(axis=0), X.max(axis=0)
        self.centre, self.gain = (low + high) / 2, 2 / np.maximum(high - low, 1e-30)
        X = self._scale_rows(X)
        residual = np.eye(len(self.classes), dtype=np.float32)[:, class_indices].copy()
        basis = np.empty((self.max_nodes, len(X)), np.float32)
        factor = np.zeros((self.max_nodes, self.max_nodes), np.float32)
        nodes, projections = [], []
        for node_index in range(self.max_nodes):
            if (candidate := self._search_node(X, residual, node_index + 1)) is None:
                break
            *node, outputs = candidate
            factor[:node_index, node_index] = overlap = basis[:node_index] @ outputs
            outputs = outputs - overlap @ basis[:node_index]
            factor[node_index, node_index] = norm = np.sqrt(outputs @ outputs)
            np.divide(outputs, norm, out=basis[node_index])
            projections.append(residual @ basis[node_index])
            residual -= projections[-1][:, None] * basis[node_index]
            nodes.append(node)
        self.n_nodes_ = len(nodes)
        self.weights, self.bias = map(np.array, zip(*nodes, strict=True))
        self.beta = scipy.linalg.solve_triangular(factor[: len(nodes), : len(nodes)], projections)
        return self

    def predict(self, X):
        z = self._scale_rows(X) @ self.weights.T
        z += self.bias
        return self.classes[(apply_sigmoid(z) @ self.beta).argmax(axis=1)]

    def _scale_rows(self, X):
        return ((X - self.centre) * self.gain).astype(np.float32, copy=False)

    def _search_node(self, X, residual, node_count):
        """Return (weights, bias, outputs) of the best admissible candidate, or None."""
        energy = np.einsum("qi,qi->q", residual, residual)
        for scale in SCALES:
            weights = self.rng.random((100, X.shape[1]), np.float32)
            weights *= 2 * scale
            weights -= scale
            z = X @ weights.T
            bias = -z[self.rng.integers(len(X), size=100), np.arange(100)]
            z += bias
            H = apply_sigmoid(z)
            gains = (residual @ H) ** 2 / np.einsum("ic,ic->c", H, H)
            total_gains = gains.sum(axis=0)
            if self.inequality == "each":
                reduction_ratios = (gains / energy[:, None]).min(axis=0)
            else:
                reduction_ratios = total_gains / energy.sum()
            for contraction in CONTRACTIONS:
                if (
                    is_admissible := reduction_ratios
                    >= (1 - contraction) * node_count / (node_count + 1)
                ).any():
                    best = (total_gains * is_admissible).argmax()
                    return weights[best].copy(), bias[best], H[:, best].copy()
        return None
