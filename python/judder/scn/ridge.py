"""Ridge output weights whose penalty is chosen by generalised cross-validation (GCV)."""

from typing import Any

import numpy as np

from judder._arrays import Float64Array
from judder.scn.least_squares import LeastSquares

GROWING_RIDGE = 0.1  # the penalty while nodes are selected
LOG10_RATIOS = np.arange(-8, 5, 0.25)  # of the candidate penalties to that one
# A node selected by a search uses more than one degree of freedom (DOF). Of 1, 1.4 and 2, this
# scored best on held-out halves of nine small data sets.
DOF_PER_NODE = 1.4


class TunedRidge(LeastSquares):
    """Grows under `ridge`. `compute_weights` then selects `alpha` and updates the last of `errors`.

    `alpha` is at most `max_alpha`, and keeps the squared error within `target_error` if growth
    reached it.
    """

    def __init__(self, *problem: Any, max_alpha: float, target_error: float) -> None:
        super().__init__(*problem)
        self.max_alpha, self.target_error = max_alpha, target_error

    def compute_weights(self) -> Float64Array:
        if not self.node_count:
            return super().compute_weights()
        xp, to_host, ridge = self.backend.xp, self.backend.to_host, self.ridge
        # The eigenvectors of ridge·(HᵀH + ridge·I)⁻¹ give the solution for every other penalty.
        factor = self.get_inverse_factor()
        values, vectors = xp.linalg.eigh(factor.T @ factor)
        spectrum = np.maximum(ridge / np.maximum(to_host(values), 1e-300) - ridge, 0)  # of HᵀH
        weights = to_host(vectors.T @ self._compute_ridge_weights().T)  # in the eigenbasis

        alphas = ridge * 10 ** LOG10_RATIOS[:, None]
        change = (ridge - alphas) / (spectrum + alphas)  # relative, of `weights` under each alpha
        increases = (change * (spectrum * change - 2 * ridge)) @ (weights * weights).sum(axis=1)
        errors = np.maximum(increases + (growth_error := float(self.energy[1].sum())), 0)
        model_dof = 1 + DOF_PER_NODE * (spectrum / (spectrum + alphas)).sum(axis=1)

        def minimize_gcv(row_count: int) -> int:
            dof = row_count - model_dof
            return int(np.where(dof > 0, errors / np.maximum(dof, 1e-9) ** 2, np.inf).argmin())

        # Duplicate rows bias GCV towards no penalty. They may also be independent draws of discrete
        # data, so GCV on the distinct rows can raise alpha only to 1% of their count.
        distinct_count = len(np.unique(to_host(self.residual[0])))
        cap_index = int(np.searchsorted(alphas[:, 0], distinct_count / 100))
        best = max(minimize_gcv(self.row_count), min(minimize_gcv(distinct_count), cap_index))
        keeps_target = (errors <= self.target_error) | (growth_error > self.target_error)
        best = min(best, max(int(((alphas[:, 0] <= self.max_alpha) & keeps_target).sum()) - 1, 0))
        self.alpha, self.errors[self.node_count - 1] = float(alphas[best, 0]), errors[best]
        return np.asarray(to_host(vectors @ xp.asarray(weights * (1 + change[best, :, None]))))
