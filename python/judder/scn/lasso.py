"""Output weights by the Lasso, ‖T - Hβ‖² + alpha·‖β‖₁: approximate in growth, exact at the end."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import lapack

from judder._arrays import Float64Array
from judder.backend import DeviceArray, cpu
from judder.scn.least_squares import LeastSquares

# An output has converged at a duality gap of GAP_TOLERANCE·objective + ROUNDING_TOLERANCE·‖t‖².
GAP_TOLERANCE, ROUNDING_TOLERANCE = 1e-7, 1e-11
MAX_ITERATIONS = 100


class Lasso(LeastSquares):
    """Stores H, HᵀH and HᵀT beside the QR factors. `residual` and `errors` are the Lasso's."""

    def __init__(
        self,
        backend: Any,
        targets: DeviceArray,
        row_factors: DeviceArray,
        capacity: int,
        alpha: float,
    ) -> None:
        super().__init__(backend, targets, row_factors, capacity, ridge=0)
        self.alpha = alpha
        self._residual = targets.copy()
        self.duality_gap = 0.0
        self._target_energy = self.energy[0].copy()
        allocated_count = len(self.errors)
        self._hidden = backend.empty(allocated_count, self.row_count)
        self._gram = backend.empty(allocated_count, allocated_count)
        self._cross = backend.empty(len(targets), allocated_count)
        self._weights = backend.xp.zeros((len(targets), allocated_count))
        self._updated_count = 0  # nodes that `_gram` and `_cross` cover

    @property
    def residual(self) -> DeviceArray:
        """T - Hβ at the current Lasso weights, (outputs, rows)."""
        return self._residual

    def add_nodes(
        self, hidden: DeviceArray, columns: DeviceArray, overlap: DeviceArray = None
    ) -> None:
        """Add `columns` of `hidden` as nodes, with weight 0 until `update_weights`."""
        super().add_nodes(hidden, columns, overlap)
        self.backend.gather(
            hidden, columns, self._hidden[self.node_count - len(columns) : self.node_count]
        )

    def update_weights(self) -> None:
        """Run one coordinate descent pass from each of two starting points, and keep the better.

        One is the current weights, so the objective cannot rise. The other is a closed-form guess.
        """
        backend, xp, node_count = self.backend, self.backend.xp, self.node_count
        new_nodes, hidden = slice(self._updated_count, node_count), self._hidden[:node_count]
        self._gram[new_nodes, :node_count] = backend.dots(hidden[new_nodes], hidden)
        self._gram[:node_count, new_nodes] = self._gram[new_nodes, :node_count].T
        self._cross[:, new_nodes] = backend.dots(self.targets, hidden[new_nodes])
        problem = *self._get_products(), self.alpha
        weights = self._weights[:, :node_count]

        # If the signs s were known and no weight were zero, β would be (HᵀH)⁻¹(HᵀT - alpha·s/2).
        inverse_factor = self.get_inverse_factor()
        guess = self._compute_ridge_weights()
        signs = xp.sign(xp.where(weights == 0, guess, weights))
        shrinkage = backend.dots(signs * (self.alpha / 2 / self.ridge), inverse_factor)
        backend.subtract_product(guess, shrinkage, inverse_factor)
        guess_objective = backend.descend(*problem, 1, guess)[0]
        is_guess_better = guess_objective < backend.descend(*problem, 1, weights)[0]
        weights[:] = xp.where(is_guess_better[:, None], guess, weights)
        self._update_residual(new_nodes)
        self._updated_count = node_count

    def compute_weights(self) -> Float64Array:
        """Solve to tolerance on the host, set `duality_gap`, and return β, (nodes, outputs)."""
        weights = self.backend.to_host(self._weights[:, : self.node_count])
        if self.node_count:
            gram, cross, energy = map(self.backend.to_host, self._get_products())
            self.duality_gap = solve_lasso(gram, cross, energy, self.alpha, weights)
            self._weights[:, : self.node_count] = self.backend.xp.asarray(weights)
            self._update_residual(slice(self.node_count - 1, self.node_count))
        return np.asarray(weights.T)

    def _extend_buffers(self, extra_count: int) -> None:
        super()._extend_buffers(extra_count)
        pad, fixed, extended = self.backend.xp.pad, (0, 0), (0, extra_count)
        self._hidden, self._gram = pad(self._hidden, (extended, fixed)), pad(self._gram, extended)
        self._cross = pad(self._cross, (fixed, extended))
        self._weights = pad(self._weights, (fixed, extended))

    def _get_products(self) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
        """Return HᵀH, and Hᵀt and ‖t‖² for each output t."""
        used = slice(self.node_count)
        return self._gram[used, used], self._cross[:, used], self._target_energy

    def _update_residual(self, new_nodes: slice) -> None:
        self.residual[:] = self.targets
        used = slice(self.node_count)
        self.backend.subtract_product(self.residual, self._weights[:, used], self._hidden[used])
        self.energy[1] = self.backend.xp.einsum("qi,qi->q", self.residual, self.residual)
        self.errors[new_nodes] = self.energy[1].sum()


