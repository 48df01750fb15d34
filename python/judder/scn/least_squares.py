"""Output weights by least squares or ridge, kept optimal as nodes are added."""

from typing import Any, cast

import numpy as np

from judder._arrays import Float64Array
from judder.backend import DeviceArray

# Per row. It is about the squared float32 rounding error of a node's output, so it costs no
# accuracy, and it makes duplicate and constant nodes harmless.
MIN_RIDGE = 1e-13
# Nodes allocated at first, enough for the paper's largest ensemble. Buffers grow on demand, so
# max_nodes can be huge when `tol` is meant to stop the growth.
INITIAL_CAPACITY = 15_000


class LeastSquares:
    """An incremental float64 QR factorisation of [H; √ridge·I], stored with one row per node.

    Parameters
    ----------
    backend : module
        The CPU or CUDA back end, which owns the arrays.
    targets : array of shape (outputs, rows)
        Tᵀ, already multiplied by `row_factors`, as the hidden outputs H must be.
    row_factors : array of shape (rows,)
        The square roots of the sample weights.
    capacity : int
        Maximum number of nodes.
    ridge : float
        The penalty on ‖β‖². At least MIN_RIDGE per row is used.

    Attributes
    ----------
    energy : array of shape (2, outputs)
        Each output's penalised objective (row 0) and squared error (row 1).
    errors : array
        The total squared error after each node.
    """

    def __init__(
        self,
        backend: Any,
        targets: DeviceArray,
        row_factors: DeviceArray,
        capacity: int,
        ridge: float,
    ) -> None:
        xp = backend.xp
        self.backend, self.targets, self.row_factors = backend, targets, row_factors
        output_count, self.row_count = targets.shape
        self.total_weight = float(xp.square(row_factors, dtype=np.float64).sum())
        self.ridge = max(ridge, MIN_RIDGE * self.total_weight)
        self.alpha, self.node_count, self._capacity = ridge, 0, capacity
        allocated_count = min(capacity, INITIAL_CAPACITY)
        self._basis = backend.empty(allocated_count, self.row_count + allocated_count)
        # The residual of the augmented system: T - Hβ, followed by -√ridge·β.
        self._augmented = backend.empty(output_count, self.row_count + allocated_count)
        self._augmented[:, : self.row_count] = targets
        self._augmented[:, self.row_count :] = 0
        self.energy = xp.stack([xp.einsum("qi,qi->q", targets, targets)] * 2)
        self.errors = xp.zeros(allocated_count)

    @property
    def residual(self) -> DeviceArray:
        """T - Hβ, (outputs, rows)."""
        return self._augmented[:, : self.row_count]

    def orthogonalise_candidates(
        self, hidden: DeviceArray, columns: DeviceArray
    ) -> tuple[DeviceArray, ...]:
        """Return (overlap, cross, gram) for `columns` of `hidden`, (rows, candidates).

        `overlap` holds their products with the basis. `cross` and `gram` hold the products of
        their components orthogonal to the basis with the residual and with each other.
        """
        dots = self.backend.dots
        outputs = self.backend.empty(len(columns), self.row_count)
        self.backend.gather(hidden, columns, outputs)
        overlap = dots(outputs, self._basis[: self.node_count, : self.row_count])
        gram = dots(outputs, outputs)
        gram -= dots(overlap, overlap)
        gram += self.ridge * self.backend.xp.eye(len(columns))
        return overlap, dots(self._augmented[:, : self.row_count], outputs), gram

    def add_nodes(
        self, hidden: DeviceArray, columns: DeviceArray, overlap: DeviceArray = None
    ) -> None:
        """Add `columns` of `hidden` as nodes. Pass their `overlap` if it is already computed."""
        old_count, new_count = self.node_count, self.node_count + len(columns)
        if new_count > len(self.errors):
            self._extend_buffers(min(2 * new_count, self._capacity) - len(self.errors))
        width = self.row_count + new_count
        outputs = self._basis[old_count:new_count, : self.row_count]
        self.backend.gather(hidden, columns, outputs)
        if overlap is None:
            overlap = self.backend.dots(outputs, self._basis[:old_count, : self.row_count])
        self._basis[old_count:new_count, width:] = 0
        basis, residual = self._basis[:new_count, :width], self._augmented[:, :width]
        new_errors = self.errors[old_count:new_count]
        self.backend.extend(basis, overlap, self.ridge, residual, self.energy, new_errors)
        self.node_count = new_count

    def update_weights(self) -> None:
        """End a round of growth. A no-op here, since adding nodes keeps the weights optimal."""

    def compute_weights(self) -> Float64Array:
        """Return the output weights β on the host, (nodes, outputs)."""
        return cast(Float64Array, self.backend.to_host(self._compute_ridge_weights()).T)

    def get_inverse_factor(self) -> DeviceArray:
        """Return √ridge·R⁻ᵀ, where RᵀR = HᵀH + ridge·I."""
        return self._basis[: self.node_count, self.row_count : self.row_count + self.node_count]

    def _extend_buffers(self, extra_count: int) -> None:
        pad, extended = self.backend.xp.pad, (0, extra_count)
        self._basis, self.errors = pad(self._basis, extended), pad(self.errors, extended)
        self._augmented = pad(self._augmented, ((0, 0), extended))

    def _compute_ridge_weights(self) -> DeviceArray:
        """Return the ridge solution on the device, (outputs, nodes)."""
        return self._augmented[:, self.row_count : self.row_count + self.node_count] / -np.sqrt(
            self.ridge
        )
