"""The growth loop: draw candidates, admit those that pass the inequality, refit, and repeat.

Symbols follow docs/scn.md: λ scales a candidate's weights, r is the contraction factor, and a
candidate passes the supervisory inequality if its margin ξ is at least 0.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from judder import _progress
from judder._arrays import Float64Array
from judder.backend import DeviceArray, get_backend
from judder.scn.lasso import Lasso
from judder.scn.least_squares import LeastSquares
from judder.scn.member import CandidatePool, Member
from judder.scn.ridge import GROWING_RIDGE, TunedRidge
from judder.scn.settings import PAPER_SETTINGS, Settings

# A pooled round admits max_nodes / 16 nodes within these bounds, from a shortlist of its pool.
MIN_NODES_PER_ROUND, MAX_NODES_PER_ROUND = 8, 64
CANDIDATES_PER_NODE, MAX_POOL_SIZE, SHORTLIST_PER_NODE = 8, 384, 2
# On this many features a sequential search shortlists its candidates in int16, with the required
# error reduction relaxed by QUANTIZED_SLACK. Only that shortlist is evaluated exactly.
MIN_QUANTIZED_FEATURES, QUANTIZED_SHORTLIST_SIZE, QUANTIZED_SLACK = 256, 8, 0.2
MIN_CROSS_VALIDATION_ROWS = 6  # on fewer, cross-validation rejects even a straight line


class Selection(NamedTuple):
    """The candidates to admit, as `indices` into `pool`, and their products with the QR basis."""

    pool: CandidatePool
    indices: DeviceArray
    overlap: DeviceArray = None


class NetworkBuilder:
    """Grows one network per input array, all on a shared residual. `fit` runs the training.

    Parameters
    ----------
    inputs : sequence of arrays of shape (rows, features) or (rows, height, width)
        The training input of each network. Three axes give bilinear nodes.
    targets : ndarray of shape (rows, outputs)
        What the sum of the networks' scores is fitted to.
    settings : Settings
        Validated parameters.
    rng : numpy.random.Generator
        Source of the candidates.
    sample_weight : ndarray of shape (rows,), optional
        Positive weights, 1 by default.
    max_nodes : int, optional
        Node limit per network, instead of that of `settings`.
    is_classifier : bool, default=False
        Whether only the argmax of the scores will be used, which bounds the tuned ridge penalty.

    Attributes
    ----------
    solver : LeastSquares
        The output layer, shared by all networks.
    weight_unit : float
        The power of ten that divides the sample weights and alpha inside `solver`, so that
        GROWING_RIDGE and float32 suit weights of any magnitude.
    networks : list of Network
        The trained networks, after `fit`.
    errors : ndarray of shape (nodes,)
        Training RMSE after each node, after `fit`.
    stop_reason : {"tolerance", "max_nodes", "stalled"}
        Why `fit` stopped.
    """

    def __init__(
        self,
        inputs: Sequence[DeviceArray],
        targets: Float64Array,
        settings: Settings,
        rng: np.random.Generator,
        *,
        sample_weight: Float64Array | None = None,
        max_nodes: int | None = None,
        is_classifier: bool = False,
    ) -> None:
        self.settings, self.rng, self._is_classifier = settings, rng, is_classifier
        self.backend = backend = get_backend(settings.device)
        xp = backend.xp
        self.max_nodes = max_nodes or settings.get_max_nodes(len(targets), len(inputs))
        self.members = [Member(backend, xp.asarray(rows)) for rows in inputs]

        weights = np.ones(len(targets)) if sample_weight is None else sample_weight
        self.weight_unit = 10 ** float(np.round(np.log10(weights.mean())))
        weights = weights / self.weight_unit
        self.intercept = np.average(targets, axis=0, weights=weights) * settings.fit_intercept
        factors = np.sqrt(weights).astype(np.float32)
        self._targets = xp.asarray(np.multiply((targets - self.intercept).T, factors, order="C"))
        self._row_factors = xp.asarray(factors)
        self._target_error = settings.tol * settings.tol * float(weights.sum())  # sum of squares
        self.solver = self.make_solver(self.max_nodes * len(inputs))
        self._contractions = xp.asarray(np.sort(np.asarray(settings.contractions, np.float64)))
        round_size = -(-self.max_nodes // 16)
        self._round_size = min(max(round_size, MIN_NODES_PER_ROUND), MAX_NODES_PER_ROUND)
        self._use_quantized_ranking = (
            backend.has_fast_integer_kernels and settings.candidates == "uniform"
        )

    def fit(self) -> Self:
        """Grow the networks, solve for their output weights, and return self. Call it once."""
        self._grow_networks()
        output_weights = self.solver.compute_weights()
        intercept = self.intercept / len(self.members)
        self.networks = [
            member.build_network(output_weights[member.node_indices], intercept)
            for member in self.members
        ]
        squared_errors = self.backend.to_host(self.solver.errors[: self.solver.node_count])
        self.errors = np.sqrt(squared_errors / self.solver.total_weight)
        return self

    def make_solver(self, capacity: int) -> LeastSquares:
        """Return an empty output layer for up to `capacity` nodes, with the settings' penalty."""
        penalty, alpha = self.settings.penalty, self.settings.alpha
        problem = self.backend, self._targets, self._row_factors, capacity
        if penalty is None or alpha == 0:
            return LeastSquares(*problem, 0.0)
        if penalty == "lasso":
            return Lasso(*problem, (alpha or PAPER_SETTINGS["alpha"]) / self.weight_unit)
        if alpha is not None:
            return LeastSquares(*problem, alpha / self.weight_unit)
        # On few rows, unbounded cross-validation predicts the mean, and so the majority class.
        output_count, row_count = self._targets.shape
        is_bounded = self._is_classifier or row_count < MIN_CROSS_VALIDATION_ROWS
        max_alpha = GROWING_RIDGE * row_count / output_count if is_bounded else np.inf
        return TunedRidge(
            *problem, GROWING_RIDGE, max_alpha=max_alpha, target_error=self._target_error
        )

    def _grow_networks(self) -> None:
        """Run rounds until the node limit or until one admits no node, and set `stop_reason`."""
        solver, node_limit = self.solver, self.max_nodes * len(self.members)
        is_pooled = self.settings.search == "pooled"
        run_round = self._run_pooled_round if is_pooled else self._run_sequential_round
        with _progress.start_task("Growing", node_limit) as advance_progress:
            while (previous_count := solver.node_count) < node_limit:
                run_round()
                if solver.node_count == previous_count:
                    break
                solver.update_weights()
                advance_progress(solver.node_count - previous_count)

        self.stop_reason = "max_nodes" if solver.node_count == node_limit else "stalled"
        if float(solver.energy[1].sum()) <= self._target_error:
            self.stop_reason = "tolerance"
        if self.stop_reason == "stalled" and self.settings.inequality == "each":
            warnings.warn(
                f"Growth stalled at {solver.node_count} of {node_limit} nodes: no candidate passed "
                "inequality='each' on every output. Try inequality='sum'.",
                stacklevel=4,
            )

    def _run_sequential_round(self) -> None:
        """Add one node to every member, all selected on the same residual, or to none."""
        selections = []
        for member in self.members:
            if (selection := self._search_scales(member, 100, self._select_one)) is None:
                return
            selections.append(selection)
        for member, selection in zip(self.members, selections, strict=True):
            member.admit_candidates(selection.pool, selection.indices, self.solver)

    def _run_pooled_round(self) -> None:
        """Add the best nodes of one pool to each member in turn."""
        count = min(CANDIDATES_PER_NODE * self._round_size, MAX_POOL_SIZE)
        for member in self.members:
            is_full = len(member.node_indices) >= self.max_nodes
            if not is_full and (selection := self._search_scales(member, count, self._select_many)):
                member.admit_candidates(
                    selection.pool, selection.indices, self.solver, selection.overlap
                )

    def _search_scales(
        self, member: Member, default_count: int, select: Callable[..., Selection]
    ) -> Selection | None:
        """Return the result of `select` at the first λ at which any candidate passes."""
        kind, count = self.settings.candidates, self.settings.n_candidates or default_count
        for scale in self.settings.get_scale_schedule(member.rows.shape[1]):
            selection = select(
                member, *member.draw_candidates(kind, scale, count, self.solver, self.rng)
            )
            if len(selection.indices):
                return selection
        return None

    def _select_one(self, member: Member, weights: DeviceArray, bias: DeviceArray) -> Selection:
        """Select the candidate with the largest ξ."""
        if self._use_quantized_ranking and weights.shape[1] >= MIN_QUANTIZED_FEATURES:
            pool = member.evaluate_quantized(weights, bias, self.solver)
            quota, slack = QUANTIZED_SHORTLIST_SIZE, QUANTIZED_SLACK
            shortlist = self._apply_inequality(member, pool.cross, pool.norms, None, quota, slack)
            weights, bias = weights[shortlist], bias[shortlist]
        pool = member.evaluate_candidates(weights, bias, self.solver)
        return Selection(pool, self._apply_inequality(member, pool.cross, pool.norms, None, 1))

    def _select_many(self, member: Member, weights: DeviceArray, bias: DeviceArray) -> Selection:
        """Shortlist candidates by ξ, then select greedily by their exact error reduction."""
        pool = member.evaluate_candidates(weights, bias, self.solver)
        xi = (pool.cross * pool.cross).sum(axis=0) / pool.norms
        shortlist = (-xi).argsort()[: SHORTLIST_PER_NODE * self._round_size]
        overlap, cross, gram = self.solver.orthogonalise_candidates(pool.hidden, shortlist)
        quota = min(self._round_size, self.max_nodes - len(member.node_indices))
        selected = self._apply_inequality(member, cross, pool.norms[shortlist], gram, quota)
        return Selection(pool, shortlist[selected], overlap[selected])

    def _apply_inequality(
        self,
        member: Member,
        cross: DeviceArray,
        norms: DeviceArray,
        gram: DeviceArray,
        quota: int,
        slack: float = 0.0,
    ) -> DeviceArray:
        """Return the indices of up to `quota` candidates that pass the inequality.

        `cross` and `norms` are as in `CandidatePool`. With `gram`, the candidates' products with
        each other, the selection is greedy. `slack` reduces the required 1 - r by that fraction.
        """
        r = self._contractions + slack * (1 - self._contractions) if slack else self._contractions
        rule = r, self.settings.inequality == "each", len(member.node_indices), self._target_error
        return self.backend.select(cross, norms, gram, self.solver.energy, *rule, quota)