def solve_lasso(
    gram: Float64Array,
    cross: Float64Array,
    energy: Float64Array,
    alpha: float,
    weights: Float64Array,
) -> float:
    """Optimise `weights`, (outputs, nodes), in place, and return the total duality gap.

    `gram` is HᵀH, and for each output `cross` is Hᵀt and `energy` is ‖t‖². Coordinate descent
    identifies the nonzero weights, but converges slowly because HᵀH is ill-conditioned, so it
    alternates with Newton steps on those weights.
    """
    for _ in range(MAX_ITERATIONS):
        objectives, gaps = cpu.descend(gram, cross, energy, alpha, 2, weights)
        unsolved = np.flatnonzero(gaps > GAP_TOLERANCE * objectives + ROUNDING_TOLERANCE * energy)
        if not len(unsolved):
            break
        for output in unsolved:
            _run_newton_steps(gram, cross[output], alpha, weights[output])
    else:
        message = f"The Lasso stopped at a duality gap of {gaps.sum():.2g}. Try a larger alpha."
        warnings.warn(message, stacklevel=2)
    return float(gaps.sum())


def _run_newton_steps(
    gram: Float64Array, cross: Float64Array, alpha: float, weights: Float64Array
) -> None:
    """Minimise one output's objective over its nonzero `weights`, in place, with fixed signs.

    A weight that reaches zero along a step is fixed there, by a rank-one downdate of the inverse
    Hessian.
    """
    active = np.flatnonzero(weights)
    if not len(active):
        return
    beta, hessian = weights[active], gram[np.ix_(active, active)]
    negative_gradient = cross[active] - hessian @ beta - alpha / 2 * np.sign(beta)
    # With damping, the step moves weight between dependent nodes until one of them reaches zero.
    hessian.flat[:: len(active) + 1] += 1e-14 * np.trace(hessian)
    cholesky, _ = lapack.dpotrf(hessian.T, overwrite_a=True)
    step, _ = lapack.dpotrs(cholesky, negative_gradient)

    downdates = np.empty((len(active), len(active)))
    is_free = np.ones(len(active), dtype=bool)
    for fixed_count in range(len(active)):
        is_shrinking = is_free & (beta * step < 0)
        steps_to_zero = np.divide(-beta, step, out=np.full_like(beta, np.inf), where=is_shrinking)
        blocking = int(steps_to_zero.argmin())
        step_length = min(1.0, steps_to_zero[blocking])
        beta += step_length * step
        if step_length == 1:
            break
        is_free[blocking] = False
        column, _ = lapack.dpotrs(cholesky, np.eye(1, len(active), blocking)[0])  # of the inverse
        column -= downdates[:fixed_count, blocking] @ downdates[:fixed_count]
        if column[blocking] <= 0:
            break
        downdates[fixed_count] = column / np.sqrt(column[blocking])
        step = (1 - step_length) * (step - column * step[blocking] / column[blocking])
    weights[active] = beta * is_free
